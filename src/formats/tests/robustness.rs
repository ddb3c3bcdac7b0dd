use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{fixture, fixtures};
use crate::formats::report::{self, Outcome};
use crate::formats::{board, brief, config, consensus, layout, review, shell, sprint};

/// Pieces that mean something to Markdown, to the shell or to a reader.
const SYNTAX: &[&str] = &[
    "\n",
    "\n\n",
    "\r",
    "\t",
    "    ",
    "# ",
    "- ",
    "- [x] ",
    "> ",
    "```\n",
    "`",
    "**",
    "_",
    "~~",
    "|",
    "|-|-|\n",
    "---\n",
    "(",
    ")",
    "[",
    "]",
    "<!--",
    "<b>",
    "&#0;",
    ": ",
    " — ",
    "→",
    "✅",
    "İ",
    "판정",
    "\u{feff}",
    "T1",
    "T2",
    "PASS",
    "FAIL",
    "owner:",
    "Verdict",
    "Checks:",
    "Round 9",
    "99999999999",
    "\"",
    "\\",
    " && ",
    "<<",
    "$(",
    "bash -c ",
    "timeout",
    "set -e;",
];

/// Runs every reader, and checks what must hold whatever the text.
fn read_with_all(text: &str) {
    let from_file = report::read_file(text);
    assert!(!from_file.is_empty());
    for claim in from_file.iter().chain(&report::read_reply(text)) {
        assert_eq!(claim.outcome == Outcome::Unknown, claim.doubt.is_some());
    }
    if let Some(consensus) = consensus::read(text) {
        assert_eq!(consensus.outcome == Outcome::Unknown, consensus.doubt.is_some());
        assert!(
            consensus.rounds.iter().all(|round| round.rows.iter().all(|row| row.votes.len() == round.voters.len()))
        );
    }
    assert!(review::read(text).is_none_or(|review| review.clean == review.findings.is_empty()));
    assert!(brief::read(Path::new("T1.md"), text).is_none_or(|brief| !brief.covers("../outside")));
    assert!(config::read(text).err().is_none_or(|error| error.line > 0));
    let _ = (board::read(text), brief::task_id(text), layout::kind(Path::new(text)));
    let _ = shell::Wanted::parse(text).find_in(&shell::CommandLine::parse(text));
    let _ = (sprint::read_state(text), sprint::read_learnings(text), sprint::read_plan(Path::new(""), text));
}

fn markdown_under(folder: &Path) -> Vec<String> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: &Path| match path.extension() {
        _ if path.is_dir() => markdown_under(path),
        Some(extension) if extension == "md" => vec![std::fs::read_to_string(path).unwrap()],
        _ => Vec::new(),
    };
    paths.iter().flat_map(|path| read(path)).collect()
}

/// One of the texts, with some stretches replaced by syntax.
fn mutated(texts: Vec<String>) -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<Index>(), 0..12_usize, select(SYNTAX)), 1..6);
    (select(texts), edits).prop_map(|(mut text, edits)| {
        for (at, length, syntax) in edits {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), syntax);
        }
        text
    })
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_can_be_read(text in any::<String>()) {
        read_with_all(&text);
    }

    #[test]
    fn any_syntax_can_be_read(pieces in prop::collection::vec(select(SYNTAX), 0..40)) {
        read_with_all(&pieces.concat());
    }

    #[test]
    fn any_damaged_fixture_can_be_read(text in mutated(markdown_under(&fixtures()))) {
        read_with_all(&text);
    }
}

/// A watch may see a report while it is being written.
#[test]
fn no_beginning_of_a_failing_report_is_a_pass() {
    for path in [
        "reports/task-fail.md",
        "reports/fail-with-passing-sections.md",
        "reports/portuguese.md",
        "sprint-escalated/.squad/2026-01-12-csv-export/qa-report.md",
    ] {
        let text = fixture(path);
        for (end, _) in text.char_indices() {
            assert_ne!(report::read_file(&text[..end])[0].outcome, Outcome::Pass, "{}", &text[..end]);
        }
    }
}

#[test]
fn deep_nesting_leaves_the_stack_alone() {
    for opener in [">", "- ", "(", "[", "*a ", "$(", "{ ", "x=$(", "bash -c "] {
        read_with_all(&format!("{}T1: PASS", opener.repeat(20_000)));
    }
}
