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
    view_until_detached(session, setup, arrange).map(Option::unwrap_or_default)
}

/// The same, but `None` if the user has detached, which the demo allows.
pub fn view_until_detached(session: &Handle, setup: &Setup, arrange: impl FnOnce(&mut App)) -> Result<Option<u8>> {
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
                Some(Wish::Quit) => break Some(0),
                Some(Wish::Detach) => break None,
                Some(Wish::HangUp) => break Some(HUNG_UP),
                Some(Wish::Open(path)) => {
                    let session = session.clone();
                    std::thread::spawn(move || {
                        open_outside(&path).map_err(|failure| session.announce(failure.to_string()))
                    });
                }
                Some(Wish::Edit(path, line)) => {
                    let mut app = viewer.close().await;
                    drop(raw);
                    if let Err(failure) = edit(&path, line).await {
                        app.notify(failure.to_string());
                    }
                    raw = RawMode::enter()?;
                    signals.forget_keys()?;
                    viewer = open(app)?;
                }
                None => {}
            }
            let deadline = viewer.deadline();
            tokio::select! {
                stimulus = viewer.next() => viewer.handle(stimulus, None).await,
                () = alarm.until(deadline) => {}
                signalled = signals.next() => match signalled {
                    Signalled::Resized => viewer.resized(),
                    Signalled::ChildChanged => {}
                    Signalled::HungUp => break Some(HUNG_UP),
                    Signalled::AskedToEnd(code) => break Some(code),
                },
            }
        };
        viewer.close().await;
        session.finish().await;
        Ok(code)
    })
}
