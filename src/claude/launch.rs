//! Decides what to add to the user's command line and environment. crew edits none of their settings.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Home;
use super::arguments::{Arguments, CHOOSES_SESSION};
use super::installation::{ClientVersion, Installation};
use crate::base::files::entries;

const TEAMS: &str = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS";
const TASK_TOOLS: &str = "CLAUDE_CODE_ENABLE_TODO_TOOLS";
/// Claude Code's agent view would move the lead out of the pane and stop its teammates.
const NO_AGENT_VIEW: &str = "CLAUDE_CODE_DISABLE_AGENT_VIEW";

const WORKTREE_BASE: &str = "/worktree/baseRef";

/// The user's Claude Code settings, those that take precedence first.
#[derive(Debug, Default)]
pub struct ClaudeSettings(Vec<(String, Value)>);

impl ClaudeSettings {
    pub fn read(home: &Home, project: &Path, arguments: &Arguments) -> Self {
        let managed =
            if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
        Self::read_under(Path::new(managed), home, project, arguments)
    }

    /// `managed` is the folder of the organisation's settings.
    fn read_under(managed: &Path, home: &Home, project: &Path, arguments: &Arguments) -> Self {
        let file =
            |path: PathBuf| Some((path.display().to_string(), serde_json::from_slice(&fs::read(path).ok()?).ok()?));
        let sources = arguments.value("--setting-sources");
        let source = |name: &str, path: PathBuf| {
            file(path).filter(|_| sources.as_ref().is_none_or(|sources| sources.contains(name)))
        };
        let flag = arguments.value("--settings").and_then(|value| match serde_json::from_str(&value) {
            Ok(inline) => Some(("--settings".into(), inline)),
            Err(_) => file(value.into()),
        });
        // These are laid over the main file in the order of their names, so the last one wins.
        let mut drop_ins = entries(&managed.join("managed-settings.d"));
        drop_ins.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".json") && !name.starts_with('.')
        });
        let layers = [
            file(managed.join("managed-settings.json")),
            flag,
            source("local", project.join(".claude/settings.local.json")),
            source("project", project.join(".claude/settings.json")),
            source("user", home.settings()),
        ];
        Self(drop_ins.into_iter().rev().map(file).chain(layers).flatten().collect())
    }

    /// A setting's value, and the file that sets it.
    fn get(&self, pointer: &str) -> Option<(&str, &Value)> {
        self.0.iter().find_map(|(source, settings)| Some((source.as_str(), settings.pointer(pointer)?)))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.get(&format!("/env/{name}")).map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), Into::into))
    }

    pub fn starts_worktrees_from_remote(&self) -> bool {
        self.get(WORKTREE_BASE).is_some_and(|(_, base)| base == "fresh")
    }

    /// What turns the plugin's hooks off, if anything does.
    pub fn hooks_turned_off(&self, arguments: &Arguments) -> Option<String> {
        let flag = ["--bare", "--safe-mode"].into_iter().find(|flag| arguments.has_any(&[flag])).map(str::to_owned);
        let setting = ["disableAllHooks", "allowManagedHooksOnly"].into_iter().find_map(|name| {
            self.get(&format!("/{name}"))
                .filter(|(_, value)| **value == true)
                .map(|(source, _)| format!("{name} in {source}"))
        });
        flag.or(setting)
    }
}

/// What the user has told crew about teams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Teams {
    /// On, unless they have told Claude Code otherwise.
    Default,
    Off,
}

#[derive(Debug, PartialEq)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, &'static str)>,
    pub teams_are_on: bool,
    /// The session's id, where crew had to choose it in order to know it.
    pub session: Option<String>,
    /// Claude Code will start worktrees from the remote, although the user has not asked for that.
    pub leaves_worktrees_behind: bool,
}

impl Launch {
    pub fn plan(
        claude: &Installation,
        given: &Arguments,
        settings: &ClaudeSettings,
        teams: Teams,
        plugin: &Path,
        inherited: impl Fn(&str) -> Option<String>,
    ) -> Self {
        // Claude Code lets its settings override the environment.
        let chosen = |name: &str| settings.variable(name).or_else(|| inherited(name));
        let is_on = |value: String| matches!(value.trim().to_lowercase().as_str(), "1" | "true" | "yes" | "on");

        // Joined with `=`: on old clients the option would otherwise take the user's prompt as one more folder.
        let mut plugin_option = OsString::from("--plugin-dir=");
        plugin_option.push(plugin);
        let mut launch = Self {
            arguments: vec![plugin_option],
            environment: Vec::new(),
            teams_are_on: true,
            session: None,
            leaves_worktrees_behind: false,
        };
        let mut added_settings = Map::new();
        match (teams, chosen(TEAMS)) {
            (Teams::Default, None) => launch.environment.push((TEAMS, "1")),
            (Teams::Default, Some(value)) => launch.teams_are_on = is_on(value),
            (Teams::Off, _) => {
                launch.environment.push((TEAMS, "0"));
                let set_on = settings.variable(TEAMS).is_some_and(is_on);
                // Only the last --settings counts, and the user's own must.
                launch.teams_are_on = set_on && given.has_any(&["--settings"]);
                if set_on && !launch.teams_are_on {
                    added_settings.insert("env".into(), json!({ TEAMS: "0" }));
                }
            }
        }
        if chosen(TASK_TOOLS).is_none() {
            launch.environment.push((TASK_TOOLS, "1"));
        }
        if chosen(NO_AGENT_VIEW).is_none() && settings.get("/disableAgentView").is_none() {
            launch.environment.push((NO_AGENT_VIEW, "1"));
        }
        if launch.teams_are_on && !given.has_any(&["--teammate-mode"]) && settings.get("/teammateMode").is_none() {
            launch.arguments.push("--teammate-mode=in-process".into());
        }
        // An old client with its hooks off has no way to say which session is the lead's.
        let is_silent =
            !claude.is_at_least(ClientVersion::FIRST_WITH_MODS) && settings.hooks_turned_off(given).is_some();
        if is_silent && !given.has_any(CHOOSES_SESSION) {
            let session = launch.session.insert(uuid::Uuid::new_v4().to_string());
            launch.arguments.push(format!("--session-id={session}").into());
        }
        // Claude Code would start a worktree from the remote's default branch, without the user's unpushed commits.
        if settings.get(WORKTREE_BASE).is_none() {
            added_settings.insert("worktree".into(), json!({ "baseRef": "head" }));
            launch.leaves_worktrees_behind =
                given.value("--settings").is_some_and(|own| inline_settings(&own).is_none());
        }
        launch.arguments.extend(with_settings(given, added_settings));
        launch
    }
}

/// `None` if `--settings` names a file.
fn inline_settings(value: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(value).ok()
}

/// Only the last `--settings` counts, so crew's join the user's own. A file of theirs is left as it is: its paths are
/// relative to it, and its secrets don't belong on a command line.
fn with_settings(given: &Arguments, added: Map<String, Value>) -> Vec<OsString> {
    let mut arguments = given.0.clone();
    let Some(own) = given.value("--settings") else {
        if !added.is_empty() {
            arguments.insert(0, format!("--settings={}", Value::Object(added)).into());
        }
        return arguments;
    };
    let Some(mut joined) = inline_settings(&own) else { return arguments };
    for (name, value) in added {
        if let (Value::Object(section), Value::Object(more)) = (joined.entry(name).or_insert(json!({})), value) {
            section.extend(more);
        }
    }
    let joined = Value::Object(joined).to_string();
    for argument in &mut arguments {
        if let Some(before @ ("" | "--settings=")) = argument.to_str().and_then(|text| text.strip_suffix(&own)) {
            *argument = format!("{before}{joined}").into();
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(line: &str, settings: Value, teams: Teams, inherited: &[(&str, &str)]) -> Launch {
        let claude = Installation { path: "claude".into(), version: Some(ClientVersion(2, 1, 358)) };
        let given = Arguments(line.split_whitespace().map(Into::into).collect());
        let inherited =
            |name: &str| inherited.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        Launch::plan(
            &claude,
            &given,
            &ClaudeSettings(vec![("file".into(), settings)]),
            teams,
            Path::new("/p"),
            inherited,
        )
    }

    #[test]
    fn by_default_teams_and_tasks_are_on_and_in_process() {
        let launch = plan("--model opus hi", json!({}), Teams::Default, &[]);
        let from_head = r#"--settings={"worktree":{"baseRef":"head"}}"#;
        assert_eq!(
            launch.arguments,
            ["--plugin-dir=/p", "--teammate-mode=in-process", from_head, "--model", "opus", "hi"]
        );
        assert_eq!(launch.environment, [(TEAMS, "1"), (TASK_TOOLS, "1"), (NO_AGENT_VIEW, "1")]);
    }

    #[test]
    fn what_the_user_chose_is_left_alone() {
        let settings = json!({ "env": { TEAMS: "0" }, "disableAgentView": false });
        let launch = plan("", settings, Teams::Default, &[(TEAMS, "1"), (TASK_TOOLS, "0")]);
        assert_eq!((launch.teams_are_on, launch.environment), (false, vec![]));
        let chosen = json!({ "teammateMode": "tmux", "worktree": { "baseRef": "fresh" } });
        assert_eq!(plan("", chosen, Teams::Default, &[]).arguments, ["--plugin-dir=/p"]);
        assert_eq!(plan("--teammate-mode=auto --settings own.json", json!({}), Teams::Default, &[]).arguments.len(), 4);
        let joined = plan(r#"--settings {"worktree":{"a":1},"b":2}"#, json!({}), Teams::Default, &[]).arguments;
        assert_eq!(joined[2..], ["--settings", r#"{"worktree":{"a":1,"baseRef":"head"},"b":2}"#]);
    }

    #[test]
    fn the_last_managed_drop_in_wins() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("managed-settings.d")).unwrap();
        let write = |name: &str, off: bool| {
            fs::write(root.path().join(name), json!({ "disableAllHooks": off }).to_string()).unwrap();
            let none = Arguments::default();
            ClaudeSettings::read_under(root.path(), &Home::at(root.path()), root.path(), &none).hooks_turned_off(&none)
        };
        assert_eq!(write("managed-settings.json", false), None);
        assert_eq!(write("managed-settings.d/.hidden.json", true), None);
        assert_eq!(write("managed-settings.d/old.json.bak", true), None);
        assert!(write("managed-settings.d/10-hooks.json", true).unwrap().ends_with("10-hooks.json"));
        assert_eq!(write("managed-settings.d/20-hooks.json", false), None);
    }

    #[test]
    fn no_teams_overrides_the_environment_and_the_settings() {
        let launch = plan("", json!({ "env": { TEAMS: "1" } }), Teams::Off, &[(TEAMS, "1")]);
        assert!(!launch.teams_are_on && launch.environment.contains(&(TEAMS, "0")));
        assert!(
            launch.arguments[1].to_str().unwrap().starts_with(&format!("--settings={{\"env\":{{\"{TEAMS}\":\"0\"}}"))
        );
    }
}
