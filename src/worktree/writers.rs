//! The tool calls that may be writing files at one moment, and what follows from that for who made a change.

use std::path::{Path, PathBuf};

use crate::model::{AgentId, Cause};

#[derive(Debug, Clone, PartialEq)]
pub struct WritingCall {
    pub agent: AgentId,
    pub task: Option<String>,
    pub reach: WriteScope,
    /// The files that it plainly writes.
    pub files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteScope {
    /// An editing tool, which writes only its file.
    ItsFiles,
    Anything,
    /// A command that goes on after its call has returned.
    Background,
}

/// The cause of a change to `file` while these calls ran, and the task that it was for.
pub fn cause_of(file: &Path, writers: &[WritingCall]) -> (Cause, Option<String>) {
    let editors =
        |writer: &WritingCall| writer.reach == WriteScope::ItsFiles && writer.files.iter().any(|own| own == file);
    let (commands, background) = (
        |writer: &WritingCall| writer.reach == WriteScope::Anything,
        |writer: &WritingCall| writer.reach == WriteScope::Background,
    );
    let names_it = |writer: &WritingCall| commands(writer) && writer.files.iter().any(|own| own == file);
    let suspects: Vec<&WritingCall> = if writers.iter().any(editors) {
        writers.iter().filter(|writer| editors(writer) || names_it(writer)).collect()
    } else if writers.iter().any(commands) {
        writers.iter().filter(|writer| commands(writer)).collect()
    } else {
        writers.iter().filter(|writer| background(writer)).collect()
    };
    let mut agents: Vec<AgentId> = suspects.iter().map(|writer| writer.agent.clone()).collect();
    agents.sort();
    agents.dedup();
    match (&agents[..], suspects.first()) {
        ([agent], Some(writer)) if !background(writer) => (Cause::Agent(agent.clone()), writer.task.clone()),
        ([], _) => (Cause::Outside, None),
        _ => (Cause::Unclear(agents), None),
    }
}
