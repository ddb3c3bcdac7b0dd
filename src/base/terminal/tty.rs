//! A terminal as descriptors, which one process can hand to another.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use ratatui::layout::Size;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{isatty, tcgetpgrp, tcgetwinsize, ttyname};

use super::modes;
use crate::base::log::OrLog;

#[derive(Debug)]
pub struct Tty {
    pub input: OwnedFd,
    pub output: OwnedFd,
}

impl Tty {
    /// This process's own.
    pub fn standard() -> io::Result<Self> {
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?,
            output: io::stdout().as_fd().try_clone_to_owned()?,
        })
    }

    /// `None` unless the descriptors are a terminal's input and output.
    pub fn of(descriptors: Vec<OwnedFd>) -> Option<Self> {
        let [input, output] = <[OwnedFd; 2]>::try_from(descriptors).ok()?;
        (isatty(&input) && isatty(&output)).then_some(Self { input, output })
    }

    /// In cells, and the size of a cell in pixels if it tells.
    pub fn size(&self) -> (Size, Option<Size>) {
        let Some(window) = tcgetwinsize(&self.output).ok().filter(|window| window.ws_col > 0 && window.ws_row > 0)
        else {
            return (Size::new(80, 24), None);
        };
        let cell = Size::new(window.ws_xpixel / window.ws_col, window.ws_ypixel / window.ws_row);
        (Size::new(window.ws_col, window.ws_row), Some(cell).filter(|cell| cell.width > 0 && cell.height > 0))
    }

    /// Whether its window or its connection has closed.
    pub fn is_gone(&self) -> bool {
        tcgetwinsize(&self.output).is_err()
    }

    /// Opens it afresh, so that not blocking is crew's own affair and never the shell's. This fails after `su`, where
    /// the terminal is another user's.
    pub fn open_without_blocking(&self) -> rustix::io::Result<OwnedFd> {
        reopen(&self.output, OFlags::WRONLY)
    }

    /// The same for reading, or else a copy that may block.
    pub fn open_input(&self) -> io::Result<OwnedFd> {
        reopen(&self.input, OFlags::RDONLY).or_else(|_| self.input.try_clone())
    }

    /// Undoes the modes that a display left on because its process died.
    pub fn reset(&self) {
        rustix::io::write(&self.output, modes::LEAVE.as_bytes()).or_log("leave the terminal's modes");
    }
}

fn reopen(terminal: &OwnedFd, access: OFlags) -> rustix::io::Result<OwnedFd> {
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::open(ttyname(terminal, Vec::new())?, flags, Mode::empty())
}

/// Keeps this process's terminal in raw mode until it is dropped.
#[derive(Debug)]
pub struct RawMode(());

impl RawMode {
    pub fn enter() -> Result<Self> {
        enable_raw_mode().context("can't put the terminal in raw mode")?;
        Ok(Self(()))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        disable_raw_mode().or_log("leave raw mode");
    }
}

/// Whether the shell has this process's terminal. Touching it then would stop the process.
pub fn is_in_background() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|foreground| Some(foreground) != crate::base::processes::own_group())
}
