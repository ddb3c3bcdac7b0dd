//! Counts the tokens in many finished transcripts at once.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};

use super::{Extent, TranscriptDecoder};
use crate::base::files::{Tail, files_below};
use crate::claude::{Aliases, Prices, team_files};
use crate::model::{Event, Fact, Team};

#[derive(Debug, Default)]
pub struct Scan {
    pub team: Team,
    /// A line for each file in which something was passed over.
    pub skipped: Vec<String>,
}

/// Reads these transcripts, their subagents', and all in these folders. `progress` gets files done and in all.
pub fn scan(paths: &[PathBuf], prices: &Prices, mut progress: impl FnMut(usize, usize)) -> Result<Scan> {
    let files = transcripts(paths)?;
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::sync_channel(2));
    let mut scan = Scan::default();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            let (sender, files, next) = (sender.clone(), &files, &next);
            scope.spawn(move || {
                while let Some(path) = files.get(next.fetch_add(1, Ordering::Relaxed))
                    && sender.send(read(path, prices)).is_ok()
                {}
            });
        }
        drop(sender);
        for (done, result) in results.into_iter().enumerate() {
            let (events, skipped) = result?;
            events.iter().for_each(|event| scan.team.apply(event));
            scan.skipped.extend(skipped);
            progress(done + 1, files.len());
        }
        anyhow::Ok(())
    })?;
    scan.skipped.sort();
    scan.team.derive();
    Ok(scan)
}

fn transcripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let path = path.canonicalize().with_context(|| format!("can't read {}", path.display()))?;
        let below = files_below(&if path.is_dir() { path.clone() } else { path.with_extension("") });
        files.extend(below.into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")));
        files.extend(Some(path).filter(|path| !path.is_dir()));
    }
    files.sort();
    files.dedup();
    Ok(files)
}

fn read(path: &Path, prices: &Prices) -> Result<(Vec<Event>, Option<String>)> {
    let (aliases, mut events) = (Aliases::default(), Vec::new());
    let mut decoder = TranscriptDecoder::new(path, Extent::Usage, aliases.clone(), prices.clone());
    Tail::read_whole(path, |line| decoder.decode(line, &mut events))
        .with_context(|| format!("can't read {}", path.display()))?;
    events.dedup_by(absorb);
    let spender = events.iter().find_map(|event| match &event.fact {
        Fact::Responded { agent, .. } if !agent.is_lead() => Some(event.at),
        _ => None,
    });
    let meta = path.with_extension("meta.json");
    if let (Some(at), Ok(text)) = (spender, std::fs::read_to_string(&meta)) {
        events.extend(team_files::meta(&meta, &text, &aliases).ok().flatten().map(|fact| fact.at(at)));
    }
    Ok((events, decoder.skipped().map(|skipped| format!("{}: {skipped}", path.display()))))
}

/// Each row of a response repeats its counts. Joining them here spares the one thread that applies every event.
fn absorb(later: &mut Event, first: &mut Event) -> bool {
    match (&later.fact, &mut first.fact) {
        (
            Fact::Responded { id: later_id, agent: later_agent, session: later_session, spend: later_spend, .. },
            Fact::Responded { id, agent, session, spend, .. },
        ) if (later_id, later_agent, later_session) == (id, agent, session) => {
            *spend = spend.max(*later_spend);
            true
        }
        _ => false,
    }
}
