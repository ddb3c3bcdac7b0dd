//! Who made a change. It is an agent's only if one of its calls accounts for it, and nothing else does.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::TimeDelta;

use super::reflog::Arrivals;
use super::tree::changed_at;
use super::writers::{PlacedCommand, SeenWrite, WriteAccount, WriteScope, WritingCall};
use crate::model::{CLOCK_SLACK, CallId, Cause, Event, Fact, FileChange, Time, Version};

/// Writes that follow each other more closely than this are one.
const ONE_WRITE_WITHIN: TimeDelta = TimeDelta::milliseconds(25);

#[derive(Default)]
pub struct Attribution {
    /// The files that running commands name. One that is written more often than it is named has a second writer.
    tallies: HashMap<(CallId, PathBuf), WriteTally>,
}

#[derive(Default)]
struct WriteTally {
    writes: usize,
    last: Time,
    has_second_writer: bool,
    /// The changes that have been put down to the command so far.
    credited: Vec<Event>,
}

impl Attribution {
    pub fn forget_all_but(&mut self, calls: &[WritingCall]) {
        self.tallies.retain(|(id, _), _| calls.iter().any(|call| call.id == *id));
    }

    /// The files whose writes are being counted.
    pub fn tallied(&self) -> Vec<PathBuf> {
        self.tallies.keys().map(|(_, file)| file.clone()).collect()
    }

    /// Notes that a file may have been written. Returns again, in doubt now, the earlier changes that this calls into question.
    pub fn count_write(&mut self, file: &Path, calls: &[WritingCall]) -> Vec<Event> {
        let mut corrections = Vec::new();
        for call in calls {
            let Some(named) = call.command().and_then(|command| command.writes_of(file)) else { continue };
            // A file is empty for a moment when it is written anew.
            let Some(found) = file.symlink_metadata().ok().filter(|found| found.len() > 0) else { continue };
            let (tally, at) = (self.tallies.entry((call.id.clone(), file.into())).or_default(), changed_at(&found));
            tally.writes += usize::from(at - tally.last > ONE_WRITE_WITHIN && at >= call.began - CLOCK_SLACK);
            tally.last = at;
            tally.has_second_writer = tally.writes > named;
            if tally.has_second_writer {
                for mut event in tally.credited.drain(..) {
                    if let Fact::Changed { change, .. } = &mut event.fact {
                        change.cause = Some(Cause::Unclear(vec![call.agent.clone()]));
                    }
                    corrections.push(event);
                }
            }
        }
        corrections
    }

    pub fn remember(&mut self, file: &Path, event: &Event, calls: &[WritingCall]) {
        let Fact::Changed { change: FileChange { cause: Some(Cause::Agent(agent)), .. }, .. } = &event.fact else {
            return;
        };
        for call in calls.iter().filter(|call| call.agent == *agent) {
            if let Some(tally) = self.tallies.get_mut(&(call.id.clone(), file.into())) {
                tally.credited.push(event.clone());
            }
        }
    }

    /// The change with its cause. It is two where a command threw work away and then had git bring other work.
    pub fn explain(&self, seen: &SeenWrite, calls: &[WritingCall], arrivals: &Arrivals) -> Vec<FileChange> {
        let with_cause = |cause| FileChange { cause: Some(cause), ..seen.change.clone() };
        let accounts: Vec<(&WritingCall, WriteAccount)> =
            calls.iter().filter_map(|call| Some((call, account_of(call, seen)?))).collect();
        let authors: Vec<&WritingCall> = accounts.iter().map(|(call, _)| *call).collect();
        let has_written = accounts.iter().any(|(_, account)| *account != WriteAccount::Reverted);

        if let Some(committed) = arrivals.files.get(seen.file) {
            return if has_written { vec![in_doubt(seen, &authors)] } else { brought_by_git(seen, calls, committed) };
        }
        if let Some((call, account)) = accounts.first() {
            let tally = self.tallies.get(&(call.id.clone(), seen.file.into()));
            let mixes_in_others = |command: &PlacedCommand| {
                command.footprint.pops_stash || (command.footprint.merges && !arrivals.is_whole)
            };
            let is_mixed = match account {
                WriteAccount::Reverted => call.command().is_some_and(mixes_in_others) && !(seen.is_as_committed)(),
                WriteAccount::Wrote | WriteAccount::Brought(_) => call.command().is_some_and(mixes_in_others),
            };
            let is_alone = authors.iter().all(|other| other.agent == call.agent)
                && tally.is_none_or(|tally| !tally.has_second_writer);
            if is_alone && !is_mixed {
                let source = if let WriteAccount::Brought(source) = account { Some(source.clone()) } else { None };
                return vec![FileChange {
                    task: call.task.clone(),
                    source,
                    ..with_cause(Cause::Agent(call.agent.clone()))
                }];
            }
            if has_written || !is_alone {
                return vec![in_doubt(seen, &authors)];
            }
        }
        if let Some(call) = calls.iter().find(|call| call.command().is_some_and(|command| command.footprint.pops_stash))
        {
            return vec![with_cause(Cause::Unstashed(call.agent.clone()))];
        }
        let suspects: Vec<&WritingCall> =
            calls.iter().filter(|call| !matches!(call.scope, WriteScope::File(_))).collect();
        let commands: Vec<&WritingCall> = suspects.iter().copied().filter(|call| call.command().is_some()).collect();
        match (&commands[..], &suspects[..]) {
            (_, []) => vec![with_cause(Cause::Outside)],
            ([], _) => vec![in_doubt(seen, &suspects)],
            _ => vec![in_doubt(seen, &commands)],
        }
    }
}

fn account_of(call: &WritingCall, seen: &SeenWrite) -> Option<WriteAccount> {
    match &call.scope {
        WriteScope::File(file) => (file == seen.file).then_some(WriteAccount::Wrote),
        WriteScope::Command(command) => command.accounts_for(seen, call.began - CLOCK_SLACK),
        WriteScope::Unknown => None,
    }
}

fn in_doubt(seen: &SeenWrite, suspects: &[&WritingCall]) -> FileChange {
    let mut agents: Vec<_> = suspects.iter().map(|call| call.agent.clone()).collect();
    agents.sort();
    agents.dedup();
    let task = suspects.first().filter(|_| agents.len() == 1).and_then(|call| call.task.clone());
    FileChange { cause: Some(Cause::Unclear(agents)), task, ..seen.change.clone() }
}

/// For a file that differs between the commit that was checked out and the one that is.
fn brought_by_git(seen: &SeenWrite, calls: &[WritingCall], [old, new]: &[Option<Version>; 2]) -> Vec<FileChange> {
    let by_git = FileChange { cause: Some(Cause::Git), ..seen.change.clone() };
    let discards = |command: &PlacedCommand| command.reverts(seen.file) && !command.footprint.pops_stash;
    match calls.iter().find(|call| call.command().is_some_and(discards)) {
        None => vec![by_git],
        Some(_) if is_same_to_git(&by_git.before, old) => vec![by_git],
        Some(call) if is_same_to_git(&by_git.after, new) => {
            let cause = Some(Cause::Agent(call.agent.clone()));
            let discarded = FileChange { after: old.clone(), cause, task: call.task.clone(), ..seen.change.clone() };
            vec![discarded, FileChange { before: old.clone(), ..by_git }]
        }
        // Git converts this file on the way out, so nothing tells whether it held uncommitted work.
        Some(call) => vec![in_doubt(seen, &[call])],
    }
}

pub fn is_same_to_git(one: &Option<Version>, other: &Option<Version>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is_same_to_git(other),
        _ => one == other,
    }
}
