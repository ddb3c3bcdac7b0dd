//! Finds an agent that is going round in circles.

use super::sameness::{Noise, say_the_same};
use super::{LONGEST_LABEL, PATIENCE, is_about, last_answer};
use crate::base::text::clip_words;
use crate::evidence::WeighedTeam;
use crate::model::{
    Agent, Ask, CallResult, CallStatus, Cause, Entry, FileChange, Rule, Snag, SnagKind, Time, ToolCall,
};
use crate::policy::rules::has_crew_role;

/// The most calls in one round of a loop.
const LONGEST_ROUND: usize = 6;
/// In a team, somebody is always changing something. That excuses only this many times the usual repeats.
const DESPITE_CHANGES: usize = 3;

/// A call that has returned.
#[derive(Debug, Clone, Copy)]
struct ReturnedCall<'a> {
    at: Time,
    what: &'a ToolCall,
    input: Option<&'a str>,
    result: &'a CallResult,
}

impl ReturnedCall<'_> {
    fn is_same_call(&self, other: &Self) -> bool {
        self.input == other.input && self.what == other.what
    }

    fn has_same_result(&self, other: &Self) -> bool {
        let (one, other) = (self.result, other.result);
        match one.status {
            status if status != other.status => false,
            status if status.is_failure() => say_the_same(&one.output, &other.output, Noise::TimesAndIds),
            // A command that succeeds with a new id, date or size has done something new.
            _ => one.digest == other.digest && say_the_same(&one.output, &other.output, Noise::Durations),
        }
    }

    fn is_edit(&self) -> bool {
        self.what.edits() && self.result.status == CallStatus::Ok
    }

    fn in_words(&self) -> String {
        match self.what.command() {
            Some(command) => format!("$ {command}"),
            None => format!("{} {}", self.what.tool, self.what.subject),
        }
    }
}

/// The loop that an agent is in, if it has gone round `repeats` times since the user last answered for one.
pub fn loop_of(team: &WeighedTeam, agent: &Agent, repeats: u32) -> Option<Snag> {
    if repeats == 0 || !agent.is_in_turn() {
        return None;
    }
    let repeats = repeats.max(2) as usize;
    let turn_began = agent.turns.last_ending();
    let found = find(team, agent, turn_began, repeats)?;
    // That rule asks about much the same, and the user is not to be asked twice.
    let is_strikeout = |ask: &Ask| matches!(ask, Ask::Rule { rule: Rule::ThreeStrikes, .. });
    if team.queue().iter().any(|open| open.agent == agent.id && is_strikeout(&open.ask)) {
        return None;
    }
    let is_loop = |ask: &Ask| matches!(ask, Ask::Stuck(snag) if snag.kind == SnagKind::Loop);
    let Some(answered) = last_answer(team, &agent.id, |ask| is_loop(ask) || is_strikeout(ask)) else {
        return Some(found);
    };
    let patience = if answered.let_be && is_about(answered.ask, &found) { PATIENCE as usize } else { 1 };
    find(team, agent, turn_began.max(Some(answered.at)), repeats * patience)
}

fn find(team: &WeighedTeam, agent: &Agent, since: Option<Time>, repeats: usize) -> Option<Snag> {
    // Every working agent is looked at after every event, and nearly always its last few calls show that all is well.
    let newest: Vec<ReturnedCall> = steps_since(agent, since).take(2 * LONGEST_ROUND).collect();
    let has_repeat = (0..newest.len().min(LONGEST_ROUND)).any(|place| returns_of(&newest, place).len() > 1);
    let steps = if has_repeat { since_new_edit(steps_since(agent, since).collect()) } else { Vec::new() };
    let last_change = team.changes.recent().next().map(|(at, ..)| at);
    let unchanged = &steps[..steps.partition_point(|step| Some(step.at) > last_change)];
    let stubborn = || {
        let round = repetition(&steps, repeats * DESPITE_CHANGES)?;
        let mut changes = team.changes.recent().take_while(|(at, ..)| *at >= round.since);
        let does_work = changes.any(|(.., change)| is_by(change, agent));
        (round.repeated.result.status.is_failure() || !does_work).then_some(round)
    };
    match repetition(unchanged, repeats).or_else(stubborn) {
        Some(round) => Some(round.snag(agent)),
        None => edit_made_and_unmade(team, agent, since, repeats),
    }
}

/// Newest first, and back to the last prompt.
fn steps_since(agent: &Agent, since: Option<Time>) -> impl Iterator<Item = ReturnedCall<'_>> {
    let entries = agent.activity.entries().rev();
    let unprompted = entries.take_while(move |(at, entry)| Some(*at) > since && !matches!(entry, Entry::Prompt(_)));
    unprompted.filter_map(|(at, entry)| {
        let Entry::Call(call) = entry else { return None };
        // Several agents are often started with the very same words.
        let what = call.what.as_ref().filter(|what| !what.delegates())?;
        Some(ReturnedCall { at, what, input: call.input.as_deref(), result: call.result.as_ref()? })
    })
}

/// Leaves out the last edit that was not made before, and all that is older.
fn since_new_edit(mut steps: Vec<ReturnedCall>) -> Vec<ReturnedCall> {
    let is_new_edit =
        |step: &ReturnedCall| step.is_edit() && steps.iter().filter(|other| step.is_same_call(other)).count() == 1;
    steps.truncate(steps.iter().position(is_new_edit).unwrap_or(steps.len()));
    steps
}

struct Cycle<'a> {
    repeated: ReturnedCall<'a>,
    /// The other calls that come round with it.
    others: Vec<ReturnedCall<'a>>,
    times: usize,
    since: Time,
}

/// A call that keeps coming back with one result. Between its returns there may be other such calls or, if it fails,
/// anything at all, but no call whose answer changes: that is polling.
fn repetition<'a>(steps: &[ReturnedCall<'a>], repeats: usize) -> Option<Cycle<'a>> {
    for (newest, repeated) in steps.iter().enumerate().take(LONGEST_ROUND) {
        let places = returns_of(steps, newest);
        let Some(counted) = places.get(..repeats) else { continue };
        // It has got on once it has gone longer without the call than it ever did in the loop.
        if counted.windows(2).all(|pair| pair[1] - pair[0] <= newest) {
            continue;
        }
        let span = &steps[..=counted[repeats - 1]];
        let twins =
            |step: &ReturnedCall<'a>| span.iter().filter(|other| step.is_same_call(other)).copied().collect::<Vec<_>>();
        if span.iter().any(|step| twins(step).iter().any(|twin| !step.has_same_result(twin))) {
            continue;
        }
        let is_cycle = span.iter().all(|step| twins(step).len() > 1);
        if is_cycle || repeated.result.status.is_failure() {
            let mut others = if is_cycle { span[newest + 1..counted[1]].to_vec() } else { Vec::new() };
            others.reverse();
            let since = steps[places[places.len() - 1]].at;
            return Some(Cycle { repeated: *repeated, others, times: places.len(), since });
        }
    }
    None
}

/// The places from `newest` back at which its call gave the same result, each within a round of the last.
fn returns_of(steps: &[ReturnedCall], newest: usize) -> Vec<usize> {
    let (mut places, mut last) = (vec![newest], newest);
    for (place, step) in steps.iter().enumerate().skip(newest + 1) {
        let is_same_call = step.is_same_call(&steps[newest]);
        if place - last > LONGEST_ROUND || (is_same_call && !step.has_same_result(&steps[newest])) {
            break;
        }
        if is_same_call {
            places.push(place);
            last = place;
        }
    }
    places
}

impl Cycle<'_> {
    fn snag(&self, agent: &Agent) -> Snag {
        let Self { repeated, others, times, since } = self;
        let calls: Vec<String> = others.iter().chain([repeated]).map(ReturnedCall::in_words).collect();
        let label = clip_words(repeated.in_words().trim_start_matches("$ "), LONGEST_LABEL);
        let summary = match others.len() {
            0 => format!("is in a loop: `{label}` gave the same result {times} times"),
            more => format!("is in a loop: the same {} calls, with `{label}`, {times} times", more + 1),
        };
        Snag {
            kind: SnagKind::Loop,
            // Whichever call of a round came last, it is the same loop.
            scope: calls.iter().min().cloned().unwrap_or_default(),
            summary,
            detail: format!("{}\n{}", calls.join("\n"), repeated.result.output),
            since: *since,
            holds: has_crew_role(agent),
        }
    }
}

fn is_by(change: &FileChange, agent: &Agent) -> bool {
    match &change.cause {
        Some(Cause::Agent(author)) => *author == agent.id,
        Some(Cause::Unclear(authors)) => authors.contains(&agent.id),
        _ => false,
    }
}

/// Whether the file that it changed last only ever goes back and forth between two versions.
fn edit_made_and_unmade(team: &WeighedTeam, agent: &Agent, since: Option<Time>, repeats: usize) -> Option<Snag> {
    let later = || team.changes.recent().take_while(|(at, ..)| Some(*at) > since);
    let (last, path, newest) = later().find(|(.., change)| is_by(change, agent))?;
    let is_swing = |change: &FileChange| {
        let versions = [&newest.before, &newest.after];
        is_by(change, agent) && versions.contains(&&change.before) && versions.contains(&&change.after)
    };
    let swings = later().filter(|(_, other, _)| *other == path).take_while(|(.., change)| is_swing(change));
    let swings: Vec<Time> = swings.map(|(at, ..)| at).collect();
    // Unmaking an edit once or twice is how a test is seen to fail.
    let times = swings.len() / 2;
    if times < repeats.max(4) - 1 {
        return None;
    }
    let entries_since = agent.activity.entries().rev().take_while(|(at, _)| *at > last);
    if entries_since.filter(|(_, entry)| matches!(entry, Entry::Call(_))).count() > LONGEST_ROUND {
        return None;
    }
    let file = team.show_path(path).to_string();
    Some(Snag {
        kind: SnagKind::Loop,
        summary: format!("is in a loop: it has made and unmade one edit to {file} {times} times"),
        detail: team.changes.file(path)?.edits().last().map(|edit| edit.patch.clone()).unwrap_or_default(),
        scope: file,
        since: *swings.last()?,
        holds: has_crew_role(agent),
    })
}
