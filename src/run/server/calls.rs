//! Answers the control socket. Each connection has a task of its own, so a bad one holds up nobody.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::Pid;

use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::base::processes::descends_from;
use crate::base::terminal::{Tty, Window};
use crate::base::text::one_line;
use crate::claude::link::Door;
use crate::evidence::WeighedTeam;
use crate::model::{Agent, Answer, Delivery, MessageId};
use crate::policy::supervisor::{Order, Receipt};
use crate::run::config::{Folders, TomlFile};
use crate::run::control::{ControlCall, ControlResponse, LARGEST_CALL, Overview, VERSION, Verb, Wire};
use crate::run::scene::Scene;
use crate::run::session::Handle;

/// How long a client has to finish a call, or to take a response.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long `send` waits to be able to say that a message was delivered.
const DELIVERED_WITHIN: Duration = Duration::from_millis(2_500);
/// The shortest time between two overviews to one follower.
const OVERVIEW_GAP: Duration = Duration::from_millis(20);

/// What only the server's own loop can do.
pub(super) enum ServerTask {
    Open {
        wire: Wire,
        window: Window,
        tty: Tty,
    },
    /// The client that started the run detached waits for its id.
    Started(Wire),
    End,
}

#[derive(Clone)]
pub(super) struct CallHandler {
    pub session: Handle,
    /// The process that leads the lead's terminal.
    pub leader: Pid,
    pub folders: Folders,
    pub to_server: UnboundedSender<ServerTask>,
}

async fn respond(wire: &mut Wire, response: Result<ControlResponse>) -> Option<()> {
    let response = response.unwrap_or_else(|error| ControlResponse::Error { text: format!("{error:#}") });
    timeout(PATIENCE, wire.send(&response, None)).await.ok()?.ok()
}

fn done(text: impl Into<String>) -> ControlResponse {
    ControlResponse::Done { text: text.into() }
}

fn parse(line: &[u8]) -> Result<ControlCall> {
    let call: ControlCall = serde_json::from_slice(line).context("that line is no call that this run knows")?;
    ensure!(call.version <= VERSION, "that call is of version {}, and this run knows up to {VERSION}", call.version);
    Ok(call)
}

fn find<'a>(team: &'a WeighedTeam, name: &str) -> Result<&'a Agent> {
    Ok(team.called(name)?)
}

impl CallHandler {
    pub async fn serve(self, mut door: Door) {
        loop {
            tokio::spawn(self.clone().converse(Wire::new(door.accept().await)));
        }
    }

    async fn converse(mut self, mut wire: Wire) -> Option<()> {
        loop {
            let line = match timeout(PATIENCE, wire.line(LARGEST_CALL)).await {
                Ok(Ok(Some(line))) => line,
                Ok(Err(error)) if error.kind() == ErrorKind::FileTooLarge => {
                    return respond(&mut wire, Err(anyhow!("that line is over {} MB", LARGEST_CALL >> 20))).await;
                }
                Ok(_) => return None,
                Err(_) => return respond(&mut wire, Err(anyhow!("no call came for {PATIENCE:?}"))).await,
            };
            let tty = wire.take_tty();
            let response = match (self.admit(&line, wire.peer()).await, tty) {
                (Err(error), _) => Err(error),
                (Ok(Verb::Follow), _) => return self.follow(wire).await,
                (Ok(Verb::Open { window }), Some(tty)) => {
                    return self.to_server.send(ServerTask::Open { wire, window, tty }).ok();
                }
                (Ok(Verb::End), _) => {
                    self.to_server.send(ServerTask::End).ok()?;
                    respond(&mut wire, Ok(done("The run is ending."))).await;
                    // The connection closes with the process.
                    return std::future::pending().await;
                }
                (Ok(verb), tty) => self.answer(verb, tty.is_some()).await,
            };
            respond(&mut wire, response).await?;
        }
    }

    /// An agent that is only being helpful must not be able to approve or resume itself.
    async fn admit(&self, line: &[u8], peer: Option<i32>) -> Result<Verb> {
        let ControlCall { verb, inside, .. } = parse(line)?;
        if verb.only_reads() {
            return Ok(verb);
        }
        let (own, leader) = (self.session.run.as_ref().map(|run| run.id.clone()), self.leader);
        let is_inside = (inside.is_some() && inside == own)
            || spawn_blocking(move || peer.is_some_and(|peer| descends_from(peer, leader))).await?;
        ensure!(!is_inside, "a run takes no orders from its own agents, or from anything that they start");
        Ok(verb)
    }

    async fn scene(&self) -> Result<Scene> {
        self.session.look().await.context("this run has ended")
    }

    async fn follow(&mut self, mut wire: Wire) -> Option<()> {
        let mut last = None;
        loop {
            self.session.take_change();
            let overview = Overview::of(&self.session.look().await?);
            if last.as_ref() != Some(&overview) {
                respond(&mut wire, Ok(ControlResponse::Overview(Box::new(overview.clone())))).await?;
                last = Some(overview);
            }
            sleep(OVERVIEW_GAP).await;
            tokio::select! {
                change = self.session.changed() => change?,
                _ = wire.line(LARGEST_CALL) => return None,
            };
        }
    }

    async fn answer(&mut self, verb: Verb, has_terminal: bool) -> Result<ControlResponse> {
        let scene = self.scene().await?;
        let team = &scene.team;
        let chosen = |name: &Option<String>| name.as_deref().map(|name| find(team, name)).transpose();
        let who = |agent: Option<&Agent>| agent.map_or("every agent".into(), |agent| one_line(&agent.name));
        let id_of = |agent: Option<&Agent>| agent.map(|agent| agent.id.clone());
        let (order, text) = match verb {
            Verb::Overview => return Ok(ControlResponse::Overview(Box::new(Overview::of(&scene)))),
            Verb::Knock => return Ok(done("")),
            Verb::AwaitProofs => {
                return self.session.await_proofs().await.map(|()| done("")).context("this run has ended");
            }
            Verb::Show { id } => {
                let open = team.queue().iter().find(|open| open.id == id);
                let open = open.with_context(|| format!("nothing with the id {id} is waiting for an answer"))?;
                return Ok(ControlResponse::Request(Box::new((**open).clone())));
            }
            Verb::Send { agent, text } => (Order::Message { to: find(team, &agent)?.id.clone(), text }, String::new()),
            Verb::Stop { agent } => {
                let agent = chosen(&agent)?;
                (id_of(agent).map_or(Order::StopEveryone, Order::Stop), format!("Stopping {}.", who(agent)))
            }
            Verb::Pause { agent } => {
                let agent = chosen(&agent)?;
                (Order::Pause { agent: id_of(agent), paused: true }, format!("Paused {}.", who(agent)))
            }
            Verb::Resume { agent } => {
                let agent = chosen(&agent)?;
                (Order::Pause { agent: id_of(agent), paused: false }, format!("Resumed {}.", who(agent)))
            }
            Verb::TryAgain { agent } => (Order::TryAgain(find(team, &agent)?.id.clone()), String::new()),
            Verb::Prove { subject } => (Order::Prove(subject), "The proof is due.".into()),
            Verb::Leave { reserve } => {
                (Order::Leave(reserve), format!("Leaving {}% of the plan's limits.", reserve.percent()))
            }
            Verb::Answer { id, digest, answer } => {
                if answer.approves() && !has_terminal {
                    self.check_scripts_may_approve()?;
                }
                let done = match answer {
                    Answer::Allow | Answer::Remember(_) => "Allowed",
                    Answer::Deny { .. } => "Denied",
                    Answer::Reply(_) | Answer::Choose { .. } | Answer::HandOver => "Answered",
                };
                let text = format!("{done} {id}.");
                (Order::Answer { id, digest, answer }, text)
            }
            Verb::Undo { undo, digest } => {
                let plan = self.session.plan(undo).await?;
                ensure!(
                    plan.digest() == digest,
                    "nothing was changed, because the team is changing these files; try again"
                );
                return Ok(self.session.carry_out(plan).await.map(|()| done(""))?);
            }
            Verb::Open { .. } => bail!("`open` needs a terminal's descriptors"),
            _ => bail!("that verb is only for an attached terminal"),
        };
        drop(scene);
        match self.session.order(order).await.map_err(|refusal| anyhow!(refusal.0))? {
            Receipt::Done => Ok(done(text)),
            Receipt::Delayed(text) => Ok(done(text)),
            Receipt::Sent(id) => match timeout(DELIVERED_WITHIN, self.delivery(&id)).await {
                Ok(delivered) => delivered.map(|()| done("delivered")),
                Err(_) => Ok(done("queued")),
            },
        }
    }

    /// The setting is read from the run's own config file, so no variable of the caller's can choose another.
    fn check_scripts_may_approve(&self) -> Result<()> {
        let file = self.folders.config_file();
        let config = TomlFile::read(&file).ok().flatten().and_then(|source| source.config().ok());
        ensure!(
            config.is_some_and(|(config, _)| config.scripted_approvals),
            "only a person approves: use `crew open`, or set `scripted_approvals = true` in {}",
            file.display()
        );
        Ok(())
    }

    /// Waits until a message has arrived or failed.
    async fn delivery(&mut self, id: &MessageId) -> Result<()> {
        loop {
            self.session.take_change();
            match self.scene().await?.team.mail.sent_by_user(id).map(|message| &message.delivery) {
                Some(Delivery::Delivered) => return Ok(()),
                Some(Delivery::Failed { reason }) => bail!("not delivered: {reason}"),
                Some(Delivery::Queued) | None => {}
            }
            self.session.changed().await;
        }
    }
}
