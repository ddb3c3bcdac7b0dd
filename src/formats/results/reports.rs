//! The files that runners write: JUnit XML, the JSON of Jest and Vitest, and the records of crew's own reporters.

use std::collections::HashSet;

use serde::Deserialize;

use super::{TestId, TestResult, TestResults, TestState};

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("it is not XML: {0}")]
    Xml(#[from] roxmltree::Error),
    #[error("it is not JUnit XML, since it begins with <{0}>")]
    NotJunit(String),
    #[error("it is not a runner's JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// One line of what crew's reporters for Python and mocha write.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ReporterLine {
    run: String,
    suite: String,
    name: String,
    case: String,
    result: String,
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

impl TestResults {
    /// Takes in what another reader found in the same run. A failure that both name is one failure.
    pub fn absorb(&mut self, other: Self) {
        let named: HashSet<&TestId> = other.tests.iter().map(|test| &test.id).collect();
        self.tests.retain(|test| !named.contains(&test.id));
        self.tests.extend(other.tests);
        self.was_cut_short |= other.was_cut_short;
    }

    pub fn add_records(&mut self, text: &str) -> Result<(), ReportError> {
        let mut unended = 0;
        for line in text.lines() {
            let ReporterLine { run, suite, name, case, result, message } = serde_json::from_str(line)?;
            let state = match (run.as_str(), result.as_str()) {
                ("began" | "ended", _) => {
                    unended += if run == "began" { 1 } else { -1 };
                    continue;
                }
                (_, "passed") => TestState::Passed,
                (_, "skipped") => TestState::Skipped,
                (_, "unloaded") => TestState::Unloaded,
                _ => TestState::failed_with(&message),
            };
            // pytest tells of a test again if its teardown or a subtest fails.
            let id = TestId { suite, name, case };
            match self.tests.last_mut().filter(|last| last.id == id) {
                Some(last) if state.is_failure() => last.state = state,
                Some(last) if last.state.is_failure() => {}
                _ => self.tests.push(TestResult { id, state }),
            }
        }
        self.was_cut_short |= unended > 0;
        Ok(())
    }

    /// An empty report is one that was begun and never written.
    pub fn add_jest(&mut self, text: &str) -> Result<(), ReportError> {
        if text.is_empty() {
            self.was_cut_short = true;
            return Ok(());
        }
        for file in serde_json::from_str::<JestReport>(text)?.test_results {
            if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
                self.add("", &file.name, "", TestState::Unloaded);
            }
            for JestTest { ancestor_titles, title, status, failure_messages } in file.assertion_results {
                let state = match status.as_str() {
                    "passed" => TestState::Passed,
                    "failed" => TestState::failed_with(&failure_messages.unwrap_or_default().concat()),
                    _ => TestState::Skipped,
                };
                self.add(format!("{} {}", file.name, ancestor_titles.join(" ")).trim_end(), &title, "", state);
            }
        }
        Ok(())
    }

    pub fn add_junit(&mut self, text: &str) -> Result<(), ReportError> {
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(text.trim_start_matches('\u{feff}').trim(), options)?;
        let root = document.root_element().tag_name().name();
        if !matches!(root, "testsuites" | "testsuite") {
            return Err(ReportError::NotJunit(root.into()));
        }
        for test in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let child = |names: &[&str]| test.children().find(|child| names.contains(&child.tag_name().name()));
            let state = if let Some(fault) = child(&["failure", "error"]) {
                let [kind, message] = ["type", "message"].map(|name| fault.attribute(name).unwrap_or_default());
                match message {
                    "collection failure" => TestState::Unloaded,
                    _ => TestState::failed_with(&format!("{kind} {message}")),
                }
            } else if child(&["skipped"]).is_some() || matches!(test.attribute("status"), Some("notrun" | "disabled")) {
                TestState::Skipped
            } else {
                TestState::Passed
            };
            let suite = test.attribute("classname").or(test.parent().and_then(|suite| suite.attribute("name")));
            let name = test.attribute("name").unwrap_or_default();
            let (name, case) = name.split_at(name.find('[').filter(|at| *at > 0).unwrap_or(name.len()));
            self.add(suite.unwrap_or_default(), name, case, state);
        }
        self.summary.get_or_insert_default();
        Ok(())
    }
}
