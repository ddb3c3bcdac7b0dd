//! Owns the real terminal. Reading, and writing what it can't take at once, each have a thread, so the loop never waits.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::clipboard::CopyToClipboard;
use crossterm::queue;
use crossterm::terminal::{SetTitle, disable_raw_mode, enable_raw_mode};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::Traits;
use super::input::{Input, Parser, Report};
use super::modes::{self, InputModes};
use super::painter::{Cursor, Painter};

/// A terminal that has not answered by now is taken to have nothing to say.
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
/// A shell sends no signal when it brings a running job to the foreground.
const LOOK_FOR_FOREGROUND_EVERY: Duration = Duration::from_millis(50);
/// Bells and the like that are kept for a terminal that has stopped reading.
const LARGEST_BACKLOG: usize = 8 << 20;

#[derive(Debug)]
pub enum Signal {
    Input(Vec<Input>),
    /// The terminal has taken the last frame, and is ready for another.
    Ready,
    Closed,
}

enum FromThread {
    Read(Vec<u8>),
    Written,
    Closed,
}

struct Job {
    bytes: Vec<u8>,
    done: Option<mpsc::Sender<()>>,
}

pub struct Display {
    pub traits: Traits,
    size: Size,
    mouse: bool,
    modes: InputModes,
    title: String,
    painter: Painter,
    parser: Parser,
    /// When to stop waiting for the rest of a sequence.
    unfinished_until: Option<Instant>,
    /// When to stop waiting for the answers to crew's questions.
    asking_until: Option<Instant>,
    queued: Vec<u8>,
    is_writing: bool,
    is_entered: bool,
    is_in_background: bool,
    /// The terminal opened afresh, so that not blocking is crew's own affair and never the shell's.
    direct: Option<OwnedFd>,
    writer: mpsc::Sender<Job>,
    threads: Receiver<FromThread>,
}

impl Display {
    pub fn open(mouse: bool) -> Result<Self> {
        let (to_loop, threads) = channel(16);
        let (writer, jobs) = mpsc::channel();
        let mut display = Self {
            traits: Traits::default(),
            size: Size::default(),
            mouse,
            modes: InputModes::default(),
            title: String::new(),
            painter: Painter::default(),
            parser: Parser::default(),
            unfinished_until: None,
            asking_until: None,
            queued: Vec::new(),
            is_writing: false,
            is_entered: false,
            is_in_background: false,
            direct: open_without_blocking().ok(),
            writer,
            threads,
        };
        // NO_COLOR is for the theme and for the lead to honour, each in its own part of the screen.
        crossterm::style::force_color_output(true);
        let from_writer = to_loop.clone();
        thread::spawn(move || write(&jobs, &from_writer));
        display.enter()?;
        thread::spawn(move || read(&to_loop));
        Ok(display)
    }

    /// Takes the terminal back after a suspension, as soon as the shell allows.
    pub fn resume(&mut self) {
        self.is_in_background = is_in_background();
        if !self.is_in_background {
            // What piled up meanwhile was meant for a screen that is gone.
            self.queued.clear();
            // This fails only if the terminal has closed, which the reader reports.
            let _ = self.enter();
        }
    }

    fn enter(&mut self) -> Result<()> {
        enable_raw_mode().context("can't put the terminal in raw mode")?;
        (self.is_entered, self.modes, self.title) = (true, InputModes::default(), String::new());
        self.measure();
        self.send(modes::enter(self.mouse).as_bytes());
        self.ask();
        self.flush();
        Ok(())
    }

    /// Gives the terminal back as it was.
    pub fn leave(&mut self) {
        if std::mem::take(&mut self.is_entered) {
            self.stop_asking();
            let (done, written) = mpsc::channel();
            let bytes = [std::mem::take(&mut self.queued), modes::LEAVE.into()].concat();
            let _ = self.writer.send(Job { bytes, done: Some(done) });
            let _ = written.recv_timeout(LEAVE_WITHIN);
            let _ = disable_raw_mode();
        }
    }

    fn ask(&mut self) {
        self.asking_until = Some(Instant::now() + ANSWER_WITHIN);
        self.send(Traits::questions().as_bytes());
    }

    /// Whether answers are still to come. Leaving now would have the shell take them for typing.
    pub fn is_asking(&self) -> bool {
        self.asking_until.is_some()
    }

    pub fn stop_asking(&mut self) {
        self.asking_until = None;
    }

    /// Call this when the window has changed.
    pub fn measure(&mut self) {
        let window =
            rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|window| window.ws_col > 0 && window.ws_row > 0);
        self.size = window.map_or(Size::new(80, 24), |window| Size::new(window.ws_col, window.ws_row));
        let cell = window.map(|window| Size::new(window.ws_xpixel / window.ws_col, window.ws_ypixel / window.ws_row));
        self.traits.cell_pixels = cell.filter(|cell| cell.width > 0 && cell.height > 0).or(self.traits.cell_pixels);
        self.painter.forget();
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Waits for something to happen. It is safe to cancel.
    pub async fn next(&mut self) -> Signal {
        while self.is_in_background {
            self.resume();
            if !self.is_in_background {
                return Signal::Input(Vec::new());
            }
            tokio::time::sleep(LOOK_FOR_FOREGROUND_EVERY).await;
        }
        let deadline = self.unfinished_until.into_iter().chain(self.asking_until).min();
        let message = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline.into(), self.threads.recv()).await.ok(),
            None => Some(self.threads.recv().await),
        };
        let inputs = match message {
            Some(Some(FromThread::Read(bytes))) => self.parser.feed(&bytes),
            Some(Some(FromThread::Written)) => {
                self.is_writing = false;
                return Signal::Ready;
            }
            Some(Some(FromThread::Closed)) => return Signal::Closed,
            Some(None) => std::future::pending().await,
            None if deadline == self.unfinished_until => self.parser.give_up_waiting(),
            None => {
                self.asking_until = None;
                return Signal::Input(Vec::new());
            }
        };
        let escape_is_never_a_key = self.traits.kitty_keyboard && self.modes.kitty_flags & 1 == 1;
        self.unfinished_until =
            self.parser.patience(escape_is_never_a_key || self.is_asking()).map(|wait| Instant::now() + wait);
        Signal::Input(inputs.into_iter().filter_map(|input| self.absorb(input)).collect())
    }

    /// Keeps the terminal's answers to itself.
    fn absorb(&mut self, input: Input) -> Option<Input> {
        match input {
            Input::Report(report) => {
                self.asking_until.take_if(|_| matches!(report, Report::Attributes { .. }));
                self.traits.learn(report);
                return None;
            }
            Input::ColorScheme { .. } => self.ask(),
            _ => {}
        }
        Some(input)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        if self.queued.len() < LARGEST_BACKLOG {
            self.queued.extend(bytes);
        }
    }

    pub fn mirror(&mut self, modes: InputModes) {
        let before = std::mem::replace(&mut self.modes, modes);
        self.queued.extend(before.change_to(modes, self.mouse).as_bytes());
    }

    pub fn set_title(&mut self, title: String) {
        if title != self.title {
            let _ = queue!(self.queued, SetTitle(title.replace(char::is_control, "")));
            self.title = title;
        }
    }

    pub fn copy(&mut self, text: &str) {
        let _ = queue!(self.queued, CopyToClipboard::to_clipboard_from(text));
    }

    /// False while the terminal has not taken the last frame. The frames that fall in that time are never drawn.
    pub fn is_ready(&self) -> bool {
        !self.is_writing && self.is_entered
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer) -> Option<Cursor>) {
        // Writing to memory can't fail.
        let _ = self.painter.paint(Rect::from(self.size), draw, &mut self.queued);
    }

    /// Draws only these rows, each into a buffer of its own. Says whether there was a frame to draw them over.
    pub fn redraw(&mut self, rows: &[Rect], draw: impl Fn(&mut Buffer), cursor: Option<Cursor>) -> bool {
        self.painter.repaint(rows, draw, cursor, &mut self.queued).is_some()
    }

    pub fn flush(&mut self) {
        if !self.is_ready() || self.queued.is_empty() {
            return;
        }
        let written = self.direct.as_ref().and_then(|direct| rustix::io::write(direct, &self.queued).ok());
        let rest = std::mem::take(&mut self.queued).split_off(written.unwrap_or(0));
        self.is_writing = !rest.is_empty() && self.writer.send(Job { bytes: rest, done: None }).is_ok();
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.leave();
    }
}

/// This fails after `su`, where the terminal is another user's.
fn open_without_blocking() -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::open(rustix::termios::ttyname(io::stdout(), Vec::new())?, flags, Mode::empty())
}

fn wait_for(descriptor: impl AsFd, readiness: PollFlags) {
    let _ = poll(&mut [PollFd::new(&descriptor, readiness)], None);
}

/// Touching the terminal from there would stop crew, and then it could not act on a signal to end.
fn is_in_background() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|foreground| Some(foreground) != crate::processes::own_group())
}

fn read(to_loop: &Sender<FromThread>) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        wait_for(io::stdin(), PollFlags::IN);
        if is_in_background() {
            thread::sleep(LOOK_FOR_FOREGROUND_EVERY);
            continue;
        }
        match io::stdin().read(&mut buffer) {
            Ok(length @ 1..) if to_loop.blocking_send(FromThread::Read(buffer[..length].to_vec())).is_ok() => {}
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            _ => return drop(to_loop.blocking_send(FromThread::Closed)),
        }
    }
}

/// Writes straight to the descriptor: a stuck terminal must not hold the lock that printing needs.
fn write(jobs: &mpsc::Receiver<Job>, to_loop: &Sender<FromThread>) {
    let _ = io::stdout().flush();
    for Job { bytes, done } in jobs {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match rustix::io::write(io::stdout(), rest) {
                Ok(written) => rest = &rest[written..],
                // Another program can leave the terminal non-blocking.
                Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => wait_for(io::stdout(), PollFlags::OUT),
                Err(_) => break,
            }
        }
        match done {
            Some(done) => drop(done.send(())),
            None => drop(to_loop.blocking_send(FromThread::Written)),
        }
    }
}
