//! Picks out of the lead's output the few sequences that the emulator's own parser throws away.

use alacritty_terminal::vte::{Params, Parser, Perform};

use crate::base::terminal::through_tmux;

#[derive(Debug, PartialEq)]
pub enum Extra {
    VersionQuery,
    CellSizeQuery,
    ColorSchemeQuery,
    /// A notification, a progress report or the working folder, for the real terminal.
    PassOn(Vec<u8>),
}

#[derive(Default)]
pub struct Sieve {
    parser: Parser,
    found: FoundExtra,
}

#[derive(Default)]
struct FoundExtra {
    extra: Option<Extra>,
    /// Under tmux, the lead wraps what is meant for the terminal beyond it. The parser sees through the wrapping.
    is_wrapped_for_tmux: bool,
    /// Whether the parser has just finished a control sequence, and so is inside none.
    is_at_rest: bool,
}

impl Sieve {
    /// How many of `bytes` come up to the end of the next extra, and that extra.
    pub fn next(&mut self, bytes: &[u8]) -> (usize, Option<Extra>) {
        let mut length = 0;
        while length < bytes.len() && self.found.extra.is_none() {
            if std::mem::take(&mut self.found.is_at_rest) {
                length += styled_text_length(&bytes[length..]);
            }
            length += self.parser.advance_until_terminated(&mut self.found, &bytes[length..]);
        }
        (length, self.found.extra.take())
    }
}

/// Most output is only text and its colours, which are far cheaper to step over than to parse.
fn styled_text_length(bytes: &[u8]) -> usize {
    let sets_style = |escape: usize| {
        let parameters = bytes[escape..].strip_prefix(b"\x1b[").unwrap_or_default();
        parameters.iter().find(|byte| !matches!(byte, b'0'..=b';')) == Some(&b'm')
    };
    memchr::memchr_iter(0x1b, bytes).find(|escape| !sets_style(*escape)).unwrap_or(bytes.len())
}

impl Perform for FoundExtra {
    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: char) {
        (self.is_wrapped_for_tmux, self.is_at_rest) = (false, true);
        self.extra = match (intermediates, parameters.iter().next(), action) {
            (b">", None | Some([0]), 'q') => Some(Extra::VersionQuery),
            (b"", Some([16]), 't') => Some(Extra::CellSizeQuery),
            (b"?", Some([996]), 'n') => Some(Extra::ColorSchemeQuery),
            _ => None,
        };
    }

    fn hook(&mut self, _: &Params, intermediates: &[u8], _: bool, action: char) {
        self.is_wrapped_for_tmux = intermediates.is_empty() && action == 't';
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], ends_with_bell: bool) {
        let is_wrapped = std::mem::take(&mut self.is_wrapped_for_tmux);
        let is_for_terminal = match parameters {
            [b"7" | b"9" | b"99" | b"777", ..] => true,
            // The emulator copies too, but only as far as tmux.
            [b"52", _, text] => is_wrapped && *text != b"?",
            _ => false,
        };
        if is_for_terminal {
            let ending = if ends_with_bell { "\x07" } else { "\x1b\\" };
            let sequence = format!("\x1b]{}{ending}", String::from_utf8_lossy(&parameters.join(&b';')));
            self.extra = Some(Extra::PassOn(if is_wrapped { through_tmux(&sequence) } else { sequence }.into()));
        }
    }

    fn terminated(&self) -> bool {
        self.extra.is_some() || self.is_at_rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extras_among_colours_are_found_wherever_a_read_ends() {
        let output = "\x1b[1ma\x1b[38;5;9mé\x1b[16t\x1b[>q\x1b[4:3m\x1b]9;[1m\x07b\x1b[m16t\x1b[?996n\x1b[m".as_bytes();
        let notification = || Extra::PassOn(b"\x1b]9;[1m\x07".into());
        for read_length in 1..=output.len() {
            let (mut sieve, mut extras) = (Sieve::default(), Vec::new());
            for mut read in output.chunks(read_length) {
                while !read.is_empty() {
                    let (length, extra) = sieve.next(read);
                    extras.extend(extra);
                    read = &read[length..];
                }
            }
            assert_eq!(extras, [Extra::CellSizeQuery, Extra::VersionQuery, notification(), Extra::ColorSchemeQuery]);
        }
    }
}
