//! Paths as text, with no look at the disk.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use memchr::memmem;

/// Puts each move's second folder in place of its first, where that is a whole path or the start of one. Of those that
/// fit at one place, the first counts. `None` if the text stays as it is.
pub fn move_paths<'a>(text: &[u8], moves: impl IntoIterator<Item = &'a (PathBuf, PathBuf)>) -> Option<Vec<u8>> {
    let mut found = Vec::new();
    for (from, to) in moves {
        let from = from.as_os_str().as_bytes();
        let spans = memmem::find_iter(text, from).map(|start| start..start + from.len());
        found.extend(spans.filter(|span| is_whole_path(&text[..span.start], &text[span.end..])).map(|span| (span, to)));
    }
    found.sort_by_key(|(span, _)| span.start);
    let (mut moved, mut done) = (Vec::new(), 0);
    for (span, to) in found {
        if span.start >= done {
            moved.extend([&text[done..span.start], to.as_os_str().as_bytes()].concat());
            done = span.end;
        }
    }
    (done > 0).then(|| [&moved, &text[done..]].concat())
}

/// Without `.` and `..`, going by the names alone.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}

/// Whether what stands between these is the start of a path, and ends with a whole name.
fn is_whole_path(before: &[u8], after: &[u8]) -> bool {
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-~@+".contains(byte);
    let follows_flag = matches!(before, [.., b'-', letter] if letter.is_ascii_uppercase());
    (follows_flag || before.ends_with(b":-") || !before.last().is_some_and(is_of_name))
        && !after.first().is_some_and(is_of_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_moved_and_only_once() {
        let moves = [("/app/.venv".into(), "/app/tree/env".into()), ("/app".into(), "/app/tree".into())];
        let text = move_paths(b"#!/app/.venv/bin/python '/app' /app2 /mnt/app file:///app/src", &moves).unwrap();
        assert_eq!(text, b"#!/app/tree/env/bin/python '/app/tree' /app2 /mnt/app file:///app/tree/src");
        assert_eq!(move_paths(b"/apple", &moves), None);
    }
}
