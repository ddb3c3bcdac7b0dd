//! Divides the terminal's bytes into keys, pastes, mouse reports and answers.
//!
//! A key keeps its bytes, so the lead gets exactly what the terminal sent. Its meaning is for the dashboard alone.

mod keys;
mod paste;
mod reports;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crossterm::event::KeyEvent;
use paste::Paste;
pub use reports::{Gesture, Mouse, TerminalReport};

const ESCAPE: u8 = 0x1b;
const LONGEST_SEQUENCE: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// `key` is `None` for a release, and for what has no meaning to crew.
    Key {
        bytes: Vec<u8>,
        key: Option<KeyEvent>,
    },
    Paste(Vec<u8>),
    Mouse(Mouse),
    Focus(bool),
    ColorScheme {
        light: bool,
    },
    Report(TerminalReport),
}

#[derive(Debug, Default)]
pub struct Parser {
    pending: Vec<u8>,
    paste: Option<Paste>,
}

impl Parser {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Input> {
        if let Some(paste) = &mut self.paste {
            paste.extend(bytes);
            return Vec::new();
        }
        self.pending.extend(bytes);
        let (mut inputs, mut rest) = (Vec::new(), &self.pending[..]);
        while let Some(length) = length_of_first(rest) {
            let (first, after) = rest.split_at(length);
            if first == paste::START {
                self.paste.insert(Paste::default()).extend(after);
                rest = &[];
            } else {
                inputs.push(interpret(first));
                rest = after;
            }
        }
        self.pending = rest.to_vec();
        inputs
    }

    /// How long to wait for the rest of what is pending. `sequence_likely` if a lone Escape is not expected.
    pub fn patience(&self, sequence_likely: bool) -> Option<Duration> {
        if let Some(paste) = &self.paste {
            return Some(paste.patience());
        }
        Some(Duration::from_millis(match self.pending[..] {
            [] => return None,
            // Too short to feel, and enough for a sequence that was cut after its first byte.
            [.., ESCAPE] if self.pending.len() <= 2 && !sequence_likely => 8,
            // Alt with `[`, `]`, `O`, `P` or `_` looks like the start of a sequence.
            [ESCAPE] | [ESCAPE, _] | [ESCAPE, ESCAPE, _] => 100,
            _ => 2_000,
        }))
    }

    /// Takes what is pending for what it is so far.
    pub fn give_up_waiting(&mut self) -> Vec<Input> {
        if let Some((text, typed_after)) = self.paste.take().map(Paste::finish) {
            return [Input::Paste(text)].into_iter().chain(self.feed(&typed_after)).collect();
        }
        match &std::mem::take(&mut self.pending)[..] {
            [ESCAPE, ESCAPE] => vec![interpret(&[ESCAPE]); 2],
            [ESCAPE, alt_chord @ ..] if alt_chord.starts_with(&[ESCAPE]) => {
                vec![interpret(&[ESCAPE]), interpret(alt_chord)]
            }
            // The stump of a report must not reach the lead as typing.
            [] | [ESCAPE, _, _, ..] => Vec::new(),
            bytes => vec![interpret(bytes)],
        }
    }
}

/// The length of the first key or sequence, or `None` if it is not all here yet.
fn length_of_first(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [] | [ESCAPE] | [ESCAPE, ESCAPE] => None,
        // Some terminals send Alt with an arrow as Escape and then the arrow.
        [ESCAPE, ESCAPE, ..] => match &bytes[1..] {
            [ESCAPE, b'[' | b'O', b'A'..=b'D', ..] => Some(4),
            [ESCAPE, b'[' | b'O'] => None,
            _ => Some(1),
        },
        [ESCAPE, b'[', b'M', rest @ ..] => (rest.len() >= 3).then_some(6),
        [ESCAPE, b'[', b'[', rest @ ..] => (!rest.is_empty()).then_some(4),
        [ESCAPE, b'[' | b'O', rest @ ..] => {
            let last = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            Some(2 + last + usize::from((0x40..0x7f).contains(&rest[last])))
        }
        [ESCAPE, b']', b'0'..=b'9', ..] | [ESCAPE, b'P', b'0'..=b'9' | b'>' | b'!', ..] | [ESCAPE, b'_', b'G', ..] => {
            match memchr::memchr2(0x07, ESCAPE, &bytes[2..]).map(|end| (end + 2, &bytes[end + 2..])) {
                Some((end, [0x07, ..])) => Some(end + 1),
                Some((end, [_, b'\\', ..])) => Some(end + 2),
                Some((end, [_, _, ..])) => Some(end),
                _ => (bytes.len() > LONGEST_SEQUENCE).then_some(bytes.len()),
            }
        }
        [ESCAPE, b']' | b'P' | b'_'] => None,
        [ESCAPE, rest @ ..] => Some(1 + length_of_character(rest)?),
        _ => length_of_character(bytes),
    }
}

fn length_of_character(bytes: &[u8]) -> Option<usize> {
    let start = &bytes[..bytes.len().min(4)];
    let chunk = start.utf8_chunks().next()?;
    let is_cut_short = || str::from_utf8(start).is_err_and(|error| error.error_len().is_none());
    chunk.valid().chars().next().map(char::len_utf8).or_else(|| (!is_cut_short()).then_some(chunk.invalid().len()))
}

fn interpret(bytes: &[u8]) -> Input {
    reports::read(bytes).unwrap_or_else(|| Input::Key { bytes: bytes.to_vec(), key: keys::read(bytes) })
}

/// The numbers of a control sequence, each with its parts: `1;5:3` is `[[1], [5, 3]]`. An empty one is zero.
fn numbers(text: &[u8]) -> Option<Vec<Vec<u32>>> {
    let number = |part: &str| if part.is_empty() { Some(0) } else { part.parse().ok() };
    str::from_utf8(text).ok()?.split(';').map(|parameter| parameter.split(':').map(number).collect()).collect()
}
