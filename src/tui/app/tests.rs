use super::*;
use crate::base::terminal::input::Parser;
use crate::model::{Answer, Ask, Detail, Fact, Form, Settlement, ToolCall, Turn};

const TOGGLE: &str = "\x1c";
/// In milliseconds a key.
const PACES: [i64; 7] = [80, 250, 400, 600, 1_000, 1_500, 1_900];

fn asking(forms: &[Form]) -> App {
    let mut app = App::new(RunMode::Host, Theme::default(), Keymap::default(), Size::new(120, 30), Time::default());
    let requests = forms.iter().zip(1..).map(|(form, nth)| {
        let call = ToolCall { tool: "Bash".into(), subject: "rm -r build".into() };
        let ask = Ask::Permission {
            call,
            detail: Detail::new(*form, String::new(), String::new()),
            grants: vec!["all".into()],
        };
        Fact::Asked { id: nth.to_string().into(), agent: "dev".into(), call: None, ask }
            .at(app.now + TimeDelta::microseconds(nth))
    });
    app.scene.team =
        [Fact::Launched { project: "/shop".into(), teams: true }.at(app.now)].into_iter().chain(requests).collect();
    app.refresh();
    app
}

/// Types with this many milliseconds after each key, settles requests as the supervisor would, and returns the effects.
fn type_at(app: &mut App, pace: i64, keys: &str) -> Vec<Effect> {
    let mut all = Vec::new();
    for input in Parser::default().feed(keys.as_bytes()) {
        let mut effects = app.input(input);
        for wait in [0, pace] {
            app.take_measurements(all_of_it());
            app.now += TimeDelta::milliseconds(wait);
            effects.extend(app.refresh());
            for effect in effects.drain(..) {
                if let Effect::Order(Order::Answer { id, answer, .. }) = effect.clone() {
                    app.scene.team.apply(&Fact::Settled { id, settlement: Settlement::User(answer) }.at(app.now));
                    app.scene.team.derive();
                    app.refresh();
                    app.take_measurements(all_of_it());
                }
                all.push(effect);
            }
        }
    }
    all
}

fn all_of_it() -> Measured {
    Measured { in_view: Some((0, 0)..(usize::MAX, 0)), ..Measured::default() }
}

fn answers(effects: Vec<Effect>) -> Vec<(String, Answer)> {
    let answer = |effect| {
        if let Effect::Order(Order::Answer { id, answer, .. }) = effect { Some((id.to_string(), answer)) } else { None }
    };
    effects.into_iter().filter_map(answer).collect()
}

#[test]
fn no_sentence_approves_wherever_it_is_typed() {
    for sentence in [
        "yes, go ahead\r",
        "you may try any way\r",
        "add a day\r",
        "ay yay\r",
        "okay\r",
        "hey\r",
        "hold on\r",
        "y\x7f",
        "1y2y\r",
        "yyyy-mm\r",
        "y2k bug\r",
        "you must not",
        "they\r",
        "not today\r",
        "1 day\r",
    ] {
        for (opening, pace) in ["", TOGGLE, "\x1c\x1b[27u"].into_iter().flat_map(|keys| PACES.map(|pace| (keys, pace)))
        {
            let mut app = asking(&[Form::Command; 2]);
            type_at(&mut app, 1_000, opening);
            let mut given = answers(type_at(&mut app, pace, sentence));
            app.now += TimeDelta::minutes(1);
            given.extend(answers(app.refresh()));
            assert!(
                given
                    .iter()
                    .all(|(_, answer)| !matches!(answer, Answer::Allow | Answer::Remember(_) | Answer::HandOver)),
                "{sentence:?} at {pace} ms a key gave {given:?}"
            );
        }
    }
}

#[test]
fn a_request_is_deaf_when_it_appears_and_when_it_replaces_another() {
    let mut app = asking(&[Form::Command; 2]);
    assert_eq!(answers(type_at(&mut app, 400, "\x1cy")), []);
    app.now += TimeDelta::seconds(1);
    assert_eq!(answers(type_at(&mut app, 30, &"y".repeat(100))), []);
    assert_eq!(answers(type_at(&mut app, 400, "y\r")), [("1".into(), Answer::Allow)]);
    app.now += TimeDelta::seconds(1);
    assert_eq!(answers(type_at(&mut app, 2_000, "y")), [("2".into(), Answer::Allow)]);
}

#[test]
fn a_request_that_was_never_drawn_takes_no_answer() {
    let mut app = asking(&[Form::Command]);
    for input in Parser::default().feed(b"\x1cyy") {
        app.now += TimeDelta::seconds(1);
        assert_eq!(answers([app.input(input), app.refresh()].concat()), []);
    }
}

#[test]
fn no_sentence_saves_a_rule_once_it_is_on_offer() {
    for (typed, given) in [("yes, but\r", None), ("1 more thing\r", None), ("y\r", Some(Answer::Remember(0)))] {
        let mut app = asking(&[Form::Command]);
        type_at(&mut app, 1_000, "\x1ca");
        let answers = answers(type_at(&mut app, 80, typed)).into_iter().map(|(_, answer)| answer);
        assert_eq!(answers.into_iter().find(|answer| !matches!(answer, Answer::Deny { .. })), given);
    }
}

#[test]
fn neither_a_paste_nor_a_key_approves_what_is_too_large_to_show() {
    assert_eq!(answers(type_at(&mut asking(&[Form::Command]), 1_000, "\x1c\x1b[200~y\x1b[201~")), []);
    assert_eq!(answers(type_at(&mut asking(&[Form::Clipped]), 1_000, "\x1cyay")), []);
}

#[test]
fn after_the_last_answer_focus_returns_and_a_bounced_key_goes_nowhere() {
    let mut app = asking(&[Form::Command]);
    type_at(&mut app, 1_000, TOGGLE);
    assert_eq!(type_at(&mut app, 50, "yyy\r").len(), 1);
    assert!(app.is_in_pane() && matches!(type_at(&mut app, 50, "h")[..], [Effect::ToLead(_)]));
}

#[test]
fn a_reason_being_typed_stays_with_its_request_when_that_goes_away() {
    let mut app = asking(&[Form::Command; 2]);
    type_at(&mut app, 1_000, "\x1cn");
    app.scene.team.apply(&Fact::Settled { id: "1".into(), settlement: Settlement::Lapsed }.at(app.now));
    app.scene.team.derive();
    assert_eq!(answers(type_at(&mut app, 600, "why\r")), [("1".into(), Answer::Deny { reason: "why".into() })]);
}

#[test]
fn a_stop_takes_the_same_key_twice_running() {
    let mut app = asking(&[]);
    assert_eq!(type_at(&mut app, 100, "\x1cx2x2X"), []);
    assert_eq!(type_at(&mut app, 100, "xx"), [Effect::Order(Order::Stop(AgentId::lead()))]);
}

#[test]
fn the_clock_stops_when_the_run_ends_whatever_is_read_later() {
    let mut app = asking(&[]);
    let end = app.now + TimeDelta::seconds(5);
    app.now += TimeDelta::hours(1);
    assert_eq!(app.clock(), app.now);

    app.scene.team.apply(&Fact::Ended.at(end));
    app.scene.team.apply(&Fact::Turn { agent: "dev".into(), turn: Turn::Ended }.at(app.now));
    assert_eq!(app.clock(), end);
}

#[test]
fn a_key_that_a_config_has_taken_stays_taken_when_a_new_action_wants_it() {
    let (keymap, faults) = Keymap::with(toml::from_str("stop = 'd'").unwrap());
    assert_eq!(
        (faults, keymap.key_for(Action::Stop), keymap.key_for(Action::Detach)),
        (vec![], Some("d".into()), None)
    );
}
