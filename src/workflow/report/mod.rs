pub const MAX_BYTES: usize = 4 * 1024 * 1024;
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    Blocked,
    Unknown,
}
impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Blocked => "blocked",
            Self::Unknown => "unknown",
        }
    }
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub subject: Option<String>,
    pub outcome: Outcome,
    pub qualifier: Option<String>,
    pub doubt: Option<String>,
    pub criteria: Vec<Criterion>,
    pub failures: Vec<Failure>,
    pub checks: Vec<Check>,
    pub counts: Option<Counts>,
    pub screenshots: Vec<String>,
    pub text: String,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Criterion {
    pub text: String,
    pub evidence: String,
    pub met: Option<bool>,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub place: Option<String>,
    pub text: String,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub command: String,
    pub result: String,
}
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub blocked: u32,
}
pub fn read_reply(_text: &str) -> Vec<Claim> {
    Vec::new()
}
pub fn read_file(text: &str) -> Vec<Claim> {
    vec![Claim {
        subject: None,
        outcome: Outcome::Unknown,
        qualifier: None,
        doubt: Some("the report states no verdict".into()),
        criteria: vec![],
        failures: vec![],
        checks: vec![],
        counts: None,
        screenshots: vec![],
        text: text.into(),
    }]
}
