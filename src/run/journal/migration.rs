//! Brings what earlier releases wrote into today's shape, as a journal is read. Only a baseline's
//! `is_approximate` tells the rest of crew of those shapes.

use serde_json::Value;

use crate::model::{Ask, Event, Fact};

/// Follows one journal, from its first event on.
#[derive(Default)]
pub struct Migration {
    /// Then crew kept no content: a baseline has no `nested`, and each change carries a `patch`.
    is_from_before_snapshots: bool,
}

impl Migration {
    /// Hands out what a line amounts to today.
    pub fn read(&mut self, line: &[u8], each: &mut impl FnMut(Event)) -> serde_json::Result<()> {
        let Event { at, mut fact } = serde_json::from_slice(line)?;
        let written = |place: &str| serde_json::from_slice::<Value>(line).ok()?.pointer_mut(place).map(Value::take);
        match &mut fact {
            Fact::Baseline { baseline, .. } => {
                baseline.is_approximate |= written("/fact/baseline/nested").is_none();
                self.is_from_before_snapshots |= baseline.is_approximate;
            }
            Fact::Changed { root, path, .. } if self.is_from_before_snapshots => {
                if let Some(Value::String(patch)) = written("/fact/changed/change/patch") {
                    each(Fact::Patched { path: root.join(path), patch }.at(at));
                }
            }
            Fact::Asked { ask: Ask::Doubt { scope, subject, .. }, .. } => {
                *scope = doubt_scope_of_today(scope, subject).unwrap_or(scope.clone());
            }
            _ => {}
        }
        each(fact.at(at));
        Ok(())
    }
}

/// The kinds of doubt were once listed as `[OldTestsFail, NoTests]`, and are now `old_tests_fail,no_tests`.
fn doubt_scope_of_today(scope: &str, subject: &str) -> Option<String> {
    let (work, rest) = scope.strip_prefix(subject)?.strip_prefix('/')?.split_once('/')?;
    let (kinds, check) = rest.strip_prefix('[')?.split_once("]/")?;
    let in_snake_case = |kind: &str| {
        let words = kind.chars().map(|letter| if letter.is_uppercase() { format!("_{letter}") } else { letter.into() });
        words.collect::<String>().trim_start_matches('_').to_lowercase()
    };
    Some(format!("{subject}/{work}/{}/{check}", kinds.split(", ").map(in_snake_case).collect::<Vec<_>>().join(",")))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::evidence::WeighedTeam;

    fn stored(name: &str) -> WeighedTeam {
        let mut events = Vec::new();
        let journal = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name);
        assert_eq!(crate::run::journal::read(&journal, |event| events.push(event)).unwrap(), 0);
        events.into_iter().collect()
    }

    #[test]
    fn a_journal_from_before_snapshots_keeps_its_patches() {
        let team = stored("journal-v1.jsonl");
        let history = team.changes.file(Path::new("/demo/shop/api/orders.js")).unwrap();
        assert!(history.patch.get().unwrap().contains("-  return orders;"));
        assert!(!team.changes.has_snapshots());
    }

    #[test]
    fn a_journal_with_proofs_keeps_them_and_the_users_word_on_a_doubt() {
        let team = stored("journal-with-proofs.jsonl");
        let provings = team.evidence().verdicts().filter_map(|verdict| verdict.proving.as_ref());
        let found: Vec<_> = provings.map(|proving| (proving.is_current, proving.is_accepted)).collect();
        assert_eq!(found, [(true, None), (false, Some(false)), (true, None)]);
        assert!(team.changes.has_snapshots() && team.changes.files().all(|(_, history)| history.patch.get().is_none()));
    }

    #[test]
    fn only_an_old_scope_of_a_doubt_is_rewritten() {
        let today = |scope| doubt_scope_of_today(scope, "a/T1");
        assert_eq!(
            today("a/T1/0f/[OldTestsFail, NoTests]/ls [a]/b").unwrap(),
            "a/T1/0f/old_tests_fail,no_tests/ls [a]/b"
        );
        assert_eq!(today("a/T1/0f/no_tests/ls [a]/b"), None);
    }
}
