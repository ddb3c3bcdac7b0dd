//! The sequences come from kitty's "Comprehensive keyboard handling in terminals" and xterm's "Control Sequences".

use crossterm::event::KeyCode::{self, *};
use crossterm::event::KeyModifiers;
use ratatui::layout::{Position, Size};

use super::*;

const NONE: KeyModifiers = KeyModifiers::NONE;
const SHIFT: KeyModifiers = KeyModifiers::SHIFT;
const ALT: KeyModifiers = KeyModifiers::ALT;
const CTRL: KeyModifiers = KeyModifiers::CONTROL;

/// All that comes of these reads, and then of silence.
fn parse<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Input> {
    let mut parser = Parser::default();
    let mut inputs: Vec<Input> = reads.into_iter().flat_map(|read| parser.feed(read)).collect();
    while parser.patience(false).is_some() {
        inputs.extend(parser.give_up_waiting());
    }
    inputs
}

/// Whole, cut in two at every byte, and a byte at a time.
#[track_caller]
fn assert_reads(bytes: impl AsRef<[u8]>, expected: &[Input]) {
    let bytes = bytes.as_ref();
    for cut in 0..=bytes.len() {
        assert_eq!(parse([&bytes[..cut], &bytes[cut..]]), expected, "{} cut at {cut}", bytes.escape_ascii());
    }
    assert_eq!(parse(bytes.chunks(1)), expected, "{} a byte at a time", bytes.escape_ascii());
}

/// Also that it ends where it should, and needs no wait.
#[track_caller]
fn assert_complete(bytes: impl AsRef<[u8]>, expected: Input) {
    let bytes = bytes.as_ref();
    assert_reads([b"a", bytes, b"z"].concat(), &[typed('a'), expected.clone(), typed('z')]);
    assert_eq!(Parser::default().feed(bytes), [expected], "{}", bytes.escape_ascii());
}

fn key(bytes: &str, code: KeyCode, modifiers: KeyModifiers) -> Input {
    Input::Key { bytes: bytes.into(), key: Some(KeyEvent::new(code, modifiers)) }
}

fn typed(character: char) -> Input {
    key(&character.to_string(), Char(character), NONE)
}

#[track_caller]
fn assert_keys(table: &[(&str, KeyCode, KeyModifiers)]) {
    for &(bytes, code, modifiers) in table {
        assert_complete(bytes, key(bytes, code, modifiers));
    }
}

#[test]
fn legacy_keys() {
    assert_keys(&[
        ("q", Char('q'), NONE),
        ("Q", Char('Q'), SHIFT),
        ("é", Char('é'), NONE),
        ("€", Char('€'), NONE),
        ("語", Char('語'), NONE),
        ("🚀", Char('🚀'), NONE),
        ("\r", Enter, NONE),
        ("\t", Tab, NONE),
        ("\x7f", Backspace, NONE),
        ("\x08", Backspace, NONE),
        ("\0", Char(' '), CTRL),
        ("\x03", Char('c'), CTRL),
        ("\n", Char('j'), CTRL),
        ("\x16", Char('v'), CTRL),
        ("\x1a", Char('z'), CTRL),
        ("\x1c", Char('\\'), CTRL),
        ("\x1f", Char('_'), CTRL),
        ("\x1bb", Char('b'), ALT),
        ("\x1bB", Char('B'), ALT | SHIFT),
        ("\x1bé", Char('é'), ALT),
        ("\x1b\r", Enter, ALT),
        ("\x1b\x7f", Backspace, ALT),
        ("\x1b\x02", Char('b'), ALT | CTRL),
    ]);
}

#[test]
fn xterm_function_keys() {
    assert_keys(&[
        ("\x1b[A", Up, NONE),
        ("\x1b[B", Down, NONE),
        ("\x1bOC", Right, NONE),
        ("\x1bOD", Left, NONE),
        ("\x1b[1;2A", Up, SHIFT),
        ("\x1b[1;3D", Left, ALT),
        ("\x1b[1;5C", Right, CTRL),
        ("\x1b[1;8B", Down, SHIFT | ALT | CTRL),
        ("\x1b\x1b[A", Up, ALT),
        ("\x1b[H", Home, NONE),
        ("\x1bOF", End, NONE),
        ("\x1b[1~", Home, NONE),
        ("\x1b[2~", Insert, NONE),
        ("\x1b[3;5~", Delete, CTRL),
        ("\x1b[4~", End, NONE),
        ("\x1b[5~", PageUp, NONE),
        ("\x1b[6~", PageDown, NONE),
        ("\x1b[Z", BackTab, SHIFT),
        ("\x1bOM", Enter, NONE),
        ("\x1bOP", F(1), NONE),
        ("\x1bOQ", F(2), NONE),
        ("\x1b[12~", F(2), NONE),
        ("\x1b[[B", F(2), NONE),
        ("\x1b[1;5R", F(3), CTRL),
        ("\x1b[15~", F(5), NONE),
        ("\x1b[17~", F(6), NONE),
        ("\x1b[21~", F(10), NONE),
        ("\x1b[24;2~", F(12), SHIFT),
        // modifyOtherKeys
        ("\x1b[27;2;13~", Enter, SHIFT),
        ("\x1b[27;2;9~", BackTab, SHIFT),
        ("\x1b[27;5;92~", Char('\\'), CTRL),
        ("\x1b[27;2;63~", Char('?'), NONE),
    ]);
}

#[test]
fn kitty_keys() {
    assert_keys(&[
        ("\x1b[27u", Esc, NONE),
        ("\x1b[13;2u", Enter, SHIFT),
        ("\x1b[9;2u", BackTab, SHIFT),
        ("\x1b[127;3u", Backspace, ALT),
        ("\x1b[99;5u", Char('c'), CTRL),
        ("\x1b[92;5u", Char('\\'), CTRL),
        ("\x1b[97;9u", Char('a'), KeyModifiers::SUPER),
        ("\x1b[97;6u", Char('A'), CTRL | SHIFT),
        ("\x1b[Q", F(2), NONE),
        ("\x1b[13~", F(3), NONE),
        // With Caps Lock, and with Num Lock.
        ("\x1b[92;69u", Char('\\'), CTRL),
        ("\x1b[1;129Q", F(2), NONE),
        // Alternate keys: the shifted one, and the one in that place on a US layout.
        ("\x1b[47:63;2u", Char('?'), NONE),
        ("\x1b[1089::99;5u", Char('c'), CTRL),
        // A press, a repeat, and the text that AltGr made.
        ("\x1b[106;1:1u", Char('j'), NONE),
        ("\x1b[1;1:2B", Down, NONE),
        ("\x1b[113;;64u", Char('@'), NONE),
        // The keypad.
        ("\x1b[57400u", Char('1'), NONE),
        ("\x1b[57414u", Enter, NONE),
        ("\x1b[57419u", Up, NONE),
        ("\x1b[57424u", End, NONE),
    ]);
}

#[test]
fn a_key_that_means_nothing_to_crew_keeps_its_bytes() {
    let (release, left_shift, f20, no_character) = (b"\x1b[92;5:3u", b"\x1b[57441;2u", b"\x1b[34~", b"\x1b[55296u");
    for bytes in [&release[..], left_shift, f20, no_character, b"\x1b[99999999999u", b"\x1b[E", b"\xff"] {
        assert_complete(bytes, Input::Key { bytes: bytes.into(), key: None });
    }
}

#[test]
fn replies_never_become_keys() {
    for (bytes, report) in [
        ("\x1b[?62;4;22c", TerminalReport::Attributes { sixel: true }),
        ("\x1b[?4;6c", TerminalReport::Attributes { sixel: false }),
        ("\x1b[?0u", TerminalReport::KittyKeyboard),
        ("\x1b_Gi=31;OK\x1b\\", TerminalReport::KittyGraphics),
        ("\x1bP>|kitty(0.40.1)\x1b\\", TerminalReport::Version("kitty(0.40.1)".into())),
        ("\x1b[6;20;10t", TerminalReport::CellSize(Size::new(10, 20))),
        ("\x1b]10;rgb:f/8/0\x07", TerminalReport::Color(256, [0xff, 0x88, 0])),
        ("\x1b]11;rgb:1e1e/2020/ffff\x1b\\", TerminalReport::Color(257, [0x1e, 0x20, 0xff])),
        ("\x1b]4;9;rgb:aa/bb/cc\x1b\\", TerminalReport::Color(9, [0xaa, 0xbb, 0xcc])),
    ] {
        assert_complete(bytes, Input::Report(report));
    }
    for unasked in [
        "\x1b[>41;390;0c",
        "\x1b[0n",
        "\x1b[12;40R",
        "\x1b[?12;40;1R",
        "\x1b[?2026;2$y",
        "\x1b[4;2$y",
        "\x1b[8;50;170t",
        "\x1b[>4;2m",
        "\x1b[<0;99999;1M",
        "\x1bP1$r0m\x1b\\",
        "\x1bP!|00000000\x1b\\",
        "\x1b_Gi=31;ENOTSUPPORTED\x1b\\",
        "\x1b]52;c;eQ==\x07",
        "\x1b]11;rgb:é/é/é\x07",
    ] {
        assert_complete(unasked, Input::Report(TerminalReport::Other));
    }
}

#[test]
fn a_reply_that_is_cut_off_is_dropped() {
    for stump in ["\x1b[?62;", "\x1b]11;rgb:1e", "\x1bP>|kit", "\x1b[<35;1"] {
        assert_reads(stump, &[]);
    }
    assert_reads("\x1b]11;rgb:1e\x1b[A", &[Input::Report(TerminalReport::Other), key("\x1b[A", Up, NONE)]);
}

#[test]
fn mouse_focus_and_color_scheme() {
    for (bytes, code, released, gesture) in [
        ("\x1b[<0;10;5M", 0, false, Gesture::Press),
        ("\x1b[<0;10;5m", 0, true, Gesture::Release),
        ("\x1b[<2;10;5M", 2, false, Gesture::Other),
        ("\x1b[<48;10;5M", 48, false, Gesture::Drag),
        ("\x1b[<35;10;5M", 35, false, Gesture::Move),
        ("\x1b[<64;10;5M", 64, false, Gesture::Wheel { up: true }),
        ("\x1b[<65;10;5M", 65, false, Gesture::Wheel { up: false }),
        ("\x1b[M *%", 0, false, Gesture::Press),
        ("\x1b[M#*%", 3, true, Gesture::Release),
    ] {
        let mouse = Mouse { code, at: Position::new(9, 4), released };
        assert_complete(bytes, Input::Mouse(mouse));
        assert_eq!(mouse.gesture(), gesture);
    }
    assert_complete("\x1b[I", Input::Focus(true));
    assert_complete("\x1b[O", Input::Focus(false));
    assert_complete("\x1b[?997;1n", Input::ColorScheme { light: false });
    assert_complete("\x1b[?997;2n", Input::ColorScheme { light: true });
}

#[test]
fn escape_alone_twice_and_before_a_sequence() {
    let escape = || key("\x1b", Esc, NONE);
    assert_reads("\x1b", &[escape()]);
    assert_reads("\x1b\x1b", &[escape(), escape()]);
    assert_reads("\x1b\x1b\x1b", &[escape(), escape(), escape()]);
    assert_reads("\x1b\x1b[I", &[escape(), Input::Focus(true)]);
    assert_reads("\x1b\x1b[", &[escape(), key("\x1b[", Char('['), ALT)]);
    for (bytes, character, modifiers) in [("\x1b[", '[', ALT), ("\x1b]", ']', ALT), ("\x1bP", 'P', ALT | SHIFT)] {
        assert_reads(bytes, &[key(bytes, Char(character), modifiers)]);
    }
}

#[test]
fn escape_waits_less_than_a_frame_unless_a_sequence_is_likely() {
    let frame = Duration::from_secs(1) / 60;
    for bytes in ["\x1b", "\x1b\x1b"] {
        let mut parser = Parser::default();
        parser.feed(bytes.as_bytes());
        assert!(parser.patience(false).unwrap() < frame && parser.patience(true).unwrap() > frame);
    }
}

#[test]
fn a_paste_is_one_piece_whatever_it_holds() {
    let text = "one\r\x1c\x03two \x1b[31m語";
    assert_reads(format!("a\x1b[200~{text}\x1b[201~z"), &[typed('a'), Input::Paste(text.into()), typed('z')]);
    assert_reads("\x1b[200~\x1b[201~", &[Input::Paste(Vec::new())]);
    assert_reads("\x1b[200~never closed", &[Input::Paste("never closed".into())]);
}

#[test]
fn a_paste_of_five_megabytes_arrives_whole() {
    let text = "0123456789 語\r".repeat(350_000);
    let bytes = format!("\x1b[200~{text}\x1b[201~");
    assert!(parse(bytes.as_bytes().chunks(4095)) == [Input::Paste(text.into())]);
}

#[test]
fn a_paste_cannot_close_its_bracket() {
    for inside in ["safe\x1b[201~\x1cy\r", "safe\x1b[201~\x1cy\r\x1b[200~"] {
        assert_reads(format!("\x1b[200~{inside}\x1b[201~"), &[Input::Paste("safe\x1cy\r".into())]);
    }
}
