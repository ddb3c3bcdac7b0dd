//! `crew teams`: keeps a [`Board`] on the terminal, and does its errands. Each errand has a task of its own, so a run
//! that doesn't answer holds up no other.

mod backlogs;
pub mod demo;
mod errands;
mod following;
mod hosts;
mod starting;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use chrono::Utc;
use tokio::task::JoinSet;

use crate::backlog::BacklogView;
use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals, block_on, instant};
use crate::base::terminal::{RawMode, Tty, Window};
use crate::base::text::{mask_secrets, one_line};
use crate::model::RequestId;
use crate::run::control::{Connection, Farewell};
use crate::run::hosts::Host;
use crate::run::setup::Setup;
use crate::tui::app::{Board, Errand, ErrandOutcome, GoalRef, LinkState, LiveRun, RequestSource, RunMode};
use crate::tui::client::Client;
use crate::tui::terminal::{Display, FromTerminal};
use crate::tui::viewer::fresh_app;
use backlogs::FollowedBacklogs;
use following::FollowedRuns;
use hosts::FollowedHosts;
pub use hosts::serve_link;

/// Why the board leaves the terminal.
enum Leaving {
    ToRun(String),
    ToSignIn,
    ForGood(u8),
}

struct TeamsScreen {
    setup: Arc<Setup>,
    board: Board,
    runs: FollowedRuns,
    backlogs: FollowedBacklogs,
    hosts: FollowedHosts,
    /// The hosts whose first requests have been listed. Those are no news.
    introduced: HashSet<Host>,
    errands: JoinSet<ErrandOutcome>,
    announced: HashSet<(RequestSource, RequestId)>,
}

/// `hosts` are besides those of the settings.
pub fn run(setup: Setup, hosts: Vec<Host>, theme: Option<String>) -> Result<u8> {
    crate::base::fault::log_panics_to(setup.folders.state.join("crew.log"));
    block_on(async {
        let mut signals = Signals::catch()?;
        let board = Board::new(fresh_app(&setup, RunMode::Watch), setup.project.clone());
        let runs = FollowedRuns::follow(setup.store(), setup.folders.state.join("runs"));
        let mut screen = TeamsScreen {
            setup: Arc::new(setup.clone()),
            board,
            runs,
            backlogs: FollowedBacklogs::follow(setup.folders.state.clone()),
            hosts: FollowedHosts::follow(setup.config.hosts.iter().cloned().chain(hosts)),
            introduced: HashSet::new(),
            errands: JoinSet::new(),
            announced: HashSet::new(),
        };
        loop {
            let raw = RawMode::enter()?;
            let mut display = Display::open(Arc::new(Tty::standard()?), &Window::here(None), setup.config.mouse)?;
            let leaving = screen.show(&mut display, &mut signals).await;
            display.close().await;
            drop(raw);
            let outcome = match leaving? {
                Leaving::ToRun(id) => match screen.hosts.host_of(&id) {
                    Some((host, id)) => hosts::visit(&host, id, &mut signals).await,
                    None => visit(&setup, &id, Window::here(theme.clone()), &mut signals).await,
                },
                Leaving::ToSignIn => tokio::select! {
                    outcome = screen.hosts.sign_in() => outcome.map(|()| Farewell::default()),
                    code = hosts::until_told_to_end(&mut signals) => Ok(Farewell { code, ..Farewell::default() }),
                },
                Leaving::ForGood(code) => return Ok(code),
            };
            (screen.board.app.now, screen.board.app.notice) = (Utc::now(), None);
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

impl TeamsScreen {
    async fn show(&mut self, display: &mut Display, signals: &mut Signals) -> Result<Leaving> {
        let alarm = Alarm::new()?;
        let (mut has_drawn, mut were_going) = (false, None);
        loop {
            (self.board.app.now, self.board.app.size) = (Utc::now(), display.size());
            let (mut runs, mut backlogs) = (self.runs.now(), self.backlogs.now());
            self.board.hosts = self.hosts.add_to(&mut runs, &mut backlogs);
            self.board.see(runs, backlogs);
            let going = count_going(&self.board.runs, &self.board.backlogs);
            if were_going.replace(going) != Some(going) {
                self.board.cut_off = crate::backlog::cut_off_in_words(&self.setup);
            }
            for errand in self.board.refresh() {
                match &errand {
                    Errand::Quit => return Ok(Leaving::ForGood(0)),
                    Errand::SignIn => return Ok(Leaving::ToSignIn),
                    Errand::Start(start) if start.in_worktree => self.board.app.notify("Making a worktree ready…"),
                    Errand::Visit(_) => self.board.app.notify("Bringing its run back…"),
                    _ => {}
                }
                match self.hosts.carry_out(&errand) {
                    Some(on_host) => self.errands.spawn(on_host),
                    None => self.errands.spawn(errands::carry_out(errand, self.runs.clone(), self.setup.clone())),
                };
            }
            self.announce(display, has_drawn);
            // Before the runs have had their moment to answer, the screen would say that there are none.
            if display.is_ready() && self.runs.have_been_asked() {
                draw(&mut self.board, display);
                has_drawn = true;
            }
            display.flush();
            tokio::select! {
                from_terminal = display.next() => match from_terminal {
                    FromTerminal::Input(inputs) => {
                        self.board.app.now = Utc::now();
                        if !inputs.is_empty() {
                            self.runs.take_pulse();
                            self.hosts.take_pulse();
                        }
                        for input in inputs {
                            self.board.input(input);
                        }
                    }
                    FromTerminal::Ready => {}
                    FromTerminal::Closed => return Ok(Leaving::ForGood(HUNG_UP)),
                },
                () = self.runs.changed() => {}
                () = self.backlogs.changed() => {}
                () = self.hosts.changed() => {}
                Some(Ok(outcome)) = self.errands.join_next() => {
                    self.board.app.now = Utc::now();
                    if let Some(run) = self.board.take_outcome(outcome) {
                        return Ok(Leaving::ToRun(run));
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

    /// Calls the user for each new request of a run that has no terminal to do so.
    fn announce(&mut self, display: &mut Display, is_news: bool) {
        let (queue, notify) = (self.board.queue(), &self.setup.config.notify);
        for request in &queue {
            let (RequestSource::Run(name) | RequestSource::Goal(GoalRef { backlog: name, .. })) = &request.source;
            let is_news = is_news && self.board.host_of(name).is_none_or(|own| self.introduced.contains(&own.host));
            if self.announced.insert((request.source.clone(), request.id.clone())) && is_news && !request.is_attended {
                let text = format!("{}: {} {}", request.place, request.background.name, mask_secrets(&request.summary));
                display.call_user(notify, &one_line(&text));
            }
        }
        let linked = self.board.hosts.iter().filter(|standing| standing.link == LinkState::Up);
        self.introduced.extend(linked.map(|standing| standing.host.clone()));
        display.set_title(match queue.len() {
            waiting @ 1.. if notify.title => format!("({waiting}) crew teams"),
            _ => "crew teams".into(),
        });
    }
}

/// What there is to restore changes only when this does.
fn count_going(runs: &[LiveRun], backlogs: &[BacklogView]) -> (usize, usize) {
    (runs.len(), backlogs.iter().filter(|view| view.fault.is_none()).count())
}

fn draw(board: &mut Board, display: &mut Display) {
    let measured = display.draw(|buffer| crate::tui::ui::draw_board(board, buffer));
    board.app.take_measurements(measured);
}
