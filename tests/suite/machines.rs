//! `crew teams --host` and `crew --host`, through a real ssh and sshd on loopback.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use crate::backlog::{adds, shop};
use crate::restoring::kill_run;
use crate::stage::rows::{append, command_hook, lines, prompt};
use crate::stage::script::says;
use crate::stage::sshd::Sshd;
use crate::stage::stand_in::decision;
use crate::stage::terminal::{ENTER, TOGGLE};
use crate::stage::{CREW, Stage, pick, wait_for};

/// This machine, and another that is called `far`.
fn two_machines(passphrase: &str) -> (Stage, Stage, Sshd) {
    let (near, far) = (Stage::without_claude("shop"), Stage::without_claude("api"));
    let sshd = Sshd::start(&far, passphrase);
    sshd.introduce(&near, "far");
    (near, far, sshd)
}

/// Puts a script in the place of that machine's crew.
fn replace_crew(machine: &Stage, script: &str) {
    machine.install("other-crew", script);
    machine.shell("ln -sf \"$(command -v other-crew)\" ~/tools/crew");
}

#[test]
fn a_hosts_run_is_answered_in_the_one_queue_and_outlives_a_dropped_link() {
    let (near, far, sshd) = two_machines("");
    let _hanging = near.add_hanging_host("stuck");
    near.configure("hosts = ['stuck']");
    let ((_, here), (_, there)) = (near.start_stand_in_detached(), far.start_stand_in_detached());
    let teams = near.open(CREW, &["teams", "--host", "far"]);
    teams.see("far:api").see("2 runs").see("stuck: ");

    let asking = |call, command| command_hook("PermissionRequest", "dev", call, command);
    let remote = there.start_hook(&asking("1", "make there"));
    teams.see("1 needs you");
    let mut local = here.start_hook(&asking("1", "make here"));
    teams.see("2 need you").press("e").see("far:api").answer("$ make there", "y\r");
    assert!(decision(remote).contains("\"allow\""));
    teams.see("$ make here");
    assert!(local.try_wait().unwrap().is_none());
    teams.answer("$ make here", "n").press(ENTER);
    assert!(decision(local).contains("\"deny\""));

    teams.see_no("needs you");
    let mut remote = there.start_hook(&asking("2", "make again"));
    teams.see("1 needs you").press("e").see("$ make again");
    sshd.go_away();
    teams.see("far: No route to host").see("last seen").see("far:api").see_no("$ make again").see_no("╭ ! ");
    sshd.come_back();
    teams.see_no("last seen").see("1 needs you");
    assert!(remote.try_wait().unwrap().is_none());
    teams.press("e").answer("$ make again", "n").press("not now").press(ENTER);
    assert!(decision(remote).contains("not now"));
}

#[test]
fn a_hosts_run_that_was_cut_off_is_named_with_the_command_that_restores_it() {
    let (near, far, _sshd) = two_machines("");
    let _lead = far.start_stand_in_detached();
    append(&far.transcript(), lines([prompt("add tax")]));
    let teams = near.open(CREW, &["teams", "--host", "far"]);
    teams.see("far:api").see("tax");
    kill_run(&far, Signal::KILL);
    teams.see("1 run was cut off: `crew --host far restore --all`");
}

#[test]
fn a_key_with_a_passphrase_is_asked_for_off_the_screen_and_then_a_run_is_paused_opened_and_ended() {
    let (near, far, _sshd) = two_machines("sesame");
    far.start_stand_in_detached();
    let teams = near.open(CREW, &["teams", "--host", "far"]);
    teams.see("far: ssh can't sign in unattended");
    assert!(!teams.has_written("passphrase for"));
    teams.press("s").see("passphrase for").press("sesame\r").see("far:api");

    teams.press("p").see("all paused").press(ENTER);
    wait_for("ssh to ask again", || (teams.text().matches("passphrase for").count() == 2).then_some(()));
    teams.press("sesame\r").see("ready for commands").press(TOGGLE).see("Tasks").press("d").see("far:api");
    teams.press("X").see("again").press("X").see("No run is live.");
    assert!(far.store().hosted().is_empty());
}

#[test]
fn a_command_runs_there_with_its_arguments_input_output_and_exit_code() {
    let (near, far, _sshd) = two_machines("");
    let (place, goal) = (format!("far:{}", far.project.display()), "say \"it's $HOME\" `id` \\n 100%!");
    near.crew_says(&["--host", &place, "backlog", "add", goal]);
    let mut adding = near.command(CREW);
    adding
        .args(["--host", "far:~/../api", "backlog", "add", "--file", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    let mut adding = adding.spawn().unwrap();
    adding.stdin.take().unwrap().write_all(b"- from a pipe\n").unwrap();
    assert!(adding.wait().unwrap().success());
    assert_eq!(pick(&far.goals(), "text"), [goal, "from a pipe"]);
    assert_eq!(near.crew_says(&["--host", &place, "backlog", "--json"]), far.crew_says(&["backlog", "--json"]));
    near.crew_refuses(&["--host", &place, "status", "nothing"], "nothing");
    near.crew_refuses(&["--host", "far:nowhere", "status"], "far: there is no such folder there");

    near.configure("hosts = ['far']");
    let said_of_far = || {
        let printed = String::from_utf8(near.crew(&["check"]).stdout).unwrap();
        printed.lines().find(|line| line.contains("far: ")).unwrap_or_else(|| panic!("{printed}")).to_owned()
    };
    assert!(said_of_far().starts_with("ok"));
    replace_crew(&far, "case $* in *--help) echo '  status  Show agents';; *) touch ~/prompted;; esac");
    assert!(said_of_far().contains("its crew is older than this one"));
    near.crew_refuses(&["--host", "far", "backlog", "add", "more"], "far: its crew is older than this one");
    assert!(!far.home.join("prompted").exists());
    replace_crew(&far, r#"case $* in *--help) echo ' --host';; *) echo '{"link": 99, "version": "9.0.0"}';; esac"#);
    assert!(said_of_far().contains("this machine's crew is older"));
}

#[test]
fn a_hosts_goals_are_added_dropped_reviewed_and_landed_from_the_screen() {
    let (near, far) =
        (Stage::without_claude("api"), shop(serde_json::json!({ "tax": [adds("tax"), says("Added tax.")] })));
    let sshd = Sshd::start(&far, "");
    sshd.introduce(&near, "far");
    far.crew_says(&["backlog", "add", "the first goal"]);
    let teams = near.open(CREW, &["teams", "--host", "far"]);
    teams.see("far:shop backlog").press("a").see("A goal for far:shop").press("Add tax ROLE=tax").press(ENTER);
    teams.see("2 waiting").press("jDD").see("1 dropped");
    assert_eq!(pick(&far.goals(), "text state"), ["the first goal dropped", "Add tax ROLE=tax waiting"]);
    assert!(pick(&near.goals(), "text").is_empty());

    far.start_backlog(&[]);
    teams.see("1 ready").press("jv").see("Proved by crew").see("+def tax(count):");
    teams.press("L").see("again to land goal 2").press("L").see("1 landed");
    assert!(far.has("tax.py") && !near.has("tax.py"));
}

#[test]
fn what_a_host_sends_stays_text() {
    let (near, far, _sshd) = two_machines("");
    let hostile = "\u{1b}]52;c;eA==\u{7}";
    let listing = |queue: serde_json::Value| {
        let run = serde_json::json!({
            "id": "1", "project": format!("/{hostile}"), "branch": hostile, "overview": { "goal": hostile, "queue": queue },
        });
        serde_json::json!({ "listing": { "runs": { "changed": [run], "all": ["1"] } } }).to_string()
    };
    let waiting = serde_json::json!([{
        "id": "a", "at": "2026-01-01T00:00:00Z", "kind": "x", "agent": hostile, "summary": hostile,
        "background": { "name": hostile },
    }]);
    far.write_home(
        "first",
        &format!("{{\"link\": 1, \"version\": \"0.1.0\"}}\n{hostile}\n{}\n", listing(serde_json::json!([]))),
    );
    far.write_home("second", &format!("{}\n", listing(waiting)));
    replace_crew(
        &far,
        "case $* in *--help) echo ' --host';; *) cat ~/first; until [ -e ~/go ]; do sleep 0.1; done; cat ~/second; cat > /dev/null;; esac",
    );
    let teams = near.open(CREW, &["teams", "--host", "far"]);
    teams.see("far:␛]52");
    far.write_home("go", "");
    teams.see("1 needs you");
    wait_for("the notification", || teams.has_written("]9;crew: far:").then_some(()));
    assert!(!teams.has_written("\u{1b}]52"));
}
