use super::fixture;
use crate::formats::consensus::ConsensusRuling::{Dismiss, Fix, Triage};
use crate::formats::consensus::Vote::{Absent, Disagrees, Found, Unclear};
use crate::formats::consensus::{self, Consensus, ConsensusRow};
use crate::formats::report::Outcome;
use crate::formats::review::Severity::{Critical, Suggestion, Warning};
use crate::formats::review::{self, Review, ReviewFinding};
use crate::formats::sprint;
use crate::formats::sprint::PhaseStatus::{Blocked, Done, Pending, Running, Skipped};

const APPROVED: &str = "sprint-approved/.squad/2026-01-05-rate-limit";
const ESCALATED: &str = "sprint-escalated/.squad/2026-01-12-csv-export";
const THREE_REVIEWERS: &str = "three-reviewers/squad-artifacts/shop/2026-02-02-dark-mode";

fn file(sprint: &str, name: &str) -> String {
    fixture(&format!("{sprint}/{name}.md"))
}

fn verdict(sprint: &str) -> Consensus {
    consensus::read(&file(sprint, "verdict")).unwrap()
}

#[test]
fn state_gives_the_title_and_phases() {
    for (folder, title, statuses) in [
        (APPROVED, "Limit login attempts", &[Skipped, Done, Done, Done, Pending][..]),
        (ESCALATED, "Export orders as CSV", &[Done, Done, Done, Done, Blocked]),
        (THREE_REVIEWERS, "Dark mode", &[Done, Done, Done, Running]),
    ] {
        let state = sprint::read_state(&file(folder, "state")).unwrap();
        assert_eq!(state.title, title);
        assert_eq!(state.phases.iter().map(|phase| phase.status).collect::<Vec<_>>(), statuses);
        assert!(state.phases.iter().any(|phase| phase.name == "build"));
    }
    assert_eq!(sprint::read_state(&fixture("other-tools/.squad/state.md")), None);
}

#[test]
fn a_plan_names_files_among_its_prose() {
    assert_eq!(
        *sprint::read_plan(std::path::Path::new(""), &file(APPROVED, "plan")).files,
        ["app/limits/__init__.py", "app/auth/login.py", "settings.toml", "tests/limits"]
    );
}

#[test]
fn learnings_are_the_list_items() {
    assert_eq!(
        sprint::read_learnings(&fixture("sprint-approved/.squad/learnings.md")),
        [
            "2026-01-05 rate-limit: Account names compare without case.",
            "2026-01-05 rate-limit: A 429 needs `Retry-After`, or clients retry at once.",
        ]
    );
}

#[test]
fn a_review_gives_its_findings() {
    let findings = vec![
        ReviewFinding {
            severity: Warning,
            title: "The counter never shrinks".into(),
            file: Some("app/limits/__init__.py:18".into()),
            issue: "Addresses stay in memory after their window ends.".into(),
        },
        ReviewFinding {
            severity: Suggestion,
            title: "Name the window".into(),
            file: Some("app/auth/login.py:44".into()),
            issue: "90 is a bare number.".into(),
        },
    ];
    assert_eq!(review::read(&file(APPROVED, "review-a")), Some(Review { findings, clean: false }));
}

#[test]
fn a_review_is_clean_only_if_it_says_so_and_finds_nothing() {
    for text in [file(APPROVED, "review-b"), file(THREE_REVIEWERS, "review-eng"), file(THREE_REVIEWERS, "review-devex")]
    {
        assert_eq!(review::read(&text), Some(Review { findings: vec![], clean: true }), "{text}");
    }
    assert!(!review::read("### [CRITICAL] Data loss\nVERDICT: CLEAN").unwrap().clean);
    for text in ["Looks fine.", "VERDICT: NOT CLEAN", "Verdict: clean up first", "### [CRITICAL|WARNING] <title>"] {
        assert_eq!(review::read(text), None, "{text}");
    }
}

#[test]
fn an_approved_sprint_passes() {
    let consensus = verdict(APPROVED);
    assert_eq!((consensus.outcome, consensus.heading.as_str()), (Outcome::Pass, "APPROVED WITH NOTES"));
    assert_eq!(consensus.rounds.iter().map(|round| round.number).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(consensus.rounds[0].voters, ["Judge A", "Judge B", "QA"]);
    assert_eq!(
        consensus.rounds[0].rows[1],
        ConsensusRow {
            finding: "No `Retry-After` header".into(),
            severity: Some(Warning),
            votes: vec![Found, Disagrees, Found],
            written: Some(Fix),
        }
    );
    assert!(!consensus.rounds.iter().flat_map(|round| &round.rows).any(ConsensusRow::breaks_rule));
    assert_eq!(verdict(THREE_REVIEWERS).rounds[0].rows[0].votes, [Absent, Disagrees, Found, Absent]);
}

#[test]
fn an_escalated_sprint_fails_and_its_wrong_rulings_show() {
    let consensus = verdict(ESCALATED);
    assert_eq!((consensus.outcome, consensus.heading.as_str()), (Outcome::Fail, "ESCALATED"));
    assert_eq!(consensus.rounds[1].rows.iter().map(ConsensusRow::breaks_rule).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn a_sprint_with_no_single_verdict_is_unknown() {
    for text in [
        "# Verdict: APPROVED | APPROVED WITH NOTES | ESCALATED",
        "# Verdict: APPROVED\n## Final Status\nESCALATED",
        "# Verdict: APPROVED once the tests pass",
        "| Finding | Severity | A | B |\n|-|-|-|-|\n| Leak | WARNING | YES | no |",
    ] {
        let consensus = consensus::read(text).unwrap();
        assert!(consensus.outcome == Outcome::Unknown && consensus.doubt.is_some(), "{text}");
    }
    assert_eq!(consensus::read("# Verdict: use Postgres"), None);
}

#[test]
fn rulings_follow_from_the_votes() {
    for (severity, votes, ruling) in [
        (Some(Suggestion), [Found, Found, Disagrees], Some(Fix)),
        (Some(Critical), [Found, Disagrees, Disagrees], Some(Fix)),
        (Some(Warning), [Found, Disagrees, Absent], Some(Triage)),
        (Some(Suggestion), [Found, Absent, Absent], Some(Triage)),
        (Some(Suggestion), [Found, Disagrees, Absent], Some(Dismiss)),
        (Some(Critical), [Disagrees, Disagrees, Absent], None),
        (Some(Warning), [Found, Unclear, Absent], None),
        (Some(Critical), [Found, Unclear, Absent], Some(Fix)),
        (None, [Found, Absent, Absent], None),
        (None, [Found, Found, Absent], Some(Fix)),
    ] {
        let row = ConsensusRow { finding: String::new(), severity, votes: votes.into(), written: None };
        assert_eq!(row.computed(), ruling, "{row:?}");
    }
}

#[test]
fn an_approval_does_not_stand_over_a_fix_however_the_rounds_are_laid_out() {
    let table = |row: &str| format!("\n| Finding | Severity | A | B | Verdict |\n|-|-|-|-|-|\n| {row} |\n\n");
    let (fix, note) = (table("Leak | CRITICAL | YES | YES | FIX"), table("Name | SUGGESTION | YES | - | TRIAGE"));
    let read = |body: &str| consensus::read(&format!("# Verdict: APPROVED\n{body}")).unwrap();
    for body in [
        format!("## Round 1{fix}No need for round 2."),
        format!("## Round 1{fix}## Round 2\nNot run."),
        format!("## Round 1{fix}### Suggestions{note}"),
        format!("## Round 2{fix}## Round 1{note}"),
        table("Leak | WARNING | ✅ | ✅ | FIX"),
        format!("{}{fix}", "- a note\n".repeat(6_000)),
    ] {
        assert_eq!(read(&body).outcome, Outcome::Unknown, "{body:.300}");
    }
    assert_eq!(read(&format!("## Round 1{note}### More{fix}")).rounds.len(), 1);
    for body in [format!("## Round 2{note}## Round 1{fix}"), format!("{fix}Round 2: nothing found.")] {
        assert_eq!(read(&body).outcome, Outcome::Pass, "{body}");
    }
}

#[test]
fn a_plan_declares_a_refactoring_as_a_brief_does() {
    for (value, expected) in [("yes", true), ("Yes, no behaviour changes", true), ("true", true), ("no", false)] {
        let plan = sprint::read_plan(std::path::Path::new(""), &format!("Refactoring: {value}"));
        assert_eq!(plan.is_refactoring, expected, "{value}");
    }
}

#[test]
fn a_plans_checks_are_on_run_lines_or_under_their_heading() {
    let run = |plan: &str| sprint::read_plan(std::path::Path::new(""), plan).run;
    assert_eq!(run("1. Edit `a.js`\n\nRun: `npm test`\nRun: `npm run lint`"), ["npm test", "npm run lint"]);
    assert_eq!(
        run("## Checks\n- `make`: builds\n```\n$ make test\n```\n## Out of scope\n- `b.js`"),
        ["make", "make test"]
    );
}
