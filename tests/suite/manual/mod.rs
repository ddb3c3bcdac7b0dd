//! The manual is true: its examples run, and its settings do what it says.

mod mentions;
mod reference;
mod walkthrough;

use std::fs;
use std::path::{Path, PathBuf};

use crew::run::config::Config;
use crew::tui::app::Keymap;

use crate::stage::terminal::ENTER;
use crate::stage::{CREW, Stage};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn page(name: &str) -> PathBuf {
    root().join("docs").join(name)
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
        ("[notify]\nhosts = [\"build\"]", "config.toml:2: `hosts` belongs to no [section]"),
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
