//! Whether an agent that is about to be started would do another's work.

use crate::formats::brief::task_id;
use crate::formats::text::telling_words;
use crate::model::{Agent, Entry};

/// Two prompts are for the same work if this share of the shorter one's words is in both.
const SHARED_WORDS: f64 = 0.7;
/// A shorter prompt has too few words to tell by.
const FEWEST_WORDS: usize = 4;

pub(super) struct Newcomer<'a> {
    pub role: &'a str,
    pub name: Option<&'a str>,
    /// Its description on the first line, and then its prompt.
    pub about: &'a str,
}

impl Newcomer<'_> {
    pub fn takes_place_of(&self, agent: &Agent) -> bool {
        if self.name.is_some() && self.name == agent.given_name() {
            return true;
        }
        if let (Some(new), Some(old)) = (task_id(self.about), agent.assigned_task()) {
            return new == old;
        }
        let (description, prompt) = self.about.split_once('\n').unwrap_or((self.about, ""));
        self.name.zip(agent.given_name()).is_some_and(|(new, old)| is_variant(new, old))
            || agent.role().is_some_and(|role| role == self.role && role != "general-purpose")
            || agent.description().is_some_and(|old| old.eq_ignore_ascii_case(description))
            || was_prompted_like(agent, prompt)
    }
}

/// As `dev2` and `new-dev` are of `dev`. `dev-frontend` is a colleague.
fn is_variant(new: &str, old: &str) -> bool {
    let Some((before, after)) = new.split_once(old) else { return false };
    let added = format!("{before}{after}");
    let added = added.trim_matches(|character: char| !character.is_alphabetic());
    ["", "v", "b", "new", "again", "retry", "fresh", "replacement"].contains(&added)
}

fn was_prompted_like(agent: &Agent, prompt: &str) -> bool {
    let new = telling_words(prompt);
    agent.activity.entries().any(|(_, entry)| {
        let Entry::Prompt(prompt) = entry else { return false };
        let old = telling_words(prompt);
        let fewest = new.len().min(old.len());
        fewest >= FEWEST_WORDS && new.intersection(&old).count() as f64 >= fewest as f64 * SHARED_WORDS
    })
}
