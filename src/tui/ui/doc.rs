//! Lays text out in lines of a given width.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::text::visible;
use crate::formats::results::first_failure;
use crate::tui::theme::Theme;

pub struct Doc<'a> {
    pub theme: &'a Theme,
    pub width: usize,
    pub lines: Vec<Line<'static>>,
}

impl<'a> Doc<'a> {
    pub fn new(theme: &'a Theme, width: u16) -> Self {
        Self { theme, width: width.into(), lines: Vec::new() }
    }

    /// One empty line, unless there is one already or nothing above.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|last| last.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.styled(text, self.theme.title);
    }

    pub fn text(&mut self, text: &str) {
        self.styled(text, Style::new());
    }

    pub fn styled(&mut self, text: &str, style: Style) {
        self.item("", [Span::styled(text, style)]);
    }

    /// A row of a table, which is cut short instead of wrapped.
    pub fn row(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.push(spans.into_iter().collect());
    }

    /// A labelled value, or nothing if the value is empty.
    pub fn field(&mut self, label: &str, value: &str) {
        if !value.is_empty() {
            self.item(Span::styled(format!("{label:<11}"), self.theme.muted), [Span::raw(value)]);
        }
    }

    /// Text that wraps under itself, to the right of `marker`. No character is dropped, spaces included.
    pub fn item<'b>(&mut self, marker: impl Into<Span<'static>>, body: impl IntoIterator<Item = Span<'b>>) {
        let marker = marker.into();
        let (indent, room) = (" ".repeat(marker.width()), self.width.saturating_sub(marker.width()).max(4));
        let (mut line, mut used) = (vec![marker], 0);
        let mut wrap = |line: &mut Vec<Span<'static>>, used: &mut usize| {
            self.lines.push(Line::from(std::mem::replace(line, vec![Span::raw(indent.clone())])));
            *used = 0;
        };
        for span in body {
            let put = |line: &mut Vec<Span<'static>>, text: &str| match line[1..].last_mut() {
                Some(last) if last.style == span.style => last.content.to_mut().push_str(text),
                _ => line.push(Span::styled(text.to_owned(), span.style)),
            };
            for piece in visible(&span.content).split_inclusive([' ', '\n']) {
                let word = piece.trim_end_matches('\n');
                let width = word.trim_end().width();
                if used + width > room && width <= room {
                    wrap(&mut line, &mut used);
                }
                for grapheme in word.graphemes(true) {
                    if used + grapheme.width() > room {
                        wrap(&mut line, &mut used);
                        // The break stands for this space, unless more of them follow.
                        if grapheme == " " && width > 0 {
                            continue;
                        }
                    }
                    put(&mut line, grapheme);
                    used += grapheme.width();
                }
                if piece.ends_with('\n') {
                    wrap(&mut line, &mut used);
                }
            }
        }
        wrap(&mut line, &mut used);
    }

    /// The last lines that a command printed.
    pub fn output(&mut self, output: &str, most: usize) {
        let lines: Vec<&str> = output.lines().filter(|line| !line.starts_with("Exit code ")).collect();
        for line in &lines[lines.len().saturating_sub(most)..] {
            self.item(Span::styled("  │ ", self.theme.border), [Span::styled(*line, self.theme.muted)]);
        }
    }

    /// What a failed check printed about its first failure, or else its last lines.
    pub fn failure(&mut self, output: &str, most: usize) {
        self.output(first_failure(output, most).as_deref().unwrap_or(output), most);
    }

    /// Unified hunks, indented by `margin`.
    pub fn diff(&mut self, margin: &str, patch: &str) {
        for line in patch.lines() {
            let (sign, style) = match line.chars().next() {
                Some('+') => ("+", self.theme.good),
                Some('-') => ("-", self.theme.bad),
                Some(' ') => (" ", Style::new()),
                _ => ("", self.theme.muted),
            };
            self.item(Span::styled(format!("{margin}{sign}"), style), [Span::styled(&line[sign.len()..], style)]);
        }
    }

    /// One of a long diff's [`crate::base::text::pieces`]. The rest of a line that was cut keeps that line's sign.
    pub fn diff_piece(&mut self, patch: &str, piece: Range<usize>) {
        let begun = patch[..piece.start].rsplit('\n').next().unwrap_or_default();
        let sign = begun.get(..1).unwrap_or_default();
        self.diff("", &format!("{sign}{}", &patch[piece]));
    }

    /// Writes something, and keeps only its first lines if it is longer than `most`.
    pub fn at_most(&mut self, most: usize, write: impl FnOnce(&mut Self)) {
        let start = self.lines.len();
        write(self);
        let over = (self.lines.len() - start).saturating_sub(most);
        if over > 0 {
            self.lines.truncate(start + most - 1);
            self.row([Span::styled(format!("  … {} more lines", over + 1), self.theme.muted)]);
        }
    }
}

/// `text` cut or filled to exactly `width` columns.
pub fn column(text: &str, width: usize) -> String {
    let text = visible(text).replace('\n', " ");
    let mut room = width.saturating_sub(usize::from(text.width() > width));
    let fits = text
        .graphemes(true)
        .take_while(|grapheme| room.checked_sub(grapheme.width()).map(|left| room = left).is_some());
    let kept: String = fits.collect();
    format!("{kept}{}{}", if kept.len() < text.len() && width > 0 { "…" } else { "" }, " ".repeat(room))
}

/// A name cut in the middle to at most `width` columns. Names that share a start differ at the end.
pub fn short_name(name: &str, width: usize) -> String {
    let ending: String = name.graphemes(true).rev().take(width / 3).collect::<Vec<_>>().into_iter().rev().collect();
    if name.width() <= width { name.into() } else { column(name, width.saturating_sub(ending.width())) + &ending }
}

/// The width of the widest of these, within bounds.
pub fn widest<'a>(texts: impl IntoIterator<Item = &'a str>, most: usize) -> usize {
    texts.into_iter().map(UnicodeWidthStr::width).max().unwrap_or(0).min(most)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str) -> Vec<String> {
        let theme = Theme::default();
        let mut doc = Doc::new(&theme, 10);
        doc.item("> ", [Span::raw(text)]);
        doc.lines.iter().map(|line| line.to_string().trim_end().to_owned()).collect()
    }

    #[test]
    fn words_wrap_under_themselves_and_long_ones_are_broken() {
        assert_eq!(wrapped("one two three\n日本語のテキスト"), ["> one two", "  three", "  日本語の", "  テキスト"]);
    }

    #[test]
    fn a_run_of_spaces_cannot_hide_what_follows() {
        assert_eq!(wrapped(&format!("ls{}; rm x", " ".repeat(14))).last().unwrap(), "  ; rm x");
    }

    #[test]
    fn columns_have_their_width_whatever_is_in_them() {
        assert_eq!([column("ab", 4), column("abcde", 4), column("日本語", 4)], ["ab  ", "abc…", "日… "]);
        assert_eq!([short_name("qa", 9), short_name("migrate-billing-12", 9)], ["qa", "migra…-12"]);
    }
}
