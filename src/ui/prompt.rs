//! The box of one escalation: who asks and for how long, the request, and the ways to answer it.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, Feed};
use super::doc::Doc;
use super::{hints, labels, request, take_bottom};
use crate::app::{Prompt, Stage};

const WIDEST: u16 = 104;

pub fn draw(canvas: &mut Canvas, area: Rect, prompt: &Prompt) {
    let (app, theme, escalation) = (canvas.app, canvas.theme, &prompt.escalation);
    // What lies behind is dimmed, so that it can't be read as part of the request.
    canvas.buffer.set_style(area, theme.muted.not_bold());
    let width = area.width.saturating_sub(4).min(WIDEST);
    let lay_out = |write: &dyn Fn(&mut Doc)| {
        let mut doc = Doc::new(theme, width.saturating_sub(4));
        write(&mut doc);
        doc.lines
    };
    let options = prompt.options();
    let mut choices: Vec<Vec<Line>> =
        (0..options.len()).map(|index| lay_out(&|doc| option(prompt, &options, index, doc))).collect();
    let height_of_choices: usize = choices.iter().map(Vec::len).sum();
    let mut height = height_of_choices + 2;
    for part in 0..prompt.parts() {
        if height < usize::from(area.height) {
            height += lay_out(&|doc| request::write(app, prompt, part, doc)).len();
        }
    }
    let height = height.min(area.height.into()) as u16;
    // Options that would crowd out the request scroll along with it.
    let are_few = height_of_choices <= usize::from(area.height) / 2;
    let pinned = if are_few { std::mem::take(&mut choices).concat() } else { Vec::new() };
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
    let item = |index: usize, doc: &mut Doc| match index.checked_sub(prompt.parts()) {
        Some(choice) => doc.lines.clone_from(&choices[choice]),
        None => request::write(app, prompt, index, doc),
    };
    let count = prompt.parts() + choices.len();
    canvas.scrolling(inside, prompt.scroll, &Feed { count, follows: false, item: &item });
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
