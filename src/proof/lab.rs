//! Runs the check on one arrangement of the copy, and gathers all that is known of its tests.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};

use super::copy::{ProjectCopy, Replacements, job_variables};
use super::reporting::{Reporters, TestSelection};
use super::runner::{CheckToRun, Ran};
use super::{Bench, ProofJob};
use crate::base::files::{files_below, read_text};
use crate::formats::results::{self, TestResults};
use crate::model::Ending;

/// In bytes.
const OUTPUT_KEPT: usize = 4 * 1024;
const LARGEST_REPORT: usize = 64 << 20;

pub struct Lab<'a> {
    pub job: &'a ProofJob,
    pub bench: &'a Bench,
    pub copy: ProjectCopy,
    reporters: Reporters,
    reports: Vec<ReportPattern>,
}

/// How one run of the check went.
#[derive(Debug, Clone)]
pub struct CheckResult {
    /// A failure if any test failed, whatever the exit status.
    pub ending: Ending,
    pub tests: TestResults,
    /// The end of it.
    pub output: String,
    pub took: Duration,
    pub left_processes: bool,
    /// Whether it wrote any of the JUnit XML files that the user has named.
    pub has_reports: bool,
}

/// JUnit XML files that the user has named, below the root.
struct ReportPattern {
    /// The part before the first wildcard.
    start: PathBuf,
    matcher: GlobMatcher,
}

impl<'a> Lab<'a> {
    pub fn new(job: &'a ProofJob, bench: &'a Bench, copy: ProjectCopy) -> Result<Self> {
        let reporters = Reporters::install(&copy.scratch().join("reporting"), &job_variables(job));
        let reporters = reporters.context("can't set up the runners' reports")?;
        let reports = job.settings.results.iter().map(|glob| ReportPattern::new(job, glob)).collect::<Result<_>>()?;
        Ok(Self { job, bench, copy, reporters, reports })
    }

    pub fn is_report(&self, path: &Path) -> bool {
        self.reports.iter().any(|pattern| pattern.matches(path))
    }

    pub fn run(&mut self, files: &Replacements, selection: &TestSelection, timeout: Duration) -> Result<CheckResult> {
        self.reporters.prepare(selection).context("can't set up the runners' reports")?;
        // A report from an earlier run is no result of this one.
        let mut files = files.clone();
        if !self.reports.is_empty() {
            files.extend(self.copy.paths().filter(|path| self.is_report(path)).map(|path| (path.into(), None)));
            for path in
                self.written_reports().iter().filter(|path| path.components().any(|part| part.as_os_str() == "target"))
            {
                std::fs::remove_file(self.copy.tree().join(path)).context("can't remove an old report")?;
            }
        }
        // With reports of its own, a runner's reporters are left as the user has set them.
        let is_wanted = |(name, _): &&(String, _)| self.reports.is_empty() || name == "PATH";
        let variables = self.reporters.variables.iter().filter(is_wanted).cloned().collect();
        let check = CheckToRun { command: self.job.command.clone(), variables, timeout };
        let Ran { mut ending, output, left_processes, took } = self.copy.run(&files, &check, self.bench)?;

        let roots = [self.copy.tree(), &self.job.git.root].map(|root| format!("{}/", root.display()));
        let tidy = |text: &str| text.replace(&roots[0], "").replace(&roots[1], "");
        let output = tidy(&output);
        let mut tests = TestResults::default();
        if matches!(ending, Ending::Passed | Ending::Failed(_)) {
            tests = results::read(&output);
            tests.absorb(self.reporters.collect(tidy)?);
            self.read_reports(&mut tests)?;
        }
        let has_failed = tests.was_cut_short || tests.counts().is_some_and(|counts| counts.failed > 0);
        if ending == Ending::Passed && has_failed {
            ending = Ending::Failed(0);
        }
        let output = output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_KEPT))..].trim().into();
        Ok(CheckResult { ending, tests, output, took, left_processes, has_reports: !self.written_reports().is_empty() })
    }

    /// Those that are in the copy now, below its root.
    fn written_reports(&self) -> Vec<PathBuf> {
        let tree = self.copy.tree();
        let candidates = |pattern: &ReportPattern| {
            let start = tree.join(&pattern.start);
            if start.is_file() { vec![start] } else { files_below(&start) }
        };
        let inside = |path: PathBuf| Some(path.strip_prefix(tree).ok()?.to_owned());
        let mut found: Vec<PathBuf> = self.reports.iter().flat_map(candidates).filter_map(inside).collect();
        found.retain(|path| self.is_report(path));
        found.sort();
        found.dedup();
        found
    }

    fn read_reports(&self, tests: &mut TestResults) -> Result<()> {
        let mut reported = TestResults::default();
        for path in self.written_reports() {
            let failure = || format!("the report {} can't be read", path.display());
            let (text, _) = read_text(&self.copy.tree().join(&path), LARGEST_REPORT).with_context(failure)?;
            reported.add_junit(&text).with_context(failure)?;
        }
        // The output names the same tests, in another way.
        if !reported.tests.is_empty() {
            tests.tests.clear();
        }
        tests.absorb(reported);
        Ok(())
    }
}

impl ReportPattern {
    fn new(job: &ProofJob, glob: &str) -> Result<Self> {
        let named = job.folder.join(glob);
        let whole: PathBuf =
            named.strip_prefix(&job.git.root).unwrap_or(&named).iter().filter(|part| *part != ".").collect();
        let is_inside = whole.is_relative() && whole.iter().all(|part| part != "..");
        anyhow::ensure!(is_inside, "the results {glob} must be written below the folder that the check runs in");
        let start = whole.iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{'])).collect();
        let pattern = GlobBuilder::new(&whole.to_string_lossy()).literal_separator(true).build();
        let matcher = pattern.with_context(|| format!("the pattern {glob} can't be read"))?.compile_matcher();
        Ok(Self { start, matcher })
    }

    /// A folder stands for the XML files in it.
    fn matches(&self, path: &Path) -> bool {
        let is_in_folder = path.ancestors().skip(1).any(|folder| self.matcher.is_match(folder));
        self.matcher.is_match(path) || (is_in_folder && path.extension().is_some_and(|ending| ending == "xml"))
    }
}
