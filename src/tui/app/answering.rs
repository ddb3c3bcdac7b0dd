//! Answering a request, and never by accident.
//!
//! A sentence that is typed in the wrong place can begin with a key that answers. So such a key takes effect only with
//! Enter, or after a longer pause than any typist leaves. Once a character has shown that text is being typed, the
//! prompt is deaf until that has ended. It is also deaf for a moment after it appears.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};

use super::keymap::option_numbered;
use super::prompt::{DEAF_FOR, Pending, TYPING_ENDS_AFTER};
use super::{Action, App, Effect, Focus, Overlay, Prompt, PromptStage, Purpose, RunMode};
use crate::model::{Answer, Ask, Background, Choice, Request};
use crate::policy::supervisor::Order;

impl App {
    fn prompt(&mut self) -> Option<&mut Prompt> {
        if let Some(Overlay::Prompt(prompt)) = &mut self.overlay { Some(prompt) } else { None }
    }

    /// Opens the oldest request, and says whether there was one.
    pub(super) fn open_prompt(&mut self) -> bool {
        self.show_request_at(0, self.selection.focus)
    }

    fn show_request_at(&mut self, position: usize, came_from: Focus) -> bool {
        let queue = self.scene.team.queue();
        let Some(request) = queue.get(position).or(queue.first()).cloned() else { return false };
        let background = self.background_of(&request);
        self.overlay = Some(Overlay::Prompt(Box::new(Prompt::new(request, background, came_from))));
        true
    }

    fn background_of(&self, request: &Request) -> Background {
        match &self.elsewhere {
            Some(elsewhere) => elsewhere.background.clone(),
            None => self.scene.team.background_of(request),
        }
    }

    /// Where it stands among how many, unless it has left the queue.
    pub fn place_in_queue(&self, prompt: &Prompt) -> Option<(usize, usize)> {
        let queue = self.scene.team.queue();
        let nth = queue.iter().position(|open| open.id == prompt.request.id)?;
        Some(self.elsewhere.as_ref().map_or((nth, queue.len()), |elsewhere| elsewhere.place))
    }

    /// A letter that opens a request may be part of a word, as the `e` of "they" is. If so, the next
    /// comes at the same pace.
    pub(super) fn keep_pace(&mut self, key: KeyEvent, was_answering: bool) {
        let now = self.now;
        let before = std::mem::replace(&mut self.recent_input.last_character, key.code.as_char().map(|_| now));
        let gap = before
            .zip(self.recent_input.last_character)
            .map(|(before, _)| now - before)
            .filter(|gap| *gap < TYPING_ENDS_AFTER);
        if let (Some(prompt), Some(gap), false) = (self.prompt(), gap, was_answering) {
            prompt.expect_typing(now + (gap * 2).min(TYPING_ENDS_AFTER));
        }
    }

    pub(super) fn deafen(&mut self) {
        let now = self.now;
        if let Some(prompt) = self.prompt() {
            prompt.deafen(now);
        }
    }

    /// Moves on when the request has left the queue. It waits while the user types, or their words would go astray.
    pub(super) fn refresh_prompt(&mut self) {
        let Some(Overlay::Prompt(prompt)) = &self.overlay else { return };
        let background = self.background_of(&prompt.request);
        let Some(prompt) = self.prompt() else { return };
        prompt.background = background;
        let Some(Overlay::Prompt(prompt)) = &self.overlay else { return };
        let (is_due, came_from) =
            (prompt.pending.as_ref().is_some_and(|pending| self.now >= pending.due), prompt.came_from);
        if self.typing.is_none() && self.scene.team.queue().iter().all(|open| open.id != prompt.request.id) {
            self.recent_input.armed = None;
            if !self.show_request_at(0, came_from) {
                (self.overlay, self.selection.focus) = (None, came_from);
            }
        } else if is_due {
            self.commit();
        }
    }

    pub(super) fn commit(&mut self) {
        let Some(Pending { key, answer, .. }) = self.prompt().and_then(|prompt| prompt.pending.take()) else { return };
        let hands_over = answer == Answer::HandOver;
        self.answer(answer, key);
        if hands_over {
            self.go_to_pane();
        }
    }

    pub(super) fn answer(&mut self, answer: Answer, key: KeyEvent) {
        self.deafen();
        self.recent_input.closing_key = Some((self.now + DEAF_FOR, key));
        if let Some(shown) = self.prompt().map(|prompt| prompt.request.clone()) {
            let (id, digest) = (shown.id.clone(), shown.ask.digest());
            self.effects.push(Effect::Order(Order::Answer { id, digest, answer }));
        }
    }

    pub(super) fn prompt_key(&mut self, key: KeyEvent, action: Option<Action>, armed: Option<Order>) {
        let now = self.now;
        let Some(prompt) = self.prompt() else { return };
        let typed = if let KeyCode::Char(character) = key.code { Some(character) } else { None };
        if let Some(pending) = prompt.pending.take() {
            match (typed, action) {
                // A key that bounces, or "yyyy-mm": only what follows can tell.
                (Some(_), _) if key == pending.key => prompt.propose(pending.answer, key, now),
                (Some(_), _) => prompt.expect_typing(now + TYPING_ENDS_AFTER),
                (None, Some(Action::Open | Action::NextPanel)) => {
                    prompt.pending = Some(pending);
                    self.commit();
                }
                (None, _) => self.deafen(),
            }
            return;
        }
        // A letter that happens to move or scroll must not let the rest of its sentence through.
        if typed.is_some() && prompt.is_typed_at(now) {
            prompt.expect_typing(now + TYPING_ENDS_AFTER);
        }
        let (is_deaf, options) = (prompt.is_deaf(now), prompt.options().len());
        let digit = typed.and_then(option_numbered).filter(|digit| *digit < options);
        let ticks = typed == Some(' ') && prompt.question().is_some_and(|question| question.multiple);
        match action {
            Some(Action::Back) if prompt.stage != PromptStage::Deciding => prompt.stage = PromptStage::Deciding,
            Some(Action::Back) => (self.overlay, self.selection.focus) = (None, Focus::Roster),
            Some(Action::NextPanel) => {
                let (id, came_from) = (prompt.request.id.clone(), prompt.came_from);
                let position = self.scene.team.queue().iter().position(|open| open.id == id);
                self.show_request_at(position.map_or(0, |position| position + 1), came_from);
            }
            Some(Action::Down) if options > 0 => prompt.point_at((prompt.option + 1).min(options - 1)),
            Some(Action::Up) if options > 0 => prompt.point_at(prompt.option.saturating_sub(1)),
            Some(action @ (Action::Message | Action::Stop)) => self.direct(action, armed),
            Some(action) if !is_deaf && prompt.takes(action) => return self.decide(action, key),
            None if !is_deaf && (digit.is_some() || ticks) => {
                let option = digit.unwrap_or(prompt.option);
                return self.choose(option, key);
            }
            Some(action) if self.scroll_by(action) => {}
            _ => {
                let Some(prompt) = self.prompt() else { return };
                // An answer that only came too soon is no sign of typing.
                if !action.is_some_and(|action| prompt.takes(action)) && digit.is_none() && !ticks {
                    prompt.stage = PromptStage::Deciding;
                    if typed.is_some() {
                        prompt.expect_typing(now + TYPING_ENDS_AFTER);
                    }
                }
                return self.deafen();
            }
        }
        if is_deaf && typed.is_some() {
            self.deafen();
        }
    }

    fn decide(&mut self, action: Action, key: KeyEvent) {
        let (now, mode) = (self.now, self.scene.mode);
        let Some(prompt) = self.prompt() else { return };
        match (action, prompt.stage) {
            _ if matches!(prompt.request.ask, Ask::InPane { .. }) => {
                self.go_to_pane();
                if mode != RunMode::Host {
                    self.notify("Answer it where Claude Code is running");
                }
            }
            (_, PromptStage::Accepting) => {
                prompt.propose(Answer::Choose { choice: Choice::Accept, text: String::new() }, key, now);
            }
            (Action::Allow | Action::Remember, _) if !prompt.is_seen() => {
                self.notify("Not allowed yet: some of it has not been on the screen");
                self.deafen();
            }
            (Action::Open, _) if !prompt.ticked.is_empty() && prompt.option + 1 < prompt.options().len() => {
                self.pick_reply(String::new(), key)
            }
            (Action::Open, _) | (Action::Allow, PromptStage::Remembering) => {
                let option = prompt.option;
                self.choose(option, key);
            }
            // No agent would read a reason, and the box already says what is remembered.
            (Action::Deny | Action::Remember, _) if matches!(prompt.request.ask, Ask::Check { .. }) => {
                let answer =
                    if action == Action::Deny { Answer::Deny { reason: String::new() } } else { Answer::Remember(0) };
                prompt.propose(answer, key, now);
            }
            (Action::Deny, _) => self.start_typing(Purpose::Denial, ""),
            (Action::Remember, _) => {
                prompt.stage = PromptStage::Remembering;
                prompt.point_at(0);
                self.deafen();
            }
            // Handing over waits too, or the rest of "hold on" and its Enter would go to Claude Code's dialog.
            (Action::HandOver, _) => prompt.propose(Answer::HandOver, key, now),
            _ => prompt.propose(Answer::Allow, key, now),
        }
    }

    fn choose(&mut self, option: usize, key: KeyEvent) {
        let raised = self.scene.budget.map(|budget| format!("{:.2}", (budget.spent.dollars() * 200.0).ceil() / 100.0));
        let now = self.now;
        let Some(prompt) = self.prompt() else { return };
        prompt.point_at(option);
        match (&prompt.request.ask, prompt.question()) {
            (_, Some(question)) => match question.options.get(option) {
                None => self.start_typing(Purpose::OwnAnswer, ""),
                Some(_) if question.multiple => prompt.ticked = &prompt.ticked ^ &BTreeSet::from([option]),
                Some((label, _)) => {
                    let label = label.clone();
                    self.pick_reply(label, key);
                }
            },
            (ask @ (Ask::Rule { .. } | Ask::Stuck(_)), _) => match ask.options()[option] {
                choice @ (Choice::Guide | Choice::Tell | Choice::CutShort) => {
                    self.start_typing(Purpose::Choice(choice), "")
                }
                Choice::Raise => self.start_typing(Purpose::Choice(Choice::Raise), &raised.unwrap_or_default()),
                Choice::Accept => {
                    prompt.stage = PromptStage::Accepting;
                    self.deafen();
                }
                choice => prompt.propose(Answer::Choose { choice, text: String::new() }, key, now),
            },
            _ => prompt.propose(Answer::Remember(option), key, now),
        }
    }

    /// As [`Self::reply`], but for a single key, which may be the start of a sentence.
    fn pick_reply(&mut self, text: String, key: KeyEvent) {
        let now = self.now;
        match self.prompt().filter(|prompt| prompt.is_at_last_question()) {
            Some(prompt) => prompt.propose(Answer::Reply(prompt.replies_with(text)), key, now),
            None => self.reply(text, key),
        }
    }

    /// Answers the question on the screen, and goes on to the next if there is one.
    pub(super) fn reply(&mut self, text: String, key: KeyEvent) {
        let Some(prompt) = self.prompt() else { return };
        let replies = prompt.replies_with(text);
        if prompt.is_at_last_question() {
            return self.answer(Answer::Reply(replies), key);
        }
        prompt.replies = replies;
        (prompt.option, prompt.ticked, prompt.scroll) = Default::default();
        self.deafen();
    }
}
