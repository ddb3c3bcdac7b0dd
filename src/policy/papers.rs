//! The workflows' files that only say what crew knows already, so that no agent has to write them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::rules::{has_crew_role, working_on};
use crate::evidence::{Goal, SPRINT, Sprint, Verdict, WeighedTeam, proved_as};
use crate::formats::report::{Claim, Origin, Outcome};
use crate::formats::review;
use crate::model::{Agent, AgentId, TaskStatus};

/// A file as it is to be.
#[derive(Debug, Clone, PartialEq)]
pub struct Paper {
    pub path: PathBuf,
    pub text: String,
    /// False for one that is the user's to edit once it is there.
    pub replaces: bool,
}

impl Paper {
    fn kept_current(path: PathBuf, text: String) -> Self {
        Self { path, text, replaces: true }
    }

    pub fn unless_there(path: PathBuf, text: &str) -> Self {
        Self { path, text: text.into(), replaces: false }
    }
}

/// What agents said last, by their ids.
pub type Replies = HashMap<AgentId, String>;

/// Where QA's report on a task, or on the goal's sprint, is kept.
pub fn report_path(project: &Path, goal: &Goal, subject: &str) -> PathBuf {
    match &goal.sprint {
        Some(sprint) if subject == SPRINT => sprint.folder.join("qa-report.md"),
        _ => project.join(format!(".team/qa/{subject}.md")),
    }
}

pub fn of_goal(team: &WeighedTeam, project: &Path, goal: &Goal, replies: &Replies) -> Vec<Paper> {
    let mut papers = Vec::new();
    if !goal.briefs.is_empty() {
        papers.push(team_ignore_file(project));
        papers.push(Paper::kept_current(project.join(".team/board.md"), board(team, goal)));
    }
    for verdict in goal.briefs.keys().filter_map(|id| goal.latest(id)).filter(|verdict| verdict.by.is_some()) {
        papers.push(Paper::kept_current(
            report_path(project, goal, &verdict.subject),
            format!("{}\n", verdict.claim.text),
        ));
    }
    if let Some(sprint) = &goal.sprint {
        if sprint.folder.starts_with(project.join(".squad")) {
            papers.push(Paper::unless_there(project.join(".squad/.gitignore"), "*\n!learnings.md\n"));
        }
        papers.extend(SprintPapers::new(team, goal, sprint, replies).all());
    }
    papers
}

/// It keeps a saved login out of git too.
pub fn team_ignore_file(project: &Path) -> Paper {
    Paper::unless_there(project.join(".team/.gitignore"), "*\n!config.md\n")
}

pub fn is_done(team: &WeighedTeam, goal: &Goal, id: &str) -> bool {
    let is_completed = team.task_named(id).is_none_or(|task| task.status == TaskStatus::Completed);
    is_completed && goal.shortfall(id).is_none()
}

fn board(team: &WeighedTeam, goal: &Goal) -> String {
    let mut board = String::from("| Task | Owner | Status | QA rounds |\n|---|---|---|---|\n");
    for (id, brief) in goal.subjects().into_iter().filter_map(|id| goal.briefs.get_key_value(id)) {
        let workers: Vec<&Agent> = working_on(team, id).collect();
        let has_passed = goal.latest(id).is_some_and(|verdict| verdict.outcome() == Outcome::Pass);
        let status = if is_done(team, goal, id) {
            "done"
        } else if team.evidence().out_of_rounds.contains(id) {
            "blocked"
        } else if has_passed || workers.iter().any(|agent| agent.is_checker() && agent.is_in_turn()) {
            "qa"
        } else if workers.is_empty()
            && team.task_named(id).is_none_or(|task| task.owner.is_none())
            && brief.owner.as_deref() != Some("lead")
        {
            "todo"
        } else {
            "in-progress"
        };
        let builder = workers.iter().rfind(|agent| !agent.is_checker()).map(|agent| agent.name.as_str());
        let claimant = team.task_named(id).and_then(|task| task.owner.as_deref());
        let owner = claimant.or(builder).or(brief.owner.as_deref()).unwrap_or_default();
        let rounds = goal.history(id).filter(|verdict| verdict.by.is_some()).count();
        board += &format!("| {id} {} | {} | {status} | {rounds} |\n", cell(&brief.title), cell(owner));
    }
    board
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

struct SprintPapers<'a> {
    goal: &'a Goal,
    sprint: &'a Sprint,
    replies: &'a Replies,
    /// Those of crew's roles that have worked on it, the earliest first.
    agents: Vec<&'a Agent>,
}

impl<'a> SprintPapers<'a> {
    fn new(team: &'a WeighedTeam, goal: &'a Goal, sprint: &'a Sprint, replies: &'a Replies) -> Self {
        let mut agents: Vec<&Agent> =
            team.agents().filter(|agent| has_crew_role(agent) && agent.arrived >= goal.began).collect();
        agents.sort_by_key(|agent| agent.arrived);
        Self { goal, sprint, replies, agents }
    }

    fn all(&self) -> Vec<Paper> {
        let mut files = vec![("state.md".to_owned(), self.state())];
        for (role, name) in
            [("architect", "architecture.md"), ("scout", "scout-report.md"), ("builder", "build-summary.md")]
        {
            files.extend(
                self.latest(role)
                    .and_then(|agent| self.reply_of(agent))
                    .map(|reply| (name.into(), format!("{reply}\n"))),
            );
        }
        files.extend(self.of_finished_round().unwrap_or_default());
        files.into_iter().map(|(name, text)| Paper::kept_current(self.sprint.folder.join(name), text)).collect()
    }

    fn latest(&self, role: &str) -> Option<&'a Agent> {
        self.agents.iter().copied().rfind(|agent| agent.short_role() == Some(role))
    }

    fn reply_of(&self, agent: &Agent) -> Option<&'a str> {
        self.replies.get(&agent.id).map(|reply| reply.trim()).filter(|_| !agent.is_in_turn())
    }

    /// The judges and the QA that were started since anyone last built, and since the round before theirs had ended.
    fn checkers(&self) -> Vec<&'a Agent> {
        let mut round: Vec<&Agent> = Vec::new();
        for agent in self.agents.iter().copied() {
            let is_over = round.iter().any(|other| other.short_role() == Some("qa"))
                && round.iter().any(|other| other.short_role() == Some("judge"))
                && round.iter().all(|other| !other.is_in_turn() && other.last_worked() < agent.arrived);
            if is_over || !agent.is_checker() {
                round.clear();
            }
            round.extend(agent.is_checker().then_some(agent));
        }
        round
    }

    /// Nothing is saved until all have finished, so that no judge can read another.
    fn of_finished_round(&self) -> Option<Vec<(String, String)>> {
        let (mut judges, qa): (Vec<&Agent>, Vec<&Agent>) =
            self.checkers().into_iter().partition(|agent| agent.short_role() == Some("judge"));
        judges.sort_by_key(|judge| judge.description());
        let reviews: Vec<&str> = judges.iter().map(|judge| self.reply_of(judge)).collect::<Option<_>>()?;
        let qa = qa.last()?;
        let reply = self.reply_of(qa)?;
        let verdict = self.goal.latest(proved_as(SPRINT)).filter(|verdict| verdict.by.as_ref() == Some(&qa.id));

        let named =
            ('a'..='z').zip(&reviews).map(|(letter, review)| (format!("review-{letter}.md"), format!("{review}\n")));
        let mut files: Vec<_> = named.collect();
        let filed = verdict.map(|verdict| &verdict.claim).filter(|claim| claim.origin == Origin::Filed);
        let report = filed.map_or(format!("{reply}\n"), |claim| qa_report(claim));
        // With its author's name, each round's report is a new one, even in the same words.
        files.push(("qa-report.md".into(), format!("{report}\nReported by {}.\n", qa.name)));
        let is_clean =
            !reviews.is_empty() && reviews.iter().all(|text| review::read(text).is_some_and(|review| review.clean));
        if is_clean && verdict.map(Verdict::outcome) == Some(Outcome::Pass) && self.sprint.consensus.is_none() {
            files.push(("verdict.md".into(), "# Verdict: APPROVED\n\n## Round 1\n\nNobody found anything.\n".into()));
        }
        Some(files)
    }

    /// What crew has not seen in this run stays as the file has it.
    fn state(&self) -> String {
        let ran = |agent: &Agent| (if agent.is_in_turn() { "running" } else { "done" }, Some(agent.arrived));
        let verify = match &self.sprint.consensus {
            Some((at, consensus)) if consensus.outcome == Outcome::Pass => Some(("done", Some(*at))),
            Some((at, _)) if self.sprint.is_escalated() => Some(("blocked", Some(*at))),
            _ => self.agents.iter().rfind(|agent| agent.is_checker()).map(|agent| ("running", Some(agent.arrived))),
        };
        let plan = self.latest("architect").map(|agent| ("running", Some(agent.arrived)));
        let rows = [
            ("think", "think.md", self.sprint.has_thoughts.then_some(("done", None))),
            ("plan", "plan.md", self.sprint.plan.as_ref().map(|_| ("done", None)).or(plan)),
            ("build", "build-summary.md", self.latest("builder").map(ran)),
            ("verify", "verdict.md", verify),
            ("ship", "", None),
        ];
        let title = self.sprint.folder.file_name().unwrap_or_default().display();
        let mut text = format!("# Sprint: {title}\n\n| Phase | Status | Artifact | Updated |\n|---|---|---|---|\n");
        for (nth, (phase, artifact, seen)) in rows.iter().enumerate() {
            let written =
                self.sprint.phases().into_iter().find(|(name, _)| name == phase).map(|(_, status)| status.word());
            let is_passed_over = rows[nth..].iter().any(|(.., later)| later.is_some());
            let unseen =
                written.filter(|word| *word != "pending").unwrap_or(if is_passed_over { "skipped" } else { "pending" });
            let (status, at) = seen.unwrap_or((unseen, None));
            let updated = at.map(|at| at.format("%Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default();
            text += &format!("| {phase} | {status} | {artifact} | {updated} |\n");
        }
        text
    }
}

/// A sprint's report has counts in place of a verdict.
fn qa_report(claim: &Claim) -> String {
    let passed = claim.criteria.iter().filter(|criterion| criterion.met == Some(true)).count();
    let open = (claim.criteria.len() - passed).max(usize::from(claim.outcome != Outcome::Pass));
    let (failed, blocked) = if claim.outcome == Outcome::Blocked { (0, open) } else { (open, 0) };
    let details = claim.text.split_once('\n').map_or("", |(_, details)| details);
    format!("Passed: {passed}\nFailed: {failed}\nBlocked: {blocked}\n\n{details}\n")
}
