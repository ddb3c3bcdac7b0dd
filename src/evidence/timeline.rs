//! Puts all that bears on the evidence in the order in which it happened.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use chrono::TimeDelta;

use super::Picture;
use super::WeighedTeam;
use super::sources::{Content, DocumentVersion};
use crate::formats::report::Claim;
use crate::model::{Agent, AgentId, AgentKind, Entry, Time};

/// A file that grows again within this time was caught half-written.
const STILL_WRITING: TimeDelta = TimeDelta::seconds(1);

pub enum TimelineStep<'a> {
    /// The user gave a workflow's command.
    Command(&'a str),
    Document(&'a Path, &'a Content),
    Picture(&'a Picture),
    /// crew began to prove work on which no agent gives a verdict.
    OwnProof(&'a str),
    /// An agent was pointed to this task's brief.
    Briefed(&'a str),
    Reply(&'a AgentId, &'a Arc<Claim>),
    /// The last words of a turn of someone who has given verdicts.
    Afterword(&'a Agent, &'a str),
}

pub fn steps(team: &WeighedTeam) -> Vec<(Time, TimelineStep<'_>)> {
    let sources = &team.sources;
    let mut steps: Vec<_> =
        team.prompts.workflow_commands().iter().map(|(at, text)| (*at, TimelineStep::Command(text))).collect();
    for (path, versions) in &sources.documents {
        steps.extend(writes(team, path, versions));
    }
    steps.extend(sources.pictures.iter().map(|picture| (picture.at, TimelineStep::Picture(picture))));
    steps.extend(
        sources.proofs.values().filter(|run| run.is_own).map(|run| (run.began, TimelineStep::OwnProof(&run.subject))),
    );
    let briefed = team.agents().filter(|agent| agent.was_given_brief());
    steps.extend(briefed.filter_map(|agent| Some((agent.arrived, TimelineStep::Briefed(agent.assigned_task()?)))));
    for ((at, agent, _), claims) in &sources.reports {
        steps.extend(claims.iter().map(|claim| (*at, TimelineStep::Reply(agent, claim))));
    }
    steps.extend(team.agents().filter(|agent| agent.has_reported).flat_map(afterwords));
    steps.sort_by_key(|(at, _)| *at);
    steps
}

/// The versions of a file that were finished and said something new.
fn writes<'a>(
    team: &WeighedTeam,
    path: &'a Path,
    versions: &'a BTreeMap<Time, DocumentVersion>,
) -> Vec<(Time, TimelineStep<'a>)> {
    let mut writes = Vec::new();
    let mut previous = None;
    let mut versions = versions.iter().peekable();
    while let Some((&at, version)) = versions.next() {
        let is_unfinished = versions.peek().is_some_and(|&(&next_at, next)| {
            let texts = next.text.as_deref().zip(version.text.as_deref());
            next_at - at < STILL_WRITING
                && texts.is_some_and(|(next, this)| next.len() > this.len() && next.starts_with(this))
        });
        // Saving a report again, unchanged, is a new round only when an agent did it.
        let is_only_touched = previous == Some(&version.text)
            && !matches!(version.content, Content::Brief(_))
            && writer_of(team, path, at).is_none();
        if !is_unfinished && !is_only_touched {
            writes.push((at, TimelineStep::Document(path, &version.content)));
            previous = Some(&version.text);
        }
    }
    writes
}

fn afterwords(agent: &Agent) -> impl Iterator<Item = (Time, TimelineStep<'_>)> {
    let next_entries = agent.activity.entries().skip(1).map(|(_, next)| Some(next)).chain([None]);
    agent.activity.entries().zip(next_entries).filter_map(|((at, entry), next)| {
        let Entry::Said(text) = entry else { return None };
        let ends_turn = next.map_or_else(|| !agent.is_in_turn(), |next| !matches!(next, Entry::Call(_)));
        ends_turn.then_some((at, TimelineStep::Afterword(agent, text)))
    })
}

pub fn writer_of<'a>(team: &'a WeighedTeam, path: &Path, at: Time) -> Option<&'a Agent> {
    team.author_of(team.changes.file(path).unwrap_or(&Default::default()), at)
}

/// When an agent was last given something new to do, as of `at`.
pub fn last_prompted(agent: &Agent, at: Time) -> Option<Time> {
    // A teammate's turn can begin with a mere protocol frame. A subagent's never does.
    let turn_began = if agent.kind == AgentKind::Subagent { agent.turns.began_before(at) } else { None };
    agent.prompts.range(..=at).next_back().copied().max(turn_began)
}
