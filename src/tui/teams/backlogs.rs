//! Keeps a view of each of the user's backlogs, as their files change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tokio::sync::watch;

use crate::backlog::{BacklogFault, BacklogFolder, BacklogView};
use crate::base::files::{Depth, Watch};
use crate::base::log::OrLog;

pub struct FollowedBacklogs(watch::Receiver<Vec<BacklogView>>);

impl FollowedBacklogs {
    /// `state` is crew's state folder.
    pub fn follow(state: PathBuf) -> Self {
        let (known, seen) = watch::channel(BacklogFolder::all(&state).iter().filter_map(view).collect());
        std::thread::spawn(move || keep_current(&state, &known));
        Self(seen)
    }

    pub fn now(&mut self) -> Vec<BacklogView> {
        self.0.borrow_and_update().clone()
    }

    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        if self.0.changed().await.or_log("follow the backlogs").is_none() {
            std::future::pending().await
        }
    }
}

fn keep_current(state: &Path, known: &watch::Sender<Vec<BacklogView>>) {
    // A worker that is killed changes no file, so a thread waits for each one's end.
    let ((mut watch, remote), mut outwaited) = (Watch::<String>::new(), HashSet::new());
    watch.want(&BacklogFolder::home(state), Depth::Changes);
    while !known.is_closed() {
        watch.attach_now();
        let folders = BacklogFolder::all(state);
        for folder in &folders {
            watch.want(&folder.path(), Depth::Changes);
            if folder.has_worker() && outwaited.insert(folder.key().to_owned()) {
                let (folder, remote) = (folder.clone(), remote.clone());
                std::thread::spawn(move || {
                    folder.outwait_worker();
                    remote.send(folder.key().into());
                });
            }
        }
        watch.attach_now();
        let views: Vec<BacklogView> = folders.iter().filter_map(view).collect();
        known.send_if_modified(|known| std::mem::replace(known, views) != *known);
        for key in watch.next(true).instructions {
            outwaited.remove(&key);
        }
    }
}

/// `None` for the backlog of a project that has gone.
fn view(folder: &BacklogFolder) -> Option<BacklogView> {
    match folder.view() {
        Ok(view) => view.project.is_dir().then_some(view),
        Err(error) => {
            let (key, fault) = (folder.key().to_owned(), Some(BacklogFault::Unreadable(error.to_string())));
            Some(BacklogView { project: key.clone().into(), key, fault, ..BacklogView::default() })
        }
    }
}
