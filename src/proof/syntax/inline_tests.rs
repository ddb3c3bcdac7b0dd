//! The tests that live in a file of code: Rust's `#[cfg(test)]` items, and the examples in Rust's and Python's docs.

use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use super::functions::qualified;
use super::{Language, Syntax, parts, walk};

/// The place for an item's documentation, which is empty if it has none.
pub(super) struct ItemDocs<'a> {
    pub owner: String,
    pub range: Range<usize>,
    /// The lines that are run as a test.
    pub examples: Vec<&'a str>,
}

type TextEdit = (Range<usize>, String);

/// `code` with the tests of `tests` in place of its own.
pub fn blend(path: &Path, code: &Syntax, tests: &Syntax) -> Option<String> {
    let mut edits = Vec::new();
    if code.language == Language::Rust {
        swap_items(code, code.root(), tests, tests.root(), &mut edits);
    }
    let code = Syntax::parse(path, &edited(&code.text, edits))?;
    Some(edited(&code.text, swap_examples(&code, tests)))
}

pub fn holds_tests(syntax: &Syntax) -> bool {
    !test_items(syntax).is_empty() || docs(syntax).iter().any(|docs| !docs.examples.is_empty())
}

/// A file's code, and its test items.
pub fn split(syntax: &Syntax) -> (String, String) {
    let items = test_items(syntax);
    let tests = items.iter().map(|item| &syntax.text[item.clone()]).collect::<Vec<_>>().join("\n");
    (edited(&syntax.text, items.into_iter().map(|item| (item, String::new())).collect()), tests)
}

fn edited(text: &str, mut edits: Vec<TextEdit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = text.to_owned();
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    text
}

/// Each item that is a test or is only built for tests, with its attributes.
pub(super) fn test_items(syntax: &Syntax) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    walk(syntax.root(), |node, _| {
        let is_in_test = found.iter().any(|test| test.contains(&node.start_byte())) && node != syntax.root();
        if matches!(node.kind(), "source_file" | "declaration_list") && !is_in_test {
            found.extend(test_items_in(syntax, node));
        }
        let holds_items = matches!(node.kind(), "source_file" | "declaration_list" | "mod_item" | "impl_item");
        syntax.language == Language::Rust && holds_items && !is_in_test
    });
    if syntax.language == Language::Rust { found } else { Vec::new() }
}

fn test_items_in(syntax: &Syntax, list: Node) -> Vec<Range<usize>> {
    let (mut found, mut start, mut is_test) = (Vec::new(), None, false);
    for node in list.named_children(&mut list.walk()) {
        let is_outer_doc = node.child_by_field_name("outer").is_some();
        if node.kind() == "attribute_item" || is_outer_doc {
            start.get_or_insert(node.start_byte());
            is_test |= !is_outer_doc && marks_test(syntax.text_of(node));
        } else if !node.kind().ends_with("comment") {
            found.extend(start.take().filter(|_| is_test).map(|start| start..node.end_byte()));
            is_test = false;
        }
    }
    found
}

pub(super) fn marks_test(attribute: &str) -> bool {
    let text = attribute.replace(char::is_whitespace, "");
    let text = text.trim_start_matches("#[").trim_end_matches(']');
    let name = text.split('(').next().unwrap_or_default().rsplit("::").next().unwrap_or_default();
    let needs_test = text.starts_with("cfg(all(") && (text.contains("all(test,") || text.ends_with(",test))"));
    matches!(name, "test" | "rstest" | "test_case" | "quickcheck") || text == "cfg(test)" || needs_test
}

fn swap_items(code: &Syntax, own: Node, tests: &Syntax, others: Node, edits: &mut Vec<TextEdit>) {
    let (own_tests, other_tests) = (test_items_in(code, own), test_items_in(tests, others));
    let wanted: Vec<&str> = other_tests.iter().map(|test| &tests.text[test.clone()]).collect();
    if !own_tests.iter().map(|test| &code.text[test.clone()]).eq(wanted.iter().copied()) {
        edits.extend(own_tests.iter().map(|test| (test.clone(), String::new())));
        let end = if own == code.root() { code.text.len() } else { own.end_byte() - 1 };
        edits.push((end..end, format!("\n{}\n", wanted.join("\n\n"))));
    }
    let theirs = containers(tests, others, &other_tests);
    for (head, body) in containers(code, own, &own_tests) {
        if let Some((_, other)) = theirs.iter().find(|(known, _)| *known == head) {
            swap_items(code, body, tests, *other, edits);
        }
    }
}

/// The head and the body of each `mod` and `impl` that is no test, unless another has the same head.
fn containers<'a>(syntax: &'a Syntax, list: Node<'a>, tests: &[Range<usize>]) -> Vec<(&'a str, Node<'a>)> {
    let container = |item: Node<'a>| {
        let body = item.child_by_field_name("body").filter(|body| body.kind() == "declaration_list")?;
        let is_test = tests.iter().any(|test| test.contains(&item.start_byte()));
        (!is_test).then(|| (&syntax.text[item.start_byte()..body.start_byte()], body))
    };
    let all: Vec<_> = parts(list).into_iter().filter_map(container).collect();
    all.iter().filter(|(head, _)| all.iter().filter(|(other, _)| other == head).count() == 1).copied().collect()
}

fn swap_examples(code: &Syntax, tests: &Syntax) -> Vec<TextEdit> {
    let (own, others) = (docs(code), docs(tests));
    let mut edits = Vec::new();
    for (nth, ItemDocs { owner, range, examples, .. }) in own.iter().enumerate() {
        let earlier = own[..nth].iter().filter(|other| other.owner == *owner).count();
        let wanted = others.iter().filter(|other| other.owner == *owner).nth(earlier);
        let Some(wanted) = wanted.filter(|wanted| wanted.examples != *examples) else { continue };
        let text = &tests.text[wanted.range.clone()];
        let indent = code.text[..range.start].rsplit('\n').next().unwrap_or_default();
        let replacement = match code.language {
            Language::Python if text.is_empty() => "\"\"".into(),
            Language::Python if range.is_empty() && !indent.trim().is_empty() => format!("{text}; "),
            Language::Python if range.is_empty() => format!("{text}\n{indent}"),
            _ => text.into(),
        };
        edits.push((range.clone(), replacement));
    }
    edits
}

pub(super) fn docs(syntax: &Syntax) -> Vec<ItemDocs<'_>> {
    let (mut found, tests) = (Vec::new(), test_items(syntax));
    walk(syntax.root(), |node, above| {
        let range = match syntax.language {
            _ if !above.is_empty() && tests.iter().any(|test| test.contains(&node.start_byte())) => return false,
            Language::Python => docstring(syntax, node),
            Language::Rust => doc_comment(node),
            _ => return false,
        };
        if let Some(range) = range {
            let text = &syntax.text[range.clone()];
            let examples = if syntax.language == Language::Rust { fenced_lines(text) } else { prompted_lines(text) };
            let owner = qualified(syntax, above, syntax.field(node, "name"));
            found.push(ItemDocs { owner, range, examples });
        }
        node.kind() != "function_item"
    });
    found
}

fn docstring(syntax: &Syntax, node: Node) -> Option<Range<usize>> {
    let body = match node.kind() {
        "module" => node,
        "function_definition" | "class_definition" => node.child_by_field_name("body")?,
        _ => return None,
    };
    let first = *parts(body).first()?;
    Some(if syntax.is_remark(first, &[body]) { first.byte_range() } else { first.start_byte()..first.start_byte() })
}

fn doc_comment(node: Node) -> Option<Range<usize>> {
    let mut lines: Vec<Node> = Vec::new();
    if node.kind() == "source_file" {
        lines.extend(node.children(&mut node.walk()).filter(|child| child.child_by_field_name("inner").is_some()));
        // What stands between two of them must stay.
        let run = lines.windows(2).take_while(|pair| pair[0].next_sibling() == Some(pair[1])).count();
        lines.truncate(run + 1);
    } else if (node.kind().ends_with("_item") && !node.kind().contains("attribute"))
        || node.kind() == "macro_definition"
    {
        let above = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
        let above = above.skip_while(|other| other.kind() == "attribute_item");
        lines.extend(above.take_while(|other| other.child_by_field_name("outer").is_some()));
        lines.reverse();
    } else {
        return None;
    }
    Some(match (lines.first(), lines.last()) {
        (Some(first), Some(last)) => first.start_byte()..last.end_byte(),
        _ => node.start_byte()..node.start_byte(),
    })
}

fn fenced_lines(comment: &str) -> Vec<&str> {
    let (mut lines, mut fence) = (Vec::new(), None);
    for line in comment.lines().map(|line| line.trim().trim_start_matches(['/', '!', '*']).trim()) {
        match (line.strip_prefix("```"), fence) {
            (Some(_), Some(_)) => fence = None,
            (Some(kind), None) => {
                let is_run = |word: &str| matches!(word, "" | "rust" | "should_panic" | "compile_fail");
                fence = Some(kind.split(',').map(str::trim).all(|word| is_run(word) || word.starts_with("edition")));
            }
            (None, Some(true)) if !line.is_empty() && !line.starts_with("//") => lines.push(line),
            (None, _) => {}
        }
    }
    lines
}

/// Each `>>>` line, and what follows it up to an empty line.
pub fn prompted_lines(text: &str) -> Vec<&str> {
    let mut is_in_example = false;
    let lines = text.lines().map(|line| line.trim().trim_matches(['"', '`'].as_slice()).trim());
    lines
        .filter(|line| {
            is_in_example = line.starts_with(">>>") || (is_in_example && !line.is_empty() && *line != "'''");
            is_in_example
        })
        .collect()
}
