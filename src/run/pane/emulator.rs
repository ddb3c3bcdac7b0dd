//! The terminal that the lead believes it is running in. No I/O: bytes go in, and requests come out.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, WindowSize};
use alacritty_terminal::grid::{Dimensions, Scroll};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::ansi::{Processor, Rgb};
use ratatui::layout::Size;

use super::extras::{Extra, Sieve};
use super::handler::{Listener, Screen, TerminalQuery};
use crate::base::terminal::input::Input;
use crate::base::terminal::{InputModes, Traits};

/// What has to happen outside the pane.
#[derive(Debug, PartialEq)]
pub enum Output {
    ToLead(Vec<u8>),
    ToTerminal(Vec<u8>),
    Copy(String),
    Title(String),
}

pub struct Emulator {
    pub(super) screen: Screen,
    parser: Processor,
    sieve: Sieve,
    queries: Receiver<TerminalQuery>,
    /// Whether it was scrolled back or had a selection when it was last drawn.
    pub(super) was_browsed: bool,
}

/// alacritty can't work with less than two columns and one line.
fn usable(size: Size) -> TermSize {
    TermSize::new(size.width.max(2).into(), size.height.max(1).into())
}

impl Emulator {
    pub fn new(size: Size, scrollback: usize) -> Self {
        let (sender, queries) = mpsc::channel();
        let term = Term::new(
            Config { scrolling_history: scrollback, ..Config::default() },
            &usable(size),
            Listener(sender.clone()),
        );
        let screen = Screen {
            term,
            queries: sender,
            keyboard: Default::default(),
            modify_other_keys: 0,
            color_scheme_reports: false,
            cursor_chosen: false,
        };
        Self { screen, parser: Processor::new(), sieve: Sieve::default(), queries, was_browsed: false }
    }

    pub fn size(&self) -> Size {
        Size::new(self.screen.term.columns() as u16, self.screen.term.screen_lines() as u16)
    }

    /// Says whether that changed anything.
    pub fn resize(&mut self, size: Size) -> bool {
        let before = self.size();
        self.screen.term.resize(usable(size));
        before != self.size()
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        // Stopping at each extra keeps the answers in the order of the questions.
        while !bytes.is_empty() {
            let (length, extra) = self.sieve.next(bytes);
            self.parser.advance(&mut self.screen, &bytes[..length]);
            let _ = extra.map(|extra| self.screen.queries.send(TerminalQuery::Extra(extra)));
            bytes = &bytes[length..];
        }
    }

    /// When a frame that the lead began and has not ended must be shown anyway.
    pub fn frame_deadline(&self) -> Option<Instant> {
        self.parser.sync_timeout().sync_timeout()
    }

    pub fn end_frame(&mut self) {
        self.parser.stop_sync(&mut self.screen);
    }

    /// Answers the lead's questions as the real terminal would, and hands on what is meant for that.
    pub fn take_output(&mut self, real: &Traits) -> Vec<Output> {
        self.queries.try_iter().filter_map(|query| self.serve(query, real)).collect()
    }

    fn serve(&self, query: TerminalQuery, real: &Traits) -> Option<Output> {
        let (cell, size) = (real.cell_pixels, self.size());
        let answer = match query {
            TerminalQuery::Term(Event::Title(title)) => return Some(Output::Title(title)),
            TerminalQuery::Term(Event::ResetTitle) => return Some(Output::Title(String::new())),
            TerminalQuery::Term(Event::Bell) => return Some(Output::ToTerminal(b"\x07".into())),
            TerminalQuery::Term(Event::ClipboardStore(_, text)) => return Some(Output::Copy(text)),
            TerminalQuery::Extra(Extra::PassOn(bytes)) => return Some(Output::ToTerminal(bytes)),
            TerminalQuery::Term(Event::PtyWrite(answer)) => answer,
            TerminalQuery::Term(Event::ColorRequest(index, format)) => format(
                self.screen.term.colors()[index]
                    .or_else(|| real.colors.get(&index).map(|&[r, g, b]| Rgb { r, g, b }))?,
            ),
            TerminalQuery::Term(Event::TextAreaSizeRequest(format)) => {
                let (cell_width, cell_height) = cell.map(|cell| (cell.width, cell.height))?;
                size.width.checked_mul(cell_width).and(size.height.checked_mul(cell_height))?;
                format(WindowSize { num_lines: size.height, num_cols: size.width, cell_width, cell_height })
            }
            TerminalQuery::Term(_) => return None,
            // Keys pass through unchanged, so the lead may only believe in the protocol if the real terminal has it.
            TerminalQuery::KeyboardFlags(flags) => real.kitty_keyboard.then(|| format!("\x1b[?{flags}u"))?,
            // Claude Code draws whole frames only for a terminal that answers this.
            TerminalQuery::Extra(Extra::VersionQuery) => {
                format!(
                    "\x1bP>|{}\x1b\\",
                    real.version.as_deref().unwrap_or(concat!("crew ", env!("CARGO_PKG_VERSION")))
                )
            }
            TerminalQuery::Extra(Extra::CellSizeQuery) => {
                cell.map(|cell| format!("\x1b[6;{};{}t", cell.height, cell.width))?
            }
            TerminalQuery::Extra(Extra::ColorSchemeQuery) => color_scheme_report(real.is_light()?),
        };
        Some(Output::ToLead(answer.into_bytes()))
    }

    pub(super) fn mode(&self, mode: TermMode) -> bool {
        self.screen.term.mode().intersects(mode)
    }

    /// The modes for the real terminal to mirror, so that its keys need no translation.
    pub fn input_modes(&self) -> InputModes {
        InputModes {
            kitty_flags: self.screen.keyboard_flags(),
            modify_other_keys: self.screen.modify_other_keys,
            application_cursor: self.mode(TermMode::APP_CURSOR),
            application_keypad: self.mode(TermMode::APP_KEYPAD),
            mouse_motion: self.mode(TermMode::MOUSE_MOTION),
        }
    }

    /// What the lead is to receive for a key, a paste or a report from the real terminal.
    pub fn encode(&mut self, input: Input) -> Vec<u8> {
        if matches!(input, Input::Key { .. } | Input::Paste(_)) {
            self.screen.term.scroll_display(Scroll::Bottom);
            self.screen.term.selection = None;
        }
        match input {
            Input::Key { bytes, .. } => bytes,
            Input::Paste(mut text) => {
                // Without Escape, no paste can close its own bracket.
                text.retain(|byte| *byte != 0x1b);
                if self.mode(TermMode::BRACKETED_PASTE) {
                    [b"\x1b[200~", &text[..], b"\x1b[201~"].concat()
                } else {
                    text
                }
            }
            Input::Focus(gained) if self.mode(TermMode::FOCUS_IN_OUT) => {
                if gained { b"\x1b[I" } else { b"\x1b[O" }.into()
            }
            Input::ColorScheme { light } if self.screen.color_scheme_reports => color_scheme_report(light).into_bytes(),
            _ => Vec::new(),
        }
    }
}

fn color_scheme_report(light: bool) -> String {
    format!("\x1b[?997;{}n", if light { 2 } else { 1 })
}
