//! The box of one request: who asks and for how long, the request, and the ways to answer it.

use std::ops::Range;

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, Feed};
use super::doc::Doc;
use super::{hints, labels, request, take_bottom};
use crate::base::text::{clip_words, plural};
use crate::tui::app::{Action, App, Prompt, PromptStage};

const WIDEST: u16 = 104;
/// Below this, as on a phone, there is no room for a margin.
const NARROW: u16 = 64;
/// The lines in further parts of a long request are estimated, and not laid out.
const PARTS_COUNTED: usize = 3;

/// A part of a request, and a line in it.
type ScrollPlace = (usize, usize);

pub fn draw(canvas: &mut Canvas, area: Rect, prompt: &Prompt) {
    let (app, theme, request) = (canvas.app, canvas.theme, &prompt.request);
    // What lies behind is dimmed, so that it can't be read as part of the request.
    canvas.buffer.set_style(area, theme.muted.not_bold());
    let width = area.width.saturating_sub(if area.width < NARROW { 0 } else { 4 }).min(WIDEST);
    let lay_out = |write: &dyn Fn(&mut Doc)| {
        let mut doc = Doc::new(theme, width.saturating_sub(4));
        write(&mut doc);
        doc.lines
    };
    let options = prompt.options();
    let mut choices: Vec<Vec<Line>> =
        (0..options.len()).map(|index| lay_out(&|doc| option(prompt, &options, index, doc))).collect();
    if prompt.stage == PromptStage::Accepting {
        choices.push(lay_out(&|doc| {
            doc.row([]);
            doc.styled("It still fails. Accept it all the same, and let it count as done?", theme.attention.bold());
        }));
    }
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
    let pinned = if are_few || prompt.stage == PromptStage::Accepting {
        std::mem::take(&mut choices).concat()
    } else {
        Vec::new()
    };
    let place = Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 3, width, height);

    let corner = match app.place_in_queue(prompt) {
        Some((nth, count @ 2..)) => format!("waiting {} · {} of {count}", canvas.since(request.at), nth + 1),
        Some(_) => format!("waiting {}", canvas.since(request.at)),
        None => "no longer waiting".into(),
    };
    let mut title = vec![
        Span::styled("! ", theme.attention.bold()),
        labels::addressee(app, request.agent.as_str()),
        Span::raw(format!(" · {}", request.ask.kind())),
    ];
    if let Some(elsewhere) = &app.elsewhere {
        title.insert(1, Span::styled(format!("{} · ", elsewhere.project), theme.title));
    }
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
    if let Some(unseen) = prompt.unseen(app.size.width, canvas.measured.in_view.clone())
        && prompt.takes(Action::Allow)
    {
        let text = left_to_see(app, prompt, unseen, inside.width, &canvas.measured.in_view);
        let row = take_bottom(&mut inside.clone(), u16::from(inside.height > 1));
        let row = if row.is_empty() { place.rows().next().unwrap_or(row) } else { row };
        canvas.clear(row);
        canvas.line(row, Span::styled(text, theme.attention.bold()));
    }
    let keys = if prompt.is_ready(app.now) {
        hints::for_answering(app, prompt)
    } else if let Some(answer) = prompt.pending_answer() {
        let answer = clip_words(&answer.in_words(&request.ask), 24);
        Line::styled(format!(" {answer} in one moment… Enter: now  Esc: no "), theme.attention)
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

/// How much must still be read before the request can be allowed.
fn left_to_see(
    app: &App,
    prompt: &Prompt,
    unseen: Range<ScrollPlace>,
    width: u16,
    in_view: &Option<Range<ScrollPlace>>,
) -> String {
    let Some(in_view) = in_view.as_ref().filter(|in_view| !in_view.is_empty()) else {
        return "Too small to show it; enlarge the window".into();
    };
    let (parts, mut is_exact) = (unseen.start.0..unseen.end.0, true);
    let mut lines = 0;
    for (nth, part) in parts.enumerate() {
        if nth < PARTS_COUNTED {
            let mut doc = Doc::new(&app.theme, width);
            request::write(app, prompt, part, &mut doc);
            lines += doc.lines.len();
        } else {
            let text = &prompt.request.ask.text()[prompt.pieces[part - 1].clone()];
            lines += (memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1).max(text.len() / usize::from(width));
            is_exact = false;
        }
    }
    let (arrow, action) =
        if unseen.start < in_view.start { ("↑", Action::PageUp) } else { ("↓", Action::PageDown) };
    let key = app.keymap.key_for(action).map(|key| format!("; {key} scrolls")).unwrap_or_default();
    let left = plural(lines.saturating_sub(unseen.start.1), "more line");
    format!("{arrow} {}{left} to see before you can allow it{key}", if is_exact { "" } else { "about " })
}

/// The first option comes with the words above them all.
fn option(prompt: &Prompt, options: &[(&str, &str)], index: usize, doc: &mut Doc) {
    let (theme, (label, description)) = (doc.theme, options[index]);
    let is_multiple = prompt.question().is_some_and(|question| question.multiple);
    if index == 0 {
        doc.row([]);
        if prompt.stage == PromptStage::Remembering {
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
