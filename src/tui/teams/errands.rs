//! Does what the board asks of a run, and starts new runs.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::following::FollowedRuns;
use crate::base::terminal::Tty;
use crate::base::text::one_line;
use crate::model::Request;
use crate::run::control::{Connection, ControlResponse, Verb};
use crate::tui::app::Errand;
use crate::worktree::git::Git;

/// The user is looking at nothing meanwhile.
const SHOWN_WITHIN: Duration = Duration::from_millis(1_500);

pub enum ErrandOutcome {
    Done,
    Notice(String),
    Fetched(String, Result<Box<Request>, String>),
    /// The run has shown that it can be trusted with the terminal.
    Ready(String),
}

pub async fn carry_out(errand: Errand, mut runs: FollowedRuns) -> ErrandOutcome {
    let outcome = match errand {
        Errand::Fetch(run, id) => {
            let request = match call_at_once(&runs, &run, Verb::Show { id }).await {
                Ok(ControlResponse::Escalation(request)) => Ok(request),
                Ok(_) => Err("The run did not show the request".into()),
                Err(error) => Err(format!("Not shown: {error:#}")),
            };
            Ok(ErrandOutcome::Fetched(run, request))
        }
        Errand::Open(run) => call_at_once(&runs, &run, Verb::Knock).await.map(|_| ErrandOutcome::Ready(run)),
        Errand::Call(run, verb) => order(&runs, &run, verb).await,
        Errand::Start { folder, in_worktree } => match spawn_blocking(move || start(&folder, in_worktree)).await {
            Ok(Ok(run)) => {
                runs.until_listed(&run).await;
                Ok(ErrandOutcome::Ready(run))
            }
            Ok(Err(error)) => Err(error),
            Err(error) => Err(error.into()),
        },
        Errand::Quit => Ok(ErrandOutcome::Done),
    };
    outcome.unwrap_or_else(|error| ErrandOutcome::Notice(format!("Not done: {error:#}")))
}

async fn connect(runs: &FollowedRuns, id: &str) -> Result<Connection> {
    Connection::to(&runs.run(id).context("that run has ended")?).await
}

async fn call_at_once(runs: &FollowedRuns, id: &str, verb: Verb) -> Result<ControlResponse> {
    let answered = timeout(SHOWN_WITHIN, async { connect(runs, id).await?.call(verb, None).await }).await;
    runs.mark(id, answered.is_err());
    answered.ok().context("that run does not answer")?
}

async fn order(runs: &FollowedRuns, id: &str, verb: Verb) -> Result<ErrandOutcome> {
    if verb == Verb::End {
        return connect(runs, id).await?.end_run().await.map(|()| ErrandOutcome::Done);
    }
    // An order that a frozen run finds on waking would come long after the user was told that it had failed.
    call_at_once(runs, id, Verb::Knock).await?;
    let is_message = matches!(verb, Verb::Send { .. });
    // The terminal's descriptors are what tells a person's answer from a script's.
    let tty = matches!(verb, Verb::Answer { .. }).then(Tty::standard).transpose()?;
    match connect(runs, id).await?.call(verb, tty.as_ref()).await? {
        ControlResponse::Done { text } if is_message => Ok(ErrandOutcome::Notice(format!("The message is {text}"))),
        _ => Ok(ErrandOutcome::Done),
    }
}

/// Returns the new run's id.
fn start(folder: &str, in_worktree: bool) -> Result<String> {
    let folder = match (PathBuf::from(folder).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.into(),
    };
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let mut crew = Command::new(std::env::current_exe().context("can't find crew's own program")?);
    crew.arg("--detach").current_dir(&folder).stdin(Stdio::null());
    if in_worktree {
        ensure!(Git::containing(&folder).is_some(), "{} is not in a git repository", folder.display());
        crew.args(["--worktree", &chrono::Local::now().format("crew-%m%d-%H%M%S").to_string()]);
    }
    let output = crew.output().context("can't start crew")?;
    if !output.status.success() {
        bail!("{}", one_line(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
