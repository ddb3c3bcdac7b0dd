//! Makes the proofs that the supervisor asks for, one at a time and on a thread of their own.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use chrono::Utc;
use tokio::sync::oneshot;

use super::handle::Visit;
use super::{Handle, Session, SessionKind, Update, launch_id};
use crate::base::fault::contain;
use crate::evidence::{Owed, WorkFile};
use crate::model::{Check, Fact, Proof, ProofOutcome, ProofRun};
use crate::proof::{self, Base, FileVersions, ProofJob};
use crate::worktree::git::Git;
use crate::worktree::objects::Shelf;
use crate::worktree::review::FileContent;
use crate::worktree::tracker::Chore;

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
        let (surveying, surveyed) = oneshot::channel();
        if let Some(tracker) = &hosted.sources.tracker {
            tracker.send(Chore::Survey(surveying));
        }
        self.updates.elsewhere(move || {
            let _ = surveyed.blocking_recv();
            Some(Update::ReadyToProve(owed))
        });
    }

    pub(super) fn prove(&mut self, Owed { subject, check: Check { command, setup }, is_own, .. }: Owed) {
        self.derive();
        let SessionKind::Hosted(hosted) = &self.kind else { return };
        let (evidence, (files, work)) = (self.team.evidence(), self.team.work_on(&subject));
        let root = self.team.main_tree().unwrap_or(&self.setup.project).to_owned();
        let mut settings = self.setup.config.proof.with(&evidence.config.check);
        // Only the set-up command that was approved may run, whatever the project's file says by now.
        settings.setup = if setup.is_empty() { self.setup.config.proof.setup.clone() } else { setup };
        let mut job = ProofJob {
            folder: self.setup.project.strip_prefix(&root).unwrap_or(Path::new("")).into(),
            git: Git { root },
            command: command.clone(),
            base: Base::Differences(BTreeMap::new()),
            is_refactoring: evidence.current().is_some_and(|request| request.is_refactoring(&subject)),
            settings,
            cache: self.setup.folders.cache.clone(),
            program: hosted.program.clone(),
        };
        let (bench, shelf) = (hosted.bench.clone(), hosted.sources.shelf.clone());
        let blind_spot =
            self.team.changes.faults().next().map(|(_, fault)| format!("crew can't tell what has changed: {fault}"));
        let proof = Proof { outcome: ProofOutcome::Running, command, ..Proof::default() };
        let run =
            ProofRun { id: launch_id(), began: Utc::now(), subject, tree: evidence.tree.clone(), work, is_own, proof };
        self.take(vec![Fact::Proof(run.clone().into()).at(run.began)]);
        self.updates.elsewhere(move || {
            let prove = || {
                blind_spot.map_or(Ok(()), Err)?;
                job.base =
                    Base::Differences(differences(&shelf, &job.git.root, files).map_err(|error| format!("{error:#}"))?);
                Ok(proof::prove(&job, &bench, &mut |_| {}))
            };
            let proof =
                contain(prove).flatten().unwrap_or_else(|fault: String| Proof::unknown(&run.proof.command, fault));
            Some(Update::Proved(Box::new(ProofRun { proof, ..run })))
        });
    }

    pub(super) fn proved(&mut self, run: ProofRun) {
        self.note(Fact::Proof(run.into()));
        self.supervisor.proofs.one_ended();
    }
}

fn differences(shelf: &Shelf, root: &Path, files: Vec<WorkFile>) -> Result<BTreeMap<std::path::PathBuf, FileVersions>> {
    let mut differences = BTreeMap::new();
    // A file that is too large to keep is taken as it is.
    let is_read = |file: &WorkFile| file.before.iter().chain(&file.after).all(|version| version.digest().is_some());
    for WorkFile { path, before, after } in files.into_iter().filter(is_read) {
        let [before, after] = [before, after].map(|version| FileContent::get(shelf, &path, &version).ok());
        // What the user's own edit replaced, or has been replaced by since, is not kept.
        if let Some(after) = after {
            let difference = FileVersions { before: before.unwrap_or_else(|| after.clone()), after };
            differences
                .insert(path.strip_prefix(root).context("a changed file is outside the project")?.into(), difference);
        }
    }
    Ok(differences)
}
