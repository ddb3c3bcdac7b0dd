//! `crew replay` and `crew demo`

use std::collections::HashMap;
use std::fs;

use anyhow::Result;

use super::output::{need_terminal, print};
use crate::base::log::OrLog;
use crate::run::journal::Run;
use crate::run::session::{Recording, replay};
use crate::run::setup::Setup;
use crate::tui::app::View;
use crate::tui::viewer::{view, view_until_detached};

/// Recorded from the real Claude Code and a scripted model. `docs/testing.md` says how.
const DEMO_JOURNAL: &str = include_str!("../../fixtures/demo/journal.jsonl");
/// The versions of the files that its team changes, by digest.
const DEMO_FILES: &str = include_str!("../../fixtures/demo/files.json");
const DEMO_PICTURES: [(&str, &[u8]); 3] = [
    ("before.png", include_bytes!("../../fixtures/demo/pictures/before.png")),
    ("round-1.png", include_bytes!("../../fixtures/demo/pictures/round-1.png")),
    ("round-2.png", include_bytes!("../../fixtures/demo/pictures/round-2.png")),
];

const AFTER_THE_DEMO: &str = "For a team of your own, run `crew` in a project and type: /crew:team <a change you want>
To hand off several goals, see `crew demo --backlog`, and then `crew backlog add`.";

pub fn run(setup: Setup, named: Option<&str>) -> Result<u8> {
    let run = setup.run(named)?;
    run.header()?;
    need_terminal()?;
    view(&replay(setup.clone(), Recording { run, is_demo: false })?, &setup, |_| {})
}

pub fn demo(setup: Setup, only_backlog: bool) -> Result<u8> {
    need_terminal()?;
    let played = if only_backlog { None } else { play_team(&setup)? };
    let code = played.map_or_else(|| crate::tui::teams::demo::run(&setup), Ok)?;
    // The terminal may be gone, which is no reason to change the exit code.
    print(AFTER_THE_DEMO).or_log("say what comes after the demo");
    Ok(code)
}

/// `None` if the user goes on to the backlog.
fn play_team(setup: &Setup) -> Result<Option<u8>> {
    let folder = tempfile::tempdir()?;
    let run = Run { id: "demo".into(), journal: folder.path().join("journal.jsonl") };
    fs::write(&run.journal, DEMO_JOURNAL)?;
    fs::create_dir(run.pictures())?;
    for (name, bytes) in DEMO_PICTURES {
        fs::write(run.pictures().join(name), bytes)?;
    }
    fs::create_dir(run.objects())?;
    for (digest, text) in serde_json::from_str::<HashMap<&str, String>>(DEMO_FILES)? {
        fs::write(run.objects().join(digest), text)?;
    }
    view_until_detached(&replay(setup.clone(), Recording { run, is_demo: true })?, setup, |app| {
        app.selection.view = View::Agents
    })
}
