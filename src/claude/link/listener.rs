//! Accepts hooks and the bridge. Each connection has a task of its own, so a bad one holds up nobody.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{Sender, UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Door, LARGEST_PAYLOAD};
use crate::base::log::OrLog;
use crate::claude::hooks::Heard;
use crate::claude::json;
use crate::claude::phrasing::Phrasing;
use crate::model::Time;
use crate::policy::exchange::{Reply, Ticket};

const SEND_WITHIN: Duration = Duration::from_secs(10);
/// A hook that takes longer than this to make sense of is told to wait, well before it would give up.
const INTERPRETED_WITHIN: Duration = Duration::from_millis(250);
const LONGEST_HEADER: u64 = 64;
const WAIT: &str = "wait\n";

/// Makes sense of what comes in. That can mean reading files and making diffs, so it happens on other threads.
pub trait Interpreter: Send + Sync + 'static {
    /// `process` is the Claude Code that ran the hook.
    fn hook(&self, at: Time, process: u32, payload: &Value) -> Heard;
    fn is_in_run(&self, process: i32) -> bool;
    fn is_leads_child(&self, process: i32) -> bool;
}

#[derive(Debug)]
pub enum Incoming {
    Hook {
        ticket: Ticket,
        at: Time,
        heard: Box<Heard>,
        replies: UnboundedSender<Reply>,
    },
    /// The hook has exited. `answered` says whether it took its final reply first.
    HookEnded {
        ticket: Ticket,
        answered: bool,
    },
    /// A hook came from a process outside the run, and was not listened to.
    Stranger,
    /// A child of the lead asks to be the bridge. Dropping `commands` turns it away.
    Bridge {
        ticket: Ticket,
        commands: UnboundedSender<String>,
    },
    BridgeSaid {
        ticket: Ticket,
        line: String,
    },
    BridgeEnded {
        ticket: Ticket,
    },
}

pub async fn serve(mut door: Door, interpreter: Arc<dyn Interpreter>, incoming: Sender<Incoming>) {
    for number in 0.. {
        tokio::spawn(converse(Ticket(number), door.accept().await, interpreter.clone(), incoming.clone()));
    }
}

#[derive(Debug, PartialEq)]
enum Greeting {
    Hook { process: u32, length: usize },
    Bridge,
}

fn opening(line: &str) -> Option<Greeting> {
    match line.strip_suffix('\n')?.split(' ').collect::<Vec<_>>()[..] {
        ["bridge"] => Some(Greeting::Bridge),
        ["hook", process, length] => {
            let length = length.parse().ok().filter(|length| *length <= LARGEST_PAYLOAD)?;
            Some(Greeting::Hook { process: process.parse().ok()?, length })
        }
        _ => None,
    }
}

async fn converse(
    ticket: Ticket,
    stream: UnixStream,
    interpreter: Arc<dyn Interpreter>,
    incoming: Sender<Incoming>,
) -> Option<()> {
    let (at, peer) = (Utc::now(), stream.peer_cred().ok().and_then(|peer| peer.pid()));
    let (mut stream, mut header) = (BufReader::new(stream), String::new());
    timeout(SEND_WITHIN, (&mut stream).take(LONGEST_HEADER).read_line(&mut header)).await.ok()?.ok()?;
    match opening(&header)? {
        Greeting::Hook { process, length } => {
            let mut payload = Vec::new();
            timeout(SEND_WITHIN, (&mut stream).take(length as u64).read_to_end(&mut payload)).await.ok()?.ok()?;
            let interpret = move || {
                let (payload, is_in_run) =
                    (json::payload(&payload)?, peer.is_some_and(|peer| interpreter.is_in_run(peer)));
                Some(is_in_run.then(|| Box::new(interpreter.hook(at, process, &payload))))
            };
            let mut interpreting = spawn_blocking(interpret);
            let interpreted = match timeout(INTERPRETED_WITHIN, &mut interpreting).await {
                Ok(interpreted) => interpreted,
                Err(_) => {
                    // If the hook has gone, what it told still counts.
                    stream.write_all(WAIT.as_bytes()).await.or_log("tell a hook to wait");
                    interpreting.await
                }
            };
            let Some(mut heard) = interpreted.ok()?? else {
                // A hook that gave up on a slow crew has exited, and so is in no run any more.
                let is_waiting = timeout(Duration::ZERO, stream.read_u8()).await.is_err();
                return if is_waiting { incoming.send(Incoming::Stranger).await.ok() } else { None };
            };
            let ((replies, to_send), phrasing) = (unbounded_channel(), std::mem::take(&mut heard.phrasing));
            incoming.send(Incoming::Hook { ticket, at, heard, replies }).await.ok()?;
            let answered = answer(stream, to_send, &phrasing).await.is_some();
            incoming.send(Incoming::HookEnded { ticket, answered }).await.ok()
        }
        Greeting::Bridge => {
            // A split-pane teammate loads the same plugin, but runs on another terminal.
            if !spawn_blocking(move || peer.is_some_and(|peer| interpreter.is_leads_child(peer))).await.ok()? {
                return None;
            }
            let (commands, to_send) = unbounded_channel();
            incoming.send(Incoming::Bridge { ticket, commands }).await.ok()?;
            relay(ticket, stream, to_send, &incoming).await;
            incoming.send(Incoming::BridgeEnded { ticket }).await.ok()
        }
    }
}

async fn answer(
    mut stream: BufReader<UnixStream>,
    mut replies: UnboundedReceiver<Reply>,
    phrasing: &Phrasing,
) -> Option<()> {
    loop {
        let reply = tokio::select! {
            reply = replies.recv() => reply?,
            // A hook sends nothing more, so this is its end.
            _ = stream.read_u8() => return None,
        };
        let line = match &reply {
            Reply::Wait => WAIT.into(),
            Reply::Hold => "hold\n".into(),
            Reply::Done(answer) => phrasing.put(answer).map_or("done \n".into(), |output| format!("done {output}\n")),
        };
        timeout(SEND_WITHIN, stream.write_all(line.as_bytes())).await.ok()?.ok()?;
        if matches!(reply, Reply::Done(_)) {
            return Some(());
        }
    }
}

async fn relay(
    ticket: Ticket,
    stream: BufReader<UnixStream>,
    mut commands: UnboundedReceiver<String>,
    incoming: &Sender<Incoming>,
) {
    let (reader, mut writer) = tokio::io::split(stream);
    let sending = async {
        while let Some(command) = commands.recv().await {
            writer.write_all(command.as_bytes()).await.ok()?;
        }
        Some(())
    };
    let receiving = async {
        let mut reader = BufReader::new(reader);
        loop {
            let mut line = String::new();
            (&mut reader)
                .take(LARGEST_PAYLOAD as u64)
                .read_line(&mut line)
                .await
                .ok()
                .filter(|_| line.ends_with('\n'))?;
            incoming.send(Incoming::BridgeSaid { ticket, line }).await.ok()?;
        }
    };
    let _: Option<()> = tokio::select! { ended = sending => ended, ended = receiving => ended };
}
