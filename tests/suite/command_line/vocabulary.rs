//! crew's lists of Claude Code's options and subcommands, held against the pinned client.

use std::collections::BTreeSet;
use std::fs;

use crew::claude::arguments::vocabulary::*;
use regex::bytes::Regex;
use serde_json::json;

use crate::stage::Stage;

/// The client refuses a line that has this, so nothing is ever started.
const NO_SUCH_OPTION: &str = "--no-such-option";

fn claude(stage: &Stage, arguments: &[&str]) -> String {
    let output = stage.command("claude").args(arguments).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The list for an option that the client describes so, as in `-n, --name <name>`.
fn list_for(description: &str) -> WordList {
    match description {
        _ if description.ends_with("...>") => TAKES_MANY,
        _ if description.ends_with('>') => TAKES_ONE,
        _ if description.ends_with(']') => MAY_TAKE_ONE,
        _ => TAKES_NONE,
    }
}

/// One start of the client rules out any number of options: only one that swallows the `-n` lets the `-v` through.
fn those_that_need_a_value<'a>(stage: &Stage, options: &[&'a str]) -> Vec<&'a str> {
    let line: Vec<&str> = options.iter().flat_map(|option| [option, "-n", "-v"]).collect();
    match options {
        _ if claude(stage, &[&[NO_SUCH_OPTION], &line[..]].concat()).contains(NO_SUCH_OPTION) => Vec::new(),
        [option] => vec![option],
        _ => options.chunks(options.len().div_ceil(2)).flat_map(|half| those_that_need_a_value(stage, half)).collect(),
    }
}

#[test]
fn all_that_the_clients_help_lists_is_known() {
    let stage = Stage::new(json!({}));
    let help = claude(&stage, &["--help"]);
    let (options, commands) = help.split_once("\nOptions:\n").unwrap().1.split_once("\nCommands:\n").unwrap();
    let entries = |part: &str| -> Vec<String> {
        let lines = part.lines().filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.starts_with(' '));
        lines.map(|line| line.split("  ").next().unwrap().into()).collect()
    };
    let (options, commands) = (entries(options), entries(commands));
    assert!(options.len() > 50 && commands.len() > 10, "{help}");
    for option in options {
        let mut names = option.split([' ', ',']).filter(|word| word.starts_with('-'));
        assert!(names.all(|name| list_for(&option).has(name)), "{option} is not in its list");
    }
    for command in commands {
        assert!(command.split(' ').next().unwrap().split('|').all(|name| SUBCOMMANDS.has(name)), "{command}");
    }
}

#[test]
fn no_hidden_option_that_needs_a_value_is_unknown() {
    let stage = Stage::new(json!({}));
    let program = fs::read(stage.bin().join("claude")).unwrap();
    let pattern = Regex::new("(--[a-zA-Z][a-zA-Z0-9-]+) <").unwrap();
    let named = pattern.captures_iter(&program).map(|found| str::from_utf8(found.get(1).unwrap().as_bytes()).unwrap());
    let mut unknown: BTreeSet<&str> = named.collect();
    assert!(unknown.contains("--advisor"), "the client's options can no longer be found in its program");
    // The last two are no options: the client acts on them before it reads its command line.
    unknown.retain(|option| !is_known_option(option) && !["--handle-uri", "--bg-pty-host"].contains(option));
    let candidates: Vec<&str> = unknown.into_iter().chain(["--advisor"]).collect();
    assert_eq!(those_that_need_a_value(&stage, &candidates), ["--advisor"]);
}

#[test]
fn the_client_has_every_listed_subcommand_and_wants_every_listed_value() {
    let stage = Stage::new(json!({}));
    let general_help = claude(&stage, &["--help"]);
    for command in SUBCOMMANDS.all().filter(|command| !general_help.contains(&format!("\n  {command} "))) {
        assert!(claude(&stage, &[command, "--help"]) != general_help, "{command} is a prompt to the client");
    }
    for option in
        TAKES_ONE.all().chain(TAKES_MANY.all()).filter(|option| !general_help.contains(&format!("{option} <")))
    {
        let complaint = claude(&stage, &[NO_SUCH_OPTION, option]);
        let description = complaint.split('\'').nth(1).unwrap_or_default();
        assert!(complaint.contains("argument missing") && list_for(description).has(option), "{option}: {complaint}");
    }
}
