//! The life of the lead that crew hosts: its output, its suspension and its end.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::Runtime;
use super::clients::Clients;
use super::pace::News;
use crate::fault::contain;
use crate::link::server::Incoming;
use crate::pane::{Change, Emulator, Process, job};
use crate::terminal::input::Input;

/// How long the lead has to exit by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(8);
/// The most output to take before the loop looks at anything else.
const OUTPUT_A_TURN: usize = 64 * 1024;
/// A PTY hands out one to four kilobytes at a time, so a shorter read was the last.
const FULL_READ: usize = 1024;

pub(super) struct Lead {
    pub title: String,
    pub process: Process,
    pub clients: Clients,
    output: Vec<u8>,
    /// What to exit with, and when to stop being polite.
    quitting: Option<(u8, Instant)>,
    /// A light or dark report, held back until the terminal has told its new colours.
    pub color_scheme: Option<Input>,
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
        Some(incoming) = lead.clients.incoming.recv() => LeadEvent::Incoming(incoming),
    }
}

impl Lead {
    pub fn new(process: Process, clients: Clients) -> Self {
        Self {
            title: "crew".into(),
            process,
            clients,
            output: vec![0; OUTPUT_A_TURN],
            quitting: None,
            color_scheme: None,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.quitting.map(|(_, at)| at).or(self.clients.deadline())
    }

    /// Feeds the pane the `length` bytes just read and what is behind them, which saves a frame for each read.
    fn feed(&mut self, pane: &mut Emulator, mut length: usize) {
        let mut fed = 0;
        loop {
            // The kernel makes the next read ready meanwhile. Reading all first would wait for it each time.
            pane.feed(&self.output[..length]);
            fed += length;
            if length < FULL_READ || fed >= OUTPUT_A_TURN {
                return;
            }
            length = self.process.read_now(&mut self.output);
        }
    }

    /// Shows all that the lead wrote before it stopped, even a frame that it never ended.
    fn read_last_words(&mut self, pane: &mut Emulator) {
        // A process that the lead left behind could write for ever.
        for _ in 0..64 {
            let length = self.process.read_now(&mut self.output);
            self.feed(pane, length);
        }
        pane.end_frame();
    }
}

impl Runtime {
    pub(super) fn lead_event(&mut self, event: LeadEvent) {
        let Some(lead) = &mut self.lead else { return };
        let (news, outcome) = match event {
            LeadEvent::Output(length) => {
                (News::Pane, contain(|| self.app.pane.iter_mut().for_each(|pane| lead.feed(pane, length))))
            }
            LeadEvent::Incoming(incoming) => (News::Team, contain(|| self.incoming(incoming))),
        };
        self.hear(news);
        if let Err(fault) = outcome {
            self.problem("Reading from Claude Code", Some(fault));
        }
    }

    pub(super) fn tick_lead(&mut self) {
        let now = Instant::now();
        self.app
            .pane
            .iter_mut()
            .filter(|pane| pane.frame_deadline().is_some_and(|at| at <= now))
            .for_each(|pane| pane.end_frame());
        let Some(lead) = &mut self.lead else { return };
        if let Some((_, deadline)) = lead.quitting.as_mut().filter(|(_, deadline)| *deadline <= now) {
            *deadline = now + GRACE;
            lead.process.signal(Signal::KILL);
        }
        if lead.quitting.is_none() && lead.clients.deadline().is_some_and(|at| at <= now) {
            self.judge_layers();
        }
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
