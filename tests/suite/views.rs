//! Each view as text, wide and at 80x24, fed from the recorded runs in `fixtures`.

use chrono::TimeDelta;
use crew::base::terminal::Traits;
use crew::base::terminal::input::Parser;
use crew::model::scene::Reach;
use crew::model::{AgentId, Ask, Detail, Event, Fact, Form, Sighting, TaskChange, TaskFields, ToolCall};
use crew::tui::app::{App, Keymap, RunMode};
use crew::tui::theme::Theme;
use crew::worktree::objects::Shelf;
use crew::worktree::picture;
use crew::worktree::review::Reviewer;
use ratatui::prelude::*;

use crate::stage::fixture;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Empty,
    /// Both developers are at work, and one waits for a permission.
    Asking,
    /// Both tasks have passed, the second after a fix.
    Proved,
    End,
    /// The end of another run, in which crew has proved both tasks itself.
    ProvedByCrew,
    /// As `Asking`, with thirty more agents, and tasks and mail for each.
    Crowded,
}

fn events(moment: Moment) -> Vec<Event> {
    let mut events = Vec::new();
    let journal = if moment == Moment::ProvedByCrew { "journal-with-proofs.jsonl" } else { "journal-v1.jsonl" };
    crew::run::journal::read(&fixture(journal), |event| events.push(event)).unwrap();
    let end = match moment {
        Moment::Empty => Some(1),
        Moment::Asking | Moment::Crowded => events.iter().position(|event| matches!(event.fact, Fact::Settled { .. })),
        Moment::Proved => events
            .iter()
            .position(|event| matches!(&event.fact, Fact::Requested { text } if text.starts_with("verify"))),
        Moment::End | Moment::ProvedByCrew => None,
    };
    events.truncate(end.unwrap_or(events.len()));
    if moment == Moment::Crowded {
        let crowd: Vec<Event> = (3..33).flat_map(|nth| extra_developer(&events, nth)).collect();
        events.extend(crowd);
    }
    events
}

/// The back-end developer's part of the run again, as someone else with a long name.
fn extra_developer(events: &[Event], nth: usize) -> Vec<Event> {
    let team: crew::evidence::WeighedTeam = events.iter().cloned().collect();
    let (original, name) = (team.agents().nth(1).unwrap().id.to_string(), format!("migrate-billing-module-{nth}"));
    let lines =
        events.iter().map(|event| serde_json::to_string(event).unwrap()).filter(|line| line.contains(&original));
    let renamed = lines.map(|line| {
        let line = line
            .replace(&original, &name)
            .replace("crew:dev-backend", &name)
            .replace("api/orders.js", &format!("api/請求/part{nth}.js"));
        line.replace("\"msg_", &format!("\"msg{nth}_")).replace("\"toolu_", &format!("\"toolu{nth}_"))
    });
    let subject = Some(format!("T{nth} Move invoice table {nth} to the new schema without downtime"));
    let task = TaskChange::Filed(TaskFields { subject, owner: Some(name.clone()), ..TaskFields::default() });
    let text = format!("Table {nth} is moved. ").repeat(nth / 3);
    let others = [
        Fact::Task { id: nth.to_string(), change: task },
        Fact::Mail {
            from: name.clone(),
            to: AgentId::lead().to_string(),
            text,
            sighting: Sighting::Sent,
            id: name.clone(),
        },
    ];
    renamed.map(|line| serde_json::from_str(&line).unwrap()).chain(others.map(|fact| fact.at(team.latest()))).collect()
}

pub fn app(moment: Moment, theme: &str, size: (u16, u16)) -> App {
    let team: crew::evidence::WeighedTeam = events(moment).into_iter().collect();
    let mut app = App::new(
        RunMode::Host,
        Theme::built_in(theme),
        Keymap::default(),
        size.into(),
        team.latest() + TimeDelta::seconds(3),
    );
    (app.scene.team, app.scene.reach, app.selection.focus) =
        (team, Reach { hooks: true, bridge: true, mailboxes: None }, crew::tui::app::Focus::Roster);
    app
}

fn draw(app: &mut App) -> Buffer {
    // The first answer brings the list, and the second the diff of the file that is selected in it.
    for _ in 0..2 {
        if let Some(query) = app.review_query() {
            Reviewer::default().answer(&app.scene.team.clone(), &Shelf::default(), &query, &|| true, |finding| {
                app.take_review_answer(finding)
            });
        }
    }
    let mut screen = Buffer::empty(app.size.into());
    let drawn = crew::tui::ui::draw(app, None, &mut screen);
    app.take_measurements(drawn.measured);
    screen
}

fn press(app: &mut App, keys: &str) {
    for input in Parser::default().feed(keys.as_bytes()) {
        app.input(input);
        draw(app);
    }
}

/// The screen after these keys, with its pictures loaded.
pub fn screen(mut app: App, keys: &str) -> Buffer {
    press(&mut app, keys);
    app.now += TimeDelta::seconds(1);
    for (name, room) in app.measured().pictures.clone() {
        let bytes = std::fs::read(fixture("demo/pictures").join(&name)).unwrap();
        app.pictures.insert((name, room), Ok(picture::prepare(&bytes, room, 1, &Traits::default()).unwrap()));
    }
    draw(&mut app)
}

fn text(screen: &Buffer) -> String {
    let row = |row: Rect| {
        row.positions().map(|position| screen[position].symbol()).collect::<String>().replace(['▀', '▄'], " ")
    };
    screen.area.rows().map(|each| format!("{}\n", row(each).trim_end())).collect()
}

pub const SCREENS: [(&str, Moment, &str); 15] = [
    ("lead", Moment::Asking, "1"),
    ("agents", Moment::Asking, "2j"),
    ("tasks", Moment::Proved, "3J"),
    ("mail", Moment::Proved, "4"),
    ("evidence", Moment::Proved, "5J"),
    ("proof", Moment::ProvedByCrew, "5J"),
    ("sprint", Moment::End, "5"),
    ("changes", Moment::Proved, "6J"),
    ("usage", Moment::Proved, "7"),
    ("history", Moment::Proved, "jj\r/endofday\r"),
    ("escalation", Moment::Asking, "2e"),
    ("message", Moment::Asking, "2jmuse ISO dates"),
    ("help", Moment::Empty, "?"),
    ("empty", Moment::Empty, "5"),
    ("crowded", Moment::Crowded, "2\x1b[F"),
];

#[test]
fn each_view_wide_and_small() {
    for (name, moment, keys) in SCREENS {
        let [wide, small] = [(140, 40), (80, 24)].map(|size| text(&screen(app(moment, "default", size), keys)));
        insta::assert_snapshot!(name, format!("{wide}\n{small}"));
    }
}

#[test]
fn an_agent_that_has_gone_quiet_says_for_how_long_and_in_what() {
    let mut app = app(Moment::Asking, "default", (200, 30));
    app.now += TimeDelta::minutes(5);
    assert!(text(&screen(app, "1")).contains("quiet 5m · thinking"));
}

#[test]
fn whoever_needs_the_user_stays_in_view_in_a_crowd() {
    for size in [(80, 24), (140, 24)] {
        assert!(
            text(&screen(app(Moment::Crowded, "default", size), "4")).matches("! dev-frontend").count() == 2,
            "{size:?}"
        );
    }
}

#[test]
fn rate_limits_from_the_bridge_show_with_how_far_they_moved() {
    let mut app = app(Moment::Proved, "default", (140, 40));
    let mut bridge = crew::claude::bridge::BridgeDecoder::new(Default::default(), Default::default(), "launch");
    for (later, percent) in [(1, 10.0), (2, 12.5)] {
        let limits = [("five_hour", percent), ("seven_day", 3.0)]
            .map(|(kind, used)| serde_json::json!({ "kind": kind, "percentUsed": used }));
        let at = app.scene.team.latest().timestamp_millis() + later;
        let figures = serde_json::json!({ "kind": "figures", "at": at, "epoch": "0", "session": "s", "limits": limits, "agents": [] });
        let Some(crew::claude::bridge::BridgeNews::Events(events)) = bridge.decode(&figures.to_string()) else {
            panic!("unread")
        };
        events.iter().for_each(|event| app.scene.team.apply(event));
    }
    let shown = text(&screen(app, "7"));
    assert!(
        shown.contains("5h 12%") && shown.contains("this run used 2.5%") && shown.contains("week limit"),
        "{shown}"
    );
}

#[test]
fn no_window_is_too_small_to_draw_in() {
    for (name, moment, keys) in SCREENS.into_iter().filter(|(_, moment, _)| *moment != Moment::Crowded) {
        for size in [(0, 0), (1, 1), (3, 40), (130, 2), (130, 5), (30, 6), (45, 14)] {
            assert!(!text(&screen(app(moment, "default", size), keys)).contains("Can't"), "{name} at {size:?}");
        }
    }
}

#[test]
fn ascii_and_no_color_leave_none_behind() {
    for (name, moment, keys) in SCREENS.into_iter().filter(|(_, moment, _)| *moment != Moment::Crowded) {
        let mut app = app(moment, "default", (140, 40));
        app.theme = Theme { ascii: true, ..Theme::colorless() };
        let screen = screen(app, keys);
        let is_picture = |cell: &&ratatui::buffer::Cell| matches!(cell.bg, Color::Rgb(..));
        let odd = screen
            .content
            .iter()
            .filter(|cell| !is_picture(cell))
            .find(|cell| !cell.symbol().is_ascii() || (cell.fg, cell.bg) != Default::default());
        assert_eq!(odd, None, "{name}");
    }
}

fn asked(ask: Ask) -> App {
    let mut app = app(Moment::Empty, "default", (80, 24));
    app.scene.team.apply(&Fact::Asked { id: "1".into(), agent: AgentId::lead(), call: None, ask }.at(app.now));
    app.scene.team.derive();
    app
}

#[test]
fn a_rule_that_is_on_offer_comes_into_view_however_long_the_command() {
    let command = "make\n".repeat(30);
    let (call, grants) = (ToolCall { tool: "Bash".into(), subject: command.clone() }, vec![format!("Bash({command})")]);
    let detail = Detail::new(Form::Command, String::new(), command);
    let mut app = asked(Ask::Permission { call, detail, grants });
    press(&mut app, "e");
    app.now += TimeDelta::seconds(1);
    press(&mut app, "\x1b[6~\x1b[6~");
    assert!(text(&screen(app, "a")).contains("› 1 Bash(make"));
}

#[test]
fn a_plan_hides_none_of_its_words() {
    let markdown = "1. [a](http://10.0.0.1 \"one\")\n\n[x]: # (two)\n\n```sh three\nls\n```\n\n| h |\n|---|\n| c | four |\n\n<!-- five -->\n\n[y]: six";
    let shown = text(&screen(asked(Ask::Plan { markdown: markdown.into() }), "e"));
    assert!(
        ["10.0.0.1", "one", "two", "three", "four", "five", "six"].iter().all(|word| shown.contains(word)),
        "{shown}"
    );
}
