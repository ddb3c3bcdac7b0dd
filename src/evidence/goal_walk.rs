//! Goes through the run in order, dividing it into goals.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use super::WeighedTeam;
use super::histories::{Counted, Histories, VerdictSource};
use super::report_files::ReportFiles;
use super::sources::{Content, SprintPart};
use super::timeline::{self, TimelineStep};
use super::{Evidence, Goal, SPRINT, SPRINT_QA, Sprint};
use crate::formats::brief::{Brief, task_id};
use crate::formats::consensus::Consensus;
use crate::formats::layout::{self, DocumentKind};
use crate::formats::report::{Claim, Origin, Outcome, read_reply};
use crate::formats::wording;
use crate::model::{Agent, AgentId, Time};

/// The run's goals, and the verdicts of each, which are yet to be judged.
pub fn divide(team: &WeighedTeam) -> (Evidence, Vec<Vec<Counted<'_>>>) {
    let mut walk = GoalWalk {
        team,
        report_files: ReportFiles::of(team),
        evidence: Evidence { plain_check: team.sources.plain_check.get().cloned().flatten(), ..Evidence::default() },
        told: Vec::new(),
        deleted: BTreeSet::new(),
        goal: Goal { number: 1, ..Goal::default() },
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
    walk.drop_needless_briefs();
    if walk.goal.has_subjects() || walk.goal.text.is_some() || walk.histories.latest_of_each().next().is_some() {
        walk.close_goal();
    }
    (walk.evidence, walk.told)
}

struct GoalWalk<'a> {
    team: &'a WeighedTeam,
    report_files: ReportFiles<'a>,
    evidence: Evidence,
    /// The verdicts of each closed goal.
    told: Vec<Vec<Counted<'a>>>,
    /// The open goal. Its verdicts are in `histories` until it closes.
    goal: Goal,
    histories: Histories<'a>,
    /// Whether anything has happened in `goal` during this run.
    is_under_way: bool,
    /// The briefs in `goal` that are there only because the one before left them failing.
    carried_over: BTreeSet<String>,
    /// The briefs in `goal` that were written before the run began.
    leftovers: BTreeSet<String>,
    /// The briefs in `goal` whose files are gone.
    deleted: BTreeSet<String>,
    briefs_on_disk: BTreeMap<&'a str, &'a Arc<Brief>>,
    sprints_on_disk: BTreeMap<&'a Path, Sprint>,
}

impl<'a> GoalWalk<'a> {
    fn follow(&mut self, at: Time, step: TimelineStep<'a>) {
        match step {
            TimelineStep::Command(text) => {
                self.begin_goal(at);
                self.goal.text = Some(text.into());
            }
            TimelineStep::Document(path, content) => self.read_document(at, path, content),
            TimelineStep::Picture(picture) => self.goal.pictures.push(picture.clone()),
            TimelineStep::Briefed(id) => {
                if let Some(brief) = self.briefs_on_disk.get(id) {
                    self.goal.briefs.entry(id.into()).or_insert_with(|| Arc::clone(brief));
                    self.is_under_way = true;
                }
            }
            TimelineStep::OwnProof(subject) => {
                let claim = Arc::new(Claim { outcome: Outcome::Pass, origin: Origin::Crew, ..Claim::default() });
                self.count(VerdictSource::new(at, subject.into(), None, &claim));
            }
            // A sprint's verdict follows from its judges' votes, so no judge's own is one.
            TimelineStep::Reply(author, claim) if claim.subject.as_deref() == Some(SPRINT) => {
                let by = self.team.agent(author);
                match (by.filter(|by| by.short_role() == Some("judge")), &mut self.goal.sprint) {
                    (Some(judge), Some(sprint)) => _ = sprint.filed_reviews.insert(judge.name.clone(), claim.clone()),
                    _ => self.count(VerdictSource::new(at, SPRINT_QA.into(), by, claim)),
                }
            }
            TimelineStep::Reply(author, claim) => {
                let subject = claim.subject.clone().unwrap_or_else(|| self.implied_subject(author));
                self.count(VerdictSource::new(at, subject, self.team.agent(author), claim));
            }
            TimelineStep::Afterword(author, text) => self.read_afterword(at, author, text),
        }
    }

    /// A goal in which nothing happened makes way, and is not counted.
    fn begin_goal(&mut self, at: Time) {
        let (mut number, mut text) = (self.goal.number, self.goal.text.clone());
        if take(&mut self.is_under_way) {
            self.close_goal();
            (number, text) = (number + 1, None);
        }
        self.goal = Goal { number, began: at, text, ..Goal::default() };
        self.carried_over.clear();
        self.deleted.clear();
        self.leftovers.clear();
    }

    /// Briefs that an earlier run left count only once this run takes one of them up. Deleting a brief
    /// withdraws its task, but hides no verdict.
    fn drop_needless_briefs(&mut self) {
        let is_taken_up = |id: &String| {
            self.histories.latest(id).is_some()
                || self.team.task_named(id).is_some()
                || self.team.agents().any(|agent| agent.assigned_task() == Some(id))
        };
        if !self.leftovers.iter().any(is_taken_up) {
            self.goal.briefs.retain(|id, _| !self.leftovers.contains(id));
        }
        self.leftovers.clear();
        for id in take(&mut self.deleted).into_iter().filter(|id| self.histories.latest(id).is_none()) {
            self.goal.withdrawn.extend(self.goal.briefs.remove_entry(&id));
        }
    }

    fn close_goal(&mut self) {
        self.drop_needless_briefs();
        let last_verdict = self.told.last().and_then(|told| told.last()).map_or(Time::MIN_UTC, |last| last.told.at);
        self.goal.work_began = if self.goal.text.is_some() { self.goal.began } else { last_verdict };
        self.told.push(take(&mut self.histories).into_counted());
        self.evidence.goals.push(take(&mut self.goal));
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
        let in_sprint = self.goal.sprint.is_some() && self.goal.briefs.is_empty();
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
            self.count(VerdictSource::new(at, subject, Some(author), &claim));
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
            Content::Plan(text) => self.goal.plan = Some(text.clone()),
            Content::Board(rows) => self.goal.board = rows.clone(),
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
        match layout::kind(path) {
            Some(DocumentKind::Active) => self.evidence.always_on = false,
            Some(DocumentKind::Config) => (self.evidence.config, self.evidence.config_fault) = Default::default(),
            Some(DocumentKind::Brief) => {
                let id = path.file_stem().and_then(|name| task_id(&name.to_string_lossy())).unwrap_or_default();
                self.briefs_on_disk.remove(id.as_str());
                self.deleted.insert(id);
            }
            _ => {}
        }
    }

    fn read_brief(&mut self, at: Time, brief: &'a Arc<Brief>) {
        let was_carried_over = self.carried_over.remove(&brief.id);
        let begins_goal = match self.goal.briefs.get(&brief.id) {
            Some(old) => !was_carried_over && is_another_task(old, brief),
            // The first brief of a run has nothing to do with those that an earlier run left.
            None => !self.is_under_way && self.team.started().is_some_and(|started| started <= at),
        };
        if begins_goal {
            self.begin_goal_with_brief(at, &brief.id);
        }
        self.briefs_on_disk.insert(&brief.id, brief);
        self.deleted.remove(&brief.id);
        if brief.owner.as_deref() == Some("lead") {
            self.goal.leads_own.entry(brief.id.clone()).or_insert(at);
        } else {
            self.goal.leads_own.remove(&brief.id);
        }
        self.goal.briefs.insert(brief.id.clone(), brief.clone());
        if self.is_leftover(at) {
            self.leftovers.insert(brief.id.clone());
        } else {
            self.leftovers.remove(&brief.id);
            self.is_under_way = true;
        }
    }

    fn begin_goal_with_brief(&mut self, at: Time, first: &str) {
        // The plan is written before the briefs, so it belongs with them.
        let plan = self.goal.plan.clone();
        // The user's command asked for the other tasks too, so one that has failed is still owed.
        let has_failed = |id: &str| self.histories.latest(id).is_some_and(|last| last.claim.outcome != Outcome::Pass);
        let mut owed = self.goal.briefs.clone();
        owed.retain(|id, _| id != first && self.goal.text.is_some() && has_failed(id));

        self.begin_goal(at);
        self.carried_over = owed.keys().cloned().collect();
        (self.goal.plan, self.goal.briefs) = (plan, owed);
    }

    fn read_sprint_file(&mut self, at: Time, path: &'a Path, part: &SprintPart) {
        let folder = path.parent().unwrap_or(path);
        let is_other_work = match &self.goal.sprint {
            Some(sprint) => sprint.folder != folder,
            None => !self.goal.briefs.is_empty(),
        };
        if is_other_work {
            self.begin_goal(at);
        }
        let sprint =
            self.sprints_on_disk.entry(folder).or_insert_with(|| Sprint { folder: folder.into(), ..Sprint::default() });
        match part {
            SprintPart::Thoughts => sprint.has_thoughts = true,
            SprintPart::State(state) => sprint.state = Some(state.clone()),
            SprintPart::Plan(plan) => sprint.plan = Some(plan.clone()),
            SprintPart::Review(reviewer, review) => {
                sprint.reviews.insert(reviewer.clone(), review.clone());
            }
            SprintPart::Consensus(consensus) => sprint.consensus = Some((at, consensus.clone())),
            SprintPart::Qa(_) => {}
        }
        self.goal.sprint = Some(sprint.clone());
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
                    VerdictSource { file: Some(path), ..VerdictSource::new(at, SPRINT.into(), None, &claim) },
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
        origin: if consensus.is_in_progress { Origin::SprintInProgress } else { Origin::Prose },
        text: format!("Verdict: {}", consensus.heading),
        ..Claim::default()
    }
}
