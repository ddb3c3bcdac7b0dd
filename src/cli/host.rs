//! `crew --host`: runs the rest of the command line on another machine.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::process::Stdio;
use std::str::FromStr;

use anstream::adapter::StripBytes;
use anyhow::{Context, Result, anyhow, bail};
use clap::CommandFactory;

use super::arguments::{Cli, CrewCommand};
use super::output::has_terminal;
use crate::base::processes::exit_code;
use crate::base::terminal::Tty;
use crate::base::text::visible;
use crate::claude::installation::OWN_RUN;
use crate::run::hosts::{BadHostName, END_OF_BANNER, FolderThere, Host, HostFault, RemoteCrew, SSH_FAILED};

/// `NAME`, or `NAME:FOLDER` as for `scp`.
#[derive(Debug, Clone, PartialEq)]
pub struct HostAndFolder {
    host: Host,
    folder: Option<String>,
}

impl FromStr for HostAndFolder {
    type Err = BadHostName;

    fn from_str(text: &str) -> Result<Self, BadHostName> {
        match text.split_once(':').filter(|_| !text.starts_with("ssh://")) {
            Some((name, folder)) => Ok(Self {
                host: name.parse()?,
                folder: Some(format!("{}{folder}", if folder.is_empty() { "." } else { "" })),
            }),
            None => Ok(Self { host: text.parse()?, folder: None }),
        }
    }
}

/// `arguments` are all that crew was given.
pub fn run(place: &HostAndFolder, cli: &Cli, arguments: &[OsString]) -> Result<u8> {
    let arguments = without_host(place, arguments)?;
    let takes_the_screen = has_terminal() && takes_the_screen(cli);
    let word = arguments.iter().find(|word| cli.command.is_some() && Cli::command().find_subcommand(word).is_some());
    let mut variables = vec!["COLORTERM", "NO_COLOR"];
    // The host may be this machine, and a run takes no orders from its own agents.
    variables.extend(matches!(cli.command, Some(CrewCommand::Ctl { .. })).then_some(OWN_RUN));
    let crew = RemoteCrew {
        needs: word.map(|word| ("", format!("^  {word} "))),
        folder: place.folder.clone().map_or_else(same_folder_there, FolderThere::Exactly),
        has_terminal: has_terminal(),
        marks_its_start: !takes_the_screen,
        arguments,
        variables,
    };
    let mut ssh = crew.command(&place.host, &[]);
    if !takes_the_screen {
        ssh.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let mut ssh = ssh.spawn().context("can't run ssh")?;
    if let Some(errors) = ssh.stderr.take() {
        let relaying = std::thread::spawn(|| relay(errors, io::stderr(), true));
        let has_begun = ssh.stdout.take().map(relay_after_banner).transpose()?;
        let status = ssh.wait()?;
        relaying.join().map_err(|_| anyhow!("can't show what {} printed", place.host))??;
        return conclude(&place.host, status, has_begun == Some(true));
    }
    let status = ssh.wait()?;
    if exit_code(status) == SSH_FAILED {
        Tty::standard()?.reset();
    }
    conclude(&place.host, status, false)
}

fn conclude(host: &Host, status: std::process::ExitStatus, has_begun: bool) -> Result<u8> {
    match HostFault::of_status(status).filter(|_| !has_begun) {
        Some(fault) => bail!("{host}: {fault}"),
        None => Ok(u8::try_from(exit_code(status)).unwrap_or(1)),
    }
}

fn takes_the_screen(cli: &Cli) -> bool {
    use CrewCommand::{Demo, Open, Replay, Teams, Watch};
    match cli.command {
        None => !cli.detach,
        Some(Open { .. } | Teams { .. } | Watch { .. } | Replay { .. } | Demo { .. }) => true,
        Some(_) => false,
    }
}

fn without_host(place: &HostAndFolder, arguments: &[OsString]) -> Result<Vec<String>> {
    let texts = arguments.iter().map(|argument| argument.to_str().map(String::from));
    let mut texts: Vec<String> =
        texts.collect::<Option<_>>().context("an argument for another machine must be text")?;
    let names_it = |text: Option<&str>| text.and_then(|text| text.parse().ok()).as_ref() == Some(place);
    for (nth, text) in texts.iter().enumerate() {
        let is_joined = names_it(text.strip_prefix("--host="));
        if is_joined || (text == "--host" && names_it(texts.get(nth + 1).map(String::as_str))) {
            texts.drain(nth..=nth + usize::from(!is_joined));
            break;
        }
    }
    Ok(texts)
}

/// Two machines' home folders differ, but a project tends to have the same place in each.
fn same_folder_there() -> FolderThere {
    let Ok(here) = std::env::current_dir() else { return FolderThere::Home };
    let below_home = std::env::home_dir().and_then(|home| here.strip_prefix(home.canonicalize().ok()?).ok());
    FolderThere::IfPresent(
        below_home.map_or(here.clone(), |path| std::path::Path::new(".").join(path)).to_string_lossy().into(),
    )
}

/// Says whether crew began there.
fn relay_after_banner(output: impl Read) -> io::Result<bool> {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while line.trim_ascii() != END_OF_BANNER.as_bytes() {
        line.clear();
        if output.by_ref().take(1 << 20).read_until(b'\n', &mut line)? == 0 {
            return Ok(false);
        }
    }
    match relay(output, io::stdout(), io::stdout().is_terminal()) {
        // Whoever reads has had enough, and the exit code is still to come.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(true),
        relayed => relayed.map(|()| true),
    }
}

/// A file or a pipe gets every byte, so that a patch still applies. A person gets nothing that a terminal would obey.
fn relay(mut from: impl Read, mut to: impl Write, is_for_a_person: bool) -> io::Result<()> {
    let (mut bytes, mut stripper, mut pending) = ([0; 16 * 1024], StripBytes::new(), Vec::new());
    while let length @ 1.. = from.read(&mut bytes)? {
        if is_for_a_person {
            pending.extend(stripper.strip_next(&bytes[..length]).flatten());
            let unfinished = str::from_utf8(&pending).err().filter(|error| error.error_len().is_none());
            let whole: Vec<u8> =
                pending.drain(..unfinished.map_or(pending.len(), |error| error.valid_up_to())).collect();
            let text = String::from_utf8_lossy(&whole);
            to.write_all(text.split('\r').map(visible).collect::<Vec<_>>().join("\r").as_bytes())?;
        } else {
            to.write_all(&bytes[..length])?;
        }
        to.flush()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_option_that_names_the_host_stays_behind() {
        for (line, host, expected) in [
            ("--host a teams --host b", "a", "teams --host b"),
            ("--detach --host=a:api hi --host", "a:api", "--detach hi --host"),
        ] {
            let arguments: Vec<OsString> = line.split(' ').map(Into::into).collect();
            assert_eq!(without_host(&host.parse().unwrap(), &arguments).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn a_terminal_gets_text_and_a_pipe_gets_bytes() {
        let sent = "é\x1b]52;c;eA==\x07\x1b[2Jok\u{202e}\r\n".as_bytes();
        for (is_for_a_person, expected) in [(true, "éok<U+202E>\r\n".as_bytes()), (false, sent)] {
            let mut shown = Vec::new();
            relay(sent[..1].chain(&sent[1..]), &mut shown, is_for_a_person).unwrap();
            assert_eq!(shown, expected);
        }
    }
}
