//! Carries out what the app and the supervisor have decided.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use super::pace::News;
use super::{Message, Runtime};
use crate::app::{Alert, Effect};
use crate::claude::mailbox;
use crate::fault::contain;
use crate::project::picture;
use crate::supervisor::Step;
use crate::team::{Activity, AgentId};

impl Runtime {
    pub(super) fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::ToLead(input) => return self.send_to_lead(input),
            Effect::PaneMouse(mouse) => return self.mouse_in_pane(mouse),
            Effect::ScrollPane(lines) => self.app.pane.iter_mut().for_each(|pane| pane.scroll(lines)),
            Effect::Order(order) if self.player.is_some() => self.answer_recording(order),
            Effect::Order(order) => self.supervisor.order(&self.app.team, order),
            Effect::LoadHistory(agent) => self.load_history(agent),
            Effect::OpenOutside(path) => {
                let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
                self.run_helper(opener, &[self.picture_file(&path).as_os_str()], Vec::new());
            }
            Effect::Playback(action) => self.steer(action),
            Effect::Alert(alert) => self.alert(&alert),
            Effect::Quit => self.quit(0),
        }
        self.hear(News::Input);
    }

    pub(super) fn step(&mut self, step: Step) {
        match step {
            Step::Record(fact) => self.note(fact),
            Step::Notice(text) => self.app.notify(text),
            Step::Reply(ticket, reply) => self.lead.iter().for_each(|lead| lead.clients.reply(ticket, reply.clone())),
            Step::Command(line) => self.lead.iter().for_each(|lead| lead.clients.command(line.clone())),
            Step::Post { id, team, member, text } => {
                let inbox = self.setup.home.inbox(&team, &member);
                self.elsewhere(move || {
                    Some(Message::Posted {
                        id,
                        error: mailbox::post(&inbox, &text).err().map(|error| format!("{error:#}")),
                    })
                });
            }
        }
    }

    /// Does slow work on a thread of its own.
    pub(super) fn elsewhere(&self, work: impl FnOnce() -> Option<Message> + Send + 'static) {
        let sender = self.sender.clone();
        thread::spawn(move || {
            contain(work)
                .unwrap_or_else(|fault| Some(Message::Notice(fault)))
                .map(|message| sender.blocking_send(message).is_ok())
        });
    }

    fn alert(&mut self, alert: &Alert) {
        let settings = &self.setup.config.notify;
        if settings.bell {
            self.display.send(b"\x07");
        }
        if settings.desktop {
            self.display.send(self.display.traits.notification(&alert.summary).as_bytes());
        }
        if !settings.command.is_empty() {
            // Agents' words go to its input, and are never part of the command.
            let event = format!("{}\n", serde_json::json!(alert));
            self.run_helper("sh", &["-c".as_ref(), settings.command.as_ref()], event.into_bytes());
        }
    }

    fn run_helper(&self, program: &'static str, arguments: &[&OsStr], input: Vec<u8>) {
        let shown =
            arguments.iter().fold(program.to_owned(), |line, argument| format!("{line} {}", argument.display()));
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        self.elsewhere(move || {
            let status = command.spawn().and_then(|mut child| {
                let _ = child.stdin.take().map(|mut stdin| stdin.write_all(&input));
                child.wait()
            });
            let failure = status
                .map_or_else(|error| Some(error.to_string()), |status| (!status.success()).then(|| status.to_string()));
            Some(Message::Notice(format!("`{shown}` failed: {}", failure?)))
        });
    }

    fn load_history(&mut self, agent: AgentId) {
        let Some(run) = self.record.run.clone() else {
            return self.app.notify("This run has no journal, so only its latest entries are here");
        };
        self.elsewhere(move || {
            let mut whole = Activity::default();
            let read = run.read(|event| {
                if event.fact.actor() == Some(&agent) {
                    whole.record(event.at, &event.fact);
                }
            });
            Some(
                read.map_or_else(
                    |error| Message::Notice(format!("{error:#}")),
                    |()| Message::History(agent, whole.into()),
                ),
            )
        });
    }

    /// Prepares the pictures that the last frame had a place for, and forgets the others.
    pub(super) fn load_pictures(&mut self) {
        let wanted = self.app.measured().pictures.clone();
        self.app.pictures.retain(|key, _| wanted.contains(key));
        for key in wanted.iter().filter(|key| !self.pictures_asked.contains(key)).cloned() {
            let (path, terminal) = (self.picture_file(&key.0), self.display.traits.clone());
            self.elsewhere(move || {
                let prepared = picture::read(&path).and_then(|bytes| picture::prepare(&bytes, key.1, &terminal));
                Some(Message::Picture(key, prepared.map_err(|error| format!("{error:#}"))))
            });
        }
        self.pictures_asked = wanted;
    }

    /// A run's folder may have been moved or copied since the picture was kept in it.
    fn picture_file(&self, copy: &std::path::Path) -> std::path::PathBuf {
        let beside_journal =
            self.record.run.as_ref().zip(copy.file_name()).map(|(run, name)| run.pictures().join(name));
        beside_journal.filter(|path| path.exists()).unwrap_or_else(|| copy.into())
    }
}
