//! What worked with the first release still works. `fixtures/first-release` has what that release printed and documented.

use std::fs;

use serde_json::Value;

use crate::stage::rows::command_hook;
use crate::stage::stand_in::decision;
use crate::stage::terminal::TOGGLE;
use crate::stage::{CREW, Stage, fixture};

fn released(name: &str) -> String {
    fs::read_to_string(fixture("first-release").join(name)).unwrap()
}

/// The places at which `new` lacks or contradicts what `old` says. A null may have become known.
fn losses(place: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let of_field = |(name, old): (&String, &Value)| match new.get(name) {
                Some(new) => losses(&format!("{place}.{name}"), old, new),
                None => vec![format!("{place}.{name} is gone")],
            };
            old.iter().flat_map(of_field).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).flat_map(|(old, new)| losses(&format!("{place}[]"), old, new)).collect()
        }
        _ if old == new || old.is_null() => Vec::new(),
        _ => vec![format!("{place} was {old}, and is {new}")],
    }
}

#[test]
fn a_stored_run_gives_all_the_json_that_it_gave() {
    let stage = Stage::without_claude("shop");
    stage.write_home(
        ".local/state/crew/runs/20261201-120000-abcd/journal.jsonl",
        &fs::read_to_string(fixture("journal-v1.jsonl")).unwrap(),
    );
    let transcript = fixture("transcripts/bridge.jsonl");
    for (command, subject) in [("status", "abcd"), ("evidence", "abcd"), ("usage", transcript.to_str().unwrap())] {
        let [old, new] = [released(&format!("{command}.json")), stage.crew_says(&[command, "--json", subject])];
        assert_eq!(
            losses(command, &serde_json::from_str(&old).unwrap(), &serde_json::from_str(&new).unwrap()),
            [""; 0]
        );
    }
}

#[test]
fn every_command_and_flag_is_still_there() {
    let stage = Stage::without_claude("shop");
    for line in released("flags.txt").lines() {
        let (flags, command): (Vec<&str>, Vec<&str>) = line.split(' ').skip(1).partition(|word| word.starts_with('-'));
        let help = stage.crew_says(&[&command[..], &["--help"]].concat());
        assert!(help.contains(&format!("Usage: {}", [&["crew"], &command[..]].concat().join(" "))), "{line}");
        for flag in flags {
            assert!(help.split([' ', ',', '\n']).any(|word| word == flag), "{line}: {flag}");
        }
    }
}

#[test]
fn its_documented_settings_and_keys_are_read_without_a_fault() {
    let stage = Stage::without_claude("shop");
    stage.configure(&released("config.toml"));
    let said = String::from_utf8(stage.crew(&["check"]).stdout).unwrap();
    assert!(said.lines().any(|line| line.starts_with("ok") && line.contains("Settings")), "{said}");
}

#[test]
fn a_live_run_goes_on_when_another_program_takes_crew_s_place() {
    let stage = Stage::without_claude("shop");
    let installed = stage.bin().join("it's \"crew\" $now");
    // A new file under the old name, as package managers do it.
    let install = |source: &str| {
        let mut copy = stage.command("sh");
        assert!(
            copy.args(["-c", r#"cp "$0" "$1.new" && mv "$1.new" "$1""#, source])
                .arg(&installed)
                .status()
                .unwrap()
                .success()
        );
    };
    install(CREW);
    let (crew, claude) = stage.start_stand_in(&installed);
    // No build can differ more than one that does nothing but fail.
    stage.install("successor", "touch ~/successor-ran; exit 2");
    install(stage.bin().join("successor").to_str().unwrap());

    let request = claude.start_hook(&command_hook("PermissionRequest", "ann", "c1", "make"));
    crew.see("! ann asks to run make").press(TOGGLE).answer("$ make", "y");
    assert!(decision(request).contains(r#""behavior":"allow""#));
    crew.see_no("$ make").press(TOGGLE).press("d").see("Come back with");
    stage.open(CREW, &["open"]).see("ann");
    assert!(!stage.home.join("successor-ran").exists());
}
