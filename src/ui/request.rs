//! Exactly what an escalation asks, in parts that are laid out only when they come into view.

use std::ops::Range;

use ratatui::text::Span;

use super::doc::Doc;
use super::labels;
use crate::app::{App, Prompt};
use crate::team::{Ask, Form};
use crate::text::one_line;

/// Writes one of [`Prompt::parts`].
pub fn write(app: &App, prompt: &Prompt, part: usize, doc: &mut Doc) {
    match part.checked_sub(1).map(|nth| prompt.pieces.get(nth)) {
        None => heading(app, prompt, doc),
        Some(Some(range)) => piece(&prompt.escalation.ask, range.clone(), doc),
        Some(None) => note(&prompt.escalation.ask, doc),
    }
}

fn heading(app: &App, prompt: &Prompt, doc: &mut Doc) {
    let (theme, escalation) = (doc.theme, &prompt.escalation);
    let (name, agent) = (app.team.name_of(escalation.agent.as_str()), app.team.agent(&escalation.agent));
    if let Some(purpose) = agent.and_then(|agent| labels::purpose(app, agent)) {
        doc.row([Span::styled(format!("For: {}", one_line(purpose)), theme.muted)]);
        doc.gap();
    }
    match &escalation.ask {
        Ask::Permission { detail, .. } if detail.form == Form::Command => {
            doc.styled(&format!("{name} asks to run"), theme.title);
        }
        Ask::Permission { call, detail, .. } => {
            doc.styled(&format!("{name} {}", one_line(&call.as_request())), theme.title);
            if detail.form == Form::Clipped {
                let text = "This is too large to show whole, so crew won't approve it. Deny it, or hand it over.";
                doc.gap();
                doc.styled(text, theme.attention);
            }
        }
        Ask::Question(questions) => {
            if questions.len() > 1 {
                let nth = (prompt.replies.len() + 1).min(questions.len());
                doc.styled(&format!("Question {nth} of {}", questions.len()), theme.muted);
            }
            doc.styled(prompt.question().map_or("", |question| &question.text), theme.title);
        }
        Ask::Plan { .. } => doc.styled(&format!("{name} asks you to approve this plan"), theme.title),
        Ask::Rule { rule, summary, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.styled(&format!("Rule: {}", rule.name()), theme.muted);
        }
        Ask::InPane { summary, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.gap();
            doc.text("Only Claude Code's own dialog can answer this one, and that has the exact request.");
        }
    }
    if !prompt.pieces.is_empty() {
        doc.gap();
    }
}

fn piece(ask: &Ask, piece: Range<usize>, doc: &mut Doc) {
    let (theme, text) = (doc.theme, &ask.text()[piece.clone()]);
    match ask {
        Ask::Permission { detail, .. } if detail.form == Form::Command => {
            let marker = if piece.start == 0 { "$ " } else { "  " };
            doc.item(Span::styled(marker, theme.muted), [Span::styled(text, theme.code)]);
        }
        Ask::Permission { detail, .. } if detail.form == Form::Diff => doc.diff_piece(ask.text(), piece),
        Ask::Plan { .. } => doc.markdown(text),
        _ => doc.text(text),
    }
}

fn note(ask: &Ask, doc: &mut Doc) {
    if let Ask::Permission { detail, .. } = ask
        && !detail.note.is_empty()
    {
        doc.row([]);
        doc.styled(&detail.note, doc.theme.muted);
    }
}
