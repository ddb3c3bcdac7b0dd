//! The plan's windows, as the goals' runs report them. Each rise counts for the goal whose response told of it.

use serde::{Deserialize, Serialize};

use super::{Backlog, GoalStep};
use crate::backlog::goal::{BacklogGoal, GoalId, GoalPhase};
use crate::model::{LimitWindow, Time, WindowShare};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogWindows {
    pub latest: Vec<LimitWindow>,
    /// No goal begins before this reset, so that the user's reserve is left.
    pub waits_until: Option<Time>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WindowsReading {
    pub windows: Vec<LimitWindow>,
    /// Nothing says who made them rise before a run's first reading.
    pub is_first: bool,
    pub others_ran: bool,
}

impl Backlog {
    pub(super) fn read_windows(&mut self, id: GoalId, reading: WindowsReading) {
        let has_company = self.goals.iter().any(|goal| goal.id != id && goal.lead.live_since.is_some());
        let Some(goal) = self.goals.iter_mut().find(|goal| goal.id == id) else { return };
        for window in reading.windows {
            let known = self.windows.latest.iter().position(|known| known.name == window.name);
            let rise = match known.map(|known| &self.windows.latest[known]) {
                Some(known) if !window.is_later_than(known) => None,
                Some(_) if reading.is_first && !has_company => Some(0),
                Some(known) if known.resets == window.resets => Some(window.permille_used - known.permille_used),
                Some(_) => Some(window.permille_used),
                None => Some(0),
            };
            goal.add_share(&window.name, rise.unwrap_or(0), has_company || reading.others_ran);
            match (known, rise) {
                (_, None) => {}
                (Some(known), Some(_)) => self.windows.latest[known] = window,
                (None, Some(_)) => self.windows.latest.push(window),
            }
        }
    }

    /// One goal waits for the reset on behalf of all.
    pub(super) fn step_at_reserve(&self, goal: &BacklogGoal) -> Option<GoalStep> {
        let until = self.windows.waits_until.filter(|_| self.is_started)?;
        let first =
            self.goals.iter().find(|goal| goal.phase == GoalPhase::Waiting && goal.lead.live_since.is_none())?;
        (first.id == goal.id).then_some(GoalStep::AwaitReset { until })
    }
}

impl BacklogGoal {
    fn add_share(&mut self, window: &str, permille: u32, estimate: bool) {
        if self.shares.iter().all(|share| share.window != window) {
            self.shares.push(WindowShare { window: window.into(), percent: 0.0, estimate });
        }
        for share in self.shares.iter_mut().filter(|share| share.window == window) {
            share.percent = (share.percent * 10.0 + f64::from(permille)).round() / 10.0;
            share.estimate |= estimate;
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::backlog::goal::LeadErrand;
    use crate::backlog::machine::{BacklogOptions, StepOutcome};

    fn hour(nth: i64) -> Time {
        Time::default() + TimeDelta::hours(nth)
    }

    fn backlog() -> Backlog {
        let mut goals = Vec::from_iter((1..=2).map(|id| BacklogGoal { id: GoalId(id), ..BacklogGoal::default() }));
        goals.iter_mut().for_each(|goal| goal.lead.errand = Some(LeadErrand::TheGoal));
        let options = BacklogOptions { leave: "20".parse().unwrap(), ..BacklogOptions::default() };
        Backlog { is_started: true, options, goals, ..Backlog::default() }
    }

    fn read(backlog: &mut Backlog, goal: u32, percent: u32, resets: i64, is_first: bool) {
        let windows =
            vec![LimitWindow { name: "five_hour".into(), permille_used: percent * 10, resets: Some(hour(resets)) }];
        backlog.read_windows(GoalId(goal), WindowsReading { windows, is_first, others_ran: false });
    }

    #[test]
    fn each_rise_counts_once_and_is_an_estimate_only_while_another_goal_ran() {
        let mut backlog = backlog();
        let shares = |backlog: &Backlog| {
            Vec::from_iter(backlog.goals.iter().flat_map(|goal| &goal.shares).map(ToString::to_string))
        };
        for (goal, percent, is_first) in [(1, 10, true), (1, 14, false), (2, 30, true), (2, 33, false)] {
            read(&mut backlog, goal, percent, 5, is_first);
        }
        assert_eq!(shares(&backlog), ["4% of 5h", "3% of 5h"]);

        backlog.goals.iter_mut().for_each(|goal| goal.lead.live_since = Some(hour(0)));
        for (goal, percent, resets) in [(1, 35, 5), (2, 34, 5), (2, 1, 10), (1, 40, 5)] {
            read(&mut backlog, goal, percent, resets, false);
        }
        assert_eq!(shares(&backlog), ["about 6% of 5h", "about 4% of 5h"]);
    }

    #[test]
    fn no_goal_begins_between_the_reserve_and_the_reset() {
        let mut backlog = backlog();
        read(&mut backlog, 1, 85, 5, true);
        backlog.advance(hour(1));
        let step = GoalStep::AwaitReset { until: hour(5) };
        assert_eq!(backlog.steps_to_begin(&Default::default()), [(GoalId(1), step.clone())]);
        backlog.take_outcome(GoalId(1), &step, StepOutcome::TimePassed, hour(5));
        assert!(backlog.goals.iter().all(|goal| goal.phase == GoalPhase::Preparing));
    }
}
