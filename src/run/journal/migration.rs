//! Brings what earlier releases wrote into today's shape, as a journal is read. Nothing else knows of those shapes.

use crate::model::{Ask, Event, Fact};

/// Follows one journal, from its first event on.
#[derive(Default)]
pub struct Migration {}

impl Migration {
    /// Hands out what a line amounts to today.
    pub fn read(&mut self, line: &[u8], each: &mut impl FnMut(Event)) -> serde_json::Result<()> {
        let Event { at, mut fact } = serde_json::from_slice(line)?;
        if let Fact::Asked { ask: Ask::Doubt { scope, subject, .. }, .. } = &mut fact {
            *scope = doubt_scope_of_today(scope, subject).unwrap_or(scope.clone());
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
