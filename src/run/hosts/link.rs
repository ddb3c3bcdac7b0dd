//! A lasting connection to `crew teams --link` on a host, which carries one JSON object a line each way.

use std::cmp::Ordering;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{END_OF_BANNER, Host, HostFault, RemoteCrew};
use crate::run::control::Wire;

/// Goes up whenever a crew of the last release could misread what this one sends over a link.
const LINK_VERSION: u32 = 1;
const GREETS_WITHIN: Duration = Duration::from_secs(20);
const TAKES_A_LINE_WITHIN: Duration = Duration::from_secs(10);
const EXITS_WITHIN: Duration = Duration::from_secs(2);
/// In bytes.
const LARGEST_LINE: usize = 16 << 20;
const LARGEST_BANNER: usize = 1 << 20;
const ERRORS_KEPT: usize = 4096;

/// The first line that a host's crew sends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostGreeting {
    link: u32,
    pub version: String,
}

impl HostGreeting {
    pub fn own() -> Self {
        Self { link: LINK_VERSION, version: env!("CARGO_PKG_VERSION").into() }
    }

    /// Which side has the older release, if either has.
    pub fn older_side(&self) -> Option<HostFault> {
        let age = |greeting: &Self| {
            (greeting.link, Vec::from_iter(greeting.version.split('.').map(|number| number.parse().unwrap_or(0u32))))
        };
        match age(self).cmp(&age(&Self::own())) {
            Ordering::Less => Some(HostFault::OlderThere),
            Ordering::Equal => None,
            Ordering::Greater => Some(HostFault::OlderHere),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SigningIn {
    /// ssh fails rather than ask anything, since a screen may be drawn on the terminal.
    Unattended,
    OnTheTerminal,
}

/// Dropping it ends ssh.
pub struct HostLink {
    ssh: Child,
    wire: Wire,
    errors: JoinHandle<String>,
}

impl HostLink {
    pub async fn open(host: &Host, signing_in: SigningIn) -> Result<(Self, HostGreeting), HostFault> {
        let mut link = Self::start(host, signing_in).map_err(|error| HostFault::NoSsh(error.to_string()))?;
        let greeting = match signing_in {
            SigningIn::Unattended => timeout(GREETS_WITHIN, link.greeting()).await.unwrap_or(Err(HostFault::Hangs))?,
            SigningIn::OnTheTerminal => link.greeting().await?,
        };
        match greeting.older_side() {
            Some(fault) if greeting.link != LINK_VERSION => Err(fault),
            _ => Ok((link, greeting)),
        }
    }

    fn start(host: &Host, signing_in: SigningIn) -> io::Result<Self> {
        let crew = RemoteCrew {
            arguments: vec!["teams".into(), "--link".into()],
            needs: Some(("teams", "--host".into())),
            marks_its_start: true,
            ..RemoteCrew::default()
        };
        let is_unattended = signing_in == SigningIn::Unattended;
        let mut ssh = Command::from(crew.command(host, if is_unattended { &["BatchMode=yes"] } else { &[] }));
        if is_unattended {
            // The ssh that goes to a jump host inherits no option, but it does inherit these.
            ssh.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false").process_group(0);
        }
        let (ours, theirs) = UnixStream::pair()?;
        ssh.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
        let mut ssh = ssh.kill_on_drop(true).spawn()?;
        Ok(Self { errors: tokio::spawn(last_errors(ssh.stderr.take())), wire: Wire::from_std(ours)?, ssh })
    }

    async fn greeting(&mut self) -> Result<HostGreeting, HostFault> {
        let mut room = LARGEST_BANNER;
        loop {
            let Some(line) = self.line().await? else { return Err(self.why_it_ended().await) };
            if line.trim_ascii() == END_OF_BANNER.as_bytes() {
                break;
            }
            room = room.checked_sub(line.len()).ok_or(HostFault::Garbled)?;
        }
        match self.next().await {
            Err(HostFault::Dropped) => Err(self.why_it_ended().await),
            greeting => greeting,
        }
    }

    async fn line(&mut self) -> Result<Option<Vec<u8>>, HostFault> {
        match self.wire.line(LARGEST_LINE).await {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(HostFault::Garbled),
            line => Ok(line.unwrap_or_default()),
        }
    }

    async fn why_it_ended(&mut self) -> HostFault {
        let Ok(Ok(status)) = timeout(EXITS_WITHIN, self.ssh.wait()).await else { return HostFault::Dropped };
        let errors = timeout(EXITS_WITHIN, &mut self.errors).await.ok().and_then(Result::ok);
        HostFault::of_ending(status, &errors.unwrap_or_default())
    }

    /// A line that is no such message is passed over, since a start-up file's program can print at any time. It is safe
    /// to cancel.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T, HostFault> {
        let mut room = LARGEST_BANNER;
        loop {
            let line = self.line().await?.ok_or(HostFault::Dropped)?;
            if let Ok(message) = serde_json::from_slice(&line) {
                return Ok(message);
            }
            room = room.checked_sub(line.len()).ok_or(HostFault::Garbled)?;
        }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), HostFault> {
        let sent = timeout(TAKES_A_LINE_WITHIN, self.wire.send(message, None)).await.map_err(|_| HostFault::Hangs)?;
        sent.map_err(|_| HostFault::Dropped)
    }
}

async fn last_errors(stream: Option<ChildStderr>) -> String {
    let Some(mut stream) = stream else { return String::new() };
    let mut kept = Vec::new();
    while let Ok(1..) = stream.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(ERRORS_KEPT));
    }
    String::from_utf8_lossy(&kept).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_older_side_is_named() {
        let older_side = |link, version: &str| HostGreeting { link, version: version.into() }.older_side();
        assert_eq!(HostGreeting::own().older_side(), None);
        assert_eq!(older_side(LINK_VERSION, "0.0.9"), Some(HostFault::OlderThere));
        assert_eq!(older_side(LINK_VERSION, "10.0.0"), Some(HostFault::OlderHere));
        assert_eq!(older_side(LINK_VERSION + 1, "0.0.1"), Some(HostFault::OlderHere));
    }
}
