//! Finds a comment's lines in a file that has changed since, and puts comments into words for their agents.

use similar::DiffTag;

use super::Contents;
use super::history::FileContent;
use super::weave::diff;
use crate::base::text::clip;
use crate::model::{AgentId, Comment, Team};
use crate::policy::supervisor::LONGEST_MESSAGE;

const LINES_QUOTED: usize = 12;

/// A message with some of the comments for one agent.
#[derive(Debug, Clone, PartialEq)]
pub struct CommentBatch {
    pub to: AgentId,
    pub text: String,
    /// The comments' ids.
    pub comments: Vec<String>,
}

/// Where a comment's first and last line are now. A line that was rewritten gives way to what took its place.
pub fn lines_now(team: &Team, contents: &dyn Contents, comment: &Comment) -> Option<(u32, u32)> {
    let (first, last) = comment.lines?;
    let now =
        team.changes.file(&comment.path).and_then(|history| history.version()).filter(|now| **now != comment.version);
    let get = |version| FileContent::get(contents, &comment.path, version).ok().flatten();
    let Some((then, now)) = now.and_then(|now| get(&comment.version).zip(get(now))) else { return Some((first, last)) };
    let changes = diff(&then.lines(), &now.lines());
    let follow = |line: u32| {
        let index = line.saturating_sub(1) as usize;
        let Some(change) = changes.iter().find(|change| change.old_range().contains(&index)) else {
            return now.lines().len() as u32;
        };
        let (old, new) = (change.old_range(), change.new_range());
        let offset = if change.tag() == DiffTag::Delete { 0 } else { (index - old.start).min(new.len() - 1) };
        (new.start + offset + 1) as u32
    };
    Some((follow(first), follow(last)))
}

/// Each comment goes to the agent that wrote its code, or to the lead if that `is_gone` or is not known.
pub fn letters(team: &Team, contents: &dyn Contents, is_gone: impl Fn(&AgentId) -> bool) -> Vec<CommentBatch> {
    let mut comments: Vec<_> = team.remarks.comments().collect();
    comments.sort_by_key(|(_, comment)| (&comment.path, comment.lines));
    let mut letters: Vec<CommentBatch> = Vec::new();
    for (id, comment) in comments {
        let to = comment.author.clone().filter(|author| !is_gone(author)).unwrap_or_else(AgentId::lead);
        let entry = entry(team, contents, comment, &to);
        let has_room =
            |letter: &CommentBatch| letter.to == to && letter.text.len() + entry.len() + 10 < LONGEST_MESSAGE;
        let nth = letters.iter().position(has_room).unwrap_or(letters.len());
        if nth == letters.len() {
            let text = "I have reviewed the changes. Please see to each of these comments:".into();
            letters.push(CommentBatch { to, text, comments: Vec::new() });
        }
        let letter = &mut letters[nth];
        letter.comments.push(id.into());
        letter.text += &format!("\n\n{}. {entry}", letter.comments.len());
    }
    letters
}

fn entry(team: &Team, contents: &dyn Contents, comment: &Comment, to: &AgentId) -> String {
    let mut place = team.show_path(&comment.path);
    match lines_now(team, contents, comment) {
        Some((first, last)) if first < last => place += &format!(":{first}-{last}"),
        Some((line, _)) => place += &format!(":{line}"),
        None => {}
    }
    if let Some(author) = comment.author.as_ref().filter(|author| *author != to) {
        place += &format!(" (written by {}, which is gone)", team.label_of(author.as_str()));
    }
    let mut quote: String = comment.quote.iter().take(LINES_QUOTED).map(|line| format!("\n> {line}")).collect();
    if comment.quote.len() > LINES_QUOTED {
        quote += &format!("\n> and {} more lines", comment.quote.len() - LINES_QUOTED);
    }
    format!("{place}{}\n{}", clip(&quote, 1_500), comment.text)
}
