//! Whether the project's tree holds what a verdict's author checked, wherever that was.

use std::path::Path;

use super::WeighedTeam;
use super::code::{ChangedByAgent, CodeFile};
use super::{Judgement, Verdict};
use crate::model::Time;

/// A working tree at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Sight<'a> {
    pub root: &'a Path,
    pub at: Time,
}

/// `sights` are what the author had before it, the first when the check began.
pub fn judge<'a>(
    team: &'a WeighedTeam,
    verdict: &Verdict,
    covered: &[&CodeFile<'a>],
    sights: &[Sight],
    since: Time,
) -> Judgement {
    // Prose matters only to a task that has nothing else.
    let is_all_prose = covered.iter().all(|file| file.is_prose())
        && !covered.is_empty()
        && covered.iter().any(|file| file.changed_between(since, verdict.at));
    let files: Vec<&CodeFile> = covered.iter().copied().filter(|file| is_all_prose || !file.is_prose()).collect();
    let objection = files
        .iter()
        .find_map(|file| difference(team, file, sights, verdict.at))
        .or_else(|| stranded(team, verdict, &files, since))
        .or_else(|| left_out_of_commit(team, verdict, &files));
    match (objection, team.changes.followed_since(), sights.first()) {
        (Some(objection), ..) => Judgement::Fails(objection),
        _ if verdict.blind_spot.is_some() => Judgement::Unknown("crew may have missed a change"),
        (None, Some(followed), Some(first)) if followed <= first.at => Judgement::Holds,
        _ => Judgement::Unknown("crew was not following a git working tree"),
    }
}

fn difference(team: &WeighedTeam, file: &CodeFile, sights: &[Sight], ended: Time) -> Option<String> {
    let main = team.main_tree()?;
    for sight in sights.iter().filter(|sight| file.root == main || file.root == sight.root) {
        if sight.root == main {
            let Some(at) = file.changed_since(sight.at) else { continue };
            let when = if at <= ended { "during" } else { "after" };
            return Some(format!("{} changed {when} the check", team.show_path(file.path)));
        }
        if team.changes.held(sight.root, file.below_root(), sight.at)
            != team.changes.held(main, file.below_root(), Time::MAX_UTC)
        {
            let place = sight.root.file_name().unwrap_or_default().display();
            return Some(format!("it was checked in {place}, where {} was not as it is in the project", file.relative));
        }
    }
    None
}

/// Work that was done in a worktree, of which the project has nothing.
fn stranded<'a>(team: &'a WeighedTeam, verdict: &Verdict, files: &[&CodeFile<'a>], since: Time) -> Option<String> {
    let main = team.main_tree()?;
    let has_arrived = |file: &CodeFile| {
        team.changes.held(main, file.below_root(), since) != team.changes.held(main, file.below_root(), Time::MAX_UTC)
    };
    let is_work = |file: &CodeFile<'a>| {
        team.agents().any(|agent| !agent.is_checker() && file.hand_of(team, agent, verdict.at) == ChangedByAgent::Yes)
    };
    let file = files.iter().find(|file| {
        file.root != main && file.changed_between(since, Time::MAX_UTC) && !has_arrived(file) && is_work(file)
    })?;
    Some(format!("{} never reached the project", team.show_path(file.path)))
}

fn left_out_of_commit(team: &WeighedTeam, verdict: &Verdict, files: &[&CodeFile]) -> Option<String> {
    let (_, (taken, left_out)) = team.sources.commit.timed().filter(|(at, _)| *at > verdict.at)?;
    let among = |paths: &[std::path::PathBuf]| files.iter().find(|file| paths.iter().any(|path| path == file.path));
    let missing = among(taken).and(among(left_out))?;
    Some(format!("a later commit leaves out {}", missing.relative))
}
