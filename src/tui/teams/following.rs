//! Finds the user's live runs as they start, and keeps each one's latest overview until it ends.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::base::files::{Depth, Remote, Watch};
use crate::run::control::{Connection, ControlResponse, Overview, Verb, probe};
use crate::run::journal::{Run, Store};
use crate::tui::app::LiveRun;
use crate::worktree::git::Git;

const ANSWERS_WITHIN: Duration = Duration::from_millis(700);
/// How long the first frame waits for runs that are slow.
const FIRST_FRAME_WITHIN: Duration = Duration::from_millis(100);
const PULSE_AT_MOST_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
struct KnownRuns {
    runs: BTreeMap<String, (Run, LiveRun)>,
    /// How many of the runs that were live at the start are worth waiting for, once those have been found.
    awaited: Option<usize>,
}

#[derive(Clone)]
pub struct FollowedRuns {
    known: watch::Sender<KnownRuns>,
    seen: watch::Receiver<KnownRuns>,
    last_pulse: Instant,
}

impl FollowedRuns {
    pub fn follow(store: Store, folder: std::path::PathBuf) -> Self {
        let (known, seen) = watch::channel(KnownRuns::default());
        let runs = Self { known, seen, last_pulse: Instant::now() };
        let (finder, runtime) = (runs.clone(), Handle::current());
        std::thread::spawn(move || finder.find(&store, &folder, &runtime));
        let known = runs.known.clone();
        tokio::spawn(async move {
            tokio::time::sleep(FIRST_FRAME_WITHIN).await;
            known.send_modify(|known| known.awaited = Some(0));
        });
        runs
    }

    /// A run can be reached once the link to its socket is in its folder. So each new folder is watched for that, as is
    /// that of each run that may be restored.
    fn find(self, store: &Store, folder: &std::path::Path, runtime: &Handle) {
        let ((mut watch, ended), mut found) = (Watch::of_whole_files(), HashSet::new());
        watch.want(folder, Depth::Changes);
        loop {
            watch.attach_now();
            for run in store.runs().iter().filter(|run| may_yet_be_reached(run)) {
                watch.want(run.folder(), Depth::Changes);
            }
            watch.attach_now();
            for run in store.hosted().into_iter().filter(|run| found.insert(run.id.clone())) {
                runtime.spawn(self.clone().listen(run, ended.clone()));
            }
            self.known
                .send_if_modified(|known| known.awaited.is_none() && known.awaited.replace(found.len()).is_none());
            let wakeup = watch.next(true);
            found.retain(|id| !wakeup.instructions.contains(id));
            for path in wakeup.paths.iter().filter(|path| path.parent() == Some(folder)) {
                watch.want(path, Depth::Changes);
            }
            watch.forget_what_is_missing();
        }
    }

    /// Tells `ended` its id at the end.
    async fn listen(self, run: Run, ended: Remote<String>) {
        let project = run.header().map(|header| header.project).unwrap_or_default();
        let live = LiveRun { id: run.id.clone(), project, is_silent: true, ..LiveRun::default() };
        let list = || {
            self.known.send_modify(|known| _ = known.runs.entry(run.id.clone()).or_insert((run.clone(), live.clone())))
        };
        if let Ok(mut connection) = Connection::to(&run).await
            && connection.tell(Verb::Follow, None).await.is_ok()
        {
            let mut response = timeout(ANSWERS_WITHIN, connection.next()).await;
            list();
            if response.is_err() {
                response = Ok(connection.next().await);
            }
            while let Ok(Some(ControlResponse::Overview(overview))) = response {
                self.hear(&run.id, *overview);
                response = Ok(connection.next().await);
            }
        } else {
            list();
        }
        // A run closes the connection as it ends, and also on a follower that has been suspended for long.
        if run.is_live() && probe(std::slice::from_ref(&run)).await[0].is_some() {
            tokio::time::sleep(ANSWERS_WITHIN).await;
            return Box::pin(self.listen(run, ended)).await;
        }
        self.mark(&run.id, true);
        let known = self.known.clone();
        std::thread::spawn(move || {
            run.wait_for_end();
            known.send_modify(|known| _ = known.runs.remove(&run.id));
            ended.send(run.id);
        });
    }

    fn change(&self, id: &str, change: impl FnOnce(&mut LiveRun)) {
        self.known.send_if_modified(|known| {
            let Some((_, live)) = known.runs.get_mut(id) else { return false };
            let before = live.clone();
            change(live);
            *live != before
        });
    }

    fn hear(&self, id: &str, overview: Overview) {
        let mut folder = None;
        self.change(id, |live| {
            // Agents switch branches, and git is asked again whenever the team has moved on.
            if live.is_silent
                || (live.overview.progress, &live.overview.folder) != (overview.progress, &overview.folder)
            {
                folder = Some(overview.folder.clone().unwrap_or(live.project.clone()));
            }
            (live.overview, live.is_silent) = (Arc::new(overview), false);
        });
        if let Some(folder) = folder {
            let (runs, id) = (self.clone(), id.to_owned());
            spawn_blocking(move || {
                let branch = Git { root: folder }.branch();
                runs.change(&id, |live| live.branch = branch);
            });
        }
    }

    pub fn mark(&self, id: &str, is_silent: bool) {
        self.change(id, |live| live.is_silent = is_silent);
    }

    /// A run that has frozen says nothing, as an idle one does. So they are asked, but only while the user is here.
    pub fn take_pulse(&mut self) {
        if self.last_pulse.elapsed() < PULSE_AT_MOST_EVERY {
            return;
        }
        self.last_pulse = Instant::now();
        let (runs, all) = (self.clone(), Vec::from_iter(self.seen.borrow().runs.values().map(|(run, _)| run.clone())));
        tokio::spawn(async move {
            for (run, overview) in all.iter().zip(probe(&all).await) {
                runs.mark(&run.id, overview.is_none());
            }
        });
    }

    pub fn now(&mut self) -> Vec<LiveRun> {
        self.seen.borrow_and_update().runs.values().map(|(_, live)| live.clone()).collect()
    }

    pub fn run(&self, id: &str) -> Option<Run> {
        self.seen.borrow().runs.get(id).map(|(run, _)| run.clone())
    }

    pub fn have_been_asked(&self) -> bool {
        let known = self.seen.borrow();
        known.awaited.is_some_and(|awaited| known.runs.len() >= awaited)
    }

    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        let _ = self.seen.changed().await;
    }

    /// Waits until a run that has just been started is listed.
    pub async fn until_listed(&mut self, id: &str) {
        let _ = timeout(ANSWERS_WITHIN * 2, self.seen.wait_for(|known| known.runs.contains_key(id))).await;
    }
}

fn may_yet_be_reached(run: &Run) -> bool {
    if run.is_live() { !run.control().is_symlink() } else { run.was_cut_off() }
}
