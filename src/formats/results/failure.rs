//! Finds where a test runner tells of a failure, since what it ends with is often only counts.

const OPENINGS: [&str; 7] = ["not ok ", "✖ ", "● ", "FAIL ", "FAIL: ", "--- FAIL: ", "thread '"];
const ASIDES: [&str; 4] = ["duration_ms:", "location:", "failureType:", "type:"];

/// The first lines about the first failure, if the output has one in a form that crew knows.
pub fn first_failure(output: &str, most_lines: usize) -> Option<String> {
    let starts_with_any = |line: &str, words: &[&str]| words.iter().any(|word| line.trim_start().starts_with(word));
    let is_aside = |line: &str| line.trim_matches(['-', ' ']).is_empty() || starts_with_any(line, &ASIDES);
    let from_failure = output.lines().skip_while(|line| !starts_with_any(line, &OPENINGS));
    let lines: Vec<&str> = from_failure.filter(|line| !is_aside(line)).take(most_lines).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_quoted_from_where_it_begins() {
        let tap = "ok 1 - a\nnot ok 2 - b\n  ---\n  duration_ms: 1.2\n  error: 2 !== 3\n  ...\n1..2\n# fail 1";
        assert_eq!(first_failure(tap, 2).unwrap(), "not ok 2 - b\n  error: 2 !== 3");
        assert_eq!(first_failure("make: *** [check] Error 1", 2), None);
    }
}
