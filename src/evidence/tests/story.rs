//! Plays a run from a list of steps, as the facts that a live crew would record.

use std::collections::HashMap;
use std::path::PathBuf;

use chrono::TimeDelta;
use serde_json::json;

use super::{document, during, run};
use crate::evidence::{WeighedTeam, doubt_scope};
use crate::model::{
    AgentId, Answer, Ask, Baseline, CallStatus, Cause, Check, Event, Fact, FileChange, FindingKind, Profile,
    ProofOutcome, ProofRun, Settlement, Time, Turn, Version,
};

pub const MAIN: &str = "/shop";
pub const WORKTREE: &str = "/shop/.claude/worktrees/one";

#[derive(Debug, Clone, Copy)]
pub enum Beat {
    /// The user gives a workflow's command.
    NewGoal,
    /// A task and its files. Its `Run:` is `npm test -- ID`.
    Briefs(&'static str, &'static str),
    /// The same, for a task that the lead owns.
    BriefsItself(&'static str, &'static str),
    DeletesBrief(&'static str),
    NamesCheck(&'static str),
    HasPlainCheck(&'static str),
    /// A task's developer gives a file this content, in this tree.
    Writes(&'static str, &'static str, &'static str, &'static str),
    LeadWrites(&'static str, &'static str),
    UserWrites(&'static str, &'static str),
    /// A merge gives a file of the project this content.
    Merges(&'static str, &'static str),
    /// A new QA agent runs a task's check in this tree, and files this verdict.
    Files(&'static str, &'static str, &'static str),
    /// It files a pass, having run nothing.
    Claims(&'static str),
    /// crew makes the proof that is owed of a task, if one is, with this finding or none.
    Proves(&'static str, Option<FindingKind>),
    /// A commit takes the first of these files, and is found to lack what the second holds now or later.
    Commits(&'static str, &'static str),
    AcceptsDoubts,
    DeclinesCheck,
}

#[derive(Default)]
pub struct Story {
    pub team: WeighedTeam,
    events: Vec<Event>,
    contents: HashMap<PathBuf, Version>,
    goals: usize,
}

impl Story {
    /// After each step, weighing only what it affects must come to the same as weighing everything.
    pub fn of(beats: &[Beat]) -> Self {
        let mut story = Self::default();
        let follow = |root: &str| {
            let baseline = Baseline { commit: "base".into(), ..Baseline::default() };
            Fact::Baseline { root: root.into(), baseline }
        };
        story.record(vec![Fact::Launched { project: MAIN.into(), teams: true }, follow(MAIN), follow(WORKTREE)]);
        for beat in [Beat::NewGoal].iter().chain(beats) {
            story.play(*beat);
            let afresh: WeighedTeam = story.events.iter().cloned().collect();
            assert_eq!(story.team.evidence(), afresh.evidence(), "after {beat:?} of {beats:?}");
        }
        story
    }

    /// Each goal's latest verdicts, with their standing and their flags.
    pub fn outcome(&self) -> String {
        let latest = self.team.evidence().goals.iter().flat_map(|goal| goal.latest_of_each());
        let each = latest.map(|verdict| {
            let flags: String = verdict.flags().map(|flag| format!(", {}", flag.word())).collect();
            format!("{} {}{flags}", verdict.subject, verdict.standing().word())
        });
        each.collect::<Vec<_>>().join("; ")
    }

    pub fn owed(&self) -> Vec<String> {
        self.team.evidence().owed.iter().map(|owed| format!("{}: {}", owed.subject, owed.check.command)).collect()
    }

    fn now(&self) -> Time {
        Time::default() + TimeDelta::seconds(2 * self.events.len() as i64)
    }

    fn record(&mut self, facts: Vec<Fact>) {
        for fact in facts {
            let event = fact.at(self.now());
            self.team.apply(&event);
            self.team.derive();
            self.events.push(event);
        }
    }

    pub fn play(&mut self, beat: Beat) {
        let brief = |id: &str, owner: &str, files: &str| {
            let text =
                format!("# {id}: {files}\nOwner: {owner}\n\nGoal: {files}\nFiles: {files}\nRun: `npm test -- {id}`");
            document(&format!(".team/tasks/{id}.md"), &text)
        };
        let facts = match beat {
            Beat::NewGoal => {
                self.goals += 1;
                vec![Fact::Requested { text: "mend it".into() }]
            }
            Beat::Briefs(id, files) => brief(id, "crew:dev-backend", files),
            Beat::BriefsItself(id, files) => brief(id, "lead", files),
            Beat::DeletesBrief(id) => {
                vec![Fact::Document { path: format!("{MAIN}/.team/tasks/{id}.md").into(), text: None }]
            }
            Beat::NamesCheck(check) => document(".team/config.md", &format!("---\ncheck: {check}\n---\n")),
            Beat::HasPlainCheck(check) => vec![Fact::PlainCheck { command: Some(check.into()) }],
            Beat::Writes(task, root, file, content) => {
                let dev = format!("dev {task} of goal {}", self.goals);
                let mut facts = self.start(&dev, "crew:dev-backend", task, MAIN);
                let change = self.change(root, file, content, Cause::Agent(dev.as_str().into()), Some(task));
                facts.extend(during(&dev, &format!("write {}", self.events.len()), change));
                facts
            }
            Beat::LeadWrites(file, content) => self.change(MAIN, file, content, Cause::Agent(AgentId::lead()), None),
            Beat::UserWrites(file, content) => self.change(MAIN, file, content, Cause::Outside, None),
            Beat::Merges(file, content) => self.change(MAIN, file, content, Cause::Git, None),
            Beat::Files(task, root, verdict) => self.check(task, Some(root), verdict),
            Beat::Claims(task) => self.check(task, None, "PASS"),
            Beat::Proves(task, finding) => {
                self.proof(task, finding).map(|run| Fact::Proof(run.into())).into_iter().collect()
            }
            Beat::Commits(taken, left_out) => {
                let [taken, left_out] = [taken, left_out].map(|file| vec![PathBuf::from(MAIN).join(file)]);
                vec![Fact::Committed { taken, left_out }]
            }
            Beat::AcceptsDoubts => {
                let run = &self.team.evidence().unsettled[0].run;
                let (subject, scope, (findings, output, diff)) =
                    (run.subject.clone(), doubt_scope(run), Default::default());
                self.answer(Ask::Doubt { subject, scope, findings, output, diff }, Answer::Allow)
            }
            Beat::DeclinesCheck => {
                let check: Check = self.team.evidence().owed[0].check.clone();
                let ask = Ask::to_run(check, Default::default(), String::new(), String::new());
                self.answer(ask, Answer::Deny { reason: String::new() })
            }
        };
        self.record(facts);
    }

    fn start(&self, agent: &str, role: &str, task: &str, folder: &str) -> Vec<Fact> {
        if self.team.agent(&agent.into()).is_some() {
            return Vec::new();
        }
        let (role, task, folder) = (Some(role.into()), Some(task.into()), Some(folder.into()));
        let profile = Profile { role, task, folder, ..Profile::default() };
        vec![Fact::Profile { agent: agent.into(), profile }, Fact::Turn { agent: agent.into(), turn: Turn::Began }]
    }

    fn change(&mut self, root: &str, file: &str, content: &str, cause: Cause, task: Option<&str>) -> Vec<Fact> {
        let before = self.contents.insert(PathBuf::from(root).join(file), content.into()).or(Some("old".into()));
        let (after, cause, task) = (Some(content.into()), Some(cause), task.map(Into::into));
        let change = FileChange { before, after, tracked: true, cause, task, ..FileChange::default() };
        vec![Fact::Changed { root: root.into(), path: file.into(), change }]
    }

    fn check(&self, task: &str, root: Option<&str>, verdict: &str) -> Vec<Fact> {
        let qa = format!("qa {}", self.events.len());
        let mut facts = self.start(&qa, "crew:qa", task, root.unwrap_or(MAIN));
        facts.extend(root.into_iter().flat_map(|_| run(&qa, &format!("npm test -- {task}"), CallStatus::Ok)));
        let filing = serde_json::from_value(json!({ "task": task, "verdict": verdict })).unwrap();
        facts.push(Fact::Filed { agent: qa.as_str().into(), filing });
        facts
    }

    fn proof(&self, task: &str, finding: Option<FindingKind>) -> Option<ProofRun> {
        let owed = self.team.evidence().owed.iter().find(|owed| owed.subject == task)?;
        let outcome = finding.map_or(ProofOutcome::Proved, FindingKind::outcome);
        let findings: Vec<_> =
            finding.iter().map(|kind| json!({ "kind": kind, "text": "so it went", "files": [] })).collect();
        let proof = json!({ "outcome": outcome, "command": owed.check.command, "findings": findings });
        Some(ProofRun {
            id: self.events.len().to_string(),
            began: self.now(),
            subject: task.into(),
            tree: self.team.tree_digest(),
            work: self.team.work_on(task).1,
            is_own: owed.is_own,
            is_by_backlog: false,
            proof: serde_json::from_value(proof).unwrap(),
        })
    }

    fn answer(&self, ask: Ask, answer: Answer) -> Vec<Fact> {
        let id = self.events.len().to_string();
        vec![
            Fact::Asked { id: id.as_str().into(), agent: AgentId::lead(), call: None, ask },
            Fact::Settled { id: id.into(), settlement: Settlement::User(answer) },
        ]
    }
}
