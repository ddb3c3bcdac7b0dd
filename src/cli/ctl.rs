//! `crew ctl`: drives a live run from a script.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::answer;
use super::arguments::Ctl;
use super::output::{json_line, print, warn, write_out};
use crate::base::event_loop::block_on;
use crate::base::files::{Depth, Tail, TailedLine, Watch};
use crate::base::log::OrLog;
use crate::base::text::plural;
use crate::model::scene::Progress;
use crate::model::{Agent, Answer, Ask, Request};
use crate::run::control::{Connection, ControlResponse, Overview, Verb, lost_proofs, probe};
use crate::run::journal::Run;
use crate::run::server::EXIT_PROBLEM;
use crate::run::setup::Setup;

// The exit codes of `wait`.
pub const NEEDS_A_PERSON: u8 = 3;
pub const FAILED: u8 = 4;
pub const TIMED_OUT: u8 = 124;

pub fn run(setup: &Setup, ctl: Ctl, named: Option<&str>) -> Result<u8> {
    let run = || chosen(setup, named);
    block_on(async {
        match ctl {
            Ctl::Send { agent, text } => order(&run()?, Verb::Send { agent, text: text.join(" ") }).await,
            Ctl::Stop { agent, .. } => order(&run()?, Verb::Stop { agent }).await,
            Ctl::Pause { agent } => order(&run()?, Verb::Pause { agent }).await,
            Ctl::Resume { agent } => order(&run()?, Verb::Resume { agent }).await,
            Ctl::Retry { agent } => order(&run()?, Verb::TryAgain { agent }).await,
            Ctl::Prove { subject } => order(&run()?, Verb::Prove { subject }).await,
            Ctl::Leave { percent } => order(&run()?, Verb::Leave { reserve: percent }).await,
            Ctl::Show { id } => show(&run()?, &id).await,
            Ctl::Answer { id, words } => give(&run()?, &id, |ask| Ok(answer::read(ask, &words)?)).await,
            Ctl::Allow { id } => give(&run()?, &id, |_| Ok(Answer::Allow)).await,
            Ctl::Deny { id, reason } => give(&run()?, &id, |_| Ok(Answer::Deny { reason: reason.join(" ") })).await,
            Ctl::Events => events(run()?).await,
            Ctl::Wait { timeout: None } => wait(&run()?).await,
            Ctl::Wait { timeout: Some(limit) } => wait_at_most(&run()?, limit).await,
            Ctl::End { all: false } => end(vec![run()?]).await,
            Ctl::End { all: true } if named.is_some() => bail!("--all ends every run, so it takes no --run"),
            Ctl::End { all: true } => end(setup.store().hosted()).await,
        }
    })
}

/// A script must not reach one of several runs by chance.
fn chosen(setup: &Setup, named: Option<&str>) -> Result<Run> {
    if let Some(run) = setup.chosen_run(named) {
        return run;
    }
    match &setup.store().hosted_in(&setup.project)[..] {
        [] => setup.run(None),
        [run] => Ok(run.clone()),
        several => {
            let ids: Vec<&str> = several.iter().map(|run| run.id.as_str()).collect();
            bail!("this project has {} live runs; choose one with --run: {}", ids.len(), ids.join(", "))
        }
    }
}

async fn order(run: &Run, verb: Verb) -> Result<u8> {
    if let ControlResponse::Done { text } = Connection::to(run).await?.call(verb, None).await? {
        print(&text)?;
    }
    Ok(0)
}

async fn request(run: &Run, id: &str) -> Result<Request> {
    match Connection::to(run).await?.call(Verb::Show { id: id.into() }, None).await? {
        ControlResponse::Request(request) => Ok(*request),
        _ => bail!("the run did not show {id}"),
    }
}

async fn show(run: &Run, id: &str) -> Result<u8> {
    let request = request(run, id).await?;
    let queue = probe(std::slice::from_ref(run)).await.into_iter().flatten().flat_map(|overview| overview.queue);
    let waiting = queue.into_iter().find(|open| open.id == request.id).context("it is no longer waiting")?;
    print(&answer::in_words(&request.ask, &waiting.background)).map(|()| 0)
}

async fn give(run: &Run, id: &str, answer_to: impl FnOnce(&Ask) -> Result<Answer>) -> Result<u8> {
    let Request { id, ask, .. } = request(run, id).await?;
    order(run, Verb::Answer { id, digest: ask.digest(), answer: answer_to(&ask)? }).await
}

async fn end(runs: Vec<Run>) -> Result<u8> {
    let end = async |run: Run| {
        let ended = async {
            if !run.was_cut_off() {
                Connection::to(&run).await?.end_run().await?;
            }
            // A server that was stuck has been killed, and could not note this itself.
            anyhow::Ok(run.stay_ended()?)
        };
        ended.await.with_context(|| format!("can't end {}", run.id))
    };
    let ending: Vec<_> = runs.iter().map(|run| tokio::spawn(end(run.clone()))).collect();
    let mut ended = 0;
    for outcome in ending {
        match outcome.await? {
            Ok(()) => ended += 1,
            Err(error) => warn(&format!("{error:#}")),
        }
    }
    print(&format!("Ended {}.", plural(ended, "run")))?;
    Ok((ended < runs.len()).into())
}

/// Follows the journal, so a reader that is slow or stuck loses nothing and costs the run nothing.
async fn events(run: Run) -> Result<u8> {
    run.header()?;
    let (mut watch, remote) = Watch::new();
    watch.want(run.folder(), Depth::Changes);
    watch.attach_now();
    let ending = run.clone();
    std::thread::spawn(move || {
        ending.wait_for_end();
        remote.send(());
    });
    let (mut tail, mut has_ended, mut printed) = (Tail::default(), false, Ok(true));
    loop {
        let mut print_event = |line: TailedLine| {
            if let (TailedLine::Whole(line), Ok(true)) = (line, &printed)
                && line.starts_with(br#"{"at":"#)
            {
                printed = write_out((json_line(&String::from_utf8_lossy(line)) + "\n").as_bytes());
            }
        };
        // A run that is not kept takes its journal with it.
        tail.read(&run.journal, u64::MAX, &mut print_event).or_log("read the journal");
        if has_ended || !matches!(printed, Ok(true)) {
            return printed.map(|_| 0);
        }
        has_ended = !watch.next(true).instructions.is_empty();
    }
}

async fn wait_at_most(run: &Run, limit: Duration) -> Result<u8> {
    // However short the limit, the run has time to say where it stands.
    match tokio::time::timeout(limit.max(Duration::from_millis(200)), wait(run)).await {
        Ok(outcome) => outcome,
        Err(_) => print("timed out").map(|()| TIMED_OUT),
    }
}

async fn wait(run: &Run) -> Result<u8> {
    match Connection::to(run).await {
        Ok(mut connection) => {
            connection.tell(Verb::Follow, None).await?;
            while let Some(response) = connection.next().await {
                let ControlResponse::Overview(mut overview) = response else { continue };
                // A file may have changed a moment ago, and taken a proof with it.
                if overview.progress == Progress::Finished && overview.proved.1 > 0 {
                    let Ok(settled) = once_proved(run).await else { continue };
                    overview = settled;
                }
                if let Some((code, words)) = outcome(&overview) {
                    return print(&words).map(|()| code);
                }
            }
            run.wait_for_end();
        }
        Err(error) if run.is_live() => return Err(error),
        Err(_) => {}
    }
    let (code, words) = outcome_at_end(run)?;
    print(&words).map(|()| code)
}

async fn once_proved(run: &Run) -> Result<Box<Overview>> {
    let mut connection = Connection::to(run).await?;
    connection.call_patiently(Verb::AwaitProofs).await?;
    match connection.call(Verb::Overview, None).await? {
        ControlResponse::Overview(overview) => Ok(overview),
        _ => bail!("the run gave no overview"),
    }
}

fn outcome(overview: &Overview) -> Option<(u8, String)> {
    let lines = |lines: &mut dyn Iterator<Item = String>| lines.collect::<Vec<_>>().join("\n");
    match overview.progress {
        Progress::NotStarted | Progress::Working => None,
        Progress::Finished if overview.is_stopped => Some((FAILED, "failed: the team was stopped".into())),
        Progress::Finished if !overview.lost_proofs.is_empty() => {
            Some((FAILED, lines(&mut overview.lost_proofs.iter().map(|lost| format!("failed: {lost}")))))
        }
        Progress::Finished => Some((0, "finished".into())),
        Progress::Failed => {
            Some((FAILED, lines(&mut overview.failed.iter().map(|(name, error)| format!("failed: {name}: {error}")))))
        }
        Progress::NeedsYou => {
            let asked =
                overview.queue.iter().map(|open| format!("needs you: {} {} {}", open.id, open.agent, open.summary));
            let paused = overview.paused.iter().map(|name| format!("needs you: {name} is paused"));
            Some((NEEDS_A_PERSON, lines(&mut asked.chain(paused))))
        }
    }
}

fn outcome_at_end(run: &Run) -> Result<(u8, String)> {
    if !run.journal.exists() {
        return Ok((FAILED, "failed: the run ended before the team had finished".into()));
    }
    let team = run.team()?;
    let was_cut_off = |agent: &Agent| team.has_worked_in_launch(agent) && agent.is_in_turn();
    let had_work = |agent: &Agent| was_cut_off(agent) || !agent.running_commands().is_empty();
    let failure = if run.was_cut_off() && team.agents().any(had_work) {
        "the run was cut off before the team had finished; `crew restore` brings it back".into()
    } else if let Some((_, text)) = team.problems().find(|(about, _)| *about == EXIT_PROBLEM) {
        format!("{EXIT_PROBLEM}: {text}")
    } else if let Some(agent) = team.failed_agents().next() {
        format!("{}: {}", agent.name, agent.error().unwrap_or_default())
    } else if !team.has_worked() || team.agents().any(was_cut_off) {
        "the run ended before the team had finished".into()
    } else if let Some(lost) = lost_proofs(&team).into_iter().next() {
        lost
    } else {
        return Ok((0, "finished".into()));
    };
    Ok((FAILED, format!("failed: {failure}")))
}
