//! The backlog of `crew demo`, on the screen of `crew teams`. The state machine and the keys are the real ones.

use std::sync::Arc;

use anyhow::Result;
use chrono::Utc;

use crate::backlog::DemoBacklog;
use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals, block_on, instant};
use crate::base::terminal::{RawMode, Tty, Window};
use crate::run::setup::Setup;
use crate::tui::app::{Board, Errand, ErrandOutcome, RunMode};
use crate::tui::terminal::{Display, FromTerminal};
use crate::tui::viewer::fresh_app;

/// Returns the exit code once the user has quit.
pub fn run(setup: &Setup) -> Result<u8> {
    block_on(async {
        let (mut signals, alarm, _raw) = (Signals::catch()?, Alarm::new()?, RawMode::enter()?);
        let mut display = Display::open(Arc::new(Tty::standard()?), &Window::here(None), setup.config.mouse)?;
        let (mut board, mut demo) =
            (Board::new(fresh_app(setup, RunMode::Watch), "shop".into()), DemoBacklog::new(Utc::now()));
        board.is_demo = true;
        let code = loop {
            (board.app.now, board.app.size) = (Utc::now(), display.size());
            let errands = board.refresh();
            if errands.contains(&Errand::Quit) {
                break 0;
            }
            for errand in errands {
                board.take_outcome(pretend(&mut demo, errand));
            }
            let next_step = demo.go_on(board.app.now);
            board.see(Vec::new(), vec![demo.view()]);
            board.refresh();
            if display.is_ready() {
                super::draw(&mut board, &mut display);
            }
            display.flush();
            tokio::select! {
                from_terminal = display.next() => match from_terminal {
                    FromTerminal::Input(inputs) => {
                        board.app.now = Utc::now();
                        inputs.into_iter().for_each(|input| board.input(input));
                    }
                    FromTerminal::Ready => {}
                    FromTerminal::Closed => break HUNG_UP,
                },
                () = alarm.until(board.app.next_deadline().into_iter().chain(next_step).min().map(instant)) => {}
                signalled = signals.next() => match signalled {
                    Signalled::Resized => display.measure(),
                    Signalled::ChildChanged => {}
                    Signalled::HungUp => break HUNG_UP,
                    Signalled::AskedToEnd(code) => break code,
                },
            }
        };
        display.close().await;
        Ok(code)
    })
}

fn pretend(demo: &mut DemoBacklog, errand: Errand) -> ErrandOutcome {
    let done = match errand {
        Errand::AddGoal { text, .. } => demo.add(text, Utc::now()),
        Errand::StartBacklog { .. } => demo.start(Utc::now()),
        Errand::Order { order, .. } => demo.give(order, Utc::now()),
        Errand::Review(goal) | Errand::Visit(goal) => return ErrandOutcome::Review(goal.clone(), demo.review(goal.id)),
        _ => return ErrandOutcome::Notice("The demo starts no run".into()),
    };
    done.map_or_else(|refusal| ErrandOutcome::Notice(format!("Not done: {refusal}")), |()| ErrandOutcome::Done)
}
