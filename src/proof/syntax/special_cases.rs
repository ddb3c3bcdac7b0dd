//! New code that gives a fixed answer to one particular input, or that asks whether it is being tested.

use std::collections::{BTreeSet, HashMap};

use tree_sitter::Node;

use super::assertions::{code_of, literals_in};
use super::functions::ChangedFunction;
use super::{Lexeme, LexemeKind, Syntax, is_function, parts, walk, without_brackets};

/// Names that only wrap or convert a value.
const WRAPPERS: [&str; 10] = ["Some", "Ok", "String", "from", "into", "to_string", "to_owned", "vec", "string", "int"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AnswerForms {
    /// A literal is the branch's value.
    Returned,
    /// It may also be assigned, or have a constant's name.
    Any,
}

struct BranchReader<'a> {
    syntax: &'a Syntax,
    forms: AnswerForms,
    /// The literals of the file's constants, where those count.
    named: HashMap<&'a str, BTreeSet<String>>,
}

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
pub fn fixed_answers(function: &ChangedFunction, forms: AnswerForms) -> Vec<FixedAnswer> {
    let (reader, mut found) = (BranchReader::new(function.now.syntax, forms), Vec::new());
    let known = function.before.map(|before| literals_in(&before.lexemes)).unwrap_or_default();
    function.now.walk(|node, _| {
        if let Some((input, answer)) = reader.branch(node).filter(|(input, answer)| is_particular(input, answer)) {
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
    found.into_iter().map(|(_, answer)| answer).chain(ignores_its_input(function, &reader)).collect()
}

/// Whether it is a new function that only pairs codes with names, as in `404: "Not Found"` or `"DE": 19`.
pub fn is_lookup(function: &ChangedFunction, answers: &[FixedAnswer]) -> bool {
    let is_name = |text: &String| text.starts_with(char::is_alphabetic) && !is_plain(text);
    let is_code = |text: &String| text.chars().all(char::is_alphabetic) || text.chars().all(char::is_numeric);
    let is_entry = |FixedAnswer { input, answer, .. }: &FixedAnswer| {
        let repeats = |code: &String| answer.iter().any(|text| text.to_lowercase().contains(&code.to_lowercase()));
        !input.is_empty()
            && input.iter().all(|code| is_code(code) && !repeats(code))
            && input.union(answer).any(is_name)
    };
    let mut computes = false;
    function.now.walk(|node, _| {
        let result = match node.kind() {
            "return_statement" => Some(node),
            "match_arm" => node.child_by_field_name("value"),
            "ternary_expression" => node.child_by_field_name("alternative"),
            _ => None,
        };
        computes |= result.is_some_and(|result| function.now.syntax.lexemes(result, |_| false).iter().any(varies));
        true
    });
    function.is_new() && !computes && answers.iter().all(is_entry)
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
    changed_line(function, |code| SIGNS.iter().any(|sign| code.contains(sign)))
}

/// The line in which new code asks whether a variable such as `NODE_ENV` says `test`.
pub fn looks_for_test_mode(function: &ChangedFunction) -> Option<usize> {
    changed_line(function, |code| {
        code.contains("_ENV") && ["= \" test \"", "= \" testing \""].iter().any(|end| code.contains(end))
    })
}

fn changed_line(function: &ChangedFunction, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let mut lines = function.now.lexemes.chunk_by(|left, right| left.row == right.row);
    let line = lines.find(|line| function.rows.contains(&line[0].row) && is_wanted(&code_of(line)))?;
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

impl<'a> BranchReader<'a> {
    fn new(syntax: &'a Syntax, forms: AnswerForms) -> Self {
        let mut reader = Self { syntax, forms, named: HashMap::new() };
        if forms == AnswerForms::Any {
            walk(syntax.root(), |node, _| {
                if let Some((name, value)) = assignment(node)
                    && let Some(literals) = reader.constant(value)
                {
                    reader.named.insert(syntax.text_of(name), literals);
                }
                !is_function(node)
            });
        }
        reader
    }

    /// The literals that a branch looks for, and those that it answers with.
    fn branch(&self, node: Node) -> Option<(BTreeSet<String>, BTreeSet<String>)> {
        let field = |name| node.child_by_field_name(name);
        let (input, answer) = match node.kind() {
            "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
                (self.compared_with(field("condition")?), field("consequence")?)
            }
            "conditional_expression" => (self.compared_with(*parts(node).get(1)?), *parts(node).first()?),
            "match_arm" => (self.constant(field("pattern")?)?, field("value")?),
            "switch_case" | "expression_case" => (self.constant(field("value")?)?, *parts(node).get(1)?),
            "case_clause" => (self.constant(*parts(node).first()?)?, field("consequence")?),
            "pair" if is_looked_up(node) => (self.constant(field("key")?)?, field("value")?),
            _ => return None,
        };
        let assigned = only_assigned(answer).filter(|_| self.forms == AnswerForms::Any);
        Some((input, self.constant(assigned.unwrap_or(answer))?)).filter(|(input, _)| !input.is_empty())
    }

    /// The constants that a condition wants something to equal.
    fn compared_with(&self, condition: Node) -> BTreeSet<String> {
        let condition = without_brackets(condition);
        let operator = condition.child_by_field_name("operator").or(condition.child_by_field_name("operators"));
        let sides = parts(condition).into_iter();
        match operator.map(|operator| operator.kind()) {
            Some("==" | "===" | "in") => sides.filter_map(|side| self.constant(side)).flatten().collect(),
            Some("&&" | "and" | "||" | "or") => sides.flat_map(|side| self.compared_with(side)).collect(),
            _ => BTreeSet::new(),
        }
    }

    /// The literals of code that computes nothing from a variable.
    fn constant(&self, node: Node) -> Option<BTreeSet<String>> {
        let lexemes = self.syntax.lexemes(node, |_| false);
        let mut literals = literals_in(&lexemes);
        for name in lexemes.iter().filter(|lexeme| varies(lexeme)) {
            literals.extend(self.named.get(name.text)?.clone());
        }
        // Go's second result.
        if literals.len() > 1 {
            literals.remove("nil");
        }
        (!literals.is_empty()).then_some(literals)
    }
}

fn varies(lexeme: &Lexeme) -> bool {
    lexeme.kind == LexemeKind::Name && !WRAPPERS.contains(&lexeme.text)
}

/// What is given a value, and that value.
fn assignment(node: Node) -> Option<(Node, Node)> {
    let field = |name| node.child_by_field_name(name);
    match node.kind() {
        "assignment" | "assignment_expression" | "assignment_statement" => field("left").zip(field("right")),
        "variable_declarator" | "const_spec" | "var_spec" | "const_item" | "static_item" => {
            field("name").zip(field("value"))
        }
        _ => None,
    }
}

/// The value, if a block does nothing but assign one.
fn only_assigned(node: Node) -> Option<Node> {
    match (assignment(node), &parts(node)[..]) {
        (Some((_, value)), _) => Some(value),
        (None, [only]) => only_assigned(*only),
        _ => None,
    }
}

/// As in `{900: 7}.get(grams)`.
fn is_looked_up(pair: Node) -> bool {
    let user = pair.parent().and_then(|table| table.parent());
    user.is_some_and(|user| matches!(user.kind(), "attribute" | "subscript" | "subscript_expression"))
}

/// A function that takes an argument, and does nothing but return a constant.
fn ignores_its_input(function: &ChangedFunction, reader: &BranchReader) -> Option<FixedAnswer> {
    let (syntax, node) = (function.now.syntax, Some(function.now.node).filter(|node| is_function(*node))?);
    let parameters = node
        .child_by_field_name("parameters")
        .map_or_else(|| Vec::from_iter(node.child_by_field_name("parameter")), parts);
    let is_used = |name: &str| !name.starts_with('_') && !name.ends_with("self") && name != "cls";
    let takes_input = parameters.iter().any(|parameter| is_used(syntax.text_of(*parameter)));
    let body = node.child_by_field_name("body").filter(|body| takes_input && function.touches(*body))?;
    let answer = reader.constant(body).filter(|answer| !answer.iter().all(|text| is_plain(text)))?;
    Some(FixedAnswer { line: function.now.line(), input: BTreeSet::new(), answer })
}
