//! The rules on when work counts as done, and when it has gone on for too long.

use std::collections::BTreeMap;

use super::{Attempt, Breach, Intent, decision, has_crew_role, is_crew_role};
use crate::base::text::{clip, one_line, plural};
use crate::evidence::{Flag, Goal, SPRINT, Shortfall, WeighedTeam};
use crate::formats::brief::{Brief, task_id, task_ids};
use crate::formats::consensus::{ConsensusRow, ConsensusRuling};
use crate::formats::review::{ReviewFinding, Severity};
use crate::formats::text::telling_words;
use crate::model::{Agent, AgentId, Answer, CallStatus, Choice, Rule};
use std::sync::Arc;

const STRIKES: usize = 3;
/// How much of each round's report the user is shown when a loop ends.
const REPORT_BYTES: usize = 8 * 1024;
const SPRINT_ROUNDS: u32 = 2;
const SPRINT_ROLES: [&str; 4] = ["builder", "fixer", "judge", "qa"];

pub(super) fn breaches(team: &WeighedTeam, attempt: Attempt) -> Vec<Breach> {
    let loops = spent_loops(team).into_iter().filter(|(subject, _)| is_work_on(team, attempt, subject));
    let strikes = strikes(attempt.agent).into_iter().filter(|(command, breach)| {
        let undecided_then = decision(team, breach.rule, &breach.scope).is_none_or(|(at, _)| attempt.began <= at);
        undecided_then || matches!(attempt.intent, Intent::Run { command: again, .. } if again == command)
    });
    let unproved = unproved(team, attempt);
    loops.map(|(_, breach)| breach).chain(strikes.map(|(_, breach)| breach)).chain(unproved).collect()
}

pub(super) fn standing(team: &WeighedTeam) -> Vec<Breach> {
    let strikes = team.active_agents().filter(|agent| agent.is_in_turn()).flat_map(strikes).map(|(_, breach)| breach);
    spent_loops(team).into_iter().map(|(_, breach)| breach).chain(strikes).collect()
}

/// The agents whose work is a task of the current goal, or its sprint.
pub fn working_on<'a>(team: &'a WeighedTeam, subject: &'a str) -> impl Iterator<Item = &'a Agent> {
    let goal = team.evidence().current();
    team.agents().filter(move |agent| {
        let in_goal = goal.is_some_and(|goal| agent.last_worked() >= goal.began);
        let has_judged =
            || goal.is_some_and(|goal| goal.history(subject).any(|verdict| verdict.by.as_ref() == Some(&agent.id)));
        let is_on_it = || match (subject, team.subject_of(agent)) {
            (SPRINT, _) => agent.short_role().is_some_and(|role| SPRINT_ROLES.contains(&role)),
            (_, Some(own)) => own == subject,
            (_, None) => has_judged(),
        };
        !agent.id.is_lead() && in_goal && is_on_it()
    })
}

fn concerns_crew(team: &WeighedTeam, goal: &Goal, subject: &str) -> bool {
    let owner = goal.briefs.get(subject).and_then(|brief| brief.owner.as_deref());
    let mut checkers = goal.history(subject).filter_map(|verdict| team.agent(verdict.by.as_ref()?));
    owner.is_some_and(|owner| is_crew_role(owner) || (owner == "lead" && goal.text.is_some()))
        || working_on(team, subject).any(has_crew_role)
        || checkers.any(has_crew_role)
}

/// Whether a call would carry on the work on a task or sprint.
pub fn is_work_on(team: &WeighedTeam, Attempt { agent, intent, .. }: Attempt, subject: &str) -> bool {
    let is_on_it = |id: &AgentId| working_on(team, subject).any(|worker| worker.id == *id);
    let names_it = |text: &str| text.lines().take(2).find_map(task_id).as_deref() == Some(subject);
    match intent {
        // Reporting back is no further work, and a checker may be sending the very verdict that ended the loop.
        Intent::Message { to, .. } if to == "lead" => false,
        Intent::Message { to, text } => team
            .addressed(to)
            .is_some_and(|to| is_on_it(&to.id) && task_id(text).is_none_or(|named| named == subject) || names_it(text)),
        Intent::Start { role, .. } if subject == SPRINT => {
            role.rsplit(':').next().is_some_and(|role| SPRINT_ROLES.contains(&role))
        }
        Intent::Start { about, .. } => names_it(about),
        Intent::Complete(_) => false,
        _ => is_on_it(&agent.id),
    }
}

/// The user's decision on a loop holds until the subject fails again.
fn loop_scope(goal: &Goal, failures: usize, subject: &str) -> String {
    format!("{}/{failures}/{subject}", goal.number)
}

/// The task or sprint that a fix loop's scope is about.
pub fn subject_of_loop(scope: &str) -> &str {
    scope.splitn(3, '/').last().unwrap_or(scope)
}

/// The subjects that have used up their rounds without passing.
fn spent_loops(team: &WeighedTeam) -> Vec<(&str, Breach)> {
    let Some(goal) = team.evidence().current() else { return Vec::new() };
    let breach = |subject: &str, count: usize, summary: String, detail: String| Breach {
        rule: Rule::FixLoopEnds,
        scope: loop_scope(goal, count, subject),
        agent: AgentId::lead(),
        advice: format!("{subject} has used up its fix rounds."),
        concerns_crew: concerns_crew(team, goal, subject),
        summary,
        detail,
    };
    let mut spent = Vec::new();
    for subject in &team.evidence().out_of_rounds {
        let rounds: Vec<String> = goal
            .failures(subject)
            .map(|verdict| format!("Round {}\n{}", verdict.round, clip(verdict.claim.text.trim(), REPORT_BYTES)))
            .collect();
        let summary =
            format!("has no fix round left for {subject}, which has failed {}", plural(rounds.len(), "check"));
        spent.push((subject.as_str(), breach(subject, rounds.len(), summary, rounds.join("\n\n"))));
    }
    let consensus = goal.sprint.as_ref().and_then(|sprint| sprint.consensus.as_ref());
    if let Some((_, consensus)) = consensus.filter(|(written, _)| Some(*written) >= team.started())
        && let Some(last) = consensus.rounds.last().filter(|last| last.number >= SPRINT_ROUNDS)
        && last.rows.iter().any(|row| row.computed() == Some(ConsensusRuling::Fix))
    {
        let history = consensus.rounds.iter().rev().map(|round| {
            let to_fix = round.rows.iter().filter(|row| row.computed() == Some(ConsensusRuling::Fix));
            let heading = format!("Round {}{}", round.number, if round == last { ", still open" } else { "" });
            to_fix.fold(heading, |text, row| match round == last {
                true => format!("{text}\n{}", open_finding(goal, row)),
                false => format!("{text}\nFIX  {}", row.finding),
            })
        });
        let summary = format!("still has findings to fix after round {} of the sprint", last.number);
        spent.push((SPRINT, breach(SPRINT, last.number as usize, summary, history.collect::<Vec<_>>().join("\n\n"))));
    }
    spent
}

/// A row of the table, with the place and the reasoning from the review that has it.
fn open_finding(goal: &Goal, row: &ConsensusRow) -> String {
    let wanted = telling_words(&row.finding);
    // The lead often rewords a finding's title.
    let shared = |finding: &ReviewFinding| telling_words(&finding.title).intersection(&wanted).count();
    let findings = goal.sprint.iter().flat_map(|sprint| sprint.reviews.values()).flat_map(|review| &review.findings);
    let found = findings.max_by_key(|finding| shared(finding));
    let found =
        found.filter(|best| shared(best) > 0 && shared(best) * 2 >= wanted.len().min(telling_words(&best.title).len()));
    let severity = row.severity.or(found.map(|finding| finding.severity)).map_or("severity unknown", Severity::word);
    let reasoning = match found {
        Some(ReviewFinding { file: Some(place), issue, .. }) => format!("{place}: {issue}"),
        Some(ReviewFinding { issue, .. }) => issue.clone(),
        None => "No review has a finding of that name; the Evidence view has them all.".into(),
    };
    format!("FIX  {} ({severity})\n     {}", row.finding, clip(&reasoning, REPORT_BYTES))
}

/// How one command of a builder's has fared.
#[derive(Default)]
struct Streak<'a> {
    /// The output of each failure since its last success.
    failures: Vec<&'a str>,
    /// How often it struck out before that success.
    earlier_strikeouts: usize,
}

/// The commands that a builder has seen fail three times running.
fn strikes(agent: &Agent) -> Vec<(&str, Breach)> {
    if agent.short_role() != Some("builder") {
        return Vec::new();
    }
    let mut streaks: BTreeMap<&str, Streak> = BTreeMap::new();
    for (_, command, call) in agent.activity.commands() {
        let Some(result) = &call.result else { continue };
        let streak = streaks.entry(command.trim()).or_default();
        match result.status {
            CallStatus::Exit(_) => streak.failures.push(&result.output),
            CallStatus::Ok | CallStatus::Background => {
                streak.earlier_strikeouts += std::mem::take(&mut streak.failures).len() / STRIKES;
            }
            CallStatus::Failed | CallStatus::Refused => {}
        }
    }
    let struck_out = streaks.into_iter().filter(|(_, streak)| streak.failures.len() >= STRIKES);
    let breaches = struck_out.map(|(command, Streak { failures, earlier_strikeouts })| {
        let strikeouts = failures.len() / STRIKES;
        let counted = strikeouts * STRIKES;
        let breach = Breach {
            rule: Rule::ThreeStrikes,
            // Not the call's time or place in the history: a later source can move the one, and trimming the other.
            scope: format!("{}/{}/{command}", agent.id, earlier_strikeouts + strikeouts),
            agent: agent.id.clone(),
            summary: format!("has seen `{}` fail {counted} times running", one_line(command)),
            detail: format!("$ {command}\n{}", failures[counted - 1]),
            advice: "That command keeps failing. Stop, and report what you tried.".into(),
            concerns_crew: has_crew_role(agent),
        };
        (command, breach)
    });
    breaches.collect()
}

/// The briefed tasks that a call would mark as completed.
pub fn completed_by<'a>(team: &'a WeighedTeam, intent: &Intent) -> Vec<(&'a Goal, &'a str)> {
    let Intent::Complete(id) = intent else { return Vec::new() };
    let Some(task) = team.tasks.get(id) else { return Vec::new() };
    // Once its id has gone to a newer task on the list, a task answers to its own goal.
    let is_superseded = task
        .label
        .as_ref()
        .and_then(|label| team.task_named(label))
        .is_some_and(|newest| newest.created > task.created);
    let Some(goal) = (if is_superseded { team.evidence().goal_for(task) } else { team.evidence().current() }) else {
        return Vec::new();
    };
    let ids = task_ids(&task.subject);
    let is_meant = |brief: &&Arc<Brief>| {
        if ids.is_empty() { brief.title.eq_ignore_ascii_case(task.subject.trim()) } else { ids.contains(&brief.id) }
    };
    goal.briefs
        .values()
        .chain(goal.withdrawn.values())
        .filter(is_meant)
        .map(|brief| (goal, brief.id.as_str()))
        .collect()
}

fn unproved(team: &WeighedTeam, attempt: Attempt) -> Option<Breach> {
    completed_by(team, attempt.intent).into_iter().find_map(|(goal, subject)| {
        let failures = goal.failures(subject).count();
        let decided = decision(team, Rule::FixLoopEnds, &loop_scope(goal, failures, subject));
        let lack = goal
            .shortfall(subject)
            .filter(|_| !matches!(decided, Some((_, Answer::Choose { choice: Choice::Accept, .. }))))?;
        let (key, lack) = match lack {
            Shortfall::NoVerdict if goal.withdrawn.contains_key(subject) => {
                ("none", "its brief was deleted before it had a verdict".to_owned())
            }
            Shortfall::NoVerdict => ("none", "it has no verdict yet".to_owned()),
            Shortfall::InProgress => ("in_progress", "a fix is under way".to_owned()),
            Shortfall::EndsIn(outcome) => ("no_pass", format!("its latest verdict is {}", outcome.word())),
            Shortfall::Flagged(flag @ Flag::UnmetCriterion(_)) => {
                (flag.key(), format!("its pass has an {} ({flag})", flag.word()))
            }
            Shortfall::Flagged(flag) => (flag.key(), format!("its pass is {} ({flag})", flag.word())),
        };
        let is_about_proof =
            goal.latest(subject).is_some_and(|verdict| verdict.could_be_proved() && verdict.lack_of_proof().is_none());
        let remedy = if goal.withdrawn.contains_key(subject) {
            "Delete the task too, or write its brief again."
        } else if is_about_proof {
            "Have that mended first."
        } else {
            "It needs a fresh PASS from a QA agent that did not edit it."
        };
        Some(Breach {
            rule: Rule::DoneNeedsProof,
            // The user's word holds until there is another verdict, or something else speaks against this one.
            scope: format!("{}/{subject}/{}/{key}", goal.number, goal.history(subject).count()),
            agent: attempt.agent.id.clone(),
            summary: format!("marks {subject} as done, but {lack}"),
            detail: String::new(),
            advice: format!("{subject} can't be completed: {lack}. {remedy}"),
            concerns_crew: has_crew_role(attempt.agent) || concerns_crew(team, goal, subject),
        })
    })
}

pub(super) fn miscounted(team: &WeighedTeam) -> Option<Breach> {
    let goal = team.evidence().current()?;
    let (written, consensus) =
        goal.sprint.as_ref()?.consensus.as_ref().filter(|(written, _)| Some(*written) >= team.started())?;
    let wrong = consensus.rounds.iter().flat_map(|round| &round.rows).filter(|row| row.breaks_rule());
    let rows: Vec<String> = wrong
        .filter_map(|row| Some(format!("\"{}\" must be {}", row.finding, row.computed()?.word().to_uppercase())))
        .collect();
    (!rows.is_empty()).then(|| Breach {
        rule: Rule::Consensus,
        scope: written.to_string(),
        agent: AgentId::lead(),
        summary: format!("wrote a verdict.md that breaks the consensus rule: {}", rows.join("; ")),
        detail: String::new(),
        advice: format!(
            "verdict.md breaks the consensus rule. By its own votes, {}. Correct it before you go on.",
            rows.join("; ")
        ),
        concerns_crew: concerns_crew(team, goal, SPRINT),
    })
}
