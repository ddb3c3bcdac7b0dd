//! The settings file, and the parts of the manual that come from the code.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_mangen::Man;
use crew::run::config::Config;
use crew::tui::app::{Keymap, label};

use crate::stage::terminal::ENTER;
use crate::stage::{CREW, Stage};

const GENERATED: &str = "<!-- The rest of this page is generated from the code. -->\n";

fn page(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)
}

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
fn commands() -> Vec<clap::Command> {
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
    let help =
        |mut command: clap::Command| format!("\n```text\n{}\n```\n", command.render_help().to_string().trim_end());
    keep_current("commands.md", &commands().into_iter().map(help).collect::<String>());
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

#[test]
fn the_documented_settings_are_the_defaults_and_no_default_keys_clash() {
    let text = fs::read_to_string(page("configuration.md")).unwrap();
    let example = text.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(Config { theme: None, ..toml::from_str(example).unwrap() }, Config::default());

    let restated: String =
        crew::tui::app::ACTIONS.iter().map(|entry| format!("{} = {:?}\n", entry.name, entry.default_keys)).collect();
    assert_eq!(Keymap::with(toml::from_str(&restated).unwrap()).1, []);
}

#[test]
fn a_fault_in_the_settings_names_the_line_and_the_mend() {
    let stage = Stage::without_claude("shop");
    for (config, complaint) in [
        ("\nmous = false", "config.toml:2: there is no setting `mous`; did you mean `mouse`?"),
        ("mouse = \"no\"", "config.toml:1: invalid type: string \"no\", expected true or false, without quotes"),
        (
            "\u{feff}ascii = true\r\ntheme = \"drak\"\r\n",
            "config.toml:2: there is no theme `drak`; did you mean `dark`?",
        ),
        ("[rules]\none_editor = \"warning\"", "config.toml:2: `warning` is not known here; did you mean `warn`?"),
        (
            "[keys]\nstop = \"m\"",
            "config.toml:2: m is also the key of `message`; choose another, or give `message` one",
        ),
        ("[keys]\nmesage = \"i\"", "config.toml:2: there is no action `mesage`; did you mean `message`?"),
        ("mous = false\n[runs]\nkeep = false", "each run is removed when it ends"),
        ("ascii = true\ntheme = dark", "config.toml:2: string values must be quoted"),
        ("[keys]\nhlp = \"h\"\nmesage = \"i\"", "config.toml:3: there is no action `mesage`"),
        ("[keys]\ntheme = \"light\"", "config.toml:2: `theme` belongs to no [section]; move it above the first one"),
        ("[notify]\nbell = false\nmouse = false", "config.toml:3: `mouse` belongs to no [section]"),
        ("[keys]\ntoggle = \"`\"", "config.toml:2: ` could no longer be typed to Claude Code"),
        ("[keys]\nhelp = \"ctl-h\"", "config.toml:2: `ctl-h` is no key"),
        ("reports = [\"../*.md\",\n\"../b.md\"]", "config.toml:2: `../b.md` leaves the project"),
        ("reports = [\"../*.md\"]", "config.toml:1: `../*.md` leaves the project"),
    ] {
        stage.configure(config);
        let said = String::from_utf8(stage.crew(&["check"]).stdout).unwrap();
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
fn rebound_keys_work_and_show_in_the_hints() {
    let stage = Stage::without_claude("shop");
    stage.install("claude", "[ \"$1\" = --version ] && echo 2.1.358 && exit; echo ready; read line");
    stage.configure("[keys]\ntoggle = 'Ctrl+T'\nmessage = ['i']\nhelp = 'f1'\npuase = 'u'");
    let mut crew = stage.open(CREW, &[]);
    crew.see("ready")
        .see("Ctrl+T dashboard")
        .press("\x14")
        .see("i message")
        .see("F1 help")
        .press("\x1bOP")
        .see("Message the agent");
    crew.press("\x14").press(ENTER);
    assert_eq!(crew.exit_code(), Some(0));
}
