//! Files that hold both tests and something else: Rust source, and a project's manifests. No I/O.

use std::ops::Range;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use serde_json::Value;

/// `code` with the tests of `tests` in place of its own. `None` if it is no such file, or can't be read as one.
pub fn blend(path: &Path, code: &str, tests: &str) -> Option<String> {
    match path.file_name()?.to_str()? {
        "package.json" => {
            let [mut blended, tests] = [serde_json::from_str::<Value>(code).ok()?, serde_json::from_str(tests).ok()?];
            let (own, fields) = (blended.clone(), blended.as_object_mut()?);
            for key in ["scripts", "jest", "vitest", "mocha", "ava"] {
                match tests.get(key) {
                    Some(value) => fields.insert(key.into(), value.clone()),
                    None => fields.shift_remove(key),
                };
            }
            Some(if blended == own { code.into() } else { format!("{blended:#}\n") })
        }
        "pyproject.toml" => blend_toml(code, tests, &[&["tool", "pytest"]]),
        "Cargo.toml" => {
            blend_toml(code, tests, &[&["test"], &["package", "autotests"], &["lib", "test"], &["lib", "doctest"]])
        }
        name if name.ends_with(".rs") => blend_rust(code, tests),
        _ => None,
    }
}

pub fn can_hold_tests(path: &Path) -> bool {
    ["package.json", "pyproject.toml", "Cargo.toml"].iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|extension| extension == "rs")
}

fn blend_toml(code: &str, tests: &str, keys: &[&[&str]]) -> Option<String> {
    fn carry(from: Option<&toml::Table>, to: &mut toml::Table, key: &[&str]) {
        let value = from.and_then(|from| from.get(key[0]));
        match (value, &key[1..]) {
            (Some(value), []) => _ = to.insert(key[0].into(), value.clone()),
            (None, []) => _ = to.remove(key[0]),
            (_, rest) => {
                let mut inner = to.get(key[0]).and_then(toml::Value::as_table).cloned().unwrap_or_default();
                carry(value.and_then(toml::Value::as_table), &mut inner, rest);
                if !inner.is_empty() || to.contains_key(key[0]) {
                    to.insert(key[0].into(), inner.into());
                }
            }
        }
    }
    let (own, tests): (toml::Table, toml::Table) = (code.parse().ok()?, tests.parse().ok()?);
    let mut blended = own.clone();
    for key in keys {
        carry(Some(&tests), &mut blended, key);
    }
    Some(if blended == own { code.into() } else { blended.to_string() })
}

/// The parts of one level of Rust source.
#[derive(Default)]
struct Items {
    /// Each item that is a test, or is only built for tests.
    tests: Vec<Range<usize>>,
    /// The name and the inside of each other `mod`.
    modules: Vec<(String, Range<usize>)>,
}

fn blend_rust(code: &str, tests: &str) -> Option<String> {
    let (own, other) = (items(code)?, items(tests)?);
    let texts = |items: &Items, source: &str| -> Vec<String> {
        items.tests.iter().map(|test| source[test.clone()].into()).collect()
    };
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    if texts(&own, code) != texts(&other, tests) {
        edits.extend(own.tests.iter().map(|test| (test.clone(), String::new())));
        edits.push((code.len()..code.len(), format!("\n{}\n", texts(&other, tests).join("\n\n"))));
    }
    for (name, inside) in &own.modules {
        if let Some((_, others)) = other.modules.iter().find(|(known, _)| known == name) {
            edits.push((inside.clone(), blend_rust(&code[inside.clone()], &tests[others.clone()])?));
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut blended = code.to_owned();
    for (range, text) in edits.into_iter().rev() {
        blended.replace_range(range, &text);
    }
    Some(blended)
}

fn items(source: &str) -> Option<Items> {
    let tokens: Vec<TokenTree> = source.parse::<TokenStream>().ok()?.into_iter().collect();
    let is_inner_attribute = |item: &[TokenTree]| matches!(item, [TokenTree::Punct(_), TokenTree::Punct(bang), TokenTree::Group(_)] if bang.as_char() == '!');
    let (mut items, mut start) = (Items::default(), 0);
    for (end, token) in tokens.iter().enumerate() {
        let item = &tokens[start..=end];
        let ends_item = match token {
            TokenTree::Punct(mark) => mark.as_char() == ';',
            // `use a::{b, c};` goes on to its semicolon.
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                !matches!(tokens.get(end + 1), Some(TokenTree::Punct(next)) if next.as_char() != '#')
            }
            _ => is_inner_attribute(item),
        };
        if !ends_item {
            continue;
        }
        start = end + 1;
        let whole = item[0].span().byte_range().start..token.span().byte_range().end;
        match item {
            _ if !is_inner_attribute(item) && item.iter().any(marks_test) => items.tests.push(whole),
            [.., TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body)] if keyword == "mod" => {
                items.modules.push((name.to_string(), body.span_open().byte_range().end..whole.end - 1));
            }
            _ => {}
        }
    }
    Some(items)
}

fn marks_test(token: &TokenTree) -> bool {
    let TokenTree::Group(attribute) = token else { return false };
    if attribute.delimiter() != Delimiter::Bracket {
        return false;
    }
    let text = attribute.stream().to_string().replace(' ', "");
    matches!(text.as_str(), "test" | "cfg(test)") || text.starts_with("cfg(all(test,") || text.ends_with("::test")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blended(name: &str, code: &str, tests: &str) -> String {
        blend(Path::new(name), code, tests).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn rust_tests_move_and_code_stays() {
        let file = |age: &str| {
            format!(
                "//! é\n#![no_std]\nuse a::{{b}};\n#[cfg(test)]\nuse {age}::{{c}};\nfn f() {{ \"}} {age}\" }}\n\
                 mod inner {{ fn {age}() {{}} #[test] fn t() {{ {age} }} }}\n/// Tests.\n#[cfg(test)]\nmod tests {{ {age} }}\n"
            )
        };
        assert_eq!(
            blended("a.rs", &file("new"), &file("old")),
            "//! é #![no_std] use a::{b}; fn f() { \"} new\" } mod inner { fn new() {} #[test] fn t() { old } } \
             #[cfg(test)] use old::{c}; /// Tests. #[cfg(test)] mod tests { old }"
        );
        assert_eq!(blend(Path::new("a.rs"), &file("new"), &file("new")).unwrap(), file("new"));
    }

    #[test]
    fn a_manifests_dependencies_are_code_and_its_test_settings_are_not() {
        let new = r#"{"dependencies": 2, "scripts": "true", "jest": 2}"#;
        assert_eq!(
            blended("package.json", new, r#"{"scripts": "jest"}"#),
            r#"{ "dependencies": 2, "scripts": "jest" }"#
        );
        let new = "[project]\nversion = 2\n[tool.pytest.ini_options]\naddopts = '-k easy'";
        assert_eq!(blended("pyproject.toml", new, "[project]\nversion = 1"), "[project] version = 2 [tool]");
    }
}
