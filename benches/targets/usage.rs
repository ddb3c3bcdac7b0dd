//! `crew usage` beside ccusage.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::figures::{figure, in_turns, milliseconds, target};
use crate::history::Transcript;
use crate::stage::{Stage, clients, crew_program};

pub fn scan() {
    println!("  long results");
    compare(100, 350, Transcript::of_the_past);
    println!("  short results and edits, full of quotes");
    compare(100, 700, Transcript::of_code);
    println!("  40 files of 6,000 compact rows");
    compare(40, 2_000, Transcript::compact);
}

fn compare(files: usize, steps: usize, transcript: fn(&Stage, usize) -> Transcript) {
    // Its native program, so that it is not charged for starting Node.js.
    let builds = clients::installed("ccusage", "20.0.24").join("../@ccusage");
    let ccusage = crew::base::files::entries(&builds)[0].join("bin/ccusage");
    fs::set_permissions(&ccusage, Permissions::from_mode(0o755)).unwrap();

    let stage = Stage::without_claude("shop");
    let bytes: usize = (0..files).map(|nth| transcript(&stage, nth).extend(steps, |_| false)).sum();
    let mut peers = [stage.command(ccusage), stage.command(crew_program())];
    peers[0].args(["claude", "daily", "--offline", "--json"]);
    peers[1].args(["usage", "--json"]).arg(stage.home.join(".claude/projects"));

    let [theirs, ours] = peers
        .each_mut()
        .map(|peer| serde_json::from_slice::<Value>(&peer.output().unwrap().stdout).unwrap()["totals"].take());
    assert_eq!(
        ["inputTokens", "outputTokens", "cacheCreationTokens", "cacheReadTokens"]
            .map(|name| theirs[name].as_u64().unwrap()),
        ["input", "output", "cache_write", "cache_read"].map(|name| ours["tokens"][name].as_u64().unwrap())
    );
    let samples = in_turns(9, |peer| milliseconds(|| assert!(peers[peer].output().unwrap().status.success())));
    let [ccusage, crew] = samples.map(|samples| samples.median());
    figure("transcripts, on whose totals both agree", bytes as f64 / 1e6, "MB");
    figure("median: ccusage", ccusage, "ms");
    figure("median: crew usage", crew, "ms");
    target("crew against ccusage", crew / ccusage, "times", 1.0 / 3.0);
}
