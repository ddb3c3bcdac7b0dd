//! `crew prove`

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};

use super::arguments::Prove;
use super::json;
use super::output::{print, print_json, sections, warn, warn_of_faults};
use crate::model::{Check, Proof};
use crate::proof::{self, Base, Bench, ProofJob, ProofProgress};
use crate::run::setup::Setup;
use crate::worktree::documents::read_team_config;
use crate::worktree::git::Git;

const OUTPUT_LINES: usize = 25;

pub fn run(setup: &Setup, prove: Prove) -> Result<u8> {
    warn_of_faults(setup);
    let as_json = prove.json;
    let proof = proof::prove(&job(setup, prove)?, &Bench::default(), &mut show_progress);
    show_status("");
    if as_json {
        print_json(&json::Proved::of(&proof))?
    } else {
        print(&in_words(&proof))?
    }
    Ok((proof.outcome != crate::model::ProofOutcome::Proved).into())
}

fn job(setup: &Setup, prove: Prove) -> Result<ProofJob> {
    let git = Git::containing(&setup.project)
        .context("this folder is in no git repository, so there is no change to prove")?;
    ensure!(!git.head().is_empty(), "this repository has no commit yet, so there is nothing to compare the work with");
    let base = git
        .resolve(&format!("{}^{{commit}}", prove.base))
        .with_context(|| format!("the base {} is no commit of this repository", prove.base))?;
    let command = match &prove.command[..] {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let mut own = read_team_config(&setup.project)?.check;
    // The user has typed the check, but not the repository's set-up command.
    let check = Check { command: command.clone(), setup: own.setup.clone() };
    if !own.setup.is_empty() && prove.setup.is_none() && !setup.approvals().read().contains(&check) {
        warn("the check_setup in .team/config.md has not been approved, so it is left out; --setup gives one");
        own.setup.clear();
    }
    let mut settings = setup.config.proof.with(&own);
    settings.tests.extend(prove.tests);
    settings.borrow.extend(prove.borrow);
    settings.setup = prove.setup.unwrap_or(settings.setup);
    settings.timeout_seconds = prove.timeout.unwrap_or(settings.timeout_seconds);
    Ok(ProofJob {
        folder: setup.project.strip_prefix(&git.root)?.into(),
        git,
        command,
        base: Base::Commit(base),
        is_refactoring: prove.refactor,
        settings,
        variables: Vec::new(),
        cache: setup.folders.cache.clone(),
        program: std::env::current_exe()?,
    })
}

fn show_progress(progress: ProofProgress) {
    match progress {
        ProofProgress::WaitingForAnother => show_status("Waiting for another proof of this project…"),
        ProofProgress::Began(kind) => show_status(&format!("{}: running…", kind.words())),
    }
}

/// Rewrites one line of the terminal, if there is one.
fn show_status(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{text}");
    }
}

fn in_words(proof: &Proof) -> String {
    let trials =
        proof.trials.iter().map(|trial| format!("{} {trial}\n", if trial.is_as_it_should_be() { '✓' } else { '✗' }));
    let output = proof.failure().map(|trial| {
        let lines: Vec<&str> = trial.output.lines().collect();
        lines[lines.len().saturating_sub(OUTPUT_LINES)..].iter().map(|line| format!("  │ {line}\n")).collect()
    });
    let findings = proof.findings.iter().map(|finding| format!("\n- {finding}"));
    sections([
        trials.collect(),
        output.unwrap_or_default(),
        format!("{}{}", proof.outcome.word(), findings.collect::<String>()),
    ])
}
