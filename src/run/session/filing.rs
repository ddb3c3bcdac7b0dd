//! Takes a verdict that an agent gives through crew's `report` tool, or says why not.

use serde_json::Value;

use crate::evidence::{SPRINT, WeighedTeam};
use crate::formats::brief::task_id;
use crate::formats::filing::Filing;
use crate::model::{AgentId, Fact};

/// In bytes.
const LONGEST: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum FilingRefusal {
    #[error("the lead gives no verdicts; start a QA agent")]
    FromLead,
    #[error("it is over {} KB", LONGEST >> 10)]
    TooLong,
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("there is no task \"{task}\"; there are: {known}")]
    NoSuchTask { task: String, known: String },
    #[error("{0}")]
    Unsound(String),
}

pub fn file(team: &WeighedTeam, agent: &AgentId, input: Value) -> Result<Fact, FilingRefusal> {
    if agent.is_lead() {
        return Err(FilingRefusal::FromLead);
    }
    if input.to_string().len() > LONGEST {
        return Err(FilingRefusal::TooLong);
    }
    let mut filing: Filing = serde_json::from_value(input)?;
    filing.task = task_id(&filing.task).unwrap_or_else(|| filing.task.to_lowercase());
    let goal = team.evidence().current();
    let mut subjects: Vec<&str> = goal.iter().flat_map(|goal| goal.briefs.keys()).map(String::as_str).collect();
    subjects.extend(goal.and_then(|goal| goal.sprint.as_ref()).map(|_| SPRINT));
    if filing.task.is_empty() || !(subjects.is_empty() || subjects.contains(&filing.task.as_str())) {
        return Err(FilingRefusal::NoSuchTask { task: filing.task, known: subjects.join(", ") });
    }
    let planned = || Some(&goal?.sprint.as_ref()?.plan.as_ref()?.criteria);
    let criteria = goal.and_then(|goal| goal.briefs.get(&filing.task)).map(|brief| &brief.criteria).or_else(planned);
    let is_judge = team.agent(agent).is_some_and(|agent| agent.short_role() == Some("judge"));
    match filing.fault((!is_judge).then(|| criteria.map_or(&[][..], Vec::as_slice))) {
        Some(fault) => Err(FilingRefusal::Unsound(fault)),
        None => Ok(Fact::Filed { agent: agent.clone(), filing }),
    }
}
