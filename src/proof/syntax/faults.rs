//! The faults that a probe can put into a function's changed lines.
//!
//! Each is written so that the code still builds, with every variable still in use.

use std::ops::Range;

use tree_sitter::Node;

use super::functions::ChangedFunction;
use super::{Language, Syntax, is_call, is_function, is_number, is_string_content, names_called, parts};
use super::{LexemeKind, without_brackets};
use crate::base::text::clip_words;

const MOST_FAULTS: usize = 8;
/// With this many small faults to try, a blunt one would only reward a test that notices nothing but a crash.
const ENOUGH_SMALL_FAULTS: usize = 3;
const LONGEST_QUOTE: usize = 70;

#[derive(Debug, Clone)]
pub struct CodeFault {
    range: Range<usize>,
    replacement: String,
    kind: CodeFaultKind,
    /// Reads on from "the tests pass".
    pub words: String,
}

/// In the order in which they are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CodeFaultKind {
    Condition,
    Operator,
    Value,
    Omission,
    /// The function's old form, which may do the same as the new.
    Reversal,
    /// An early return, or no value in place of one.
    Blunt,
    /// A limit that is off by one, which good tests often miss.
    Limit,
    /// A message's wording, or the like, which nobody need test.
    Wording,
}

impl CodeFault {
    pub fn put_into(&self, text: &str) -> String {
        [&text[..self.range.start], &self.replacement, &text[self.range.end..]].concat()
    }

    /// Whether it says something against the tests if they miss it.
    pub fn should_be_noticed(&self) -> bool {
        !matches!(self.kind, CodeFaultKind::Reversal | CodeFaultKind::Wording)
    }
}

/// The most telling first, and one of each kind before the next of any.
pub fn faults(function: &ChangedFunction) -> Vec<CodeFault> {
    let mut finder =
        FaultFinder { function, syntax: function.now.syntax, found: Vec::new(), has_returned_outside_branches: false };
    function.now.walk(|node, above| function.touches(node) && finder.visit(node, above));
    finder.reverse();
    let mut found = finder.found;
    if found.iter().filter(|fault| fault.kind < CodeFaultKind::Reversal).count() >= ENOUGH_SMALL_FAULTS {
        found.retain(|fault| fault.kind != CodeFaultKind::Blunt);
    }
    let mut seen = Vec::new();
    let mut ranked = Vec::new();
    for fault in found {
        let turn = seen.iter().filter(|kind| **kind == fault.kind).count();
        seen.push(fault.kind);
        ranked.push(((fault.kind >= CodeFaultKind::Limit, turn, fault.kind), fault));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, fault)| fault).take(MOST_FAULTS).collect()
}

struct FaultFinder<'a> {
    function: &'a ChangedFunction<'a>,
    syntax: &'a Syntax,
    found: Vec<CodeFault>,
    has_returned_outside_branches: bool,
}

impl FaultFinder<'_> {
    /// Says whether to look inside the node.
    fn visit(&mut self, node: Node, above: &[Node]) -> bool {
        let Some(&parent) = above.last() else { return true };
        if self.is_left_alone(node, parent) {
            return false;
        }
        if is_condition(node, parent) {
            self.negate(node);
        }
        match node.kind() {
            "binary_expression" | "binary_operator" | "boolean_operator" | "comparison_operator" => {
                self.swap_operator(node, above)
            }
            "==" | "!=" | "&&" if parent.kind() == "token_tree" => {
                let other = swapped(node.kind(), self.syntax.language).unwrap_or_default();
                self.replace(node, other, self.unless_aside(above, CodeFaultKind::Operator));
            }
            "not_operator" | "unary_expression" if self.syntax.text_of(node).starts_with(['!', 'n']) => {
                if let (Some(inner), false) = (parts(node).first(), is_whole_condition(node, above)) {
                    self.replace(node, self.syntax.text_of(*inner), CodeFaultKind::Operator);
                }
            }
            _ => self.change_literal(node, above),
        }
        if matches!(parent.kind(), "block" | "statement_block" | "statement_list" | "switch_case") && node.is_named() {
            self.omit(node);
            self.return_early(node, above);
        }
        self.drop_value(node, parent);
        true
    }

    /// What doesn't run, and a loop's own condition, since a loop without end can use up the machine's memory.
    fn is_left_alone(&self, node: Node, parent: Node) -> bool {
        const KINDS: [&str; 8] = [
            "type",
            "type_annotation",
            "type_alias_declaration",
            "interface_declaration",
            "attribute_item",
            "inner_attribute_item",
            "for_clause",
            "field_declaration_list",
        ];
        let is_field = |name| parent.child_by_field_name(name) == Some(node);
        let steers_loop = ["while", "for_", "do_"].iter().any(|start| parent.kind().starts_with(start))
            && (is_field("condition") || is_field("increment"));
        let is_unreal = node.kind() == "if_statement"
            && ["TYPE_CHECKING", "__name__"].iter().any(|word| self.syntax.field(node, "condition").contains(word));
        KINDS.contains(&node.kind()) || node.kind().starts_with("import") || steers_loop || is_unreal
    }

    fn negate(&mut self, condition: Node) {
        let condition = without_brackets(condition);
        let text = self.syntax.text_of(condition);
        if self.function.touches(condition) && !condition.kind().starts_with("let_") {
            let not = if self.syntax.language == Language::Python { "not " } else { "!" };
            self.replace(condition, &format!("{not}({text})"), CodeFaultKind::Condition);
        }
    }

    fn swap_operator(&mut self, node: Node, above: &[Node]) {
        let Some(operator) = node.child_by_field_name("operator").or(node.child_by_field_name("operators")) else {
            return;
        };
        let Some(other) = swapped(operator.kind(), self.syntax.language) else { return };
        let joins_text = matches!(operator.kind(), "+" | "%") && self.syntax.text_of(node).contains(['"', '\'', '`']);
        let is_comparison = !matches!(operator.kind(), "and" | "or" | "&&" | "||");
        // That would be the negated condition again.
        let is_repeat = is_comparison && is_whole_condition(node, above);
        if !joins_text && !is_repeat {
            self.replace(operator, other, self.unless_aside(above, CodeFaultKind::Operator));
        }
    }

    fn change_literal(&mut self, node: Node, above: &[Node]) {
        let text = self.syntax.text_of(node);
        let other = match text {
            _ if is_string_content(node) => format!("x{text}"),
            _ if node.kind() == "regex_pattern" => format!("(?!){text}"),
            _ if is_number(node) => match (text.parse::<u64>(), text.parse::<f64>()) {
                (Ok(whole), _) => (if whole % 128 == 127 { whole - 1 } else { whole.saturating_add(1) }).to_string(),
                (_, Ok(number)) if text.contains('.') => format!("{}.5", (number * 2.0).trunc()),
                _ => return,
            },
            "True" if node.kind() == "true" => "False".into(),
            "False" if node.kind() == "false" => "True".into(),
            "true" if node.kind() == "true" => "false".into(),
            "false" if node.kind() == "false" => "true".into(),
            _ => return,
        };
        let is_limit = is_number(node)
            && above.last().is_some_and(|parent| {
                parent.children(&mut parent.walk()).any(|sign| matches!(sign.kind(), "<" | "<=" | ">" | ">="))
            });
        let kind = if is_limit { CodeFaultKind::Limit } else { CodeFaultKind::Value };
        self.replace(node, &other, self.unless_aside(above, kind));
    }

    /// `kind`, unless this is inside an error's message, a line for the log or a hint about size.
    fn unless_aside(&self, above: &[Node], kind: CodeFaultKind) -> CodeFaultKind {
        let is_aside = |node: &Node| match node.kind() {
            "raise_statement" | "throw_statement" | "assert_statement" => true,
            "new_expression" => self.syntax.field(*node, "constructor").ends_with("Error"),
            _ => self
                .is_aside_call(*node, &["err", "exception", "panic", "expect", "bail", "anyhow", "capacity", "make"]),
        };
        if above.iter().any(is_aside) { CodeFaultKind::Wording } else { kind }
    }

    fn is_aside_call(&self, node: Node, more: &[&str]) -> bool {
        const WORDS: [&str; 10] =
            ["log", "warn", "debug", "trace", "console", "assert", "reserve", "unreachable", "unimplemented", "eprint"];
        let is_aside = |name: &&str| {
            let name = name.to_lowercase();
            let has = |word: &&str| {
                let endings = ["", "s", "f", "ln", "ger", "ging", "ing", "ings", "or", "ors", "orf"];
                name.split('_').any(|part| part.strip_prefix(*word).is_some_and(|rest| endings.contains(&rest)))
            };
            WORDS.iter().chain(more).any(has) || (!more.is_empty() && name.ends_with("error"))
        };
        is_call(node) && names_called(self.syntax, node).iter().any(is_aside)
    }

    /// Leaves out a statement that is there for its effect.
    fn omit(&mut self, statement: Node) {
        let text = self.syntax.text_of(statement);
        let inner = parts(statement).first().copied().filter(|_| statement.kind() == "expression_statement");
        let has_effect = match inner.unwrap_or(statement).kind() {
            "call" | "call_expression" | "macro_invocation" | "await" | "await_expression" | "try_expression" => {
                inner.is_some() && !text.starts_with("super(")
            }
            "assignment" => inner.is_some_and(|inner| self.syntax.field(inner, "left").contains(['.', '['])),
            "raise_statement" => !text.contains("NotImplementedError"),
            "assignment_expression" | "assignment_statement" | "throw_statement" | "delete_statement" | "yield" => true,
            "augmented_assignment" | "augmented_assignment_expression" | "compound_assignment_expr" => true,
            "continue_statement" | "continue_expression" | "return_expression" => true,
            "return_statement" => parts(statement).is_empty(),
            _ => false,
        };
        if !has_effect {
            return;
        }
        let replacement = match self.syntax.language {
            Language::Python => "pass".into(),
            Language::JavaScript | Language::Shell => "{}".into(),
            Language::Rust | Language::Go => format!("if false {{ {text} }}"),
        };
        let is_aside = inner.is_some_and(|inner| self.is_aside_call(inner, &[]));
        let kind = if is_aside { CodeFaultKind::Wording } else { CodeFaultKind::Omission };
        let words = format!("without `{}` in line {}", quoted(text), statement.start_position().row + 1);
        self.found.push(CodeFault { range: statement.byte_range(), replacement, kind, words });
    }

    /// Go and Rust have no value that fits everywhere, so there the function returns before a changed statement.
    fn return_early(&mut self, statement: Node, above: &[Node]) {
        const EMPTY: [&str; 12] =
            ["return", "nil", "None", "Ok", "false", "0", "Default", "default", "new", "Self", "Vec", "String"];
        let (function, row) = (self.function.now.node, statement.start_position().row);
        let is_in_closure = above[1..].iter().any(|node| is_function(*node));
        // The first changed statement may be in a branch that no test takes, such as one for an error.
        let is_in_branch = above[1..].iter().any(|node| !matches!(node.kind(), "block" | "statement_list"));
        let is_first = !self.found.iter().any(|fault| fault.kind == CodeFaultKind::Blunt)
            || (!is_in_branch && !self.has_returned_outside_branches);
        let mut words = self.syntax.lexemes(statement, |_| false).into_iter();
        let is_empty_anyway = words
            .all(|word| matches!(word.kind, LexemeKind::Sign | LexemeKind::Statement(_)) || EMPTY.contains(&word.text));
        let is_aside = self.is_aside_call(parts(statement).first().copied().unwrap_or(statement), &[]);
        let is_changed = self.function.rows.contains(&row) && statement.kind() != "statement_list";
        if !is_function(function) || is_in_closure || !is_first || is_empty_anyway || is_aside || !is_changed {
            return;
        }
        let value = match self.syntax.language {
            Language::Go => self.go_zeros(function),
            Language::Rust => match self.syntax.field(function, "return_type") {
                "" => String::new(),
                kind if kind.starts_with("Option") => "None".into(),
                kind if kind.contains("Result") => "Ok(Default::default())".into(),
                _ => "Default::default()".into(),
            },
            _ => return,
        };
        self.has_returned_outside_branches |= !is_in_branch;
        let at = statement.start_byte();
        let mut add = |code: String, kind, words| {
            self.found.push(CodeFault { range: at..at, replacement: format!("if true {{ {code} }}\n"), kind, words });
        };
        add(format!("return {value}"), CodeFaultKind::Blunt, format!("when it returns early, at line {}", row + 1));
        // Few of a project's own types have a default.
        let kind = self.syntax.field(function, "return_type");
        let has_default =
            ["bool", "String", "Vec<", "Option<", "&str", "u", "i", "f"].iter().any(|own| kind.starts_with(own));
        if self.syntax.language == Language::Rust && !kind.is_empty() && (!has_default || kind.starts_with("impl")) {
            add("panic!()".into(), CodeFaultKind::Blunt, format!("when it panics at line {}", row + 1));
        }
    }

    fn go_zeros(&self, function: Node) -> String {
        let Some(result) = function.child_by_field_name("result") else { return String::new() };
        let mut kinds = Vec::new();
        if result.kind() == "parameter_list" {
            for declared in parts(result) {
                let names = declared.children_by_field_name("name", &mut declared.walk()).count();
                kinds.extend(std::iter::repeat_n(self.syntax.field(declared, "type"), names.max(1)));
            }
        } else {
            kinds.push(self.syntax.text_of(result));
        }
        kinds.iter().map(|kind| format!("*new({kind})")).collect::<Vec<_>>().join(", ")
    }

    /// Returns or assigns nothing in place of a value, where the language allows that anywhere.
    fn drop_value(&mut self, node: Node, parent: Node) {
        let nothing = match self.syntax.language {
            Language::Python => "None",
            Language::JavaScript if self.syntax.is_typed => "undefined as any",
            Language::JavaScript => "undefined",
            _ => return,
        };
        let is_value = match parent.kind() {
            "return_statement" => node.is_named(),
            "assignment" => parent.child_by_field_name("right") == Some(node),
            "variable_declarator" => parent.child_by_field_name("value") == Some(node),
            "arrow_function" | "lambda" => {
                parent.child_by_field_name("body") == Some(node) && node.kind() != "statement_block"
            }
            _ => false,
        };
        let is_empty = matches!(node.kind(), "none" | "null" | "undefined" | "false") || is_function(node);
        let is_import = self.syntax.text_of(node).starts_with("require(");
        if is_value && !is_empty && !is_import && !self.function.now.name.is_empty() {
            let is_message = is_string(node) && parent.kind() != "return_statement";
            self.replace(node, nothing, if is_message { CodeFaultKind::Wording } else { CodeFaultKind::Blunt });
        }
    }

    /// The old form, if callers can't tell it from the new by how it is called.
    fn reverse(&mut self) {
        let (now, Some(before)) = (self.function.now, self.function.before) else { return };
        let parameters = [now, before].map(|form| form.syntax.field(form.node, "parameters"));
        let is_in_place = now.node.start_position().column == before.node.start_position().column;
        if !now.name.is_empty() && parameters[0] == parameters[1] && is_in_place {
            self.found.push(CodeFault {
                range: now.node.byte_range(),
                replacement: before.syntax.text_of(before.node).into(),
                kind: CodeFaultKind::Reversal,
                words: "with its old form".into(),
            });
        }
    }

    fn replace(&mut self, node: Node, replacement: &str, kind: CodeFaultKind) {
        let (text, range) = (&self.syntax.text, node.byte_range());
        let before = text[..range.start].rsplit('\n').next().unwrap_or_default();
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_QUOTE / 2))..];
        let after = text[range.end..].split('\n').next().unwrap_or_default();
        let line = quoted(&format!("{before}{replacement}{after}"));
        let words = format!("with `{line}` in line {}", node.start_position().row + 1);
        self.found.push(CodeFault { range, replacement: replacement.into(), kind, words });
    }
}

fn quoted(code: &str) -> String {
    clip_words(&code.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_QUOTE)
}

fn is_string(node: Node) -> bool {
    matches!(node.kind(), "string" | "template_string" | "concatenated_string")
}

fn is_condition(node: Node, parent: Node) -> bool {
    match parent.kind() {
        "conditional_expression" => parts(parent).get(1) == Some(&node),
        "if_clause" => node.is_named(),
        _ => parent.child_by_field_name("condition") == Some(node),
    }
}

fn is_whole_condition(node: Node, above: &[Node]) -> bool {
    match above {
        [rest @ .., parent] if parent.kind() == "parenthesized_expression" => is_whole_condition(*parent, rest),
        [.., parent] => is_condition(node, *parent),
        [] => false,
    }
}

fn swapped(operator: &str, language: Language) -> Option<&'static str> {
    const PAIRS: [(&str, &str); 11] = [
        ("==", "!="),
        ("===", "!=="),
        ("<", ">="),
        (">", "<="),
        ("is", "is not"),
        ("&&", "||"),
        ("and", "or"),
        ("+", "-"),
        ("*", "/"),
        ("<<", ">>"),
        ("&", "|"),
    ];
    match operator {
        "in" if language == Language::Python => Some("not in"),
        "not in" => Some("in"),
        "//" | "%" => Some("*"),
        _ => PAIRS.iter().find_map(|&(left, right)| match operator {
            _ if operator == left => Some(right),
            _ if operator == right => Some(left),
            _ => None,
        }),
    }
}
