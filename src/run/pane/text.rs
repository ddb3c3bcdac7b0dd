//! The screen as text. alacritty's own reader panics on what is left of a wide character that was cut in two.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Flags, LineLength};

use super::Emulator;

impl Emulator {
    /// All that is on the screen and has scrolled off it.
    pub fn text(&self) -> String {
        let term = &self.screen.term;
        let (start, end) =
            (Point::new(term.topmost_line(), Column(0)), Point::new(term.bottommost_line(), term.last_column()));
        self.text_between(start, end).trim_end().to_owned()
    }

    pub(super) fn selected_text(&self) -> Option<String> {
        let term = &self.screen.term;
        let range = term.selection.as_ref()?.to_range(term)?;
        Some(self.text_between(range.start, range.end)).filter(|text| !text.is_empty())
    }

    /// Both ends are included, and a line that wrapped is one line again.
    fn text_between(&self, start: Point, end: Point) -> String {
        let mut text = String::new();
        for line in (start.line.0..=end.line.0).map(Line) {
            let row = &self.screen.term.grid()[line];
            for (column, cell) in row[..row.line_length()].iter().enumerate() {
                let width = if cell.flags.contains(Flags::WIDE_CHAR) { 2 } else { 1 };
                let (first, last) = (Point::new(line, Column(column)), Point::new(line, Column(column + width - 1)));
                let is_filler = cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER);
                if start <= last && first <= end && !is_filler {
                    text.push(if cell.c.is_control() { ' ' } else { cell.c });
                    text.extend(cell.zerowidth().unwrap_or_default());
                }
            }
            if line != end.line && !row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE)) {
                text.push('\n');
            }
        }
        text
    }
}
