//! Plays a journal through the same model and views as a live run.

use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::record::Record;
use super::{Beginning, Handle, Notice, Session, SessionKind, start};
use crate::model::scene::{Playback, Steering};
use crate::model::{Event, Fact, Settlement, Time};
use crate::policy::supervisor::{Order, Receipt, Refusal, Supervisor};
use crate::run::journal::Run;
use crate::run::setup::Setup;

/// Longer silences are cut to this.
const LONGEST_GAP: Duration = Duration::from_secs(4);
const SPEEDS: std::ops::RangeInclusive<f64> = 0.25..=256.0;
/// A jump gives the screen and the keys a turn this often.
const SLICE: Duration = Duration::from_millis(30);
const REWIND_BY: chrono::TimeDelta = chrono::TimeDelta::seconds(10);

pub struct Recording {
    pub run: Run,
    /// In the demo, the user answers the requests that were answered in the recording.
    pub is_demo: bool,
}

pub(super) struct Player {
    pub playback: Playback,
    /// Read a little ahead by a thread, so a long journal is never in memory whole.
    events: Receiver<Event>,
    next: Option<Event>,
    /// When `next` is due.
    due: Instant,
    played: usize,
    length: usize,
    seeking: Option<SeekTarget>,
}

#[derive(Debug, Clone, Copy)]
enum SeekTarget {
    /// More verdicts than this.
    Verdict(usize),
    Request,
    /// The last event up to this time.
    Moment(Time),
}

fn events_of(run: &Run) -> Receiver<Event> {
    let ((sender, events), journal) = (sync_channel(256), run.clone());
    std::thread::spawn(move || journal.read(|event| _ = sender.send(event)));
    events
}

pub fn replay(setup: Setup, Recording { run, is_demo }: Recording) -> Result<Handle> {
    let mut length = 0;
    run.read(|_| length += 1)?;
    let events = events_of(&run);
    let next = events.recv().ok();
    let playback = Playback {
        is_demo,
        waits_for_answer: false,
        paused: false,
        speed: 1.0,
        progress: 0.0,
        clock: next.as_ref().map_or(Time::default(), |first| first.at),
    };
    let player = Player { playback, events, next, due: Instant::now(), played: 0, length, seeking: None };
    start(setup, |_, _| Beginning {
        kind: SessionKind::Replayed(Box::new(player)),
        supervisor: Supervisor::default(),
        record: Record::of(run),
        events: Vec::new(),
    })
}

impl Player {
    pub fn deadline(&self) -> Option<Instant> {
        let is_moving = self.seeking.is_some() || !(self.playback.paused || self.waits_for_answer());
        self.next.as_ref().filter(|_| is_moving).map(|_| self.due)
    }

    fn waits_for_answer(&self) -> bool {
        self.playback.is_demo
            && matches!(self.next, Some(Event { fact: Fact::Settled { settlement: Settlement::User(_), .. }, .. }))
    }

    fn advance(&mut self) -> Option<Event> {
        let event = std::mem::replace(&mut self.next, self.events.recv().ok())?;
        self.played += 1;
        self.playback.clock = self.playback.clock.max(event.at);
        self.playback.progress =
            if self.next.is_some() { (self.played as f64 / self.length as f64).min(0.99) } else { 1.0 };
        self.playback.waits_for_answer = self.waits_for_answer();
        self.schedule();
        Some(event)
    }

    fn gap(&self) -> Duration {
        self.next.as_ref().and_then(|next| (next.at - self.playback.clock).to_std().ok()).unwrap_or_default()
    }

    fn schedule(&mut self) {
        let wait = if self.seeking.is_some() {
            Duration::ZERO
        } else {
            self.gap().min(LONGEST_GAP).div_f64(self.playback.speed)
        };
        // Counted from when the last was due, so that a fast replay is not slowed by every timer's delay.
        self.due = self.due.max(Instant::now() - SLICE).min(Instant::now()) + wait;
    }
}

impl Session {
    fn player(&mut self) -> Option<&mut Player> {
        if let SessionKind::Replayed(player) = &mut self.kind { Some(player) } else { None }
    }

    pub(super) fn play(&mut self) {
        let until = Instant::now() + SLICE;
        while let Some(player) = self.player()
            && player.deadline().is_some_and(|due| due <= Instant::now() && Instant::now() < until)
            && let Some(event) = player.advance()
        {
            let goal = player.seeking;
            let next_is_at = player.next.as_ref().map_or(Time::MAX_UTC, |next| next.at);
            let is_question = matches!(event.fact, Fact::Asked { .. });
            let may_judge = matches!(event.fact, Fact::Reported { .. } | Fact::Filed { .. } | Fact::Document { .. });
            self.apply(vec![event]);
            let has_arrived = match goal {
                Some(SeekTarget::Request) => is_question,
                Some(SeekTarget::Moment(moment)) => next_is_at > moment,
                Some(SeekTarget::Verdict(known)) if may_judge => {
                    self.derive();
                    self.team.evidence().verdicts().count() > known
                }
                _ => false,
            };
            if has_arrived && let Some(player) = self.player() {
                player.stop_seeking();
                if matches!(goal, Some(SeekTarget::Verdict(_))) {
                    self.notify(Notice::ReachedVerdict);
                }
            }
        }
    }

    pub(super) fn steer(&mut self, steering: Steering) {
        let verdicts = self.team.evidence().verdicts().count();
        let (SessionKind::Replayed(player), Some(run)) = (&mut self.kind, &self.record.run) else { return };
        let playback = &mut player.playback;
        match steering {
            // The model can't forget, so it is built again from the start.
            Steering::Rewind => {
                player.rewind(run);
                self.team = Default::default();
            }
            _ if playback.has_ended() => return self.notify(Notice::Text("The recording has ended".into())),
            Steering::PlayOrPause => playback.paused = !playback.paused,
            Steering::Faster => playback.speed = (playback.speed * 2.0).min(*SPEEDS.end()),
            Steering::Slower => playback.speed = (playback.speed / 2.0).max(*SPEEDS.start()),
            Steering::NextVerdict => player.seeking = Some(SeekTarget::Verdict(verdicts)),
            Steering::NextRequest => player.seeking = Some(SeekTarget::Request),
        }
        player.schedule();
        self.play();
    }

    pub(super) fn answer_recording(&mut self, order: &Order) -> Result<Receipt, Refusal> {
        let asked = self.team.queue().first().cloned();
        let Some(event) = self.player().filter(|player| player.waits_for_answer()).and_then(Player::advance) else {
            return Err(Refusal("this is a recording, so an answer changes nothing".into()));
        };
        let receipt = match (&event.fact, order, asked) {
            (
                Fact::Settled { settlement: Settlement::User(recorded), .. },
                Order::Answer { answer, .. },
                Some(asked),
            ) if std::mem::discriminant(recorded) != std::mem::discriminant(answer) => Receipt::Delayed(format!(
                "The recording goes on from its own answer: {}",
                recorded.in_words(&asked.ask)
            )),
            _ => Receipt::Done,
        };
        self.apply(vec![event]);
        Ok(receipt)
    }
}

impl Player {
    fn rewind(&mut self, run: &Run) {
        // Keys that come in a row add up.
        let from = if let Some(SeekTarget::Moment(moment)) = self.seeking { moment } else { self.playback.clock };
        self.events = events_of(run);
        self.next = self.events.recv().ok();
        self.playback.clock = self.next.as_ref().map_or(Time::default(), |first| first.at);
        (self.played, self.seeking) = (0, Some(SeekTarget::Moment((from - REWIND_BY).max(self.playback.clock))));
    }

    /// A jump ends in a pause, so that there is time to look. The demo is there to be watched, and goes on.
    fn stop_seeking(&mut self) {
        (self.seeking, self.playback.paused) = (None, !self.playback.is_demo);
        self.schedule();
    }
}
