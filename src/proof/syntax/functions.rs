//! The functions that a change alters, and in which lines.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};
use tree_sitter::Node;

use super::{Language, Lexeme, LexemeKind, Syntax, inline_tests, is_function, names_called, walk};

/// A function, without the named functions in it. What is in no function is one too, with no name.
pub struct Function<'a> {
    pub syntax: &'a Syntax,
    /// With the names of the classes and functions that it is in.
    pub name: String,
    pub(super) node: Node<'a>,
    /// The named functions and the tests in it.
    inner: Vec<Range<usize>>,
    pub(super) lexemes: Vec<Lexeme<'a>>,
}

pub struct ChangedFunction<'a> {
    pub now: &'a Function<'a>,
    pub before: Option<&'a Function<'a>>,
    /// Counted from 0. It is empty if code was only taken out.
    pub(super) rows: BTreeSet<usize>,
}

pub fn functions(syntax: &Syntax) -> Vec<Function<'_>> {
    let tests = inline_tests::test_items(syntax);
    let mut named = vec![(String::new(), syntax.root())];
    walk(syntax.root(), |node, above| {
        if syntax.language == Language::Shell || is_in(&tests, node) && !above.is_empty() {
            return false;
        }
        if let Some(name) = own_name(syntax, node, above) {
            named.push((qualified(syntax, above, &name), node));
        }
        true
    });
    let mut functions = Vec::new();
    for (nth, (name, node)) in named.iter().enumerate() {
        let later = named[nth + 1..].iter().map(|(_, inner)| inner.byte_range());
        let inside = later.take_while(|inner| inner.start < node.end_byte());
        let tests = tests.iter().filter(|test| node.byte_range().contains(&test.start)).cloned();
        let inner: Vec<_> = inside.chain(tests).collect();
        let lexemes = syntax.lexemes(*node, |node| is_in(&inner, node));
        functions.push(Function { syntax, name: name.clone(), node: *node, inner, lexemes });
    }
    functions
}

fn is_in(ranges: &[Range<usize>], node: Node) -> bool {
    ranges.iter().any(|range| range.start <= node.start_byte() && node.end_byte() <= range.end)
}

/// A function with no name is part of the function around it, if there is one.
fn own_name(syntax: &Syntax, node: Node, above: &[Node]) -> Option<String> {
    if !is_function(node) && node.kind() != "macro_definition" {
        return None;
    }
    if let Some(receiver) = node.child_by_field_name("receiver") {
        let kind = receiver.named_child(0).map_or("", |parameter| syntax.field(parameter, "type"));
        return Some(format!("{}.{}", kind.trim_start_matches('*'), syntax.field(node, "name")));
    }
    let (parent, own) = (*above.last()?, syntax.field(node, "name"));
    if !own.is_empty() {
        return Some(own.into());
    }
    let is_outermost = !above.iter().any(|outer| is_function(*outer));
    let given = ["name", "left", "key", "property"].map(|field| syntax.field(parent, field));
    match given.into_iter().find(|name| !name.is_empty()) {
        Some(name) if is_outermost || syntax.language == Language::JavaScript => Some(name.into()),
        _ if !is_outermost => None,
        _ => match parent.parent().filter(|_| parent.kind().starts_with("argument")) {
            Some(call) => Some(format!("the callback of {}", names_called(syntax, call).join("."))),
            None => Some("an unnamed function".into()),
        },
    }
}

/// `name`, after the classes, modules and functions that it is in.
pub(super) fn qualified(syntax: &Syntax, above: &[Node], name: &str) -> String {
    let scope = |node: &Node| match node.kind() {
        "impl_item" => syntax.field(*node, "type").split('<').next(),
        "class_definition" | "class_declaration" | "class" | "trait_item" | "mod_item" => {
            Some(syntax.field(*node, "name"))
        }
        _ if is_function(*node) => Some(syntax.field(*node, "name")),
        _ => None,
    };
    let names: Vec<&str> = above.iter().filter_map(scope).chain([name]).filter(|name| !name.is_empty()).collect();
    names.join(if syntax.language == Language::Rust { "::" } else { "." })
}

impl<'a> Function<'a> {
    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.node.start_position().row + 1
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.lexemes.iter().map(Lexeme::key).eq(other.lexemes.iter().map(Lexeme::key))
    }

    /// Visits the function's own code.
    pub(super) fn walk(&self, mut visit: impl FnMut(Node<'a>, &[Node<'a>]) -> bool) {
        walk(self.node, |node, above| {
            let is_own = above.is_empty() || !is_in(&self.inner, node);
            is_own && !self.syntax.is_remark(node, above) && visit(node, above)
        });
    }
}

/// Those of `now` that differ from their form in `before`. One that came as it was from `elsewhere` has only moved.
pub fn changed<'a>(
    now: &'a [Function<'a>],
    before: &'a [Function<'a>],
    elsewhere: &[&Function<'a>],
) -> Vec<ChangedFunction<'a>> {
    let mut changed = Vec::new();
    for function in now {
        let namesakes = || before.iter().filter(|old| old.name == function.name);
        let has_moved = || elsewhere.iter().any(|old| !old.name.is_empty() && old.is_same_as(function));
        if namesakes().any(|old| old.is_same_as(function)) || (namesakes().next().is_none() && has_moved()) {
            continue;
        }
        let before = namesakes().find(|old| !now.iter().any(|new| new.name == old.name && new.is_same_as(old)));
        let rows = changed_rows(before.map_or(&[], |old| &old.lexemes), &function.lexemes);
        if before.is_some() || !rows.is_empty() {
            changed.push(ChangedFunction { now: function, before, rows });
        }
    }
    changed
}

/// What a line is compared by.
type LineKey<'a> = Vec<(&'a str, LexemeKind)>;

fn changed_rows(before: &[Lexeme], now: &[Lexeme]) -> BTreeSet<usize> {
    // Whole lines are compared, since single words of a new line would be matched with those of its neighbours.
    fn lines<'a>(lexemes: &[Lexeme<'a>]) -> (Vec<usize>, Vec<LineKey<'a>>) {
        let lines = lexemes.chunk_by(|left, right| left.row == right.row);
        lines.map(|line| (line[0].row, line.iter().map(Lexeme::key).collect())).unzip()
    }
    let ((_, old), (rows, new)) = (lines(before), lines(now));
    let deadline = Instant::now() + Duration::from_secs(1);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(deadline));
    steps.iter().filter(|step| step.tag() != DiffTag::Equal).flat_map(|step| &rows[step.new_range()]).copied().collect()
}

impl ChangedFunction<'_> {
    /// Whether it didn't exist, or only said that it was yet to be written.
    pub fn is_new(&self) -> bool {
        let Some(before) = self.before else { return true };
        let has = |words: &[&str]| before.lexemes.iter().any(|lexeme| words.contains(&&*lexeme.text.to_lowercase()));
        has(&["notimplementederror", "not implemented", "unimplemented", "todo"]) && !has(&["return", "if", "match"])
    }

    pub(super) fn touches(&self, node: Node) -> bool {
        self.rows.range(node.start_position().row..=node.end_position().row).next().is_some()
    }
}
