//! A live run in brief, for lists and for scripts that wait.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::text::{clip_words, one_line};
use crate::evidence::{Standing, Verdict, WeighedTeam};
use crate::model::scene::Progress;
use crate::model::{AgentId, AgentState, Background, LimitWindow, RequestId, Spend, TaskStatus, Time};
use crate::run::scene::Scene;

const LONGEST_GOAL: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    pub attached: bool,
    pub progress: Progress,
    /// Oldest first.
    pub queue: Vec<Waiting>,
    /// The names of the agents that crew is holding.
    pub paused: Vec<String>,
    /// Each failed agent's name and error.
    pub failed: Vec<(String, String)>,
    /// An agent was cut off by a usage limit or an overload, and is woken when that is over.
    pub waits_out_outage: bool,
    pub all_are_paused: bool,
    pub is_stopped: bool,
    /// The names of the agents that are at work.
    pub working: Vec<String>,
    /// What the user asked the team for.
    pub goal: String,
    /// Where the lead works, which can be a worktree of the project.
    pub folder: Option<PathBuf>,
    /// How many tasks are completed, and how many there are.
    pub tasks: (usize, usize),
    /// How many verdicts are proved passes, and how many there are.
    pub proved: (usize, usize),
    pub spend: Spend,
    /// The plan's windows, as last read. There are none with an API key.
    pub limits: Vec<LimitWindow>,
    pub limits_read: Option<Time>,
    pub others_ran: bool,
    /// The reset until which the team is paused, so that the user's reserve is left.
    pub waits_for_reset: Option<Time>,
    /// Why each pass that crew had proved is no longer proved.
    pub lost_proofs: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub id: RequestId,
    pub at: Time,
    pub kind: String,
    pub agent: String,
    pub summary: String,
    pub background: Background,
}

impl Overview {
    pub fn of(Scene { team, progress, .. }: &Scene) -> Self {
        let queue = team.queue().iter().map(|open| Waiting {
            id: open.id.clone(),
            at: open.at,
            kind: open.ask.kind().into(),
            agent: one_line(team.name_of(open.agent.as_str())),
            summary: open.ask.summary(),
            background: team.background_of(open),
        });
        let paused = team.agents().filter(|agent| agent.state == AgentState::Paused);
        let failed = team.failed_agents().map(|agent| (one_line(&agent.name), one_line(agent.error().unwrap_or(""))));
        let working = team.agents().filter(|agent| agent.state == AgentState::Working);
        let goal = team.evidence().current();
        let words = goal.and_then(|goal| goal.text.as_deref()).or(team.opening_request());
        let with_status = |status| team.tasks.iter().filter(|task| task.status == status).count();
        let completed = with_status(TaskStatus::Completed);
        let verdicts = || goal.into_iter().flat_map(|goal| goal.latest_of_each());
        let proved = verdicts().filter(|verdict| verdict.standing().is_proof());
        Self {
            waits_out_outage: team.failed_agents().any(|agent| agent.outage().is_some()),
            attached: team.is_attached(),
            all_are_paused: team.all_are_paused(),
            is_stopped: team.lead_is_kept_stopped(),
            working: working.map(|agent| one_line(&agent.label)).collect(),
            goal: one_line(&clip_words(words.unwrap_or_default(), LONGEST_GOAL)),
            folder: team.agent(&AgentId::lead()).and_then(|lead| lead.folder()).cloned(),
            tasks: (completed, completed + with_status(TaskStatus::Pending) + with_status(TaskStatus::InProgress)),
            proved: (proved.count(), verdicts().count()),
            spend: team.totals().spend,
            limits: team.usage.limits.windows(team.latest()).cloned().collect(),
            limits_read: team.usage.limits.last_read(),
            others_ran: team.usage.limits.others_ran,
            waits_for_reset: team.waits_for_reset(),
            lost_proofs: lost_proofs(team),
            progress: *progress,
            queue: queue.collect(),
            paused: paused.map(|agent| one_line(&agent.name)).collect(),
            failed: failed.collect(),
        }
    }
}

/// A line for each piece of the latest goal's work that was proved when it was finished, and is not now.
pub fn lost_proofs(team: &WeighedTeam) -> Vec<String> {
    let Some(goal) = team.evidence().current() else { return Vec::new() };
    let lost = |verdict: &Verdict| {
        let mut rounds = goal.history(&verdict.subject);
        let was_proved = rounds.any(|round| round.standing_when_given().is_proof());
        let reason = match (verdict.standing(), verdict.lack_of_proof()) {
            (Standing::Refuted | Standing::Doubtful, _) => verdict.proving.as_ref()?.proof().reason().to_string(),
            (_, lack) => lack?.to_string(),
        };
        was_proved.then(|| one_line(&format!("{} has lost its proof: {reason}", verdict.subject)))
    };
    goal.latest_of_each().filter_map(lost).collect()
}
