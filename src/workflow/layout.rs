#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Config,
    Plan,
    Brief,
    Board,
    Active,
    Screenshot { task: String, before: bool },
    SprintState,
    SprintPlan,
    Review { reviewer: String },
    QaReport,
    Verdict,
    Learnings,
}
pub fn kind(_path: &std::path::Path) -> Option<Kind> {
    None
}
