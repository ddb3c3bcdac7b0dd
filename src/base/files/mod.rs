//! Following files as they change, without polling.

mod tail;
mod watch;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
pub use tail::{LONGEST_LINE, Tail, TailedLine};
pub use watch::{Depth, Remote, Wakeup, Watch};

/// Whatever is deleting a folder is given this long to finish, or it would fail on one that fills again.
pub const DELETING_ENDS_WITHIN: Duration = Duration::from_millis(40);

/// Writes a private file, so that a reader finds either the old one or all of the new.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(bytes)?;
    Ok(file.persist(path)?)
}

/// A small file's text and when it was written. A file over `limit` bytes is refused unread.
pub fn read_text(path: &Path, limit: usize) -> io::Result<(String, DateTime<Utc>)> {
    // Opening a pipe would wait for ever.
    let size = Some(fs::metadata(path)?)
        .filter(fs::Metadata::is_file)
        .ok_or_else(|| io::Error::other("it is not a file"))?
        .len();
    if size > limit as u64 {
        let reason = format!("it is {:.1} MB, and the limit is {} MB", size as f64 / 1_048_576.0, limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    (&file).take(limit as u64).read_to_end(&mut bytes)?;
    Ok((encoding_rs::UTF_8.decode(&bytes).0.into_owned(), written_at(&file.metadata()?)))
}

/// Makes a folder, and any above it, that only the user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes such a folder again after it was deleted. Someone else may have taken its name meanwhile.
pub fn reclaim_private_folder(path: &Path) -> io::Result<()> {
    create_private_folder(path)?;
    if !is_own_folder(path) {
        return Err(io::Error::other(format!("{} is not the user's own folder", path.display())));
    }
    Ok(())
}

/// Removes a folder if it is there, even one with read-only folders in it, as Go's module cache has.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

fn unlock(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    entries(folder).iter().filter(|path| is_real_folder(path)).try_for_each(|inner| unlock(inner))
}

pub fn is_own_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::getuid().as_raw())
}

/// A file can be given any modification time, but not one that its change time bears out.
pub fn written_at(file: &fs::Metadata) -> DateTime<Utc> {
    let time = |seconds, nanoseconds| DateTime::from_timestamp(seconds, nanoseconds as u32).unwrap_or_default();
    time(file.mtime(), file.mtime_nsec()).min(time(file.ctime(), file.ctime_nsec()))
}

/// When a file was last written.
pub fn written(path: &Path) -> Option<DateTime<Utc>> {
    Some(written_at(&path.metadata().ok()?))
}

/// Everything in a folder, in order. A folder that can't be read is empty.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// Every file below a folder, in order, without following links to folders.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let descend = |path: PathBuf| if is_real_folder(&path) { files_below(&path) } else { vec![path] };
    entries(folder).into_iter().flat_map(descend).collect()
}

/// The size of every file below a folder, without following links.
pub fn bytes_below(folder: &Path) -> u64 {
    files_below(folder).iter().filter_map(|file| file.symlink_metadata().ok()).map(|file| file.len()).sum()
}

/// Where a path leads, through links and `..`, even if its end doesn't exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        if let Ok(target) = real.read_link() {
            real = real.canonicalize().unwrap_or_else(|_| real.with_file_name("").join(target));
        }
    }
    real
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
