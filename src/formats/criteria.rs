//! Whether a report answers each of its brief's criteria.

use std::collections::BTreeSet;

use super::report::Criterion;
use super::text;

fn words(text: &str) -> BTreeSet<String> {
    text::words(&text.to_lowercase()).map(str::to_owned).collect()
}

/// What the report lacks, if anything. A report may reword the criteria, so words alone leave none out.
pub fn gap(wanted: &[String], reported: &[Criterion]) -> Option<String> {
    let answers: Vec<(BTreeSet<String>, &Criterion)> =
        reported.iter().map(|answer| (words(&format!("{} {}", answer.text, answer.evidence)), answer)).collect();
    let mut unused: Vec<usize> = (0..answers.len()).collect();
    let mut asked: Vec<(BTreeSet<String>, &String)> =
        wanted.iter().map(|criterion| (words(criterion), criterion)).collect();
    // In hundredths of the criterion's words.
    let likeness = |asked: &BTreeSet<String>, answer: usize| {
        asked.intersection(&answers[answer].0).count() * 100 / asked.len().max(1)
    };
    asked.sort_by_cached_key(|(asked, _)| {
        std::cmp::Reverse((0..answers.len()).map(|answer| likeness(asked, answer)).max())
    });
    let mut quotes_the_brief = false;
    for (asked, criterion) in &asked {
        let best = (0..unused.len()).max_by_key(|nth| likeness(asked, unused[*nth])).map(|nth| unused.remove(nth));
        let Some(best) = best.filter(|best| !quotes_the_brief || likeness(asked, *best) >= 25) else {
            return Some(format!("it leaves out the criterion \"{criterion}\""));
        };
        quotes_the_brief |= likeness(asked, best) == 100;
        let (said, answer) = &answers[best];
        // After the whole criterion, a part of it can be what was seen, as `0` is for "an empty cart gives 0".
        let is_a_result = words(&answer.text) == *asked && words(&answer.evidence) != *asked;
        let is_an_echo = criterion.contains(&answer.evidence) && !is_a_result;
        if answer.met == Some(true) && said.is_subset(asked) && (answer.evidence.is_empty() || is_an_echo) {
            return Some(format!("it ticks \"{criterion}\" with nothing observed"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::report::read_reply;

    #[test]
    fn each_criterion_needs_an_answer_of_its_own() {
        let wanted = ["the list can be narrowed".to_owned(), "errors: a bad date gives 400".to_owned()];
        let gap_in =
            |lines: &str| gap(&wanted, &read_reply(&format!("T1: PASS\n{lines}"))[0].criteria).unwrap_or_default();
        let narrowed = "- [x] the list can be narrowed: 4 of 6\n";
        assert_eq!(gap_in(&format!("- [x] errors: a bad date gives 400 (curl shows it)\n{narrowed}")), "");
        assert_eq!(gap_in("- [x] Filtering works: 4 of 6\n- [x] Invalid input is refused: HTTP 400"), "");
        for lines in [narrowed.to_owned(), narrowed.repeat(2), format!("{narrowed}- [x] lint is clean: exit 0")] {
            assert_eq!(gap_in(&lines), "it leaves out the criterion \"errors: a bad date gives 400\"");
        }
        assert!(gap_in(&format!("{narrowed}- [x] errors: a bad date gives 400")).ends_with("with nothing observed"));
        let observed = |evidence: &str| {
            let answer = Criterion { text: "it gives 0".into(), met: Some(true), evidence: evidence.into() };
            gap(&["it gives 0".into()], &[answer]).is_none()
        };
        assert_eq!(["0", "it gives 0", ""].map(observed), [true, false, false]);
    }
}
