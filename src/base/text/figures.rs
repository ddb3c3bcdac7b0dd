//! Numbers in the few characters that a dashboard has for them.

use chrono::TimeDelta;

/// `950`, `9.5k`, `412k`, `1.2M`.
pub fn count(value: u64) -> String {
    match value {
        0..1_000 => value.to_string(),
        1_000..9_950 => format!("{:.1}k", value as f64 / 1e3),
        9_950..999_500 => format!("{:.0}k", value as f64 / 1e3),
        999_500..99_950_000 => format!("{:.1}M", value as f64 / 1e6),
        99_950_000..999_500_000 => format!("{:.0}M", value as f64 / 1e6),
        _ => format!("{:.1}G", value as f64 / 1e9),
    }
}

/// `950 B`, `9.5 kB`, `1.2 MB`.
pub fn size(bytes: u64) -> String {
    let count = count(bytes);
    let (number, unit) = count.split_at(count.find(char::is_alphabetic).unwrap_or(count.len()));
    format!("{number} {unit}B")
}

/// `12s`, `4m`, `2h05`, `3d`.
pub fn elapsed(time: TimeDelta) -> String {
    match time.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h{:02}", seconds / 3_600, seconds % 3_600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `a, b and 3 more`
pub fn first_few(items: &[String], most: usize, separator: &str) -> String {
    let more = items.len().saturating_sub(most);
    let named = items[..items.len() - more].join(separator);
    if more > 0 { format!("{named} and {more} more") } else { named }
}

/// `1 agent`, `2 agents`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_round_into_the_next_unit() {
        let shown = [999, 1_000, 9_949, 9_950, 999_499, 999_500, 120_000_000, 2_500_000_000].map(count);
        assert_eq!(shown, ["999", "1.0k", "9.9k", "10k", "999k", "1.0M", "120M", "2.5G"]);
    }

    #[test]
    fn time_that_runs_backwards_is_zero() {
        let shown = [-4, 59, 60, 7_500, 90_000].map(|seconds| elapsed(TimeDelta::seconds(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "2h05", "1d"]);
    }
}
