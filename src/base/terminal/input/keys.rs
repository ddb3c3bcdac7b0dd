//! What a key's bytes mean, in the legacy, xterm and kitty encodings.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{ESCAPE, numbers};

const RELEASE: u32 = 3;
/// kitty numbers the keys that have no character from here, in Unicode's private use area.
const FUNCTIONAL: std::ops::RangeInclusive<u32> = 57_344..=63_743;

pub fn read(bytes: &[u8]) -> Option<KeyEvent> {
    let (code, modifiers) = decode(bytes)?;
    // A character says for itself whether Shift was down, and only some encodings say so again.
    Some(match (code, modifiers.contains(KeyModifiers::SHIFT)) {
        (KeyCode::Char(character), true) if character.is_lowercase() => {
            KeyEvent::new(KeyCode::Char(character.to_uppercase().next()?), modifiers)
        }
        (KeyCode::Char(character), _) if character.is_uppercase() => {
            KeyEvent::new(code, modifiers | KeyModifiers::SHIFT)
        }
        (KeyCode::Char(_), _) => KeyEvent::new(code, modifiers - KeyModifiers::SHIFT),
        (KeyCode::Tab, true) | (KeyCode::BackTab, _) => {
            KeyEvent::new(KeyCode::BackTab, modifiers | KeyModifiers::SHIFT)
        }
        _ => KeyEvent::new(code, modifiers),
    })
}

fn decode(bytes: &[u8]) -> Option<(KeyCode, KeyModifiers)> {
    let control = |letter: u8| Some((KeyCode::Char(letter.into()), KeyModifiers::CONTROL));
    match *bytes {
        [ESCAPE, b'[', b'[', letter @ b'A'..=b'E'] => Some((KeyCode::F(letter - b'A' + 1), KeyModifiers::NONE)),
        [ESCAPE, b'[' | b'O', ref parameters @ .., last] => sequence(&numbers(parameters)?, last),
        [ESCAPE, _, ..] => decode(&bytes[1..]).map(|(code, modifiers)| (code, modifiers | KeyModifiers::ALT)),
        [byte @ (b'\r' | b'\t' | ESCAPE | 0x7f | 0x08)] => Some((named(byte.into())?, KeyModifiers::NONE)),
        [0] => control(b' '),
        [byte @ 1..=26] => control(byte + 0x60),
        [byte @ 28..=31] => control(byte + 0x40),
        _ => Some((KeyCode::Char(str::from_utf8(bytes).ok()?.chars().next()?), KeyModifiers::NONE)),
    }
}

fn sequence(parameters: &[Vec<u32>], last: u8) -> Option<(KeyCode, KeyModifiers)> {
    let part =
        |parameter: usize, part: usize| parameters.get(parameter)?.get(part).copied().filter(|number| *number > 0);
    if part(1, 1) == Some(RELEASE) {
        return None;
    }
    let held = part(1, 0).unwrap_or(1) - 1;
    let flags = [KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL, KeyModifiers::SUPER];
    let modifiers: KeyModifiers =
        flags.into_iter().enumerate().filter(|(bit, _)| held >> bit & 1 == 1).map(|(_, flag)| flag).collect();
    let code = match (last, part(0, 0)) {
        (b'u', Some(key)) => {
            let shifted = part(0, 1).filter(|_| modifiers.contains(KeyModifiers::SHIFT));
            // A chord on a layout without Latin letters goes by the key's place.
            let by_place = part(0, 2).filter(|_| key > 127 && modifiers.contains(KeyModifiers::CONTROL));
            named(by_place.or(part(2, 0)).or(shifted).unwrap_or(key))?
        }
        (b'~', Some(27)) => named(part(2, 0)?)?,
        (b'~', Some(number)) => match u8::try_from(number).ok()? {
            1 | 7 => KeyCode::Home,
            2 => KeyCode::Insert,
            3 => KeyCode::Delete,
            4 | 8 => KeyCode::End,
            5 => KeyCode::PageUp,
            6 => KeyCode::PageDown,
            number @ 11..=15 => KeyCode::F(number - 10),
            number @ 17..=21 => KeyCode::F(number - 11),
            number @ 23..=24 => KeyCode::F(number - 12),
            _ => return None,
        },
        (b'A', _) => KeyCode::Up,
        (b'B', _) => KeyCode::Down,
        (b'C', _) => KeyCode::Right,
        (b'D', _) => KeyCode::Left,
        (b'H', _) => KeyCode::Home,
        (b'F', _) => KeyCode::End,
        (b'M', _) => KeyCode::Enter,
        (b'Z', _) => KeyCode::BackTab,
        (b'P'..=b'S', _) => KeyCode::F(last - b'P' + 1),
        _ => return None,
    };
    Some((code, modifiers))
}

/// The key that has this code point.
fn named(code_point: u32) -> Option<KeyCode> {
    const KEYPAD_ZERO: u32 = 57_399;
    const KEYPAD_ENTER: u32 = 57_414;
    const KEYPAD_MOVES: [KeyCode; 8] = [
        KeyCode::Left,
        KeyCode::Right,
        KeyCode::Up,
        KeyCode::Down,
        KeyCode::PageUp,
        KeyCode::PageDown,
        KeyCode::Home,
        KeyCode::End,
    ];
    Some(match code_point {
        13 | KEYPAD_ENTER => KeyCode::Enter,
        9 => KeyCode::Tab,
        27 => KeyCode::Esc,
        8 | 127 => KeyCode::Backspace,
        KEYPAD_ZERO..57_409 => KeyCode::Char(char::from_digit(code_point - KEYPAD_ZERO, 10)?),
        57_417..57_425 => KEYPAD_MOVES[code_point as usize - 57_417],
        _ if FUNCTIONAL.contains(&code_point) => return None,
        _ => KeyCode::Char(char::from_u32(code_point)?),
    })
}
