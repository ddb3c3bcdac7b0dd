//! The processes behind the Bash tool's calls. No hook tells of a command's output before it ends, but on Linux the
//! command's shell leads a session of its own, and writes to a file.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::base::processes::{command_line, descends_from, is_in_session_of};
use crate::model::Time;

const TAIL_BYTES: u64 = 2_048;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shell(Pid);

/// The shell of each of these commands, which are given oldest first, below the lead's terminal.
pub fn shells(leader: Pid, commands: &[&str]) -> Vec<Option<Shell>> {
    let mut running: Vec<(Option<u64>, Shell, String)> = processes()
        .filter(|pid| {
            *pid != leader && is_in_session_of(pid.as_raw_pid(), *pid) && descends_from(pid.as_raw_pid(), leader)
        })
        .filter_map(|pid| Some((started(pid), Shell(pid), command_line(pid.as_raw_pid())?)))
        .collect();
    running.sort_by_key(|(started, ..)| *started);
    let shell_of = |(nth, command): (usize, &&str)| {
        let candidates: Vec<Shell> =
            running.iter().filter(|(.., line)| runs(line, command)).map(|(_, shell, _)| *shell).collect();
        // Two agents can run the very same command. Their order tells them apart, but only if all of them are seen.
        let same = |commands: &[&str]| commands.iter().filter(|other| *other == command).count();
        (candidates.len() == same(commands)).then(|| candidates[same(&commands[..nth])])
    };
    commands.iter().enumerate().map(shell_of).collect()
}

fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// In clock ticks since the machine started.
fn started(process: Pid) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

/// Claude Code quotes the command for `eval`, and a sandbox quotes that again.
fn runs(command_line: &str, command: &str) -> bool {
    let bare =
        |text: &str| text.replace(|character: char| character.is_whitespace() || "'\"\\".contains(character), "");
    let (line, command) = (bare(command_line), bare(command));
    ["</dev/null", "&&pwd-P"].iter().any(|after| line.contains(&format!("eval{command}{after}")))
}

impl Shell {
    /// The end of what it has printed, and when it last did.
    pub fn output(self) -> Option<(Time, String)> {
        let path = format!("/proc/{}/fd/1", self.0.as_raw_pid());
        // Reading a pipe would take the output away from Claude Code.
        let metadata = fs::metadata(&path).ok().filter(|metadata| metadata.is_file() && metadata.len() > 0)?;
        let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(TAIL_BYTES))).ok()?;
        file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
        Some((metadata.modified().ok()?.into(), String::from_utf8_lossy(&tail).trim_end().into()))
    }

    /// How many bytes the command has written anywhere, such as into a pipe or a log.
    pub fn bytes_written(self) -> u64 {
        // A process's count includes that of the children that it has waited for.
        let written = |process: Pid| {
            let counts = fs::read_to_string(format!("/proc/{}/io", process.as_raw_pid())).ok()?;
            counts.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse::<u64>().ok()
        };
        processes().filter(|process| is_in_session_of(process.as_raw_pid(), self.0)).filter_map(written).sum()
    }

    pub fn end(self) -> bool {
        kill_process_group(self.0, Signal::KILL).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn what_a_command_prints_into_a_pipe_counts_and_waiting_does_not() {
        use std::io::Write;

        let (mut pty, terminal) = pty_process::blocking::open().unwrap();
        let script = "echo 1; read go; echo piped | tail -1 > /dev/null; echo 2; read end";
        // On a terminal of its own it leads a session, as Claude Code's shells do.
        let mut child = pty_process::blocking::Command::new("sh").args(["-c", script]).spawn(terminal).unwrap();
        let shell = Shell(Pid::from_child(&child));
        let until_written = |bytes| while shell.bytes_written() < bytes {};
        until_written(2);
        assert_eq!(shell.bytes_written(), 2);
        pty.write_all(b"\n").unwrap();
        until_written(2 + 6 + 6 + 2);
        assert!(shell.end() && !child.wait().unwrap().success());
    }

    #[test]
    fn a_shell_is_known_by_its_whole_command_however_that_was_quoted() {
        let line =
            r#"/bin/bash -c source a.sh && eval 'echo '"'"'a b'"'"'; sleep 10' < /dev/null && pwd -P >| /tmp/cwd"#;
        assert!(runs(line, "echo 'a b'; sleep 10"));
        assert!(!runs(line, "echo 'a b'; sleep 1"));
        assert!(!runs(line, "sleep 10"));
    }
}
