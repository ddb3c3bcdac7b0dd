//! What passes between the real terminal and the lead. A shell script is the lead wherever one will do.

mod differential;
mod lifetime;

use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::CursorShape;
use crew::tui::app::Layout;
use ratatui::layout::Rect;
use serde_json::json;

use crate::stage::script::*;
use crate::stage::terminal::{ESC, TOGGLE, Terminal};
use crate::stage::{CREW, Stage};

/// A stage whose `claude` is this script.
pub fn with_stand_in(script: &str) -> Stage {
    let stage = Stage::without_claude("shop");
    stage.install("claude", &format!("[ \"$1\" = --version ] && exec echo '2.1.358 (Claude Code)'\n{script}"));
    stage
}

/// A lead that writes `output`, a `printf` format, and keeps all that it receives in the file `received`.
fn recorder(output: &str) -> Stage {
    with_stand_in(&format!("stty raw -echo; printf '{output}ready'; exec cat > received"))
}

#[track_caller]
fn start(stage: &Stage) -> Terminal {
    let crew = stage.open(CREW, &[]);
    crew.see("ready");
    crew
}

#[track_caller]
fn assert_received(stage: &Stage, expected: &str) {
    let received = stage.until_read("received", |received| received.len() >= expected.len());
    assert!(received == expected, "the lead received {:?}", &received[..received.floor_char_boundary(500)]);
}

fn pane_of(stage: &Stage) -> Rect {
    Layout::new(stage.terminal.size.into(), false).pane
}

#[test]
fn every_key_but_crews_own_arrives_unchanged_and_no_reply_does() {
    let stage = recorder(r"\033[>5u");
    let crew = start(&stage);
    assert!(crew.modes().contains(TermMode::DISAMBIGUATE_ESC_CODES | TermMode::REPORT_ALTERNATE_KEYS));
    let controls: String = ('\0'..' ').filter(|control| !"\x1b\x1c".contains(*control)).collect();
    let keys = format!("{controls}\x7f\x1b[13;2u\x1b[Z\x1bb\x1b[1;5D\x1bOP\x1b[99;5u\x1b[57441;2u@€日本語");
    crew.press(&keys).press("\x1b[?62;22c\x1b]11;rgb:00/00/00\x07\x1b[9;9R");
    crew.press("\x1b[92;5u").press("3").press("\x1bOQ").press("\x1b");
    assert_received(&stage, &format!("{keys}\x1b"));
    crew.press("\x1b\x1b");
    assert_received(&stage, &format!("{keys}\x1b\x1b\x1b"));
}

#[test]
fn a_huge_paste_waits_for_the_lead_while_the_screen_stays_live() {
    let stage = with_stand_in(
        r"stty raw -echo; printf '\033[?2004hready'
          until [ -e go ]; do sleep 0.05; done; exec cat > received",
    );
    let (crew, text) = (start(&stage), "0123456789 語\r".repeat(350_000));
    crew.paste(&text).press(TOGGLE).press("?").see("This help");
    stage.write("go", "");
    assert_received(&stage, &format!("\x1b[200~{text}\x1b[201~"));
}

#[test]
fn a_paste_cannot_press_keys_in_the_lead_or_in_crew() {
    let stage = recorder(r"\033[?2004h");
    let crew = start(&stage);
    crew.paste("safe\x1b[201~\r\x1cq\x1b[20\x1b[201~1~").press("!");
    assert_received(&stage, "\x1b[200~safe\r\x1cq[201~\x1b[201~!");
}

#[test]
fn the_mouse_and_the_focus_reach_a_lead_that_asks() {
    let stage = recorder(r"\033[?1003h\033[?1006h\033[?1004h");
    let crew = start(&stage);
    assert!(crew.modes().contains(TermMode::MOUSE_MOTION | TermMode::SGR_MOUSE | TermMode::FOCUS_IN_OUT));
    // Over the sidebar, only a drag that began in the pane is the lead's.
    crew.press("\x1b[<35;160;9M\x1b[<0;5;3M\x1b[<32;160;9M\x1b[<0;160;9m\x1b[<2;160;9M\x1b[<2;160;9m");
    crew.press("\x1b[<64;5;3M\x1b[O\x1b[I");
    let edge = pane_of(&stage).width;
    assert_received(&stage, &format!("\x1b[<0;5;2M\x1b[<32;{edge};8M\x1b[<0;{edge};8m\x1b[<64;5;2M\x1b[O\x1b[I"));
}

#[test]
fn otherwise_the_wheel_scrolls_back_and_a_drag_copies() {
    let stage = with_stand_in("echo first words; seq 48; printf ready; exec cat");
    let crew = start(&stage);
    assert!(!crew.see("ready").text().contains("first words"));
    crew.press("\x1b[<64;5;5M").see("first words");
    crew.press("\x1b[<0;1;2M\x1b[<32;5;2M\x1b[<0;5;2m").until_written("\x1b]52;c;Zmlyc3Q=");
    crew.press("!").see("ready!").see_no("first words");
}

#[test]
fn a_click_beside_the_pane_leaves_it_and_a_click_on_it_returns() {
    let mut stage = recorder("");
    // Too low for the help, so that there is something for the wheel to scroll.
    stage.terminal.size = (170, 24);
    let crew = start(&stage);
    crew.see("◌ lead").press("\x1b[<0;140;3M\x1b[<0;140;3m").see_no("Ctrl+\\ dashboard");
    crew.press("?").see("To the dashboard or the oldest request").press("\x1b[<65;9;20M".repeat(2));
    crew.see_no("To the dashboard or the oldest request").see("Requests").press(ESC).see_no("Requests");
    crew.press("\x1b[<0;9;9M\x1b[<0;9;9m").press("typed");
    assert_received(&stage, "typed");
}

#[test]
fn the_lead_hears_the_real_background_and_when_it_changes() {
    let mut stage = recorder(r"\033[?2031h\033]11;?\007");
    stage.terminal.background = [0xfd, 0xf6, 0xe3];
    let (crew, background) = (start(&stage), "\x1b]11;rgb:fdfd/f6f6/e3e3\x07");
    assert_received(&stage, background);
    crew.press("\x1b[?997;1n");
    assert_received(&stage, &format!("{background}\x1b[?997;1n"));
}

#[test]
fn mouse_capture_can_be_turned_off() {
    let stage = recorder(r"\033[?1003h\033[?1006h");
    stage.configure("mouse = false");
    assert!(!start(&stage).modes().intersects(TermMode::MOUSE_MODE));
}

#[test]
fn title_bell_clipboard_notifications_links_and_cursor_reach_the_terminal() {
    let stage = recorder(concat!(
        r"\033]0;✳ Fix it\007\033]52;c;aGk=\007\033]777;notify;Claude;done\033\\\033]9;4;0;\033\\",
        r"\033]8;;https://example.com\033\\link\033]8;;\033\\\033[6 q\033[3;1H\007",
    ));
    let crew = start(&stage);
    crew.until_written("\x1b]0;shop · ✳ Fix it\x07").until_written("\x1b]52;c;aGk=");
    crew.until_written("\x1b]777;notify;Claude;done\x1b\\\x1b]9;4;0;\x1b\\\x07");
    assert_eq!(crew.cursor(), (5, 3));
    let screen = crew.screen();
    assert_eq!(screen.term.cursor_style().shape, CursorShape::Beam);
    let cells = screen.term.grid().display_iter();
    let linked = cells.filter(|cell| cell.hyperlink().is_some_and(|link| link.uri() == "https://example.com"));
    assert_eq!(linked.map(|cell| cell.c).collect::<String>(), "link");
}

#[test]
fn emoji_do_not_shift_the_sidebar_in_a_terminal_that_measures_them_otherwise() {
    let stage = with_stand_in(
        "echo ready; read go; for row in $(seq 20); do echo '👨‍👩‍👧‍👦 ❤️ 🇧🇷 👍🏽 語|'; done; echo drawn; exec cat",
    );
    let crew = start(&stage);
    let sidebar = Layout::new(stage.terminal.size.into(), false).sidebar;
    let border = Rect { width: 1, ..sidebar };
    let before = crew.styled(border);
    crew.press("\r").see("drawn");
    assert_eq!(crew.styled(border), before);
    assert!(crew.styled(Rect::new(14, 3, 1, 20)).iter().all(|cell| cell.ends_with('|')));
}

#[test]
fn the_lead_hears_of_each_new_size() {
    let stage = with_stand_in("trap 'echo size $(stty size).' WINCH; echo ready; while :; do sleep 0.05; done");
    let crew = start(&stage);
    crew.press(TOGGLE).press("z").see("size 50 170.");
    crew.resize((90, 30));
    crew.see("size 30 90.").press(TOGGLE).press("z").see("size 27 90.");
    crew.resize((2, 1));
    crew.resize((100, 40));
    crew.see("size 37 100.");
}

#[test]
fn claude_code_sees_a_light_terminal_and_a_zoomed_pane_shows_an_escalation() {
    const LIGHT_PROMPT_BACKGROUND: &str = "48;2;240;240;240";
    let mut stage = Stage::new(json!({
        "lead": [on("start", [subagent("helper")])],
        "helper": [after("zoomed", [bash("touch made")])],
    }));
    stage.terminal.background = [0xff; 3];
    stage.write_home(".claude/settings.json", r#"{ "theme": "auto" }"#);
    let crew = stage.start(&[]);
    crew.say("start").until_written(LIGHT_PROMPT_BACKGROUND);

    let full_width_rule = "─".repeat(stage.terminal.size.0.into());
    crew.press(TOGGLE).press("z").see(&full_width_rule).see_no("teams on");
    stage.model.open("zoomed");
    crew.see("! helper asks to run touch made").press(TOGGLE).answer("$ touch made", "y");
    stage.until_file("made");
    crew.see_no("asks to run").see(&full_width_rule);
}
