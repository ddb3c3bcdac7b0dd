//! The tags in which Claude Code wraps what it puts into an agent's input.

use crate::base::text::clip;
use crate::claude::Aliases;
use crate::model::{AgentId, Fact};

/// The sender and text of each `<teammate-message>`.
pub fn teammate_messages(text: &str) -> Vec<(&str, String)> {
    let wrapped = text.split("<teammate-message teammate_id=\"").skip(1).filter_map(|rest| {
        let (sender, rest) = rest.split_once('"')?;
        let (body, _) = rest.split_once(">\n")?.1.rsplit_once("</teammate-message>")?;
        // Claude Code defuses the wrapper's own tags in a message, and leaves all else as it was sent.
        Some((
            sender,
            body.trim()
                .replace("<\\teammate-message", "<teammate-message")
                .replace("<\\/teammate-message", "</teammate-message"),
        ))
    });
    wrapped.collect()
}

pub fn tag<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0.trim())
}

/// Whether a prompt is Claude Code's own, by its tag.
pub fn is_wrapped(prompt: &str) -> bool {
    ["<task-notification", "<agent-message", "<teammate-message"].iter().any(|tag| prompt.starts_with(tag))
}

/// The hand-backs in an agent's input that auto mode warns against. A report's own lines are indented, so none can
/// pass for the tag.
pub fn flagged_reports(text: &str, aliases: &Aliases) -> Vec<Fact> {
    let flagged = text.lines().zip(text.lines().skip(1)).filter_map(|(line, next)| {
        let (sender, _) = line.strip_prefix("<agent-message from=\"")?.split_once('"')?;
        let is_warning = next.trim_start().starts_with("SECURITY WARNING: auto mode");
        is_warning.then(|| report_flagged(aliases.resolve(sender), next))
    });
    flagged.collect()
}

pub fn report_flagged(agent: AgentId, warning: &str) -> Fact {
    let reason = warning.split_once("Reason: ").map_or(warning, |(_, reason)| reason);
    let reason = reason.split(" The report follows").next().unwrap_or(reason);
    Fact::ReportFlagged { agent, reason: clip(reason.trim(), 1024) }
}

/// A slash command as the user typed it.
pub fn command(text: &str) -> Option<String> {
    let name = tag(text, "command-name").filter(|_| text.starts_with("<command-"))?;
    Some(format!("{name} {}", tag(text, "command-args").unwrap_or_default()).trim().into())
}

/// The start of a new request, if `prompt` is a workflow's command with something to do.
pub fn new_request(prompt: &str) -> Option<Fact> {
    const GOES_ON: [&str; 10] = ["setup", "login", "on", "off", "plan", "build", "verify", "ship", "retro", "resume"];
    let (command, request) = prompt.trim().strip_prefix('/')?.split_once(char::is_whitespace)?;
    let is_workflow = matches!(command.rsplit(':').next(), Some("team" | "squad" | "software-team"));
    let request = request.trim();
    (is_workflow && !GOES_ON.contains(&request)).then(|| Fact::Requested { text: clip(request, 8 * 1024) })
}

/// What the lead wrote to a subagent that it resumed.
pub fn from_coordinator(text: &str) -> Option<&str> {
    let (_, rest) =
        text.split_once(":\n").filter(|(opening, _)| opening.starts_with("The coordinator sent a message"))?;
    Some(rest.rsplit_once("\n\nAddress this").map_or(rest, |(message, _)| message).trim())
}
