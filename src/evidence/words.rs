//! The sentences that the views, the report and the agents are given about evidence. Nothing reads them back.

use std::fmt::{Display, Formatter, Result};

use super::{
    BlindSpot, CheckRun, Contradiction, Flag, Goal, OwnEdit, Shortfall, Stale, Standing, Unbacked, Unproved, Unseen,
    Verdict, WeighedTeam,
};
use crate::base::text::one_line;
use crate::formats::report::{Origin, Outcome};
use crate::model::CallStatus;

impl Standing {
    pub fn word(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Seen => "seen",
            Self::Proving => "proving…",
            Self::Proved => "proved",
            Self::Accepted => "doubt accepted",
            Self::Doubtful => "doubtful",
            Self::Refuted => "refuted",
        }
    }
}

impl Flag<'_> {
    /// Its name in a row. [`Display`] gives the reason.
    pub fn word(self) -> &'static str {
        match self {
            Self::UnmetCriterion(_) => "unmet criterion",
            Self::NotIndependent(_) => "not independent",
            Self::PerhapsNotIndependent(_) => "perhaps not independent",
            Self::NotProved(_) => "not proved",
            _ => self.key(),
        }
    }
}

impl Display for Flag<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::Refuted(proof) | Self::Doubtful(proof) => {
                let deciding = proof.findings.iter().filter(|finding| finding.kind.outcome() == proof.outcome);
                out.write_str(&deciding.map(ToString::to_string).collect::<Vec<_>>().join("; "))
            }
            Self::UnmetCriterion(text) | Self::Incomplete(text) => out.write_str(text),
            Self::Contradicted(why) => why.fmt(out),
            Self::NotIndependent(why) => why.fmt(out),
            Self::PerhapsNotIndependent(why) => why.fmt(out),
            Self::Unbacked(why) => why.fmt(out),
            Self::Stale(why) => why.fmt(out),
            Self::Unknown(why) => why.fmt(out),
            Self::NotProved(why) => why.fmt(out),
        }
    }
}

impl Display for Unseen {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        out.write_str(match self {
            Self::NoAuthor => "its author is not known",
            Self::SumsUpReviews => "it sums up the judges' reviews",
            Self::NoCheckNamed => "the report names no check",
            Self::RoundTooLong => "the round was too long to keep all of its commands",
            Self::CheckInBackground => "a check ran in the background, so its outcome was not seen",
            Self::OverlappingCommands => "the code changed while its author and another agent both ran commands",
            Self::MissedChange => "crew may have missed a change",
            Self::NoWorkingTree => "crew was not following a git working tree",
        })
    }
}

impl Display for Contradiction {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::OwnWords(words) => out.write_str(words),
            Self::SavedAsPass { author } => write!(out, "{author}'s own reply was no pass"),
            Self::RefusedReport(reason) => write!(out, "auto mode refused this report: {reason}"),
            Self::OtherChecker => out.write_str("another checker failed it during this check"),
        }
    }
}

impl Display for OwnEdit {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        write!(out, "{} edited {}", self.author, self.file)
    }
}

impl Display for Unbacked {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::NothingRan => out.write_str("it names no check, and no command ran in this round"),
            Self::NeverRan(check) => write!(out, "`{check}` never ran in this round"),
            Self::Refused(check) => write!(out, "auto mode refused `{check}`, so it never ran"),
            Self::InBackground(check) => write!(out, "`{check}` ran in the background, so its result was not seen"),
            Self::Hidden(check) => write!(out, "the status and the output of `{check}` were both hidden"),
            Self::Failed(check) | Self::OtherCheckFailed(check) => write!(out, "`{check}` failed"),
            Self::UnseenFolder(folder) => {
                write!(out, "its check ran in {}, where crew can't see the code", folder.display())
            }
            Self::NoScreenshot => out.write_str("it is UI work, and this round took no screenshot"),
            Self::SameScreenshot => out.write_str("its screenshot is the same as the one from before the work"),
        }
    }
}

impl Display for Stale {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::ChangedDuringCheck { file } => write!(out, "{file} changed during the check"),
            Self::ChangedAfterCheck { file } => write!(out, "{file} changed after the check"),
            Self::CheckedElsewhere { tree, file } => {
                write!(out, "it was checked in {tree}, where {file} was not as it is in the project")
            }
            Self::NeverMerged { file } => write!(out, "{file} never reached the project"),
            Self::LeftOutOfCommit { file } => write!(out, "a later commit leaves out {file}"),
            Self::Uncovered { files, has_more } => {
                let more = if *has_more { " and more" } else { "" };
                write!(out, "{}{more} changed after the check, and no pass covers that", files.join(", "))
            }
        }
    }
}

impl Display for BlindSpot {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::LostEvents => out.write_str("the run's record is incomplete"),
            Self::LostSight { root, fault } => {
                write!(out, "crew can't tell what has changed in {}: {fault}", root.display())
            }
            Self::Bug => out.write_str("a bug in crew kept it from weighing the evidence"),
        }
    }
}

impl Display for Unproved<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        out.write_str(match self {
            Self::NotRun => "crew has not run its check",
            Self::Declined => "you declined to have its check run",
            Self::Running => "its proof is running",
            Self::CouldNotBeMade(proof) => return out.write_str(&proof.reason()),
            Self::CodeChanged => "the code has changed since its proof",
            Self::CheckChanged => "the check has changed since its proof",
        })
    }
}

impl CheckRun {
    /// How it ended, by the transcript.
    pub fn status(&self) -> String {
        match self.ran.as_ref().map(|(_, result)| result.status) {
            None => "never ran in this round".into(),
            Some(CallStatus::Ok) if self.status_hidden => "ran, but a pipe or a later command hides its status".into(),
            Some(CallStatus::Ok) => "exit 0".into(),
            Some(CallStatus::Exit(code)) => format!("exit {code}"),
            Some(CallStatus::Background) => "ran in the background".into(),
            Some(CallStatus::Refused) => "was refused by auto mode".into(),
            Some(CallStatus::Failed) => "was refused or cut off".into(),
        }
    }
}

impl Verdict {
    /// Its outcome in a table. A pass that something speaks against never reads like a clean one.
    pub fn label(&self) -> String {
        self.outcome_in_words().to_uppercase() + if self.flags().next().is_none() { "" } else { "?" }
    }

    pub fn outcome_in_words(&self) -> &'static str {
        if self.is_in_progress() { "in progress" } else { self.outcome().word() }
    }

    /// Each reason not to take it at its word.
    pub fn reservations(&self) -> Vec<String> {
        let flags = self.flags().map(|flag| format!("{}: {flag}", flag.word()));
        let hidden =
            self.checks.iter().filter(|run| run.status_hidden).map(|run| format!("`{}` {}", run.command, run.status()));
        self.claim.doubt.clone().into_iter().chain(flags).chain(hidden).collect()
    }

    /// What there is to say of it in a line.
    pub fn remark(&self) -> String {
        let (mut reservations, (met, criteria)) = (self.reservations(), self.criteria_met());
        if !reservations.is_empty() {
            let was_proved = self.standing_when_given() == Standing::Proved && !self.holds();
            reservations.extend(was_proved.then(|| "it was proved when it was given".into()));
            return reservations.join("; ");
        }
        if self.outcome() != Outcome::Pass {
            let failure = self.claim.failures.first().map(|failure| failure.text.clone());
            let count = (criteria > 0).then(|| format!("{met} of {criteria} criteria met"));
            return count.or(failure).or(self.claim.qualifier.clone()).unwrap_or_default();
        }
        let proof = match (self.standing(), self.lack_of_proof()) {
            (_, Some(Unproved::NotRun)) => None,
            (_, Some(Unproved::CodeChanged)) => Some("proved before later changes"),
            (Standing::Claimed | Standing::Seen, _) => Some("not proved"),
            (standing, _) => Some(standing.word()),
        };
        let held = |holds: Option<bool>, word| (holds == Some(true)).then_some(word);
        let parts = [
            self.claim.qualifier.as_deref(),
            held(self.independent.holds(), "independent"),
            held(self.backed.holds(), "checks seen"),
            held(self.fresh.holds(), "fresh"),
            proof,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Goal {
    /// A line for each subject that falls short.
    pub fn shortfalls(&self) -> Vec<String> {
        let line = |subject: &str| {
            Some(match self.shortfall(subject)? {
                Shortfall::NoVerdict => format!("{subject} has no verdict"),
                Shortfall::InProgress => format!("{subject} is in progress"),
                Shortfall::EndsIn(outcome) => format!("{subject} ends in {}", outcome.word()),
                Shortfall::Flagged(flag) => format!("{subject} passed, but {}: {flag}", flag.word()),
            })
        };
        self.subjects().into_iter().filter_map(line).collect()
    }
}

impl WeighedTeam {
    /// Whoever gave a verdict, as people know them.
    pub fn author_of_verdict<'a>(&'a self, verdict: &'a Verdict) -> Option<&'a str> {
        let own = (verdict.claim.origin == Origin::Crew).then_some("crew");
        verdict.by.as_ref().map(|by| self.label_of(by.as_str())).or(own)
    }

    /// Where each subject of the latest goal stands.
    pub fn verdicts_in_brief(&self) -> Option<String> {
        let goal = self.evidence().current().filter(|goal| !goal.verdicts.is_empty())?;
        let stands = goal.subjects().into_iter().map(|subject| {
            let outcome = goal.latest(subject).map_or("unchecked".into(), |verdict| {
                let flags: String = verdict.flags().map(|flag| format!(" ({})", flag.word())).collect();
                let is_proved = verdict.holds() && verdict.standing() == Standing::Proved;
                verdict.outcome_in_words().to_uppercase() + if is_proved { " (proved)" } else { &flags }
            });
            format!("{} {outcome}", one_line(subject))
        });
        Some(stands.collect::<Vec<_>>().join(", "))
    }
}
