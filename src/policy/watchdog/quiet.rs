//! Finds a call or a model that gives no sign of life.

use super::{LONGEST_LABEL, PATIENCE, Survey, WatchdogSettings, is_about, last_answer, seconds};
use crate::base::text::{clip_words, elapsed};
use crate::evidence::WeighedTeam;
use crate::model::{Agent, Snag, SnagKind, Time};

/// `freed` is when the agent last stopped waiting for crew or the user. That wait was no fault of its own.
pub fn look(
    team: &WeighedTeam,
    agent: &Agent,
    settings: &WatchdogSettings,
    (freed, now): (Option<Time>, Time),
    survey: &mut Survey,
) {
    let Some((kind, limit)) = what_it_waits_for(team, agent, settings) else { return };
    let Some(limit) = seconds(limit) else { return };
    let since = agent.last_heard().max(freed.unwrap_or_default());
    if !survey.has_come(since + limit, now) {
        return;
    }
    let snag = describe(agent, kind, since, &elapsed(now - since));
    if let Some(answered) = last_answer(team, &agent.id, |ask| is_about(ask, &snag)) {
        let patience = if answered.let_be { PATIENCE as i32 } else { 1 };
        if !survey.has_come(answered.at + limit * patience, now) {
            return;
        }
    }
    survey.snags.push((agent.id.clone(), snag));
}

fn what_it_waits_for(team: &WeighedTeam, agent: &Agent, settings: &WatchdogSettings) -> Option<(SnagKind, u32)> {
    let hang = Some((SnagKind::Hang, settings.quiet_command_seconds));
    if !agent.is_in_turn() {
        // Beside a user who is there, the lead often leaves a server running, and nobody waits for that.
        let is_waited_for = !agent.id.is_lead() || !team.is_attached();
        return hang.filter(|_| is_waited_for && !agent.running_commands().is_empty());
    }
    if agent.running_calls().next().is_none() {
        return Some((SnagKind::Silence, settings.quiet_model_seconds));
    }
    // An agent that it waits for is watched in its own right.
    hang.filter(|_| agent.running_calls().any(|(.., call)| !call.delegates()))
}

fn describe(agent: &Agent, kind: SnagKind, since: Time, long: &str) -> Snag {
    let label = |text: &str| clip_words(text, LONGEST_LABEL);
    let other_call = agent.running_calls().find(|(.., call)| !call.delegates());
    let (scope, summary, detail) = match (agent.running_commands().first(), other_call) {
        (Some((_, id, command)), _) => (
            id.to_string(),
            format!("has had no output from `{}` for {long}", label(command)),
            format!("$ {command}\n{}", agent.output().map_or("", |(_, text)| text)),
        ),
        (None, Some((_, id, call))) => (
            id.to_string(),
            format!("has had no answer from {} for {long}", label(&call.tool)),
            format!("{} {}", call.tool, call.subject),
        ),
        (None, None) => (
            since.to_rfc3339(),
            format!("has had no answer from the model for {long}"),
            agent.retrying().map(|attempt| format!("Claude Code is retrying, {attempt}.")).unwrap_or_default(),
        ),
    };
    Snag { kind, scope, summary, detail, since, holds: false }
}
