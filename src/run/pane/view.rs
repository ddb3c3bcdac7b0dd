//! Copies the emulator's screen into a ratatui buffer.

use std::num::NonZeroU16;

use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{TermDamage, TermMode};
use alacritty_terminal::vte::ansi::{self, CursorShape};
use crossterm::cursor::SetCursorStyle;
use ratatui::buffer::{self, Buffer, CellDiffOption};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier};
use ratatui::widgets::Widget;

use super::Emulator;
use crate::base::terminal::Cursor;

const ATTRIBUTES: [(Flags, Modifier); 7] = [
    (Flags::BOLD, Modifier::BOLD),
    (Flags::DIM, Modifier::DIM),
    (Flags::ITALIC, Modifier::ITALIC),
    (Flags::ALL_UNDERLINES, Modifier::UNDERLINED),
    (Flags::INVERSE, Modifier::REVERSED),
    (Flags::HIDDEN, Modifier::HIDDEN),
    (Flags::STRIKEOUT, Modifier::CROSSED_OUT),
];

impl Widget for &Emulator {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let term = &self.screen.term;
        let top = area.y;
        let area = area.intersection(buffer.area).intersection((area.as_position(), self.size()).into());
        let selection = term.selection.as_ref().and_then(|selection| selection.to_range(term));
        for y in area.top()..area.bottom() {
            let line = Line(i32::from(y - top) - self.scrolled_back() as i32);
            let start = buffer.index_of(area.x, y);
            let targets = &mut buffer.content[start..start + usize::from(area.width)];
            let last = targets.len().saturating_sub(1);
            for (x, (target, cell)) in targets.iter_mut().zip(&term.grid()[line][..]).enumerate() {
                // Half of a wide character would spill into the sidebar.
                if !(x == last && cell.flags.contains(Flags::WIDE_CHAR)) {
                    paint(target, cell);
                }
                if selection.is_some_and(|selection| selection.contains(Point::new(line, Column(x)))) {
                    target.modifier.toggle(Modifier::REVERSED);
                }
            }
        }
    }
}

fn paint(target: &mut buffer::Cell, cell: &Cell) {
    (target.fg, target.bg) = (color(cell.fg), color(cell.bg));
    if !cell.flags.is_empty() {
        target.modifier = ATTRIBUTES
            .iter()
            .filter(|(flags, _)| cell.flags.intersects(*flags))
            .map(|(_, modifier)| *modifier)
            .collect();
    }
    let character = if cell.c.is_control() { ' ' } else { cell.c };
    if cell.extra.is_none() && character.is_ascii() {
        if character != ' ' {
            target.set_char(character);
        }
        return;
    }
    target.underline_color = cell.underline_color().map_or(Color::Reset, color);
    let mut symbol: String = [character].iter().chain(cell.zerowidth().unwrap_or_default()).collect();
    if let Some(link) = cell.hyperlink() {
        // The shared id makes the real terminal treat a link's cells as one link.
        let plain = |text: &str| text.replace(char::is_control, "");
        symbol = format!("\x1b]8;id={};{}\x1b\\{symbol}\x1b]8;;\x1b\\", plain(link.id()), plain(link.uri()));
    }
    if cell.extra.is_some() {
        let width = NonZeroU16::MIN.saturating_add(cell.flags.contains(Flags::WIDE_CHAR).into());
        target.diff_option = CellDiffOption::ForcedWidth(width);
    }
    target.set_symbol(&symbol);
}

fn color(color: ansi::Color) -> Color {
    match color {
        ansi::Color::Spec(ansi::Rgb { r, g, b }) => Color::Rgb(r, g, b),
        ansi::Color::Indexed(index) => Color::Indexed(index),
        ansi::Color::Named(name) => u8::try_from(name as usize).map_or(Color::Reset, Color::Indexed),
    }
}

impl Emulator {
    /// The rows of `area` that the lead has written to since the last call, or `None` if any can have changed.
    pub fn take_damage(&mut self, area: Rect) -> Option<Vec<Rect>> {
        // Output can end a selection far from where it was written.
        let is_browsed = self.is_browsed();
        let is_plain = !(std::mem::replace(&mut self.was_browsed, is_browsed) || is_browsed);
        let rows = match self.screen.term.damage() {
            TermDamage::Partial(lines) if is_plain => {
                Some(lines.filter_map(|each| area.rows().nth(each.line)).collect())
            }
            _ => None,
        };
        self.screen.term.reset_damage();
        rows
    }

    /// Where the lead put its cursor. Input methods follow it even while it is hidden.
    pub fn cursor(&self, area: Rect) -> Option<Cursor> {
        let point = self.screen.term.grid().cursor.point;
        let row = u16::try_from(point.line.0 as usize + self.scrolled_back()).ok()?;
        let at = Position::new(area.x.saturating_add(point.column.0 as u16), area.y.saturating_add(row));
        let style = self.screen.term.cursor_style();
        let style = match (style.shape, style.blinking) {
            _ if !self.screen.cursor_chosen => SetCursorStyle::DefaultUserShape,
            (CursorShape::Underline, true) => SetCursorStyle::BlinkingUnderScore,
            (CursorShape::Underline, false) => SetCursorStyle::SteadyUnderScore,
            (CursorShape::Beam, true) => SetCursorStyle::BlinkingBar,
            (CursorShape::Beam, false) => SetCursorStyle::SteadyBar,
            (_, true) => SetCursorStyle::BlinkingBlock,
            (_, false) => SetCursorStyle::SteadyBlock,
        };
        area.contains(at).then_some(Cursor { at, style, visible: self.mode(TermMode::SHOW_CURSOR) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawing_the_damaged_rows_alone_gives_the_whole_picture() {
        let area = Rect::new(0, 1, 6, 4);
        let (mut pane, mut shown) = (Emulator::new(area.as_size(), 10), Buffer::empty(area));
        let mut partial = 0;
        for output in
            ["", "a", "\x1b[3;2Hb\x1b[H", "wraps around", "\x1b7\x1b[4H店\x1b8", "\x1b[K", "\n\n\n", "\x1b[2J"]
        {
            pane.feed(output.as_bytes());
            let damage = pane.take_damage(area).inspect(|_| partial += 1);
            for row in damage.unwrap_or_else(|| area.rows().collect()) {
                let mut drawn = Buffer::empty(row);
                pane.render(area, &mut drawn);
                shown.merge(&drawn);
            }
            let mut whole = Buffer::empty(area);
            pane.render(area, &mut whole);
            assert_eq!(shown, whole, "after {output:?}");
        }
        assert_eq!(partial, 5);
    }
}
