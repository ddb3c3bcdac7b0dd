//! Large teams and long runs.

use std::fs;
use std::time::Duration;

use chrono::Utc;
use crew::run::journal::Store;
use crew::tui::app::{App, Keymap, RunMode, VIEWS};
use crew::tui::theme::Theme;
use ratatui::buffer::Buffer;
use serde_json::json;

use crate::figures::{Samples, figure, in_turns, milliseconds, target};
use crate::history::{Transcript, cost_of};
use crate::lead::{self, DONE};
use crate::process::{bytes_read, peak_megabytes, resident_megabytes, server};
use crate::stage::rows::command_hook;
use crate::stage::stand_in::StandIn;
use crate::stage::{Stage, crew_program};
use crate::tty::{SIZE, Tty};

const STATE: &str = ".local/state/crew";

fn await_steps(crew: &mut Tty, steps: usize, meanwhile: impl FnMut(&mut Tty)) {
    crew.await_text(|text| text.contains(&cost_of(steps)) && !text.contains("reading history"), meanwhile);
}

fn pause(crew: &mut Tty) {
    crew.read_for(Duration::from_millis(2));
}

pub fn large_team() {
    let teams = [10, 100].map(LargeTeam::new);
    let [tenth, whole] = in_turns(5, |nth| teams[nth].open().reading).map(|samples| samples.median());
    for (team, reading) in teams.into_iter().zip([tenth, whole]) {
        team.report(reading);
    }
    target("time to read ten times the history", whole / tenth, "times", 11.0);
}

/// Each agent has 10 tasks, 100 messages and 10 MB.
struct LargeTeam {
    stage: Stage,
    transcripts: Vec<Transcript>,
    bytes: usize,
}

/// A crew that has read all of a team's history, and the times that it took.
struct Opened {
    crew: Tty,
    first_frame: f64,
    reading: f64,
    echoes: Samples,
}

impl LargeTeam {
    const STEPS_EACH: usize = 900;

    fn new(agents: usize) -> Self {
        let stage = lead::stage();
        let mut transcripts: Vec<_> = (0..agents).map(|nth| Transcript::of_the_past(&stage, nth)).collect();
        let bytes = transcripts.iter_mut().map(|each| each.extend(Self::STEPS_EACH, |step| step % 9 == 0)).sum();
        for id in 1..=agents * 10 {
            let task = json!({ "subject": format!("T{id} Mend part {id}"), "status": "pending", "owner": "ann" });
            stage.write(stage.task_file(id), task.to_string());
        }
        Self { stage, transcripts, bytes }
    }

    fn open(&self) -> Opened {
        let stage = &self.stage;
        // With an earlier journal there, crew would resume from it.
        let _ = fs::remove_dir_all(stage.home.join(STATE));
        let mut started = None;
        let first_frame = milliseconds(|| started.insert(Tty::start(&stage.command(crew_program()))).await_char(DONE));
        let (mut crew, mut echoes) = (started.unwrap(), Samples::default());
        let reading = milliseconds(|| {
            StandIn::attach(stage);
            await_steps(&mut crew, self.transcripts.len() * Self::STEPS_EACH, |crew| echoes.add(crew.echo()));
        });
        Opened { crew, first_frame, reading, echoes }
    }

    fn report(mut self, median_reading: f64) {
        let agents = self.transcripts.len();
        println!("  {agents} agents, {} tasks, {} messages, {} MB", agents * 10, agents * 100, self.bytes / 1_000_000);
        let Opened { mut crew, first_frame, echoes, .. } = self.open();
        figure("  the lead's first frame", first_frame, "ms");
        figure("  all history read, median", median_reading, "ms");
        figure("  key to echo meanwhile, p99", echoes.percentile(99), "ms");
        figure("  key to echo afterwards, median", (0..200).map(|_| crew.echo()).collect::<Samples>().median(), "ms");

        let server = server(&self.stage);
        let before = bytes_read(server);
        let added = self.transcripts[0].extend(1, |_| false);
        await_steps(&mut crew, agents * Self::STEPS_EACH + 1, pause);
        figure("  bytes read for each byte then added", (bytes_read(server) - before) / added as f64, "times");
        target("  resident, at its peak", peak_megabytes(server), "MB", 120.0);
        drop(crew);
        if crate::builds::is_this_build() {
            time_frames(&self.stage, agents);
        }
    }
}

/// Draws each view of the run that has just ended.
fn time_frames(stage: &Stage, agents: usize) {
    let mut app = App::new(RunMode::Watch, Theme::default(), Keymap::default(), SIZE, Utc::now());
    app.scene.team = Store::new(&stage.home.join(STATE)).runs()[0].team().unwrap();
    assert_eq!(
        (app.scene.team.tasks.iter().count(), app.scene.team.mail.everything().len()),
        (agents * 10, agents * 100)
    );
    let times = VIEWS.map(|(view, _, name)| {
        app.show(view);
        let mut buffer = Buffer::empty(SIZE.into());
        let frames: Samples =
            (0..50).map(|_| milliseconds(|| drop(crew::tui::ui::draw(&app, None, &mut buffer)))).collect();
        format!("{name} {:.2}", frames.median())
    });
    println!("    a frame, ms: {}", times.join(", "));
}

/// A step is five events in its transcript. One in fifty also comes through both hooks, and one in a hundred is mail.
pub fn soak() {
    const AGENTS: usize = 20;
    const STEPS_A_TURN: usize = 50;
    const TURNS_A_TENTH: usize = 20;
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let mut transcripts: Vec<_> = (0..AGENTS).map(|nth| Transcript::live(&stage, nth)).collect();
    let (server, mut steps) = (server(&stage), 0);
    let tenths: [(f64, f64); 10] = std::array::from_fn(|_| {
        let time = milliseconds(|| {
            for _ in 0..TURNS_A_TENTH {
                for each in &mut transcripts {
                    for event in ["PreToolUse", "PostToolUse"] {
                        claude.acknowledged(&command_hook(event, &each.agent, &each.next_call(), "make"));
                    }
                    each.extend(STEPS_A_TURN, |step| step % 100 == 1);
                }
                steps += AGENTS * STEPS_A_TURN;
                await_steps(&mut crew, steps, pause);
            }
        });
        (time, resident_megabytes(server))
    });
    drop(crew);
    let mut events = 0_u32;
    Store::new(&stage.home.join(STATE)).runs()[0].read(|_| events += 1).unwrap();
    figure("events in the journal", f64::from(events) / 1e6, "million");
    println!("  resident after each tenth, MB: {}", tenths.map(|(_, resident)| format!("{resident:.1}")).join(" "));
    println!("  time for each tenth, ms: {}", tenths.map(|(time, _)| format!("{time:.0}")).join(" "));
    target("resident at the end against halfway", tenths[9].1 / tenths[4].1, "times", 1.1);
}
