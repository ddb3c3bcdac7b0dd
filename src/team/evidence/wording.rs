//! The few places where loose words count. They can only ever speak against a pass.

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether a result such as `2 failed, 10 passed` counts a failure.
pub fn counts_a_failure(text: &str) -> bool {
    let is_failure = |word: &str| matches!(word, "failed" | "failing" | "failure" | "failures");
    let counts = |part: &str| {
        let words = words(part);
        words.windows(2).any(|pair| pair[0].parse::<u32>().is_ok_and(|count| count > 0) && is_failure(&pair[1]))
    };
    // Split first, or `Passed: 5, Failed: 0` would read as five failed.
    !is_history(text)
        && text.split([',', ';', '|', '\n']).filter(|part| !part.to_lowercase().contains("failed:")).any(counts)
}

/// Whether it tells of a failure that is past.
pub fn is_history(text: &str) -> bool {
    words(text).iter().any(|word| matches!(word.as_str(), "fixed" | "resolved" | "previously" | "earlier" | "longer"))
}

/// Whether a report owns up to this exit status, as when a search should find nothing.
pub fn admits_status(claimed: &str, code: i32) -> bool {
    let words = words(claimed);
    let says =
        |first: &[&str], second: &str| words.windows(2).any(|pair| first.contains(&&*pair[0]) && pair[1] == second);
    let found_nothing = code == 1 && (says(&["no", "0"], "matches") || says(&["no"], "match"));
    found_nothing || says(&["exit", "exits", "code", "status"], &code.to_string())
}

/// Whether a reply with no readable verdict seems to take back its author's pass of `subject`.
pub fn retracts(reply: &str, subject: &str) -> bool {
    let is_negative =
        |word: &String| matches!(word.as_str(), "fails" | "failing" | "broken" | "couldn't" | "can't" | "cannot");
    let doubts = |sentence: &str| {
        let words = words(sentence);
        let could_not = words.windows(2).any(|pair| pair[0] == "could" && pair[1] == "not");
        words.contains(&subject.to_lowercase()) && (could_not || words.iter().any(is_negative)) && !is_history(sentence)
    };
    words(reply).first().is_some_and(|first| first == "fail") || reply.split(['.', '\n']).any(doubts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_present_failure_counts() {
        assert!(["2 failed, 10 passed", "Tests: 1 failing"].into_iter().all(counts_a_failure));
        for clean in ["10 passed; 0 failed", "Passed: 5 Failed: 0", "the 2 failed earlier now pass"] {
            assert!(!counts_a_failure(clean), "{clean}");
        }
    }

    #[test]
    fn a_retraction_is_about_that_subject() {
        for reply in ["Correction: T1 actually fails", "I could not re-check T1.", "FAIL\n- [ ] it works"] {
            assert!(retracts(reply, "T1"), "{reply}");
        }
        for reply in ["T1 no longer fails", "T1 is good. T2 fails", "Sent to the lead."] {
            assert!(!retracts(reply, "T1"), "{reply}");
        }
    }
}
