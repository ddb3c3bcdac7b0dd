//! The options with which a lead that was cut off comes back as it stood, and not as it began.

use std::path::Path;

use super::{ArgumentRole, Arguments, WORKTREE};
use crate::formats::layout::claude_worktree;

const MODE: &str = "--permission-mode";
const BYPASS_MODE: &str = "bypassPermissions";
const BYPASS: &str = "--dangerously-skip-permissions";
/// Lets the user switch to that mode, and doesn't begin in it.
const MAY_BYPASS: &str = "--allow-dangerously-skip-permissions";

/// `options` with the permission mode that the lead was last in. It bypasses permissions only if they allowed that.
pub fn in_mode(options: &[String], mode: &str) -> Vec<String> {
    let given = Arguments(options.iter().map(Into::into).collect());
    let may_bypass = given.has_any(&[BYPASS, MAY_BYPASS]) || given.value(MODE).as_deref() == Some(BYPASS_MODE);
    if mode == BYPASS_MODE && !may_bypass {
        return options.into();
    }
    let mut kept = vec![format!("{MODE}={mode}")];
    kept.extend(may_bypass.then(|| MAY_BYPASS.into()));
    let mut is_keeping = true;
    for ((role, _), word) in given.roles().zip(options) {
        if role != ArgumentRole::Value {
            is_keeping = ![MODE, BYPASS, MAY_BYPASS].contains(&word.split('=').next().unwrap_or_default());
        }
        kept.extend(is_keeping.then(|| word.clone()));
    }
    kept
}

/// `options` with the name of the worktree that `folder` is in, where they would have Claude Code make a new one.
pub fn in_worktree(options: &[String], folder: &Path) -> Vec<String> {
    let name = claude_worktree(folder).and_then(Path::file_name);
    let given = Arguments(options.iter().map(Into::into).collect());
    let roles: Vec<ArgumentRole> = given.roles().map(|(role, _)| role).collect();
    let is_bare = |(position, option): &(usize, String)| {
        WORKTREE.contains(&option.as_str()) && roles.get(position + 1) != Some(&ArgumentRole::Value)
    };
    let mut options = options.to_vec();
    if let Some(((position, _), name)) = given.options().find(is_bare).zip(name) {
        options[position] = format!("--worktree={}", name.display());
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(Into::into).collect()
    }

    #[test]
    fn the_last_mode_replaces_the_first_and_bypasses_nothing_that_was_not_allowed() {
        for (given, mode, expected) in [
            ("--permission-mode acceptEdits --model opus", "plan", "--permission-mode=plan --model opus"),
            ("--name --permission-mode", "default", "--permission-mode=default --name --permission-mode"),
            (BYPASS, "plan", &format!("--permission-mode=plan {MAY_BYPASS}")),
            (MAY_BYPASS, BYPASS_MODE, &format!("--permission-mode=bypassPermissions {MAY_BYPASS}")),
            ("--permission-mode=plan", BYPASS_MODE, "--permission-mode=plan"),
        ] {
            assert_eq!(in_mode(&words(given), mode), words(expected), "{given}");
        }
    }

    #[test]
    fn only_a_worktree_without_a_name_gets_one() {
        let folder = Path::new("/shop/.claude/worktrees/calm-otter/src");
        for (given, expected) in [("-w --verbose", "--worktree=calm-otter --verbose"), ("-w own", "-w own")] {
            assert_eq!(in_worktree(&words(given), folder), words(expected));
        }
    }
}
