//! `crew report`, as the body of a pull request.

use serde_json::json;

use crate::stage::script::*;
use crate::stage::terminal::TOGGLE;
use crate::stage::{Stage, clients};

fn task(id: &str, file: &str, gate: &str) -> Vec<serde_json::Value> {
    let path = format!(".team/tasks/{id}.md");
    vec![
        on(gate, [write(&path, &brief(id, "Totals", "dev-backend", file, "true"))]),
        calls([
            write(file, "total = 1\n"),
            bash(&format!("mv old-{id}.txt new-{id}.txt; API_TOKEN=hunter2hunter2 true")),
        ]),
        calls([specialist(&format!("qa-{id}"), "crew:qa", id, &path)]),
    ]
}

#[test]
fn it_leads_with_what_a_reviewer_needs_and_keeps_words_harmless() {
    let checks =
        |id: &str| [calls([bash("API_TOKEN=hunter2hunter2 true")]), says(&pass(id, "API_TOKEN=hunter2hunter2 true"))];
    let lead = [task("T1", "first.py", "totals"), task("T2", "second.py", "taxes")].concat();
    let stage = Stage::new(json!({ "lead": lead, "qa-T1": checks("T1"), "qa-T2": checks("T2") }));
    stage.shell("seq 3 > old-T1.txt; seq 4 > old-T2.txt");
    stage.commit();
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
    assert!(report.contains("4 files, +2 -0.") && report.contains("moved from old-T1.txt"), "{report}");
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

#[test]
#[ignore = "needs Chromium, as /usr/bin/chromium"]
fn a_ui_task_reaches_its_pull_request_with_the_pictures_from_before_and_after() {
    let playwright = clients::installed("playwright", "1.66.1");
    let shoot = |file: &str| {
        bash(&format!("npx playwright screenshot --viewport-size=1280,800 file://$PWD/index.html .team/qa/{file}"))
    };
    let page = |color: &str| format!("<body style='background:{color}'><h1>Orders</h1>");
    let check = "grep blue index.html";
    let briefing = brief("T1", "Make it blue", "crew:dev-frontend", "index.html", check) + "UI URL: index.html\n";
    let open = "crew report | gh pr create --title Blue --body-file - $(crew report --pictures | sed 's/^/--attach /')";
    let stage = Stage::new(json!({
        "lead": [
            on("Size it", [write(".team/tasks/T1.md", &briefing), create_task("T1 Make it blue"), shoot("T1-before.png")]),
            calls([specialist("dev", "crew:dev-frontend", "T1 dev", ".team/tasks/T1.md")]),
            on("it is built", [specialist("qa", "crew:qa", "T1 qa", ".team/tasks/T1.md")]),
            on("T1: PASS", [set_task("1", "completed")]),
            calls([bash("git checkout -qb team/blue && git commit -qam Blue"), bash(open)]),
            says("The pull request is open."),
        ],
        "dev": [calls([write("index.html", &page("blue"))]), says("it is built")],
        "qa": [calls([bash(check), shoot("T1.png")]), says(&pass("T1", check))],
    }));

    let browser = "~/.cache/ms-playwright/chromium_headless_shell-1260/chrome-headless-shell-linux64";
    stage.shell(&format!("mkdir -p {browser} && ln -s /usr/bin/chromium {browser}/chrome-headless-shell"));
    stage.shell(&format!("ln -s {}/.. node_modules", playwright.display()));
    stage.install(
        "gh",
        r#"cat > ~/body; while [ $# -gt 0 ]; do [ "$1" = --attach ] && cp "$2" ~/ && echo "$2" >> ~/attached; shift; done"#,
    );
    stage.write("index.html", page("red"));
    stage.write(".gitignore", "node_modules");
    stage.commit();
    let crew = stage.start(&["--allowedTools", "Bash", "Write"]);
    crew.say("/crew:team make the page blue");
    crew.see("may crew run").press(TOGGLE).answer(check, "y");
    stage.until("the pull request", |_| stage.home.join("T1.png").exists());

    let read = |name: &str| std::fs::read_to_string(stage.home.join(name)).unwrap();
    assert_eq!(read("attached"), ".team/qa/T1-before.png\n.team/qa/T1.png\n");
    for (name, color) in [("T1-before.png", [255, 0, 0]), ("T1.png", [0, 0, 255])] {
        assert!(read("body").contains(&format!(".team/qa/{name}")), "{}", read("body"));
        assert_eq!(image::open(stage.home.join(name)).unwrap().into_rgb8()[(640, 400)].0, color);
    }
    assert!(read("body").contains("proved"), "{}", read("body"));
}
