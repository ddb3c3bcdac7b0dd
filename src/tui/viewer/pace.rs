//! When to draw. A key is answered at once, and all else is gathered into as few frames as still look live.

use std::time::{Duration, Instant};

/// The shortest time between frames that no key caused.
const FRAME: Duration = Duration::from_millis(16);
/// The same while history is being read, which frames would only slow down.
const HISTORY_FRAME: Duration = Duration::from_millis(100);
/// For this long after a key, what the lead writes is taken for its echo.
const ECHO: Duration = Duration::from_millis(30);

/// Why the screen is out of date.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RedrawCause {
    /// A key or a click changed the dashboard.
    Input,
    Team,
    /// One more batch of a long backlog.
    History,
    /// The lead wrote something.
    Pane,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Redraw {
    Whole,
    Pane,
}

#[derive(Debug)]
pub(super) struct Pace {
    whole_due: Option<Instant>,
    pane_due: Option<Instant>,
    last_whole: Instant,
    last_frame: Instant,
    echo_until: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { whole_due: Some(now), pane_due: None, last_whole: now, last_frame: now, echo_until: now }
    }

    pub fn expect_echo(&mut self, now: Instant) {
        self.echo_until = now + ECHO;
    }

    pub fn hear(&mut self, news: RedrawCause, now: Instant) {
        let (due, wanted) = match news {
            RedrawCause::Input => (&mut self.whole_due, now),
            RedrawCause::Team => (&mut self.whole_due, self.last_whole + FRAME),
            RedrawCause::History => (&mut self.whole_due, self.last_whole + HISTORY_FRAME),
            RedrawCause::Pane if now < self.echo_until => (&mut self.pane_due, now),
            RedrawCause::Pane => (&mut self.pane_due, self.last_frame + FRAME),
        };
        *due = Some(due.map_or(wanted, |due| due.min(wanted)));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.whole_due.into_iter().chain(self.pane_due).min()
    }

    pub fn due(&self, now: Instant) -> Option<Redraw> {
        let frames = [(self.whole_due, Redraw::Whole), (self.pane_due, Redraw::Pane)];
        frames.into_iter().find(|(due, _)| due.is_some_and(|due| due <= now)).map(|(_, frame)| frame)
    }

    pub fn drawn(&mut self, frame: Redraw, now: Instant) {
        (self.pane_due, self.last_frame) = (None, now);
        if frame == Redraw::Whole {
            (self.whole_due, self.last_whole) = (None, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_drawn_at_once_and_does_not_bring_the_dashboards_frame_forward() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        pace.drawn(Redraw::Whole, now);
        assert_eq!(pace.deadline(), None);

        pace.hear(RedrawCause::History, now);
        pace.expect_echo(now);
        pace.hear(RedrawCause::Pane, now);
        assert_eq!(pace.due(now), Some(Redraw::Pane));
        pace.drawn(Redraw::Pane, now);
        assert_eq!(pace.deadline(), Some(now + HISTORY_FRAME));

        pace.hear(RedrawCause::Team, now);
        assert_eq!((pace.due(now), pace.due(now + FRAME)), (None, Some(Redraw::Whole)));
        pace.hear(RedrawCause::Input, now);
        assert_eq!(pace.due(now), Some(Redraw::Whole));
    }
}
