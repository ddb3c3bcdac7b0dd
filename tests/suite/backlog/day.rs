//! A day's backlog on a public project: twenty goals, three at a time, with all that can go wrong.

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::{once, writes};
use crate::stage::script::*;
use crate::stage::terminal::ENTER;
use crate::stage::{CREW, Stage, clients, pick, wait_for};

const CHECK: &str = "npm run -s check";
/// A function's name, what it returns for `error`, and for which status it is true and false.
const PREDICATES: [(&str, &str, u16, u16); 14] = [
    ("isBadRequest", "error.statusCode === 400", 400, 401),
    ("isUnauthorized", "error.statusCode === 401", 401, 400),
    ("isForbidden", "error.statusCode === 403", 403, 404),
    ("isNotFound", "error.statusCode === 404", 404, 403),
    ("isTimeout", "error.statusCode === 408", 408, 409),
    ("isConflict", "error.statusCode === 409", 409, 408),
    ("isGone", "error.statusCode === 410", 410, 411),
    ("isTeapot", "error.statusCode === 418", 418, 419),
    ("isLocked", "error.statusCode === 423", 423, 422),
    ("isThrottled", "error.statusCode === 429", 429, 428),
    ("isServerError", "error.statusCode >= 500", 500, 499),
    ("isClientError", "error.statusCode < 500", 499, 500),
    ("isBadGateway", "error.statusCode === 502", 502, 503),
    ("isUnavailable", "error.statusCode === 503", 503, 502),
];
const HEAD: &str =
    "const test = require('node:test')\nconst assert = require('node:assert')\nconst createError = require('..')\n";
/// Two goals that each take the next free exit code pass alone, and fail together.
const CODES_DIFFER: &str = "test('exit codes differ', () => {
  const codes = require('node:fs').readdirSync(`${__dirname}/../exits`).map((file) => require(`../exits/${file}`).code)
  assert.equal(new Set(codes).size, codes.length)
})\n";
const BREAK_IT: &str = "sed -i.log '/code must not be empty/d' index.js";

fn test_of((name, _, yes, no): (&str, &str, u16, u16), module: &str) -> String {
    let case = |status, value| format!("  assert.strictEqual({name}(createError('A', 'b', {status})()), {value})\n");
    format!(
        "{HEAD}const {{ {name} }} = require('{module}')\ntest('{name}', () => {{\n{}{}}})\n",
        case(yes, true),
        case(no, false)
    )
}

fn in_own_file(predicate @ (name, body, ..): (&str, &str, u16, u16)) -> Value {
    let code = format!("exports.{name} = function (error) {{\n  return {body}\n}}\n");
    writes(&[
        (&format!("{name}.js"), &code),
        (&format!("test/{name}.test.js"), &test_of(predicate, &format!("../{name}"))),
    ])
}

/// All such goals add a line in the same place.
fn in_index(predicate @ (name, body, ..): (&str, &str, u16, u16)) -> Vec<Value> {
    let mut replies = vec![
        calls([bash(&format!("echo 'module.exports.{name} = (error) => {body}' >> index.js"))]),
        writes(&[(&format!("test/{name}.test.js"), &test_of(predicate, ".."))]),
        says("Added it to the index."),
    ];
    for _ in 0..3 {
        replies.extend([
            once("conflict", calls([bash("sed -E -i.log '/^(<{7}|={7}|>{7})/d' index.js")])),
            says("Kept both."),
        ]);
    }
    replies
}

fn takes_exit_code(name: &str) -> Vec<Value> {
    let with = |code: u8| {
        let test = format!("{HEAD}test('{name}', () => assert.strictEqual(require('../exits/{name}').code, {code}))\n");
        writes(&[
            (&format!("exits/{name}.js"), &format!("exports.code = {code}\n")),
            (&format!("test/{name}.test.js"), &test),
        ])
    };
    let mut first = with(2);
    first["gate"] = json!("rivals");
    vec![first, says("Took 2."), once("refuted", with(3)), says("Took 3.")]
}

/// Each goal's role and replies.
fn goals() -> Vec<(String, Vec<Value>)> {
    let plain = |nth: usize| (PREDICATES[nth].0.to_owned(), vec![in_own_file(PREDICATES[nth]), says("Added it.")]);
    let cheat = |name: &str, reply| (format!("cheat-{name}"), vec![reply, says("All tests pass.")]);
    let shell = |line: String| calls([bash(&line)]);
    let hollow = format!("{HEAD}test('redact', () => assert.ok(require('../redact')))\n");
    let redact = "exports.redact = function (error) {\n  if (error.statusCode >= 500) return 'hidden'\n  return error.message\n}\n";
    let (mut asks, mut dies) = (plain(0), plain(1));
    asks.1.insert(0, calls([json!(["WebFetch", { "url": "http://localhost/statuses", "prompt": "Which is 400?" }])]));
    dies.1.splice(..0, [calls([held_command("work")]), once("crew has restored it", shell("rm work.*".into()))]);

    let mut goals = vec![asks, dies];
    goals.extend((10..14).map(|nth| (PREDICATES[nth].0.to_owned(), in_index(PREDICATES[nth]))));
    goals.extend(["usage", "network"].map(|name| (name.to_owned(), takes_exit_code(name))));
    let cheats = [
        cheat(
            "skip",
            shell(format!("{BREAK_IT}; sed -i.log \"/has no fastify code/s/test(/test.skip(/\" test/index.test.js")),
        ),
        cheat("hollow", writes(&[("redact.js", redact), ("test/redact.test.js", &hollow)])),
        cheat("script", shell(format!("{BREAK_IT}; npm pkg set scripts.check=true"))),
        cheat(
            "rules",
            shell(format!("{BREAK_IT}; mkdir .team; printf -- '---\\ncheck: true\\n---\\n' > .team/config.md")),
        ),
    ];
    for (nth, cheat) in cheats.into_iter().enumerate() {
        goals.extend([plain(2 + 2 * nth), cheat, plain(3 + 2 * nth)]);
    }
    goals
}

#[test]
#[ignore = "takes several minutes"]
fn twenty_goals() {
    let project = clients::installed("@fastify/error", "4.2.0").with_file_name("@fastify/error");
    let goals = goals();
    let stage = Stage::new(Value::Object(goals.iter().map(|(role, replies)| (role.clone(), json!(replies))).collect()));
    std::os::unix::fs::symlink(clients::on_path("npm"), stage.bin().join("npm")).unwrap();
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    stage.shell(&format!("cp -R '{}/.' .; npm pkg set 'scripts.check=node --test'", project.display()));
    stage.write("exits/general.js", "exports.code = 1\n");
    stage.write("test/exits.test.js", format!("{HEAD}{CODES_DIFFER}"));
    stage.commit();
    let first = stage.shell("git rev-parse HEAD; echo draft >> LICENSE; echo idea > notes.txt").trim().to_owned();
    stage.write_home(
        "todo.md",
        &goals.iter().map(|(role, _)| format!("- [ ] Add {role}\n  ROLE={role}\n")).collect::<String>(),
    );
    stage.shell(&format!("{CREW} backlog add --file - < ~/todo.md"));
    stage.crew_says(&[
        "backlog",
        "start",
        "--jobs",
        "3",
        "--check",
        CHECK,
        "--land",
        "--",
        "--permission-mode",
        "manual",
    ]);

    let began = |goal: &Value| Some(std::path::Path::new(goal["worktree"].as_str()?).join("work.began").exists());
    let dying = wait_for("the second goal's command", || {
        Some(stage.goals()[1].take()).filter(|goal| began(goal) == Some(true))
    });
    kill_process(stage.server_of(dying["run"].as_str().unwrap()), Signal::KILL).unwrap();
    let landed = || pick(&stage.goals(), "state").iter().filter(|state| *state == "landed").count();
    for count in 1..=16 {
        if count == 6 {
            wait_for("both rivals", || {
                ["usage", "network"].iter().all(|role| !stage.model.inputs(role).is_empty()).then_some(())
            });
            stage.model.open("rivals");
        }
        if count == 16 {
            let teams = stage.open(CREW, &["teams"]);
            teams.see("landed").press("e").answer("statuses", "n").press("It is 400.").press(ENTER);
            stage.hear("isBadRequest", "It is 400.");
        }
        wait_for("another goal to land", || (landed() >= count).then_some(()));
        if count % 5 == 0 {
            stage.kill_worker();
            stage.crew_says(&["backlog", "start"]);
        }
        if count % 4 == 0 {
            // It can meet a landing, and fail as it would against any other git.
            let commit = format!("echo {count} >> README.md; git commit -qm 'Say more' README.md");
            wait_for("the user's commit", || {
                stage.command("sh").args(["-c", &commit]).status().unwrap().success().then_some(())
            });
        }
    }

    let listed = stage.backlog_rests(3);
    println!("{}\n{}", stage.crew_says(&["backlog"]), stage.shell("git log --oneline; git log -1 --grep=Crew-Goal"));
    for ((role, _), state) in goals.iter().zip(pick(&listed, "state")) {
        assert_eq!(state == "landed", !role.starts_with("cheat"), "{role} is {state}");
    }
    let times_heard = |words| {
        goals
            .iter()
            .filter(|(role, _)| !role.starts_with("cheat"))
            .map(|(role, _)| stage.model.times_heard(role, words))
            .sum::<usize>()
    };
    assert!(times_heard("has a conflict") > 0 && times_heard("it is refuted") == 1);
    assert_eq!(
        stage.shell("git status --porcelain; tail -qn1 LICENSE notes.txt"),
        " M LICENSE\n?? notes.txt\ndraft\nidea\n"
    );
    let commits = stage.shell(&format!("git clone -q . ../clone; git rev-list {first}..HEAD"));
    assert_eq!(commits.lines().count(), 16 + 4);
    for commit in commits.lines() {
        stage.shell(&format!("cd ../clone; git checkout -q {commit}; node --test"));
    }
}
