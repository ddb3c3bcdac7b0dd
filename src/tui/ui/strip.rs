//! The row of agents and verdicts that stands in for the sidebar in a narrow window.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::doc::column;
use super::sidebar::in_view;
use super::{labels, padded};
use crate::model::Agent;
use crate::tui::app::ClickTarget;

/// For a count such as `+12`.
const REST_WIDTH: usize = 3;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    canvas.clear(area);
    let mut area = padded(area);
    let verdicts = app.scene.team.evidence().current().into_iter().flat_map(|goal| goal.latest_of_each());
    let mut verdicts: Vec<_> = verdicts.collect();
    verdicts.sort_by_key(|verdict| verdict.holds());
    let chips = verdicts.iter().take(2).flat_map(|verdict| {
        let (_, word) = labels::outcome(theme, Some(verdict));
        [Span::raw(format!("  {} ", column(&verdict.subject, verdict.subject.len().min(8)))), word]
    });
    let chips: Line = chips.collect();
    canvas.split(area, "", chips.clone());
    area.width = area.width.saturating_sub(chips.width() as u16);

    let roster = app.roster();
    let chip = |agent: &Agent| {
        Line::from(vec![
            labels::state_mark(theme, agent.state),
            Span::raw(" "),
            labels::brief_name(&labels::name(app, agent), 14),
        ])
    };
    let fits = |shown: &Vec<&Agent>| {
        let rest = if shown.len() < roster.len() { REST_WIDTH + 2 } else { 0 };
        shown.iter().map(|agent| chip(agent).width() + 2).sum::<usize>() + rest <= usize::from(area.width) + 2
    };
    let most = roster.len().min(usize::from(area.width) / 5);
    let shown =
        (1..=most).rev().map(|room| in_view(&roster, &app.selection.agent, room)).find(fits).unwrap_or_default();
    for agent in &shown {
        let chip = chip(agent);
        let place = Rect { width: chip.width() as u16, ..area };
        canvas.line(place, chip);
        canvas.target(place, ClickTarget::Agent(agent.id.clone()));
        if agent.id == app.selection.agent && !app.is_in_pane() {
            canvas.highlight(place);
        }
        area = Rect { x: place.right() + 2, width: area.width.saturating_sub(place.width + 2), ..area };
    }
    if shown.len() < roster.len() {
        canvas.line(area, Span::styled(format!("+{}", roster.len() - shown.len()), theme.muted));
    }
}
