//! What the supervisor has decided and not yet handed over, and the view of the run through which its parts decide.

use std::path::PathBuf;

use crate::evidence::{Owed, WeighedTeam};
use crate::model::scene::Reach;
use crate::model::{AgentId, Ask, CallId, Check, Fact, MessageId, RequestId, Settlement, Time};
use crate::policy::exchange::{AgentCommand, CommandId, HookAnswer, Reply, Ticket};
use crate::policy::papers::Paper;

/// What the session is to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Record(Fact),
    Reply(Ticket, Reply),
    Command(CommandId, AgentCommand),
    /// Put a message in a mailbox: a teammate's, or the lead's if there is no `member`.
    Post {
        id: MessageId,
        team: String,
        member: Option<String>,
        text: String,
    },
    /// `afresh` has no earlier trial's result taken over.
    Prove {
        owed: Owed,
        afresh: bool,
    },
    CancelProof,
    /// Kill the process that runs this call.
    EndCommand(CallId),
    /// Remember that this check may run in this project.
    Approve(Check),
    /// Take out of a teammate's mailbox the word of the tasks that it has claimed itself.
    DropOwnAssignments {
        team: String,
        member: String,
    },
    Write(Paper),
    /// Make an agent's worktree ready, with this set-up command unless it is empty.
    PrepareWorktree {
        worktree: PathBuf,
        setup: String,
    },
    /// Remove an agent's worktree, if the project has all that is in it.
    RemoveWorktree(PathBuf),
    /// A line for the user.
    Notice(String),
}

#[derive(Debug, Default)]
pub(super) struct Agenda {
    pub steps: Vec<Step>,
    /// When to review again although nothing has happened.
    pub due: Option<Time>,
    /// Makes this launch's ids differ from those of the launches before it.
    launch: String,
    serial: u64,
}

impl Agenda {
    pub fn new(launch: &str) -> Self {
        Self { launch: launch.into(), ..Self::default() }
    }
}

/// The run, as each part of the supervisor sees it and acts on it. `team` shows nothing yet of what is decided here.
pub(super) struct SupervisedRun<'a> {
    pub team: &'a WeighedTeam,
    pub reach: &'a Reach,
    pub now: Time,
    agenda: &'a mut Agenda,
}

impl<'a> SupervisedRun<'a> {
    pub fn new(team: &'a WeighedTeam, reach: &'a Reach, now: Time, agenda: &'a mut Agenda) -> Self {
        Self { team, reach, now, agenda }
    }

    pub fn has_steps(&self) -> bool {
        !self.agenda.steps.is_empty()
    }

    pub fn take(&mut self, step: Step) {
        self.agenda.steps.push(step);
    }

    pub fn record(&mut self, fact: Fact) {
        self.take(Step::Record(fact));
    }

    pub fn notice(&mut self, text: impl Into<String>) {
        self.take(Step::Notice(text.into()));
    }

    pub fn answer(&mut self, hook: Ticket, answer: HookAnswer) {
        self.take(Step::Reply(hook, Reply::Done(answer)));
    }

    pub fn command(&mut self, command: AgentCommand) -> CommandId {
        self.agenda.serial += 1;
        let id = CommandId(self.agenda.serial);
        self.take(Step::Command(id, command));
        id
    }

    pub fn put_in_history(&mut self, agent: &AgentId, text: String) {
        let id = self.new_id();
        self.record(Fact::Noted { agent: agent.clone(), id, text });
    }

    /// Puts a request in the user's queue.
    pub fn ask(&mut self, agent: AgentId, call: Option<CallId>, ask: Ask) -> RequestId {
        let id = RequestId::from(self.new_id());
        self.record(Fact::Asked { id: id.clone(), agent, call, ask });
        id
    }

    /// Whether such a request is in the queue, or on its way there.
    pub fn is_asking(&self, is_such: impl Fn(&Ask) -> bool) -> bool {
        self.team.queue().iter().any(|open| is_such(&open.ask))
            || self
                .agenda
                .steps
                .iter()
                .any(|step| matches!(step, Step::Record(Fact::Asked { ask, .. }) if is_such(ask)))
    }

    pub fn withdraw(&mut self, request: &RequestId) {
        self.record(Fact::Settled { id: request.clone(), settlement: Settlement::Lapsed });
    }

    pub fn look_again(&mut self, at: Time) {
        self.agenda.due = Some(self.agenda.due.map_or(at, |due| due.min(at)));
    }

    pub fn new_id(&mut self) -> String {
        self.agenda.serial += 1;
        format!("{}-{}", self.agenda.launch, self.agenda.serial)
    }
}
