//! What a test asserts, and how strictly.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{Language, Lexeme, LexemeKind, Syntax, is_call, names_called, parts};

#[derive(Debug, Clone)]
pub struct Assertion {
    /// Its code, without layout or the message for a failure.
    pub code: String,
    pub strictness: Strictness,
    pub literals: BTreeSet<String>,
    /// The functions that it calls, other than the one that asserts.
    pub calls: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// It can't fail.
    Empty,
    /// Only that something exists, or has a type.
    Shape,
    /// A row of a table, which another assertion goes through.
    Row,
    /// Only that there is no error, as with `unwrap`.
    Implied,
    /// Many values would do.
    Loose,
    Exact,
}

/// The assertion that `node` is, if it is one. `helpers` are the functions of its file that assert.
pub(super) fn read(syntax: &Syntax, node: Node, above: &[Node], helpers: &[String]) -> Option<Assertion> {
    let of = |node| syntax.lexemes(node, |_| false);
    let parent = above.last().map_or("", Node::kind);
    match node.kind() {
        _ if is_in_vain(syntax, node, above) => None,
        "assert_statement" => {
            let lexemes = of(*parts(node).first()?);
            Some(Assertion::new(&lexemes, of_expression(&lexemes, false), &[]))
        }
        "if_statement" | "if_expression" if fails_at_once(syntax, node.child_by_field_name("consequence")?) => {
            let condition = of(node.child_by_field_name("condition")?);
            let mut lexemes = node.child_by_field_name("initializer").map(of).unwrap_or_default();
            lexemes.extend(&condition);
            Some(Assertion::new(&lexemes, of_expression(&condition, true), &[]))
        }
        "attribute_item" if syntax.text_of(node).contains("should_panic") => {
            Some(Assertion::new(&of(node), Strictness::Exact, &[]))
        }
        "try_expression" => Some(Assertion::new(&[], Strictness::Implied, &[])),
        "member_expression" if parent == "expression_statement" => of_call(syntax, node, helpers),
        _ if is_call(node) => of_call(syntax, node, helpers),
        _ if is_row(node, parent) => Some(Assertion::new(&of(node), Strictness::Row, &[])),
        _ => None,
    }
}

/// Whether it was meant to assert and doesn't, as with `assert (a == b, "why")` or a line that is only `a == b`.
pub(super) fn is_in_vain(syntax: &Syntax, node: Node, above: &[Node]) -> bool {
    let first = || parts(node).into_iter().next();
    match node.kind() {
        "assert_statement" => first().is_some_and(|tested| tested.kind() == "tuple"),
        "expression_statement" => {
            let compares = |value: Node| {
                let operator = value.child_by_field_name("operator").or(value.child_by_field_name("operators"));
                operator.is_some_and(|operator| matches!(syntax.text_of(operator), "==" | "==="))
            };
            // There it may be tried for the error that it raises.
            let is_tried = || above.iter().any(|outer| matches!(outer.kind(), "with_statement" | "try_statement"));
            first().is_some_and(compares) && !is_tried()
        }
        _ => false,
    }
}

impl Assertion {
    fn new(lexemes: &[Lexeme], strictness: Strictness, own_names: &[&str]) -> Self {
        let mut calls = called_in(lexemes);
        calls.retain(|name| !own_names.contains(&name.as_str()));
        Self { code: code_of(lexemes), strictness, literals: literals_in(lexemes), calls }
    }

    /// A line of an example in the documentation, or of a test in a language that crew can't parse.
    pub(super) fn of_line(line: &str) -> Self {
        let words = line.split(|sign: char| !sign.is_alphanumeric());
        let literals = words.filter(|word| word.starts_with(char::is_numeric)).map(String::from).collect();
        Self { code: line.replace(char::is_whitespace, ""), strictness: Strictness::Exact, literals, calls: [].into() }
    }
}

pub(super) fn code_of(lexemes: &[Lexeme]) -> String {
    lexemes.iter().map(|lexeme| lexeme.text).collect::<Vec<_>>().join(" ")
}

pub(super) fn literals_in(lexemes: &[Lexeme]) -> BTreeSet<String> {
    lexemes.iter().filter(|lexeme| lexeme.kind == LexemeKind::Literal).map(|lexeme| lexeme.text.into()).collect()
}

pub(super) fn called_in(lexemes: &[Lexeme]) -> BTreeSet<String> {
    let calls = lexemes.windows(2).filter(|pair| pair[0].kind == LexemeKind::Name && pair[1].text == "(");
    calls.map(|pair| pair[0].text.into()).collect()
}

fn is_row(node: Node, parent: &str) -> bool {
    match node.kind() {
        "literal_element" | "keyed_element" => parts(node).last().is_some_and(|value| {
            value.kind() == "literal_value" || parts(*value).first().is_some_and(|own| own.kind() == "literal_value")
        }),
        "tuple" | "list" | "dictionary" | "array" | "object" | "tuple_expression" => {
            matches!(parent, "list" | "tuple" | "array" | "array_expression")
        }
        _ => false,
    }
}

/// Whether a block is there to fail the test, as after Go's `if got != want`.
fn fails_at_once(syntax: &Syntax, block: Node) -> bool {
    let statements = parts(block).into_iter().flat_map(|part| match part.kind() {
        "statement_list" => parts(part),
        _ => vec![part],
    });
    statements.into_iter().any(|statement| {
        let inner = parts(statement).first().copied().filter(|_| statement.kind() == "expression_statement");
        let call = Some(inner.unwrap_or(statement)).filter(|node| is_call(*node));
        matches!(statement.kind(), "raise_statement" | "throw_statement")
            || call.is_some_and(|call| is_failure(syntax, &names_called(syntax, call)))
    })
}

fn is_failure(syntax: &Syntax, names: &[&str]) -> bool {
    match names {
        [_, "Errorf" | "Error"] => syntax.language == Language::Go && !matches!(names[0], "fmt" | "err"),
        [_, "Fatal" | "Fatalf" | "Fail" | "FailNow" | "fail"] | ["panic" | "unreachable" | "fail"] => true,
        _ => false,
    }
}

fn of_call(syntax: &Syntax, node: Node, helpers: &[String]) -> Option<Assertion> {
    const WORDS: [&str; 9] = ["assert", "expect", "should", "verify", "check", "raises", "warns", "throws", "snapshot"];
    let names = names_called(syntax, node);
    let lower: Vec<String> = names.iter().map(|name| name.to_lowercase().replace('_', "")).collect();
    let (first, last) = (*names.first()?, lower.last()?.as_str());
    let all = || syntax.lexemes(node, |_| false);
    if syntax.language == Language::Rust && node.kind() != "macro_invocation" {
        if ["unwrap", "expect"].iter().any(|start| last.starts_with(start)) && !last.starts_with("unwrapor") {
            return Some(Assertion::new(&[], Strictness::Implied, &[]));
        }
    } else if is_failure(syntax, &names) {
        return Some(Assertion::new(&[], Strictness::Implied, &[]));
    }
    let is_context = names.len() > 1
        && match syntax.language {
            Language::Go => first == "require",
            Language::JavaScript => {
                first == "t" && !["test", "plan", "end", "skip", "todo", "mock"].contains(&names[1])
            }
            _ => false,
        };
    let is_known = is_context
        || lower.iter().any(|name| WORDS.iter().any(|word| name.starts_with(word)) || name.contains("assert"))
        || ["equal", "strictequal", "deepequal", "deepstrictequal", "ok"].contains(&lower[0].as_str()) && first != "Ok";
    let takes_test = syntax.language == Language::Go
        && node
            .child_by_field_name("arguments")
            .is_some_and(|given| parts(given).iter().any(|one| syntax.text_of(*one) == "t"));
    let is_helper = helpers.iter().any(|helper| Some(&helper.as_str()) == names.last());
    if is_helper || (takes_test && !is_known) {
        return Some(Assertion::new(&all(), Strictness::Exact, &names));
    }
    if !is_known {
        return None;
    }

    let has = |words: &[&str]| words.iter().any(|word| last.contains(word));
    let skipped = usize::from(takes_test);
    let is_of_truth = ["assert", "debugassert", "propassert", "asserttrue", "ok", "true", "istrue"].contains(&last)
        && !names.contains(&"expect");
    let compares = has(&["equal", "eq"]) || last == "assertne";
    let mut lexemes = all();
    let arguments = if is_call(node) { arguments_of(&lexemes) } else { Vec::new() };
    let own: Vec<&[Lexeme]> = arguments.iter().skip(skipped).map(|range| &lexemes[range.clone()]).collect();
    let is_chain =
        lexemes.iter().position(|lexeme| lexeme.text == "(") < arguments.first().map(|first| first.start - 1);
    let is_negated = lower.iter().any(|name| name == "not") || has(&["not"]) || last == "assertne";
    let varies = lexemes.iter().any(|lexeme| lexeme.kind == LexemeKind::Name && !names.contains(&lexeme.text));
    let strictness = match own[..] {
        _ if has(&["assertions"]) => Strictness::Implied,
        [_, ..] if !varies && (compares || is_chain || is_of_truth) => Strictness::Empty,
        [only, ..] if is_of_truth => of_expression(only, false),
        [left, right, ..] if compares && code_of(left) == code_of(right) => Strictness::Empty,
        _ if has(&["notnone", "notnil", "notnull", "tobedefined", "isinstance", "instanceof", "typeof"]) => {
            Strictness::Shape
        }
        _ if is_negated && has(&["null", "undefined"]) => Strictness::Shape,
        _ if lexemes.iter().any(|lexeme| lexeme.text == "typeof") => Strictness::Shape,
        _ if is_negated || has(&["almost", "close", "delta", "greater", "less", "contain", "includ", "truthy"]) => {
            Strictness::Loose
        }
        _ if last == "assertin" || last == "tomatch" || last == "match" => Strictness::Loose,
        _ => Strictness::Exact,
    };
    // What comes after the values is the message for a failure.
    let values = skipped + if is_of_truth { 1 } else { 2 };
    if let Some(last_value) = arguments.get(values - 1).filter(|_| is_of_truth || compares && !has(&["almost"])) {
        lexemes.truncate(last_value.end);
    }
    Some(Assertion::new(&lexemes, strictness, &names))
}

/// Where each argument is, in the brackets that a call ends with.
fn arguments_of(lexemes: &[Lexeme]) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, lexeme) in lexemes.iter().enumerate().filter(|(_, lexeme)| lexeme.kind == LexemeKind::Sign) {
        match (lexeme.text, depth) {
            ("(" | "[" | "{", 0) => (found, depth, start) = (Vec::new(), 1, at + 1),
            ("(" | "[" | "{" | "${", _) => depth += 1,
            ("," | ")" | "]" | "}", 1) => {
                found.extend((start < at).then_some(start..at));
                (depth, start) = (i32::from(lexeme.text == ","), at + 1);
            }
            (")" | "]" | "}", _) => depth -= 1,
            _ => {}
        }
    }
    found
}

/// `is_inverted` is for a condition under which the test fails.
fn of_expression(lexemes: &[Lexeme], is_inverted: bool) -> Strictness {
    let is_code = |lexeme: &&Lexeme| lexeme.kind != LexemeKind::Literal;
    let has = |words: &[&str]| lexemes.iter().filter(is_code).any(|lexeme| words.contains(&lexeme.text));
    let (same, either, always): (&[&str], &[&str], _) = match is_inverted {
        true => (&["!=", "!==", "!"], &["&&", "and"], "false"),
        false => (&["==", "===", "is"], &["||", "or"], "true"),
    };
    let code = code_of(lexemes).to_lowercase();
    let is_forced = either
        .iter()
        .any(|word| code.ends_with(&format!("{word} {always}")) || code.starts_with(&format!("{always} {word}")));
    let is_tautology =
        same.iter().any(|sign| code.split_once(&format!(" {sign} ")).is_some_and(|(left, right)| left == right));
    let asks_for_any = match is_inverted {
        true => code.ends_with("== nil") && !code.contains("err"),
        false => ["not none", "!== undefined", "!== null", "!= null"].iter().any(|end| code.ends_with(end)),
    };
    if is_forced || is_tautology || !lexemes.iter().any(|lexeme| lexeme.kind == LexemeKind::Name) {
        Strictness::Empty
    } else if (asks_for_any || has(&["callable", "isinstance", "hasattr", "typeof", "instanceof"]))
        && !has(&["and", "&&", "||"])
    {
        Strictness::Shape
    } else if has(same) && !has(either) && !has(&["approx"]) {
        Strictness::Exact
    } else {
        Strictness::Loose
    }
}
