//! The worktrees that Claude Code makes for the workflows' developers. Each is made ready before its agent starts, and
//! removed once its work is merged.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::proofs::Proofs;
use super::steps::{Step, SupervisedRun};
use crate::evidence::{Goal, WeighedTeam};
use crate::formats::layout::claude_worktree;
use crate::model::{Agent, AgentId, Answer, Ask, Check, CheckPurpose, Fact};
use crate::policy::exchange::{HookAnswer, Reply, Ticket};
use crate::policy::papers;
use crate::policy::rules::has_crew_role;

/// What came of making a worktree ready.
#[derive(Debug, Clone, PartialEq)]
pub enum Readiness {
    Ready { port: u16 },
    Failed { reason: String },
}

#[derive(Debug, Default)]
pub(super) struct AgentWorktrees {
    /// A set-up command that the user has approved. It outranks the one in the project's settings.
    pub approved_setup: Option<String>,
    declined_setup: Option<String>,
    /// The agents that are about to start, each with its worktree and its briefing.
    waiting: BTreeMap<Ticket, (PathBuf, Option<String>)>,
    /// `None` while it is being made ready.
    known: HashMap<PathBuf, Option<Readiness>>,
    removed: HashSet<PathBuf>,
}

/// The worktree that Claude Code has made for an agent. The lead's own is none.
pub(super) fn worktree_of<'a>(team: &WeighedTeam, agent: &'a Agent) -> Option<&'a Path> {
    let worktree = claude_worktree(agent.folder()?)?;
    let leads = team.agent(&AgentId::lead()).and_then(Agent::folder);
    (!leads.is_some_and(|folder| folder.starts_with(worktree))).then_some(worktree)
}

impl AgentWorktrees {
    /// Lets an agent start with its briefing, at once unless it is one of crew's and has a new worktree.
    pub fn admit(&mut self, run: &mut SupervisedRun, hook: Ticket, agent: &AgentId, briefing: Option<String>) {
        let agent = run.team.agent(agent).filter(|agent| has_crew_role(agent));
        let Some(worktree) = agent.and_then(|agent| worktree_of(run.team, agent)) else {
            return run.answer(hook, HookAnswer::telling(briefing));
        };
        match self.known.get(worktree) {
            Some(Some(Readiness::Ready { .. })) => return run.answer(hook, HookAnswer::telling(briefing)),
            Some(Some(Readiness::Failed { .. })) => _ = self.known.remove(worktree),
            Some(None) | None => {}
        }
        run.take(Step::Reply(hook, Reply::Wait));
        self.waiting.insert(hook, (worktree.into(), briefing));
    }

    pub fn hook_ended(&mut self, hook: Ticket) {
        self.waiting.remove(&hook);
    }

    /// Has each worktree made ready that an agent waits for, once it is settled which set-up may run.
    pub fn review(&mut self, run: &mut SupervisedRun, proofs: &Proofs) {
        let new = self.waiting.values().map(|(worktree, _)| worktree);
        let new: Vec<PathBuf> = new.filter(|worktree| !self.known.contains_key(*worktree)).cloned().collect();
        if new.is_empty() {
            return;
        }
        let Some(setup) = self.settle_setup(run, proofs) else { return };
        for worktree in new {
            self.known.insert(worktree.clone(), None);
            run.take(Step::PrepareWorktree { worktree, setup: setup.clone() });
        }
    }

    /// Empty if nothing is to run, and `None` while the user is asked.
    fn settle_setup(&self, run: &mut SupervisedRun, proofs: &Proofs) -> Option<String> {
        if let Some(setup) = &self.approved_setup {
            return Some(setup.clone());
        }
        let setup = &run.team.evidence().config.setup;
        if setup.is_empty() || self.declined_setup.as_ref() == Some(setup) {
            return Some(String::new());
        }
        if proofs.may_set_up_with(setup) {
            return Some(setup.clone());
        }
        if !run.is_asking(|ask| ask.check_purpose() == Some(CheckPurpose::Worktree)) {
            let check = Check { command: setup.clone(), setup: String::new() };
            run.ask(AgentId::lead(), None, Ask::to_run(check, CheckPurpose::Worktree, String::new(), String::new()));
        }
        None
    }

    pub fn answered(&mut self, ask: &Ask, answer: &Answer) {
        if let (Ask::Check { check, purpose: CheckPurpose::Worktree, .. }, Answer::Deny { .. }) = (ask, answer) {
            self.declined_setup = Some(check.command.clone());
        }
    }

    pub fn prepared(&mut self, run: &mut SupervisedRun, worktree: PathBuf, readiness: Readiness) {
        let about = format!("The worktree {}", run.team.show_path(&worktree));
        let words = match &readiness {
            Readiness::Ready { port } => {
                run.record(Fact::Problem { about, text: None });
                format!(
                    "Your worktree is ready. A server that you start there can have port {port}, which is $CREW_PORT."
                )
            }
            Readiness::Failed { reason } => {
                run.record(Fact::problem(about, format!("is not ready: {reason}")));
                format!("Your worktree is not ready: {reason}. Do no work there, and report this.")
            }
        };
        for (hook, (_, briefing)) in self.waiting.extract_if(.., |_, (own, _)| *own == worktree) {
            run.answer(hook, HookAnswer::telling(briefing.into_iter().chain([words.clone()])));
        }
        self.known.insert(worktree, Some(readiness));
    }

    pub fn remove_once_done(&mut self, run: &mut SupervisedRun, goal: &Goal) {
        let team = run.team;
        if goal.briefs.is_empty() || !goal.briefs.keys().all(|id| papers::is_done(team, goal, id)) {
            return;
        }
        let resting = team.agents().filter(|agent| has_crew_role(agent) && !agent.is_in_turn());
        for worktree in resting.filter_map(|agent| worktree_of(team, agent)) {
            if self.removed.insert(worktree.into()) {
                run.take(Step::RemoveWorktree(worktree.into()));
            }
        }
    }
}
