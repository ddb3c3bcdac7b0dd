//! The `ascii` setting: a stand-in for each symbol that crew draws.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

const STAND_INS: [(&str, char); 16] = [
    ("─", '-'),
    ("│", '|'),
    ("╭╮╰╯", '+'),
    ("●•", '*'),
    ("◌○", 'o'),
    ("◐", '~'),
    ("✓", '+'),
    ("✗", 'x'),
    ("■█▀▄", '#'),
    ("‖", '='),
    ("›→▶", '>'),
    ("↓", 'v'),
    ("↑", '^'),
    ("…", '~'),
    ("·░", '.'),
    ("└↵", '\\'),
];

pub fn replace_symbols(buffer: &mut Buffer, area: Rect) {
    for position in area.intersection(buffer.area).positions() {
        let cell = &mut buffer[position];
        let is_control_picture = cell.symbol().starts_with(|character| ('\u{2400}'..='\u{241f}').contains(&character));
        let stand_in =
            STAND_INS.iter().find(|(symbols, _)| !cell.symbol().is_ascii() && symbols.contains(cell.symbol()));
        if let Some(stand_in) = stand_in.map(|(_, stand_in)| *stand_in).or(is_control_picture.then_some('^')) {
            cell.set_char(stand_in);
        }
    }
}
