//! The small grammar that every reader shares: words, labels, separators and code spans.

/// Removes what editors and terminals add: a byte-order mark, other line ends, colour codes, and spaces that are
/// invisible or don't break.
pub fn normalise(text: &str) -> String {
    let mut text = text.replace("\r\n", "\n");
    if text.contains('\x1b') {
        let mut pieces = text.split("\x1b[");
        text = pieces.next().into_iter().chain(pieces.map(after_colour_code)).collect();
    }
    for (odd, usual) in
        [("\0\u{feff}\u{200b}\u{2060}\u{fe0f}", ""), ("\r\u{2028}", "\n"), ("\u{a0}\u{202f}\u{3000}", " ")]
    {
        for odd in odd.chars() {
            if text.contains(odd) {
                text = text.replace(odd, usual);
            }
        }
    }
    text
}

/// As much of the start of a text as fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn after_colour_code(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(text)
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The words by which two texts can be compared: in lower case, and without the shortest.
pub fn telling_words(text: &str) -> std::collections::BTreeSet<String> {
    words(text).filter(|word| word.len() > 2).map(str::to_lowercase).collect()
}

/// Whether any word, in lower case, is wanted.
pub fn has_word(text: &str, wanted: impl Fn(&str) -> bool) -> bool {
    words(&text.to_lowercase()).any(wanted)
}

/// A label in the form it is compared in: `3. ✅ Final Verdict (round 2)` gives `final verdict`.
pub fn key(label: &str) -> String {
    let label = without_asides(label).to_lowercase();
    words(&label).skip_while(|word| word.parse::<u32>().is_ok()).collect::<Vec<_>>().join(" ")
}

/// The text without what it has in round brackets.
pub fn without_asides(text: &str) -> String {
    let mut depth = 0_usize;
    let outside = |&c: &char| {
        let before = depth;
        match c {
            '(' | '（' => depth += 1,
            ')' | '）' => depth = depth.saturating_sub(1),
            _ => {}
        }
        before == 0 && depth == 0
    };
    text.chars().filter(outside).collect()
}

/// The text from its first letter or digit on.
pub fn undecorated(text: &str) -> &str {
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// The text without the separators and spaces that joined it to what came before.
pub fn after_separator(text: &str) -> &str {
    text.trim_start_matches([' ', ':', '：', '-', '–', '—', '→', '|', '·', '.', ',', ';']).trim_end()
}

const DASHES_AND_ARROWS: [&str; 11] = ["—", " – ", " - ", "→", "⇒", "➜", " --> ", "->", "=>", " | ", " · "];

/// Splits a label from its value at the first colon, dash or arrow.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    split_at_any(text, &[&[":", "：", "–", " -- ", " = "], &DASHES_AND_ARROWS])
}

/// Splits a thing from what is said about it. A colon counts only where there is no dash or arrow, and only before
/// a space, since commands and paths have colons of their own.
pub fn split_remark(text: &str) -> (&str, &str) {
    split_at_any(text, &[&DASHES_AND_ARROWS]).or_else(|| split_at_any(text, &[&[": ", "："]])).unwrap_or((text, ""))
}

/// Splits at the first separator outside code spans and brackets.
fn split_at_any<'a>(text: &'a str, separators: &[&[&str]]) -> Option<(&'a str, &'a str)> {
    let mut in_code = false;
    let mut depth = 0_usize;
    for (at, c) in text.char_indices() {
        match c {
            '`' => in_code = !in_code,
            _ if in_code || c.is_alphanumeric() => {}
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => {
                let rest = separators.iter().copied().flatten().find_map(|sign| text[at..].strip_prefix(sign));
                if let Some(rest) = rest {
                    return Some((text[..at].trim(), rest.trim()));
                }
            }
            _ => {}
        }
    }
    None
}

/// The pieces between separators that stand outside code spans and brackets.
pub fn pieces<'a>(text: &'a str, separators: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((piece, after)) = split_at_any(text, &[separators]) else { return Some(text) };
        rest = Some(after);
        Some(piece)
    })
}

pub fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2).map(str::trim).filter(|span| !span.is_empty())
}

/// What is inside the backticks, if the text is one code span and nothing else.
pub fn whole_span(text: &str) -> Option<&str> {
    text.strip_prefix('`')?.strip_suffix('`').filter(|inside| !inside.contains('`'))
}

/// The text without backticks.
pub fn plain(text: &str) -> String {
    text.replace('`', "").trim().to_owned()
}

/// Whether a value is one of the ways to write that there is none.
pub fn is_none(value: &str) -> bool {
    let first_sentence = value.split(". ").next().unwrap_or_default();
    if has_word(first_sentence, |word| matches!(word, "except" | "but" | "apart" | "besides")) {
        return false;
    }
    let first_clause = value.split(['.', ',', ';', '—']).find(|clause| !clause.trim().is_empty());
    let key = key(first_clause.unwrap_or_default());
    match words(&key).collect::<Vec<_>>()[..] {
        [] => !value.contains(char::is_alphabetic) || value.starts_with('(') && has_word(value, |word| word == "none"),
        ["n", "a"] | ["na" | "no" | "nil" | "null" | "nothing"] => true,
        ["ninguno" | "ninguna" | "nenhum" | "nenhuma" | "없음" | "なし" | "无"] => true,
        ["no", "failures" | "issues" | "regressions" | "blockers" | "bugs" | "defects", ..] => true,
        ["no", "blocking" | "critical" | "new" | "open", "issues" | "failures", ..] => true,
        ["none", "of", ..] => false,
        ["none", ..] => true,
        _ => false,
    }
}

/// The first whole number.
pub fn number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

/// The number in `Round 2` and its like.
pub fn round_number(text: &str) -> Option<u32> {
    let text = text.to_lowercase();
    let is_round = |word: &str| matches!(word, "round" | "attempt" | "iteration" | "ronda" | "rodada" | "라운드");
    words(&text).zip(words(&text).skip(1)).find_map(|(word, next)| next.parse().ok().filter(|_| is_round(word)))
}

/// What an emoji or tick at the start says: yes, no or nothing.
pub fn leading_mark(text: &str) -> Option<bool> {
    text.chars().take_while(|c| !c.is_alphanumeric()).find_map(|c| match c {
        '✅' | '✓' | '✔' | '☑' | '🟢' => Some(true),
        '❌' | '✗' | '✘' | '✖' | '✕' | '☐' | '🔴' | '⛔' | '🚫' => Some(false),
        _ => None,
    })
}

/// Adds a further line to a value that spans several.
pub fn append(value: &mut String, separator: &str, more: &str) {
    if !value.is_empty() && !more.is_empty() {
        value.push_str(separator);
    }
    value.push_str(more);
}

/// The start of a line, to quote in a reason.
pub fn excerpt(text: &str) -> String {
    const CHARS: usize = 80;
    text.char_indices().nth(CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
