//! A client's end of the control socket.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::{ControlCall, ControlResponse, Overview, VERSION, Verb, Wire};
use crate::base::log::OrLog;
use crate::base::terminal::Tty;
use crate::claude::installation::OWN_RUN;
use crate::run::journal::Run;

/// How long a server has to answer a call.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a list waits for a server that is stuck.
const PROBE_WITHIN: Duration = Duration::from_millis(700);
const LARGEST_RESPONSE: usize = 64 << 20;

#[derive(Debug)]
pub struct Connection {
    wire: Wire,
    server: Option<Pid>,
}

impl Connection {
    pub fn over(wire: Wire, server: Option<Pid>) -> Self {
        Self { wire, server }
    }

    pub async fn to(run: &Run) -> Result<Self> {
        ensure!(run.is_live(), "run {} has ended", run.id);
        // The link's own path can be too long for a socket's.
        let socket = run.control().read_link();
        let socket = socket.map_err(|_| anyhow!("run {} takes no orders: crew only watches it", run.id))?;
        let stream = UnixStream::connect(socket).await.with_context(|| format!("can't reach run {}", run.id))?;
        let wire = Wire::new(stream);
        Ok(Self { server: wire.peer().and_then(Pid::from_raw), wire })
    }

    pub async fn tell(&mut self, verb: Verb, tty: Option<&Tty>) -> Result<()> {
        let call = ControlCall { version: VERSION, inside: std::env::var(OWN_RUN).ok(), verb };
        // Not an I/O error: a closed pipe there means that the reader of crew's output has had enough.
        self.wire.send(&call, tty).await.map_err(|error| anyhow!("the run has gone away: {error}"))
    }

    /// The next response, or `None` once the server has gone. It is safe to cancel.
    pub async fn next(&mut self) -> Option<ControlResponse> {
        loop {
            // What a newer server says and this crew doesn't know is passed over.
            if let Ok(response) = serde_json::from_slice(&self.wire.line(LARGEST_RESPONSE).await.ok()??) {
                return Some(response);
            }
        }
    }

    /// A refusal is an error, and so is a server that doesn't answer.
    pub async fn call(&mut self, verb: Verb, tty: Option<&Tty>) -> Result<ControlResponse> {
        timeout(PATIENCE, self.exchange(verb, tty)).await.map_err(|_| anyhow!(Unanswered))?
    }

    /// The same for work that can take any time, once the server has shown that it answers.
    pub async fn call_patiently(&mut self, verb: Verb) -> Result<ControlResponse> {
        self.call(Verb::Overview, None).await?;
        self.exchange(verb, None).await
    }

    async fn exchange(&mut self, verb: Verb, tty: Option<&Tty>) -> Result<ControlResponse> {
        self.tell(verb, tty).await?;
        match self.next().await.context("the run ended before it answered")? {
            ControlResponse::Error { text } => bail!(text),
            response => Ok(response),
        }
    }

    /// Ends the run, and waits until it has ended. A server that is stuck is killed.
    pub async fn end_run(mut self) -> Result<()> {
        match self.call(Verb::End, None).await {
            Err(error) if error.is::<Unanswered>() => self.kill_server(),
            Err(error) => return Err(error),
            Ok(_) => {}
        }
        self.until_server_exits().await;
        Ok(())
    }

    pub async fn until_server_exits(&mut self) {
        while self.next().await.is_some() {}
        // It is collected if it is this process's child, and otherwise this fails at once.
        if let Some(server) = self.server {
            let _ = waitpid(Some(server), WaitOptions::empty());
        }
    }

    pub fn kill_server(&self) {
        if let Some(server) = self.server {
            kill_process(server, Signal::KILL).or_log("kill a server");
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the run has not answered for {} seconds; `crew ctl end` ends it", PATIENCE.as_secs())]
struct Unanswered;

/// Asks all of these at once. There is no overview of one that has ended, is only watched, or is stuck.
pub async fn probe(runs: &[Run]) -> Vec<Option<Overview>> {
    let ask = async |run: Run| match Connection::to(&run).await.ok()?.call(Verb::Overview, None).await {
        Ok(ControlResponse::Overview(overview)) => Some(*overview),
        _ => None,
    };
    let asking: Vec<_> = runs.iter().map(|run| tokio::spawn(timeout(PROBE_WITHIN, ask(run.clone())))).collect();
    let mut overviews = Vec::new();
    for asked in asking {
        overviews.push(asked.await.ok().and_then(Result::ok).flatten());
    }
    overviews
}
