//! All that can be seen of a session at one moment.

use crate::evidence::WeighedTeam;
use crate::model::Budget;
use crate::model::scene::{Progress, Reach, RunMode};

#[derive(Debug, Clone, Default)]
pub struct Scene {
    pub team: WeighedTeam,
    pub mode: RunMode,
    pub progress: Progress,
    pub reach: Reach,
    /// What crew can't do with this Claude Code, in a line.
    pub limitation: Option<&'static str>,
    pub budget: Option<Budget>,
    /// Whether older history is still being read.
    pub catching_up: bool,
    /// Whether a proof is running, or is about to.
    pub is_proving: bool,
}
