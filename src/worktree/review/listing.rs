//! The files that have changed in a scope, with their counts and what a reviewer should look twice at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::diff::Share;
use super::history::NotKept;
use super::{Contents, FileDiff, Scope};
use crate::evidence::WeighedTeam;
use crate::formats::layout::{is_test, runs_tests};
use crate::model::{Cause, FileHistory, Reading, Time};

/// After a pull, the lines of so many files that the team never touched are counted, and no more.
const OUTSIDERS_COUNTED: usize = 50;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    pub scope: Scope,
    /// The team's files come first.
    pub files: Vec<FileSummary>,
    /// Every scope that there is to choose.
    pub scopes: Vec<Scope>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileSummary {
    pub path: PathBuf,

    pub authors: Vec<Share>,
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Mark {
    Test,
    RunsTests,
    OutsideBrief,
    /// Two agents edited it while both were at work.
    Shared,
}

impl Mark {
    pub fn words(&self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::RunsTests => "runs the tests",
            Self::OutsideBrief => "outside the brief",
            Self::Shared => "edited by two at once",
        }
    }
}

/// All that a file's authors and counts follow from, besides the scope.
type ListingKey = (Option<Time>, usize, usize, Option<Reading>);

/// Makes listings, and works out again only the files that have changed since the last.
#[derive(Debug, Default)]
pub struct Lister {
    scope: Scope,
    known: HashMap<PathBuf, (ListingKey, Vec<Share>)>,
}

impl Lister {
    pub fn list(&mut self, team: &WeighedTeam, contents: &dyn Contents, scope: &Scope) -> Listing {
        if self.scope != *scope {
            *self = Self { scope: scope.clone(), known: HashMap::new() };
        }
        let (mut files, mut outsiders) = (Vec::new(), 0);
        for (path, history) in
            team.changes.files().filter(|(path, _)| team.place(path).is_none_or(|place| place.is_code()))
        {
            if team.changes.is_as_in_base(path) {
                continue;
            }
            let is_outsider =
                history.on_disk.values().all(|change| change.cause.as_ref().is_some_and(|cause| !cause.is_stored()));
            outsiders += usize::from(is_outsider && history.net_change().is_some());
            let authors = if is_outsider && history.net_change().is_some() && outsiders > OUTSIDERS_COUNTED {
                let mut uncounted = FileDiff { scope: scope.clone(), ..FileDiff::default() };
                uncounted.take_changes(history, NotKept::Lost);
                uncounted.authors
            } else {
                self.authors(team, contents, path, history)
            };
            if !authors.is_empty() {
                files.push(FileSummary { marks: marks(team, path, &authors), path: path.into(), authors });
            }
        }
        files.sort_by_key(|file| file.authors.iter().all(|(cause, ..)| !cause.is_teams()));
        Listing { scope: scope.clone(), files, scopes: Scope::all(team) }
    }

    fn authors(
        &mut self,
        team: &WeighedTeam,
        contents: &dyn Contents,
        path: &Path,
        history: &FileHistory,
    ) -> Vec<Share> {
        let last_change = history.last_change().filter(|_| history.omission().is_none());
        let key = (last_change, history.on_disk.len(), history.edits().len(), team.remarks.last_reading(path).cloned());
        if let Some((_, authors)) = self.known.get(path).filter(|(known, _)| *known == key) {
            return authors.clone();
        }
        let authors = FileDiff::of(team, contents, path, &self.scope).map(|diff| diff.authors).unwrap_or_default();
        self.known.insert(path.into(), (key, authors.clone()));
        authors
    }
}

fn marks(team: &WeighedTeam, path: &Path, authors: &[Share]) -> Vec<Mark> {
    let Some(place) = team.place(path).filter(|_| authors.iter().any(|(cause, ..)| cause.is_teams())) else {
        return Vec::new();
    };
    let mut agents =
        authors.iter().filter_map(|(cause, ..)| if let Cause::Agent(agent) = cause { team.agent(agent) } else { None });
    let is_outside = agents
        .any(|agent| team.brief_of(agent).is_some_and(|brief| !brief.files.is_empty() && !brief.covers(&place.path)));
    let mut checks =
        team.evidence().current().into_iter().flat_map(|request| request.briefs.values()).flat_map(|brief| &brief.run);
    let is_run = runs_tests(&place.path)
        || (!is_test(&place.path)
            && checks.any(|check| check.split_whitespace().any(|word| word.trim_start_matches("./") == place.path)));
    let marks = [
        (is_test(&place.path) && !is_run, Mark::Test),
        (is_run, Mark::RunsTests),
        (is_outside, Mark::OutsideBrief),
        (team.was_edited_by_two(path), Mark::Shared),
    ];
    marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
}
