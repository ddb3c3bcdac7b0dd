//! What the backlog writes for a lead, and into a commit.

use super::goal::{BacklogGoal, Candidate, CandidateVerdict, LeadErrand, in_plain_words, name_files};
use crate::base::text::{bullets, clip, clip_words, mask_secrets, one_line, plural, quoted, visible};
use crate::model::{Proof, ProofFinding};

/// In bytes.
const LONGEST_MESSAGE: usize = 60_000;
const LONGEST_SUMMARY: usize = 2_000;
const LONGEST_SUBJECT: usize = 72;

/// The first prompt of a run, if it has one.
pub fn prompt(goal: &BacklogGoal, resumes: bool) -> Option<String> {
    Some(match (goal.lead.errand.as_ref()?, resumes) {
        (LeadErrand::Visit, _) => return None,
        (LeadErrand::TheGoal, false) => goal.text.clone(),
        (LeadErrand::TheGoal, true) => "Your run was interrupted. Carry on with the goal from where you were.".into(),
        (LeadErrand::Message(message), false) => format!("{}\n\n{message}", goal.text),
        (LeadErrand::Message(message), true) => message.clone(),
    })
}

/// Added to the lead's system prompt.
pub fn circumstances(goal: &BacklogGoal, check: &str) -> String {
    let mut text = format!(
        "This is one goal of a backlog, and the user is away: decide what you reasonably can, and ask only what you \
         must. You are in a git worktree of your own, made from the branch {}. Work only here, and give any server the \
         port in $CREW_PORT. Don't commit, merge, stash, switch branch or push: when your turn ends, crew makes one commit \
         of all that has changed here. End with a few lines for its message, on what you changed and why.",
        goal.target
    );
    if !check.is_empty() {
        text += &format!(
            " That commit lands only if `{check}` passes, the existing tests still pass as they were, and a test fails \
             without your change or with a fault in it."
        );
    }
    text
}

/// Why the work comes back, with what the lead needs to mend it.
pub fn for_lead(candidate: &Candidate, target: &str) -> String {
    let moved = format!("Your worktree now has your work on top of the latest {target}.");
    match &candidate.verdict {
        CandidateVerdict::Conflicted { files, details } => format!(
            "Your work has a conflict with what has reached {target} meanwhile, in {}. {moved}{}\nResolve each conflict \
             so that both changes do what they were meant to, remove the conflict markers, and run the tests. No git \
             command is needed.",
            name_files(files),
            quoted("What git said", details)
        ),
        CandidateVerdict::Refuted { reason, output } => format!(
            "crew tried to land your work, and it is refuted: {reason}. {moved}{}\nMend the cause, without weakening a \
             test or the check.",
            quoted("The end of the output", output)
        ),
        CandidateVerdict::Doubtful { doubts, output, .. } => format!(
            "I am sending this back. crew ran the check, and doubts your work:\n{}{}\n{moved} Mend that.",
            bullets(doubts),
            quoted("The end of the output", output)
        ),
        _ => format!("Your worktree has no change that {target} lacks. Carry on with the goal."),
    }
}

pub fn with_note(message: Option<String>, note: &str) -> Option<String> {
    match message {
        Some(message) if !note.is_empty() => Some(clip(&format!("{message}\n\n{note}"), LONGEST_MESSAGE)),
        None if !note.is_empty() => Some(note.into()),
        message => message,
    }
}

/// What is wrong with a candidate, in a line.
pub fn fault(candidate: &Candidate) -> Option<String> {
    Some(match &candidate.verdict {
        CandidateVerdict::Proved { .. } | CandidateVerdict::Unchecked => return None,
        CandidateVerdict::Empty => "nothing has changed".into(),
        CandidateVerdict::Conflicted { files, .. } => format!("a conflict in {}", name_files(files)),
        CandidateVerdict::Refuted { reason, .. } => format!("refuted: {reason}"),
        CandidateVerdict::Doubtful { doubts, .. } => {
            format!("doubtful: {}", Vec::from_iter(doubts.iter().map(ToString::to_string)).join("; "))
        }
        CandidateVerdict::Unknown { reason } => format!("unknown: {reason}"),
    })
}

pub fn out_of_rounds(candidate: &Candidate, rounds: u32) -> String {
    format!("{}, after {}", fault(candidate).unwrap_or_default(), plural(rounds as usize, "fix round"))
}

pub fn nothing_changed(goal: &BacklogGoal) -> String {
    let said = goal.lead.summary.iter().map(|summary| format!(". The lead said: {}", clip_words(summary, 300)));
    format!("it changes nothing on {}{}", goal.target, said.collect::<String>())
}

/// The goal's first line, cut between words.
pub fn subject(text: &str) -> String {
    let line = one_line(in_plain_words(text).lines().next().unwrap_or_default());
    if line.chars().count() <= LONGEST_SUBJECT {
        return line;
    }
    let start: String = line.chars().take(LONGEST_SUBJECT - 1).collect();
    format!("{}…", start.rsplit_once(' ').map_or(start.as_str(), |(words, _)| words))
}

pub fn commit_message(goal: &BacklogGoal, proof: &Proof, parent: &str) -> String {
    let (subject, asked) = (subject(&goal.text), in_plain_words(&goal.text));
    let mut parts = vec![subject.clone(), asked.strip_prefix(&subject).unwrap_or(asked).trim().to_owned()];
    if let Some(summary) = &goal.lead.summary {
        parts.push(quoted("In the agent's words", &clip(summary, LONGEST_SUMMARY)).trim().into());
    }
    let accepted = Vec::from_iter(proof.findings.iter().filter(|finding| is_among(finding, &goal.accepted)).cloned());
    parts.push(trials(if accepted.is_empty() { "Proved" } else { "Checked" }, proof, parent));
    if !goal.accepted.is_empty() {
        parts.push(format!("The committer accepted these doubts:\n{}", bullets(&goal.accepted)));
    }
    parts.push(format!("Crew-Goal: {}", goal.id));
    as_message(parts)
}

pub fn revert_message(goal: &BacklogGoal, commit: &str, check: &str) -> String {
    as_message(vec![
        format!("Revert \"{}\"", subject(&goal.text)),
        format!("This reverts commit {commit}."),
        format!("`{}` passes without it.", one_line(check)),
    ])
}

/// A doubt's words can hold counts that change with the target, so they are not compared.
pub fn is_among(doubt: &ProofFinding, accepted: &[ProofFinding]) -> bool {
    accepted.iter().any(|known| known.kind == doubt.kind && known.files == doubt.files && known.tests == doubt.tests)
}

fn trials(verb: &str, proof: &Proof, parent: &str) -> String {
    let parent = parent.get(..12).unwrap_or(parent);
    let told = proof.summary().into_iter().filter(|line| line.mark != crate::model::ProofMark::Doubt);
    let lines: Vec<String> = told.map(|line| line.text).collect();
    format!("{verb} by crew with `{}` against {parent}:\n{}", one_line(&proof.command), bullets(&lines))
}

fn as_message(mut parts: Vec<String>) -> String {
    parts.retain(|part| !part.is_empty());
    format!("{}\n", mask_secrets(&visible(&parts.join("\n\n"))))
}

pub fn paused_at_reserve(until: crate::model::Time) -> String {
    let until = until.with_timezone(&chrono::Local).format("%a %H:%M");
    format!("the rest of the plan's limit is left for you, so work is paused until {until}")
}
