//! Reads source code with tree-sitter. No I/O.
//!
//! The grammars name their nodes so much alike that one reader serves them all.

pub mod assertions;
pub mod declared;
pub mod faults;
pub mod functions;
pub mod inline_tests;
pub mod special_cases;
#[cfg(test)]
mod tests;

use std::path::Path;

use tree_sitter::{Node, Parser, Tree};

/// In bytes. What is larger is generated.
const LARGEST_SOURCE: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    /// And TypeScript.
    JavaScript,
    Rust,
    Go,
    /// Only told from its comments.
    Shell,
}

pub struct Syntax {
    pub language: Language,
    pub text: String,
    /// TypeScript.
    is_typed: bool,
    tree: Tree,
}

/// A word or sign of the code. Comments and layout have none.
#[derive(Debug, Clone, Copy)]
pub struct Lexeme<'a> {
    pub text: &'a str,
    pub kind: LexemeKind,
    pub row: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum LexemeKind {
    Name,
    Literal,
    Sign,
    /// Begins a statement at this depth, which is what Python's indentation says.
    Statement(usize),
}

impl Syntax {
    pub fn parse(path: &Path, text: &str) -> Option<Self> {
        let ending = path.extension()?.to_str()?;
        let (language, grammar) = match ending {
            _ if text.len() > LARGEST_SOURCE => return None,
            "py" | "pyi" => (Language::Python, tree_sitter_python::LANGUAGE),
            "js" | "cjs" | "mjs" | "jsx" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
            "ts" | "cts" | "mts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
            "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
            "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
            "go" => (Language::Go, tree_sitter_go::LANGUAGE),
            "sh" | "bash" => (Language::Shell, tree_sitter_bash::LANGUAGE),
            _ => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        Some(Self { language, text: text.into(), is_typed: ending.contains("ts"), tree: parser.parse(text, None)? })
    }

    pub fn has_errors(&self) -> bool {
        self.root().has_error()
    }

    /// Whether the two differ only in comments, layout and the tests that they hold.
    pub fn is_same_code(&self, other: &Self) -> bool {
        let (own, others) = (self.code(), other.code());
        self.has_errors() == other.has_errors() && own.iter().map(Lexeme::key).eq(others.iter().map(Lexeme::key))
    }

    fn code(&self) -> Vec<Lexeme<'_>> {
        let tests = inline_tests::test_items(self);
        self.lexemes(self.root(), |node| tests.iter().any(|test| test.contains(&node.start_byte())))
    }

    fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    fn text_of(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of one of a node's fields, or nothing.
    fn field(&self, node: Node, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| self.text_of(child))
    }

    /// Those of `top`, but for what is in the nodes that are left out.
    fn lexemes<'a>(&'a self, top: Node<'a>, is_left_out: impl Fn(Node) -> bool) -> Vec<Lexeme<'a>> {
        let mut lexemes: Vec<Lexeme> = Vec::new();
        walk(top, |node, above| {
            if self.is_remark(node, above) || (node != top && is_left_out(node)) {
                return false;
            }
            let (name, text, row) = (node.kind(), self.text_of(node), node.start_position().row);
            let parent = above.last().map_or("", Node::kind);
            if name.ends_with("_statement") || name.ends_with("_definition") || name == "command" {
                let depth = if self.language == Language::Python { above.len() } else { 0 };
                lexemes.push(Lexeme { text: "", kind: LexemeKind::Statement(depth), row });
            }
            let kind = match name {
                _ if is_literal_leaf(node) => LexemeKind::Literal,
                "string" | "heredoc_body" if self.language == Language::Shell => LexemeKind::Literal,
                "format_specifier" => LexemeKind::Sign,
                _ if node.child_count() > 0 => return true,
                _ if name.ends_with("identifier") || name == "self" => LexemeKind::Name,
                _ => LexemeKind::Sign,
            };
            // Formatters add and take away the last comma of a list, and choose the quotes.
            let ends_list = matches!(name, ")" | "]" | "}") && !parent.contains("tuple") && parent != "subscript";
            if ends_list && lexemes.last().is_some_and(|last| last.text == "," && last.kind == LexemeKind::Sign) {
                lexemes.pop();
            }
            let is_layout = name == ";" && self.language != Language::Rust || text.trim().is_empty();
            if kind == LexemeKind::Literal || !is_layout {
                lexemes.push(Lexeme {
                    text: if text == "'" && kind == LexemeKind::Sign { "\"" } else { text },
                    kind,
                    row,
                });
            }
            false
        });
        lexemes
    }

    /// A comment or a docstring. A comment that the compiler or the system acts on is code.
    fn is_remark(&self, node: Node, above: &[Node]) -> bool {
        const DIRECTIVES: [&str; 6] = ["//go:", "// +build", "//export ", "#!", "/// <reference", "/** @jsx"];
        match node.kind() {
            "comment" | "line_comment" | "block_comment" => {
                !DIRECTIVES.iter().any(|start| self.text_of(node).starts_with(start))
            }
            "line_continuation" => true,
            "expression_statement" if self.language == Language::Python => {
                let is_text = |only: Node| only.kind() == "string" && !self.text_of(only).starts_with(['f', 'F']);
                !above.is_empty() && node.child_count() == 1 && node.child(0).is_some_and(is_text)
            }
            _ => false,
        }
    }
}

impl<'a> Lexeme<'a> {
    fn key(&self) -> (&'a str, LexemeKind) {
        (self.text, self.kind)
    }
}

/// Visits each node before those in it, with the nodes above it. `visit` says whether to go in.
fn walk<'a>(top: Node<'a>, mut visit: impl FnMut(Node<'a>, &[Node<'a>]) -> bool) {
    let (mut cursor, mut above) = (top.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if visit(node, &above) && cursor.goto_first_child() {
            above.push(node);
            continue;
        }
        while above.is_empty() || !cursor.goto_next_sibling() {
            if above.pop().is_none() {
                return;
            }
            cursor.goto_parent();
        }
    }
}

/// Those that have a name in the grammar, without comments.
fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.kind().ends_with("comment")).collect()
}

fn without_brackets(mut node: Node) -> Node {
    while let ("parenthesized_expression", [inner]) = (node.kind(), &parts(node)[..]) {
        node = *inner;
    }
    node
}

fn is_number(node: Node) -> bool {
    const KINDS: [&str; 6] = ["integer", "float", "number", "int_literal", "integer_literal", "float_literal"];
    node.is_named() && KINDS.contains(&node.kind())
}

/// What stands between a string's quotes.
fn is_string_content(node: Node) -> bool {
    matches!(node.kind(), "string_content" | "string_fragment") || node.kind().ends_with("string_literal_content")
}

fn is_literal_leaf(node: Node) -> bool {
    const KINDS: [&str; 9] =
        ["true", "false", "none", "null", "nil", "undefined", "char_literal", "rune_literal", "regex_pattern"];
    is_number(node) || is_string_content(node) || KINDS.contains(&node.kind())
}

fn is_call(node: Node) -> bool {
    matches!(node.kind(), "call" | "call_expression" | "macro_invocation")
}

fn is_function(node: Node) -> bool {
    const KINDS: [&str; 12] = [
        "function_definition",
        "function_declaration",
        "function_expression",
        "function_item",
        "generator_function",
        "generator_function_declaration",
        "method_declaration",
        "method_definition",
        "arrow_function",
        "closure_expression",
        "func_literal",
        "lambda",
    ];
    node.is_named() && KINDS.contains(&node.kind())
}

/// The names that lead to a call: `expect`, `not` and `toBe` in `expect(a).not.toBe(b)`.
fn names_called<'a>(syntax: &'a Syntax, call: Node) -> Vec<&'a str> {
    let (mut names, mut next) = (Vec::new(), Some(call));
    while let Some(node) = next {
        let first_of = |fields: &[&str]| fields.iter().find_map(|field| node.child_by_field_name(field));
        if node.child_count() == 0 {
            names.push(syntax.text_of(node));
        } else if !is_function(node) {
            names.extend(first_of(&["attribute", "property", "field", "name"]).map(|name| syntax.text_of(name)));
        }
        next = first_of(&["function", "macro", "object", "operand", "value", "path"]);
    }
    names.reverse();
    names
}
