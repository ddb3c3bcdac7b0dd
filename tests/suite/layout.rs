//! Holds the source to the shape that `docs/architecture.md` gives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crew::base::files::{entries, files_below};
use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The first column of the page's first table.
fn folders() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    table.skip(2).map(|row| row.split('`').nth(1).unwrap().into()).collect()
}

/// Each Rust file, by its path below `src`, without its comments.
fn sources() -> Vec<(PathBuf, String)> {
    let src = root().join("src");
    let code = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
        (path.strip_prefix(&src).unwrap().into(), lines.collect())
    };
    files_below(&src).into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "rs")).map(code).collect()
}

/// The paths in this file that may lead to a folder further down the table.
fn wrong_imports(folders: &[String], file: &Path, code: &str) -> Vec<String> {
    let Some(own) = folders.iter().position(|folder| file.starts_with(folder)) else { return Vec::new() };
    let paths = Regex::new(r"\b(?:crate::|(?:super::)+)(\w+|\{)").unwrap();
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let is_wrong = |path: &regex::Captures| {
        let starts_at_top = path[0].starts_with("crate") || path[0].matches("super::").count() >= depth;
        let is_below = folders[own + 1..].iter().any(|folder| *folder == path[1]);
        starts_at_top && is_below || &path[0] == "crate::{"
    };
    paths.captures_iter(code).filter(is_wrong).map(|path| format!("{}: {}", file.display(), &path[0])).collect()
}

#[test]
fn each_folder_imports_only_from_those_above_it() {
    let (folders, mut listed) = (folders(), folders());
    listed.sort();
    let on_disk = entries(&root().join("src")).into_iter().filter(|path| path.is_dir());
    assert_eq!(
        on_disk.map(|path| path.file_name().unwrap().to_owned()).collect::<Vec<_>>(),
        *listed.iter().map(String::as_str).collect::<Vec<_>>()
    );

    let wrong: Vec<String> = sources().iter().flat_map(|(file, code)| wrong_imports(&folders, file, code)).collect();
    assert_eq!(wrong, [""; 0]);
    for code in ["use crate::tui::App;", "use super::super::cli;", "use crate::{base, run};"] {
        assert_eq!(wrong_imports(&folders, Path::new("model/mail.rs"), code).len(), 1, "{code}");
    }
}

#[test]
fn no_two_types_have_one_name() {
    let definition = Regex::new(r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for (file, code) in sources() {
        for found in definition.captures_iter(&code) {
            files.entry(found[1].into()).or_default().push(file.clone());
        }
    }
    assert!(files.contains_key("Team"));
    // A file may define one for each system.
    files.retain(|_, files| files.iter().any(|file| *file != files[0]));
    assert_eq!(files, BTreeMap::new());
}
