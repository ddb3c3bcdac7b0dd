//! What the user can answer.

use serde::{Deserialize, Serialize};

use super::Ask;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    OneMoreRound,
    Guide,
    Accept,
    Raise,
    Stop,
    Tell,
    /// Ends the agent's command, so that it hears the user's words at once.
    CutShort,
    GoOn,
    TryAgain,
}

impl Choice {
    pub fn label(self) -> &'static str {
        match self {
            Self::OneMoreRound => "One more round",
            Self::Guide => "Give guidance",
            Self::Accept => "Accept it as it is",
            Self::Raise => "Raise the budget",
            Self::Stop => "Stop",
            Self::Tell => "Tell it something",
            Self::CutShort => "End its command, and tell it something",
            Self::GoOn => "Let it be",
            Self::TryAgain => "Have it try again",
        }
    }

    /// Whether it means nothing without the user's words.
    pub fn needs_words(self) -> bool {
        matches!(self, Self::Guide | Self::Tell)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allow, with the grant at this place in the request's list.
    Remember(usize),
    Deny {
        reason: String,
    },
    /// One answer for each question.
    Reply(Vec<String>),
    Choose {
        choice: Choice,
        text: String,
    },
    HandOver,
}

impl Answer {
    /// Whether it lets something happen that only a person may. A script can stop, message and retry anyway.
    pub fn approves(&self) -> bool {
        use Choice::*;
        match self {
            Self::Allow | Self::Remember(_) | Self::Reply(_) => true,
            Self::Choose { choice, .. } => matches!(choice, OneMoreRound | Guide | Accept | Raise | GoOn),
            Self::Deny { .. } | Self::HandOver => false,
        }
    }

    /// What the user decided, in words that follow the request's summary.
    pub fn in_words(&self, ask: &Ask) -> String {
        let with = |word: &str, text: &str| if text.is_empty() { word.into() } else { format!("{word}: {text}") };
        match (self, ask) {
            (Self::Remember(grant), Ask::Permission { grants, .. }) => {
                with("allowed, and remembered", grants.get(*grant).map_or("", |grant| grant))
            }
            (Self::Remember(_), _) => "allowed for this project".into(),
            (Self::Allow, Ask::Doubt { .. }) => "accepted".into(),
            (Self::Deny { reason }, Ask::Doubt { .. }) => with("sent back", reason),
            (Self::Allow, _) => "allowed".into(),
            (Self::Deny { reason }, _) if !reason.is_empty() => format!("denied, saying “{reason}”"),
            (Self::Deny { .. }, _) => "denied".into(),
            (Self::Choose { choice: Choice::Tell, text }, _) => with("told it", text),
            (Self::Choose { choice: Choice::CutShort, text }, _) => with("ended its command", text),
            (Self::Reply(answers), Ask::Question(questions)) if questions.len() > 1 => {
                let pairs =
                    questions.iter().zip(answers).map(|(question, answer)| format!("{} {answer}", question.text));
                with("answered", &pairs.collect::<Vec<_>>().join("; "))
            }
            (Self::Reply(answers), _) => format!("answered {}", answers.join("; ")),
            (Self::Choose { choice: Choice::Raise, text }, _) => format!("raise the budget to {text}"),
            (Self::Choose { choice, text }, _) => with(&choice.label().to_lowercase(), text),
            (Self::HandOver, _) => "left to Claude Code's dialog".into(),
        }
    }
}
