//! The pages that open over the dashboard: an agent's history, the help, and the problems.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use super::activity::Length;
use super::canvas::{Canvas, Feed};
use super::doc::Doc;
use super::{help, labels, take_top};
use crate::model::{Agent, AgentState, Entry, Time};
use crate::tui::app::{App, Page, Reader, Scroll};

pub fn draw(canvas: &mut Canvas, area: Rect, reader: &Reader) {
    let (app, theme) = (canvas.app, canvas.theme);
    match &reader.page {
        Page::Help => {
            let inside = canvas.frame(area, theme.accent, Span::styled("Keys", theme.title), "");
            canvas.document(inside, reader.scroll, |doc| help::write(app, doc));
        }
        Page::Problems => {
            let inside = canvas.frame(area, theme.accent, Span::styled("Problems", theme.title), "");
            canvas.document(inside, reader.scroll, |doc| problems(app, doc));
        }
        Page::History { agent, .. } => {
            if let Some(agent) = app.scene.team.agent(agent) {
                let inside = agent_frame(canvas, area, agent, true);
                history(canvas, inside, &app.history(), reader.scroll);
                mark_matches(canvas, inside, &reader.search);
            }
        }
    }
}

/// A box that says who an agent is, and the room left inside it.
pub fn agent_frame(canvas: &mut Canvas, area: Rect, agent: &Agent, is_selected: bool) -> Rect {
    let (app, theme) = (canvas.app, canvas.theme);
    let border = match agent.state {
        AgentState::NeedsYou => theme.attention,
        _ if is_selected => theme.accent,
        _ => theme.border,
    };
    let state = labels::state(canvas, agent);
    let name = labels::brief_name(&labels::name(app, agent), usize::from(area.width).saturating_sub(state.width() + 9));
    let title = vec![labels::state_mark(theme, agent.state), Span::raw(" "), name.bold()];
    let mut inside = canvas.frame(area, border, title, state);
    let spend = app.scene.team.spend_of(&agent.id);
    let figures =
        vec![Span::styled(format!(" {} ", labels::tokens(spend)), theme.muted), Span::raw(spend.cost_label())];
    canvas.split(
        take_top(&mut inside, 1),
        app.scene
            .team
            .purpose(agent)
            .or(app.scene.team.opening_request().filter(|_| agent.id.is_lead()))
            .unwrap_or_default(),
        figures,
    );
    let about = match agent.error() {
        Some(_) if agent.state == AgentState::Failed => Line::from(labels::doing(canvas, agent)),
        _ => Line::styled(labels::particulars(agent), theme.muted),
    };
    canvas.line(take_top(&mut inside, 1), about);
    canvas.line(take_top(&mut inside, 1), Span::styled("─".repeat(inside.width.into()), theme.border));
    inside
}

pub fn history(canvas: &mut Canvas, area: Rect, entries: &[(Time, &Entry)], scroll: Scroll) {
    let app = canvas.app;
    if entries.is_empty() {
        return canvas.empty(area, "What it says, and each tool call with its result, appears here.");
    }
    let item = |index: usize, doc: &mut Doc| {
        let (at, entry) = entries[index];
        let time = labels::time_of_day(app, at) + "  ";
        doc.width = doc.width.saturating_sub(time.len());
        doc.entry(app, entry, Length::Full);
        for (nth, line) in doc.lines.iter_mut().enumerate() {
            line.spans
                .insert(0, Span::styled(if nth == 0 { time.clone() } else { " ".repeat(time.len()) }, app.theme.muted));
        }
    };
    canvas.scrolling(area, scroll, &Feed { count: entries.len(), follows: true, item: &item });
}

pub fn mark_matches(canvas: &mut Canvas, area: Rect, search: &str) {
    // The second cell of a wide character is blank.
    let cells_of = |letter: char| std::iter::once(letter).chain((letter.width() == Some(2)).then_some(' '));
    let wanted: Vec<String> = search.chars().flat_map(cells_of).map(String::from).collect();
    for row in area.rows().filter(|_| !search.is_empty()) {
        let cells: Vec<String> =
            row.positions().map(|position| canvas.buffer[position].symbol().to_lowercase()).collect();
        for (x, _) in (row.x..).zip(cells.windows(wanted.len())).filter(|(_, found)| *found == wanted) {
            canvas.buffer.set_style(Rect { x, width: wanted.len() as u16, ..row }, canvas.theme.banner.not_dim());
        }
    }
}

fn problems(app: &App, doc: &mut Doc) {
    let (theme, problems) = (doc.theme, app.problems());
    for agent in app.scene.team.failed_agents() {
        doc.gap();
        doc.item(Span::styled("✗ ", theme.bad), [labels::name(app, agent), Span::raw(" has failed")]);
        doc.item("  ", [Span::raw(agent.failure())]);
    }
    if problems.is_empty() && app.scene.team.failed_agents().next().is_none() {
        doc.styled(
            "None. Files that crew can't read, and anything else that goes wrong, are listed here.",
            theme.muted,
        );
    }
    for (about, text) in problems {
        doc.gap();
        doc.item(Span::styled("! ", theme.attention), [Span::styled(about, theme.title)]);
        doc.item("  ", [Span::raw(text)]);
    }
    let decisions = app.scene.team.requests.decisions();
    if !decisions.is_empty() {
        doc.heading("What you have decided");
    }
    for (at, asked, answer) in decisions.into_iter().rev().take(200) {
        let who = labels::addressee(app, asked.agent.as_str());
        let (what, decided) = (format!(" {} ", asked.ask.summary()), format!("· {}", answer.in_words(&asked.ask)));
        let spans = [who, Span::raw(what), Span::styled(decided, theme.accent)];
        doc.item(Span::styled(labels::time_of_day(app, at) + "  ", theme.muted), spans);
    }
    if app.scene.team.rulings().next().is_some() {
        doc.heading("What the rules have said");
    }
    for (at, ruling) in app.scene.team.rulings().rev().take(200) {
        let verb = if ruling.refused {
            Span::styled("refused ", theme.bad)
        } else {
            Span::styled("warning ", theme.attention)
        };
        let text = Span::raw(format!(" {} ({})", ruling.text, ruling.rule.name()));
        doc.item(
            Span::styled(labels::time_of_day(app, at) + "  ", theme.muted),
            [verb, labels::addressee(app, ruling.agent.as_str()), text],
        );
    }
}
