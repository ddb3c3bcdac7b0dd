//! `crew report`, as the body of a pull request.

use serde_json::json;

use crate::stage::Stage;
use crate::stage::script::*;

fn task(id: &str, file: &str, gate: &str) -> Vec<serde_json::Value> {
    let path = format!(".team/tasks/{id}.md");
    vec![
        on(gate, [write(&path, &brief(id, "Totals", "dev-backend", file, "true"))]),
        calls([write(file, "total = 1\n"), bash("API_TOKEN=hunter2hunter2 true")]),
        calls([specialist(&format!("qa-{id}"), "crew:qa", id, &path)]),
    ]
}

#[test]
fn it_leads_with_what_a_reviewer_needs_and_keeps_words_harmless() {
    let checks =
        |id: &str| [calls([bash("API_TOKEN=hunter2hunter2 true")]), says(&pass(id, "API_TOKEN=hunter2hunter2 true"))];
    let lead = [task("T1", "first.py", "totals"), task("T2", "second.py", "taxes")].concat();
    let stage = Stage::new(json!({ "lead": lead, "qa-T1": checks("T1"), "qa-T2": checks("T2") }));
    stage.configure("[proof]\nautomatic = false\n");
    let crew = stage.start(&["--allowedTools", "Bash", "Write"]);
    for (verdicts, request) in [(1, "totals for @octocat, closes #1 <img src=x> [a](http://b.example)"), (2, "taxes")] {
        crew.say(&format!("/crew:team {request}"));
        stage.until("a verdict", |status| status["evidence"].as_array().is_some_and(|all| all.len() == verdicts));
        stage.crew(&["ctl", "wait"]);
    }

    let report = stage.crew_says(&["report"]);
    let headings: Vec<&str> = report.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(
        headings,
        ["Request", "Files changed", "Evidence", "What crew proved", "Changes to tests", "Left open", "Cost"]
    );
    assert!(report.contains("| first.py | +1 -0 | lead | new") && report.contains("API_TOKEN=[masked]"), "{report}");
    assert!(!report.contains("hunter2"));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&report));
    assert!(!html.contains("<img") && !html.contains("<a ") && html.contains("<code>@octocat,</code>"), "{html}");

    let second = stage.crew_says(&["report", "--request", "2"]);
    assert!(second.contains("second.py") && !second.contains("first.py") && !second.contains("octocat"), "{second}");
    stage.crew_refuses(&["report", "--request", "3"], "this run has 2 requests");
}

#[test]
fn a_long_record_keeps_within_github_s_limit_unless_it_is_wanted_in_full() {
    let stage = Stage::without_claude("shop");
    let _run = stage.start_stand_in_detached();
    for nth in 1..=150 {
        let title = format!("Part {nth} {}", "of a long title ".repeat(20));
        stage.write(format!(".team/tasks/T{nth}.md"), brief(&format!("T{nth}"), &title, "dev", "a.py", "true"));
    }
    stage.until("every brief", |status| status["briefs"].as_array().is_some_and(|briefs| briefs.len() > 99));
    let (report, full) = (stage.crew_says(&["report"]), stage.crew_says(&["report", "--full"]));
    assert!(report.len() < 65_536 && full.len() > 65_536, "{} and {}", report.len(), full.len());
    assert!(report.contains("`crew report --full` has them all") && report.trim_end().ends_with("</details>"));
}
