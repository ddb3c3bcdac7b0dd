//! Decides when a proof is made, asks before a check first runs, and passes on what a proof has found.

use std::collections::HashSet;

use chrono::TimeDelta;

use super::approved::{ApprovedChecks, rules_in_words, rules_of};
use super::outbox::Outbox;
use super::steps::{Step, SupervisedRun};
use super::{Receipt, Refusal};
use crate::base::text::{bullets, clip, quoted};
use crate::evidence::{Goal, Owed, Proving, WeighedTeam, doubt_scope, proved_as};
use crate::formats::report::{Origin, Outcome};
use crate::model::{AgentId, Answer, Ask, Check, CheckPurpose, OWN_WORK, Proof, ProofOutcome};

const END_OF_OUTPUT: &str = "The end of its output";

/// With the team quiet, the tree must have been still for this long before it is proved again.
const STILL_FOR: TimeDelta = TimeDelta::seconds(2);

#[derive(Debug, Default)]
pub struct Proofs {
    /// Whether a proof starts without the user's key.
    is_automatic: bool,
    approved: ApprovedChecks,
    running: Option<String>,
    /// What the user has asked for.
    ordered: Option<Owed>,
    /// `crew evidence --check` is waiting, so nothing waits for a quiet moment.
    is_awaited: bool,
    /// A proof will start once the tree has been still for long enough.
    is_imminent: bool,
    /// The refutations that were passed on, by the proof's id.
    told: HashSet<String>,
}

impl Proofs {
    pub fn new(is_automatic: bool, approved: Vec<Check>) -> Self {
        Self { is_automatic, approved: ApprovedChecks(approved), ..Self::default() }
    }

    pub fn are_under_way(&self) -> bool {
        self.running.is_some() || self.is_imminent || self.is_awaited
    }

    pub fn one_ended(&mut self) {
        self.running = None;
    }

    pub(super) fn approve(&mut self, check: Check) {
        self.approved.0.push(check);
    }

    pub(super) fn may_set_up_with(&self, line: &str) -> bool {
        self.approved.0.iter().any(|check| check.runs(line))
    }

    pub fn hurry(&mut self) {
        self.is_awaited = true;
    }

    /// What the user has asked for, and then those of `unasked`, if proofs start by themselves.
    fn wanted<'a>(&'a self, team: &WeighedTeam, unasked: &'a [Owed]) -> impl Iterator<Item = &'a Owed> + use<'a> {
        self.ordered.iter().chain(if self.is_automatic && team.has_worked() { unasked } else { &[] })
    }

    /// `completion_waits` if a call that would complete a task is at the gate.
    pub(super) fn review(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, completion_waits: bool) {
        let team = run.team;
        self.withdraw_outdated_questions(run);
        for proving in team.evidence().unsettled.iter().filter(|proving| Some(proving.run.began) >= team.launched()) {
            match proving.proof().outcome {
                ProofOutcome::Refuted if self.told.insert(proving.run.id.clone()) => {
                    send_back_refuted(run, outbox, proving)
                }
                ProofOutcome::Doubtful if proving.is_current => ask_once(run, doubt(proving)),
                _ => {}
            }
        }
        self.start_next(run, completion_waits);
    }

    fn start_next(&mut self, run: &mut SupervisedRun, completion_waits: bool) {
        let team = run.team;
        self.is_imminent = false;
        if self.running.is_some() {
            return;
        }
        let still_at = team.last_change_of_code().map_or(run.now, |changed| changed + STILL_FOR);
        let all_are_due = self.is_awaited || completion_waits || (team.is_quiet() && still_at <= run.now);
        // What the user has asked for follows a pass too.
        let is_due = |owed: &&Owed| all_are_due || owed.follows_pass;
        let next = &team.evidence().next_owed;
        if team.is_quiet() && !self.wanted(team, next).all(|owed| is_due(&owed)) {
            self.is_imminent = true;
            run.look_again(still_at);
        }
        for owed in self.wanted(team, next).filter(is_due).cloned().collect::<Vec<_>>() {
            let is_ordered = self.ordered.as_ref() == Some(&owed);
            if self.approved.has(&owed.check) {
                self.ordered.take_if(|_| is_ordered);
                self.running = Some(owed.subject.clone());
                return run.take(Step::Prove { owed, afresh: is_ordered });
            }
            let note = rules_in_words(&owed.check);
            ask_once(run, Ask::to_run(owed.check, CheckPurpose::Proof, owed.subject, note));
        }
        self.is_awaited = false;
    }

    fn withdraw_outdated_questions(&self, run: &mut SupervisedRun) {
        let team = run.team;
        for open in team.queue() {
            let still_matters = match &open.ask {
                Ask::Check { check, purpose: CheckPurpose::Proof, .. } => {
                    !self.approved.has(check)
                        && self.wanted(team, &team.evidence().next_owed).any(|owed| owed.check == *check)
                }
                // While it is proved again, the same doubt is likely to come back.
                Ask::Doubt { scope, subject, .. } => team.evidence().unsettled.iter().any(|proving| {
                    doubt_scope(&proving.run) == *scope
                        || (proving.run.subject == *subject && proving.proof().outcome == ProofOutcome::Running)
                }),
                _ => true,
            };
            if !still_matters {
                run.withdraw(&open.id);
            }
        }
    }

    /// Whether completing this task has to wait for a proof, or for the user's word on one.
    pub(super) fn keep_waiting(&self, team: &WeighedTeam, goal: &Goal, subject: &str) -> bool {
        let is_asked_about = |ask: &Ask| matches!(ask, Ask::Doubt { subject: doubted, .. } if doubted == subject);
        // No question is worth waiting for if the answer couldn't complete the task.
        let could_hold = goal.latest(subject).is_none_or(|verdict| verdict.could_be_proved());
        let owed = self.wanted(team, &team.evidence().owed).find(|owed| owed.subject == subject);
        self.running.as_deref() == Some(subject)
            || owed.is_some_and(|owed| could_hold || self.approved.has(&owed.check))
            || (could_hold && team.queue().iter().any(|open| is_asked_about(&open.ask)))
    }

    /// Takes the user's answer to one of this module's questions.
    pub(super) fn answered(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, ask: &Ask, answer: &Answer) {
        match (ask, answer) {
            (Ask::Check { check, .. }, Answer::Deny { .. }) => _ = self.ordered.take_if(|owed| owed.check == *check),
            (Ask::Check { check, purpose, .. }, _) => {
                self.approved.0.push(check.clone());
                if *answer != Answer::Allow || *purpose == CheckPurpose::FirstSettings {
                    self.approved.0.extend(rules_of(check));
                    [check.clone()].into_iter().chain(rules_of(check)).for_each(|check| run.take(Step::Approve(check)));
                }
            }
            (Ask::Doubt { subject, findings, output, .. }, Answer::Deny { reason }) => {
                let text = format!(
                    "I am sending {} back. crew ran its check, and doubts it:\n{}{}\n{reason}\nHave that mended, and then checked again.",
                    name(subject),
                    clip(&bullets(findings), 2_000),
                    quoted(END_OF_OUTPUT, output)
                );
                outbox.queue(run, &AgentId::lead(), text);
            }
            _ => {}
        }
    }

    /// The user's key: it proves a subject of the latest goal, or cancels the proof that is running.
    pub(super) fn prove_or_cancel(
        &mut self,
        run: &mut SupervisedRun,
        subject: Option<&str>,
    ) -> Result<Receipt, Refusal> {
        let team = run.team;
        if let Some(running) = &self.running {
            run.take(Step::CancelProof);
            return Ok(Receipt::Delayed(format!("Cancelling the proof of {running}")));
        }
        let refusal = |reason: &str| Refusal(reason.into());
        if !team.changes.has_snapshots() {
            return Err(refusal("a proof needs a git working tree"));
        }
        let (evidence, none, subject) = (team.evidence(), Goal::default(), subject.unwrap_or(OWN_WORK));
        let goal = evidence.current().unwrap_or(&none);
        let verdict = goal.latest(subject);
        if verdict.map_or(subject != OWN_WORK, |verdict| verdict.outcome() != Outcome::Pass) {
            return Err(refusal("only a pass of the latest request can be proved"));
        }
        let check = evidence.check_for(goal, subject).or_else(|| verdict?.check());
        let check = check.ok_or_else(|| refusal("no check is known; name one as `check:` in .team/config.md"))?;
        let is_own = verdict.is_none_or(|verdict| verdict.claim.origin == Origin::Crew);
        self.ordered = Some(Owed { subject: proved_as(subject).into(), check, follows_pass: true, is_own });
        Ok(Receipt::Done)
    }
}

fn send_back_refuted(run: &mut SupervisedRun, outbox: &mut Outbox, proving: &Proving) {
    let (subject, evidence) = (&proving.run.subject, run.team.evidence());
    let history = evidence.current().into_iter().flat_map(|goal| goal.history(subject));
    let refuted = history
        .filter(|verdict| verdict.proving.as_ref().is_some_and(|own| own.proof().outcome == ProofOutcome::Refuted));
    if refuted.count() > evidence.config.max_fix_rounds as usize {
        return run
            .notice(format!("{subject} is refuted again, and has used up its fix rounds, so the lead is not told"));
    }
    let text = format!(
        "crew ran the check for {} itself, on a copy without ignored files, and it is not done: {}.{}\nHave the cause mended, and then checked again.",
        name(subject),
        proving.proof().reason(),
        quoted_failure(proving.proof())
    );
    outbox.queue_news(run, &AgentId::lead(), text, false);
}

fn ask_once(run: &mut SupervisedRun, ask: Ask) {
    let is_same = |other: &Ask| match (&ask, other) {
        (Ask::Check { check, .. }, Ask::Check { check: other, .. }) => check == other,
        (Ask::Doubt { scope, .. }, Ask::Doubt { scope: other, .. }) => scope == other,
        _ => false,
    };
    if !run.is_asking(is_same) {
        run.ask(AgentId::lead(), None, ask);
    }
}

fn name(subject: &str) -> &str {
    if subject == OWN_WORK { "your work" } else { subject }
}

fn doubt(proving: &Proving) -> Ask {
    let (run, proof) = (&proving.run, proving.proof());
    let output = proof.failure().map(|trial| trial.output.clone()).unwrap_or_default();
    let findings =
        proof.findings.iter().filter(|finding| finding.kind.outcome() == ProofOutcome::Doubtful).cloned().collect();
    Ask::Doubt { subject: run.subject.clone(), scope: doubt_scope(run), findings, output, diff: proof.diff.clone() }
}

fn quoted_failure(proof: &Proof) -> String {
    proof.failure().map(|trial| quoted(END_OF_OUTPUT, &trial.output)).unwrap_or_default()
}
