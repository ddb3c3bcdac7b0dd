//! Finds and reads the files that workflows write: briefs, reports, sprint files and screenshots.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use chrono::{TimeDelta, Utc};
use globset::{Glob, GlobBuilder, GlobSet};

use super::picture;
use crate::base::files::{Depth, Watch, entries, files_below, read_text, written_at};
use crate::formats::config::{self, TeamConfig};
use crate::formats::layout::{self, DocumentKind};
use crate::formats::report::MAX_BYTES;
use crate::model::{Event, Fact, Time};

/// Where one project's workflow files can be.
#[derive(Debug, Clone)]
pub struct Documents {
    project: PathBuf,
    sprint_folders: Vec<PathBuf>,
    /// The user's own report files, relative to the project.
    reports: Vec<Glob>,
    report_set: GlobSet,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportGlobError {
    #[error("`{0}` leaves the project; write it relative to the project's folder")]
    LeavesProject(String),
    #[error(transparent)]
    Malformed(#[from] globset::Error),
}

pub fn report_glob(pattern: &str) -> Result<Glob, ReportGlobError> {
    if pattern.starts_with('/') || pattern.split('/').any(|part| part == "..") {
        return Err(ReportGlobError::LeavesProject(pattern.into()));
    }
    Ok(GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build()?)
}

impl Documents {
    pub fn new(project: &Path, reports: Vec<Glob>) -> Self {
        let repository = project.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(project);
        let shared = etcetera::home_dir()
            .ok()
            .zip(repository.file_name())
            .map(|(home, name)| home.join(".agents/squad-artifacts").join(name));
        let chosen =
            std::env::var_os("SQUAD_DIR").filter(|folder| !folder.is_empty()).map(|folder| project.join(folder));
        let sprint_folders = [Some(project.join(".squad")), shared, chosen].into_iter().flatten().collect();
        Self {
            project: project.into(),
            sprint_folders,
            report_set: GlobSet::new(&reports).unwrap_or_default(),
            reports,
        }
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    fn folders(&self) -> Vec<(PathBuf, Depth)> {
        let team = ["", "/tasks", "/qa"].map(|below| (self.project.join(format!(".team{below}")), Depth::Files));
        let sprints = self.sprint_folders.iter().map(|folder| (folder.clone(), Depth::Tree));
        let reports = self.reports.iter().map(|glob| {
            let pattern = Path::new(glob.glob());
            let folders = pattern.parent().unwrap_or(pattern);
            let is_literal = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
            let literal: PathBuf = folders.iter().take_while(is_literal).collect();
            let depth = if literal == folders && !pattern.ends_with("**") { Depth::Files } else { Depth::Tree };
            (self.project.join(literal).components().collect(), depth)
        });
        team.into_iter().chain(sprints).chain(reports).collect()
    }

    /// Whether this is one of the files. A link is followed only if it leads to a place that could be one too.
    pub fn includes(&self, path: &Path) -> bool {
        let is_workflows = match layout::kind(path) {
            Some(
                DocumentKind::Config
                | DocumentKind::Plan
                | DocumentKind::Brief
                | DocumentKind::Board
                | DocumentKind::Active
                | DocumentKind::Screenshot { .. },
            ) => path.starts_with(self.project.join(".team")),
            Some(_) => self.sprint_folders.iter().any(|folder| path.starts_with(folder)),
            None => false,
        };
        let is_report = || path.strip_prefix(&self.project).is_ok_and(|relative| self.report_set.is_match(relative));
        let stays_inside = || {
            let real = path.canonicalize().unwrap_or_else(|_| path.into());
            let mut allowed = self.sprint_folders[1..].iter().chain([&self.project]);
            !real.ends_with("auth.json")
                && allowed.any(|folder| real.starts_with(folder.canonicalize().as_ref().unwrap_or(folder)))
        };
        (is_workflows || is_report()) && stays_inside()
    }

    /// Reports every version of every file until nobody listens. Screenshots are copied into `pictures`.
    pub fn follow(self, pictures: &Path, report: impl Fn(Vec<Event>) -> bool) {
        let (mut watch, _remote) = Watch::<()>::new();
        self.folders().iter().for_each(|(folder, depth)| watch.want(folder, *depth));
        let mut known: HashMap<PathBuf, Option<(Time, u64)>> = HashMap::new();
        loop {
            let mut wakeup = watch.next(true);
            wakeup.paths.extend(known.keys().filter(|_| wakeup.rescan).cloned());
            let mut events: Vec<Event> =
                wakeup.fault.map(|fault| problem(&self.project, Some(fault))).into_iter().collect();
            for path in wakeup.paths.into_iter().filter(|path| self.includes(path)) {
                let version = fs::metadata(&path).ok().map(|file| (written_at(&file), file.len()));
                let before = known.insert(path.clone(), version).flatten();
                match (layout::kind(&path), version) {
                    _ if before == version || path.is_dir() => {}
                    (Some(DocumentKind::Screenshot { task, before }), Some((at, _))) => {
                        events.extend(keep_picture(&path, at, task, before, pictures))
                    }
                    (Some(DocumentKind::Screenshot { .. }), None) => {}
                    _ => events.extend(read(&path)),
                }
            }
            if !events.is_empty() && !report(events) {
                return;
            }
        }
    }

    /// The files that are there now, in an order that makes each sprint, and the team's folder, one request.
    pub fn list(&self) -> Vec<PathBuf> {
        let list = |(folder, depth): (PathBuf, Depth)| {
            if depth == Depth::Tree { files_below(&folder) } else { entries(&folder) }
        };
        let paths: BTreeSet<PathBuf> =
            self.folders().into_iter().flat_map(list).filter(|path| path.is_file() && self.includes(path)).collect();
        let in_sprint = |path: &PathBuf| self.sprint_folders.iter().any(|folder| path.starts_with(folder));
        let (mut sprints, others): (Vec<PathBuf>, Vec<PathBuf>) = paths.into_iter().partition(in_sprint);
        // A sprint's folder begins with its date. Times only part one day's sprints: a checkout makes them all alike.
        sprints.sort_by_cached_key(|path| {
            let folder = path.parent().unwrap_or(path);
            let date: String =
                folder.file_name().unwrap_or_default().to_string_lossy().chars().take("YYYY-MM-DD".len()).collect();
            (date, newest(&entries(folder)), folder.to_owned())
        });
        let ordered = if newest(&others) > newest(&sprints) { [sprints, others] } else { [others, sprints] };
        ordered.concat()
    }
}

fn newest(paths: &[PathBuf]) -> Option<std::time::SystemTime> {
    paths.iter().filter_map(|path| fs::metadata(path).ok()?.modified().ok()).max()
}

/// Reads files that were not seen being written, as if they had been written in this order.
pub fn read_in_order(paths: &[PathBuf]) -> Vec<Event> {
    let facts = paths.iter().flat_map(|path| match layout::kind(path) {
        Some(DocumentKind::Screenshot { task, before }) => {
            let digest = picture::read(path).ok().map(|bytes| crate::base::text::digest(&[&bytes]));
            vec![Fact::Picture { task, before, copy: path.clone(), digest }]
        }
        _ if path.metadata().is_ok_and(|file| file.len() == 0) => {
            vec![Fact::Document { path: path.clone(), text: Some(String::new()) }]
        }
        _ => read(path).into_iter().map(|event| event.fact).collect(),
    });
    facts.zip(0..).map(|(fact, nth)| fact.at(Time::default() + TimeDelta::minutes(nth))).collect()
}

/// The defaults, if the project has no such file.
pub fn read_team_config(project: &Path) -> anyhow::Result<TeamConfig> {
    const PATH: &str = ".team/config.md";
    match read_text(&project.join(PATH), MAX_BYTES) {
        Ok((text, _)) => config::read(&text).context(PATH),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(TeamConfig::default())
        }
        Err(error) => Err(error).context(PATH),
    }
}

/// What a file says now.
pub fn read(path: &Path) -> Vec<Event> {
    let document = |text| Fact::Document { path: path.into(), text };
    match read_text(path, MAX_BYTES) {
        // A file is empty for a moment whenever it is rewritten.
        Ok((text, _)) if text.is_empty() && layout::kind(path) != Some(DocumentKind::Active) => Vec::new(),
        Ok((text, at)) => vec![document(Some(text)).at(at), problem(path, None)],
        Err(error) if error.kind() == ErrorKind::NotFound => vec![document(None).at(Utc::now()), problem(path, None)],
        // It stands in for the report, so that an earlier pass is not taken for the latest word.
        Err(error) => vec![
            document(Some(format!("crew did not read this file: {error}"))).at(Utc::now()),
            problem(path, Some(format!("not read: {error}"))),
        ],
    }
}

fn keep_picture(path: &Path, at: Time, task: String, before: bool, pictures: &Path) -> Vec<Event> {
    let copy = pictures.join(format!("{}-{}", at.timestamp_micros(), path.file_name().unwrap_or_default().display()));
    match picture::keep(path, &copy) {
        Ok(digest) => vec![Fact::Picture { task, before, copy, digest: Some(digest) }.at(at), problem(path, None)],
        Err(error) => vec![problem(path, Some(format!("{error:#}")))],
    }
}

fn problem(path: &Path, text: Option<String>) -> Event {
    Fact::Problem { about: path.display().to_string(), text }.at(Utc::now())
}
