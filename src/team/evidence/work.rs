//! Which of the changed code is each subject's work.

use std::collections::{HashMap, HashSet};

use super::Request;
use super::code::{CodeFile, Hand};
use crate::team::{Agent, Team, Time};

pub struct Shares<'c, 'a> {
    code: &'c [CodeFile<'a>],
    /// The files of each task whose brief lists some, by the names that a brief would give them.
    by_task: HashMap<String, HashSet<&'c str>>,
}

impl<'c, 'a> Shares<'c, 'a> {
    pub fn of(team: &'a Team, request: &Request, code: &'c [CodeFile<'a>]) -> Self {
        let mut workers: HashMap<&str, Vec<&Agent>> = HashMap::new();
        for agent in team
            .agents()
            .filter(|agent| !agent.is_checker() && agent.turns.last_step().unwrap_or(agent.arrived) >= request.began)
        {
            if let Some(task) = agent.assigned_task() {
                workers.entry(task).or_default().push(agent);
            }
        }
        let by_task = request.briefs.iter().filter(|(_, brief)| !brief.files.is_empty()).map(|(id, brief)| {
            // A brief can misname a file, and the user can allow an edit outside it.
            let is_workers = |file: &CodeFile<'a>| {
                workers
                    .get(id.as_str())
                    .into_iter()
                    .flatten()
                    .any(|worker| file.hand_of(team, worker, Time::MAX_UTC) == Hand::Yes)
            };
            let own = code.iter().filter(|file| brief.covers(&file.relative) || is_workers(file));
            (id.clone(), own.map(|file| file.relative.as_str()).collect())
        });
        Self { code, by_task: by_task.collect() }
    }

    /// The code that a subject's verdicts speak for.
    pub fn covered(&self, subject: &str) -> Vec<&'c CodeFile<'a>> {
        self.code
            .iter()
            .filter(|file| self.by_task.get(subject).is_none_or(|own| own.contains(file.relative.as_str())))
            .collect()
    }

    /// The code that is no task's.
    pub fn unowned(&self) -> Vec<&'c CodeFile<'a>> {
        let owned: HashSet<&str> = self.by_task.values().flatten().copied().collect();
        self.code.iter().filter(|file| !owned.contains(file.relative.as_str())).collect()
    }
}
