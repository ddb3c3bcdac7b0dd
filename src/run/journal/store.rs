//! The folder of runs: one folder each, with its journal and its screenshots.

use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chrono::{TimeDelta, Utc};

use super::{FORMAT, Header, JournalFile};
use crate::base::files::{entries, written};
use crate::base::log::OrLog;
use crate::base::text::plural;
use crate::evidence::WeighedTeam;
use crate::model::{Event, Fact, Time};

const JOURNAL: &str = "journal.jsonl";
// One empty file has the first name, or the second while events are missing. A full disk still allows a renaming.
const COMPLETE: &str = "complete";
const INCOMPLETE: &str = "incomplete";

#[derive(Debug, Clone)]
pub struct Store(PathBuf);

#[derive(Debug, Clone)]
pub struct Run {
    pub id: String,
    pub journal: PathBuf,
}

/// The folders whose runs count for `folder`: itself and those above it, as far as its repository goes.
pub fn projects_of(folder: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(folder), |folder| folder.parent().filter(|_| !folder.join(".git").is_dir()))
}

impl Store {
    pub fn new(state: &Path) -> Self {
        Self(state.join("runs"))
    }

    /// Begins a run. It counts as live for as long as the file stays open.
    pub fn create(&self, project: &Path, started: Time, keep: bool) -> Result<JournalFile> {
        let id = loop {
            let id = format!("{}-{}", started.format("%Y%m%d-%H%M%S"), &uuid::Uuid::new_v4().simple().to_string()[..4]);
            if !self.0.join(&id).exists() {
                break id;
            }
        };
        let run = Run { journal: self.0.join(&id).join(JOURNAL), id };
        let header = Header { format: FORMAT, project: project.to_string_lossy().as_ref().into(), started, keep };
        let header = format!("{}\n", serde_json::to_string(&header)?);
        JournalFile::create(run, header).with_context(|| format!("can't write to {}", self.0.display()))
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> = entries(&self.0).iter().filter_map(|folder| Run::in_folder(folder)).collect();
        // An id tells the time to the second only.
        let second = |run: &Run| run.id.rsplit_once('-').map(|(second, _)| second.to_owned());
        for tied in runs.chunk_by_mut(|one, other| second(one) == second(other)).filter(|tied| tied.len() > 1) {
            tied.sort_by_cached_key(|run| run.header().ok().map(|header| header.started));
        }
        runs
    }

    /// The run that `wanted` names: a path, an id or a unique part of one, or a Claude Code session.
    pub fn named(&self, wanted: &str) -> Result<Run> {
        let path = Path::new(wanted);
        if path.is_file() {
            return Ok(Run { id: wanted.into(), journal: path.into() });
        }
        let mut matches = self.runs();
        matches.retain(|run| run.id.starts_with(wanted) || run.id.ends_with(wanted));
        match &matches[..] {
            [run] => Ok(run.clone()),
            [] => Run::in_folder(path)
                .or_else(|| self.with_session(wanted, None))
                .with_context(|| format!("there is no run {wanted}; `crew runs` lists them")),
            several => bail!("{wanted} fits {}; `crew runs` lists them", plural(several.len(), "run")),
        }
    }

    /// This project's live run, else its latest.
    pub fn current(&self, folder: &Path) -> Result<Run> {
        let runs = self.runs();
        let headers: Vec<_> = runs.iter().map(|run| (run, run.header())).collect();
        let latest_in = |project: &Path| {
            let own =
                headers.iter().filter(|(_, header)| header.as_ref().is_ok_and(|header| header.project == project));
            own.max_by_key(|(run, _)| run.is_live()).map(|(run, _)| (*run).clone())
        };
        match (projects_of(folder).find_map(latest_in), headers.last()) {
            (Some(run), _) => Ok(run),
            (None, Some((_, Err(error)))) => bail!("{error:#}"),
            (None, _) => {
                bail!("crew has not run in {} yet; `crew runs --all` lists other projects' runs", folder.display())
            }
        }
    }

    /// The live runs that crew hosts, oldest first.
    pub fn hosted(&self) -> Vec<Run> {
        let mut runs = self.runs();
        runs.retain(|run| run.control().is_symlink() && run.is_live());
        runs
    }

    /// The same, in the project that `folder` is in.
    pub fn hosted_in(&self, folder: &Path) -> Vec<Run> {
        let mut runs = self.hosted();
        runs.retain(|run| run.header().is_ok_and(|header| projects_of(folder).any(|own| own == header.project)));
        runs
    }

    /// The latest run that worked in a Claude Code session.
    pub fn with_session(&self, session: &str, other_than: Option<&Run>) -> Option<Run> {
        let mut runs = self.runs().into_iter().rev().filter(|run| other_than.is_none_or(|other| other.id != run.id));
        runs.find(|run| run.session_mark(session).exists())
    }

    /// The runs that have ended and were last written more than `age` ago.
    pub fn older_than(&self, age: TimeDelta) -> Vec<Run> {
        let mut runs = self.runs();
        runs.retain(|run| written(&run.journal).is_some_and(|written| Utc::now() - written > age) && !run.is_live());
        runs
    }

    /// Removes what the settings say not to keep.
    pub fn tidy(&self, longest_kept: Option<TimeDelta>) {
        let unwanted = self.runs().into_iter().filter(|run| run.header().is_ok_and(|header| !header.keep));
        let old = longest_kept.into_iter().flat_map(|age| self.older_than(age));
        for run in unwanted.chain(old).filter(|run| !run.is_live()) {
            self.remove(&run).or_log("remove a run that is not to be kept");
        }
    }

    pub fn remove(&self, run: &Run) -> Result<()> {
        if run.folder().parent() != Some(&self.0) {
            bail!("{} is not one of crew's own runs, so crew leaves it alone", run.id);
        }
        if run.is_live() {
            bail!("run {} is still going", run.id);
        }
        fs::remove_dir_all(run.folder()).with_context(|| format!("can't remove {}", run.folder().display()))
    }
}

impl Run {
    fn in_folder(folder: &Path) -> Option<Self> {
        let id = folder.file_name()?.to_string_lossy().into_owned();
        Some(Self { id, journal: folder.join(JOURNAL) }).filter(|run| run.journal.is_file())
    }

    pub fn folder(&self) -> &Path {
        self.journal.parent().unwrap_or(&self.journal)
    }

    /// Makes the folder, and a locked file in it for the journal.
    pub(super) fn begin(&self, journal: &Path) -> std::io::Result<File> {
        crate::base::files::create_private_folder(self.folder())?;
        let file = OpenOptions::new().read(true).append(true).create_new(true).mode(0o600).open(journal)?;
        file.lock()?;
        File::create(self.folder().join(COMPLETE))?;
        Ok(file)
    }

    pub fn mark_complete(&self, is_complete: bool) {
        let (from, to) = if is_complete { (INCOMPLETE, COMPLETE) } else { (COMPLETE, INCOMPLETE) };
        if self.folder().join(from).exists() {
            fs::rename(self.folder().join(from), self.folder().join(to)).or_log("mark whether the journal is complete");
        }
    }

    /// Why it is not pruned along with the rest.
    pub fn reason_to_keep(&self) -> Option<&'static str> {
        let undone = self.undo_intent().exists().then_some("it may have the only copy of what an undo removed");
        undone.or_else(|| self.was_cut_off().then_some("it was cut off, and `crew restore` can bring it back"))
    }

    /// False for a journal that was copied somewhere, where the files beside it are not its own.
    pub fn has_own_folder(&self) -> bool {
        self.journal.ends_with(JOURNAL)
    }

    /// The content of the files that the team changed.
    pub fn objects(&self) -> PathBuf {
        self.folder().join("objects")
    }

    /// What the last undo set out to do.
    pub fn undo_intent(&self) -> PathBuf {
        self.folder().join("undo.json")
    }

    /// A link to where a live run has its copies of the user's uncommitted files.
    pub fn standby(&self) -> PathBuf {
        self.folder().join("standby")
    }

    /// Adds to the journal of a run that has ended.
    pub fn append(&self, events: &[Event]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut file = OpenOptions::new().read(true).append(true).open(&self.journal)?;
        // A last line that was torn would run into the first of these.
        let whole = super::file::whole_lines(&mut file)?;
        file.set_len(whole)?;
        let lines: Result<String, _> =
            events.iter().map(|event| serde_json::to_string(event).map(|line| line + "\n")).collect();
        Ok(file.write_all(lines?.as_bytes())?)
    }

    /// A copy of the note of who is held.
    pub fn holds(&self) -> PathBuf {
        self.folder().join("holds")
    }

    pub fn pictures(&self) -> PathBuf {
        self.folder().join("pictures")
    }

    /// A link to the control socket of the run's server. A run that crew only watches has none.
    pub fn control(&self) -> PathBuf {
        self.folder().join("control")
    }

    fn session_mark(&self, session: &str) -> PathBuf {
        self.folder().join(format!("session-{}", session.replace('/', "-")))
    }

    /// Lets a later launch that resumes `session` find this run without reading every journal.
    pub fn mark_session(&self, session: &str) {
        let mark = self.session_mark(session);
        OpenOptions::new().append(true).create(true).mode(0o600).open(mark).or_log("mark the run's session");
    }

    pub fn header(&self) -> Result<Header> {
        let first_line = || {
            let mut line = Vec::new();
            BufReader::new(File::open(&self.journal)?.take(64 * 1024)).read_until(b'\n', &mut line)?;
            Header::parse(&line)
        };
        first_line().with_context(|| format!("can't open {}", self.journal.display()))
    }

    /// The lock goes with the process however it ends, so this is right after `kill -9` too.
    pub fn is_live(&self) -> bool {
        File::open(&self.journal).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    /// Blocks for as long as it is live.
    pub fn wait_for_end(&self) {
        if let Ok(file) = File::open(&self.journal) {
            file.lock_shared().or_log("wait for a run to end");
        }
    }

    /// Hands out every event. A run that was cut off gets the ending that it could not write.
    pub fn read(&self, mut each: impl FnMut(Event)) -> Result<()> {
        let (is_live, mut latest, mut launched, mut ended) = (self.is_live(), Time::default(), None, None);
        let mut skipped = 0;
        for journal in self.earlier_journals() {
            // Whatever another crew did while this one ran is no part of this one's past.
            let started = self.header()?.started;
            skipped += super::read(&journal, |event| {
                if event.at < started && event.fact.is_handed_on() {
                    each(event);
                }
            })?;
        }
        skipped += super::read(&self.journal, |event| {
            match event.fact {
                Fact::Launched { .. } => launched = launched.max(Some(event.at)),
                Fact::Ended => ended = ended.max(Some(event.at)),
                _ => {}
            }
            latest = latest.max(event.at);
            each(event);
        })?;
        if skipped > 0 {
            let text = format!("skipped {} that this crew can't read", plural(skipped, "line"));
            each(Fact::problem(self.journal.display(), text).at(latest));
        }
        if skipped > 0 || (self.has_own_folder() && self.folder().join(INCOMPLETE).exists()) {
            each(Fact::EventsLost.at(latest));
        }
        if !is_live && ended < launched {
            each(Fact::Ended.at(latest + TimeDelta::milliseconds(1)));
        }
        Ok(())
    }

    pub fn team(&self) -> Result<WeighedTeam> {
        let mut team = WeighedTeam::default();
        self.read(|event| team.apply(&event))?;
        team.derive();
        Ok(team)
    }
}
