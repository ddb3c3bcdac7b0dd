//! Task ids: `T1`, however it was typed.

use super::text;

/// The id that the text starts with, normalised (`t01` and `T-1` are `T1`), and what follows it.
pub fn leading(text: &str) -> Option<(String, &str)> {
    let digits = text.strip_prefix(['T', 't'])?;
    let digits = digits.strip_prefix('-').unwrap_or(digits);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u16 = digits[..digits.len() - rest.len()].parse().ok()?;
    // `T1.2` and `T1-3` are a part of a task and a range of them.
    let goes_on = rest.strip_prefix(['.', '-', '_']).is_some_and(|more| more.starts_with(|c: char| c.is_ascii_digit()));
    (!goes_on && !rest.starts_with(|c: char| c.is_ascii_alphanumeric())).then(|| (format!("T{number}"), rest))
}

/// Like [`leading`], past any emoji, bracket or word for "task".
pub fn opening(text: &str) -> Option<(String, &str)> {
    let text = text::undecorated(text);
    leading(text).or_else(|| {
        let word = text::words(text).next()?;
        is_task_word(&word.to_lowercase()).then(|| leading(text::undecorated(&text[word.len()..])))?
    })
}

pub fn is_task_word(word: &str) -> bool {
    matches!(word, "task" | "brief" | "tarea" | "tarefa" | "작업")
}

/// Every id in the text, each with what precedes and follows it.
pub fn mentions(text: &str) -> impl Iterator<Item = (&str, String, &str)> {
    text.match_indices(['T', 't']).filter_map(|(at, _)| {
        let (before, from) = text.split_at(at);
        let (id, after) = leading(from).filter(|_| !before.ends_with(char::is_alphanumeric))?;
        Some((before, id, after))
    })
}

/// The id that the text names, if it names just one.
pub fn only(text: &str) -> Option<String> {
    let mut ids = mentions(text).map(|(_, id, _)| id);
    let first = ids.next()?;
    ids.all(|id| id == first).then_some(first)
}

/// The id that follows as the next of a list, as in `, T2` or ` and T2`.
pub fn next_in_list(text: &str) -> Option<(String, &str)> {
    let rest = text.strip_prefix(['-', '–']).unwrap_or(text).trim_start_matches([' ', ',', '&', '+', '/']);
    leading(["and ", "y ", "e "].iter().find_map(|and| rest.strip_prefix(and)).unwrap_or(rest))
}
