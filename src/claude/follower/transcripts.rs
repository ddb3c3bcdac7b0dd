//! Reads the transcripts that have grown, a little of each in turn.

use std::io::ErrorKind;
use std::path::Path;

use super::Follower;
use crate::base::fault::contain;
use crate::base::files::{Depth, Tail};
use crate::claude::transcript::{Extent, TranscriptDecoder};
use crate::model::Event;

/// How much of one transcript is read before the others have their turn.
const TURN_BYTES: u64 = 256 << 10;
/// Reading stops for a report at about this many events. Keys and hooks wait while the loop takes one in.
const REPORT_EVENTS: usize = 128;

pub(super) struct Transcript {
    tail: Tail,
    decoder: TranscriptDecoder,
    /// Why a row was lost to a bug in crew.
    panic: Option<String>,
    /// Set for a stranger's transcript, until it proves to be a teammate's.
    pub unproven: Option<Vec<Event>>,
}

impl Follower {
    pub(super) fn consider(&mut self, path: &Path) {
        if !self.transcripts.contains_key(path) && !self.strangers.contains(path) && !self.teams.is_empty() {
            self.open(path, Some(Vec::new()));
        }
    }

    pub(super) fn open(&mut self, path: &Path, unproven: Option<Vec<Event>>) {
        let decoder = TranscriptDecoder::new(path, Extent::Everything, self.aliases.clone(), self.prices.clone());
        self.transcripts.insert(path.into(), Transcript { tail: Tail::default(), decoder, panic: None, unproven });
        self.behind.insert(path.into());
        if let Some(folder) = path.parent() {
            self.watch.want(folder, Depth::Files);
        }
    }

    pub(super) fn read_transcripts(&mut self) {
        if self.round.is_empty() {
            self.round = std::mem::take(&mut self.behind);
        }
        // The lead's transcript sorts after its subagents' folder, and is the one that names them.
        while self.found.events.len() < REPORT_EVENTS
            && let Some(path) = self.round.pop_last()
        {
            self.read_transcript(&path);
        }
    }

    fn read_transcript(&mut self, path: &Path) {
        let Some(Transcript { tail, decoder, panic, unproven }) = self.transcripts.get_mut(path) else { return };
        let mut events = Vec::new();
        let budget = if unproven.is_some() { TURN_BYTES / 4 } else { TURN_BYTES };
        let read = tail.read(path, budget, |line| {
            *panic = contain(|| decoder.decode(line, &mut events)).err().map(|bug| bug.to_string()).or(panic.take())
        });
        if let Some(held_back) = unproven {
            held_back.append(&mut events);
            match decoder.team() {
                Some(Some(team)) if self.teams.contains_key(team) => events = unproven.take().unwrap_or_default(),
                Some(_) => {
                    self.transcripts.remove(path);
                    self.strangers.insert(path.into());
                    return;
                }
                None => return self.behind.extend(matches!(read, Ok(true)).then(|| path.into())),
            }
        }
        let trouble = read.as_ref().err().filter(|error| error.kind() != ErrorKind::NotFound).map(ToString::to_string);
        let trouble = trouble.or(panic.clone()).or(decoder.skipped());
        self.note(path, trouble);
        self.behind.extend(matches!(read, Ok(true)).then(|| path.into()));
        events.into_iter().for_each(|event| self.pass_on(event));
    }
}
