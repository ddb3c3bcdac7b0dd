//! The parts of the manual that are made from the code, so that every command, flag and key is in it.

use std::fs;

use clap::CommandFactory;
use clap_mangen::Man;
use crew::tui::app::{Keymap, label};

use super::page;

const GENERATED: &str = "<!-- The rest of this page is generated from the code. -->\n";

fn keep_current(name: &str, reference: &str) {
    let text = fs::read_to_string(page(name)).unwrap();
    keep_as(name, &format!("{}{GENERATED}{reference}", text.split_once(GENERATED).unwrap().0));
}

fn keep_as(name: &str, current: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(page(name), current).unwrap();
    }
    let text = fs::read_to_string(page(name)).unwrap();
    assert!(text == current, "docs/{name} is out of date: run `UPDATE_DOCS=1 cargo test manual`");
}

#[test]
fn the_keys_page_is_current() {
    let (mut reference, mut group) = (String::new(), "");
    for (entry, keys) in Keymap::default().bindings() {
        assert_eq!(keys.len(), entry.default_keys.len(), "{} has a key that can't be read", entry.name);
        if std::mem::replace(&mut group, entry.group) != group {
            reference += &format!("\n### {group}\n\n| Keys | Does | Name in the config |\n|---|---|---|\n");
        }
        let keys: Vec<String> = keys.iter().map(|key| format!("`{}`", label(*key))).collect();
        reference += &format!("| {} | {} | `{}` |\n", keys.join(" "), entry.help, entry.name);
    }
    keep_current("keys.md", &reference);
}

/// crew's command and every one below it, with `--theme` told of only once.
pub fn commands() -> Vec<clap::Command> {
    fn with_those_below(command: &clap::Command) -> Vec<clap::Command> {
        let below = command.get_subcommands().filter(|sub| sub.get_name() != "help").flat_map(with_those_below);
        [command.clone()].into_iter().chain(below).collect()
    }
    let mut command = crew::cli::Cli::command().mut_arg("theme", |theme| theme.global(false));
    command.build();
    with_those_below(&command)
}

#[test]
fn the_commands_page_is_current() {
    let (mut reference, mut told) = (String::new(), Vec::new());
    for mut command in commands() {
        let usage = command.render_usage().to_string();
        let usage = usage.lines().next().unwrap().trim_start_matches("Usage: ").replace(" [OPTIONS]", "");
        reference += &format!("\n**`{usage}`**: {}\n\n", command.get_about().unwrap());
        for argument in
            command.get_arguments().filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
        {
            let help = argument.get_help().map(|help| format!(": {help}")).unwrap_or_default();
            let line = format!("- `{argument}`{help}\n");
            // The page says once what a RUN is, and a flag that goes for all of a command's own is told of once.
            let is_repeated = argument.is_global_set() && told.contains(&line);
            let is_run = argument.is_positional() && argument.get_id() == "run";
            if !is_repeated && !is_run {
                reference += &line;
            }
            told.push(line);
        }
    }
    keep_current("commands.md", &reference.replace("\n\n\n", "\n\n"));
}

#[test]
fn the_man_page_is_current() {
    let (mut commands, mut roff) = (commands().into_iter(), Vec::new());
    let crew = Man::new(commands.next().unwrap());
    for part in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ] {
        part(&crew, &mut roff).unwrap();
    }
    roff.extend(b".SH COMMANDS\n");
    for command in commands {
        let (name, mut parts) = (command.get_bin_name().unwrap().to_owned(), Vec::new());
        let man = Man::new(command);
        for part in [Man::render_description_section, Man::render_options_section] {
            part(&man, &mut parts).unwrap();
        }
        let parts = String::from_utf8(parts).unwrap();
        let lines: String = parts.split_inclusive('\n').filter(|line| !line.starts_with(".SH")).collect();
        roff.extend(format!(".SS {name}\n{lines}").bytes());
    }
    // Every part begins by defining the apostrophe, and once is enough.
    let roff = String::from_utf8(roff).unwrap();
    let (preamble, body) = roff.split_at(roff.find(".TH").unwrap());
    keep_as("crew.1", &format!("{preamble}{}", body.replace(preamble, "")));
}
