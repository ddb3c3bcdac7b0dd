//! Writes Markdown in a limited room. Others' words go in through `text`, `code` and `quote`, which mask secrets and
//! leave nothing that Markdown or a code host would act on.

use crate::base::text::{mask_secrets, visible};

/// How much of each thing there is room for.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    /// Entries of one list or table.
    pub rows: usize,
    /// Characters of one piece of text.
    pub characters: usize,
}

impl Room {
    pub const UNLIMITED: Self = Self { rows: usize::MAX, characters: usize::MAX };

    /// Someone's words, on one line.
    pub fn text(self, words: &str) -> String {
        escaped(&self.cut(&mask_secrets(words)))
    }

    /// A command, on one line. A bar in it would end a table's cell, so it is for use outside tables.
    pub fn code(self, words: &str) -> String {
        fenced(&self.cut(&mask_secrets(&words.trim().replace('\n', " ↵ "))))
    }

    pub fn quote(self, words: &str) -> String {
        self.lines(mask_secrets(words).lines().map(|line| format!("> {}", escaped(&self.cut(line)))))
    }

    fn cut(self, words: &str) -> String {
        let line = visible(words).split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(self.characters) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }

    /// The entries that there is room for, each on lines of its own, and a note of the rest.
    pub fn lines(self, entries: impl IntoIterator<Item = String>) -> String {
        let mut entries = entries.into_iter();
        let mut text: String = entries.by_ref().take(self.rows).map(|entry| entry + "\n").collect();
        let left_out = entries.count();
        if left_out > 0 {
            text += &format!("\n*{left_out} more; `crew report --full` has them all.*\n");
        }
        text
    }

    pub fn list(self, items: impl IntoIterator<Item = String>) -> String {
        self.lines(items.into_iter().map(|item| format!("- {item}")))
    }

    pub fn table<const N: usize>(self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
        let rows = self.lines(rows.into_iter().map(|row| format!("| {} |", row.join(" | "))));
        if rows.is_empty() { rows } else { format!("| {} |\n{}|\n{rows}", headings.join(" | "), "|---".repeat(N)) }
    }
}

pub fn titled(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("## {title}\n\n{body}") }
}

pub fn folded(title: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("<details>\n<summary>{title}</summary>\n\n{}\n\n</details>", body.trim_end())
}

/// `body`, or `instead` if it is empty.
pub fn or_else(body: String, instead: &str) -> String {
    if body.is_empty() { instead.into() } else { body }
}

fn fenced(words: &str) -> String {
    if words.is_empty() {
        return String::new();
    }
    let longest_run = words.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, margin) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{margin}{words}{margin}{fence}")
}

fn escaped(line: &str) -> String {
    let word = |(nth, word): (usize, &str)| {
        // A bar stays outside code, where it is escaped alike in a table and elsewhere.
        let pieces = word.split('|').map(|piece| if is_live(piece) { fenced(piece) } else { plain(piece, nth == 0) });
        pieces.collect::<Vec<_>>().join("\\|")
    };
    line.split(' ').enumerate().map(word).collect::<Vec<_>>().join(" ")
}

/// Hosts turn mentions, addresses, issues, commits and emoji into more than text even when escaped, but not in code.
fn is_live(word: &str) -> bool {
    let word = word.to_lowercase();
    let follows =
        |mark: &str, is_next: fn(char) -> bool| word.split(mark).skip(1).any(|rest| rest.starts_with(is_next));
    let is_commit = |part: &str| (7..=40).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_emoji = word.starts_with(':') && word.matches(':').count() > 1;
    word.contains("://")
        || word.contains("www.")
        || follows("@", char::is_alphanumeric)
        || follows("#", char::is_alphanumeric)
        || follows("gh-", char::is_numeric)
        || word.split(|character: char| !character.is_alphanumeric()).any(is_commit)
        || is_emoji
}

fn plain(word: &str, is_first: bool) -> String {
    let begins_block = is_first
        && (word.trim_start_matches(char::is_numeric).len() == 1 || word.starts_with("--") || word.starts_with("=="));
    let escape = |character: char| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        _ if "\\`*_[]~#@$".contains(character) || (begins_block && "-+=.)".contains(character)) => {
            format!("\\{character}")
        }
        _ => character.to_string(),
    };
    word.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::Room;

    fn text(words: &str) -> String {
        Room::UNLIMITED.text(words)
    }

    #[test]
    fn words_come_out_of_a_markdown_parser_as_they_went_in() {
        for words in [
            "# Title",
            "- item",
            "1. item",
            "---",
            "a | b",
            "<img src=x>",
            "![x](y)",
            "**a** _b_ `c` ~d~",
            "&amp; \\",
            "[x]: y",
            "see @ann, #12",
            "$x$ and $$y$$",
            "@ann\\|x | </details>",
            "`@types/node` <https://x.test> @a\\",
        ] {
            let mut read = String::new();
            for event in Parser::new_ext(
                &text(words),
                Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
            ) {
                match event {
                    Event::Text(piece) | Event::Code(piece) => read.push_str(&piece),
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => panic!("{words} became {other:?}"),
                }
            }
            assert_eq!(read, words);
        }
    }

    #[test]
    fn mentions_and_addresses_are_defused() {
        assert_eq!(text("fixes #12\nfor @ann at https://x.test"), "fixes `#12` for `@ann` at `https://x.test`");
        assert_eq!(text("`#12` <https://x.test>"), "`` `#12` `` `<https://x.test>`");
        assert_eq!(text("GH-7 7cf487a WWW.x.test :tada: @a\\|b"), "`GH-7` `7cf487a` `WWW.x.test` `:tada:` `@a\\`\\|b");
    }

    #[test]
    fn a_secret_is_masked_before_it_is_cut() {
        let command = format!("use ghp_{}", "a1B2".repeat(9));
        assert_eq!(Room { rows: 1, characters: 20 }.code(&command), "`use [masked]`");
    }
}
