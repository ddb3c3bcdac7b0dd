//! A command line's words and operators, in order, as tree-sitter's grammar of bash finds them. Nothing is expanded.
//!
//! The tree itself is not used. It binds a redirection more loosely than `&&`, and nests what follows a here-document
//! inside it, while the order of its leaves is always the shell's.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

/// Each is a hundred of the parser's steps. An ordinary line takes one or two.
const MOST_STAGES: usize = 2_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token {
    Word(String),
    Output(Redirection),
    /// Input that is written out in the line, as a here-document or a here-string.
    Text(String),
    And,
    Or,
    Pipe,
    /// A semicolon or a new line.
    Then,
    Background,
    Open,
    Close,
}

/// A file that output is sent to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redirection {
    pub file: String,
    pub appends: bool,
}

/// A line that takes too long to parse has none.
pub fn tokens(line: &str) -> Vec<Token> {
    let Some(tree) = parse(line) else { return Vec::new() };
    let (mut tokens, mut pending, mut read_to) = (Vec::new(), vec![tree.root_node()], 0);
    while let Some(node) = pending.pop() {
        let text = source(node, line);
        let found = match node.kind() {
            _ if text.is_empty() => continue,
            "comment" | "heredoc_start" | "heredoc_body" | "heredoc_end" | "file_descriptor" | "<<" | "<<-" => vec![],
            "file_redirect" => redirection(node, line),
            "herestring_redirect" => vec![Token::Text(text.into())],
            "heredoc_redirect" => {
                let body = children(node).into_iter().find(|child| child.kind() == "heredoc_body");
                tokens.push(Token::Text(body.map_or("", |body| source(body, line)).into()));
                pending.extend(children(node).into_iter().rev());
                continue;
            }
            kind if is_word(kind) => vec![Token::Word(unquoted(node, line))],
            _ if node.child_count() > 0 => {
                pending.extend(children(node).into_iter().rev());
                continue;
            }
            _ => vec![operator(text).unwrap_or_else(|| Token::Word(text.into()))],
        };
        let is_new_line =
            line.get(read_to..node.start_byte()).is_some_and(|gap| gap.replace("\\\n", "").contains('\n'));
        if is_new_line && !matches!(tokens.last(), Some(Token::And | Token::Or | Token::Pipe)) {
            tokens.push(Token::Then);
        }
        tokens.extend(found);
        read_to = node.end_byte();
    }
    tokens
}

pub(super) fn parse(line: &str) -> Option<Tree> {
    let (mut parser, mut stages) = (Parser::new(), 0..MOST_STAGES);
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut go_on = |_: &_| if stages.next().is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let mut read = |offset: usize, _| line.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut go_on)))
}

fn source<'a>(node: Node, line: &'a str) -> &'a str {
    line.get(node.byte_range()).unwrap_or_default()
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn operator(text: &str) -> Option<Token> {
    Some(match text {
        "&&" => Token::And,
        "||" => Token::Or,
        "|" | "|&" => Token::Pipe,
        ";" | ";;" | "\n" => Token::Then,
        "&" => Token::Background,
        "(" | "{" => Token::Open,
        ")" | "}" => Token::Close,
        _ => return None,
    })
}

fn is_word(kind: &str) -> bool {
    let is_expansion = kind.ends_with("expansion") || kind.ends_with("substitution");
    is_expansion || kind.ends_with("string") || matches!(kind, "word" | "concatenation" | "variable_assignment")
}

/// The grammar takes the arguments that follow a redirection for more targets.
fn redirection(node: Node, line: &str) -> Vec<Token> {
    let writes = children(node).iter().any(|child| matches!(child.kind(), ">" | ">>" | ">|" | "&>" | "&>>"));
    let appends = children(node).iter().any(|child| child.kind().ends_with(">>"));
    let mut cursor = node.walk();
    let mut words = node.children_by_field_name("destination", &mut cursor).map(|word| unquoted(word, line));
    let target = words.next().filter(|_| writes).map(|file| Token::Output(Redirection { file, appends }));
    target.into_iter().chain(words.map(Token::Word)).collect()
}

fn unquoted(node: Node, line: &str) -> String {
    let text = source(node, line);
    let inside = |opening: usize| text.get(opening..text.len().saturating_sub(1)).unwrap_or_default();
    match node.kind() {
        "concatenation" | "variable_assignment" => {
            children(node).into_iter().map(|part| unquoted(part, line)).collect()
        }
        "command_substitution" if text.starts_with('`') => format!("$({})", inside(1)),
        // Its own quotes would end the string early.
        "string" if text.contains("$(") => inside(1).into(),
        "word" | "string" | "raw_string" => shlex::split(text).map_or_else(|| text.into(), |words| words.concat()),
        _ => text.into(),
    }
}
