//! Measures another build of crew in the same run, and sets its figures beside this build's.

use std::path::{Path, PathBuf};

use crate::figures::{Figure, Samples, take_figures};
use crate::stage::OTHER_BUILD;

/// Names the other build's program.
const VARIABLE: &str = "CREW_BENCH_BESIDE";
/// How often each build takes its turn at a row, if not twice.
const TURNS: &str = "CREW_BENCH_TURNS";

pub fn other() -> Option<PathBuf> {
    let program = PathBuf::from(std::env::var_os(VARIABLE)?);
    Some(program.canonicalize().unwrap_or_else(|error| panic!("{VARIABLE}: {}: {error}", program.display())))
}

/// What is timed inside the benchmark's own process is always this build's code.
pub fn is_this_build() -> bool {
    OTHER_BUILD.lock().unwrap().is_none()
}

/// The builds take turns in the order ABBA, so that a drift of the machine falls on both. Says whether all went well.
pub fn compare(other: &Path, mut row: impl FnMut() -> bool) -> bool {
    let turns = std::env::var(TURNS).map_or(2, |turns| turns.parse().unwrap());
    let (mut figures, mut went_well): ([Vec<Vec<Figure>>; 2], _) = (Default::default(), true);
    for is_other in [false, true, true, false].into_iter().cycle().take(2 * turns) {
        *OTHER_BUILD.lock().unwrap() = is_other.then(|| other.into());
        println!(" {}", if is_other { "the other build" } else { "this build" });
        went_well &= row();
        figures[usize::from(is_other)].push(take_figures());
    }
    println!(" {:<63}{:>9}{:>9}{:>9}", "side by side, the mean of each one's turns", "this", "other", "times");
    let [own, others] = figures;
    for (place, Figure { what, unit, .. }) in own[0].iter().enumerate() {
        // A row can print the same words for each of its cases.
        let nth = own[0][..place].iter().filter(|earlier| earlier.what == *what).count();
        let values = |turns: &[Vec<Figure>]| -> Samples {
            let same = turns.iter().filter_map(|turn| turn.iter().filter(|figure| figure.what == *what).nth(nth));
            same.map(|figure| figure.value).collect()
        };
        if let (Some(this), Some(other)) = (values(&own).mean(), values(&others).mean()) {
            let times = if this == other { 1.0 } else { this / other };
            println!("  {what:<62}{this:>9.2}{other:>9.2}{times:>9.2}  {unit}");
        }
    }
    went_well
}
