//! A shell in Claude Code's place, for when the test itself writes the files and runs the hooks.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::rows::{SESSION, hook};
use super::terminal::Terminal;
use super::{PATIENCE, Stage, clients, wait_for};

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
    /// The arguments by which crew knows a teammate in a pane of its own.
    as_teammate: [String; 3],
    /// Started when it is first needed, and ends when its input closes.
    way_in: OnceLock<(Child, PathBuf)>,
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        if let Some((mut way_in, _)) = self.way_in.take() {
            let _ = way_in.wait();
        }
    }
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
        let (plugin, hooks): (String, Value) = wait_for("the lead to name its plugin", || {
            let plugin = fs::read_to_string(stage.home.join("plugin")).ok()?;
            let hooks = serde_json::from_slice(&fs::read(format!("{plugin}/hooks/hooks.json")).ok()?).ok()?;
            Some((plugin, hooks))
        });
        let command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap().to_owned();
        let socket = shlex::split(&command).unwrap().pop().unwrap().into();
        let as_teammate = ["--agent-id".into(), "--plugin-dir".into(), plugin];
        let stand_in = Self { stage, socket, command, as_teammate, way_in: OnceLock::new() };
        stand_in.hook(&hook("SessionStart", json!({ "transcript_path": stage.transcript() })));
        stand_in
    }

    /// A shell that crew takes for a part of the run.
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn shell_in_run(&self, script: &str) -> std::process::Command {
        let mut shell = self.stage.command("sh");
        shell.args(["-c", script]).args(&self.as_teammate).env("CLAUDE_PID", "1");
        shell
    }

    /// Starts a hook as Claude Code does.
    pub fn start_hook(&self, payload: &Value) -> Child {
        self.start_hook_with(payload, &self.as_teammate)
    }

    /// `arguments` are those of the hook's parent.
    pub fn start_hook_with(&self, payload: &Value, arguments: &[String]) -> Child {
        let mut shell = self.stage.command("sh");
        shell
            .args(["-c", r#"sh -c "$HOOK"; exit"#])
            .args(arguments)
            .env("HOOK", &self.command)
            .env("CLAUDE_PID", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut hook = shell.spawn().unwrap();
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        hook
    }

    #[track_caller]
    pub fn hook(&self, payload: &Value) -> String {
        printed(self.start_hook(payload))
    }

    pub fn connect(&self) -> UnixStream {
        let stream = UnixStream::connect(self.way_in()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A socket that leads to crew's from inside the run.
    pub fn way_in(&self) -> &Path {
        &self.way_in.get_or_init(|| self.open_way_in()).1
    }

    fn open_way_in(&self) -> (Child, PathBuf) {
        let (path, mut node) = (self.socket.with_file_name("way-in"), self.stage.command(clients::on_path("node")));
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/stage/way_in.js")).args([&path, &self.socket]);
        let mut way_in = node.args(&self.as_teammate).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        way_in.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        (way_in, path)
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
