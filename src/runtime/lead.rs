//! The lead that crew hosts: its pane, its hooks and its bridge.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::sync::mpsc::{Receiver, UnboundedSender};

use super::pace::News;
use super::{Message, Runtime};
use crate::claude::hooks::Moment;
use crate::claude::{bridge, follower, hooks};
use crate::fault::contain;
use crate::link::Reply;
use crate::link::server::{Incoming, Ticket};
use crate::pane::{Change, Emulator, Output, Process, job};
use crate::processes::is_in_session_of;
use crate::project::{documents, tree};
use crate::rules::Intent;
use crate::team::Time;
use crate::terminal::input::{Input, Mouse};

/// How long the lead has to exit by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(8);
/// How long after the lead's first response a bridge that has not connected is taken to be off.
const LAYERS_SETTLE: Duration = Duration::from_secs(2);
const OUTPUT_CHUNK: usize = 64 * 1024;

pub(super) struct Lead {
    pub title: String,
    process: Process,
    output: Vec<u8>,
    incoming: Receiver<Incoming>,
    hook_decoder: hooks::Decoder,
    bridge_decoder: bridge::Decoder,
    hooks: HashMap<Ticket, UnboundedSender<Reply>>,
    /// Hooks that wait for a look at the working tree.
    deferred: HashMap<Ticket, (Time, Moment)>,
    bridge: Option<(Ticket, UnboundedSender<String>)>,
    /// What to exit with, and when to stop being polite.
    quitting: Option<(u8, Instant)>,
    layers: Layers,
    /// A light or dark report, held back until the terminal has told its new colours.
    color_scheme: Option<Input>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Layers {
    Untried,
    JudgedAt(Instant),
    Judged,
}

pub(super) enum LeadEvent {
    Output(usize),
    Incoming(Incoming),
}

/// Waits for ever if there is no lead. It is safe to cancel.
pub(super) async fn next(lead: &mut Option<Lead>) -> LeadEvent {
    let Some(lead) = lead else { return std::future::pending().await };
    tokio::select! {
        length = lead.process.read(&mut lead.output) => LeadEvent::Output(length),
        Some(incoming) = lead.incoming.recv() => LeadEvent::Incoming(incoming),
    }
}

impl Lead {
    pub fn new(
        process: Process,
        incoming: Receiver<Incoming>,
        hook_decoder: hooks::Decoder,
        bridge_decoder: bridge::Decoder,
    ) -> Self {
        Self {
            title: "crew".into(),
            process,
            output: vec![0; OUTPUT_CHUNK],
            incoming,
            hook_decoder,
            bridge_decoder,
            hooks: HashMap::new(),
            deferred: HashMap::new(),
            bridge: None,
            quitting: None,
            layers: Layers::Untried,
            color_scheme: None,
        }
    }

    pub fn reply(&self, ticket: Ticket, reply: Reply) {
        let _ = self.hooks.get(&ticket).map(|hook| hook.send(reply));
    }

    pub fn command(&self, line: String) {
        let _ = self.bridge.as_ref().map(|(_, bridge)| bridge.send(line));
    }

    pub fn deadline(&self) -> Option<Instant> {
        let judging = if let Layers::JudgedAt(at) = self.layers { Some(at) } else { None };
        self.quitting.map(|(_, at)| at).or(judging)
    }

    /// Shows all that the lead wrote before it stopped, even a frame that it never ended.
    fn read_last_words(&mut self, pane: &mut Emulator) {
        // A process that the lead left behind could write for ever.
        for _ in 0..64 {
            let length = self.process.read_now(&mut self.output);
            pane.feed(&self.output[..length]);
        }
        pane.end_frame();
    }

    fn is_bridge(&self, ticket: Ticket) -> bool {
        self.bridge.as_ref().is_some_and(|(bridge, _)| *bridge == ticket)
    }
}

impl Runtime {
    pub(super) fn lead_event(&mut self, event: LeadEvent) {
        let Some(lead) = &mut self.lead else { return };
        let (news, outcome) = match event {
            LeadEvent::Output(length) => {
                (News::Pane, contain(|| self.app.pane.iter_mut().for_each(|pane| pane.feed(&lead.output[..length]))))
            }
            LeadEvent::Incoming(incoming) => (News::Team, contain(|| self.incoming(incoming))),
        };
        self.hear(news);
        if let Err(fault) = outcome {
            self.problem("Reading from Claude Code", Some(fault));
        }
    }

    fn incoming(&mut self, incoming: Incoming) {
        let Some(lead) = &mut self.lead else { return };
        match incoming {
            Incoming::Hook { ticket, at, process, payload, replies } => {
                // Should decoding panic, `replies` is dropped and the hook goes on at once.
                let heard = lead.hook_decoder.decode(at, process, &payload);
                lead.hooks.insert(ticket, replies);
                self.hook(ticket, at, heard);
            }
            Incoming::HookEnded { ticket, answered } => {
                lead.hooks.remove(&ticket);
                lead.deferred.remove(&ticket);
                self.supervisor.hook_ended(ticket, answered);
            }
            Incoming::Bridge { ticket, parent, commands } => {
                // A split-pane teammate loads the same plugin, but runs on another terminal.
                let is_leads = parent.is_some_and(|parent| is_in_session_of(parent, lead.process.session()));
                if is_leads && lead.bridge.is_none() {
                    lead.bridge = Some((ticket, commands));
                    self.supervisor.reach.bridge = true;
                    self.problem("The bridge", None);
                    self.app.limitation = None;
                }
            }
            Incoming::BridgeSaid { ticket, line } if lead.is_bridge(ticket) => {
                match lead.bridge_decoder.decode(&line) {
                    Some(bridge::Heard::Events(events)) => self.take(events),
                    Some(bridge::Heard::Done { id, error }) => self.supervisor.errand_done(&self.app.team, id, error),
                    None => {}
                }
            }
            Incoming::BridgeEnded { ticket } if lead.is_bridge(ticket) => {
                lead.bridge = None;
                // It also ends a moment before the lead does, which is nothing to report.
                lead.layers = Layers::JudgedAt(Instant::now() + LAYERS_SETTLE / 4);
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
                lead.deferred.insert(ticket, (at, moment));
                lead.reply(ticket, Reply::Hold);
                self.elsewhere(move || surveyed.recv().is_err().then_some(Message::Surveyed(ticket)));
            }
            (moment, ..) => self.supervisor.hook(&self.app.team, ticket, at, moment),
        }
    }

    pub(super) fn surveyed(&mut self, ticket: Ticket) {
        if let Some((at, moment)) = self.lead.as_mut().and_then(|lead| lead.deferred.remove(&ticket)) {
            self.supervisor.hook(&self.app.team, ticket, at, Some(moment));
        }
    }

    /// Once the model has answered, every layer that works has had its chance to show itself.
    pub(super) fn review_layers(&mut self) {
        if let Some(lead) = self.lead.as_mut().filter(|lead| lead.layers == Layers::Untried) {
            lead.layers = Layers::JudgedAt(Instant::now() + LAYERS_SETTLE);
        }
    }

    pub(super) fn tick_lead(&mut self) {
        let now = Instant::now();
        self.app
            .pane
            .iter_mut()
            .filter(|pane| pane.frame_deadline().is_some_and(|at| at <= now))
            .for_each(|pane| pane.end_frame());
        let Some(lead) = self.lead.as_mut().filter(|lead| lead.deadline().is_some_and(|at| at <= now)) else { return };
        if let Some((_, deadline)) = &mut lead.quitting {
            *deadline = now + GRACE;
            return lead.process.signal(Signal::KILL);
        }
        lead.layers = Layers::Judged;
        let limitation = self.supervisor.reach.limitation();
        if std::mem::replace(&mut self.app.limitation, limitation).is_none() && limitation.is_some() {
            self.problem("The bridge", limitation.map(|text| format!("{text}. `crew check` says how to mend it.")));
        }
    }

    /// Keeps the pane, the lead and the real terminal in step with each other.
    pub(super) fn serve_pane(&mut self) {
        let size = self.app.layout().pane.as_size();
        let (Some(lead), Some(pane)) = (&mut self.lead, &mut self.app.pane) else { return };
        if pane.resize(size) {
            lead.process.resize(pane.size(), self.display.traits.cell_pixels.unwrap_or_default());
        }
        self.display.mirror(pane.input_modes());
        // The lead's questions wait for the real terminal's answers.
        if self.display.is_asking() {
            return;
        }
        let report = lead.color_scheme.take().map(|report| Output::ToLead(pane.encode(report)));
        for output in pane.take_output(&self.display.traits).into_iter().chain(report) {
            self.output(output);
        }
    }

    fn output(&mut self, output: Output) {
        let Some(lead) = &mut self.lead else { return };
        match output {
            Output::ToLead(bytes) => lead.process.send(&bytes),
            Output::ToTerminal(bytes) => self.display.send(&bytes),
            Output::Copy(text) => self.display.copy(&text),
            Output::Title(title) => {
                lead.title = title;
                self.hear(News::Team);
            }
        }
    }

    pub(super) fn send_to_lead(&mut self, input: Input) {
        let (Some(lead), Some(pane)) = (&mut self.lead, &mut self.app.pane) else { return };
        let was_browsed = pane.is_browsed();
        match input {
            Input::ColorScheme { .. } => lead.color_scheme = Some(input),
            input => lead.process.send(&pane.encode(input)),
        }
        // Typing ends a look at the scrollback.
        if was_browsed {
            self.hear(News::Input);
        }
    }

    pub(super) fn mouse_in_pane(&mut self, mouse: Mouse) {
        let output = self.app.pane.as_mut().and_then(|pane| pane.mouse(mouse));
        if !matches!(output, Some(Output::ToLead(_))) {
            self.hear(News::Input);
        }
        output.into_iter().for_each(|output| self.output(output));
    }

    pub(super) fn quit(&mut self, code: u8) {
        match &mut self.lead {
            Some(Lead { quitting: Some(_), .. }) => {}
            Some(lead) => {
                (lead.quitting, self.app.is_quitting) = (Some((code, Instant::now() + GRACE)), true);
                lead.process.signal(Signal::TERM);
            }
            None => self.exit_code = Some(code),
        }
    }

    pub(super) fn child_changed(&mut self) {
        let Some((change, lead)) = self.lead.as_mut().and_then(|lead| Some((lead.process.change()?, lead))) else {
            return;
        };
        if let Some(pane) = &mut self.app.pane {
            // The panic is in the log, and must not cost the user the exit code and the summary.
            let _ = contain(|| lead.read_last_words(pane));
        }
        match change {
            Change::Exited(code) => self.exit_code = Some(lead.quitting.map_or(code, |(asked, _)| asked)),
            Change::Suspended => {
                self.display.leave();
                let _ = writeln!(io::stderr(), "crew and Claude Code are suspended. Run `fg` to bring them back.");
                job::suspend_self();
                self.display.resume();
                lead.process.resume();
            }
        }
    }
}
