//! A verdict that is given as data, through crew's `report` tool. It is also the journal's format.

use serde::{Deserialize, Serialize};

use super::criteria;
use super::report::{Claim, Criterion, Failure, Origin, Outcome};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Filing {
    pub task: String,
    verdict: Word,
    #[serde(default)]
    criteria: Vec<Observation>,
    #[serde(default)]
    findings: Vec<FiledFinding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Word {
    #[serde(alias = "pass")]
    Pass,
    #[serde(alias = "fail")]
    Fail,
    #[serde(alias = "blocked")]
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Observation {
    criterion: String,
    met: bool,
    observed: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct FiledFinding {
    #[serde(default)]
    place: Option<String>,
    text: String,
    /// Whether the work must not ship with it.
    #[serde(default)]
    critical: bool,
}

impl Filing {
    /// Why it can't be taken, in words for its author. `wanted` are the criteria of its brief or plan, and a judge
    /// is asked for none.
    pub fn fault(&self, wanted: Option<&[String]>) -> Option<String> {
        let unmet = self.criteria.iter().find(|observation| !observation.met);
        if let Some(blank) = self.criteria.iter().find(|observation| observation.observed.trim().is_empty()) {
            return Some(format!("nothing is observed for \"{}\"", blank.criterion));
        }
        match (self.verdict, unmet) {
            (Word::Pass, Some(unmet)) => {
                Some(format!("a PASS needs every criterion met, and \"{}\" is not", unmet.criterion))
            }
            (Word::Pass, _) if self.findings.iter().any(|finding| finding.critical) => {
                Some("a PASS can have no critical finding".into())
            }
            (Word::Pass, _) if self.criteria.is_empty() && wanted.is_some() => {
                Some("a PASS needs the criteria that you checked, each with what you observed".into())
            }
            (Word::Fail | Word::Blocked, None) if self.findings.is_empty() => {
                Some("it needs a finding that says what is wrong".into())
            }
            (Word::Blocked, _) => None,
            (Word::Pass | Word::Fail, _) => criteria::gap(wanted?, &self.claim().criteria),
        }
    }

    pub fn claim(&self) -> Claim {
        let outcome = match self.verdict {
            Word::Pass => Outcome::Pass,
            Word::Fail => Outcome::Fail,
            Word::Blocked => Outcome::Blocked,
        };
        let criterion = |seen: &Observation| Criterion {
            text: seen.criterion.clone(),
            evidence: seen.observed.clone(),
            met: Some(seen.met),
        };
        let failure = |finding: &FiledFinding| Failure { place: finding.place.clone(), text: finding.text.clone() };
        let criteria = self
            .criteria
            .iter()
            .map(|seen| format!("\n- [{}] {}: {}", if seen.met { 'x' } else { ' ' }, seen.criterion, seen.observed));
        let findings = self
            .findings
            .iter()
            .map(|finding| format!("\n- {} {}", finding.place.as_deref().unwrap_or_default(), finding.text));
        Claim {
            subject: Some(self.task.clone()),
            outcome,
            criteria: self.criteria.iter().map(criterion).collect(),
            failures: self.findings.iter().map(failure).collect(),
            text: format!(
                "{}: {}{}",
                self.task,
                outcome.word().to_uppercase(),
                criteria.chain(findings).collect::<String>()
            ),
            origin: Origin::Filed,
            ..Claim::default()
        }
    }
}
