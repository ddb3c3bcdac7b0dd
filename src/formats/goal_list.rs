//! Reads a list of goals as people write one.
//!
//! This goes by lines and indentation, not by CommonMark, under which two spaces below `1.` begin a list of their own
//! and four spaces make code.

use std::sync::LazyLock;

use regex::Regex;

/// A bullet or a number, a box, or both.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let (bullet, tick_box) = (r"(?:[-*+•◦▪–—]|\(?\d{1,4}[.)])(?:\s+|$)", r"(?:\[[ xX✓✔]?\](?:\s+|$)|[☐☑☒✅]\s*)");
    Regex::new(&format!("^(?:{bullet}(?<after_bullet>{tick_box})?|(?<alone>{tick_box}))")).expect("a valid pattern")
});

struct ListItem<'a> {
    indent: usize,
    is_done: bool,
    first_line: &'a str,
    detail: Vec<&'a str>,
}

/// The text of each outermost item with all that is nested under it, but for those that are ticked or struck out.
pub fn read(text: &str) -> Vec<String> {
    let text = super::text::normalise(text);
    let lines = without_front_matter(text.lines().map(str::trim_end).collect());
    let mut items: Vec<ListItem> = Vec::new();
    // Whether lines still belong to the last item, and what ends the code or comment that has begun.
    let (mut is_in_item, mut closer) = (false, None);
    for (nth, line) in lines.iter().enumerate() {
        let (content, indent) = (line.trim_start(), indent_of(line));
        let is_nested = is_in_item && items.last().is_some_and(|item| indent > item.indent + 1);
        if closer.is_none() && content.starts_with("<!--") {
            closer = Some("-->");
        }
        if let Some(end) = closer {
            closer = closer.filter(|_| !content.contains(end));
            if end == "-->" {
                continue;
            }
        } else if let Some(fence) = opening_fence(content) {
            closer = Some(fence);
        } else if is_nested || content.is_empty() {
        } else if let Some(item) = item_at(content, indent) {
            items.push(item);
            is_in_item = true;
            continue;
        } else {
            is_in_item = is_in_item && is_wrapped(&lines, nth);
        }
        if let Some(item) = items.last_mut().filter(|_| is_in_item) {
            item.detail.push(line);
        }
    }
    items.iter().filter(|item| !item.is_done).map(ListItem::text).filter(|text| !text.is_empty()).collect()
}

impl ListItem<'_> {
    fn text(&self) -> String {
        let written = self.detail.iter().filter(|line| !line.is_empty());
        let margin = written.map(|line| line.chars().take_while(|c| c.is_whitespace()).count()).min().unwrap_or(0);
        let mut text = self.first_line.to_owned();
        for line in &self.detail {
            text.push('\n');
            text.extend(line.chars().skip(margin));
        }
        text.trim().into()
    }
}

fn item_at(content: &str, indent: usize) -> Option<ListItem<'_>> {
    let marker = MARKER.captures(content).filter(|_| !is_rule(content))?;
    let tick_box = marker.name("after_bullet").or(marker.name("alone"));
    let is_ticked = tick_box.is_some_and(|found| found.as_str().contains(['x', 'X', '✓', '✔', '☑', '☒', '✅']));
    let first_line = &content[marker[0].len()..];
    let is_struck_out =
        first_line.starts_with("~~") && first_line.ends_with("~~") && first_line.matches("~~").count() == 2;
    Some(ListItem { indent, is_done: is_ticked || is_struck_out, first_line, detail: Vec::new() })
}

/// Whether a line that is not indented goes on from the one above, and is no heading of any kind.
fn is_wrapped(lines: &[&str], nth: usize) -> bool {
    let (line, next) = (lines[nth].trim_start(), lines.get(nth + 1).copied().unwrap_or_default());
    let is_bold = line.starts_with("**") && line.ends_with("**");
    let is_heading = line.split(' ').next().is_some_and(|word| word.chars().all(|c| c == '#'));
    let leads_a_list = line.ends_with(':') && indent_of(next) <= indent_of(lines[nth]);
    let is_underlined = next.starts_with(['=', '-']) && is_rule(next);
    !(lines[nth - 1].is_empty() || is_bold || is_heading || leads_a_list || is_underlined || is_rule(line))
}

fn opening_fence(content: &str) -> Option<&'static str> {
    ["```", "~~~"]
        .into_iter()
        .find(|fence| content.starts_with(fence) && !content.trim_start_matches(['`', '~']).contains(fence))
}

fn is_rule(line: &str) -> bool {
    ['-', '*', '_', '=']
        .iter()
        .any(|mark| line.matches(*mark).count() > 2 && line.chars().all(|c| c == *mark || c == ' '))
}

fn indent_of(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

fn without_front_matter(mut lines: Vec<&str>) -> Vec<&str> {
    if let ["---", first, rest @ ..] = &lines[..]
        && first.contains(':')
        && !MARKER.is_match(first)
        && let Some(end) = rest.iter().position(|line| *line == "---")
    {
        lines.drain(..end + 3);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_as_people_write_them() {
        for (list, goals) in [
            ("- a\n* b\n+ c\n• d\n1. e\n2) f\n[ ] g", &["a", "b", "c", "d", "e", "f", "g"][..]),
            ("\u{feff}# Today\r\n\r\n- a\r\n- b\r\n", &["a", "b"]),
            ("- [ ] a\n- [x] b\n  - its detail\n- [X] c\n- ~~d~~\n- [] e\n- [ ]\n", &["a", "e"]),
            ("1. a\n  - one\n    - deeper\n\n  more\n2. b", &["a\n- one\n  - deeper\n\nmore", "b"]),
            ("    - a\n    - b\n\t\t- nested", &["a", "b\n- nested"]),
            ("- a that\nwraps\n## Later\n- b\n\nA remark.\n- c\nBugs:\n- d", &["a that\nwraps", "b", "c", "d"]),
            ("- a\nLater\n-----\n- b\n* * *\n**Soon**\n- c", &["a", "b", "c"]),
            ("- a\n```\n- code\n# too\n```\n- b", &["a\n```\n- code\n# too\n```", "b"]),
            ("```\n- code\n```\n<!--\n- hidden\n-->\n- a", &["a"]),
            ("\x1b[32m- a\u{a0}b\x1b[0m\n- c", &["a b", "c"]),
            ("---\ntags:\n  - todo\n---\n- a", &["a"]),
            (" 9. a\n10. b", &["a", "b"]),
            ("- [x](link) is broken\n- `$(rm x)` stays", &["[x](link) is broken", "`$(rm x)` stays"]),
            ("No list here.\n-5 degrees", &[]),
        ] {
            assert_eq!(read(list), goals, "{list}");
        }
    }
}
