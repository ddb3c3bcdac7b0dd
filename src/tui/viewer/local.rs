//! Views a session of this process on this process's terminal, as `crew watch` and `crew replay` do.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Viewer, Viewing, Wish, fresh_app, open_outside};
use crate::base::event_loop::{Alarm, HUNG_UP, Signalled, Signals, block_on};
use crate::base::terminal::{RawMode, Tty, Window};
use crate::run::session::Handle;
use crate::run::setup::Setup;
use crate::tui::app::App;
use crate::tui::terminal::edit;

/// Returns the exit code once the user has quit. `arrange` chooses what is in view at first.
pub fn view(session: &Handle, setup: &Setup, arrange: impl FnOnce(&mut App)) -> Result<u8> {
    crate::base::fault::log_panics_to(setup.folders.state.join("crew.log"));
    block_on(async {
        let (mut signals, alarm) = (Signals::catch()?, Alarm::new()?);
        let mut app = fresh_app(setup, session.look().await.context("the session could not be started")?.mode);
        arrange(&mut app);
        let open = |app| Viewer::open(app, session.clone(), Arc::new(Tty::standard()?), &Window::here(None), setup);
        let mut raw = RawMode::enter()?;
        let mut viewer = open(app)?;
        let code = loop {
            viewer.update(None).await;
            match viewer.wishes.pop_front() {
                Some(Wish::Quit) => break 0,
                Some(Wish::HangUp) => break HUNG_UP,
                Some(Wish::Open(path)) => {
                    let session = session.clone();
                    std::thread::spawn(move || open_outside(&path).map_err(|failure| session.announce(failure)));
                }
                Some(Wish::Edit(path, line)) => {
                    let mut app = viewer.close().await;
                    drop(raw);
                    if let Err(failure) = edit(&path, line).await {
                        app.notify(failure);
                    }
                    raw = RawMode::enter()?;
                    viewer = open(app)?;
                }
                Some(Wish::Detach) | None => {}
            }
            let deadline = viewer.deadline();
            tokio::select! {
                stimulus = viewer.next() => viewer.handle(stimulus, None).await,
                () = alarm.until(deadline) => {}
                signalled = signals.next() => match signalled {
                    Signalled::Resized => viewer.resized(),
                    Signalled::ChildChanged => {}
                    Signalled::HungUp => break HUNG_UP,
                    Signalled::AskedToEnd(code) => break code,
                },
            }
        };
        viewer.close().await;
        session.finish().await;
        Ok(code)
    })
}
