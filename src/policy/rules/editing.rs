//! The rules on who may edit what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Attempt, Breach, Intent, has_crew_role};
use crate::base::text::{digest_of, first_few, plural};
use crate::evidence::WeighedTeam;
use crate::formats::brief::Brief;
use crate::formats::layout::{is_litter, kind, sets_rules};
use crate::model::{Agent, Edit, Place, Rule};

/// How many files beyond the plan a builder may change before the user is asked, and again after each yes.
const UNPLANNED_FILES: usize = 5;
const FILES_NAMED: usize = 20;

pub(super) fn breaches(team: &WeighedTeam, attempt: Attempt) -> Vec<Breach> {
    let is_by_command = matches!(attempt.intent, Intent::Run { .. });
    // A check may save its output and its screenshots.
    let is_by_product = |path: &Path| {
        let is_no_code = |place: Place| !place.is_code() || is_litter(&place.path);
        is_by_command && !sets_rules(path) && team.place(path).is_some_and(is_no_code)
    };
    let files: BTreeSet<&Path> = attempt.intent.files().into_iter().filter(|path| !is_by_product(path)).collect();
    let mut by_rule: BTreeMap<Rule, Vec<Breach>> = BTreeMap::new();
    for breach in files.into_iter().flat_map(|path| of_file(team, attempt, path)) {
        let same_rule = by_rule.entry(breach.rule).or_default();
        if same_rule.iter().all(|known| known.scope != breach.scope) {
            same_rule.push(breach);
        }
    }
    by_rule.into_values().filter_map(as_one).collect()
}

/// The user is asked about a command once, however many files it writes.
fn as_one(breaches: Vec<Breach>) -> Option<Breach> {
    let (first, others) = breaches.split_first()?;
    if others.is_empty() {
        return Some(first.clone());
    }
    let also: Vec<String> = others.iter().map(|other| format!("It also {}", other.summary)).collect();
    Some(Breach {
        scope: digest_of(breaches.iter().map(|breach| &breach.scope).collect::<Vec<_>>()),
        summary: format!("{}, and {}", first.summary, plural(others.len(), "more file")),
        detail: format!("{}\n{}", first.detail, first_few(&also, FILES_NAMED, "\n")).trim().into(),
        ..first.clone()
    })
}

fn of_file(team: &WeighedTeam, attempt: Attempt, path: &Path) -> Vec<Breach> {
    let (agent, shown) = (attempt.agent, team.show_path(path));
    // What binds one of those who started it binds it too.
    let lineage: Vec<&Agent> = team.lineage(agent).take_while(|above| !above.id.is_lead()).collect();
    let breach = |rule, scope: String, summary: String, detail: String, advice: &str| Breach {
        rule,
        scope: format!("{}/{scope}", agent.id),
        agent: agent.id.clone(),
        summary,
        detail,
        advice: advice.into(),
        concerns_crew: has_crew_role(agent) || lineage.iter().any(|above| has_crew_role(above)),
    };
    if lineage.iter().any(|above| above.is_checker()) {
        let advice = "You check this work, so you may not edit it. Put what should change in your report.";
        return vec![breach(
            Rule::CheckersDontEdit,
            shown.clone(),
            format!("checks, yet edits {shown}"),
            String::new(),
            advice,
        )];
    }
    let place = team.place(path);
    if sets_rules(path) && place.is_some() && !agent.id.is_lead() {
        let summary = format!("wants to change {shown}, which says what agents may do");
        let advice = "Only the lead changes briefs and the team's settings. Say in your report what they need.";
        // A yes is for this one change.
        let scope = format!("{shown}/{}", attempt.began.timestamp_micros());
        return vec![breach(Rule::LeadOwnsBriefs, scope, summary, String::new(), advice)];
    }
    // A sprint's folder can be outside the project.
    if place.as_ref().map_or(kind(path).is_some(), |place| !place.is_code()) {
        return Vec::new();
    }
    let mut breaches = Vec::new();

    let brief = lineage.iter().rev().filter_map(|above| team.brief_of(above)).find(|brief| !brief.files.is_empty());
    let is_named = |brief: &Brief| match &place {
        Some(place) => brief.covers(&place.path),
        None => brief.files.iter().any(|entry| path.starts_with(entry)),
    };
    // A teammate that has claimed its next task still mends the one before.
    let claimed = team.briefs_claimed_by(agent);
    if let Some(brief) = brief.filter(|brief| !is_named(brief) && !claimed.into_iter().any(is_named)) {
        let summary = format!("wants to edit {shown}, outside the brief for {}", brief.id);
        let detail = format!("The brief's files: {}", brief.files.join(", "));
        let advice = "That file is outside your brief. Say in your report what it needs.";
        breaches.push(breach(Rule::KeepToBrief, shown.clone(), summary, detail, advice));
    }

    if let Some(first) =
        team.active_agents().find(|other| other.id != agent.id && is_editing(team, other, path, attempt))
    {
        let summary = format!("wants to edit {shown}, which {} is editing", first.label);
        let detail = format!(
            "{} changed this file in the turn that it is still in. One could undo the other's work.",
            first.label
        );
        let advice = format!("{} is editing that file. Leave it, and say in your report what it needs.", first.label);
        breaches.push(breach(Rule::OneEditor, format!("{}/{shown}", first.id), summary, detail, &advice));
    }

    let unplanned = unplanned_files(team, agent, place.as_ref().map_or(&shown, |place| &place.path));
    if unplanned.len() > UNPLANNED_FILES {
        let summary = format!("is changing {} files that the plan doesn't name", unplanned.len());
        let scope = ((unplanned.len() - 1) / UNPLANNED_FILES).to_string();
        let advice = "You are too far beyond the plan. Stop, and report what it missed.";
        breaches.push(breach(Rule::BlastRadius, scope, summary, unplanned.join("\n"), advice));
    }
    breaches
}

/// Whether `other` got to the file first, in the turn that it is still in.
fn is_editing(team: &WeighedTeam, other: &Agent, path: &Path, attempt: Attempt) -> bool {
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
fn unplanned_files(team: &WeighedTeam, agent: &Agent, next: &str) -> Vec<String> {
    let sprint = team.evidence().current().and_then(|request| request.sprint.as_ref());
    let Some(planned) =
        sprint.and_then(|sprint| Some(&sprint.plan.as_ref()?.files)).filter(|_| agent.short_role() == Some("builder"))
    else {
        return Vec::new();
    };
    let is_planned = |file: &str| planned.covers(file) || planned.has_ending_of(file);
    if is_planned(next) {
        return Vec::new();
    }
    let changed = team.changes.files().filter(|(_, history)| team.has_changed(&agent.id, history));
    let places = changed.filter_map(|(path, _)| team.place(path)).filter(Place::is_code).map(|place| place.path);
    places.filter(|file| file != next && !is_planned(file) && !is_litter(file)).chain([next.to_owned()]).collect()
}
