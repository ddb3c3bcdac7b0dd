//! What the user can be asked and can answer, and the record of both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{AgentId, CallId, Check, ProofFinding, RequestId, Time, ToolCall};
use crate::base::text::{clip, digest_of, first_few, one_line};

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
    /// May crew run this, to prove a subject?
    Check {
        check: Check,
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
pub struct Detail {
    pub form: Form,
    /// A line on why, or on how it would run.
    pub note: String,
    pub text: String,
    /// Where it would run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

impl Detail {
    pub fn new(form: Form, note: String, text: String) -> Self {
        Self { form, note, text, folder: None, warnings: Vec::new() }
    }
}

/// Harm that a command would plainly do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// The uncommitted work in these files.
    Discards(Vec<PathBuf>),
    /// Files and folders that git ignores, and that no build makes again.
    DiscardsIgnored(Vec<PathBuf>),
    DropsCommits(Vec<DroppedCommit>),
    /// Each entry as `git stash list` gives it.
    DropsStash(Vec<String>),
    /// This `.git` folder.
    DeletesHistory(PathBuf),
    /// git could not say what would be lost.
    Unforeseen,
    DeletesOutside(Vec<PathBuf>),
    ForcesPush,
    RunsDownload,
}

/// A commit that is on no branch, or is about to be.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DroppedCommit {
    pub id: String,
    pub subject: String,
}

impl DroppedCommit {
    pub fn list(commits: &[Self]) -> String {
        const NAMED: usize = 5;
        let named: Vec<String> = commits.iter().map(|commit| format!("{} “{}”", commit.id, commit.subject)).collect();
        one_line(&first_few(&named, NAMED, ", "))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Command,
    Diff,
    Fields,
    /// Too large to show whole, so crew will not approve it.
    Clipped,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    CheckersDontEdit,
    KeepToBrief,
    LeadOwnsBriefs,
    OneEditor,
    DoneNeedsProof,
    FixLoopEnds,
    ThreeStrikes,
    BlastRadius,
    Consensus,
    Budget,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::CheckersDontEdit => "checkers_dont_edit",
            Self::KeepToBrief => "keep_to_brief",
            Self::LeadOwnsBriefs => "lead_owns_briefs",
            Self::OneEditor => "one_editor",
            Self::DoneNeedsProof => "done_needs_proof",
            Self::FixLoopEnds => "fix_loop_ends",
            Self::ThreeStrikes => "three_strikes",
            Self::BlastRadius => "blast_radius",
            Self::Consensus => "consensus",
            Self::Budget => "budget",
        }
    }

    /// What the user can choose between. Without options it is a yes or a no.
    pub fn options(self) -> &'static [Choice] {
        match self {
            Self::FixLoopEnds => &[Choice::OneMoreRound, Choice::Guide, Choice::Accept, Choice::Stop],
            Self::Budget => &[Choice::Raise, Choice::Stop],
            _ => &[],
        }
    }
}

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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    User(Answer),
    /// It was answered in the pane, or its agent went on or went away.
    Lapsed,
}

impl Ask {
    /// The subject of the one question of a project's first workflow, whose answer is saved as its settings.
    pub const FIRST_SETTINGS: &str = "the team's work";

    pub fn is_about_first_settings(&self) -> bool {
        matches!(self, Self::Check { subject, .. } if subject == Self::FIRST_SETTINGS)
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

impl ToolCall {
    /// What asking permission for it comes to, in words that read on from the agent's name.
    pub fn as_request(&self) -> String {
        match self.tool.as_str() {
            "Bash" => format!("asks to run {}", self.subject),
            "Edit" | "MultiEdit" | "NotebookEdit" => format!("asks to edit {}", self.subject),
            "Write" => format!("asks to write {}", self.subject),
            "Read" => format!("asks to read {}", self.subject),
            tool => format!("asks to use {tool} {}", self.subject),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub at: Time,
    pub agent: AgentId,
    pub call: Option<CallId>,
    pub ask: Ask,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Requests {
    asked: BTreeMap<RequestId, Arc<Request>>,
    settled: BTreeMap<RequestId, (Time, Settlement)>,
    /// Those that are asked and not settled.
    open: BTreeSet<RequestId>,
    pub(super) dialog: Latest<Option<Dialog>>,
}

impl Requests {
    pub(super) fn ask(&mut self, mut escalation: Request) {
        if self.settled.contains_key(&escalation.id) {
            escalation.ask = escalation.ask.abridged();
        } else {
            self.open.insert(escalation.id.clone());
        }
        self.asked.insert(escalation.id.clone(), Arc::new(escalation));
    }

    pub(super) fn close(&mut self, at: Time, id: &RequestId, settlement: &Settlement) {
        // The first word stands, and the user's over a lapse at the same instant.
        let rank = |at: Time, settlement: &Settlement| (at, *settlement == Settlement::Lapsed);
        if self.settled.get(id).is_none_or(|known| rank(at, settlement) < rank(known.0, &known.1)) {
            self.settled.insert(id.clone(), (at, settlement.clone()));
        }
        self.open.remove(id);
        if let Some(escalation) = self.asked.get_mut(id) {
            Arc::make_mut(escalation).ask = escalation.ask.abridged();
        }
    }

    /// Every escalation, with when and how it was settled if it has been.
    pub fn all(&self) -> impl Iterator<Item = (&Arc<Request>, Option<&(Time, Settlement)>)> {
        self.asked.values().map(|escalation| (escalation, self.settled.get(&escalation.id)))
    }

    pub(super) fn unsettled(&self) -> impl Iterator<Item = &Arc<Request>> {
        self.open.iter().filter_map(|id| self.asked.get(id))
    }

    /// Whether this client says when its own dialogs open and close.
    pub fn sees_dialogs(&self) -> bool {
        self.dialog.get().is_some()
    }

    /// What the user decided, oldest first.
    pub fn decisions(&self) -> Vec<(Time, &Request, &Answer)> {
        let decided = self.all().filter_map(|(escalation, settled)| match settled? {
            (at, Settlement::User(answer)) => Some((*at, &**escalation, answer)),
            (_, Settlement::Lapsed) => None,
        });
        let mut decisions: Vec<_> = decided.collect();
        decisions.sort_by_key(|(at, ..)| *at);
        decisions
    }
}
