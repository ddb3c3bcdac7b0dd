//! What the real terminal says about itself.

use std::collections::BTreeMap;
use std::fmt::Write;

use ratatui::layout::Size;

use super::input::TerminalReport;

/// The emulator's numbering: the palette, then foreground, background and cursor.
pub const FOREGROUND: usize = 256;
const BACKGROUND: usize = 257;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Traits {
    pub colors: BTreeMap<usize, [u8; 3]>,
    pub version: Option<String>,
    pub cell_pixels: Option<Size>,
    pub kitty_keyboard: bool,
    pub kitty_graphics: bool,
    pub sixel: bool,
}

impl Traits {
    /// For a lead that starts with no terminal. It understands the keys of any that is attached later.
    pub fn of_no_terminal() -> Self {
        Self { kitty_keyboard: true, ..Self::default() }
    }

    /// Every terminal answers the last of these, so that answer marks the end of all that it will say.
    pub fn questions(in_multiplexer: bool) -> String {
        let mut questions = String::from("\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b]12;?\x1b\\");
        for index in 0..16 {
            let _ = write!(questions, "\x1b]4;{index};?\x1b\\");
        }
        // tmux and screen would take the question about pictures for a new title.
        if !in_multiplexer {
            questions.push_str("\x1b_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\");
        }
        questions + "\x1b[?u\x1b[>0q\x1b[16t\x1b[c"
    }

    pub fn learn(&mut self, report: TerminalReport) {
        match report {
            TerminalReport::Color(index, color) => {
                self.colors.insert(index, color);
            }
            TerminalReport::Version(version) => self.version = Some(version),
            TerminalReport::CellSize(size) => {
                self.cell_pixels = Some(size).filter(|size| size.width > 0 && size.height > 0)
            }
            TerminalReport::KittyKeyboard => self.kitty_keyboard = true,
            TerminalReport::KittyGraphics => self.kitty_graphics = true,
            TerminalReport::Attributes { sixel } => self.sixel = sixel,
            TerminalReport::Other => {}
        }
    }

    pub fn is_light(&self) -> Option<bool> {
        let [red, green, blue] = self.colors.get(&BACKGROUND)?.map(f32::from);
        Some(0.299 * red + 0.587 * green + 0.114 * blue > 128.0)
    }

    pub fn is(&self, name: &str) -> bool {
        self.version.as_ref().is_some_and(|version| version.to_lowercase().starts_with(name))
    }

    /// The sequence that raises a desktop notification here. `text` must be free of control characters.
    pub fn notification(&self, text: &str) -> String {
        let sequence = if self.is("kitty") {
            format!("\x1b]99;;crew: {text}\x1b\\")
        } else if self.is("foot") || self.is("vte") || self.is("konsole") {
            format!("\x1b]777;notify;crew;{text}\x1b\\")
        } else {
            format!("\x1b]9;crew: {text}\x07")
        };
        if self.is("tmux") { through_tmux(&sequence) } else { sequence }
    }
}

/// Wraps a sequence so that tmux hands it to the terminal that tmux itself runs in.
pub fn through_tmux(sequence: &str) -> String {
    format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b"))
}
