//! Finds the real Claude Code, and what its version can do.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Home;
use crate::base::files::written;
use crate::base::log::OrLog;

/// Set while crew asks a program for its version. A `claude` that is crew in disguise answers with this word.
pub const PROBE: &str = "CREW_PROBE";

/// Set for the lead, so that a crew started below it is plain `claude`.
pub const INSIDE_CREW: &str = "CREW_INSIDE";

/// Set for the lead to the id of its run, which is the one that crew's commands then mean.
pub const OWN_RUN: &str = "CREW_RUN";

const REMEMBERED_FOR: TimeDelta = TimeDelta::days(1);
const HOW_TO_INSTALL: &str = "Install it with `npm install -g @anthropic-ai/claude-code`, or set CREW_CLAUDE to its path.\n\
                              `crew demo` shows crew at work without it.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClientVersion(pub u32, pub u32, pub u32);

impl ClientVersion {
    pub const OLDEST_TESTED: Self = Self(2, 1, 69);
    pub const FIRST_WITH_MODS: Self = Self(2, 1, 290);

    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split(|character: char| !character.is_ascii_digit()).map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

impl fmt::Display for ClientVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[derive(Debug, Clone)]
pub struct Installation {
    pub path: PathBuf,
    pub version: Option<ClientVersion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Identity {
    Claude(Option<ClientVersion>),
    Crew,
}

/// Size, change time and inode. An update changes at least one, unless it happens behind a shim or a wrapper script.
type BinaryStamp = (u64, i64, i64, u64);

impl Installation {
    /// Looks in `CREW_CLAUDE`, else on PATH, else where Claude Code installs itself. Versions are remembered in the file `memory`.
    pub fn find(memory: &Path) -> Result<Self> {
        let chosen = env::var_os("CREW_CLAUDE").filter(|name| !name.is_empty()).map(PathBuf::from);
        let name = chosen.clone().unwrap_or_else(|| "claude".into());
        let mut candidates = match name.components().count() {
            1 => env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|folder| folder.join(&name)).collect(),
            _ => vec![name],
        };
        if chosen.is_none() {
            // A local install is reached through a shell alias, which no other program sees.
            candidates.extend(Home::find().map(|home| home.local_program()));
            candidates.extend(etcetera::home_dir().map(|home| home.join(".claude/local/claude")));
        }
        let mut met_crew = false;
        for path in candidates {
            match identify(&path, memory) {
                Some(Identity::Claude(version)) => return Ok(Self { path, version }),
                Some(Identity::Crew) => met_crew = true,
                None => {}
            }
        }
        match chosen {
            Some(name) if met_crew => {
                bail!("CREW_CLAUDE is {}, which is crew itself.\n{HOW_TO_INSTALL}", name.display())
            }
            Some(name) => bail!("CREW_CLAUDE is {}, which is no program.\n{HOW_TO_INSTALL}", name.display()),
            None if met_crew => bail!("the only `claude` on PATH is crew itself, not Claude Code.\n{HOW_TO_INSTALL}"),
            None => bail!("can't find Claude Code: there is no `claude` on PATH.\n{HOW_TO_INSTALL}"),
        }
    }

    pub fn is_at_least(&self, version: ClientVersion) -> bool {
        self.version >= Some(version)
    }

    /// The hook events to register. One that the client doesn't know would silently turn off all the others.
    pub fn hook_events(&self) -> Vec<&'static str> {
        let mut events = vec![
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "PermissionRequest",
            "SubagentStart",
            "SubagentStop",
            "Stop",
            "Notification",
        ];
        // These are older than mods, but no client in between has been tried.
        if self.is_at_least(ClientVersion::FIRST_WITH_MODS) {
            events.extend(["StopFailure", "PermissionDenied", "TeammateIdle"]);
        }
        events
    }
}

fn identify(path: &Path, memory: &Path) -> Option<Identity> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0)?;
    let stamp: BinaryStamp = (file.len(), file.ctime(), file.ctime_nsec(), file.ino());
    let key = path.to_string_lossy().into_owned();
    let is_recent = written(memory).is_some_and(|at| Utc::now() - at < REMEMBERED_FOR);
    let mut known: BTreeMap<String, (BinaryStamp, Identity)> = fs::read(memory)
        .ok()
        .filter(|_| is_recent)
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    if let Some((_, identity)) = known.get(&key).filter(|(known, _)| *known == stamp) {
        return Some(*identity);
    }
    let answer = Command::new(path).arg("--version").env(PROBE, "1").stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8_lossy(&answer.stdout);
    let identity =
        if answer.trim() == PROBE { Identity::Crew } else { Identity::Claude(ClientVersion::parse(&answer)) };
    if identity != Identity::Claude(None) {
        known.insert(key, (stamp, identity));
        // Failing to remember only costs the next start a few milliseconds.
        let _ = memory.parent().map(fs::create_dir_all);
        fs::write(memory, serde_json::to_vec(&known).ok()?).or_log("remember Claude Code's version");
    }
    Some(identity)
}
