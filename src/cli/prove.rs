//! `crew prove`

use anyhow::{Context, Result, ensure};

use super::arguments::Prove;
use super::json;
use super::output::{print, print_json, sections, show_status, warn, warn_of_faults};
use super::report::markdown::{Room, folded};
use crate::base::text::{mask_secrets, one_line, visible};
use crate::model::{Check, Proof, ProofOutcome};
use crate::proof::{self, Base, Bench, ProofJob, ProofProgress};
use crate::run::setup::Setup;
use crate::worktree::documents::read_team_config;
use crate::worktree::git::Git;
use crate::worktree::plain_check;

const OUTPUT_LINES: usize = 25;
const DIFF_LINES: usize = 60;

pub fn run(setup: &Setup, prove: Prove) -> Result<u8> {
    warn_of_faults(setup);
    let (as_json, as_markdown) = (prove.json, prove.markdown);
    let proof = proof::prove(&job(setup, prove)?, &Bench::default(), &mut show_progress);
    show_status("");
    if as_json {
        print_json(&json::Proved::of(&proof))?
    } else if as_markdown {
        print(&in_markdown(&proof))?
    } else {
        print(&in_words(&proof))?
    }
    Ok((proof.outcome != ProofOutcome::Proved).into())
}

/// The check that the project names or plainly has. The user has not typed it, so it must have been approved.
fn projects_check(setup: &Setup, named: &str) -> Result<String> {
    let plain = || plain_check::find(&setup.project).map(|check| check.command);
    let command = Some(named.to_owned()).filter(|named| !named.is_empty()).or_else(plain);
    let command = command.context("no check is known here; name one, as in `crew prove -- npm test`")?;
    let is_approved = setup.approvals().read().iter().any(|approved| approved.command == command);
    ensure!(is_approved, "name the check; for this project's own, run: crew prove -- {}", shlex::try_quote(&command)?);
    Ok(command)
}

fn job(setup: &Setup, prove: Prove) -> Result<ProofJob> {
    let git = Git::containing(&setup.project)
        .context("this folder is in no git repository, so there is no change to prove")?;
    ensure!(!git.head().is_empty(), "this repository has no commit yet, so there is nothing to compare the work with");
    let base = git
        .resolve(&format!("{}^{{commit}}", prove.base))
        .with_context(|| format!("the base {} is no commit of this repository", prove.base))?;
    let mut own = read_team_config(&setup.project)?.check;
    let command = match &prove.command[..] {
        [] => projects_check(setup, &own.command)?,
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    // The user has typed the check, but not the repository's set-up command.
    let check = Check { command: command.clone(), setup: own.setup.clone() };
    if !own.setup.is_empty() && prove.setup.is_none() && !setup.approvals().read().contains(&check) {
        warn("the check_setup in .team/config.md has not been approved, so it is left out; --setup gives one");
        own.setup.clear();
    }
    let mut settings = setup.config.proof.with(&own);
    settings.tests.extend(prove.tests);
    settings.borrow.extend(prove.borrow);
    settings.results.extend(prove.results);
    settings.probe_seconds = prove.probe_seconds.or(settings.probe_seconds);
    settings.setup = prove.setup.unwrap_or(settings.setup);
    settings.timeout_seconds = prove.timeout.unwrap_or(settings.timeout_seconds);
    Ok(ProofJob {
        folder: setup.project.strip_prefix(&git.root)?.into(),
        git,
        command,
        base: Base::Commit(base),
        is_refactoring: prove.refactor,
        must_change_code: false,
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
        ProofProgress::Probing(function) => show_status(&format!("Probing {}…", one_line(&function))),
    }
}

fn in_words(proof: &Proof) -> String {
    let summary = proof.summary().into_iter().map(|line| format!("{} {}\n", line.mark.sign(), one_line(&line.text)));
    let indented = |text: &str, margin: &str| visible(text).lines().map(|line| format!("{margin}{line}\n")).collect();
    sections([
        indented(&failure_output(proof), "  │ "),
        summary.collect(),
        indented(&shortened_diff(proof), "  "),
        proof.outcome.word().into(),
    ])
}

fn in_markdown(proof: &Proof) -> String {
    let room = Room::UNLIMITED;
    let summary = proof.summary().into_iter().map(|line| format!("{} {}", line.mark.sign(), room.text(&line.text)));
    sections([
        format!("### Proof: {}", proof.outcome.word()),
        format!("crew ran {} on a copy.", room.code(&proof.command)),
        room.list(summary),
        code_block("diff", &shortened_diff(proof)),
        folded("The end of the output", &code_block("text", &failure_output(proof))),
    ])
}

/// Its fence is longer than any in the text.
fn code_block(language: &str, text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, text) = ("`".repeat(longest_run.max(2) + 1), mask_secrets(text));
    if text.is_empty() { text } else { format!("{fence}{language}\n{}\n{fence}", visible(&text)) }
}

fn failure_output(proof: &Proof) -> String {
    let lines: Vec<&str> = proof.failure().iter().flat_map(|trial| trial.output.lines()).collect();
    lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n")
}

fn shortened_diff(proof: &Proof) -> String {
    let mut lines: Vec<&str> = proof.diff.lines().collect();
    if lines.len() > DIFF_LINES {
        lines.splice(DIFF_LINES.., ["… --json has the rest"]);
    }
    lines.join("\n")
}
