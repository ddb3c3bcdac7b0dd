//! Where one launch keeps its sockets, its own copy of crew and its plugin.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::private::PrivateFolder;
use crate::base::log::OrLog;

/// A socket's whole path must fit in about a hundred bytes.
const LONGEST_BASE: usize = 70;

/// Removed when dropped.
#[derive(Debug)]
pub struct Folder {
    folder: PrivateFolder,
    /// Claude Code runs no hook of a plugin whose folder is missing, so that is kept from what cleans out `/tmp`.
    for_plugin: Option<PrivateFolder>,
    /// crew's program as it was at the launch, whatever has become of it on disk.
    program: Option<File>,
}

impl Folder {
    pub fn create(cache: &Path) -> Result<Self> {
        // The runtime folder comes last, because systemd removes it at logout and a run can outlive that.
        let bases =
            [Some(std::env::temp_dir()), Some("/tmp".into()), std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from)];
        let mut usable =
            bases.into_iter().flatten().filter(|base| base.is_absolute() && base.as_os_str().len() <= LONGEST_BASE);
        let folder = usable.find_map(|base| PrivateFolder::create(&base, "crew-run-").ok());
        let folder = folder.context("can't make a temporary folder; set TMPDIR to a writable one")?;
        fs::create_dir(folder.path().join("bin"))?;
        let for_plugin = fs::create_dir_all(cache).ok().and_then(|()| PrivateFolder::create(cache, "plugin-").ok());
        Ok(Self { folder, for_plugin, program: None })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The folders whose entries it is made of.
    pub fn parts(&self) -> impl Iterator<Item = PathBuf> {
        self.private_folders().map(|folder| folder.path().into()).chain([self.bin()])
    }

    fn private_folders(&self) -> impl Iterator<Item = &PrivateFolder> {
        [&self.folder].into_iter().chain(&self.for_plugin)
    }

    pub fn is_whole(&self) -> bool {
        let has_program =
            self.program.is_none() || self.program().exists() || self.program().with_extension("new").exists();
        self.private_folders().all(PrivateFolder::is_whole)
            && has_program
            && self.socket().exists()
            && self.control().exists()
    }

    /// Makes it again, with its program. The sockets and the plugin are their owners' to put back.
    pub fn mend(&mut self) -> Result<()> {
        self.folder.mend()?;
        if let Some(for_plugin) = &mut self.for_plugin {
            for_plugin.mend()?;
        }
        fs::create_dir_all(self.bin())?;
        if let Some(program) = self.program.as_ref().filter(|_| !self.program().exists()) {
            self.copy_program(program)?;
        }
        Ok(())
    }

    pub fn holds(&self) -> PathBuf {
        note_beside(&self.socket())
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
        self.for_plugin.as_ref().unwrap_or(&self.folder).path().join("plugin")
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
        self.for_plugin.as_ref().unwrap_or(&self.folder).path().join("scratch")
    }

    /// The variables for commands in each agent's worktree.
    pub fn worktree_exports(&self) -> PathBuf {
        self.for_plugin.as_ref().unwrap_or(&self.folder).path().join("worktrees")
    }

    /// Keeps `program` as it is now, whatever replaces it on disk.
    pub fn keep_program(&mut self, program: &Path) -> io::Result<()> {
        let opened = File::open(program)?;
        if fs::hard_link(program, self.program()).is_err() {
            self.copy_program(&opened)?;
        }
        self.program = Some(opened);
        Ok(())
    }

    /// Until the copy is whole, hooks run the installed program.
    fn copy_program(&self, program: &File) -> io::Result<()> {
        let (mut program, kept) = (program.try_clone()?, self.program());
        let mut copy =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o700).open(kept.with_extension("new"))?;
        std::thread::spawn(move || {
            let copied = program.rewind().and_then(|()| io::copy(&mut program, &mut copy));
            drop(copy);
            // A draft that failed stays, so that a full disk isn't tried again and again.
            copied.and_then(|_| fs::rename(kept.with_extension("new"), kept)).or_log("copy crew's program")
        });
        Ok(())
    }
}

/// Points a run's [`Folder::ssh_agent`] at `socket`.
pub fn point_ssh_agent(link: &Path, socket: &Path) -> io::Result<()> {
    symlink(socket, link.with_extension("new"))?;
    fs::rename(link.with_extension("new"), link)
}

pub(super) fn note_beside(socket: &Path) -> PathBuf {
    socket.with_file_name("holds")
}
