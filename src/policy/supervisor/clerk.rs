//! Does the workflows' clerical work: it briefs their agents, keeps their files, and tidies up after them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::approved::rules_in_words;
use super::briefing;
use super::outbox::Outbox;
use super::proofs::Proofs;
use super::steps::{Step, SupervisedRun};
use super::worktrees::{AgentWorktrees, worktree_of};
use crate::evidence::{Goal, WeighedTeam};
use crate::model::{Agent, AgentId, Answer, Ask, CallId, Check, CheckPurpose, Task, TaskStatus};
use crate::policy::exchange::Moment;
use crate::policy::papers::{self, Paper, Replies};
use crate::policy::rules::{Intent, has_crew_role};

/// How crew's own workflows are to run.
#[derive(Debug, Default)]
pub struct WorkflowSettings {
    /// The backlog's set-up command, if the run works on a goal of one. Nobody is there to ask, then.
    pub backlogs_setup: Option<String>,
    /// What a project with no `.team/config.md` plainly has.
    pub found: Option<FoundSettings>,
}

#[derive(Debug, Clone)]
pub struct FoundSettings {
    pub check: Check,
    pub tracker: &'static str,
}

#[derive(Debug, Default)]
pub(super) struct Clerk {
    settings: WorkflowSettings,
    is_in_use: bool,
    has_asked_about_settings: bool,
    /// Something has happened that the files may not say yet.
    is_behind: bool,
    /// How many verdicts, stale verdicts and unsettled proofs the goal had at the last review.
    counted: [usize; 3],
    replies: Replies,
    /// The agents whose reply came as a hand-back, which outranks the words that end their turn.
    handed_back: HashSet<AgentId>,
    written: HashMap<PathBuf, String>,
    briefings: HashMap<AgentId, String>,
    /// Each task's goal, id and round, once the lead has heard that this pass is stale.
    told_stale: HashSet<(usize, String, usize)>,
    /// Who has been pointed to which task on the shared list.
    pointed: HashSet<(AgentId, String)>,
    pub worktrees: AgentWorktrees,
}

impl Clerk {
    pub fn new(settings: WorkflowSettings) -> Self {
        let mut clerk = Self::default();
        (clerk.worktrees.approved_setup, clerk.settings) = (settings.backlogs_setup.clone(), settings);
        clerk
    }

    /// Takes note of where an agent stands. Returns what it is to be told.
    pub fn hear(&mut self, run: &mut SupervisedRun, moment: &Moment) -> Option<String> {
        match moment {
            Moment::Prompted { agent, starts_workflow, .. } => return self.brief_lead(run, agent, *starts_workflow),
            Moment::Starting { agent } => return self.brief_agent(run, agent),
            Moment::Idling { agent } => return self.work_for_idle(run.team, agent),
            Moment::AfterCall { agent, call } => self.note_call(run, agent, call),
            Moment::BeforeCall { agent, intent: Intent::Message { to, text }, .. } if to == "lead" => {
                self.note_hand_back(agent, text)
            }
            Moment::Finishing { agent, reply } => self.note_turns_end(agent, reply.clone()),
            _ => {}
        }
        None
    }

    /// What goes along with a prompt, if it is for a workflow.
    fn brief_lead(&mut self, run: &mut SupervisedRun, agent: &AgentId, starts_workflow: bool) -> Option<String> {
        let team = run.team;
        let is_tech_lead = team.agent(agent).and_then(Agent::role) == Some("crew:tech-lead");
        if !agent.is_lead() || !(starts_workflow || is_tech_lead || team.evidence().always_on) {
            return None;
        }
        self.is_in_use = true;
        self.write(run, papers::team_ignore_file(team.project()?));
        Some(briefing::for_lead(team, self.settings.backlogs_setup.is_some(), run.now))
    }

    /// A teammate starts anew with each turn, and is told only what has changed.
    fn brief_agent(&mut self, run: &mut SupervisedRun, agent: &AgentId) -> Option<String> {
        let team = run.team;
        let agent = team.agent(agent)?;
        if let Some(worktrees) = worktree_of(team, agent).and_then(Path::parent) {
            // `git add -A` would take each worktree for an embedded repository.
            self.write(run, Paper::unless_there(worktrees.join(".gitignore"), "*\n"));
        }
        if !has_crew_role(agent) {
            return None;
        }
        (self.is_in_use, self.is_behind) = (true, true);
        self.handed_back.remove(&agent.id);
        let text = briefing::for_agent(team, team.evidence().current()?, agent);
        let is_news = !text.is_empty() && self.briefings.insert(agent.id.clone(), text.clone()).as_ref() != Some(&text);
        is_news.then_some(text)
    }

    fn note_call(&mut self, run: &mut SupervisedRun, agent: &AgentId, call: &CallId) {
        let Some(agent) = run.team.agent(agent) else { return };
        let updates_task = agent
            .activity
            .call(call)
            .is_some_and(|call| call.what.as_ref().is_some_and(|what| what.tool == "TaskUpdate"));
        self.is_behind |= agent.id.is_lead() || updates_task;
        if updates_task
            && has_crew_role(agent)
            && let Some((team, member)) = run.reach.mailboxes.clone().zip(agent.given_name())
        {
            run.take(Step::DropOwnAssignments { team, member: member.into() });
        }
    }

    fn note_hand_back(&mut self, agent: &AgentId, text: &str) {
        if self.is_in_use {
            self.handed_back.insert(agent.clone());
            self.replies.insert(agent.clone(), text.into());
        }
    }

    fn note_turns_end(&mut self, agent: &AgentId, reply: Option<String>) {
        self.is_behind = true;
        if let Some(reply) = reply.filter(|_| self.is_in_use && !self.handed_back.contains(agent)) {
            self.replies.insert(agent.clone(), reply);
        }
    }

    /// What sends an idle developer back to work, if a task for its role is free. It is told of each task once.
    fn work_for_idle(&mut self, team: &WeighedTeam, agent: &AgentId) -> Option<String> {
        let (agent, goal) = (team.agent(agent)?, team.evidence().current()?);
        if !has_crew_role(agent) || agent.is_checker() || team.is_paused(agent) || agent.is_stopping() {
            return None;
        }
        let is_free = |task: &&Task| {
            task.status == TaskStatus::Pending && task.owner.is_none() && team.tasks.blockers(task).next().is_none()
        };
        let is_anothers =
            |id: &str| team.active_agents().any(|other| other.id != agent.id && other.assigned_task() == Some(id));
        let briefs =
            goal.briefs.values().filter(|brief| brief.owner.as_deref().is_none_or(|owner| Some(owner) == agent.role()));
        for brief in briefs.filter(|brief| !is_anothers(&brief.id) && agent.assigned_task() != Some(&brief.id)) {
            if let Some(task) = team.task_named(&brief.id).filter(is_free)
                && self.pointed.insert((agent.id.clone(), task.id.clone()))
            {
                let path = team.project()?.join(format!(".team/tasks/{}.md", brief.id));
                return Some(format!(
                    "Task #{} is free, and nobody idles while one is. Send the lead your report with SendMessage. \
                     Then claim that task, and do its brief, {}.",
                    task.id,
                    path.display()
                ));
            }
        }
        None
    }

    pub fn review(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, proofs: &Proofs) {
        self.keep_up_with_goal(run, outbox);
        // The first question may be about to approve a set-up.
        let has_found_setup = self.settings.found.as_ref().is_some_and(|found| !found.check.setup.is_empty());
        if !(has_found_setup && run.is_asking(|ask| ask.check_purpose() == Some(CheckPurpose::FirstSettings))) {
            self.worktrees.review(run, proofs);
        }
    }

    fn keep_up_with_goal(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox) {
        let team = run.team;
        let Some((goal, project)) = team.evidence().current().zip(team.project()).filter(|_| self.is_in_use) else {
            return;
        };
        let has_crew_at_work =
            || team.agents().any(|agent| has_crew_role(agent) && Some(agent.arrived) >= team.launched());
        let stale = goal.verdicts.iter().filter(|verdict| verdict.fresh.objection().is_some());
        let counted = [goal.verdicts.len(), stale.count(), team.evidence().unsettled.len()];
        let is_behind =
            std::mem::take(&mut self.is_behind) | (std::mem::replace(&mut self.counted, counted) != counted);
        // A goal from before this launch is left as it is until someone takes it up.
        if Some(goal.began) < team.launched() && !(is_behind && has_crew_at_work()) {
            return;
        }
        self.ask_about_settings(run);
        if is_behind {
            for paper in papers::of_goal(team, project, goal, &self.replies) {
                self.write(run, paper);
            }
            self.tell_of_stale_passes(run, outbox, goal);
            self.worktrees.remove_once_done(run, goal);
        }
    }

    fn write(&mut self, run: &mut SupervisedRun, paper: Paper) {
        let is_kept_by_an_agent = run.team.changes.file(&paper.path).is_some_and(|history| !history.edits().is_empty());
        if !is_kept_by_an_agent && self.written.get(&paper.path) != Some(&paper.text) {
            self.written.insert(paper.path.clone(), paper.text.clone());
            run.take(Step::Write(paper));
        }
    }

    fn ask_about_settings(&mut self, run: &mut SupervisedRun) {
        let Some(FoundSettings { check, tracker }) = &self.settings.found else { return };
        if self.settings.backlogs_setup.is_some() || std::mem::replace(&mut self.has_asked_about_settings, true) {
            return;
        }
        let setup =
            if check.setup.is_empty() { "no set-up".into() } else { format!("`{}` to set up a worktree", check.setup) };
        let check = Check { command: check.command.clone(), setup: String::new() };
        let note = format!(
            "A yes saves it in .team/config.md, with {setup} and the tracker {tracker}, and allows it always. \
             For other settings, say no and type /crew:team setup. {}",
            rules_in_words(&check)
        );
        run.ask(AgentId::lead(), None, Ask::to_run(check, CheckPurpose::FirstSettings, "the team's work".into(), note));
    }

    pub fn answered(&mut self, run: &mut SupervisedRun, ask: &Ask, answer: &Answer) {
        self.worktrees.answered(ask, answer);
        let is_yes = ask.check_purpose() == Some(CheckPurpose::FirstSettings) && !matches!(answer, Answer::Deny { .. });
        let Some((FoundSettings { check, tracker }, project)) = self.settings.found.clone().zip(run.team.project())
        else {
            return;
        };
        if is_yes {
            if !check.setup.is_empty() {
                self.worktrees.approved_setup = Some(check.setup.clone());
                run.take(Step::Approve(Check { command: check.setup.clone(), setup: String::new() }));
            }
            // As JSON, which is YAML too, a command can't break out of its line.
            let [command, setup] = [check.command, check.setup].map(serde_json::Value::from);
            let text = format!("---\ncheck: {command}\nsetup: {setup}\ntracker: {tracker}\n---\n");
            run.take(Step::Write(Paper::unless_there(project.join(".team/config.md"), &text)));
        }
    }

    fn tell_of_stale_passes(&mut self, run: &mut SupervisedRun, outbox: &mut Outbox, goal: &Goal) {
        let team = run.team;
        let has_status =
            |id: &str, status: fn(TaskStatus) -> bool| team.task_named(id).is_some_and(|task| status(task.status));
        // Once the team is at rest with nothing open, a change is the user's, and no reason to wake it.
        let wakes = !team.is_quiet() || goal.briefs.keys().any(|id| has_status(id, TaskStatus::is_open));
        for verdict in goal.latest_of_each() {
            let (id, pass) = (&verdict.subject, (goal.number, verdict.subject.clone(), verdict.round));
            let Some(why) = verdict.fresh.objection() else {
                self.told_stale.remove(&pass);
                continue;
            };
            if has_status(id, |status| status == TaskStatus::Completed) && self.told_stale.insert(pass) {
                let text = format!(
                    "{id} was completed, but its pass is stale now: {why}. Have QA check {id} again before you finish."
                );
                outbox.tell_lead(run, text, wakes);
            }
        }
    }
}
