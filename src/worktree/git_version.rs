//! Whether this machine's git is new enough.

use std::process::Command;

/// The first with `rev-parse --path-format`.
const OLDEST: (u32, u32) = (2, 31);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is git {0}, and crew needs git {major}.{minor} or later", major = OLDEST.0, minor = OLDEST.1)]
pub struct GitTooOld(String);

/// Its version, or `None` if there is no git.
pub fn check() -> Result<Option<String>, GitTooOld> {
    let Ok(answer) = Command::new("git").arg("--version").output() else { return Ok(None) };
    judge(&String::from_utf8_lossy(&answer.stdout))
}

fn judge(answer: &str) -> Result<Option<String>, GitTooOld> {
    let Some(version) = answer.split_whitespace().nth(2) else { return Ok(None) };
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(found) if found < OLDEST => Err(GitTooOld(version.into())),
        _ => Ok(Some(version.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_number() {
        assert_eq!(judge("git version 2.9.5\n"), Err(GitTooOld("2.9.5".into())));
        assert_eq!(judge("git version 2.39.3 (Apple Git-146)\n"), Ok(Some("2.39.3".into())));
        assert_eq!(judge("git version 3.0.0.rc1\n"), Ok(Some("3.0.0.rc1".into())));
    }
}
