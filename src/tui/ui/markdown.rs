//! Markdown as styled lines. Nothing is hidden: a link shows its address, and HTML shows as it was written.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::doc::Doc;

const DEEPEST_INDENT: usize = 6;

#[derive(Default)]
struct DrawnBlock {
    spans: Vec<Span<'static>>,
    marker: Option<String>,
    styles: Vec<Style>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
}

impl DrawnBlock {
    fn push(&mut self, text: impl Into<String>, style: Style) {
        self.spans.push(Span::styled(text.into(), self.styles.last().copied().unwrap_or_default().patch(style)));
    }

    /// Shows any words in what the parser took for markup: an address, a title, a definition, a surplus cell.
    fn reveal(&mut self, markup: &str, style: Style) {
        let words =
            markup.trim_matches(|character: char| character.is_whitespace() || "[]()<>`~|*_".contains(character));
        let is_list_number = markup.trim_matches([' ', '\n', '>']).trim_end_matches(['.', ')']).parse::<u32>().is_ok();
        if words.contains(char::is_alphanumeric) && !is_list_number {
            let (before, after) = if markup.contains('\n') { ("", "\n") } else { (" ", "") };
            self.push(format!("{before}<{words}>{after}"), style);
        }
    }

    fn open(&mut self, style: Style) {
        self.styles.push(self.styles.last().copied().unwrap_or_default().patch(style));
    }

    fn flush(&mut self, doc: &mut Doc) {
        if let Some(last) = self.spans.last_mut() {
            last.content = last.content.trim_end_matches('\n').to_owned().into();
            let indent = "  ".repeat(self.lists.len().min(DEEPEST_INDENT));
            let marker = self
                .marker
                .take()
                .map_or(indent.clone(), |marker| format!("{}{marker}", indent.get(2..).unwrap_or_default()));
            doc.item(Span::styled(marker, doc.theme.muted), self.spans.drain(..));
        }
    }
}

impl Doc<'_> {
    pub fn markdown(&mut self, text: &str) {
        let (theme, mut block) = (self.theme, DrawnBlock::default());
        let mut shown_to = 0;
        for (event, source) in
            Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS).into_offset_iter()
        {
            let (begins, ends) = match event {
                Event::Start(_) => (source.start, source.start),
                Event::End(_) => (source.end, source.end),
                _ => (source.start, source.end),
            };
            block.reveal(text.get(shown_to..begins).unwrap_or_default(), theme.muted);
            shown_to = shown_to.max(ends);
            match event {
                Event::Start(Tag::Heading { .. }) => block.open(theme.accent),
                Event::Start(Tag::Strong | Tag::TableHead) => block.open(theme.title),
                Event::Start(Tag::Emphasis | Tag::BlockQuote(_)) => block.open(Style::new().italic()),
                Event::Start(Tag::CodeBlock(_)) => {
                    block.flush(self);
                    block.open(theme.code);
                }
                Event::Start(Tag::List(first)) => {
                    block.flush(self);
                    block.lists.push(first);
                }
                Event::Start(Tag::Item) => {
                    let number =
                        block.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                    block.marker = Some(number.map_or("• ".into(), |number| format!("{number}. ")));
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {}
                Event::End(TagEnd::Strong | TagEnd::Emphasis) => _ = block.styles.pop(),
                Event::End(TagEnd::TableCell) => block.push(" │ ", theme.border),
                Event::End(end) => {
                    block.flush(self);
                    match end {
                        TagEnd::Heading(_) | TagEnd::TableHead | TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                            _ = block.styles.pop()
                        }
                        TagEnd::List(_) => _ = block.lists.pop(),
                        _ => {}
                    }
                    if block.lists.is_empty() && !matches!(end, TagEnd::TableHead | TagEnd::TableRow) {
                        self.gap();
                    }
                }
                Event::Code(code) => block.push(code, theme.code),
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => block.push(text, Style::new()),
                // Markdown joins a line such as `Checks:` to the item above it, which its writer never meant.
                Event::SoftBreak if !block.lists.is_empty() && !text[source.end..].starts_with([' ', '\t']) => {
                    block.flush(self);
                    block.marker = Some(String::new());
                }
                Event::SoftBreak | Event::HardBreak => block.push("\n", Style::new()),
                Event::TaskListMarker(done) => block.marker = Some(if done { "[x] " } else { "[ ] " }.into()),
                Event::Rule => self.row([Span::styled("─".repeat(self.width), theme.border)]),
                _ => {}
            }
        }
        block.reveal(&text[shown_to..], theme.muted);
        block.flush(self);
        self.lines.pop_if(|last| last.width() == 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::theme::Theme;

    #[test]
    fn a_line_belongs_to_the_item_above_it_only_if_it_is_indented() {
        let theme = Theme::default();
        let mut doc = Doc::new(&theme, 40);
        doc.markdown("- [ ] it sorts\n  by date\nChecks:\n- make");
        let lines: Vec<String> = doc.lines.iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["[ ] it sorts", "    by date", "Checks:", "• make"]);
    }
}
