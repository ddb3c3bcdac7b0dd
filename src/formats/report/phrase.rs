//! The words of a verdict, as in `✅ PASS with warnings`, wherever they stand.

use super::Outcome;
use crate::formats::{task, text, wording};

/// The longest verdict in [`outcome_named`], in words.
const MAX_WORDS: usize = 3;

/// Enough of a value to tell whether it starts with a verdict.
pub const OPENING_BYTES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phrase {
    Definite {
        outcome: Outcome,
        qualifier: Option<String>,
    },
    /// A verdict with a condition or a contradiction attached.
    Hedged,
    /// A choice of verdicts, as a template offers it.
    Choice,
    /// It stands where a verdict should, but is none that this reader knows.
    Unreadable,
}

impl Phrase {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Definite { outcome, .. } => *outcome,
            _ => Outcome::Unknown,
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.outcome(), Outcome::Fail | Outcome::Blocked)
    }

    pub fn qualifier(&self) -> Option<&str> {
        match self {
            Self::Definite { qualifier, .. } => qualifier.as_deref(),
            _ => None,
        }
    }
}

/// Reads the verdict that a value starts with, if it does.
pub fn read(value: &str) -> Option<Phrase> {
    let (outcome, name, rest) = leading_outcome(value)?;
    if offers_another(outcome, rest) {
        return Some(Phrase::Choice);
    }
    let attached = rest
        .strip_prefix(", with")
        .map_or(rest, |_| &rest[1..])
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '_'))
        .next()
        .unwrap_or_default();
    let attached = text::key(attached);
    let is_qualified = matches!(text::words(&attached).next(), Some("with" | "con" | "com" | "avec" | "mit"));
    // "Pass the id along", "pass-through" and "failed to connect" are prose. Capitals mark a verdict.
    let runs_on = !attached.is_empty() || rest.strip_prefix(['-', '\'']).is_some_and(starts_with_letter);
    if runs_on && !is_qualified && (name.contains(char::is_lowercase) || attached.starts_with("rate")) {
        return None;
    }
    let is_doubtful = match outcome {
        Outcome::Pass => text::leading_mark(value) == Some(false) || undermines_pass(rest),
        Outcome::Unknown => true,
        _ => is_overturned(rest) || matches!(text::words(&attached).next(), Some("if" | "otherwise" | "when")),
    };
    let qualifier = if is_qualified { Some(attached) } else { bracketed_qualifier(rest) };
    Some(if is_doubtful { Phrase::Hedged } else { Phrase::Definite { outcome, qualifier } })
}

/// Whether a value starts with a verdict in capitals.
pub fn is_emphatic(value: &str) -> bool {
    leading_outcome(value).is_some_and(|(_, name, _)| !name.contains(char::is_lowercase))
}

/// Whether a value starts with a verdict such as `partial` or `not verified`.
pub fn falls_short(value: &str) -> bool {
    leading_outcome(value).is_some_and(|(outcome, ..)| outcome == Outcome::Unknown)
}

/// Whether a value is a verdict with no word after it but a qualifier or an aside.
pub fn stands_alone(value: &str) -> bool {
    leading_outcome(value).is_some_and(|(_, _, rest)| {
        let rest = text::without_asides(rest);
        matches!(text::words(&rest.to_lowercase()).next(), None | Some("with" | "con" | "com"))
    })
}

/// The outcome that a value starts with, its name as written, and the rest.
fn leading_outcome(value: &str) -> Option<(Outcome, &str, &str)> {
    let value = without_totality(text::undecorated(value));
    let mut name = String::new();
    let mut rest = value;
    let mut longest = None;
    for _ in 0..MAX_WORDS {
        let (word, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
        if word.is_empty() {
            break;
        }
        text::append(&mut name, " ", &word.to_lowercase());
        if let Some(outcome) = outcome_named(&name) {
            longest = Some((outcome, &value[..value.len() - after.len()], after));
        }
        rest = after.strip_prefix([' ', '_', '-']).unwrap_or(after);
    }
    longest
}

/// Drops `both checks` or `all 4 tests` from before a verdict in capitals.
fn without_totality(value: &str) -> &str {
    let is_subject = |word: &&str| {
        matches!(
            word.to_lowercase().as_str(),
            "checks" | "tests" | "criteria" | "scenarios" | "cases" | "acceptance" | "three" | "four" | "five"
        ) || word.parse::<u32>().is_ok()
    };
    let Some((first, rest)) =
        value.split_once(' ').filter(|(first, _)| matches!(first.to_lowercase().as_str(), "both" | "all"))
    else {
        return value;
    };
    let skipped: usize = rest.split(' ').take_while(is_subject).map(|word| word.len() + 1).sum();
    value
        .get(first.len() + 1 + skipped..)
        .filter(|rest| text::undecorated(rest).starts_with("PASS") || text::undecorated(rest).starts_with("FAIL"))
        .map_or(value, text::undecorated)
}

/// `success`, `done` and `ok` are missing on purpose: they say that the agent finished, not that anything passed.
fn outcome_named(name: &str) -> Option<Outcome> {
    Some(match name {
        "pass" | "passed" | "passes" | "all pass" | "all passed" | "approved" | "approve" | "accepted" => Outcome::Pass,
        "aprobado" | "aprobada" | "aprovado" | "aprovada" | "pasa" | "pasó" | "passou" => Outcome::Pass,
        "bestanden" | "réussi" | "통과" | "합격" | "승인" | "合格" | "通过" => Outcome::Pass,

        "fail" | "failed" | "fails" | "failure" | "rejected" | "reject" | "escalated" | "no go" => Outcome::Fail,
        "not passed" | "not pass" | "not approved" | "not accepted" | "not ready" | "did not pass" => Outcome::Fail,
        "does not pass" | "needs work" | "needs fixes" | "needs changes" | "changes requested" => Outcome::Fail,
        "request changes" | "changes required" | "rechazado" | "reprobado" | "fallido" | "falla" => Outcome::Fail,
        "falló" | "no aprobado" | "no pasa" | "reprovado" | "reprovada" | "falhou" | "não aprovado" => Outcome::Fail,
        "nicht bestanden" | "échec" | "실패" | "불합격" | "반려" | "不合格" | "不通过" | "失败" => {
            Outcome::Fail
        }

        "do not merge" | "do not ship" | "needs revision" | "not a pass" | "cannot pass" => Outcome::Fail,

        "human needed" | "needs human" | "needs human review" | "human required" => Outcome::Blocked,
        "blocked" | "bloqueado" | "bloqueada" | "blockiert" | "bloqué" | "차단" | "보류" => Outcome::Blocked,

        "partial" | "partial pass" | "partially passed" | "conditional" | "conditional pass" => Outcome::Unknown,
        "conditionally approved" | "inconclusive" | "parcial" | "조건부" | "조건부 통과" => Outcome::Unknown,
        "not checked" | "not checked yet" | "not yet checked" | "not yet verified" => Outcome::Unknown,
        "not verified" | "unverified" | "not tested" | "untested" => Outcome::Unknown,
        _ => return None,
    })
}

fn starts_with_letter(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
}

/// `PASS | FAIL`, `PASS or T1: FAIL`, `APPROVED / APPROVED WITH NOTES / ESCALATED`.
fn offers_another(outcome: Outcome, rest: &str) -> bool {
    let rest = rest.to_lowercase().replace(" or ", "|").replace(" o ", "|").replace(" ou ", "|");
    rest.split(['|', '/']).skip(1).any(|option| {
        let option = task::opening(option).map_or(option, |(_, after)| after);
        leading_outcome(option).is_some_and(|(other, _, after)| other != outcome && !starts_with_count(after))
    })
}

fn starts_with_count(text: &str) -> bool {
    text.trim_start_matches([' ', ':', '=']).starts_with(|c: char| c.is_ascii_digit())
}

/// `FAIL → PASS`: probably a change of mind, but in which direction depends on the writer.
fn is_overturned(rest: &str) -> bool {
    let says_pass = |clause| leading_outcome(clause).is_some_and(|(outcome, ..)| outcome == Outcome::Pass);
    rest.split(['→', '>']).skip(1).any(says_pass) || rest.split(" now ").skip(1).any(says_pass)
}

/// Whether what follows a pass makes it conditional, partial, second-hand or past.
fn undermines_pass(rest: &str) -> bool {
    let sentence = rest.split(". ").next().unwrap_or_default().to_lowercase();
    let has_footnote = rest.starts_with('*') && !rest.starts_with("**");
    has_footnote
        || rest.trim_start().starts_with('?')
        || opens_with_hedge(&sentence)
        || text::words(&sentence).any(is_hedge)
        || rest.to_lowercase().split(". ").take(2).any(admits_a_gap)
        || names_live_failure(rest)
}

/// Words that hedge a pass only straight after it. Further on they are part of its explanation.
fn opens_with_hedge(sentence: &str) -> bool {
    let mut words = text::words(sentence).filter(|word| word.parse::<u32>().is_err());
    let (first, second) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    match first {
        "if" | "when" | "once" | "only" | "unless" | "until" | "pending" | "provided" | "subject" | "si" | "se" => true,
        "ish" | "but" | "except" | "partial" | "partially" | "mostly" | "probably" | "likely" | "presumably" => true,
        "however" | "although" | "though" | "apart" | "aside" | "barring" | "excluding" | "pero" | "mas" => true,
        "so" | "as" => matches!(second, "far" | "long"),
        "for" => second == "now" || text::words(sentence).next_back() == Some("only"),
        "self" => second == "reported",
        "per" | "according" | "expected" | "means" | "requires" | "would" | "cannot" => true,
        "아님" | "불가" | "여부" => true,
        "not" => matches!(second, "yet" | "run" | "verified" | "tested" | "checked"),
        "is" | "was" => second == "not",
        "with" => {
            matches!(second, "conditions" | "failures" | "failure" | "blockers" | "critical" | "failing")
                || text::has_word(sentence, |word| matches!(word, "exception" | "exceptions"))
        }
        "previous" | "last" | "earlier" | "in" | "from" => {
            matches!(second, "round" | "run") && !text::has_word(sentence, |word| matches!(word, "fixed" | "resolved"))
        }
        "previously" => second.is_empty(),
        _ => false,
    }
}

/// Whether a sentence says that not everything was checked, or not everything passed: `could not run the tests`,
/// `2 of 3 criteria`, `2 tests fail`.
fn admits_a_gap(sentence: &str) -> bool {
    let words: Vec<_> = text::words(sentence).collect();
    let is_fewer =
        |some: &str, all: &str| some.parse::<u32>().ok().zip(all.parse().ok()).is_some_and(|(some, all)| some < all);
    let is_partial = |at: usize| match words[at..] {
        [some, "of", all, "criteria" | "tests" | "checks" | "pass" | "passed", ..]
        | [some, all, "criteria" | "tests" | "checks", ..] => is_fewer(some, all),
        [some, all] if at == 0 => is_fewer(some, all),
        ["not" | "t", "run" | "verified" | "tested" | "met" | "executed", ..] => {
            // "The job does not run twice" is about the product.
            !matches!(words[..at], [.., "does" | "doesn" | "do" | "don" | "will" | "won" | "can" | "must" | "should"])
        }
        _ => false,
    };
    (0..words.len()).any(is_partial) || wording::admits_not_checking(sentence) || wording::result_is_failure(sentence)
}

fn is_hedge(word: &str) -> bool {
    matches!(
        word,
        "assuming" | "provisional" | "tentative" | "conditional" | "conditionally" | "condicional" | "조건부"
    ) || matches!(word, "untested" | "unverified" | "retracted" | "revoked" | "withdrawn" | "superseded")
}

/// Whether a text has a FAIL that stands as a verdict, and not as history (`was FAIL`) or an empty count (`0 FAIL`).
pub fn names_live_failure(text: &str) -> bool {
    text.split([',', ';', '.', '/', '|']).any(|clause| names_failure(clause) && !is_history(clause))
}

/// "Changing my verdict to FAIL", "the real verdict is FAIL".
pub fn revises_verdict(text: &str) -> bool {
    let from_verdict = text.split_once(" verdict ").map_or("", |(_, rest)| rest);
    matches!(
        text::words(from_verdict).take(3).collect::<Vec<_>>()[..],
        ["to" | "is", "FAIL", ..] | ["is", "now" | "a", "FAIL"]
    )
}

fn names_failure(clause: &str) -> bool {
    let words: Vec<_> = text::words(clause).collect();
    words.iter().enumerate().any(|(at, &word)| {
        let is_failure = matches!(word, "FAIL" | "FAILED" | "FAILS" | "BLOCKED" | "REJECTED" | "ESCALATED")
            || words.len() <= 2 && matches!(word, "fail" | "Fail");
        let is_none = matches!(words[..at], [.., "0" | "no" | "No" | "zero"]) || words.get(at + 1) == Some(&"0");
        is_failure && !is_none
    })
}

fn is_history(clause: &str) -> bool {
    let lower = clause.to_lowercase();
    // "PASS after a FAIL", but not "FAIL after a reload".
    (wording::looks_back(&lower) || text::words(&lower).next() == Some("after")) && !clause.contains("now FAIL")
}

fn bracketed_qualifier(rest: &str) -> Option<String> {
    let (aside, _) = rest.trim_start_matches([' ', '`']).strip_prefix('(')?.split_once(')')?;
    Some(aside.to_lowercase()).filter(|aside| aside.starts_with("with "))
}
