//! What the lead is told along with a request to the team, so that it never has to parse the settings itself.

use crate::evidence::WeighedTeam;
use crate::formats::config::TeamConfig;
use crate::model::{Agent, AgentId};

/// `None` unless the prompt is for the team workflow.
pub(super) fn for_prompt(team: &WeighedTeam, agent: &AgentId, starts_team: bool) -> Option<String> {
    let (evidence, role) = (team.evidence(), team.agent(agent).and_then(Agent::role));
    let is_workflow = starts_team || evidence.always_on || role == Some("crew:tech-lead");
    (agent.is_lead() && is_workflow).then(|| team_settings(&evidence.config, evidence.always_on))
}

fn team_settings(config: &TeamConfig, always_on: bool) -> String {
    let TeamConfig {
        tracker,
        dev_split,
        dev_model,
        dev_effort,
        qa_model,
        qa_effort,
        max_fix_rounds,
        ui_url,
        ui_auth,
        pr,
        setup: _,
        check: _,
    } = config;
    let [ui_url, ui_auth] = [ui_url, ui_auth].map(|value| value.as_deref().unwrap_or("none"));
    let on =
        if always_on { "The team is on: take any request to change code through the crew:team skill.\n" } else { "" };
    format!(
        "{on}Team settings: tracker {tracker}, dev_split {dev_split}, dev_model {dev_model}, dev_effort {dev_effort}, \
         qa_model {qa_model}, qa_effort {qa_effort}, max_fix_rounds {max_fix_rounds}, ui_url {ui_url}, ui_auth {ui_auth}, pr {}",
        if *pr { "on" } else { "off" }
    )
}
