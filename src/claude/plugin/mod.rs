//! The plugin that crew loads into Claude Code, written out afresh for each launch.

mod upkeep;
mod workflows;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

pub use upkeep::keep_in_place;

use crate::claude::installation::OWN_RUN;
use crate::claude::link::{HOOK_TIMEOUT, SPARE_NOTE};
use crate::formats::config::TeamConfig;
use crate::model::ToolCall;

const MANIFEST: &str = include_str!("files/.claude-plugin/plugin.json");
const BRIDGE: &str = include_str!("files/hooks/bridge.js");

pub struct Plugin<'a> {
    /// The run's own copy of `crew`, which no upgrade replaces.
    pub own_program: &'a Path,
    /// The `crew` that hooks run while that copy is missing.
    pub program: &'a Path,
    pub socket: &'a Path,
    /// The second copy of the note of who is held.
    pub spare_note: &'a Path,
    /// The folder of each [`exports_file`].
    pub worktree_exports: &'a Path,
    /// Whether the bridge moves an agent's new worktree to the commit that is checked out.
    pub moves_worktrees_to_head: bool,
    /// The run's id.
    pub run: &'a str,
    pub hook_events: &'a [&'a str],
    pub bridge: bool,
    /// Whether the bridge reports the cost after every response, as a budget needs. That slows each step.
    pub meters_each_step: bool,
    /// The team workflow's settings, or `None` to leave both workflows out.
    pub workflows: Option<TeamConfig>,
}

/// A plugin as it is to be on disk.
#[derive(Debug)]
pub struct PluginFiles(Vec<(PathBuf, String)>);

impl PluginFiles {
    fn is_whole(&self) -> bool {
        self.0.iter().all(|(path, _)| path.exists())
    }

    /// Writes those that are missing.
    pub fn write(&self) -> Result<()> {
        for (path, text) in self.0.iter().filter(|(path, _)| !path.exists()) {
            let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text));
            written.with_context(|| format!("can't write {}", path.display()))?;
        }
        Ok(())
    }
}

/// The script that is run before each command in an agent's worktree, if it is there.
pub fn exports_file(folder: &Path, worktree: &Path) -> PathBuf {
    folder.join(worktree.file_name().unwrap_or_default())
}

/// All agents share one environment, but Claude Code runs these lines before each command, in the agent's folder.
fn loading_of_exports(quoted_folder: &str) -> String {
    format!(
        "case $PWD in */.claude/worktrees/*) crew_tree=${{PWD##*/.claude/worktrees/}}; \
         crew_tree={quoted_folder}/${{crew_tree%%/*}}; if [ -f \"$crew_tree\" ]; then . \"$crew_tree\"; fi;; esac"
    )
}

impl Plugin<'_> {
    pub fn files(&self, folder: &Path) -> Result<PluginFiles> {
        let text =
            |path: &Path| path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()));
        let (program, socket) = (text(self.program)?, text(self.socket)?);

        // The socket is named here and not in the environment, which a split-pane teammate doesn't inherit.
        let own = shlex::try_quote(&text(self.own_program)?)?.into_owned();
        let (installed, hook) = (shlex::try_quote(&program)?, shlex::try_join(["hook", &socket])?);
        let note = shlex::try_quote(&text(self.spare_note)?)?.into_owned();
        let command =
            format!("export {SPARE_NOTE}={note}; test -x {own} && exec {own} {hook}; exec {installed} {hook}");
        let handlers = |command: &str| json!([{ "hooks": [{ "type": "command", "command": command, "timeout": HOOK_TIMEOUT.as_secs() }] }]);
        let events: Map<String, Value> =
            self.hook_events.iter().map(|event| ((*event).into(), handlers(&command))).collect();
        let mut hooks = json!({ "hooks": events });
        // Nor does that teammate inherit the run's id and PATH, and a shell's own files can reset the second.
        let bin = text(self.own_program.parent().unwrap_or(self.own_program))?;
        let exports =
            format!("export {OWN_RUN}={} PATH={}:\"$PATH\"", shlex::try_quote(self.run)?, shlex::try_quote(&bin)?);
        let exports = format!("{exports}\n{}", loading_of_exports(&shlex::try_quote(&text(self.worktree_exports)?)?));
        let export = format!("printf '%s\\n' {} >> \"${{CLAUDE_ENV_FILE:-/dev/null}}\"", shlex::try_quote(&exports)?);
        hooks["hooks"]["SessionStart"] = handlers(&format!("{export}; {command}"));

        // A gate that can't be started, or is killed, can't rule out a hold.
        hooks["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"] = json!("block");

        let mut files = vec![(".claude-plugin/plugin.json", MANIFEST.to_owned())];
        if self.bridge {
            hooks["modules"] = json!(["./bridge.js"]);
            // Starting a process takes longer than most commands do, so the mod reports their results. Even that would
            // slow a read, whose result is left to the transcript.
            let readers = ToolCall::READERS.join("|");
            hooks["hooks"]["PostToolUse"][0]["matcher"] = json!(format!("^(?!(Bash|{readers})$)"));
            let link = json!({
                "program": program,
                "socket": socket,
                "hasWorkflows": self.workflows.is_some(),
                "movesWorktreesToHead": self.moves_worktrees_to_head,
                "metersEachStep": self.meters_each_step,
            });
            files.push(("hooks/bridge.js", BRIDGE.replacen("/* crew fills this in */ {}", &link.to_string(), 1)));
        }
        files.push(("hooks/hooks.json", format!("{hooks:#}")));
        files.extend(self.workflows.iter().flat_map(workflows::files));
        Ok(PluginFiles(files.into_iter().map(|(name, text)| (folder.join(name), text)).collect()))
    }
}
