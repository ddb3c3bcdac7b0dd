//! Who stays stopped. Much can give a stopped agent another turn: a hand-back, a scheduled prompt, another agent's
//! message. Only the user's own words let it call a tool again.

use std::collections::HashSet;

use chrono::TimeDelta;

use crate::model::{AgentId, Time};

const PROMPT_FOLLOWS_ENTER_WITHIN: TimeDelta = TimeDelta::seconds(3);

#[derive(Debug, Default)]
pub(super) struct Stops {
    stopped: Stopped,
    last_enter: Option<Time>,
}

#[derive(Debug)]
enum Stopped {
    Only(HashSet<AgentId>),
    AllBut(HashSet<AgentId>),
}

impl Default for Stopped {
    fn default() -> Self {
        Self::Only(HashSet::new())
    }
}

impl Stops {
    pub fn covers(&self, agent: &AgentId) -> bool {
        match &self.stopped {
            Stopped::Only(stopped) => stopped.contains(agent),
            Stopped::AllBut(freed) => !freed.contains(agent),
        }
    }

    /// `None` if everyone was stopped.
    pub fn covered(&self) -> Option<&HashSet<AgentId>> {
        match &self.stopped {
            Stopped::Only(stopped) => Some(stopped),
            Stopped::AllBut(_) => None,
        }
    }

    pub fn stop(&mut self, agent: &AgentId) {
        match &mut self.stopped {
            Stopped::Only(stopped) => stopped.insert(agent.clone()),
            Stopped::AllBut(freed) => freed.remove(agent),
        };
    }

    pub fn stop_everyone(&mut self) {
        (self.stopped, self.last_enter) = (Stopped::AllBut(HashSet::new()), None);
    }

    /// Words to the lead free everyone, since they may ask it to set an agent to work again.
    pub fn user_wrote_to(&mut self, agent: &AgentId) {
        match &mut self.stopped {
            _ if agent.is_lead() => self.stopped = Stopped::default(),
            Stopped::Only(stopped) => {
                stopped.remove(agent);
            }
            Stopped::AllBut(freed) => {
                freed.insert(agent.clone());
            }
        }
    }

    pub fn user_pressed_enter(&mut self, at: Time) {
        self.last_enter = Some(at);
    }

    /// Without the bridge, a prompt is known to be the user's by the key that sent it.
    pub fn prompted(&mut self, at: Time) {
        if self.last_enter.take().is_some_and(|entered| at - entered < PROMPT_FOLLOWS_ENTER_WITHIN) {
            self.user_wrote_to(&AgentId::lead());
        }
    }
}
