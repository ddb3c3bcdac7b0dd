//! A shell in Claude Code's place, for when the test itself writes the files and runs the hooks.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::rows::{SESSION, hook};
use super::terminal::Terminal;
use super::{PATIENCE, Stage, wait_for};

/// Tells where its plugin is, and then runs each line that is typed.
const SHELL: &str = r#"[ "$1" = --version ] && exec echo 2.1.358
printf %s "${1#--plugin-dir=}" > "$HOME/plugin"
echo "ready for commands"
while read -r line; do eval "$line"; done"#;

/// What Claude Code would do for the crew that is running on a stage.
pub struct StandIn<'a> {
    stage: &'a Stage,
    /// The command line that crew registered for its hooks.
    command: String,
    pub socket: PathBuf,
}

impl Stage {
    /// Starts `crew` around the shell.
    pub fn start_stand_in(&self, crew: impl AsRef<std::ffi::OsStr>) -> (Terminal, StandIn<'_>) {
        self.install("claude", SHELL);
        let terminal = self.open(crew, &[]);
        terminal.see("ready for commands");
        (terminal, StandIn::attach(self))
    }

    /// The same with no terminal. Returns the run's id too.
    pub fn start_stand_in_detached(&self) -> (String, StandIn<'_>) {
        self.install("claude", SHELL);
        let _ = fs::remove_file(self.home.join("plugin"));
        (self.crew_says(&["--detach"]), StandIn::attach(self))
    }

    /// The transcript of the stand-in's session.
    pub fn transcript(&self) -> PathBuf {
        self.home.join(format!(".claude/projects/shop/{SESSION}.jsonl"))
    }

    pub fn subagent_transcript(&self, agent: &str) -> PathBuf {
        self.transcript().with_extension("").join(format!("subagents/agent-{agent}.jsonl"))
    }

    pub fn task_file(&self, id: usize) -> PathBuf {
        self.home.join(format!(".claude/tasks/{SESSION}/{id}.json"))
    }
}

impl<'a> StandIn<'a> {
    /// Begins the session, once a lead has written its plugin's path to `plugin` in the home folder.
    pub fn attach(stage: &'a Stage) -> Self {
        let hooks: Value = wait_for("the lead to name its plugin", || {
            let plugin = fs::read_to_string(stage.home.join("plugin")).ok()?;
            serde_json::from_slice(&fs::read(format!("{plugin}/hooks/hooks.json")).ok()?).ok()
        });
        let command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap().to_owned();
        let stand_in = Self { stage, socket: shlex::split(&command).unwrap().pop().unwrap().into(), command };
        stand_in.hook(&hook("SessionStart", json!({ "transcript_path": stage.transcript() })));
        stand_in
    }

    /// Starts a hook as Claude Code does.
    pub fn start_hook(&self, payload: &Value) -> Child {
        let mut shell = self.stage.command("sh");
        shell.args(["-c", &self.command]).env("CLAUDE_PID", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut hook = shell.spawn().unwrap();
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        hook
    }

    #[track_caller]
    pub fn hook(&self, payload: &Value) -> String {
        printed(self.start_hook(payload))
    }

    pub fn connect(&self) -> UnixStream {
        let stream = UnixStream::connect(&self.socket).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Hands crew a hook's payload without `crew hook`, which would hide it if crew did not answer.
    #[track_caller]
    pub fn acknowledged(&self, payload: &Value) {
        let (mut stream, payload, mut answer) = (self.connect(), payload.to_string(), String::new());
        stream.write_all(format!("hook 1 {}\n{payload}", payload.len()).as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "done \n");
    }
}

/// What a hook prints that crew may keep waiting.
#[track_caller]
pub fn decision(mut hook: Child) -> String {
    wait_for("the hook to end", || hook.try_wait().unwrap());
    printed(hook)
}

/// The hook must have succeeded: Claude Code shows any other exit as an error.
#[track_caller]
fn printed(hook: Child) -> String {
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
