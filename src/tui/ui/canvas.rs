//! The only way that text gets onto the screen, so the one place where it has to be made safe.

use std::collections::VecDeque;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::doc::Doc;
use super::{Drawn, ascii, take_top};
use crate::base::terminal::Cursor;
use crate::base::text::{elapsed, visible};
use crate::model::Time;
use crate::tui::app::{Action, Anchor, App, ClickTarget, Context, Focus, Measured, Scroll, View};
use crate::tui::theme::Theme;

/// Any wider, and the eye loses a row on the way to its last columns.
const WIDEST_ROW: u16 = 110;
/// Any narrower, and wrapped text is cut at the edge.
const NARROWEST_LEGIBLE: u16 = 8;

pub struct Canvas<'a> {
    pub app: &'a App,
    pub theme: &'a Theme,
    pub buffer: &'a mut Buffer,
    pub cursor: Option<Cursor>,
    pub measured: Measured,
    /// How many lines above the lead's live screen the pane is.
    pub scrolled_back: usize,
    /// What crew has drawn, as against the lead.
    own_areas: Vec<Rect>,
}

/// A text of `count` items that are laid out only when they come into view.
pub struct Feed<'a> {
    pub count: usize,
    /// Whether it is read from its end, as a conversation is.
    pub follows: bool,
    pub item: &'a dyn Fn(usize, &mut Doc),
}

/// What a feed came to show.
pub struct Shown {
    /// Where it came to rest.
    anchor: Anchor,
    /// Whether more lies below.
    more: bool,
    /// The item and line on each row, and of the one below the last.
    places: Vec<(usize, usize)>,
}

impl<'a> Canvas<'a> {
    pub fn new(app: &'a App, buffer: &'a mut Buffer) -> Self {
        Self {
            app,
            theme: &app.theme,
            buffer,
            cursor: None,
            measured: Measured::default(),
            scrolled_back: 0,
            own_areas: Vec::new(),
        }
    }

    pub fn finish(self) -> Drawn {
        for area in self.own_areas.iter().filter(|_| self.theme.ascii) {
            ascii::replace_symbols(self.buffer, *area);
        }
        Drawn { cursor: self.cursor, measured: self.measured }
    }

    pub fn clear(&mut self, area: Rect) {
        // A wide character just to the left would keep its second half.
        for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
            if let Some(cell) =
                self.buffer.cell_mut((area.x - 1, y)).filter(|cell| Span::raw(cell.symbol()).width() == 2)
            {
                cell.reset();
            }
        }
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.base);
        self.own_areas.push(area);
    }

    /// Draws on the first row of `area`, with an ellipsis if the text doesn't fit.
    pub fn line<'b>(&mut self, area: Rect, line: impl Into<Line<'b>>) {
        let line = safe(line.into());
        if !area.is_empty() {
            let (end, _) = self.buffer.set_line(area.x, area.y, &line, area.width);
            if line.width() > usize::from(area.width) {
                let style = self.buffer[(end.saturating_sub(1).max(area.x), area.y)].style();
                self.buffer.set_line(area.x, area.y, &line, area.width - 1);
                self.buffer[(area.right() - 1, area.y)].set_symbol("…").set_style(style);
                self.buffer
                    .cell_mut((area.right().wrapping_sub(2), area.y))
                    .filter(|cell| Span::raw(cell.symbol()).width() == 2)
                    .map(|cell| cell.set_symbol(" "));
            }
        }
    }

    /// One text at the left of a row and another at its right. The left one gives way.
    pub fn split<'b>(&mut self, area: Rect, left: impl Into<Line<'b>>, right: impl Into<Line<'b>>) {
        let right = safe(right.into());
        let width = (right.width() as u16).min(area.width);
        self.line(Rect { width: area.width.saturating_sub(width + u16::from(width > 0)), ..area }, left);
        self.line(Rect { x: area.right() - width, width, ..area }, right);
    }

    /// A heading with a line that runs on to the edge.
    pub fn rule<'b>(&mut self, area: Rect, title: impl Into<Line<'b>>, focused: bool) {
        let mut title = title.into().style(if focused { self.theme.accent } else { self.theme.title });
        let rest = usize::from(area.width).saturating_sub(title.width() + 1);
        title.push_span(Span::styled(
            if rest > 0 { format!(" {}", "─".repeat(rest)) } else { String::new() },
            self.theme.border.not_bold(),
        ));
        self.line(area, title);
    }

    /// A box, and the room inside it.
    pub fn frame<'b>(
        &mut self,
        area: Rect,
        style: Style,
        title: impl Into<Line<'b>>,
        corner: impl Into<Line<'b>>,
    ) -> Rect {
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
        let inside = block.inner(area);
        self.clear(area);
        block.render(area, self.buffer);
        let spaced = |line: Line<'b>| -> Line<'b> {
            let spans = [Span::raw(" ")].into_iter().chain(line.spans.clone()).chain([Span::raw(" ")]);
            let plain = Style::reset().patch(self.theme.base);
            spans.filter(|_| line.width() > 0).map(|span| Span::styled(span.content, plain.patch(span.style))).collect()
        };
        let (title, corner) = (spaced(title.into()), spaced(corner.into()));
        self.split(Rect { y: area.y, height: area.height.min(1), ..inside }, title, corner);
        super::padded(inside)
    }

    /// What an empty panel will hold.
    pub fn empty(&mut self, area: Rect, text: &str) {
        let mut doc = Doc::new(self.theme, area.width.min(64));
        doc.styled(text, self.theme.muted);
        let top = area.height.saturating_sub(doc.lines.len() as u16) / 3;
        for (line, row) in doc.lines.into_iter().zip(area.rows().skip(top.into())) {
            let margin = row.width.saturating_sub(line.width() as u16) / 2;
            self.line(Rect { x: row.x + margin, width: row.width - margin, ..row }, line);
        }
    }

    pub fn target(&mut self, area: Rect, target: ClickTarget) {
        self.measured.targets.push((area, target));
    }

    /// How long ago that was. Showing it makes the screen tick.
    pub fn since(&mut self, then: Time) -> String {
        let age = self.app.clock() - then;
        self.measured.youngest_clock = Some(self.measured.youngest_clock.map_or(age, |known| known.min(age)));
        elapsed(age)
    }

    pub fn highlight(&mut self, area: Rect) {
        // Inverted, each colour would become a patch of its own.
        if self.theme.selected.bg.is_none() {
            self.buffer.set_style(area, Style::reset().patch(self.theme.base));
        }
        self.buffer.set_style(area, self.theme.selected);
    }

    /// A list at the top of `area`, and what is selected in it. `area` keeps the room below, for the details.
    pub fn list(
        &mut self,
        area: &mut Rect,
        view: View,
        count: usize,
        mut row: impl FnMut(&mut Self, Rect, usize),
    ) -> Option<usize> {
        let selected = self.app.row_in(count)?;
        let height = count.min((usize::from(area.height) * 2 / 5).max(1));
        let first = selected.saturating_sub(height / 2).min(count - height);
        for (index, line) in (first..).zip(take_top(area, height as u16).rows()) {
            let marker = if index == selected { "›" } else { " " };
            self.line(line, Span::styled(marker, self.theme.accent));
            row(
                self,
                Rect { x: line.x + line.width.min(2), width: line.width.saturating_sub(2).min(WIDEST_ROW), ..line },
                index,
            );
            self.target(line, ClickTarget::Row(view, index));
            if index == selected && self.app.selection.focus == Focus::List {
                self.highlight(line);
            }
        }
        let position = if count > height { format!(" {} of {count} ", selected + 1) } else { String::new() };
        let (divider, style) = (
            take_top(area, 1),
            if self.app.selection.focus == Focus::Text { self.theme.accent } else { self.theme.border },
        );
        self.line(divider, Span::styled("─".repeat(divider.width.into()), style));
        self.split(divider, "", Span::styled(position, self.theme.muted));
        Some(selected)
    }

    /// A text that is laid out whole, and scrolls.
    pub fn document(&mut self, area: Rect, scroll: Scroll, write: impl Fn(&mut Doc)) {
        self.scrolling(area, scroll, &Feed { count: 1, follows: false, item: &|_, doc| write(doc) });
    }

    /// The text that the keys scroll. If there is more of it, its last row says so.
    pub fn scrolling(&mut self, area: Rect, scroll: Scroll, feed: &Feed) {
        let Shown { anchor, more, places } = self.feed(area, scroll, feed);
        self.measured.scrolled = Some((anchor, area.height));
        let read = usize::from(area.height).saturating_sub((more && area.height > 1).into());
        let end = places.get(read).copied().unwrap_or((feed.count, 0));
        self.measured.in_view = places.first().filter(|_| area.width >= NARROWEST_LEGIBLE).map(|start| *start..end);
        self.target(area, ClickTarget::Text);
        if let Some(last) = area.rows().next_back().filter(|_| more && area.height > 1) {
            let key =
                self.app.keymap.key_for(Action::PageDown).map(|key| format!(", {key} scrolls")).unwrap_or_default();
            self.clear(last);
            // Only in a request does it matter so much that something is unread.
            let style = if self.app.context() == Context::Request { self.theme.attention } else { self.theme.muted };
            self.line(last, Span::styled(format!("↓ more below{key}"), style));
        }
    }

    pub fn feed(&mut self, area: Rect, scroll: Scroll, feed: &Feed) -> Shown {
        let (theme, height) = (self.theme, usize::from(area.height));
        let lay_out = |item: usize| {
            let mut doc = Doc::new(theme, area.width);
            (feed.item)(item, &mut doc);
            doc.lines.into_iter().enumerate().map(move |(nth, line)| ((item, nth), line))
        };
        let (start, offset) = match scroll.anchor {
            Anchor::At { item, line } if item < feed.count => (item, line as isize),
            Anchor::Natural if !feed.follows => (0, 0),
            _ => (feed.count, -(height as isize)),
        };
        // The items from `first` up to `next` are laid out, and `top` counts lines from the start of those.
        let (mut lines, mut first, mut next, mut top) = (VecDeque::new(), start, start, offset + scroll.lines);
        while (lines.len() as isize) <= top.max(0) + height as isize && next < feed.count {
            lines.extend(lay_out(next));
            next += 1;
        }
        top = top.min(lines.len() as isize - height as isize);
        while top < 0 && first > 0 {
            first -= 1;
            for line in lay_out(first).rev() {
                lines.push_front(line);
                top += 1;
            }
        }
        let top = top.max(0) as usize;
        let more = lines.len() > top + height;
        let anchor = lines
            .get(top)
            .filter(|_| more || !feed.follows)
            .map_or(Anchor::Natural, |&((item, line), _)| Anchor::At { item, line });
        let places = lines.iter().skip(top).take(height + 1).map(|(place, _)| *place).collect();
        for ((_, line), row) in lines.into_iter().skip(top).zip(area.rows()) {
            self.line(row, line);
        }
        Shown { anchor, more, places }
    }
}

fn safe(mut line: Line) -> Line {
    for span in &mut line.spans {
        if !span.content.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            span.content = visible(&span.content).replace('\n', " ↵ ").into();
        }
    }
    line
}
