//! Follows one lead's files under Claude Code's home, and nobody else's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use chrono::Utc;
use rustix::process::{Pid, test_kill_process};

pub use super::team_files::Session;
use super::team_files::{self, TeamConfig};
use super::transcript::{Decoder, Extent};
use super::{Aliases, Home, Prices};
use crate::fault::contain;
use crate::files::{Depth, Orders, Tail, Watch, entries, read_text};
use crate::processes::is_in_session_of;
use crate::team::{AgentId, Event, Fact, Time, Turn};

const SMALL_FILE: usize = 32 << 20;
/// How much of one transcript is read before the others have their turn.
const TURN_BYTES: u64 = 256 << 10;
/// Reading stops for a report at about this many events. Keys and hooks wait while the loop takes one in.
const REPORT_EVENTS: usize = 128;

#[derive(Debug, Clone, PartialEq)]
pub struct Lead {
    pub session: String,
    pub transcript: PathBuf,
}

#[derive(Debug)]
pub enum Order {
    Follow(Lead),
    /// This transcript is to be followed if it turns out to be a teammate's.
    Consider(PathBuf),
    /// Read what is left, and stop.
    Finish,
}

#[derive(Debug, Default)]
pub struct Found {
    pub events: Vec<Event>,
    /// The team whose mailboxes reach the agents, when that changes.
    pub team: Option<String>,
    /// Whether older rows are still being read.
    pub catching_up: bool,
    /// The lead's session file has gone, so it has exited.
    pub lead_left: bool,
}

/// Which entry in `sessions/` is the lead's.
#[derive(Debug, Clone, Copy)]
pub enum Process {
    /// Whichever runs on the terminal whose session this process leads.
    OnTerminalOf(Pid),
    Exactly(i32),
    Unknown,
}

struct Transcript {
    tail: Tail,
    decoder: Decoder,
    /// Set for a stranger's transcript, until it proves to be a teammate's.
    unproven: Option<Vec<Event>>,
}

pub struct Follower {
    home: Home,
    process: Process,
    aliases: Aliases,
    prices: Prices,
    watch: Watch<Order>,
    session: Option<String>,
    sessions: HashSet<String>,
    teams: BTreeMap<String, BTreeSet<String>>,
    task_lists: HashSet<PathBuf>,
    subagent_folders: Vec<PathBuf>,
    transcripts: HashMap<PathBuf, Transcript>,
    strangers: HashSet<PathBuf>,
    behind: BTreeSet<PathBuf>,
    /// Those that were behind when this round of reading began, and have yet to have their turn.
    round: BTreeSet<PathBuf>,
    /// What each small file last said, so that only news is passed on.
    said: HashMap<PathBuf, HashSet<u64>>,
    hasher: RandomState,
    /// The newest agent of each name, to say who has left when a name drops out of the team.
    named: HashMap<String, AgentId>,
    problems: HashMap<PathBuf, String>,
    found: Found,
}

/// The interactive Claude Codes that are running.
pub fn running_sessions(home: &Home) -> Vec<Session> {
    let read = |path: PathBuf| serde_json::from_str::<Session>(&read_text(&path, SMALL_FILE).ok()?.0).ok();
    let is_alive =
        |session: &Session| Pid::from_raw(session.pid.max(0)).is_some_and(|pid| test_kill_process(pid).is_ok());
    entries(&home.sessions())
        .into_iter()
        .filter(|path| has_ending(path, ".json"))
        .filter_map(read)
        .filter(is_alive)
        .collect()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.ends_with(ending) && !name.starts_with('.'))
}

impl Follower {
    pub fn new(home: Home, process: Process, aliases: Aliases, prices: Prices) -> (Self, Orders<Order>) {
        let (mut watch, orders) = Watch::new();
        watch.want(&home.sessions(), Depth::Files);
        watch.want(&home.teams(), Depth::Tree);
        let mut follower = Self {
            home,
            process,
            aliases,
            prices,
            watch,
            session: None,
            sessions: HashSet::new(),
            teams: BTreeMap::new(),
            task_lists: HashSet::new(),
            subagent_folders: Vec::new(),
            transcripts: HashMap::new(),
            strangers: HashSet::new(),
            behind: BTreeSet::new(),
            round: BTreeSet::new(),
            said: HashMap::new(),
            hasher: RandomState::new(),
            named: HashMap::new(),
            problems: HashMap::new(),
            found: Found::default(),
        };
        if let Ok(shared) = std::env::var("CLAUDE_CODE_TASK_LIST_ID") {
            follower.follow_tasks(&shared);
        }
        (follower, orders)
    }

    /// Reports what it finds until it is told to finish, or nobody listens.
    pub fn run(mut self, mut report: impl FnMut(Found) -> bool) {
        let (mut finishing, mut was_behind) = (false, false);
        loop {
            let mut wakeup = self.watch.next(!self.is_behind() && !finishing);
            if finishing && wakeup.paths.is_empty() && !self.is_behind() {
                return;
            }
            for order in wakeup.orders {
                match order {
                    Order::Follow(lead) => self.follow(lead),
                    Order::Consider(path) => self.consider(&path),
                    Order::Finish => (finishing, wakeup.rescan) = (true, true),
                }
            }
            if wakeup.rescan {
                self.watch.rescan();
                wakeup.paths.extend(self.said.keys().chain(self.transcripts.keys()).cloned());
            }
            if let Some(fault) = wakeup.fault {
                self.found
                    .events
                    .push(Fact::Problem { about: "Watching files".into(), text: Some(fault) }.at(Utc::now()));
            }
            wakeup.paths.iter().for_each(|path| self.changed(path));
            self.read_transcripts();

            let mut found = std::mem::take(&mut self.found);
            found.catching_up = self.is_behind();
            let is_news = !found.events.is_empty() || found.team.is_some() || found.lead_left || was_behind;
            was_behind = found.catching_up;
            if is_news && !report(found) {
                return;
            }
        }
    }

    fn is_behind(&self) -> bool {
        !(self.behind.is_empty() && self.round.is_empty())
    }

    fn follow(&mut self, Lead { session, transcript }: Lead) {
        if self.session.as_ref() != Some(&session) {
            self.session = Some(session.clone());
            self.found.events.push(Fact::Session { id: session.clone() }.at(Utc::now()));
        }
        if self.transcripts.get(&transcript).is_some_and(|known| known.unproven.is_none()) {
            return;
        }
        self.strangers.remove(&transcript);
        self.open(&transcript, None);
        self.subagent_folders.push(transcript.with_extension("").join("subagents"));
        self.watch.want(&transcript.with_extension("").join("subagents"), Depth::Tree);
        self.follow_tasks(&session);
        self.follow_tasks(&format!("session-{}", &session[..session.floor_char_boundary(8)]));
        self.sessions.insert(session);
        entries(&self.home.teams()).iter().for_each(|team| self.changed(&team.join("config.json")));
    }

    fn follow_tasks(&mut self, list: &str) {
        self.watch.want(&self.home.tasks(list), Depth::Files);
        self.task_lists.insert(self.home.tasks(list));
    }

    fn consider(&mut self, path: &Path) {
        if !self.transcripts.contains_key(path) && !self.strangers.contains(path) && !self.teams.is_empty() {
            self.open(path, Some(Vec::new()));
        }
    }

    fn open(&mut self, path: &Path, unproven: Option<Vec<Event>>) {
        let decoder = Decoder::new(path, Extent::Everything, self.aliases.clone(), self.prices.clone());
        self.transcripts.insert(path.into(), Transcript { tail: Tail::default(), decoder, unproven });
        self.behind.insert(path.into());
        if let Some(folder) = path.parent() {
            self.watch.want(folder, Depth::Files);
        }
    }

    fn changed(&mut self, path: &Path) {
        let is_subagents = self.subagent_folders.iter().any(|folder| path.starts_with(folder));
        let folder = path.parent().unwrap_or(path);
        let team = path.strip_prefix(self.home.teams()).ok().and_then(|below| below.iter().next()?.to_str());
        if self.transcripts.contains_key(path) {
            self.behind.insert(path.into());
        } else if has_ending(path, ".jsonl") {
            if is_subagents { self.open(path, None) } else { self.consider(path) }
        } else if !has_ending(path, ".json") {
        } else if is_subagents {
            let aliases = self.aliases.clone();
            self.read_small(path, |text, at| {
                Ok(team_files::meta(path, text, &aliases)?.map(|fact| fact.at(at)).into_iter().collect())
            });
        } else if self.task_lists.contains(folder) {
            self.read_task(path);
        } else if folder == self.home.sessions() {
            self.read_session(path);
        } else if let Some(team) = team {
            if path.ends_with("config.json") && folder.ends_with(team) {
                self.read_team(team, path);
            } else if self.teams.contains_key(team) && folder.ends_with("inboxes") {
                self.read_small(path, |text, at| team_files::inbox(path, text, at));
            }
        }
    }

    fn read_task(&mut self, path: &Path) {
        self.read_small(path, |text, at| {
            Ok(team_files::task(path, text)?.map(|fact| fact.at(at)).into_iter().collect())
        });
        if !path.exists() && self.said.remove(path).is_some_and(|said| !said.is_empty()) {
            self.found.events.push(team_files::task_gone(path).at(Utc::now()));
        }
    }

    fn read_session(&mut self, path: &Path) {
        let Some(pid) = path.file_stem().and_then(|stem| stem.to_str()?.parse::<i32>().ok()).filter(|pid| *pid > 0)
        else {
            return;
        };
        let is_lead = match self.process {
            Process::OnTerminalOf(leader) => is_in_session_of(pid, leader),
            Process::Exactly(lead) => pid == lead,
            Process::Unknown => false,
        };
        if !is_lead {
            return;
        }
        self.process = Process::Exactly(pid);
        self.found.lead_left |= !path.exists();
        let mut current = None;
        self.read_small(path, |text, _| Ok(current.insert(serde_json::from_str::<Session>(text)?).events()));
        if let Some(Session { session_id: session, cwd, .. }) = current {
            let transcript = self.home.transcripts(&cwd).join(format!("{session}.jsonl"));
            // A hook knows better where the transcript is, and hears of a new session sooner.
            if !self.sessions.contains(&session) || transcript.exists() && !self.transcripts.contains_key(&transcript) {
                self.follow(Lead { session, transcript });
            }
        }
    }

    fn read_team(&mut self, team: &str, path: &Path) {
        let Ok((text, at)) = read_text(path, SMALL_FILE) else { return };
        let config = match serde_json::from_str::<TeamConfig>(&text) {
            Ok(config) if self.sessions.contains(&config.lead_session_id) || self.teams.contains_key(team) => config,
            Err(error) if self.teams.contains_key(team) && !text.is_empty() => {
                return self.note(path, Some(error.to_string()));
            }
            _ => return,
        };
        self.note(path, None);
        let members = config.members();
        match self.teams.insert(team.into(), members.clone()) {
            Some(before) => {
                let left = before.difference(&members).filter_map(|name| self.named.get(name));
                self.found.events.extend(
                    left.map(|agent| Fact::Turn { agent: agent.clone(), turn: Turn::Stopped }.at(at.max(Utc::now()))),
                );
            }
            None => {
                self.found.team = Some(team.into());
                self.follow_tasks(team);
                self.watch.rescan();
            }
        }
    }

    /// Passes on what is new in a small file. One that can't be read leaves things as they were, with a note.
    fn read_small(&mut self, path: &Path, decode: impl FnOnce(&str, Time) -> serde_json::Result<Vec<Event>>) {
        let events = match read_text(path, SMALL_FILE) {
            Ok((text, _)) if text.is_empty() => return,
            Ok((text, at)) => contain(|| decode(&text, at).map_err(|error| error.to_string())).flatten(),
            Err(error) if error.kind() == ErrorKind::NotFound => return self.note(path, None),
            Err(error) => Err(error.to_string()),
        };
        self.note(path, events.as_ref().err().map(|error| format!("{error}. What it said before still stands.")));
        let Ok(events) = events else { return };
        let before = self.said.insert(path.into(), HashSet::new()).unwrap_or_default();
        for event in events {
            let digest = self.hasher.hash_one(serde_json::to_vec(&event).unwrap_or_default());
            self.said.entry(path.into()).or_default().insert(digest);
            if !before.contains(&digest) {
                self.pass_on(event);
            }
        }
    }

    fn read_transcripts(&mut self) {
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
        let Some(Transcript { tail, decoder, unproven }) = self.transcripts.get_mut(path) else { return };
        let mut events = Vec::new();
        let budget = if unproven.is_some() { TURN_BYTES / 4 } else { TURN_BYTES };
        let mut panic = None;
        let read = tail
            .read(path, budget, |line| panic = contain(|| decoder.decode(line, &mut events)).err().or(panic.take()));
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
        let trouble = trouble.or(panic).or(decoder.skipped());
        self.note(path, trouble);
        self.behind.extend(matches!(read, Ok(true)).then(|| path.into()));
        events.into_iter().for_each(|event| self.pass_on(event));
    }

    fn pass_on(&mut self, event: Event) {
        // A teammate's first prompt can also turn up as mail, but nobody sent it as a message.
        if let Fact::Mail { to, text, .. } = &event.fact
            && self.aliases.named_by_prompt(text).as_ref() == Some(to)
        {
            return;
        }
        if let Fact::Profile { agent, profile } = &event.fact
            && let Some(name) = &profile.name
        {
            self.named.insert(name.clone(), agent.clone());
        }
        self.found.events.push(event);
    }

    fn note(&mut self, path: &Path, problem: Option<String>) {
        let before = match &problem {
            Some(text) => self.problems.insert(path.into(), text.clone()),
            None => self.problems.remove(path),
        };
        if before != problem {
            self.found.events.push(Fact::Problem { about: path.display().to_string(), text: problem }.at(Utc::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_while_parsing_is_a_problem_with_that_file_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (home, file) = (Home::at(folder.path()), folder.path().join("1.json"));
        let (mut follower, _orders) = Follower::new(home, Process::Unknown, Aliases::default(), Prices::default());
        std::fs::write(&file, r#"{"subject":"Mend it"}"#).unwrap();
        follower.read_small(&file, |_, _| panic!("no subject"));
        follower.read_task(&file);
        let facts: Vec<&Fact> = follower.found.events.iter().map(|event| &event.fact).collect();
        let [Fact::Problem { text: Some(text), .. }, Fact::Problem { text: None, .. }, Fact::Task { .. }] = facts[..]
        else {
            panic!("{facts:?}")
        };
        assert!(text.starts_with("a bug in crew: no subject"));
    }
}
