//! Looks after a run's folders: it keeps the note of who is held there, and puts back whatever is deleted.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use anyhow::Result;

use crate::base::files::{DELETING_ENDS_WITHIN, Depth, Remote, Watch};
use crate::claude::link::{Doorway, Folder, write_holds};
use crate::model::Fact;
use crate::policy::exchange::Holds;
use crate::run::journal::{Damage, JournalFile};
use crate::run::session::Handle;

pub(super) enum Duty {
    Note(Holds),
    Leave,
}

/// All that a run has on disk, except the plugin, which the lead's parent keeps.
pub(super) struct RunFiles {
    pub folder: Folder,
    pub doorways: [Doorway; 2],
    pub journal: Option<JournalFile>,
    pub holds: Holds,
}

pub(super) struct Keeper {
    remote: Remote<Duty>,
    thread: JoinHandle<Folder>,
}

impl Keeper {
    pub fn start(files: RunFiles, (watch, remote): (Watch<Duty>, Remote<Duty>), session: Handle) -> Self {
        Self { remote, thread: thread::spawn(move || files.keep(watch, &session)) }
    }

    /// The folder is removed when the result is dropped.
    pub fn leave(self) -> Option<Folder> {
        self.remote.send(Duty::Leave);
        self.thread.join().ok()
    }
}

impl RunFiles {
    pub fn notes(folder: &Folder, journal: Option<&JournalFile>) -> [PathBuf; 2] {
        [folder.holds(), journal.map_or_else(|| folder.holds(), |journal| journal.run.holds())]
    }

    pub fn write_notes(&self) {
        for note in Self::notes(&self.folder, self.journal.as_ref()) {
            write_holds(&self.holds, &note);
        }
    }

    fn keep(mut self, mut watch: Watch<Duty>, session: &Handle) -> Folder {
        let of_run = self.journal.as_ref().map(|journal| journal.run.folder().to_owned());
        for folder in self.folder.parts().chain(of_run) {
            watch.want(&folder, Depth::Changes);
        }
        loop {
            watch.attach_now();
            if !self.is_whole() {
                thread::sleep(DELETING_ENDS_WITHIN);
                let text = match self.mend() {
                    Ok(None) => "they were deleted, and crew has put them back".into(),
                    Ok(Some(Damage::Deleted)) => {
                        "its folder was deleted. crew has put the journal back, but what else was there is lost".into()
                    }
                    Ok(Some(Damage::Replaced)) => "its journal was replaced, and crew has put its own back".into(),
                    Ok(Some(Damage::Overwritten)) => {
                        session.note(Fact::EventsLost);
                        "its journal was written over, so events may be lost".into()
                    }
                    Err(error) => {
                        format!("they were deleted, and can't be put back: {error:#}. A held agent stays held")
                    }
                };
                session.note(Fact::problem("The run's files", text));
                watch.attach_now();
            }
            for duty in watch.next(true).instructions {
                match duty {
                    Duty::Note(holds) => {
                        self.holds = holds;
                        self.write_notes();
                    }
                    Duty::Leave => return self.folder,
                }
            }
        }
    }

    fn is_whole(&self) -> bool {
        let has_journal = self
            .journal
            .as_ref()
            .is_none_or(|journal| journal.damage().is_none() && journal.run.control().is_symlink());
        has_journal && self.folder.is_whole()
    }

    /// Says what had become of the journal.
    fn mend(&mut self) -> Result<Option<Damage>> {
        self.folder.mend()?;
        self.write_notes();
        for doorway in &self.doorways {
            doorway.mend()?;
        }
        let Some(journal) = &self.journal else { return Ok(None) };
        let damage = journal.damage();
        if damage.is_some() {
            journal.restore()?;
            self.write_notes();
        }
        if !journal.run.control().is_symlink() {
            symlink(self.folder.control(), journal.run.control())?;
        }
        Ok(damage)
    }
}
