//! What a pass was worth, and whether the project still holds it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::story::Beat::{self, *};
use super::story::{MAIN, Story, WORKTREE};
use crate::evidence::{Standing, Unproved};
use crate::model::FindingKind::{Fails, OldTestsFail, Unknown};
use crate::model::Task;

const T1_PASSED: [Beat; 3] = [Briefs("T1", "a.js"), Writes("T1", MAIN, "a.js", "one"), Files("T1", MAIN, "PASS")];
const PROVED: Beat = Proves("T1", None);

#[track_caller]
fn assert_outcomes(opening: &[Beat], cases: &[(&[Beat], &str)]) {
    for (beats, expected) in cases {
        assert_eq!(Story::of(&[opening, beats].concat()).outcome(), *expected, "{beats:?}");
    }
}

#[test]
fn a_proof_decides_the_standing_and_a_change_only_the_freshness() {
    assert_outcomes(
        &T1_PASSED,
        &[
            (&[], "T1 seen"),
            (&[PROVED], "T1 proved"),
            (&[Proves("T1", Some(Fails))], "T1 refuted, refuted"),
            (&[Proves("T1", Some(OldTestsFail))], "T1 doubtful, doubtful"),
            (&[Proves("T1", Some(OldTestsFail)), AcceptsDoubts], "T1 doubt accepted"),
            (&[Proves("T1", Some(Unknown))], "T1 seen"),
            (&[DeclinesCheck], "T1 seen"),
            (&[PROVED, UserWrites("a.js", "two")], "T1 proved, stale"),
            (&[PROVED, UserWrites("a.js", "two"), UserWrites("a.js", "one")], "T1 proved"),
            (&[PROVED, UserWrites("README.md", "two")], "T1 proved"),
            (&[PROVED, UserWrites("nobodys.js", "two")], "T1 proved, stale"),
            (&[PROVED, Writes("T1", MAIN, "a.js", "two"), PROVED], "T1 proved, stale"),
            (&[PROVED, Writes("T1", MAIN, "unlisted.js", "two")], "T1 proved, stale"),
            (
                &[Proves("T1", Some(Fails)), UserWrites("a.js", "two"), Proves("T1", Some(Unknown))],
                "T1 refuted, refuted, stale",
            ),
            (&[Claims("T1")], "T1 claimed, unbacked"),
            (&[Claims("T1"), UserWrites("b.js", "two"), UserWrites("b.js", "old"), PROVED], "T1 proved"),
        ],
    );
}

#[test]
fn later_work_that_passes_leaves_an_earlier_pass_standing() {
    let (t2, passes) = (Briefs("T2", "a.js, b.js"), Files("T2", MAIN, "PASS"));
    let (edit, follow_up) = (Writes("T2", MAIN, "a.js", "two"), Briefs("T1", "a.js, c.js"));
    let (edit_again, passes_again) = (Writes("T1", MAIN, "a.js", "two"), Files("T1", MAIN, "PASS"));
    assert_outcomes(
        &[&T1_PASSED[..], &[PROVED]].concat(),
        &[
            (&[t2, edit], "T1 proved, stale"),
            (&[t2, edit, passes], "T1 proved; T2 seen"),
            (&[t2, edit, passes, Proves("T1", Some(Fails))], "T1 refuted, refuted; T2 seen"),
            (&[t2, edit, Files("T2", MAIN, "FAIL")], "T1 proved, stale; T2 seen"),
            (&[t2, edit, Claims("T2")], "T1 proved, stale; T2 claimed, unbacked"),
            (&[t2, edit, passes, UserWrites("a.js", "three")], "T1 proved, stale; T2 seen, stale"),
            (&[t2, edit_again, passes], "T1 proved, stale; T2 seen"),
            (&[Briefs("T2", "b.js"), UserWrites("a.js", "two"), passes], "T1 proved, stale; T2 seen"),
            (&[NewGoal, follow_up, edit_again, passes_again, PROVED], "T1 proved; T1 proved"),
            (&[follow_up, edit_again, passes_again], "T1 proved; T1 seen"),
            (&[NewGoal, Briefs("T1", "b.js"), Writes("T1", MAIN, "b.js", "two")], "T1 proved"),
        ],
    );
}

#[test]
fn a_commit_must_take_all_of_a_task_but_not_what_is_built_on_it() {
    let writes = [Writes("T1", MAIN, "a.js", "one"), Writes("T1", MAIN, "b.js", "one")];
    let opening =
        [Briefs("T1", "a.js, b.js"), writes[0], writes[1], Files("T1", MAIN, "PASS"), Commits("a.js", "b.js")];
    let later = [Briefs("T2", "b.js"), Writes("T2", MAIN, "b.js", "two"), Files("T2", MAIN, "PASS")];
    assert_outcomes(&opening, &[(&[], "T1 seen, stale"), (&later, "T1 seen; T2 seen")]);
}

#[test]
fn what_a_pass_was_worth_outlasts_what_later_work_does_to_it() {
    let later = [PROVED, Briefs("T2", "b.js"), Writes("T2", MAIN, "b.js", "two")];
    let mut story = Story::of(&[&T1_PASSED[..], &later].concat());
    let first = |story: &Story| story.team.evidence().goals[0].verdicts[0].clone();
    assert_eq!((first(&story).holds(), first(&story).lack_of_proof()), (true, Some(Unproved::CodeChanged)));
    story.play(Proves("T1", Some(Fails)));
    assert_eq!((first(&story).standing_when_given(), first(&story).standing()), (Standing::Proved, Standing::Refuted));

    let story = Story::of(&[&T1_PASSED[..], &[PROVED, NewGoal], &later[1..]].concat());
    assert_eq!((first(&story).lack_of_proof(), story.owed()), (None, Vec::new()));
}

#[test]
fn a_pass_in_a_worktree_is_fresh_once_its_work_is_merged() {
    let (there, here) = (Files("T1", WORKTREE, "PASS"), Files("T1", MAIN, "PASS"));
    let merge = Merges("a.js", "one");
    assert_outcomes(
        &[Briefs("T1", "a.js, b.js"), Writes("T1", WORKTREE, "a.js", "one")],
        &[
            (&[there], "T1 seen, stale"),
            (&[there, PROVED], "T1 proved, stale"),
            (&[there, merge], "T1 seen"),
            (&[there, merge, PROVED], "T1 proved"),
            (&[here], "T1 seen, stale"),
            (&[here, merge], "T1 seen, stale"),
            (&[here, merge, PROVED], "T1 proved"),
            (&[here, LeadWrites("a.js", "one"), PROVED], "T1 proved"),
            (&[UserWrites("b.js", "mine"), there, merge, PROVED], "T1 proved"),
            (&[there, Merges("a.js", "both"), Merges("lock.json", "new"), PROVED], "T1 proved"),
            (&[there, Merges("a.js", "both"), PROVED, UserWrites("a.js", "more")], "T1 proved, stale"),
            (&[there, LeadWrites("a.js", "by hand"), PROVED], "T1 proved, stale"),
            (&[there, Writes("T1", WORKTREE, "a.js", "two"), Merges("a.js", "two"), PROVED], "T1 proved, stale"),
        ],
    );
}

#[test]
fn the_projects_check_always_counts() {
    let cases: [(&[Beat], &[Beat], &[&str]); 6] = [
        (&[], &[], &["T1: npm test -- T1"]),
        (&[NamesCheck("make test")], &[], &["T1: make test && npm test -- T1"]),
        (&[HasPlainCheck("npm test")], &[], &["T1: npm test && npm test -- T1"]),
        (&[HasPlainCheck("npm test"), NamesCheck("npm test -- T1")], &[], &["T1: npm test -- T1"]),
        (&[NamesCheck("make test")], &[PROVED], &[]),
        (&[], &[PROVED, NamesCheck("make test")], &["T1: make test && npm test -- T1"]),
    ];
    for (before, after, expected) in cases {
        assert_eq!(Story::of(&[before, &T1_PASSED, after].concat()).owed(), expected, "{before:?} {after:?}");
    }
    assert_outcomes(&T1_PASSED, &[(&[PROVED, NamesCheck("make test")], "T1 seen")]);
    let alone = |check| Story::of(&[check, LeadWrites("a.js", "one")]).owed();
    assert_eq!((alone(NamesCheck("make")), alone(HasPlainCheck("make"))), (vec!["work: make".into()], Vec::new()));
}

#[test]
fn a_follow_up_that_the_lead_does_under_an_old_id_is_proved() {
    let edit = LeadWrites("a.js", "two");
    assert_outcomes(
        &[&T1_PASSED[..], &[PROVED]].concat(),
        &[
            (&[NewGoal, BriefsItself("T1", "a.js"), edit, PROVED], "T1 proved; T1 proved"),
            (&[BriefsItself("T1", "a.js, b.js"), edit, PROVED], "T1 proved; T1 proved"),
            (&[BriefsItself("T1", "a.js"), edit, PROVED], "T1 proved"),
            (&[BriefsItself("T1", "a.js"), edit, PROVED, LeadWrites("a.js", "three")], "T1 proved, stale, not proved"),
        ],
    );
    let after_failure =
        Story::of(&[&T1_PASSED[..2], &[Files("T1", MAIN, "FAIL"), BriefsItself("T1", "a.js")]].concat());
    assert_eq!(after_failure.owed(), [""; 0]);
}

#[test]
fn a_task_on_the_list_belongs_to_the_goal_that_briefs_it() {
    for (opening, subject, expected) in [
        (&T1_PASSED[..], "T1 b.js", 2),
        (&T1_PASSED[..], "T1 Something else", 2),
        (&T1_PASSED[..2], "T1 b.js", 2),
        (&T1_PASSED[..2], "T1 a.js", 1),
    ] {
        let last = Story::of(opening).team.latest();
        let story = Story::of(&[opening, &[Briefs("T1", "b.js")]].concat());
        let created = last + chrono::TimeDelta::seconds(1);
        let task = Task { subject: subject.into(), label: Some("T1".into()), created, ..Task::default() };
        assert_eq!(story.team.evidence().goal_for(&task).unwrap().number, expected, "{subject}");
    }
}

#[test]
fn deleting_a_brief_withdraws_its_task_but_hides_no_verdict() {
    let (t2, deletes) = (Briefs("T2", "b.js"), DeletesBrief("T2"));
    let cases: [(&[Beat], &[&str]); 6] = [
        (&[t2], &["T2 has no verdict"]),
        (&[t2, deletes], &[]),
        (&[t2, deletes, t2], &["T2 has no verdict"]),
        (&[t2, Files("T2", MAIN, "FAIL"), deletes], &["T2 ends in fail"]),
        (&[DeletesBrief("T1")], &[]),
        (&[Briefs("T1", "other.js"), DeletesBrief("T1")], &[]),
    ];
    for (beats, expected) in cases {
        let story = Story::of(&[&T1_PASSED, beats].concat());
        let goal = story.team.evidence().current().unwrap();
        assert_eq!(
            (goal.number, goal.shortfalls()),
            (1, expected.iter().map(|line| line.to_string()).collect()),
            "{beats:?}"
        );
    }
}

#[test]
fn a_task_is_to_change_code_unless_it_lists_only_prose_and_tests() {
    let is_to = |files| Story::of(&[Briefs("T1", files)]).team.evidence().goals[0].is_to_change_code("T1");
    assert!(["src/", "a.js, tests/a.test.js", "src/**", "none"].into_iter().all(is_to));
    assert!(!["README.md", "docs/", "tests/, docs/*.md", "test/**", "a_test.go"].into_iter().any(is_to));
}

#[test]
fn a_panic_while_weighing_leaves_no_pass_standing() {
    let mut story = Story::of(&[&T1_PASSED[..], &[PROVED]].concat());
    assert!(catch_unwind(AssertUnwindSafe(|| story.team.distrusting_on_panic(|_| panic!("a bug")))).is_err());
    assert_eq!(story.outcome(), "T1 proved, unknown");
    story.team.derive();
    assert_eq!(story.outcome(), "T1 proved");
}

/// [`Story::of`] makes the comparison.
#[test]
fn weighing_only_what_a_change_affects_comes_to_the_same_as_weighing_everything() {
    let (task, tree) = (|| select(&["T1", "T2"][..]), || select(&[MAIN, MAIN, WORKTREE][..]));
    let (file, content) =
        (|| select(&["a.js", "b.js", "c.js", "README.md"][..]), || select(&["old", "one", "two"][..]));
    let beat = prop_oneof![
        1 => Just(NewGoal),
        2 => (task(), select(&["a.js", "a.js, b.js", "none"][..])).prop_map(|(id, files)| Briefs(id, files)),
        6 => (task(), tree(), file(), content()).prop_map(|(id, tree, file, content)| Writes(id, tree, file, content)),
        3 => (file(), content()).prop_map(|(file, content)| UserWrites(file, content)),
        2 => (file(), content()).prop_map(|(file, content)| Merges(file, content)),
        4 => (task(), tree()).prop_map(|(id, tree)| Files(id, tree, "PASS")),
        3 => task().prop_map(|id| Proves(id, None)),
    ];
    let config = Config { failure_persistence: None, cases: 150, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&proptest::collection::vec(beat, 4..16), |beats| {
        Story::of(&[&[NamesCheck("make")], &beats[..]].concat());
        Ok(())
    });
    outcome.unwrap();
}
