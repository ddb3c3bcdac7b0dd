//! Markdown as a flat list of plain lines, each of which remembers the structure it stood in.
//!
//! Agents write a fact a line, whatever Markdown makes of those lines, so a line is the unit here and not a paragraph.
//! The list is flat so that no depth of nesting can overflow the stack.

mod flatten;

use std::ops::Range;

use super::text;
use flatten::flatten;

/// Agents wait while a document is read, so reading stops at the first of these limits. A pasted log costs little,
/// and counts only towards `MAX_LINES`.
const MAX_PROSE_BYTES: usize = 256 * 1024;
const MAX_PROSE_LINES: usize = 5_000;
const MAX_LINES: usize = 100_000;

/// Why nothing that was cut short can be a pass.
pub const TOO_LONG: &str = "it is too long to read: the limit is 256 KB or 5,000 lines outside code blocks";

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
    /// Only its beginning was read.
    pub is_cut: bool,
    /// The runs of `lines` that are code blocks.
    code_blocks: Vec<Range<usize>>,
}

impl Document {
    /// Reads Markdown whose code blocks are read as closely as the rest, and so count towards every limit.
    pub fn parse(text: &str) -> Self {
        let lines_end = text.match_indices('\n').nth(MAX_PROSE_LINES).map_or(text.len(), |(end, _)| end);
        let head = text::head(text, lines_end.min(MAX_PROSE_BYTES));
        let document = Self::parse_with_logs(head);
        Self { is_cut: document.is_cut || head.len() < text.len(), ..document }
    }

    /// Reads Markdown that may have long output pasted in. A document that is one code block from end to end is read
    /// as the Markdown inside it.
    pub fn parse_with_logs(text: &str) -> Self {
        // With no fence in reach, the rest would be parsed only to be cut.
        let head = text::head(text, MAX_PROSE_BYTES);
        let read = if head.contains("```") || head.contains("~~~") { text } else { head };
        let mut document = flatten(text::normalise(read));
        document.is_cut |= read.len() < text.len();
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
        if copied == 0 {
            return self;
        }
        let opened = flatten(source + &self.source[copied..]);
        Self { is_cut: self.is_cut || opened.is_cut, ..opened }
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
