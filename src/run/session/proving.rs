//! Makes the proofs that the supervisor asks for, one at a time and on a thread of their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use chrono::Utc;

use super::handle::Visit;
use super::{Handle, Session, SessionKind, Update, launch_id};
use crate::base::fault::contain;
use crate::base::log::OrLog;
use crate::evidence::{Owed, WorkFile};
use crate::model::{Cause, Check, Fact, Proof, ProofOutcome, ProofRun, Team};
use crate::proof::{self, Base, FileVersions, ProofJob};
use crate::worktree::git::Git;
use crate::worktree::review::{Contents, FileContent, NotKept};

impl Handle {
    /// Has every proof made that is owed and approved, and waits until the journal has the results.
    pub async fn await_proofs(&mut self) -> Option<()> {
        self.survey().await;
        self.visits.send(Visit::HurryProofs).ok()?;
        loop {
            self.take_change();
            if !self.look().await?.is_proving {
                return self.visit(Visit::Flush).await;
            }
            self.changed().await?;
        }
    }
}

impl Session {
    /// The tree is looked over first, so that the proof is known by the content that it really had.
    pub(super) fn prepare_proof(&mut self, owed: Owed, afresh: bool) {
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        hosted.bench.set_cancelled(false);
        if afresh {
            hosted.bench.forget();
        }
        let surveyed = hosted.sources.survey();
        self.updates.elsewhere(move || {
            surveyed.blocking_recv().or_log("wait for a snapshot");
            Some(Update::ReadyToProve(owed))
        });
    }

    pub(super) fn prove(&mut self, Owed { subject, check: Check { command, setup }, is_own, .. }: Owed) {
        self.derive();
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        let (evidence, (files, work)) = (self.team.evidence(), self.team.work_on(&subject));
        let root = self.checkout();
        let mut settings = self.setup.config.proof.with(&evidence.config.check);
        // Only the set-up command that was approved may run, whatever the project's file says by now.
        settings.setup = if setup.is_empty() { self.setup.config.proof.setup.clone() } else { setup };
        let mut job = ProofJob {
            folder: self.team.subfolder().into(),
            git: Git { root },
            command: command.clone(),
            base: Base::Differences(BTreeMap::new()),
            is_refactoring: evidence.current().is_some_and(|goal| goal.is_refactoring(&subject)),
            must_change_code: evidence.current().is_some_and(|goal| goal.is_to_change_code(&subject)),
            settings,
            variables: Vec::new(),
            cache: self.setup.folders.cache.clone(),
            program: hosted.program.clone(),
        };
        let files = files.into_iter().map(|file| (file.clone(), since_teams_first_change(&self.team, &file))).collect();
        let (bench, shelf) = (hosted.bench.clone(), hosted.sources.shelf.clone());
        let blind_spot =
            self.team.changes.faults().next().map(|(_, fault)| format!("crew can't tell what has changed: {fault}"));
        let proof = Proof { outcome: ProofOutcome::Running, command, ..Proof::default() };
        let run = ProofRun {
            id: launch_id(),
            began: Utc::now(),
            subject,
            tree: self.team.tree_digest(),
            work,
            is_own,
            is_by_backlog: false,
            proof,
        };
        self.take(vec![Fact::Proof(run.clone().into()).at(run.began)]);
        self.updates.elsewhere(move || {
            let prove = || -> anyhow::Result<Proof> {
                if let Some(blind_spot) = blind_spot {
                    anyhow::bail!(blind_spot);
                }
                job.base = Base::Differences(differences(&shelf, &job.git.root, files)?);
                Ok(proof::prove(&job, &bench, &mut |_| {}))
            };
            let proof = contain(prove).unwrap_or_else(|bug| Err(bug.into()));
            let proof = proof.unwrap_or_else(|fault| Proof::unknown(&run.proof.command, format!("{fault:#}")));
            Some(Update::Proved(Box::new(ProofRun { proof, ..run })))
        });
    }

    pub(super) fn proved(&mut self, run: ProofRun) {
        self.note(Fact::Proof(run.into()));
        self.supervisor.proofs.one_ended();
    }
}

/// The file from just before the team first touched it, since what only the user's own edits replaced is not kept.
/// `None` if the change is all theirs.
fn since_teams_first_change(team: &Team, file: &WorkFile) -> Option<WorkFile> {
    let mut changes = team.changes.file(&file.path)?.on_disk.values().skip_while(|change| change.before != file.before);
    let first = changes.find(|change| change.cause.as_ref().is_none_or(Cause::is_stored))?;
    Some(WorkFile { before: first.before.clone(), ..file.clone() })
}

/// Each file comes with [`since_teams_first_change`]. A version of the team's work that can't be had is an error.
fn differences(
    contents: &dyn Contents,
    root: &Path,
    files: Vec<(WorkFile, Option<WorkFile>)>,
) -> Result<BTreeMap<PathBuf, FileVersions>> {
    let read = |WorkFile { path, before, after }: &WorkFile| -> Result<FileVersions, NotKept> {
        Ok(FileVersions {
            before: FileContent::get(contents, path, before)?,
            after: FileContent::get(contents, path, after)?,
        })
    };
    let mut differences = BTreeMap::new();
    for (file, teams) in files {
        let path = file.path.strip_prefix(root).context("a changed file is outside the project")?;
        let versions = match (read(&file), teams.filter(|_| file.before != file.after)) {
            (Ok(versions), _) => versions,
            // One that is no part of this work, or is new and too large to keep, is in every trial as it is on disk.
            (Err(_), None) => continue,
            (Err(NotKept::Unread), _) if file.before.is_none() => continue,
            (Err(_), Some(teams)) => {
                read(&teams).map_err(|lack| anyhow!("{} can't be put back: {}", path.display(), lack.reason()))?
            }
        };
        differences.insert(path.into(), versions);
    }
    Ok(differences)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Version;

    /// Has the versions whose names begin with `a`.
    struct SomeKept;

    impl Contents for SomeKept {
        fn get(&self, _: &Path, version: &Version) -> Option<Vec<u8>> {
            version.digest().filter(|digest| digest.starts_with('a')).map(Into::into)
        }
    }

    #[test]
    fn a_lost_version_of_the_teams_work_is_never_taken_for_no_change() {
        let file = |before: &str, after: &str| {
            let [before, after] = [before, after].map(|name| (!name.is_empty()).then(|| Version::from(name)));
            WorkFile { path: "/shop/test.py".into(), before, after }
        };
        for (before, after, before_the_team, expected) in [
            ("a1", "a2", Some("a1"), "a1 a2"),
            ("b1", "a3", Some("a2"), "a2 a3"),
            ("b1", "a2", None, ""),
            ("", "9 bytes", Some(""), ""),
            ("b1", "a2", Some("b1"), "test.py can't be put back: crew has no copy of what it held"),
            ("a1", "b2", Some("a1"), "test.py can't be put back: crew has no copy of what it held"),
            ("9 bytes", "a2", Some("9 bytes"), "test.py can't be put back: it is too large, or can't be read"),
        ] {
            let files = vec![(file(before, after), before_the_team.map(|before| file(before, after)))];
            let found = match differences(&SomeKept, "/shop".as_ref(), files) {
                Ok(found) => {
                    let versions = found.values().flat_map(|file| file.before.iter().chain(&file.after));
                    versions.filter_map(FileContent::text).collect::<Vec<_>>().join(" ")
                }
                Err(error) => error.to_string(),
            };
            assert_eq!(found, expected, "{before} {after}");
        }
    }
}
