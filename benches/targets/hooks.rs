//! What crew's hooks cost the agents, and how soon what they do is on the screen.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::figures::{figure, in_turns, milliseconds, target};
use crate::lead::{self, marker};
use crate::stage::rows::{append, command_hook, lines, response, with};
use crate::stage::script::{bash, calls, on, read, says, teammate};
use crate::stage::{Stage, clients, crew_program};
use crate::tty::Tty;

pub fn one_hook() {
    const AT_ONCE: u32 = 50;
    let read_hook = |call: &str| with(command_hook("PreToolUse", "ann", call, ""), json!({ "tool_name": "Read" }));
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let (programs, mut calls) = ([clients::on_path("true"), crew_program()], 0..);
    let [nothing, hook] = in_turns(20, |peer| {
        for nth in 0..AT_ONCE {
            let call = calls.next().unwrap().to_string();
            stage.write_home(&format!("calls/{nth}"), &read_hook(&call).to_string());
        }
        let mut shell =
            claude.shell_in_run(r#"for call in "$HOME"/calls/*; do "$PROGRAM" hook "$SOCKET" < "$call"; done"#);
        shell.env("PROGRAM", &programs[peer]).env("SOCKET", &claude.socket);
        crew.read_for(Duration::from_millis(20));
        milliseconds(|| assert!(shell.status().unwrap().success())) / f64::from(AT_ONCE)
    });
    stage.until_state("ann", "working");
    figure("start to exit, median: true", nothing.median(), "ms");
    figure("start to exit, median: crew hook", hook.median(), "ms");
    target("crew hook against true", hook.median() / nothing.median(), "times", 3.0);
}

const TEAMMATES: [&str; 4] = ["ann", "bob", "cat", "dan"];
const CALLS_EACH: usize = 50;

/// The real client as crew starts it, but with no plugin.
pub fn plain_claude(stage: &Stage) -> Command {
    let mut claude = stage.command(stage.bin().join("claude"));
    claude.args(["--teammate-mode=in-process", "--permission-mode", "manual"]);
    let turned_on = ["EXPERIMENTAL_AGENT_TEAMS", "ENABLE_TODO_TOOLS", "DISABLE_AGENT_VIEW"];
    claude.envs(turned_on.map(|name| (format!("CLAUDE_CODE_{name}"), "1")));
    claude
}

/// The least that a gate before each call can cost: a hook that does nothing.
fn claude_with_empty_gate(stage: &Stage) -> Command {
    let hook = json!({ "type": "command", "command": clients::on_path("true") });
    let mut claude = plain_claude(stage);
    claude.arg("--settings").arg(json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }).to_string());
    claude
}

pub fn claude_in_crew(stage: &Stage) -> Command {
    let mut crew = stage.command(crew_program());
    crew.args(["--permission-mode", "manual"]);
    crew
}

/// From sending the prompt until the model has had the result of every call.
fn time_team_run(command: fn(&Stage) -> Command, call: fn(&str) -> Value) -> f64 {
    let stage = Stage::new(json!({ "lead": [on("start", TEAMMATES.map(teammate))] }));
    for nth in 0..CALLS_EACH {
        stage.write(format!("{nth}.txt"), "a line\n");
    }
    stage.commit();
    let steps: Value = (0..CALLS_EACH).map(|nth| calls([call(&format!("{nth}.txt"))])).chain([says("Done.")]).collect();
    TEAMMATES.iter().for_each(|name| stage.script(json!({ *name: steps })));

    let (mut terminal, moment) = (Tty::start(&command(&stage)), Duration::from_millis(10));
    terminal.await_char('❯');
    terminal.read_for(Duration::from_millis(500));
    terminal.press("start");
    terminal.await_text(|text| text.contains("❯\u{a0}start"), |terminal| terminal.read_for(moment));
    milliseconds(|| {
        terminal.press("\r");
        let is_done = (0..6_000).any(|_| {
            terminal.read_for(moment);
            TEAMMATES.iter().all(|name| stage.model.inputs(name).len() > CALLS_EACH)
        });
        assert!(is_done, "the team never finished");
    })
}

pub fn team_run() {
    let peers = [plain_claude, claude_with_empty_gate, claude_in_crew];
    let tools = [("Read", read as fn(&str) -> Value, 0.16), ("Bash", |file| bash(&format!("cat {file}")), 0.105)];
    for (tool, call, own_share) in tools {
        let [plain, gated, crew] = in_turns(5, |peer| time_team_run(peers[peer], call)).map(|samples| samples.median());
        figure(&format!("200 calls of {tool}, median: plain claude"), plain, "ms");
        figure(&format!("200 calls of {tool}, median: with `true` as its gate"), gated, "ms");
        figure(&format!("200 calls of {tool}, median: crew"), crew, "ms");
        figure("crew against plain claude", crew / plain, "times");
        target("crew's own share, beyond the empty gate", (crew - gated) / plain, "times", own_share);
    }
}

pub fn to_the_screen() {
    let stage = lead::stage();
    let (mut crew, claude) = lead::start(&stage);
    let mut changes = 0..;
    let samples = in_turns::<3>(200, |source| {
        let nth = changes.next().unwrap();
        let (id, mark) = (nth.to_string(), marker(nth));
        crew.read_for(Duration::from_millis(3));
        milliseconds(|| {
            match source {
                0 => _ = claude.hook(&command_hook("PreToolUse", "ann", &id, &mark.to_string())),
                1 => stage.write(stage.task_file(1), json!({ "subject": format!("{mark}{nth}") }).to_string()),
                _ => {
                    let call = json!([{ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": mark } }]);
                    let row = with(response(&id, 1), json!({ "message": { "content": call } }));
                    append(&stage.subagent_transcript("bob"), lines([row]));
                }
            }
            crew.await_char(mark);
        })
    });
    for (source, samples) in ["a hook", "a task's file", "a transcript's row"].iter().zip(samples) {
        target(&format!("{source} to the screen, p95"), samples.percentile(95), "ms", 25.0);
    }
}
