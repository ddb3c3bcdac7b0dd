//! Goes through the run in order, dividing it into requests and counting each verdict once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;

use super::sources::{Content, SprintPart, Version};
use super::wording::retracts;
use super::{Evidence, Judgement, Picture, Request, SPRINT, Sprint, Verdict};
use crate::team::{Agent, AgentId, Entry, Kind, Team, Time};
use crate::workflow::brief::Brief;
use crate::workflow::consensus::Consensus;
use crate::workflow::report::{Claim, Outcome, read_reply};

/// The subject of a sprint's QA report, which names no task.
const SPRINT_QA: &str = "QA";
/// A file that grows again within this time was caught half-written.
const STILL_WRITING: TimeDelta = TimeDelta::seconds(1);

enum Step<'a> {
    Command(&'a str),
    Document(&'a Path, &'a Version),
    Picture(&'a Picture),
    Briefed(&'a str),
    Reply(&'a AgentId, &'a Arc<Claim>),
    /// The last words of a turn of someone who has given verdicts.
    Afterword(&'a Agent, &'a str),
}

struct Walk<'a> {
    team: &'a Team,
    evidence: Evidence,
    request: Request,
    /// Whether anything has happened in `request` during this run.
    touched: bool,
    /// The briefs in `request` that are there only because the one before left them failing.
    carried: BTreeSet<String>,
    briefs_on_disk: BTreeMap<&'a str, &'a Arc<Brief>>,
    sprints_on_disk: BTreeMap<&'a Path, Sprint>,
}

impl Team {
    pub(in crate::team) fn weigh_evidence(&self) -> Evidence {
        let mut walk = Walk {
            team: self,
            evidence: Evidence::default(),
            request: Request { number: 1, ..Request::default() },
            touched: false,
            carried: BTreeSet::new(),
            briefs_on_disk: BTreeMap::new(),
            sprints_on_disk: BTreeMap::new(),
        };
        for (at, step) in self.steps() {
            walk.take(at, step);
        }
        let Walk { mut evidence, request, touched, .. } = walk;
        if touched || !request.briefs.is_empty() || request.sprint.is_some() || request.text.is_some() {
            evidence.requests.push(request);
        }
        self.judge(&mut evidence);
        evidence
    }

    fn steps(&self) -> Vec<(Time, Step<'_>)> {
        let sources = &self.sources;
        let mut steps: Vec<(Time, Step)> =
            sources.commands.iter().map(|(at, text)| (*at, Step::Command(text))).collect();
        for (path, versions) in &sources.documents {
            let mut previous = None;
            let mut versions = versions.iter().peekable();
            while let Some((at, version)) = versions.next() {
                let unfinished = versions.peek().is_some_and(|(next_at, next)| {
                    let grew = next.text.as_deref().zip(version.text.as_deref());
                    **next_at - *at < STILL_WRITING
                        && grew.is_some_and(|(next, this)| next.len() > this.len() && next.starts_with(this))
                });
                // Saving a report again, unchanged, is a new round only when an agent did it.
                let touched_only = previous == Some(&version.text) && self.writer_of(path, *at).is_none();
                if !unfinished && (!touched_only || matches!(version.content, Content::Brief(_))) {
                    steps.push((*at, Step::Document(path, version)));
                    previous = Some(&version.text);
                }
            }
        }
        steps.extend(sources.pictures.iter().map(|picture| (picture.at, Step::Picture(picture))));
        let briefed = self.agents().filter(|agent| agent.was_given_brief());
        steps.extend(briefed.filter_map(|agent| Some((agent.arrived, Step::Briefed(agent.assigned_task()?)))));
        for ((at, agent, _), claims) in &sources.reports {
            steps.extend(claims.iter().map(|claim| (*at, Step::Reply(agent, claim))));
        }
        for agent in self.agents().filter(|agent| sources.has_reported(&agent.id)) {
            let next_entries = agent.activity.entries().skip(1).map(|(_, next)| Some(next)).chain([None]);
            steps.extend(agent.activity.entries().zip(next_entries).filter_map(|((at, entry), next)| {
                let ends_turn = next.map_or(!agent.is_in_turn(), |next| !matches!(next, Entry::Call(_)));
                match entry {
                    Entry::Said(text) if ends_turn => Some((at, Step::Afterword(agent, text))),
                    _ => None,
                }
            }));
        }
        steps.sort_by_key(|(at, _)| *at);
        steps
    }

    fn writer_of(&self, path: &Path, at: Time) -> Option<&Agent> {
        self.author_of(self.changes.file(path).unwrap_or(&Default::default()), at)
    }

    /// When and by whom a report was really given, if the lead only saved it to a file.
    fn reply_saved_as(&self, claim: &Claim, subject: &str, saved: Time) -> Option<(Time, &Agent)> {
        let replies = self.agents().filter(|agent| !agent.id.is_lead()).filter_map(|agent| {
            let mut earlier = agent.activity.entries().rev().filter(|(at, _)| *at <= saved);
            let (at, said) =
                earlier.find_map(|(at, entry)| if let Entry::Said(text) = entry { Some((at, text)) } else { None })?;
            let is_sprints_qa = subject == SPRINT_QA && agent.short_role() == Some("qa");
            (is_sprints_qa || said.contains(claim.text.trim())).then_some((at, agent))
        });
        replies.max_by_key(|(at, _)| *at)
    }

    /// Whether the agent was given something new to do after `from` and by `to`.
    pub(super) fn prompted_between(&self, agent: &Agent, from: Time, to: Time) -> bool {
        let between = |at: &Time| from < *at && *at <= to;
        // A teammate's turn can begin with a mere protocol frame. A subagent's never does.
        agent.prompts.iter().any(between)
            || (agent.kind == Kind::Subagent && agent.turns.spans().iter().any(|(began, _)| between(began)))
    }
}

impl<'a> Walk<'a> {
    fn take(&mut self, at: Time, step: Step<'a>) {
        match step {
            Step::Command(text) => {
                self.begin_request(at);
                self.request.text = Some(text.into());
            }
            Step::Document(path, version) => self.read(at, path, version),
            Step::Picture(picture) => self.request.pictures.push(picture.clone()),
            Step::Briefed(id) => {
                if let Some(brief) = self.briefs_on_disk.get(id) {
                    self.request.briefs.entry(id.into()).or_insert_with(|| Arc::clone(brief));
                    self.touched = true;
                }
            }
            Step::Afterword(agent, text) => self.doubt(at, agent, text),
            Step::Reply(agent, claim) => {
                let author = self.team.agent(agent);
                let subject = claim.subject.clone().or_else(|| author.and_then(|author| self.implied_subject(author)));
                self.count(at, subject.unwrap_or_else(|| agent.to_string()), author, None, claim);
            }
        }
    }

    /// A pass that its author takes back in prose must not stand as the last word.
    fn doubt(&mut self, at: Time, author: &Agent, text: &str) {
        let is_retracted = |verdict: &&Verdict| {
            verdict.outcome() == Outcome::Pass
                && verdict.by.as_ref() == Some(&author.id)
                && retracts(text, &verdict.subject)
        };
        let latest = self.request.subjects().into_iter().filter_map(|subject| self.request.latest(subject));
        let subjects: Vec<String> = latest.filter(is_retracted).map(|verdict| verdict.subject.clone()).collect();
        for subject in subjects.into_iter().filter(|_| read_reply(text).is_empty()) {
            let doubt = Some("its author's later words seem to take the pass back".into());
            self.count(at, subject, Some(author), None, &Arc::new(bare_claim(Outcome::Unknown, doubt, text.into())));
        }
    }

    fn implied_subject(&self, author: &Agent) -> Option<String> {
        let in_sprint = self.request.sprint.is_some() && self.request.briefs.is_empty();
        let fallback = || if in_sprint { SPRINT_QA } else { author.description().unwrap_or(&author.name) }.to_owned();
        Some(author.assigned_task().map_or_else(fallback, str::to_owned))
    }

    /// Whether it was there before crew was, and so is left from another run.
    fn is_leftover(&self, at: Time) -> bool {
        Some(at) < self.team.started()
    }

    /// A request in which nothing happened makes way, and is not counted.
    fn begin_request(&mut self, at: Time) {
        self.carried.clear();
        let number = self.request.number + usize::from(self.touched);
        let text = self.request.text.clone().filter(|_| !self.touched);
        let ended = std::mem::replace(&mut self.request, Request { number, began: at, text, ..Request::default() });
        if std::mem::take(&mut self.touched) {
            self.evidence.requests.push(ended);
        }
    }

    fn read(&mut self, at: Time, path: &'a Path, version: &'a Version) {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        match &version.content {
            Content::Config(config) => {
                self.evidence.config = config.clone().unwrap_or_default();
                self.evidence.config_fault = config.clone().err();
            }
            Content::Active => self.evidence.always_on = true,
            Content::Learnings(learnings) => self.evidence.learnings = learnings.clone(),
            Content::Plan(text) => self.request.plan = Some(text.clone()),
            Content::Board(rows) => self.request.board = rows.clone(),
            Content::Brief(brief) => self.brief(at, brief),
            Content::Report(claims) => self.file(at, path, claims, &self.subject_for_file(path)),
            Content::Sprint(SprintPart::Qa(claims)) if !self.team.sources.is_in_sprint(path) => {
                self.file(at, path, claims, &self.subject_for_file(path));
            }
            Content::Sprint(part) => self.sprint(at, path, part),
            Content::Nothing => match name {
                "active" => self.evidence.always_on = false,
                "config.md" => (self.evidence.config, self.evidence.config_fault) = Default::default(),
                _ => {
                    let carried = name.strip_suffix(".md").and_then(|id| self.carried.take(id));
                    self.request.briefs.retain(|id, _| Some(id) != carried.as_ref());
                }
            },
        }
    }

    /// As much of a report's path as tells it from every other, or one file's pass would hide another's failure.
    fn subject_for_file(&self, path: &Path) -> String {
        let parts: Vec<_> = path.iter().collect();
        let endings = (0..parts.len()).rev().map(|start| parts[start..].iter().collect::<PathBuf>().with_extension(""));
        let others = || self.team.sources.documents.keys().filter(|other| *other != path);
        let mut unique = endings.filter(|ending| others().all(|other| !other.with_extension("").ends_with(ending)));
        unique.next().unwrap_or_else(|| path.into()).to_string_lossy().into_owned()
    }

    fn brief(&mut self, at: Time, brief: &'a Arc<Brief>) {
        // A brief that is reworded keeps its title or its goal. Another task's keeps neither.
        let replaces = self
            .request
            .briefs
            .get(&brief.id)
            .is_some_and(|old| old.title != brief.title && (old.goal != brief.goal || old.goal.is_empty()));
        let first_of_this_run = !self.touched && !self.is_leftover(at) && self.team.started().is_some();
        let was_carried = self.carried.remove(&brief.id);
        if (replaces && !was_carried) || (first_of_this_run && !self.request.briefs.contains_key(&brief.id)) {
            // The plan is written before the briefs, so it belongs with them.
            let plan = self.request.plan.clone();
            // The user's command asked for the other tasks too, so one that has failed is still owed.
            let is_owed = |id: &String| {
                *id != brief.id
                    && self.request.text.is_some()
                    && self.request.latest(id).is_some_and(|last| last.outcome() != Outcome::Pass)
            };
            let owed: BTreeMap<_, _> = self.request.briefs.clone().into_iter().filter(|(id, _)| is_owed(id)).collect();
            self.begin_request(at);
            self.carried = owed.keys().cloned().collect();
            (self.request.plan, self.request.briefs) = (plan, owed);
        }
        self.briefs_on_disk.insert(&brief.id, brief);
        self.request.briefs.insert(brief.id.clone(), brief.clone());
        self.touched |= !self.is_leftover(at);
    }

    fn sprint(&mut self, at: Time, path: &'a Path, part: &SprintPart) {
        let folder = path.parent().unwrap_or(path);
        let is_new = self.request.sprint.as_ref().is_none_or(|sprint| sprint.folder != folder);
        if is_new && (self.request.sprint.is_some() || !self.request.briefs.is_empty()) {
            self.begin_request(at);
        }
        let sprint =
            self.sprints_on_disk.entry(folder).or_insert_with(|| Sprint { folder: folder.into(), ..Sprint::default() });
        match part {
            SprintPart::State(state) => sprint.state = Some(state.clone()),
            SprintPart::Plan(files) => sprint.planned_files = Some(files.clone()),
            SprintPart::Review(reviewer, review) => drop(sprint.reviews.insert(reviewer.clone(), review.clone())),
            SprintPart::Consensus(consensus) => sprint.consensus = Some((at, consensus.clone())),
            SprintPart::Qa(_) => {}
        }
        self.request.sprint = Some(sprint.clone());
        self.touched |= !self.is_leftover(at);
        match part {
            SprintPart::Qa(claims) => self.file(at, path, claims, SPRINT_QA),
            SprintPart::Consensus(consensus) if !self.is_leftover(at) => self.conclude(at, path, consensus),
            _ => {}
        }
    }

    /// A sprint has one verdict for each round, however often the lead corrects the table.
    fn conclude(&mut self, at: Time, path: &Path, consensus: &Consensus) {
        let round = consensus.rounds.last().map_or(1, |round| round.number.max(1) as usize);
        // Adding a note to the file is no new check, so it can't make a stale approval fresh.
        let unchanged =
            self.request.latest(SPRINT).filter(|known| known.round == round && known.outcome() == consensus.outcome);
        let at = unchanged.map_or(at, |known| known.at);
        self.request.verdicts.retain(|verdict| verdict.subject != SPRINT || verdict.round < round);
        let claim = bare_claim(consensus.outcome, consensus.doubt.clone(), format!("Verdict: {}", consensus.heading));
        let claim = Arc::new(Claim { qualifier: Some(consensus.heading.to_lowercase()), ..claim });
        let mut verdict = self.verdict(at, SPRINT.into(), None, Some(path), &claim);
        verdict.round = round;
        self.request.verdicts.push(verdict);
    }

    fn file(&mut self, at: Time, path: &Path, claims: &[Arc<Claim>], implied_subject: &str) {
        if self.is_leftover(at) {
            return;
        }
        let writer = self.team.writer_of(path, at);
        for claim in claims {
            let subject = claim.subject.clone().unwrap_or_else(|| implied_subject.into());
            let saved =
                writer.filter(|writer| writer.id.is_lead()).and_then(|_| self.team.reply_saved_as(claim, &subject, at));
            let (at, by) = saved.map_or((at, writer), |(said, author)| (said, Some(author)));
            self.count(at, subject, by, Some(path), claim);
        }
    }

    fn count(&mut self, at: Time, subject: String, by: Option<&Agent>, file: Option<&Path>, claim: &Arc<Claim>) {
        self.touched = true;
        let team = self.team;
        let mut seen_subjects = Vec::new();
        let mut latest_of_each = self.request.verdicts.iter_mut().rev().filter(|known| {
            let key = (known.subject.clone(), known.by.clone());
            !seen_subjects.contains(&key) && {
                seen_subjects.push(key);
                true
            }
        });
        let repeated = latest_of_each.find(|known| {
            let same_subject = known.subject == subject
                || (known.claim.subject.is_none() || claim.subject.is_none()) && known.file.is_some() != file.is_some();
            same_subject && known.outcome() == claim.outcome && repeats(team, known, at, by, file, claim)
        });
        let Some(known) = repeated else {
            let verdict = self.verdict(at, subject, by, file, claim);
            return self.request.verdicts.push(verdict);
        };
        known.file = known.file.take().or(file.map(Path::to_path_buf));
        // Of an author's own tellings, keep the fullest. Someone else's copy never replaces the original.
        let fullness = |claim: &Claim| claim.criteria.len() + claim.failures.len() + claim.checks.len();
        if known.by.as_ref() == by.map(|agent| &agent.id) && fullness(claim) >= fullness(&known.claim) {
            known.claim = claim.clone();
        }
    }

    fn verdict(
        &self,
        at: Time,
        subject: String,
        by: Option<&Agent>,
        file: Option<&Path>,
        claim: &Arc<Claim>,
    ) -> Verdict {
        let unknown = Judgement::Unknown("its author is not known");
        Verdict {
            request: self.request.number,
            round: 1 + self.request.history(&subject).filter(|earlier| earlier.outcome() != Outcome::Unknown).count(),
            subject,
            at,
            by: by.map(|agent| agent.id.clone()),
            file: file.map(Path::to_path_buf),
            claim: claim.clone(),
            checks: Vec::new(),
            picture: None,
            independent: unknown.clone(),
            backed: unknown.clone(),
            fresh: unknown,
            contradiction: None,
        }
    }
}

/// Whether a claim with the same subject and outcome as `known` only tells it again.
fn repeats(team: &Team, known: &Verdict, at: Time, by: Option<&Agent>, file: Option<&Path>, claim: &Claim) -> bool {
    let Some(first) = known.by.as_ref().and_then(|id| team.agent(id)) else { return false };
    match by {
        Some(by) if by.id == first.id => !team.prompted_between(by, known.at, at),
        // The lead saves a checker's reply as the report file.
        _ if file.is_some() && by.is_none_or(|by| by.id.is_lead()) => known.file.is_none(),
        Some(by) => {
            let checked_nothing = by.activity.commands().all(|(began, ..)| began < known.at || began > at);
            first.parent() == Some(&by.id)
                || (checked_nothing && by.arrived < known.at && claim.text.trim() == known.claim.text.trim())
        }
        None => false,
    }
}

fn bare_claim(outcome: Outcome, doubt: Option<String>, text: String) -> Claim {
    let (criteria, failures, checks, screenshots) = Default::default();
    Claim {
        subject: None,
        outcome,
        qualifier: None,
        doubt,
        criteria,
        failures,
        checks,
        counts: None,
        screenshots,
        text,
    }
}
