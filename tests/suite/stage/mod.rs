//! Runs the real `crew` around the real Claude Code. Only the model is scripted.
//!
//! Each stage has an emptied environment, a temporary home and a git project of its own.

pub mod clients;
pub mod model;
pub mod picture;
pub mod rows;
pub mod script;
pub mod sshd;
pub mod stand_in;
pub mod terminal;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crew::backlog::BacklogFolder;
use crew::run::journal::Store;
use model::Model;
use rustix::process::Pid;
use serde_json::{Value, json};
use terminal::{Kind, Terminal};

pub const CREW: &str = env!("CARGO_BIN_EXE_crew");
/// A benchmark puts another build of crew here, to measure that.
pub static OTHER_BUILD: Mutex<Option<PathBuf>> = Mutex::new(None);
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const QUICKEST_LOOK: Duration = Duration::from_millis(25);
const SLOWEST_LOOK: Duration = Duration::from_millis(250);

pub struct Stage {
    pub home: PathBuf,
    pub project: PathBuf,
    pub model: Model,
    pub environment: BTreeMap<&'static str, OsString>,
    pub terminal: Kind,
    /// What [`Self::start`] gives as `--permission-mode`.
    pub mode: &'static str,
    is_old: bool,
    root: tempfile::TempDir,
}

pub fn crew_program() -> PathBuf {
    OTHER_BUILD.lock().unwrap().clone().unwrap_or(CREW.into())
}

pub fn poll<T>(mut condition: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now()
        + std::env::var("CREW_TEST_PATIENCE").map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    loop {
        let began = Instant::now();
        match condition() {
            // A look that is dear, as a whole `crew status` is, must leave the processor to what is waited for.
            None if began < deadline => std::thread::sleep((4 * began.elapsed()).clamp(QUICKEST_LOOK, SLOWEST_LOOK)),
            outcome => return outcome,
        }
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, condition: impl FnMut() -> Option<T>) -> T {
    match poll(condition) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

impl Stage {
    pub fn new(script: Value) -> Self {
        Self::with(clients::CURRENT, "shop", script)
    }

    /// `place` is the project's path below the stage's own folder.
    pub fn with(version: &str, place: &str, script: Value) -> Self {
        // All of them, because this thread may never see the network again.
        let [.., client] = [clients::CURRENT, clients::OLDEST, version]
            .map(|version| clients::installed("@anthropic-ai/claude-code", version));
        let mut stage = Self::without_claude(place);
        symlink(client.join("claude"), stage.bin().join("claude")).unwrap();
        symlink(clients::on_path("node"), stage.bin().join("node")).unwrap();
        stage.is_old = version != clients::CURRENT && !stage.shell("claude --help").contains("\"manual\"");
        let trusted = json!({ stage.project.to_str().unwrap(): { "hasTrustDialogAccepted": true } });
        stage.write_home(".claude.json", &json!({ "hasCompletedOnboarding": true, "projects": trusted }).to_string());
        stage.script(script);
        stage
    }

    /// For what needs no Claude Code. PATH leads to none, not even this machine's.
    pub fn without_claude(place: &str) -> Self {
        clients::leave_only_loopback();
        let root = tempfile::Builder::new().prefix("stage").tempdir().unwrap();
        let base = root.path().canonicalize().unwrap();
        let (project, model) = (base.join(place), Model::start());
        let home = project.with_file_name("home");
        for folder in [&home, &project, &base.join("bin"), &base.join("tmp")] {
            fs::create_dir_all(folder).unwrap();
        }
        let environment = [
            ("HOME", home.clone().into()),
            ("PATH", format!("{}/bin:{}", base.display(), system_programs().display()).into()),
            ("TMPDIR", base.join("tmp").into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
            ("TERM", "xterm-256color".into()),
            ("COLORTERM", "truecolor".into()),
            ("SHELL", "/bin/bash".into()),
            ("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{}", model.port).into()),
            ("ANTHROPIC_AUTH_TOKEN", "scripted".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
            // Lets a script call any tool without loading it first.
            ("ENABLE_TOOL_SEARCH", "false".into()),
        ];
        let stage = Self {
            home,
            project,
            model,
            environment: environment.into(),
            terminal: Kind::default(),
            mode: "manual",
            is_old: false,
            root,
        };
        stage.write_home(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
        stage.write("README.md", "shop\n");
        stage.shell("git init -q");
        stage.commit();
        stage
    }

    /// First on the stage's PATH.
    pub fn bin(&self) -> PathBuf {
        self.root.path().join("bin")
    }

    pub fn script(&self, script: Value) {
        let project = json!(self.project).to_string();
        self.model
            .extend(serde_json::from_str(&script.to_string().replace("$PROJECT", project.trim_matches('"'))).unwrap());
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_home(&self, path: &str, text: &str) {
        self.write(self.home.join(path), text);
    }

    pub fn configure(&self, config: &str) {
        self.write_home(".config/crew/config.toml", config);
    }

    /// Puts a shell script on the stage's PATH.
    pub fn install(&self, name: &str, script: &str) {
        // Written by a child: a file that this process has open for writing can't be run while another test forks.
        let path = self.bin().join(name);
        let written = self
            .command("sh")
            .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$2\"", "sh", script])
            .arg(&path)
            .status();
        assert!(written.unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match fs::read_to_string(self.project.join(path)) {
            Ok(text) => text,
            Err(error) => panic!("{path}: {error}"),
        }
    }

    /// Waits until the file is there and satisfies the condition, and returns it.
    #[track_caller]
    pub fn until_read(&self, path: &str, condition: impl Fn(&str) -> bool) -> String {
        wait_for(path, || fs::read_to_string(self.project.join(path)).ok().filter(|text| condition(text)))
    }

    pub fn commit(&self) {
        self.shell("git add -A && git commit -qm files");
    }

    /// A command that runs in the project, with the stage's environment alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(&self.project);
        command
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let output = self.command("sh").args(["-c", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// Starts a program on a terminal, with exactly these arguments.
    pub fn open(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Terminal {
        Terminal::start(self.command(program).args(arguments), self.terminal)
    }

    /// Starts crew, and waits for the lead's prompt.
    #[track_caller]
    pub fn start(&self, arguments: &[&str]) -> Terminal {
        let mode: &[&str] = if self.is_old { &[] } else { &["--permission-mode", self.mode] };
        let terminal = self.open(crew_program(), &[mode, arguments].concat());
        terminal.see("❯\u{a0}");
        terminal
    }

    /// Runs one of crew's subcommands to its end.
    pub fn crew(&self, arguments: &[&str]) -> Output {
        self.command(crew_program()).args(arguments).output().unwrap()
    }

    /// Runs one that must succeed, and returns what it printed.
    #[track_caller]
    pub fn crew_says(&self, arguments: &[&str]) -> String {
        let output = self.crew(arguments);
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    /// Runs one that must fail with these words.
    #[track_caller]
    pub fn crew_refuses(&self, arguments: &[&str], words: &str) {
        let output = self.crew(arguments);
        let is_refused = output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(words);
        assert!(is_refused, "{arguments:?}: {output:?}");
    }

    pub fn store(&self) -> Store {
        Store::new(&self.home.join(".local/state/crew"))
    }

    /// The process that hosts the newest live run.
    #[track_caller]
    pub fn server(&self) -> Pid {
        self.server_of(&wait_for("a live run", || self.store().hosted().pop()).id)
    }

    pub fn server_of(&self, run: &str) -> Pid {
        let run = self.store().named(run).unwrap();
        let socket = UnixStream::connect(run.control().read_link().unwrap()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let _inside = runtime.enter();
        Pid::from_raw(crew::run::control::Wire::from_std(socket).unwrap().peer().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.crew_says(&["status", "--json"])).unwrap()
    }

    /// The newest run's.
    pub fn journal(&self) -> String {
        let runs = self.store().runs();
        runs.last().map(|run| String::from_utf8_lossy(&fs::read(&run.journal).unwrap()).into()).unwrap_or_default()
    }

    /// Waits until `crew status --json` satisfies the condition, and returns it.
    #[track_caller]
    pub fn until(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let status = || serde_json::from_slice(&self.crew(&["status", "--json"]).stdout).ok();
        match poll(|| status().filter(&condition)) {
            Some(status) => status,
            None => panic!("gave up waiting for {what}:\n{}", self.status()),
        }
    }

    #[track_caller]
    pub fn until_state(&self, name: &str, state: &str) -> Value {
        self.until(&format!("{name} to be {state}"), |status| agent(status, name)["state"] == state)
    }

    /// Allows the request that has these words, as a script can with `scripted_approvals`.
    #[track_caller]
    pub fn allow(&self, words: &str) {
        let find =
            |status: &Value| pick(&status["escalations"], "id summary").into_iter().find(|open| open.contains(words));
        let request = find(&self.until(words, |status| find(status).is_some())).unwrap();
        self.crew_says(&["ctl", "allow", request.split(' ').next().unwrap()]);
    }

    /// Waits until `text` has reached the model as input of that role.
    #[track_caller]
    pub fn hear(&self, role: &str, text: &str) {
        if poll(|| (self.model.times_heard(role, text) > 0).then_some(())).is_none() {
            let last = self.model.inputs(role).pop().unwrap_or_default();
            panic!(
                "{role} never heard {text:?}. Its last input ended:\n{}",
                &last[last.ceil_char_boundary(last.len().saturating_sub(1_500))..]
            );
        }
    }

    #[track_caller]
    pub fn until_file(&self, path: &str) {
        wait_for(path, || self.has(path).then_some(()));
    }

    /// Selects an agent in the dashboard's roster.
    #[track_caller]
    pub fn select(&self, terminal: &Terminal, name: &str) {
        let status = self.until(name, |status| !agent(status, name).is_null());
        let position = status["agents"].as_array().unwrap().iter().position(|agent| agent["name"] == name).unwrap();
        terminal.press(terminal::HOME).press("j".repeat(position));
    }
}

impl Drop for Stage {
    /// A run can outlive its terminal.
    fn drop(&mut self) {
        if BacklogFolder::all(&self.home.join(".local/state/crew")).iter().any(BacklogFolder::has_worker) {
            let _ = self.command(CREW).args(["backlog", "stop"]).output();
        }
        if !self.store().hosted().is_empty() {
            let _ = self.command(crew_program()).current_dir("/").args(["ctl", "end", "--all"]).output();
        }
        // crew goes on after a panic, so a test could pass without ever seeing one.
        if !std::thread::panicking() && !self.environment.contains_key("CREW_TEST_PANIC_IN") {
            let panics = fs::read_to_string(self.home.join(".local/state/crew/crew.log")).unwrap_or_default();
            assert_eq!(panics, "", "crew panicked");
        }
    }
}

/// The system's programs, but for any `claude` among them.
fn system_programs() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("system-programs");
    static LINKED: std::sync::Once = std::sync::Once::new();
    LINKED.call_once(|| {
        fs::create_dir_all(&folder).unwrap();
        let programs = ["/usr/bin", "/bin"].into_iter().flat_map(|system| fs::read_dir(system).unwrap().flatten());
        for program in programs.filter(|program| program.file_name() != "claude" && program.file_name() != "crew") {
            let _ = symlink(program.path(), folder.join(program.file_name()));
        }
        // These may have been installed anywhere.
        for name in ["git", "ps", "tmux"] {
            let _ = symlink(clients::on_path(name), folder.join(name));
        }
    });
    folder
}

pub fn agent<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["agents"].as_array().into_iter().flatten().find(|agent| agent["name"] == name).unwrap_or(&Value::Null)
}

/// These fields of each entry in a list, a line for each entry.
pub fn pick(list: &Value, fields: &str) -> Vec<String> {
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let line = |entry: &Value| fields.split(' ').map(|field| shown(&entry[field])).collect::<Vec<_>>().join(" ");
    list.as_array().into_iter().flatten().map(line).collect()
}
