//! Turns one frame after another into the bytes that change the first into the second.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::queue;
use crossterm::terminal::{BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Color;

use crate::base::terminal::Cursor;

#[derive(Debug, Default)]
pub(super) struct Painter {
    /// Whether true colours are drawn as the nearest of the 256.
    pub reduces_colors: bool,
    /// `None` when the terminal's contents are not known.
    shown: Option<Buffer>,
    spare: Buffer,
    cursor: Option<Cursor>,
}

impl Painter {
    pub fn forget(&mut self) {
        (self.shown, self.cursor) = (None, None);
    }

    pub fn paint(
        &mut self,
        area: Rect,
        draw: impl FnOnce(&mut Buffer) -> Option<Cursor>,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut next = std::mem::take(&mut self.spare);
        next.resize(area);
        next.reset();
        let cursor = draw(&mut next);
        if self.reduces_colors {
            reduce_colors(&mut next);
        }

        let known = self.shown.take().filter(|shown| shown.area == area);
        let is_fresh = known.is_none();
        let shown = known.unwrap_or_else(|| Buffer::empty(area));
        self.write(&shown.diff(&next), is_fresh, cursor, bytes)?;
        (self.spare, self.shown) = (shown, Some(next));
        Ok(())
    }

    /// Paints these rows of the last frame again, and no others. `None` if that frame is not known.
    pub fn repaint(
        &mut self,
        rows: &[Rect],
        draw: impl Fn(&mut Buffer),
        cursor: Option<Cursor>,
        bytes: &mut Vec<u8>,
    ) -> Option<()> {
        let shown = self.shown.as_mut()?;
        let exchange = |row: &Rect| {
            let mut next = Buffer::empty(row.intersection(shown.area));
            draw(&mut next);
            if self.reduces_colors {
                reduce_colors(&mut next);
            }
            let cells = next.area.positions().zip(&next.content);
            let content = cells.map(|(at, cell)| std::mem::replace(&mut shown[at], cell.clone())).collect();
            (Buffer { area: next.area, content }, next)
        };
        let versions: Vec<(Buffer, Buffer)> = rows.iter().map(exchange).collect();
        let changes: Vec<_> = versions.iter().flat_map(|(before, next)| before.diff(next)).collect();
        self.write(&changes, false, cursor, bytes).ok()
    }

    fn write(
        &mut self,
        changes: &[(u16, u16, &Cell)],
        is_fresh: bool,
        cursor: Option<Cursor>,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        if is_fresh || !changes.is_empty() || cursor != self.cursor {
            queue!(bytes, BeginSynchronizedUpdate, Hide)?;
            if is_fresh {
                queue!(bytes, Clear(ClearType::All))?;
            }
            // Each run begins by placing the cursor, so a terminal that disagrees on a width shifts nothing else.
            for run in changes.split_inclusive(|(.., cell)| has_doubtful_width(cell.symbol())) {
                CrosstermBackend::new(bytes.by_ref()).draw(run.iter().copied())?;
            }
            self.place(cursor, bytes)?;
            queue!(bytes, EndSynchronizedUpdate)?;
        }
        Ok(())
    }

    fn place(&mut self, cursor: Option<Cursor>, bytes: &mut Vec<u8>) -> io::Result<()> {
        let before = std::mem::replace(&mut self.cursor, cursor);
        let Some(Cursor { at, style, visible }) = cursor else { return Ok(()) };
        queue!(bytes, MoveTo(at.x, at.y))?;
        if before.is_none_or(|before| before.style != style) {
            queue!(bytes, style)?;
        }
        if visible { queue!(bytes, Show) } else { Ok(()) }
    }
}

fn reduce_colors(buffer: &mut Buffer) {
    for color in buffer.content.iter_mut().flat_map(|cell| [&mut cell.fg, &mut cell.bg]) {
        if let Color::Rgb(red, green, blue) = *color {
            *color = Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(red, green, blue)).0);
        }
    }
}

/// Emoji, symbols and clusters. Letters, lines and blocks are the same everywhere.
fn has_doubtful_width(symbol: &str) -> bool {
    symbol.len() > 3
        || symbol.chars().any(|character| character >= '\u{2300}' && !('\u{2500}'..='\u{259f}').contains(&character))
}
