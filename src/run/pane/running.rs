//! Joins the lead's process to its emulator. It goes on whether or not a terminal shows it.

use std::time::Instant;

use ratatui::layout::Size;

use super::{Emulator, Output, Process};
use crate::base::terminal::Traits;
use crate::base::terminal::input::{Input, Mouse};

/// The most output to take before the loop looks at anything else.
const OUTPUT_A_TURN: usize = 64 * 1024;
/// A PTY hands out one to four kilobytes at a time, so a shorter read was the last.
const FULL_READ: usize = 1024;

pub struct Pane {
    pub process: Process,
    pub emulator: Emulator,
    pub title: String,
    /// The terminal that the lead believes it has, which is the last that showed it.
    traits: Traits,
    has_answered: bool,
    output: Vec<u8>,
}

impl Pane {
    pub fn new(process: Process, emulator: Emulator) -> Self {
        let (title, traits) = ("crew".into(), Traits::of_no_terminal());
        Self { process, emulator, title, traits, has_answered: false, output: vec![0; OUTPUT_A_TURN] }
    }

    /// Waits for output, and returns what to hand to [`Self::feed`]. It is safe to cancel.
    pub async fn read(&mut self) -> usize {
        self.process.read(&mut self.output).await
    }

    /// Feeds the emulator the `length` bytes just read and what is behind them, which saves a frame for each read.
    pub fn feed(&mut self, mut length: usize) {
        let mut fed = 0;
        loop {
            // The kernel makes the next read ready meanwhile. Reading all first would wait for it each time.
            self.emulator.feed(&self.output[..length]);
            fed += length;
            if length < FULL_READ || fed >= OUTPUT_A_TURN {
                return;
            }
            length = self.process.read_now(&mut self.output);
        }
    }

    /// Takes in all that the lead wrote before it stopped, even a frame that it never ended.
    pub fn read_last_words(&mut self) {
        // A process that the lead left behind could write for ever.
        for _ in 0..64 {
            let length = self.process.read_now(&mut self.output);
            self.feed(length);
        }
        self.emulator.end_frame();
    }

    /// Shows a frame that the lead has left unfinished for too long, and says whether there was one.
    pub fn end_overdue_frame(&mut self) -> bool {
        let is_overdue = self.emulator.frame_deadline().is_some_and(|deadline| deadline <= Instant::now());
        if is_overdue {
            self.emulator.end_frame();
        }
        is_overdue
    }

    pub fn fit(&mut self, size: Size, cell_pixels: Option<Size>) {
        if self.emulator.resize(size) {
            self.process.resize(self.emulator.size(), cell_pixels.unwrap_or_default());
        }
    }

    /// Makes this the lead's terminal. If it is light where the last was dark, or the reverse, the lead is told so,
    /// and the result is true.
    pub fn adopt(&mut self, traits: &Traits) -> bool {
        if *traits == self.traits {
            return false;
        }
        let was_light = std::mem::replace(&mut self.traits, traits.clone()).is_light();
        // A lead that has its first question still open gets the right answer to that.
        let has_changed = self.has_answered && traits.is_light().is_some() && traits.is_light() != was_light;
        if has_changed {
            self.send(Input::ColorScheme { light: traits.is_light() == Some(true) });
        }
        has_changed
    }

    /// Answers the lead's questions, and returns what is meant for a real terminal.
    pub fn take_output(&mut self) -> Vec<Output> {
        self.has_answered = true;
        let outputs = self.emulator.take_output(&self.traits);
        outputs.into_iter().filter_map(|output| self.keep_own(output)).collect()
    }

    pub fn send(&mut self, input: Input) {
        self.process.send(&self.emulator.encode(input));
    }

    /// Returns what is meant for a real terminal.
    pub fn mouse(&mut self, mouse: Mouse) -> Option<Output> {
        let output = self.emulator.mouse(mouse)?;
        self.keep_own(output)
    }

    fn keep_own(&mut self, output: Output) -> Option<Output> {
        match output {
            Output::ToLead(bytes) => self.process.send(&bytes),
            Output::Title(title) => self.title = title,
            Output::ToTerminal(_) | Output::Copy(_) => return Some(output),
        }
        None
    }
}
