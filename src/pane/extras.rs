//! Picks out of the lead's output the few sequences that the emulator's own parser throws away.

use alacritty_terminal::vte::{Params, Parser, Perform};

use crate::terminal::through_tmux;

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
struct Found {
    extra: Option<Extra>,
    /// Under tmux, the lead wraps what is meant for the terminal beyond it. The parser sees through the wrapping.
    is_wrapped_for_tmux: bool,
}

impl Sieve {
    /// How many of `bytes` come up to the end of the next extra, and that extra.
    pub fn next(&mut self, bytes: &[u8]) -> (usize, Option<Extra>) {
        (self.parser.advance_until_terminated(&mut self.found, bytes), self.found.extra.take())
    }
}

impl Perform for Found {
    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: char) {
        self.is_wrapped_for_tmux = false;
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
        self.extra.is_some()
    }
}
