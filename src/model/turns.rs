//! When an agent worked. Several sources report each turn, so only the order of marks has meaning.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Time;

/// Enough for a day's timeline, and a bound on memory.
const MARKS_KEPT: usize = 4_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    // Ordered by weight: where sources differ on how a turn ended, the later variant is the truth.
    Began,
    Ended,
    Interrupted,
    /// It ended with this many commands of its own still running.
    Left {
        commands: u32,
    },
    Failed {
        error: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outage: Option<Outage>,
    },
    Stopped,
}

/// A failure that passes by itself, so that trying again later can mend it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outage {
    Overload,
    Limit,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turns {
    marks: BTreeSet<(Time, Turn)>,
    last_step: Option<Time>,
}

impl Turns {
    pub fn mark(&mut self, at: Time, turn: Turn) {
        if turn == Turn::Began {
            self.step(at);
        }
        self.marks.insert((at, turn));
        if self.marks.len() > MARKS_KEPT {
            self.marks.pop_first();
        }
    }

    /// Notes a sign of work. A tool's result is none: it can arrive after its agent was stopped.
    pub fn step(&mut self, at: Time) {
        self.last_step = self.last_step.max(Some(at));
    }

    pub fn last_step(&self) -> Option<Time> {
        self.last_step
    }

    /// Where the agent stands and since when, or `None` before its first turn.
    pub fn current(&self) -> Option<(Time, &Turn)> {
        let endings = || {
            let newest_first = self.marks.iter().rev();
            newest_first.take_while(|(at, turn)| *turn != Turn::Began && Some(*at) >= self.last_step)
        };
        if let Some(weightiest) = endings().map(|(_, turn)| turn).max() {
            return endings().filter(|(_, turn)| turn == weightiest).last().map(|(at, turn)| (*at, turn));
        }
        let began = self.marks.iter().rev().take_while(|(_, turn)| *turn == Turn::Began).last();
        began.map(|(at, _)| *at).or(self.last_step).map(|since| (since, &Turn::Began))
    }

    pub fn last_ending(&self) -> Option<Time> {
        self.marks.iter().rev().find(|(_, turn)| *turn != Turn::Began).map(|(at, _)| *at)
    }

    pub fn stopped_at(&self) -> Option<Time> {
        self.marks.iter().rev().find(|(_, turn)| *turn == Turn::Stopped).map(|(at, _)| *at)
    }

    /// When the turn began that was the latest at that moment.
    pub fn began_before(&self, at: Time) -> Option<Time> {
        self.spans().into_iter().map(|(began, _)| began).rfind(|began| *began <= at)
    }

    /// Each stretch of work, with no end while it goes on.
    pub fn spans(&self) -> Vec<(Time, Option<Time>)> {
        let mut spans: Vec<(Time, Option<Time>)> = Vec::new();
        for (at, turn) in &self.marks {
            match (spans.last_mut(), turn) {
                (Some((_, None)), Turn::Began) => {}
                (_, Turn::Began) => spans.push((*at, None)),
                (Some((_, end @ None)), _) => *end = Some(*at),
                _ => {}
            }
        }
        spans
    }
}
