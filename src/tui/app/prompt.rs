//! The request that is open, and how far the user has come with it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use chrono::TimeDelta;
use crossterm::event::KeyEvent;

use super::{Action, Anchor, Focus, Scroll};
use crate::base::text::pieces;
use crate::model::{Answer, Ask, Background, Form, Question, Request, Time};

pub(super) const DEAF_FOR: TimeDelta = TimeDelta::milliseconds(500);
/// Nobody who is typing a word leaves this long after its first letter.
const COMMIT_AFTER: TimeDelta = TimeDelta::seconds(2);
/// Nor this long anywhere in a sentence.
pub(super) const TYPING_ENDS_AFTER: TimeDelta = TimeDelta::seconds(3);
/// In bytes. Markdown is cut less often, because a cut can end a list or a block of code.
const PIECE: usize = 4 * 1024;
const MARKDOWN_PIECE: usize = 16 * 1024;

pub struct Prompt {
    /// It is kept, so that an answer is bound to what was on the screen.
    pub request: Arc<Request>,
    pub background: Background,
    /// Its text, cut up so that only what is in view has to be laid out.
    pub pieces: Vec<Range<usize>>,
    pub stage: PromptStage,
    pub scroll: Scroll,
    /// The option under the cursor.
    pub option: usize,
    pub ticked: BTreeSet<usize>,
    /// The answers to the questions before this one.
    pub replies: Vec<String>,
    /// Every part and line before this one has been on the screen, in a window of this width.
    seen: ((usize, usize), u16),
    /// `None` until it has been drawn.
    deaf_until: Option<Time>,
    /// Until then, a character is taken for more of the text that the user is typing in the wrong place.
    typing_until: Option<Time>,
    pub(super) pending: Option<Pending>,
    pub(super) came_from: Focus,
}

/// An answer that is given at this time or by Enter, unless more typing follows its key.
pub(super) struct Pending {
    pub due: Time,
    pub key: KeyEvent,
    pub answer: Answer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PromptStage {
    Deciding,
    /// Showing what "allow and remember" would add.
    Remembering,
    /// Asking whether the user really means to accept work that has failed.
    Accepting,
}

impl Prompt {
    pub(super) fn new(request: Arc<Request>, background: Background, came_from: Focus) -> Self {
        let size = if matches!(request.ask, Ask::Plan { .. }) { MARKDOWN_PIECE } else { PIECE };
        Self {
            pieces: pieces(request.ask.text(), size),
            background,
            request,
            stage: PromptStage::Deciding,
            scroll: Scroll::default(),
            option: 0,
            ticked: BTreeSet::new(),
            replies: Vec::new(),
            seen: Default::default(),
            deaf_until: None,
            typing_until: None,
            pending: None,
            came_from,
        }
    }

    /// A heading, and the pieces.
    pub fn parts(&self) -> usize {
        self.pieces.len() + 1
    }

    /// The parts and lines that must still come into view before it can be allowed, if `in_view` is shown now.
    pub fn unseen(&self, width: u16, in_view: Option<Range<(usize, usize)>>) -> Option<Range<(usize, usize)>> {
        // The heading has the flags. A diff or a plan can be judged without reading all of it.
        let end = match self.request.ask.call_detail().map(|detail| detail.form) {
            Some(Form::Command | Form::Fields) => (self.parts(), 0),
            None if matches!(self.request.ask, Ask::Check { .. }) => (self.parts(), 0),
            _ => (1, 0),
        };
        let seen = self.seen_with(width, in_view);
        (seen < end).then_some(seen..end)
    }

    fn seen_with(&self, width: u16, in_view: Option<Range<(usize, usize)>>) -> (usize, usize) {
        // At another width, a part has other lines.
        let ((part, line), seen_at) = self.seen;
        let seen = (part, if seen_at == width { line } else { 0 });
        in_view.filter(|in_view| in_view.start <= seen).map_or(seen, |in_view| in_view.end.max(seen))
    }

    pub(super) fn is_seen(&self) -> bool {
        self.unseen(self.seen.1, None).is_none()
    }

    pub(super) fn deafen(&mut self, now: Time) {
        (self.deaf_until, self.pending) = (self.deaf_until.map(|_| now + DEAF_FOR), None);
    }

    /// A character has come that is no answer, or more may be on their way until then.
    pub(super) fn expect_typing(&mut self, until: Time) {
        (self.typing_until, self.pending) = (Some(until), None);
    }

    pub(super) fn is_typed_at(&self, now: Time) -> bool {
        self.typing_until.is_some_and(|until| now < until)
    }

    pub(super) fn is_deaf(&self, now: Time) -> bool {
        self.is_typed_at(now) || self.deaf_until.is_none_or(|until| now < until)
    }

    /// The answer that is about to be given.
    pub fn pending_answer(&self) -> Option<&Answer> {
        self.pending.as_ref().map(|pending| &pending.answer)
    }

    /// Whether a key would be taken for an answer.
    pub fn is_ready(&self, now: Time) -> bool {
        !self.is_deaf(now) && self.pending.is_none()
    }

    pub(super) fn was_drawn(&mut self, now: Time, width: u16, in_view: Option<Range<(usize, usize)>>) {
        self.deaf_until.get_or_insert(now + DEAF_FOR);
        self.seen = (self.seen_with(width, in_view), width);
    }

    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        self.pending
            .as_ref()
            .map(|pending| pending.due)
            .or(self.deaf_until.max(self.typing_until).filter(|until| now < *until))
    }

    pub(super) fn propose(&mut self, answer: Answer, key: KeyEvent, now: Time) {
        self.pending = Some(Pending { due: now + COMMIT_AFTER, key, answer });
    }

    /// Where the options scroll along with the request, they are the items after it.
    pub(super) fn point_at(&mut self, option: usize) {
        (self.option, self.scroll) = (option, Anchor::At { item: self.parts() + option, line: 0 }.into());
    }

    /// The answers so far, and one for the question on the screen: the ticked options and `text`.
    pub(super) fn replies_with(&self, text: String) -> Vec<String> {
        let ticked = self.ticked.iter().filter_map(|option| Some(self.question()?.options.get(*option)?.0.clone()));
        let reply = ticked.chain([text]).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        self.replies.iter().cloned().chain([reply]).collect()
    }

    pub(super) fn is_at_last_question(&self) -> bool {
        matches!(&self.request.ask, Ask::Question(questions) if self.replies.len() + 1 >= questions.len())
    }

    pub fn question(&self) -> Option<&Question> {
        if let Ask::Question(questions) = &self.request.ask { questions.get(self.replies.len()) } else { None }
    }

    /// The label and description of each option on offer.
    pub fn options(&self) -> Vec<(&str, &str)> {
        match (&self.request.ask, self.question()) {
            (_, Some(question)) => {
                let offered =
                    question.options.iter().map(|(label, description)| (label.as_str(), description.as_str()));
                offered.chain([("Type an answer of your own", "")]).collect()
            }
            (Ask::Permission { grants, .. }, _) if self.stage == PromptStage::Remembering => {
                grants.iter().map(|grant| (grant.as_str(), "")).collect()
            }
            _ if self.stage == PromptStage::Accepting => Vec::new(),
            (ask, _) => ask.options().iter().map(|choice| (choice.label(), "")).collect(),
        }
    }

    /// Whether an answer key means anything for this request.
    pub fn takes(&self, action: Action) -> bool {
        let fits = |answer: Answer| self.request.ask.check(&answer).is_ok();
        match action {
            _ if self.stage == PromptStage::Accepting => action == Action::Allow,
            Action::Open => matches!(self.request.ask, Ask::InPane { .. }) || !self.options().is_empty(),
            Action::Allow => fits(Answer::Allow),
            Action::Deny => fits(Answer::Deny { reason: String::new() }),
            Action::Remember => fits(Answer::Remember(0)) && self.stage == PromptStage::Deciding,
            Action::HandOver => fits(Answer::HandOver),
            _ => false,
        }
    }
}
