//! Who owns a file and the folders above it, which its content doesn't tell and an undo must give back.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::base::log::OrLog;
use crate::model::{Access, Surroundings};

pub fn access_of(file: &Metadata) -> Access {
    Access { mode: file.mode() & 0o7777, user: file.uid(), group: file.gid() }
}

/// What is around the file at `path` below a root, where it differs from the root's. `folder` knows each folder.
fn surroundings(path: &Path, file: Option<Access>, folder: impl Fn(&Path) -> Option<Access>) -> Surroundings {
    let Some(root) = folder(Path::new("")) else { return Surroundings::default() };
    let is_unusual = |file: &Access| (file.user, file.group) != (root.user, root.group) || file.mode & 0o020 != 0;
    let mut surroundings = Surroundings { file: file.filter(is_unusual), ..Surroundings::default() };
    for above in path.ancestors().skip(1).filter(|above| *above != "") {
        match folder(above) {
            Some(access) if access != root => surroundings.folders.push((above.into(), access)),
            Some(_) => {}
            None => surroundings.new_folder = Some(above.into()),
        }
    }
    surroundings
}

/// The folders of a tree as they were last seen, by their paths below its root.
#[derive(Default)]
pub struct KnownFolders(BTreeMap<PathBuf, KnownFolder>);

struct KnownFolder {
    access: Access,
    /// It appeared while a call ran.
    is_teams: bool,
}

impl KnownFolders {
    pub fn around(&self, path: &Path, file: Option<Access>) -> Surroundings {
        let mut around = surroundings(path, file, |folder| Some(self.0.get(folder)?.access));
        let teams = path.ancestors().skip(1).take_while(|above| self.0.get(*above).is_none_or(|known| known.is_teams));
        around.new_folder = teams.filter(|above| *above != "").last().map(Into::into);
        around
    }

    /// Takes in a survey of `paths`, in which these folders were `found`.
    pub fn update(&mut self, paths: &[PathBuf], found: BTreeMap<PathBuf, Access>, is_team_at_work: bool) {
        for top in paths {
            let below =
                self.0.range(top.clone()..).map(|(folder, _)| folder).take_while(|folder| folder.starts_with(top));
            for gone in below.filter(|folder| !found.contains_key(*folder)).cloned().collect::<Vec<_>>() {
                self.0.remove(&gone);
            }
        }
        for (folder, access) in found {
            self.0.entry(folder).or_insert(KnownFolder { access, is_teams: is_team_at_work }).access = access;
        }
    }
}

pub fn surroundings_on_disk(root: &Path, path: &Path) -> Surroundings {
    let found = |path: &Path| root.join(path).symlink_metadata().ok();
    let file = found(path).filter(Metadata::is_file);
    surroundings(path, file.as_ref().map(access_of), |above| {
        found(above).filter(Metadata::is_dir).as_ref().map(access_of)
    })
}

/// Makes the folders that are missing above a file, each as it was, or else like the root.
pub fn make_folders(root: &Path, path: &Path, wanted: &Surroundings) -> io::Result<()> {
    fs::create_dir_all(root)?;
    let usual = access_of(&root.metadata()?);
    let missing: Vec<&Path> = path.ancestors().skip(1).take_while(|above| !root.join(above).is_dir()).collect();
    for above in missing.into_iter().rev() {
        let access = wanted.folders.iter().find(|(known, _)| known == above).map_or(usual, |(_, access)| *access);
        fs::create_dir(root.join(above))?;
        let folder = File::open(root.join(above))?;
        // Only root can give a folder away.
        give_to_owner(&folder, access).or_log("give a folder back to its owner");
        folder.set_permissions(Permissions::from_mode(access.mode | 0o700))?;
    }
    Ok(())
}

pub fn give_to_owner(file: &File, access: Access) -> io::Result<()> {
    fchown(file, Some(access.user), Some(access.group))
}
