#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    pub title: String,
    pub phases: Vec<Phase>,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phase {
    pub name: String,
    pub status: PhaseStatus,
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PhaseStatus {
    Pending,
    Running,
    Done,
    Skipped,
    Blocked,
    Unknown,
}
pub fn read_state(_text: &str) -> Option<State> {
    None
}
pub fn read_learnings(_text: &str) -> Vec<String> {
    Vec::new()
}
pub fn planned_files(_plan: &str) -> Vec<String> {
    Vec::new()
}
