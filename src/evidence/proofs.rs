//! Puts crew's own proofs beside the passes that they are about, and works out which are still owed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::WeighedTeam;
use super::code::{self, CodeFile};
use super::work::Shares;
use super::{Evidence, Goal, SPRINT, SPRINT_QA, Verdict};
use crate::base::text::digest_of;
use crate::formats::report::{Origin, Outcome};
use crate::formats::shell::all_of;
use crate::formats::wording::names_a_gate;
use crate::model::{Answer, Ask, Check, OWN_WORK, Proof, ProofOutcome, ProofRun, Time, Version};

/// A proof, as it bears on a pass.
#[derive(Debug, Clone, PartialEq)]
pub struct Proving {
    pub run: Arc<ProofRun>,
    /// Whether the project's code is still as it was proved.
    pub is_current: bool,
    /// What the user has answered to its doubts.
    pub is_accepted: Option<bool>,
}

/// A proof that is yet to be made.
#[derive(Debug, Clone, PartialEq)]
pub struct Owed {
    pub subject: String,
    pub check: Check,
    /// A PASS is proved at once. Any other proof waits for a quiet moment.
    pub follows_pass: bool,
    /// No agent gives a verdict on this work, so the proof is the verdict.
    pub is_own: bool,
}

/// A file that changed in the run. It is the same before and after if it is another task's.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct WorkFile {
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Proving {
    pub fn proof(&self) -> &Proof {
        &self.run.proof
    }

    /// Whether it shows that the work holds, as the code is now.
    pub fn stands(&self) -> bool {
        self.is_current && (self.proof().outcome == ProofOutcome::Proved || self.is_accepted == Some(true))
    }
}

/// A sprint's overall verdict rests on the proof of its QA's.
pub fn proved_as(subject: &str) -> &str {
    if subject == SPRINT { SPRINT_QA } else { subject }
}

/// The code in the project's own tree that a check can depend on.
fn provable<'c, 'a>(team: &'c WeighedTeam, code: &'c [CodeFile<'a>]) -> impl Iterator<Item = &'c CodeFile<'a>> {
    code.iter().filter(|file| {
        file.is_in_project(team) && !file.is_prose() && file.changed_between(Time::MIN_UTC, Time::MAX_UTC)
    })
}

pub fn attach(team: &WeighedTeam, evidence: &mut Evidence, code: &[CodeFile]) {
    // Journals keep this digest, so it must not depend on where the project is.
    let versions: Vec<_> = provable(team, code).map(|file| (&file.relative, file.version())).collect();
    evidence.tree = digest_of(versions);
    evidence.last_change = provable(team, code).filter_map(CodeFile::last_change).max();
    let decisions = team.escalations.decisions();
    let mut declined: HashSet<&Check> = HashSet::new();
    for (at, asked, answer) in &decisions {
        match (&asked.ask, answer) {
            (Ask::Check { check, .. }, Answer::Deny { .. }) if Some(*at) >= team.launched() => declined.insert(check),
            (Ask::Check { check, .. }, _) => declined.remove(check),
            _ => continue,
        };
    }
    let accepted = |run: &ProofRun| {
        let mut answers = decisions.iter().rev().filter(|_| run.proof.outcome == ProofOutcome::Doubtful);
        let answer =
            answers.find(|(_, asked, _)| matches!(&asked.ask, Ask::Doubt { scope, .. } if *scope == run.doubt_scope()));
        answer.map(|(.., answer)| **answer == Answer::Allow)
    };
    let ends: Vec<Time> =
        evidence.requests.iter().skip(1).map(|request| request.began).chain([Time::MAX_UTC]).collect();
    let mut requests = std::mem::take(&mut evidence.requests);
    for (request, end) in requests.iter_mut().zip(ends) {
        let mut verdicts = std::mem::take(&mut request.verdicts);
        let mut next_verdicts = std::collections::HashMap::new();
        for verdict in verdicts.iter_mut().rev() {
            let next = next_verdicts.insert(verdict.subject.clone(), verdict.at);
            if verdict.outcome() != Outcome::Pass {
                continue;
            }
            let check = evidence.check_for(request, &verdict.subject);
            let runs = team.sources.proofs_of(proved_as(&verdict.subject), request.began..next.unwrap_or(end));
            let is_reusable = |run: &&&Arc<ProofRun>| {
                matches!(run.proof.outcome, ProofOutcome::Proved | ProofOutcome::Doubtful)
                    && run.tree == evidence.tree
                    && check.as_ref().is_some_and(|check| check.command == run.proof.command)
            };
            let since = || runs.iter().rev().take_while(|run| run.began >= verdict.at);
            let last = since().next().or_else(|| runs.iter().rev().find(is_reusable)).map(|run| as_it_ended(team, run));
            // A proof that could not be made doesn't clear what an earlier one found.
            let is_adverse =
                |run: &&&Arc<ProofRun>| matches!(run.proof.outcome, ProofOutcome::Refuted | ProofOutcome::Doubtful);
            let standing = match &last {
                Some(last) if last.proof.outcome == ProofOutcome::Unknown => {
                    since().find(is_adverse).map(|run| Arc::clone(run))
                }
                _ => None,
            };
            verdict.is_declined = check.as_ref().is_some_and(|check| declined.contains(check));
            let is_done = last.as_ref().is_some_and(|last| {
                last.tree == evidence.tree && check.as_ref().is_none_or(|check| check.command == last.proof.command)
            });
            verdict.proving = standing.or(last).map(|run| Proving {
                is_current: run.tree == evidence.tree,
                is_accepted: accepted(&run),
                run,
            });

            let is_wanted = verdict.proving.is_some()
                || (Some(verdict.at) >= team.launched() && evidence.proves_unasked(team, request, verdict));
            if end == Time::MAX_UTC
                && next.is_none()
                && is_wanted
                && !is_done
                && !verdict.is_declined
                && let Some(check) = check.or_else(|| verdict.check())
            {
                let (subject, is_own) = (proved_as(&verdict.subject).to_owned(), verdict.claim.origin == Origin::Crew);
                evidence.owed.push(Owed { subject, check, follows_pass: verdict.proving.is_none(), is_own });
            }
        }
        request.verdicts = verdicts;
    }
    evidence.requests = requests;
    evidence.owed.reverse();
    let own = own_work(team, evidence).into_iter().filter(|owed| !declined.contains(&owed.check)).collect::<Vec<_>>();
    evidence.owed.extend(own);
    evidence.owed.retain(|_| team.changes.has_snapshots());
    let mut seen = HashSet::new();
    evidence.next_owed =
        evidence.owed.iter().filter(|owed| seen.insert((&owed.check, owed.follows_pass))).cloned().collect();
    let latest = evidence.current().into_iter().flat_map(Goal::latest_of_each);
    let unsettled = latest
        .filter_map(|verdict| verdict.proving.clone())
        .filter(|proving| proving.proof().outcome != ProofOutcome::Proved);
    evidence.unsettled = unsettled.filter(|proving| proving.is_accepted.is_none()).collect();
}

fn as_it_ended(team: &WeighedTeam, run: &Arc<ProofRun>) -> Arc<ProofRun> {
    if run.proof.outcome == ProofOutcome::Running && team.has_ended_since(run.began) {
        let proof = Proof::unknown(&run.proof.command, "the run ended first");
        return Arc::new(ProofRun { proof, tree: String::new(), ..ProofRun::clone(run) });
    }
    Arc::clone(run)
}

/// The first proof of what the lead did alone: a task that it owns, or any change where the project names its check.
fn own_work(team: &WeighedTeam, evidence: &Evidence) -> Vec<Owed> {
    let none = Goal::default();
    let request = evidence.current().unwrap_or(&none);
    let is_leads = |id: &&String| {
        request.briefs[*id].owner.as_deref() == Some("lead")
            && request.latest(id).is_none()
            && team.agents().all(|agent| agent.id.is_lead() || agent.assigned_task() != Some(id))
    };
    let has_no_subject = request.briefs.is_empty() && request.verdicts.is_empty() && request.sprint.is_none();
    let has_changed = evidence.last_change >= team.launched();
    let subjects = request
        .briefs
        .keys()
        .filter(is_leads)
        .map(String::as_str)
        .chain((has_no_subject && has_changed).then_some(OWN_WORK));
    let owed = |subject: &str| {
        Some(Owed {
            subject: subject.into(),
            check: evidence.check_for(request, subject)?,
            follows_pass: false,
            is_own: true,
        })
    };
    subjects.filter_map(owed).collect()
}

impl Evidence {
    /// The brief's, the sprint plan's, or else the project's.
    pub fn check_for(&self, request: &Goal, subject: &str) -> Option<Check> {
        let command = match request.commands_for(subject) {
            [] => self.config.check.command.clone(),
            commands => all_of(commands),
        };
        (!command.is_empty()).then(|| Check { command, setup: self.config.check.setup.clone() })
    }

    fn proves_unasked(&self, team: &WeighedTeam, request: &Goal, verdict: &Verdict) -> bool {
        let owner = request.briefs.get(&verdict.subject).and_then(|brief| brief.owner.as_deref());
        let checker = verdict.by.as_ref().and_then(|by| team.agent(by)?.role());
        let is_crews = request.text.is_some() || owner.into_iter().chain(checker).any(|role| role.starts_with("crew:"));
        (is_crews && !request.commands_for(&verdict.subject).is_empty()) || !self.config.check.command.is_empty()
    }

    /// When the work on a request began. One with no command may have had some before its first brief.
    pub(super) fn work_began(&self, request: &Goal) -> Time {
        let earlier = request.number.checked_sub(2).and_then(|index| self.requests.get(index)?.verdicts.last());
        if request.text.is_some() { request.began } else { earlier.map_or(Time::MIN_UTC, |verdict| verdict.at) }
    }
}

impl Verdict {
    /// What to prove it by where nothing names a check: as before, or else the tests that its author ran.
    pub fn check(&self) -> Option<Check> {
        let ran = || self.checks.iter().filter(|run| run.ran.is_some()).map(|run| run.command.clone());
        let gates: Vec<String> = ran().filter(|command| names_a_gate(command)).collect();
        let command = match &self.proving {
            Some(proving) => proving.proof().command.clone(),
            None => all_of(&if gates.is_empty() { ran().collect() } else { gates }),
        };
        (!command.is_empty()).then_some(Check { command, setup: String::new() })
    }
}

impl WeighedTeam {
    /// The files that a proof of this subject of the latest request is about, and a digest of its own among them.
    pub fn work_on(&self, subject: &str) -> (Vec<WorkFile>, String) {
        let (evidence, none) = (self.evidence(), Goal::default());
        let request = evidence.current().unwrap_or(&none);
        let code = code::changed(self, &evidence.verdicts().map(|verdict| verdict.at).collect());
        let (shares, since) = (Shares::of(self, request, &code), evidence.work_began(request));
        let own: HashSet<_> =
            shares.covered(subject).into_iter().chain(shares.unowned()).map(|file| file.path).collect();
        let file = |file: &CodeFile| {
            let at = if own.contains(file.path) { since } else { Time::MAX_UTC };
            Some(WorkFile {
                path: file.path.into(),
                before: file.version_at(at)?.clone(),
                after: file.version()?.clone(),
            })
        };
        let in_project = || code.iter().filter(|file| file.is_in_project(self));
        let changed =
            in_project().filter(|file| !file.is_prose()).filter_map(file).filter(|file| file.before != file.after);
        (in_project().filter_map(file).collect(), digest_of(changed.collect::<Vec<_>>()))
    }
}
