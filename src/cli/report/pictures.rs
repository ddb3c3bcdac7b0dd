//! The screenshots in a report. They are links to local files, which `gh pr create --attach` uploads and rewrites.

use std::fs;
use std::path::{Path, PathBuf};

use crate::evidence::{Goal, Picture};
use crate::run::journal::Run;

pub struct Gallery<'a> {
    pub run: &'a Run,
    pub project: Option<&'a PathBuf>,
    /// The folder that crew was started in.
    pub here: &'a Path,
}

impl Gallery<'_> {
    pub fn table(&self, goal: &Goal, subject: &str) -> String {
        let pictures = self.of(goal, subject);
        if pictures.is_empty() {
            return String::new();
        }
        let headings: Vec<&str> = pictures.iter().map(|(heading, _)| *heading).collect();
        let images: Vec<String> = pictures.iter().map(|(heading, path)| image(heading, path)).collect();
        format!("| {} |\n{}|\n| {} |", headings.join(" | "), "|---".repeat(images.len()), images.join(" | "))
    }

    /// The files that `body` links to.
    pub fn shown_in(&self, body: &str, goals: &[Goal]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for goal in goals {
            for (heading, path) in goal.subjects().into_iter().flat_map(|subject| self.of(goal, subject)) {
                // gh refuses a file that is attached twice.
                if body.contains(&image(heading, &path)) && !paths.contains(&path) {
                    paths.push(path);
                }
            }
        }
        paths
    }

    /// The first picture from before the work, and the one that the latest verdict was given on.
    fn of(&self, goal: &Goal, subject: &str) -> Vec<(&'static str, PathBuf)> {
        let before = goal.pictures.iter().find(|picture| picture.before && picture.task == subject);
        let after = goal.latest(subject).and_then(|verdict| verdict.picture.as_ref());
        let both = [("Before", before), ("As checked", after)];
        both.into_iter().filter_map(|(heading, picture)| Some((heading, self.file(picture?)?))).collect()
    }

    /// The project's own file if that is still the same picture, since its path says nothing of the user's machine.
    fn file(&self, picture: &Picture) -> Option<PathBuf> {
        // A journal can name any path, and only the run's own copies may be uploaded.
        let copy = self.run.pictures().join(picture.copy.file_name()?);
        let kept = fs::read(&copy).ok()?;
        let name = format!(".team/qa/{}{}.png", picture.task, if picture.before { "-before" } else { "" });
        let is_same = self.project.is_some_and(|project| project == self.here)
            && fs::read(self.here.join(&name)).is_ok_and(|bytes| bytes == kept);
        Some(if is_same { name.into() } else { copy })
    }
}

fn image(heading: &str, path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character)) {
        return format!("![{heading}]({path})");
    }
    let escape = |character: char| match character {
        '\\' | '<' | '>' | '|' | '&' => format!("\\{character}"),
        _ if character.is_control() => format!("%{:02X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("![{heading}](<{}>)", path.chars().map(escape).collect::<String>())
}
