//! Which commands a line runs, and whether the line's exit status vouches for each.

use std::iter::Peekable;
use std::path::Path;
use std::rc::Rc;
use std::vec::IntoIter;

use super::invocation::Invocation;
use super::tokens::{Redirection, Token, tokens};

/// How deep brackets and `bash -c` are followed. Whatever is deeper counts as not run.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct ShellCommand {
    pub invocation: Invocation,
    /// Where the `cd`s before it went.
    pub directory: Option<Rc<str>>,
    /// The files that its output is sent to.
    pub outputs: Vec<Redirection>,
    /// Its input, if that is written out in the line.
    pub text: Option<String>,
    /// The line can succeed although this command failed.
    pub status_hidden: bool,
    /// The line doesn't wait for it.
    pub is_background: bool,
    /// Its output goes into a pipe.
    pub feeds_pipe: bool,
    /// It reads from a pipe.
    pub reads_pipe: bool,
    pub runs: RunsWhen,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum RunsWhen {
    #[default]
    Always,
    /// It follows an `&&`.
    AfterSuccess,
    /// It follows an `||`, or stands in a branch or a function.
    Perhaps,
}

/// The commands that a line runs. One that runs only if another fails is left out.
pub fn commands(line: &str) -> Vec<ShellCommand> {
    Script::new(line).list(ShellState::default())
}

/// The commands that a line runs, and then those that it may.
pub fn every_command(line: &str) -> Vec<ShellCommand> {
    let mut script = Script::new(line);
    let mut commands = script.list(ShellState::default());
    commands.extend(script.uncertain.into_iter().map(|command| ShellCommand { runs: RunsWhen::Perhaps, ..command }));
    commands
}

/// What the commands so far have done to the shell.
#[derive(Clone, Default)]
struct ShellState {
    depth: usize,
    /// How many `if` and `case` statements are open. Nothing shows which of their branches ran.
    branches: usize,
    pipefail: bool,
    errexit: bool,
    directory: Option<Rc<str>>,
}

impl ShellState {
    fn set_options(&mut self, options: &[String]) {
        let mut turns_on = true;
        for option in options {
            if option.starts_with(['-', '+']) && !option.starts_with("--") {
                turns_on = option.starts_with('-');
                if option.contains('e') {
                    self.errexit = turns_on;
                }
            } else if option == "pipefail" {
                self.pipefail = turns_on;
            }
        }
    }

    fn nested(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }
}

struct Script {
    tokens: Peekable<IntoIter<Token>>,
    /// The commands that run only under some condition.
    uncertain: Vec<ShellCommand>,
}

impl Script {
    fn new(line: &str) -> Self {
        Self { tokens: tokens(line).into_iter().peekable(), uncertain: Vec::new() }
    }

    fn eat(&mut self, wanted: &Token) -> bool {
        self.tokens.next_if_eq(wanted).is_some()
    }

    /// Moves on to the next chain of this list, if there is one.
    fn has_more(&mut self) -> bool {
        while self.eat(&Token::Then) {}
        !matches!(self.tokens.peek(), None | Some(Token::Close))
    }

    /// Chains one after another, up to a closing bracket.
    fn list(&mut self, mut shell: ShellState) -> Vec<ShellCommand> {
        if shell.depth > MAX_DEPTH {
            self.tokens.by_ref().for_each(drop);
        }
        let mut commands = Vec::new();
        // The commands from here on lose their status if anything else runs.
        let mut exposed = 0;
        let mut has_exited = false;
        loop {
            if !self.has_more() {
                // Outside any bracket, one that closes ends a pattern of a `case`.
                if self.eat(&Token::Close) && shell.branches > 0 && shell.depth == 0 {
                    continue;
                }
                return commands;
            }
            let Chain { commands: mut chain, last_pipeline } = self.chain(&mut shell);
            if self.eat(&Token::Background) {
                for command in &mut chain {
                    (command.status_hidden, command.is_background) = (true, true);
                }
            }
            if has_exited {
                self.uncertain.append(&mut chain);
                continue;
            }
            let exit = chain.first().map(|first| &first.invocation).filter(|first| first.program() == "exit");
            has_exited = exit.is_some();
            if !exit.is_some_and(|exit| exit.arguments().iter().all(|status| status == "$?")) {
                hide(&mut commands[exposed..]);
            }
            exposed = commands.len();
            commands.append(&mut chain);
            // Under `set -e` a failure ends the line, unless it came before an `&&`.
            if shell.errexit && self.has_more() {
                hide(&mut commands[exposed..exposed + last_pipeline]);
                exposed = commands.len();
            }
        }
    }

    /// Pipelines joined by `&&` and `||`.
    fn chain(&mut self, shell: &mut ShellState) -> Chain {
        let mut chain = Chain { commands: self.pipeline(shell), last_pipeline: 0 };
        let mut exposed = 0;
        loop {
            if self.eat(&Token::And) {
                let is_unreachable =
                    chain.commands.last().is_some_and(|last| matches!(last.invocation.program(), "false" | "exit"));
                let next = self.pipeline(shell);
                if !is_unreachable {
                    chain.last_pipeline = chain.commands.len();
                    let runs = RunsWhen::AfterSuccess;
                    chain.commands.extend(next.into_iter().map(|command| ShellCommand { runs, ..command }));
                }
            } else if self.eat(&Token::Or) {
                let fallback = self.pipeline(&mut shell.clone());
                if !fallback.last().is_some_and(|last| last.invocation.always_fails()) {
                    hide(&mut chain.commands[exposed..]);
                    exposed = chain.commands.len();
                }
                self.uncertain.extend(fallback);
            } else {
                return chain;
            }
        }
    }

    fn pipeline(&mut self, shell: &mut ShellState) -> Vec<ShellCommand> {
        let mut commands = self.stage(shell);
        let mut last_stage = 0;
        while self.eat(&Token::Pipe) {
            for command in &mut commands[last_stage..] {
                command.feeds_pipe = true;
                command.status_hidden |= !shell.pipefail;
            }
            last_stage = commands.len();
            commands.extend(self.stage(shell).into_iter().map(|command| ShellCommand { reads_pipe: true, ..command }));
        }
        commands
    }

    /// A simple command, or a list in brackets.
    fn stage(&mut self, shell: &mut ShellState) -> Vec<ShellCommand> {
        let Parts { words, outputs, text } = self.parts();
        match words.first().map(String::as_str) {
            Some("then" | "case") => shell.branches += 1,
            Some("fi" | "esac") => shell.branches = shell.branches.saturating_sub(1),
            _ => {}
        }
        let is_tested = words.first().is_some_and(|first| matches!(first.as_str(), "!" | "if" | "while" | "until"));
        let invocation = Invocation::new(words);
        let mut commands = if self.eat(&Token::Open) {
            let mut group = self.list(shell.nested());
            if invocation.program().is_empty() {
                if let Some(last) = group.last_mut() {
                    last.outputs.extend(self.parts().outputs);
                }
                group
            } else {
                // `name() { ... }` defines a function and runs nothing.
                if self.eat(&Token::Open) {
                    let body = self.list(shell.nested());
                    self.uncertain.extend(body);
                }
                Vec::new()
            }
        } else if shell.branches > 0 {
            let commands = self.run(invocation, outputs, text, &mut shell.clone());
            self.uncertain.extend(commands);
            Vec::new()
        } else {
            self.run(invocation, outputs, text, shell)
        };
        if is_tested {
            hide(&mut commands);
        }
        commands
    }

    fn parts(&mut self) -> Parts {
        let mut parts = Parts::default();
        loop {
            match self.tokens.next_if(|token| matches!(token, Token::Word(_) | Token::Output(_) | Token::Text(_))) {
                Some(Token::Word(word)) => parts.words.push(word),
                Some(Token::Output(file)) => parts.outputs.push(file),
                Some(Token::Text(text)) => parts.text = Some(text),
                _ => return parts,
            }
        }
    }

    fn run(
        &mut self,
        invocation: Invocation,
        outputs: Vec<Redirection>,
        text: Option<String>,
        shell: &mut ShellState,
    ) -> Vec<ShellCommand> {
        if let Some((options, script)) = invocation.inline_script() {
            let mut inner = ShellState { pipefail: false, errexit: false, ..shell.nested() };
            inner.set_options(options);
            return self.run_inner(script, inner);
        }
        if let Some(script) = invocation.captured_script() {
            return self.run_inner(script, shell.nested());
        }
        match (invocation.program(), invocation.arguments().last()) {
            ("set", _) => shell.set_options(invocation.arguments()),
            ("cd" | "pushd", Some(path)) => {
                let from = shell.directory.as_deref().filter(|_| !path.starts_with(['~', '$'])).unwrap_or_default();
                shell.directory = Some(Path::new(from).join(path).to_string_lossy().into());
            }
            ("cd" | "popd", _) => shell.directory = None,
            _ => {}
        }
        let directory = shell.directory.clone();
        vec![ShellCommand { invocation, directory, outputs, text, ..ShellCommand::default() }]
    }

    fn run_inner(&mut self, line: &str, shell: ShellState) -> Vec<ShellCommand> {
        let mut script = Self::new(line);
        let commands = script.list(shell);
        self.uncertain.append(&mut script.uncertain);
        commands
    }
}

/// What a simple command is made of.
#[derive(Default)]
struct Parts {
    words: Vec<String>,
    outputs: Vec<Redirection>,
    text: Option<String>,
}

struct Chain {
    commands: Vec<ShellCommand>,
    /// Where the commands after the last `&&` start.
    last_pipeline: usize,
}

fn hide(commands: &mut [ShellCommand]) {
    for command in commands {
        command.status_hidden = true;
    }
}
