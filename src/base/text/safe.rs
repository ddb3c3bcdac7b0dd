//! Agents' text is data. Everything that reaches a terminal or a report passes through here first.

use std::borrow::Cow;
use std::fmt::Write;

/// Spells out whatever a terminal would obey or hide. Line feeds stay, and tabs become spaces.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' => shown.push('\n'),
            '\r' if characters.peek() == Some(&'\n') => {}
            '\t' => shown.push_str("    "),
            // The Control Pictures block mirrors C0, so Escape shows as ␛.
            '\0'..='\x1f' => shown.extend(char::from_u32(0x2400 + u32::from(character))),
            // Emoji and several scripts need one joiner after a letter. In ASCII it could only deceive.
            _ if is_joiner(character) && !previous.is_ascii() && !is_joiner(previous) => shown.push(character),
            // As in the rainbow flag.
            '\u{200d}' if previous == '\u{fe0f}' && shown.ends_with(previous) => shown.push(character),
            _ if is_joiner(character) || is_hidden(character) => {
                let _ = write!(shown, "<U+{:04X}>", u32::from(character));
            }
            _ => shown.push(character),
        }
        previous = character;
    }
    Cow::Owned(shown)
}

fn is_joiner(character: char) -> bool {
    matches!(character, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}')
}

/// C1 controls, direction overrides, and the characters that Unicode says to draw as nothing.
fn is_hidden(character: char) -> bool {
    matches!(character,
        '\x7f'..='\u{9f}' | '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// The start of `text` as one safe line, for a row or a title.
pub fn one_line(text: &str) -> String {
    const ENOUGH_FOR_A_ROW: usize = 400;
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(ENOUGH_FOR_A_ROW)];
    let line = visible(start).lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ↵ ");
    if start.len() < text.len() { line + "…" } else { line }
}

/// The first `most` characters of `text` as one safe line.
pub fn clip_words(text: &str, most: usize) -> String {
    let line = one_line(text);
    line.char_indices().nth(most).map_or(line.clone(), |(end, _)| format!("{}…", line[..end].trim_end()))
}

pub fn bullets(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(|item| format!("- {}", item.to_string()))).join("\n")
}

/// What a program or an agent wrote must not read as the user's words, or as a commit's trailer.
pub fn quoted(title: &str, text: &str) -> String {
    let lines: String = text.trim().lines().map(|line| format!("\n> {line}")).collect();
    if lines.is_empty() { lines } else { format!("\n{title}:{lines}") }
}

/// At most about `limit` bytes of `text`. Both ends are kept, since a command's verdict comes last.
pub fn clip(text: &str, limit: usize) -> String {
    const ROOM_FOR_THE_NOTICE: usize = 48;
    if text.len() <= limit {
        return text.to_owned();
    }
    let half = limit.saturating_sub(ROOM_FOR_THE_NOTICE) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_hidden_characters_are_spelled_out() {
        for (raw, shown) in [
            ("\x1b[2Jok\x07", "␛[2Jok␇"),
            ("safe\rrm -rf", "safe␍rm -rf"),
            ("a\r\nb", "a\nb"),
            ("\u{9b}31m", "<U+009B>31m"),
            ("txt.\u{202e}exe", "txt.<U+202E>exe"),
            ("r\u{200d}m", "r<U+200D>m"),
            ("é\u{200c}\u{200d}\u{200c}", "é\u{200c}<U+200D><U+200C>"),
            ("🏳\u{fe0f}\u{200d}🌈", "🏳\u{fe0f}\u{200d}🌈"),
            ("x\u{e0041}", "x<U+E0041>"),
            ("👩\u{200d}💻 ❤\u{fe0f} 日本", "👩\u{200d}💻 ❤\u{fe0f} 日本"),
        ] {
            assert_eq!(visible(raw), shown);
        }
    }

    #[test]
    fn one_line_marks_each_break() {
        assert_eq!(one_line("  ls\n\n  rm x\n"), "ls ↵ rm x");
    }

    #[test]
    fn clipping_keeps_both_ends_and_is_stable() {
        let clipped = clip(&format!("start{}end", "é".repeat(500)), 100);
        assert!(clipped.starts_with("start") && clipped.ends_with("end") && clipped.contains("bytes left out"));
        assert_eq!(clip(&clipped, 100), clipped);
    }
}
