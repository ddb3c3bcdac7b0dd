//! The changes to files that a command line accounts for.
//!
//! Others can write while a command runs, so a change is the command's only if its words say so. In doubt they don't:
//! a script or an unknown program accounts for nothing.

use std::path::{Path, PathBuf};

use super::embedded::files_in_script;
use super::operands::{
    GitWords, ShellVariables, Transfer, edits_in_place, has_flag, located, operands, scripted_files,
};
use super::script::{RunsWhen, ShellCommand};
use super::tokens::Redirection;

/// Programs that end at once, and write no file that their words don't name.
const BRIEF: &str = ": [ [[ awk basename case cat cd chmod chown cmp cp cut date diff dirname done echo esac exit \
    export false fi find for grep head install jq ln ls mkdir mv patch popd printf pushd pwd read rg rm rmdir sed set \
    sort sponge stat tail tee test touch tr true truncate uniq unlink wc xargs";
/// Those of them that are run to decide whether the next command is.
const CONDITIONS: &str = "[ [[ cmp diff grep rg test";
const BRIEF_IN_GIT: &str = "add apply branch checkout clean diff grep log ls-files mv reset restore rev-parse rm show \
    stash status switch";
/// A command with one of these among its words may lay code out anew. `git commit` can run such a hook.
const FORMATTERS: &str = "biome black clang-format commit eslint fmt format gofmt goimports isort lint pre-commit \
    prettier rubocop ruff rustfmt";
/// A package manager, the manifest that it edits when told to, and the lock file that it keeps.
const PACKAGE_MANAGERS: [(&str, &str, &str); 9] = [
    ("npm", "package.json", "package-lock.json"),
    ("pnpm", "package.json", "pnpm-lock.yaml"),
    ("yarn", "package.json", "yarn.lock"),
    ("bun", "package.json", "bun.lock"),
    ("cargo", "Cargo.toml", "Cargo.lock"),
    ("go", "go.mod", "go.sum"),
    ("uv", "pyproject.toml", "uv.lock"),
    ("poetry", "pyproject.toml", "poetry.lock"),
    ("bundle", "Gemfile", "Gemfile.lock"),
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Footprint {
    pub touches: Vec<Touch>,
    /// Every command of it ends at once, which leaves others no time to write.
    pub is_brief: bool,
    /// It brings other commits' work into the tree, even where that stops at a conflict.
    pub merges: bool,
    pub pops_stash: bool,
}

/// Each path is as the line has it: absolute, below `~`, or relative to where the line starts. It may be a pattern.
#[derive(Debug, Clone, PartialEq)]
pub struct Touch {
    pub path: PathBuf,
    pub kind: TouchKind,
    /// [`RunsWhen::AfterSuccess`] means that it surely happened if the whole line succeeds.
    pub happens: RunsWhen,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TouchKind {
    /// Writes the file once.
    Writes,
    /// Writes the file for as long as a program runs.
    Streams,
    /// Copies or moves this file or folder there.
    Receives(PathBuf),
    /// Deletes what is at or below the path.
    Removes,
    /// Has git put back what is committed at or below the path.
    Reverts,
    /// Changes the layout of code at or below the path.
    Formats,
    /// Edits files at or below the path, and only running it would tell which.
    EditsSome,
}

pub fn footprint(commands: &[ShellCommand]) -> Footprint {
    let footprint = Footprint { is_brief: true, ..Footprint::default() };
    let mut reader = FootprintReader { footprint, ..FootprintReader::default() };
    for command in commands {
        reader.read(command);
    }
    reader.footprint
}

#[derive(Default)]
struct FootprintReader {
    footprint: Footprint,
    variables: ShellVariables,
    /// Whether the `&&` chain that is being read has had a command that may well fail.
    chain_may_break: bool,
    /// The files that commands were given, each with the index of the touch that their output made.
    inputs: Vec<(PathBuf, usize)>,
    /// The files that the line has written anew, which hold nothing from before.
    drafts: Vec<PathBuf>,
}

impl FootprintReader {
    fn read(&mut self, command: &ShellCommand) {
        self.variables.learn_from(command);
        self.chain_may_break &= command.runs == RunsWhen::AfterSuccess;
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        let is_brief = is_brief(program, arguments) && !command.is_background;
        self.footprint.is_brief &= is_brief;
        for Redirection { file: output, appends } in &command.outputs {
            if !appends && (program != "cat" || command.text.is_some()) {
                self.drafts.extend(located(command, output));
            }
            let (named, touch) = (operands(arguments, &[]), self.footprint.touches.len());
            self.inputs.extend(named.iter().filter_map(|word| located(command, word)).map(|input| (input, touch)));
            match (program, &named[..]) {
                ("cat", [source]) => self.transfer(command, source, output),
                _ if is_brief && !command.reads_pipe => self.touch(command, output, TouchKind::Writes),
                _ => self.touch(command, output, TouchKind::Streams),
            }
        }
        self.run(command, program, arguments);
        self.chain_may_break |= !is_brief || is_among(program, CONDITIONS);
    }

    fn run(&mut self, command: &ShellCommand, program: &str, arguments: &[String]) {
        let named = |with_value: &[&str]| operands(arguments, with_value);
        match program {
            "git" => self.git(command, arguments),
            "rm" | "unlink" => self.remove(command, &named(&[])),
            "touch" | "truncate" => self.touch_each(command, &named(&["-s", "-r", "-d", "-t"]), TouchKind::Writes),
            "tee" | "sponge" => self.touch_each(command, &named(&[]), TouchKind::Streams),
            "chmod" | "chown" if arguments.iter().any(|word| word == "-R") => {
                self.touch_each(command, &named(&[]), TouchKind::EditsSome);
            }
            "chmod" | "chown" => self.touch_each(command, &named(&[]), TouchKind::Writes),
            "ln" => self.link(command, &named(&[])),
            "cp" | "mv" | "install" | "rsync" => self.copy(command, program, arguments),
            "sed" | "perl" | "awk" if edits_in_place(arguments) => {
                for file in scripted_files(arguments) {
                    self.touch(command, file, TouchKind::Writes);
                    if let Some(ending) = arguments.iter().find_map(|word| word.strip_prefix("-i.")) {
                        self.transfer(command, file, &format!("{file}.{ending}"));
                    }
                }
            }
            "patch" => self.patch(command),
            "find" | "xargs" => self.run_on_found(command, arguments),
            "python" | "node" | "ruby" | "perl" => {
                for script in arguments.iter().chain(&command.text) {
                    for (file, kind) in files_in_script(script) {
                        self.touch(command, file, kind);
                    }
                }
            }
            "curl" | "wget" | "sort" | "cc" | "gcc" => {
                for pair in arguments.windows(2).filter(|pair| ["-o", "-O", "--output"].contains(&pair[0].as_str())) {
                    self.touch(command, &pair[1], TouchKind::Streams);
                }
            }
            _ => self.manage_packages(command, program, arguments),
        }
        let mut words = arguments.iter().map(String::as_str).take(2).chain([program]);
        if words.any(|word| word.split([':', '/', '.']).any(|part| is_among(part, FORMATTERS))) {
            self.touch(command, "/", TouchKind::Formats);
        }
    }

    fn git(&mut self, command: &ShellCommand, arguments: &[String]) {
        let Some(GitWords { folder, verb, rest }) = GitWords::of(arguments) else { return };
        let has = |option: &str| rest.iter().any(|word| word == option);
        let named = operands(rest, &["-s", "--source", "-e", "-b", "-B", "-m"]);
        let is_elsewhere = !folder.as_os_str().is_empty();
        // What is checked out of a stash is not what is committed.
        self.footprint.pops_stash |=
            is_among(verb, "checkout restore") && rest.iter().any(|word| word.contains("stash@") || word == "stash");
        match verb {
            "merge" | "rebase" | "pull" | "cherry-pick" | "revert" | "am" => self.footprint.merges = true,
            "stash" => match named.first() {
                Some(&"pop" | &"apply" | &"branch") => self.footprint.pops_stash = true,
                None | Some(&"push" | &"save") => self.touch(command, "/", TouchKind::Reverts),
                Some(_) => {}
            },
            "reset" if has("--hard") => self.touch(command, "/", TouchKind::Reverts),
            "checkout" | "switch" if has("-f") || has("--force") || has("--discard-changes") || has(":/") => {
                self.touch(command, "/", TouchKind::Reverts);
            }
            "restore" if has(":/") => self.touch(command, "/", TouchKind::Reverts),
            "checkout" | "restore" if is_elsewhere => self.touch(command, "/", TouchKind::Reverts),
            "clean" | "rm" | "mv" | "apply" if is_elsewhere => self.touch(command, "/", TouchKind::EditsSome),
            "checkout" | "restore" => self.touch_each(command, &named, TouchKind::Reverts),
            "clean" if named.is_empty() => self.touch(command, ".", TouchKind::Removes),
            "clean" | "rm" if !has("--cached") => self.touch_each(command, &named, TouchKind::Removes),
            "mv" => self.copy(command, verb, rest),
            "apply" if !has("--check") => self.patch(command),
            _ => {}
        }
    }

    /// To make a file from another and then remove that one is to move it.
    fn remove(&mut self, command: &ShellCommand, named: &[&str]) {
        let removed: Vec<PathBuf> = named.iter().filter_map(|word| located(command, word)).collect();
        for (input, touch) in &self.inputs {
            if removed.contains(input) && !self.drafts.contains(input) {
                self.footprint.touches[*touch].kind = TouchKind::Receives(input.clone());
            }
        }
        self.touch_each(command, named, TouchKind::Removes);
    }

    fn copy(&mut self, command: &ShellCommand, program: &str, arguments: &[String]) {
        let Some(Transfer { sources, destination, .. }) = Transfer::of(program, arguments) else { return };
        for source in &sources {
            // The words don't tell whether the destination is a folder.
            if let Some(name) = Path::new(source).file_name() {
                self.transfer(command, source, &Path::new(destination).join(name).to_string_lossy());
            }
            if sources.len() == 1 {
                self.transfer(command, source, destination);
            }
            if program == "mv" {
                self.touch(command, source, TouchKind::Removes);
            }
        }
    }

    fn transfer(&mut self, command: &ShellCommand, source: &str, destination: &str) {
        let sources = self.variables.paths(command, source);
        if sources.is_empty() {
            self.touch(command, "/", TouchKind::EditsSome);
        }
        for source in sources {
            let is_draft = self.drafts.contains(&source);
            self.touch(command, destination, if is_draft { TouchKind::Writes } else { TouchKind::Receives(source) });
        }
    }

    fn link(&mut self, command: &ShellCommand, named: &[&str]) {
        let Some((last, targets)) = named.split_last() else { return };
        self.touch(command, last, TouchKind::Writes);
        for name in targets.iter().filter_map(|target| Path::new(target).file_name()) {
            self.touch(command, &Path::new(last).join(name).to_string_lossy(), TouchKind::Writes);
        }
    }

    fn patch(&mut self, command: &ShellCommand) {
        let Some(text) = &command.text else { return self.touch(command, "/", TouchKind::EditsSome) };
        for line in text.lines() {
            let name = line.get(4..).unwrap_or_default().split('\t').next().unwrap_or_default();
            if line.starts_with("+++ ") {
                self.touch(command, name.strip_prefix("b/").unwrap_or(name), TouchKind::Writes);
            } else if line.starts_with("--- ") {
                self.touch(command, name.strip_prefix("a/").unwrap_or(name), TouchKind::Removes);
            }
        }
    }

    fn run_on_found(&mut self, command: &ShellCommand, arguments: &[String]) {
        let writes = |word: &String| is_among(word, "-delete rm mv cp chmod touch truncate");
        if arguments.iter().any(writes) || edits_in_place(program_run_by(arguments)) {
            self.touch(command, "/", TouchKind::EditsSome);
        }
    }

    fn manage_packages(&mut self, command: &ShellCommand, program: &str, arguments: &[String]) {
        let Some((_, manifest, lock)) = PACKAGE_MANAGERS.iter().find(|(manager, ..)| *manager == program) else {
            return;
        };
        let named = operands(arguments, &[]);
        let locks_unasked = is_among(program, "cargo uv") || (program == "yarn" && named.is_empty());
        let locks = |verb: &&str| is_among(verb, "add remove install uninstall i get mod update upgrade dedupe lock");
        if locks_unasked || named.first().is_some_and(locks) {
            self.touch(command, lock, TouchKind::Streams);
        }
        if let [verb, _package, ..] = named[..]
            && is_among(verb, "add remove install uninstall i get mod")
        {
            self.touch(command, manifest, TouchKind::Writes);
        }
    }

    fn touch_each(&mut self, command: &ShellCommand, words: &[&str], kind: TouchKind) {
        for word in words {
            self.touch(command, word, kind.clone());
        }
    }

    fn touch(&mut self, command: &ShellCommand, word: &str, kind: TouchKind) {
        let happens = match command.runs {
            RunsWhen::AfterSuccess if !self.chain_may_break => RunsWhen::Always,
            RunsWhen::AfterSuccess if command.status_hidden => RunsWhen::Perhaps,
            runs => runs,
        };
        let paths = self.variables.paths(command, word);
        if paths.is_empty() {
            self.footprint.touches.push(Touch { path: "/".into(), kind: TouchKind::EditsSome, happens });
        }
        self.footprint.touches.extend(paths.into_iter().map(|path| Touch { path, kind: kind.clone(), happens }));
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn is_brief(program: &str, arguments: &[String]) -> bool {
    match program {
        "" => true,
        "git" => GitWords::of(arguments).is_some_and(|git| is_among(git.verb, BRIEF_IN_GIT)),
        "perl" => edits_in_place(arguments),
        "tail" => !arguments.iter().any(|word| has_flag(word, 'f')),
        "find" if !arguments.iter().any(|word| word.starts_with("-exec")) => true,
        "find" | "xargs" => !program_run_by(arguments).is_empty(),
        _ => is_among(program, BRIEF),
    }
}

/// The brief program that `find` or `xargs` runs, with its arguments.
fn program_run_by(arguments: &[String]) -> &[String] {
    let start = arguments.iter().position(|word| word.starts_with("-exec")).map_or(0, |exec| exec + 1);
    let is_option = |word: &&String| word.starts_with('-') || *word == "{}" || word.parse::<u32>().is_ok();
    let words = &arguments[start + arguments[start..].iter().take_while(is_option).count()..];
    if words.first().is_some_and(|program| program == "perl" || is_among(program, BRIEF)) { words } else { &[] }
}
