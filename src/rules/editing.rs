//! The rules on who may edit what.

use std::path::Path;

use super::{Attempt, Breach, Intent, has_crew_role};
use crate::team::{Agent, Edit, Rule, Team};
use crate::workflow::layout::is_litter;

/// How many files beyond the plan a builder may change before the user is asked, and again after each yes.
const UNPLANNED_FILES: usize = 5;

pub(super) fn breaches(team: &Team, attempt: Attempt) -> Vec<Breach> {
    let (Intent::Edit(path), agent) = (attempt.intent, attempt.agent) else { return Vec::new() };
    let shown = team.show_path(path);
    let breach = |rule, scope: String, summary: String, detail: String, advice: &str| Breach {
        rule,
        scope: format!("{}/{scope}", agent.id),
        agent: agent.id.clone(),
        summary,
        detail,
        advice: advice.into(),
        concerns_crew: has_crew_role(agent),
    };
    if agent.is_checker() {
        let advice = "You check this work, so you may not edit it. Put what should change in your report.";
        return vec![breach(
            Rule::CheckersDontEdit,
            shown.clone(),
            format!("checks, yet edits {shown}"),
            String::new(),
            advice,
        )];
    }
    let Some(place) = team.place(path).filter(|place| place.is_code()) else { return Vec::new() };
    let mut breaches = Vec::new();

    let brief = team.brief_of(agent).filter(|brief| !agent.id.is_lead() && !brief.files.is_empty());
    if let Some(brief) = brief.filter(|brief| !brief.covers(&place.path)) {
        let summary = format!("wants to edit {shown}, outside the brief for {}", brief.id);
        let detail = format!("The brief's files:\n{}", brief.files.join("\n"));
        let advice = "That file is outside your brief. Say in your report what it needs.";
        breaches.push(breach(Rule::KeepToBrief, shown.clone(), summary, detail, advice));
    }

    if let Some(first) = team.agents().find(|other| other.id != agent.id && is_editing(team, other, path, attempt)) {
        let summary = format!("wants to edit {shown}, which {} is editing", first.name);
        let detail = format!(
            "{} changed this file in the turn that it is still in. One could undo the other's work.",
            first.name
        );
        let advice = format!("{} is editing that file. Leave it, and say in your report what it needs.", first.name);
        breaches.push(breach(Rule::OneEditor, format!("{}/{shown}", first.id), summary, detail, &advice));
    }

    let unplanned = unplanned_files(team, agent, &place.path);
    if unplanned.len() > UNPLANNED_FILES {
        let summary = format!("is changing {} files that the plan doesn't name", unplanned.len());
        let scope = ((unplanned.len() - 1) / UNPLANNED_FILES).to_string();
        let advice = "You are too far beyond the plan. Stop, and report what it missed.";
        breaches.push(breach(Rule::BlastRadius, scope, summary, unplanned.join("\n"), advice));
    }
    breaches
}

/// Whether `other` got to the file first, in the turn that it is still in.
fn is_editing(team: &Team, other: &Agent, path: &Path, attempt: Attempt) -> bool {
    if !other.is_in_turn() || !other.state.is_busy() {
        return false;
    }
    let edits = team.changes.file(path).map(|history| history.edits()).unwrap_or_default();
    // An agent that begins a file and then starts another to go on with it has handed it over.
    let is_handed_over = |edit: &Edit| attempt.agent.parent() == Some(&other.id) && edit.at <= attempt.agent.arrived;
    let is_of_this_turn = |edit: &Edit| edit.agent == other.id && Some(edit.at) > other.turns.last_ending();
    let has_edited = edits.iter().any(|edit| is_of_this_turn(edit) && !is_handed_over(edit));
    let folder = other.folder().map_or(Path::new(""), |folder| folder);
    let is_about_to = other.running_calls().any(|(began, _, call)| {
        began < attempt.began && call.tool != "Read" && call.command().is_none() && folder.join(&call.subject) == path
    });
    has_edited || is_about_to
}

/// Every file outside the sprint's plan that a builder has changed, if `next` would be one more.
fn unplanned_files(team: &Team, agent: &Agent, next: &str) -> Vec<String> {
    let sprint = team.evidence().current().and_then(|request| request.sprint.as_ref());
    let Some(planned) =
        sprint.and_then(|sprint| sprint.planned_files.as_ref()).filter(|_| agent.short_role() == Some("builder"))
    else {
        return Vec::new();
    };
    let is_planned = |file: &str| planned.covers(file) || planned.has_ending_of(file);
    if is_planned(next) {
        return Vec::new();
    }
    let changed = team.changed_files().into_iter().filter(|file| file.agent.is_some_and(|by| by.id == agent.id));
    let places = changed.filter_map(|file| team.place(file.path)).map(|place| place.path);
    places.filter(|file| file != next && !is_planned(file) && !is_litter(file)).chain([next.to_owned()]).collect()
}
