//! Turns a path that leads to the user's files into one that leads to their copies, wherever it is written.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::borrowing::Borrowed;
use super::mirror::MIRROR;
use crate::base::files::real_path;
use crate::base::text::move_paths;
use crate::formats::layout::is_written_by_installer;
use crate::proof::ProofJob;

/// A path with fewer names than this, such as `/app`, may well stand for something else in a project's text.
const NAMES_OF_A_SURE_PATH: usize = 3;

/// How a shell or make is told of the home folder.
const HOME_SPELLINGS: [&str; 6] = ["~", "$HOME", "${HOME}", "\"$HOME\"", "\"${HOME}\"", "$(HOME)"];

pub struct Relocation {
    /// Each of the user's folders and its copy, the longest first.
    moves: Vec<(PathBuf, PathBuf)>,
    /// The same, as in `~/shop`. Only a command or a script means a path by that.
    from_home: Vec<(PathBuf, PathBuf)>,
}

impl Relocation {
    pub fn new(job: &ProofJob, home: &Path, borrowed: &Borrowed) -> Self {
        let (root, mirror) = (&job.git.root, home.join(MIRROR));
        // The project and its neighbours keep their places among each other, so that `../library` leads to a copy.
        let holds_all = |above: &&Path| borrowed.neighbours.iter().all(|neighbour| neighbour.starts_with(above));
        let top = root.ancestors().skip(1).find(holds_all).unwrap_or(root);
        let place_of = |path: &Path| mirror.join(path.strip_prefix(top).unwrap_or(path));
        let tree = place_of(root);

        let checkouts = [root.clone()].into_iter().chain(borrowed.main_checkout.clone()).chain(root_as_typed(job));
        let mut moves: Vec<(PathBuf, PathBuf)> = checkouts.map(|checkout| (checkout, tree.clone())).collect();
        moves.extend(borrowed.neighbours.iter().map(|neighbour| (neighbour.clone(), place_of(neighbour))));
        for (nth, environment) in borrowed.environments.iter().enumerate() {
            let place = mirror.join(format!(".environment-{nth}"));
            moves.extend([(environment.clone(), place.clone()), (real_path(environment), place)]);
        }
        // What was borrowed through a link knows itself by its real path.
        let real_paths = borrowed.inside.iter().map(|(path, original)| (real_path(original), tree.join(path)));
        moves.extend(real_paths.filter(|(real, _)| !real.starts_with(root)));
        // The cache may lie in the project.
        moves.push((home.into(), home.into()));
        Self::of(moves, std::env::home_dir().as_deref())
    }

    fn of(mut moves: Vec<(PathBuf, PathBuf)>, users_home: Option<&Path>) -> Self {
        moves.sort_by_key(|(from, _)| Reverse(from.as_os_str().len()));
        moves.dedup();
        let mut from_home = Vec::new();
        for (from, to) in &moves {
            let below = users_home.and_then(|home| from.strip_prefix(home).or(from.strip_prefix(real_path(home))).ok());
            if let Some(below) = below.filter(|below| !below.as_os_str().is_empty()) {
                from_home.extend(HOME_SPELLINGS.map(|home| (Path::new(home).join(below), to.clone())));
            }
        }
        Self { moves, from_home }
    }

    pub fn moves(&self) -> &[(PathBuf, PathBuf)] {
        &self.moves
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.moves.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?).components().collect()))
    }

    pub fn path(&self, path: &Path) -> PathBuf {
        self.moved(path).unwrap_or_else(|| path.into())
    }

    /// A relative link leads to the right place as it is. An absolute one may get to the project through other links.
    pub fn link_target(&self, target: &Path) -> PathBuf {
        let through_links = || target.is_absolute().then(|| self.moved(&real_path(target)))?;
        self.moved(target).or_else(through_links).unwrap_or_else(|| target.into())
    }

    /// For a command or a variable.
    pub fn text(&self, text: OsString) -> OsString {
        self.replace(text.as_bytes(), 1, &self.from_home).map_or(text, OsString::from_vec)
    }

    /// The content for a file at this place. `None` if it stays as it is.
    pub fn file(&self, place: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
        let fewest_names = if is_written_by_installer(place) { 1 } else { NAMES_OF_A_SURE_PATH };
        let from_home = if is_script(place, bytes) { &self.from_home[..] } else { &[] };
        self.replace(bytes, fewest_names, from_home).filter(|_| !bytes.contains(&0))
    }

    fn replace(&self, text: &[u8], fewest_names: usize, more: &[(PathBuf, PathBuf)]) -> Option<Vec<u8>> {
        move_paths(text, self.moves.iter().filter(|(from, _)| from.iter().count() > fewest_names).chain(more))
    }
}

/// Whether a shell or make reads it.
fn is_script(place: &Path, bytes: &[u8]) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let starts_shell =
        || bytes.split(|byte| *byte == b'\n').next().is_some_and(|first_line| first_line.ends_with(b"sh"));
    [".sh", ".bash", ".mk", "makefile", "justfile"].iter().any(|end| name.ends_with(end))
        || (bytes.starts_with(b"#!") && starts_shell())
}

/// The root as the user's shell spells it, where they came to it through a link.
fn root_as_typed(job: &ProofJob) -> Option<PathBuf> {
    let typed = PathBuf::from(std::env::var_os("PWD")?);
    let root = typed.ancestors().find(|above| above.is_absolute() && real_path(above) == job.git.root)?;
    Some(root.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_moved_and_the_longest_counts() {
        let moves = [("/home/ann/shop", "/c/shop"), ("/home/ann/shop/.trees/x", "/c/x"), ("/app", "/c/app")];
        let relocation =
            Relocation::of(moves.map(|(from, to)| (from.into(), to.into())).into(), Some("/home/ann".as_ref()));
        for (text, expected) in [
            ("/home/ann/shop/.venv/bin:/usr/bin:/home/ann/shop", "/c/shop/.venv/bin:/usr/bin:/c/shop"),
            ("cd '/home/ann/shop/.trees/x/src'", "cd '/c/x/src'"),
            ("file:///app -I/app/include ${X:-/app}", "file:///c/app -I/c/app/include ${X:-/c/app}"),
            ("cd ~/shop; cd \"$HOME/shop/a\" \"$HOME\"/shop/.trees/x", "cd /c/shop; cd \"/c/shop/a\" /c/x"),
            ("~/shop2 ~bob/shop a~/shop $MY_HOME/shop ~", ""),
            ("/home/ann/shop2 /home/ann/shop.old /mnt/home/ann/shop ./app src/app", ""),
        ] {
            assert_eq!(relocation.text(text.into()), if expected.is_empty() { text } else { expected });
        }
        for (place, text, expected) in [
            ("run.sh", "cd /home/ann/shop", Some("cd /c/shop")),
            ("Makefile", "cd $(HOME)/shop", Some("cd /c/shop")),
            ("bin/check", "#!/bin/sh\ncd ~/shop", Some("#!/bin/sh\ncd /c/shop")),
            ("test_paths.py", "assert short(home / 'shop') == '~/shop'", None),
            ("routes.js", "get('/app')", None),
            (".venv/lib/shop.pth", "/app/src", Some("/c/app/src")),
            (".venv/bin/pytest", "#!/app/.venv/bin/python", Some("#!/c/app/.venv/bin/python")),
            ("module.so", "\0/home/ann/shop", None),
        ] {
            assert_eq!(relocation.file(place.as_ref(), text.as_bytes()).as_deref(), expected.map(str::as_bytes));
        }
    }
}
