//! Which of the changed code is each subject's work.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Goal;
use super::WeighedTeam;
use super::code::CodeFile;
use crate::model::Agent;

pub struct Shares<'c, 'a> {
    code: &'c [CodeFile<'a>],
    /// By the name that a brief would give it, a file in each working tree where it changed.
    by_name: HashMap<&'c str, Vec<&'c CodeFile<'a>>>,
    /// The names of the files of each task whose brief lists some.
    by_task: HashMap<String, BTreeSet<&'c str>>,
}

impl<'c, 'a> Shares<'c, 'a> {
    pub fn of(team: &'a WeighedTeam, request: &Goal, code: &'c [CodeFile<'a>]) -> Self {
        let mut by_name: HashMap<&str, Vec<&CodeFile>> = HashMap::new();
        for file in code {
            by_name.entry(&file.relative).or_default().push(file);
        }
        let names = by_name.keys().copied().collect();
        let listing = request.briefs.iter().filter(|(_, brief)| !brief.files.is_empty());
        let mut by_task: HashMap<_, _> =
            listing.map(|(id, brief)| (id.clone(), brief.files.covered_among(&names))).collect();

        // A brief can misname a file, and the user can allow an edit outside it.
        let is_worker =
            |agent: &&Agent| !agent.is_checker() && !agent.is_double && agent.last_worked() >= request.began;
        for file in if by_task.is_empty() { &[] } else { code } {
            for task in file.authors(team).filter(is_worker).filter_map(Agent::assigned_task) {
                if let Some(own) = by_task.get_mut(task) {
                    own.insert(&file.relative);
                }
            }
        }
        Self { code, by_name, by_task }
    }

    /// The code that a subject's verdicts speak for.
    pub fn covered(&self, subject: &str) -> Vec<&'c CodeFile<'a>> {
        let Some(own) = self.by_task.get(subject) else { return self.code.iter().collect() };
        let mut files: Vec<_> = own.iter().flat_map(|name| &self.by_name[name]).copied().collect();
        files.sort_by_key(|file| file.path);
        files
    }

    /// The code that is no task's.
    pub fn unowned(&self) -> Vec<&'c CodeFile<'a>> {
        let owned: HashSet<&str> = self.by_task.values().flatten().copied().collect();
        self.code.iter().filter(|file| !owned.contains(file.relative.as_str())).collect()
    }
}
