//! The signals that the loop acts on.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(super) enum Signalled {
    Resized,
    ChildChanged,
    /// With the exit code that a shell would give for that signal.
    AskedToEnd(u8),
}

pub(super) struct Signals {
    resized: Signal,
    child: Signal,
    hangup: Signal,
    interrupt: Signal,
    quit: Signal,
    terminate: Signal,
}

impl Signals {
    /// From here on, a signal waits for the loop instead of ending crew with the terminal still raw.
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            resized: signal(SignalKind::window_change())?,
            child: signal(SignalKind::child())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Signalled {
        tokio::select! {
            _ = self.resized.recv() => Signalled::Resized,
            _ = self.child.recv() => Signalled::ChildChanged,
            _ = self.hangup.recv() => Signalled::AskedToEnd(128 + 1),
            _ = self.interrupt.recv() => Signalled::AskedToEnd(128 + 2),
            _ = self.quit.recv() => Signalled::AskedToEnd(128 + 3),
            _ = self.terminate.recv() => Signalled::AskedToEnd(128 + 15),
        }
    }
}
