//! Weighs all that a report states about one subject. A failure needs only to be stated; a pass must also go
//! uncontradicted.

use super::details::Details;
use super::labels::Rank;
use super::outline::Statement;
use super::phrase::Phrase;
use super::{Counts, Outcome};

pub struct Conclusion {
    pub outcome: Outcome,
    pub qualifier: Option<String>,
    pub doubt: Option<String>,
}

impl Conclusion {
    fn plain(outcome: Outcome) -> Self {
        Self { outcome, qualifier: None, doubt: None }
    }

    pub fn unknown(cause: impl Into<String>) -> Self {
        Self { doubt: Some(cause.into()), ..Self::plain(Outcome::Unknown) }
    }

    fn conflict(one: &Statement, other: &Statement) -> Self {
        Self::unknown(format!("the report says both \"{}\" and \"{}\"", one.excerpt, other.excerpt))
    }
}

/// Whether a reply is a report at all. Anyone may write "Status: passed", and an instruction may quote a template.
pub fn amounts_to_report(statements: &[&Statement], details: &Details) -> bool {
    let has_findings = details.criteria.iter().any(|criterion| criterion.met == Some(true));
    // "T1: PASS if it holds", "T1: FAIL otherwise".
    let offers_choice =
        statements.iter().filter(|found| matches!(found.phrase, Phrase::Hedged | Phrase::Choice)).count() > 1;
    statements.iter().any(|found| match (found.rank, &found.phrase) {
        (Rank::Remark | Rank::Part, _) | (_, Phrase::Choice) => false,
        (Rank::Status, _) => found.in_report,
        (_, Phrase::Unreadable) => found.in_report && has_findings,
        (_, Phrase::Hedged) => has_findings || !offers_choice,
        (_, Phrase::Definite { .. }) => true,
    })
}

pub fn last_round(statements: &[&Statement]) -> Option<u32> {
    statements.iter().filter_map(|found| found.round).max()
}

pub fn weigh(statements: &[&Statement], details: &Details) -> Conclusion {
    let last_round = last_round(statements);
    let current: Vec<_> =
        statements.iter().copied().filter(|found| found.round.is_none() || found.round == last_round).collect();
    let Some(top) = weightiest(&current) else { return by_counts(&current, details) };

    // Counts can't be told apart by round, so they say nothing about the last of several.
    let failed = details.tallies.summary().filter(|_| last_round <= Some(1)).map_or(0, |counts| counts.failed);
    let unknown = |cause: &str| Conclusion::unknown(format!("{cause}: \"{}\"", top.excerpt));
    let outcome = match top.phrase {
        // `STATUS: partial` is about the agent, and the counts about the work.
        _ if top.rank == Rank::Status && failed > 0 && top.phrase.outcome() != Outcome::Pass => {
            return Conclusion::plain(Outcome::Fail);
        }
        Phrase::Hedged => return unknown("the verdict is hedged"),
        Phrase::Choice => return unknown("the verdict names several outcomes"),
        Phrase::Unreadable => return unknown("the verdict isn't a plain pass or fail"),
        Phrase::Definite { outcome, .. } => outcome,
    };
    if let Some(other) = current.iter().find(|other| contradicts(other, top)) {
        return Conclusion::conflict(top, other);
    }
    let mut agreeing =
        current.iter().filter(|other| other.rank >= top.rank.min(Rank::Verdict) && other.phrase.outcome() == outcome);
    let qualifier = agreeing.find_map(|other| other.phrase.qualifier()).map(str::to_owned);
    if outcome == Outcome::Pass && failed > 0 && qualifier.is_none() {
        return Conclusion::unknown(format!("the report says \"{}\" but counts {failed} failed", top.excerpt));
    }
    Conclusion { outcome, qualifier, doubt: None }
}

/// The first statement of the highest rank. A template's line or prose gives way to a verdict that can be read.
fn weightiest<'a>(statements: &[&'a Statement]) -> Option<&'a Statement> {
    statements.iter().copied().filter(|found| found.rank > Rank::Part).rev().max_by_key(|found| match found.phrase {
        Phrase::Unreadable | Phrase::Choice => (found.rank.min(Rank::Verdict), false),
        Phrase::Definite { .. } | Phrase::Hedged => (found.rank, true),
    })
}

fn contradicts(other: &Statement, top: &Statement) -> bool {
    if top.phrase.outcome() != Outcome::Pass {
        return other.rank == top.rank && other.phrase.outcome() == Outcome::Pass;
    }
    match other.phrase {
        Phrase::Definite { outcome: Outcome::Pass, .. } | Phrase::Choice => false,
        Phrase::Unreadable => other.rank == Rank::Final,
        // A proper verdict has weighed its parts. A mere status may not have.
        Phrase::Definite { .. } | Phrase::Hedged => match other.rank {
            Rank::Part => top.rank < Rank::Verdict,
            Rank::Buried => top.rank < Rank::Final,
            _ => true,
        },
    }
}

/// The outcome of a report that states no verdict.
fn by_counts(parts: &[&Statement], details: &Details) -> Conclusion {
    let Some(counts) = details.tallies.overall() else { return Conclusion::unknown("the report states no verdict") };
    let has_other_trouble = details.trouble().is_some()
        || details.tallies.any_failed()
        || !details.failures.is_empty()
        || details.criteria.iter().any(|criterion| criterion.met == Some(false))
        || parts.iter().any(|part| part.phrase.outcome() != Outcome::Pass);
    match counts {
        Counts { failed: 1.., .. } => Conclusion::plain(Outcome::Fail),
        Counts { blocked: 1.., .. } => Conclusion::plain(Outcome::Blocked),
        Counts { passed: 0, .. } => Conclusion::unknown("the report counts nothing as passed or failed"),
        _ if details.tallies.summary().is_none() => {
            Conclusion::unknown("the report states no verdict, and its counts cover only a part of it")
        }
        _ if has_other_trouble => Conclusion::unknown("the report counts no failure, but describes one"),
        _ => Conclusion::plain(Outcome::Pass),
    }
}
