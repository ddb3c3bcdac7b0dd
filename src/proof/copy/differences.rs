//! How the files that would ship differ from a commit.
//!
//! git says what may have changed, so that a sparse checkout, `core.fileMode` and skip-worktree mean what they mean to
//! git. Old files are given as a checkout would write them, through the user's filters.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::history::shared_folder;
use crate::formats::layout::{is_litter, is_test};
use crate::model::FileMode;
use crate::proof::FileVersions;
use crate::worktree::git::{Git, fields};
use crate::worktree::review::FileContent;
use crate::worktree::scanner::{ScannedFiles, TreeScanner};
use crate::worktree::tree::is_content;

/// In bytes. A larger file that is new is in every trial, and one that has changed can't be put back.
const LARGEST_COMPARED: u64 = 128 << 20;

#[derive(Clone, PartialEq)]
struct GitBlob {
    mode: FileMode,
    /// `None` where git hasn't read the file on disk.
    digest: Option<String>,
}

/// What git makes of one repository against a commit, going by its index.
pub struct IndexComparison {
    commit: String,
    /// What each file that may have changed was in the commit, and is now.
    suspects: BTreeMap<PathBuf, [Option<GitBlob>; 2]>,
    /// Tests that git was told not to look at.
    unwatched_tests: Vec<PathBuf>,
    is_disk_the_work: bool,
}

impl IndexComparison {
    pub fn of(git: &Git, commit: &str) -> Result<Self> {
        let base = match commit {
            "" => String::from_utf8(git.run(&["hash-object", "-t", "tree", "--stdin"], &[])?)?,
            commit => commit.into(),
        };
        let suspects = changed_files(git, &["diff-index", base.trim()])?;
        let listed = git.run(&["ls-files", "-z", "-v"], &[])?;
        let unwatched = fields(&listed).filter(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase());
        let unwatched = unwatched.filter_map(|entry| Some(PathBuf::from(OsStr::from_bytes(entry.get(2..)?))));
        let unwatched_tests = unwatched.filter(|path| is_test(&path.file_name().unwrap_or_default().to_string_lossy()));
        Ok(Self { commit: commit.into(), suspects, unwatched_tests: unwatched_tests.collect(), is_disk_the_work: true })
    }

    /// `work` is checked out. What has changed on disk since is among the suspects, so that it is put back.
    pub fn between(git: &Git, base: &str, work: &str) -> Result<Self> {
        let mut suspects = changed_files(git, &["diff-tree", base, work])?;
        for (path, [committed, _]) in changed_files(git, &["diff-index", work])? {
            suspects.entry(path).or_insert([committed.clone(), committed]);
        }
        Ok(Self { commit: base.into(), suspects, unwatched_tests: Vec::new(), is_disk_the_work: false })
    }
}

/// `question` is a command of git's, and the commits that it compares.
fn changed_files(git: &Git, question: &[&str]) -> Result<BTreeMap<PathBuf, [Option<GitBlob>; 2]>> {
    let options = ["-r", "-z", "--raw", "--no-renames", "--ignore-submodules", "--"];
    let (listed, mut changed) = (git.run_without_filters(&[question, &options].concat())?, BTreeMap::new());
    for [about, name] in fields(&listed).collect::<Vec<_>>().as_chunks().0 {
        let about: Vec<&str> = str::from_utf8(about)?.trim_start_matches(':').split(' ').collect();
        if let [old_mode, new_mode, old, new, _] = about[..] {
            changed.insert(OsStr::from_bytes(name).into(), [blob(old_mode, old), blob(new_mode, new)]);
        }
    }
    Ok(changed)
}

fn blob(mode: &str, digest: &str) -> Option<GitBlob> {
    let mode = FileMode::from_git(mode)?;
    Some(GitBlob { mode, digest: digest.contains(|digit| digit != '0').then(|| digest.into()) })
}

/// `own` is of the tree's own repository. A submodule's base is the commit that the base above names for it.
pub fn find(
    root: &Path,
    own: IndexComparison,
    scanner: &TreeScanner,
    scanned: &ScannedFiles,
) -> Result<BTreeMap<PathBuf, FileVersions>> {
    let mut comparisons = BTreeMap::from([(Path::new(""), own)]);
    for folder in scanner.repositories().skip(1) {
        let (above, git) = (scanner.repository_of(folder), Git { root: root.join(folder) });
        let name = format!("{}:{}", comparisons[above].commit, folder.strip_prefix(above)?.display());
        let named = Git { root: root.join(above) }
            .resolve(&name)
            .filter(|named| git.resolve(&format!("{named}^{{commit}}")).is_some());
        comparisons.insert(folder, IndexComparison::of(&git, &named.unwrap_or_else(|| git.head()))?);
    }
    for (path, file) in scanned.files.iter().filter(|(path, _)| !scanner.expects(path)) {
        let folder = scanner.repository_of(path);
        let is_work = !is_litter(&path.to_string_lossy()) && file.len() <= LARGEST_COMPARED;
        if let Some(comparison) = comparisons.get_mut(folder).filter(|_| is_work) {
            comparison.suspects.entry(path.strip_prefix(folder)?.into()).or_default();
        }
    }

    let present: HashSet<&OsStr> = scanned.files.iter().map(|(path, _)| path.as_os_str()).collect();
    let mut differences = BTreeMap::new();
    for (folder, comparison) in comparisons {
        let is_present = |path: &Path| present.contains(folder.join(path).as_os_str());
        let found = compare(&Git { root: root.join(folder) }, comparison, &is_present)?;
        differences.extend(found.into_iter().map(|(path, versions)| (folder.join(path), versions)));
    }
    Ok(differences)
}

fn compare(
    git: &Git,
    IndexComparison { mut suspects, unwatched_tests, is_disk_the_work, .. }: IndexComparison,
    is_present: &dyn Fn(&Path) -> bool,
) -> Result<BTreeMap<PathBuf, FileVersions>> {
    suspects.retain(|path, _| is_content(path));
    let checkout = CheckoutReader::new(git, suspects.keys())?;
    let may_be_touched = |(path, [old, _]): &(&PathBuf, &[Option<GitBlob>; 2])| {
        is_disk_the_work
            && old.is_some()
            && is_present(path)
            && !checkout.is_in_lfs(path)
            && !git.root.join(path).is_symlink()
    };
    let digests = digests_on_disk(git, suspects.iter().filter(may_be_touched).map(|(path, _)| path).collect())?;
    suspects.retain(|path, [old, new]| {
        let now = new.as_ref().map(|new| GitBlob { mode: new.mode, digest: digests.get(path).cloned() });
        !is_disk_the_work || old.is_none() || now != *old
    });

    let wanted = suspects.values().flatten().flatten().filter_map(|blob| blob.digest.as_deref());
    let mut blobs = HashMap::new();
    git.blobs(&wanted.collect::<Vec<_>>(), |digest, bytes| _ = blobs.insert(digest.to_owned(), bytes.to_vec()))?;
    let mut differences = BTreeMap::new();
    for (path, [old, new]) in &suspects {
        let on_disk = is_present(path).then(|| read(&git.root, path)).transpose()?;
        let checked_out = |blob: &GitBlob| {
            let stored = blob.digest.as_ref().and_then(|digest| blobs.get_key_value(digest));
            let bytes = stored.and_then(|(digest, bytes)| checkout.content(path, digest, bytes, on_disk.as_ref()));
            let bytes = bytes.with_context(|| format!("git lacks the old {}", path.display()))?;
            anyhow::Ok(FileContent { mode: blob.mode, bytes })
        };
        let mut before = old.as_ref().map(checked_out).transpose()?;
        // What is outside a sparse checkout is as the index has it.
        let after = if on_disk.is_some() && is_disk_the_work {
            on_disk.clone()
        } else {
            new.as_ref().map(checked_out).transpose()?
        };
        let is_same_mode_to_git = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.mode == new.mode);
        if let (Some(before), Some(after), true) = (&mut before, &after, is_same_mode_to_git) {
            before.mode = after.mode;
        }
        if before != after || !is_disk_the_work {
            differences.insert(path.clone(), FileVersions { before, after });
        }
    }
    // An edit to such a test would never ship, so every trial has the test that would.
    for path in unwatched_tests.into_iter().filter(|path| is_present(path)) {
        let bytes = git.run(&["cat-file", "--filters", &format!(":./{}", path.display())], &[])?;
        let shipped = Some(FileContent { bytes, ..read(&git.root, &path)? });
        differences.entry(path).or_insert(FileVersions { before: shipped.clone(), after: None }).after =
            shipped.clone();
    }
    Ok(differences)
}

/// What git would call each file if it were added now.
fn digests_on_disk(git: &Git, paths: Vec<&PathBuf>) -> Result<HashMap<PathBuf, String>> {
    let quoted = |path: &&PathBuf| {
        let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        format!("\"{escaped}\"\n")
    };
    let listed = git.run(&["hash-object", "--stdin-paths"], paths.iter().map(quoted).collect::<String>().as_bytes())?;
    Ok(paths.into_iter().cloned().zip(String::from_utf8(listed)?.lines().map(Into::into)).collect())
}

fn read(root: &Path, path: &Path) -> Result<FileContent> {
    let (absolute, failure) = (root.join(path), || format!("can't read {}", path.display()));
    let file = absolute.symlink_metadata().with_context(failure)?;
    if file.is_symlink() {
        return Ok(FileContent { mode: FileMode::Link, bytes: absolute.read_link()?.into_os_string().into_vec() });
    }
    ensure!(
        file.len() <= LARGEST_COMPARED,
        "{} has changed, and is over {} MB",
        path.display(),
        LARGEST_COMPARED >> 20
    );
    let mode = FileMode::from_bits(file.permissions().mode());
    Ok(FileContent { mode, bytes: fs::read(&absolute).with_context(failure)? })
}

#[derive(Clone, Copy, PartialEq)]
enum GitConversion {
    LineEndings,
    Filter,
    Lfs,
}

/// Turns what git stores into what a checkout would write.
struct CheckoutReader<'a> {
    git: &'a Git,
    conversions: HashMap<PathBuf, GitConversion>,
}

impl<'a> CheckoutReader<'a> {
    fn new<'p>(git: &'a Git, paths: impl Iterator<Item = &'p PathBuf>) -> Result<Self> {
        let input: Vec<u8> = paths.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let question = ["check-attr", "-z", "--stdin", "text", "eol", "ident", "working-tree-encoding", "filter"];
        let (listed, mut conversions) = (git.run(&question, &input)?, HashMap::new());
        let autocrlf = git.run(&["config", "core.autocrlf"], &[]).is_ok_and(|value| !value.starts_with(b"false"));
        for &[path, attribute, value] in listed.split(|byte| *byte == 0).collect::<Vec<_>>().as_chunks().0 {
            let conversion = match (attribute, value) {
                (b"text", b"unspecified") if autocrlf => GitConversion::LineEndings,
                (_, b"unspecified" | b"unset") => continue,
                (b"text" | b"eol", _) => GitConversion::LineEndings,
                (b"filter", b"lfs") => GitConversion::Lfs,
                _ => GitConversion::Filter,
            };
            // The attributes were asked for with the strongest last.
            conversions.insert(OsStr::from_bytes(path).into(), conversion);
        }
        Ok(Self { git, conversions })
    }

    fn is_in_lfs(&self, path: &Path) -> bool {
        self.conversions.get(path) == Some(&GitConversion::Lfs)
    }

    /// `None` if it can't be had.
    fn content(&self, path: &Path, digest: &str, stored: &[u8], on_disk: Option<&FileContent>) -> Option<Vec<u8>> {
        let has_crlf = |bytes: &[u8]| !bytes.contains(&0) && memchr::memmem::find(bytes, b"\r\n").is_some();
        match self.conversions.get(path) {
            _ if on_disk.is_some_and(|file| file.bytes == stored) => Some(stored.into()),
            Some(GitConversion::Lfs) => self.lfs_object(stored),
            Some(GitConversion::Filter) => {
                self.git.run(&["cat-file", "--filters", &format!("--path={}", path.display()), digest], &[]).ok()
            }
            Some(GitConversion::LineEndings)
                if on_disk.is_some_and(|file| has_crlf(&file.bytes)) && !has_crlf(stored) =>
            {
                Some(stored.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]))
            }
            Some(GitConversion::LineEndings) | None => Some(stored.into()),
        }
    }

    /// Read from its store, since git-lfs itself would download and write to the repository.
    fn lfs_object(&self, pointer: &[u8]) -> Option<Vec<u8>> {
        let named = str::from_utf8(pointer)
            .ok()
            .and_then(|text| text.lines().find_map(|line| line.strip_prefix("oid sha256:")));
        let Some(name) = named.filter(|name| name.len() == 64 && name.bytes().all(|digit| digit.is_ascii_hexdigit()))
        else {
            return Some(pointer.into());
        };
        let store = self.git.run(&["config", "lfs.storage"], &[]).unwrap_or_else(|_| b"lfs".into());
        let store = shared_folder(self.git).ok()?.join(OsStr::from_bytes(store.trim_ascii_end()));
        fs::read(store.join("objects").join(&name[..2]).join(&name[2..4]).join(name)).ok()
    }
}
