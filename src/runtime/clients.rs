//! The hooks and the bridge that are connected: what they report goes to the model, and what they ask to the supervisor.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{Receiver, UnboundedSender};

use super::lead::Lead;
use super::{Message, Runtime};
use crate::claude::hooks::Moment;
use crate::claude::{bridge, follower, hooks};
use crate::link::Reply;
use crate::link::server::{Incoming, Ticket};
use crate::processes::is_in_session_of;
use crate::project::{documents, tree};
use crate::rules::Intent;
use crate::team::Time;

/// How long after the lead's first response a bridge that has not connected is taken to be off.
const LAYERS_SETTLE: Duration = Duration::from_secs(2);

pub(super) struct Clients {
    pub incoming: Receiver<Incoming>,
    hook_decoder: hooks::Decoder,
    bridge_decoder: bridge::Decoder,
    hooks: HashMap<Ticket, UnboundedSender<Reply>>,
    /// Hooks that wait for a look at the working tree.
    deferred: HashMap<Ticket, (Time, Moment)>,
    bridge: Option<(Ticket, UnboundedSender<String>)>,
    layers: Layers,
}

/// Whether it is known yet if hooks and the bridge work here.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Layers {
    Untried,
    JudgedAt(Instant),
    Judged,
}

impl Clients {
    pub fn new(incoming: Receiver<Incoming>, hook_decoder: hooks::Decoder, bridge_decoder: bridge::Decoder) -> Self {
        Self {
            incoming,
            hook_decoder,
            bridge_decoder,
            hooks: HashMap::new(),
            deferred: HashMap::new(),
            bridge: None,
            layers: Layers::Untried,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Layers::JudgedAt(at) = self.layers { Some(at) } else { None }
    }

    pub fn reply(&self, ticket: Ticket, reply: Reply) {
        let _ = self.hooks.get(&ticket).map(|hook| hook.send(reply));
    }

    pub fn command(&self, line: String) {
        let _ = self.bridge.as_ref().map(|(_, bridge)| bridge.send(line));
    }

    fn is_bridge(&self, ticket: Ticket) -> bool {
        self.bridge.as_ref().is_some_and(|(bridge, _)| *bridge == ticket)
    }
}

impl Runtime {
    pub(super) fn incoming(&mut self, incoming: Incoming) {
        let Some(Lead { clients, process: lead, .. }) = &mut self.lead else { return };
        match incoming {
            Incoming::Hook { ticket, at, process, payload, replies } => {
                // Should decoding panic, `replies` is dropped and the hook goes on at once.
                let heard = clients.hook_decoder.decode(at, process, &payload);
                clients.hooks.insert(ticket, replies);
                self.hook(ticket, at, heard);
            }
            Incoming::HookEnded { ticket, answered } => {
                clients.hooks.remove(&ticket);
                clients.deferred.remove(&ticket);
                self.supervisor.hook_ended(ticket, answered);
            }
            Incoming::Bridge { ticket, parent, commands } => {
                // A split-pane teammate loads the same plugin, but runs on another terminal.
                let is_leads = parent.is_some_and(|parent| is_in_session_of(parent, lead.session()));
                if is_leads && clients.bridge.is_none() {
                    clients.bridge = Some((ticket, commands));
                    self.supervisor.reach.bridge = true;
                    self.problem("The bridge", None);
                    self.app.limitation = None;
                }
            }
            Incoming::BridgeSaid { ticket, line } if clients.is_bridge(ticket) => {
                match clients.bridge_decoder.decode(&line) {
                    Some(bridge::Heard::Events(events)) => self.take(events),
                    Some(bridge::Heard::Done { id, error }) => self.supervisor.errand_done(&self.app.team, id, error),
                    None => {}
                }
            }
            Incoming::BridgeEnded { ticket } if clients.is_bridge(ticket) => {
                clients.bridge = None;
                // It also ends a moment before the lead does, which is nothing to report.
                clients.layers = Layers::JudgedAt(Instant::now() + LAYERS_SETTLE / 4);
                self.supervisor.bridge_lost();
            }
            Incoming::BridgeSaid { .. } | Incoming::BridgeEnded { .. } => {}
        }
    }

    fn hook(&mut self, ticket: Ticket, at: Time, mut heard: hooks::Heard) {
        if let Some(sources) = &self.sources {
            let orders = heard
                .lead
                .map(follower::Order::Follow)
                .into_iter()
                .chain(heard.other_transcript.map(follower::Order::Consider));
            orders.for_each(|order| sources.claude.send(order));
            // The rules need a brief or a verdict table before the agent's next step, which the watch can't promise.
            if let Some(Moment::Listening { edited: Some(path), .. }) = &heard.moment
                && sources.documents.includes(path)
                && path.metadata().is_ok_and(|file| file.len() < 256 * 1024)
            {
                heard.events.extend(documents::read(path));
            }
        }
        self.take(heard.events);
        self.settle_team();
        let trees = self.sources.as_ref().and_then(|sources| sources.trees.as_ref());
        let has_verdicts = self.app.team.evidence().verdicts().next().is_some();
        match (heard.moment, trees, &mut self.lead) {
            // Whether a pass is still fresh must be known as of now.
            (Some(moment @ Moment::BeforeCall { intent: Intent::Complete(_), .. }), Some(trees), Some(lead))
                if has_verdicts =>
            {
                let (surveying, surveyed) = std::sync::mpsc::channel();
                trees.send(tree::Order::Survey(surveying));
                lead.clients.deferred.insert(ticket, (at, moment));
                lead.clients.reply(ticket, Reply::Hold);
                self.elsewhere(move || surveyed.recv().is_err().then_some(Message::Surveyed(ticket)));
            }
            (moment, ..) => self.supervisor.hook(&self.app.team, ticket, at, moment),
        }
    }

    pub(super) fn surveyed(&mut self, ticket: Ticket) {
        if let Some((at, moment)) = self.lead.as_mut().and_then(|lead| lead.clients.deferred.remove(&ticket)) {
            self.supervisor.hook(&self.app.team, ticket, at, Some(moment));
        }
    }

    /// Once the model has answered, every layer that works has had its chance to show itself.
    pub(super) fn review_layers(&mut self) {
        if let Some(lead) = self.lead.as_mut().filter(|lead| lead.clients.layers == Layers::Untried) {
            lead.clients.layers = Layers::JudgedAt(Instant::now() + LAYERS_SETTLE);
        }
    }

    pub(super) fn judge_layers(&mut self) {
        self.lead.iter_mut().for_each(|lead| lead.clients.layers = Layers::Judged);
        let limitation = self.supervisor.reach.limitation();
        if std::mem::replace(&mut self.app.limitation, limitation).is_none() && limitation.is_some() {
            self.problem("The bridge", limitation.map(|text| format!("{text}. `crew check` says how to mend it.")));
        }
    }
}
