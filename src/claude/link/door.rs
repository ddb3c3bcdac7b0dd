//! A listening socket that can be opened anew when its file has been deleted.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Where connections come in. Only the user can make one.
#[derive(Debug)]
pub struct Door {
    /// It is made on the thread that first accepts.
    listener: Option<tokio::net::UnixListener>,
    replacements: UnboundedReceiver<UnixListener>,
}

/// The socket's file, for whoever looks after it.
#[derive(Debug)]
pub struct Doorway {
    path: PathBuf,
    replacements: UnboundedSender<UnixListener>,
}

impl Door {
    pub fn open(path: &Path) -> Result<(Self, Doorway)> {
        let (sender, replacements) = unbounded_channel();
        let doorway = Doorway { path: path.into(), replacements: sender };
        doorway.mend().with_context(|| format!("can't open the socket {}", path.display()))?;
        Ok((Self { listener: None, replacements }, doorway))
    }

    pub async fn accept(&mut self) -> UnixStream {
        loop {
            let accepted = async {
                match &self.listener {
                    Some(listener) => listener.accept().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                accepted = accepted => match accepted {
                    Ok((stream, _)) => return stream,
                    // Out of file descriptors: those of stalled connections will come free.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
                Some(new) = self.replacements.recv() => self.listener = tokio::net::UnixListener::from_std(new).ok(),
            }
        }
    }
}

impl Doorway {
    /// Opens the socket, unless its file is there.
    pub fn mend(&self) -> io::Result<()> {
        if !self.path.exists() {
            let listener = UnixListener::bind(&self.path)?;
            fs::set_permissions(&self.path, Permissions::from_mode(0o600))?;
            listener.set_nonblocking(true)?;
            let _ = self.replacements.send(listener);
        }
        Ok(())
    }
}
