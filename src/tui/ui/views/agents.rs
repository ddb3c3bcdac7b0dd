//! Agents side by side, as they work.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::model::{Agent, AgentState};
use crate::tui::app::{ClickTarget, Scroll};
use crate::tui::ui::activity::Length;
use crate::tui::ui::canvas::{Canvas, Feed};
use crate::tui::ui::doc::Doc;
use crate::tui::ui::reader::agent_frame;

const NARROWEST_TILE: u16 = 39;
const LOWEST_TILE: u16 = 14;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    let (columns, rows) =
        (usize::from(area.width / NARROWEST_TILE).max(1), usize::from(area.height / LOWEST_TILE).clamp(1, 3));
    let shown = most_worth_showing(canvas, columns * rows);
    if shown.is_empty() {
        return canvas.empty(area, "No agent matches the filter.");
    }
    // Where there is a row to spare the lead has it, so that developers stand side by side.
    let is_apart = shown[0].id.is_lead() && (shown.len() - 1).div_ceil(columns) < rows;
    let (lead, others) = shown.split_at(is_apart.into());
    let per_row = others.len().div_ceil(others.len().div_ceil(columns).max(1)).max(1);
    let rows: Vec<&[&Agent]> = lead.chunks(1).chain(others.rchunks(per_row).rev()).collect();
    for (band, agents) in Layout::vertical(vec![Constraint::Fill(1); rows.len()]).split(area).iter().zip(rows) {
        for (tile, agent) in Layout::horizontal(vec![Constraint::Fill(1); agents.len()]).split(*band).iter().zip(agents)
        {
            let inside = agent_frame(canvas, *tile, agent, agent.id == app.selection.agent);
            let mut entries: Vec<_> = agent.activity.entries().rev().take(inside.height.into()).collect();
            entries.reverse();
            if entries.is_empty() {
                canvas.empty(inside, "Agents appear here side by side, with what they say and each tool call.");
            }
            let item = |index: usize, doc: &mut Doc| doc.entry(app, entries[index].1, Length::Brief);
            canvas.feed(inside, Scroll::default(), &Feed { count: entries.len(), follows: true, item: &item });
            canvas.target(*tile, ClickTarget::Agent(agent.id.clone()));
        }
    }
}

/// The selected agent, then those that need the user, those at work, then the newest, in the roster's order.
/// The lead comes last, since it has a view of its own.
fn most_worth_showing<'a>(canvas: &Canvas<'a>, room: usize) -> Vec<&'a Agent> {
    let mut agents: Vec<(usize, &Agent)> = canvas.app.roster().into_iter().enumerate().collect();
    agents.sort_by_key(|(_, agent)| {
        let has_ended = matches!(agent.state, AgentState::Done | AgentState::Stopped);
        (
            agent.id.is_lead(),
            agent.id != canvas.app.selection.agent,
            agent.state != AgentState::NeedsYou,
            has_ended,
            std::cmp::Reverse(agent.arrival),
        )
    });
    agents.truncate(room);
    agents.sort_by_key(|(position, _)| *position);
    agents.into_iter().map(|(_, agent)| agent).collect()
}
