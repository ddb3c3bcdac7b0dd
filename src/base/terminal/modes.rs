//! The modes that crew puts the real terminal in, and takes it out of again.

/// The lead's choices that change what the terminal sends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct InputModes {
    pub kitty_flags: u8,
    pub modify_other_keys: u8,
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub mouse_motion: bool,
}

/// Saves the title, then: alternate screen, no wrapping, bracketed paste, focus and colour scheme reports.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h";
const CAPTURE_MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";

/// Undoes everything, whatever state the terminal is in.
pub const LEAVE: &str = concat!(
    "\x1b[?2026l\x1b[<u\x1b[>4m\x1b[?1l\x1b>",
    "\x1b[?1006l\x1b[?1003l\x1b[?1002l\x1b[?1000l",
    "\x1b[?2031l\x1b[?1004l\x1b[?2004l\x1b[?7h",
    "\x1b[0m\x1b[0 q\x1b[?25h\x1b[?1049l\x1b[23;0t",
);

pub fn enter(mouse: bool) -> String {
    format!("{ENTER}{}", if mouse { CAPTURE_MOUSE } else { "" })
}

impl InputModes {
    /// The sequences that take the terminal from these modes to `next`.
    pub fn change_to(self, next: Self, mouse: bool) -> String {
        let mut sequences = String::new();
        if self.kitty_flags != next.kitty_flags {
            // crew never has more than one entry on the terminal's stack.
            sequences.push_str(if self.kitty_flags == 0 { "" } else { "\x1b[<u" });
            sequences.extend((next.kitty_flags != 0).then(|| format!("\x1b[>{}u", next.kitty_flags)));
        }
        if self.modify_other_keys != next.modify_other_keys {
            sequences.push_str(&match next.modify_other_keys {
                0 => "\x1b[>4m".into(),
                level => format!("\x1b[>4;{level}m"),
            });
        }
        if self.application_cursor != next.application_cursor {
            sequences.push_str(if next.application_cursor { "\x1b[?1h" } else { "\x1b[?1l" });
        }
        if self.application_keypad != next.application_keypad {
            sequences.push_str(if next.application_keypad { "\x1b=" } else { "\x1b>" });
        }
        if mouse && self.mouse_motion != next.mouse_motion {
            // Turning motion off turns all tracking off in some terminals.
            sequences.push_str(&if next.mouse_motion {
                "\x1b[?1003h".into()
            } else {
                format!("\x1b[?1003l{CAPTURE_MOUSE}")
            });
        }
        sequences
    }
}
