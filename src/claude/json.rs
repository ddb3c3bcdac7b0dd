//! JSON as JavaScript writes it, which is more than serde_json takes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Marks a payload of which something was left out, so that it can't be approved unseen.
pub const CLIPPED: &str = "crew_clipped";

/// `json` with U+FFFD for each lone surrogate, as is left of an emoji that was cut in two.
pub fn well_formed(json: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\ud83d".len();
    static SURROGATE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\ud"));
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let (mut mended, mut paired) = (Cow::Borrowed(json), None);
    for at in SURROGATE.find_iter(json.as_bytes()) {
        let is_escape = (at - json[..at].trim_end_matches('\\').len()).is_multiple_of(2);
        match unit(at).filter(|_| is_escape && paired != Some(at)) {
            Some(0xd800..0xdc00) if matches!(unit(at + ESCAPE), Some(0xdc00..0xe000)) => paired = Some(at + ESCAPE),
            Some(0xd800..0xe000) => mended.to_mut().replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

/// A hook's payload. One that could not be read would let its call through a pause, so it is read as far as can be.
pub fn payload(bytes: &[u8]) -> Option<Value> {
    let text = String::from_utf8_lossy(bytes);
    let text = well_formed(&text);
    serde_json::from_str(&text).ok().or_else(|| {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&text).ok()?;
        let readable = fields.into_iter().filter_map(|(name, raw)| Some((name, serde_json::from_str(raw.get()).ok()?)));
        Some(readable.chain([(CLIPPED.into(), true.into())]).collect::<Map<_, _>>().into())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        for (written, read) in [
            (r#""cut \ud83d""#, "cut \u{fffd}"),
            (r#""\ude00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\\ud83d \\\ud83d \ud55c""#, "\\ud83d \\\u{fffd} 한"),
        ] {
            assert_eq!(payload(written.as_bytes()), Some(json!(read)));
        }
    }

    #[test]
    fn a_field_that_is_nested_too_deeply_is_left_out_and_the_rest_is_read() {
        let deep = format!(r#"{{"tool_name":"Bash","tool_input":{}{}}}"#, "[".repeat(500), "]".repeat(500));
        assert_eq!(payload(deep.as_bytes()), Some(json!({ "tool_name": "Bash", CLIPPED: true })));
    }
}
