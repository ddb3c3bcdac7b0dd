//! The rule that keeps a backlog's goal away from what its worktree shares with the user and with other goals.

use super::{Attempt, Breach, Intent};
use crate::formats::shell::SharedRef;
use crate::model::Rule;

/// `target` is the branch that the goal is to land on.
pub(super) fn breach(attempt: Attempt, target: &str) -> Option<Breach> {
    let Intent::Run { command, shared_refs, .. } = attempt.intent else { return None };
    let (summary, advice) = if shared_refs.contains(&SharedRef::Stash) {
        let advice = "The stash is shared with the user and with other goals, so leave it alone. To try the code \
                      without your change, save `git diff` to a file and use `git apply -R`.";
        ("would use the stash, which all worktrees share".to_owned(), advice.to_owned())
    } else if shared_refs.contains(&SharedRef::Branch(target.into())) {
        let advice = format!("Only crew moves {target}, once your work is proved. Leave your work in this worktree.");
        (format!("would check out or move {target}"), advice)
    } else {
        return None;
    };
    Some(Breach {
        rule: Rule::GoalsKeepApart,
        scope: command.clone(),
        agent: attempt.agent.id.clone(),
        summary,
        detail: String::new(),
        advice,
        concerns_crew: true,
    })
}
