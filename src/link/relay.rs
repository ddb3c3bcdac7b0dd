//! The two small programs that Claude Code runs: `crew hook`, and the bridge's relay.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::{HOOK_TIMEOUT, LARGEST_PAYLOAD};
use crate::claude::hooks::refuse;
use crate::claude::json;
use crate::text::clip;

/// An agent waits no longer than this for a crew that is stuck.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(2);
/// Claude Code lets a call through when its hook times out, so the hook gives up first.
const LONGEST_WAIT: Duration = HOOK_TIMEOUT.saturating_sub(Duration::from_secs(600));

/// Relays one hook, and returns what to print.
pub fn hook(socket: &Path, mut input: impl Read) -> Option<String> {
    let mut payload = Vec::new();
    input.read_to_end(&mut payload).ok()?;
    if payload.len() > LARGEST_PAYLOAD {
        payload = clipped(&payload)?;
    }
    let claude = std::env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok());
    let header = format!("hook {} {}\n", claude.unwrap_or_else(std::os::unix::process::parent_id), payload.len());

    let mut stream = UnixStream::connect(socket).ok()?;
    stream.set_write_timeout(Some(ACKNOWLEDGE_WITHIN)).ok()?;
    stream.set_read_timeout(Some(ACKNOWLEDGE_WITHIN)).ok()?;
    stream.write_all(&[header.as_bytes(), &payload].concat()).ok()?;

    let (mut replies, mut line, mut held) = (BufReader::new(&stream), String::new(), false);
    while replies.read_line(&mut line).is_ok() && line.ends_with('\n') {
        if let Some(output) = line.strip_prefix("done ") {
            return Some(output.trim().to_owned()).filter(|output| !output.is_empty());
        }
        held |= line == "hold\n";
        line.clear();
        let _ = stream.set_read_timeout(Some(LONGEST_WAIT));
    }
    held.then(|| {
        refuse("crew was holding this call for the user, and could not get their word. It did not run.").to_string()
    })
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

/// Joins standard input and output to the socket, which a mod can't open itself.
pub fn bridge(socket: &Path) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(b"bridge\n")?;
    let mut to_crew = stream.try_clone()?;
    std::thread::spawn(move || {
        let _ = relay(io::stdin().lock(), &mut to_crew);
        to_crew.shutdown(std::net::Shutdown::Both)
    });
    relay(BufReader::new(stream), &mut io::stdout())
}

/// Line by line, because `io::copy` may splice, and then holds the pipe's lock while it waits.
fn relay(from: impl BufRead, to: &mut impl Write) -> io::Result<()> {
    from.lines().try_for_each(|line| to.write_all((line? + "\n").as_bytes()))
}
