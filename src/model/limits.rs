//! A subscription's usage windows: how full each is, how much of it a run took, and how much is to be left.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use chrono::{TimeDelta, TimeZone};
use serde::{Deserialize, Serialize};

use super::latest::Latest;
use super::{Team, Time};

const FULL: u32 = 1_000;

/// One reading of one of the account's windows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LimitWindow {
    pub name: String,
    pub permille_used: u32,
    pub resets: Option<Time>,
}

/// How far a window rose while a run watched it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WindowShare {
    pub window: String,
    pub percent: f64,
    /// Other sessions ran too, so some of it may be theirs.
    pub estimate: bool,
}

/// The percentage of each window that is kept for the user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Reserve(u8);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is no percentage from 0 to 99, such as 20")]
pub struct BadReserve(String);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    latest: BTreeMap<String, Latest<LimitWindow>>,
    /// The lowest and highest reading of each window between two resets.
    ranges: BTreeMap<(String, Option<Time>), (u32, u32)>,
    /// Whether another Claude Code on this machine was at work during the run.
    pub others_ran: bool,
    /// What is to be left, and until when the team waits for that.
    pub(super) reserve: Latest<(Reserve, Option<Time>)>,
}

impl LimitWindow {
    /// After its reset, a reading says nothing.
    pub fn is_current(&self, now: Time) -> bool {
        self.resets.is_none_or(|resets| now < resets)
    }

    /// Of two readings of one window, the later is of a later period, or else higher.
    pub fn is_later_than(&self, other: &Self) -> bool {
        (self.resets, self.permille_used) > (other.resets, other.permille_used)
    }

    pub fn is_nearly_used_up(&self) -> bool {
        self.permille_used >= FULL * 4 / 5
    }

    pub fn percent_used(&self) -> f64 {
        f64::from(self.permille_used) / 10.0
    }

    /// Such as `5h 42% until 14:30`.
    pub fn in_words<Zone: TimeZone<Offset: fmt::Display>>(&self, now: Time, zone: &Zone) -> String {
        let until = self.resets.map(|resets| format!(" until {}", clock_time(resets, now, zone))).unwrap_or_default();
        format!("{} {}%{until}", window_label(&self.name), self.permille_used / 10)
    }
}

pub fn window_label(name: &str) -> String {
    match name {
        "five_hour" => "5h".into(),
        "seven_day" => "week".into(),
        other => other.replace('_', " "),
    }
}

/// With its day, unless it is near.
pub fn clock_time<Zone: TimeZone<Offset: fmt::Display>>(at: Time, now: Time, zone: &Zone) -> String {
    at.with_timezone(zone).format(if at - now > TimeDelta::hours(20) { "%a %H:%M" } else { "%H:%M" }).to_string()
}

impl fmt::Display for WindowShare {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.estimate { "about " } else { "" };
        write!(formatter, "{about}{}% of {}", (self.percent * 10.0).round() / 10.0, window_label(&self.window))
    }
}

impl Reserve {
    /// The reset that has to be waited for, if no more than this is left of one of these windows.
    pub fn reached_until<'a>(self, windows: impl IntoIterator<Item = &'a LimitWindow>, now: Time) -> Option<Time> {
        let is_reached = |window: &&LimitWindow| self.0 > 0 && window.permille_used + u32::from(self.0) * 10 >= FULL;
        windows.into_iter().filter(is_reached).filter_map(|window| window.resets).filter(|resets| now < *resets).max()
    }

    pub fn percent(self) -> u8 {
        self.0
    }
}

impl TryFrom<i64> for Reserve {
    type Error = BadReserve;

    fn try_from(percent: i64) -> Result<Self, BadReserve> {
        percent.to_string().parse()
    }
}

impl FromStr for Reserve {
    type Err = BadReserve;

    fn from_str(text: &str) -> Result<Self, BadReserve> {
        match text.trim().trim_end_matches('%').parse() {
            Ok(percent @ 0..100) => Ok(Self(percent)),
            _ => Err(BadReserve(text.into())),
        }
    }
}

impl Limits {
    pub(super) fn read(&mut self, at: Time, window: &LimitWindow) {
        let used = window.permille_used;
        let (low, high) = self.ranges.entry((window.name.clone(), window.resets)).or_insert((used, used));
        (*low, *high) = (used.min(*low), used.max(*high));
        self.latest.entry(window.name.clone()).or_default().set(at, window.clone());
    }

    /// The latest reading of each window, unless that has been reset since. There are none with an API key.
    pub fn windows(&self, now: Time) -> impl Iterator<Item = &LimitWindow> {
        self.latest.values().filter_map(Latest::get).filter(move |window| window.is_current(now))
    }

    pub fn last_read(&self) -> Option<Time> {
        self.latest.values().filter_map(|window| Some(window.timed()?.0)).max()
    }

    pub fn shares(&self) -> Vec<WindowShare> {
        let share = |name: &String| {
            let ranges = self.ranges.iter().filter(|((of, _), _)| of == name).map(|(_, range)| range);
            // Each period after the first began from nothing while the run was there.
            let permille: u32 =
                ranges.enumerate().map(|(nth, (low, high))| if nth == 0 { high - low } else { *high }).sum();
            WindowShare { window: name.clone(), percent: f64::from(permille) / 10.0, estimate: self.others_ran }
        };
        self.latest.keys().map(share).collect()
    }
}

impl Team {
    /// When the usage limit resets that was used up at this moment, if one was.
    pub fn limit_resets(&self, at: Time) -> Option<Time> {
        let used_up = self.usage.limits.ranges.iter().filter(|(_, (_, high))| *high >= FULL);
        used_up.filter_map(|((_, resets), _)| *resets).filter(|resets| *resets > at).max()
    }

    pub fn reserve(&self) -> Option<Reserve> {
        self.reserve_in_force().map(|(reserve, _)| reserve)
    }

    /// Until when every agent is held so that the reserve is left.
    pub fn waits_for_reset(&self) -> Option<Time> {
        self.reserve_in_force()?.1
    }

    fn reserve_in_force(&self) -> Option<(Reserve, Option<Time>)> {
        let (at, reserve) = self.usage.limits.reserve.timed()?;
        (self.is_live() && Some(at) >= self.launched()).then_some(*reserve)
    }
}
