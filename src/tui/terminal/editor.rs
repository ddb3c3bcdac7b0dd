//! Opens a line of a file in the user's editor.

use std::path::Path;

use tokio::process::Command;

/// The terminal must be as the shell left it. An error is a line for the user.
pub async fn edit(path: &Path, line: u32) -> Result<(), String> {
    let chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    let editor = chosen.unwrap_or("vi".into());
    let place = match editor.split_whitespace().next().and_then(|program| program.rsplit('/').next()) {
        Some("code" | "code-insiders" | "codium" | "cursor") => r#"--goto "$1:$2""#,
        Some("subl" | "zed" | "hx") => r#""$1:$2""#,
        _ => r#""+$2" "$1""#,
    };
    // The setting may hold options, so a shell reads it. The file's name is only ever an argument.
    let mut shell = Command::new("sh");
    match shell.args(["-c", &format!("{editor} {place}"), "sh"]).arg(path).arg(line.to_string()).status().await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{editor}` failed ({status}); $EDITOR names the editor to use")),
        Err(error) => Err(format!("can't start `{editor}`: {error}")),
    }
}
