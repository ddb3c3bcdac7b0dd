//! Turns the Markdown parser's events into lines.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Block, Document, Line, MAX_LINES, MAX_PROSE_BYTES, MAX_PROSE_LINES};
use crate::formats::text;

pub fn flatten(mut source: String) -> Document {
    let mut flattener = Flattener { source: &source, ..Flattener::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut is_cut = false;
    for (event, span) in Parser::new_ext(&source, options).into_offset_iter() {
        is_cut = !flattener.has_room_for(&event, &span);
        if is_cut {
            break;
        }
        flattener.take(event, span);
    }
    flattener.end_line();
    let Flattener { lines, code_blocks, reached, .. } = flattener;
    if is_cut {
        source.truncate(reached);
    }
    Document { source, lines, is_cut, code_blocks }
}

#[derive(Default)]
struct Flattener<'a> {
    source: &'a str,
    lines: Vec<Line>,
    code_blocks: Vec<Range<usize>>,
    line: Line,
    /// The start of the source line last written from, and how far the search for it has come.
    line_start: usize,
    searched: usize,
    block: Block,
    lists: usize,
    quotes: usize,
    strikes: usize,
    code_start: usize,
    in_comment: bool,
    /// How far into the source it has come, and how much of that was code.
    reached: usize,
    code_bytes: usize,
    code_lines: usize,
}

impl Flattener<'_> {
    fn has_room_for(&mut self, event: &Event, span: &Range<usize>) -> bool {
        let reached = self.reached.max(if matches!(event, Event::Start(_)) { span.start } else { span.end });
        if self.block == Block::Code {
            self.code_bytes += reached - self.reached;
        }
        let has_room = reached - self.code_bytes <= MAX_PROSE_BYTES
            && self.lines.len() - self.code_lines <= MAX_PROSE_LINES
            && self.lines.len() < MAX_LINES;
        if has_room {
            self.reached = reached;
        }
        has_room
    }

    fn take(&mut self, event: Event, span: Range<usize>) {
        match event {
            Event::Start(tag) => self.open(tag, span),
            Event::End(tag) => self.close(tag, span),
            Event::Text(code) if self.block == Block::Code => {
                let mut at = span.start;
                for line in code.split_inclusive('\n').take(MAX_LINES - self.lines.len()) {
                    self.write(line, at.min(span.end));
                    at += line.len();
                    if line.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            Event::Text(words) => self.write(&words, span.start),
            Event::Code(code) => self.write(&format!("`{code}`"), span.start),
            Event::InlineHtml(html) => self.write_html(&html, span.start),
            Event::Html(html) => {
                self.write_html(&html, span.start);
                self.end_line();
            }
            Event::TaskListMarker(checked) => self.line.checked = Some(checked),
            Event::SoftBreak | Event::HardBreak | Event::Rule => self.end_line(),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag, span: Range<usize>) {
        match tag {
            Tag::Heading { level, .. } => {
                // Several lines above a `---` are front matter, or text above a rule. Nobody means a heading.
                let is_one_line = self.source[span].lines().count() <= 2;
                self.begin(if is_one_line { Block::Heading(level as u8) } else { Block::Text });
            }
            Tag::Item => self.begin(Block::Item),
            Tag::TableHead => self.begin(Block::TableHead),
            Tag::TableRow => self.begin(Block::TableRow),
            Tag::CodeBlock(_) => {
                self.begin(Block::Code);
                self.code_start = self.lines.len();
            }
            Tag::List(_) => {
                self.end_line();
                self.lists += 1;
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.quotes += 1;
            }
            Tag::Paragraph | Tag::HtmlBlock => self.end_line(),
            Tag::Strikethrough if self.source[span.clone()].starts_with("~~") => self.strikes += 1,
            Tag::Emphasis => self.keep_path_marks(&span, 1),
            Tag::Strong => self.keep_path_marks(&span, 2),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, span: Range<usize>) {
        match tag {
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line.text);
                self.line.cells.push(cell.trim().to_owned());
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.line.text = self.line.cells.join(" | ");
                self.place_line(span.start);
                self.begin(Block::Text);
            }
            TagEnd::CodeBlock => {
                self.begin(Block::Text);
                if self.code_start < self.lines.len() {
                    self.code_blocks.push(self.code_start..self.lines.len());
                }
            }
            TagEnd::List(_) => self.lists -= 1,
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::Heading(_) | TagEnd::Item | TagEnd::Paragraph => self.begin(Block::Text),
            TagEnd::Strikethrough if self.source[span.clone()].starts_with("~~") => self.strikes -= 1,
            TagEnd::Emphasis => self.keep_path_marks(&span, 1),
            TagEnd::Strong => self.keep_path_marks(&span, 2),
            _ => {}
        }
    }

    /// Markdown sees emphasis in `__init__.py` and `src/*/a.ts, lib/*/b.ts`. The writer didn't.
    fn keep_path_marks(&mut self, span: &Range<usize>, width: usize) {
        let source = self.source;
        let after = &source[span.end..];
        let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_lowercase));
        if source[..span.start].ends_with('/') || after.starts_with('/') || has_extension {
            self.write(source.get(span.start..span.start + width).unwrap_or_default(), span.start);
        }
    }

    /// Drops comments and formatting tags. Anything else in angle brackets is a placeholder or a type, and stays.
    fn write_html(&mut self, html: &str, at: usize) {
        for piece in html.split_inclusive('>') {
            let (before, tag) = piece.split_at(piece.find('<').unwrap_or(piece.len()));
            if !self.in_comment {
                self.write(before, at);
            }
            if self.in_comment || tag.starts_with("<!--") {
                self.in_comment = !piece.ends_with("-->");
                continue;
            }
            match text::words(tag).next().unwrap_or_default() {
                "br" => self.write(" ", at),
                "b" | "i" | "u" | "p" | "em" | "strong" | "span" | "div" | "font" | "details" | "summary" => {}
                _ => self.write(tag, at),
            }
        }
    }

    fn write(&mut self, words: &str, at: usize) {
        if self.strikes > 0 {
            return;
        }
        if self.line.text.is_empty() {
            self.place_line(at);
        }
        self.line.text.push_str(words);
    }

    fn place_line(&mut self, at: usize) {
        let unsearched = self.source.as_bytes().get(self.searched..at).unwrap_or_default();
        if let Some(newline) = unsearched.iter().rposition(|&byte| byte == b'\n') {
            self.line_start = self.searched + newline + 1;
        }
        self.searched = self.searched.max(at);
        self.line.start = self.line_start;
    }

    fn begin(&mut self, block: Block) {
        self.end_line();
        self.line = Line::default();
        self.block = block;
    }

    fn end_line(&mut self) {
        if self.line.text.trim().is_empty() {
            self.line.text.clear();
            return;
        }
        let mut line = std::mem::take(&mut self.line);
        line.text = line.text.trim().to_owned();
        line.block = self.block;
        // Markdown lets a line at the margin continue the list or quote above it. To its writer it starts afresh.
        let starts_afresh = self.block == Block::Text && !self.source[line.start..].starts_with([' ', '\t', '>']);
        if !starts_afresh {
            line.depth = self.lists;
            line.quoted = self.quotes > 0;
        }
        if self.block == Block::Item {
            self.block = Block::Text;
        }
        if let (Block::Text, Some(item)) = (line.block, line.text.strip_prefix(['•', '◦', '‣'])) {
            line.text = item.trim_start().to_owned();
            line.block = Block::Item;
            line.depth += 1;
        }
        self.code_lines += usize::from(line.block == Block::Code);
        self.lines.push(line);
    }
}
