//! `crew usage`: each way in which adding up a transcript goes wrong.

use std::os::unix::fs::FileExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::stage::rows::*;
use crate::stage::{CREW, Stage, pick};

/// A stage with these transcripts in its folder `logs`.
fn stage_with<const N: usize>(files: [(&str, Vec<Value>); N]) -> Stage {
    let stage = Stage::without_claude("shop");
    for (name, rows) in files {
        stage.write(format!("logs/{name}"), lines(rows));
    }
    stage
}

fn usage(stage: &Stage) -> Value {
    let output = stage.crew(&["usage", "--json", "logs"]);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Each agent's or model's name and output tokens.
fn outputs(list: &Value, name: &str) -> Vec<String> {
    let line = |entry: &Value| format!("{} {}", entry[name].as_str().unwrap(), entry["tokens"]["output"]);
    list.as_array().unwrap().iter().map(line).collect()
}

fn from_model(model: &str, row: Value) -> Value {
    with(row, json!({ "message": { "model": model } }))
}

fn billed(usage: Value) -> Value {
    with(response("m1", 0), json!({ "message": { "usage": usage } }))
}

#[test]
fn an_agents_tokens_go_to_the_task_in_its_prompt_and_the_rest_to_none() {
    let of_dev = |row| with(row, json!({ "agentId": "dev", "isSidechain": true }));
    let stage = stage_with([
        ("a.jsonl", vec![prompt("Do T2."), response("m1", 5)]),
        ("a/subagents/agent-dev.jsonl", vec![of_dev(prompt("Implement T1.")), of_dev(response("m2", 70))]),
    ]);
    let printed = String::from_utf8(stage.crew(&["usage", "logs"]).stdout).unwrap();
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("T1 0 70 0 0") && words.contains("no task 0 5 0 0"), "{printed}");
}

#[test]
fn a_response_counts_once_with_its_largest_output_across_rows_and_files() {
    let stage = stage_with([
        (
            "a.jsonl",
            vec![response("m1", 1), result("c1", "ok"), response("m1", 40), response("m2", 2), response("m1", 3)],
        ),
        ("fork.jsonl", vec![response("m1", 40), response("m3", 100)]),
    ]);
    let totals = &usage(&stage)["totals"];
    assert_eq!((&totals["tokens"]["output"], &totals["lower_bound"]), (&json!(142), &json!(true)));
}

#[test]
fn a_tools_input_that_looks_like_the_end_of_a_response_is_not_counted() {
    let look_alike = json!({ "content": [], "stop_reason": null, "usage": { "output_tokens": 9_000 } });
    let calling = |id: &str, input: Value| {
        let content = json!([{ "type": "tool_use", "id": id, "name": "Write", "input": input }]);
        let usage = json!({ "output_tokens": 20 });
        json!({ "type": "assistant", "message": { "id": id, "content": content, "stop_reason": null, "usage": usage } })
    };
    let as_text = json!({ "content": look_alike.to_string() });
    let stage = stage_with([("a.jsonl", vec![prompt("Go."), calling("m1", look_alike), calling("m2", as_text)])]);
    assert_eq!(usage(&stage)["totals"]["tokens"]["output"], 40);
}

#[test]
fn each_sessions_last_statement_adds_the_side_requests() {
    let statement = |session: &str, output: u64| {
        let stated = json!({ MODEL: { "outputTokens": output, "costUSD": output as f64 / 100.0 } });
        json!({ "type": "cost-state", "sessionId": session, "modelUsage": stated })
    };
    let of = |session: &str, id: &str| with(response(id, 10), json!({ "sessionId": session }));
    let stage = stage_with([
        ("a.jsonl", vec![of("a", "m1"), statement("a", 15), of("a", "m2"), statement("a", 30)]),
        ("b.jsonl", vec![of("b", "m3"), statement("b", 20), statement("b", 20)]),
    ]);
    let totals = &usage(&stage)["totals"];
    assert_eq!(pick(&json!([totals]), "cost_usd lower_bound"), ["0.5 false"]);
    assert_eq!(totals["tokens"]["output"], 50);

    // The others' side requests must not be taken to cover a session that never closed.
    stage.write("logs/killed.jsonl", lines([of("killed", "m4")]));
    let totals = &usage(&stage)["totals"];
    assert_eq!(pick(&json!([totals]), "cost_usd lower_bound"), ["0.50025 true"]);
    assert_eq!(totals["tokens"]["output"], 60);
}

#[test]
fn copies_of_a_subagents_usage_count_only_where_its_transcript_is_gone() {
    let progress =
        |agent: &str, row: Value| json!({ "type": "progress", "data": { "agentId": agent, "message": row } });
    let summary = json!({ "toolUseResult": { "totalTokens": 7, "usage": { "output_tokens": 7 } } });
    let lead =
        [progress("kept", response("m2", 1)), progress("gone", response("m3", 5)), with(result("c1", ""), summary)];
    let stage = stage_with([
        ("a.jsonl", [response("m1", 1)].into_iter().chain(lead).collect()),
        ("a/subagents/agent-kept.jsonl", vec![response("m2", 7)]),
    ]);
    assert_eq!(outputs(&usage(&stage)["agents"], "name"), ["lead 1", "kept 7", "gone 5"]);
}

#[test]
fn a_watched_file_of_an_old_client_costs_what_usage_says_and_its_fetched_agent_is_done() {
    let calling = |id: &str, name: &str| {
        let call = json!([{ "type": "tool_use", "id": id, "name": name, "input": { "description": "reader" } }]);
        with(response(id, 1), json!({ "message": { "content": call } }))
    };
    let ending = |id: &str, fields: Value| with(result(id, ""), json!({ "toolUseResult": fields }));
    let task = json!({ "task_id": "a2", "task_type": "local_agent", "status": "completed" });
    let stage = stage_with([(
        "a.jsonl",
        vec![
            calling("c1", "Task"),
            ending("c1", json!({ "status": "async_launched", "isAsync": true, "agentId": "a2" })),
            json!({ "type": "progress", "data": { "agentId": "a2", "message": response("m2", 400_000) } }),
            calling("c2", "TaskOutput"),
            ending("c2", json!({ "task": task })),
        ],
    )]);
    let cost = usage(&stage)["totals"]["cost_usd"].as_f64().unwrap();
    stage.open(CREW, &["watch", "logs/a.jsonl"]).see(&format!("${cost:.2}")).see("✓ reader");
}

#[test]
fn fast_mode_us_only_inference_and_web_searches_have_their_price() {
    let plain = json!({ "input_tokens": 10, "output_tokens": 50, "cache_creation_input_tokens": 200, "cache_read_input_tokens": 3000 });
    for (terms, dollars) in [
        (json!({ "speed": "standard", "inference_geo": "global" }), 0.00264),
        (json!({ "speed": "fast" }), 0.00528),
        (json!({ "inference_geo": "us" }), 0.002904),
        (json!({ "server_tool_use": { "web_search_requests": 3 } }), 0.03264),
    ] {
        let stage = stage_with([("s.jsonl", vec![from_model("claude-opus-5-6", billed(with(plain.clone(), terms)))])]);
        assert_eq!(usage(&stage)["totals"]["cost_usd"], dollars);
    }
}

#[test]
fn an_hours_cache_write_costs_more_than_five_minutes() {
    let parts = json!({ "ephemeral_5m_input_tokens": 1_000_000, "ephemeral_1h_input_tokens": 2_000_000 });
    let row = billed(json!({ "cache_creation_input_tokens": 3_000_000, "cache_creation": parts }));
    let totals = &usage(&stage_with([("a.jsonl", vec![row])]))["totals"];
    assert_eq!((&totals["tokens"]["cache_write"], &totals["cost_usd"]), (&json!(3_000_000), &json!(6.25 + 20.0)));
}

#[test]
fn of_a_responses_iterations_only_the_advisors_is_extra() {
    let advice = json!({ "type": "advisor_message", "model": "claude-fable-5", "output_tokens": 9 });
    let row = billed(json!({ "output_tokens": 4, "iterations": [{ "type": "message", "output_tokens": 4 }, advice] }));
    let stage = stage_with([("a.jsonl", vec![row.clone(), prompt("more"), row])]);
    assert_eq!(outputs(&usage(&stage)["models"], "model"), ["claude-fable-5 9", "claude-opus-4-6 4"]);
}

#[test]
fn subagents_are_found_wherever_each_client_kept_them() {
    let inline = with(response("m2", 2), json!({ "isSidechain": true }));
    let stage = stage_with([
        ("a.jsonl", vec![response("m1", 1), inline]),
        ("agent-beside.jsonl", vec![response("m3", 3)]),
        ("a/subagents/agent-below.jsonl", vec![response("m4", 4)]),
        ("a/subagents/agent-below.meta.json", vec![json!({ "agentType": "crew:qa" })]),
        ("a/subagents/deeper/agent-deep.jsonl", vec![response("m5", 5)]),
    ]);
    assert_eq!(outputs(&usage(&stage)["agents"], "name"), ["lead 1", "subagents 2", "beside 3", "qa 4", "deep 5"]);
    let one_session = String::from_utf8(stage.crew(&["usage", "logs/a.jsonl"]).stdout).unwrap();
    assert!(one_session.contains("In all: at least 12 tokens"), "{one_session}");
}

#[test]
fn housekeeping_is_the_leads_and_what_was_no_request_is_free() {
    let replay = json!({ "type": "api-request-blob", "message": response("m9", 900)["message"] });
    let stage = stage_with([
        ("a.jsonl", vec![from_model("<synthetic>", response("m1", 800)), replay]),
        ("a/subagents/agent-acompact-1f.jsonl", vec![response("m2", 1)]),
        ("a/subagents/agent-aprompt_suggestion-2e.jsonl", vec![response("m3", 2)]),
        ("agent-3d.jsonl", vec![prompt("Warmup"), response("m4", 4)]),
    ]);
    assert_eq!(outputs(&usage(&stage)["agents"], "name"), ["lead 7"]);
}

#[test]
fn odd_rows_still_count_and_are_no_fault() {
    let at = |time: Value, row| with(row, json!({ "timestamp": time }));
    let rows = vec![
        json!({ "type": "from-the-future", "message": 7, "input_tokens": "many" }),
        at(json!("2026-03-01T00:00:00Z"), response("m1", 1)),
        at(json!("2020-01-01T00:00:00Z"), response("m2", 2)),
        at(Value::Null, with(response("m3", 4), json!({ "message": { "content": "\u{1b}[2J plain" } }))),
    ];
    let report = usage(&stage_with([("a.jsonl", rows), ("empty.jsonl", vec![])]));
    assert_eq!((&report["totals"]["tokens"]["output"], &report["skipped"]), (&json!(7), &json!([])));
}

#[test]
fn malformed_rows_and_overlong_lines_are_skipped_and_counted() {
    let stage = stage_with([("a.jsonl", vec![response("m1", 1)])]);
    let (path, torn) = (stage.project.join("logs/a.jsonl"), &response("m2", 20).to_string()[..90]);
    std::fs::OpenOptions::new().write(true).open(&path).unwrap().write_all_at(b"\n", 65 << 20).unwrap();
    append(&path, [b"\xff\xfe not JSON\n", lines([response("m3", 2)]).as_bytes(), torn.as_bytes()].concat());
    let report = usage(&stage);
    assert_eq!(report["totals"]["tokens"]["output"], 3);
    assert_eq!(
        report["skipped"],
        json!([format!("{}: skipped 2 malformed rows and 1 line over 64 MB", path.display())])
    );
}

#[test]
fn a_missing_path_is_an_error_that_names_it() {
    let output = stage_with([("a.jsonl", vec![response("m1", 1)])]).crew(&["usage", "logs", "nowhere.jsonl"]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("crew: can't read nowhere.jsonl"));
}

#[test]
fn an_unknown_model_is_unpriced_until_the_user_prices_it() {
    let stage =
        stage_with([("a.jsonl", vec![response("m1", 1_000_000), from_model("gpt-x", response("m2", 1_000_000))])]);
    assert_eq!(pick(&usage(&stage)["models"], "model cost_usd"), ["claude-opus-4-6 25.0", "gpt-x null"]);
    let table = String::from_utf8(stage.crew(&["usage", "logs"]).stdout).unwrap();
    assert!(table.contains("$25.00+") && table.contains("$25.00 estimated at API prices, gpt-x unpriced"), "{table}");

    let rows =
        "gpt-x = { input = 0, output = 3, cache_read = 0 }\nopus-4-6 = { input = 0, output = 1, cache_read = 0 }";
    stage.write_home(".config/crew/prices.toml", rows);
    assert_eq!(pick(&usage(&stage)["models"], "model cost_usd"), ["claude-opus-4-6 1.0", "gpt-x 3.0"]);

    stage.write_home(".config/crew/prices.toml", "\ngpt-x = { input = -1, output = 3, cache_read = 0 }");
    let warning = String::from_utf8(stage.crew(&["usage", "logs"]).stderr).unwrap();
    assert!(warning.contains("prices.toml:2") && warning.contains("the defaults stand in"), "{warning}");
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_no_failure() {
    let stage = stage_with([("a.jsonl", vec![response("m1", 1)])]);
    // A socket that was shut, since another test's child may briefly hold the reading end of a pipe.
    let (closed, _reader) = std::os::unix::net::UnixStream::pair().unwrap();
    closed.shutdown(std::net::Shutdown::Write).unwrap();
    stage.write("a.py", "changed = True\n");
    for (arguments, code) in [(&["usage", "logs"][..], 0), (&["prove", "--", "false"], 1)] {
        let stdout = Stdio::from(std::os::fd::OwnedFd::from(closed.try_clone().unwrap()));
        let output = stage.command(CREW).args(arguments).stdout(stdout).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(code), &b""[..]));
    }
}
