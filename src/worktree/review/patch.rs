//! A file's change in the form that `git apply` takes.

use similar::{DiffTag, group_diff_ops};

use super::FileDiff;
use super::diff::CONTEXT;
use super::history::FileContent;
use super::weave::diff;
use crate::base::text::blob_digest;
use crate::model::FileMode;

const BASE_85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// `name` is its path in the repository. `None` if its lines are not known.
pub fn patch(diff: &FileDiff, name: &str) -> Option<Vec<u8>> {
    let [old, new] = diff.sides.as_ref()?.each_ref().map(Option::as_ref);
    Some(match old.zip(new) {
        // To git, a link and a file of one name are two things.
        Some((one, other)) if (one.mode == FileMode::Link) != (other.mode == FileMode::Link) => {
            [between(old, None, name), between(None, new, name)].concat()
        }
        _ => between(old, new, name),
    })
}

fn between(old: Option<&FileContent>, new: Option<&FileContent>, name: &str) -> Vec<u8> {
    let (a, b) = (quoted("a/", name), quoted("b/", name));
    let modes = match (old.map(|file| file.mode.in_git()), new.map(|file| file.mode.in_git())) {
        (None, Some(mode)) => format!("new file mode {mode}\n"),
        (Some(mode), None) => format!("deleted file mode {mode}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [old_bytes, new_bytes] = [old, new].map(|file| file.map_or(&[][..], |file| &file.bytes));
    let mut patch = format!("diff --git {a} {b}\n{modes}");
    if old_bytes == new_bytes {
        return if modes.is_empty() { Vec::new() } else { patch.into_bytes() };
    }
    let [old_digest, new_digest] = [old, new].map(|file| file.map_or("0".repeat(40), |file| blob_digest(&file.bytes)));
    patch += &format!("index {old_digest}..{new_digest}\n");
    if [old, new].into_iter().flatten().any(|file| !file.is_text()) {
        return format!("{patch}GIT binary patch\n{}{}", literal(new_bytes), literal(old_bytes)).into_bytes();
    }
    let side =
        |file: Option<&FileContent>, name: &str| if file.is_some() { name.to_owned() } else { "/dev/null".into() };
    patch += &format!("--- {}\n+++ {}\n", side(old, &a), side(new, &b));
    [
        patch.into_bytes(),
        hunks(&old.map_or(Vec::new(), FileContent::lines), &new.map_or(Vec::new(), FileContent::lines)),
    ]
    .concat()
}

fn hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<u8> {
    let mut text = Vec::new();
    for group in group_diff_ops(diff(old, new), CONTEXT) {
        text.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&group)).bytes());
        for (tag, removed, added) in group.iter().map(|change| change.as_tag_tuple()) {
            let (old_sign, added) = if tag == DiffTag::Equal { (b' ', 0..0) } else { (b'-', added) };
            let lines =
                old[removed].iter().map(|line| (old_sign, line)).chain(new[added].iter().map(|line| (b'+', line)));
            for (sign, line) in lines {
                text.push(sign);
                text.extend(*line);
                if !line.ends_with(b"\n") {
                    text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    text
}

fn quoted(prefix: &str, name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    if name.bytes().all(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape =
        |byte: u8| if is_plain(byte) || byte == b' ' { char::from(byte).into() } else { format!("\\{byte:03o}") };
    format!("\"{prefix}{}\"", name.bytes().map(escape).collect::<String>())
}

/// Deflated, then in lines of base 85 that each begin with a letter for their length.
fn literal(bytes: &[u8]) -> String {
    let mut text = format!("literal {}\n", bytes.len());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6).chunks(52) {
        text.push(char::from(BASE_85[9 + line.len()]));
        for group in line.chunks(4) {
            let value = (0..4).fold(0, |value, nth| value << 8 | u64::from(group.get(nth).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| char::from(BASE_85[(value / 85_u64.pow(place) % 85) as usize])));
        }
        text.push('\n');
    }
    text + "\n"
}
