//! Who worked, waited or was blocked on the user, and when.

use ratatui::text::Span;

use crate::model::{Agent, AgentState, Time};
use crate::tui::app::App;
use crate::tui::ui::doc::{Doc, column, short_name, widest};
use crate::tui::ui::labels;

/// Ordered so that where several fall into one cell, the one that matters most shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Absent,
    Waiting,
    Working,
    Blocked,
}

pub struct Timeline<'a> {
    app: &'a App,
    name_width: usize,
    width: usize,
    start: Time,
    end: Time,
}

impl<'a> Timeline<'a> {
    pub fn new(app: &'a App, roster: &[&Agent], room: u16) -> Self {
        let name_width = widest(roster.iter().map(|agent| agent.label.as_str()), 18).max(8) + 2;
        let (width, end) = (usize::from(room).saturating_sub(name_width).max(20), app.clock());
        Self { app, name_width, width, start: app.scene.team.started().unwrap_or(end), end }
    }

    pub fn heading(&self, doc: &mut Doc) {
        doc.row([]);
        doc.row([
            Span::styled(column("Timeline", self.name_width), doc.theme.title),
            Span::styled("■ working  · waiting or idle  ", doc.theme.muted),
            Span::styled("! blocked on you", doc.theme.attention),
        ]);
    }

    pub fn row(&self, agent: &Agent, doc: &mut Doc) {
        let (theme, style) = (doc.theme, labels::agent_style(self.app, agent));
        let mut cells = vec![Cell::Absent; self.width];
        for (from, to, kind) in stretches(self.app, agent) {
            let covered = cells.iter_mut().take(self.cell_at(to.unwrap_or(self.end)) + 1).skip(self.cell_at(from));
            covered.for_each(|cell| *cell = kind.max(*cell));
        }
        let runs = cells.chunk_by(PartialEq::eq).map(|run| match run[0] {
            Cell::Absent => Span::raw(" ".repeat(run.len())),
            Cell::Waiting => Span::styled("·".repeat(run.len()), theme.muted),
            Cell::Working => Span::styled("■".repeat(run.len()), style),
            Cell::Blocked => Span::styled("!".repeat(run.len()), theme.attention.bold()),
        });
        let name = column(&short_name(&agent.label, self.name_width - 2), self.name_width);
        doc.row([Span::styled(name, style)].into_iter().chain(runs));
    }

    pub fn scale(&self, doc: &mut Doc) {
        let [from, to] = [self.start, self.end].map(|at| labels::time_of_day(self.app, at));
        let (indent, rest) = (self.name_width, self.width - from.len());
        doc.row([Span::styled(format!("{:indent$}{from}{to:>rest$}", ""), doc.theme.muted)]);
    }

    fn cell_at(&self, at: Time) -> usize {
        let part = (at - self.start).as_seconds_f64() / (self.end - self.start).as_seconds_f64();
        ((part * self.width as f64) as usize).min(self.width - 1)
    }
}

fn stretches(app: &App, agent: &Agent) -> Vec<(Time, Option<Time>, Cell)> {
    let ended = matches!(agent.state, AgentState::Done | AgentState::Stopped).then_some(agent.since);
    let work = agent.turns.spans().into_iter().map(|(from, to)| (from, to.or(ended), Cell::Working));
    let asked = app.scene.team.requests.all().filter(|(asked, _)| asked.agent == agent.id);
    let blocked = asked.filter_map(|(asked, settled)| {
        let is_open = app.scene.team.queue().iter().any(|open| open.id == asked.id);
        (is_open || settled.is_some()).then_some((asked.at, settled.map(|(at, _)| *at), Cell::Blocked))
    });
    let held = agent.held_spans().map(|(from, to)| (from, to.or(ended), Cell::Blocked));
    [(agent.arrived, ended, Cell::Waiting)].into_iter().chain(work).chain(blocked).chain(held).collect()
}
