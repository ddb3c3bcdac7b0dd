//! `crew ship`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::evidence::{Demand, once_proofs_are_made, shortfalls};
use super::output::{print, warn};
use crate::base::log::OrLog;
use crate::base::text::{first_few, one_line, plural};
use crate::evidence::{Goal, WeighedTeam};
use crate::formats::layout::is_prose;
use crate::model::ProofOutcome;
use crate::proof::{self, Base, Bench, FileVersions, ProofJob, ProofSettings};
use crate::run::setup::Setup;
use crate::worktree::git::Git;
use crate::worktree::shipping::Shipment;
use crate::worktree::writers::beside_real_folder;

const FILES_NAMED: usize = 40;
const WORDS_IN_A_BRANCH: usize = 6;

#[derive(Debug, clap::Args)]
pub struct ShipOptions {
    /// Commit all of these files and folders too, whoever changed them
    #[arg(value_name = "PATH")]
    whole: Vec<PathBuf>,
    /// The commit's message [default: the goal]
    #[arg(long, short)]
    message: Option<String>,
    /// The branch to make, or the one that is checked out [default: team/ or squad/, and words of the message]
    #[arg(long)]
    branch: Option<String>,
    /// Ship it although it is not proved
    #[arg(long)]
    unproved: bool,
    /// A run's id or part of it [default: this project's live run, else its latest]
    #[arg(long)]
    run: Option<String>,
}

pub fn run(setup: &Setup, options: &ShipOptions) -> Result<u8> {
    ensure!(setup.goal.is_none(), "this is a backlog's goal, which `crew backlog land` lands");
    let run = setup.run(options.run.as_deref())?;
    let team = once_proofs_are_made(&run)?;
    let lacks = shortfalls(team.evidence(), false, Demand::Proof);
    lacks.iter().for_each(|lack| warn(&format!("not proved: {lack}")));
    if !lacks.is_empty() && !options.unproved {
        bail!("nothing was committed; only the user can choose --unproved");
    }
    let whole: Vec<PathBuf> = options.whole.iter().map(|path| beside_real_folder(&setup.project.join(path))).collect();
    let shipment = Shipment::gather(&team, &run.shelf(), &whole)?;
    let git = Git { root: team.main_tree().context("this run has no project")?.into() };
    let current = git.branch().filter(|name| name.starts_with("team/") || name.starts_with("squad/"));
    // Work that was done in worktrees has been merged already.
    let has_merged_work = !team.teams_files_since(team.started().unwrap_or_default()).is_empty();
    ensure!(!shipment.files.is_empty() || has_merged_work, "the team has changed nothing that is not committed");
    if !options.unproved {
        prove_without_the_rest(setup, &team, &shipment, &git)?;
    }

    let goal = team.evidence().current();
    let asked = goal.and_then(|goal| team.words_for(goal).first().copied()).or(team.opening_request());
    let message = options.message.clone().or(asked.map(one_line)).context("give the commit a --message")?;
    let title = message.lines().next().unwrap_or_default();
    let branch = options.branch.clone().or(current).unwrap_or_else(|| free_branch(&git, goal, title));
    shipment.commit(&branch, &format!("{message}\n\n{}", trailer(goal, lacks.is_empty())))?;
    if let Some(sprint) = goal.and_then(|goal| goal.sprint.as_ref()) {
        let state = sprint.folder.join("state.md");
        let shipped = fs::read_to_string(&state).map(|text| text.replace("| ship | pending |", "| ship | done |"));
        shipped.and_then(|text| fs::write(state, text)).or_log("note that a sprint has shipped");
    }

    let files: Vec<PathBuf> = shipment.files.iter().map(|(path, _)| path.clone()).collect();
    print(&match files.len() {
        0 => format!("All of the work is committed already, on {branch}."),
        count => format!("Committed {} on {branch}: {}", plural(count, "file"), listed(&files)),
    })?;
    if !shipment.left_out.is_empty() {
        let files = listed(&shipment.left_out);
        print(&format!("Left uncommitted, as not surely the team's: {files}"))?;
    }
    offer_pull_request(&git, &branch, title, goal).map(|()| 0)
}

/// The proofs so far had the user's own changes in the tree, and the commit won't. Doubts have been decided already.
fn prove_without_the_rest(setup: &Setup, team: &WeighedTeam, shipment: &Shipment, git: &Git) -> Result<()> {
    if shipment.left_out.iter().all(|path| is_prose(&path.to_string_lossy())) {
        return Ok(());
    }
    let mut files = BTreeMap::new();
    for path in &shipment.left_out {
        let before = shipment.committed(path)?;
        files.insert(path.clone(), FileVersions { after: before.clone(), before });
    }
    for (path, after) in &shipment.files {
        files.insert(path.clone(), FileVersions { before: shipment.committed(path)?, after: after.clone() });
    }
    let mut own = team.evidence().config.check.clone();
    if !team.requests.allowed_checks().chain(&setup.approvals().read()).any(|check| check.runs(&own.setup)) {
        own.setup.clear();
    }
    for command in proved_checks(team.evidence().current()) {
        let job = ProofJob {
            folder: team.subfolder().into(),
            git: git.clone(),
            command: command.into(),
            base: Base::Differences(files.clone()),
            is_refactoring: true,
            must_change_code: false,
            settings: ProofSettings { probe_seconds: Some(0), ..setup.config.proof.with(&own) },
            variables: Vec::new(),
            cache: setup.folders.cache.clone(),
            program: std::env::current_exe()?,
        };
        let proof = proof::prove(&job, &Bench::default(), &mut |_| {});
        ensure!(
            matches!(proof.outcome, ProofOutcome::Proved | ProofOutcome::Doubtful),
            "nothing was committed: without your own changes to {}, {}; name the files that the work needs, as in `crew ship FILE`",
            listed(&shipment.left_out),
            proof.reason()
        );
    }
    Ok(())
}

fn proved_checks(goal: Option<&Goal>) -> BTreeSet<&str> {
    let proofs = goal.into_iter().flat_map(Goal::latest_of_each).filter_map(|verdict| verdict.proof());
    proofs.map(|proof| proof.command.as_str()).collect()
}

fn listed(files: &[PathBuf]) -> String {
    first_few(&files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>(), FILES_NAMED, ", ")
}

fn free_branch(git: &Git, goal: Option<&Goal>, title: &str) -> String {
    let kind = if goal.is_some_and(|goal| goal.sprint.is_some()) { "squad" } else { "team" };
    let words = title.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.take(WORDS_IN_A_BRANCH).collect::<Vec<_>>().join("-").to_lowercase();
    let name = format!("{kind}/{}", if slug.is_empty() { "work" } else { &slug });
    let mut names = [name.clone()].into_iter().chain((2..).map(|nth| format!("{name}-{nth}")));
    names.find(|name| git.resolve(&format!("refs/heads/{name}")).is_none()).unwrap_or_default()
}

fn trailer(goal: Option<&Goal>, is_proved: bool) -> String {
    let checks: Vec<String> =
        proved_checks(goal).iter().map(|check| format!("Proved-by-crew: {}", one_line(check))).collect();
    if is_proved { checks.join("\n") } else { "Not proved by crew.".into() }
}

/// crew never pushes.
fn offer_pull_request(git: &Git, branch: &str, title: &str, goal: Option<&Goal>) -> Result<()> {
    if git.resolve("@{upstream}").is_some() {
        return print("To update its pull request:\n  git push");
    }
    let (branch, title) = (shlex::try_quote(branch)?, shlex::try_quote(title)?);
    let mut offer = format!(
        "To open the pull request:\n  git push --set-upstream origin {branch} && crew report | gh pr create --title {title} --body-file -"
    );
    if goal.is_some_and(|goal| !goal.pictures.is_empty()) {
        offer += " $(crew report --pictures | sed 's/^/--attach=/')\nBefore GitHub CLI 2.99, leave out the last part.";
    }
    print(&offer)
}
