//! One escalation: who asks, for which task, for how long, and exactly what.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, Feed};
use super::doc::Doc;
use super::{hints, labels, take_bottom};
use crate::app::{App, Prompt, Stage};
use crate::team::{Ask, Form};

const WIDEST: u16 = 104;

pub fn draw(canvas: &mut Canvas, area: Rect, prompt: &Prompt) {
    let (app, theme, escalation) = (canvas.app, canvas.theme, &prompt.escalation);
    // What lies behind is dimmed, so that it can't be read as part of the request.
    canvas.buffer.set_style(area, theme.muted.not_bold());
    let width = area.width.saturating_sub(4).min(WIDEST);
    let mut body = Doc::new(theme, width.saturating_sub(4));
    request(app, prompt, &mut body);
    let options = prompt.options();
    let choices = (0..options.len()).map(|index| {
        let mut choice = Doc::new(theme, width.saturating_sub(4));
        option(prompt, &options, index, &mut choice);
        choice.lines
    });
    let mut items: Vec<Vec<Line>> = [body.lines].into_iter().chain(choices).collect();
    let height = (items.iter().map(Vec::len).sum::<usize>() + 2).min(area.height.into()) as u16;
    // Options that would crowd out the request scroll along with it.
    let are_few = items[1..].iter().map(Vec::len).sum::<usize>() <= usize::from(area.height) / 2;
    let pinned = if are_few { items.split_off(1).concat() } else { Vec::new() };
    let place = Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 3, width, height);

    let queue = app.team.queue();
    let position = queue.iter().position(|open| open.id == escalation.id);
    let corner = match position {
        Some(position) if queue.len() > 1 => {
            format!("waiting {} · {} of {}", canvas.since(escalation.at), position + 1, queue.len())
        }
        Some(_) => format!("waiting {}", canvas.since(escalation.at)),
        None => "no longer waiting".into(),
    };
    let title = vec![
        Span::styled("! ", theme.attention.bold()),
        labels::addressee(app, escalation.agent.as_str()),
        Span::raw(format!(" · {}", escalation.ask.kind())),
    ];
    canvas.clear(place.outer(Margin::new(2, 0)).intersection(area));
    let mut inside = canvas.frame(place, theme.attention, title, Span::styled(corner, theme.muted));
    for (row, line) in take_bottom(&mut inside, pinned.len() as u16).rows().zip(pinned) {
        canvas.line(row, line);
    }
    let item = |index: usize, doc: &mut Doc| doc.lines.clone_from(&items[index]);
    canvas.scrolling(inside, prompt.scroll, &Feed { count: items.len(), follows: false, item: &item });
    let keys = if prompt.is_ready(app.now) {
        hints::for_answering(app, prompt)
    } else {
        Line::styled(" one moment… ", theme.muted)
    };
    let width = (keys.width() as u16).min(inside.width);
    let edge = Rect::new(inside.right() - width, place.bottom().saturating_sub(1), width, 1).intersection(place);
    if app.typing.is_none() {
        canvas.clear(edge);
        canvas.line(edge, keys);
    }
}

fn request(app: &App, prompt: &Prompt, doc: &mut Doc) {
    let (theme, escalation) = (doc.theme, &prompt.escalation);
    let (name, agent) = (app.team.name_of(escalation.agent.as_str()), app.team.agent(&escalation.agent));
    if let Some(purpose) = agent.and_then(|agent| labels::purpose(app, agent)) {
        doc.row([Span::styled(format!("For: {}", crate::text::one_line(purpose)), theme.muted)]);
        doc.gap();
    }
    match &escalation.ask {
        Ask::Permission { call, detail, .. } => {
            doc.styled(
                &if detail.form == Form::Command {
                    format!("{name} asks to run")
                } else {
                    format!("{name} {}", crate::text::one_line(&call.as_request()))
                },
                theme.title,
            );
            doc.gap();
            match detail.form {
                Form::Command => doc.item(Span::styled("$ ", theme.muted), [Span::styled(&detail.text, theme.code)]),
                Form::Diff => doc.diff("", &detail.text),
                Form::Fields => doc.text(&detail.text),
                Form::Clipped => {
                    doc.styled(
                        "This is too large to show whole, so crew won't approve it. Deny it, or hand it over.",
                        theme.attention,
                    );
                    doc.gap();
                    doc.text(&detail.text);
                }
            }
            if !detail.note.is_empty() {
                doc.gap();
                doc.styled(&detail.note, theme.muted);
            }
        }
        Ask::Question(questions) => {
            if questions.len() > 1 {
                doc.styled(
                    &format!("Question {} of {}", (prompt.replies.len() + 1).min(questions.len()), questions.len()),
                    theme.muted,
                );
            }
            doc.styled(prompt.question().map_or("", |question| &question.text), theme.title);
        }
        Ask::Plan { markdown } => {
            doc.styled(&format!("{name} asks you to approve this plan"), theme.title);
            doc.gap();
            doc.markdown(markdown);
        }
        Ask::Rule { rule, summary, detail, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.styled(&format!("Rule: {}", rule.name()), theme.muted);
            doc.gap();
            doc.text(detail);
        }
        Ask::InPane { summary, .. } => {
            doc.styled(&format!("{name} {summary}"), theme.title);
            doc.gap();
            doc.text("Only Claude Code's own dialog can answer this one, and that has the exact request.");
        }
    }
}

/// The first option comes with the words above them all.
fn option(prompt: &Prompt, options: &[(&str, &str)], index: usize, doc: &mut Doc) {
    let (theme, (label, description)) = (doc.theme, options[index]);
    let is_multiple = prompt.question().is_some_and(|question| question.multiple);
    if index == 0 {
        doc.row([]);
        if prompt.stage == Stage::Remembering {
            doc.styled("Allow it, and from now on:", theme.attention.bold());
        } else if is_multiple {
            doc.styled("You can tick several, each with its digit.", theme.muted);
        }
    }
    let (cursor, style) = if index == prompt.option { ("›", theme.title) } else { (" ", Default::default()) };
    let tick = match is_multiple && index + 1 < options.len() {
        true if prompt.ticked.contains(&index) => "[x] ",
        true => "[ ] ",
        false => "",
    };
    doc.item(
        Span::styled(format!("{cursor} {} {tick}", index + 1), theme.accent),
        [Span::styled(label, style), Span::styled(format!("  {description}"), theme.muted)],
    );
}
