//! The line that the user types into: a message, a reason, a filter.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;

use super::{App, Effect, Focus};
use crate::model::{AgentId, AgentKind, Answer, Budget, Choice, Comment};
use crate::policy::supervisor::{LONGEST_MESSAGE, Order};

pub struct Typing {
    pub purpose: Purpose,
    pub input: tui_input::Input,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    Message(AgentId),
    MessageAll,
    Filter,
    Search,
    SearchDiff,
    /// With all but its text.
    Comment {
        id: String,
        comment: Box<Comment>,
    },
    /// An answer to this question of `crew teams`.
    Asked(String),
    // The rest belong to the request that is open.
    Denial,
    OwnAnswer,
    Choice(Choice),
}

impl App {
    pub(super) fn start_typing(&mut self, purpose: Purpose, text: &str) {
        self.typing = Some(Typing { purpose, input: text.into() });
    }

    pub(super) fn type_key(&mut self, key: KeyEvent) {
        let Some(mut typing) = self.typing.take() else { return };
        match key.code {
            KeyCode::Enter if key.modifiers.is_empty() => return self.submit(typing, key),
            // Without the kitty protocol, a terminal has no Shift+Enter.
            KeyCode::Enter | KeyCode::Char('j')
                if key.code == KeyCode::Enter || key.modifiers == KeyModifiers::CONTROL =>
            {
                typing.input.handle(tui_input::InputRequest::InsertChar('\n'));
            }
            KeyCode::Esc => {
                if typing.purpose == Purpose::Filter {
                    self.selection.filter.clear();
                }
                return self.deafen();
            }
            _ => {
                typing.input.handle_event(&Event::Key(key));
            }
        }
        self.resume_typing(typing);
    }

    pub(super) fn paste(&mut self, text: &str) {
        let Some(mut typing) = self.typing.take() else { return self.deafen() };
        let (old, text) = (typing.input.value(), text.replace("\r\n", "\n").replace('\r', "\n"));
        if old.len() + text.len() > LONGEST_MESSAGE {
            self.notify(format!("That is over {LONGEST_MESSAGE} bytes. Put it in a file, and name the file"));
        } else {
            let (before, after) =
                old.split_at(old.char_indices().nth(typing.input.cursor()).map_or(old.len(), |(at, _)| at));
            let cursor = typing.input.cursor() + text.chars().count();
            typing.input = tui_input::Input::new(format!("{before}{text}{after}")).with_cursor(cursor);
        }
        self.resume_typing(typing);
    }

    fn resume_typing(&mut self, typing: Typing) {
        if typing.purpose == Purpose::Filter {
            (self.selection.filter, self.selection.row) = (typing.input.value().into(), 0);
            let roster = self.roster();
            if let Some(first) = roster.first().filter(|_| roster.iter().all(|agent| agent.id != self.selection.agent))
            {
                self.selection.agent = first.id.clone();
            }
        }
        self.typing = Some(typing);
    }

    fn submit(&mut self, typing: Typing, key: KeyEvent) {
        let text = typing.input.value().trim().to_owned();
        match typing.purpose {
            Purpose::Filter if self.row_count().is_some() => self.selection.focus = Focus::List,
            Purpose::Filter => {}
            Purpose::Denial => self.answer(Answer::Deny { reason: text }, key),
            Purpose::Comment { id, comment } => self.finish_comment(id, Comment { text, ..*comment }),
            Purpose::Choice(choice @ Choice::CutShort) => self.answer(Answer::Choose { choice, text }, key),
            Purpose::Asked(_) => self.effects.push(Effect::Typed(text)),
            _ if text.is_empty() => self.deafen(),
            Purpose::SearchDiff => {
                self.review.search = text;
                self.find_in_diff(true);
            }
            Purpose::Search => self.search(&text),
            Purpose::Message(to) => {
                self.effects.push(Effect::Order(Order::Message { to, text }));
                self.deafen();
            }
            Purpose::MessageAll => {
                // A subagent that has finished would be started again by a message.
                let listening =
                    self.scene.team.agents().filter(|agent| agent.kind == AgentKind::Lead || agent.can_be_stopped());
                self.effects.extend(
                    listening.map(|agent| Effect::Order(Order::Message { to: agent.id.clone(), text: text.clone() })),
                );
            }
            Purpose::OwnAnswer => self.reply(text, key),
            Purpose::Choice(choice) => {
                let spent = self.scene.budget.map(|budget| budget.spent).unwrap_or_default();
                if choice == Choice::Raise && !text.parse::<Budget>().is_ok_and(|budget| budget.limit > spent) {
                    self.notify(format!("Give an amount of dollars above {spent}"));
                    return self.start_typing(Purpose::Choice(choice), &text);
                }
                self.answer(Answer::Choose { choice, text }, key);
            }
        }
    }
}
