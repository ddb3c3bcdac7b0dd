//! Goes through the run in order, dividing it into requests.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use super::WeighedTeam;
use super::histories::{Histories, VerdictSource};
use super::report_files::ReportFiles;
use super::sources::{Content, SprintPart};
use super::timeline::{self, TimelineStep};
use super::{Evidence, Goal, SPRINT, SPRINT_QA, Sprint};
use crate::formats::brief::Brief;
use crate::formats::consensus::Consensus;
use crate::formats::report::{Claim, Origin, Outcome, read_reply};
use crate::formats::wording;
use crate::model::{Agent, AgentId, Time};

/// The run's requests, with verdicts that are not yet judged.
pub fn divide(team: &WeighedTeam) -> Evidence {
    let mut walk = GoalWalk {
        team,
        report_files: ReportFiles::of(team),
        evidence: Evidence::default(),
        request: Goal { number: 1, ..Goal::default() },
        histories: Histories::default(),
        is_under_way: false,
        carried_over: BTreeSet::new(),
        leftovers: BTreeSet::new(),
        briefs_on_disk: BTreeMap::new(),
        sprints_on_disk: BTreeMap::new(),
    };
    for (at, step) in timeline::steps(team) {
        walk.follow(at, step);
    }
    walk.drop_unrelated_briefs();
    let Goal { briefs, sprint, text, .. } = &walk.request;
    if walk.is_under_way || !briefs.is_empty() || sprint.is_some() || text.is_some() {
        walk.close_request();
    }
    walk.evidence
}

struct GoalWalk<'a> {
    team: &'a WeighedTeam,
    report_files: ReportFiles<'a>,
    evidence: Evidence,
    /// The open request. Its verdicts are in `histories` until it closes.
    request: Goal,
    histories: Histories<'a>,
    /// Whether anything has happened in `request` during this run.
    is_under_way: bool,
    /// The briefs in `request` that are there only because the one before left them failing.
    carried_over: BTreeSet<String>,
    /// The briefs in `request` that were written before the run began.
    leftovers: BTreeSet<String>,
    briefs_on_disk: BTreeMap<&'a str, &'a Arc<Brief>>,
    sprints_on_disk: BTreeMap<&'a Path, Sprint>,
}

impl<'a> GoalWalk<'a> {
    fn follow(&mut self, at: Time, step: TimelineStep<'a>) {
        match step {
            TimelineStep::Command(text) => {
                self.begin_request(at);
                self.request.text = Some(text.into());
            }
            TimelineStep::Document(path, content) => self.read_document(at, path, content),
            TimelineStep::Picture(picture) => self.request.pictures.push(picture.clone()),
            TimelineStep::Briefed(id) => {
                if let Some(brief) = self.briefs_on_disk.get(id) {
                    self.request.briefs.entry(id.into()).or_insert_with(|| Arc::clone(brief));
                    self.is_under_way = true;
                }
            }
            TimelineStep::OwnProof(subject) => {
                let claim = Arc::new(Claim { outcome: Outcome::Pass, origin: Origin::Crew, ..Claim::default() });
                self.count(VerdictSource { at, subject: subject.into(), by: None, file: None, claim });
            }
            // A sprint's verdict follows from its judges' votes, so no judge's own is one.
            TimelineStep::Reply(author, claim) if claim.subject.as_deref() == Some(SPRINT) => {
                let by = self.team.agent(author);
                match (by.filter(|by| by.short_role() == Some("judge")), &mut self.request.sprint) {
                    (Some(judge), Some(sprint)) => _ = sprint.filed_reviews.insert(judge.name.clone(), claim.clone()),
                    _ => self.count(VerdictSource {
                        at,
                        subject: SPRINT_QA.into(),
                        by,
                        file: None,
                        claim: claim.clone(),
                    }),
                }
            }
            TimelineStep::Reply(author, claim) => {
                let subject = claim.subject.clone().unwrap_or_else(|| self.implied_subject(author));
                self.count(VerdictSource {
                    at,
                    subject,
                    by: self.team.agent(author),
                    file: None,
                    claim: claim.clone(),
                });
            }
            TimelineStep::Afterword(author, text) => self.read_afterword(at, author, text),
        }
    }

    /// A request in which nothing happened makes way, and is not counted.
    fn begin_request(&mut self, at: Time) {
        let (mut number, mut text) = (self.request.number, self.request.text.clone());
        if take(&mut self.is_under_way) {
            self.close_request();
            (number, text) = (number + 1, None);
        }
        self.request = Goal { number, began: at, text, ..Goal::default() };
        self.carried_over.clear();
        self.leftovers.clear();
    }

    /// Briefs that an earlier run left count only once this run takes one of them up.
    fn drop_unrelated_briefs(&mut self) {
        let is_taken_up = |id: &String| {
            self.histories.latest(id).is_some()
                || self.team.task_named(id).is_some()
                || self.team.agents().any(|agent| agent.assigned_task() == Some(id))
        };
        if !self.leftovers.iter().any(is_taken_up) {
            self.request.briefs.retain(|id, _| !self.leftovers.contains(id));
        }
        self.leftovers.clear();
    }

    fn close_request(&mut self) {
        self.drop_unrelated_briefs();
        let verdicts = take(&mut self.histories).into_verdicts(self.request.number);
        self.evidence.requests.push(Goal { verdicts, ..take(&mut self.request) });
    }

    fn count(&mut self, telling: VerdictSource<'a>) {
        self.is_under_way = true;
        self.histories.count(telling);
    }

    /// Whether it was there before crew was, and so is left from another run.
    fn is_leftover(&self, at: Time) -> bool {
        Some(at) < self.team.started()
    }

    /// What a verdict that names no task is about.
    fn implied_subject(&self, author: &AgentId) -> String {
        let Some(author) = self.team.agent(author) else { return author.to_string() };
        let in_sprint = self.request.sprint.is_some() && self.request.briefs.is_empty();
        let named = author.assigned_task().or(in_sprint.then_some(SPRINT_QA)).or(author.description());
        named.unwrap_or(&author.name).to_owned()
    }

    /// A pass that its author takes back in prose must not stand as the last word.
    fn read_afterword(&mut self, at: Time, author: &'a Agent, text: &str) {
        let is_own_pass =
            |told: &&VerdictSource| told.claim.outcome == Outcome::Pass && told.by.is_some_and(|by| by.id == author.id);
        let mut retracted: Vec<_> =
            self.histories.latest_of_each().filter(is_own_pass).map(|told| told.subject.clone()).collect();
        if !retracted.is_empty() && !wording::opens_with_fail(text) {
            let doubted = wording::doubted_tasks(text);
            retracted.retain(|subject| doubted.contains(subject));
        }
        if retracted.is_empty() || !read_reply(text).is_empty() {
            return;
        }
        let doubt = Some("its author's later words seem to take the pass back".into());
        let claim = Arc::new(Claim { outcome: Outcome::Unknown, doubt, text: text.into(), ..Claim::default() });
        for subject in retracted {
            self.count(VerdictSource { at, subject, by: Some(author), file: None, claim: claim.clone() });
        }
    }

    fn read_document(&mut self, at: Time, path: &'a Path, content: &'a Content) {
        match content {
            Content::Config(config) => {
                self.evidence.config = config.clone().unwrap_or_default();
                self.evidence.config_fault = config.clone().err();
            }
            Content::Active => self.evidence.always_on = true,
            Content::Learnings(learnings) => self.evidence.learnings = learnings.clone(),
            Content::Plan(text) => self.request.plan = Some(text.clone()),
            Content::Board(rows) => self.request.board = rows.clone(),
            Content::Brief(brief) => self.read_brief(at, brief),
            Content::Report(claims) => self.read_report(at, path, claims, &self.report_files.subject(path)),
            Content::Sprint(SprintPart::Qa(claims)) if !self.report_files.is_in_sprint(path) => {
                self.read_report(at, path, claims, &self.report_files.subject(path));
            }
            Content::Sprint(part) => self.read_sprint_file(at, path, part),
            Content::Nothing => self.forget(path),
        }
    }

    fn forget(&mut self, path: &Path) {
        match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "active" => self.evidence.always_on = false,
            "config.md" => (self.evidence.config, self.evidence.config_fault) = Default::default(),
            name => {
                // Deleting a brief excuses no task of this request, only one that was carried over.
                if let Some(id) = name.strip_suffix(".md").and_then(|id| self.carried_over.take(id)) {
                    self.request.briefs.remove(&id);
                }
            }
        }
    }

    fn read_brief(&mut self, at: Time, brief: &'a Arc<Brief>) {
        let was_carried_over = self.carried_over.remove(&brief.id);
        let begins_request = match self.request.briefs.get(&brief.id) {
            Some(old) => !was_carried_over && is_another_task(old, brief),
            // The first brief of a run has nothing to do with those that an earlier run left.
            None => !self.is_under_way && self.team.started().is_some_and(|started| started <= at),
        };
        if begins_request {
            self.begin_request_with_brief(at, &brief.id);
        }
        self.briefs_on_disk.insert(&brief.id, brief);
        self.request.briefs.insert(brief.id.clone(), brief.clone());
        if self.is_leftover(at) {
            self.leftovers.insert(brief.id.clone());
        } else {
            self.leftovers.remove(&brief.id);
            self.is_under_way = true;
        }
    }

    fn begin_request_with_brief(&mut self, at: Time, first: &str) {
        // The plan is written before the briefs, so it belongs with them.
        let plan = self.request.plan.clone();
        // The user's command asked for the other tasks too, so one that has failed is still owed.
        let has_failed = |id: &str| self.histories.latest(id).is_some_and(|last| last.claim.outcome != Outcome::Pass);
        let mut owed = self.request.briefs.clone();
        owed.retain(|id, _| id != first && self.request.text.is_some() && has_failed(id));

        self.begin_request(at);
        self.carried_over = owed.keys().cloned().collect();
        (self.request.plan, self.request.briefs) = (plan, owed);
    }

    fn read_sprint_file(&mut self, at: Time, path: &'a Path, part: &SprintPart) {
        let folder = path.parent().unwrap_or(path);
        let is_other_work = match &self.request.sprint {
            Some(sprint) => sprint.folder != folder,
            None => !self.request.briefs.is_empty(),
        };
        if is_other_work {
            self.begin_request(at);
        }
        let sprint =
            self.sprints_on_disk.entry(folder).or_insert_with(|| Sprint { folder: folder.into(), ..Sprint::default() });
        match part {
            SprintPart::State(state) => sprint.state = Some(state.clone()),
            SprintPart::Plan(plan) => sprint.plan = Some(plan.clone()),
            SprintPart::Review(reviewer, review) => {
                sprint.reviews.insert(reviewer.clone(), review.clone());
            }
            SprintPart::Consensus(consensus) => sprint.consensus = Some((at, consensus.clone())),
            SprintPart::Qa(_) => {}
        }
        self.request.sprint = Some(sprint.clone());
        if self.is_leftover(at) {
            return;
        }
        self.is_under_way = true;
        match part {
            SprintPart::Qa(claims) => self.read_report(at, path, claims, SPRINT_QA),
            SprintPart::Consensus(consensus) => {
                let round = consensus.rounds.last().map_or(1, |round| round.number.max(1) as usize);
                let claim = Arc::new(claim_of(consensus));
                self.histories.conclude_sprint(
                    round,
                    VerdictSource { at, subject: SPRINT.into(), by: None, file: Some(path), claim },
                );
            }
            _ => {}
        }
    }

    fn read_report(&mut self, at: Time, path: &'a Path, claims: &[Arc<Claim>], implied_subject: &str) {
        if self.is_leftover(at) {
            return;
        }
        for claim in claims {
            let subject = claim.subject.as_deref().unwrap_or(implied_subject);
            self.count(self.report_files.telling(at, path, subject.into(), claim));
        }
    }
}

/// A brief that is reworded keeps its title or its goal. Another task's keeps neither.
pub fn is_another_task(old: &Brief, new: &Brief) -> bool {
    let keeps = |old: &str, new: &str| !old.is_empty() && old == new;
    old != new && !keeps(&old.title, &new.title) && !keeps(&old.goal, &new.goal)
}

fn claim_of(consensus: &Consensus) -> Claim {
    Claim {
        outcome: consensus.outcome,
        qualifier: Some(consensus.heading.to_lowercase()),
        doubt: consensus.doubt.clone(),
        text: format!("Verdict: {}", consensus.heading),
        ..Claim::default()
    }
}
