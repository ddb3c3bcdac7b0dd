//! Finds the ignored files that a check failed for want of. No I/O.

use std::path::PathBuf;

const COMPLAINTS: [&str; 8] = [
    "no module named",
    "cannot import name",
    "cannot find module",
    "failed to resolve",
    "no such file",
    "file not found",
    "can't open",
    "cannot open",
];

/// Those of `left_out` that the output says are missing, by their name or as a module.
pub fn missed_in<'a>(output: &str, left_out: &'a [PathBuf]) -> Vec<&'a PathBuf> {
    let is_complaint = |line: &&str| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words));
    let is_edge = |sign: char| !sign.is_alphanumeric() && !"._-".contains(sign);
    let words: Vec<&str> = output.lines().filter(is_complaint).flat_map(|line| line.split(is_edge)).collect();
    let is_missed = |path: &&PathBuf| {
        let [name, stem] = [path.file_name(), path.file_stem()].map(|part| part.unwrap_or_default().to_string_lossy());
        let is_module =
            path.extension().is_some_and(|ending| ["py", "js", "ts", "json"].iter().any(|own| ending == *own));
        words.iter().any(|word| *word == name || (is_module && word.rsplit('.').next() == Some(&stem)))
    };
    left_out.iter().filter(is_missed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_said_to_be_missing_is_missed() {
        let left_out = ["shop/_version.py", ".env", "dist", "shop.log"].map(PathBuf::from);
        for (output, expected) in [
            ("E   ModuleNotFoundError: No module named 'shop._version'", Some(0)),
            ("FileNotFoundError: [Errno 2] No such file or directory: '.env'", Some(1)),
            ("Error: Cannot find module '../dist/index.js'", Some(2)),
            ("No module named 'shop'", None),
            ("AssertionError: dist is not 5", None),
        ] {
            assert_eq!(missed_in(output, &left_out), Vec::from_iter(expected.map(|at| &left_out[at])), "{output}");
        }
    }
}
