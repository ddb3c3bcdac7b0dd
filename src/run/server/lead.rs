//! The life of the lead: its output, its suspension and its end.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::attaching::Attachment;
use super::{Server, Viewing};
use crate::base::fault::contain;
use crate::base::log::OrLog;
use crate::model::Fact;
use crate::run::pane::{Pane, ProcessChange};

/// How long the lead has to exit by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(8);

pub(super) struct Lead {
    pub pane: Pane,
    /// What the run is to exit with, once the lead has exited.
    pub exit_code: Option<u8>,
    /// What to exit with, and when to stop being polite.
    quitting: Option<(u8, Instant)>,
}

impl Lead {
    pub fn new(pane: Pane) -> Self {
        Self { pane, exit_code: None, quitting: None }
    }

    pub fn is_quitting(&self) -> bool {
        self.quitting.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.quitting.map(|(_, at)| at).into_iter().chain(self.pane.emulator.frame_deadline()).min()
    }
}

impl<V: Viewing> Server<V> {
    pub(super) fn lead_wrote(&mut self, length: usize) {
        if let Err(fault) = contain(|| self.lead.pane.feed(length)) {
            self.session.note(Fact::problem("The lead's screen", fault));
        }
        self.pane_changed();
    }

    fn pane_changed(&mut self) {
        match self.attachment.as_mut().and_then(Attachment::viewer) {
            Some(viewer) => viewer.pane_changed(),
            None => self.unattended.screen_changed(),
        }
    }

    pub(super) fn tick_lead(&mut self) {
        if self.lead.pane.end_overdue_frame() {
            self.pane_changed();
        }
        if let Some((_, deadline)) = &mut self.lead.quitting
            && *deadline <= Instant::now()
        {
            *deadline = Instant::now() + GRACE;
            self.lead.pane.process.signal(Signal::KILL);
        }
    }

    /// Ends the run, which then exits with `code`.
    pub(super) fn quit(&mut self, code: u8) {
        if self.lead.is_quitting() {
            return;
        }
        self.lead.quitting = Some((code, Instant::now() + GRACE));
        self.lead.pane.process.signal(Signal::TERM);
        if let Some(viewer) = self.attachment.as_mut().and_then(Attachment::viewer) {
            viewer.run_is_ending();
        }
    }

    pub(super) async fn child_changed(&mut self) {
        let Some(change) = self.lead.pane.process.change() else { return };
        // The panic is in the log, and must not cost the user the exit code and the summary.
        contain(|| self.lead.pane.read_last_words()).or_log("read the lead's last words");
        match change {
            ProcessChange::Exited(code) => {
                self.lead.exit_code = Some(self.lead.quitting.map_or(code, |(asked, _)| asked));
            }
            ProcessChange::Suspended => self.suspend().await,
        }
    }
}
