//! What a proof showed, in the few lines that `crew prove`, the Evidence view and the report all give.

use super::proof::{Ending, FindingKind, Guard, Proof, ProofDetail, ProofOutcome, Trial, TrialKind};
use crate::base::text::{first_few, plural};

const NAMED: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct ProofLine {
    pub mark: ProofMark,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProofMark {
    Shown,
    /// What wasn't tried, or is only worth knowing.
    Note,
    Doubt,
    Failure,
}

impl ProofMark {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Shown => "✓",
            Self::Note => "·",
            Self::Doubt => "?",
            Self::Failure => "✗",
        }
    }
}

impl Proof {
    /// What was shown, then what wasn't tried, and last what speaks against the work.
    pub fn summary(&self) -> Vec<ProofLine> {
        let line = |mark| move |text| ProofLine { mark, text };
        let mut lines: Vec<ProofLine> = self.what_was_shown().into_iter().map(line(ProofMark::Shown)).collect();
        lines.extend(self.what_was_not_tried().into_iter().map(line(ProofMark::Note)));
        for (outcome, mark) in [
            (ProofOutcome::Proved, ProofMark::Note),
            (ProofOutcome::Doubtful, ProofMark::Doubt),
            (ProofOutcome::Unknown, ProofMark::Doubt),
            (ProofOutcome::Refuted, ProofMark::Failure),
        ] {
            let findings = self.findings.iter().filter(|finding| finding.kind.outcome() == outcome);
            lines.extend(findings.map(|finding| capitalised(&finding.to_string())).map(line(mark)));
        }
        lines
    }

    fn trial(&self, kind: TrialKind) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.kind == kind)
    }

    fn what_was_shown(&self) -> Vec<String> {
        let passed = |kind| self.trial(kind).filter(|trial| trial.ending == Ending::Passed);
        let mut lines = Vec::new();
        if let Some(now) = passed(TrialKind::AsItIs).filter(|_| !self.has(FindingKind::NoTests)) {
            let counts = now.tests.map(|tests| format!("{tests}; ")).unwrap_or_default();
            lines.push(format!("The check passes ({counts}{:.1} s)", now.seconds));
        }
        match passed(TrialKind::OldTests).map(|old| old.tests.map(|tests| tests.passed)) {
            Some(Some(0)) | None => {}
            Some(Some(count)) => lines.push(format!("The tests as they were pass on the new code ({count})")),
            Some(None) => lines.push("The tests as they were pass on the new code".into()),
        }
        let needed_by = &self.shown.needed_by;
        let fails_without = self.trial(TrialKind::OldCode).is_some_and(|old| old.ending != Ending::Passed);
        if !needed_by.is_empty() {
            let verb = if needed_by.len() == 1 { "needs" } else { "need" };
            lines.push(format!(
                "{} {verb} the change: {}",
                plural(needed_by.len(), "test"),
                first_few(needed_by, NAMED, ", ")
            ));
        } else if fails_without && !self.shown.old_code_cannot_run && !self.has(FindingKind::PassesWithoutChange) {
            lines.push("The check fails on the old code".into());
        }
        lines.extend(
            self.functions_line("A fault in each of these is noticed", |guard| matches!(guard, Guard::Guarded { .. })),
        );
        lines
    }

    fn what_was_not_tried(&self) -> Vec<String> {
        let listed = |lead: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!("{lead}: {}", first_few(names, NAMED, ", ")))
        };
        let detail =
            match self.shown.detail.filter(|_| !self.has(FindingKind::Fails) && !self.has(FindingKind::NoTests)) {
                Some(ProofDetail::Counts) => Some("crew has only the runner's counts, and no result for each test"),
                Some(ProofDetail::ExitStatus) => Some("crew has only the exit status; --results can name JUnit XML"),
                Some(ProofDetail::EachTest) | None => None,
            };
        let lines = [
            detail.map(String::from),
            self.shown.is_refactoring.then(|| "Declared a refactoring, so no test has to need the change".into()),
            listed("Skipped here", &self.shown.skipped),
            self.functions_line("Not probed, for lack of time", |guard| *guard == Guard::OutOfTime),
            self.functions_line("Not probed, as no fault could be tried", |guard| *guard == Guard::NoFault),
            listed("Not probed, as the change is outside any function that crew knows", &self.shown.unprobed_files),
        ];
        lines.into_iter().flatten().collect()
    }

    fn functions_line(&self, lead: &str, is_one: impl Fn(&Guard) -> bool) -> Option<String> {
        let functions = self.shown.functions.iter().filter(|function| is_one(&function.guard));
        let names: Vec<String> = functions.map(|function| function.name.clone()).collect();
        (!names.is_empty()).then(|| format!("{lead}: {}", first_few(&names, 2 * NAMED, ", ")))
    }
}

fn capitalised(text: &str) -> String {
    const STARTS: [&str; 7] = ["the ", "no ", "nothing ", "a ", "an ", "it ", "renamed "];
    // A finding may begin with the name of a test or a function.
    match STARTS.iter().any(|start| text.starts_with(start)) {
        true => text[..1].to_uppercase() + &text[1..],
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_proof_without_results_for_each_test_opens_and_shows_no_failure_of_tests_that_never_were() {
        let stored = r#"{"outcome": "proved", "command": "npm test", "diff": "",
            "findings": [{"kind": "flaky", "text": "the check is flaky", "files": []}], "trials": [
            {"kind": "as_it_is", "ending": "passed", "tests": {"passed": 2, "failed": 0, "skipped": 0}, "output": "", "seconds": 1},
            {"kind": "old_tests", "ending": {"failed": 1}, "tests": {"passed": 0, "failed": 0, "skipped": 0}, "output": "", "seconds": 1},
            {"kind": "old_code", "ending": {"failed": 1}, "tests": null, "output": "", "seconds": 1}]}"#;
        let lines = serde_json::from_str::<Proof>(stored).unwrap().summary();
        let lines: Vec<String> = lines.iter().map(|line| format!("{} {}", line.mark.sign(), line.text)).collect();
        assert_eq!(
            lines,
            ["✓ The check passes (2 passed; 1.0 s)", "✓ The check fails on the old code", "· The check is flaky"]
        );
    }
}
