//! Picks out of the lead's output the few sequences that the emulator's own parser throws away.

use alacritty_terminal::vte::{Params, Parser, Perform};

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
    found: Found,
}

#[derive(Default)]
struct Found(Option<Extra>);

impl Sieve {
    /// How many of `bytes` come up to the end of the next extra, and that extra.
    pub fn next(&mut self, bytes: &[u8]) -> (usize, Option<Extra>) {
        (self.parser.advance_until_terminated(&mut self.found, bytes), self.found.0.take())
    }
}

impl Perform for Found {
    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: char) {
        self.0 = match (intermediates, parameters.iter().next(), action) {
            (b">", None | Some([0]), 'q') => Some(Extra::VersionQuery),
            (b"", Some([16]), 't') => Some(Extra::CellSizeQuery),
            (b"?", Some([996]), 'n') => Some(Extra::ColorSchemeQuery),
            _ => None,
        };
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], ends_with_bell: bool) {
        if matches!(parameters.first(), Some(&(b"7" | b"9" | b"99" | b"777"))) {
            let ending: &[u8] = if ends_with_bell { b"\x07" } else { b"\x1b\\" };
            self.0 = Some(Extra::PassOn([b"\x1b]", &parameters.join(&b';')[..], ending].concat()));
        }
    }

    fn terminated(&self) -> bool {
        self.0.is_some()
    }
}
