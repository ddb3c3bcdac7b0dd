//! Adds what has become of a goal's work to the journal of its latest run, which has ended by then. So that run's
//! report and diff tell of the commit that lands, and of its proof.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::StepContext;
use crate::backlog::goal::{Candidate, CandidateVerdict};
use crate::backlog::words;
use crate::evidence::{WeighedTeam, doubt_scope};
use crate::model::{
    AgentId, Answer, Ask, Cause, Event, Fact, FileHistory, FindingKind, OWN_WORK, Proof, ProofOutcome, ProofRun,
    RequestId, Settlement, Team, prompt_digest,
};
use crate::worktree::git::Git;
use crate::worktree::objects::Shelf;
use crate::worktree::tree::changes_since;

impl StepContext<'_> {
    /// Where a proof waits until the worktree holds what was proved.
    fn proof_file(&self) -> PathBuf {
        self.workshop.folder.logs(self.goal.id).join("proof.json")
    }

    pub(super) fn keep_proof(&self, proof: &Proof) -> Result<()> {
        crate::base::files::create_private_folder(&self.workshop.folder.logs(self.goal.id))?;
        Ok(fs::write(self.proof_file(), serde_json::to_vec(proof)?)?)
    }

    pub(super) fn forget_proof(&self) -> Result<()> {
        if self.proof_file().exists() {
            fs::remove_file(self.proof_file())?;
        }
        Ok(())
    }

    /// Call this once the worktree has been brought from `work` to the candidate.
    pub(super) fn record(&self, work: &str, candidate: &Candidate) -> Result<()> {
        let Some(id) = self.goal.lead.run.as_ref().filter(|_| self.workshop.setup.config.runs.keep) else {
            return Ok(());
        };
        let (run, git) = (self.workshop.setup.store().named(id)?, Git { root: self.worktree().root });
        ensure!(!run.is_live(), "run {id} is still going");
        let mut team = run.team()?;
        let mut events = changes_after_run(&team, &git, work, candidate)?;
        events.iter().for_each(|event| team.apply(event));
        team.derive();
        events.push(new_base(&team, &run.shelf(), &git, candidate)?.at(Utc::now()));
        if self.proof_file().exists() {
            let proof = serde_json::from_slice(&fs::read(self.proof_file())?)?;
            events.extend(self.proof_events(&team, proof, candidate));
        }
        // If the work goes back, the run that resumes this one must not take these words for the user's.
        let digest = prompt_digest(&words::for_lead(candidate, &self.goal.target));
        events.push(Fact::CrewPrompted { digest }.at(Utc::now()));
        run.append(&events)?;
        self.forget_proof()
    }

    fn proof_events(&self, team: &WeighedTeam, mut proof: Proof, candidate: &Candidate) -> Vec<Event> {
        let open_doubts = match &candidate.verdict {
            CandidateVerdict::Doubtful { doubts, .. } => &doubts[..],
            _ => &[],
        };
        // This doubt is the backlog's own, so the proof doesn't have it.
        let mut doubts = open_doubts.iter().chain(&self.goal.accepted);
        if let Some(doubt) = doubts.find(|doubt| doubt.kind == FindingKind::ChangesRules) {
            proof.findings.push(doubt.clone());
            proof = proof.concluded();
        }
        let now = Utc::now();
        let run = ProofRun {
            id: uuid::Uuid::new_v4().to_string(),
            began: now,
            subject: OWN_WORK.into(),
            tree: team.tree_digest(),
            work: team.work_on(OWN_WORK).1,
            is_own: true,
            is_by_backlog: true,
            proof,
        };
        let mut facts = Vec::new();
        if run.proof.outcome == ProofOutcome::Doubtful && open_doubts.is_empty() {
            let ask = Ask::Doubt {
                subject: run.subject.clone(),
                scope: doubt_scope(&run),
                findings: self.goal.accepted.clone(),
                output: String::new(),
                diff: String::new(),
            };
            let id = RequestId::from(&run.id);
            facts.push(Fact::Asked { id: id.clone(), agent: AgentId::lead(), call: None, ask });
            facts.push(Fact::Settled { id, settlement: Settlement::User(Answer::Allow) });
        }
        facts.push(Fact::Proof(run.into()));
        facts.into_iter().map(|fact| fact.at(now)).collect()
    }
}

/// What the target's tip has brought into the worktree, and what the user or a hook has changed there.
fn changes_after_run(team: &Team, git: &Git, work: &str, candidate: &Candidate) -> Result<Vec<Event>> {
    let brought = git.differences(&format!("{work}^"), &candidate.parent)?;
    let mut changes = Vec::new();
    for mut event in changes_since(team) {
        if let Fact::Changed { root, path, change } = &mut event.fact {
            if *root == git.root && brought.contains_key(path) {
                change.cause = Some(Cause::Git);
            }
            changes.push(event);
        }
    }
    Ok(changes)
}

/// Also keeps both sides of the goal's own changes, since the worktree will be removed.
fn new_base(team: &Team, shelf: &Shelf, git: &Git, candidate: &Candidate) -> Result<Fact> {
    let held = |path: &PathBuf| team.changes.file(&git.root.join(path)).and_then(FileHistory::version);
    let own = git.differences(&candidate.parent, &candidate.commit)?;
    for (path, [before, _]) in &own {
        for version in [Some(before), held(path)].into_iter().flatten().flatten() {
            shelf.keep(&git.root.join(path), version);
        }
    }
    let (.., start) = team.changes.trees().find(|(root, ..)| *root == git.root).context("it has no snapshots")?;
    let mut files = BTreeMap::new();
    for path in git.differences(&start.commit, &candidate.parent)?.into_keys() {
        // On disk, a file can differ from git's version by its mode or by a filter.
        let base = own.get(&path).map(|[before, _]| before).or(held(&path));
        if let (Some(name), Some(base)) = (path.to_str(), base) {
            files.insert(name.into(), base.clone());
        }
    }
    Ok(Fact::Rebased { root: git.root.clone(), files })
}
