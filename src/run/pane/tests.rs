use crossterm::cursor::SetCursorStyle;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::{Color, Modifier};
use ratatui::widgets::Widget;

use super::{Emulator, Output};
use crate::base::terminal::input::{Input, Mouse};
use crate::base::terminal::{InputModes, Traits};

const LEFT: u16 = 0;
const RIGHT: u16 = 2;
const DRAG: u16 = 32;
const MOVE: u16 = 35;
const WHEEL_UP: u16 = 64;
const WHEEL_DOWN: u16 = 65;

/// Twenty columns and four lines, showing `output`.
fn pane(output: &str) -> Emulator {
    let mut pane = Emulator::new(Size::new(20, 4), 100);
    pane.feed(output.as_bytes());
    pane
}

fn drawn(pane: &Emulator) -> Buffer {
    let mut buffer = Buffer::empty(pane.size().into());
    pane.render(buffer.area, &mut buffer);
    buffer
}

fn rows(pane: &Emulator) -> Vec<String> {
    let buffer = drawn(pane);
    let text = |row: &[ratatui::buffer::Cell]| row.iter().map(|cell| cell.symbol()).collect::<String>();
    buffer.content.chunks(buffer.area.width.into()).map(|row| text(row).trim_end().to_owned()).collect()
}

fn kitty() -> Traits {
    Traits {
        colors: [(1, [0xcc, 0, 0]), (256, [0x10; 3]), (257, [0xfa, 0xfb, 0xfc])].into(),
        version: Some("kitty(0.40.1)".into()),
        cell_pixels: Some(Size::new(10, 20)),
        kitty_keyboard: true,
        ..Traits::default()
    }
}

/// What the lead hears back, when its questions arrive a byte at a time.
fn answers(questions: &str, real: &Traits) -> String {
    let mut pane = pane("");
    questions.bytes().for_each(|byte| pane.feed(&[byte]));
    let text = |output| match output {
        Output::ToLead(bytes) => String::from_utf8(bytes).unwrap(),
        other => panic!("{other:?} is no answer"),
    };
    pane.take_output(real).into_iter().map(text).collect()
}

fn press(code: u16, x: u16, y: u16) -> Mouse {
    Mouse { code, at: Position::new(x, y), released: false }
}

fn release(code: u16, x: u16, y: u16) -> Mouse {
    Mouse { released: true, ..press(code, x, y) }
}

fn to_lead(bytes: &str) -> Option<Output> {
    Some(Output::ToLead(bytes.into()))
}

#[test]
fn queries_are_answered_in_order_with_the_real_terminals_traits() {
    let table = [
        ("\x1b[>0q", "\x1bP>|kitty(0.40.1)\x1b\\"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:fafa/fbfb/fcfc\x07"),
        ("\x1b]10;?\x1b\\", "\x1b]10;rgb:1010/1010/1010\x1b\\"),
        ("\x1b]4;1;?\x07", "\x1b]4;1;rgb:cccc/0000/0000\x07"),
        ("\x1b[?996n", "\x1b[?997;2n"),
        ("\x1b[?u", "\x1b[?0u"),
        ("\x1b[16t", "\x1b[6;20;10t"),
        ("\x1b[14t", "\x1b[4;80;200t"),
        ("\x1b[18t", "\x1b[8;4;20t"),
        ("\x1b[2;3H\x1b[6n", "\x1b[2;3R"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?1016$p", "\x1b[?1016;0$y"),
        ("\x1b[c", "\x1b[?6c"),
    ];
    for (question, answer) in table {
        assert_eq!(answers(question, &kitty()), answer);
    }
    let (questions, expected): (String, String) = table.into_iter().unzip();
    let in_one_read = pane(&questions).take_output(&kitty());
    assert_eq!(in_one_read, table.map(|(_, answer)| Output::ToLead(answer.into())));
    assert_eq!(answers(&questions, &kitty()), expected);
}

#[test]
fn what_the_real_terminal_did_not_say_is_not_made_up() {
    let silent = Traits::default();
    assert_eq!(answers("\x1b[?u\x1b]11;?\x07\x1b[?996n\x1b[16t\x1b[14t\x1b[c", &silent), "\x1b[?6c");
    assert!(answers("\x1b[>q", &silent).starts_with("\x1bP>|crew "));
}

#[test]
fn the_lead_can_neither_read_the_clipboard_nor_use_graphics() {
    let questions = "\x1b]52;c;?\x07\x1bPtmux;\x1b\x1b]52;c;?\x07\x1b\\\x1b_Gi=31,a=q;AAAA\x1b\\";
    assert_eq!(answers(questions, &Traits { kitty_graphics: true, ..kitty() }), "");
}

#[test]
fn title_bell_clipboard_and_notifications_are_passed_on() {
    assert_eq!(pane("\x1b]0;✳ a; b\x07").take_output(&kitty()), [Output::Title("✳ a; b".into())]);
    assert_eq!(pane("\x1b]52;c;aGk=\x07").take_output(&kitty()), [Output::Copy("hi".into())]);
    for sequence in [
        "\x07",
        "\x1b]9;done\x07",
        "\x1b]9;4;3;\x07",
        "\x1b]99;i=1:d=0;done\x1b\\",
        "\x1b]777;notify;Claude;done\x07",
        "\x1bPtmux;\x1b\x1b]9;done\x07\x1b\\",
        "\x1bPtmux;\x1b\x1b]99;;done\x1b\x1b\\\x1b\\",
    ] {
        let mut pane = pane(sequence);
        assert_eq!(pane.take_output(&kitty()), [Output::ToTerminal(sequence.into())]);
        assert_eq!(pane.text(), "");
    }
}

#[test]
fn colors_and_attributes_are_kept() {
    let buffer = drawn(&pane("\x1b[38;2;1;2;3;48;5;200ma\x1b[0;1;3;4;31mb\x1b[0;2;7;9mc\x1b[0;4:3;58;5;9md\x1b[me"));
    let look = |x: u16| (buffer[(x, 0)].fg, buffer[(x, 0)].bg, buffer[(x, 0)].modifier);
    assert_eq!(look(0), (Color::Rgb(1, 2, 3), Color::Indexed(200), Modifier::empty()));
    assert_eq!(look(1), (Color::Indexed(1), Color::Reset, Modifier::BOLD | Modifier::ITALIC | Modifier::UNDERLINED));
    assert_eq!(look(2), (Color::Reset, Color::Reset, Modifier::DIM | Modifier::REVERSED | Modifier::CROSSED_OUT));
    assert_eq!((look(3).2, buffer[(3, 0)].underline_color), (Modifier::UNDERLINED, Color::Indexed(9)));
    assert_eq!(look(4), (Color::Reset, Color::Reset, Modifier::empty()));
}

#[test]
fn a_cluster_takes_one_place_as_wide_as_claude_code_measures_it() {
    let narrow = ["e\u{301}", "⏺", "✔", "❤"].map(|cluster| (cluster, 1));
    let wide = ["語", "🚀", "❤️", "⚠️", "1️⃣", "👍🏽", "☝🏽", "🇧🇷", "👨‍👩‍👧‍👦", "🏳️‍🌈", "👩🏽‍❤️‍👨🏻"].map(|cluster| (cluster, 2));
    for (cluster, width) in narrow.into_iter().chain(wide) {
        let buffer = drawn(&pane(&format!("{cluster}{cluster}|")));
        assert_eq!([0, width, 2 * width].map(|x| buffer[(x, 0)].symbol()), [cluster, cluster, "|"]);
    }
}

#[test]
fn nothing_wide_is_drawn_in_the_last_column() {
    assert_eq!(rows(&pane("\x1b[20G語"))[..2], ["", "語"]);
    let emoji_with_no_room = drawn(&pane("\x1b[20G❤️"));
    assert_eq!(emoji_with_no_room[(19, 0)].symbol(), "❤");

    let mut cut_short = Buffer::empty(Rect::new(0, 0, 4, 1));
    pane("ab語").render(Rect::new(0, 0, 3, 1), &mut cut_short);
    assert_eq!(cut_short, Buffer::with_lines(["ab  "]));
}

#[test]
fn a_frame_shows_whole_or_when_its_time_is_up() {
    let mut pane = pane("old\x1b[?2026h\r\x1b[Khalf");
    assert!(pane.frame_deadline().is_some());
    assert_eq!(pane.text(), "old");
    pane.feed(b" and half\x1b[?2026l");
    assert_eq!((pane.text().as_str(), pane.frame_deadline()), ("half and half", None));

    pane.feed(b"\x1b[?2026h\r\x1b[Kabandoned");
    pane.end_frame();
    assert_eq!((pane.text().as_str(), pane.frame_deadline()), ("abandoned", None));
}

#[test]
fn each_screen_has_a_keyboard_stack() {
    let mut pane = pane("");
    for (output, flags) in [
        ("\x1b[>1u", 1),
        ("\x1b[>5u", 5),
        ("\x1b[=2;2u", 7),
        ("\x1b[=4;3u", 3),
        ("\x1b[?1049h", 0),
        ("\x1b[>8u", 8),
        ("\x1b[?1049l", 3),
        ("\x1b[<u", 1),
        ("\x1b[<9u", 0),
        ("\x1b[>5u\x1bc", 0),
    ] {
        pane.feed(output.as_bytes());
        assert_eq!(pane.input_modes().kitty_flags, flags, "{output:?}");
    }
}

#[test]
fn a_full_keyboard_stack_forgets_its_oldest_entries() {
    let pushes = format!("\x1b[>1u{}", "\x1b[>5u".repeat(10_000));
    assert_eq!(answers(&format!("{pushes}\x1b[<15u\x1b[?u\x1b[<u\x1b[?u"), &kitty()), "\x1b[?5u\x1b[?0u");
}

#[test]
fn the_modes_that_change_input_are_mirrored() {
    let mut pane = pane("\x1b[>4;2m\x1b[?1h\x1b=\x1b[?1003h");
    let all = InputModes {
        kitty_flags: 0,
        modify_other_keys: 2,
        application_cursor: true,
        application_keypad: true,
        mouse_motion: true,
    };
    assert_eq!(pane.input_modes(), all);
    pane.feed(b"\x1b[>4m\x1b[?1l\x1b>\x1b[?1003l");
    assert_eq!(pane.input_modes(), InputModes::default());
}

#[test]
fn brackets_focus_and_color_scheme_go_only_to_a_lead_that_asked() {
    let inputs = [Input::Paste("a\x1b[201~\rb".into()), Input::Focus(false), Input::ColorScheme { light: true }];
    let heard = |modes: &str| inputs.clone().map(|input| String::from_utf8(pane(modes).encode(input)).unwrap());
    assert_eq!(heard(""), ["a[201~\rb", "", ""]);
    assert_eq!(heard("\x1b[?2004;1004;2031h"), ["\x1b[200~a[201~\rb\x1b[201~", "\x1b[O", "\x1b[?997;2n"]);
}

#[test]
fn the_cursor_is_where_and_how_the_lead_put_it() {
    let cursor = |output: &str| pane(output).cursor(Rect::new(5, 1, 20, 4)).unwrap();
    assert_eq!((cursor("\n語a").at, cursor("").style), (Position::new(8, 2), SetCursorStyle::DefaultUserShape));
    assert_eq!(cursor("\x1b[6 q").style, SetCursorStyle::SteadyBar);
    assert_eq!(cursor("\x1b[3 q").style, SetCursorStyle::BlinkingUnderScore);
    assert_eq!(cursor("\x1b[6 q\x1b[0 q").style, SetCursorStyle::DefaultUserShape);
    assert!(cursor("").visible && !cursor("\x1b[?25l").visible);
}

#[test]
fn the_lead_gets_as_much_of_the_mouse_as_it_asked_for() {
    for (modes, mouse, expected) in [
        ("1000;1006", press(LEFT, 2, 1), to_lead("\x1b[<0;3;2M")),
        ("1000;1006", release(RIGHT, 2, 1), to_lead("\x1b[<2;3;2m")),
        ("1000;1006", press(WHEEL_UP, 0, 0), to_lead("\x1b[<64;1;1M")),
        ("1000;1006", press(DRAG, 2, 1), None),
        ("1002;1006", press(DRAG, 99, 99), to_lead("\x1b[<32;20;4M")),
        ("1002;1006", press(MOVE, 2, 1), None),
        ("1003;1006", press(MOVE, 2, 1), to_lead("\x1b[<35;3;2M")),
        ("1000", press(LEFT, 2, 1), to_lead("\x1b[M #\"")),
        ("1000", release(LEFT, 2, 1), to_lead("\x1b[M##\"")),
        ("1049", press(WHEEL_DOWN, 2, 1), to_lead("\x1b[B\x1b[B\x1b[B")),
    ] {
        assert_eq!(pane(&format!("\x1b[?{modes}h")).mouse(mouse), expected, "{modes} {mouse:?}");
    }
}

#[test]
fn the_wheel_scrolls_back_until_a_key_is_pressed() {
    let mut pane = pane("1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8");
    assert_eq!(pane.mouse(press(WHEEL_UP, 0, 0)), None);
    pane.feed(b"\r\n9");
    assert_eq!(rows(&pane), ["2", "3", "4", "5"]);
    assert_eq!(pane.cursor(pane.size().into()), None);
    pane.encode(Input::Key { bytes: "a".into(), key: None });
    assert_eq!(rows(&pane), ["6", "7", "8", "9"]);
}

#[test]
fn a_drag_selects_and_copies_and_a_click_does_not() {
    let mut pane = pane("a line that is long enough to wrap\r\n語 end");
    pane.mouse(press(LEFT, 1, 2));
    pane.mouse(press(DRAG, 15, 0));
    assert_eq!(pane.mouse(release(LEFT, 15, 0)), Some(Output::Copy("long enough to wrap\n語".into())));
    let buffer = drawn(&pane);
    assert_eq!([14, 15].map(|x| buffer[(x, 0)].modifier), [Modifier::empty(), Modifier::REVERSED]);
    assert_eq!(pane.mouse(release(RIGHT, 15, 0)), None);

    pane.mouse(press(LEFT, 3, 0));
    assert_eq!(pane.mouse(release(LEFT, 3, 0)), None);
    assert!(!pane.is_browsed());
}

#[test]
fn a_selection_stays_on_its_text_while_that_scrolls() {
    let mut pane = pane("one\r\ntwo\r\nthree\r\nfour");
    pane.mouse(press(LEFT, 0, 1));
    pane.feed(b"\r\nfive");
    pane.mouse(press(DRAG, 4, 1));
    assert_eq!(pane.mouse(release(LEFT, 4, 1)), Some(Output::Copy("two\nthree".into())));
}

#[test]
fn each_cell_of_a_link_carries_it() {
    let buffer = drawn(&pane("\x1b]8;id=x;https://example.com/a;b\u{9c}\x1b\\a語\x1b]8;;\x1b\\c"));
    let linked = |text: &str| format!("\x1b]8;id=x;https://example.com/a;b\x1b\\{text}\x1b]8;;\x1b\\");
    let changes = Buffer::empty(buffer.area).diff(&buffer);
    let written: Vec<_> = changes.iter().map(|(x, _, cell)| (*x, cell.symbol().to_owned())).collect();
    assert_eq!(written, [(0, linked("a")), (1, linked("語")), (3, "c".into())]);
}

#[test]
fn text_reflows_on_resize() {
    let mut pane = pane("a line that is long enough to wrap\r\nend");
    assert!(pane.resize(Size::new(40, 4)) && !pane.resize(Size::new(40, 4)));
    assert_eq!(rows(&pane), ["a line that is long enough to wrap", "end", "", ""]);
    pane.resize(Size::ZERO);
    pane.resize(Size::new(12, 4));
    assert_eq!(rows(&pane), ["a line that", "is long enou", "gh to wrap", "end"]);
}

#[derive(Debug, Clone)]
enum PaneStep {
    Output(Vec<u8>),
    Resize(Size),
    Mouse(Mouse),
    Scroll(i32),
    EndFrame,
}

/// Bytes by chance alone would hardly ever make a sequence, so most output is built to be one.
fn step() -> impl Strategy<Value = PaneStep> {
    let number = || select(&[0, 1, 2, 3, 4, 5, 6, 7, 14, 16, 47, 200, 1002, 1006, 1049, 2026, 65_535][..]);
    let control = (select(&["", "", "?", ">", "<", "="][..]), number(), number(), "[@-ac-~]")
        .prop_map(|(private, first, second, action)| format!("\x1b[{private}{first};{second}{action}"));
    let string = "\x1b\\](0|4|8|9|11|52|104);[0-9c]{0,3};[?a-z]{0,3}\x07";
    let text = "[a \r\n\t\x08語🚀❤\u{fe0f}\u{200d}\u{301}🏽🇧]{1,24}";
    let bytes = |text: String| PaneStep::Output(text.into());
    prop_oneof![
        2 => prop::collection::vec(any::<u8>(), 0..40).prop_map(PaneStep::Output),
        6 => control.prop_map(bytes),
        6 => text.prop_map(bytes),
        1 => string.prop_map(bytes),
        1 => "\x1b([78DEHMc]|#8|\\(0)".prop_map(bytes),
        3 => (0..12u16, 0..6u16).prop_map(|size| PaneStep::Resize(size.into())),
        3 => (select(&[LEFT, DRAG, DRAG, MOVE, WHEEL_UP, u16::MAX][..]), 0..14u16, 0..8u16, any::<bool>())
            .prop_map(|(code, x, y, released)| PaneStep::Mouse(Mouse { released, ..press(code, x, y) })),
        1 => (-9..9).prop_map(PaneStep::Scroll),
        1 => Just(PaneStep::EndFrame),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_panics_or_draws_outside_the_pane(steps in prop::collection::vec(step(), 1..200)) {
        let (mut pane, mut area) = (Emulator::new(Size::ZERO, 8), Rect::ZERO);
        for step in steps {
            match step {
                PaneStep::Output(bytes) => pane.feed(&bytes),
                PaneStep::Resize(size) => {
                    area = size.into();
                    pane.resize(size);
                }
                PaneStep::Mouse(mouse) => _ = pane.mouse(mouse),
                PaneStep::Scroll(lines) => pane.scroll(lines),
                PaneStep::EndFrame => pane.end_frame(),
            }
            pane.take_output(&kitty());
            pane.text();
            let blank = Buffer::empty(Rect::new(0, 0, 13, 7));
            let mut buffer = blank.clone();
            pane.render(area, &mut buffer);
            prop_assert!(blank.diff(&buffer).iter().all(|&(x, y, _)| area.contains(Position::new(x, y))));
            prop_assert!(pane.cursor(area).is_none_or(|cursor| area.contains(cursor.at)));
        }
    }
}
