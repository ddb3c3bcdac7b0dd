//! Finds work that is left lying: open tasks that nobody will take up, and mail that nobody will read.

use super::Excuses;
use crate::base::text::{one_line, plural};
use crate::evidence::WeighedTeam;
use crate::model::{Agent, AgentId, AgentKind, AgentState, Ask, Message, Snag, SnagKind, Task, TaskStatus, Time, Turn};

const TASKS_LISTED: usize = 12;
const MAIL_LOOKED_AT: usize = 20;
/// Addresses that Claude Code knows without a member of that name.
const STANDING_ADDRESSES: [&str; 4] = ["*", "team-lead", "main", "user"];

/// The most telling comes first.
pub fn find(team: &WeighedTeam, now: Time, excuses: &Excuses) -> Vec<Snag> {
    let Some(lead) = team.agent(&AgentId::lead()) else { return Vec::new() };
    // A lead that is at work may be seeing to it. One that the user has cut short is waiting for them.
    let has_ended_turn = matches!(lead.turns.current(), Some((_, Turn::Ended | Turn::Left { .. })));
    if !has_ended_turn || !team.has_worked() || team.is_paused(lead) || (excuses.was_stopped)(&lead.id) {
        return Vec::new();
    }
    let open: Vec<&Task> = team.tasks.iter().filter(|task| task.status.is_open()).collect();
    let mut found: Vec<_> = open.iter().filter_map(|task| orphan(team, task, excuses)).collect();
    found.extend(stray_mail(team));
    if !open.is_empty() && !excuses.expects_work && stands_still(team) {
        found.push(idle_team(team, &open));
    }
    let snag = |(scope, summary, detail)| Snag {
        kind: SnagKind::Standstill,
        scope,
        summary,
        detail,
        since: now,
        holds: false,
    };
    found.into_iter().map(snag).collect()
}

/// A scope, a summary that reads on from the lead's name, and the details.
type StandstillText = (String, String, String);

fn is_at_work(agent: &Agent) -> bool {
    agent.state.is_busy() && matches!(agent.turns.current(), Some((_, Turn::Began | Turn::Left { .. })))
}

fn stands_still(team: &WeighedTeam) -> bool {
    // A lone lead with its user beside it is plain Claude Code, and waits for their next prompt.
    let has_team = team.agents().any(|agent| !agent.id.is_lead() && team.has_worked_in_launch(agent));
    let is_explained =
        team.failed_agents().next().is_some() || team.queue().iter().any(|open| !matches!(open.ask, Ask::Stuck(_)));
    (has_team || !team.is_attached()) && !is_explained && !team.active_agents().any(is_at_work)
}

fn task_line(team: &WeighedTeam, task: &Task) -> String {
    let owner = task.owner.as_deref().map_or("no owner", |owner| team.name_of(owner));
    let blockers: Vec<String> =
        team.tasks.blockers(task).map(|blocker| format!(", waits for #{}", blocker.id)).collect();
    one_line(&format!("#{} {} ({}, {owner}{})", task.id, task.subject, task.status.word(), blockers.concat()))
}

fn idle_team(team: &WeighedTeam, open: &[&Task]) -> StandstillText {
    let ids: Vec<&str> = open.iter().map(|task| task.id.as_str()).collect();
    let lines: Vec<String> = open.iter().take(TASKS_LISTED).map(|task| task_line(team, task)).collect();
    let summary = format!("has {}, and nobody is working", plural(open.len(), "open task"));
    (format!("tasks {}", ids.join(" ")), summary, lines.join("\n"))
}

fn orphan(team: &WeighedTeam, task: &Task, excuses: &Excuses) -> Option<StandstillText> {
    let address = task.owner.as_deref().filter(|owner| !owner.is_empty() && !STANDING_ADDRESSES.contains(owner))?;
    let is_gone = match team.addressed(address) {
        Some(owner) if (excuses.was_stopped)(&owner.id) || !team.has_worked_in_launch(owner) => false,
        // A subagent that is done leaves its task for the lead to have checked.
        Some(owner) => {
            owner.state == AgentState::Stopped || (owner.kind == AgentKind::Teammate && owner.state == AgentState::Done)
        }
        // A task is often given to a teammate before that is started, and a subagent can sign with any name.
        None => {
            task.status == TaskStatus::InProgress
                && !team.active_agents().any(|agent| agent.kind == AgentKind::Subagent && is_at_work(agent))
                && team.agents().any(|agent| agent.kind == AgentKind::Teammate)
        }
    };
    is_gone.then(|| {
        let summary = format!("has task #{} open, and its owner {} is gone", task.id, team.name_of(address));
        (format!("owner {} {address}", task.id), summary, task_line(team, task))
    })
}

/// The last word of an agent that has stopped working, if it went to nobody.
fn stray_mail(team: &WeighedTeam) -> Vec<StandstillText> {
    let (mut senders, mut found) = (Vec::new(), Vec::new());
    for posting in team.mail.conversation().iter().rev().take(MAIL_LOOKED_AT) {
        let Message::Agent(letter) = team.mail.open(posting) else { continue };
        if senders.contains(&&letter.from) || Some(posting.at) < team.launched() {
            continue;
        }
        senders.push(&letter.from);
        // An address with a colon is another session's.
        let is_known = team.addressed(&letter.to).is_some()
            || STANDING_ADDRESSES.contains(&letter.to.as_str())
            || letter.to.contains(':');
        let has_moved_on =
            |sender: &Agent| sender.is_in_turn() || sender.turns.began_before(Time::MAX_UTC) > Some(posting.at);
        if !is_known && !team.addressed(&letter.from).is_some_and(has_moved_on) {
            let (from, to) = (team.name_of(&letter.from), &letter.to);
            let summary = format!("has no member {to}, so mail from {from} went to nobody");
            found.push((format!("mail {from} {to}"), summary, letter.text.clone()));
        }
    }
    found
}
