//! A program on a PTY, in a terminal emulator that owes nothing to crew's own pane.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{Color, Processor, Rgb};
use ratatui::layout::Rect;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Winsize, tcsetwinsize};

use super::wait_for;

pub const TOGGLE: &str = "\x1c";
pub const ENTER: &str = "\r";
/// In the kitty encoding, which can't run together with the next key.
pub const ESC: &str = "\x1b[27u";
pub const HOME: &str = "\x1b[H";

#[derive(Debug, Clone, Copy)]
pub struct Kind {
    pub size: (u16, u16),
    pub kitty_keyboard: bool,
    pub background: [u8; 3],
}

impl Default for Kind {
    fn default() -> Self {
        Self { size: (170, 50), kitty_keyboard: true, background: [0x16, 0x18, 0x1d] }
    }
}

pub struct Answerer(mpsc::Sender<Vec<u8>>, [u8; 3]);

impl EventListener for Answerer {
    fn send_event(&self, event: Event) {
        let answer = match event {
            Event::PtyWrite(answer) => answer,
            Event::ColorRequest(index, format) => {
                let [r, g, b] = if index == 257 { self.1 } else { self.1.map(|channel| !channel) };
                format(Rgb { r, g, b })
            }
            _ => return,
        };
        let _ = self.0.send(answer.into_bytes());
    }
}

pub struct Screen {
    pub term: Term<Answerer>,
    /// Every byte that the program has written.
    pub raw: Vec<u8>,
    /// Tests look far more often than the screen changes.
    text: Option<String>,
    is_closed: bool,
}

pub struct Terminal {
    /// The threads that read and type hold it only while they do, so that it can be closed.
    pub pty: Arc<File>,
    child: Child,
    keyboard: mpsc::Sender<Vec<u8>>,
    screen: Arc<Mutex<Screen>>,
    /// Each screen that the test has looked at.
    seen: Mutex<HashSet<String>>,
}

impl Terminal {
    /// Runs `command` with the environment that is set on it, and no other.
    pub fn start(command: &Command, kind: Kind) -> Self {
        let (pty, slave) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(kind.size.1, kind.size.0)).unwrap();
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let on_pty = pty_process::blocking::Command::new(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(variables);
        let child = on_pty.current_dir(command.get_current_dir().unwrap()).spawn(slave).unwrap();
        let pty = Arc::new(File::from(OwnedFd::from(pty)));

        let (keyboard, typed) = mpsc::channel::<Vec<u8>>();
        let input = Arc::downgrade(&pty);
        thread::spawn(move || typed.iter().try_for_each(|bytes| input.upgrade()?.write_all(&bytes).ok()));

        let config = Config { kitty_keyboard: kind.kitty_keyboard, ..Config::default() };
        let term = Term::new(
            config,
            &TermSize::new(kind.size.0.into(), kind.size.1.into()),
            Answerer(keyboard.clone(), kind.background),
        );
        let screen = Arc::new(Mutex::new(Screen { term, raw: Vec::new(), text: None, is_closed: false }));
        let (output, shared) = (Arc::downgrade(&pty), screen.clone());
        thread::spawn(move || {
            let (mut parser, mut bytes) = (<Processor>::new(), vec![0; 65_536]);
            while let Some(mut output) = output.upgrade() {
                let moment = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
                if poll(&mut [PollFd::new(&output, PollFlags::IN)], Some(&moment)) != Ok(1) {
                    continue;
                }
                let Ok(length @ 1..) = output.read(&mut bytes) else { break };
                let screen = &mut *shared.lock().unwrap();
                screen.raw.extend(&bytes[..length]);
                screen.text = None;
                parser.advance(&mut screen.term, &bytes[..length]);
            }
            shared.lock().unwrap().is_closed = true;
        });
        Self { pty, child, keyboard, screen, seen: Mutex::default() }
    }

    /// While this is held, the terminal reads nothing.
    pub fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap()
    }

    pub fn text(&self) -> String {
        let screen = &mut *self.screen();
        let text = screen.text.get_or_insert_with(|| text_of(&screen.term)).clone();
        self.seen.lock().unwrap().insert(text.clone());
        text
    }

    /// The rows of `area`, with a note in braces wherever the look of the text changes.
    pub fn styled(&self, area: Rect) -> Vec<String> {
        let term = &self.screen().term;
        let row = |y: u16| {
            let (mut text, mut previous) = (String::new(), String::new());
            for x in area.left()..area.right() {
                let cell = &term.grid()[Line(y.into())][Column(x.into())];
                let flags = cell.flags & (Flags::BOLD | Flags::DIM | Flags::ITALIC | Flags::INVERSE | Flags::UNDERLINE);
                let is_blank = cell.c == ' ' && !flags.intersects(Flags::INVERSE | Flags::UNDERLINE);
                let ink = (!is_blank).then(|| (color_name(cell.fg), flags, cell.hyperlink().is_some()));
                let look = format!("{{{} {ink:?}}}", color_name(cell.bg));
                if !cell.flags.contains(Flags::WIDE_CHAR_SPACER) {
                    text.push_str(if look == previous { "" } else { &look });
                    text.extend([cell.c].iter().chain(cell.zerowidth().unwrap_or_default()));
                    previous = look;
                }
            }
            text
        };
        (area.top()..area.bottom()).map(row).collect()
    }

    /// The cursor's column and row.
    pub fn cursor(&self) -> (u16, u16) {
        let point = self.screen().term.grid().cursor.point;
        (point.column.0 as u16, point.line.0 as u16)
    }

    pub fn modes(&self) -> TermMode {
        *self.screen().term.mode()
    }

    #[track_caller]
    pub fn until_written(&self, bytes: &str) -> &Self {
        wait_for(&format!("{bytes:?} to be written"), || self.has_written(bytes).then_some(()));
        self
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.press(format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn has_written(&self, bytes: &str) -> bool {
        memchr::memmem::find(&self.screen().raw, bytes.as_bytes()).is_some()
    }

    pub fn press(&self, keys: impl AsRef<[u8]>) -> &Self {
        self.keyboard.send(keys.as_ref().into()).unwrap();
        self
    }

    #[track_caller]
    pub fn see(&self, text: &str) -> &Self {
        wait_for(&format!("{text:?} on the screen"), || self.text().contains(text).then_some(()));
        self
    }

    /// Waits for text that has been on the screen to leave it. A blank screen is not enough.
    #[track_caller]
    pub fn see_no(&self, text: &str) -> &Self {
        let has_left = |screen: &str| !screen.contains(text) && !screen.trim().is_empty();
        wait_for(&format!("{text:?} to leave the screen"), || has_left(&self.text()).then_some(()));
        let was_seen = self.seen.lock().unwrap().iter().any(|screen| screen.contains(text));
        assert!(was_seen, "{text:?} was never seen");
        self
    }

    /// Types a prompt for the lead, and sends it once it has been echoed.
    #[track_caller]
    pub fn say(&self, text: &str) -> &Self {
        let is_typed = || {
            self.text().lines().any(|line| line.strip_prefix("❯\u{a0}").is_some_and(|typed| typed.starts_with(text)))
        };
        self.see("❯\u{a0}").press(text);
        wait_for(&format!("{text:?} in the lead's prompt"), || is_typed().then_some(()));
        self.press(ENTER)
    }

    /// Presses keys in the escalation that shows `text`, once that is ready for an answer.
    #[track_caller]
    pub fn answer(&self, text: &str, keys: &str) -> &Self {
        let is_ready =
            |screen: &str| screen.contains(text) && screen.contains("╭ ! ") && !screen.contains("one moment…");
        wait_for(&format!("a request with {text:?}"), || is_ready(&self.text()).then_some(()));
        self.press(keys);
        // A lone answer would wait for more typing.
        if keys == "y" {
            let has_taken = |screen: &str| !is_ready(screen) || screen.contains("Not allowed yet");
            if wait_for("the key", || Some(self.text()).filter(|screen| has_taken(screen))).contains("Enter: now") {
                self.press(ENTER);
            }
        }
        self
    }

    /// Says yes in Claude Code's own permission dialog, which ignores a key that comes too soon.
    #[track_caller]
    pub fn accept_dialog(&self) -> &Self {
        let mut polls = 0;
        self.see("Do you want to proceed?");
        wait_for("the dialog to close", || {
            let is_open = self.text().contains("Do you want to proceed?");
            if is_open && polls % 40 == 0 {
                self.press(ENTER);
            }
            polls += 1;
            (!is_open).then_some(())
        });
        self
    }

    /// Quits from the dashboard, confirming if a late notice has just given the lead another turn.
    #[track_caller]
    pub fn quit(&mut self) -> Option<i32> {
        self.press("q");
        let asks = wait_for("crew to quit or ask", || {
            let asks = self.text().contains("Quit and end them?");
            (asks || self.screen().is_closed).then_some(asks)
        });
        if asks {
            self.press("y");
        }
        self.exit_code()
    }

    pub fn resize(&self, (columns, rows): (u16, u16)) {
        let mut screen = self.screen();
        screen.term.resize(TermSize::new(columns.into(), rows.into()));
        screen.text = None;
        tcsetwinsize(&self.pty, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    /// As when its window is closed, or its connection drops.
    pub fn close(&mut self) {
        self.pty = Arc::new(File::open("/dev/null").unwrap());
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Waits for the program to end and its output to be read. `None` if a signal ended it.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = wait_for("the program to exit", || self.child.try_wait().unwrap());
        wait_for("the terminal to close", || self.screen().is_closed.then_some(()));
        status.code()
    }
}

fn text_of(term: &Term<Answerer>) -> String {
    let mut text = String::new();
    for line in 0..term.screen_lines() {
        for cell in &term.grid()[Line(line as i32)] {
            if !cell.flags.contains(Flags::WIDE_CHAR_SPACER) {
                text.push(cell.c);
                text.extend(cell.zerowidth().unwrap_or_default());
            }
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

/// The sixteen colours can be asked for by name or by number.
fn color_name(color: Color) -> String {
    match color {
        Color::Named(name) => (name as usize).to_string(),
        Color::Indexed(index) => index.to_string(),
        Color::Spec(rgb) => rgb.to_string(),
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() && !self.screen.is_poisoned() {
            eprintln!("{}", self.text());
        }
        if let Ok(None) = self.child.try_wait() {
            // Asked first, so that the lead has stopped writing by the time its home is removed.
            let _ = kill_process(self.pid(), Signal::TERM);
            let _ = kill_process(self.pid(), Signal::HUP);
            super::poll(|| self.child.try_wait().unwrap());
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
