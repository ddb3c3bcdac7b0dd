//! Typing and output through the pane, beside tmux and a bare PTY.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::figures::{Samples, figure, in_turns, milliseconds, target};
use crate::history::Transcript;
use crate::lead::{self, DONE, FLOOD_KEY};
use crate::stage::rows::command_hook;
use crate::stage::{Stage, clients, crew_program};
use crate::tty::Tty;

/// The same lead on a bare PTY, in tmux and in crew.
struct Peers {
    terminals: [Tty; 3],
    end_tmux: Command,
}

impl Peers {
    fn start(stage: &Stage) -> Self {
        let lead = std::env::current_exe().unwrap();
        let tmux = || {
            let mut tmux = stage.command(clients::on_path("tmux"));
            tmux.args(["-f", "/dev/null", "-S"]).arg(stage.home.join("tmux"));
            tmux
        };
        let (mut in_tmux, mut end_tmux) = (tmux(), tmux());
        in_tmux.arg("new-session").arg(&lead).arg("lead");
        end_tmux.arg("kill-server");
        let terminals = [stage.command(&lead), in_tmux, stage.command(crew_program())].map(|command| {
            let mut terminal = Tty::start(&command);
            terminal.await_char(DONE);
            terminal.read_for(Duration::from_millis(200));
            terminal
        });
        Self { terminals, end_tmux }
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        let _ = self.end_tmux.status();
    }
}

fn compare(what: &str, samples: [Samples; 3], most: f64) {
    let [bare, tmux, crew] = samples.map(|samples| samples.median());
    for (peer, time) in [("bare PTY", bare), ("tmux", tmux), ("crew", crew)] {
        figure(&format!("{what}, median: {peer}"), time, "ms");
    }
    target("crew against tmux", crew / tmux, "times", most);
}

pub fn echo() {
    let stage = lead::stage();
    let mut peers = Peers::start(&stage);
    compare("key to echo", in_turns(400, |peer| peers.terminals[peer].echo()), 1.1);
}

pub fn flood() {
    let stage = lead::stage();
    let mut peers = Peers::start(&stage);
    let samples = in_turns(5, |peer| {
        let terminal = &mut peers.terminals[peer];
        // This also takes the last flood's marker off the screen.
        terminal.echo();
        milliseconds(|| {
            terminal.press([FLOOD_KEY]);
            terminal.await_char(DONE);
        })
    });
    compare("25 MB of coloured output", samples, 0.45);
}

/// An event is a real `crew hook`, and every second one adds a step to its agent's transcript too.
pub fn echo_while_busy() {
    const EVENTS: u32 = 1_600;
    const PAUSE: Duration = Duration::from_millis(5);
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let quiet: Samples = (0..1_000).map(|_| crew.echo()).collect();
    let mut agents: Vec<Transcript> = (0..20).map(|nth| Transcript::live(&stage, nth)).collect();
    let (mut busy, start) = (Samples::default(), Instant::now());
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            for nth in 0..EVENTS {
                thread::sleep((start + PAUSE * nth).saturating_duration_since(Instant::now()));
                let (agent, returns) = (&mut agents[nth as usize / 2 % 20], nth % 2 == 1);
                let event = if returns { "PostToolUse" } else { "PreToolUse" };
                claude.hook(&command_hook(event, &agent.agent, &agent.next_call(), "make"));
                agent.extend(returns.into(), |_| false);
            }
        });
        while !load.is_finished() {
            busy.add(crew.echo());
        }
    });
    figure("events from 20 agents", f64::from(EVENTS) / start.elapsed().as_secs_f64(), "a second");
    figure("key to echo, p99: quiet", quiet.percentile(99), "ms");
    target("key to echo, p99: busy", busy.percentile(99), "ms", (quiet.percentile(99) * 2.0).max(5.0));
}
