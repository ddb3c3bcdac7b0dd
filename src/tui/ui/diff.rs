//! The rows of a diff, in one column or two: numbers, signs, syntax colours and changed words.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::doc::Doc;
use super::labels;
use crate::tui::app::App;
use crate::tui::theme::Theme;
use crate::worktree::review::{Colours, DiffLine, DiffRow, FileDiff, Shade, Sign, changed_words};

pub struct DiffView<'a> {
    pub app: &'a App,
    pub diff: &'a FileDiff,
    /// It is empty until they have been worked out.
    pub colours: &'a Colours,
    pub is_side_by_side: bool,
}

impl DiffView<'_> {
    pub fn heading(&self, doc: &mut Doc) {
        doc.styled(&self.app.scene.team.show_path(&self.diff.path), doc.theme.title);
        for note in &self.diff.notes {
            doc.styled(note, doc.theme.muted);
        }
    }

    pub fn row(&self, row: usize, marker: Span<'static>, doc: &mut Doc) {
        let line = match &self.diff.rows[row] {
            DiffRow::Hunk(hunk) => return self.hunk(*hunk, marker, doc),
            DiffRow::Line(line) => line,
        };
        let width = doc.width.saturating_sub(1);
        let mut lines = if self.is_side_by_side {
            let (left, right) = match line.sign {
                Sign::Same => (Some(row), Some(row)),
                Sign::Removed => (Some(row), line.partner),
                Sign::Added => (None, Some(row)),
            };
            let half = width.saturating_sub(1) / 2;
            let [left, right] = [(left, [true, false]), (right, [false, true])]
                .map(|(row, numbers)| row.map_or(Vec::new(), |row| self.lay_out(row, numbers, half)));
            let side = |lines: &[Line<'static>], nth: usize| {
                lines.get(nth).map_or(vec![Span::raw(" ".repeat(half))], |line| line.spans.clone())
            };
            let both = |nth: usize| {
                Line::from([side(&left, nth), vec![Span::styled("│", doc.theme.border)], side(&right, nth)].concat())
            };
            (0..left.len().max(right.len())).map(both).collect()
        } else {
            self.lay_out(row, [true, true], width)
        };
        for line in &mut lines {
            line.spans.insert(0, marker.clone());
        }
        doc.lines.extend(lines);
    }

    fn hunk(&self, hunk: usize, marker: Span<'static>, doc: &mut Doc) {
        let theme = doc.theme;
        let mut spans = vec![marker, Span::styled("── ", theme.border)];
        for (nth, cause) in self.diff.hunks[hunk].authors.iter().enumerate() {
            spans.extend([Span::styled(if nth == 0 { "" } else { ", " }, theme.muted), labels::cause(self.app, cause)]);
        }
        spans.push(Span::styled(format!(" · hunk {} of {} ", hunk + 1, self.diff.hunks.len()), theme.muted));
        let used: usize = spans.iter().map(Span::width).sum();
        spans.push(Span::styled("─".repeat(doc.width.saturating_sub(used)), theme.border));
        doc.row(spans);
    }

    /// `numbers` says whether to show the old number and the new one. Each line fills `width`.
    fn lay_out(&self, row: usize, numbers: [bool; 2], width: usize) -> Vec<Line<'static>> {
        let (Some(line), theme) = (self.diff.rows[row].line(), &self.app.theme) else { return Vec::new() };
        let (ink, ground) = match line.sign {
            Sign::Same => (theme.muted, Style::new()),
            Sign::Removed => (theme.bad, theme.removed),
            Sign::Added => (theme.good, theme.added),
        };
        let highest = self.diff.rows.last().and_then(DiffRow::line).map_or(0, |last| last.old.max(last.new));
        let digits = highest.to_string().len().max(3);
        let sides = [(line.old, Sign::Added), (line.new, Sign::Removed)]
            .into_iter()
            .zip(numbers)
            .filter(|(_, is_shown)| *is_shown);
        let gutter: String = sides
            .map(|((number, lacking), _)| match line.sign == lacking {
                true => " ".repeat(digits + 1),
                false => format!("{number:>digits$} "),
            })
            .collect();
        let mut doc = Doc::new(theme, width as u16);
        doc.item(Span::styled(format!("{gutter}{} ", line.sign.symbol()), ink), self.code(row, line));
        for line in &mut doc.lines {
            line.push_span(" ".repeat(width.saturating_sub(line.width())));
            line.spans.iter_mut().for_each(|span| span.style = ground.patch(span.style));
        }
        doc.lines
    }

    fn code<'a>(&self, row: usize, line: &'a DiffLine) -> Vec<Span<'a>> {
        let (theme, text) = (&self.app.theme, &line.text);
        let partner = line.partner.and_then(|partner| self.diff.rows[partner].line());
        let changed = partner.map_or(Vec::new(), |partner| changed_words(text, &partner.text));
        // Where the theme gives them no ground of their own, removed lines are told apart by one colour.
        let shades = self
            .colours
            .get(row)
            .filter(|_| line.sign != Sign::Removed || theme.removed.bg.is_some())
            .map_or(&[][..], Vec::as_slice);
        let mut cuts: Vec<usize> = shades
            .iter()
            .map(|(start, _)| *start)
            .chain(changed.iter().flat_map(|word| [word.start, word.end]))
            .collect();
        cuts.extend([0, text.len()]);
        cuts.retain(|cut| text.is_char_boundary(*cut));
        cuts.sort_unstable();
        cuts.dedup();
        let piece = |ends: &[usize]| {
            let mut style = shades
                .iter()
                .rfind(|(start, _)| *start <= ends[0])
                .map_or(Style::new(), |(_, shade)| style_of(theme, *shade));
            if changed.iter().any(|word| word.contains(&ends[0])) {
                style = (if line.sign == Sign::Added { theme.good } else { theme.bad }).reversed();
            }
            Span::styled(&text[ends[0]..ends[1]], style)
        };
        cuts.windows(2).map(piece).collect()
    }
}

fn style_of(theme: &Theme, shade: Shade) -> Style {
    match shade {
        Shade::Plain => Style::new(),
        Shade::Comment => theme.muted,
        Shade::Text => theme.code,
        Shade::Keyword => theme.agent(1),
        Shade::Constant => theme.attention.not_bold(),
        Shade::Function => theme.accent.not_bold(),
        Shade::Type => theme.agent(4),
    }
}
