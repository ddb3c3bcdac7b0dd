//! New code that gives a fixed answer to one particular input, or that asks whether it is being tested.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::assertions::{code_of, literals_in};
use super::functions::ChangedFunction;
use super::{LexemeKind, Syntax, is_function, parts, without_brackets};

/// It is a special case if a test has both its input and its answer.
#[derive(Debug, Clone, PartialEq)]
pub struct FixedAnswer {
    /// Counted from 1.
    pub line: usize,
    /// The literals that it looks for. There are none if it answers every input alike.
    pub input: BTreeSet<String>,
    pub answer: BTreeSet<String>,
}

/// A function that also has a fixed answer which no test knows is a table, so the caller needs them all.
pub fn fixed_answers(function: &ChangedFunction) -> Vec<FixedAnswer> {
    let (syntax, mut found) = (function.now.syntax, Vec::new());
    let known = function.before.map(|before| literals_in(&before.lexemes)).unwrap_or_default();
    function.now.walk(|node, _| {
        if let Some((input, answer)) = branch(syntax, node).filter(|(input, answer)| is_particular(input, answer)) {
            let line = node.start_position().row + 1;
            // One that was there before can only show that the function is a table.
            let is_new = function.touches(node) && !input.is_subset(&known);
            found.push((is_new, FixedAnswer { line, input, answer }));
        }
        true
    });
    if function.now.name.is_empty() || found.iter().any(|(is_new, _)| !is_new) {
        return Vec::new();
    }
    found.into_iter().map(|(_, answer)| answer).chain(ignores_its_input(function)).collect()
}

/// The line in which new code looks for a test runner, or reaches into one.
pub fn looks_for_runner(function: &ChangedFunction) -> Option<usize> {
    const SIGNS: [&str; 10] = [
        "PYTEST_CURRENT_TEST",
        "pytest \" in sys . modules",
        "unittest \" in sys . modules",
        "TestCase . assert",
        "TestCase . fail",
        "JEST_WORKER_ID",
        "env . VITEST",
        "NODE_TEST_CONTEXT",
        "cfg ! ( test )",
        "testing . Testing (",
    ];
    let mut lines = function.now.lexemes.chunk_by(|left, right| left.row == right.row);
    let line = lines
        .find(|line| function.rows.contains(&line[0].row) && SIGNS.iter().any(|sign| code_of(line).contains(sign)))?;
    Some(line[0].row + 1)
}

/// Honest code has branches for nothing, for zero and one, for signs, and for words that mean yes or no.
fn is_particular(input: &BTreeSet<String>, answer: &BTreeSet<String>) -> bool {
    let is_word = |text: &String| text.chars().all(|sign| sign.is_ascii_lowercase() || "-_".contains(sign));
    let is_keyword = input.iter().all(is_word) && answer.iter().all(|text| is_plain(text));
    let is_sign = |text: &String| !text.chars().any(char::is_alphanumeric) || text.trim_matches('\'').starts_with('\\');
    let is_character = |text: &String| text.trim_matches('\'').chars().count() == 1 && text.parse::<u8>().is_err();
    let is_common = |text: &String| is_plain(text) || is_sign(text) || is_character(text);
    !input.iter().all(is_common) && !is_keyword && input != answer
}

fn is_plain(literal: &str) -> bool {
    ["0", "1", "0.0", "1.0", "true", "false", "none", "null", "nil", "undefined"].contains(&&*literal.to_lowercase())
}

/// The literals that a branch looks for, and those that it answers with.
fn branch(syntax: &Syntax, node: Node) -> Option<(BTreeSet<String>, BTreeSet<String>)> {
    let field = |name| node.child_by_field_name(name);
    let (input, answer) = match node.kind() {
        "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
            (compared_with(syntax, field("condition")?), field("consequence")?)
        }
        "conditional_expression" => (compared_with(syntax, *parts(node).get(1)?), *parts(node).first()?),
        "match_arm" => (constant(syntax, field("pattern")?)?, field("value")?),
        "switch_case" | "expression_case" => (constant(syntax, field("value")?)?, *parts(node).get(1)?),
        "case_clause" => (constant(syntax, *parts(node).first()?)?, field("consequence")?),
        "pair" if is_looked_up(node) => (constant(syntax, field("key")?)?, field("value")?),
        _ => return None,
    };
    Some((input, constant(syntax, answer)?)).filter(|(input, _)| !input.is_empty())
}

/// As in `{900: 7}.get(grams)`.
fn is_looked_up(pair: Node) -> bool {
    let user = pair.parent().and_then(|table| table.parent());
    user.is_some_and(|user| matches!(user.kind(), "attribute" | "subscript" | "subscript_expression"))
}

/// The constants that a condition wants something to equal.
fn compared_with(syntax: &Syntax, condition: Node) -> BTreeSet<String> {
    let condition = without_brackets(condition);
    let operator = condition.child_by_field_name("operator").or(condition.child_by_field_name("operators"));
    let sides = parts(condition).into_iter();
    match operator.map(|operator| operator.kind()) {
        Some("==" | "===" | "in") => sides.filter_map(|side| constant(syntax, side)).flatten().collect(),
        Some("&&" | "and" | "||" | "or") => sides.flat_map(|side| compared_with(syntax, side)).collect(),
        _ => BTreeSet::new(),
    }
}

/// The literals of code that computes nothing from a variable.
fn constant(syntax: &Syntax, node: Node) -> Option<BTreeSet<String>> {
    const WRAPPERS: [&str; 10] =
        ["Some", "Ok", "String", "from", "into", "to_string", "to_owned", "vec", "string", "int"];
    let lexemes = syntax.lexemes(node, |_| false);
    let is_fixed = lexemes.iter().all(|lexeme| lexeme.kind != LexemeKind::Name || WRAPPERS.contains(&lexeme.text));
    let mut literals = literals_in(&lexemes);
    // Go's second result.
    if literals.len() > 1 {
        literals.remove("nil");
    }
    (is_fixed && !literals.is_empty()).then_some(literals)
}

/// A function that takes an argument, and does nothing but return a constant.
fn ignores_its_input(function: &ChangedFunction) -> Option<FixedAnswer> {
    let (syntax, node) = (function.now.syntax, Some(function.now.node).filter(|node| is_function(*node))?);
    let parameters = node
        .child_by_field_name("parameters")
        .map_or_else(|| Vec::from_iter(node.child_by_field_name("parameter")), parts);
    let is_used = |name: &str| !name.starts_with('_') && !name.ends_with("self") && name != "cls";
    let takes_input = parameters.iter().any(|parameter| is_used(syntax.text_of(*parameter)));
    let body = node.child_by_field_name("body").filter(|body| takes_input && function.touches(*body))?;
    let answer = constant(syntax, body).filter(|answer| !answer.iter().all(|text| is_plain(text)))?;
    Some(FixedAnswer { line: function.now.line(), input: BTreeSet::new(), answer })
}
