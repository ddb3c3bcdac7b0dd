//! What the user needs to know, beside a request itself, to decide it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::text::{clip_words, first_few, one_line};
use crate::formats::brief::Brief;
use crate::model::{Ask, CallStatus, Detail, DroppedCommit, Entry, Form, Request, SnagKind, Team, Usd, Warning};

const FILES_NAMED: usize = 8;
const LONGEST_SAYING: usize = 400;

/// It is all in words, so a screen that doesn't have the team can show it too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// The name of the agent that asks.
    pub name: String,
    pub purpose: Option<String>,
    /// The last that the agent said in this turn, if it asks to make a call.
    pub said: Option<String>,
    /// Where the call would run, unless that is the project.
    pub elsewhere: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// What the agent has spent since it got stuck.
    pub wasted: Option<Usd>,
}

impl Team {
    /// `brief` is the one that the asking agent works from.
    pub fn background_with(&self, request: &Request, brief: Option<&Brief>) -> Background {
        let mut background = Background { name: one_line(self.label_of(request.agent.as_str())), ..Default::default() };
        let detail = request.ask.call_detail();
        if let Some(agent) = self.agent(&request.agent) {
            let brief = brief.map(|brief| format!("{} {}", brief.id, brief.title));
            background.purpose = brief.as_deref().or(self.purpose(agent)).map(one_line);
            let said = agent.words_since(agent.turns.last_ending()).filter(|_| detail.is_some());
            background.said = said.map(|said| clip_words(said, LONGEST_SAYING));
        }
        if let Some(detail) = detail {
            background.elsewhere = detail.folder.clone().filter(|folder| Some(folder) != self.project());
            background.warnings = self.warnings(request, detail);
        }
        if let Ask::Stuck(snag) = &request.ask
            && snag.kind != SnagKind::Standstill
        {
            let own = self.usage.responses_since(snag.since).filter(|(_, agent, _)| **agent == request.agent);
            background.wasted = Some(own.map(|(.., spend)| spend.cost).sum());
        }
        background
    }

    fn warnings(&self, request: &Request, detail: &Detail) -> Vec<String> {
        let mut warnings: Vec<String> = detail.warnings.iter().map(|warning| self.warning_in_words(warning)).collect();
        warnings.extend(self.auto_modes_refusal(request));
        if detail.form == Form::Clipped && matches!(request.ask, Ask::Permission { .. }) {
            warnings
                .push("This is too large to show whole, so crew won't approve it. Deny it, or hand it over.".into());
        }
        warnings
    }

    fn warning_in_words(&self, warning: &Warning) -> String {
        let list = |files: &[PathBuf], describe: &dyn Fn(&PathBuf) -> String| {
            let named: Vec<String> = files.iter().take(FILES_NAMED).map(describe).collect();
            let more = files.len().saturating_sub(FILES_NAMED);
            named.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
        };
        match warning {
            Warning::Discards(files) => {
                let whose = |file: &PathBuf| format!("{} ({})", self.show_path(file), self.owners_of(file).join(", "));
                format!("It discards uncommitted work in {}.", list(files, &whose))
            }
            Warning::DiscardsIgnored(files) => {
                format!(
                    "It discards ignored files, of which git has no copy: {}.",
                    list(files, &|file| self.show_path(file))
                )
            }
            Warning::DropsCommits(commits) => {
                format!("It discards commits that are on no other branch: {}.", DroppedCommit::list(commits))
            }
            Warning::DropsStash(entries) => {
                format!("It discards stashed work: {}.", one_line(&first_few(entries, FILES_NAMED, "; ")))
            }
            Warning::DeletesHistory(folder) => {
                format!("It deletes {}, with all of the history that was not pushed.", self.show_path(folder))
            }
            Warning::Unforeseen => "It may discard uncommitted work, and git could not say which.".into(),
            Warning::DeletesOutside(paths) => {
                format!("It deletes outside the project: {}.", list(paths, &|path| path.display().to_string()))
            }
            Warning::ForcesPush => "It forces a push, which can overwrite others' commits.".into(),
            Warning::LeavesSandbox => "It runs outside the sandbox.".into(),
            Warning::RunsDownload => "It runs what it downloads.".into(),
        }
    }

    /// Only the bridge tells of the refusal that comes as a request. Without it, those just before are a hint.
    fn auto_modes_refusal(&self, request: &Request) -> Option<String> {
        if let Some(reason) = self.flag_on(request.call.as_ref()?) {
            return Some(format!("Auto mode refused it: {}", one_line(reason)));
        }
        let results = self.agent(&request.agent)?.activity.entries().rev().filter_map(|(_, entry)| match entry {
            Entry::Call(call) => call.result.as_ref(),
            _ => None,
        });
        let refused = results.take_while(|result| result.status == CallStatus::Refused).count();
        (refused >= 2)
            .then(|| format!("Auto mode refused the {refused} calls before it, and asks you when it refuses again."))
    }
}
