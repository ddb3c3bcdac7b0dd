//! Draws on a terminal and reads from it. What it can't take at once is written by a thread, so the loop never waits.
//! Raw mode is for the process that the terminal belongs to.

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
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::keyboard::Keyboard;
use super::painter::Painter;
use crate::base::log::OrLog;
use crate::base::terminal::input::{Input, Parser, TerminalReport};
use crate::base::terminal::modes::{self, InputModes};
use crate::base::terminal::{Cursor, Traits, Tty, Window};
use crate::run::config::Notify;
use crate::tui::app::Measured;
use crate::tui::ui::Drawn;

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

struct PendingWrite {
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
    has_left: bool,
    keyboard: Keyboard,
    direct: Option<OwnedFd>,
    writer: mpsc::Sender<PendingWrite>,
    written: UnboundedReceiver<()>,
}

impl Display {
    /// The terminal must be in raw mode.
    pub fn open(tty: Arc<Tty>, window: &Window, mouse: bool) -> Result<Self> {
        let (to_loop, written) = unbounded_channel();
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
            has_left: false,
            keyboard: Keyboard::open(&tty)?,
            direct: tty.open_without_blocking().ok(),
            writer,
            written,
        };
        // NO_COLOR is for the theme and for the lead to honour, each in its own part of the screen.
        crossterm::style::force_color_output(true);
        // A lead that was told of true colour goes on using it, whatever terminal is attached later.
        display.painter.reduces_colors = Window::here(None).true_color && !window.true_color;
        display.measure();
        display.send(modes::enter(mouse).as_bytes());
        display.ask();
        display.flush();
        thread::spawn(move || write(&tty, &jobs, &to_loop));
        Ok(display)
    }

    /// Gives the terminal back as it was.
    pub async fn close(mut self) {
        // Leaving before the answers have come would have the shell take them for typing.
        while self.is_asking() && !matches!(self.next().await, FromTerminal::Closed) {
            self.flush();
        }
        self.has_left = true;
        let (done, written) = oneshot::channel();
        let bytes = [std::mem::take(&mut self.queued), modes::LEAVE.into()].concat();
        let _ = self.writer.send(PendingWrite { bytes, done: Some(done) });
        tokio::time::timeout(LEAVE_WITHIN, written).await.or_log("restore the terminal in time");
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
        let overdue = async {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        };
        let inputs = tokio::select! {
            biased;
            Some(()) = self.written.recv() => {
                self.is_writing = false;
                return FromTerminal::Ready;
            }
            read = self.keyboard.read() => match read {
                Some(bytes) => self.parser.feed(bytes),
                None => return FromTerminal::Closed,
            },
            () = overdue => if deadline == self.unfinished_until {
                self.parser.give_up_waiting()
            } else {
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
                self.asking_until.take_if(|_| matches!(report, TerminalReport::Attributes { .. }));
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

    /// Rings and notifies, as far as the user wants that.
    pub fn call_user(&mut self, notify: &Notify, text: &str) {
        if notify.bell {
            self.send(b"\x07");
        }
        if notify.desktop {
            self.send(self.traits.notification(text).as_bytes());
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

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer) -> Drawn) -> Measured {
        let mut measured = Measured::default();
        let draw = |buffer: &mut Buffer| {
            let drawn = draw(buffer);
            measured = drawn.measured;
            drawn.cursor
        };
        // Writing to memory can't fail.
        self.painter.paint(Rect::from(self.size), draw, &mut self.queued).or_log("paint a frame");
        measured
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
        self.is_writing = !rest.is_empty() && self.writer.send(PendingWrite { bytes: rest, done: None }).is_ok();
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if !self.has_left {
            self.tty.reset();
        }
    }
}

fn write(tty: &Tty, jobs: &mpsc::Receiver<PendingWrite>, to_loop: &UnboundedSender<()>) {
    for PendingWrite { bytes, done } in jobs {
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
            None => _ = to_loop.send(()),
        }
    }
}
