//! The first question about a verdict: what it was worth when it was given. Only what came before it bears on that.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::checks::{Backing, ChecksWanted, RoundCommands};
use super::code::CodeFile;
use super::histories::{Counted, VerdictSource};
use super::timeline::last_prompted;
use super::verdict::CheckedSnapshot;
use super::work::Shares;
use super::{Contradiction, Goal, Judgement, OwnEdit, Picture, SPRINT, Unbacked, Unseen, Verdict, WeighedTeam};
use crate::formats::criteria;
use crate::formats::report::{Origin, Outcome};
use crate::model::{Agent, AgentId, CLOCK_SLACK, Time};

pub struct Worth<'a> {
    team: &'a WeighedTeam,
    shares: &'a Shares,
    project_check: Option<&'a str>,
    /// When each agent gave a report, in a reply or by writing a file.
    report_times: HashMap<&'a AgentId, BTreeSet<Time>>,
    /// By author and the time of the report.
    rounds: HashMap<(&'a AgentId, Time), RoundCommands<'a>>,
}

impl<'a> Worth<'a> {
    pub fn new(team: &'a WeighedTeam, shares: &'a Shares, project_check: Option<&'a str>) -> Self {
        let replies = team.sources.reports.keys().map(|(at, by, _)| (by, *at));
        let files = team.sources.documents.keys().filter_map(|path| team.changes.file(path));
        let writes = files.flat_map(|file| file.edits()).map(|edit| (&edit.agent, edit.at));
        let mut report_times: HashMap<_, BTreeSet<_>> = HashMap::new();
        for (by, at) in replies.chain(writes) {
            report_times.entry(by).or_default().insert(at);
        }
        Self { team, shares, project_check, report_times, rounds: HashMap::new() }
    }

    /// Makes the next verdict of a goal.
    pub fn judge(&mut self, goal: &Goal, Counted { told, round, .. }: Counted<'a>) -> Verdict {
        let (team, brief) = (self.team, goal.briefs.get(&told.subject));
        let covered = self.shares.covered(goal.number, &told.subject, told.at);
        let (mut backing, independent) = match told.by {
            Some(author) => (self.back(goal, &told, author, &covered), self.independence(author, told.at, &covered)),
            None if told.claim.origin == Origin::Crew => (Backing::without_checks(Judgement::Holds), Judgement::Holds),
            None => {
                let why = if told.subject == SPRINT { Unseen::SumsUpReviews } else { Unseen::NoAuthor };
                (Backing::without_checks(Judgement::Unknown(why)), Judgement::Unknown(why))
            }
        };
        let snapshots = self.snapshots(&told, &mut backing);
        let picture = goal.pictures.iter().rfind(|picture| {
            let is_in_round = told.by.is_none() || (backing.began - CLOCK_SLACK..=told.at).contains(&picture.at);
            picture.task == told.subject && !picture.before && is_in_round
        });
        let backed = match lack_of_picture(goal, &told, picture) {
            Some(lack) if backing.judgement.objection().is_none_or(Unbacked::is_cleared_by_proof) => {
                Judgement::Fails(lack)
            }
            _ => backing.judgement,
        };
        let mut worked_on = covered.iter().filter(|file| file.changed_between(team, goal.work_began, told.at));
        Verdict {
            goal: goal.number,
            round,
            at: told.at,
            by: told.by.map(|agent| agent.id.clone()),
            file: told.file.map(Path::to_path_buf),
            is_about_prose: worked_on.next().is_some_and(|first| first.is_prose) && worked_on.all(|file| file.is_prose),
            checks: backing.runs,
            picture: picture.cloned(),
            independent,
            must_be_independent: brief.is_some() && team.started().is_some(),
            backed,
            contradiction: self.contradiction(goal, &told, snapshots[0].at),
            gap: brief
                .filter(|_| told.by.is_some())
                .and_then(|brief| criteria::gap(&brief.criteria, &told.claim.criteria)),
            snapshots,
            subject: told.subject,
            claim: told.claim,
            proving: None,
            is_declined: false,
            fresh: Judgement::Unknown(Unseen::NoWorkingTree),
            blind_spot: None,
        }
    }

    fn back(&mut self, goal: &Goal, told: &VerdictSource, author: &'a Agent, covered: &[&CodeFile]) -> Backing {
        let (team, at, reports) = (self.team, told.at, self.report_times.get(&author.id));
        let round = self.rounds.entry((&author.id, at));
        let round = round.or_insert_with(|| RoundCommands::new(author, round_began(author, reports, at)..=at));
        // A checker may stash the change to see the tests fail. Such a run is about another snapshot.
        let is_on_other_code =
            |ran: Time| covered.iter().any(|file| !file.is_prose && file.changed_between(team, ran, at));
        let wanted = ChecksWanted { briefed: goal.commands_for(&told.subject), projects: self.project_check };
        round.back(&told.claim, wanted, &is_on_other_code)
    }

    /// Each tree as it was when a check ran in it, and the project's as it was when the author was asked.
    fn snapshots(&self, told: &VerdictSource, backing: &mut Backing) -> Vec<CheckedSnapshot> {
        let (team, main) = (self.team, self.team.main_tree().unwrap_or(Path::new("")));
        let snapshot = |root: &Path, at| CheckedSnapshot { at, root: root.into() };
        let Some(author) = told.by else { return vec![snapshot(main, told.at)] };
        let own_folder = author.folder().map_or(main, PathBuf::as_path);
        let mut snapshots = BTreeSet::new();
        for (at, directory) in &backing.places {
            let folder = own_folder.join(directory.as_deref().unwrap_or_default());
            match team.tree_of(&folder) {
                None if directory.is_some()
                    && team.changes.has_snapshots()
                    && backing.judgement.objection().is_none() =>
                {
                    backing.judgement = Judgement::Fails(Unbacked::UnseenFolder(folder));
                }
                root => _ = snapshots.insert(snapshot(root.unwrap_or(main), *at)),
            }
        }
        let root = snapshots.first().map_or(team.tree_of(own_folder).unwrap_or(main), |first| &first.root);
        if root == main {
            let asked = author.prompts.range(..=told.at).next_back().copied().unwrap_or(author.arrived);
            snapshots.insert(snapshot(main, asked.max(backing.began).min(told.at)));
        } else if snapshots.is_empty() {
            // In a worktree of its own, a checker first has to fetch the work.
            snapshots.insert(snapshot(root, told.at));
        }
        snapshots.into_iter().collect()
    }

    fn independence(&self, author: &Agent, until: Time, covered: &[&CodeFile]) -> Judgement<OwnEdit> {
        let (team, mut judgement) = (self.team, Judgement::Holds);
        // What a checker does to a worktree of its own stays there.
        for file in covered.iter().filter(|file| !author.is_checker() || file.worktree.is_none()) {
            let history = file.history(team);
            let own_changes = history.on_disk.range(file.counts_since..=until).filter_map(|(&at, change)| {
                let suspects = team.suspects_of(history, at);
                suspects.iter().any(|by| by.id == author.id).then_some((change, suspects.len() == 1))
            });
            let own_changes: Vec<_> = own_changes.collect();
            // A change that it took back, as a stash is, is none.
            let stays =
                own_changes.first().zip(own_changes.last()).is_some_and(|(first, last)| first.0.before != last.0.after);
            if history.edits().iter().any(|edit| edit.agent == author.id && edit.at <= until)
                || (stays && own_changes.iter().any(|(_, is_sure)| *is_sure))
            {
                return Judgement::Fails(OwnEdit { author: author.name.clone(), file: team.show_path(&file.path) });
            }
            // A checker's tests often run while a developer's command does, and it is the developer who edits.
            if stays && !author.is_checker() {
                judgement = Judgement::Unknown(Unseen::OverlappingCommands);
            }
        }
        judgement
    }

    fn contradiction(&self, goal: &Goal, told: &VerdictSource, check_began: Time) -> Option<Contradiction> {
        let by = told.by.map(|author| &author.id);
        let failed_meanwhile = |other: &Verdict| (check_began..told.at).contains(&other.at) && other.by.as_ref() != by;
        let refusal = told.by.and_then(|author| self.refusal_of_report(author, check_began, told.at));
        (refusal.map(|reason| Contradiction::RefusedReport(reason.into())))
            .or(told.was_no_pass_by.map(|author| Contradiction::SavedAsPass { author: author.name.clone() }))
            .or(told.claim.contradiction.clone().map(Contradiction::OwnWords))
            .or(goal.failures(&told.subject).any(failed_meanwhile).then_some(Contradiction::OtherChecker))
    }

    /// Auto mode's objection to the hand-back of the round in which a verdict was given.
    fn refusal_of_report(&self, author: &Agent, check_began: Time, given: Time) -> Option<&'a str> {
        let mut flags = self.team.sources.flags.iter().filter(|(_, agent, _)| *agent == author.id);
        let (at, _, reason) = flags.find(|(at, ..)| *at >= check_began)?;
        let next_report =
            self.report_times.get(&author.id)?.iter().find(|at| last_prompted(author, **at) > Some(given));
        next_report.is_none_or(|next| at < next).then_some(reason)
    }
}

fn lack_of_picture(goal: &Goal, told: &VerdictSource, picture: Option<&Picture>) -> Option<Unbacked> {
    if told.claim.outcome != Outcome::Pass || told.claim.origin == Origin::Crew {
        return None;
    }
    let Some(after) = picture else {
        return goal.briefs.get(&told.subject)?.ui_url.as_ref().map(|_| Unbacked::NoScreenshot);
    };
    let is_same = |other: &Picture| {
        other.before && other.task == after.task && other.digest.is_some() && other.digest == after.digest
    };
    (goal.pictures.iter().any(is_same) && !goal.is_refactoring(&told.subject)).then_some(Unbacked::SameScreenshot)
}

/// A round begins with the first prompt after the author's previous round ended in a report.
fn round_began(author: &Agent, reports: Option<&BTreeSet<Time>>, at: Time) -> Time {
    let previous =
        reports.zip(last_prompted(author, at)).and_then(|(reports, prompted)| reports.range(..prompted).next_back());
    previous.map_or(author.arrived, |&ended| author.prompts.range(ended..=at).next().copied().unwrap_or(ended))
}
