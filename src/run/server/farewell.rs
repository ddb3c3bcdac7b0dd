//! What is left on the terminal when a run has ended.

use crate::base::text::{plural, visible};
use crate::claude::arguments::resuming;
use crate::evidence::WeighedTeam;
use crate::run::control::probe;
use crate::run::journal::Run;
use crate::run::session::Handle;
use crate::run::setup::Setup;

/// `options` are those to give again when resuming.
pub fn summary(team: &WeighedTeam, run: Option<&Run>, code: u8, last_screen: &str, options: &[String]) -> Vec<String> {
    let has_conversed = team.opening_request().is_some() || team.totals().spend.tokens.total() > 0;
    let mut lines = Vec::new();
    // Claude Code's own hint names a plugin folder that is gone by now.
    let said = last_screen.split("Resume this session with:").next().unwrap_or_default().trim();
    if !said.is_empty() && ((1..128).contains(&code) || !has_conversed) {
        lines.push(visible(said).into_owned());
    }
    if let Some(session) = team.session().filter(|_| has_conversed) {
        lines.push(format!("crew: {} · {}", plural(team.agents().count(), "agent"), team.totals().in_words()));
        lines.extend(team.verdicts_in_brief().map(|verdicts| format!("Verdicts: {verdicts}")));
        lines.extend(run.map(|run| format!("Write it up with: crew report {}", run.id)));
        let words = ["crew"].into_iter().chain(resuming(options, session));
        lines.push(format!("Resume with: {}", visible(&shlex::try_join(words).unwrap_or_default())));
    }
    lines
}

/// A line about this project's other runs that no terminal shows, if it has any.
pub async fn detached_runs(setup: &Setup, own: &Handle) -> Option<String> {
    let (store, project) = (setup.store(), setup.project.clone());
    let mut runs = tokio::task::spawn_blocking(move || store.hosted_in(&project)).await.ok()?;
    runs.retain(|run| own.run.as_ref().is_none_or(|own| own.id != run.id));
    let probed = runs.iter().zip(probe(&runs).await);
    let detached: Vec<&Run> =
        probed.filter(|(_, overview)| overview.as_ref().is_none_or(|run| !run.attached)).map(|(run, _)| run).collect();
    match detached[..] {
        [] => None,
        [run] => Some(format!("This project has a detached run: crew open {}", run.id)),
        _ => Some(format!("This project has {} detached runs; `crew runs` lists them", detached.len())),
    }
}
