//! Takes a verdict that an agent gives through crew's `report` tool, or says why not.

use serde_json::Value;

use crate::evidence::{SPRINT, WeighedTeam};
use crate::formats::brief::task_id;
use crate::formats::filing::Filing;
use crate::model::{AgentId, Fact};

/// In bytes.
const LONGEST: usize = 64 * 1024;

pub fn file(team: &WeighedTeam, agent: &AgentId, input: Value) -> Result<Fact, String> {
    if agent.is_lead() {
        return Err("the lead gives no verdicts; start a QA agent".into());
    }
    if input.to_string().len() > LONGEST {
        return Err(format!("it is over {} KB", LONGEST >> 10));
    }
    let mut filing: Filing = serde_json::from_value(input).map_err(|fault| fault.to_string())?;
    filing.task = task_id(&filing.task).unwrap_or_else(|| filing.task.to_lowercase());
    let request = team.evidence().current();
    let mut subjects: Vec<&str> =
        request.iter().flat_map(|request| request.briefs.keys()).map(String::as_str).collect();
    subjects.extend(request.and_then(|request| request.sprint.as_ref()).map(|_| SPRINT));
    if filing.task.is_empty() || !(subjects.is_empty() || subjects.contains(&filing.task.as_str())) {
        return Err(format!("there is no task \"{}\"; there are: {}", filing.task, subjects.join(", ")));
    }
    let planned = || Some(&request?.sprint.as_ref()?.plan.as_ref()?.criteria);
    let criteria =
        request.and_then(|request| request.briefs.get(&filing.task)).map(|brief| &brief.criteria).or_else(planned);
    let is_judge = team.agent(agent).is_some_and(|agent| agent.short_role() == Some("judge"));
    match filing.fault((!is_judge).then(|| criteria.map_or(&[][..], Vec::as_slice))) {
        Some(fault) => Err(fault),
        None => Ok(Fact::Filed { agent: agent.clone(), filing }),
    }
}
