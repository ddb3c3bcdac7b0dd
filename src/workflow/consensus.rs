use super::{report::Outcome, review::Severity};
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consensus {
    pub outcome: Outcome,
    pub heading: String,
    pub doubt: Option<String>,
    pub rounds: Vec<Round>,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    pub number: u32,
    pub voters: Vec<String>,
    pub rows: Vec<Row>,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    pub finding: String,
    pub severity: Option<Severity>,
    pub votes: Vec<Vote>,
    pub written: Option<Ruling>,
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    Found,
    Disagrees,
    Absent,
    Unclear,
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Fix,
    Triage,
    Dismiss,
}
impl Ruling {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fix => "fix",
            Self::Triage => "triage",
            Self::Dismiss => "dismiss",
        }
    }
}
impl Row {
    pub fn computed(&self) -> Option<Ruling> {
        None
    }
    pub fn breaks_rule(&self) -> bool {
        false
    }
}
pub fn read(_text: &str) -> Option<Consensus> {
    None
}
