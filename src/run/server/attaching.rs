//! A terminal's coming and going: opening, detaching, hanging up, and Ctrl+Z.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{Arrival, Server, Viewing, Wish};
use crate::base::event_loop::HUNG_UP;
use crate::base::log::OrLog;
use crate::base::terminal::{Tty, Window};
use crate::claude::link::point_ssh_agent;
use crate::model::Fact;
use crate::policy::supervisor::Order;
use crate::run::config::Hangup;
use crate::run::control::{ControlCall, ControlResponse, Farewell, LARGEST_CALL, Verb, Wire};

/// What is said to a client is short, so one that takes longer has stopped reading.
const TELL_WITHIN: Duration = Duration::from_secs(1);
/// The exit code that a shell gives for `kill -9`.
const KILLED: u8 = 128 + 9;

/// The client whose terminal shows the run.
pub(super) struct Attachment<V: Viewing> {
    wire: Wire,
    tty: Arc<Tty>,
    window: Window,
    screen: ClientScreen<V>,
}

enum ClientScreen<V: Viewing> {
    Shown(Box<V>),
    /// The client has its terminal back for a while.
    Lent(Box<V::InView>),
}

pub(super) enum FromClient<V: Viewing> {
    Viewer(V::Stimulus),
    Said(Verb),
    /// Its connection closed without a word.
    Vanished,
}

impl<V: Viewing> Attachment<V> {
    pub fn viewer(&mut self) -> Option<&mut V> {
        if let ClientScreen::Shown(viewer) = &mut self.screen { Some(viewer) } else { None }
    }
}

impl<V: Viewing> ClientScreen<V> {
    /// Leaves the terminal.
    async fn close(self) -> V::InView {
        match self {
            Self::Shown(viewer) => viewer.close().await,
            Self::Lent(view) => *view,
        }
    }
}

async fn tell(wire: &mut Wire, response: ControlResponse) {
    timeout(TELL_WITHIN, wire.send(&response, None)).await.or_log("reach the client");
}

/// Waits for ever if no terminal is attached. It is safe to cancel.
pub(super) async fn next<V: Viewing>(attachment: &mut Option<Attachment<V>>) -> FromClient<V> {
    let Some(Attachment { wire, screen, .. }) = attachment else { return std::future::pending().await };
    let said = async {
        while let Ok(Some(line)) = wire.line(LARGEST_CALL).await {
            // What a newer client says and this server doesn't know is passed over.
            if let Ok(ControlCall { verb, .. }) = serde_json::from_slice(&line) {
                return FromClient::Said(verb);
            }
        }
        FromClient::Vanished
    };
    match screen {
        ClientScreen::Lent(_) => said.await,
        ClientScreen::Shown(viewer) => tokio::select! {
            said = said => said,
            stimulus = viewer.next() => FromClient::Viewer(stimulus),
        },
    }
}

impl<V: Viewing> Server<V> {
    pub(super) async fn attach(&mut self, mut wire: Wire, window: Window, tty: Tty) {
        let detached_since = self.session.look().await.and_then(|scene| scene.team.detached_since());
        let zoomed = self.attachment.as_mut().and_then(Attachment::viewer).map_or(self.zoomed, |last| last.is_zoomed());
        let arrival = Arrival { detached_since, zoomed, is_ending: self.lead.is_quitting() };
        let view = match V::first_view(&self.setup, &window, arrival) {
            Ok(view) => view,
            Err(error) => return tell(&mut wire, ControlResponse::Error { text: format!("{error:#}") }).await,
        };
        let text = "crew: this run was opened in another terminal, and goes on there.".into();
        self.part(Farewell { text, run_goes_on: true, ..Farewell::default() });
        if let Some(agent) = &window.ssh_agent {
            point_ssh_agent(&self.ssh_agent, agent).or_log("follow this terminal's SSH agent");
        }
        tracing::info!("a terminal is attached");
        self.unattended.end(&self.session);
        self.session.note(Fact::Attached { attached: true });
        self.attachment =
            Some(Attachment { wire, tty: Arc::new(tty), window, screen: ClientScreen::Lent(Box::new(view)) });
        self.show().await;
    }

    /// Takes the attached terminal, which its client has made raw.
    async fn show(&mut self) {
        let Some(Attachment { mut wire, tty, window, screen }) = self.attachment.take() else { return };
        match V::open(screen.close().await, self.session.clone(), tty.clone(), &window, &self.setup) {
            Ok(viewer) => {
                self.attachment = Some(Attachment { wire, tty, window, screen: ClientScreen::Shown(viewer.into()) })
            }
            Err(error) => {
                tell(&mut wire, ControlResponse::Error { text: format!("can't draw on this terminal: {error:#}") })
                    .await;
                self.left_alone();
            }
        }
        self.lead.pane.process.resume();
    }

    /// The lead has stopped itself, so the client is to stop too, and give the shell its terminal.
    pub(super) async fn suspend(&mut self) {
        if self.attachment.is_none() {
            self.lead.pane.process.resume();
        }
        self.lend(ControlResponse::Suspend).await;
    }

    async fn lend(&mut self, purpose: ControlResponse) {
        let Some(mut attachment) = self.attachment.take() else { return };
        attachment.screen = ClientScreen::Lent(Box::new(attachment.screen.close().await));
        tell(&mut attachment.wire, purpose).await;
        self.attachment = Some(attachment);
    }

    /// Lets the client go. A terminal that is slow to take its last bytes holds up nothing.
    pub(super) fn part(&mut self, farewell: Farewell) {
        let Some(mut attachment) = self.attachment.take() else { return };
        if let Some(viewer) = attachment.viewer() {
            self.zoomed = viewer.is_zoomed();
        }
        self.parting.spawn(async move {
            attachment.screen.close().await;
            tell(&mut attachment.wire, ControlResponse::Closed(farewell)).await;
        });
    }

    pub(super) async fn hear_client(&mut self, from_client: FromClient<V>) {
        let Some(attachment) = &mut self.attachment else { return };
        let is_gone = matches!(from_client, FromClient::Vanished) && attachment.tty.is_gone();
        match (from_client, attachment.viewer()) {
            (FromClient::Viewer(stimulus), Some(viewer)) => viewer.handle(stimulus, Some(&mut self.lead.pane)).await,
            (FromClient::Said(Verb::Resized), Some(viewer)) => viewer.resized(),
            (FromClient::Said(Verb::Failed { text }), _) => self.session.announce(text),
            (FromClient::Said(Verb::Continued), _) => self.lead.pane.process.resume(),
            (FromClient::Said(Verb::Returned), None) => self.show().await,
            (FromClient::Said(Verb::Killed { code }), _) => self.lose_client(code).await,
            (FromClient::Said(Verb::HungUp), _) => self.lose_client(HUNG_UP).await,
            (FromClient::Vanished, _) if is_gone => self.lose_client(HUNG_UP).await,
            (FromClient::Vanished, _) => self.lose_client(KILLED).await,
            (FromClient::Viewer(_) | FromClient::Said(_), _) => {}
        }
    }

    pub(super) async fn grant_wishes(&mut self) {
        while let Some(attachment) = &mut self.attachment
            && let Some(wish) = attachment.viewer().and_then(V::take_wish)
        {
            match wish {
                Wish::Quit => self.end_for_good(0),
                Wish::Detach => self.detach(),
                Wish::Open(path) => tell(&mut attachment.wire, ControlResponse::OpenFile { path }).await,
                Wish::Edit(path, line) => self.lend(ControlResponse::Edit { path, line }).await,
                Wish::HangUp => self.lose_client(HUNG_UP).await,
            }
        }
    }

    /// The run's id, if `crew open` could find it by that.
    fn way_back(&self) -> Option<String> {
        self.session.run.as_ref().filter(|run| run.control().is_symlink()).map(|run| run.id.clone())
    }

    fn detach(&mut self) {
        let Some(id) = self.way_back() else {
            return self.session.announce("This run has no journal, so it could never be found again".into());
        };
        let text = format!("crew: detached, and the run goes on.\nCome back with: crew open {id}");
        self.part(Farewell { text, run_goes_on: true, ..Farewell::default() });
        self.left_alone();
    }

    /// The terminal has closed, or its client was killed. Neither is the user's word to end the run.
    async fn lose_client(&mut self, code: u8) {
        let has_something_to_lose = self.session.look().await.is_some_and(|scene| scene.team.has_something_to_lose());
        // Whoever has left a run alone before counts on its staying.
        let was_left_alone = self.unattended.has_begun();
        let stays = match self.setup.config.hangup {
            _ if self.lead.is_quitting() || self.way_back().is_none() => false,
            Hangup::End if code == HUNG_UP => false,
            _ if !has_something_to_lose => was_left_alone,
            Hangup::Continue => true,
            // A team that can't be paused is not left to work unwatched.
            Hangup::Pause | Hangup::End => {
                self.session.order(Order::HangUp { paused: true }).await.is_ok() || was_left_alone
            }
        };
        if !stays {
            return self.quit(code);
        }
        let id = self.way_back().unwrap_or_default();
        let text = format!("crew: the run is still there.\nCome back with: crew open {id}");
        self.part(Farewell { code, text, run_goes_on: true, ..Farewell::default() });
        self.lead.pane.process.resume();
        self.left_alone();
    }
}
