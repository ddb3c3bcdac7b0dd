//! Exactly what a request asks, and what is needed to decide it, in parts that are laid out as they come into view.

use std::ops::Range;

use ratatui::text::Span;

use super::doc::Doc;
use crate::base::text::{clip_words, elapsed, one_line};
use crate::model::{Ask, Background, CheckPurpose, Detail, Form, OWN_WORK};
use crate::tui::app::{App, Prompt};

const OUTPUT_LINES: usize = 8;

/// Writes one of [`Prompt::parts`].
pub fn write(app: &App, prompt: &Prompt, part: usize, doc: &mut Doc) {
    match part.checked_sub(1) {
        None => heading(app, prompt, doc),
        Some(nth) => piece(&prompt.request.ask, prompt.pieces[nth].clone(), doc),
    }
}

fn heading(app: &App, prompt: &Prompt, doc: &mut Doc) {
    let (theme, request) = (doc.theme, &prompt.request);
    let (background, name) = (&prompt.background, &prompt.background.name);
    introduction(background, doc);
    match &request.ask {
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
        Ask::Check { purpose: CheckPurpose::Worktree, .. } => {
            doc.styled("May crew run this to set up a developer's worktree?", theme.title);
            doc.text("It is the project's `setup`, and runs as you, outside Claude Code's sandbox and permissions.");
        }
        Ask::Check { subject, note, .. } => {
            doc.styled(
                &format!(
                    "May crew run this to prove {}?",
                    if subject == OWN_WORK { "the lead's work" } else { subject }
                ),
                theme.title,
            );
            doc.text("It runs the agents' code, on a copy of the project, as you and outside Claude Code's sandbox and permissions.");
            if !note.is_empty() {
                doc.text(note);
            }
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
            doc.failure(output, OUTPUT_LINES);
            doc.styled(
                "Changing behaviour rightly changes tests. Accept it if these changes are what you asked for.",
                theme.muted,
            );
        }
        Ask::Stuck(snag) => {
            doc.styled(&format!("{name} {}", request.ask.summary()), theme.title);
            let cost = background.wasted.map(|cost| format!(", and has cost {cost}")).unwrap_or_default();
            let hold = if snag.holds { " Its calls are held until you answer." } else { "" };
            doc.styled(
                &format!("This has gone on for {}{cost}.{hold}", elapsed(app.clock() - snag.since)),
                theme.muted,
            );
        }
        Ask::InPane { summary, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.gap();
            doc.text("Only Claude Code's own dialog can answer this one, and that has the exact request.");
        }
    }
    if let Some(detail) = request.ask.call_detail() {
        circumstances(background, detail, doc);
    }
    if !prompt.pieces.is_empty() {
        doc.gap();
    }
}

/// The agent's task, and the last that it said in this turn.
fn introduction(background: &Background, doc: &mut Doc) {
    if let Some(purpose) = &background.purpose {
        doc.row([Span::styled(format!("For: {purpose}"), doc.theme.muted)]);
    }
    if let Some(said) = &background.said {
        let room = (doc.width * 2).saturating_sub(24);
        doc.item(Span::styled("Said: ", doc.theme.muted), [Span::styled(clip_words(said, room), doc.theme.muted)]);
    }
    doc.gap();
}

/// Where and how a call would run, and what speaks against it.
fn circumstances(background: &Background, detail: &Detail, doc: &mut Doc) {
    let theme = doc.theme;
    if let Some(folder) = &background.elsewhere {
        doc.styled(&format!("In {}, not the project's own folder", folder.display()), theme.attention);
    }
    if !detail.note.is_empty() {
        doc.styled(&detail.note, theme.muted);
    }
    for warning in &background.warnings {
        doc.item(Span::styled("! ", theme.attention.bold()), [Span::styled(warning, theme.attention)]);
    }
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
