//! Holds each verdict against what crew saw: who edited, what ran, and what has changed since.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::checks::Round;
use super::code::{self, CodeFile, Hand};
use super::timeline::last_prompted;
use super::{Evidence, Judgement, Picture, Request, SPRINT, Verdict};
use crate::team::changes::CLOCK_SLACK;
use crate::team::{Agent, AgentId, Edit, Team, Time};
use crate::workflow::brief::Brief;
use crate::workflow::report::Outcome;

pub fn judge(team: &Team, evidence: &mut Evidence) {
    let verdict_times: BTreeSet<Time> = evidence.verdicts().map(|verdict| verdict.at).collect();
    if verdict_times.is_empty() {
        return;
    }
    let code = code::changed(team, &verdict_times);
    let mut judge = Judge { team, report_times: report_times(team), rounds: HashMap::new() };
    for request in &mut evidence.requests {
        let mut verdicts = std::mem::take(&mut request.verdicts);
        let mut by_subject: HashMap<String, Vec<&mut Verdict>> = HashMap::new();
        for verdict in &mut verdicts {
            by_subject.entry(verdict.subject.clone()).or_default().push(verdict);
        }
        for (subject, history) in by_subject {
            judge.history(request, &covered(team, request, &subject, &code), history);
        }
        request.verdicts = verdicts;
    }
}

/// The code that a subject's verdicts speak for.
fn covered<'c, 'a>(team: &Team, request: &Request, subject: &str, code: &'c [CodeFile<'a>]) -> Vec<&'c CodeFile<'a>> {
    let Some(brief) = request.briefs.get(subject).filter(|brief| !brief.files.is_empty()) else {
        return code.iter().collect();
    };
    // A brief can misname a file, and the user can allow an edit outside it.
    let workers: Vec<_> = team.agents().filter(|agent| agent.assigned_task() == Some(subject)).collect();
    let is_tasks = |edit: &&Edit| edit.at >= request.began && workers.iter().any(|worker| worker.id == edit.agent);
    code.iter().filter(|file| brief.covers(&file.relative) || file.edits.iter().any(is_tasks)).collect()
}

/// When each agent gave a report, in a reply or by writing a file.
fn report_times(team: &Team) -> HashMap<&AgentId, BTreeSet<Time>> {
    let replies = team.sources.reports.keys().map(|(at, by, _)| (by, *at));
    let files = team.sources.documents.keys().filter_map(|path| team.changes.file(path));
    let writes = files.flat_map(|file| file.edits()).map(|edit| (&edit.agent, edit.at));
    let mut times: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (by, at) in replies.chain(writes) {
        times.entry(by).or_default().insert(at);
    }
    times
}

struct Judge<'a> {
    team: &'a Team,
    report_times: HashMap<&'a AgentId, BTreeSet<Time>>,
    /// By author and the time of the report.
    rounds: HashMap<(&'a AgentId, Time), Round<'a>>,
}

impl<'a> Judge<'a> {
    fn history(&mut self, request: &Request, covered: &[&CodeFile<'a>], history: Vec<&mut Verdict>) {
        let failed = history.iter().filter(|verdict| verdict.outcome() == Outcome::Fail);
        let failed: Vec<_> = failed.map(|verdict| (verdict.at, verdict.by.clone())).collect();
        for verdict in history {
            let brief = request.briefs.get(&verdict.subject).map(AsRef::as_ref);
            let mut check_began = verdict.at;
            if let Some(author) = verdict.by.as_ref().and_then(|id| self.team.agent(id)) {
                check_began = self.back(verdict, author, brief, &request.pictures);
                verdict.independent = self.independence(author, verdict.at, covered);
            } else {
                verdict.picture = picture_of(verdict, &request.pictures, |_| true);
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
            verdict.blind_spot = self.blind_spot();
            if let Some(reason) = self.flag_on(verdict, check_began) {
                verdict.contradiction = Some(format!("auto mode refused this report: {reason}"));
            }
            if failed.iter().any(|(at, by)| (check_began..verdict.at).contains(at) && *by != verdict.by) {
                verdict.contradiction.get_or_insert_with(|| "another checker failed it during this check".into());
            }
        }
    }

    fn blind_spot(&self) -> Option<String> {
        let unseen =
            |(root, fault): (&Path, &str)| format!("crew can't tell what has changed in {}: {fault}", root.display());
        let lost = self.team.has_lost_events().then(|| "the run's record is incomplete".into());
        lost.or_else(|| self.team.changes.faults().next().map(unseen))
    }

    /// Auto mode's objection to the hand-back of the round in which a verdict was given.
    fn flag_on(&self, verdict: &Verdict, check_began: Time) -> Option<&'a str> {
        let author = self.team.agent(verdict.by.as_ref()?)?;
        let reported_again =
            self.report_times.get(&author.id)?.iter().find(|at| last_prompted(author, **at) > Some(verdict.at));
        let mut flags = self.team.sources.flags.iter().filter(|(_, agent, _)| *agent == author.id);
        let flag = flags.find(|(at, ..)| *at >= check_began && reported_again.is_none_or(|again| at < again));
        flag.map(|(.., reason)| reason.as_str())
    }

    /// Fills in what the author did in that round, and returns when the check began.
    fn back(&mut self, verdict: &mut Verdict, author: &'a Agent, brief: Option<&Brief>, pictures: &[Picture]) -> Time {
        let (at, reports) = (verdict.at, self.report_times.get(&author.id));
        let round = self
            .rounds
            .entry((&author.id, at))
            .or_insert_with(|| Round::new(author, round_began(author, reports, at)..=at));
        let began = *round.span.start();
        let backing = round.back(&verdict.claim, brief);
        (verdict.checks, verdict.backed) = (backing.runs, backing.judgement);
        verdict.picture = picture_of(verdict, pictures, |taken| (began - CLOCK_SLACK..=at).contains(&taken));

        let last_prompt = author.prompts.range(..=at).next_back().copied().unwrap_or(author.arrived).max(began);
        backing.first_began.map_or(last_prompt, |first| first.min(last_prompt))
    }

    fn independence(&self, author: &Agent, until: Time, covered: &[&CodeFile<'a>]) -> Judgement {
        let mut judgement = Judgement::Holds;
        for file in covered {
            match file.hand_of(self.team, author, until) {
                Hand::Yes => {
                    return Judgement::Fails(format!("{} edited {}", author.name, self.team.show_path(file.path)));
                }
                // A checker's tests often run while a developer's command does, and it is the developer who edits.
                Hand::Perhaps if !author.is_checker() => {
                    judgement =
                        Judgement::Unknown("the code changed while its author and another agent both ran commands");
                }
                Hand::Perhaps | Hand::No => {}
            }
        }
        judgement
    }

    fn freshness(&self, covered: &[&CodeFile], began: Time, ended: Time) -> Judgement {
        if let Some((file, at)) = covered.iter().find_map(|file| Some((file, file.changed_since(began, ended)?))) {
            let when = if at <= ended { "during" } else { "after" };
            return Judgement::Fails(format!("{} changed {when} the check", self.team.show_path(file.path)));
        }
        match self.team.changes.followed_since() {
            _ if self.blind_spot().is_some() => Judgement::Unknown("crew may have missed a change"),
            Some(since) if since <= began => Judgement::Holds,
            _ => Judgement::Unknown("crew was not following a git working tree"),
        }
    }
}

/// A round begins with the first prompt after the author's previous round ended in a report.
fn round_began(author: &Agent, reports: Option<&BTreeSet<Time>>, at: Time) -> Time {
    let previous =
        reports.zip(last_prompted(author, at)).and_then(|(reports, prompted)| reports.range(..prompted).next_back());
    previous.map_or(author.arrived, |&ended| author.prompts.range(ended..=at).next().copied().unwrap_or(ended))
}

fn picture_of(verdict: &Verdict, pictures: &[Picture], is_in_time: impl Fn(Time) -> bool) -> Option<Picture> {
    pictures
        .iter()
        .rfind(|picture| picture.task == verdict.subject && !picture.before && is_in_time(picture.at))
        .cloned()
}
