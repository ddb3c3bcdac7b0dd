//! Printing, with agents' text kept as text.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{one_line, visible};
use crate::run::setup::Setup;

/// Says whether anybody still reads. A reader that has had enough, as `head` does, changes no exit code.
pub fn write_out(bytes: &[u8]) -> Result<bool> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

/// Unlike `println!`, this lets nothing through that a terminal would obey, and doesn't panic in a closed pipe.
pub fn print(text: &str) -> Result<()> {
    write_out(format!("{}\n", visible(text.trim_end())).as_bytes()).map(drop)
}

/// Rewrites one line of the terminal, if there is one.
pub fn show_status(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{text}");
    }
}

pub fn is_confirmed(question: &str) -> Result<bool> {
    ensure!(
        write_out(format!("{} Type yes, and Enter.\n", visible(question)).as_bytes())?,
        "nobody reads the question"
    );
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "crew: {}", visible(text));
}

pub fn warn_of_faults(setup: &Setup) {
    for fault in &setup.faults {
        warn(fault);
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&json_line(&serde_json::to_string_pretty(value)?))
}

/// JSON escapes the C0 controls only. The rest of what a terminal would obey or hide is escaped here.
pub fn json_line(written: &str) -> String {
    let mut json = String::new();
    for character in written.chars() {
        let mut bytes = [0; 4];
        let plain: &str = character.encode_utf8(&mut bytes);
        if character < '\x7f' || visible(plain) == plain {
            json.push(character);
        } else {
            json.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    json
}

/// The only one of `options`, or the one that the user picks. `shortcut` says how to do without the question.
pub fn choose<'a, T>(options: &'a [T], describe: impl Fn(&T) -> String, shortcut: &str) -> Result<Option<&'a T>> {
    if options.len() < 2 {
        return Ok(options.first());
    }
    need_terminal()?;
    print("Several are running here:")?;
    for (number, option) in (1..).zip(options) {
        print(&one_line(&format!("{number}  {}", describe(option))))?;
    }
    print("Which one? Type its number, and Enter.")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    let chosen = answer.trim().parse::<usize>().ok().and_then(|number| options.get(number.checked_sub(1)?));
    chosen.map(Some).with_context(|| format!("that is none of the numbers; {shortcut}"))
}

/// Rows in aligned columns. Those whose heading is in `numeric` are aligned to the right.
pub fn table<const N: usize>(
    headings: [&str; N],
    numeric: &[&str],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<[String; N]> = [headings.map(str::to_uppercase)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| {
            let (cell, padding) = (&row[column], " ".repeat(widths[column] - row[column].width()));
            if numeric.contains(&headings[column]) { format!("{padding}{cell}") } else { format!("{cell}{padding}") }
        });
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    if rows.len() > 1 { rows.iter().map(line).collect() } else { String::new() }
}

/// The parts that have something in them, with a gap between.
pub fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .map(|part| part.trim_end().to_owned())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn need_terminal() -> Result<()> {
    ensure!(has_terminal(), "this needs a terminal; `crew status` and `crew report` print a run instead");
    Ok(())
}
