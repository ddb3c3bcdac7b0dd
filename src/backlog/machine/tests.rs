//! Drives the machine through a pretended world, with a crash possible between any two things that happen.

mod world;

use std::collections::HashMap;

use chrono::TimeDelta;
use world::{Conduct, PretendedWorld};

use super::*;
use crate::backlog::view::GoalState;

/// A generator of its own, so that a seed means the same for ever.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

/// A worker, its file, and the world that it acts on.
struct Simulation {
    stored: Backlog,
    world: PretendedWorld,
    under_way: HashMap<GoalId, GoalStep>,
    /// Steps that have had their effect, of which the file knows nothing yet.
    unstored: Vec<(GoalId, GoalStep, StepOutcome)>,
    now: Time,
}

fn options(jobs: usize, land: bool) -> BacklogOptions {
    let check = ApprovedCommand { line: "check".into(), was_typed: true };
    BacklogOptions { jobs, land, check, ..BacklogOptions::default() }
}

impl Simulation {
    fn new(goals: &[Conduct], options: BacklogOptions) -> Self {
        let (stored, world, now) = (Backlog::default(), PretendedWorld::default(), Time::default());
        let mut simulation = Self { stored, world, under_way: HashMap::new(), unstored: Vec::new(), now };
        for conduct in goals {
            simulation.add(*conduct, &[]).unwrap();
        }
        simulation.stored.start(options, now).unwrap();
        simulation
    }

    fn add(&mut self, conduct: Conduct, after: &[u32]) -> Result<GoalId, BacklogRefusal> {
        let after = after.iter().copied().map(GoalId).collect();
        let goal = NewGoal { text: format!("{conduct:?}"), target: "main".into(), folder: PathBuf::new(), after };
        let id = self.stored.add(vec![goal], |_| false, self.now)?[0];
        self.world.conducts.insert(id, conduct);
        Ok(id)
    }

    fn order(&mut self, order: BacklogOrder) -> Result<(), BacklogRefusal> {
        let before = self.stored.clone();
        self.stored.take_order(order, self.now).inspect_err(|_| assert_eq!(self.stored, before))
    }

    fn resume(&mut self) {
        self.stored.start(self.stored.options.clone(), self.now).unwrap();
    }

    fn take_turn(&mut self) {
        self.now += TimeDelta::seconds(1);
        for (id, step, outcome) in std::mem::take(&mut self.unstored) {
            if !matches!(outcome, StepOutcome::RunSeen { .. }) {
                self.under_way.remove(&id);
            }
            self.stored.take_outcome(id, &step, outcome, self.now);
        }
        let stored = &self.stored;
        self.under_way.retain(|id, step| {
            !step.can_be_called_off() || stored.step_of(stored.goal(*id).unwrap()).as_ref() == Some(step)
        });
        self.under_way.extend(stored.steps_to_begin(&self.under_way));
    }

    fn make_step(&mut self, id: GoalId) {
        if let Some(step) = self.under_way.get(&id).filter(|_| self.unstored.iter().all(|(other, ..)| *other != id)) {
            let outcome = self.world.make(self.stored.goal(id).unwrap(), step, self.now);
            self.unstored.extend(outcome.map(|outcome| (id, step.clone(), outcome)));
        }
    }

    fn crash(&mut self) {
        (self.under_way, self.unstored) = Default::default();
    }

    fn round(&mut self) {
        self.take_turn();
        for id in Vec::from_iter(self.stored.goals.iter().map(|goal| goal.id)) {
            self.make_step(id);
        }
    }

    fn settle(&mut self) -> Vec<GoalState> {
        for _ in 0..2_000 {
            self.round();
            self.round();
            if !self.stored.goals.iter().any(|goal| self.stored.can_move(goal)) {
                return self.stored.goals.iter().map(|goal| self.stored.state_of(goal)).collect();
            }
        }
        panic!("it never comes to rest: {:#?}", self.stored);
    }
}

#[test]
fn whatever_crashes_and_whatever_the_user_does_each_honest_goal_lands_once_and_no_other() {
    use Conduct::*;
    const GOALS: [Conduct; 10] =
        [Honest, Cheats, FailsOnce, Rival, Asks, Rival, DiesOnce, AlwaysFails, Conflicts, Unprovable];
    for seed in 0..150 {
        let mut dice = Dice(seed);
        let mut simulation = Simulation::new(&GOALS, options(1 + dice.below(4), true));
        let follower = simulation.add(Honest, &[3]).unwrap();
        let mut dropped = None;
        for _ in 0..dice.below(1_500) {
            let goal = GoalId(1 + dice.below(GOALS.len() + 1) as u32);
            match dice.below(200) {
                0..20 => simulation.crash(),
                20..22 => simulation.world.user_commits(),
                22 => simulation.order(BacklogOrder::Stop).unwrap(),
                23..28 => simulation.resume(),
                28 => simulation.order(BacklogOrder::Move { goal, before: Some(GoalId(1)) }).unwrap(),
                29 => simulation.world.is_in_the_way = !simulation.world.is_in_the_way,
                30 => _ = simulation.order(BacklogOrder::Land { goals: vec![goal] }),
                31 => _ = simulation.order(BacklogOrder::Retry { goal, note: String::new() }),
                32 if dice.below(8) == 0 && simulation.order(BacklogOrder::Drop { goal: GoalId(1) }).is_ok() => {
                    dropped = Some(GoalId(1))
                }
                33..80 => simulation.take_turn(),
                _ => simulation.make_step(goal),
            }
        }
        (simulation.world.is_in_the_way, simulation.world.has_answered) = (false, true);
        let written = serde_json::to_string(&simulation.stored).unwrap();
        assert_eq!(serde_json::from_str::<Backlog>(&written).unwrap(), simulation.stored);
        simulation.resume();
        simulation.settle();

        let landed = simulation.world.landed();
        for goal in &simulation.stored.goals {
            let (state, times) = (simulation.stored.state_of(goal), landed.iter().filter(|id| **id == goal.id).count());
            let expected = match simulation.world.conducts[&goal.id] {
                _ if dropped == Some(goal.id) => GoalState::Dropped,
                Cheats => GoalState::NeedsYou,
                AlwaysFails | Unprovable => GoalState::Parked,
                Rival if times == 0 => GoalState::Parked,
                _ => GoalState::Landed,
            };
            assert_eq!(
                (state, times),
                (expected, usize::from(expected == GoalState::Landed)),
                "seed {seed}: {goal:#?}"
            );
            assert!(state != GoalState::Landed || !simulation.world.worktrees.contains_key(&goal.id), "seed {seed}");
            assert_eq!(goal.cost(), simulation.world.cost_of(goal.id), "seed {seed}: {goal:#?}");
        }
        let place = |id| landed.iter().position(|landed| *landed == id);
        assert!(place(GoalId(4)).is_some() != place(GoalId(6)).is_some(), "seed {seed}: just one rival lands");
        assert!(place(GoalId(3)) < place(follower), "seed {seed}");
        assert_eq!(simulation.world.live_runs(), 0, "seed {seed}");
    }
}

#[test]
fn a_crash_after_any_one_step_starts_no_second_run_and_makes_no_second_commit() {
    for crash_at in 0..40 {
        let mut simulation = Simulation::new(&[Conduct::FailsOnce, Conduct::Honest], options(2, true));
        for _ in 0..crash_at {
            simulation.round();
        }
        simulation.crash();
        assert_eq!(simulation.settle(), [GoalState::Landed; 2]);
        assert_eq!((simulation.world.runs.len(), simulation.world.landed().len()), (3, 2), "{crash_at}");
    }
}

#[test]
fn a_goal_that_needs_a_person_frees_its_place_and_holds_up_only_those_after_it() {
    use GoalState::*;
    let mut simulation = Simulation::new(&[Conduct::Asks, Conduct::Cheats, Conduct::Honest], options(1, true));
    simulation.add(Conduct::Honest, &[1]).unwrap();
    simulation.add(Conduct::Honest, &[2]).unwrap();
    assert_eq!(simulation.settle(), [NeedsYou, NeedsYou, Landed, Waiting, Waiting]);

    simulation.world.has_answered = true;
    simulation.order(BacklogOrder::Drop { goal: GoalId(2) }).unwrap();
    assert_eq!(simulation.settle(), [Landed, Dropped, Landed, Landed, Parked]);
    simulation.order(BacklogOrder::Retry { goal: GoalId(5), note: String::new() }).unwrap();
    assert_eq!(simulation.settle()[4], Landed);
}

#[test]
fn no_more_goals_work_at_once_than_there_are_places() {
    let mut simulation = Simulation::new(&[Conduct::FailsOnce; 9], options(3, true));
    let most = (0..300).map(|_| {
        simulation.round();
        simulation.world.live_runs()
    });
    assert_eq!(most.max(), Some(3));
    assert_eq!(simulation.settle(), [GoalState::Landed; 9]);
}

#[test]
fn without_leave_to_land_goals_stop_at_ready_and_a_doubt_lands_only_once_accepted() {
    use GoalState::*;
    let mut simulation = Simulation::new(&[Conduct::Honest, Conduct::Cheats], options(2, false));
    assert_eq!(simulation.settle(), [Ready, NeedsYou]);
    let (land, goal) =
        (|ids: &[u32]| BacklogOrder::Land { goals: ids.iter().copied().map(GoalId).collect() }, GoalId(2));
    assert!(matches!(simulation.order(land(&[1, 2])), Err(BacklogRefusal::WrongState { .. })));
    assert_eq!(
        simulation.order(BacklogOrder::Accept { goal, commit: "other".into() }),
        Err(BacklogRefusal::Outdated(goal))
    );

    let commit = simulation.stored.goals[1].candidate.clone().unwrap().commit;
    simulation.order(BacklogOrder::Accept { goal, commit }).unwrap();
    assert_eq!((simulation.settle(), simulation.world.landed()), (vec![Ready, Ready], vec![]));
    simulation.order(land(&[1, 2])).unwrap();
    assert_eq!(simulation.settle(), [Landed, Landed]);
}

#[test]
fn goals_that_all_change_the_same_line_all_land_whichever_lead_is_slow() {
    for seed in 0..30 {
        let (mut dice, mut simulation) = (Dice(seed), Simulation::new(&[Conduct::SharesALine; 9], options(3, true)));
        while simulation.stored.has_steps() {
            simulation.take_turn();
            // The oldest goals are the slowest.
            simulation.make_step(GoalId(1 + dice.below(9).max(dice.below(9)) as u32));
        }
        assert_eq!(simulation.world.landed().len(), 9, "seed {seed}");
    }
}

#[test]
fn a_goal_goes_back_to_its_lead_only_so_often() {
    let mut simulation =
        Simulation::new(&[Conduct::AlwaysFails], BacklogOptions { max_fix_rounds: 2, ..options(1, true) });
    assert_eq!((simulation.settle(), simulation.world.runs.len()), (vec![GoalState::Parked], 3));
}

#[test]
fn the_budget_covers_all_goals_together() {
    use GoalState::*;
    let within = |dollars| {
        let budget = Some(BacklogBudget { limit: Usd::from_dollars(dollars), first_goal: GoalId(1) });
        BacklogOptions { budget, ..options(1, true) }
    };
    // Each run costs a dollar.
    let mut simulation = Simulation::new(&[Conduct::Honest; 4], within(2.5));
    assert_eq!((simulation.settle(), simulation.world.live_runs()), (vec![Landed, Landed, Waiting, Waiting], 0));
    simulation.stored.start(within(2.5), simulation.now).unwrap();
    assert_eq!(simulation.settle(), [Landed, Landed, Waiting, Waiting]);
    simulation.stored.start(within(9.0), simulation.now).unwrap();
    assert_eq!(simulation.settle(), [Landed; 4]);
}

#[test]
fn a_goal_can_follow_only_one_that_is_there() {
    let mut simulation = Simulation::new(&[Conduct::Honest], options(1, true));
    assert_eq!(simulation.add(Conduct::Honest, &[2]), Err(BacklogRefusal::Circle(GoalId(2))));
    assert_eq!(simulation.add(Conduct::Honest, &[9]), Err(BacklogRefusal::NoSuchGoal(GoalId(9))));
    assert_eq!(simulation.stored.goals.len(), 1);
}
