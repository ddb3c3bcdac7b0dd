//! Follows one lead's files under Claude Code's home, and nobody else's.

mod small_files;
mod transcripts;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::RandomState;
use std::path::{Path, PathBuf};

use chrono::Utc;
use rustix::process::Pid;
pub use small_files::running_sessions;

pub use super::team_files::SessionFile;
use super::{Aliases, Home, Prices, team_files};
use crate::base::files::{Depth, Remote, Watch, entries};
use crate::model::{AgentId, Event, Fact, Time};
use transcripts::Transcript;

#[derive(Debug, Clone, PartialEq)]
pub struct LeadSession {
    pub session: String,
    pub transcript: PathBuf,
}

#[derive(Debug)]
pub enum Instruction {
    Follow(LeadSession),
    /// This transcript is to be followed if it turns out to be a teammate's.
    Consider(PathBuf),
    /// Read what is left, and stop.
    Finish,
}

#[derive(Debug, Default)]
pub struct Gathered {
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
pub enum LeadProcess {
    /// Whichever runs on the terminal whose session `leader` leads. Ids repeat, so an older file is someone else's.
    OnTerminalOf {
        leader: Pid,
        since: Time,
    },
    Exactly(i32),
    Unknown,
}

pub struct Follower {
    home: Home,
    process: LeadProcess,
    aliases: Aliases,
    prices: Prices,
    watch: Watch<Instruction>,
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
    has_seen_others: bool,
    found: Gathered,
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.ends_with(ending) && !name.starts_with('.'))
}

impl Follower {
    pub fn new(home: Home, process: LeadProcess, aliases: Aliases, prices: Prices) -> (Self, Remote<Instruction>) {
        let (mut watch, instructions) = Watch::new();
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
            has_seen_others: false,
            found: Gathered::default(),
        };
        if let Ok(shared) = std::env::var("CLAUDE_CODE_TASK_LIST_ID") {
            follower.follow_tasks(&shared);
        }
        (follower, instructions)
    }

    /// Reports what it finds until it is told to finish, or nobody listens.
    pub fn run(mut self, mut report: impl FnMut(Gathered) -> bool) {
        let (mut finishing, mut was_behind) = (false, false);
        loop {
            let mut wakeup = self.watch.next(!self.is_behind() && !finishing);
            if finishing && wakeup.paths.is_empty() && !self.is_behind() {
                return;
            }
            for instruction in wakeup.instructions {
                match instruction {
                    Instruction::Follow(lead) => self.follow(lead),
                    Instruction::Consider(path) => self.consider(&path),
                    Instruction::Finish => (finishing, wakeup.rescan) = (true, true),
                }
            }
            if wakeup.rescan {
                self.watch.rescan();
                wakeup.paths.extend(self.said.keys().chain(self.transcripts.keys()).cloned());
            }
            if let Some(fault) = wakeup.fault {
                self.found.events.push(Fact::problem("Watching files", fault).at(Utc::now()));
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

    fn follow(&mut self, LeadSession { session, transcript }: LeadSession) {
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
        self.look_for_other_sessions();
        entries(&self.home.teams()).iter().for_each(|team| self.changed(&team.join("config.json")));
    }

    fn follow_tasks(&mut self, list: &str) {
        self.watch.want(&self.home.tasks(list), Depth::Files);
        self.task_lists.insert(self.home.tasks(list));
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
