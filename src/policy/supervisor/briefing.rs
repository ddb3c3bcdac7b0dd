//! What crew tells the agents of a workflow, so that none works blind and the lead has nothing to look up or pass on.

use crate::base::text::{clip, first_few};
use crate::evidence::{Goal, WeighedTeam};
use crate::formats::config::TeamConfig;
use crate::model::{Agent, Time};

/// In bytes.
const LONGEST_QUOTED: usize = 4_000;
const FILES_NAMED: usize = 60;

/// What the lead is told along with a goal.
pub(super) fn for_lead(team: &WeighedTeam, is_in_backlog: bool, now: Time) -> String {
    let evidence = team.evidence();
    let mut lines = Vec::new();
    if evidence.always_on {
        lines.push("The team is on: take any request to change code through the crew:team skill.".to_owned());
    }
    lines.push(team_settings(&evidence.config));
    lines.push(match evidence.project_check() {
        Some(check) => format!("The project's check is `{check}`. crew has the user confirm it, so don't ask."),
        None if is_in_backlog => "crew knows no check for this project. Choose one.".into(),
        None => {
            "crew knows no check for this project. Find one, have the user confirm it in one question, and save it as \
                 `check:` in the front matter of .team/config.md."
                .into()
        }
    });
    let teammates = if team.teams_are_on() { "on" } else { "off" };
    let (number, today) = (team.next_task_number(), now.format("%Y-%m-%d"));
    lines.push(format!("Teammates are {teammates}. The first free task id is T{number}. Today is {today}."));
    if is_in_backlog {
        lines.push(
            "This goal is in a backlog, and the user is away. Whatever the steps say, ask nothing that has a safe default: \
             take the default, and list what you assumed in your report. Stay on this branch and don't ship: crew lands the work."
                .into(),
        );
    }
    lines.join("\n")
}

fn team_settings(config: &TeamConfig) -> String {
    let TeamConfig { dev_split, dev_model, dev_effort, qa_model, qa_effort, max_fix_rounds, .. } = config;
    let [ui_url, ui_auth] = [&config.ui_url, &config.ui_auth].map(|value| value.as_deref().unwrap_or("none"));
    format!(
        "Team settings: tracker {}, dev_split {dev_split}, dev_model {dev_model}, dev_effort {dev_effort}, \
         qa_model {qa_model}, qa_effort {qa_effort}, max_fix_rounds {max_fix_rounds}, ui_url {ui_url}, ui_auth {ui_auth}, pr {}",
        // Nobody is asked where to list tasks.
        if config.tracker == "ask" { "chat" } else { &config.tracker },
        if config.pr { "on" } else { "off" }
    )
}

/// What an agent with one of crew's roles is told when it takes up work on a goal.
pub(super) fn for_agent(team: &WeighedTeam, goal: &Goal, agent: &Agent) -> String {
    let (evidence, mut parts) = (team.evidence(), Vec::new());
    let words = team.words_for(goal).join("\n\nAnd later:\n");
    if !words.is_empty() {
        parts.push(format!("The user's request, in their words:\n{}", clip(&words, LONGEST_QUOTED)));
    }
    match (&goal.sprint, &goal.plan) {
        (Some(sprint), _) if sprint.plan.is_some() => {
            parts.push(format!("The plan is {}.", sprint.folder.join("plan.md").display()));
        }
        (None, Some(plan)) => parts.push(format!("The lead's plan:\n{}", clip(plan, LONGEST_QUOTED))),
        _ => {}
    }
    if goal.sprint.is_some() && !evidence.learnings.is_empty() {
        parts
            .push(format!("Lessons of earlier sprints:\n- {}", clip(&evidence.learnings.join("\n- "), LONGEST_QUOTED)));
    }
    if agent.is_checker() {
        let files = team.teams_files_since(goal.began);
        parts.extend(
            (!files.is_empty()).then(|| format!("The team has changed: {}", first_few(&files, FILES_NAMED, ", "))),
        );
        parts.extend(evidence.config.ui_auth.as_ref().map(|login| format!("The saved login is {login}.")));
    }
    parts.join("\n\n")
}
