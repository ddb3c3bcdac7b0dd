//! Draws on a terminal and reads from it. Reading, and writing what it can't take at once, each have a thread, so the
//! loop never waits. Raw mode is for the process that the terminal belongs to.

use std::io::{PipeReader, PipeWriter};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::clipboard::CopyToClipboard;
use crossterm::queue;
use crossterm::terminal::SetTitle;
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fd::OwnedFd;
use rustix::io::Errno;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::sync::oneshot;

use super::input::{Input, Parser, Report};
use super::modes::{self, InputModes};
use super::painter::{Cursor, Painter};
use super::{Traits, Tty, Window};

/// A terminal that has not answered by now is taken to have nothing to say.
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
/// Bells and the like that are kept for a terminal that has stopped reading.
const LARGEST_BACKLOG: usize = 8 << 20;

#[derive(Debug)]
pub enum FromTerminal {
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
    done: Option<oneshot::Sender<()>>,
}

pub struct Display {
    pub traits: Traits,
    tty: Arc<Tty>,
    in_multiplexer: bool,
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
    /// Closing it ends the reading thread, which must take no key that is meant for the shell.
    reading: Option<PipeWriter>,
    direct: Option<OwnedFd>,
    writer: mpsc::Sender<Job>,
    threads: Receiver<FromThread>,
}

impl Display {
    /// The terminal must be in raw mode.
    pub fn open(tty: Arc<Tty>, window: &Window, mouse: bool) -> Result<Self> {
        let (stopped, reading) = std::io::pipe()?;
        let (to_loop, threads) = channel(16);
        let (writer, jobs) = mpsc::channel();
        let mut display = Self {
            traits: Traits::default(),
            tty: tty.clone(),
            in_multiplexer: window.in_multiplexer,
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
            reading: Some(reading),
            direct: tty.open_without_blocking().ok(),
            writer,
            threads,
        };
        // NO_COLOR is for the theme and for the lead to honour, each in its own part of the screen.
        crossterm::style::force_color_output(true);
        // A lead that was told of true colour goes on using it, whatever terminal is attached later.
        display.painter.reduces_colors = Window::here(None).true_color && !window.true_color;
        display.measure();
        display.send(modes::enter(mouse).as_bytes());
        display.ask();
        display.flush();
        let (written_to, from_writer) = (tty.clone(), to_loop.clone());
        thread::spawn(move || write(&written_to, &jobs, &from_writer));
        thread::spawn(move || read(&tty, &stopped, &to_loop));
        Ok(display)
    }

    /// Gives the terminal back as it was.
    pub async fn close(mut self) {
        // Leaving before the answers have come would have the shell take them for typing.
        while self.is_asking() && !matches!(self.next().await, FromTerminal::Closed) {
            self.flush();
        }
        self.reading = None;
        self.threads.close();
        let (done, written) = oneshot::channel();
        let bytes = [std::mem::take(&mut self.queued), modes::LEAVE.into()].concat();
        let _ = self.writer.send(Job { bytes, done: Some(done) });
        let _ = tokio::time::timeout(LEAVE_WITHIN, written).await;
    }

    fn ask(&mut self) {
        self.asking_until = Some(Instant::now() + ANSWER_WITHIN);
        self.send(Traits::questions(self.in_multiplexer).as_bytes());
    }

    /// Whether answers are still to come.
    pub fn is_asking(&self) -> bool {
        self.asking_until.is_some()
    }

    /// Call this when the window has changed.
    pub fn measure(&mut self) {
        let (size, cell_pixels) = self.tty.size();
        (self.size, self.traits.cell_pixels) = (size, cell_pixels.or(self.traits.cell_pixels));
        self.painter.forget();
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Waits for something to happen. It is safe to cancel.
    pub async fn next(&mut self) -> FromTerminal {
        let deadline = self.unfinished_until.into_iter().chain(self.asking_until).min();
        let message = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline.into(), self.threads.recv()).await.ok(),
            None => Some(self.threads.recv().await),
        };
        let inputs = match message {
            Some(Some(FromThread::Read(bytes))) => self.parser.feed(&bytes),
            Some(Some(FromThread::Written)) => {
                self.is_writing = false;
                return FromTerminal::Ready;
            }
            Some(Some(FromThread::Closed)) => return FromTerminal::Closed,
            Some(None) => std::future::pending().await,
            None if deadline == self.unfinished_until => self.parser.give_up_waiting(),
            None => {
                self.asking_until = None;
                return FromTerminal::Input(Vec::new());
            }
        };
        let escape_is_never_a_key = self.traits.kitty_keyboard && self.modes.kitty_flags & 1 == 1;
        self.unfinished_until =
            self.parser.patience(escape_is_never_a_key || self.is_asking()).map(|wait| Instant::now() + wait);
        FromTerminal::Input(inputs.into_iter().filter_map(|input| self.absorb(input)).collect())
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

    pub fn mirror(&mut self, mut modes: InputModes) {
        // The lead may have chosen its keyboard mode on another terminal.
        if !self.traits.kitty_keyboard {
            modes.kitty_flags = 0;
        }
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
        !self.is_writing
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
        if self.reading.is_some() {
            self.tty.reset();
        }
    }
}

fn read(tty: &Tty, stopped: &PipeReader, to_loop: &Sender<FromThread>) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let mut ready = [PollFd::new(stopped, PollFlags::IN), PollFd::new(&tty.input, PollFlags::IN)];
        if poll(&mut ready, None).is_err() {
            continue;
        }
        if !ready[0].revents().is_empty() {
            return;
        }
        match rustix::io::read(&tty.input, &mut buffer) {
            Ok(length @ 1..) if to_loop.blocking_send(FromThread::Read(buffer[..length].to_vec())).is_ok() => {}
            Err(Errno::INTR | Errno::AGAIN) => {}
            _ => break,
        }
    }
    let _ = to_loop.blocking_send(FromThread::Closed);
}

fn write(tty: &Tty, jobs: &mpsc::Receiver<Job>, to_loop: &Sender<FromThread>) {
    for Job { bytes, done } in jobs {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match rustix::io::write(&tty.output, rest) {
                Ok(written) => rest = &rest[written..],
                // Another program can leave the terminal non-blocking.
                Err(Errno::INTR | Errno::AGAIN) => _ = poll(&mut [PollFd::new(&tty.output, PollFlags::OUT)], None),
                Err(_) => break,
            }
        }
        match done {
            Some(done) => _ = done.send(()),
            None => _ = to_loop.blocking_send(FromThread::Written),
        }
    }
}
