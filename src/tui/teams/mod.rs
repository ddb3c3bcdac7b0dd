//! `crew teams`: keeps a [`Board`] on the terminal, and does its errands. Each errand has a task of its own, so a run
//! that doesn't answer holds up no other.

mod errands;
mod following;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use chrono::Utc;
use tokio::task::JoinSet;

use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals, block_on, instant};
use crate::base::terminal::{RawMode, Tty, Window};
use crate::model::RequestId;
use crate::run::control::{Connection, Farewell};
use crate::run::setup::Setup;
use crate::tui::app::{Board, Errand, RunMode};
use crate::tui::client::Client;
use crate::tui::terminal::{Display, FromTerminal};
use crate::tui::viewer::fresh_app;
use errands::ErrandOutcome;
use following::FollowedRuns;

/// Why the board leaves the terminal.
enum Leaving {
    ToRun(String),
    ForGood(u8),
}

struct TeamsScreen<'a> {
    setup: &'a Setup,
    board: Board,
    runs: FollowedRuns,
    errands: JoinSet<ErrandOutcome>,
    announced: HashSet<(String, RequestId)>,
}

pub fn run(setup: Setup, theme: Option<String>) -> Result<u8> {
    crate::base::fault::log_panics_to(setup.folders.state.join("crew.log"));
    block_on(async {
        let mut signals = Signals::catch()?;
        let board = Board::new(fresh_app(&setup, RunMode::Watch), setup.project.clone());
        let runs = FollowedRuns::follow(setup.store(), setup.folders.state.join("runs"));
        let mut screen = TeamsScreen { setup: &setup, board, runs, errands: JoinSet::new(), announced: HashSet::new() };
        loop {
            let raw = RawMode::enter()?;
            let mut display = Display::open(Arc::new(Tty::standard()?), &Window::here(None), setup.config.mouse)?;
            let leaving = screen.show(&mut display, &mut signals).await;
            display.close().await;
            drop(raw);
            let id = match leaving? {
                Leaving::ToRun(id) => id,
                Leaving::ForGood(code) => return Ok(code),
            };
            let outcome = visit(&setup, &id, Window::here(theme.clone()), &mut signals).await;
            screen.board.app.now = Utc::now();
            match outcome {
                // The signal that ended the visit was meant for this process too.
                Ok(farewell) if farewell.code > 128 => return Ok(farewell.code),
                Ok(Farewell { warnings, .. }) if !warnings.is_empty() => screen.board.app.notify(warnings.join(" ")),
                Ok(_) => {}
                Err(error) => screen.board.app.notify(format!("{error:#}")),
            }
        }
    })
}

async fn visit(setup: &Setup, id: &str, window: Window, signals: &mut Signals) -> Result<Farewell> {
    Client::attach(Connection::to(&setup.store().named(id)?).await?, window, signals).await
}

impl TeamsScreen<'_> {
    async fn show(&mut self, display: &mut Display, signals: &mut Signals) -> Result<Leaving> {
        let alarm = Alarm::new()?;
        let mut has_drawn = false;
        loop {
            (self.board.app.now, self.board.app.size) = (Utc::now(), display.size());
            self.board.see(self.runs.now());
            for errand in self.board.refresh() {
                if errand == Errand::Quit {
                    return Ok(Leaving::ForGood(0));
                }
                self.errands.spawn(errands::carry_out(errand, self.runs.clone()));
            }
            self.announce(display, has_drawn);
            // Before the runs have had their moment to answer, the screen would say that there are none.
            if display.is_ready() && self.runs.have_been_asked() {
                self.draw(display);
                has_drawn = true;
            }
            display.flush();
            tokio::select! {
                from_terminal = display.next() => match from_terminal {
                    FromTerminal::Input(inputs) => {
                        self.board.app.now = Utc::now();
                        if !inputs.is_empty() {
                            self.runs.take_pulse();
                        }
                        for input in inputs {
                            self.board.input(input);
                        }
                    }
                    FromTerminal::Ready => {}
                    FromTerminal::Closed => return Ok(Leaving::ForGood(HUNG_UP)),
                },
                () = self.runs.changed() => {}
                Some(Ok(outcome)) = self.errands.join_next() => {
                    self.board.app.now = Utc::now();
                    match outcome {
                        ErrandOutcome::Done => {}
                        ErrandOutcome::Notice(text) => self.board.app.notify(text),
                        ErrandOutcome::Fetched(run, request) => self.board.fetched(&run, request.map(|request| *request)),
                        ErrandOutcome::Ready(run) => return Ok(Leaving::ToRun(run)),
                    }
                }
                () = alarm.until(self.board.app.next_deadline().map(instant)) => {}
                signalled = signals.next() => match signalled {
                    Signalled::Resized => display.measure(),
                    Signalled::ChildChanged => {}
                    Signalled::HungUp => return Ok(Leaving::ForGood(HUNG_UP)),
                    Signalled::AskedToEnd(code) => return Ok(Leaving::ForGood(code)),
                },
            }
        }
    }

    fn draw(&mut self, display: &mut Display) {
        let mut measured = None;
        display.draw(|buffer| {
            let drawn = crate::tui::ui::draw_board(&self.board, buffer);
            measured = Some(drawn.measured);
            drawn.cursor
        });
        self.board.app.take_measurements(measured.unwrap_or_default());
    }

    /// Calls the user for each new request of a run that has no terminal to do so.
    fn announce(&mut self, display: &mut Display, is_news: bool) {
        let (queue, notify) = (self.board.queue(), &self.setup.config.notify);
        for (run, open) in &queue {
            if self.announced.insert((run.id.clone(), open.id.clone())) && is_news && !run.overview.attached {
                if notify.bell {
                    display.send(b"\x07");
                }
                if notify.desktop {
                    let text =
                        format!("{}: {} {}", run.name(), open.label(), crate::base::text::mask_secrets(&open.summary));
                    display.send(display.traits.notification(&text).as_bytes());
                }
            }
        }
        display.set_title(match queue.len() {
            waiting @ 1.. if notify.title => format!("({waiting}) crew teams"),
            _ => "crew teams".into(),
        });
    }
}
