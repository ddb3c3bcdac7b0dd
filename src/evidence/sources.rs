//! The raw material of evidence, parsed once as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Picture;
use super::goal_walk::is_another_task;
use crate::formats::brief::{self, Brief};
use crate::formats::config::{self, TeamConfig};
use crate::formats::consensus::{self, Consensus};
use crate::formats::front_matter::LineError;
use crate::formats::layout::{self, DocumentKind};
use crate::formats::report::{self, Claim};
use crate::formats::review::{self, Review};
use crate::formats::{board, sprint};
use crate::model::Latest;
use crate::model::{AgentId, Event, Fact, ProofOutcome, ProofRun, Time};

/// Of a file with more versions than this, the oldest that a later one supersedes are forgotten.
const VERSIONS_KEPT: usize = 16;

/// What one version of a workflow file says.
#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Config(Box<Result<TeamConfig, LineError>>),
    Active,
    Learnings(Vec<String>),
    Plan(Arc<str>),
    Brief(Arc<Brief>),
    Board(Vec<board::BoardRow>),
    /// A report outside any sprint.
    Report(Vec<Arc<Claim>>),
    Sprint(SprintPart),
    /// It was deleted, or it belongs to another tool that uses the same folder.
    Nothing,
}

impl Content {
    /// Whether the next version leaves nothing of it that bears on which requests and verdicts there are.
    fn is_superseded_by(&self, next: &Self) -> bool {
        let outcomes = |claims: &[Arc<Claim>]| -> Vec<_> {
            claims.iter().map(|claim| (claim.subject.clone(), claim.outcome)).collect()
        };
        match (self, next) {
            (Self::Brief(old), Self::Brief(new)) => !is_another_task(old, new),
            (Self::Report(old), Self::Report(new))
            | (Self::Sprint(SprintPart::Qa(old)), Self::Sprint(SprintPart::Qa(new))) => {
                old.is_empty() || outcomes(old) == outcomes(new)
            }
            (Self::Sprint(SprintPart::Consensus(old)), Self::Sprint(SprintPart::Consensus(new))) => {
                (old.outcome, old.rounds.len()) == (new.outcome, new.rounds.len())
            }
            (Self::Brief(_) | Self::Report(_) | Self::Sprint(SprintPart::Qa(_) | SprintPart::Consensus(_)), _) => false,
            _ => true,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum SprintPart {
    Thoughts,
    State(Arc<sprint::SprintState>),
    Plan(Arc<sprint::SprintPlan>),
    Review(String, Arc<Review>),
    Qa(Vec<Arc<Claim>>),
    Consensus(Arc<Consensus>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct DocumentVersion {
    pub text: Option<Arc<str>>,
    pub content: Content,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct VerdictSources {
    pub(super) reports: BTreeMap<(Time, AgentId, Arc<str>), Vec<Arc<Claim>>>,
    pub(super) documents: BTreeMap<PathBuf, BTreeMap<Time, DocumentVersion>>,
    pub(super) pictures: BTreeSet<Picture>,
    /// Auto mode's objections to agents' reports.
    pub(super) flags: BTreeSet<(Time, AgentId, String)>,
    /// By subject, and when each began.
    pub(super) proofs: BTreeMap<(String, Time), Arc<ProofRun>>,
    /// The changed files that the latest commit has taken, and those that it has left out.
    pub(super) commit: Latest<(Vec<PathBuf>, Vec<PathBuf>)>,
    pub(super) plain_check: Latest<Option<String>>,
    /// When the latest report, workflow file or proof came.
    pub(super) latest: Time,
}

impl VerdictSources {
    pub fn takes(fact: &Fact) -> bool {
        matches!(
            fact,
            Fact::Reported { .. }
                | Fact::Filed { .. }
                | Fact::ReportFlagged { .. }
                | Fact::Document { .. }
                | Fact::Picture { .. }
                | Fact::Proof(_)
                | Fact::Committed { .. }
                | Fact::PlainCheck { .. }
        )
    }

    /// `commands` are the user's that begin a workflow.
    pub fn take(&mut self, &Event { at, ref fact }: &Event, commands: &BTreeMap<Time, String>) {
        if !matches!(fact, Fact::PlainCheck { .. }) {
            self.latest = self.latest.max(at);
        }
        match fact {
            // The lead only ever passes a verdict on: it never checks its team's work itself.
            Fact::Reported { agent, text } if !agent.is_lead() => {
                let key = (at, agent.clone(), text.as_str().into());
                self.reports.entry(key).or_insert_with(|| shared(report::read_reply(text)));
            }
            Fact::Filed { agent, filing } => {
                let claim = filing.claim();
                self.reports.insert((at, agent.clone(), claim.text.as_str().into()), shared(vec![claim]));
            }
            Fact::ReportFlagged { agent, reason } => _ = self.flags.insert((at, agent.clone(), reason.clone())),
            Fact::Document { path, text } => self.document(at, path, text.as_deref(), commands),
            Fact::Picture { task, before, copy, digest } => {
                let (task, copy, digest) = (task.clone(), copy.clone(), digest.clone());
                self.pictures.insert(Picture { at, task, before: *before, copy, digest });
            }
            Fact::Proof(run) => {
                let known = self.proofs.entry((run.subject.clone(), run.began)).or_insert_with(|| run.clone());
                if known.proof.outcome == ProofOutcome::Running {
                    *known = run.clone();
                }
            }
            Fact::Committed { taken, left_out } => self.commit.set(at, (taken.clone(), left_out.clone())),
            Fact::PlainCheck { command } => self.plain_check.set(at, command.clone()),
            _ => {}
        }
    }

    pub fn is_document(&self, path: &Path) -> bool {
        self.documents.contains_key(path)
    }

    fn document(&mut self, at: Time, path: &Path, text: Option<&str>, commands: &BTreeMap<Time, String>) {
        let content = text.and_then(|text| read(path, text)).unwrap_or(Content::Nothing);
        let versions = self.documents.entry(path.into()).or_default();
        // Two writes within one tick of the file clock: the longer is the finished one.
        if versions.get(&at).is_none_or(|known| known.text.as_deref().map(str::len) <= text.map(str::len)) {
            versions.insert(at, DocumentVersion { text: text.map(Arc::from), content });
        }
        if versions.len() > VERSIONS_KEPT {
            // The first stays, since it can begin a request, and so does the last before each command.
            let mut pairs = versions.iter().zip(versions.iter().skip(1)).skip(1);
            let superseded = pairs.find(|((at, version), (next_at, next))| {
                commands.range(**at..**next_at).next().is_none() && version.content.is_superseded_by(&next.content)
            });
            if let Some(at) = superseded.map(|((at, _), _)| *at) {
                versions.remove(&at);
            }
        }
    }

    /// Oldest first.
    pub(super) fn proofs_of(&self, subject: &str, span: std::ops::Range<Time>) -> Vec<&Arc<ProofRun>> {
        let key = |at: Time| (subject.to_owned(), at);
        self.proofs.range(key(span.start)..key(span.end.max(span.start))).map(|(_, run)| run).collect()
    }
}

fn shared(claims: Vec<Claim>) -> Vec<Arc<Claim>> {
    claims.into_iter().map(Arc::new).collect()
}

fn read(path: &Path, text: &str) -> Option<Content> {
    let Some(kind) = layout::kind(path) else { return Some(Content::Report(shared(report::read_file(text)))) };
    Some(match kind {
        DocumentKind::Config => Content::Config(config::read(text).into()),
        DocumentKind::Active => Content::Active,
        DocumentKind::Learnings => Content::Learnings(sprint::read_learnings(text)),
        DocumentKind::Plan => Content::Plan(text.into()),
        DocumentKind::Brief => Content::Brief(brief::read(path, text)?.into()),
        DocumentKind::Board => Content::Board(board::read(text)),
        DocumentKind::SprintThoughts => Content::Sprint(SprintPart::Thoughts),
        DocumentKind::SprintState => Content::Sprint(SprintPart::State(sprint::read_state(text)?.into())),
        DocumentKind::SprintPlan => Content::Sprint(SprintPart::Plan(sprint::read_plan(path, text).into())),
        DocumentKind::Review { reviewer } => Content::Sprint(SprintPart::Review(reviewer, review::read(text)?.into())),
        DocumentKind::QaReport => Content::Sprint(SprintPart::Qa(shared(report::read_file(text)))),
        DocumentKind::Verdict => match consensus::read(text) {
            Some(consensus) => Content::Sprint(SprintPart::Consensus(consensus.into())),
            None => Content::Report(shared(report::read_file(text))),
        },
        DocumentKind::Screenshot { .. } => return None,
    })
}
