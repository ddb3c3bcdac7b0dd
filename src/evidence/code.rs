//! The project's code that changed during the run, as against what checks and builds leave behind.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;

use crate::base::text::digest_of;
use crate::formats::layout::{is_litter, is_prose, is_source};
use crate::model::{Agent, CLOCK_SLACK, FileHistory, Team, Time};

/// How long after an edit crew may see it on disk.
const WATCH_DELAY: TimeDelta = TimeDelta::seconds(1);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChangedCode {
    /// By the name that a brief would give it, a file in each working tree where it changed.
    pub by_name: imbl::OrdMap<String, Vec<Arc<CodeFile>>>,
    /// When a file last changed that a check can depend on.
    pub last_change: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub struct CodeFile {
    pub name: String,
    pub path: PathBuf,
    /// The worktree that it is in, unless that is the project's own or can't be compared with it.
    pub worktree: Option<PathBuf>,
    pub is_in_project: bool,
    pub is_prose: bool,
    /// Until then it was only a by-product.
    pub counts_since: Time,
    last_touched: Time,
}

impl ChangedCode {
    /// Takes in what is now known of a file, and returns it if it is code.
    pub fn update(&mut self, team: &Team, path: &Path) -> Option<Arc<CodeFile>> {
        let history = team.changes.file(path)?;
        let file = Arc::new(CodeFile::of(team, path, history)?);
        if file.is_provable() {
            self.last_change = self.last_change.max(history.last_change());
        }
        let copies = self.by_name.entry(file.name.clone()).or_default();
        match copies.binary_search_by(|copy| copy.path.cmp(&file.path)) {
            Ok(known) => copies[known] = file.clone(),
            Err(new) => copies.insert(new, file.clone()),
        }
        Some(file)
    }

    pub fn files(&self) -> impl Iterator<Item = &CodeFile> {
        self.by_name.values().flatten().map(AsRef::as_ref)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &CodeFile> + use<'_> {
        self.by_name.get(name).into_iter().flatten().map(AsRef::as_ref)
    }

    /// The files that a check can depend on, and that differed between these moments.
    pub fn changed_between<'a>(&'a self, team: &'a Team, from: Time, to: Time) -> impl Iterator<Item = &'a CodeFile> {
        self.files().filter(move |file| file.is_provable() && file.changed_between(team, from, to))
    }

    /// Names the project's code as it is now, less prose. Journals keep it, so its form is fixed.
    pub fn digest(&self, team: &Team) -> String {
        let mut files: Vec<&CodeFile> = self.changed_between(team, Time::MIN_UTC, Time::MAX_UTC).collect();
        files.sort_by_key(|file| &file.path);
        digest_of(files.iter().map(|file| (&file.name, file.history(team).version())).collect::<Vec<_>>())
    }
}

impl CodeFile {
    fn of(team: &Team, path: &Path, history: &FileHistory) -> Option<Self> {
        if history.omission().is_some() && !history.was_edited() {
            return None;
        }
        let (name, main) = (team.place(path).filter(|place| place.is_code())?.path, team.main_tree()?);
        let edits = history.edits();
        Some(Self {
            path: path.into(),
            worktree: team.tree_of(path).filter(|root| *root != main).map(Into::into),
            is_in_project: team.changes.root_of(path).is_some_and(|root| root == main),
            is_prose: is_prose(&name),
            counts_since: edits
                .first()
                .map(|edit| edit.at)
                .into_iter()
                .chain(work_on_disk(team, &name, history))
                .min()?,
            last_touched: edits.last().map(|edit| edit.at).max(history.last_change())?,
            name,
        })
    }

    pub fn history<'a>(&self, team: &'a Team) -> &'a FileHistory {
        team.changes.file(&self.path).expect("code is only made of files that have a history, and none is forgotten")
    }

    pub fn is_provable(&self) -> bool {
        self.is_in_project && !self.is_prose
    }

    /// Its path in any tree.
    pub fn below_root(&self, team: &Team) -> &Path {
        let root = self.worktree.as_deref().or(team.main_tree());
        root.and_then(|root| self.path.strip_prefix(root).ok()).unwrap_or(&self.path)
    }

    pub fn changed_between(&self, team: &Team, from: Time, to: Time) -> bool {
        self.last_touched >= from && self.history(team).version_at(from) != self.history(team).version_at(to)
    }

    /// When it first changed after `began`, unless that has been undone.
    pub fn changed_since(&self, team: &Team, began: Time) -> Option<Time> {
        if self.last_touched < began {
            return None;
        }
        let history = self.history(team);
        // The temporary file of an atomic write may have been there when the check began.
        if history.was_transient() && !is_source(&self.path) {
            return None;
        }
        if self.changed_between(team, began, Time::MAX_UTC) {
            return history.on_disk.range(began..).next().map(|(at, _)| *at);
        }
        // An edit counts at once. What is on disk takes over when crew has seen it.
        let seen_until = history.last_change().map(|at| at + WATCH_DELAY);
        history.edits().iter().map(|edit| edit.at).find(|&at| at > began && Some(at) > seen_until)
    }
}

/// The first change on disk that was work. Litter is none, nor is what a check creates, for as long as only commands
/// write it and no developer's command names it.
fn work_on_disk(team: &Team, name: &str, history: &FileHistory) -> Option<Time> {
    let (&born, first) = history.on_disk.first_key_value()?;
    if !first.tracked && is_litter(name) {
        return None;
    }
    let is_checking = |agent: &&Agent| agent.has_reported || agent.is_checker();
    if first.tracked || first.before.is_some() || !team.suspects_of(history, born).iter().any(is_checking) {
        return Some(born);
    }
    let file_name = name.rsplit('/').next().unwrap_or(name);
    history.on_disk.keys().copied().find(|&at| {
        let names_it = |agent: &&Agent| {
            let latest = agent.activity.commands().rfind(|(began, ..)| *began <= at + CLOCK_SLACK);
            !agent.is_checker() && latest.is_some_and(|(_, command, _)| command.contains(file_name))
        };
        let suspects = team.suspects_of(history, at);
        suspects.is_empty() || (is_source(Path::new(name)) && suspects.iter().any(names_it))
    })
}
