//! Claude Code's own requests. Each has a hook that waits until the user has answered, or the request has lapsed.

use std::collections::BTreeMap;

use super::steps::{Step, SupervisedRun};
use crate::evidence::WeighedTeam;
use crate::model::{AgentId, Answer, Ask, CallId, Dialog, Form, Request, RequestId};
use crate::policy::exchange::{HookAnswer, Reply, Ticket};

#[derive(Debug, Default)]
pub(super) struct Permissions {
    waiting: BTreeMap<Ticket, RequestId>,
}

impl Permissions {
    pub fn ask(&mut self, run: &mut SupervisedRun, hook: Ticket, agent: AgentId, call: Option<CallId>, ask: Ask) {
        if was_just_allowed(run.team, call.as_ref(), &ask) {
            return run.answer(hook, HookAnswer::User(Answer::Allow));
        }
        self.waiting.insert(hook, run.ask(agent, call, ask));
        run.take(Step::Reply(hook, Reply::Wait));
    }

    pub fn answered(&mut self, run: &mut SupervisedRun, request: &RequestId, answer: &Answer) {
        for (hook, _) in self.waiting.extract_if(.., |_, asked| asked == request) {
            run.answer(hook, HookAnswer::User(answer.clone()));
        }
    }

    pub fn withdraw_lapsed(&mut self, run: &mut SupervisedRun) {
        let queue = run.team.queue();
        for (hook, request) in self.waiting.extract_if(.., |_, asked| queue.iter().all(|open| open.id != *asked)) {
            run.answer(hook, HookAnswer::User(Answer::HandOver));
            run.withdraw(&request);
        }
    }

    pub fn hook_ended(&mut self, run: &mut SupervisedRun, hook: Ticket) {
        if let Some(request) = self.waiting.remove(&hook) {
            run.withdraw(&request);
        }
    }
}

/// Old clients raise no hook for a teammate's request, only a notice that some dialog is waiting.
pub(super) fn point_to_pane(run: &mut SupervisedRun) {
    let team = run.team;
    let is_known = |open: &Request| open.agent.is_lead() || matches!(open.ask, Ask::InPane { .. });
    let (agent, call, summary) = team.likely_asker(team.queue(), |_| true);
    if call.is_some() && !team.queue().iter().any(|open| is_known(open)) && !team.requests.sees_dialogs() {
        run.ask(agent, call, Ask::InPane { dialog: Dialog::Permission, summary });
    }
}

/// Whether the user has seen this very call, whole, in a rule's question, and allowed it.
fn was_just_allowed(team: &WeighedTeam, call: Option<&CallId>, ask: &Ask) -> bool {
    let Some(wanted) = ask.abridged().call_detail().cloned().filter(|detail| detail.form != Form::Clipped) else {
        return false;
    };
    // Auto mode's refusal is news to them.
    call.is_some_and(|call| team.flag_on(call).is_none())
        && team.requests.decisions().into_iter().any(|(_, asked, answer)| {
            let is_same = matches!(&asked.ask, Ask::Rule { preview: Some(shown), .. } if *shown == wanted);
            is_same && asked.call.as_ref() == call && *answer == Answer::Allow
        })
}
