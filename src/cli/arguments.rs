//! Tells crew's arguments from Claude Code's.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};

use crate::claude::arguments::{ArgumentReader, ArgumentRole, Arguments};
use crate::model::{Budget, Reserve};
use crate::run::restoring;

/// A terminal dashboard for supervising Claude Code agent teams.
///
/// Run it in place of `claude`. Every argument that is not listed here goes to Claude Code unchanged.
/// In the pane, Ctrl+\ or F2 goes to the dashboard, and ? there lists the keys.
#[derive(Debug, Parser)]
#[command(name = "crew", version, disable_help_subcommand = true, args_override_self = true)]
#[command(override_usage = "crew [OPTIONS] [CLAUDE'S ARGUMENTS]...\n       crew <COMMAND>")]
pub struct Cli {
    /// Start the run with no terminal, print its id, and return
    #[arg(long)]
    pub detach: bool,
    /// Warn at 80% of this many dollars, and pause the team at 100%
    #[arg(long, value_name = "USD", allow_hyphen_values = true)]
    pub budget: Option<Budget>,
    /// Pause the team when only this much is left of the plan's five-hour or weekly limit, until that resets
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    pub leave: Option<Reserve>,
    /// The run that `crew restore` is bringing back
    #[arg(long, hide = true, requires = "detach")]
    pub restoring: Option<String>,
    /// Turn agent teams off; with them on, named subagents cost more
    #[arg(long)]
    pub no_teams: bool,
    /// Run crew on the machine that `ssh NAME` reaches, in FOLDER or else where this folder would be
    #[arg(long, value_name = "NAME[:FOLDER]")]
    pub(super) host: Option<super::host::HostAndFolder>,
    /// default, dark, light, high-contrast, colorblind, or one of your own
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    #[command(subcommand)]
    pub(super) command: Option<CrewCommand>,
}

impl Cli {
    /// The options to give again when resuming. A run that had a budget must not go on without one unnoticed.
    pub(super) fn for_resuming(&self) -> Vec<String> {
        let budget = self.budget.map(|budget| ["--budget".into(), budget.limit.dollars().to_string()]);
        let theme = self.theme.clone().map(|name| ["--theme".into(), name]);
        let leave = self.leave.map(|reserve| ["--leave".into(), reserve.percent().to_string()]);
        budget
            .into_iter()
            .chain(leave)
            .chain(theme)
            .flatten()
            .chain(self.no_teams.then(|| "--no-teams".into()))
            .collect()
    }
}

#[derive(Debug, Subcommand)]
pub(super) enum CrewCommand {
    /// Return to a live run
    Open {
        /// A run's id or part of it [default: this project's, with a choice if there are several]
        run: Option<String>,
    },
    /// Bring back, detached, the runs and backlogs that a restart or a kill has cut off
    Restore(super::restore::RestoreOptions),
    /// Show all your live runs and backlogs on one screen, with one queue of requests
    Teams {
        /// Add the runs and backlogs of the machine that `ssh NAME` reaches; give it once for each
        #[arg(long = "host", value_name = "NAME")]
        hosts: Vec<crate::run::hosts::Host>,
        /// Be the far end of another machine's --host
        #[arg(long, hide = true)]
        link: bool,
    },
    /// List the goals that are worked on apart, and land once proved
    #[command(args_conflicts_with_subcommands = true)]
    Backlog {
        #[command(subcommand)]
        action: Option<super::backlog::BacklogAction>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Drive a live run from a script
    Ctl {
        #[command(subcommand)]
        verb: Ctl,
        /// A run's id or part of it [default: this project's live run]
        #[arg(long, global = true)]
        run: Option<String>,
    },
    /// Supervise a Claude Code that crew didn't start, or open a finished transcript
    Watch {
        /// A session's id, or a transcript [default: this project's newest]
        session: Option<String>,
    },
    /// Play a bundled recording; needs no Claude Code and no account
    Demo {
        /// Go straight to its backlog, which d leads to
        #[arg(long)]
        backlog: bool,
    },
    /// Play one of your runs in the dashboard
    Replay {
        /// A run's id or part of it, or a journal file [default: this project's latest]
        run: Option<String>,
    },
    /// List, remove or prune runs
    Runs {
        #[command(subcommand)]
        action: Option<RunsAction>,
        #[command(flatten)]
        prune: super::storage::PruneOptions,
        /// Every project's runs, not only this one's
        #[arg(long, global = true)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a run up as Markdown for a pull request
    Report {
        /// A run's id or part of it, or a journal file [default: this project's latest]
        run: Option<String>,
        #[command(flatten)]
        options: super::report::Options,
    },
    /// Show agents, tasks, evidence and cost
    Status {
        /// A run's id or part of it, or a journal file [default: this project's live run, else its latest]
        run: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Count the tokens and cost in transcripts
    Usage {
        /// Transcript files or folders, or a run's id [default: this project's]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show verdicts, and how far each can be trusted
    Evidence {
        /// Report files, a project folder with workflow files, or a run's id [default: the latest run's verdicts]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Fail unless every subject of the latest request ends in a pass with nothing against it
        #[arg(long)]
        check: bool,
        /// Fail also unless crew has proved every pass, or you have accepted its doubts
        #[arg(long, requires = "check")]
        proved: bool,
    },
    /// Find out whether the tests pass, need the change and would notice a fault in it. Exits 0 if the work is proved
    Prove(Prove),
    /// Commit the team's proved work, and nothing else, on a branch
    Ship(super::ship::ShipOptions),
    /// Print a pull request's failing checks and its reviewers' comments, by way of gh
    Feedback {
        /// Its number [default: that of the branch that is checked out]
        number: Option<u64>,
    },
    /// Print the run's net change, or one agent's, as a patch that `git apply` takes
    Diff {
        /// Its name in the roster [default: everyone]
        agent: Option<String>,
        /// A run's id or part of it [default: this project's live run, else its latest]
        #[arg(long)]
        run: Option<String>,
    },
    /// Take back one agent's changes, and leave everyone else's
    Undo {
        /// Its name in the roster
        #[arg(required_unless_present = "redo")]
        agent: Option<String>,
        /// Only these files and folders; a file that is named goes even if it is in doubt
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Take back the last undo, or only in these files and folders
        #[arg(long, conflicts_with = "agent", value_name = "PATH", num_args = 0..)]
        redo: Option<Vec<PathBuf>>,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// A run's id or part of it [default: this project's live run, else its latest]
        #[arg(long)]
        run: Option<String>,
    },
    /// Say what works here, and how to mend the rest
    Check,
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl CrewCommand {
    pub(super) fn needs_git(&self) -> bool {
        matches!(
            self,
            Self::Backlog { .. } | Self::Prove(_) | Self::Diff { .. } | Self::Undo { .. } | Self::Ship { .. }
        )
    }
}

#[derive(Debug, Subcommand)]
pub(super) enum Ctl {
    /// Message an agent, and print whether that was delivered or is queued
    Send {
        /// Its name in the roster, such as lead
        agent: String,
        /// The message
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Stop an agent at once
    Stop {
        /// Its name in the roster
        #[arg(required_unless_present = "all")]
        agent: Option<String>,
        /// Stop everyone
        #[arg(long, conflicts_with = "agent")]
        all: bool,
    },
    /// Hold an agent at its next tool call
    Pause {
        /// Its name in the roster [default: everyone]
        agent: Option<String>,
    },
    /// Let a paused agent go on
    Resume {
        /// Its name in the roster [default: everyone]
        agent: Option<String>,
    },
    /// Deny a request
    Deny {
        /// Its id, from `crew status`
        id: String,
        /// What the agent is told
        reason: Vec<String>,
    },
    /// Allow a request; needs `scripted_approvals = true` in your config
    Allow {
        /// Its id, from `crew status`
        id: String,
    },
    /// Print a request whole, with the words that `answer` takes for it
    Show {
        /// Its id, from `crew status`
        id: String,
    },
    /// Answer any request. An answer that approves needs `scripted_approvals = true` in your config
    Answer {
        /// Its id, from `crew status`
        id: String,
        /// For questions, one argument each: an option's label or number, or your own words. Otherwise a word from
        /// `show` and any text, such as `raise 20` or `allow`
        #[arg(required = true, value_name = "ANSWER")]
        words: Vec<String>,
    },
    /// Have an agent that failed try again
    Retry {
        /// Its name in the roster
        agent: String,
    },
    /// Prove a pass again, or cancel the proof that is running
    Prove {
        /// A task, such as T1 [default: the lead's own work]
        subject: Option<String>,
    },
    /// Change how much of the plan's limits the run leaves for you
    Leave {
        /// From 0 to 99
        percent: Reserve,
    },
    /// Wait for the team. Exits 0 when it has finished, 3 when it needs a person, 4 when it has failed
    Wait {
        /// Give up after this long, and exit 124
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
    },
    /// Print the run's events as JSON lines, from its start until it ends
    Events,
    /// End the run, and wait until it has ended
    End {
        /// End every live run of yours, in any project
        #[arg(long)]
        all: bool,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Prove {
    /// What the work is compared with
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    pub base: String,
    /// The work changes no behaviour, so the check may pass without it
    #[arg(long)]
    pub refactor: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    /// JUnit XML that the check writes, for a runner that crew doesn't know
    #[arg(long, value_name = "GLOB")]
    pub results: Vec<String>,
    /// Probe the changed functions for at most this long [default: three times the check's own time, and at least 30]
    #[arg(long, value_name = "SECONDS")]
    pub probe_seconds: Option<u32>,
    /// More files that are tests
    #[arg(long, value_name = "GLOB")]
    pub tests: Vec<String>,
    /// An ignored file or folder that the check needs
    #[arg(long, value_name = "PATH")]
    pub borrow: Vec<String>,
    /// A command to run in the copy first
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// End each run of the check after this long [default: 600]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,
    /// The check: a program and its arguments, or one line for the shell. Without it, the project's own, once approved
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 600")
}

#[derive(Debug, Subcommand)]
pub(super) enum RunsAction {
    /// Remove these runs, with their screenshots
    #[command(visible_alias = "rm")]
    Remove {
        /// Runs' ids, or parts of them
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
    },
    /// Remove the runs that ended more than some days ago
    Prune {
        /// 0 removes every run that has ended
        #[arg(long, value_name = "DAYS")]
        older_than: u16,
    },
}

#[derive(Debug)]
pub(super) struct CrewInvocation {
    pub cli: Cli,
    pub for_claude: Arguments,
}

impl CrewInvocation {
    /// Exits with a message if crew's own arguments are wrong.
    pub fn parse(arguments: Vec<OsString>) -> Self {
        let (own, for_claude) = divide(with_help_as_option(arguments));
        Self { cli: Cli::parse_from(["crew".into()].into_iter().chain(own)), for_claude }
    }
}

/// Nobody types `crew help` or `crew help runs` to pay a model for the answer. Any longer prompt is left alone.
fn with_help_as_option(arguments: Vec<OsString>) -> Vec<OsString> {
    match &arguments[..] {
        [help] if help == "help" => vec!["--help".into()],
        [help, command] if help == "help" && Cli::command().find_subcommand(command).is_some() => {
            vec![command.clone(), "--help".into()]
        }
        _ => arguments,
    }
}

fn divide(arguments: Vec<OsString>) -> (Vec<OsString>, Arguments) {
    let (mut own, mut rest, mut reader) = (Vec::new(), Arguments::default(), ArgumentReader::default());
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        // After --detach, a word that is one of crew's commands can only be the prompt.
        if rest.0.is_empty()
            && !own.iter().any(|own| own == "--detach")
            && Cli::command().find_subcommand(&text).is_some()
        {
            own.extend([argument].into_iter().chain(arguments));
            break;
        }
        if reader.expects_option()
            && ["--budget", "--leave", restoring::OPTION, "--theme", "--host", "--no-teams", "--detach"]
                .contains(&text.split('=').next().unwrap_or_default())
        {
            own.push(argument);
            own.extend(
                matches!(text.as_str(), "--budget" | "--leave" | "--theme" | "--host")
                    .then(|| arguments.next())
                    .flatten(),
            );
            continue;
        }
        let role = reader.read(&argument);
        rest.0.push(argument);
        // All that follows one of Claude Code's subcommands is that subcommand's, whatever it looks like.
        if role == ArgumentRole::Positional && rest.has_subcommand() {
            rest.0.extend(arguments);
            break;
        }
    }
    (own, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crew_takes_only_its_own_arguments() {
        for (line, own, rest) in [
            ("--model opus --budget 5 hi --no-teams", "--budget 5 --no-teams", "--model opus hi"),
            ("--theme=dark status --json", "--theme=dark status --json", ""),
            ("--host far status --json", "--host far status --json", ""),
            ("--name status", "", "--name status"),
            ("--append-system-prompt --no-teams", "", "--append-system-prompt --no-teams"),
            ("-- status --theme dark", "", "-- status --theme dark"),
            ("mcp add x server --theme dark", "", "mcp add x server --theme dark"),
            ("help", "", "--help"),
            ("help runs", "runs --help", ""),
            ("help me", "", "help me"),
            ("-- help", "", "-- help"),
        ] {
            let words = |text: &str| text.split_whitespace().map(OsString::from).collect::<Vec<_>>();
            assert_eq!(divide(with_help_as_option(words(line))), (words(own), Arguments(words(rest))), "{line}");
        }
    }
}
