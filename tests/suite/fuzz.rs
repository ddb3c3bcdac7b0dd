//! Feeds damaged input to each parser, and what comes out to the model, the supervisor and every view.
//!
//! `CREW_FUZZ_SEEDS=0..100000 cargo test --test suite fuzz` runs other seeds than the suite's few.

mod mutator;

use std::cell::Cell;
use std::fs;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Once;

use crew::base::files::{TailedLine, files_below};
use crew::base::terminal::input::Parser;
use crew::claude::follower::{Follower, Instruction, LeadProcess, LeadSession};
use crew::claude::transcript::{self, Extent};
use crew::claude::{Aliases, Home, Prices, bridge, hooks};
use crew::evidence::WeighedTeam;
use crew::model::{Event, Fact, Time};
use crew::policy::exchange::Ticket;
use crew::policy::supervisor::{Step, Supervision, Supervisor};
use crew::run::journal::Run;
use crew::tui::app::{App, Keymap, RunMode};
use crew::tui::theme::Theme;
use mutator::Mutator;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use serde_json::{Value, json};

use crate::stage::rows::command_hook;
use crate::stage::{CREW, Stage, fixture};

thread_local! {
    /// crew contains its own panics, so they are counted as they happen.
    static PANICS: Cell<usize> = const { Cell::new(0) };
}

fn count_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            print(panic);
        }));
    });
}

fn for_each_seed(quick: u64, case: impl Fn(&mut Mutator)) {
    let range = |text: String| text.split_once("..").map(|(first, end)| first.parse().unwrap()..end.parse().unwrap());
    let mut seeds: Range<u64> = std::env::var("CREW_FUZZ_SEEDS").ok().and_then(range).unwrap_or(0..quick);
    count_panics();
    let failed =
        seeds.find(|seed| crew::base::fault::contain(|| case(&mut Mutator(*seed))).is_err() || PANICS.get() > 0);
    assert_eq!(failed, None, "this seed fails");
}

fn samples(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(fixture("transcripts").join(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn launch() -> Event {
    Fact::Launched { project: "/shop".into(), teams: true }.at("2026-03-01T09:59:00Z".parse().unwrap())
}

fn header() -> Value {
    json!({ "format": 1, "project": "/shop", "started": now(), "keep": true })
}

fn now() -> Time {
    "2026-03-01T10:01:00Z".parse().unwrap()
}

/// Prints the team as `crew status` does, and draws each view, an agent's history and a request.
fn show(events: Vec<Event>, mutator: &mut Mutator) {
    let size = *mutator.pick(&[(120, 30), (80, 24), (41, 9), (3, 3)].map(|(width, height)| Size::new(width, height)));
    let mut app = App::new(RunMode::Watch, Theme::default(), Keymap::default(), size, now());
    app.scene.team = [launch()].into_iter().chain(events).collect();
    serde_json::to_string(&crew::cli::Status::of(&app.scene.team)).unwrap();
    for keys in ["1", "2j", "\r", "3", "4f", "5", "6", "7", "!", "1e", "\t"] {
        Parser::default().feed(keys.as_bytes()).into_iter().for_each(|input| drop(app.input(input)));
        app.refresh();
        let mut buffer = Buffer::empty(size.into());
        app.take_measurements(crew::tui::ui::draw(&app, None, &mut buffer).measured);
        app.next_deadline();
        let screen: String = buffer.content.iter().map(|cell| cell.symbol()).collect();
        assert!(!screen.contains(char::is_control), "{screen:?}");
    }
}

fn transcribed(file: &str, extent: Extent, rows: &[Vec<u8>]) -> Vec<Event> {
    let mut decoder =
        transcript::TranscriptDecoder::new(Path::new(file), extent, Aliases::default(), Prices::default());
    let mut events = Vec::new();
    rows.iter().for_each(|row| decoder.decode(TailedLine::Whole(row), &mut events));
    events
}

/// Runs the hooks past the supervisor and its rules, as the loop does.
fn hooked(payloads: &[Vec<u8>]) -> Vec<Event> {
    let (decoder, mut team, mut events) =
        (hooks::HookDecoder::default(), WeighedTeam::from_iter([launch()]), Vec::new());
    let mut supervisor =
        Supervisor::new("fuzz", Supervision { workflows: Some(Default::default()), ..Supervision::default() });
    for (payload, nth) in payloads.iter().filter_map(|payload| serde_json::from_slice(payload).ok()).zip(0..) {
        let at = now() - chrono::TimeDelta::seconds(50 - nth);
        let mut learn = |team: &mut WeighedTeam, news: Vec<Event>| {
            news.iter().for_each(|event| team.apply(event));
            team.derive();
            events.extend(news);
        };
        let heard = decoder.decode(at, 1, &payload);
        learn(&mut team, heard.events);
        supervisor.hook(&team, Ticket(nth as u64), at, heard.moment);
        while let steps = supervisor.review(&team, team.latest())
            && !steps.is_empty()
        {
            let recorded = |step| if let Step::Record(fact) = step { Some(fact.at(at)) } else { None };
            learn(&mut team, steps.into_iter().filter_map(recorded).collect());
        }
    }
    events
}

fn bridged(lines: &[Vec<u8>]) -> Vec<Event> {
    let mut decoder = bridge::BridgeDecoder::new(Aliases::default(), Prices::default(), "fuzz");
    let heard = lines.iter().filter_map(|line| decoder.decode(&String::from_utf8_lossy(line)));
    heard.flat_map(|heard| if let bridge::BridgeNews::Events(events) = heard { events } else { Vec::new() }).collect()
}

/// The workflows' files and QA's replies, each with its path in a project.
fn documents() -> Vec<(PathBuf, String)> {
    let (root, mut documents) = (fixture("workflow"), Vec::new());
    for file in files_below(&root).iter().filter(|file| file.extension().is_some_and(|ending| ending == "md")) {
        let below_its_project: PathBuf = file.strip_prefix(&root).unwrap().iter().skip(1).collect();
        documents.push((Path::new("/shop").join(below_its_project), fs::read_to_string(file).unwrap()));
    }
    documents
}

#[test]
fn transcripts() {
    let rows = samples("rows.jsonl");
    for_each_seed(60, |mutator| {
        let mut events = transcribed("s1.jsonl", Extent::Everything, &mutator.rows(&rows));
        let extent = *mutator.pick(&[Extent::Everything, Extent::Usage]);
        events.extend(transcribed("agent-aann-0123456789abcdef.jsonl", extent, &mutator.rows(&rows)));
        show(events, mutator);
    });
}

#[test]
fn hook_payloads_and_the_bridges_lines() {
    let (payloads, lines) = (samples("hooks.jsonl"), samples("bridge.jsonl"));
    for_each_seed(60, |mutator| {
        show([hooked(&mutator.rows(&payloads)), bridged(&mutator.rows(&lines))].concat(), mutator);
    });
}

#[test]
fn reports_and_workflow_files() {
    let documents = documents();
    for_each_seed(60, |mutator| {
        let mut events = Vec::new();
        for second in 0..12 {
            let ((path, text), at) = (mutator.pick(&documents), now() - chrono::TimeDelta::seconds(second));
            events.push(Fact::Document { path: path.clone(), text: Some(mutator.text(text)) }.at(at));
            events.push(Fact::Reported { agent: "qa".into(), text: mutator.text(text) }.at(at));
        }
        show(events, mutator);
    });
}

#[test]
fn journals() {
    let intact = |name| samples(name).iter().map(|row| row.to_string().into_bytes()).collect::<Vec<_>>();
    let recorded = [
        vec![launch()],
        transcribed("s1.jsonl", Extent::Everything, &intact("rows.jsonl")),
        hooked(&intact("hooks.jsonl")),
        bridged(&intact("bridge.jsonl")),
    ];
    let rows: Vec<Value> = recorded.iter().flatten().map(|event| json!(event)).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = Run { id: "fuzz".into(), journal: file.path().into() };
    for_each_seed(60, |mutator| {
        fs::write(file.path(), [vec![mutator.row(&header())], mutator.rows(&rows)].concat().join(&b'\n')).unwrap();
        let mut events = Vec::new();
        if run.read(|event| events.push(event)).is_ok() {
            show(events, mutator);
        }
    });
}

#[test]
fn the_last_time_that_can_be_written_overflows_nothing() {
    let last = "+262142-12-31T23:59:59.999999999Z";
    let row = json!({ "type": "user", "timestamp": last, "message": { "content": "hello" } }).to_string().into_bytes();
    assert!(!transcribed("s1.jsonl", Extent::Everything, &[row.clone(), row]).is_empty());

    let (file, header) = (tempfile::NamedTempFile::new().unwrap(), header());
    fs::write(file.path(), format!("{header}\n{}\n", json!({ "at": last, "fact": launch().fact }))).unwrap();
    assert!(Run { id: "fuzz".into(), journal: file.path().into() }.team().is_ok());
}

#[test]
fn session_team_and_task_files() {
    const FILES: [&str; 5] = [
        "sessions/1.json",
        "teams/shop/config.json",
        "teams/shop/inboxes/ann.json",
        "tasks/s1/1.json",
        "s1/subagents/agent-a2.meta.json",
    ];
    let (contents, folder) = (samples("team-files.jsonl"), tempfile::tempdir().unwrap());
    for_each_seed(30, |mutator| {
        for (path, content) in FILES.map(|name| folder.path().join(name)).iter().zip(&contents) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, mutator.row(content)).unwrap();
        }
        let (home, mut events) = (Home::at(folder.path()), Vec::new());
        let (follower, orders) = Follower::new(home, LeadProcess::Exactly(1), Aliases::default(), Prices::default());
        orders.send(Instruction::Follow(LeadSession {
            session: "s1".into(),
            transcript: folder.path().join("s1.jsonl"),
        }));
        orders.send(Instruction::Finish);
        follower.run(|found| {
            events.extend(found.events);
            true
        });
        show(events, mutator);
    });
}

#[test]
fn socket_messages() {
    let stage = Stage::without_claude("shop");
    let (_crew, claude) = stage.start_stand_in(CREW);
    let payload = command_hook("PostToolUse", "ann", "c1", "make");
    for_each_seed(300, |mutator| {
        let body = mutator.row(&payload);
        let header = mutator.pick(&[format!("hook 1 {}\n", body.len()), "bridge\n".into()]).clone();
        let header = if mutator.one_in(2) { mutator.text(&header) } else { header };
        // crew may hang up at any point, but it must hang up.
        let mut stream = claude.connect();
        let _ = stream.write_all(&[header.as_bytes(), &body].concat());
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let ending = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_ne!(ending, Err(std::io::ErrorKind::WouldBlock));
    });
    claude.acknowledged(&payload);
    assert!(stage.status()["agents"].is_array());
}
