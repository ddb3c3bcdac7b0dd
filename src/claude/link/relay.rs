//! The small programs that Claude Code runs: `crew hook`, and the two that its mod talks through.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::folder::note_beside;
use super::holds::{SPARE_NOTE, covers, read_holds};
use super::{HOOK_TIMEOUT, LARGEST_PAYLOAD};
use crate::base::log::OrLog;
use crate::base::text::clip;
use crate::claude::hooks::is_before_call;
use crate::claude::json;
use crate::claude::phrasing::refusal;
use crate::policy::exchange::Holds;

/// An agent that nothing could hold waits no longer than this for a crew that is stuck.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(2);
/// Claude Code lets a call through when its hook times out, so the hook gives up first.
const LONGEST_WAIT: Duration = HOOK_TIMEOUT.saturating_sub(Duration::from_secs(600));

/// How far a hook came with crew.
enum Exchange {
    Done(String),
    /// crew said to hold the call, and then went away.
    Held,
    Unanswered,
}

/// Relays one hook, and returns what to print.
pub fn hook(socket: &Path, mut input: impl Read) -> Option<String> {
    let mut payload = Vec::new();
    input.read_to_end(&mut payload).ok()?;
    if payload.len() > LARGEST_PAYLOAD {
        payload = clipped(&payload)?;
    }
    match exchange(socket, &payload).unwrap_or(Exchange::Unanswered) {
        Exchange::Done(output) => Some(output).filter(|output| !output.is_empty()),
        Exchange::Unanswered if !is_held(socket, &payload) => None,
        Exchange::Held | Exchange::Unanswered => {
            let reason = "This call needed crew's word, and crew could not be reached. It did not run.";
            Some(refusal(reason).to_string())
        }
    }
}

fn exchange(socket: &Path, payload: &[u8]) -> io::Result<Exchange> {
    let claude = std::env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok());
    let header = format!("hook {} {}\n", claude.unwrap_or_else(std::os::unix::process::parent_id), payload.len());
    let mut stream = connect(socket)?;
    stream.set_write_timeout(Some(ACKNOWLEDGE_WITHIN))?;
    stream.set_read_timeout(Some(ACKNOWLEDGE_WITHIN))?;
    stream.write_all(&[header.as_bytes(), payload].concat())?;

    let (mut replies, mut line, mut outcome) = (BufReader::new(&stream), String::new(), Exchange::Unanswered);
    loop {
        match replies.read_line(&mut line) {
            Ok(_) if line.starts_with("done ") && line.ends_with('\n') => {
                return Ok(Exchange::Done(line["done ".len()..].trim().into()));
            }
            Ok(_) if line == "hold\n" => outcome = Exchange::Held,
            Ok(_) if line.ends_with('\n') => {}
            // A call that is held anyway can wait for a crew that is only slow.
            Err(_) if stream.read_timeout()? < Some(ACKNOWLEDGE_WITHIN * 2) && is_held(socket, payload) => {}
            Ok(_) | Err(_) => return Ok(outcome),
        }
        line.clear();
        stream.set_read_timeout(Some(LONGEST_WAIT)).or_log("bound a hook's wait");
    }
}

/// A socket that was deleted is back in a moment.
fn connect(socket: &Path) -> io::Result<UnixStream> {
    let (began, is_in_a_run) = (Instant::now(), std::env::var_os(SPARE_NOTE).is_some());
    loop {
        match UnixStream::connect(socket) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && is_in_a_run && began.elapsed() < ACKNOWLEDGE_WITHIN =>
            {
                thread::sleep(Duration::from_millis(20));
            }
            connected => return connected,
        }
    }
}

/// Whether this is a call that must not run. If both notes of a run are gone, that can't be ruled out.
fn is_held(socket: &Path, payload: &[u8]) -> bool {
    let spare = std::env::var_os(SPARE_NOTE).map(PathBuf::from);
    let holds = read_holds(&note_beside(socket)).or_else(|| read_holds(spare.as_ref()?));
    let Some(holds) = holds.or(spare.map(|_| Holds::Everyone)) else { return false };
    json::payload(payload).is_some_and(|payload| is_before_call(&payload) && covers(&holds, &payload))
}

fn clipped(payload: &[u8]) -> Option<Vec<u8>> {
    fn shrink(value: &mut Value) {
        match value {
            Value::String(text) => *text = clip(text, 16 * 1024),
            Value::Array(items) => {
                items.truncate(32);
                items.iter_mut().for_each(shrink);
            }
            Value::Object(fields) => fields.values_mut().for_each(shrink),
            _ => {}
        }
    }
    let mut payload = json::payload(payload)?;
    shrink(&mut payload);
    payload.as_object_mut()?.insert(json::CLIPPED.into(), true.into());
    serde_json::to_vec(&payload).ok()
}

/// Does the work of many hooks in one process. Each line in is `ID PAYLOAD`, and each line out `ID OUTPUT`.
pub fn hooks(socket: &Path) {
    thread::scope(|scope| {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            scope.spawn(move || {
                let (id, payload) = line.split_once(' ')?;
                let answer = format!("{id} {}\n", hook(socket, payload.as_bytes()).unwrap_or_default());
                io::stdout().write_all(answer.as_bytes()).ok()
            });
        }
    });
}

/// Joins standard input and output to the socket, which a mod can't open itself.
pub fn bridge(socket: &Path) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(b"bridge\n")?;
    let mut to_crew = stream.try_clone()?;
    thread::spawn(move || {
        let _ = relay(io::stdin().lock(), &mut to_crew);
        to_crew.shutdown(std::net::Shutdown::Both)
    });
    relay(BufReader::new(stream), &mut io::stdout())
}

/// Line by line, because `io::copy` may splice, and then holds the pipe's lock while it waits.
fn relay(from: impl BufRead, to: &mut impl Write) -> io::Result<()> {
    from.lines().try_for_each(|line| to.write_all((line? + "\n").as_bytes()))
}
