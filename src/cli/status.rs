//! `crew status`

use anyhow::Result;

use super::output::{print, print_json, sections, table};
use super::{evidence, json};
use crate::base::text::{count, one_line};
use crate::evidence::WeighedTeam;
use crate::run::setup::Setup;

pub fn state(team: &WeighedTeam) -> &'static str {
    match (team.is_live(), team.is_attached()) {
        (false, _) => "ended",
        (true, true) => "live",
        (true, false) => "detached",
    }
}

pub fn run(setup: &Setup, named: Option<&str>, as_json: bool) -> Result<u8> {
    let run = setup.run(named)?;
    let team = run.team()?;
    if as_json {
        return print_json(&json::Status::of(&team)).map(|()| 0);
    }
    let agents = team.agents().map(|agent| {
        let (spend, name) = (team.spend_of(&agent.id), agent.label.clone());
        let task = agent.error().map(Into::into).or_else(|| team.task_title(agent)).unwrap_or_default();
        [
            name,
            agent.kind.word().into(),
            agent.state.word().into(),
            count(spend.tokens.total()),
            spend.cost_label(),
            task,
        ]
    });
    let tasks = team.task_rows().into_iter().map(|row| {
        let owner = team.owner_of(&row).map(|owner| team.label_of(owner)).unwrap_or_default();
        let (id, status) = row.task.map_or(("", "briefed"), |task| (&task.id, task.status.word()));
        [id.into(), status.into(), owner.into(), row.title()]
    });
    let waiting = team.queue().iter().map(|open| {
        format!("! {} {} ({})\n", one_line(team.label_of(open.agent.as_str())), open.ask.summary(), open.id)
    });
    print(&sections([
        format!("Run {}, {}: {}", one_line(&run.id), state(&team), team.totals().in_words()),
        waiting.collect(),
        table(["agent", "kind", "state", "tokens", "cost", "task"], &["tokens", "cost"], agents),
        table(["task", "status", "owner", "subject"], &[], tasks),
        evidence::listing(&team),
        team.problems().map(|(about, text)| format!("Problem: {}: {}\n", one_line(about), one_line(text))).collect(),
    ]))?;
    Ok(0)
}
