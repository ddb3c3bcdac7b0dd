//! The files that a command line plainly writes.
//!
//! It goes by the words alone. A script or an unknown program can write anything, and shows as nothing.

use std::path::{Path, PathBuf};

use super::operands::{ShellVariables, has_flag, located, operands, value_of};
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
        match (program, arguments) {
            ("git", [verb, rest @ ..]) if verb == "rm" && rest.iter().any(|word| word == "--cached") => {}
            ("git", [verb, rest @ ..]) if verb == "rm" || verb == "mv" => self.run(command, verb, rest),
            ("git", [verb, rest @ ..]) if verb == "apply" && !rest.iter().any(|word| word == "--check") => {
                self.patch(command)
            }
            ("patch", _) => self.patch(command),
            ("grep" | "rg", _) => self.found = below(operands(arguments, &[]).get(1..).unwrap_or_default()),
            ("find", _) => {
                let folders = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!']));
                self.found = below(&folders.map(String::as_str).collect::<Vec<_>>());
                if let Some(exec) = arguments.iter().position(|word| word == "-exec") {
                    self.edit_found(command, &arguments[exec + 1..]);
                }
            }
            ("xargs", _) => self.edit_found(command, arguments),
            _ => self.run(command, program, arguments),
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
            "cp" | "mv" | "install" => self.transfer(command, &operands(arguments, &["-m"]), program == "mv"),
            "sed" | "perl" if arguments.iter().any(|word| is_in_place(word)) => {
                let has_script_option = arguments.iter().any(|word| has_flag(word, 'e') || word == "-f");
                let named = operands(arguments, &["-e", "-f", "-pe", "-ne", "-pie", "-Ee"]);
                for path in named.into_iter().skip(usize::from(!has_script_option)) {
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

    fn transfer(&mut self, command: &ShellCommand, named: &[&str], is_move: bool) {
        let Some((destination, sources)) = named.split_last() else { return };
        let is_folder = sources.len() > 1 || destination.ends_with(['/', '.']);
        for source in sources {
            let name = Path::new(source).file_name().filter(|_| is_folder);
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
        let mut from_editor = words.iter().skip_while(|word| !matches!(word.as_str(), "sed" | "perl"));
        if from_editor.any(|word| is_in_place(word)) {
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

fn is_in_place(word: &str) -> bool {
    word.starts_with("--in-place") || (has_flag(word, 'i') && !word.starts_with("-M"))
}
