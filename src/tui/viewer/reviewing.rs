//! The slow work behind the Changes view: diffs, comments and undos.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;

use super::{Fetched, Viewer};
use crate::base::fault::contain;
use crate::base::text::plural;
use crate::evidence::WeighedTeam;
use crate::model::{AgentId, AgentKind, AgentState, Comment, Fact, Reading};
use crate::policy::supervisor::Order;
use crate::run::scene::Scene;
use crate::run::session::Handle;
use crate::worktree::objects::Shelf;
use crate::worktree::review::{CommentBatch, ReviewQuery, Reviewer, Undo, UndoPlan, is_same_to_review, letters};

/// A thread that answers the view's newest query, and passes over those that it has overtaken.
pub(super) struct ReviewThread {
    queries: mpsc::Sender<(WeighedTeam, ReviewQuery)>,
    sent: Arc<AtomicUsize>,
    last: Option<(WeighedTeam, ReviewQuery)>,
}

impl ReviewThread {
    fn start(shelf: Shelf, fetches: UnboundedSender<Fetched>) -> Self {
        let ((queries, asked), sent) = (mpsc::channel::<(WeighedTeam, ReviewQuery)>(), Arc::new(AtomicUsize::new(0)));
        let newest = sent.clone();
        thread::spawn(move || {
            let mut reviewer = Reviewer::default();
            for (number, (team, query)) in (1..).zip(asked) {
                let is_wanted = || newest.load(Ordering::Relaxed) == number;
                let tell = |answer| _ = fetches.send(Fetched::Review(answer));
                if is_wanted()
                    && let Err(fault) = contain(|| reviewer.answer(&team, &shelf, &query, &is_wanted, tell))
                {
                    let _ = fetches.send(Fetched::Notice(fault.to_string()));
                }
            }
        });
        Self { queries, sent, last: None }
    }
}

impl Viewer {
    pub(super) fn ask_for_review(&mut self) {
        let (Some(query), team) = (self.app.review_query(), &self.app.scene.team) else { return };
        let thread =
            self.review.get_or_insert_with(|| ReviewThread::start(self.session.shelf.clone(), self.fetches.clone()));
        if thread.last.as_ref().is_none_or(|(known, asked)| *asked != query || !is_same_to_review(known, team)) {
            thread.last = Some((team.clone(), query.clone()));
            thread.sent.fetch_add(1, Ordering::Relaxed);
            let _ = thread.queries.send((team.clone(), query));
        }
    }

    /// The version that a remark is about is kept, so that it can be compared with later ones.
    pub(super) fn remark(&self, fact: Fact) {
        if let Fact::Commented { comment: Some(Comment { path, version: Some(version), .. }), .. }
        | Fact::Reviewed { path, reading: Some(Reading { version: Some(version), .. }) } = fact.clone()
        {
            let shelf = self.session.shelf.clone();
            thread::spawn(move || shelf.keep(&path, &version));
        }
        self.session.note(fact);
    }

    pub(super) fn send_comments(&self) {
        let session = self.session.clone();
        self.in_background(async move { Some(Fetched::Notice(send_comments(&session).await?)) });
    }

    pub(super) fn plan_undo(&self, undo: Undo) {
        let session = self.session.clone();
        self.in_background(async move { Some(Fetched::Plan(session.plan(undo).await.map(Box::new))) });
    }

    pub(super) fn carry_out(&self, plan: UndoPlan) {
        let (session, done) = (self.session.clone(), format!("Took back {}", plan.what));
        self.in_background(async move {
            Some(Fetched::Notice(
                session.carry_out(plan).await.map_or_else(|fault| format!("Not undone: {fault}"), |()| done),
            ))
        });
    }

    pub(super) fn in_background(&self, work: impl Future<Output = Option<Fetched>> + Send + 'static) {
        let fetches = self.fetches.clone();
        tokio::spawn(async move { fetches.send(work.await?).ok() });
    }
}

/// A subagent that has finished is still there for the bridge, which can start it again.
fn is_gone(scene: &Scene, agent: &AgentId) -> bool {
    scene.team.agent(agent).is_none_or(|agent| match agent.kind {
        AgentKind::Lead => false,
        AgentKind::Teammate => !agent.can_be_stopped(),
        AgentKind::Subagent if agent.state == AgentState::Done => {
            !(scene.reach.bridge && scene.team.has_worked_in_launch(agent))
        }
        AgentKind::Subagent => !(agent.state.is_busy() && scene.reach.hooks),
    })
}

/// Returns what to tell the user. A comment that could not be sent stays.
async fn send_comments(session: &Handle) -> Option<String> {
    let (scene, shelf) = (session.look().await?, session.shelf.clone());
    let team = scene.team.clone();
    let letters = spawn_blocking(move || letters(&scene.team, &shelf, |agent| is_gone(&scene, agent))).await.ok()?;
    let mut sent = Vec::new();
    for CommentBatch { to, text, comments } in letters {
        let name = team.name_of(to.as_str()).to_owned();
        if let Err(refusal) = session.order(Order::Message { to, text }).await {
            return Some(format!("Not sent to {name}: {refusal}"));
        }
        sent.push(format!("{} to {name}", plural(comments.len(), "comment")));
        for (id, Comment { path, version, .. }) in
            team.remarks.comments().filter(|(id, _)| comments.iter().any(|own| own == id))
        {
            session.note(Fact::Commented { id: id.into(), comment: None });
            if team.remarks.last_reading(path).is_none_or(|reading| reading.version != *version) {
                session.note(Fact::Reviewed {
                    path: path.clone(),
                    reading: Some(Reading { version: version.clone(), is_marked: false }),
                });
            }
        }
    }
    Some(format!("Sent {}", sent.join(", ")))
}
