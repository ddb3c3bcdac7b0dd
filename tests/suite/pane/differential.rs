//! The same keys through the real Claude Code, bare and inside crew. Neither screen nor model may tell them apart.

use std::path::Path;

use alacritty_terminal::term::TermMode;
use crew::claude::installation::{ClientVersion, Installation};
use crew::claude::plugin::Plugin;
use crew::tui::app::Layout;
use ratatui::layout::Rect;
use serde_json::json;

use super::pane_of;
use crate::stage::script::says;
use crate::stage::terminal::Terminal;
use crate::stage::{CREW, Stage, poll, wait_for};

const ANSWER: &str = "**Bold**, *italic*, `code`, 語 and 🚀.\n\n```rust\nfn main() {}\n```\n\nThat is all.";

/// Keys in the legacy encoding, the same in kitty's where that differs, and what then shows on the screen.
const SCRIPT: &[(&str, Option<&str>, &str)] = &[
    ("one two", None, "❯\u{a0}one two\n"),
    // Ctrl+W, then Alt+B and Ctrl+E
    ("\x17", Some("\x1b[119;5u"), "❯\u{a0}one\n"),
    ("\x1bb", Some("\x1b[98;3u"), "❯\u{a0}one\n"),
    ("@€é日本 ", None, "❯\u{a0}@€é日本 one\n"),
    ("\x05", Some("\x1b[101;5u"), "one\n"),
    // Shift+Enter, which a legacy terminal is set up to send as Alt+Enter
    ("\x1b\r", Some("\x1b[13;2u"), "one\n\n"),
    ("\x1b[200~pasted\rlines\x1b[201~", None, "  pasted\n  lines\n"),
    ("\x1b[D", None, "  lines\n"),
    ("\x7f", None, "  lins\n"),
    ("\r", None, "That is all."),
    // Shift+Tab
    ("\x1b[Z", Some("\x1b[9;2u"), "accept edits on"),
    // Esc Esc
    ("discard", None, "❯\u{a0}discard\n"),
    ("\x1b\x1b", Some("\x1b[27u\x1b[27u"), "❯\u{a0}\n"),
    // Ctrl+C
    ("cancel", None, "❯\u{a0}cancel\n"),
    ("\x03", Some("\x1b[99;5u"), "❯\u{a0}\n"),
];

struct Side {
    terminal: Terminal,
    stage: Stage,
    pane: Rect,
}

impl Side {
    fn stage(classic: bool, kitty: bool) -> Stage {
        let mut stage = Stage::new(json!({ "lead": [says(ANSWER), { "when": "think", "gate": "never" }] }));
        stage.terminal.kitty_keyboard = kitty;
        stage.environment.extend(classic.then(|| ("CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN", "1".into())));
        // What would differ between any two launches.
        let still =
            json!({ "showTurnDuration": false, "prefersReducedMotion": true, "promptSuggestionEnabled": false });
        stage.write_home(".claude/settings.json", &still.to_string());
        stage.shell("GIT_COMMITTER_DATE=2026-01-01T00:00Z git commit -q --amend --no-edit --date 2026-01-01T00:00Z");
        stage
    }

    fn in_crew(stage: Stage) -> Self {
        Self { terminal: stage.start(&[]), pane: pane_of(&stage), stage }
    }

    /// With the variables and the plugin that crew would give it, in a window the size of the pane.
    fn bare(mut stage: Stage) -> Self {
        let size = pane_of(&stage).as_size();
        stage.terminal.size = (size.width, size.height);
        let variables =
            ["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "CLAUDE_CODE_ENABLE_TODO_TOOLS", "CLAUDE_CODE_DISABLE_AGENT_VIEW"];
        stage.environment.extend(variables.map(|name| (name, "1".into())));
        let (folder, client) = (stage.home.join("plugin"), stage.bin().join("claude"));
        let plugin = Plugin {
            own_program: "true".as_ref(),
            spare_note: &stage.home.join("holds"),
            worktree_exports: &stage.home.join("worktrees"),
            moves_worktrees_to_head: false,
            run: "",
            program: Path::new(CREW),
            socket: &stage.home.join("nobody-listens"),
            hook_events: &Installation { path: client.clone(), version: Some(ClientVersion::FIRST_WITH_MODS) }
                .hook_events(),
            bridge: true,
            meters_each_step: false,
            workflows: Some(Default::default()),
        };
        plugin.files(&folder).unwrap().write().unwrap();
        crew::claude::link::write_holds(&Default::default(), &stage.home.join("holds"));
        let plugin_option = format!("--plugin-dir={}", folder.display());
        let terminal =
            stage.open(client, &[&plugin_option, "--teammate-mode=in-process", "--permission-mode", "manual"]);
        terminal.see("❯\u{a0}");
        Self { terminal, stage, pane: size.into() }
    }

    /// Without the name of the stage's own folder.
    fn anonymous(&self, text: &str) -> String {
        text.replace(self.stage.project.parent().and_then(Path::file_name).unwrap().to_str().unwrap(), "stage")
    }

    fn picture(&self) -> Vec<String> {
        let (column, row) = self.terminal.cursor();
        let is_visible = self.terminal.modes().contains(TermMode::SHOW_CURSOR);
        let cursor = format!("cursor at {column}, {:?}; visible: {is_visible}", row.checked_sub(self.pane.y));
        self.terminal.styled(self.pane).iter().map(|row| self.anonymous(row)).chain([cursor]).collect()
    }

    fn last_request(&self) -> Vec<String> {
        let mut request = self.stage.model.last_request("lead");
        request["metadata"].take();
        self.anonymous(&format!("{request:#}")).split('\n').flat_map(|line| line.split("\\n")).map(Into::into).collect()
    }
}

/// The lines that are not the same, for a failure to show.
fn differences(mut bare: Vec<String>, mut in_crew: Vec<String>) -> Vec<(String, String)> {
    let length = bare.len().max(in_crew.len());
    bare.resize(length, "no line".into());
    in_crew.resize(length, "no line".into());
    bare.into_iter().zip(in_crew).filter(|(bare, in_crew)| bare != in_crew).collect()
}

/// Presses the keys on both sides, and waits until both show `text` and look the same.
#[track_caller]
fn step(bare: &Side, in_crew: &Side, keys: &str, text: &str) {
    for side in [bare, in_crew] {
        side.terminal.press(keys);
    }
    let mut unequal = Vec::new();
    let agreed = poll(|| {
        let shows_text = bare.terminal.text().contains(text);
        unequal = differences(bare.picture(), in_crew.picture());
        (shows_text && unequal.is_empty()).then_some(())
    });
    assert!(agreed.is_some(), "after {keys:?}, waiting for {text:?}: {unequal:#?}");
}

fn compare(classic: bool, kitty: bool) {
    // A stage takes this thread into a network of its own, so each side starts before the next is set up.
    let mut bare = Side::bare(Side::stage(classic, kitty));
    let mut in_crew = Side::in_crew(Side::stage(classic, kitty));
    let sides = [&bare, &in_crew];
    for side in sides {
        let speaks_kitty = || side.terminal.modes().contains(TermMode::DISAMBIGUATE_ESC_CODES);
        wait_for("the keyboard protocol", || (speaks_kitty() == kitty).then_some(()));
    }
    assert_eq!(bare.terminal.modes().contains(TermMode::ALT_SCREEN), !classic);

    for (legacy, in_kitty, text) in SCRIPT {
        step(&bare, &in_crew, in_kitty.filter(|_| kitty).unwrap_or(legacy), text);
    }
    step(&bare, &in_crew, "thnk", "❯\u{a0}thnk\n");
    for side in sides {
        let (column, row) = side.terminal.cursor();
        let click = ['M', 'm'].map(|end| format!("\x1b[<0;{};{}{end}", column - 1, row + 1)).concat();
        // Only the full-screen renderer asks for the mouse.
        side.terminal.press(if classic { "\x1b[D\x1b[D" } else { &click });
        wait_for("the cursor to move", || (side.terminal.cursor() == (column - 2, row)).then_some(()));
    }
    step(&bare, &in_crew, "i", "❯\u{a0}think\n");

    for side in sides {
        side.terminal.press("\r");
        side.stage.hear("lead", "think");
        side.terminal.see("esc to interrupt");
    }
    step(&bare, &in_crew, if kitty { "\x1b[27u" } else { "\x1b" }, "❯\u{a0}think\n");
    bare.terminal.see_no("esc to interrupt");

    let narrow = (100, 40);
    in_crew.terminal.resize(narrow);
    in_crew.pane = Layout::new(narrow.into(), false).pane;
    bare.pane = in_crew.pane.as_size().into();
    bare.terminal.resize((bare.pane.width, bare.pane.height));
    step(&bare, &in_crew, "!", "think!\n");

    assert_eq!(bare.stage.model.times_heard("lead", "@€é日本 one \npasted\nlins"), 1);
    assert_eq!(differences(bare.last_request(), in_crew.last_request()), []);
}

#[test]
fn full_screen_with_the_kitty_protocol() {
    compare(false, true);
}

#[test]
fn full_screen_with_legacy_keys() {
    compare(false, false);
}

#[test]
fn classic_with_the_kitty_protocol() {
    compare(true, true);
}

#[test]
fn classic_with_legacy_keys() {
    compare(true, false);
}
