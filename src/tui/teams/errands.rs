//! Does what the board asks of a run or a backlog.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::following::FollowedRuns;
use super::starting::{start_backlog, start_run, typed_folder};
use crate::backlog::{BacklogFolder, BacklogOrder, Repository};
use crate::base::terminal::Tty;
use crate::claude::installation::INSIDE_CREW;
use crate::run::control::{Connection, ControlResponse, Verb};
use crate::run::setup::Setup;
use crate::tui::app::{Errand, ErrandOutcome, GoalRef};

/// The user is looking at nothing meanwhile.
const SHOWN_WITHIN: Duration = Duration::from_millis(1_500);

pub async fn carry_out(errand: Errand, mut runs: FollowedRuns, setup: Arc<Setup>) -> ErrandOutcome {
    let outcome = match errand {
        Errand::Fetch(run, id) => Ok(match call_at_once(&runs, &run, Verb::Show { id }).await {
            Ok(ControlResponse::Request(request)) => ErrandOutcome::Fetched(run, request),
            Ok(_) => ErrandOutcome::NotFetched(run, "The run did not show the request".into()),
            Err(error) => ErrandOutcome::NotFetched(run, format!("Not shown: {error:#}")),
        }),
        Errand::Open(run) => call_at_once(&runs, &run, Verb::Knock).await.map(|_| ErrandOutcome::Ready(run)),
        Errand::Call(run, verb) => order(&runs, &run, verb).await,
        other => {
            let outcome =
                spawn_blocking(move || on_disk(other, &setup)).await.unwrap_or_else(|error| Err(error.into()));
            if let Ok(ErrandOutcome::Ready(run)) = &outcome {
                runs.until_listed(run).await;
            }
            outcome
        }
    };
    outcome.unwrap_or_else(|error| ErrandOutcome::Notice(format!("Not done: {error:#}")))
}

/// The errands that block.
fn on_disk(errand: Errand, setup: &Setup) -> Result<ErrandOutcome> {
    ensure!(std::env::var_os(INSIDE_CREW).is_none(), "crew takes no orders from inside a run");
    let state = &setup.folders.state;
    let named = |key: &str| BacklogFolder::named(state, key);
    Ok(match errand {
        Errand::Start(start) => start_run(setup, start)?,
        Errand::StartBacklog { backlog, check } => start_backlog(&named(&backlog).view()?.project, check)?,
        Errand::AddGoal { folder, text } => {
            let repository = Repository::containing(&typed_folder(&folder)?)?;
            BacklogFolder::of(state, &repository).add(&repository, vec![text], None, &[], false)?;
            ErrandOutcome::Done
        }
        Errand::Order { backlog, order } => {
            named(&backlog).give(&order)?;
            ErrandOutcome::Done
        }
        Errand::Review(goal) => ErrandOutcome::Review(goal.clone(), named(&goal.backlog).review(goal.id)?),
        Errand::Visit(GoalRef { backlog, id }) => {
            let folder = named(&backlog);
            folder.give(&BacklogOrder::Visit { goal: id })?;
            let view = folder.wait(&setup.store(), |goal| goal.id == id, None)?;
            match view
                .as_ref()
                .and_then(|view| view.goal(id))
                .filter(|goal| goal.live)
                .and_then(|goal| goal.run.clone())
            {
                Some(run) => ErrandOutcome::Ready(run),
                None => bail!("its run did not come back"),
            }
        }
        Errand::Call(..) | Errand::Fetch(..) | Errand::Open(_) | Errand::SignIn | Errand::Quit => ErrandOutcome::Done,
    })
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
