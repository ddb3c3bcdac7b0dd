//! `crew feedback`: what a pull request's CI and reviewers have said, as a goal for the team. It asks the user's `gh`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::output::{print, sections};
use crate::base::text::{clip, mask_secrets, one_line};

const FIELDS: &str = "number,title,url,state,headRefName,statusCheckRollup,reviews,comments";
const LAST_LINES_OF_A_LOG: usize = 60;
/// In bytes.
const LONGEST_QUOTED: usize = 6_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    number: u64,
    title: String,
    url: String,
    state: String,
    head_ref_name: String,
    status_check_rollup: Option<Vec<CiCheck>>,
    reviews: Vec<ReviewerRemark>,
    comments: Vec<ReviewerRemark>,
}

/// A check run, or a commit status, which has other names for the same things.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CiCheck {
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
}

/// A review, a comment, or a comment on a line.
#[derive(Deserialize)]
struct ReviewerRemark {
    /// An account that was deleted has none.
    #[serde(alias = "user")]
    author: Option<GitHubAccount>,
    body: String,
    state: Option<String>,
    path: Option<String>,
    line: Option<u64>,
}

#[derive(Deserialize)]
struct GitHubAccount {
    login: String,
}

pub fn run(number: Option<u64>) -> Result<u8> {
    let number = number.map(|number| number.to_string());
    let view: Vec<&str> = ["pr", "view"].into_iter().chain(number.as_deref()).chain(["--json", FIELDS]).collect();
    let pull: PullRequest = serde_json::from_str(&gh(&view)?).context("can't read what `gh pr view` printed")?;
    ensure!(pull.state == "OPEN", "pull request {} is {}", pull.number, pull.state.to_lowercase());
    // Each page is a list of its own.
    let pages = gh(&["api", "--paginate", &format!("repos/{{owner}}/{{repo}}/pulls/{}/comments", pull.number)])?;
    let on_lines: Result<Vec<Vec<ReviewerRemark>>, _> =
        serde_json::Deserializer::from_str(&pages).into_iter().collect();
    let on_lines = on_lines.context("can't read what `gh api` printed")?;

    let checks = pull.status_check_rollup.iter().flatten();
    let remarks = pull.reviews.iter().chain(on_lines.iter().flatten()).chain(&pull.comments);
    let mut points: Vec<String> = checks.clone().filter(|check| check.has_failed()).map(CiCheck::in_words).collect();
    points.extend(remarks.filter(|remark| !remark.body.trim().is_empty()).map(ReviewerRemark::in_words));

    let branch = shlex::try_quote(&pull.head_ref_name)?;
    let mut opening = format!("# Pull request {}: {}\n{}\n\n", pull.number, one_line(&pull.title), pull.url);
    opening += &if points.is_empty() {
        "No check has failed, and nobody has commented.".into()
    } else {
        format!("Its branch is {branch}. Mend what follows there, and end with `crew ship --branch {branch}`.")
    };
    let running: Vec<String> = checks.filter(|check| check.is_running()).map(|check| one_line(&check.name)).collect();
    if !running.is_empty() {
        opening += &format!("\nStill running: {}.", running.join(", "));
    }
    print(&mask_secrets(&sections([opening, points.join("\n\n")]))).map(|()| 0)
}

impl CiCheck {
    fn has_failed(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE"))
    }

    fn is_running(&self) -> bool {
        matches!(self.conclusion.as_deref(), None | Some("" | "PENDING" | "EXPECTED"))
    }

    fn in_words(&self) -> String {
        let url = self.details_url.as_deref().unwrap_or_default();
        let job =
            url.split_once("/actions/runs/").and_then(|(_, rest)| rest.rsplit_once("/job/")?.1.parse::<u64>().ok());
        let log = match job.map(|job| gh(&["run", "view", "--job", &job.to_string(), "--log-failed"])) {
            Some(Ok(log)) => {
                // Each line begins with its job and its step.
                let lines: Vec<&str> = log.lines().map(|line| line.splitn(3, '\t').last().unwrap_or(line)).collect();
                quoted(&lines[lines.len().saturating_sub(LAST_LINES_OF_A_LOG)..].join("\n"))
            }
            Some(Err(error)) => format!("Its log can't be had: {}", one_line(&format!("{error:#}"))),
            None => "It is not a job of GitHub Actions, so its log is only at that address.".into(),
        };
        format!("## The check {} failed\n{}\n{log}", one_line(&self.name), one_line(url))
    }
}

impl ReviewerRemark {
    fn in_words(&self) -> String {
        let about = match (&self.path, self.line, self.state.as_deref()) {
            (Some(path), Some(line), _) => format!("comments on {path}:{line}"),
            (Some(path), None, _) => format!("commented on {path}, which has changed there since"),
            (None, _, Some("CHANGES_REQUESTED")) => "requests changes".into(),
            (None, _, Some("APPROVED")) => "approves".into(),
            (None, ..) => "comments".into(),
        };
        let author = self.author.as_ref().map_or("Someone", |author| &author.login);
        format!("## {}\n{}", one_line(&format!("{author} {about}")), quoted(self.body.trim()))
    }
}

fn quoted(text: &str) -> String {
    clip(text, LONGEST_QUOTED).lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

fn gh(arguments: &[&str]) -> Result<String> {
    let output = Command::new("gh").args(arguments).output().context("can't run `gh`, the GitHub CLI")?;
    ensure!(
        output.status.success(),
        "`gh {}` failed: {}",
        arguments[..2].join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
