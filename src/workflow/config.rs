#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TeamConfig {
    pub tracker: String,
    pub dev_split: String,
    pub dev_model: String,
    pub dev_effort: String,
    pub qa_model: String,
    pub qa_effort: String,
    pub max_fix_rounds: u32,
    pub ui_url: Option<String>,
    pub ui_auth: Option<String>,
    pub pr: bool,
}
impl Default for TeamConfig {
    fn default() -> Self {
        Self {
            tracker: "ask".into(),
            dev_split: "auto".into(),
            dev_model: "sonnet".into(),
            dev_effort: "high".into(),
            qa_model: "opus".into(),
            qa_effort: "medium".into(),
            max_fix_rounds: 3,
            ui_url: None,
            ui_auth: None,
            pr: false,
        }
    }
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    pub line: usize,
    pub cause: String,
}
impl std::fmt::Display for ConfigError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}
impl std::error::Error for ConfigError {}
pub fn read(_text: &str) -> Result<TeamConfig, ConfigError> {
    Ok(TeamConfig::default())
}
