//! The mouse in the pane: the lead's if it asks for it, else for scrolling back and selecting.

use alacritty_terminal::grid::Scroll;
use alacritty_terminal::index::{Column, Point, Side};
use alacritty_terminal::selection::{Selection, SelectionType};
use alacritty_terminal::term::{TermMode, viewport_to_point};
use ratatui::layout::Position;

use super::{Emulator, Output};
use crate::base::terminal::input::{Gesture, Mouse};

const LINES_PER_NOTCH: i32 = 3;

impl Emulator {
    /// `mouse.at` is in the pane's own coordinates. A drag that has left the pane is kept to its edge.
    pub fn mouse(&mut self, mut mouse: Mouse) -> Option<Output> {
        let size = self.size();
        mouse.at = Position::new(mouse.at.x.min(size.width - 1), mouse.at.y.min(size.height - 1));
        if self.wants_mouse() {
            return self.report(mouse).map(Output::ToLead);
        }
        let offset = self.scrolled_back();
        let point = viewport_to_point(offset, Point::new(mouse.at.y.into(), Column(mouse.at.x.into())));
        match mouse.gesture() {
            // A full-screen program has no scrollback, and gets arrow keys as in other terminals.
            Gesture::Wheel { up } if self.mode(TermMode::ALT_SCREEN) => {
                let arrow = format!(
                    "\x1b{}{}",
                    if self.mode(TermMode::APP_CURSOR) { 'O' } else { '[' },
                    if up { 'A' } else { 'B' }
                );
                return self
                    .mode(TermMode::ALTERNATE_SCROLL)
                    .then(|| Output::ToLead(arrow.repeat(LINES_PER_NOTCH as usize).into()));
            }
            Gesture::Wheel { up } => self.scroll(if up { LINES_PER_NOTCH } else { -LINES_PER_NOTCH }),
            // Empty until it is dragged. The terminal moves it along with the text as that scrolls.
            Gesture::Press => {
                self.screen.term.selection = Some(Selection::new(SelectionType::Simple, point, Side::Left))
            }
            Gesture::Drag => {
                let selection = self.screen.term.selection.as_mut()?;
                selection.update(point, Side::Right);
                selection.include_all();
            }
            Gesture::Release if mouse.is_left_button() => return self.selected_text().map(Output::Copy),
            Gesture::Release | Gesture::Move | Gesture::Other => {}
        }
        None
    }

    /// Whether the lead has asked for the mouse.
    pub fn wants_mouse(&self) -> bool {
        self.mode(TermMode::MOUSE_MODE)
    }

    /// Scrolls back by `lines`, or forward if that is negative.
    pub fn scroll(&mut self, lines: i32) {
        self.screen.term.scroll_display(Scroll::Delta(lines));
    }

    /// How many lines above the live screen the view is.
    pub fn scrolled_back(&self) -> usize {
        self.screen.term.grid().display_offset()
    }

    /// Whether the user has scrolled back or selected something, which typing undoes.
    pub fn is_browsed(&self) -> bool {
        self.scrolled_back() > 0 || self.screen.term.selection.as_ref().is_some_and(|selection| !selection.is_empty())
    }

    fn report(&self, mouse: Mouse) -> Option<Vec<u8>> {
        let is_wanted = match (mouse.is_motion(), mouse.gesture()) {
            (true, Gesture::Move) => self.mode(TermMode::MOUSE_MOTION),
            (true, _) => self.mode(TermMode::MOUSE_MOTION | TermMode::MOUSE_DRAG),
            (false, _) => true,
        };
        let (column, row) = is_wanted.then_some((mouse.at.x + 1, mouse.at.y + 1))?;
        if self.mode(TermMode::SGR_MOUSE) {
            return Some(
                format!("\x1b[<{};{column};{row}{}", mouse.code, if mouse.released { 'm' } else { 'M' }).into(),
            );
        }
        let byte = |value: u16| u8::try_from(value.checked_add(32)?).ok();
        Some(vec![
            0x1b,
            b'[',
            b'M',
            byte(if mouse.released { mouse.code | 3 } else { mouse.code })?,
            byte(column)?,
            byte(row)?,
        ])
    }
}
