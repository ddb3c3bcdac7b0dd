//! `crew backlog`

mod arguments;
mod listing;

use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
pub use arguments::BacklogAction;
use arguments::{StartArguments, ids_and_note};

use super::ctl::{FAILED, NEEDS_A_PERSON, TIMED_OUT};
use super::output::{has_terminal, is_confirmed, print, print_json, sections, warn, warn_of_faults};
use crate::backlog::{
    BacklogFolder, BacklogOptions, BacklogOrder, BacklogRefusal, BacklogView, GoalId, GoalState, Repository,
    StartRequest,
};
use crate::base::event_loop::block_on;
use crate::base::files::{bytes_below, read_text};
use crate::base::text::{first_few, plural, size};
use crate::claude::arguments::{Arguments, CHOOSES_SESSION};
use crate::claude::installation::{INSIDE_CREW, Installation};
use crate::formats::goal_list;
use crate::model::{Ask, Reserve};
use crate::run::control::{Connection, Verb};
use crate::run::setup::Setup;

/// In bytes.
const LARGEST_LIST: usize = 4 << 20;

struct BacklogCommand<'a> {
    setup: &'a Setup,
    repository: Repository,
    folder: BacklogFolder,
}

pub fn run(setup: &Setup, action: Option<BacklogAction>, as_json: bool) -> Result<u8> {
    let repository = Repository::containing(&setup.project)?;
    let folder = BacklogFolder::of(&setup.folders.state, &repository);
    let Some(action) = action else {
        let view = folder.view()?;
        return if as_json { print_json(&listing::BacklogJson::of(&view)) } else { print(&listing::in_words(&view)) }
            .map(|()| 0);
    };
    let only_reads = matches!(action, BacklogAction::Wait { .. } | BacklogAction::Show { .. });
    ensure!(only_reads || std::env::var_os(INSIDE_CREW).is_none(), "a backlog takes no orders from agents");
    let command = BacklogCommand { setup, repository, folder };
    match action {
        BacklogAction::Add { goal, file, after, onto } => command.add(goal, file.as_deref(), &after, onto.as_deref()),
        BacklogAction::Start(arguments) => command.start(arguments),
        BacklogAction::Wait { timeout } => command.wait(timeout),
        BacklogAction::Show { id } => {
            let review = command.folder.review(id)?;
            print(&sections([review.text, review.patch])).map(|()| 0)
        }
        BacklogAction::Land { ids, .. } => command.land(ids),
        BacklogAction::Accept { id } => command.accept(id),
        BacklogAction::Retry { id, more } => command.retry(id, &more),
        BacklogAction::Move { id, before } => {
            command.folder.give(&BacklogOrder::Move { goal: id, before }).map(|()| Ok(0))?
        }
        BacklogAction::Drop { id } => command.drop(id),
        BacklogAction::Revert { id } => {
            command.see_through(&BacklogOrder::Revert { goal: id }, &[id], GoalState::Dropped)
        }
        BacklogAction::Stop => command.stop(),
    }
}

impl BacklogCommand<'_> {
    fn add(&self, words: Vec<String>, file: Option<&Path>, after: &[GoalId], onto: Option<&str>) -> Result<u8> {
        let texts = if let Some(file) = file { read_list(file)? } else { vec![words.join(" ")] };
        let (added, known) = self.folder.add(&self.repository, texts, onto, after, file.is_some())?;
        for id in added {
            print(&id.to_string())?;
        }
        if !known.is_empty() {
            warn(&format!(
                "skipped {} that the backlog has already ({}); `crew backlog add TEXT` adds one again",
                plural(known.len(), "goal"),
                first_few(&Vec::from_iter(known.iter().map(GoalId::to_string)), 10, ", ")
            ));
        }
        Ok(0)
    }

    fn start(&self, arguments: StartArguments) -> Result<u8> {
        warn_of_faults(self.setup);
        let given = Arguments(arguments.for_claude.iter().map(Into::into).collect());
        let chooses_place = given.has_any(CHOOSES_SESSION) || given.has_any(&["--worktree", "-w"]);
        ensure!(
            given.is_interactive() && !chooses_place && !given.has_prompt(),
            "each goal is a conversation of its own in a worktree of its own, so Claude Code's arguments can hold no \
             prompt, subcommand, -p, --resume or --worktree"
        );
        let mut backlog = self.folder.read()?;
        let request = StartRequest {
            jobs: arguments.jobs.map(Into::into),
            check: arguments.check,
            setup: arguments.setup,
            land: (arguments.land || arguments.no_land).then_some(arguments.land),
            budget: arguments.budget.map(|budget| budget.limit),
            leave: arguments.leave,
            configured_leave: self.setup.config.leave,
            claude_arguments: Some(arguments.for_claude).filter(|given| !given.is_empty()),
        };
        self.folder.settle_in(&mut backlog, &self.repository);
        let (mut options, unapproved) =
            request.options(&backlog, &self.repository.folder, &self.setup.approvals().read())?;
        ensure!(!options.land || !options.check.line.is_empty(), BacklogRefusal::NoCheck);
        for command in unapproved {
            let (setting, line) = (command.setting, command.line);
            if has_terminal() {
                let question = format!(
                    ".team/config.md has this {setting}, which runs the agents' code as you:\n\n  {line}\n\nAllow it?"
                );
                ensure!(is_confirmed(&question)?, "nothing was started");
            } else if setting == "check_setup" {
                warn("the check_setup in .team/config.md has not been approved, so it is left out");
                options.check_setup.clear();
            } else {
                let flag = shlex::try_quote(&line)?;
                bail!(
                    "the {setting} in .team/config.md has not been approved; start in a terminal, or give --{setting} {flag}"
                );
            }
        }
        self.repository.check_can_commit()?;
        Installation::find(&self.setup.folders.claude_versions())?;
        self.folder.start(&self.repository, &options)?;
        let view = self.folder.view()?;
        if options.leave != backlog.options.leave {
            self.move_reserve(&view, options.leave);
        }
        print(&started(&view, &options)).map(|()| 0)
    }

    /// For the runs that were started with another.
    fn move_reserve(&self, view: &BacklogView, reserve: Reserve) {
        for id in view.goals.iter().filter(|goal| goal.live).filter_map(|goal| goal.run.as_ref()) {
            let order = async {
                Connection::to(&self.setup.store().named(id)?).await?.call(Verb::Leave { reserve }, None).await
            };
            if let Err(error) = block_on(order) {
                warn(&format!("run {id} keeps its old reserve: {error:#}"));
            }
        }
    }

    fn wait(&self, limit: Option<Duration>) -> Result<u8> {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let view = match self.folder.wait(&self.setup.store(), |_| true, deadline) {
            Ok(Some(view)) => view,
            Ok(None) => return print("timed out").map(|()| TIMED_OUT),
            Err(error) => {
                warn(&error.to_string());
                return Ok(FAILED);
            }
        };
        print(&listing::in_words(&view))?;
        Ok(match view.fault {
            Some(_) => FAILED,
            None if view.goals.iter().all(|goal| goal.state.is_done()) => 0,
            None => NEEDS_A_PERSON,
        })
    }

    /// With no ids, all that are ready.
    fn land(&self, mut ids: Vec<GoalId>) -> Result<u8> {
        if ids.is_empty() {
            ids.extend(
                self.folder.view()?.goals.iter().filter(|goal| goal.state == GoalState::Ready).map(|goal| goal.id),
            );
        }
        if ids.is_empty() {
            return print("No goal is ready.").map(|()| 0);
        }
        self.see_through(&BacklogOrder::Land { goals: ids.clone() }, &ids, GoalState::Landed)
    }

    fn accept(&self, id: GoalId) -> Result<u8> {
        let view = self.folder.view()?;
        let goal = view.goal(id).ok_or(BacklogRefusal::NoSuchGoal(id))?;
        let Some(Ask::Doubt { scope: commit, findings, diff, .. }) = goal.doubt.clone() else {
            bail!("goal {id} is {}, and has no doubt to accept", goal.state.words());
        };
        if !self.setup.config.scripted_approvals {
            ensure!(
                has_terminal(),
                "only a person accepts a doubt: use a terminal, or set `scripted_approvals = true`"
            );
            let doubts: String = findings.iter().map(|finding| format!("- {finding}\n")).collect();
            ensure!(
                is_confirmed(&sections([diff, doubts, format!("Accept goal {id} with these doubts?")]))?,
                "nothing was changed"
            );
        }
        self.order(&[id], &[BacklogOrder::Accept { goal: id, commit }])
    }

    fn retry(&self, first: GoalId, more: &[String]) -> Result<u8> {
        let (ids, note) = ids_and_note(first, more);
        let orders = Vec::from_iter(ids.iter().map(|&goal| BacklogOrder::Retry { goal, note: note.clone() }));
        self.order(&ids, &orders)
    }

    fn drop(&self, id: GoalId) -> Result<u8> {
        self.see_through(&BacklogOrder::Drop { goal: id }, &[id], GoalState::Dropped)?;
        if let Some(worktree) = self.folder.view()?.goal(id).and_then(|goal| goal.worktree.clone()) {
            let (room, path) = (size(bytes_below(&worktree)), worktree.to_string_lossy());
            print(&format!(
                "Its worktree takes {room} until you run: git worktree remove {}",
                shlex::try_quote(&path)?
            ))?;
        }
        Ok(0)
    }

    fn stop(&self) -> Result<u8> {
        self.folder.give(&BacklogOrder::Stop)?;
        if let Some(fault) = self.folder.wait(&self.setup.store(), |_| true, None)?.and_then(|view| view.fault) {
            bail!(fault);
        }
        print("Stopped. All work is kept, and `crew backlog start` goes on.").map(|()| 0)
    }

    fn order(&self, ids: &[GoalId], orders: &[BacklogOrder]) -> Result<u8> {
        self.folder.give_all(orders)?;
        print(&listing::outcomes(&self.folder.view()?, ids)).map(|()| 0)
    }

    /// Gives the order, waits until these goals have come to rest, and succeeds if they are as `wanted`.
    fn see_through(&self, order: &BacklogOrder, ids: &[GoalId], wanted: GoalState) -> Result<u8> {
        self.folder.give(order)?;
        let view = self.folder.wait(&self.setup.store(), |goal| ids.contains(&goal.id), None)?.context("timed out")?;
        if let Some(fault) = view.fault {
            bail!(fault);
        }
        let outcomes = listing::outcomes(&view, ids);
        ensure!(ids.iter().all(|id| view.goal(*id).is_some_and(|goal| goal.state == wanted)), outcomes);
        print(&outcomes).map(|()| 0)
    }
}

fn read_list(file: &Path) -> Result<Vec<String>> {
    let (name, text) = if file == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().take(LARGEST_LIST as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= LARGEST_LIST, "standard input is over {} MB", LARGEST_LIST >> 20);
        ("standard input".into(), encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    } else {
        let name = file.display().to_string();
        let (text, _) = read_text(file, LARGEST_LIST).with_context(|| format!("can't read {name}"))?;
        (name, text)
    };
    ensure!(!text.contains(['\u{fffd}', '\0']), "{name} is not UTF-8 text; save it as that");
    let goals = goal_list::read(&text);
    ensure!(!goals.is_empty(), "{name} has no list item that isn't ticked; begin each goal with `- ` or a number");
    Ok(goals)
}

/// Says all the options that hold, since some may be from an earlier start.
fn started(view: &BacklogView, options: &BacklogOptions) -> String {
    let open = view.goals.iter().filter(|goal| !goal.state.is_closed());
    let work = match open.clone().filter(|goal| !goal.waits_for_user()).count() {
        0 => "Working on goals as they come".into(),
        count => format!("Working on {}", plural(count, "goal")),
    };
    let resting = match open.filter(|goal| goal.waits_for_user()).count() {
        0 => String::new(),
        1 => "1 goal still waits for you, and `crew backlog` says why.\n".into(),
        count => format!("{count} goals still wait for you, and `crew backlog` says why.\n"),
    };
    let delay = view.delay.as_ref().map(|delay| format!("Goals wait because {delay}.\n")).unwrap_or_default();
    let budget = options.budget.map(|budget| format!(", within {}", budget.limit)).unwrap_or_default();
    let leave = match options.leave.percent() {
        0 => String::new(),
        percent => format!(", leaving you {percent}% of the plan's limits"),
    };
    let ending = match options.check.line.as_str() {
        "" => "There is no check, so goals stop at ready unproved, and can't land; --check names one".into(),
        check if options.land => format!("A goal lands once `{check}` proves it"),
        check => format!("A goal stops at ready once `{check}` proves it"),
    };
    format!("{work}, {} at a time{budget}{leave}. {ending}.\n{resting}{delay}`crew teams` shows them.", options.jobs)
}
