//! A bracketed paste on its way in.
//!
//! Not every terminal removes end marks from what it pastes, and text behind such a mark would act as keys. So a
//! paste ends at the last mark before the terminal falls silent, however its bytes were divided into reads.

use std::time::Duration;

use memchr::memmem;

use super::ESCAPE;

pub const START: &[u8] = b"\x1b[200~";
const END: &[u8] = b"\x1b[201~";
/// Shorter than the gap between two keys, and longer than the gap between two reads of one paste.
const SILENCE: Duration = Duration::from_millis(15);
/// After this, the end mark is taken to be lost.
const STALL: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Paste {
    bytes: Vec<u8>,
    last_end: Option<usize>,
}

impl Paste {
    pub fn extend(&mut self, bytes: &[u8]) {
        let unsearched = self.bytes.len().saturating_sub(END.len() - 1);
        self.bytes.extend(bytes);
        self.last_end = memmem::rfind(&self.bytes[unsearched..], END).map(|end| unsearched + end).or(self.last_end);
    }

    pub fn patience(&self) -> Duration {
        if self.last_end.is_some() { SILENCE } else { STALL }
    }

    /// The text without any marks, and what came after the paste.
    pub fn finish(self) -> (Vec<u8>, Vec<u8>) {
        let (mut inside, after) = match self.last_end {
            Some(end) => (&self.bytes[..end], &self.bytes[end + END.len()..]),
            None => (&self.bytes[..], &[][..]),
        };
        let mut text = Vec::with_capacity(inside.len());
        while let Some(escape) = memchr::memchr(ESCAPE, inside) {
            let (before, rest) = inside.split_at(escape);
            let behind_mark = rest.strip_prefix(START).or(rest.strip_prefix(END));
            text.extend(before);
            text.extend(behind_mark.is_none().then_some(ESCAPE));
            inside = behind_mark.unwrap_or(&rest[1..]);
        }
        text.extend(inside);
        (text, after.to_vec())
    }
}
