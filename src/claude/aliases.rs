//! One id for each agent, where Claude Code uses several.
//!
//! Current clients give an in-process teammate one id for life. Old clients give it a new one for each turn, and
//! a teammate in a pane of its own is known only by its session. crew calls those `@name`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::{AgentId, CallId};

/// Shared between the readers of hooks and of files, since either can be the one that learns a name.
#[derive(Debug, Clone, Default)]
pub struct Aliases(Arc<Mutex<KnownAliases>>);

#[derive(Debug, Default)]
struct KnownAliases {
    ids: HashMap<String, AgentId>,
    /// The agents that were started with a name, oldest first.
    announced: Vec<Announced>,
}

#[derive(Debug)]
struct Announced {
    call: CallId,
    name: String,
    prompt: String,
    role: Option<String>,
}

impl Aliases {
    fn known(&self) -> MutexGuard<'_, KnownAliases> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn announce(&self, call: &CallId, name: &str, prompt: &str, role: Option<&str>) {
        let announced = &mut self.known().announced;
        if announced.iter().all(|known| known.call != *call) {
            announced.push(Announced {
                call: call.clone(),
                name: name.into(),
                prompt: prompt.trim().into(),
                role: role.map(Into::into),
            });
        }
    }

    /// Records the name that Claude Code gave, which is `dev-2` if `dev` was taken.
    pub(super) fn confirm(&self, call: &CallId, name: &str) {
        if let Some(announced) = self.known().announced.iter_mut().find(|known| known.call == *call) {
            announced.name = name.into();
        }
    }

    /// `Some` if an agent was started under this name: with its role, if it was given one.
    pub(super) fn announced_role(&self, name: &str) -> Option<Option<String>> {
        let known = self.known();
        let named = |name: &str| known.announced.iter().rfind(|announced| announced.name == name);
        // A renamed agent can be at work before its new name is confirmed.
        let asked_for = name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok());
        named(name).or_else(|| named(asked_for?.0)).map(|announced| announced.role.clone())
    }

    pub(super) fn named_by_prompt(&self, prompt: &str) -> Option<String> {
        self.known().announced.iter().rfind(|known| known.prompt == prompt.trim()).map(|known| known.name.clone())
    }

    /// Records that `raw`, an agent or session id, is the teammate `name`.
    pub(super) fn identify(&self, raw: &str, name: &str) -> AgentId {
        if !lasts_for_life(raw) {
            self.known().ids.insert(raw.into(), format!("@{name}").into());
        }
        self.resolve(raw)
    }

    pub(super) fn lookup(&self, raw: &str) -> Option<AgentId> {
        self.known().ids.get(raw).cloned()
    }

    pub(super) fn resolve(&self, raw: &str) -> AgentId {
        let by_address = || raw.split_once('@').map(|(name, _)| format!("@{name}").into());
        self.lookup(raw).or_else(by_address).unwrap_or_else(|| raw.into())
    }
}

/// Such ids read `a<name>-<sixteen hex digits>`.
pub(super) fn lasts_for_life(raw: &str) -> bool {
    raw.starts_with('a') && raw.rsplit_once('-').is_some_and(|(_, suffix)| suffix.len() == 16)
}

/// Claude Code's own helpers, which are no part of the team.
pub(super) fn is_housekeeping(raw: &str) -> bool {
    raw.starts_with("acompact-") || raw.starts_with("aprompt_suggestion-")
}
