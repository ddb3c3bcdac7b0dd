//! Measures how often the watchdog would see a loop in transcripts of real work.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crew::base::files::{TailedLine, files_below};
use crew::claude::transcript::{Extent, TranscriptDecoder};
use crew::evidence::WeighedTeam;
use crew::model::Fact;
use crew::policy::watchdog::{WatchdogSettings, loop_of};

#[test]
#[ignore = "needs a folder of transcripts, in CREW_TRANSCRIPTS"]
fn loops_are_rare_in_ordinary_work() {
    let folder = std::env::var("CREW_TRANSCRIPTS").expect("CREW_TRANSCRIPTS names a folder");
    let repeats =
        std::env::var("CREW_REPEATS").map_or(WatchdogSettings::default().repeats, |count| count.parse().unwrap());
    let (mut calls, mut alarms) = (HashSet::new(), 0);
    for path in files_below(Path::new(&folder)) {
        let mut decoder = TranscriptDecoder::new(&path, Extent::Everything, Default::default(), Default::default());
        let (mut team, mut was_in_loop) = (WeighedTeam::default(), false);
        for line in fs::read_to_string(&path).unwrap().lines() {
            let mut events = Vec::new();
            decoder.decode(TailedLine::Whole(line.as_bytes()), &mut events);
            for event in &events {
                team.apply(event);
                if let Fact::Called { id, .. } = &event.fact {
                    calls.insert(id.clone());
                }
            }
            team.derive();
            let found = team.agents().find_map(|agent| loop_of(&team, agent, repeats));
            if let Some(snag) = found.as_ref().filter(|_| !was_in_loop) {
                alarms += 1;
                println!("{}: {snag:?}", path.display());
            }
            was_in_loop = found.is_some();
        }
    }
    println!("{alarms} alarms in {} calls", calls.len());
    assert!(alarms * 1000 < calls.len());
}
