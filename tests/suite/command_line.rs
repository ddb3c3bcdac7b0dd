//! `alias claude=crew` must lose nothing.

mod vocabulary;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::process::Output;

use serde_json::json;

use crate::pane::with_stand_in;
use crate::stage::script::*;
use crate::stage::terminal::Terminal;
use crate::stage::{CREW, Stage};

/// Shows its arguments and the variables that crew would set, and exits with 3.
const ECHO: &str = r#"printf '<%s>' "$@"; echo "$CREW_INSIDE$CLAUDE_CODE_DISABLE_AGENT_VIEW"; exit 3"#;

fn outcome(output: Output) -> (Option<i32>, String, String) {
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn arguments_reach_claude_unchanged_and_in_order() {
    let stage = with_stand_in(r#"printf '%s\0' "$@" > arguments; echo $CLAUDE_CODE_DISABLE_AGENT_VIEW > view"#);
    let theirs: [&[u8]; 9] =
        [b"--model", b"caf\xe9", b"", b"--name", b"--no-teams", b"two\nlines $HOME *", b"--", b"--budget", b"\xff"];
    let mut command = stage.command(CREW);
    command.args(["--budget", "5"]).args(theirs[..2].iter().map(|argument| OsStr::from_bytes(argument)));
    command.arg("--theme=dark").args(theirs[2..].iter().map(|argument| OsStr::from_bytes(argument)));
    let received = || fs::read(stage.project.join("arguments")).unwrap();
    let expected = theirs.map(|argument| [argument, b"\0"].concat()).concat();

    assert_eq!(Terminal::start(&command, stage.terminal).exit_code(), Some(0));
    assert!(received().starts_with(b"--plugin-dir="));
    assert!(
        received().ends_with(
            &[
                &b"/plugin\0--teammate-mode=in-process\0--settings={\"worktree\":{\"baseRef\":\"head\"}}\0"[..],
                &expected[..]
            ]
            .concat()
        )
    );
    assert_eq!(stage.read("view"), "1\n");

    assert!(command.output().unwrap().status.success());
    assert_eq!(received(), expected);
}

#[test]
fn where_a_dashboard_makes_no_sense_crew_is_plain_claude() {
    let mut stage = with_stand_in(ECHO);
    let assert_plain = |stage: &Stage, arguments: &[&str]| {
        let mut terminal = stage.open(CREW, arguments);
        assert_eq!(terminal.exit_code(), Some(3));
        assert_eq!(String::from_utf8_lossy(&terminal.screen().raw), format!("<{}>\r\n", arguments.join("><")));
    };
    for line in [
        "-p hi",
        "hi --print",
        "-cp hi",
        "--bg work",
        "mcp list",
        "mcp --help",
        "plugin add --theme dark",
        "sandbox status",
        "--advisor opus project",
    ] {
        assert_plain(&stage, &line.split(' ').collect::<Vec<_>>());
    }
    for redirection in ["< /dev/null", "| cat"] {
        let mut terminal = stage.open("sh", &["-c", &format!("{CREW} hi {redirection}")]);
        terminal.exit_code();
        assert_eq!(terminal.screen().raw, b"<hi>\r\n");
    }
    stage.environment.insert("TERM", "dumb".into());
    assert_plain(&stage, &["hi"]);
}

#[test]
fn a_crew_inside_a_crew_is_plain_claude() {
    let stage = with_stand_in(&format!("[ \"$1\" = inner ] && echo \"plain: $*\" && exit 4\n{CREW} inner prompt"));
    let mut crew = stage.open(CREW, &[]);
    assert_eq!(crew.exit_code(), Some(4));
    assert_eq!(crew.text().trim(), "plain: inner prompt");
}

#[test]
fn print_mode_gives_what_claude_code_gives() {
    let stage = Stage::new(json!({ "lead": [says("An answer."), says("An answer.")] }));
    let run = |program: &str| {
        let line = format!("echo piped | {program} -p --permission-mode manual hello");
        outcome(stage.command("sh").args(["-c", &line]).output().unwrap())
    };
    let (bare, bare_tools) = (run("claude"), stage.model.last_request("lead")["tools"].take());
    assert_eq!((bare.0, bare.1.as_str()), (Some(0), "An answer.\n"));
    assert_eq!(run(CREW), bare);
    assert_eq!(stage.model.times_heard("lead", "piped"), 2);
    assert!(stage.model.last_request("lead")["tools"] == bare_tools);
}

#[test]
fn a_claude_that_is_crew_is_passed_over() {
    let disguises: [fn(&Stage); 2] = [
        |stage| symlink(CREW, stage.bin().join("claude")).unwrap(),
        |stage| stage.install("claude", &format!("exec {CREW} --theme dark \"$@\"")),
    ];
    for disguise in disguises {
        let mut stage = with_stand_in(ECHO);
        let elsewhere = stage.home.join("bin");
        fs::create_dir(&elsewhere).unwrap();
        fs::rename(stage.bin().join("claude"), elsewhere.join("claude")).unwrap();
        disguise(&stage);
        let run = |stage: &Stage| outcome(stage.command("claude").args(["-p", "hi"]).output().unwrap());

        let (code, _, complaint) = run(&stage);
        assert_eq!(code, Some(1));
        assert!(complaint.contains("the only `claude` on PATH is crew itself"), "{complaint}");

        stage.environment.get_mut("PATH").unwrap().push(format!(":{}", elsewhere.display()));
        assert_eq!(run(&stage), (Some(3), "<-p><hi>\n".into(), String::new()));
    }
}

#[test]
fn without_claude_crew_says_how_to_get_it() {
    let mut stage = Stage::without_claude("shop");
    let mut crew = stage.open(CREW, &[]);
    assert_eq!(crew.exit_code(), Some(1));
    crew.see("there is no `claude` on PATH").see("npm install -g @anthropic-ai/claude-code").see("crew demo");

    let (code, version, _) = outcome(stage.crew(&["--version"]));
    assert!(code == Some(0) && version.starts_with("crew ") && version.contains("can't find Claude Code"), "{version}");

    stage.install("other", ECHO);
    stage.environment.insert("CREW_CLAUDE", "other".into());
    assert_eq!(outcome(stage.crew(&["hi"])).1, "<hi>\n");
}

#[test]
fn a_claude_that_is_only_an_alias_is_found() {
    let stage = with_stand_in(ECHO);
    fs::create_dir_all(stage.home.join(".claude/local")).unwrap();
    fs::rename(stage.bin().join("claude"), stage.home.join(".claude/local/claude")).unwrap();
    assert_eq!(outcome(stage.crew(&["hi"])).1, "<hi>\n");
}

#[test]
fn a_workflow_in_print_mode_is_pointed_to_detach() {
    let (code, printed, warning) = outcome(with_stand_in(ECHO).crew(&["-p", "/crew:team add a filter"]));
    assert_eq!((code, printed.as_str()), (Some(3), "<-p></crew:team add a filter>\n"));
    assert!(warning.contains("has no /crew: workflows") && warning.contains("crew --detach"), "{warning}");
}

#[test]
fn a_run_in_which_nothing_happened_is_not_kept() {
    let stage = with_stand_in("echo it is done");
    let mut crew = stage.open(CREW, &["a-later-subcommand", "status"]);
    assert_eq!((crew.exit_code(), crew.text().trim()), (Some(0), "it is done"));
    assert!(stage.store().runs().is_empty());

    let stage = Stage::new(json!({}));
    let mut crew = stage.start(&[]);
    crew.say("/exit");
    assert_eq!(crew.exit_code(), Some(0));
    assert!(stage.store().runs().is_empty(), "{}", stage.journal());
}

#[test]
fn check_says_what_pictures_in_a_pull_request_need() {
    let mut stage = Stage::without_claude("shop");
    stage.environment.insert("PATH", stage.bin().into());
    let assert_says = |words: &str| {
        let said = outcome(stage.crew(&["check"])).1;
        assert!(said.contains(words), "{said}");
    };
    assert_says("limited  Screenshots  Playwright is not installed, so QA can't pass UI work");
    assert_says("limited  GitHub CLI   `gh` is not installed");
    stage.write("node_modules/.bin/playwright", "");
    assert_says("limited  Screenshots  Playwright has no browser");
    stage.write_home(".cache/ms-playwright/chromium_headless_shell-1260/INSTALLATION_COMPLETE", "");
    assert_says("ok       Screenshots");
    symlink("/bin/sh", stage.bin().join("sh")).unwrap();
    stage.install("gh", "echo 'gh version 2.98.1 (2026-08-20)'");
    assert_says("`gh` is 2.98.1, and attaching pictures to a pull request needs 2.99.0");
    stage.install("gh", "echo 'gh version 2.100.0 (2026-09-10)'");
    assert_says("ok       GitHub CLI   2.100.0");
}

#[test]
fn help_and_version_cover_both_programs() {
    let stage = with_stand_in(r#"echo "Usage: claude, for $*""#);
    for flag in ["--version", "-v"] {
        let both = format!("crew {}\n2.1.358 (Claude Code)\n", env!("CARGO_PKG_VERSION"));
        assert_eq!(outcome(stage.crew(&[flag])), (Some(0), both, String::new()));
    }
    for flag in ["--help", "-h"] {
        let (code, help, _) = outcome(stage.crew(&[flag]));
        assert!(code == Some(0) && help.contains("--budget <USD>"), "{help}");
        let theirs_first = "Claude Code's own help:\n\nUsage: claude, for --help\n\ncrew's own help:";
        assert!(help.starts_with(theirs_first), "{help}");
    }
}

#[test]
fn the_users_settings_plugin_hooks_and_status_line_work_and_the_last_line_resumes() {
    let stage = Stage::new(json!({ "lead": [on("start", [bash("touch allowed")]), says("It is made.")] }));
    let hook =
        |file: &str| json!({ "Stop": [{ "hooks": [{ "type": "command", "command": format!("touch {file}") }] }] });
    let status_line = json!({ "type": "command", "command": "echo my status line" });
    stage.write_home(".claude/settings.json", &json!({ "hooks": hook("user"), "statusLine": status_line }).to_string());
    stage.write("mine/.claude-plugin/plugin.json", r#"{ "name": "mine" }"#);
    stage.write("mine/hooks/hooks.json", json!({ "hooks": hook("plugin") }).to_string());
    stage.write("my settings.json", json!({ "hooks": hook("flag"), "permissions": { "allow": ["Bash"] } }).to_string());
    symlink(CREW, stage.bin().join("crew")).unwrap();

    let mut crew = stage.start(&["--settings", "my settings.json", "--budget", "2.50", "--plugin-dir", "mine"]);
    crew.see("my status line").say("start").see("It is made.");
    for file in ["allowed", "user", "plugin", "flag"] {
        stage.until_file(file);
    }
    stage.until_state("lead", "idle");
    assert_eq!(stage.status()["problems"], json!([]));
    crew.say("/exit");
    assert_eq!(crew.exit_code(), Some(0));

    let summary = crew.text();
    assert!(summary.starts_with("crew: 1 agent · "), "{summary}");
    let resume = summary.split_once("Resume with: ").unwrap().1.replace('\n', "");
    let options = "--budget 2.5 --permission-mode manual --settings 'my settings.json' --plugin-dir mine";
    assert!(resume.starts_with(&format!("crew {options} --resume ")), "{resume}");
    stage.open("sh", &["-c", &format!("exec {resume}")]).see("It is made.").see("teams on");
}

#[test]
fn a_git_that_is_too_old_gets_a_clear_error() {
    let stage = Stage::without_claude("shop");
    stage.install("git", "echo git version 2.25.1");
    let words = "this is git 2.25.1, and crew needs git 2.31 or later";
    for command in [&["prove", "--", "true"][..], &["backlog", "add", "a goal"], &["undo", "dev"]] {
        stage.crew_refuses(command, words);
    }
    assert!(String::from_utf8_lossy(&stage.crew(&["check"]).stdout).contains(words));
    let _run = stage.start_stand_in_detached();
    stage.until("the problem", |status| status["problems"].to_string().contains(words));
}
