use std::path::Path;

use super::fixture;
use crate::formats::board;
use crate::formats::brief::{self, Brief};
use crate::formats::config::{self, TeamConfig};
use crate::formats::file_list::FileList;
use crate::formats::layout::{self, DocumentKind};

fn read_brief(id: &str, text: &str) -> Option<Brief> {
    brief::read(Path::new(&format!("/shop/.team/tasks/{id}.md")), text)
}

fn brief(id: &str) -> Brief {
    read_brief(id, &fixture(&format!("team/.team/tasks/{id}.md"))).unwrap()
}

#[test]
fn a_brief_with_inline_fields() {
    let expected = Brief {
        id: "T1".into(),
        title: "Filter orders by date".into(),
        owner: Some("dev-backend".into()),
        goal: "`GET /orders` takes a range of dates.".into(),
        files: FileList::new(["src/api/orders.rs", "tests/orders.rs"], Path::new("")),
        contract: "`from` and `to` are ISO dates, both inclusive.".into(),
        ui_url: None,
        is_refactoring: false,
        criteria: vec![
            "Orders outside the range are left out".into(),
            "An order placed on the last day is included".into(),
            "A malformed date gives 400".into(),
        ],
        run: vec!["cargo test orders".into(), "cargo clippy".into()],
    };
    assert_eq!(brief("T1"), expected);
}

#[test]
fn a_brief_with_bold_labels_and_dashes() {
    let brief = brief("T0");
    assert_eq!((brief.id.as_str(), brief.title.as_str()), ("T0", "Index orders by date"));
    assert_eq!(brief.owner.as_deref(), Some("dev-backend"));
    assert_eq!(*brief.files, ["migrations/0007_orders_placed_at.sql", "src/db/*.rs"]);
    assert_eq!(brief.ui_url, None);
    assert_eq!(brief.run, ["cargo test db"]);
}

#[test]
fn a_brief_with_headings_for_labels() {
    let brief = brief("T2");
    assert_eq!(brief.owner.as_deref(), Some("dev-frontend"));
    assert_eq!(brief.goal, "Elegir un rango de fechas sobre la lista.");
    assert_eq!(*brief.files, ["web/src/orders/", "web/app/(shop)/[id]/page.tsx", "web/tests/**/*.{ts,tsx}"]);
    assert_eq!(brief.contract.lines().count(), 2);
    assert_eq!(brief.ui_url.as_deref(), Some("http://localhost:5173/orders"));
    assert_eq!(brief.criteria, ["Hay dos campos de fecha sobre la tabla", "La lista cambia al elegir una fecha"]);
    assert_eq!(brief.run, ["cd web && npm test"]);
}

#[test]
fn an_owner_is_the_whole_name_without_its_note() {
    for owner in ["Tech Lead", "`Tech Lead` (me)", "@Tech Lead — for now"] {
        let brief = read_brief("T1", &format!("# T1 A\nOwner: {owner}\nGoal: b\nRun: c")).unwrap();
        assert_eq!(brief.owner.as_deref(), Some("Tech Lead"), "{owner}");
    }
}

#[test]
fn files_are_picked_out_of_their_notes() {
    for (written, files) in [
        ("pkg/__init__.py, src/*/a.ts, lib/*/b.ts", &["pkg/__init__.py", "src/*/a.ts", "lib/*/b.ts"][..]),
        ("`a.rs` (new) and `b.rs`", &["a.rs", "b.rs"]),
        ("./a.rs:10-20; Makefile. Don't touch b.rs", &["a.rs", "Makefile"]),
        ("\n- New: src\\a.rs\n- `my docs/b.md` - mirrors c.md", &["src/a.rs", "my docs/b.md"]),
        ("\n- a.rs — parsing, errors, tests", &["a.rs"]),
        ("web/src: the pages", &["web/src"]),
        ("/shop/src/a.rs, /shop/web/", &["src/a.rs", "web"]),
        ("none", &[]),
        ("TBD", &[]),
    ] {
        assert_eq!(
            &*read_brief("T1", &format!("# T1 A\nGoal: b\nFiles: {written}")).unwrap().files,
            files,
            "{written}"
        );
    }
}

#[test]
fn a_brief_covers_its_files_folders_and_globs() {
    let (backend, frontend) = (brief("T0"), brief("T2"));
    for path in ["web/src/orders/list/Row.tsx", "./web/app/(shop)/[id]/page.tsx", "web/tests/a.ts", "web/tests/a/b.tsx"]
    {
        assert!(frontend.covers(path), "{path}");
    }
    for path in ["web/src/orders-old/a.ts", "web/tests/a.js", "src/api/orders.rs", "web/src/orders/../../x.ts"] {
        assert!(!frontend.covers(path), "{path}");
    }
    assert!(backend.covers("src/db/pool.rs") && !backend.covers("src/db/old/pool.rs"));

    let paths = ["a.js", "lib.js", "lib/b.js", "lib/c.css", "library/d.js"].into();
    for (entries, covered) in [("lib/ a.js", "a.js lib/b.js lib/c.css"), ("*.css", "lib/c.css"), ("li", "")] {
        let list = crate::formats::file_list::FileList::new(entries.split(' '), "/shop".as_ref());
        assert_eq!(Vec::from_iter(list.covered_among(&paths)).join(" "), covered);
    }
}

#[test]
fn a_brief_has_the_id_of_its_file() {
    for text in ["# Task 2: Picker\nT1 must land first.\nGoal: b\nFiles: a.js", "## Goal\nb\n## Files\n- a.js"] {
        let brief = read_brief("T2", text).unwrap();
        assert_eq!((&*brief.id, &*brief.goal, brief.covers("a.js")), ("T2", "b", true), "{text}");
    }
}

#[test]
fn a_list_of_files_that_is_too_long_covers_everything() {
    let listing = |count| (0..count).map(|nth| format!("- src/{nth}/*.js\n")).collect::<String>();
    let files = |count| read_brief("T1", &format!("# T1 A\nGoal: b\nFiles:\n{}", listing(count))).unwrap().files;
    assert!(!files(100).covers("other.js") && files(101).covers("other.js"));
    assert!(files(6_000).is_empty());
}

#[test]
fn another_tools_task_is_no_brief() {
    assert_eq!(read_brief("T1", &fixture("other-tools/.team/tasks/T1.md")), None);
}

#[test]
fn a_task_id_must_be_unambiguous() {
    for text in ["T1 Filter orders", "[t01] Filter", "verify T1", ".team/tasks/T1.md", "T1: build on T0", "Task T1"] {
        assert_eq!(brief::task_id(text).as_deref(), Some("T1"), "{text}");
    }
    for text in ["verify T1 and T2", "T1, T2", "T1-T3", "UT1", "2026-01-05T10:00", "T1000x", "Filter orders"] {
        assert_eq!(brief::task_id(text), None, "{text}");
    }
}

#[test]
fn config_keeps_defaults_for_empty_values_and_ignores_the_prose() {
    let expected = TeamConfig {
        tracker: "chat".into(),
        ui_browser: None,
        dev_split: "front-back".into(),
        qa_effort: "high".into(),
        max_fix_rounds: 2,
        ui_url: Some("http://localhost:5173/#/orders".into()),
        pr: true,
        ..TeamConfig::default()
    };
    let text = fixture("team/.team/config.md");
    assert_eq!(config::read(&text), Ok(expected.clone()));
    assert_eq!(config::read(&format!("\u{feff}# Team\n\n{text}").replace('\n', "\r\n")), Ok(expected));
    assert_eq!(config::read(""), Ok(TeamConfig::default()));
    assert_eq!(config::read("- **Max fix rounds:** 1").unwrap().max_fix_rounds, 1);
}

#[test]
fn a_check_is_read_whole_however_it_is_written() {
    for (written, command) in [
        ("make a\n  && make b", "make a && make b"),
        ("|\n  make a && make b", "make a && make b"),
        (">-\n  make\n  test", "make test"),
        ("|\n  # Both must pass.\n  cd api\n  make \\\n    a\n  make b", "cd api && { make \\\n  a\n} && make b"),
        ("\n  - cd web && make\n  - make b", "(cd web && make) && make b"),
        ("\"make 'a'\n  b\"", "make 'a' b"),
        ("pytest -k 'a: b'  # slow", "pytest -k 'a: b'"),
        ("! grep -r TODO src", "! grep -r TODO src"),
        ("[ -f a ] && make", "[ -f a ] && make"),
        ("\"$PYTHON\" -m pytest", "\"$PYTHON\" -m pytest"),
        ("`make test`", "make test"),
        ("true", "true"),
    ] {
        let config = config::read(&format!("---\nother:\n  check: no\ncheck: {written}\npr: on\n---\n")).unwrap();
        assert_eq!((config.check.command.as_str(), config.pr), (command, true), "{written}");
    }
}

#[test]
fn a_list_of_globs_is_read_whole_however_it_is_written() {
    for written in [
        "**/*.{a,b}, data/*",
        "\"**/*.{a,b}\", \"data/*\"",
        "['**/*.{a,b}',\n  ./data/*]",
        "[**/*.{a,b}, data/*]",
        "\n  - '**/*.{a,b}'\n  - data/*  # old",
        "\n- \"**/*.{a,b}\"\n- data/*",
        "\n  - **/*.{a,b}\n  - data/*",
    ] {
        let config = config::read(&format!("---\ncheck_tests: {written}\n---\n")).unwrap();
        assert_eq!(config.check.tests, ["**/*.{a,b}", "data/*"], "{written}");
    }
}

#[test]
fn a_config_error_names_its_line() {
    for (settings, message) in [
        ("max_fix_rounds: many", "line 2: `max_fix_rounds` must be a whole number, not `many`"),
        ("\ntracker: paper", "line 3: `tracker` must be one of ask, jira, notion, chat, not `paper`"),
        ("pr: on\npr: off", "line 3: `pr` is already set on line 2"),
        ("pr = on", "line 2: expected `key: value`, found `pr = on`"),
        (
            "ui_url: \"http://a",
            "line 2: this is not YAML (while scanning a quoted scalar, found unexpected end of stream)",
        ),
        ("tracker: [jira, notion]", "line 2: `tracker` must be one value"),
        ("check:\n  unit: make", "line 2: `check` must be a command, or a list of commands"),
    ] {
        assert_eq!(config::read(&format!("---\n{settings}\n---")).unwrap_err().to_string(), message);
    }
}

#[test]
fn the_board_gives_a_row_for_each_task() {
    let rows = board::read(&fixture("team/.team/board.md"));
    let rows: Vec<_> = rows.iter().map(|row| (&*row.task, &*row.status)).collect();
    assert_eq!(rows, [("T0", "done"), ("T1", "in-progress"), ("T2", "todo"),]);
}

#[test]
fn a_path_says_what_a_file_is() {
    for (path, kind) in [
        ("shop/.team/config.md", Some(DocumentKind::Config)),
        (".team/plan.md", Some(DocumentKind::Plan)),
        (".team/board.md", Some(DocumentKind::Board)),
        (".team/active", Some(DocumentKind::Active)),
        (".team/tasks/T0.md", Some(DocumentKind::Brief)),
        (".team/qa/T2.png", Some(DocumentKind::Screenshot { task: "T2".into(), before: false })),
        (".team/qa/t2-before.PNG", Some(DocumentKind::Screenshot { task: "T2".into(), before: true })),
        (".squad/2026-01-05-a/state.md", Some(DocumentKind::SprintState)),
        ("elsewhere/plan.md", Some(DocumentKind::SprintPlan)),
        ("a/review-devex.md", Some(DocumentKind::Review { reviewer: "devex".into() })),
        ("a/qa-report.md", Some(DocumentKind::QaReport)),
        ("a/verdict.md", Some(DocumentKind::Verdict)),
        (".squad/learnings.md", Some(DocumentKind::Learnings)),
        (".team/auth.json", None),
        (".team/tasks/notes.md", None),
        (".team/tasks/T1.md.swp", None),
        ("tasks/T1.md", None),
        ("config.md", None),
    ] {
        assert_eq!(layout::kind(Path::new(path)), kind, "{path}");
    }
}
