//! `crew report`: a run as Markdown for a pull request. What a reviewer needs comes first, and the rest is folded.

mod changes;
pub(super) mod markdown;
mod pictures;
mod record;
mod verdicts;

use std::ops::Range;

use anyhow::{Context, Result};
use markdown::{Room, or_else, titled};
use pictures::Gallery;

use super::evidence::as_of_now;
use super::output::{print, sections};
use crate::base::text::plural;
use crate::evidence::{Goal, WeighedTeam};
use crate::model::{Fact, INCOMPLETE, Time};
use crate::run::journal::Run;
use crate::run::setup::Setup;
use crate::worktree::review::{Lister, Listing, Scope};

/// GitHub takes 65,536 characters. The rest is left for the addresses of pictures, and for the user's own words.
const LARGEST_BODY: usize = 60_000;
/// The room in the open and in the folds, tried in turn until the report fits.
const ROOMS: [(Room, Room); 7] = [
    (room(100, 1_000), room(100, 400)),
    (room(100, 600), room(20, 200)),
    (room(50, 300), room(5, 200)),
    (room(25, 200), room(5, 100)),
    (room(12, 150), room(3, 100)),
    (room(5, 100), room(1, 100)),
    (room(2, 60), room(1, 60)),
];

const fn room(rows: usize, characters: usize) -> Room {
    Room { rows, characters }
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Only this request, counted from 1 as `crew evidence` does
    #[arg(long, value_name = "NUMBER")]
    request: Option<usize>,
    /// The whole record, with every approval, however long it is
    #[arg(long)]
    full: bool,
    /// Print only the paths of the report's pictures, for `gh pr create --attach`
    #[arg(long)]
    pictures: bool,
}

struct RunReport<'a> {
    team: &'a WeighedTeam,
    goals: &'a [Goal],
    /// The run with only the changes, decisions and spending of `goals`.
    part: &'a WeighedTeam,
    changes: Listing,
    others_files: usize,
    gallery: Gallery<'a>,
    is_full: bool,
}

pub fn run(setup: &Setup, named: Option<&str>, options: &Options) -> Result<u8> {
    let run = setup.run(named)?;
    let team = as_of_now(&run)?;
    let all = &team.evidence().goals[..];
    let (goals, part) = match options.request {
        None => (all, team.clone()),
        // All that a run did without a workflow is its one request.
        Some(1) if all.len() < 2 => (all, team.clone()),
        Some(number) => {
            let goal = number.checked_sub(1).and_then(|index| all.get(index)).with_context(|| {
                format!("there is no request {number}; this run has {}", plural(all.len().max(1), "request"))
            })?;
            let began = if number == 1 { Time::MIN_UTC } else { team.asked_at(goal) };
            let ended = all.get(number).map_or(Time::MAX_UTC, |next| team.asked_at(next));
            (std::slice::from_ref(goal), part_of(&run, began..ended)?)
        }
    };
    let mut changes = changes::once_each(&team, Lister::default().list(&part, &run.shelf(), &Scope::Everyone));
    let report = RunReport {
        team: &team,
        goals,
        others_files: changes::take_out_others(&part, &mut changes),
        changes,
        part: &part,
        gallery: Gallery { run: &run, project: team.project(), here: &setup.project },
        is_full: options.full,
    };
    let body = report.body();
    if !options.pictures {
        return print(&body).map(|()| 0);
    }
    for path in report.gallery.shown_in(&body, goals) {
        print(&path.to_string_lossy())?;
    }
    Ok(0)
}

fn part_of(run: &Run, span: Range<Time>) -> Result<WeighedTeam> {
    let mut part = WeighedTeam::default();
    run.read(|event| {
        let counts = match event.fact {
            // These are running totals, which can't be divided.
            Fact::Metered { .. } | Fact::Ledger { .. } | Fact::Statement { .. } => false,
            Fact::Changed { .. }
            | Fact::Edited { .. }
            | Fact::Responded { .. }
            | Fact::Asked { .. }
            | Fact::Ruled { .. } => span.contains(&event.at),
            _ => true,
        };
        if counts {
            part.apply(&event);
        }
    })?;
    part.derive();
    Ok(part)
}

impl RunReport<'_> {
    fn body(&self) -> String {
        if self.is_full {
            return self.within(Room::UNLIMITED, Room::UNLIMITED);
        }
        let mut body = String::new();
        for (open, folded) in ROOMS {
            body = self.within(open, folded);
            if body.len() <= LARGEST_BODY {
                break;
            }
        }
        body
    }

    fn within(&self, room: Room, folded: Room) -> String {
        let warning = if self.team.has_lost_events() { format!("**Warning:** {INCOMPLETE}.") } else { String::new() };
        sections([
            warning,
            titled("Request", &self.asked(room)),
            titled("Files changed", &or_else(self.files(room), "crew saw no file change.")),
            titled("Evidence", &or_else(self.evidence(room), "Nobody gave a verdict on this work.")),
            titled("What crew proved", &or_else(self.proofs(room), "Nothing: crew ran no check itself.")),
            titled("Changes to tests", &or_else(self.tests(room), "No test file changed.")),
            titled("Left open", &or_else(self.left_open(room), "Nothing that crew knows of.")),
            titled("Cost", &format!("In all: {}.", room.text(&self.part.totals().in_words()))),
            self.record(folded),
        ])
    }

    fn asked(&self, room: Room) -> String {
        if self.goals.is_empty() {
            return room.quote(self.team.opening_request().unwrap_or_default());
        }
        let each = self.goals.iter().map(|goal| {
            let opening = self.team.opening_request().filter(|_| goal.number == 1);
            let mut said = self.team.words_for(goal);
            said.extend(opening.filter(|_| said.is_empty()));
            let words = said.iter().take(room.rows).map(|words| room.quote(words)).collect::<Vec<_>>().join("\n\n");
            let stands =
                goal.subjects().into_iter().map(|subject| format!("{subject} {}", verdicts::stand(goal, subject)));
            let stands = room.text(&stands.collect::<Vec<_>>().join(", "));
            let stands = if stands.is_empty() { stands } else { format!("**Verdicts:** {stands}") };
            let number = if self.goals.len() > 1 { format!("**Request {}**", goal.number) } else { String::new() };
            sections([number, words, stands]) + "\n"
        });
        room.lines(each).trim().into()
    }

    /// A subject's name, with its request's number where there are several.
    fn name(&self, goal: &Goal, subject: &str) -> String {
        if self.goals.len() > 1 { format!("Request {}, {subject}", goal.number) } else { subject.into() }
    }
}
