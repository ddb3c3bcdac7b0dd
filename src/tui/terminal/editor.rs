//! Opens a line of a file in the user's editor.

use std::path::Path;

use tokio::process::Command;

#[derive(Debug, thiserror::Error)]
pub enum EditorError {
    #[error("can't start `{editor}`: {cause}")]
    NotStarted { editor: String, cause: std::io::Error },
    #[error("`{editor}` failed ({status}); $EDITOR names the editor to use")]
    Failed { editor: String, status: std::process::ExitStatus },
}

/// The terminal must be as the shell left it.
pub async fn edit(path: &Path, line: u32) -> Result<(), EditorError> {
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
        Ok(status) => Err(EditorError::Failed { editor, status }),
        Err(cause) => Err(EditorError::NotStarted { editor, cause }),
    }
}
