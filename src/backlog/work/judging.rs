//! Puts a goal's work on the target's tip, proves that, and commits it.
//!
//! This happens in a staging worktree that no agent works in, and that is set up afresh each time. So nothing that a
//! goal has left in its own worktree, such as a doctored `node_modules`, has a say in its proof.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{StepContext, clear_locks};
use crate::backlog::goal::{Candidate, CandidateVerdict, is_about_code, is_refactoring, name_files};
use crate::backlog::machine::StepOutcome;
use crate::backlog::options::{SETTINGS, project_settings};
use crate::backlog::words;
use crate::base::leash::{self, LeashError};
use crate::base::log::OrLog;
use crate::base::text::{clip, one_line};
use crate::formats::layout::{is_litter, is_prose, is_source};
use crate::model::{FindingKind, Proof, ProofFinding, ProofOutcome};
use crate::proof::{self, Base, ProofJob};
use crate::worktree::git::Git;
use crate::worktree::linked::command::confine;
use crate::worktree::linked::python::is_environment;
use crate::worktree::linked::{GitError, LinkedTree, WorktreeError};

const STAGING: &str = "staging";
const COMMIT_ENDS_WITHIN: Duration = Duration::from_secs(20 * 60);
/// A hook that formats the code changes it once, and then it is proved again.
const MOST_COMMITS: usize = 3;
/// Files that say how goals are set up, judged or committed, or what their agents may do.
const RULES: [&str; 7] = [
    SETTINGS,
    ".worktreeinclude",
    ".claude/settings.json",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
];

/// The staging worktree, with a change on the target's tip.
struct StagedChange {
    worktree: LinkedTree,
    tip: String,
    /// A snapshot of the result.
    commit: String,
    /// Why there is nothing to prove.
    fault: Option<CandidateVerdict>,
}

impl StepContext<'_> {
    pub(super) fn judge(&self, work: &str) -> Result<Candidate> {
        self.forget_proof()?;
        let mut staged = self.stage("cherry-pick", work)?;
        let verdict = match self.commit_on_target()?.or(staged.fault.take()).or(self.unresolved(work)?) {
            Some(CandidateVerdict::Empty) => self.work_left_on_branch()?.unwrap_or(CandidateVerdict::Empty),
            Some(fault) => fault,
            None => self.prove_and_commit(&mut staged)?,
        };
        Ok(Candidate {
            commit: staged.commit,
            parent: staged.tip,
            check: self.backlog.options.check.line.clone(),
            verdict,
        })
    }

    fn prove_and_commit(&self, staged: &mut StagedChange) -> Result<CandidateVerdict> {
        if self.backlog.options.check.line.is_empty() {
            return Ok(CandidateVerdict::Unchecked);
        }
        for _ in 0..MOST_COMMITS {
            let proof = match self.prove(staged) {
                Ok(proof) => proof,
                Err(error) => return self.broken_setup(&error, staged)?.ok_or(error),
            };
            self.keep_proof(&proof)?;
            if let Some(verdict) = self.objection(&proof, staged)? {
                return Ok(verdict);
            }
            match self.commit(staged, &words::commit_message(self.goal, &proof, &staged.tip))? {
                CommitAttempt::Made => {
                    return Ok(CandidateVerdict::Proved { tests: proof.tests().map(|tests| tests.to_string()) });
                }
                CommitAttempt::Refused { output } => {
                    let last = output.lines().next_back().map(|line| format!(" ({})", one_line(line)));
                    let reason = format!("a git hook refuses the commit{}", last.unwrap_or_default());
                    return Ok(CandidateVerdict::Refuted { reason, output });
                }
                CommitAttempt::Altered => {}
            }
        }
        Ok(CandidateVerdict::Unknown {
            reason: "a git hook changes the files each time that they are committed".into(),
        })
    }

    /// The set-up worked in the goal's own worktree. So if the work changes what it reads, that is the likely cause.
    fn broken_setup(&self, error: &anyhow::Error, staged: &StagedChange) -> Result<Option<CandidateVerdict>> {
        let Some(WorktreeError::Setup { failure: LeashError::Failed { output, .. }, .. }) = error.downcast_ref() else {
            return Ok(None);
        };
        let may_be_read =
            |file: &PathBuf| file.ends_with("setup.py") || !(is_source(file) || is_prose(&file.to_string_lossy()));
        let reason = "the set-up command fails with this work".into();
        let refuted = CandidateVerdict::Refuted { reason, output: output.clone() };
        Ok(self.changed_files(staged)?.iter().any(may_be_read).then_some(refuted))
    }

    fn changed_files(&self, staged: &StagedChange) -> Result<Vec<PathBuf>, GitError> {
        self.git(&["diff-tree", "-r", "-z", "--name-only", &staged.tip, &staged.commit]).paths()
    }

    /// A revert takes tests away by its nature, so only whether the check passes counts.
    pub(super) fn revert(&self) -> Result<StepOutcome> {
        let outcome = self.try_revert();
        self.clear_staging_if_last();
        outcome
    }

    fn try_revert(&self) -> Result<StepOutcome> {
        let landed = &self.goal.candidate.as_ref().context("it has no commit")?.commit;
        let (mut staged, target) = (self.stage("revert", landed)?, &self.goal.target);
        match &staged.fault {
            Some(CandidateVerdict::Conflicted { files, .. }) => {
                bail!(
                    "later commits have changed {}; run `git revert {landed:.12}` and resolve the conflict",
                    name_files(files)
                )
            }
            Some(_) => {
                return Ok(StepOutcome::Closed {
                    remark: Some(format!("reverted: {target} no longer has its change")),
                });
            }
            None => {}
        }
        let proof = self.prove(&staged)?;
        if proof.outcome == ProofOutcome::Refuted
            || proof.trials.first().is_none_or(|trial| trial.ending != crate::model::Ending::Passed)
        {
            bail!("without it, {}; `git revert {landed:.12}` takes it back all the same", proof.reason());
        }
        match self.commit(&mut staged, &words::revert_message(self.goal, landed, &proof.command))? {
            CommitAttempt::Made => {}
            CommitAttempt::Refused { output } => {
                bail!("a git hook refuses the commit, so run `git revert {landed:.12}` yourself: {output}")
            }
            CommitAttempt::Altered => {
                bail!("a git hook changes the files as they are committed; run `git revert {landed:.12}` yourself")
            }
        }
        Ok(match self.target().land(&staged.commit, &staged.tip)? {
            StepOutcome::Landed => StepOutcome::Closed { remark: Some(format!("reverted by {:.12}", staged.commit)) },
            StepOutcome::Obstructed(obstacle) => bail!("{obstacle}; revert it again once the way is clear"),
            moved => moved,
        })
    }

    /// `verb` is the git command that applies `commit`.
    fn stage(&self, verb: &str, commit: &str) -> Result<StagedChange> {
        let (worktree, tip) = (self.workshop.folder.worktree(self.backlog, STAGING), self.target().tip()?);
        if !worktree.exists() {
            worktree.remove()?;
            worktree.create(&tip)?;
        }
        clear_locks(&worktree)?;
        // A set-up command or a hook may have checked a branch out here.
        worktree.git(&["update-ref", "--no-deref", "HEAD", &tip]).run()?;
        worktree.git(&["reset", "--quiet", "--hard"]).run()?;
        worktree.git(&["clean", "-ffdxq"]).run()?;

        let mut fault = None;
        if let Err(error) = worktree.git(&[verb, "--no-commit", commit]).run() {
            let files = worktree.git(&["diff", "-z", "--name-only", "--diff-filter=U"]).paths()?;
            let GitError::Failed(_, said) = &error else { return Err(error.into()) };
            if files.is_empty() {
                return Err(error.into());
            }
            let details =
                Vec::from_iter(said.lines().filter(|line| !line.starts_with("hint:") && !line.starts_with("error:")));
            fault = Some(CandidateVerdict::Conflicted { files, details: clip(&details.join("\n"), 3_000) });
            worktree.git(&["add", "--update"]).run()?;
        }
        worktree.git(&[verb, "--quit"]).run()?;
        let tree = worktree.git(&["write-tree"]).text()?;
        if fault.is_none() && tree == self.resolve(&format!("{tip}^{{tree}}"))? {
            fault = Some(CandidateVerdict::Empty);
        }
        Ok(StagedChange { commit: self.snapshot(&tree, &tip)?, worktree, tip, fault })
    }

    /// The conflicts of the last round whose markers are still there.
    fn unresolved(&self, work: &str) -> Result<Option<CandidateVerdict>> {
        let Some(Candidate { verdict: CandidateVerdict::Conflicted { files, .. }, .. }) = &self.goal.candidate else {
            return Ok(None);
        };
        let marked = ["diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "-G^(<{7}|>{7}) ", work, "--"];
        let files = self.git(&marked).arguments(files).paths()?;
        Ok((!files.is_empty()).then(|| CandidateVerdict::Conflicted { files, details: String::new() }))
    }

    fn prove(&self, staged: &StagedChange) -> Result<Proof> {
        let (worktree, options, setup) = (&staged.worktree, &self.backlog.options, &self.workshop.setup);
        worktree.git(&["update-ref", "--no-deref", "HEAD", &staged.commit]).run()?;
        self.make_ready(worktree, "staging-setup.log")?;

        let mut project = project_settings(&self.backlog.checkout, &options.folder, Some(&self.goal.target))?.check;
        project.setup.clone_from(&options.check_setup);
        let mut settings = setup.config.proof.with(&project);
        if !options.setup.line.is_empty() || !worktree.furnishings()?.is_empty() {
            settings.borrow.extend(made_by_setup(worktree)?);
        }
        let job = ProofJob {
            git: Git { root: worktree.root.clone() },
            folder: options.folder.clone(),
            command: options.check.line.clone(),
            base: Base::Commits { base: staged.tip.clone(), work: staged.commit.clone() },
            variables: worktree.environment()?,
            must_change_code: is_about_code(&self.goal.text),
            is_refactoring: is_refactoring(&self.goal.text),
            settings,
            cache: setup.folders.cache.clone(),
            program: self.workshop.program.clone(),
        };
        let bench = self.workshop.bench.clone();
        bench.set_cancelled(false);
        self.cancellation.on_cancel(move || bench.set_cancelled(true));
        Ok(proof::prove(&job, &self.workshop.bench, &mut |_| {}))
    }

    /// What keeps the work from landing. A doubt that the user has accepted doesn't, but it can hide an unknown.
    fn objection(&self, proof: &Proof, staged: &StagedChange) -> Result<Option<CandidateVerdict>> {
        let output = proof.failure().map(|trial| trial.output.clone()).unwrap_or_default();
        if proof.outcome == ProofOutcome::Refuted {
            return Ok(Some(CandidateVerdict::Refuted { reason: proof.reason(), output }));
        }
        let leading_to = |outcome| proof.findings.iter().filter(move |finding| finding.kind.outcome() == outcome);
        let (mut doubts, mut diff) = (Vec::from_iter(leading_to(ProofOutcome::Doubtful).cloned()), proof.diff.clone());
        let rules = self.changed_rules(staged)?;
        if !rules.is_empty() {
            let patch = self.git(&["diff-tree", "-p", &staged.tip, &staged.commit, "--"]).arguments(&rules).text()?;
            diff = format!("{}\n{diff}", clip(&patch, 32 * 1024));
            let files = rules.iter().map(|file| file.to_string_lossy().into());
            let text = "it changes the rules that goals are worked and judged by";
            doubts.push(ProofFinding::new(FindingKind::ChangesRules, text).in_files(files));
        }
        doubts.retain(|doubt| !words::is_among(doubt, &self.goal.accepted));
        if !doubts.is_empty() {
            return Ok(Some(CandidateVerdict::Doubtful { doubts, output, diff }));
        }
        Ok(match leading_to(ProofOutcome::Unknown).next() {
            Some(unknown) => Some(CandidateVerdict::Unknown { reason: unknown.text.clone() }),
            None if matches!(proof.outcome, ProofOutcome::Proved | ProofOutcome::Doubtful) => None,
            None => Some(CandidateVerdict::Unknown { reason: proof.outcome.word().into() }),
        })
    }

    fn changed_rules(&self, staged: &StagedChange) -> Result<Vec<PathBuf>> {
        let hooks = self.hooks_folder()?;
        let hooks = hooks.strip_prefix(&self.backlog.checkout).ok().filter(|inner| *inner != Path::new(""));
        let mut files = self.changed_files(staged)?;
        files.retain(|file| {
            hooks.is_some_and(|hooks| file.starts_with(hooks))
                || file.ancestors().any(|path| RULES.iter().any(|rule| path.ends_with(rule)))
        });
        Ok(files)
    }

    /// The checkout's own. A relative `core.hooksPath` would name the goal's version of them, or none.
    fn hooks_folder(&self) -> Result<PathBuf, GitError> {
        let configured = self.git(&["config", "-z", "--type=path", "--get-all", "core.hooksPath"]).paths()?;
        // The last is the one with which crew turns hooks off.
        Ok(match configured.iter().rev().nth(1) {
            Some(folder) => self.backlog.checkout.join(folder),
            None => self.backlog.repository.join("hooks"),
        })
    }

    /// Makes the staged change into a commit of the user's: with their identity, hooks and signing.
    fn commit(&self, staged: &mut StagedChange, message: &str) -> Result<CommitAttempt> {
        let (worktree, logs) = (&staged.worktree, &self.workshop.folder);
        let (message_file, log) = (logs.log(self.goal.id, "message")?, logs.log(self.goal.id, "commit.log")?);
        fs::write(&message_file, message)?;
        if !self.backlog.options.setup.line.is_empty() {
            // It may have changed a tracked file, such as a lock file.
            worktree.git(&["reset", "--quiet", "--hard", &staged.commit]).run()?;
        }
        worktree.git(&["reset", "--quiet", "--soft", &staged.tip]).run()?;
        let mut git = leash::command("git");
        confine(&mut git, &worktree.root);
        git.envs(worktree.environment()?).arg("-c").arg(format!("core.hooksPath={}", self.hooks_folder()?.display()));
        git.args(["commit", "--quiet", "--cleanup=whitespace", "--file"]).arg(&message_file);
        match leash::run(git, &log, COMMIT_ENDS_WITHIN, self.cancellation) {
            Ok(()) => {}
            // git exits with 128 for failures of its own, such as a key that can't sign, which no lead can mend.
            Err(LeashError::Failed { code: 1, output }) => return Ok(CommitAttempt::Refused { output }),
            Err(LeashError::Failed { output, .. }) => bail!("`git commit` failed: {output}"),
            Err(failure) => bail!("`git commit` {failure}"),
        }
        let made = worktree.git(&["rev-parse", "HEAD"]).text()?;
        let [tree, proved] = [&made, &staged.commit].map(|commit| self.resolve(&format!("{commit}^{{tree}}")));
        let (tree, parents) = (tree?, self.git(&["rev-parse", &format!("{made}^@")]).text()?);
        if tree != proved? {
            staged.commit = self.snapshot(&tree, &staged.tip)?;
            worktree.git(&["reset", "--quiet", "--hard", &staged.commit]).run()?;
            return Ok(CommitAttempt::Altered);
        }
        anyhow::ensure!(parents == staged.tip, "a git hook made commits of its own");
        staged.commit = made;
        Ok(CommitAttempt::Made)
    }

    pub(super) fn clear_staging_if_last(&self) {
        if self.backlog.is_last_to_move(self.goal.id) {
            self.workshop.folder.worktree(self.backlog, STAGING).remove().or_log("remove the staging worktree");
        }
    }
}

enum CommitAttempt {
    Made,
    Refused {
        output: String,
    },
    /// A hook has changed the files, so the commit is not what was proved.
    Altered,
}

/// The check needs these as a lead does. Caches and builds would only bring the new code into the old code's trial.
fn made_by_setup(worktree: &LinkedTree) -> Result<Vec<String>, GitError> {
    let untracked = worktree.git(&["ls-files", "-z", "--others", "--directory"]).paths()?;
    let is_needed = |path: &&PathBuf| {
        let is_cache = worktree.root.join(path).join("CACHEDIR.TAG").exists() || is_litter(&path.to_string_lossy());
        !is_cache || path.ends_with("node_modules") || is_environment(&worktree.root.join(path))
    };
    Ok(untracked.iter().filter(is_needed).map(|path| path.to_string_lossy().trim_end_matches('/').into()).collect())
}
