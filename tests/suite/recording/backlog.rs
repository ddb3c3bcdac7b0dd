//! The pictures of the backlog, from the real client, real proofs and real commits.

use std::fs;
use std::path::Path;

use ratatui::buffer::Buffer;
use serde_json::{Value, json};

use super::screen_at;
use crate::backlog::{CHECK, adds, shop, test_of, writes};
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, ESC};
use crate::stage::{CREW, picture};

const SIZE: (u16, u16) = (120, 20);

/// The same reply, at the price of a real goal.
fn costly(mut reply: Value, output_tokens: u64) -> Value {
    reply["usage"] = json!([400, output_tokens, 20_000, 300_000]);
    reply
}

fn gated(mut reply: Value, gate: &str) -> Value {
    reply["gate"] = json!(gate);
    reply
}

#[test]
#[ignore = "rewrites screenshots/"]
fn screenshots() {
    let save = |name: &str, bytes: &[u8]| {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots").join(name), bytes).unwrap()
    };
    let free =
        [("price.py", "def price(count):\n    return count\n"), ("test_price.py", &test_of("price", "price(3)", "3"))];
    let mut stage = shop(json!({
        "a": [costly(adds("postage"), 9_000), says("Postage is one more than the count.")],
        "b": [costly(writes(&free), 14_000), says("Done.")],
        "c": [costly(adds("wrapping"), 6_000), says("Added wrapping.")],
        "d": [costly(calls([bash("ls")]), 4_000), gated(says("Done."), "never")],
        "lead": [gated(costly(adds("deposit"), 7_000), "deposit"), says("A deposit is charged on each order, and has a test.")],
    }));
    stage.terminal.size = SIZE;
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"], "defaultMode": "default"}}"#);
    for goal in [
        "Charge postage by the item\nROLE=a",
        "Halve prices in the sale\nROLE=b",
        "Offer gift wrapping\nROLE=c",
        "Export the orders as CSV\nROLE=d",
    ] {
        stage.crew_says(&["backlog", "add", goal]);
    }
    stage.crew_says(&["backlog", "add", "--after", "4", "Add a button that downloads the CSV"]);
    stage.crew_says(&[
        "backlog", "start", "--jobs", "3", "--check", CHECK, "--land", "--budget", "20", "--setup", "sleep 2",
    ]);
    stage.until_goals(&["landed", "needs_you", "landed", "working", "waiting"]);

    let teams = stage.open(CREW, &["teams"]);
    let mut frames: Vec<Buffer> = Vec::new();
    let mut look = |crew: &_| frames.push(screen_at(crew, SIZE));
    look(teams.see("2 landed").see("lead working").press("jj").see("r retry"));
    look(teams.press("aCharge a deposit on each order").see("on each order"));
    look(teams.press(ENTER).see("6 preparing"));
    look(teams.see("6 working").see("2 working"));
    stage.model.open("deposit");
    look(teams.see("being proved"));
    look(teams.see("3 landed").press("G").see("U revert"));
    look(teams.press("v").see("Proved by crew"));
    teams.press(ESC);
    let frames = Vec::from_iter(frames.iter().map(|screen| picture::of_screen(screen, picture::DARK)));
    save("backlog.png", &frames[0]);
    save("backlog.gif", &picture::animation(&frames[1..]));
}
