//! The words and flags of `crew backlog`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;

use crate::backlog::GoalId;
use crate::cli::arguments::seconds;
use crate::model::{Budget, Reserve};

#[derive(Debug, Subcommand)]
pub enum BacklogAction {
    /// Add a goal, and print its id
    Add {
        /// The lead's first prompt
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        goal: Vec<String>,
        /// A goal for each item of a Markdown list; - is standard input
        #[arg(long)]
        file: Option<PathBuf>,
        /// Begin only once that goal has landed
        #[arg(long, value_name = "ID", value_parser = id, value_delimiter = ',')]
        after: Vec<GoalId>,
        /// Where it lands [default: the branch that is checked out]
        #[arg(long, value_name = "BRANCH")]
        onto: Option<String>,
    },
    /// Work through the goals, and return at once
    Start(StartArguments),
    /// Wait until nothing can move. Exits 0 if all is done, 3 if a goal needs a person, 4 if the backlog has failed
    Wait {
        /// Give up after this long, and exit 124
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
    },
    /// Print a goal's commit
    Show {
        #[arg(value_parser = id)]
        id: GoalId,
    },
    /// Land ready goals
    Land {
        #[arg(value_name = "ID", value_parser = id, required_unless_present = "all")]
        ids: Vec<GoalId>,
        /// All that are ready
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Accept a goal's doubts
    Accept {
        #[arg(value_parser = id)]
        id: GoalId,
    },
    /// Take up parked goals again, or send goals back to their leads
    Retry {
        #[arg(value_parser = id)]
        id: GoalId,
        /// What the lead is told; after more ids, in quotes
        #[arg(value_name = "ID|NOTE")]
        more: Vec<String>,
    },
    /// Reorder a goal
    Move {
        #[arg(value_parser = id)]
        id: GoalId,
        /// The goal that it goes before [default: it goes last]
        #[arg(long, value_name = "ID", value_parser = id)]
        before: Option<GoalId>,
    },
    /// Give a goal up, and keep its branch
    Drop {
        #[arg(value_parser = id)]
        id: GoalId,
    },
    /// Take a landed goal back with a new commit
    Revert {
        #[arg(value_parser = id)]
        id: GoalId,
    },
    /// Stop all work, and keep everything
    Stop,
}

#[derive(Debug, clap::Args)]
pub struct StartArguments {
    /// How many goals at a time [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: Option<u16>,
    /// The command that proves a goal
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// The command that makes a worktree ready
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Land each goal once it is proved
    #[arg(long)]
    pub land: bool,
    /// Have goals stop at ready again
    #[arg(long, conflicts_with = "land")]
    pub no_land: bool,
    /// Stop when the goals together have cost this much
    #[arg(long, value_name = "USD", allow_hyphen_values = true)]
    pub budget: Option<Budget>,
    /// Pause when only this much is left of the plan's five-hour or weekly limit, until that resets
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    pub leave: Option<Reserve>,
    /// For every goal's Claude Code
    #[arg(last = true, value_name = "CLAUDE'S ARGUMENTS")]
    pub for_claude: Vec<String>,
}

/// Divides what follows `retry`. A note can begin with a number, so after several ids it has to be one quoted phrase.
pub fn ids_and_note(first: GoalId, more: &[String]) -> (Vec<GoalId>, String) {
    let others = Vec::from_iter(more.iter().map_while(|word| id(word).ok()));
    let note = match &more[others.len()..] {
        [] => "",
        [phrase] if phrase.contains(' ') => phrase,
        _ => return (vec![first], more.join(" ")),
    };
    let ids: BTreeSet<GoalId> = others.into_iter().chain([first]).collect();
    (ids.into_iter().collect(), note.into())
}

fn id(text: &str) -> Result<GoalId, &'static str> {
    text.trim()
        .trim_start_matches('#')
        .parse()
        .map_err(|_| "there is no such goal: an id is a number, as `crew backlog` lists them")
}
