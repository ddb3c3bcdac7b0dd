//! The process in the user's terminal. It lends that terminal to a run's server, which draws on it, and keeps what only
//! the terminal's own process can do: raw mode, signals, Ctrl+Z and opening files.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::Pid;
use tokio::task::JoinSet;

use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals};
use crate::base::log::OrLog;
use crate::base::processes::ProgramError;
use crate::base::terminal::{RawMode, Tty, Window, is_in_background};
use crate::run::control::{Connection, ControlResponse, Farewell, Verb, Wire};
use crate::run::pane::job::suspend_self;
use crate::tui::terminal::edit;
use crate::tui::viewer::open_outside;

/// A shell sends no signal when it brings a running job to the foreground.
const LOOK_FOR_FOREGROUND_EVERY: Duration = Duration::from_millis(50);
/// How long a server has to leave once it is told to. The lead's own time to exit is part of that.
const LEAVE_WITHIN: Duration = Duration::from_secs(15);

/// Starts the server of a new run. `arguments` are those that crew was given.
pub fn start_server(arguments: &[OsString]) -> Result<Connection> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut server = Command::new(std::env::current_exe().context("can't find crew's own program")?);
    server.arg0("crew").arg("internal-server").args(arguments);
    server.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    let server = server.spawn().context("can't start crew's server")?;
    Ok(Connection::over(Wire::from_std(ours)?, Some(Pid::from_child(&server))))
}

pub struct Client {
    connection: Connection,
    tty: Tty,
    /// `None` while the shell has the terminal.
    raw: Option<RawMode>,
    /// The exit code of the signal that came, and when to stop waiting for the server.
    leaving: Option<(u8, Instant)>,
    opening: JoinSet<Result<(), ProgramError>>,
}

impl Client {
    /// Lends the terminal to the server until that is done with it.
    pub async fn attach(mut connection: Connection, window: Window, signals: &mut Signals) -> Result<Farewell> {
        let (tty, raw) = (Tty::standard()?, RawMode::enter()?);
        connection.tell(Verb::Open { window }, Some(&tty)).await?;
        let mut client = Self { connection, tty, raw: Some(raw), leaving: None, opening: JoinSet::new() };
        let farewell = client.serve(signals).await;
        client.opening.detach_all();
        farewell
    }

    async fn serve(&mut self, signals: &mut Signals) -> Result<Farewell> {
        let alarm = Alarm::new()?;
        loop {
            let deadline = match self.leaving {
                Some((_, deadline)) => Some(deadline),
                None => self.raw.is_none().then(|| Instant::now() + LOOK_FOR_FOREGROUND_EVERY),
            };
            tokio::select! {
                response = self.connection.next() => match response {
                    Some(ControlResponse::Closed(farewell)) => {
                        if !farewell.run_goes_on {
                            self.connection.until_server_exits().await;
                        }
                        return Ok(farewell);
                    }
                    Some(ControlResponse::Error { text }) => bail!(text),
                    Some(ControlResponse::Suspend) => self.suspend().await,
                    Some(ControlResponse::Edit { path, line }) => self.edit(&path, line, signals).await,
                    Some(ControlResponse::OpenFile { path }) => {
                        self.opening.spawn_blocking(move || open_outside(&path));
                    }
                    Some(_) => {}
                    None => return self.give_up("crew's server has died, and the run with it"),
                },
                signalled = signals.next() => self.signalled(signalled).await,
                Some(Ok(Err(error))) = self.opening.join_next() => self.tell(Verb::Failed { text: error.to_string() }).await,
                () = alarm.until(deadline) => match self.leaving {
                    Some((code, _)) => {
                        if code != HUNG_UP && self.raw.is_some() {
                            self.tty.reset();
                        }
                        return Ok(Farewell { code, run_goes_on: true, ..Farewell::default() });
                    }
                    None => self.return_if_in_foreground().await,
                },
            }
        }
    }

    /// A server that has gone is noticed by reading.
    async fn tell(&mut self, verb: Verb) {
        self.connection.tell(verb, None).await.or_log("reach the server");
    }

    async fn signalled(&mut self, signalled: Signalled) {
        let (verb, code) = match signalled {
            Signalled::Resized => return self.tell(Verb::Resized).await,
            Signalled::ChildChanged => return,
            Signalled::HungUp => (Verb::HungUp, HUNG_UP),
            Signalled::AskedToEnd(code) => (Verb::Killed { code }, code),
        };
        self.leaving.get_or_insert((code, Instant::now() + LEAVE_WITHIN));
        self.tell(verb).await;
    }

    async fn suspend(&mut self) {
        self.raw = None;
        let _ = writeln!(io::stderr(), "crew and Claude Code are suspended. Run `fg` to bring them back.");
        suspend_self();
        self.tell(Verb::Continued).await;
        self.return_if_in_foreground().await;
    }

    async fn edit(&mut self, path: &Path, line: u32, signals: &mut Signals) {
        self.raw = None;
        let mut editing = std::pin::pin!(edit(path, line));
        let outcome = loop {
            tokio::select! {
                outcome = &mut editing => break outcome,
                // Ctrl+C and Ctrl+\ are the editor's.
                signalled = signals.next() => if !matches!(signalled, Signalled::AskedToEnd(130 | 131)) {
                    self.signalled(signalled).await;
                },
            }
        };
        self.return_if_in_foreground().await;
        if let Err(error) = outcome {
            self.tell(Verb::Failed { text: error.to_string() }).await;
        }
    }

    async fn return_if_in_foreground(&mut self) {
        if !is_in_background() {
            // This fails only if the terminal has closed.
            self.raw = RawMode::enter().ok();
            if self.raw.is_some() { self.tell(Verb::Returned).await } else { self.signalled(Signalled::HungUp).await }
        }
    }

    fn give_up(&self, cause: &str) -> Result<Farewell> {
        if self.raw.is_some() {
            self.tty.reset();
        }
        bail!("{cause}. `crew status` shows where it stood, and `crew restore` brings it back")
    }
}
