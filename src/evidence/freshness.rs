//! The second question about a verdict: whether the project still holds the snapshot that it is about.

use super::code::CodeFile;
use super::verdict::CheckedSnapshot;
use super::work::Shares;
use super::{Evidence, Goal, Judgement, Stale, Unseen, Verdict, WeighedTeam};
use crate::formats::report::Outcome;
use crate::model::{Cause, FileChange, Time};

const UNCOVERED_NAMED: usize = 5;

/// The names of the files that are no task's, and have changed since the latest goal's last check.
pub type Uncovered = imbl::OrdSet<String>;

/// The project as it is now, beside the verdicts as they were given.
pub struct Freshness<'a> {
    pub team: &'a WeighedTeam,
    pub evidence: &'a Evidence,
    pub shares: &'a Shares,
}

impl<'a> Freshness<'a> {
    pub fn judge(&self, verdict: &Verdict, uncovered: &Uncovered) -> Judgement<Stale> {
        let goal = &self.evidence.goals[verdict.goal - 1];
        let is_last_word = goal.latest(&verdict.subject).is_some_and(|latest| latest.round == verdict.round);
        let mut files = self.shares.covered(verdict.goal, &verdict.subject, Time::MAX_UTC);
        files.retain(|file| verdict.is_about_prose || !file.is_prose);

        let is_built_on = |file| is_last_word && verdict.outcome() == Outcome::Pass && self.is_built_on(verdict, file);
        let stale = (files.iter().find_map(|file| self.difference(verdict, file).filter(|_| !is_built_on(file))))
            .or_else(|| self.never_merged(verdict, goal, &files))
            .or_else(|| self.left_out_of_commit(verdict, &files))
            .or_else(|| name_uncovered(uncovered).filter(|_| is_last_word && goal.number == self.evidence.goals.len()));
        match stale {
            Some(stale) => Judgement::Fails(stale),
            None if verdict.blind_spot.is_some() => Judgement::Unknown(Unseen::MissedChange),
            None if self.team.changes.followed_since().is_some_and(|since| since <= verdict.check_began()) => {
                Judgement::Holds
            }
            None => Judgement::Unknown(Unseen::NoWorkingTree),
        }
    }

    /// The goals and subjects whose verdicts speak for a file.
    pub fn covering(&self, name: &str) -> impl Iterator<Item = (&'a Goal, &'a str)> + use<'a> {
        let goals = &self.evidence.goals;
        let tasks = self.shares.tasks_of(name).map(|(goal, task)| (&goals[goal - 1], task.as_str()));
        tasks.chain(goals.iter().flat_map(|goal| goal.covering_all.iter().map(move |subject| (goal, subject.as_str()))))
    }

    pub fn is_uncovered(&self, name: &str) -> bool {
        let Some((goal, last)) = self.evidence.current().and_then(|goal| Some((goal, goal.last_pass()?))) else {
            return false;
        };
        let is_new = |file: &CodeFile| {
            file.worktree.is_none() && !file.is_prose && file.changed_since(self.team, last.check_began()).is_some()
        };
        self.shares.is_unowned(goal.number, name)
            && self.shares.code.named(name).any(is_new)
            && !self.was_merged_and_proved(last, name)
    }

    fn difference(&self, verdict: &Verdict, file: &CodeFile) -> Option<Stale> {
        let stale = verdict.snapshots.iter().find_map(|snapshot| self.difference_from(snapshot, file, verdict.at))?;
        (!self.was_merged_and_proved(verdict, &file.name)).then_some(stale)
    }

    fn difference_from(&self, snapshot: &CheckedSnapshot, file: &CodeFile, ended: Time) -> Option<Stale> {
        let (team, main) = (self.team, self.team.main_tree()?);
        if file.worktree.as_ref().is_some_and(|worktree| *worktree != snapshot.root) {
            return None;
        }
        if snapshot.root == main {
            let (at, file) = (file.changed_since(team, snapshot.at)?, team.show_path(&file.path));
            return Some(if at <= ended {
                Stale::ChangedDuringCheck { file }
            } else {
                Stale::ChangedAfterCheck { file }
            });
        }
        let path = file.below_root(team);
        let tree = snapshot.root.file_name().unwrap_or_default().display().to_string();
        (team.changes.held(&snapshot.root, path, snapshot.at) != team.changes.held(main, path, Time::MAX_UTC))
            .then(|| Stale::CheckedElsewhere { tree, file: file.name.clone() })
    }

    /// Whether crew has proved the file as it is, and nobody wrote in it between the check and that proof. Merging the
    /// work, with whatever else the project had in that file, is not writing.
    fn was_merged_and_proved(&self, verdict: &Verdict, name: &str) -> bool {
        let Some(proved) = verdict.proving.as_ref().and_then(|proving| proving.last_proved) else { return false };
        let (team, checked, proved) = (self.team, verdict.check_began(), proved.max(verdict.at));
        let copies = || self.shares.code.named(name);
        let was_in_a_worktree = |change: &FileChange| {
            copies()
                .any(|copy| copy.worktree.is_some() && copy.history(team).version_at(checked) == Some(&change.after))
        };
        copies().all(|copy| {
            let mut changes = copy.history(team).on_disk.range(checked..proved).map(|(_, change)| change);
            let is_gits = |change: &FileChange| change.cause == Some(Cause::Git);
            if copy.worktree.is_some() {
                // Removing the worktree deletes its files.
                changes.all(|change| is_gits(change) || change.after.is_none())
            } else {
                changes.all(|change| is_gits(change) || was_in_a_worktree(change))
                    && copy.changed_since(team, proved).is_none()
            }
        })
    }

    /// Whether a later task or goal has changed the file, and has a pass of it as it is now.
    fn is_built_on(&self, verdict: &Verdict, file: &CodeFile) -> bool {
        let later_goals = &self.evidence.goals[verdict.goal..];
        let goal_ended = later_goals.first().map_or(Time::MAX_UTC, |next| next.work_began).max(verdict.at);
        let mut changes = file.history(self.team).on_disk.range(verdict.check_began()..goal_ended);
        if changes.any(|(_, change)| change.task.as_ref() == Some(&verdict.subject)) {
            return false;
        }
        let is_other_work = |(goal, subject): &(&Goal, &str)| {
            goal.number > verdict.goal || (goal.number == verdict.goal && goal.briefs.contains_key(*subject))
        };
        let covering =
            self.covering(&file.name).filter(is_other_work).filter_map(|(goal, subject)| goal.latest(subject));
        let unowned_in = later_goals.iter().filter(|goal| self.shares.is_unowned(goal.number, &file.name));
        covering.chain(unowned_in.filter_map(Goal::last_pass)).any(|later| {
            later.at > verdict.at && later.vouches_for_its_snapshot() && self.difference(later, file).is_none()
        })
    }

    /// Work that a developer did in a worktree, of which the project has nothing.
    fn never_merged(&self, verdict: &Verdict, goal: &Goal, files: &[&CodeFile]) -> Option<Stale> {
        let (team, main, since) = (self.team, self.team.main_tree()?, goal.work_began);
        let has_arrived = |file: &CodeFile| {
            let path = file.below_root(team);
            team.changes.held(main, path, since) != team.changes.held(main, path, Time::MAX_UTC)
        };
        let is_work = |file: &CodeFile| {
            let history = file.history(team);
            let mut authors = history.on_disk.range(..=verdict.at).filter_map(|(&at, _)| team.author_of(history, at));
            authors.any(|author| !author.is_checker())
        };
        let file = files.iter().find(|file| {
            file.worktree.is_some()
                && file.changed_between(team, since, verdict.at.max(since))
                && !has_arrived(file)
                && is_work(file)
        })?;
        Some(Stale::NeverMerged { file: team.show_path(&file.path) })
    }

    fn left_out_of_commit(&self, verdict: &Verdict, files: &[&CodeFile]) -> Option<Stale> {
        let (committed, (taken, left_out)) = self.team.sources.commit.timed().filter(|(at, _)| *at > verdict.at)?;
        // What a file has gained since is no part of what the commit could have taken.
        let is_left_out = |file: &&&CodeFile| {
            left_out.contains(&file.path) && !file.changed_between(self.team, committed, Time::MAX_UTC)
        };
        let missing = files.iter().find(is_left_out).filter(|_| files.iter().any(|file| taken.contains(&file.path)))?;
        Some(Stale::LeftOutOfCommit { file: missing.name.clone() })
    }
}

pub fn name_uncovered(uncovered: &Uncovered) -> Option<Stale> {
    let files: Vec<String> = uncovered.iter().take(UNCOVERED_NAMED).cloned().collect();
    (!files.is_empty()).then(|| Stale::Uncovered { has_more: uncovered.len() > files.len(), files })
}
