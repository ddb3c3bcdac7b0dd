//! The private folder that holds one launch's sockets, its plugin and its own copy of crew.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files::entries;

const PREFIX: &str = "crew-run-";
/// A socket's whole path must fit in about a hundred bytes.
const LONGEST_BASE: usize = 70;

/// Removed when dropped. If crew is killed first, the next launch removes it.
#[derive(Debug)]
pub struct Folder {
    folder: TempDir,
    _lock: File,
}

impl Folder {
    pub fn create() -> Result<Self> {
        // The runtime folder comes last, because systemd removes it at logout and a run can outlive that.
        let bases =
            [Some(std::env::temp_dir()), Some("/tmp".into()), std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from)];
        let mut usable =
            bases.into_iter().flatten().filter(|base| base.is_absolute() && base.as_os_str().len() <= LONGEST_BASE);
        usable
            .find_map(|base| Self::create_in(&base).ok())
            .context("can't make a temporary folder; set TMPDIR to a writable one")
    }

    fn create_in(base: &Path) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(base)?;
        // Locked before it has its name, so that no other launch can take it for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join("lock"))?;
        fs::create_dir(folder.path().join("bin"))?;
        let base = base.to_owned();
        std::thread::spawn(move || remove_abandoned(&base));
        Ok(Self { folder, _lock: lock })
    }

    /// For hooks and the bridge.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// For terminals and scripts.
    pub fn control(&self) -> PathBuf {
        self.folder.path().join("control")
    }

    pub fn plugin(&self) -> PathBuf {
        self.folder.path().join("plugin")
    }

    /// Goes first on the agents' PATH.
    pub fn bin(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    pub fn program(&self) -> PathBuf {
        self.bin().join("crew")
    }

    /// A link to the SSH agent of whichever terminal was attached last.
    pub fn ssh_agent(&self) -> PathBuf {
        self.folder.path().join("ssh-agent")
    }

    /// For what must not outlive the launch.
    pub fn scratch(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }

    pub fn point_ssh_agent_at(&self, socket: &Path) -> io::Result<()> {
        let link = self.ssh_agent().with_extension("new");
        symlink(socket, &link)?;
        fs::rename(link, self.ssh_agent())
    }

    /// Keeps `program` as it is now, whatever replaces it on disk.
    pub fn keep_program(&self, program: &Path) {
        if fs::hard_link(program, self.program()).is_err() {
            // It is on another file system. Until the copy is whole, hooks run the original.
            let (program, kept) = (program.to_owned(), self.program());
            let unfinished = kept.with_extension("new");
            std::thread::spawn(move || fs::copy(program, &unfinished).and_then(|_| fs::rename(unfinished, kept)));
        }
    }
}

/// Opens a socket that only the user can connect to.
pub fn listen(path: &Path) -> Result<UnixListener> {
    let listener = UnixListener::bind(path).with_context(|| format!("can't open the socket {}", path.display()))?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn remove_abandoned(base: &Path) {
    for folder in entries(base) {
        let is_ours = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
            && folder
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::getuid().as_raw());
        if is_ours && File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
