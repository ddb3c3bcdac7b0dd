//! Whether two outputs say the same, apart from the times and ids in them.

const TIME_UNITS: [&str; 16] = [
    "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins", "minute", "minutes", "h",
    "hours",
];
/// What follows one of these is a time or an id.
const LABELS: [&str; 16] = [
    "pid",
    "id",
    "port",
    "seed",
    "thread",
    "node",
    "process",
    "goroutine",
    "time",
    "elapsed",
    "duration",
    "ms",
    "took",
    "tmp",
    "localhost",
    "timestamp",
];

/// What may differ between two outputs that say the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Noise {
    Durations,
    TimesAndIds,
}

pub fn say_the_same(one: &str, other: &str, noise: Noise) -> bool {
    one == other || lasting_words(one, noise).eq(lasting_words(other, noise))
}

fn lasting_words(text: &str, noise: Noise) -> impl Iterator<Item = &str> {
    let is_in_word = |character: char| character.is_alphanumeric() || ".-%".contains(character);
    // Each word keeps the character that ends it.
    let pieces: Vec<&str> = text.split_inclusive(|character| !is_in_word(character)).collect();
    let words: Vec<(&str, Option<char>)> = pieces
        .iter()
        .map(|piece| (piece.trim_end_matches(|end| !is_in_word(end)).trim_matches(['.', '-']), piece.chars().last()))
        .filter(|(word, _)| !word.is_empty())
        .collect();
    (0..words.len()).filter_map(move |nth| {
        let (before, after) = (nth.checked_sub(1).map(|before| words[before]), words.get(nth + 1));
        let (word, end) = words[nth];
        let is_clock = (end == Some(':') && after.is_some_and(|(after, _)| starts_with_digit(after)))
            || before
                .is_some_and(|(before, end)| end == Some(':') && before.ends_with(|last: char| last.is_ascii_digit()));
        let is_bracketed_id = word.len() >= 4 && matches!(end, Some(')' | ']')) && word.parse::<u64>().is_ok();
        let is_labelled =
            before.is_some_and(|(before, _)| LABELS.iter().any(|label| before.eq_ignore_ascii_case(label)));
        let has_unit = after.is_some_and(|(after, _)| TIME_UNITS.contains(after));
        let has_digit = word.contains(|character: char| character.is_ascii_digit());
        let is_scratch_name = word.starts_with("tmp") || word.starts_with("Tmp");
        let is_noise = match noise {
            _ if has_digit && (has_unit || is_duration(word)) => true,
            Noise::Durations => false,
            Noise::TimesAndIds => {
                is_scratch_name || has_digit && (is_clock || is_bracketed_id || is_labelled || is_time_or_id(word))
            }
        };
        (!is_noise).then_some(word)
    })
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

/// Such as `0.5s` or `1m2s`.
fn is_duration(word: &str) -> bool {
    let mut units = word.split(is_in_number).filter(|unit| !unit.is_empty()).peekable();
    starts_with_digit(word) && units.peek().is_some() && units.all(|unit| TIME_UNITS.contains(&unit))
}

/// A count, a size or a share is neither: a change in one of those is progress.
fn is_time_or_id(word: &str) -> bool {
    let unit = word.trim_start_matches(is_in_number);
    if unit.is_empty() {
        // Seconds since 1970 have ten digits.
        return word.split('.').next().is_some_and(|whole| whole.len() >= 10);
    }
    let is_quantity = starts_with_digit(word) && unit.len() <= 3 && !unit.contains(is_in_number);
    let digits = word.chars().filter(char::is_ascii_digit).count();
    !is_quantity && (word.len() >= 8 || (word.len() >= 6 && digits >= 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_ids_make_no_difference() {
        for (one, other) in [
            ("1 failed in 0.53s", "1 failed in 12.01s"),
            ("Ran 3 tests in 1m2.5s", "Ran 3 tests in 59s"),
            ("Time:        1.2 s", "Time:        0.98 s"),
            ("# duration_ms 41.72", "# duration_ms 40.1"),
            ("[2026-03-01T09:59:58.120Z] refused", "[2026-03-01T10:00:03.007Z] refused"),
            ("Sun Mar  1 09:59:58 UTC 2026", "Sun Mar  1 10:00:03 UTC 2026"),
            ("at 1772359198123 no", "at 1772359203007 no"),
            ("request 550e8400-e29b-41d4-a716-446655440000", "request 0b1c9f7e-aaaa-4bcd-9000-12ab34cd56ef"),
            ("<Cart object at 0x7f3a2c10>", "<Cart object at 0x7e99b004>"),
            ("thread 'adds' (48211) panicked", "thread 'adds' (48290) panicked"),
            ("(node:812) Warning, pid 812", "(node:9120) Warning, pid 9120"),
            ("/tmp/tmpabcdwxyz/a.py, pytest-11", "/tmp/tmpq0rs1tuv/a.py, pytest-12"),
        ] {
            assert!(say_the_same(one, other, Noise::TimesAndIds), "{one}");
        }
    }

    #[test]
    fn counts_sizes_and_words_do() {
        for (one, other) in [
            ("3 failed, 9 passed in 0.5s", "2 failed, 10 passed in 0.5s"),
            ("4/10 pods ready", "5/10 pods ready"),
            ("progress: 45.2%", "progress: 47.0%"),
            ("fetched 1200.5MiB", "fetched 1300.0MiB"),
            ("52311 rows", "60400 rows"),
            ("loss 0.532", "loss 0.498"),
            ("queued", "running"),
            ("1", "2"),
            ("step 1", "step 1\nstep 2"),
        ] {
            assert!(!say_the_same(one, other, Noise::TimesAndIds), "{one}");
        }
    }
}
