//! Damages JSON and text in ways that mostly keep their shape, so that the damage gets past the first check.

use serde_json::{Value, json};

/// What has broken parsers before, and the words that crew's own look for.
const WORDS: &[&str] = &[
    "",
    " ",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "\u{1b}[2J",
    "\u{202e}",
    "é",
    "İ",
    "ß",
    "店",
    "👩‍👩‍👧",
    "e\u{301}\u{301}",
    "\u{feff}",
    "\"",
    "'",
    "`",
    "```\n",
    "|",
    "|---|\n",
    "# ",
    "- [x] ",
    "> ",
    "1. ",
    "**",
    ":",
    "/",
    "@",
    "-",
    "[",
    "]",
    "$(",
    "<<E\n",
    "\\",
    "&&",
    "lead",
    "a1",
    "T1",
    "T99999999999999999999",
    "PASS",
    "FAIL",
    "Checks:\n",
    "round 4294967295",
    "99999999999999999999 passed",
    "</teammate-message>",
    "<summary>",
];
const TIMES: &[&str] = &[
    "0000-01-01T00:00:00Z",
    "1969-12-31T23:59:59Z",
    "2016-12-31T23:59:60.5Z",
    "9999-12-31T23:59:59Z",
    "+262142-12-31T23:59:59.999999999Z",
    "-262143-01-01T00:00:00Z",
];

/// The same seed gives the same damage, on every platform and with every version of every crate.
pub struct Mutator(pub u64);

impl Mutator {
    /// SplitMix64.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound.max(1) as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    pub fn text(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..=self.below(4) {
            let start = text.floor_char_boundary(self.below(text.len() + 1));
            let end = text.floor_char_boundary(start + self.below(40));
            let word = *self.pick(WORDS);
            match self.below(8) {
                0 => text.truncate(start),
                1 => text.replace_range(start..end, ""),
                2 => text.insert_str(start, &text[start..end].repeat(self.below(8))),
                3 => text.insert_str(start, &word.repeat(self.below(300))),
                4 => text.replace_range(start..end, word),
                _ => text.insert_str(start, word),
            }
        }
        text
    }

    pub fn json(&mut self, value: &mut Value) {
        let numbers = [0, 1, 65_536, u32::MAX.into(), 8_210_266_876_799_999, i64::MAX as u64, u64::MAX];
        match value {
            _ if self.one_in(25) => {
                *value = self.pick(&[json!(null), json!(-1), json!(1e308), json!(""), json!([]), json!({})]).clone();
            }
            Value::Object(fields) if !fields.is_empty() => {
                let name = fields.keys().nth(self.below(fields.len())).unwrap().clone();
                if self.one_in(10) { drop(fields.remove(&name)) } else { self.json(&mut fields[&name]) }
            }
            Value::Array(items) if !items.is_empty() => {
                let nth = self.below(items.len());
                if self.one_in(5) { items.push(items[nth].clone()) } else { self.json(&mut items[nth]) }
            }
            Value::String(time) if time.starts_with("20") && time.ends_with('Z') => {
                *time = self.pick(TIMES).to_string()
            }
            Value::String(text) => *text = self.text(text),
            Value::Number(number) => *number = (*self.pick(&numbers)).into(),
            Value::Bool(flag) => *flag = !*flag,
            _ => {}
        }
    }

    pub fn bytes(&mut self, bytes: &mut Vec<u8>) {
        let at = self.below(bytes.len());
        if self.one_in(2) { bytes.truncate(at) } else { bytes.insert(at, self.below(256) as u8) }
    }

    /// One row, as it might be on disk.
    pub fn row(&mut self, row: &Value) -> Vec<u8> {
        let mut row = row.clone();
        while self.one_in(2) {
            self.json(&mut row);
        }
        let mut bytes = row.to_string().into_bytes();
        if self.one_in(30) {
            self.bytes(&mut bytes);
        }
        bytes
    }

    /// The rows, with some of them lost, repeated or out of place.
    pub fn rows(&mut self, rows: &[Value]) -> Vec<Vec<u8>> {
        let mut damaged = Vec::new();
        for row in rows {
            let row = if self.one_in(10) { self.pick(rows) } else { row };
            damaged.push(self.row(row));
        }
        damaged
    }
}
