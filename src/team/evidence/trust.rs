//! Holds each verdict against what crew saw: who edited, what ran, and what has changed since.

use std::path::Path;

use super::wording::{admits_status, counts_a_failure, is_history};
use super::{CheckRun, Evidence, Judgement, Picture, SPRINT, Verdict};
use crate::team::changes::{CLOCK_SLACK, FileHistory};
use crate::team::{Agent, AgentId, CallResult, CallStatus, Edit, Team, Time};
use crate::workflow::brief::Brief;
use crate::workflow::report::{Check, Outcome};
use crate::workflow::shell;

/// What test runs and builds leave behind where nobody has told git to ignore it.
const BY_PRODUCT_FOLDERS: [&str; 8] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".nyc_output",
    "node_modules",
    "test-results",
    "playwright-report",
];
const BY_PRODUCT_ENDINGS: [&str; 6] = [".pyc", ".log", ".coverage", ".profraw", ".tsbuildinfo", ".DS_Store"];

/// A file of the project's own code that changed during the run.
struct Code<'a> {
    shown: String,
    relative: String,
    history: &'a FileHistory,
}

impl Team {
    pub(super) fn judge(&self, evidence: &mut Evidence) {
        if evidence.verdicts().next().is_none() {
            return;
        }
        let code: Vec<Code> = self.changes.files().filter_map(|(path, history)| self.code(path, history)).collect();
        for request in &mut evidence.requests {
            let failed = request.verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::Fail);
            let failed: Vec<_> =
                failed.map(|verdict| (verdict.subject.clone(), verdict.by.clone(), verdict.at)).collect();
            for verdict in &mut request.verdicts {
                let brief = request.briefs.get(&verdict.subject).map(AsRef::as_ref);
                // A brief can misname a file, and the user can allow an edit outside it.
                let is_on_task = |agent: &&Agent| agent.assigned_task() == Some(&verdict.subject);
                let workers: Vec<&AgentId> = self.agents().filter(is_on_task).map(|agent| &agent.id).collect();
                let is_tasks = |edit: &&Edit| edit.at >= request.began && workers.contains(&&edit.agent);
                let covers = |file: &&Code| {
                    brief.is_none_or(|brief| brief.files.is_empty() || brief.covers(&file.relative))
                        || file.history.edits().iter().any(is_tasks)
                };
                let covered: Vec<&Code> = code.iter().filter(covers).collect();
                let check_began = self.judge_one(verdict, brief, &covered, &request.pictures);
                let disputed = failed.iter().any(|(subject, by, at)| {
                    *subject == verdict.subject && *by != verdict.by && (check_began..verdict.at).contains(at)
                });
                verdict.contradiction =
                    own_failure(verdict).or(disputed.then(|| "another checker failed it during this check".into()));
            }
        }
    }

    fn code<'a>(&self, path: &Path, history: &'a FileHistory) -> Option<Code<'a>> {
        let place = self.place(path).filter(|place| place.is_code())?;
        let counts = !self.sources.documents.contains_key(path) && !self.is_by_product(&place.path, history);
        counts.then(|| Code { shown: self.show_path(path), relative: place.path, history })
    }

    /// A file that git doesn't know and no editing tool touched, which a check made or which is a check's usual litter.
    fn is_by_product(&self, relative: &str, history: &FileHistory) -> bool {
        let Some((born, first)) = history.on_disk.first_key_value().filter(|_| !history.was_edited()) else {
            return false;
        };
        let is_litter = relative.starts_with("coverage/")
            || relative.split('/').any(|folder| BY_PRODUCT_FOLDERS.contains(&folder))
            || BY_PRODUCT_ENDINGS.iter().any(|ending| relative.ends_with(ending));
        let is_checker = |agent: &Agent| self.sources.has_reported(&agent.id) || agent.is_checker();
        let made_by_a_check = first.before.is_none()
            && self.running_commands_at(*born).any(is_checker)
            && history.on_disk.keys().all(|at| self.running_commands_at(*at).next().is_some());
        !first.tracked && (is_litter || made_by_a_check || history.was_transient())
    }

    /// Returns when the check began.
    fn judge_one(&self, verdict: &mut Verdict, brief: Option<&Brief>, covered: &[&Code], pictures: &[Picture]) -> Time {
        let author = verdict.by.as_ref().and_then(|id| self.agent(id));
        let round_began = author.map(|author| self.round_began(author, verdict.at));
        let of_this_round = |picture: &&Picture| {
            let in_time = round_began.is_none_or(|began| (began - CLOCK_SLACK..=verdict.at).contains(&picture.at));
            picture.task == verdict.subject && !picture.before && in_time
        };
        verdict.picture = pictures.iter().rfind(of_this_round).cloned();

        let mut check_began = verdict.at;
        if let Some((author, round_began)) = author.zip(round_began) {
            let runs = runs_of_checks(verdict, brief, author, round_began);
            let last_prompt = author.prompts.range(..=verdict.at).next_back().copied().unwrap_or(author.arrived);
            check_began = runs.iter().filter_map(|(began, _)| *began).fold(last_prompt.max(round_began), Time::min);
            verdict.checks = runs.into_iter().map(|(_, run)| run).collect();
            verdict.backed = backing(verdict, author, round_began);
            verdict.independent = self.independence(author, verdict.at, covered);
        }
        let needs_picture = brief.is_some_and(|brief| brief.ui_url.is_some()) && verdict.outcome() == Outcome::Pass;
        if needs_picture && verdict.picture.is_none() && verdict.backed.objection().is_none() {
            verdict.backed = Judgement::Fails("it is UI work, and this round took no screenshot".into());
        }
        if verdict.subject == SPRINT {
            verdict.independent = Judgement::Unknown("it sums up the judges' reviews");
            verdict.backed = verdict.independent.clone();
        }
        verdict.fresh = self.freshness(covered, check_began, verdict.at);
        check_began
    }

    /// A round begins with the first prompt after the author's previous round ended in a report.
    fn round_began(&self, author: &Agent, at: Time) -> Time {
        let own_reports = self.sources.reports.keys().rev().filter(|(_, by, _)| *by == author.id).map(|(at, ..)| *at);
        let own_files = self.sources.documents.keys().filter_map(|path| self.changes.file(path));
        let own_files =
            own_files.flat_map(FileHistory::edits).filter(|edit| edit.agent == author.id).map(|edit| edit.at);
        let earlier = own_reports.chain(own_files).filter(|earlier| self.prompted_between(author, *earlier, at));
        earlier.max().map_or(author.arrived, |ended| author.prompts.range(ended..=at).next().copied().unwrap_or(ended))
    }

    fn independence(&self, author: &Agent, until: Time, covered: &[&Code]) -> Judgement {
        let edited = covered.iter().find(|file| {
            let by_tool = file.history.edits().iter().any(|edit| edit.agent == author.id && edit.at <= until);
            let mut on_disk = file.history.on_disk.range(..=until);
            by_tool || on_disk.any(|(at, _)| self.author_of(file.history, *at).is_some_and(|by| by.id == author.id))
        });
        edited.map_or(Judgement::Holds, |file| Judgement::Fails(format!("{} edited {}", author.name, file.shown)))
    }

    fn freshness(&self, covered: &[&Code], began: Time, ended: Time) -> Judgement {
        for file in covered {
            let mut changes = file.history.on_disk.range(began..);
            let first = changes.next();
            let last = changes.next_back().or(first);
            let seen_until = file.history.on_disk.keys().next_back().map(|at| *at + chrono::TimeDelta::seconds(1));
            // An edit counts at once. What is on disk takes over when crew has seen it, so an undo is fresh again.
            let unseen_edit =
                file.history.edits().into_iter().find(|edit| edit.at > began && Some(edit.at) > seen_until);
            let changed_at = match first.zip(last) {
                Some(((at, first), (_, last))) if *at <= ended || first.before != last.after => Some(*at),
                _ => unseen_edit.map(|edit| edit.at),
            };
            if let Some(at) = changed_at {
                let when = if at <= ended { "during" } else { "after" };
                return Judgement::Fails(format!("{} changed {when} the check", file.shown));
            }
        }
        match self.changes.followed_since() {
            Some(since) if since <= began => Judgement::Holds,
            _ => Judgement::Unknown("crew was not following a git working tree"),
        }
    }
}

fn own_failure(verdict: &Verdict) -> Option<String> {
    let listed = verdict.claim.failures.iter().find(|failure| !is_history(&failure.text));
    let counted = || verdict.claim.checks.iter().find(|check| counts_a_failure(&check.result));
    let listed = listed.map(|failure| format!("it lists a failure: {}", failure.text));
    listed.or_else(|| counted().map(|check| format!("it says of `{}`: {}", check.command, check.result)))
}

/// The checks that the report names, and those of its brief that ran. If it names none, all of its brief's.
fn runs_of_checks(
    verdict: &Verdict,
    brief: Option<&Brief>,
    author: &Agent,
    began: Time,
) -> Vec<(Option<Time>, CheckRun)> {
    let find = |check: &Check| find_run(author, check, began, verdict.at);
    let mut runs: Vec<_> = verdict.claim.checks.iter().filter(|check| check.is_command()).map(find).collect();
    let names_none = runs.is_empty();
    for command in brief.into_iter().flat_map(|brief| &brief.run) {
        let (at, run) = find(&Check { command: command.clone(), result: String::new() });
        if names_none || (at.is_some() && runs.iter().all(|(known, _)| *known != at)) {
            runs.push((at, run));
        }
    }
    runs
}

/// The last run of `check` in the round, and when it began.
fn find_run(author: &Agent, check: &Check, began: Time, ended: Time) -> (Option<Time>, CheckRun) {
    let in_round = author.activity.commands().rev().filter(|(at, ..)| (began..=ended).contains(at));
    let mut runs = in_round.filter_map(|(at, line, call)| {
        Some((at, line, call.result.clone()?, shell::find_check(&check.command, line)?))
    });
    let last = runs.next();
    // Running a failed check again through a pipe, to read its output, does not undo the failure.
    let hidden = last.as_ref().is_some_and(|(.., run)| run.status_hidden);
    let seen = runs.find(|(.., run)| hidden && !run.status_hidden);
    let run = seen.filter(|(_, _, result, _)| result.status.is_failure()).or(last);
    let check_run = CheckRun {
        command: check.command.clone(),
        claimed: check.result.clone(),
        status_hidden: run.as_ref().is_some_and(|(.., run)| run.status_hidden),
        ran: run.as_ref().map(|(_, line, result, _)| ((*line).to_owned(), result.clone())),
    };
    (run.map(|(at, ..)| at), check_run)
}

fn backing(verdict: &Verdict, author: &Agent, round_began: Time) -> Judgement {
    let forgotten = author.activity.trimmed_to() >= Some(round_began);
    let mut judgement = Judgement::Holds;
    for check in &verdict.checks {
        match &check.ran {
            None if forgotten => judgement = Judgement::Unknown("the round was too long to keep all of its commands"),
            None => return Judgement::Fails(format!("`{}` never ran in this round", check.command)),
            Some((_, CallResult { status: CallStatus::Background, .. })) => {
                judgement = Judgement::Unknown("a check ran in the background, so its outcome was not seen");
            }
            Some((_, result)) if verdict.outcome() == Outcome::Pass && fails(check, result) => {
                return Judgement::Fails(format!("`{}` failed", check.command));
            }
            Some(_) => {}
        }
    }
    if !verdict.checks.is_empty() {
        judgement
    } else if forgotten || author.activity.commands().any(|(at, ..)| (round_began..=verdict.at).contains(&at)) {
        Judgement::Unknown("the report names no check")
    } else {
        Judgement::Fails("it names no check, and no command ran in this round".into())
    }
}

/// Where the status is hidden, the output is all there is to go by.
fn fails(check: &CheckRun, result: &CallResult) -> bool {
    match result.status {
        CallStatus::Exit(code) => !admits_status(&check.claimed, code),
        other => other.is_failure() || (check.status_hidden && counts_a_failure(&result.output)),
    }
}
