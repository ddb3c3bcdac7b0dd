//! One command, without the wrappers and spellings that make no difference to what it checks.

#[derive(Debug, Default)]
pub struct Invocation {
    /// The `NAME=value` words before it.
    pub assignments: Vec<String>,
    words: Vec<String>,
    /// The words that decide what it checks.
    essential: Vec<String>,
}

impl Invocation {
    pub fn new(mut words: Vec<String>) -> Self {
        let mut assignments = Vec::new();
        let mut start = 0;
        while let Some(word) = words.get(start) {
            if is_assignment(word) {
                assignments.push(word.clone());
                start += 1;
            } else if let Some(length) = wrapper_length(&words[start..]) {
                start += length;
            } else {
                break;
            }
        }
        words.drain(..start.min(words.len()));
        if let Some(program) = words.first_mut() {
            *program = program_name(program).to_owned();
        }
        // `npm run test` is `npm test`.
        if let [manager, run, _, ..] = &words[..]
            && run == "run"
            && matches!(manager.as_str(), "npm" | "pnpm" | "yarn")
        {
            words.remove(1);
        }
        Self { assignments, essential: essential_words(&words), words }
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The options and script of `bash -c '...'`.
    pub fn inline_script(&self) -> Option<(&[String], &str)> {
        let arguments = Some(self.arguments()).filter(|_| is_shell(self.program()))?;
        let flag =
            arguments.iter().position(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'))?;
        Some((&arguments[..=flag], arguments.get(flag + 1)?))
    }

    /// The script of `output=$(...)`, which passes its status on.
    pub fn captured_script(&self) -> Option<&str> {
        let (_, value) = self.assignments.last().filter(|_| self.words.is_empty())?.split_once('=')?;
        value.strip_prefix("$(")?.strip_suffix(')')
    }

    pub fn always_fails(&self) -> bool {
        self.program() == "false" || self.program() == "exit" && self.arguments().iter().all(|status| status != "0")
    }

    /// Whether running this does all that `claimed` would. Any other argument may narrow a check, so only those known
    /// to change its output or to widen it may differ.
    pub fn performs(&self, claimed: &Self) -> bool {
        let is_widening = |word: &str| matches!(word, "--workspace" | "--all" | "--all-targets" | "--all-features");
        if self.essential.first() != claimed.essential.first() || self.essential.len() < claimed.essential.len() {
            return false;
        }
        let mut wanted = claimed.essential.iter().peekable();
        self.essential.iter().all(|word| wanted.next_if_eq(&word).is_some() || is_widening(word))
            && wanted.peek().is_none()
    }
}

fn essential_words(words: &[String]) -> Vec<String> {
    let mut is_value = false;
    let program = words.first().map_or("", String::as_str);
    let essential = words.iter().map(|word| word.trim_start_matches("./").trim_end_matches('/')).filter(|word| {
        let was_value = std::mem::replace(&mut is_value, matches!(*word, "--reporter" | "--tb"));
        !was_value && !is_cosmetic(program, word)
    });
    essential.map(str::to_owned).collect()
}

fn is_cosmetic(program: &str, word: &str) -> bool {
    match word.split('=').next().unwrap_or(word) {
        // To grep these change the question.
        "-v" | "-q" => !matches!(program, "grep" | "rg"),
        "-s" | "-sS" | "-S" => matches!(program, "curl" | "pytest" | "npm" | "make"),
        "--" | "-vv" | "--quiet" | "--silent" | "--verbose" | "--color" | "--no-color" | "--nocapture"
        | "--no-capture" | "--no-fail-fast" | "--locked" | "--offline" | "--reporter" | "--tb" | "--message-format"
        | "--no-pager" => true,
        _ => false,
    }
}

pub fn is_shell(program: &str) -> bool {
    matches!(program, "sh" | "bash" | "zsh" | "dash")
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn program_name(word: &str) -> &str {
    let is_installed = |folder: &str| {
        folder.ends_with("/.bin")
            || folder.ends_with("/bin") && (folder.starts_with(['/', '~']) || folder.contains("venv"))
    };
    match word.rsplit_once('/').filter(|(folder, _)| is_installed(folder)).map_or(word, |(_, name)| name) {
        "python3" => "python",
        name => name,
    }
}

/// How many words at the start only run the command after them.
fn wrapper_length(words: &[String]) -> Option<usize> {
    let second = words.get(1).map_or("", String::as_str);
    let past_options = |with_value: &[&str]| {
        let mut length = 1;
        while let Some(option) = words.get(length).filter(|word| word.starts_with('-')) {
            length += if with_value.contains(&option.as_str()) { 2 } else { 1 };
        }
        length
    };
    match (program_name(words.first()?), second) {
        ("!" | "if" | "while" | "until" | "do" | "then" | "else" | "elif" | "exec" | "nohup" | "$", _) => Some(1),
        ("command", next) if !next.starts_with('-') => Some(1),
        ("time" | "npx" | "bunx" | "stdbuf" | "xvfb-run", _) => Some(past_options(&[])),
        ("sudo" | "doas", _) => Some(past_options(&["-u", "-g", "-p", "-C", "-D", "--user", "--group"])),
        ("env", _) => Some(past_options(&["-u"])),
        ("nice", _) => Some(past_options(&["-n"])),
        ("timeout" | "gtimeout", _) => Some(past_options(&["-k", "-s", "--signal", "--kill-after"]) + 1),
        ("uv" | "poetry" | "pipenv", "run") | ("pnpm" | "bundle", "exec") | ("python", "-m") => Some(2),
        (program, script) if is_shell(program) && script.ends_with(".sh") => Some(1),
        _ => None,
    }
}
