//! Feeds the team's model and its journal, and carries out what the supervisor makes of that.

use chrono::Utc;
use serde_json::json;

use super::progress::AlertEvent;
use super::{Alert, Notice, Session, SessionKind, Update};
use crate::base::fault::contain;
use crate::base::log::OrLog;
use crate::base::text::{mask_secrets, one_line};
use crate::claude::{bridge, mailbox};
use crate::model::{Event, Fact};
use crate::policy::supervisor::Step;
use crate::run::notifying::run_notify_command;

/// One step can lead to another for a few rounds. The limit keeps a bug in that from freezing every hook.
const MOST_ROUNDS: usize = 64;

/// The outline of a run, without what its agents say.
fn log(fact: &Fact) {
    match fact {
        Fact::Problem { about, text: Some(text) } => tracing::warn!("{about}: {text}"),
        Fact::Asked { ask, .. } => tracing::info!(kind = ask.kind(), "a request waits"),
        Fact::Settled { .. } => tracing::info!("a request is settled"),
        Fact::Attached { attached } => tracing::info!(attached, "the terminal changed"),
        _ => {}
    }
}

impl Session {
    /// Takes in what has just been learned, and follows up on it.
    pub(super) fn take(&mut self, mut events: Vec<Event>) {
        let now = Utc::now();
        for event in &mut events {
            // A file can claim any time, and one in the future would outrank all that really happens until then.
            event.at = event.at.min(now);
            log(&event.fact);
            self.follow_up(event);
        }
        self.apply(events);
    }

    pub(super) fn apply(&mut self, events: Vec<Event>) {
        self.apply_unrecorded(&events);
        self.record.write(events);
    }

    pub(super) fn apply_unrecorded(&mut self, events: &[Event]) {
        let faults: Vec<_> = events.iter().filter_map(|event| contain(|| self.team.apply(event)).err()).collect();
        if let Some(fault) = faults.into_iter().next() {
            self.problem("Reading an event", Some(fault.to_string()));
        }
    }

    pub(super) fn note(&mut self, fact: Fact) {
        self.take(vec![fact.at(Utc::now())]);
    }

    pub(super) fn problem(&mut self, about: &str, text: Option<String>) {
        if self.team.problems().find(|(known, _)| *known == about).map(|(_, text)| text) != text.as_deref() {
            self.note(Fact::Problem { about: about.into(), text });
        }
    }

    /// With nobody looking, it goes unheard.
    pub(super) fn notify(&self, notice: Notice) {
        self.notices.send(notice).ok();
    }

    pub(super) fn derive(&mut self) {
        let fault = contain(|| self.team.derive()).err().map(|bug| bug.to_string());
        self.problem("Working out the team's state", fault);
    }

    /// Acts on all that has changed, until there is no more to do.
    pub(super) fn act(&mut self) {
        self.derive();
        if matches!(self.kind, SessionKind::Replayed(_)) || !self.team.is_live() {
            self.lookout.due = None;
            return;
        }
        self.supervise();
        self.follow_commands();
        if let SessionKind::Hosted(hosted) = &mut self.kind {
            hosted.note_holds(self.supervisor.holds(&self.team));
            hosted.review_calls(&self.team);
        }
        if self.catching_up {
            self.lookout.due = None;
            return;
        }
        for alert in self.lookout.look(&self.team, Utc::now(), self.supervisor.has_more_to_do()) {
            self.alert(alert);
        }
    }

    fn supervise(&mut self) {
        for _ in 0..MOST_ROUNDS {
            let steps = match contain(|| self.supervisor.review(&self.team, Utc::now())) {
                Ok(steps) if steps.is_empty() => return,
                Ok(steps) => steps,
                Err(fault) => return self.problem("Supervising", Some(fault.to_string())),
            };
            for step in steps {
                self.step(step);
            }
            self.derive();
        }
        self.problem("Supervising", Some("a bug in crew: one step keeps leading to another".into()));
    }

    fn step(&mut self, step: Step) {
        match (step, &mut self.kind) {
            (Step::Record(fact), _) => self.note(fact),
            (Step::Notice(text), _) => self.notify(Notice::Text(text)),
            (Step::Reply(ticket, reply), SessionKind::Hosted(hosted)) => hosted.reply(ticket, reply),
            (Step::Command(id, command), SessionKind::Hosted(hosted)) => {
                hosted.command(bridge::command_line(id, &command))
            }
            (Step::Write(paper), SessionKind::Hosted(hosted)) => {
                _ = hosted.papers.send(paper).or_log("pass a file on to be written")
            }
            (Step::PrepareWorktree { worktree, setup }, _) => self.prepare_worktree(worktree, setup),
            (Step::RemoveWorktree(worktree), _) => self.remove_worktree(worktree),
            (Step::CancelProof, SessionKind::Hosted(hosted)) => hosted.bench.set_cancelled(true),
            (Step::Reply(..) | Step::Command(..) | Step::Write(_) | Step::CancelProof, _) => {}
            (Step::EndCommand(call), _) => self.end_command(call),
            (Step::Prove { owed, afresh }, _) => self.prepare_proof(owed, afresh),
            (Step::Approve(check), _) => {
                let approvals = self.setup.approvals();
                self.updates.elsewhere(move || {
                    approvals.add(&check).err().map(|error| Update::Notice(format!("Not remembered: {error:#}")))
                });
            }
            (Step::DropOwnAssignments { team, member }, _) => {
                let inbox = self.setup.home.inbox(&team, Some(&member));
                self.updates.elsewhere(move || {
                    mailbox::drop_own_assignments(&inbox, &member).or_log("tidy a teammate's mailbox");
                    None
                });
            }
            (Step::Post { id, team, member, text }, _) => {
                let inbox = self.setup.home.inbox(&team, member.as_deref());
                self.updates.elsewhere(move || {
                    let error = mailbox::post(&inbox, &text).err()?;
                    Some(Update::NotPosted { id, reason: format!("{error:#}") })
                });
            }
        }
    }

    fn alert(&self, alert: Alert) {
        let alert = Alert { summary: mask_secrets(&alert.summary), ..alert };
        let command = self.setup.config.notify.command.clone();
        // A goal is not done when its lead is, and its backlog says when all are.
        let is_news = self.setup.goal.is_none() || alert.event != AlertEvent::Finished;
        if !command.is_empty() && is_news {
            let mut event = json!(alert);
            event["run"] = json!(self.record.run.as_ref().map(|run| &run.id));
            event["project"] = json!(self.setup.project.to_string_lossy());
            let words = one_line(&format!("{}: {}", self.team.project_name(), alert.summary));
            self.updates.elsewhere(move || {
                run_notify_command(&command, &words, &event).err().map(|error| Update::Notice(error.to_string()))
            });
        }
        self.notify(Notice::Alert(alert));
    }
}
