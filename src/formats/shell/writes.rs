//! The files that a command line plainly writes.
//!
//! It goes by the words alone. A script or an unknown program can write anything, and shows as nothing.

use std::path::{Path, PathBuf};

use super::operands::{
    GitWords, ShellVariables, Transfer, edits_in_place, located, operands, scripted_files, searched_folders, value_of,
};
use super::script::ShellCommand;
use crate::formats::layout::{is_source, sets_rules};
use crate::formats::paths;

#[derive(Default)]
pub struct Writes {
    pub edited: Vec<PathBuf>,
    pub displaced: Vec<PathBuf>,
}

/// A line, as far as it has been read.
#[derive(Default)]
struct WritesSoFar {
    writes: Writes,
    variables: ShellVariables,
    /// The files that the last search would list.
    found: Vec<String>,
    /// Whether what is in the pipe was written out in the line, or edited by it.
    is_fed_text: bool,
}

pub fn writes(commands: &[ShellCommand]) -> Writes {
    let mut reading = WritesSoFar::default();
    for command in commands {
        reading.read(command);
    }
    reading.writes
}

impl WritesSoFar {
    fn read(&mut self, command: &ShellCommand) {
        self.variables.learn_from(command);
        let (program, arguments) = (command.invocation.program(), command.invocation.arguments());
        self.is_fed_text = match program {
            "tee" | "cat" if command.reads_pipe => self.is_fed_text,
            "tee" => command.text.is_some(),
            _ => matches!(program, "cat" | "echo" | "printf" | "sed" | "awk" | "jq" | ""),
        };
        for output in &command.outputs {
            self.output(command, &output.file);
        }
        match program {
            "git" => self.git(command),
            "patch" => self.patch(command),
            "grep" | "rg" => self.found = below(operands(arguments, &[]).get(1..).unwrap_or_default()),
            "find" => {
                self.found = below(&searched_folders(arguments).collect::<Vec<_>>());
                if let Some(exec) = arguments.iter().position(|word| word == "-exec") {
                    self.edit_found(command, &arguments[exec + 1..]);
                }
            }
            "xargs" => self.edit_found(command, arguments),
            _ => self.run(command, program, arguments),
        }
    }

    fn git(&mut self, command: &ShellCommand) {
        let Some(GitWords { folder, verb, rest }) = GitWords::of(command.invocation.arguments()) else { return };
        let has = |option: &str| rest.iter().any(|word| word == option);
        let directory = Path::new(command.directory.as_deref().unwrap_or_default()).join(folder);
        let directory = Some(directory.to_string_lossy().into());
        let there = ShellCommand { directory, text: command.text.clone(), ..ShellCommand::default() };
        match verb {
            "rm" | "mv" if !has("--cached") => self.run(&there, verb, rest),
            "apply" if !has("--check") => self.patch(&there),
            _ => {}
        }
    }

    fn run(&mut self, command: &ShellCommand, program: &str, arguments: &[String]) {
        match program {
            "tee" => {
                for path in operands(arguments, &[]) {
                    self.output(command, path);
                }
            }
            "dd" => value_of(arguments, &["of"]).into_iter().for_each(|path| self.displace(command, path)),
            "rm" | "truncate" | "unlink" | "shred" => {
                for path in operands(arguments, &["-s"]) {
                    self.displace(command, path);
                }
            }
            "cp" | "mv" | "install" => self.transfer(command, program, arguments),
            "sed" | "perl" if edits_in_place(arguments) => {
                for path in scripted_files(arguments) {
                    self.edit(command, path);
                }
            }
            // What such a script does is not known, so only the files that set the rules are looked for in it.
            "python" | "node" | "ruby" | "perl" => {
                let script = arguments.iter().chain(&command.text).filter(|script| script.contains("write"));
                let named = script.flat_map(|script| script.split(['\'', '"'])).flat_map(paths::named_in);
                for path in named.filter(|path| sets_rules(Path::new(path))) {
                    self.edit(command, path);
                }
            }
            _ => {}
        }
    }

    fn transfer(&mut self, command: &ShellCommand, program: &str, arguments: &[String]) {
        let Some(Transfer { sources, destination, is_into_folder }) = Transfer::of(program, arguments) else { return };
        let is_move = program == "mv";
        for source in sources {
            let name = Path::new(source).file_name().filter(|_| is_into_folder);
            let target = name.map_or_else(|| PathBuf::from(destination), |name| Path::new(destination).join(name));
            let draft = located(command, source).filter(|path| is_move && self.writes.edited.contains(path));
            // A file that is written only to be moved into place is that place's edit.
            if let Some(draft) = draft.filter(|path| !is_source(path)) {
                self.writes.edited.retain(|path| *path != draft);
                self.edit(command, &target.to_string_lossy());
                continue;
            }
            self.displace(command, &target.to_string_lossy());
            if is_move {
                self.displace(command, source);
            }
        }
    }

    fn patch(&mut self, command: &ShellCommand) {
        for path in command.text.iter().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("+++ ")) {
            let path = path.split('\t').next().unwrap_or(path);
            self.edit(command, path.strip_prefix("b/").unwrap_or(path));
        }
    }

    /// `words` are run on each file that a search has found.
    fn edit_found(&mut self, command: &ShellCommand, words: &[String]) {
        let editor = words.iter().position(|word| word == "sed" || word == "perl");
        if editor.is_some_and(|editor| edits_in_place(&words[editor..])) {
            let found = std::mem::take(&mut self.found);
            for path in if found.is_empty() { below(&[]) } else { found } {
                self.edit(command, &path);
            }
        }
    }

    /// A program's output is no edit, unless it goes to a source file.
    fn output(&mut self, command: &ShellCommand, word: &str) {
        let paths = self.variables.paths(command, word).into_iter();
        self.writes.edited.extend(paths.filter(|path| self.is_fed_text || is_work(path)));
    }

    fn edit(&mut self, command: &ShellCommand, word: &str) {
        self.writes.edited.extend(self.variables.paths(command, word));
    }

    fn displace(&mut self, command: &ShellCommand, word: &str) {
        for path in self.variables.paths(command, word) {
            if is_work(&path) { self.writes.edited.push(path) } else { self.writes.displaced.push(path) }
        }
    }
}

fn is_work(path: &Path) -> bool {
    is_source(path) || sets_rules(path)
}

/// What a search of these places can find.
fn below(places: &[&str]) -> Vec<String> {
    if places.is_empty() {
        return vec!["…".into()];
    }
    let within = |place: &&str| match Path::new(place).extension() {
        Some(_) => (*place).to_owned(),
        None => Path::new(place).join("…").to_string_lossy().into(),
    };
    places.iter().map(within).collect()
}
