//! Weighs all that a report states about one subject. A failure needs only to be stated; a pass must also go
//! uncontradicted.

use super::details::Details;
use super::labels::Rank;
use super::outline::Statement;
use super::phrase::Phrase;
use super::{Counts, Outcome};

pub struct Decision {
    pub outcome: Outcome,
    pub qualifier: Option<String>,
    pub doubt: Option<String>,
}

impl Decision {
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
    let offers_choice = statements.iter().any(|found| found.phrase == Phrase::Hedged)
        && statements.iter().filter(|found| found.phrase.outcome() == Outcome::Unknown).count() > 1;
    statements.iter().any(|found| match (found.rank, &found.phrase) {
        (Rank::Remark | Rank::Part, _) | (_, Phrase::Choice) => false,
        (Rank::Status, _) => found.in_report,
        (_, Phrase::Unreadable) => found.in_report && has_findings,
        (_, Phrase::Hedged) => has_findings || !offers_choice,
        (_, Phrase::Definite { .. }) => true,
    })
}

pub fn weigh(statements: &[&Statement], details: &Details) -> Decision {
    let last_round = statements.iter().filter_map(|found| found.round).max();
    let current: Vec<_> =
        statements.iter().copied().filter(|found| found.round.is_none() || found.round == last_round).collect();
    // Of equals the first wins, but anything that can be read goes before what can't.
    let is_readable = |found: &Statement| !matches!(found.phrase, Phrase::Choice | Phrase::Unreadable);
    let weight = |found: &&&Statement| match found.phrase {
        Phrase::Unreadable | Phrase::Choice => (found.rank.min(Rank::Verdict), false),
        _ => (found.rank, true),
    };
    let Some(&top) = current.iter().filter(|found| found.rank > Rank::Part).rev().max_by_key(weight) else {
        return by_counts(&current, details);
    };
    let counts = details.tallies.summary();
    if top.rank == Rank::Status
        && counts.is_some_and(|counts| counts.failed > 0)
        && top.phrase.outcome() != Outcome::Pass
    {
        return Decision::plain(Outcome::Fail);
    }
    let (outcome, qualifier) = match &top.phrase {
        Phrase::Definite { outcome, qualifier } => (*outcome, qualifier),
        Phrase::Hedged => return Decision::unknown(format!("the verdict is hedged: \"{}\"", top.excerpt)),
        Phrase::Choice => return Decision::unknown(format!("the verdict names several outcomes: \"{}\"", top.excerpt)),
        Phrase::Unreadable => {
            return Decision::unknown(format!("the verdict isn't a pass or a fail: \"{}\"", top.excerpt));
        }
    };

    let contradicts = |other: &&&Statement| match outcome {
        Outcome::Pass if !is_readable(other) => other.rank == Rank::Final && other.phrase == Phrase::Unreadable,
        Outcome::Pass => other.phrase.outcome() != outcome && (other.rank != Rank::Part || top.rank < Rank::Verdict),
        _ => other.rank == top.rank && other.phrase.outcome() == Outcome::Pass,
    };
    if let Some(other) = current.iter().find(contradicts) {
        return Decision::conflict(top, other);
    }
    let qualifier = qualifier.clone().or_else(|| {
        current.iter().filter(|other| other.rank >= Rank::Verdict).find_map(|other| match &other.phrase {
            Phrase::Definite { outcome: same, qualifier } if *same == outcome => qualifier.clone(),
            _ => None,
        })
    });
    match counts {
        Some(Counts { failed: failed @ 1.., .. })
            if outcome == Outcome::Pass && qualifier.is_none() && last_round.is_none() =>
        {
            Decision::unknown(format!("the report says \"{}\" but counts {failed} failed", top.excerpt))
        }
        _ => Decision { outcome, qualifier, doubt: None },
    }
}

/// The outcome of a report that states no verdict.
fn by_counts(parts: &[&Statement], details: &Details) -> Decision {
    let Some(counts) = details.tallies.overall() else { return Decision::unknown("the report states no verdict") };
    let has_other_trouble = details.tallies.any_failed()
        || !details.failures.is_empty()
        || details.has_failed_row
        || details.criteria.iter().any(|criterion| criterion.met == Some(false))
        || parts.iter().any(|part| part.phrase.outcome() != Outcome::Pass);
    match counts {
        Counts { failed: 1.., .. } => Decision::plain(Outcome::Fail),
        Counts { blocked: 1.., .. } => Decision::plain(Outcome::Blocked),
        Counts { passed: 0, .. } => Decision::unknown("the report counts nothing as passed or failed"),
        _ if details.tallies.summary().is_none() => {
            Decision::unknown("the report states no verdict, and its counts cover only a part of it")
        }
        _ if has_other_trouble => Decision::unknown("the report counts no failure, but describes one"),
        _ => Decision::plain(Outcome::Pass),
    }
}
