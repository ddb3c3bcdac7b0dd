//! Cuts a long text up, so that only the part that is in view has to be laid out.

use std::ops::Range;

/// Stretches of at most `size` bytes that cover the text but for the line end after each. Only a line that is longer
/// than `size` is cut in the middle.
pub fn pieces(text: &str, size: usize) -> Vec<Range<usize>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while text.len() - start > size {
        let limit = text.floor_char_boundary(start + size);
        let (end, next) = match text[start..limit].rfind('\n') {
            Some(line_end) => (start + line_end, start + line_end + 1),
            None => (limit, limit),
        };
        pieces.push(start..end);
        start = next;
    }
    if !text.is_empty() {
        pieces.push(start..text.len());
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_end_with_a_line_where_they_can_and_drop_no_empty_one() {
        let text = "ab\ncd\n\n\n日本語です";
        let cut: Vec<&str> = pieces(text, 7).into_iter().map(|piece| &text[piece]).collect();
        assert_eq!(cut, ["ab\ncd\n", "", "日本", "語で", "す"]);
    }
}
