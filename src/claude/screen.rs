//! What Claude Code's own screen tells, where no hook or file does.

/// Begins the line in which the user types to the lead. Menus put a plain space after the same sign.
const PROMPT: &str = "❯\u{a0}";
const ASKS_FOR_A_KEY: [&str; 5] = ["❯ ", "enter to ", "esc to ", "press ", "(y/n)"];

/// Whether a start-up has stopped at a dialog, such as the one that asks whether to trust the folder.
pub fn waits_at_dialog(screen: &str) -> bool {
    let screen = screen.to_lowercase();
    !screen.contains(PROMPT) && ASKS_FOR_A_KEY.iter().any(|words| screen.contains(words))
}
