//! Reads the small JSON files in which Claude Code keeps a team: session, members, tasks and mailboxes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::DateTime;
use serde::Deserialize;
use serde_json::{Result, Value};

use super::aliases::is_housekeeping;
use super::calls::{TEXT_BYTES, task_fields};
use super::{Aliases, address, field};
use crate::base::text::clip;
use crate::formats::brief::task_id;
use crate::model::{AgentId, AgentKind, Dialog, Event, Fact, Profile, Sighting, TaskChange, Time, Turn};

/// `sessions/<pid>.json`: one running Claude Code.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionFile {
    pub pid: i32,
    pub session_id: String,
    pub cwd: PathBuf,
    pub kind: Option<String>,
    pub name: Option<String>,
    status: Option<String>,
    status_updated_at: Option<i64>,
    waiting_for: Option<String>,
}

impl SessionFile {
    pub fn is_busy(&self) -> bool {
        self.status.as_deref() == Some("busy")
    }

    /// The lead's status is all that tells of Esc, and of a dialog that was answered in the pane.
    pub fn events(&self) -> Vec<Event> {
        let Some(at) = self.status_updated_at.and_then(DateTime::from_timestamp_millis) else { return Vec::new() };
        let open = match self.waiting_for.as_deref().filter(|_| self.status.as_deref() == Some("waiting")) {
            Some("input needed" | "goal proposal") => Some(Dialog::Question),
            // A menu that the user opened, such as /model, waits for nobody.
            None | Some("dialog open") => None,
            Some(_) => Some(Dialog::Permission),
        };
        let idle =
            (self.status.as_deref() == Some("idle")).then(|| Fact::Turn { agent: AgentId::lead(), turn: Turn::Ended });
        idle.into_iter().chain([Fact::Dialog { open }]).map(|fact| fact.at(at)).collect()
    }
}

/// `teams/<team>/config.json`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TeamFile {
    pub lead_session_id: String,
    #[serde(default)]
    members: Vec<Member>,
}

#[derive(Debug, Deserialize)]
struct Member {
    name: String,
}

impl TeamFile {
    pub fn members(self) -> BTreeSet<String> {
        self.members.into_iter().map(|member| member.name).collect()
    }
}

/// What is known of a member that only the team's file lists.
pub fn listed(name: &str) -> Option<Fact> {
    let profile = Profile { kind: Some(AgentKind::Teammate), name: Some(name.into()), ..Profile::default() };
    (!AgentId::from(address(name)).is_lead()).then(|| Fact::Profile { agent: format!("@{name}").into(), profile })
}

fn stem(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()?.split('.').next()).unwrap_or_default()
}

/// `tasks/<list>/<id>.json`. Old clients keep a hidden entry there for each teammate, which is no task.
pub fn task(path: &Path, text: &str) -> Result<Option<Fact>> {
    let task: Value = serde_json::from_str::<serde_json::Map<_, _>>(text)?.into();
    let is_work = task["metadata"]["_internal"] != true && task["subject"].is_string();
    Ok(is_work.then(|| Fact::Task {
        id: stem(path).into(),
        change: TaskChange::Filed(task_fields(&task, "blocks", "blockedBy")),
    }))
}

pub fn task_gone(path: &Path) -> Fact {
    Fact::Task { id: stem(path).into(), change: TaskChange::Unfiled }
}

/// `teams/<team>/inboxes/<name>.json`.
pub fn inbox(path: &Path, text: &str, written: Time) -> Result<Vec<Event>> {
    let entries: Vec<Value> = serde_json::from_str(text)?;
    let sighted = entries.iter().filter_map(|entry| {
        let (from, text, timestamp) = (field(entry, "from")?, field(entry, "text")?, field(entry, "timestamp"));
        let id = field(entry, "msg_id").or(timestamp).unwrap_or_default().into();
        let (from, to, text) = (address(from), address(stem(path)), clip(text.trim(), TEXT_BYTES));
        let at = timestamp.and_then(|time| time.parse().ok()).unwrap_or(written);
        Some(Fact::Mail { from, to, text, sighting: Sighting::Filed, id }.at(at))
    });
    Ok(sighted.collect())
}

/// `subagents/agent-<id>.meta.json`.
pub fn meta(path: &Path, text: &str, aliases: &Aliases) -> Result<Option<Fact>> {
    let meta: Value = serde_json::from_str(text)?;
    let Some(raw) = stem(path).strip_prefix("agent-").filter(|raw| !is_housekeeping(raw)) else { return Ok(None) };
    let teammate = field(&meta, "name").filter(|_| meta["taskKind"] == "in_process_teammate");
    // Some clients write nothing but a teammate's name, and put that where a subagent's role goes.
    let is_teammate = teammate.is_some() || aliases.lookup(raw).is_some();
    let role = if is_teammate {
        field(&meta, "customAgentType").or(field(&meta, "spawnedAgentType"))
    } else {
        field(&meta, "agentType")
    };
    let profile = Profile {
        kind: teammate.map(|_| AgentKind::Teammate),
        name: field(&meta, "name").map(Into::into),
        role: role.map(Into::into),
        description: field(&meta, "description").map(Into::into),
        task: field(&meta, "description").and_then(task_id),
        parent: field(&meta, "parentAgentId").map(|parent| aliases.resolve(parent)),
        folder: field(&meta, "worktreePath").map(Into::into),
        ..Profile::default()
    };
    let agent = teammate.map_or_else(|| aliases.resolve(raw), |name| aliases.identify(raw, name));
    Ok(Some(Fact::Profile { agent, profile }))
}
