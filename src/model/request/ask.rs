//! What the user can be asked.

use serde::{Deserialize, Serialize};

use super::{Answer, Choice, Detail, Form, Rule};
use crate::base::text::{clip, digest_of, one_line};
use crate::model::{Check, ProofFinding, Time, ToolCall};

/// The subject of work that has no brief, and that nobody but crew checks.
pub const OWN_WORK: &str = "work";

/// How much of a request is kept once it is decided, and in the journal.
const KEPT_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Permission {
        call: ToolCall,
        detail: Detail,
        /// Each lasting permission that could be given with it, and where that would be kept.
        grants: Vec<String>,
    },
    Question(Vec<Question>),
    Plan {
        markdown: String,
    },
    Rule {
        rule: Rule,
        /// What the decision is about, such as a task or a file. It holds for all of the same scope.
        scope: String,
        summary: String,
        detail: String,
        /// What the call that is held would do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        preview: Option<Detail>,
    },
    /// May crew run this?
    Check {
        check: Check,
        #[serde(default, skip_serializing_if = "CheckPurpose::is_proof")]
        purpose: CheckPurpose,
        /// What it would prove.
        subject: String,
        /// All that would run.
        text: String,
        /// What else a yes does.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
    /// A proof doubts a pass. The user accepts it or sends it back.
    Doubt {
        subject: String,
        /// The content that an acceptance holds for.
        scope: String,
        findings: Vec<ProofFinding>,
        /// The end of what the old tests printed, if they failed.
        output: String,
        diff: String,
    },
    /// The watchdog finds that work isn't getting on.
    Stuck(Snag),
    /// Only Claude Code's own dialog can answer this one.
    InPane {
        dialog: Dialog,
        summary: String,
    },
}

/// What crew would run a command of the project's for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckPurpose {
    #[default]
    Proof,
    /// The one question of a project's first workflow, whose answer is saved as its settings.
    FirstSettings,
    /// To set up a developer's worktree.
    Worktree,
}

impl CheckPurpose {
    fn is_proof(&self) -> bool {
        *self == Self::Proof
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snag {
    pub kind: SnagKind,
    /// What repeats, hangs or is left lying. An answer holds for all of the same scope.
    pub scope: String,
    pub summary: String,
    pub detail: String,
    pub since: Time,
    /// Whether the agent's calls are held until the user answers.
    pub holds: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnagKind {
    Loop,
    /// A call that gives no sign of life.
    Hang,
    /// A model that doesn't answer.
    Silence,
    /// Work that nobody will pick up. It is put to the user in the lead's name.
    Standstill,
    /// A failure that trying again has not mended.
    Outage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// Each option's label and description.
    pub options: Vec<(String, String)>,
    pub multiple: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialog {
    Permission,
    Question,
}

impl Ask {
    pub fn to_run(check: Check, purpose: CheckPurpose, subject: String, note: String) -> Self {
        Self::Check { text: check.lines(), check, purpose, subject, note }
    }

    pub fn check_purpose(&self) -> Option<CheckPurpose> {
        if let Self::Check { purpose, .. } = self { Some(*purpose) } else { None }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Permission { .. } | Self::InPane { dialog: Dialog::Permission, .. } => "permission",
            Self::Question(_) | Self::InPane { dialog: Dialog::Question, .. } => "question",
            Self::Plan { .. } => "plan",
            Self::Rule { .. } => "rule",
            Self::Check { .. } => "check",
            Self::Doubt { .. } => "doubt",
            Self::Stuck(_) => "stuck",
        }
    }

    /// What the user can choose between, unless it is a yes or a no, or a question of an agent's.
    pub fn options(&self) -> &'static [Choice] {
        match self {
            Self::Rule { rule, .. } => rule.options(),
            Self::Stuck(snag) => match snag.kind {
                SnagKind::Loop | SnagKind::Silence => &[Choice::Tell, Choice::Stop, Choice::GoOn],
                SnagKind::Hang => &[Choice::CutShort, Choice::Stop, Choice::GoOn],
                SnagKind::Standstill => &[Choice::Tell, Choice::GoOn],
                SnagKind::Outage => &[Choice::TryAgain, Choice::Tell, Choice::GoOn],
            },
            _ => &[],
        }
    }

    /// Whether crew asks it, so that no dialog of Claude Code's goes with it.
    pub fn is_crews(&self) -> bool {
        !matches!(self, Self::Permission { .. } | Self::Question(_) | Self::Plan { .. } | Self::InPane { .. })
    }

    /// One safe line that reads on from the agent's name.
    pub fn summary(&self) -> String {
        one_line(&match self {
            Self::Permission { call, .. } => call.as_request(),
            Self::Question(questions) => format!("asks: {}", questions.first().map_or("", |first| &first.text)),
            Self::Plan { .. } => "asks you to approve a plan".into(),
            Self::Check { check, purpose: CheckPurpose::Worktree, .. } => {
                format!("has a worktree to set up: may crew run {}?", check.command)
            }
            Self::Check { check, subject, .. } => {
                format!("has {} to prove: may crew run {}?", work_in_words(subject), check.command)
            }
            Self::Doubt { subject, findings, .. } => {
                let reason = findings.first().map_or("", |first| &first.text);
                format!("has a doubtful pass on {}: {reason}", work_in_words(subject))
            }
            Self::Rule { summary, .. } | Self::InPane { summary, .. } | Self::Stuck(Snag { summary, .. }) => {
                summary.clone()
            }
        })
    }

    /// The call that a yes would let run.
    pub fn call_detail(&self) -> Option<&Detail> {
        match self {
            Self::Permission { detail, .. } | Self::Rule { preview: Some(detail), .. } => Some(detail),
            _ => None,
        }
    }

    /// The part of it that can be of any length.
    pub fn text(&self) -> &str {
        match (self.call_detail(), self) {
            (Some(Detail { text, .. }), _)
            | (
                _,
                Self::Plan { markdown: text }
                | Self::Rule { detail: text, .. }
                | Self::Check { text, .. }
                | Self::Doubt { diff: text, .. }
                | Self::Stuck(Snag { detail: text, .. }),
            ) => text,
            _ => "",
        }
    }

    /// Why this answer doesn't fit, if it doesn't.
    pub fn check(&self, answer: &Answer) -> Result<(), &'static str> {
        match (self, answer) {
            (Self::InPane { .. }, _) => Err("only Claude Code's own dialog can answer it"),
            (Self::Rule { rule, .. }, Answer::Allow | Answer::Deny { .. }) if rule.options().is_empty() => Ok(()),
            (_, Answer::Choose { choice, text }) if self.options().contains(choice) => {
                if choice.needs_words() && text.trim().is_empty() { Err("the guidance is empty") } else { Ok(()) }
            }
            (Self::Rule { rule, .. }, _) if rule.options().is_empty() => Err("it can only be allowed or denied"),
            (Self::Rule { .. } | Self::Stuck(_), _) => Err("it needs one of its options chosen"),
            (Self::Check { .. } | Self::Doubt { .. }, Answer::Allow | Answer::Deny { .. })
            | (Self::Check { .. }, Answer::Remember(0)) => Ok(()),
            (Self::Check { .. } | Self::Doubt { .. }, _) => Err("it can only be allowed or denied"),
            (_, Answer::Deny { .. } | Answer::HandOver) => Ok(()),
            (Self::Permission { detail: Detail { form: Form::Clipped, .. }, .. }, _) => {
                Err("it is too large to show whole, so crew won't approve it")
            }
            (Self::Permission { .. } | Self::Plan { .. }, Answer::Allow) => Ok(()),
            (Self::Permission { grants, .. }, Answer::Remember(grant)) if *grant < grants.len() => Ok(()),
            (Self::Permission { .. } | Self::Plan { .. }, _) => Err("it can only be allowed or denied"),
            (Self::Question(questions), Answer::Reply(replies)) if replies.len() == questions.len() => Ok(()),
            (Self::Question(_), _) => Err("it needs one reply for each of its questions"),
        }
    }

    /// Names all that is asked. An answer carries it, and so counts only for what its giver had before them.
    pub fn digest(&self) -> String {
        digest_of(self)
    }

    /// The same request, cut down for keeping.
    pub fn abridged(&self) -> Self {
        let mut ask = self.clone();
        match &mut ask {
            Self::Permission { detail: Detail { text, .. }, .. }
            | Self::Rule { preview: Some(Detail { text, .. }), .. }
            | Self::Plan { markdown: text }
            | Self::Doubt { diff: text, .. }
            | Self::Stuck(Snag { detail: text, .. })
            | Self::Rule { detail: text, .. } => *text = clip(text, KEPT_BYTES),
            Self::Check { .. } | Self::Question(_) | Self::InPane { .. } => {}
        }
        ask
    }
}

fn work_in_words(subject: &str) -> &str {
    if subject == OWN_WORK { "its work" } else { subject }
}
