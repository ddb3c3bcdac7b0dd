//! Calls the user when the backlog itself needs them, or has finished. A goal's run does that for its own questions.

use std::collections::HashSet;

use serde_json::json;

use super::goal::{GoalId, GoalPhase};
use super::machine::Backlog;
use super::words;
use crate::base::log::OrLog;
use crate::base::text::{mask_secrets, one_line};
use crate::run::notifying::run_notify_command;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct BacklogNotice {
    event: &'static str,
    kind: &'static str,
    goal: Option<GoalId>,
    summary: String,
}

pub struct Notifier {
    /// The user's `notify.command`, or nothing.
    command: String,
    known: HashSet<BacklogNotice>,
}

impl Notifier {
    /// What holds already is no news.
    pub fn new(command: &str, backlog: &Backlog) -> Self {
        Self { command: command.into(), known: notices(backlog) }
    }

    /// Returns the commands that are under way.
    pub fn look(&mut self, backlog: &Backlog) -> Vec<std::thread::JoinHandle<()>> {
        if self.command.is_empty() {
            return Vec::new();
        }
        let known = std::mem::replace(&mut self.known, notices(backlog));
        self.known.difference(&known).map(|notice| self.send(backlog, notice)).collect()
    }

    fn send(&self, backlog: &Backlog, notice: &BacklogNotice) -> std::thread::JoinHandle<()> {
        let summary = mask_secrets(&one_line(&notice.summary));
        let line = one_line(&format!("{}: {summary}", backlog.checkout.file_name().unwrap_or_default().display()));
        let event = json!({
            "event": notice.event,
            "kind": notice.kind,
            "agent": null,
            "summary": summary,
            "waiting": self.known.iter().filter(|notice| notice.event == "needs_you").count(),
            "run": notice.goal.and_then(|id| backlog.goal(id)?.lead.run.clone()),
            "project": backlog.checkout.to_string_lossy(),
            "goal": notice.goal,
        });
        let command = self.command.clone();
        std::thread::spawn(move || {
            run_notify_command(&command, &line, &event).or_log("notify");
        })
    }
}

fn notices(backlog: &Backlog) -> HashSet<BacklogNotice> {
    let mut notices = HashSet::new();
    let mut note = |event, kind, goal, summary| notices.insert(BacklogNotice { event, kind, goal, summary });
    for goal in &backlog.goals {
        let (kind, cause) = match &goal.phase {
            GoalPhase::Doubted => ("doubt", goal.candidate.as_ref().and_then(words::fault).unwrap_or_default()),
            GoalPhase::Parked { reason } => ("parked", format!("parked: {reason}")),
            GoalPhase::Blocked { obstacle } => ("blocked", format!("ready, but {obstacle}")),
            _ => continue,
        };
        note("needs_you", kind, Some(goal.id), format!("goal {} is {cause}", goal.id));
    }
    if backlog.is_started && backlog.is_out_of_budget() {
        note("needs_you", "budget", None, "the backlog's budget is spent".into());
    } else if backlog.is_started && !backlog.has_steps() {
        note("finished", "backlog", None, format!("the backlog has finished: {}", backlog.view(|_| None).tally()));
    }
    notices
}
