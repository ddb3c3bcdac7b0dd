//! Puts crew's own proofs beside the passes that they are about, and works out which are still owed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::code::{ChangedCode, CodeFile};
use super::{Evidence, Goal, SPRINT, SPRINT_QA, Standing, Verdict, WeighedTeam};
use crate::base::text::digest_of;
use crate::formats::report::{Origin, Outcome};
use crate::formats::shell::all_of;
use crate::formats::wording::names_a_gate;
use crate::model::{Answer, Ask, Check, FindingKind, OWN_WORK, Proof, ProofOutcome, ProofRun, Time, Version};

/// The proofs of a pass.
#[derive(Debug, Clone, PartialEq)]
pub struct Proving {
    /// The latest. One that could not be made doesn't clear what an earlier one found.
    pub run: Arc<ProofRun>,
    /// Whether the project's code is still as it was proved.
    pub is_current: bool,
    /// What the user has answered to its doubts.
    pub is_accepted: Option<bool>,
    /// The code has changed, and its goal is the latest. An earlier goal's work is not proved again.
    pub(super) is_outdated: bool,
    /// The latest goal now has another check for it.
    is_for_another_check: bool,
    pub(super) first_standing: Option<Standing>,
    /// When the latest began that was proved or accepted.
    pub(super) last_proved: Option<Time>,
    /// Whether today's check has been tried on today's code, however that ended.
    is_tried: bool,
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

    pub(super) fn standing(&self) -> Option<Standing> {
        let standing = Standing::of(self.proof().outcome, self.is_accepted == Some(true));
        standing.filter(|standing| !(standing.is_proof() && self.is_for_another_check))
    }
}

/// A sprint's overall verdict rests on the proof of its QA's.
pub fn proved_as(subject: &str) -> &str {
    if subject == SPRINT { SPRINT_QA } else { subject }
}

/// What the user's word on a proof's doubts holds for: `SUBJECT/WORK/KINDS/CHECK`. The kinds are those of its doubts,
/// by their names in JSON and with commas between them. Journals keep it.
pub fn doubt_scope(run: &ProofRun) -> String {
    let kinds = run.proof.findings.iter().map(|finding| finding.kind);
    let name = |kind: FindingKind| Some(serde_json::to_value(kind).ok()?.as_str()?.to_owned());
    let doubts: Vec<String> = kinds.filter(|kind| kind.outcome() == ProofOutcome::Doubtful).filter_map(name).collect();
    format!("{}/{}/{}/{}", run.subject, run.work, doubts.join(","), run.proof.command)
}

/// The proofs and the user's answers about them, beside the project as it is.
pub struct ProofRecord<'a> {
    team: &'a WeighedTeam,
    code: &'a ChangedCode,
    /// The digest of the project's code, if a proof was made on it.
    proved_tree: Option<&'a str>,
    declined: HashSet<&'a Check>,
    /// By their scope.
    accepted_doubts: HashMap<&'a str, bool>,
}

impl<'a> ProofRecord<'a> {
    pub fn new(team: &'a WeighedTeam, code: &'a ChangedCode, proved_tree: Option<&'a str>) -> Self {
        let (mut declined, mut accepted_doubts) = (HashSet::new(), HashMap::new());
        for (at, asked, answer) in team.requests.decisions() {
            match (&asked.ask, answer) {
                (Ask::Check { check, .. }, Answer::Deny { .. }) if Some(at) >= team.launched() => {
                    _ = declined.insert(check)
                }
                (Ask::Check { check, .. }, _) => _ = declined.remove(check),
                (Ask::Doubt { scope, .. }, _) => _ = accepted_doubts.insert(scope.as_str(), *answer == Answer::Allow),
                _ => {}
            }
        }
        Self { team, code, proved_tree, declined, accepted_doubts }
    }

    pub fn attach(&self, evidence: &mut Evidence) {
        for index in 0..evidence.goals.len() {
            let goal_ended = evidence.goals.get(index + 1).map(|next| next.began);
            let mut next_verdicts = HashMap::new();
            for position in (0..evidence.goals[index].verdicts.len()).rev() {
                let (goal, verdict) = (&evidence.goals[index], &evidence.goals[index].verdicts[position]);
                let until = next_verdicts.insert(verdict.subject.clone(), verdict.at).or(goal_ended);
                if verdict.outcome() == Outcome::Pass {
                    let check = evidence.check_for(goal, &verdict.subject);
                    let runs = self.runs_for(verdict, goal.began..until.unwrap_or(Time::MAX_UTC));
                    let verdict = &mut evidence.goals[index].verdicts[position];
                    verdict.is_declined = check.as_ref().is_some_and(|check| self.declined.contains(check));
                    verdict.proving = self.proving(&runs, check.as_ref(), until.is_none());
                }
            }
        }
        evidence.owed = if self.team.changes.has_snapshots() { self.owed(evidence) } else { Vec::new() };
        let mut seen = HashSet::new();
        evidence.next_owed =
            evidence.owed.iter().filter(|owed| seen.insert((&owed.check, owed.follows_pass))).cloned().collect();
        let latest =
            evidence.current().into_iter().flat_map(Goal::latest_of_each).filter_map(|verdict| verdict.proving.clone());
        evidence.unsettled = latest
            .filter(|proving| proving.proof().outcome != ProofOutcome::Proved && proving.is_accepted.is_none())
            .collect();
    }

    /// Oldest first: the one that was already made of the verdict's snapshot, if any, and those that came after it.
    fn runs_for(&self, verdict: &Verdict, span: std::ops::Range<Time>) -> Vec<Arc<ProofRun>> {
        let runs = self.team.sources.proofs_of(proved_as(&verdict.subject), span);
        let (earlier, later) = runs.split_at(runs.partition_point(|run| run.began < verdict.at));
        let of_snapshot = earlier.iter().rfind(|run| {
            matches!(run.proof.outcome, ProofOutcome::Proved | ProofOutcome::Doubtful)
                && verdict.claim.origin != Origin::Crew
                && self.code.changed_between(self.team, run.began, verdict.at).next().is_none()
        });
        of_snapshot.into_iter().chain(later).map(|run| self.as_it_ended(run)).collect()
    }

    fn as_it_ended(&self, run: &Arc<ProofRun>) -> Arc<ProofRun> {
        if run.proof.outcome == ProofOutcome::Running && self.team.has_ended_since(run.began) {
            let proof = Proof::unknown(&run.proof.command, "the run ended first");
            return Arc::new(ProofRun { proof, tree: String::new(), ..ProofRun::clone(run) });
        }
        Arc::clone(run)
    }

    /// `is_last_word` is true for a subject's latest verdict in the latest goal.
    fn proving(&self, runs: &[Arc<ProofRun>], check: Option<&Check>, is_last_word: bool) -> Option<Proving> {
        let is_accepted = |run: &ProofRun| match run.proof.outcome {
            ProofOutcome::Doubtful => self.accepted_doubts.get(doubt_scope(run).as_str()).copied(),
            _ => None,
        };
        let standing = |run: &ProofRun| Standing::of(run.proof.outcome, is_accepted(run) == Some(true));
        let is_current = |run: &ProofRun| self.proved_tree == Some(&run.tree);
        let is_for_check =
            |run: &ProofRun| run.is_by_backlog || check.is_none_or(|check| check.command == run.proof.command);
        let last = runs.last()?;
        let run = runs.iter().rfind(|run| standing(run).is_some()).unwrap_or(last);
        Some(Proving {
            run: run.clone(),
            is_current: is_current(run),
            is_accepted: is_accepted(run),
            is_outdated: is_last_word && !is_current(run),
            is_for_another_check: is_last_word && !is_for_check(run),
            first_standing: runs.iter().find_map(|run| standing(run)),
            last_proved: runs.iter().rfind(|run| standing(run).is_some_and(Standing::is_proof)).map(|run| run.began),
            is_tried: is_current(last) && is_for_check(last),
        })
    }

    /// Oldest first.
    fn owed(&self, evidence: &Evidence) -> Vec<Owed> {
        let none = Goal::default();
        let goal = evidence.current().unwrap_or(&none);
        let own_work = self.own_work(evidence, goal);
        let mut passes: Vec<&Verdict> =
            goal.latest_of_each().filter(|verdict| verdict.outcome() == Outcome::Pass).collect();
        passes.retain(|verdict| match &verdict.proving {
            _ if own_work.contains(&verdict.subject.as_str()) => false,
            Some(proving) => !proving.is_tried,
            None => Some(verdict.at) >= self.team.launched() && self.proves_unasked(evidence, goal, verdict),
        });
        passes.sort_by_key(|verdict| verdict.at);
        let of_passes = passes.into_iter().filter_map(|verdict| {
            Some(Owed {
                subject: proved_as(&verdict.subject).into(),
                check: evidence.check_for(goal, &verdict.subject).or_else(|| verdict.check())?,
                follows_pass: verdict.proving.is_none(),
                is_own: verdict.claim.origin == Origin::Crew,
            })
        });
        let of_own_work = own_work.iter().filter_map(|subject| {
            let check = evidence.check_for(goal, subject)?;
            Some(Owed { subject: (*subject).into(), check, follows_pass: false, is_own: true })
        });
        of_passes.chain(of_own_work).filter(|owed| !self.declined.contains(&owed.check)).collect()
    }

    /// The subjects that the lead works on alone, and that have no proof yet: the tasks that it owns, or any change
    /// where the project names its check.
    fn own_work<'g>(&self, evidence: &Evidence, goal: &'g Goal) -> Vec<&'g str> {
        let team = self.team;
        if !goal.has_subjects() {
            let since = team.launched().unwrap_or(Time::MIN_UTC);
            let has_changed = || self.code.changed_between(team, since, Time::MAX_UTC).next().is_some();
            return (evidence.named_check().is_some() && has_changed()).then_some(OWN_WORK).into_iter().collect();
        }
        // Whoever had that id before the lead took it has no part in this work.
        let is_alone_on = |(id, since): &(&String, &Time)| {
            goal.briefs.contains_key(*id)
                && goal.latest(id).is_none_or(|verdict| verdict.outcome() == Outcome::Pass && verdict.at < **since)
                && !team.agents().any(|agent| {
                    !agent.id.is_lead() && agent.assigned_task() == Some(id) && agent.last_worked() >= **since
                })
        };
        goal.leads_own.iter().filter(is_alone_on).map(|(id, _)| id.as_str()).collect()
    }

    fn proves_unasked(&self, evidence: &Evidence, goal: &Goal, verdict: &Verdict) -> bool {
        let owner = goal.briefs.get(&verdict.subject).and_then(|brief| brief.owner.as_deref());
        let checker = verdict.by.as_ref().and_then(|by| self.team.agent(by)?.role());
        let is_crews = goal.text.is_some() || owner.into_iter().chain(checker).any(|role| role.starts_with("crew:"));
        evidence.named_check().is_some() || (is_crews && evidence.check_for(goal, &verdict.subject).is_some())
    }
}

impl Evidence {
    pub(super) fn named_check(&self) -> Option<&str> {
        Some(self.config.check.command.as_str()).filter(|command| !command.is_empty())
    }

    /// The one that the project names, or else plainly has.
    pub fn project_check(&self) -> Option<&str> {
        self.named_check().or(self.plain_check.as_deref())
    }

    /// The project's check, and then what the brief or the sprint's plan adds to it.
    pub fn check_for(&self, goal: &Goal, subject: &str) -> Option<Check> {
        let own = goal.commands_for(subject);
        let projects = self.project_check().filter(|check| *check != all_of(own)).map(str::to_owned);
        let added = own.iter().filter(|command| Some(*command) != projects.as_ref()).cloned();
        let command = all_of(&projects.iter().cloned().chain(added).collect::<Vec<_>>());
        (!command.is_empty()).then(|| Check { command, setup: self.config.check.setup.clone() })
    }
}

impl Verdict {
    /// What to prove it by where the project has no check: as before, or else the tests that its author ran.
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
    /// Names the project's code as it is now, less prose.
    pub fn tree_digest(&self) -> String {
        self.shares().code.digest(self)
    }

    /// The files that a proof of this subject of the latest goal is about, and a digest of its own among them.
    pub fn work_on(&self, subject: &str) -> (Vec<WorkFile>, String) {
        let (number, since) =
            self.evidence().current().map_or((0, Time::MIN_UTC), |goal| (goal.number, goal.work_began));
        let shares = self.shares();
        let covered: HashSet<_> =
            shares.covered(number, subject, Time::MAX_UTC).into_iter().map(|file| &file.name).collect();
        let work_file = |file: &&CodeFile| {
            let is_own = covered.contains(&file.name) || shares.is_unowned(number, &file.name);
            let history = file.history(self);
            let before = history.version_at(if is_own { since } else { Time::MAX_UTC })?.clone();
            Some(WorkFile { path: file.path.clone(), before, after: history.version()?.clone() })
        };
        let mut files: Vec<&CodeFile> = shares.code.files().filter(|file| file.is_in_project).collect();
        files.sort_by_key(|file| &file.path);
        let changed =
            files.iter().filter(|file| !file.is_prose).filter_map(work_file).filter(|file| file.before != file.after);
        (files.iter().filter_map(work_file).collect(), digest_of(changed.collect::<Vec<_>>()))
    }
}
