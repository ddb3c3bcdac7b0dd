//! Holds each verdict against what crew saw: who edited, what ran, and what has changed since.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::WeighedTeam;
use super::checks::RoundCommands;
use super::code::{self, ChangedByAgent, CodeFile};
use super::freshness::{self, Sight};
use super::proofs;
use super::timeline::last_prompted;
use super::work::Shares;
use super::{Evidence, Goal, Judgement, Picture, SPRINT, Verdict};
use crate::base::text::first_few;
use crate::formats::brief::Brief;
use crate::formats::criteria;
use crate::formats::report::{Origin, Outcome};
use crate::model::CLOCK_SLACK;
use crate::model::{Agent, AgentId, Time};

pub fn judge(team: &WeighedTeam, evidence: &mut Evidence) {
    if evidence.requests.is_empty() && evidence.config.check.command.is_empty() && team.sources.proofs.is_empty() {
        return;
    }
    let code = code::changed(team, &evidence.verdicts().map(|verdict| verdict.at).collect());
    let mut judge = Judge { team, report_times: report_times(team), rounds: HashMap::new(), last_check: None };
    for index in 0..evidence.requests.len() {
        let (since, is_latest) = (evidence.work_began(&evidence.requests[index]), index + 1 == evidence.requests.len());
        let request = &mut evidence.requests[index];
        let (mut verdicts, shares) = (std::mem::take(&mut request.verdicts), Shares::of(team, request, &code));
        let mut by_subject: HashMap<String, Vec<&mut Verdict>> = HashMap::new();
        for verdict in &mut verdicts {
            by_subject.entry(verdict.subject.clone()).or_default().push(verdict);
        }
        for (subject, history) in &mut by_subject {
            judge.history(request, &shares.covered(subject), history, since);
        }
        if let Some(objection) =
            judge.last_check.take().filter(|_| is_latest).and_then(|last| uncovered(team, &shares, last))
        {
            let latest = by_subject.into_values().filter_map(|mut history| history.pop());
            for verdict in latest.filter(|verdict| verdict.fresh.objection().is_none()) {
                verdict.fresh = Judgement::Fails(objection.clone());
            }
        }
        request.verdicts = verdicts;
    }
    proofs::attach(team, evidence, &code);
}

/// Names the code that is no task's, and has changed since the last check that passed began.
fn uncovered(team: &WeighedTeam, shares: &Shares, last_check: Time) -> Option<String> {
    const NAMED: usize = 5;
    let is_new = |file: &&CodeFile| {
        Some(file.root) == team.main_tree() && !file.is_prose() && file.changed_since(last_check).is_some()
    };
    let files: Vec<String> =
        shares.unowned().into_iter().filter(is_new).map(|file| team.show_path(file.path)).collect();
    let named = first_few(&files, NAMED, ", ");
    (!files.is_empty()).then(|| format!("{named} changed after the check, and no pass covers that"))
}

/// When each agent gave a report, in a reply or by writing a file.
fn report_times(team: &WeighedTeam) -> HashMap<&AgentId, BTreeSet<Time>> {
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
    team: &'a WeighedTeam,
    report_times: HashMap<&'a AgentId, BTreeSet<Time>>,
    /// By author and the time of the report.
    rounds: HashMap<(&'a AgentId, Time), RoundCommands<'a>>,
    /// When the latest check began that ended in a pass, in the request that is being judged.
    last_check: Option<Time>,
}

impl<'a> Judge<'a> {
    fn history(&mut self, request: &Goal, covered: &[&CodeFile<'a>], history: &mut [&mut Verdict], since: Time) {
        let failed = history.iter().filter(|verdict| verdict.outcome() == Outcome::Fail);
        let failed: Vec<_> = failed.map(|verdict| (verdict.at, verdict.by.clone())).collect();
        let mut passed_check = None;
        for verdict in history {
            let brief = request.briefs.get(&verdict.subject).map(AsRef::as_ref);
            let root = self.team.main_tree().unwrap_or(Path::new(""));
            let mut sights = vec![Sight { root, at: verdict.at }];
            if let Some(author) = verdict.by.as_ref().and_then(|id| self.team.agent(id)) {
                sights = self.back(verdict, author, request, covered);
                verdict.independent = self.independence(author, verdict.at, covered);
                verdict.gap = brief.and_then(|brief| criteria::gap(&brief.criteria, &verdict.claim.criteria));
            } else {
                verdict.picture = picture_of(verdict, &request.pictures, |_| true);
            }
            if verdict.claim.origin == Origin::Crew {
                (verdict.independent, verdict.backed) = (Judgement::Holds, Judgement::Holds);
            } else if let Some(lack) = lack_of_picture(verdict, brief, &request.pictures) {
                verdict.proof_can_back = false;
                if verdict.backed.objection().is_none() {
                    verdict.backed = Judgement::Fails(lack.into());
                }
            }
            if verdict.subject == SPRINT {
                verdict.independent = Judgement::Unknown("it sums up the judges' reviews");
                verdict.backed = verdict.independent.clone();
            }
            verdict.must_be_independent = brief.is_some() && self.team.started().is_some();
            verdict.blind_spot = self.blind_spot();
            verdict.fresh = freshness::judge(self.team, verdict, covered, &sights, since);
            let check_began = sights.first().map_or(verdict.at, |first| first.at);
            if let Some(reason) = self.flag_on(verdict, check_began) {
                verdict.contradiction = Some(format!("auto mode refused this report: {reason}"));
            }
            if failed.iter().any(|(at, by)| (check_began..verdict.at).contains(at) && *by != verdict.by) {
                verdict.contradiction.get_or_insert_with(|| "another checker failed it during this check".into());
            }
            passed_check = Some(check_began).filter(|_| verdict.outcome() == Outcome::Pass);
        }
        self.last_check = self.last_check.max(passed_check);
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

    /// Fills in what the author did in that round, and returns what it had before it.
    fn back(
        &mut self,
        verdict: &mut Verdict,
        author: &'a Agent,
        request: &Goal,
        covered: &[&CodeFile],
    ) -> Vec<Sight<'a>> {
        let (team, at, reports) = (self.team, verdict.at, self.report_times.get(&author.id));
        let round = self
            .rounds
            .entry((&author.id, at))
            .or_insert_with(|| RoundCommands::new(author, round_began(author, reports, at)..=at));
        let began = *round.span.start();
        // A checker may stash the change to see the tests fail. Such a run is not about this work.
        let is_on_other_code = |ran: Time| covered.iter().any(|file| file.was_put_back_by(&author.id, ran, at));
        let backing = round.back(&verdict.claim, request.commands_for(&verdict.subject), &is_on_other_code);
        (verdict.checks, verdict.backed, verdict.proof_can_back) =
            (backing.runs, backing.judgement, backing.proof_can_back);
        verdict.picture = picture_of(verdict, &request.pictures, |taken| (began - CLOCK_SLACK..=at).contains(&taken));

        let main = team.main_tree().unwrap_or(Path::new(""));
        let own_folder = author.folder().map_or(main, PathBuf::as_path);
        let mut sights = Vec::new();
        for (at, directory) in backing.places {
            let folder = own_folder.join(directory.as_deref().unwrap_or_default());
            match team.tree_of(&folder) {
                Some(root) => sights.push(Sight { root, at }),
                None if directory.is_some() && team.changes.has_snapshots() && verdict.backed.objection().is_none() => {
                    verdict.backed = Judgement::Fails(format!(
                        "its check ran in {}, where crew can't see the code",
                        folder.display()
                    ));
                }
                None => sights.push(Sight { root: main, at }),
            }
        }
        let last_prompt = author.prompts.range(..=at).next_back().copied().unwrap_or(author.arrived).max(began);
        let root = sights.first().map_or_else(|| team.tree_of(own_folder).unwrap_or(main), |first| first.root);
        // In a worktree of its own, a checker first has to fetch the work.
        if root == main || sights.is_empty() {
            sights.push(Sight { root, at: if root == main { last_prompt } else { at } });
        }
        sights.sort_by_key(|sight| sight.at);
        sights
    }

    fn independence(&self, author: &Agent, until: Time, covered: &[&CodeFile<'a>]) -> Judgement {
        let mut judgement = Judgement::Holds;
        // What a checker does to a worktree of its own stays there.
        for file in covered.iter().filter(|file| !author.is_checker() || Some(file.root) == self.team.main_tree()) {
            match file.hand_of(self.team, author, until) {
                ChangedByAgent::Yes => {
                    return Judgement::Fails(format!("{} edited {}", author.name, self.team.show_path(file.path)));
                }
                // A checker's tests often run while a developer's command does, and it is the developer who edits.
                ChangedByAgent::Perhaps if !author.is_checker() => {
                    judgement =
                        Judgement::Unknown("the code changed while its author and another agent both ran commands");
                }
                ChangedByAgent::Perhaps | ChangedByAgent::No => {}
            }
        }
        judgement
    }
}

fn lack_of_picture(verdict: &Verdict, brief: Option<&Brief>, pictures: &[Picture]) -> Option<&'static str> {
    let is_before = |after: &Picture| {
        pictures.iter().any(|other| {
            other.before && other.task == after.task && other.digest.is_some() && other.digest == after.digest
        })
    };
    match &verdict.picture {
        _ if verdict.outcome() != Outcome::Pass => None,
        None if brief.is_some_and(|brief| brief.ui_url.is_some()) => {
            Some("it is UI work, and this round took no screenshot")
        }
        Some(after) if is_before(after) && !brief.is_some_and(|brief| brief.is_refactoring) => {
            Some("its screenshot is the same as the one from before the work")
        }
        _ => None,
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
