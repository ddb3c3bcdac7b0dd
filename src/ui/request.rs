//! Exactly what an escalation asks, and what is needed to decide it, in parts that are laid out as they come into view.

use std::ops::Range;
use std::path::PathBuf;

use ratatui::text::Span;

use super::doc::Doc;
use super::labels;
use crate::app::{App, Prompt};
use crate::team::{Agent, Ask, CallStatus, Detail, Entry, Escalation, Form, OWN_WORK, Warning};
use crate::text::{clip_words, one_line};

const OUTPUT_LINES: usize = 8;
const FILES_NAMED: usize = 8;

/// Writes one of [`Prompt::parts`].
pub fn write(app: &App, prompt: &Prompt, part: usize, doc: &mut Doc) {
    match part.checked_sub(1) {
        None => heading(app, prompt, doc),
        Some(nth) => piece(&prompt.escalation.ask, prompt.pieces[nth].clone(), doc),
    }
}

fn heading(app: &App, prompt: &Prompt, doc: &mut Doc) {
    let (theme, escalation) = (doc.theme, &prompt.escalation);
    let name = app.team.name_of(escalation.agent.as_str());
    if let Some(agent) = app.team.agent(&escalation.agent) {
        background(app, agent, escalation, doc);
    }
    match &escalation.ask {
        Ask::Permission { detail, .. } if detail.form == Form::Command => {
            doc.styled(&format!("{name} asks to run"), theme.title);
        }
        Ask::Permission { call, .. } => doc.styled(&format!("{name} {}", one_line(&call.as_request())), theme.title),
        Ask::Question(questions) => {
            if questions.len() > 1 {
                let nth = (prompt.replies.len() + 1).min(questions.len());
                doc.styled(&format!("Question {nth} of {}", questions.len()), theme.muted);
            }
            doc.styled(prompt.question().map_or("", |question| &question.text), theme.title);
        }
        Ask::Plan { .. } => doc.styled(&format!("{name} asks you to approve this plan"), theme.title),
        Ask::Rule { rule, summary, detail, preview, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.styled(&format!("Rule: {}", rule.name()), theme.muted);
            if preview.is_some() && !detail.is_empty() {
                doc.at_most(6, |doc| doc.styled(detail, theme.muted));
            }
        }
        Ask::Check { subject, .. } => {
            doc.styled(
                &format!(
                    "May crew run this to prove {}?",
                    if subject == OWN_WORK { "the lead's work" } else { subject }
                ),
                theme.title,
            );
            doc.text("It runs the agents' code, on a copy of the project, as you and outside Claude Code's sandbox and permissions.");
        }
        Ask::Doubt { subject, findings, output, .. } => {
            doc.styled(
                &format!("The check for {subject} passes, but crew doubts that this shows it is done"),
                theme.title,
            );
            for finding in findings {
                doc.item(
                    Span::styled("! ", theme.attention.bold()),
                    [Span::styled(finding.to_string(), theme.attention)],
                );
            }
            doc.output(output, OUTPUT_LINES);
            doc.styled(
                "Changing behaviour rightly changes tests. Accept it if these changes are what you asked for.",
                theme.muted,
            );
        }
        Ask::InPane { summary, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.gap();
            doc.text("Only Claude Code's own dialog can answer this one, and that has the exact request.");
        }
    }
    if let Some(detail) = escalation.ask.call_detail() {
        circumstances(app, escalation, detail, doc);
    }
    if !prompt.pieces.is_empty() {
        doc.gap();
    }
}

/// The agent's task, and the last that it said in this turn.
fn background(app: &App, agent: &Agent, escalation: &Escalation, doc: &mut Doc) {
    let brief = app.team.brief_of(agent).map(|brief| format!("{} {}", brief.id, brief.title));
    if let Some(purpose) = brief.as_deref().or(labels::purpose(app, agent)) {
        doc.row([Span::styled(format!("For: {}", one_line(purpose)), doc.theme.muted)]);
    }
    let mut this_turn = agent.activity.entries().rev().take_while(|(at, _)| Some(*at) > agent.turns.last_ending());
    let said = this_turn.find_map(|(_, entry)| if let Entry::Said(text) = entry { Some(text) } else { None });
    if let Some(said) = said.filter(|_| escalation.ask.call_detail().is_some()) {
        let room = (doc.width * 2).saturating_sub(24);
        doc.item(
            Span::styled("Said: ", doc.theme.muted),
            [Span::styled(clip_words(&one_line(said), room), doc.theme.muted)],
        );
    }
    doc.gap();
}

/// Where and how a call would run, and what speaks against it.
fn circumstances(app: &App, escalation: &Escalation, detail: &Detail, doc: &mut Doc) {
    let theme = doc.theme;
    if let Some(folder) = detail.folder.as_ref().filter(|folder| Some(*folder) != app.team.project()) {
        doc.styled(&format!("In {}, not the project's own folder", folder.display()), theme.attention);
    }
    if !detail.note.is_empty() {
        doc.styled(&detail.note, theme.muted);
    }
    let mut warnings: Vec<String> = detail.warnings.iter().map(|warning| in_words(app, warning)).collect();
    if detail.note.lines().any(|line| line == "dangerouslyDisableSandbox: true") {
        warnings.push("It runs outside the sandbox.".into());
    }
    warnings.extend(auto_mode(app, escalation));
    if detail.form == Form::Clipped && matches!(escalation.ask, Ask::Permission { .. }) {
        warnings.push("This is too large to show whole, so crew won't approve it. Deny it, or hand it over.".into());
    }
    for warning in warnings {
        doc.item(Span::styled("! ", theme.attention.bold()), [Span::styled(warning, theme.attention)]);
    }
}

fn in_words(app: &App, warning: &Warning) -> String {
    let list = |files: &[PathBuf], describe: &dyn Fn(&PathBuf) -> String| {
        let named: Vec<String> = files.iter().take(FILES_NAMED).map(describe).collect();
        let more = files.len().saturating_sub(FILES_NAMED);
        named.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    };
    match warning {
        Warning::Discards(files) => {
            let whose =
                |file: &PathBuf| format!("{} ({})", app.team.show_path(file), app.team.owners_of(file).join(", "));
            format!("It discards uncommitted work in {}.", list(files, &whose))
        }
        Warning::DeletesOutside(paths) => {
            format!("It deletes outside the project: {}.", list(paths, &|path| path.display().to_string()))
        }
        Warning::ForcesPush => "It forces a push, which can overwrite others' commits.".into(),
        Warning::RunsDownload => "It runs what it downloads.".into(),
    }
}

/// Only the bridge tells of the refusal that comes as a request. Without it, those just before are a hint.
fn auto_mode(app: &App, escalation: &Escalation) -> Option<String> {
    if let Some(reason) = app.team.flag_on(escalation.call.as_ref()?) {
        return Some(format!("Auto mode refused it: {}", one_line(reason)));
    }
    let results = app.team.agent(&escalation.agent)?.activity.entries().rev().filter_map(|(_, entry)| match entry {
        Entry::Call(call) => call.result.as_ref(),
        _ => None,
    });
    let refused = results.take_while(|result| result.status == CallStatus::Refused).count();
    (refused >= 2)
        .then(|| format!("Auto mode refused the {refused} calls before it, and asks you when it refuses again."))
}

fn piece(ask: &Ask, piece: Range<usize>, doc: &mut Doc) {
    let (theme, text) = (doc.theme, &ask.text()[piece.clone()]);
    match (ask.call_detail().map(|detail| detail.form), ask) {
        (Some(Form::Command), _) | (_, Ask::Check { .. }) => {
            let marker = if piece.start == 0 { "$ " } else { "  " };
            doc.item(Span::styled(marker, theme.muted), [Span::styled(text, theme.code)]);
        }
        (Some(Form::Diff), _) | (_, Ask::Doubt { .. }) => doc.diff_piece(ask.text(), piece),
        (_, Ask::Plan { .. }) => doc.markdown(text),
        _ => doc.text(text),
    }
}
