//! The team's rules. They can refuse a call or put it to the user, and never grant a permission. No I/O.

mod editing;
mod goals;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use progress::{completed_by, is_work_on, subject_of_loop, working_on};
use serde::Deserialize;

use crate::evidence::WeighedTeam;
use crate::formats::shell::SharedRef;
use crate::model::{Agent, AgentId, Answer, Ask, Choice, Detail, Rule, Time};

/// What a tool call is about to do, as far as the rules care.
#[derive(Debug, Clone, PartialEq)]
pub enum Intent {
    Edit(WriteTarget),
    Run {
        command: String,
        writes: Vec<WriteTarget>,
        shared_refs: Vec<SharedRef>,
    },
    /// Marks the task with this id on the shared list as completed.
    Complete(String),
    Start {
        role: String,
        name: Option<String>,
        /// Its description on the first line, and then its prompt.
        about: String,
    },
    Message {
        to: String,
        text: String,
    },
    /// A tool of an MCP server's, which may do anything.
    Unknown,
    Other,
}

/// A file that a call would write.
#[derive(Debug, Clone, PartialEq)]
pub struct WriteTarget {
    /// With no link and no `..` in it.
    pub path: PathBuf,
    /// It is a temporary file, a device, or one of Claude Code's own.
    pub is_scratch: bool,
}

impl Intent {
    /// The files that it plainly writes, less scratch.
    pub fn files(&self) -> Vec<&Path> {
        let targets = match self {
            Self::Edit(target) => std::slice::from_ref(target),
            Self::Run { writes, .. } => writes,
            _ => &[],
        };
        targets.iter().filter(|target| !target.is_scratch).map(|target| target.path.as_path()).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleMode {
    Enforce,
    Warn,
    Off,
}

/// The modes that the user has set. Any other rule is enforced on crew's own roles and warns elsewhere.
pub type RuleModes = BTreeMap<Rule, RuleMode>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rules {
    pub modes: RuleModes,
    /// In a run that works on a goal of a backlog: the branch that the goal is to land on.
    pub goals_target: Option<String>,
}

/// A tool call that is waiting to run.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    pub agent: &'a Agent,
    pub began: Time,
    pub intent: &'a Intent,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub rule: Rule,
    /// A decision of the user's holds for every breach of the same rule and scope.
    pub scope: String,
    pub agent: AgentId,
    /// One line that reads on from the agent's name.
    pub summary: String,
    pub detail: String,
    /// What the agent is told when the call is refused.
    pub advice: String,
    /// Whether it concerns an agent with one of crew's roles, or such an agent's task.
    concerns_crew: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    Warn(Breach),
    Refuse(Breach),
    /// The call is held until the user has decided.
    Ask(Breach),
}

impl Breach {
    /// `preview` is what the call that it holds would do.
    pub fn ask(&self, preview: Option<&Detail>) -> Ask {
        let is_about_files =
            matches!(self.rule, Rule::KeepToBrief | Rule::LeadOwnsBriefs | Rule::OneEditor | Rule::BlastRadius);
        Ask::Rule {
            rule: self.rule,
            scope: self.scope.clone(),
            summary: self.summary.clone(),
            detail: self.detail.clone(),
            preview: preview.filter(|_| is_about_files).cloned(),
        }
    }
}

impl Rules {
    /// For a run in which crew can hold no call.
    pub fn warning_only() -> Self {
        let modes = [Rule::FixLoopEnds, Rule::ThreeStrikes].map(|rule| (rule, RuleMode::Warn)).into();
        Self { modes, goals_target: None }
    }

    /// Whether the user has set a rule to do no more than warn.
    pub fn is_relaxed(&self, rule: Rule) -> bool {
        self.modes.get(&rule).is_some_and(|mode| *mode != RuleMode::Enforce)
    }

    /// Whether one of them could refuse or hold a call in this team.
    pub fn are_in_force(&self, team: &WeighedTeam) -> bool {
        self.modes.values().any(|mode| *mode == RuleMode::Enforce)
            || self.goals_target.is_some()
            || team.evidence().current().is_some()
            || team.active_agents().any(has_crew_role)
    }

    /// What the rules have against a call.
    pub fn check(&self, team: &WeighedTeam, attempt: Attempt) -> Vec<Objection> {
        let breaches = editing::breaches(team, attempt).into_iter().chain(progress::breaches(team, attempt));
        let breaches = breaches.chain(self.goals_target.as_ref().and_then(|target| goals::breach(attempt, target)));
        breaches.filter_map(|breach| self.weigh(team, breach, Some(attempt.began))).collect()
    }

    /// What needs the user although no call is waiting on it.
    pub fn standing(&self, team: &WeighedTeam) -> Vec<Objection> {
        progress::standing(team).into_iter().filter_map(|breach| self.weigh(team, breach, None)).collect()
    }

    /// What to tell the lead about a consensus table whose rulings don't follow from its votes.
    pub fn consensus(&self, team: &WeighedTeam) -> Option<Objection> {
        self.weigh(team, progress::miscounted(team)?, None)
    }

    fn weigh(&self, team: &WeighedTeam, mut breach: Breach, call_began: Option<Time>) -> Option<Objection> {
        let default = if breach.concerns_crew { RuleMode::Enforce } else { RuleMode::Warn };
        match self.modes.get(&breach.rule).copied().unwrap_or(default) {
            RuleMode::Off => return None,
            RuleMode::Warn => return Some(Objection::Warn(breach)),
            RuleMode::Enforce => {}
        }
        if matches!(breach.rule, Rule::CheckersDontEdit | Rule::DoneNeedsProof | Rule::Consensus | Rule::GoalsKeepApart)
        {
            return Some(Objection::Refuse(breach));
        }
        let Some((decided, answer)) = decision(team, breach.rule, &breach.scope) else {
            return Some(Objection::Ask(breach));
        };
        let was_waiting = call_began? <= decided;
        breach.advice = match answer {
            Answer::Deny { reason } if was_waiting => format!("The user refused this. {} {reason}", breach.advice),

            Answer::Choose { choice: Choice::Accept, .. } => {
                "The user accepted this work as it is. Do no more on it.".into()
            }
            Answer::Choose { choice: Choice::Stop, .. } => "The user stopped this work. Do no more on it.".into(),
            Answer::Allow | Answer::Choose { choice: Choice::OneMoreRound | Choice::Guide, .. } => return None,
            // A refusal is for the call that was waiting, so a later try is put to the user again. So is an answer
            // that means nothing here.
            _ => return Some(Objection::Ask(breach)),
        };
        Some(Objection::Refuse(breach))
    }
}

/// The user's latest word on a rule and scope.
fn decision<'a>(team: &'a WeighedTeam, wanted: Rule, wanted_scope: &str) -> Option<(Time, &'a Answer)> {
    team.requests.decisions().into_iter().rev().find_map(|(at, request, answer)| match &request.ask {
        Ask::Rule { rule, scope, .. } if *rule == wanted && scope == wanted_scope => Some((at, answer)),
        _ => None,
    })
}

pub fn has_crew_role(agent: &Agent) -> bool {
    agent.role().is_some_and(is_crew_role)
}

pub fn is_crew_role(role: &str) -> bool {
    role.starts_with("crew:")
}
