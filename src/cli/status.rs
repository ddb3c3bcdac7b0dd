//! `crew status`

use anyhow::Result;

use super::output::{print, print_json, sections, table};
use super::{evidence, json};
use crate::runtime::Setup;
use crate::team::{Team, Totals};
use crate::text::{count, one_line};

pub fn run(setup: &Setup, named: Option<&str>, as_json: bool) -> Result<u8> {
    let run = setup.run(named)?;
    let team = run.team()?;
    if as_json {
        return print_json(&json::Status::of(&team)).map(|()| 0);
    }
    let agents = team.agents().map(|agent| {
        let (spend, name) = (team.spend_of(&agent.id), agent.name.clone());
        let task = agent.error().or(team.task_of(agent).map(|task| task.subject.as_str())).unwrap_or_default();
        [
            name,
            agent.kind.word().into(),
            agent.state.word().into(),
            count(spend.tokens.total()),
            spend.cost_label(),
            task.into(),
        ]
    });
    let tasks = team.tasks.iter().map(|task| {
        [task.id.clone(), task.status.word().into(), task.owner.clone().unwrap_or_default(), task.subject.clone()]
    });
    let waiting = team
        .queue()
        .iter()
        .map(|open| format!("! {} {}\n", one_line(team.name_of(open.agent.as_str())), open.ask.summary()));
    print(&sections([
        format!(
            "Run {}, {}: {}",
            one_line(&run.id),
            if team.is_live() { "live" } else { "ended" },
            spending(team.totals())
        ),
        waiting.collect(),
        table(["agent", "kind", "state", "tokens", "cost", "task"], &["tokens", "cost"], agents),
        table(["task", "status", "owner", "subject"], &[], tasks),
        evidence::listing(&team),
        team.problems().map(|(about, text)| format!("Problem: {}: {}\n", one_line(about), one_line(text))).collect(),
    ]))?;
    Ok(0)
}

pub fn spending(totals: &Totals) -> String {
    let unpriced: Vec<String> = totals.unpriced.iter().map(|model| format!(", {} unpriced", one_line(model))).collect();
    let (bound, spend) = (if totals.lower_bound { "at least " } else { "" }, totals.spend);
    format!(
        "{bound}{} tokens, {} estimated at API prices{}",
        count(spend.tokens.total()),
        spend.cost,
        unpriced.concat()
    )
}

/// Where each subject of the latest request stands.
pub fn verdicts_in_brief(team: &Team) -> Option<String> {
    let request = team.evidence().current().filter(|request| !request.verdicts.is_empty())?;
    let stands = request.subjects().into_iter().map(|subject| {
        let outcome = request.latest(subject).map_or("unchecked".into(), |verdict| {
            let flags: String = verdict.flags().iter().map(|(word, _)| format!(" ({word})")).collect();
            verdict.outcome().word().to_uppercase() + &flags
        });
        format!("{} {outcome}", one_line(subject))
    });
    Some(stands.collect::<Vec<_>>().join(", "))
}
