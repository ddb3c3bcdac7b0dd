//! What a report file is about, and who really gave its verdicts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SPRINT_QA;
use super::WeighedTeam;
use super::histories::VerdictSource;
use super::sources::Content;
use super::timeline::writer_of;
use crate::formats::report::{self, Claim, Outcome};
use crate::model::{Agent, Entry, Time};

pub struct ReportFiles<'a> {
    team: &'a WeighedTeam,
    /// How many documents' paths end in this, less their extension.
    endings: HashMap<PathBuf, usize>,
    /// How many of a sprint's files each folder has.
    sprint_files: HashMap<Option<&'a Path>, usize>,
}

impl<'a> ReportFiles<'a> {
    pub fn of(team: &'a WeighedTeam) -> Self {
        let mut files = Self { team, endings: HashMap::new(), sprint_files: HashMap::new() };
        for (path, versions) in &team.sources.documents {
            endings(path).for_each(|ending| *files.endings.entry(ending).or_default() += 1);
            if versions.values().any(|version| matches!(version.content, Content::Sprint(_))) {
                *files.sprint_files.entry(path.parent()).or_default() += 1;
            }
        }
        files
    }

    /// Whether a `qa-report.md` has other sprint files beside it, for it is a common name.
    pub fn is_in_sprint(&self, path: &Path) -> bool {
        self.sprint_files.get(&path.parent()) > Some(&1)
    }

    /// As much of a report's path as tells it from every other, or one file's pass would hide another's failure.
    pub fn subject(&self, path: &Path) -> String {
        let unique = endings(path).find(|ending| self.endings.get(ending) == Some(&1));
        unique.unwrap_or_else(|| path.into()).to_string_lossy().into_owned()
    }

    /// A claim in a file as told by the file's writer, or by the checker whose reply the lead only saved there.
    pub fn telling(&self, at: Time, path: &'a Path, subject: String, claim: &Arc<Claim>) -> VerdictSource<'a> {
        let writer = writer_of(self.team, path, at);
        let mut telling = VerdictSource { file: Some(path), ..VerdictSource::new(at, subject, writer, claim) };
        // crew itself saves the reply of a sprint's QA.
        let is_saved_by_crew = |author: &Agent| writer.is_none() && author.role() == Some("crew:qa");
        if writer.map_or(telling.subject == SPRINT_QA, |writer| writer.id.is_lead())
            && let Some((said_at, author, reply)) = self.reply_saved_as(&telling)
            && (writer.is_some() || is_saved_by_crew(author))
        {
            (telling.at, telling.by) = (said_at, Some(author));
            // The lead may reword a sprint's QA report, but not into a pass.
            let is_failure = |said: &Claim| matches!(said.outcome, Outcome::Fail | Outcome::Blocked);
            let is_reworded = claim.outcome == Outcome::Pass && !reply.contains(claim.text.trim());
            if is_reworded && report::read_file(reply).iter().any(is_failure) {
                telling.was_no_pass_by = Some(author);
            }
        }
        telling
    }

    fn reply_saved_as(&self, saved: &VerdictSource) -> Option<(Time, &'a Agent, &'a str)> {
        let replies = self.team.agents().filter(|agent| !agent.id.is_lead()).filter_map(|agent| {
            let (at, said) = agent.activity.entries().rev().find_map(|(at, entry)| match entry {
                Entry::Said(text) if at <= saved.at => Some((at, text.as_str())),
                _ => None,
            })?;
            let is_sprints_qa = saved.subject == SPRINT_QA && agent.short_role() == Some("qa");
            (is_sprints_qa || said.contains(saved.claim.text.trim())).then_some((at, agent, said))
        });
        replies.max_by_key(|(at, ..)| *at)
    }
}

/// `report`, `api/report` and so on, for `/shop/api/report.md`.
fn endings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let parts: Vec<_> = path.iter().collect();
    (0..parts.len()).rev().map(move |start| parts[start..].iter().collect::<PathBuf>().with_extension(""))
}
