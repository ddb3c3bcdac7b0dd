//! Tells apart the agents that would go by the same name.

use std::collections::HashMap;

use super::{Agent, AgentId, Time};

#[derive(Debug, Default)]
pub struct Names {
    pub arrival: usize,
    pub name: String,
    pub label: String,
}

/// Each of `goals` can use a task's id anew, so its rounds count from 1.
pub fn names<'a>(by_arrival: &[&'a Agent], goals: &[Time]) -> HashMap<&'a AgentId, Names> {
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    for agent in by_arrival {
        *namesakes.entry(agent.preferred_name()).or_default() += 1;
    }
    let (mut name_uses, mut label_uses, mut rounds) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut names = HashMap::new();
    for (arrival, agent) in by_arrival.iter().enumerate() {
        let shared = agent.preferred_name();
        let name = numbered(shared, count(&mut name_uses, shared));
        let label = match (agent.assigned_task(), agent.description()) {
            _ if namesakes[shared] == 1 => name.clone(),
            (Some(task), _) if !shared.contains(task) => {
                let goal = goals.partition_point(|asked| *asked <= agent.arrived);
                let label = match count(rounds.entry(goal).or_default(), &format!("{shared} {task}")) {
                    1 => format!("{shared} {task}"),
                    round => format!("{shared} {task} round {round}"),
                };
                match count(&mut label_uses, &label) {
                    1 => label,
                    _ => format!("{label}, request {goal}"),
                }
            }
            (_, Some(description)) if description != shared => {
                let says_name = description.to_lowercase().starts_with(shared);
                let label = if says_name { description.into() } else { format!("{shared} {description}") };
                numbered(&label, count(&mut label_uses, &label))
            }
            _ => name.clone(),
        };
        names.insert(&agent.id, Names { arrival, name, label });
    }
    names
}

/// Counts a use of `name`, and says which one it is.
fn count(uses: &mut HashMap<String, usize>, name: &str) -> usize {
    *uses.entry(name.into()).and_modify(|count| *count += 1).or_insert(1)
}

fn numbered(name: &str, nth: usize) -> String {
    if nth == 1 { name.into() } else { format!("{name} ({nth})") }
}
