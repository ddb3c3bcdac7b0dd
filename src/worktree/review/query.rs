//! Works out what the Changes view asks for, the quickest part first.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::comments::lines_now;
use super::{Colours, Contents, FileDiff, Lister, Listing, Scope, colours};
use crate::evidence::WeighedTeam;

#[derive(Debug, Clone, PartialEq)]
pub struct ReviewQuery {
    pub scope: Scope,
    /// The file that is selected, once there is a list.
    pub path: Option<PathBuf>,
}

#[derive(Debug)]
pub enum ReviewAnswer {
    Listing(Listing),
    /// With where the first and last line of each comment on the file are now.
    Diff {
        diff: Arc<FileDiff>,
        comment_lines: HashMap<String, (u32, u32)>,
    },
    Colours(Arc<FileDiff>, Colours),
}

/// Remembers its last answer, and gives again only the parts that may have changed.
#[derive(Debug, Default)]
pub struct Reviewer {
    lister: Lister,
    listed: Option<(WeighedTeam, Scope)>,
    coloured: Option<Arc<FileDiff>>,
}

/// Whether two states of a team have the same to review.
pub fn is_same_to_review(one: &WeighedTeam, other: &WeighedTeam) -> bool {
    one.changes.is_same(&other.changes) && one.remarks.is_same(&other.remarks)
}

impl Reviewer {
    /// The slow parts are given up once `is_wanted` says no.
    pub fn answer(
        &mut self,
        team: &WeighedTeam,
        contents: &dyn Contents,
        query: &ReviewQuery,
        is_wanted: &dyn Fn() -> bool,
        mut tell: impl FnMut(ReviewAnswer),
    ) {
        let diff = query.path.as_ref().and_then(|path| FileDiff::of(team, contents, path, &query.scope)).map(Arc::new);
        if let Some(diff) = diff.clone() {
            let comments = team.remarks.comments().filter(|(_, comment)| comment.path == diff.path);
            let comment_lines =
                comments.filter_map(|(id, comment)| Some((id.into(), lines_now(team, contents, comment)?))).collect();
            tell(ReviewAnswer::Diff { diff, comment_lines });
        }
        if self.listed.as_ref().is_none_or(|(listed, scope)| !is_same_to_review(listed, team) || *scope != query.scope)
        {
            tell(ReviewAnswer::Listing(self.lister.list(team, contents, &query.scope)));
            self.listed = Some((team.clone(), query.scope.clone()));
        }
        if diff == self.coloured {
            return;
        }
        self.coloured = None;
        if let Some(diff) = diff
            && let Some(colours) = colours(&diff, is_wanted)
        {
            self.coloured = Some(diff.clone());
            tell(ReviewAnswer::Colours(diff, colours));
        }
    }
}
