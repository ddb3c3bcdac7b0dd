//! The lead's process and its PTY.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use anyhow::{Context, Result};
use ratatui::layout::Size;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};
use rustix::termios::{Winsize, tcgetpgrp, tcsetwinsize};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::base::log::OrLog;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessChange {
    Suspended,
    Exited(u8),
}

#[derive(Debug)]
pub struct Process {
    pty: File,
    /// A copy of `pty` that tokio watches, only to know when it is ready.
    readable: Receiver,
    /// The [`super::job`] that leads the PTY's session.
    leader: Pid,
    /// Input that the PTY had no room for. A large paste drains from here while the screen stays live.
    unsent: VecDeque<u8>,
    hung_up: bool,
}

impl Process {
    pub fn start(
        crew: &Path,
        plugin: &Path,
        program: &Path,
        arguments: &[OsString],
        environment: &[(&str, OsString)],
        size: Size,
    ) -> Result<Self> {
        let (pty, terminal) = pty_process::blocking::open().context("can't open a pseudo-terminal")?;
        let pty = File::from(OwnedFd::from(pty));
        tcsetwinsize(&pty, window(size, Size::default()))?;
        rustix::io::ioctl_fionbio(&pty, true)?;
        let command =
            pty_process::blocking::Command::new(crew).arg("internal-job").args([plugin, program]).args(arguments);
        // These would tell the lead the whole window's size.
        let command = command.envs(environment.iter().cloned()).env_remove("COLUMNS").env_remove("LINES");
        let child = command.spawn(terminal).with_context(|| format!("can't start {}", program.display()))?;
        let readable = Receiver::from_file_unchecked(pty.try_clone()?)?;
        Ok(Self { pty, readable, leader: Pid::from_child(&child), unsent: VecDeque::new(), hung_up: false })
    }

    pub fn session(&self) -> Pid {
        self.leader
    }

    pub fn resize(&self, size: Size, cell_pixels: Size) {
        tcsetwinsize(&self.pty, window(size, cell_pixels)).or_log("resize the pane");
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        flush(&self.pty, &mut self.unsent).or_log("type to the lead");
    }

    /// Waits for output, and meanwhile sends what input is left. It is safe to cancel.
    pub async fn read(&mut self, buffer: &mut [u8]) -> usize {
        while !self.hung_up {
            let read = tokio::select! {
                ready = self.readable.readable() => ready.and_then(|()| self.readable.try_io(|| (&self.pty).read(buffer))),
                Ok(()) = until_writable(&self.pty), if !self.unsent.is_empty() => {
                    flush(&self.pty, &mut self.unsent).or_log("type to the lead");
                    continue;
                }
            };
            match read {
                Ok(length @ 1..) => return length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // The last read is EIO on Linux and empty on macOS.
                _ => self.hung_up = true,
            }
        }
        std::future::pending().await
    }

    /// Output that is there already.
    pub fn read_now(&mut self, buffer: &mut [u8]) -> usize {
        self.pty.read(buffer).unwrap_or(0)
    }

    /// What has happened to it, after a SIGCHLD.
    pub fn change(&self) -> Option<ProcessChange> {
        let (_, status) = waitpid(Some(self.leader), WaitOptions::NOHANG | WaitOptions::UNTRACED).ok()??;
        let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
        Some(code.map_or(ProcessChange::Suspended, |code| ProcessChange::Exited(code as u8)))
    }

    pub fn resume(&self) {
        kill_process(self.leader, Signal::CONT).or_log("resume the lead");
    }

    /// Signals the lead and whatever shares the foreground with it.
    pub fn signal(&self, signal: Signal) {
        let foreground = tcgetpgrp(&self.pty).unwrap_or(self.leader);
        kill_process_group(foreground, signal).or_log("signal the lead");
        self.resume();
    }
}

fn window(size: Size, cell: Size) -> Winsize {
    let (ws_xpixel, ws_ypixel) = (size.width.saturating_mul(cell.width), size.height.saturating_mul(cell.height));
    Winsize { ws_row: size.height, ws_col: size.width, ws_xpixel, ws_ypixel }
}

/// It is watched only meanwhile, or else every key that the lead takes would wake the loop.
async fn until_writable(pty: &File) -> io::Result<()> {
    Sender::from_file_unchecked(pty.try_clone()?)?.writable().await
}

fn flush(mut pty: &File, unsent: &mut VecDeque<u8>) -> io::Result<()> {
    while !unsent.is_empty() {
        match pty.write(unsent.as_slices().0) {
            Ok(written) => {
                unsent.drain(..written);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
            Err(_) => break,
        }
    }
    *unsent = VecDeque::new();
    Ok(())
}
