//! What a report's labels and headings mean. Everything here takes a [key](text::key).

use crate::formats::{task, text};

/// How much of the report a verdict speaks for, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A failure mentioned in a sentence or passed on from someone else. It is no verdict, but it puts a pass in doubt.
    Remark,
    /// The result of one test or section.
    Part,
    /// A status or result at the top or in the summary. It may only mean that the agent finished.
    Status,
    /// Called a verdict, but inside a section about something else, so perhaps only that section's.
    Buried,
    Verdict,
    /// Called final or overall.
    Final,
}

/// The rank that a label gives its value, if it is the label of a verdict: `verdict` is, `build status` isn't.
pub fn rank(key: &str) -> Option<Rank> {
    let (mut is_final, mut is_qa, mut noun) = (false, false, None);
    let key = key.replace("sign off", "signoff");
    // `Overall UAT verdict` speaks for all, whatever kind of check it names.
    let speaks_for_all = key.starts_with("overall ") && key.ends_with(" verdict") && text::words(&key).count() == 3;
    for word in text::words(&key) {
        match word {
            "signoff" | "verdict" | "veredicto" | "veredito" | "dictamen" | "parecer" | "urteil" | "판정" | "判定" =>
            {
                noun = Some(Rank::Verdict);
            }
            "最終判定" | "総合判定" | "최종판정" => noun = Some(Rank::Final),
            "status" | "result" | "outcome" | "decision" | "conclusion" | "assessment" | "recommendation" | "gate"
            | "estado" | "resultado" | "conclusión" | "conclusão" | "ergebnis" | "résultat" | "결과" | "결론"
            | "상태" | "結果" | "结果" | "结论" => noun = noun.or(Some(Rank::Status)),
            "final" | "overall" | "general" | "geral" | "global" | "최종" | "종합" | "전체" => is_final = true,
            "qa" | "verification" | "verificación" | "verificação" | "검증" => is_qa = true,
            "uat" | "acceptance" => {}
            _ if is_filler(word) || speaks_for_all => {}
            _ => return None,
        }
    }
    match noun {
        Some(_) if is_final => Some(Rank::Final),
        Some(Rank::Status) if is_qa => Some(Rank::Verdict),
        None if key == "overall" => Some(Rank::Final),
        None if key == "qa" => Some(Rank::Status),
        _ => noun,
    }
}

fn is_filler(word: &str) -> bool {
    matches!(word, "my" | "the" | "for" | "of" | "on" | "de" | "da" | "do" | "del" | "review" | "round" | "re")
        || matches!(word, "recheck" | "updated" | "revised" | "current")
        || task::is_task_word(word)
        || word.parse::<u32>().is_ok()
}

/// Whether words may stand before a task's id on its verdict line: `QA verdict for`, but not `QA says`.
pub fn may_precede_task(key: &str) -> bool {
    text::words(key).all(|word| is_filler(word) || rank(word).is_some() || matches!(word, "report" | "final" | "check"))
}

/// Whether what stands between a task's id and a verdict shows that the verdict isn't the task's own, here and now:
/// `T1 unit tests: PASS`, `T1 expected: PASS`.
pub fn narrows_task(key: &str) -> bool {
    let is_check = |word: &str| {
        matches!(word, "test" | "tests" | "lint" | "build" | "typecheck" | "ci" | "clippy" | "suite" | "pytest")
            || matches!(word, "criterion" | "ac" | "step" | "check" | "checks" | "self")
    };
    let is_incidental = |word: &str| {
        matches!(word, "unit" | "e2e" | "integration" | "all" | "and" | "cargo" | "npm" | "run" | "local" | "s")
            || word.trim_start_matches("ac").parse::<u32>().is_ok()
            || rank(word).is_some()
    };
    let is_remote = |word: &str| {
        matches!(word, "expected" | "should" | "previous" | "previously" | "earlier" | "was" | "according")
            || matches!(
                word,
                "says" | "said" | "claims" | "claimed" | "reported" | "if" | "would" | "not" | "cannot" | "be"
            )
    };
    let words = || text::words(key);
    let is_only_checks = words().all(|word| is_check(word) || is_incidental(word))
        && words().any(|word| is_check(word) || word.starts_with("ac"));
    is_only_checks && key != "re check"
        || matches!(key, "target" | "goal" | "aim")
        || words().next().is_some_and(is_remote)
        || words().next_back().is_some_and(is_remote)
}

/// Whether a heading names a QA report.
pub fn is_report_title(key: &str) -> bool {
    text::words(key).any(|word| matches!(word, "qa" | "verification" | "verify" | "verificación" | "검증"))
}

/// Whether a report's first heading is its title, and not already that of a section.
pub fn is_title(key: &str, level: u8) -> bool {
    level == 1 || is_report_title(key) || key.contains("report")
}

/// Whether a heading opens what may follow a verdict without adding to what was judged.
pub fn is_afterword(key: &str) -> bool {
    listing(key).is_some()
        || text::words(key)
            .any(|word| matches!(word, "next" | "notes" | "recommendations" | "appendix" | "screenshots"))
}

/// Whether a heading opens a section that speaks for the whole report.
pub fn is_summary(key: &str) -> bool {
    let is_summary_word = |word: &str| {
        matches!(word, "summary" | "overview" | "totals" | "resumen" | "resumo" | "sumário" | "요약" | "results")
    };
    let is_adjective = |word: &str| {
        matches!(word, "executive" | "ejecutivo" | "executivo" | "test" | "qa" | "final" | "overall" | "and")
            || rank(word).is_some()
    };
    rank(key).is_some()
        || matches!(key, "tl dr" | "sign off" | "signoff")
        || text::words(key).any(is_summary_word)
            && text::words(key).all(|word| is_summary_word(word) || is_adjective(word))
}

/// Whether a heading opens a section whose verdicts aren't this report's: past ones, or a template's.
pub fn is_aside(key: &str) -> bool {
    let opens_aside = matches!(
        text::words(key).next(),
        Some("previous" | "prior" | "earlier" | "history" | "example" | "template" | "legend" | "historial" | "이전")
    );
    opens_aside || matches!(key, "format" | "output format" | "report format" | "reply format" | "how to report")
}

/// Whether a line hands what follows to someone else: it asks for a verdict, passes one on or foretells it.
pub fn introduces_others_words(line: &str) -> bool {
    let line = line.to_lowercase();
    let words: Vec<_> = text::words(line.rsplit(". ").next().unwrap_or_default()).collect();
    let is_own = words.contains(&"my") || words.first() == Some(&"i") && !words.contains(&"you");
    if line.ends_with([':', '：']) {
        cites_qa(&words) || supposes(&words) || !is_own && (asks(&words) || quotes(&words))
    } else {
        cites_qa(&words) && !is_own
    }
}

fn cites_qa(words: &[&str]) -> bool {
    (0..words.len()).any(|at| match words[at..] {
        ["from" | "by" | "per" | "to", "qa", ..] | ["qa", "s" | "says" | "said" | "reports" | "reported", ..] => true,
        ["qa", "returned" | "replied" | "found" | "sent" | "came" | "gave" | "wrote", ..] => true,
        // QA itself may write "QA passed." but hardly "QA passed both tasks."
        ["qa", "passed" | "failed" | "approved" | "rejected", _, ..] => true,
        _ => false,
    })
}

fn asks(words: &[&str]) -> bool {
    matches!(words, ["fix" | "address" | "please" | "expected" | "end" | "start" | "return", ..])
        || words.windows(2).any(|pair| matches!(pair, ["report", "back" | "as" | "with" | "like"]))
        || words.iter().any(|&word| matches!(word, "reply" | "respond" | "answer" | "format" | "template" | "example"))
}

fn supposes(words: &[&str]) -> bool {
    matches!(
        words,
        ["if" | "unless", ..] | [.., "will" | "would" | "should", "be"] | [.., "expected" | "hoped", "to", _]
    )
}

fn quotes(words: &[&str]) -> bool {
    matches!(words, [.., "says" | "said" | "wrote" | "claims" | "claimed" | "reported" | "reports"])
        || words.iter().any(|&word| matches!(word, "forwarding" | "relaying" | "verbatim" | "quote"))
}

/// The kinds of evidence that a report lists under a label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EvidenceList {
    Criteria,
    Failures,
    Checks,
}

pub fn listing(key: &str) -> Option<EvidenceList> {
    Some(match key {
        "criteria"
        | "acceptance criteria"
        | "acceptance"
        | "criterios"
        | "criterios de aceptación"
        | "critérios"
        | "critérios de aceitação"
        | "critérios de aceite"
        | "인수 기준" => EvidenceList::Criteria,
        "failures found" | "failed tests" | "failing tests" | "failed criteria" | "unmet criteria" | "blockers"
        | "blocking issues" | "critical issues" | "bugs" | "bugs found" | "regressions found" => EvidenceList::Failures,
        "failures" | "failure" | "open failures" | "remaining failures" | "regressions" | "defects" | "fallos"
        | "fallas" | "falhas" | "실패 항목" => EvidenceList::Failures,
        "checks" | "check" | "checks run" | "checks performed" | "commands" | "commands run" | "command"
        | "comandos" | "comprobaciones" | "verificaciones" | "verificações" | "검사" => EvidenceList::Checks,
        _ => return None,
    })
}
