//! crew's figures against the real client's own.

use serde_json::{Value, json};

use crate::stage::script::*;
use crate::stage::terminal::TOGGLE;
use crate::stage::{Stage, wait_for};

fn usage(stage: &Stage, paths: &[&str]) -> Value {
    serde_json::from_str(&stage.crew_says(&[&["usage", "--json"], paths].concat())).unwrap()
}

fn print(stage: &Stage, arguments: &[&str]) -> Value {
    let output =
        stage.command("claude").args(["-p", "hello", "--output-format", "json"]).args(arguments).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Every id of a model in the client's program.
fn known_models(stage: &Stage) -> Vec<String> {
    let id = "claude-((opus|sonnet|haiku|fable|mythos)(-[0-9]{1,2}){1,2}|3(-[57])?-(opus|sonnet|haiku))";
    let ids = stage.shell(&format!("grep -aoE '{id}\\b' \"$(command -v claude)\" | sort -u"));
    ids.lines().map(Into::into).collect()
}

#[test]
fn every_model_and_option_costs_what_the_client_s_ledger_says() {
    let stage = Stage::new(json!({}));
    let models = known_models(&stage);

    let options = [
        json!({}),
        json!({ "speed": "fast" }),
        json!({ "inference_geo": "us" }),
        json!({ "speed": "fast", "inference_geo": "us", "server_tool_use": { "web_search_requests": 3 } }),
        json!({ "cache_creation": { "ephemeral_1h_input_tokens": 150, "ephemeral_5m_input_tokens": 50 } }),
    ];
    let (mut compared, mut differences) = (0, Vec::new());
    for model in models {
        let steps = options.each_ref().map(|billing| json!({ "billing": billing, "tools": [read("none")] }));
        stage.script(json!({ "lead": steps }));
        let ledger = print(&stage, &["--model", &model]);
        // Without the closing statement, crew has only its own table to go by.
        let session = ledger["session_id"].as_str().unwrap();
        let rows = stage.shell(&format!("cat ~/.claude/projects/*/{session}.jsonl"));
        let (statements, rows): (Vec<&str>, Vec<&str>) =
            rows.lines().partition(|row| row.contains(r#""type":"cost-state""#));
        if statements[0].contains(r#""hasUnknownModelCost":true"#) {
            continue;
        }
        compared += 1;
        stage.write("rows.jsonl", rows.join("\n"));
        let (ours, theirs) = (&usage(&stage, &["rows.jsonl"])["totals"]["cost_usd"], &ledger["total_cost_usd"]);
        if (ours.as_f64().unwrap() - theirs.as_f64().unwrap()).abs() > 1e-7 {
            differences.push(format!("{model}: {ours} for {theirs}"));
        }
    }
    assert!(compared > 20 && differences.is_empty(), "of {compared}: {differences:#?}");
}

#[test]
fn forks_add_only_what_they_spent_themselves() {
    let stage = Stage::new(json!({}));
    print(&stage, &[]);
    print(&stage, &["--continue"]);
    for output in [150, 200] {
        print(&stage, &["--continue", "--fork-session"]);
        let totals = &usage(&stage, &[])["totals"];
        assert_eq!((&totals["tokens"]["output"], &totals["lower_bound"]), (&json!(output), &json!(false)));
    }
}

#[test]
fn a_branch_does_not_double_the_live_total() {
    let stage = Stage::new(json!({
        "lead": [on("start", [subagent("dev")]), says("sent"), { "when": "completed", "text": "first part" }, { "when": "more", "text": "second part" }],
        "dev": [says("done")],
    }));
    stage.model.refuse_side_requests();
    let mut crew = stage.start(&[]);
    crew.say("start").see("first part");
    stage.until_state("lead", "idle");
    crew.say("/branch").see("Branched");
    crew.say("more").see("second part");
    let billed = stage.model.billed() as f64;
    let is_right = |status: &Value| {
        let totals = &status["totals"];
        totals["tokens"]["output"] == 50.0 * billed
            && (totals["cost_usd"].as_f64().unwrap() - 0.00264 * billed).abs() < 1e-7
    };
    stage.until("the right total", is_right);
    crew.press(TOGGLE);
    crew.quit();
    assert!(is_right(&stage.status()) && is_right(&usage(&stage, &[])), "{}", stage.status());
    // Both sessions' statements were needed for that.
    assert_eq!(usage(&stage, &[])["totals"]["lower_bound"], false);
}

#[test]
fn a_session_in_a_worktree_counts_for_its_project() {
    let stage = Stage::new(json!({}));
    let crew = stage.start(&["--worktree", "side"]);
    crew.say("hello");
    stage.until("a response", |status| status["totals"]["tokens"]["output"].as_u64() > Some(0));
    wait_for("its tokens", || {
        let counted: Value = serde_json::from_slice(&stage.crew(&["usage", "--json"]).stdout).ok()?;
        (counted["totals"]["tokens"]["output"].as_u64() >= Some(50)).then_some(())
    });
}
