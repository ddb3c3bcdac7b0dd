//! What `crew backlog` prints.

use std::path::PathBuf;

use chrono::{Local, Utc};
use serde::Serialize;

use crate::backlog::{BacklogView, GoalId, GoalState, GoalView};
use crate::base::text::{clip_words, elapsed, one_line, plural};
use crate::cli::json::VERSION;
use crate::cli::output::{sections, table};
use crate::model::{Time, Usd, WindowShare};

/// So many goals that need the user are explained one by one.
const MOST_EXPLAINED: usize = 30;

#[derive(Serialize)]
pub struct BacklogJson<'a> {
    version: u32,
    started: bool,
    fault: Option<String>,
    goals: Vec<GoalJson<'a>>,
}

#[derive(Serialize)]
struct GoalJson<'a> {
    id: GoalId,
    text: &'a str,
    state: GoalState,
    reason: &'a Option<String>,
    branch: &'a Option<String>,
    worktree: &'a Option<PathBuf>,
    run: &'a Option<String>,
    commit: &'a Option<String>,
    cost_usd: f64,
    /// Left out with an API key.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    shares: &'a [WindowShare],
    target: &'a str,
    after: &'a [GoalId],
    added: Time,
    since: Time,
    proof: &'a Option<String>,
}

impl<'a> BacklogJson<'a> {
    pub fn of(view: &'a BacklogView) -> Self {
        let entry = |goal: &'a GoalView| GoalJson {
            id: goal.id,
            text: &goal.text,
            state: goal.state,
            reason: &goal.reason,
            branch: &goal.branch,
            worktree: &goal.worktree,
            run: &goal.run,
            commit: &goal.commit,
            cost_usd: goal.cost_usd,
            shares: &goal.shares,
            target: &goal.target,
            after: &goal.after,
            added: goal.added,
            since: goal.since,
            proof: &goal.proof,
        };
        let fault = view.fault.as_ref().map(ToString::to_string);
        Self { version: VERSION, started: view.is_started, fault, goals: view.goals.iter().map(entry).collect() }
    }
}

pub fn in_words(view: &BacklogView) -> String {
    if view.goals.is_empty() {
        return "The backlog is empty. `crew backlog add \"a change you want\"` adds a goal.".into();
    }
    let now = Utc::now();
    let rows = view.goals.iter().map(|goal| {
        let note = match (&goal.commit, &goal.reason) {
            (None, Some(reason)) if !goal.waits_for_user() && goal.reason != view.delay => clip_words(reason, 70),
            (Some(commit), _) => format!("{commit:.8} {}", goal.proof.as_deref().unwrap_or_default()),
            _ => goal.proof.clone().unwrap_or_default(),
        };
        let cost = if goal.run.is_some() { Usd::from_dollars(goal.cost_usd).to_string() } else { String::new() };
        [
            goal.id.to_string(),
            goal.state.words().into(),
            elapsed(now - goal.since),
            goal.shares.iter().fold(cost, |cost, share| format!("{cost}, {share}")),
            clip_words(&goal.title(), 50),
            note,
        ]
    });
    let waiting = Vec::from_iter(view.goals.iter().filter(|goal| goal.waits_for_user() && goal.reason.is_some()));
    let mut explained: String = waiting.iter().take(MOST_EXPLAINED).map(|goal| explain(goal)).collect();
    if waiting.len() > MOST_EXPLAINED {
        explained +=
            &format!("{} more wait for you; --json has them all.\n", plural(waiting.len() - MOST_EXPLAINED, "goal"));
    }
    for goal in view.latest_goals().filter(|goal| goal.state == GoalState::Landed && goal.reason.is_some()) {
        explained += &format!("{}\n", outcome(goal));
    }
    if view.goals.iter().any(|goal| goal.state == GoalState::Ready && goal.reason.is_none()) {
        explained += "`crew backlog show ID` prints a ready goal's commit, and `land ID` or `land --all` lands it.";
    }
    let has_waiting = view.goals.iter().any(|goal| goal.state == GoalState::Waiting);
    let budget = view.budget.map(|budget| format!(" of {budget}")).unwrap_or_default();
    let windows = view.limits.iter().filter(|window| window.is_current(now));
    let windows: String = windows.map(|window| format!(" · {}", window.in_words(now, &Local))).collect();
    let which = if view.latest_goals().count() < view.goals.len() {
        format!("From goal {}: ", view.first_of_batch)
    } else {
        String::new()
    };
    sections([
        table(["id", "state", "for", "cost", "goal", "note"], &["id", "for", "cost"], rows),
        explained,
        format!("{which}{} · {}{budget}{windows}", view.tally(), view.cost()),
        view.delay.iter().filter(|_| has_waiting).map(|delay| format!("Goals wait because {delay}.")).collect(),
        view.fault.iter().map(|fault| format!("Nothing moves: {fault}.")).collect(),
    ])
}

/// Why a goal waits for the user, and what they can do.
fn explain(goal: &GoalView) -> String {
    let id = goal.id;
    let next = match (goal.state, &goal.run) {
        (GoalState::Ready, _) => format!("`crew backlog land {id}`, once the way is clear"),
        (GoalState::NeedsYou, Some(run)) if goal.live => format!("`crew teams`, or `crew open {run}`"),
        (GoalState::NeedsYou, _) => format!("`crew backlog accept {id}`, `retry {id} NOTE` or `drop {id}`"),
        _ => format!("`crew backlog retry {id} [NOTE]` or `drop {id}`"),
    };
    format!("{}\n  {next}\n", outcome(goal))
}

pub fn outcomes(view: &BacklogView, ids: &[GoalId]) -> String {
    Vec::from_iter(ids.iter().filter_map(|id| view.goal(*id)).map(outcome)).join("\n")
}

fn outcome(goal: &GoalView) -> String {
    let state = match (goal.state, &goal.commit, &goal.branch) {
        (GoalState::Landed, Some(commit), _) if let Some(remark) = &goal.reason => {
            return one_line(&format!("Goal {} is on {} as {commit:.12}, and {remark}", goal.id, goal.target));
        }
        (GoalState::Landed, Some(commit), _) => format!("has landed on {} as {commit:.12}", goal.target),
        (GoalState::Dropped, _, Some(branch)) if goal.worktree.is_some() => {
            format!("is dropped, and its work is on {branch}")
        }
        (GoalState::NeedsYou, ..) => "needs you".into(),
        (state, ..) => format!("is {}", state.words()),
    };
    let reason = goal.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    one_line(&format!("Goal {} {state}{reason}", goal.id))
}
