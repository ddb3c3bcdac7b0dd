//! Splits a command line into words and operators, as far as is needed to see which commands it runs.
//!
//! Comments, redirections and here-documents are dropped. Nothing is expanded.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token {
    Word(String),
    And,
    Or,
    Pipe,
    /// A semicolon or a new line.
    Then,
    Background,
    Open,
    Close,
}

pub fn tokens(line: &str) -> Vec<Token> {
    let mut lexer = Lexer { chars: line.chars().peekable(), tokens: Vec::new(), here_documents: Vec::new() };
    lexer.run();
    lexer.tokens
}

struct Lexer<'a> {
    chars: Peekable<Chars<'a>>,
    tokens: Vec<Token>,
    /// The end markers of the here-documents that start on the next line.
    here_documents: Vec<String>,
}

impl Lexer<'_> {
    fn run(&mut self) {
        while let Some(&c) = self.chars.peek() {
            match c {
                '#' => while self.chars.next_if(|&c| c != '\n').is_some() {},
                '<' | '>' => self.skip_redirection(),
                ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' => {
                    self.chars.next();
                    let operator = self.operator(c);
                    self.tokens.extend(operator);
                }
                _ => {
                    let word = self.word();
                    let is_descriptor = word.parse::<u8>().is_ok() && matches!(self.chars.peek(), Some('<' | '>'));
                    match word.as_str() {
                        "{" => self.tokens.push(Token::Open),
                        "}" => self.tokens.push(Token::Close),
                        _ if is_descriptor || word.is_empty() => {}
                        _ => self.tokens.push(Token::Word(word)),
                    }
                }
            }
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.chars.next_if_eq(&wanted).is_some()
    }

    fn operator(&mut self, first: char) -> Option<Token> {
        match first {
            '&' if self.eat('&') => Some(Token::And),
            '&' if self.chars.peek() == Some(&'>') => None,
            '&' => Some(Token::Background),
            '|' if self.eat('|') => Some(Token::Or),
            '|' => {
                self.eat('&');
                Some(Token::Pipe)
            }
            '(' => Some(Token::Open),
            ')' => Some(Token::Close),
            ';' => Some(Token::Then),
            '\n' => {
                self.skip_here_documents();
                let line_goes_on = matches!(self.tokens.last(), Some(Token::And | Token::Or | Token::Pipe));
                (!line_goes_on).then_some(Token::Then)
            }
            _ => None,
        }
    }

    fn skip_redirection(&mut self) {
        let operator: String = std::iter::from_fn(|| self.chars.next_if(|c| matches!(c, '<' | '>' | '&'))).collect();
        let is_here_document = operator == "<<";
        if is_here_document {
            self.eat('-');
        }
        while self.eat(' ') {}
        if self.eat('(') {
            return self.copy_substitution(&mut String::new());
        }
        let target = self.word();
        if is_here_document {
            self.here_documents.push(target);
        }
    }

    fn skip_here_documents(&mut self) {
        for marker in std::mem::take(&mut self.here_documents) {
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|&c| c != '\n').collect();
                if line.trim() == marker {
                    break;
                }
            }
        }
    }

    fn word(&mut self) -> String {
        let mut word = String::new();
        while let Some(c) = self.chars.next_if(|&c| !" \t\r\n;&|()<>".contains(c)) {
            match c {
                '\\' => word.extend(self.chars.next().filter(|&c| c != '\n')),
                '\'' => word.extend(self.chars.by_ref().take_while(|&c| c != '\'')),
                '"' => self.copy_double_quoted(&mut word),
                '`' => {
                    word.push_str("$(");
                    word.extend(self.chars.by_ref().take_while(|&c| c != '`'));
                    word.push(')');
                }
                '$' if self.eat('(') => self.copy_substitution(&mut word),
                _ => word.push(c),
            }
        }
        word
    }

    fn copy_double_quoted(&mut self, word: &mut String) {
        while let Some(c) = self.chars.next().filter(|&c| c != '"') {
            let escaped = self.chars.next_if(|next| c == '\\' && matches!(next, '"' | '\\' | '$' | '`'));
            word.push(escaped.unwrap_or(c));
        }
    }

    /// Copies a substitution whose opening bracket has been read.
    fn copy_substitution(&mut self, word: &mut String) {
        word.push_str("$(");
        let mut depth = 1_usize;
        while depth > 0
            && let Some(c) = self.chars.next()
        {
            word.push(c);
            match c {
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
        }
    }
}
