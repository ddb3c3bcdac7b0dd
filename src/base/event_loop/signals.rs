//! The signals that crew acts on.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub enum Signalled {
    Resized,
    ChildChanged,
    HungUp,
    /// With the exit code that a shell would give for that signal.
    AskedToEnd(u8),
}

pub struct Signals {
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
        // A write past the limit on a file's size then fails, as on a full disk.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self {
            resized: signal(SignalKind::window_change())?,
            child: signal(SignalKind::child())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Forgets a Ctrl+C or Ctrl+\ that was meant for another program.
    pub fn forget_keys(&mut self) -> io::Result<()> {
        (self.interrupt, self.quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
        Ok(())
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Signalled {
        tokio::select! {
            _ = self.resized.recv() => Signalled::Resized,
            _ = self.child.recv() => Signalled::ChildChanged,
            _ = self.hangup.recv() => Signalled::HungUp,
            _ = self.interrupt.recv() => Signalled::AskedToEnd(128 + 2),
            _ = self.quit.recv() => Signalled::AskedToEnd(128 + 3),
            _ = self.terminate.recv() => Signalled::AskedToEnd(128 + 15),
        }
    }
}

/// The exit code that a shell gives for a hang-up.
pub const HUNG_UP: u8 = 128 + 1;
