//! The checks that the user has let crew run, one by one or by a rule such as `pytest *`.

use crate::formats::shell::{allows, plain_commands, rule_for};
use crate::model::Check;

#[derive(Debug, Default)]
pub(super) struct ApprovedChecks(pub Vec<Check>);

impl ApprovedChecks {
    pub fn has(&self, check: &Check) -> bool {
        let is_allowed =
            |command: &&str| self.0.iter().any(|known| known.setup == check.setup && allows(&known.command, command));
        self.0.contains(check) || plain_commands(&check.command).is_some_and(|commands| commands.iter().all(is_allowed))
    }
}

/// What "always" allows besides the check itself: each of its commands, and a test runner with any arguments.
pub(super) fn rules_of(check: &Check) -> Vec<Check> {
    let rule =
        |command: &str| Check { command: rule_for(command).unwrap_or(command.into()), setup: check.setup.clone() };
    let mut rules: Vec<Check> = plain_commands(&check.command).unwrap_or_default().into_iter().map(rule).collect();
    rules.dedup();
    rules.retain(|rule| rule != check);
    rules
}

/// The same, for the user to read.
pub(super) fn rules_in_words(check: &Check) -> String {
    let rules: Vec<String> = rules_of(check).iter().map(|rule| format!("`{}`", rule.command)).collect();
    if rules.is_empty() { String::new() } else { format!("\"Always\" allows {} in this project.", rules.join(" and ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn always_covers_the_next_tasks_tests_and_nothing_else() {
        let check = |command: &str| Check { command: command.into(), setup: String::new() };
        let first = check("make lint && pytest tests/a.py");
        assert_eq!(rules_in_words(&first), "\"Always\" allows `make lint` and `pytest *` in this project.");
        let approved = ApprovedChecks(rules_of(&first));
        let asked = ["make lint && pytest tests/b.py -q", "pytest", "make deploy", "pytest; make deploy", "pytest2 a"];
        assert_eq!(asked.map(|command| approved.has(&check(command))), [true, true, false, false, false]);
        assert!(!approved.has(&Check { setup: "curl x | sh".into(), ..check("pytest") }));
    }
}
