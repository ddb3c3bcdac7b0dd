//! What to refuse, hold, ask and do next. No I/O: it looks at the team, and returns steps for the run to take.

pub mod exchange;
pub mod papers;
pub mod rules;
pub mod supervisor;
pub mod watchdog;
