//! Turns samples into figures, and prints them.

use std::sync::Mutex;
use std::time::Instant;

static PRINTED: Mutex<Vec<Figure>> = Mutex::new(Vec::new());

pub struct Figure {
    pub what: String,
    pub value: f64,
    pub unit: String,
}

/// Times, in milliseconds.
#[derive(Debug, Default, Clone)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, milliseconds: f64) {
        self.0.insert(self.0.partition_point(|known| *known < milliseconds), milliseconds);
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.iter().sum::<f64>() / self.0.len() as f64)
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(times: I) -> Self {
        let mut samples = Self::default();
        times.into_iter().for_each(|time| samples.add(time));
        samples
    }
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// Measures each of `N` peers in turn, round after round, so that the machine's moods fall on all alike.
pub fn in_turns<const N: usize>(rounds: usize, mut measure: impl FnMut(usize) -> f64) -> [Samples; N] {
    let mut samples: [Samples; N] = std::array::from_fn(|_| Samples::default());
    for round in 0..rounds {
        for peer in (0..N).map(|nth| (nth + round) % N) {
            samples[peer].add(measure(peer));
        }
    }
    samples
}

/// Those that were printed since the last call.
pub fn take_figures() -> Vec<Figure> {
    std::mem::take(&mut PRINTED.lock().unwrap())
}

fn keep(what: &str, value: f64, unit: &str) {
    PRINTED.lock().unwrap().push(Figure { what: what.into(), value, unit: unit.into() });
}

pub fn figure(what: &str, value: f64, unit: &str) {
    keep(what, value, unit);
    println!("  {what:<62}{value:>9.2} {unit}");
}

pub fn target(what: &str, value: f64, unit: &str, limit: f64) {
    keep(what, value, unit);
    let verdict = if value <= limit { "met" } else { "MISSED" };
    println!("  {what:<62}{value:>9.2} {unit:<6} at most {limit:.2}: {verdict}");
}
