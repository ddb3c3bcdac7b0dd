//! What the two ends of a link say to each other, and how a host's names are kept apart from all others.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::backlog::{BacklogView, Restorable};
use crate::run::hosts::Host;
use crate::tui::app::{Errand, ErrandOutcome, GoalRef, LiveRun, RunStart};

#[derive(Debug, Serialize, Deserialize)]
pub struct HostCall {
    /// Its outcome comes back with the same.
    pub number: u64,
    /// With none, it only asks whether the host is there.
    pub errand: Option<Errand>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostNews {
    /// Comes at the start, and at each change.
    Listing {
        #[serde(default)]
        runs: ListChange<LiveRun>,
        #[serde(default)]
        backlogs: ListChange<BacklogView>,
        #[serde(default)]
        restorable: Restorable,
    },
    Outcome {
        number: u64,
        outcome: ErrandOutcome,
    },
}

pub trait Listed: Clone + PartialEq {
    fn key(&self) -> &str;
}

impl Listed for LiveRun {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Listed for BacklogView {
    fn key(&self) -> &str {
        &self.key
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListChange<T> {
    changed: Vec<T>,
    /// The key of each that is in the list now, in order.
    all: Vec<String>,
}

impl<T: Listed> ListChange<T> {
    /// A host can list no more than this of either kind.
    const LONGEST: usize = 1_000;

    pub fn between(before: &[T], now: &[T]) -> Self {
        let changed = now.iter().filter(|entry| !before.contains(entry)).cloned().collect();
        Self { changed, all: now.iter().map(|entry| entry.key().into()).collect() }
    }

    pub fn apply(mut self, list: &mut Vec<T>) {
        self.changed.truncate(Self::LONGEST);
        self.changed.append(list);
        for key in self.all.iter().take(Self::LONGEST) {
            let nth = self.changed.iter().position(|entry| entry.key() == key);
            list.extend(nth.map(|nth| self.changed.remove(nth)));
        }
    }
}

fn project_on(host: &Host, project: &Path) -> std::path::PathBuf {
    host.qualify(&Path::new("/").join(project).to_string_lossy()).into()
}

pub fn run_on(host: &Host, run: &LiveRun) -> LiveRun {
    LiveRun { id: host.qualify(&run.id), project: project_on(host, &run.project), ..run.clone() }
}

pub fn backlog_on(host: &Host, backlog: &BacklogView) -> BacklogView {
    let mut backlog = backlog.clone();
    (backlog.key, backlog.project) = (host.qualify(&backlog.key), project_on(host, &backlog.project));
    for run in backlog.goals.iter_mut().filter_map(|goal| goal.run.as_mut()) {
        *run = host.qualify(run);
    }
    backlog
}

/// The errand as that host knows it. `None` if it is for another machine.
pub fn errand_for(host: &Host, errand: &Errand) -> Option<Errand> {
    let mut errand = errand.clone();
    let (Errand::Call(name, _)
    | Errand::Fetch(name, _)
    | Errand::Open(name)
    | Errand::Start(RunStart { folder: name, .. })
    | Errand::AddGoal { folder: name, .. }
    | Errand::StartBacklog { backlog: name, .. }
    | Errand::Order { backlog: name, .. }
    | Errand::Review(GoalRef { backlog: name, .. })
    | Errand::Visit(GoalRef { backlog: name, .. })) = &mut errand
    else {
        return None;
    };
    *name = host.own_name(name)?.into();
    Some(errand)
}

/// `errand` is as the board gave it. A host can't speak of another's run, or take the terminal unasked.
pub fn outcome_from(host: &Host, errand: Errand, outcome: ErrandOutcome) -> ErrandOutcome {
    match (errand, outcome) {
        (Errand::Fetch(run, id), ErrandOutcome::Fetched(_, request)) if request.id == id => {
            ErrandOutcome::Fetched(run, request)
        }
        (Errand::Fetch(run, _), ErrandOutcome::NotFetched(_, text) | ErrandOutcome::Notice(text)) => {
            ErrandOutcome::NotFetched(run, format!("{host}: {text}"))
        }
        (Errand::Fetch(run, _), _) => ErrandOutcome::NotFetched(run, format!("{host} did not show the request")),
        (Errand::Open(run), ErrandOutcome::Ready(_)) => ErrandOutcome::Ready(run),
        (Errand::Start(_) | Errand::Visit(_), ErrandOutcome::Ready(run)) => ErrandOutcome::Ready(host.qualify(&run)),
        (Errand::Start(start), ErrandOutcome::NeedsApproval { setup, .. }) => {
            ErrandOutcome::NeedsApproval { start, setup }
        }
        (Errand::Review(goal), ErrandOutcome::Review(_, review)) => ErrandOutcome::Review(goal, review),
        (_, ErrandOutcome::Notice(text)) => ErrandOutcome::Notice(format!("{host}: {text}")),
        (_, ErrandOutcome::Done) => ErrandOutcome::Done,
        _ => ErrandOutcome::Notice(format!("{host} answered what it was not asked")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::control::Verb;

    #[test]
    fn a_change_carries_only_what_differs_and_rebuilds_the_list() {
        let run = |id: &str, is_silent| LiveRun { id: id.into(), is_silent, ..LiveRun::default() };
        let mut list = vec![run("a", false), run("b", false), run("c", false)];
        let now = [run("d", false), run("a", false), run("c", true)];
        let change = ListChange::between(&list, &now);
        assert_eq!(change.changed, [run("d", false), run("c", true)]);
        change.apply(&mut list);
        assert_eq!(list, now);
    }

    #[test]
    fn an_errand_reaches_only_its_own_host_which_can_answer_nothing_else() {
        let far: Host = "far".parse().unwrap();
        let pause = |run: &str| Errand::Call(run.into(), Verb::Pause { agent: None });
        assert_eq!(errand_for(&far, &pause("far:1")), Some(pause("1")));
        assert_eq!([pause("1"), pause("farther:1")].map(|errand| errand_for(&far, &errand)), [None, None]);

        let ready = || ErrandOutcome::Ready("2".into());
        assert_eq!(outcome_from(&far, Errand::Open("far:1".into()), ready()), ErrandOutcome::Ready("far:1".into()));
        assert!(matches!(outcome_from(&far, pause("far:1"), ready()), ErrandOutcome::Notice(_)));
    }
}
