//! What the terminal sends that is no key: the mouse, focus, and its answers to questions.

use ratatui::layout::{Position, Size};

use super::{ESCAPE, Input, numbers};
use crate::base::terminal::traits::FOREGROUND;

#[derive(Debug, Clone, PartialEq)]
pub enum TerminalReport {
    Color(usize, [u8; 3]),
    Version(String),
    CellSize(Size),
    KittyKeyboard,
    KittyGraphics,
    Attributes { sixel: bool },
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mouse {
    /// Button, modifiers and motion, as xterm packs them.
    pub code: u16,
    pub at: Position,
    pub released: bool,
}

/// What the left button or the wheel did.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gesture {
    Press,
    Drag,
    Release,
    Move,
    Wheel { up: bool },
    Other,
}

impl Mouse {
    const MODIFIERS: u16 = 4 | 8 | 16;
    const MOTION: u16 = 32;

    pub fn is_motion(self) -> bool {
        self.code & Self::MOTION != 0
    }

    /// The oldest encoding doesn't say which button was released, so any may be the left.
    pub fn is_left_button(self) -> bool {
        matches!(self.code & !(Self::MODIFIERS | Self::MOTION), 0 | 3)
    }

    pub fn gesture(self) -> Gesture {
        match self.code & !Self::MODIFIERS {
            _ if self.released => Gesture::Release,
            0 => Gesture::Press,
            32 => Gesture::Drag,
            35 => Gesture::Move,
            wheel @ (64 | 65) => Gesture::Wheel { up: wheel == 64 },
            _ => Gesture::Other,
        }
    }
}

/// `None` if the bytes are a key.
pub fn read(bytes: &[u8]) -> Option<Input> {
    let report = match *bytes {
        [ESCAPE, b'[', b'I'] => return Some(Input::Focus(true)),
        [ESCAPE, b'[', b'O'] => return Some(Input::Focus(false)),
        [ESCAPE, b'[', b'M', code, column, row] => {
            let [code, column, row] = [code, column, row].map(|byte| u32::from(byte.saturating_sub(32)));
            return mouse(code, column, row, code & 0x63 == 3);
        }
        [ESCAPE, b'[', b'<', ref parameters @ .., last] => {
            match numbers(parameters).map(|numbers| numbers.concat()).as_deref() {
                Some(&[code, column, row]) => {
                    return mouse(code, column, row, last == b'm').or(Some(Input::Report(TerminalReport::Other)));
                }
                _ => None,
            }
        }
        [ESCAPE, b'[', b'?', ref parameters @ .., last] => {
            match (&numbers(parameters).unwrap_or_default().concat()[..], last) {
                (&[997, scheme], b'n') => return Some(Input::ColorScheme { light: scheme == 2 }),
                (features, b'c') => {
                    Some(TerminalReport::Attributes { sixel: features.iter().skip(1).any(|feature| *feature == 4) })
                }
                (_, b'u') => Some(TerminalReport::KittyKeyboard),
                _ => None,
            }
        }
        [ESCAPE, b'[', ref parameters @ .., b't'] => match numbers(parameters).unwrap_or_default().concat()[..] {
            [6, height, width] => {
                u16::try_from(width).ok().zip(height.try_into().ok()).map(|size| TerminalReport::CellSize(size.into()))
            }
            _ => None,
        },
        // A cursor position. In the first row it can't be told from F3 with a modifier.
        [ESCAPE, b'[', ref parameters @ .., b'R'] if parameters.contains(&b';') && !parameters.starts_with(b"1;") => {
            None
        }
        [ESCAPE, b'[', b'>' | b'=', _, ..] | [ESCAPE, b'[', .., b'$', b'y'] | [ESCAPE, b'[', _, .., b'n'] => None,
        [ESCAPE, kind @ (b']' | b'P' | b'_'), _, ..] => {
            let text = String::from_utf8_lossy(&bytes[2..]);
            string(kind, text.trim_end_matches('\\').trim_end_matches(char::is_control))
        }
        _ => return None,
    };
    Some(Input::Report(report.unwrap_or(TerminalReport::Other)))
}

fn mouse(code: u32, column: u32, row: u32, released: bool) -> Option<Input> {
    let from_zero = |from_one: u32| u16::try_from(from_one.saturating_sub(1)).ok();
    Some(Input::Mouse(Mouse {
        code: code.try_into().ok()?,
        at: Position::new(from_zero(column)?, from_zero(row)?),
        released,
    }))
}

fn string(kind: u8, text: &str) -> Option<TerminalReport> {
    match kind {
        b'P' => Some(TerminalReport::Version(text.strip_prefix(">|")?.replace(char::is_control, ""))),
        b'_' => text.ends_with(";OK").then_some(TerminalReport::KittyGraphics),
        _ => {
            let (which, color) = text.split_once(";rgb:")?;
            let index = match which.strip_prefix("4;") {
                Some(index) => index.parse::<u8>().ok()?.into(),
                None => FOREGROUND + ["10", "11", "12"].iter().position(|known| *known == which)?,
            };
            // Each channel has one to four hex digits, of which the first two matter.
            let channel = |digits: &str| u8::from_str_radix(digits.repeat(2).get(..2)?, 16).ok();
            Some(TerminalReport::Color(
                index,
                color.split('/').map(channel).collect::<Option<Vec<u8>>>()?.try_into().ok()?,
            ))
        }
    }
}
