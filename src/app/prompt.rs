//! Answering an escalation, and never by accident.
//!
//! The prompt is deaf to answers for a moment after it appears, and after each key that means nothing to it, so
//! a sentence typed in the wrong place keeps it deaf to the end. A sentence can also begin with the key that
//! allows, so that key takes effect only once the next moment has passed without a letter.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use crossterm::event::{KeyCode, KeyEvent};

use super::{Action, App, Context, Effect, Focus, Mode, Overlay, Purpose, Scroll};
use crate::supervisor::Order;
use crate::team::{Answer, Ask, Choice, Escalation, Form, Question, Time};

const DEAF_FOR: TimeDelta = TimeDelta::milliseconds(500);
const COMMIT_AFTER: TimeDelta = TimeDelta::milliseconds(300);

pub struct Prompt {
    /// A copy, so that an answer is bound to what was on the screen.
    pub escalation: Escalation,
    pub stage: Stage,
    pub scroll: Scroll,
    /// The option under the cursor.
    pub option: usize,
    pub ticked: BTreeSet<usize>,
    /// The answers to the questions before this one.
    pub replies: Vec<String>,
    deaf_until: Time,
    came_from: Focus,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Deciding,
    /// Showing what "allow and remember" would add.
    Remembering,
    /// It is allowed or handed over at this time, unless more typing follows the key.
    Committing(Time, KeyEvent),
}

impl Prompt {
    pub fn is_deaf(&self, now: Time) -> bool {
        now < self.deaf_until
    }

    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        match self.stage {
            Stage::Committing(at, _) => Some(at),
            _ => self.is_deaf(now).then_some(self.deaf_until),
        }
    }

    pub fn question(&self) -> Option<&Question> {
        if let Ask::Question(questions) = &self.escalation.ask { questions.get(self.replies.len()) } else { None }
    }

    /// The label and description of each option on offer.
    pub fn options(&self) -> Vec<(&str, &str)> {
        match (&self.escalation.ask, self.question()) {
            (_, Some(question)) => {
                let offered =
                    question.options.iter().map(|(label, description)| (label.as_str(), description.as_str()));
                offered.chain([("Type an answer of your own", "")]).collect()
            }
            (Ask::Permission { grants, .. }, _) if self.stage == Stage::Remembering => {
                grants.iter().map(|grant| (grant.as_str(), "")).collect()
            }
            (Ask::Rule { rule, .. }, _) => rule.options().iter().map(|choice| (choice.label(), "")).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether an answer key means anything for this request.
    pub fn takes(&self, action: Action) -> bool {
        match (&self.escalation.ask, action) {
            (Ask::InPane { .. }, _) => action == Action::Open,
            (_, Action::Open) => !self.options().is_empty(),
            (Ask::Rule { rule, .. }, _) => rule.options().is_empty() && matches!(action, Action::Allow | Action::Deny),
            (_, Action::Deny | Action::HandOver) => true,
            (Ask::Permission { detail, .. }, _) if detail.form == Form::Clipped => false,
            (Ask::Permission { grants, .. }, Action::Remember) => !grants.is_empty() && self.stage == Stage::Deciding,
            (Ask::Permission { .. } | Ask::Plan { .. }, Action::Allow) => true,
            _ => false,
        }
    }
}

impl App {
    fn prompt(&mut self) -> Option<&mut Prompt> {
        if let Some(Overlay::Prompt(prompt)) = &mut self.overlay { Some(prompt) } else { None }
    }

    /// Opens the oldest escalation, and says whether there was one.
    pub(super) fn open_prompt(&mut self) -> bool {
        self.show_escalation(0, self.focus)
    }

    fn show_escalation(&mut self, position: usize, came_from: Focus) -> bool {
        let queue = self.team.queue();
        let Some(escalation) = queue.get(position).or(queue.first()).cloned() else { return false };
        self.overlay = Some(Overlay::Prompt(Box::new(Prompt {
            escalation,
            stage: Stage::Deciding,
            scroll: Scroll::default(),
            option: 0,
            ticked: BTreeSet::new(),
            replies: Vec::new(),
            deaf_until: self.now + DEAF_FOR,
            came_from,
        })));
        true
    }

    pub(super) fn deafen(&mut self) {
        let until = self.now + DEAF_FOR;
        if let Some(prompt) = self.prompt() {
            prompt.deaf_until = until;
            if matches!(prompt.stage, Stage::Committing(..)) {
                prompt.stage = Stage::Deciding;
            }
        }
    }

    /// Moves on when the request has left the queue. It waits while the user types, or their words would go astray.
    pub(super) fn refresh_prompt(&mut self) {
        let Some(Overlay::Prompt(prompt)) = &self.overlay else { return };
        let (stage, came_from) = (prompt.stage, prompt.came_from);
        if self.typing.is_none() && self.team.queue().iter().all(|open| open.id != prompt.escalation.id) {
            self.armed = None;
            if !self.show_escalation(0, came_from) {
                (self.overlay, self.focus) = (None, came_from);
            }
        } else if matches!(stage, Stage::Committing(at, _) if self.now >= at) {
            self.commit();
        }
    }

    pub(super) fn commit(&mut self) {
        if let Some(Stage::Committing(_, key)) = self.prompt().map(|prompt| prompt.stage) {
            if self.keymap.action(Context::Escalation, key) == Some(Action::HandOver) {
                self.answer(Answer::HandOver, key);
                self.go_to_pane();
            } else {
                self.answer(Answer::Allow, key);
            }
        }
    }

    pub(super) fn answer(&mut self, answer: Answer, key: KeyEvent) {
        self.deafen();
        self.closing_key = Some((self.now + DEAF_FOR, key));
        if let Some(id) = self.prompt().map(|prompt| prompt.escalation.id.clone()) {
            self.effects.push(Effect::Order(Order::Answer { id, answer }));
        }
    }

    pub(super) fn prompt_key(&mut self, key: KeyEvent, action: Option<Action>, armed: Option<Order>) {
        let now = self.now;
        let Some(prompt) = self.prompt() else { return };
        let typed = if let KeyCode::Char(character) = key.code { Some(character) } else { None };
        if let Stage::Committing(_, allowing) = prompt.stage {
            let takes_back = action == Some(Action::Back) || matches!(key.code, KeyCode::Backspace | KeyCode::Delete);
            let types_on = typed.is_some_and(|character| !character.is_ascii_digit()) && key != allowing;
            return if takes_back || types_on { self.deafen() } else { self.commit() };
        }
        let (is_deaf, options) = (prompt.is_deaf(now), prompt.options().len());
        let digit = typed
            .and_then(|digit| digit.to_digit(10)?.checked_sub(1))
            .map(|digit| digit as usize)
            .filter(|digit| *digit < options);
        let ticks = typed == Some(' ') && prompt.question().is_some_and(|question| question.multiple);
        match action {
            Some(Action::Back) if prompt.stage == Stage::Remembering => prompt.stage = Stage::Deciding,
            Some(Action::Back) => self.leave_prompt(),
            Some(Action::NextPanel) => {
                let (id, came_from) = (prompt.escalation.id.clone(), prompt.came_from);
                let position = self.team.queue().iter().position(|open| open.id == id);
                self.show_escalation(position.map_or(0, |position| position + 1), came_from);
            }
            Some(Action::Down) if options > 0 => prompt.option = (prompt.option + 1).min(options - 1),
            Some(Action::Up) if options > 0 => prompt.option = prompt.option.saturating_sub(1),
            Some(action @ (Action::Message | Action::Stop)) => self.direct(action, armed),
            Some(action) if !is_deaf && prompt.takes(action) => return self.decide(action, key),
            None if !is_deaf && (digit.is_some() || ticks) => {
                let option = digit.unwrap_or(prompt.option);
                return self.choose(option, key);
            }
            Some(action) if self.scroll_by(action) => {}
            _ => {
                if let Some(prompt) = self.prompt().filter(|prompt| {
                    prompt.stage == Stage::Remembering && !prompt.takes(action.unwrap_or(Action::Help))
                }) {
                    prompt.stage = Stage::Deciding;
                }
                return self.deafen();
            }
        }
        // A letter that happens to move or scroll must not let the rest of its sentence through.
        if is_deaf && typed.is_some() {
            self.deafen();
        }
    }

    fn leave_prompt(&mut self) {
        self.focus = self.prompt().map(|prompt| prompt.came_from).unwrap_or(self.focus);
        self.overlay = None;
    }

    fn decide(&mut self, action: Action, key: KeyEvent) {
        let (now, mode) = (self.now, self.mode);
        let Some(prompt) = self.prompt() else { return };
        match (action, prompt.stage) {
            _ if matches!(prompt.escalation.ask, Ask::InPane { .. }) => {
                self.go_to_pane();
                if mode != Mode::Host {
                    self.notify("Answer it where Claude Code is running");
                }
            }
            (Action::Open, _) if !prompt.ticked.is_empty() && prompt.option + 1 < prompt.options().len() => {
                self.reply(String::new(), key)
            }
            (Action::Open, _) | (Action::Allow, Stage::Remembering) => {
                let option = prompt.option;
                self.choose(option, key);
            }
            (Action::Deny, _) => self.start_typing(Purpose::Denial, ""),
            (Action::Remember, _) => {
                (prompt.stage, prompt.option) = (Stage::Remembering, 0);
                self.deafen();
            }
            // Handing over waits too, or the rest of "hold on" and its Enter would go to Claude Code's dialog.
            _ => prompt.stage = Stage::Committing(now + COMMIT_AFTER, key),
        }
    }

    fn choose(&mut self, option: usize, key: KeyEvent) {
        let raised = self.budget.map(|budget| format!("{:.2}", (budget.spent.dollars() * 200.0).ceil() / 100.0));
        let Some(prompt) = self.prompt() else { return };
        prompt.option = option;
        match (&prompt.escalation.ask, prompt.question()) {
            (_, Some(question)) => match question.options.get(option) {
                None => self.start_typing(Purpose::OwnAnswer, ""),
                Some(_) if question.multiple => prompt.ticked = &prompt.ticked ^ &BTreeSet::from([option]),
                Some((label, _)) => {
                    let label = label.clone();
                    self.reply(label, key);
                }
            },
            (Ask::Rule { rule, .. }, _) => match rule.options()[option] {
                Choice::Guide => self.start_typing(Purpose::Choice(Choice::Guide), ""),
                Choice::Raise => self.start_typing(Purpose::Choice(Choice::Raise), &raised.unwrap_or_default()),
                choice => self.answer(Answer::Choose { choice, text: String::new() }, key),
            },
            _ => self.answer(Answer::Remember(option), key),
        }
    }

    /// Answers the question on the screen with the ticked options and `text`.
    pub(super) fn reply(&mut self, text: String, key: KeyEvent) {
        let Some(prompt) = self.prompt() else { return };
        let ticked = prompt.ticked.iter().filter_map(|option| Some(prompt.question()?.options.get(*option)?.0.clone()));
        let reply = ticked.chain([text]).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        prompt.replies.push(reply);
        (prompt.option, prompt.ticked, prompt.scroll) = Default::default();
        match prompt.question() {
            Some(_) => self.deafen(),
            None => {
                let replies = prompt.replies.clone();
                self.answer(Answer::Reply(replies), key);
            }
        }
    }
}
