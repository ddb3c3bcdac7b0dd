//! Has a check's runners give a result for each test, with no change to the check.
//!
//! The files beside this one are put into the copy's scratch folder, and reached through variables. Where one is not
//! reached, the runner behaves as ever, and crew has only what it prints.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::base::files::entries;
use crate::formats::results::TestResults;

/// Each folder leaves the `PATH` once one of its programs has been started.
const WRAPPED: [(&str, &[&str]); 3] =
    [("go", &["go"]), ("cargo", &["cargo"]), ("python", &["python", "python3", "pytest"])];

/// Which tests are to run. A runner that can't choose runs them all.
#[derive(Debug, Clone, Default, Serialize)]
pub struct TestSelection {
    /// All, if there are none.
    pub names: Vec<String>,
    /// The files of those, for the runners that spend their time loading files.
    pub files: Vec<String>,
    /// At the first failure.
    pub stops_early: bool,
}

pub struct Reporters {
    folder: PathBuf,
    pub variables: Vec<(String, OsString)>,
}

impl Reporters {
    /// `own` are the variables that the check would have anyway.
    pub fn install(folder: &Path, own: &BTreeMap<OsString, OsString>) -> io::Result<Self> {
        let own = |name: &str| own.get(&OsString::from(name)).cloned().unwrap_or_default();
        fs::create_dir_all(folder.join("python"))?;
        fs::write(folder.join("python/sitecustomize.py"), include_str!("sitecustomize.py"))?;
        fs::write(folder.join("preload.cjs"), include_str!("preload.cjs"))?;
        let mut wrappers = Vec::new();
        for (name, programs) in WRAPPED {
            let place = folder.join("bin").join(name);
            fs::create_dir_all(&place)?;
            // A script that asks whether a program is installed must get the true answer.
            let is_installed = |program: &&&str| env::split_paths(&own("PATH")).any(|bin| bin.join(program).is_file());
            for program in programs.iter().filter(is_installed) {
                fs::write(place.join(program), include_str!("wrapper.sh"))?;
                fs::set_permissions(place.join(program), Permissions::from_mode(0o755))?;
            }
            wrappers.push(place);
        }
        let before = |added: String, name: &str| OsString::from_iter([added.into(), own(name)]);
        let preload = folder.join("preload.cjs").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        let variables = [
            ("PATH", env::join_paths(wrappers).map_err(io::Error::other)?),
            ("PYTHONPATH", folder.join("python").into()),
            ("PYTEST_ADDOPTS", before("-rfEp ".into(), "PYTEST_ADDOPTS")),
            ("NODE_OPTIONS", before(format!("--require \"{preload}\" "), "NODE_OPTIONS")),
            ("NEXTEST_STATUS_LEVEL", "pass".into()),
            ("CARGO_TERM_QUIET", "false".into()),
            ("CREW_INSIDE_TEST", OsString::new()),
        ];
        Ok(Self { folder: folder.into(), variables: variables.map(|(name, value)| (name.into(), value)).into() })
    }

    /// Before each run.
    pub fn prepare(&self, selection: &TestSelection) -> io::Result<()> {
        let results = self.folder.join("results");
        fs::create_dir_all(&results)?;
        entries(&results).into_iter().try_for_each(fs::remove_file)?;
        fs::write(self.folder.join("selection.json"), serde_json::to_string(selection)?)?;
        // Go's and Rust's tests have the names of functions.
        let is_word = |name: &&String| name.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '_');
        let names: Vec<&str> = selection.names.iter().filter(is_word).map(String::as_str).collect();
        let stops_early = if selection.stops_early { "yes" } else { "" };
        fs::write(self.folder.join("selection.sh"), format!("names='{}' stops_early={stops_early}\n", names.join(" ")))
    }

    /// What the last run recorded. `tidy` is applied to each file's text.
    pub fn collect(&self, tidy: impl Fn(&str) -> String) -> Result<TestResults> {
        let mut results = TestResults::default();
        for path in entries(&self.folder.join("results")) {
            let text = tidy(&String::from_utf8_lossy(&fs::read(&path)?));
            let is_jest = path.extension().is_some_and(|ending| ending == "json");
            let added = if is_jest { results.add_jest(&text) } else { results.add_records(&text) };
            added.context("a runner's report can't be read")?;
        }
        Ok(results)
    }
}
