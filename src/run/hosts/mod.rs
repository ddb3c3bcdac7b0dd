//! Runs crew on another machine, through the user's own `ssh`. crew opens no port and keeps no credential.

mod link;

use std::fmt::{self, Display, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::str::FromStr;

pub use link::{HostGreeting, HostLink, SigningIn};
use serde::Deserialize;

use crate::base::processes::exit_code;
use crate::base::text::one_line;

/// The line before which a host prints whatever its start-up files like.
pub const END_OF_BANNER: &str = "crew-begins-here";
/// The exit code of an ssh that could not connect, or that lost its link.
pub const SSH_FAILED: i32 = 255;
/// A link that has gone quiet is given up after half a minute.
const SSH_OPTIONS: [&str; 7] = [
    "ServerAliveInterval=10",
    "ServerAliveCountMax=2",
    "ConnectTimeout=10",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    // It uses a shared connection of the user's, but never becomes one that ending crew would cut.
    "ControlMaster=no",
    "LogLevel=ERROR",
];

/// What `ssh` takes as a destination.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Host(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no name that ssh takes; give one such as `build` or `ann@build.example.com`")]
pub struct BadHostName(String);

impl FromStr for Host {
    type Err = BadHostName;

    fn from_str(name: &str) -> Result<Self, BadHostName> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-@:/%+[]".contains(letter);
        if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
            return Err(BadHostName(name.into()));
        }
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for Host {
    type Error = BadHostName;

    fn try_from(name: String) -> Result<Self, BadHostName> {
        name.parse()
    }
}

/// It has no colon and no slash, so that it can stand before a path.
impl Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.trim_start_matches("ssh://").trim_end_matches('/').replace([':', '/'], "#"))
    }
}

impl Host {
    /// What a run, a backlog or a folder of this host's is called on other machines.
    pub fn qualify(&self, name: &str) -> String {
        format!("{self}:{name}")
    }

    /// The reverse. `None` for a name that is not this host's.
    pub fn own_name<'a>(&self, qualified: &'a str) -> Option<&'a str> {
        qualified.strip_prefix(&self.qualify(""))
    }
}

/// Such as `api`, or `build:api` for a project on a host.
pub fn project_name(project: &Path) -> String {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    let path = project.to_string_lossy();
    let host = path.split_once(":/").filter(|_| project.is_relative());
    one_line(&host.map_or(name.to_string(), |(host, _)| format!("{host}:{name}")))
}

/// Why crew can't be used on a host. Each reads on from the host's name and a colon.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum HostFault {
    #[error("can't run ssh: {0}")]
    NoSsh(String),
    #[error("{0}")]
    Unreachable(String),
    /// ssh wants a password, a passphrase or the user's word on a new host key.
    #[error("ssh can't sign in unattended: {0}")]
    NotSignedIn(String),
    #[error("it does not answer")]
    Hangs,
    #[error("the link has dropped")]
    Dropped,
    #[error("crew is not installed there, or is not on a login shell's PATH")]
    NoCrew,
    #[error("its crew is older than this one; update crew there")]
    OlderThere,
    #[error("this machine's crew is older than the one there; update crew here")]
    OlderHere,
    #[error("there is no such folder there")]
    NoFolder,
    #[error("it sends what crew can't read")]
    Garbled,
}

impl HostFault {
    /// What an exit status of `find_crew.sh` means, if it is one.
    pub fn of_status(status: ExitStatus) -> Option<Self> {
        match exit_code(status) {
            125 => Some(Self::NoFolder),
            126 => Some(Self::OlderThere),
            127 => Some(Self::NoCrew),
            _ => None,
        }
    }

    /// Why ssh ended before crew had answered. `errors` is what it printed.
    fn of_ending(status: ExitStatus, errors: &str) -> Self {
        const REFUSALS: [&str; 3] = ["Permission denied (", "Host key verification failed", "authentication failures"];
        let last = errors.lines().rfind(|line| !line.trim().is_empty()).map(one_line);
        match (Self::of_status(status), last) {
            (Some(fault), _) => fault,
            (None, Some(line)) if REFUSALS.iter().any(|refusal| errors.contains(refusal)) => Self::NotSignedIn(line),
            (None, Some(line)) => Self::Unreachable(line),
            (None, None) => Self::Dropped,
        }
    }
}

/// Where on a host crew is run. A relative path starts from the home folder.
#[derive(Debug, Default)]
pub enum FolderThere {
    #[default]
    Home,
    Exactly(String),
    /// Otherwise the home folder.
    IfPresent(String),
}

/// One run of crew on a host.
#[derive(Debug, Default)]
pub struct RemoteCrew {
    pub arguments: Vec<String>,
    pub folder: FolderThere,
    /// The command whose help is read first, and what that must mention, or else crew is too old there.
    pub needs: Option<(&'static str, String)>,
    /// The names of this process's variables that it gets too.
    pub variables: Vec<&'static str>,
    pub has_terminal: bool,
    /// Whether it prints [`END_OF_BANNER`] first.
    pub marks_its_start: bool,
}

impl RemoteCrew {
    /// `options` are for ssh.
    pub fn command(&self, host: &Host, options: &[&str]) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(options.iter().chain(&SSH_OPTIONS).flat_map(|option| ["-o", option]));
        ssh.args([if self.has_terminal { "-t" } else { "-T" }, "--", &host.0, &for_any_shell(&self.script())]);
        ssh
    }

    fn script(&self) -> String {
        let (folder, insists) = match &self.folder {
            FolderThere::Home => (".", ""),
            FolderThere::Exactly(folder) => (folder.as_str(), "yes"),
            FolderThere::IfPresent(folder) => (folder.as_str(), ""),
        };
        let folder = match folder.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
            _ => folder.into(),
        };
        let (topic, needs) = self.needs.as_ref().map_or(("", ""), |(topic, needs)| (*topic, needs));
        let mark = if self.marks_its_start { END_OF_BANNER } else { "" };
        let mut script = String::new();
        for (name, value) in
            [("folder", &*folder), ("insists", insists), ("topic", topic), ("needs", needs), ("mark", mark)]
        {
            script += &format!("crew_{name}={}\n", quoted(value));
        }
        for name in &self.variables {
            script.extend(std::env::var(name).map(|value| format!("export {name}={}\n", quoted(&value))));
        }
        let arguments: Vec<String> = self.arguments.iter().map(|argument| quoted(argument)).collect();
        let steps = include_str!("find_crew.sh").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        format!("{script}set -- {}\n{}\n", arguments.join(" "), steps.collect::<Vec<_>>().join("\n"))
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\\''"))
}

/// A line that has `sh` run the script. The user's shell there reads it first, and may be fish or csh, so all that one
/// of those could take for its own is written in octal.
fn for_any_shell(script: &str) -> String {
    let mut escaped = String::new();
    for byte in script.bytes() {
        if byte.is_ascii_alphanumeric() || b" ./:=_-,[]{}()<>|&;".contains(&byte) {
            escaped.push(byte.into());
        } else {
            // Writing to a string can't fail.
            _ = write!(escaped, "\\{byte:03o}");
        }
    }
    format!("sh -c 'eval \"$(printf \"{escaped}\")\"'")
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_name_is_never_an_option_or_a_command() {
        for (good, shown) in [("build", "build:api"), ("ann@10.0.0.2", "ann@10.0.0.2:api"), ("ssh://b:22", "b#22:api")]
        {
            assert_eq!(project_name(good.parse::<Host>().unwrap().qualify("/srv/api").as_ref()), shown);
        }
        for bad in ["", "-oProxyCommand=x", "a b", "a;b", "$(a)", "a\x1b"] {
            assert!(bad.parse::<Host>().is_err(), "{bad}");
        }
    }

    #[test]
    fn any_text_gets_through_both_shells_as_it_is() {
        let text = "it's \"$HOME\" `id` 100% \\n \\1 !! é\n*";
        let line = for_any_shell(&format!("printf %s {}", quoted(text)));
        assert_eq!(Command::new("sh").args(["-c", &line]).output().unwrap().stdout, text.as_bytes());
    }

    #[test]
    fn an_ending_is_explained() {
        for (code, errors, expected) in [
            (127, "Welcome", HostFault::NoCrew),
            (126, "", HostFault::OlderThere),
            (255, "", HostFault::Dropped),
            (255, "hi\nrefused\x1b[2J\r\n\n", HostFault::Unreachable("refused␛[2J".into())),
            (255, "Permission denied (password).", HostFault::NotSignedIn("Permission denied (password).".into())),
        ] {
            assert_eq!(HostFault::of_ending(ExitStatus::from_raw(code << 8), errors), expected);
        }
    }
}
