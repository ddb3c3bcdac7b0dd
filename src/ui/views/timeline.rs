//! Who worked, waited or was blocked on the user, and when.

use ratatui::text::Span;

use crate::app::App;
use crate::team::{Agent, State, Time};
use crate::ui::doc::{Doc, column, short_name, widest};
use crate::ui::labels;

/// Ordered so that where several fall into one cell, the one that matters most shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Absent,
    Waiting,
    Working,
    Blocked,
}

pub fn write(app: &App, doc: &mut Doc) {
    let (theme, roster) = (doc.theme, app.roster());
    let name_width = widest(roster.iter().map(|agent| agent.name.as_str()), 18).max(8) + 2;
    let (Some(start), end) = (app.team.started(), app.clock()) else { return };
    let width = doc.width.saturating_sub(name_width).max(20);
    doc.gap();
    let legend = [
        Span::styled("■ working  · waiting or idle  ", theme.muted),
        Span::styled("! blocked on you", theme.attention),
    ];
    doc.row([Span::styled(column("Timeline", name_width), theme.title)].into_iter().chain(legend));
    for agent in roster {
        let mut cells = vec![Cell::Absent; width];
        let cell_at = |at: Time| {
            (((at - start).as_seconds_f64() / (end - start).as_seconds_f64() * width as f64) as usize).min(width - 1)
        };
        for (from, to, kind) in stretches(app, agent) {
            cells
                .iter_mut()
                .take(cell_at(to.unwrap_or(end)) + 1)
                .skip(cell_at(from))
                .for_each(|cell| *cell = kind.max(*cell));
        }
        let style = labels::agent_style(app, agent);
        let runs = cells.chunk_by(PartialEq::eq).map(|run| match run[0] {
            Cell::Absent => Span::raw(" ".repeat(run.len())),
            Cell::Waiting => Span::styled("·".repeat(run.len()), theme.muted),
            Cell::Working => Span::styled("■".repeat(run.len()), style),
            Cell::Blocked => Span::styled("!".repeat(run.len()), theme.attention.bold()),
        });
        doc.row(
            [Span::styled(column(&short_name(&agent.name, name_width - 2), name_width), style)].into_iter().chain(runs),
        );
    }
    let (from, to) = (labels::time_of_day(app, start), labels::time_of_day(app, end));
    doc.row([Span::styled(format!("{:name_width$}{from}{to:>rest$}", "", rest = width - from.len()), theme.muted)]);
}

fn stretches(app: &App, agent: &Agent) -> Vec<(Time, Option<Time>, Cell)> {
    let ended = matches!(agent.state, State::Done | State::Stopped).then_some(agent.since);
    let work = agent.turns.spans().into_iter().map(|(from, to)| (from, to.or(ended), Cell::Working));
    let asked = app.team.escalations.all().filter(|(asked, _)| asked.agent == agent.id);
    let blocked = asked.filter_map(|(asked, settled)| {
        let is_open = app.team.queue().iter().any(|open| open.id == asked.id);
        (is_open || settled.is_some()).then_some((asked.at, settled.map(|(at, _)| *at), Cell::Blocked))
    });
    [(agent.arrived, ended, Cell::Waiting)].into_iter().chain(work).chain(blocked).collect()
}
