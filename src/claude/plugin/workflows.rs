//! The commands and agents of the two workflows.

use crate::formats::config::TeamConfig;

const TEAM_METHOD: &str = include_str!("files/parts/team-method.md");
const SHIPPING: &str = include_str!("files/parts/shipping.md");
const PRINCIPLES: &str = include_str!("files/parts/principles.md");
/// The usual names of the MCP servers that drive a browser.
const BROWSER_SERVERS: [&str; 4] =
    ["playwright", "plugin_playwright_playwright", "chrome-devtools", "claude-in-chrome"];
const DEVELOPER: &str = include_str!("files/parts/developer.md");

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("files/", $name)))),*] };
}

const FILES: [(&str, &str); 11] = embedded![
    "commands/team.md",
    "commands/squad.md",
    "agents/tech-lead.md",
    "agents/dev-frontend.md",
    "agents/dev-backend.md",
    "agents/qa.md",
    "agents/architect.md",
    "agents/scout.md",
    "agents/builder.md",
    "agents/judge.md",
    "agents/fixer.md",
];

pub(super) fn files(config: &TeamConfig) -> impl Iterator<Item = (&'static str, String)> {
    // As JSON, which is YAML too, a value can't break out of its line.
    let quoted = |value: &str| serde_json::Value::from(value).to_string();
    let browsers =
        BROWSER_SERVERS.into_iter().chain(config.ui_browser.as_deref()).map(|server| format!("mcp__{server}"));
    let fillings = [
        ("{{team-method}}", TEAM_METHOD.trim().to_owned()),
        ("{{developer}}", DEVELOPER.trim().to_owned()),
        ("{{shipping}}", SHIPPING.trim().to_owned()),
        ("{{principles}}", PRINCIPLES.trim().to_owned()),
        ("{{browser_tools}}", browsers.collect::<Vec<_>>().join(", ")),
        ("{{dev_model}}", quoted(&config.dev_model)),
        ("{{dev_effort}}", quoted(&config.dev_effort)),
        ("{{qa_model}}", quoted(&config.qa_model)),
        ("{{qa_effort}}", quoted(&config.qa_effort)),
    ];
    FILES.into_iter().map(move |(name, text)| {
        (name, fillings.iter().fold(text.to_owned(), |text, (gap, filling)| text.replace(gap, filling)))
    })
}
