//! A terminal that only reads, so that none of a measured time is its own.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crew::run::pane::Emulator;
use memchr::memmem;
use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};

use crate::figures::milliseconds;
use crate::lead::marker;

pub const SIZE: Size = Size::new(170, 50);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Tty {
    pty: File,
    child: Child,
    /// What the emulator has not seen yet. It is fed only when the screen's text is asked for.
    output: Vec<u8>,
    emulator: Emulator,
    keys_echoed: usize,
}

impl Tty {
    pub fn start(command: &Command) -> Self {
        let emulator = Emulator::new(SIZE, 0);
        let (pty, terminal) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(SIZE.height, SIZE.width)).unwrap();
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let on_pty = pty_process::blocking::Command::new(command.get_program()).args(command.get_args());
        let on_pty = on_pty.env_clear().envs(variables).current_dir(command.get_current_dir().unwrap());
        let child = on_pty.spawn(terminal).unwrap();
        Self { pty: OwnedFd::from(pty).into(), child, output: Vec::new(), emulator, keys_echoed: 0 }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn press(&mut self, keys: impl AsRef<[u8]>) {
        self.pty.write_all(keys.as_ref()).unwrap();
    }

    /// Says whether anything came before the deadline.
    fn read(&mut self, deadline: Instant) -> bool {
        let Some(wait) = deadline.checked_duration_since(Instant::now()) else { return false };
        if poll(&mut [PollFd::new(&self.pty, PollFlags::IN)], Some(&wait.try_into().unwrap())) != Ok(1) {
            return false;
        }
        let mut bytes = [0; 16_384];
        let Ok(length @ 1..) = self.pty.read(&mut bytes) else { return false };
        // Programs wait for the answer to this question, which every terminal gives.
        if memmem::find(&bytes[..length], b"\x1b[c").is_some() {
            self.press("\x1b[?62;22c");
        }
        self.output.extend(&bytes[..length]);
        true
    }

    pub fn read_for(&mut self, time: Duration) {
        let deadline = Instant::now() + time;
        while self.read(deadline) {}
    }

    /// Reads until this character is written anew.
    pub fn await_char(&mut self, wanted: char) {
        let (deadline, wanted, mut searched) = (Instant::now() + PATIENCE, wanted.to_string(), self.output.len());
        while memmem::find(&self.output[searched..], wanted.as_bytes()).is_none() {
            searched = searched.max(self.output.len().saturating_sub(wanted.len()));
            assert!(self.read(deadline), "{wanted} never came:\n{}", self.text());
        }
    }

    /// Calls `meanwhile`, which is to read for a moment, until the screen's text satisfies the condition.
    pub fn await_text(&mut self, condition: impl Fn(&str) -> bool, mut meanwhile: impl FnMut(&mut Self)) {
        let deadline = Instant::now() + PATIENCE;
        while !condition(&self.text()) {
            assert!(Instant::now() < deadline, "gave up waiting, at this screen:\n{}", self.text());
            meanwhile(self);
        }
    }

    fn text(&mut self) -> String {
        self.emulator.feed(&std::mem::take(&mut self.output));
        self.emulator.text()
    }

    /// Types a letter to the benchmark's lead after a short pause, and times its echo.
    pub fn echo(&mut self) -> f64 {
        self.read_for(Duration::from_millis(4));
        self.keys_echoed += 1;
        let nth = self.keys_echoed % 24;
        milliseconds(|| {
            self.press([b'a' + nth as u8]);
            self.await_char(marker(nth));
        })
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let deadline = Instant::now() + Duration::from_secs(15);
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            self.read_for(Duration::from_millis(5));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
