//! The seven views.

mod agents;
mod changes;
mod evidence;
mod mail;
mod sprint;
mod tasks;
mod timeline;
mod usage;

use ratatui::layout::Rect;

use super::canvas::Canvas;
use super::{padded, reader, take_top};
use crate::model::AgentId;
use crate::tui::app::{Context, View};

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    canvas.clear(area);
    if app.context() == Context::Reader {
        return;
    }
    let mut inside = padded(area);
    take_top(&mut inside, u16::from(area.height > 24));
    match app.selection.view {
        View::Lead => lead(canvas, area),
        View::Agents => agents::draw(canvas, area),
        View::Tasks => tasks::draw(canvas, inside),
        View::Mail => mail::draw(canvas, inside),
        View::Evidence => evidence::draw(canvas, inside),
        View::Changes => changes::draw(canvas, inside),
        View::Usage => usage::draw(canvas, inside),
    }
}

/// Where there is no pane, the lead's activity stands in for it.
fn lead(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    if let Some(lead) = app.scene.team.agent(&AgentId::lead()) {
        let inside = reader::agent_frame(canvas, area, lead, false);
        reader::history(canvas, inside, &lead.activity.entries().collect::<Vec<_>>(), app.selection.scroll);
    }
}
