//! The hooks that wait for their answer. One that lets a call write gets it only after a snapshot.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::calls::Calls;
use crate::base::files::Remote;
use crate::base::log::OrLog;
use crate::model::Time;
use crate::policy::exchange::{Moment, Reply, Ticket};
use crate::worktree::tracker::Chore;

/// A call waits for the snapshot before it. Past the first time its hook is told so, and past the second it runs anyway.
const SNAPSHOT_WITHIN: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(20)];

#[derive(Default)]
pub(super) struct OpenHooks {
    replies: HashMap<Ticket, UnboundedSender<Reply>>,
    /// Those that wait for a look at the working tree.
    pub deferred: HashMap<Ticket, (Time, Moment)>,
    pub calls: Calls,
    pub has_heard_any: bool,
}

impl OpenHooks {
    pub fn open(&mut self, ticket: Ticket, replies: UnboundedSender<Reply>) {
        self.replies.insert(ticket, replies);
        self.has_heard_any = true;
    }

    pub fn close(&mut self, ticket: Ticket) {
        self.replies.remove(&ticket);
        self.deferred.remove(&ticket);
        self.calls.hook_ended(ticket);
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply, tracker: Option<&Remote<Chore>>) {
        let Some(hook) = self.replies.get(&ticket).cloned() else { return };
        let writers = if let Reply::Done(answer) = &reply { self.calls.answer(ticket, answer) } else { None };
        let (Some(writers), Some(tracker)) = (writers, tracker) else {
            let _ = hook.send(reply);
            return;
        };
        let (taken, mut was_taken) = oneshot::channel();
        tracker.send(Chore::Writers { writers, taken: Some(taken) });
        tokio::spawn(async move {
            if timeout(SNAPSHOT_WITHIN[0], &mut was_taken).await.is_err() {
                let _ = hook.send(Reply::Wait);
                timeout(SNAPSHOT_WITHIN[1], was_taken).await.or_log("take a snapshot before a call");
            }
            let _ = hook.send(reply);
        });
    }
}
