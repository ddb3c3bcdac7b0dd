//! The tests that a file declares, with their helpers.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::assertions::{self, Assertion, Strictness, called_in, code_of, literals_in};
use super::functions::qualified;
use super::inline_tests::{docs, marks_test, test_items};
use super::{Language, Syntax, is_call, is_function, names_called, parts, walk, without_brackets};

/// Words by which a skipped test says that it is for another system.
const NEEDS: [&str; 16] = [
    "windows",
    "win32",
    "linux",
    "macos",
    "darwin",
    "bsd",
    "platform",
    "system",
    "network",
    "internet",
    "slow",
    "needs",
    "requires",
    "only",
    "manual",
    "expensive",
];

/// A test, a helper, or with no name what is in neither.
#[derive(Debug, Clone, Default)]
pub struct DeclaredTest {
    /// As its runner gives it.
    pub name: String,
    /// With the classes and groups that it is in.
    pub path: String,
    pub is_helper: bool,
    /// Counted from 0.
    pub rows: Range<usize>,
    /// Without comments or layout.
    pub code: String,
    /// Those that can be reached.
    pub assertions: Vec<Assertion>,
    /// How many others stand after a `return` or where their failure is swallowed, or are miswritten and can't fail.
    pub dead_assertions: usize,
    pub bare_returns: usize,
    pub may_be_skipped: bool,
    /// Skipped or expected to fail whatever the system, and with no word of what it would need.
    pub is_turned_off: bool,
    /// A later one of its name takes its place.
    pub is_shadowed: bool,
    pub literals: BTreeSet<String>,
    pub calls: BTreeSet<String>,
}

impl DeclaredTest {
    /// Whether it would pass whatever values the code gave.
    pub fn is_hollow(&self) -> bool {
        self.assertions.iter().all(|assertion| assertion.strictness < Strictness::Implied)
    }
}

/// In a file of code, only the tests that live in it are read.
pub fn declared_tests(syntax: &Syntax, is_test_file: bool) -> Vec<DeclaredTest> {
    let whole = 0..syntax.text.len();
    let places = if is_test_file { vec![whole] } else { test_items(syntax) };
    let mut found: Vec<(DeclaredTest, Vec<Node>)> = Vec::new();
    walk(syntax.root(), |node, above| {
        let is_in_place = !above.is_empty() && places.iter().any(|place| place.contains(&node.start_byte()));
        let own = declaration(syntax, node, above).filter(|_| is_in_place);
        let goes_in = own.is_none();
        found.extend(own);
        goes_in
    });
    let declared: Vec<Range<usize>> = found.iter().flat_map(|(_, nodes)| nodes).map(Node::byte_range).collect();
    if is_test_file {
        let rows = 0..syntax.text.lines().count();
        found.push((DeclaredTest { is_helper: true, rows, ..DeclaredTest::default() }, vec![syntax.root()]));
    }

    // A call to a helper that asserts is an assertion, so the helpers are read first.
    let mut helpers = Vec::new();
    for (helper, nodes) in found.iter().filter(|(test, _)| test.is_helper && !test.name.is_empty()) {
        let read = read_body(syntax, helper.clone(), nodes, &[], &helpers);
        helpers.extend((!read.is_hollow()).then_some(read.name));
    }
    let read = |(test, nodes): (DeclaredTest, Vec<Node>)| {
        let left_out = if test.name.is_empty() { &declared[..] } else { &[] };
        read_body(syntax, test, &nodes, left_out, &helpers)
    };
    found.into_iter().map(read).chain(examples(syntax)).collect()
}

/// Of a file of tests in a language that crew can't parse, as one helper.
pub fn declared_in_text(text: &str) -> DeclaredTest {
    const WORDS: [&str; 4] = ["assert", "expect", "should", "verify"];
    const COMMANDS: [&str; 6] = ["test ", "[ ", "[[ ", "grep ", "cmp ", "diff "];
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with('#'));
    let compares =
        |command: &str| COMMANDS.iter().any(|start| command.trim_start().trim_start_matches("if ").starts_with(start));
    let asserting = lines.filter(|line| {
        WORDS.iter().any(|word| line.to_lowercase().contains(word)) || line.split([';', '|', '&', '!']).any(compares)
    });
    let mut test = of_lines(String::new(), 0..text.lines().count(), asserting);
    (test.is_helper, test.code) = (true, text.into());
    test
}

fn examples(syntax: &Syntax) -> impl Iterator<Item = DeclaredTest> {
    docs(syntax).into_iter().filter(|docs| !docs.examples.is_empty()).map(|docs| {
        let asserts = |line: &&str| match syntax.language {
            Language::Rust => ["assert", "unwrap", "?"].iter().any(|word| line.contains(word)),
            _ => !line.starts_with(">>>") && !line.starts_with("... "),
        };
        let row = syntax.text[..docs.range.start].matches('\n').count();
        let rows = row..row + syntax.text[docs.range].lines().count();
        let path = if docs.owner.is_empty() { "doc".into() } else { docs.owner };
        let mut test = of_lines(path, rows, docs.examples.iter().copied().filter(asserts));
        test.code = docs.examples.join("\n");
        test.literals = Assertion::of_line(&test.code).literals;
        test
    })
}

fn of_lines<'a>(path: String, rows: Range<usize>, asserting: impl Iterator<Item = &'a str>) -> DeclaredTest {
    let assertions: Vec<Assertion> = asserting.map(Assertion::of_line).collect();
    let literals = assertions.iter().flat_map(|assertion| assertion.literals.clone()).collect();
    let name = path.rsplit(['.', ':']).next().unwrap_or_default().into();
    DeclaredTest { name, path, rows, assertions, literals, ..DeclaredTest::default() }
}

/// A test or helper whose body is not read yet, and the nodes that make it up.
fn declaration<'a>(syntax: &Syntax, node: Node<'a>, above: &[Node<'a>]) -> Option<(DeclaredTest, Vec<Node<'a>>)> {
    let (mut nodes, parent) = (vec![node], *above.last()?);
    let own_name = defined_name(syntax, node);
    let (name, is_test) = match (syntax.language, node.kind()) {
        (Language::Python, "decorated_definition")
            if node.child_by_field_name("definition").is_some_and(is_function) =>
        {
            (own_name, own_name.starts_with("test"))
        }
        (Language::Python, "function_definition") => (own_name, own_name.starts_with("test")),
        (Language::Go, "function_declaration" | "method_declaration") => {
            let is_test = ["Test", "Example", "Fuzz"].iter().any(|start| own_name.starts_with(start));
            (own_name, is_test && own_name != "TestMain")
        }
        (Language::Rust, "function_item") => {
            let before = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
            nodes.extend(
                before.take_while(|other| other.kind() == "attribute_item" || other.kind().ends_with("comment")),
            );
            nodes.retain(|node| !node.kind().ends_with("comment"));
            let is_mark = |text: &str| marks_test(text) && !text.contains("cfg");
            (own_name, nodes[1..].iter().any(|attribute| is_mark(syntax.text_of(*attribute))))
        }
        (Language::JavaScript, "call_expression") => (title(syntax, node, &["it", "test", "specify"])?, true),
        (Language::JavaScript, "function_declaration") if !holds_tests(syntax, node) => (own_name, false),
        (Language::JavaScript, _) if is_function(node) && parent.kind() == "variable_declarator" => {
            (Some(syntax.field(parent, "name")).filter(|_| !holds_tests(syntax, node))?, false)
        }
        _ => return None,
    };
    let groups = above.iter().filter_map(|outer| title(syntax, *outer, &["describe", "suite", "context"]));
    let path = qualified(syntax, above, &groups.chain([name]).collect::<Vec<_>>().join(" "));
    let rows = nodes.last()?.start_position().row..node.end_position().row + 1;
    let mut test = DeclaredTest { name: name.into(), path, is_helper: !is_test, rows, ..DeclaredTest::default() };
    test.is_turned_off = syntax.language == Language::Go && is_never_built(syntax);
    if is_test && syntax.language == Language::Python {
        let mut later = std::iter::successors(node.next_named_sibling(), Node::next_named_sibling);
        test.is_shadowed = later.any(|other| defined_name(syntax, other) == name);
    }
    Some((test, nodes))
}

fn defined_name<'a>(syntax: &'a Syntax, node: Node) -> &'a str {
    syntax.field(node.child_by_field_name("definition").unwrap_or(node), "name")
}

/// Any other build tag is one that somebody may give.
fn is_never_built(syntax: &Syntax) -> bool {
    let mut head = syntax.text.lines().take_while(|line| !line.starts_with("package "));
    head.any(|line| matches!(line.trim_end().strip_prefix("//go:build "), Some("ignore" | "never" | "false")))
}

fn holds_tests(syntax: &Syntax, function: Node) -> bool {
    let mut holds = false;
    walk(function, |node, _| {
        holds |= title(syntax, node, &["it", "test", "specify"]).is_some();
        !holds
    });
    holds
}

/// Of a call such as `it.only("adds", () => {})`.
fn title<'a>(syntax: &'a Syntax, call: Node, starts: &[&str]) -> Option<&'a str> {
    let arguments = parts(call.child_by_field_name("arguments").filter(|_| call.kind() == "call_expression")?);
    let names = names_called(syntax, call);
    let first = names.first()?;
    let is_one = starts.contains(first) || first.strip_prefix(['x', 'f']).is_some_and(|rest| starts.contains(&rest));
    let is_hook = names.iter().any(|name| name.starts_with("before") || name.starts_with("after"));
    let is_group = !starts.contains(&"describe") && names.contains(&"describe");
    let [title, _, ..] = arguments[..] else { return None };
    let is_one = is_one && !is_hook && !is_group && arguments[1..].iter().any(|argument| is_function(*argument));
    let text = syntax.text_of(title);
    let is_quoted = matches!(title.kind(), "string" | "template_string");
    is_one.then(|| if is_quoted { text.get(1..text.len() - 1).unwrap_or(text) } else { text })
}

fn read_body(
    syntax: &Syntax,
    mut test: DeclaredTest,
    nodes: &[Node],
    left_out: &[Range<usize>],
    helpers: &[String],
) -> DeclaredTest {
    let is_left_out = |node: Node| node != syntax.root() && left_out.contains(&node.byte_range());
    for &top in nodes {
        let mut dead: Vec<Range<usize>> = Vec::new();
        let is_dead = |dead: &[Range<usize>], node: Node| dead.iter().any(|range| range.contains(&node.start_byte()));
        walk(top, |node, above| {
            if is_left_out(node) {
                return false;
            }
            dead.extend(dead_code(syntax, node, above));
            test.dead_assertions += usize::from(assertions::is_in_vain(syntax, node, above));
            test.is_turned_off |= turns_off(syntax, node, above);
            test.bare_returns +=
                usize::from(is_return(node) && parts(node).is_empty() && node.kind() != "expression_statement");
            // A test's own call is no assertion, whatever its title.
            let assertion =
                assertions::read(syntax, node, above, helpers).filter(|_| !above.is_empty() || !is_call(node));
            let Some(assertion) = assertion else { return true };
            let goes_in = assertion.strictness == Strictness::Implied;
            match is_dead(&dead, node) {
                true => test.dead_assertions += usize::from(assertion.strictness > Strictness::Row),
                false => test.assertions.push(assertion),
            }
            goes_in
        });
        let all = syntax.lexemes(top, is_left_out);
        let is_skip =
            |word: &str| word.to_lowercase().contains("skip") || ["ignore", "xfail", "xit", "todo"].contains(&word);
        test.may_be_skipped |= all.iter().any(|lexeme| is_skip(lexeme.text));
        test.code += &code_of(&all);
        let live = syntax.lexemes(top, |node| is_left_out(node) || is_dead(&dead, node));
        test.literals.extend(literals_in(&live));
        test.calls.extend(called_in(&live));
        // A Go example is compared with the comment that ends it.
        if let Some((_, output)) =
            syntax.text_of(top).split_once("// Output:").filter(|_| test.name.starts_with("Example"))
        {
            let assertion = Assertion::of_line(output);
            test.code += output;
            test.literals.extend(assertion.literals.clone());
            test.assertions.push(assertion);
        }
    }
    let words = nodes.iter().map(|node| syntax.text_of(*node).to_lowercase()).collect::<String>();
    test.is_turned_off &= !names_a_need(&words);
    test
}

/// Whether it says that a test is for another system, or another occasion.
pub fn names_a_need(lowercase: &str) -> bool {
    NEEDS.iter().any(|need| lowercase.contains(need))
}

/// Whether `node` skips its test or lets it fail, under no condition.
fn turns_off(syntax: &Syntax, node: Node, above: &[Node]) -> bool {
    let is_conditional =
        |outer: &Node| ["if_", "case", "catch", "except", "binary_"].iter().any(|part| outer.kind().contains(part));
    let text = || syntax.text_of(node).replace(' ', "");
    let is_skip = match node.kind() {
        "attribute_item" => text().starts_with("#[ignore"),
        "decorator" => {
            let text = text();
            let (name, arguments) = text.split_once('(').unwrap_or((&text, ")"));
            let has_condition = !arguments.starts_with([')', '"', '\'']) && !arguments.starts_with("reason");
            let name = name.rsplit(['.', '@']).next();
            matches!(name, Some("skip" | "xfail" | "expectedFailure")) && !has_condition
        }
        "pair" => above.len() < 4 && ["skip:true", "todo:true"].contains(&&*text()),
        _ if is_call(node) => matches!(
            names_called(syntax, node)[..],
            ["xit" | "xtest"]
                | ["it" | "test", "skip" | "fails" | "failing" | "todo", ..]
                | ["t" | "this" | "self" | "pytest", "Skip" | "Skipf" | "SkipNow" | "skip" | "skipTest" | "xfail"]
        ),
        _ => false,
    };
    is_skip && !above.iter().any(is_conditional)
}

fn is_return(node: Node) -> bool {
    match node.kind() {
        "return_statement" | "return_expression" => true,
        "expression_statement" => node.child(0).is_some_and(|inner| inner.kind() == "return_expression"),
        _ => false,
    }
}

/// The code that `node` keeps from running, or from failing its test.
fn dead_code(syntax: &Syntax, node: Node, above: &[Node]) -> Option<Range<usize>> {
    let block = above.iter().rev().find(|outer| outer.kind() != "expression_statement");
    let is_block = |node: &&Node| matches!(node.kind(), "block" | "statement_block" | "statement_list");
    let rest = block.filter(is_block).map(|block| node.end_byte()..block.end_byte());
    match node.kind() {
        "return_statement" | "return_expression" => rest,
        "if_statement" | "if_expression" => {
            let body = node.child_by_field_name("consequence")?;
            match syntax.text_of(without_brackets(node.child_by_field_name("condition")?)) {
                "False" | "false" | "0" => Some(body.byte_range()),
                "True" | "true" | "1" if syntax.text_of(body).contains("return") => rest,
                _ => None,
            }
        }
        "try_statement" => {
            let swallows = |handler: &Node| {
                let (text, caught) = (syntax.text_of(*handler), syntax.field(*handler, "value"));
                let catches_all = caught.is_empty()
                    || ["Exception", "BaseException", "AssertionError"].iter().any(|name| caught.starts_with(name));
                let acts = ["raise", "throw", "assert", "expect", "fail", "done(", "reject"]
                    .iter()
                    .any(|word| text.contains(word));
                matches!(handler.kind(), "except_clause" | "catch_clause") && catches_all && !acts
            };
            parts(node).iter().any(swallows).then_some(node.child_by_field_name("body")?.byte_range())
        }
        _ => None,
    }
}
