//! Mail between agents, and from the user. A message can be seen in three places and must count once.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentId, MessageId, Time};

/// Where a message was seen. None is reliable alone, and only some give it an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sighting {
    /// As the sender's tool call.
    Sent,
    /// In the recipient's mailbox file.
    Filed,
    /// In the recipient's transcript.
    Heard,
}

/// Ordered by finality: what was seen to arrive did not fail.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    Queued,
    Failed {
        reason: String,
    },
    Delivered,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Letter {
    pub from: String,
    pub to: String,
    pub text: String,
    /// The type of protocol frame that it is, such as `idle_notification`.
    pub frame: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct UserMessage {
    pub id: MessageId,
    pub at: Time,
    pub to: AgentId,
    pub text: String,
    pub delivery: Delivery,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Message<'a> {
    Agent(&'a Letter),
    User(&'a UserMessage),
}

/// A message's place in the mail.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub at: Time,
    slot: Slot,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    /// The nth time that these words went from this sender to this recipient.
    Agent(Arc<Letter>, usize),
    User(MessageId),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mail {
    sightings: imbl::HashMap<Arc<Letter>, Sightings>,
    // Both are kept in order, so that a frame can go straight to the messages that it shows.
    everything: Vec<Posting>,
    conversation: Vec<Posting>,
    from_user: HashMap<MessageId, UserMessage>,
    deliveries: HashMap<MessageId, Delivery>,
}

const USER_MARK: &str = "[Message from the user, sent with crew as ";

/// The user's words as an agent receives them. The id lets crew recognise them on arrival.
pub fn as_from_user(id: &MessageId, text: &str) -> String {
    format!("{USER_MARK}{id}]\n{text}")
}

/// The id and words of each message in `text` that claims to be the user's.
pub fn user_marks(text: &str) -> impl Iterator<Item = (MessageId, &str)> {
    text.split(USER_MARK).skip(1).filter_map(|rest| rest.split_once("]\n")).map(|(id, words)| (id.into(), words))
}

/// The `type` of a message that is one of Claude Code's own frames.
pub fn frame_type(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct ProtocolFrame {
        r#type: String,
    }
    const FAMILIES: [&str; 9] =
        ["idle_", "task_", "shutdown_", "permission_", "plan_", "sandbox_", "mode_", "team_", "teammate_"];
    let kind = serde_json::from_str::<ProtocolFrame>(text).ok()?.r#type;
    FAMILIES.iter().any(|family| kind.starts_with(family)).then_some(kind)
}

impl Mail {
    pub(super) fn sight(&mut self, at: Time, from: &str, to: &str, text: &str, sighting: Sighting, id: &str) {
        let letter = Letter { from: from.into(), to: to.into(), text: text.trim().into(), frame: frame_type(text) };
        let letter = self.sightings.get_key_value(&letter).map_or_else(|| Arc::new(letter), |(known, _)| known.clone());
        let seen = self.sightings.entry(letter.clone()).or_default();
        // Only sendings later than this can move, and a new sighting is nearly always the last.
        let first = seen.at(sighting).partition_point(|(_, known, _)| *known <= at);
        let posting = |(nth, at)| Posting { at, slot: Slot::Agent(letter.clone(), nth) };
        let before: Vec<Posting> = seen.sendings_from(first).map(posting).collect();
        if !seen.add(sighting, at, id) {
            return;
        }
        let after: Vec<Posting> = seen.sendings_from(first).map(posting).collect();
        if !self.carries_user_message(&letter) {
            before.iter().for_each(|posting| self.take_down(posting));
            after.iter().for_each(|posting| self.put_up(posting));
        }
    }

    pub(super) fn tell(&mut self, at: Time, id: &MessageId, to: &AgentId, text: &str) {
        let delivery = self.deliveries.get(id).cloned().unwrap_or_default();
        self.from_user
            .insert(id.clone(), UserMessage { id: id.clone(), at, to: to.clone(), text: text.into(), delivery });
        self.put_up(&Posting { at, slot: Slot::User(id.clone()) });
        let is_echo =
            |posting: &&Posting| matches!(&posting.slot, Slot::Agent(letter, _) if self.carries_user_message(letter));
        let echoes: Vec<Posting> = self.conversation.iter().filter(is_echo).cloned().collect();
        echoes.iter().for_each(|echo| self.take_down(echo));
    }

    fn put_up(&mut self, posting: &Posting) {
        for list in self.lists_for(posting) {
            if let Err(place) = list.binary_search(posting) {
                list.insert(place, posting.clone());
            }
        }
    }

    fn take_down(&mut self, posting: &Posting) {
        for list in self.lists_for(posting) {
            if let Ok(place) = list.binary_search(posting) {
                list.remove(place);
            }
        }
    }

    fn lists_for(&mut self, posting: &Posting) -> impl Iterator<Item = &mut Vec<Posting>> {
        let is_frame = matches!(&posting.slot, Slot::Agent(letter, _) if letter.frame.is_some());
        [&mut self.everything].into_iter().chain((!is_frame).then_some(&mut self.conversation))
    }

    pub(super) fn track(&mut self, id: &MessageId, delivery: &Delivery) {
        let known = self.deliveries.entry(id.clone()).or_default();
        *known = delivery.clone().max(known.clone());
        if let Some(message) = self.from_user.get_mut(id) {
            message.delivery = known.clone();
        }
    }

    /// Every message and frame once, oldest first.
    pub fn everything(&self) -> &[Posting] {
        &self.everything
    }

    /// The messages that someone wrote, without protocol frames.
    pub fn conversation(&self) -> &[Posting] {
        &self.conversation
    }

    pub fn sent_by_user(&self, id: &MessageId) -> Option<&UserMessage> {
        self.from_user.get(id)
    }

    /// When the user last wrote a message that is still on its way.
    pub fn last_queued(&self) -> Option<Time> {
        let queued = self.from_user.values().filter(|message| message.delivery == Delivery::Queued);
        queued.map(|message| message.at).max()
    }

    pub fn frames(&self) -> usize {
        self.everything.len() - self.conversation.len()
    }

    pub fn open<'a>(&'a self, posting: &'a Posting) -> Message<'a> {
        match &posting.slot {
            Slot::Agent(letter, _) => Message::Agent(letter),
            Slot::User(id) => Message::User(&self.from_user[id]),
        }
    }

    /// The user's own words, if `text` is a message that crew sent. Anyone can copy the mark, so the words must match.
    pub fn words_of_user(&self, text: &str) -> Option<&str> {
        let (id, words) = text.strip_prefix(USER_MARK)?.split_once("]\n")?;
        let sent = self.from_user.get(&id.into())?;
        (sent.text.trim() == words.trim()).then_some(&sent.text)
    }

    fn carries_user_message(&self, letter: &Letter) -> bool {
        self.words_of_user(&letter.text).is_some()
    }
}

/// Every sighting of one letter, in order of place and then of time.
#[derive(Debug, Clone, Default, PartialEq)]
struct Sightings(Vec<(Sighting, Time, Box<str>)>);

impl Sightings {
    fn at(&self, place: Sighting) -> &[(Sighting, Time, Box<str>)] {
        &self.0[self.0.partition_point(|(seen, ..)| *seen < place)..self.0.partition_point(|(seen, ..)| *seen <= place)]
    }

    /// Keeps the earliest time of each sighting, and says whether this was news.
    fn add(&mut self, place: Sighting, at: Time, id: &str) -> bool {
        match self.0.iter().rposition(|(seen, _, known)| *seen == place && **known == *id) {
            Some(known) if self.0[known].1 <= at => return false,
            Some(known) => _ = self.0.remove(known),
            None => {}
        }
        let sighting = (place, at, id.into());
        self.0.insert(self.0.partition_point(|known| *known < sighting), sighting);
        true
    }

    /// The number and time of each sending from `first` on. The place that saw the most knows how many there were.
    fn sendings_from(&self, first: usize) -> impl Iterator<Item = (usize, Time)> {
        let places = [Sighting::Sent, Sighting::Filed, Sighting::Heard].map(|place| self.at(place));
        (first..).map_while(move |nth| Some((nth, places.iter().filter_map(|seen| Some(seen.get(nth)?.1)).min()?)))
    }
}
