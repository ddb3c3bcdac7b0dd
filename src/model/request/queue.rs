//! Works out which requests still wait for the user.

use std::sync::Arc;

use crate::model::{AgentId, Answer, Ask, CallId, Request, Settlement, Team, Time};

impl Team {
    /// Oldest first.
    pub(in crate::model) fn find_queue(&self) -> Vec<Arc<Request>> {
        let mut queue: Vec<Arc<Request>> =
            self.requests.unsettled().filter(|asked| self.still_waits(asked)).cloned().collect();
        queue.extend(self.unexplained_dialog(&queue).map(Arc::new));
        queue.sort_by(|one, other| (one.at, &one.id).cmp(&(other.at, &other.id)));
        queue
    }

    fn still_waits(&self, request: &Request) -> bool {
        let Some(agent) = self.agent(&request.agent) else { return false };
        if self.has_ended_since(request.at) {
            return false;
        }
        // The watchdog withdraws its own.
        if matches!(request.ask, Ask::Stuck(_)) {
            return true;
        }
        let is_crews = request.ask.is_crews();
        // A question about a task or the budget stands whatever the lead does meanwhile.
        if is_crews && request.call.is_none() && agent.id.is_lead() {
            return true;
        }
        let returned = request.call.as_ref().and_then(|id| agent.activity.call(id)?.finished).is_some();
        let turn_is_over = agent.turns.last_ending() > Some(request.at);
        // The lead's own dialog is open beside crew's, and nothing but its closing tells of a Yes there.
        let in_dialog = (agent.id.is_lead() && !is_crews) || matches!(request.ask, Ask::InPane { .. });
        let closed = self.requests.dialog.timed().is_some_and(|(at, open)| open.is_none() && at > request.at);
        !(returned || turn_is_over || (in_dialog && closed))
    }

    /// A dialog in the pane that no hook told of: a split-pane teammate's, or one that was handed over.
    fn unexplained_dialog(&self, queue: &[Arc<Request>]) -> Option<Request> {
        let (opened, dialog) = self.requests.dialog.timed()?;
        let dialog = (*dialog)?;
        let explains = |asked: &Request| asked.agent.is_lead() && !asked.ask.is_crews();
        // Once crew has answered for the lead, Claude Code takes a moment to say that its dialog is gone.
        let closing = self.requests.all().any(|(asked, settled)| {
            explains(asked)
                && matches!(settled, Some((at, Settlement::User(answer))) if *at >= opened && *answer != Answer::HandOver)
        });
        if closing || queue.iter().any(|asked| explains(asked)) || self.has_ended_since(opened) {
            return None;
        }
        let (agent, call, summary) = self.likely_asker(queue, |at| at <= opened);
        let ask = Ask::InPane { dialog, summary };
        Some(Request { id: format!("pane-{}", opened.timestamp_millis()).into(), at: opened, agent, call, ask })
    }

    /// Who is behind a dialog that names nobody, with their call and a summary.
    ///
    /// It is whoever was handed over, or else the last to begin a call that could need permission.
    pub fn likely_asker(
        &self,
        queue: &[Arc<Request>],
        began_in_time: impl Fn(Time) -> bool,
    ) -> (AgentId, Option<CallId>, String) {
        let handed_over = |id: &CallId| {
            self.requests.all().any(|(asked, settled)| {
                asked.call.as_ref() == Some(id) && matches!(settled, Some((_, Settlement::User(Answer::HandOver))))
            })
        };
        let calls = self.everyone().flat_map(|agent| agent.running_calls().map(move |call| (agent, call)));
        let candidates = calls.filter(|(_, (at, id, call))| {
            began_in_time(*at) && call.tool != "Agent" && queue.iter().all(|asked| asked.call.as_ref() != Some(id))
        });
        match candidates.max_by_key(|(_, (at, id, _))| (handed_over(id), *at, *id)) {
            Some((agent, (_, id, call))) => {
                (agent.id.clone(), Some(id.clone()), format!("{} (in the pane)", call.as_request()))
            }
            None => (AgentId::lead(), None, "waits for an answer in the pane".into()),
        }
    }
}
