//! Picks file paths out of prose.

use std::collections::HashSet;

/// The words of a text that look like paths, in order.
pub fn named_in(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).map(without_position).filter(|token| is_path(token))
}

/// The first path in a text, with the line number after it if there is one.
pub fn first_place(text: &str) -> Option<&str> {
    tokens(text).find(|token| is_path(without_position(token)))
}

/// The words of a text, less the punctuation around them. Brackets that belong to a path, as in `app/(shop)/[id].tsx`
/// and `src/{a,b}.rs`, stay.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || matches!(c, '`' | '"' | '“' | '”' | '|' | '—' | '→'))
        .flat_map(|word| word.split(if word.contains('{') { ';' } else { ',' }))
        .map(|word| {
            let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'']).trim_start_matches('\'');
            let word = word.strip_prefix('(').filter(|rest| !rest.contains(")/")).unwrap_or(word);
            word.strip_suffix(')').filter(|rest| !rest.contains('(')).unwrap_or(word)
        })
        .filter(|word| !word.is_empty())
}

/// `src/a.rs:12` and `./src/a.rs#L12` are `src/a.rs`.
pub fn without_position(token: &str) -> &str {
    let is_position = |rest: &str| rest.trim_start_matches('L').starts_with(|c: char| c.is_ascii_digit());
    let path = token.split_once([':', '#']).filter(|(_, rest)| is_position(rest)).map_or(token, |(path, _)| path);
    path.strip_prefix("./").unwrap_or(path)
}

/// Whether a word is a path by its look alone: `and/or`, `e.g` and `1.5` aren't.
pub fn is_path(token: &str) -> bool {
    if token.contains("://") || token.contains(['<', '=']) || token.ends_with(')') {
        return false;
    }
    let name = token.rsplit(['/', '\\']).next().unwrap_or(token);
    let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.starts_with(|c: char| c.is_ascii_lowercase() || c == '{') && extension.len() <= 16
    });
    let is_prose = matches!(token, "e.g" | "i.e" | "a.k.a" | "Node.js" | "Next.js" | "Vue.js");
    let is_folder_or_glob = token.contains('/') && (name.is_empty() || name.contains('*')) && token != "/";
    let is_well_known = matches!(name, "Makefile" | "Dockerfile" | "Gemfile" | "Justfile" | "Procfile" | "LICENSE");
    has_extension && !is_prose || is_folder_or_glob || is_well_known
}

/// Each path once, in the order first seen.
pub fn distinct<'a>(paths: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    paths.into_iter().filter(|path| seen.insert(*path)).map(str::to_owned).collect()
}
