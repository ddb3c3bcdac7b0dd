//! `crew status`

use anyhow::Result;
use chrono::{Local, Utc};

use super::output::{print, print_json, sections, table};
use super::{evidence, json};
use crate::base::text::{count, one_line};
use crate::evidence::WeighedTeam;
use crate::model::clock_time;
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
        format!(
            "Run {}, {}: {}",
            one_line(&run.id),
            if run.was_cut_off() { "cut off" } else { state(&team) },
            team.totals().in_words()
        ),
        limits(&team),
        waiting.collect(),
        table(["agent", "kind", "state", "tokens", "cost", "task"], &["tokens", "cost"], agents),
        table(["task", "status", "owner", "subject"], &[], tasks),
        evidence::listing(&team),
        team.problems().map(|(about, text)| format!("Problem: {}: {}\n", one_line(about), one_line(text))).collect(),
    ]))?;
    Ok(0)
}

fn limits(team: &WeighedTeam) -> String {
    let (now, limits) = (Utc::now(), &team.usage.limits);
    let windows: Vec<String> = limits.windows(now).map(|window| window.in_words(now, &Local)).collect();
    let shares: Vec<String> = limits.shares().iter().map(ToString::to_string).collect();
    let mut lines = Vec::new();
    lines.extend((!windows.is_empty()).then(|| format!("The plan's limits: {}", windows.join(", "))));
    lines.extend((!shares.is_empty()).then(|| format!("This run used {}", shares.join(", "))));
    if let Some((until, reserve)) = team.waits_for_reset().zip(team.reserve()) {
        lines.push(format!("Paused until {}, to leave you {}%", clock_time(until, now, &Local), reserve.percent()));
    }
    lines.join("\n")
}
