//! What a terminal's environment says, which a server can't see from its descriptors.

use std::env::var_os;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Whether it is inside tmux or screen.
    pub in_multiplexer: bool,
    pub true_color: bool,
    pub no_color: bool,
    /// The theme that was named on the command line.
    pub theme: Option<String>,
    pub ssh_agent: Option<PathBuf>,
}

impl Window {
    /// This process's own.
    pub fn here(theme: Option<String>) -> Self {
        Self {
            in_multiplexer: var_os("TMUX").or(var_os("STY")).is_some(),
            true_color: var_os("COLORTERM").is_some_and(|depth| depth == "truecolor" || depth == "24bit"),
            no_color: var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
            theme,
            ssh_agent: std::env::var("SSH_AUTH_SOCK").ok().filter(|socket| !socket.is_empty()).map(PathBuf::from),
        }
    }
}
