//! A small program in Claude Code's place, for the rows in which the real client is not the subject.

use std::io::{Read, Write};

use crate::stage::stand_in::StandIn;
use crate::stage::{Stage, crew_program};
use crate::tty::Tty;

/// Makes the benchmark's own program the lead.
pub const VARIABLE: &str = "CREW_BENCH_LEAD";
pub const FLOOD_KEY: u8 = b'!';
const FLOOD_BYTES: usize = 25_000_000;
/// Ends the first frame, and a flood.
pub const DONE: char = 'Ω';

/// A letter that is nowhere else on any screen, so that one search of the output finds it.
pub fn marker(nth: usize) -> char {
    char::from_u32('α' as u32 + nth as u32 % 24).unwrap()
}

/// A stage on which crew starts this lead.
pub fn stage() -> Stage {
    let mut stage = Stage::without_claude("shop");
    stage.environment.extend([("CREW_CLAUDE", std::env::current_exe().unwrap().into()), (VARIABLE, "1".into())]);
    stage
}

pub fn start(stage: &Stage) -> (Tty, StandIn<'_>) {
    let mut crew = Tty::start(&stage.command(crew_program()));
    crew.await_char(DONE);
    (crew, StandIn::attach(stage))
}

/// Fills the screen, and then echoes the nth letter as the nth marker.
pub fn run() {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "--version" => return println!("{}", crate::stage::clients::CURRENT),
        option => {
            let plugin = option.strip_prefix("--plugin-dir=");
            plugin.inspect(|plugin| std::fs::write(std::env::home_dir().unwrap().join("plugin"), plugin).unwrap());
        }
    }
    crossterm::terminal::enable_raw_mode().unwrap();
    let line = |nth: usize| {
        let word = |place: usize| format!("\x1b[38;5;{}mword{:05} ", (nth + place) % 256, nth * 7 + place);
        (0..10).map(word).collect::<String>() + "\x1b[0m\r\n"
    };
    let text: String = (0..500).map(line).collect();
    let mut screen = std::fs::File::options().write(true).open("/dev/tty").unwrap();
    let mut show = |text: &str| screen.write_all(text.as_bytes()).unwrap();
    show(&format!("{}{DONE}", (0..60).map(line).collect::<String>()));
    for key in std::io::stdin().lock().bytes().map_while(Result::ok) {
        if key == FLOOD_KEY {
            show("\r \r");
            (0..FLOOD_BYTES.div_ceil(text.len())).for_each(|_| show(&text));
            show(&DONE.to_string());
        } else if key.is_ascii_lowercase() {
            show(&format!("\r{}", marker((key - b'a').into())));
        }
    }
}
