//! Markdown as a flat list of plain lines, each of which remembers the structure it stood in.
//!
//! Agents write a fact a line, whatever Markdown makes of those lines, so a line is the unit here and not a paragraph.
//! The list is flat so that no depth of nesting can overflow the stack.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    Text,
    Heading(u8),
    /// The first line of a list item. The rest of the item is `Text` at the same depth.
    Item,
    Code,
    TableHead,
    TableRow,
}

#[derive(Debug, Default)]
pub struct Line {
    pub block: Block,
    /// Without markup, except that code spans keep their backticks. A table row's cells are joined by ` | `.
    pub text: String,
    pub cells: Vec<String>,
    /// How many lists enclose it.
    pub depth: usize,
    pub checked: Option<bool>,
    pub quoted: bool,
    /// Where its links and pictures point.
    pub links: Vec<String>,
    /// Where it starts in the document's source.
    start: usize,
}

impl Line {
    pub fn heading_level(&self) -> Option<u8> {
        match self.block {
            Block::Heading(level) => Some(level),
            _ => None,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.block, Block::TableHead | Block::TableRow)
    }

    /// The cell in a column, or nothing if the table has no such column.
    pub fn cell(&self, column: Option<usize>) -> &str {
        column.and_then(|column| self.cells.get(column)).map_or("", String::as_str)
    }

    /// The first column whose [key](text::key) is wanted.
    pub fn column(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.cells.iter().position(|cell| wanted(&text::key(cell)))
    }

    /// The line as a label's key and its value. A line without a separator is all label, as a heading often is.
    pub fn field(&self) -> (String, &str) {
        let (label, value) = text::split_label(&self.text).unwrap_or((&self.text, ""));
        (text::key(label), value)
    }
}

pub struct Document {
    source: String,
    pub lines: Vec<Line>,
    /// The runs of `lines` that are code blocks.
    code_blocks: Vec<Range<usize>>,
}

impl Document {
    /// Reads Markdown. A document that is one code block from end to end is read as the Markdown inside it.
    pub fn parse(text: &str) -> Self {
        let document = Self::flatten(text::normalise(text));
        let length = document.lines.len();
        document.open_code_blocks(|_, block| block.len() == length)
    }

    /// Reads the chosen code blocks again as Markdown, for models like to fence what they were shown in a fence.
    pub fn open_code_blocks(self, chosen: impl Fn(&[Line], Range<usize>) -> bool) -> Self {
        let mut source = String::new();
        let mut copied = 0;
        for block in self.code_blocks.iter().filter(|&block| chosen(&self.lines, block.clone())) {
            let span = self.span(block.clone());
            let before = self.source[copied..span.start].trim_end();
            let (above, last) = before.rsplit_once('\n').unwrap_or(("", before));
            source.extend([if is_fence(last) { above } else { before }, "\n\n"]);

            let body = &self.source[span.clone()];
            let margin = &body[..body.len() - body.trim_start_matches([' ', '\t']).len()];
            for line in body.lines() {
                source.extend([if is_fence(line) { "" } else { line.strip_prefix(margin).unwrap_or(line) }, "\n"]);
            }
            copied = span.end;
        }
        if copied == 0 { self } else { Self::flatten(source + &self.source[copied..]) }
    }

    /// The Markdown that a run of lines came from.
    pub fn source_of(&self, lines: Range<usize>) -> &str {
        self.source[self.span(lines)].trim()
    }

    pub fn source(&self) -> &str {
        self.source.trim()
    }

    fn span(&self, lines: Range<usize>) -> Range<usize> {
        let start_of = |index: usize| self.lines.get(index).map_or(self.source.len(), |line| line.start);
        start_of(lines.start)..start_of(lines.end)
    }

    fn flatten(source: String) -> Self {
        let mut flattener = Flattener { source: &source, ..Flattener::default() };
        let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
        for (event, span) in Parser::new_ext(&source, options).into_offset_iter() {
            flattener.take(event, span);
        }
        flattener.end_line();
        let Flattener { lines, code_blocks, .. } = flattener;
        Self { source, lines, code_blocks }
    }
}

/// Each table among some lines, as its head and its rows.
pub fn tables(lines: &[Line]) -> impl Iterator<Item = (&Line, &[Line])> {
    lines
        .chunk_by(|above, line| above.is_table() && line.block == Block::TableRow)
        .filter_map(<[Line]>::split_first)
        .filter(|(head, _)| head.block == Block::TableHead)
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("~~~")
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
}

impl Flattener<'_> {
    fn take(&mut self, event: Event, span: Range<usize>) {
        match event {
            Event::Start(tag) => self.open(tag, span),
            Event::End(tag) => self.close(tag, span),
            Event::Text(code) if self.block == Block::Code => {
                let mut at = span.start;
                for line in code.split_inclusive('\n') {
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
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.line.links.push(dest_url.into_string()),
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
        self.lines.push(line);
    }
}
