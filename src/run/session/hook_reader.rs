//! Makes sense of a hook, away from the session's thread: it may read files, make diffs and ask git.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustix::process::Pid;
use serde_json::Value;

use crate::base::processes::{command_line, descends_from, is_in_session_of, lineage, parent_of};
use crate::claude::hooks::{Heard, HookDecoder};
use crate::claude::link::listener::Interpreter;
use crate::claude::permission;
use crate::model::{Ask, Fact, Time};
use crate::policy::exchange::Moment;
use crate::policy::rules::{Intent, WriteTarget};
use crate::worktree::documents::{self, Documents};
use crate::worktree::dropped::CommitWatch;
use crate::worktree::foresight::{add_warnings, displaced_files};

pub(super) struct HookReader {
    pub decoder: HookDecoder,
    pub documents: Arc<OnceLock<Documents>>,
    pub commits: CommitWatch,
    pub plugin: PathBuf,
    pub leader: Pid,
}

impl Interpreter for HookReader {
    fn hook(&self, at: Time, process: u32, payload: &Value) -> Heard {
        let mut heard = self.decoder.decode(at, process, payload);
        let Some((call, documents)) = heard.call.as_ref().zip(self.documents.get()) else { return heard };
        let project = documents.project();
        let folder = payload["cwd"].as_str().map_or(project, Path::new);
        match &mut heard.moment {
            // The rules need a brief or a verdict table before the agent's next step, which the watch can't promise.
            Some(Moment::AfterCall { agent, call: id }) => {
                if call.command.is_some() {
                    let commits = self.commits.after(id, call.began, folder);
                    heard.events.extend(
                        (!commits.is_empty()).then(|| Fact::CommitsDropped { agent: agent.clone(), commits }.at(at)),
                    );
                }
                let edited = call.edited.iter().filter(|path| documents.includes(path));
                heard.events.extend(edited.flat_map(|path| documents::read(path)));
            }
            Some(Moment::BeforeCall { call: id, intent, preview, .. }) => {
                if let (Intent::Run { writes, .. }, Some(command)) = (&mut *intent, &call.command) {
                    self.commits.before(id, command, folder);
                    let displaced = displaced_files(command, folder, project);
                    writes.extend(displaced.into_iter().map(|path| WriteTarget { path, is_scratch: false }));
                }
                if !intent.files().is_empty() {
                    let detail = preview.insert(permission::detail(payload).into());
                    if let Some(command) = &call.command {
                        add_warnings(detail, command, project);
                    }
                }
            }
            Some(Moment::Permission { ask, .. }) => {
                if let (Ask::Permission { detail, .. }, Some(command)) = (&mut **ask, &call.command) {
                    add_warnings(detail, command, project);
                }
            }
            _ => {}
        }
        heard
    }

    /// A teammate in a pane of its own is started by tmux or iTerm2, and is known by the plugin that it was given.
    fn is_in_run(&self, process: i32) -> bool {
        let is_teammate = |line: String| line.contains("--agent-id") && line.contains(&*self.plugin.to_string_lossy());
        descends_from(process, self.leader) || lineage(process).filter_map(command_line).any(is_teammate)
    }

    fn is_leads_child(&self, process: i32) -> bool {
        parent_of(process).is_some_and(|parent| is_in_session_of(parent, self.leader))
    }
}
