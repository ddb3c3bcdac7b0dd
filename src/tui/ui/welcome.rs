//! What a user is told on coming back to a run.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::canvas::Canvas;
use super::doc::Doc;
use super::labels;
use crate::evidence::NewsKind;
use crate::tui::app::Action;

const WIDEST: u16 = 76;

pub fn draw(canvas: &mut Canvas, area: Rect, since: Option<crate::model::Time>) {
    let (app, theme) = (canvas.app, canvas.theme);
    let width = area.width.saturating_sub(4).min(WIDEST);
    let mut doc = Doc::new(theme, width.saturating_sub(4));
    for (kind, text) in since.map(|since| app.scene.team.news_since(since)).unwrap_or_default() {
        let (label, style) = match kind {
            NewsKind::Finished => ("Finished", theme.muted),
            NewsKind::Failed => ("Failed", theme.bad),
            NewsKind::Proved => ("Proved", theme.good),
            NewsKind::Unproved => ("Unproved", theme.attention),
            NewsKind::Waiting => ("Waiting", theme.attention),
            NewsKind::Spent => ("Spent", theme.muted),
        };
        doc.item(Span::styled(format!("{label:<10}"), style), [Span::raw(text)]);
    }
    if let Some(hung_up) = app.scene.team.hung_up_at() {
        doc.gap();
        let key = |action| Span::styled(app.keymap.key_for(action).unwrap_or_default(), theme.accent);
        doc.text(&format!("The terminal closed at {}, so every agent is paused.", labels::time_of_day(app, hung_up)));
        doc.gap();
        doc.item("", [key(Action::Open), Span::raw(" go on   "), key(Action::Back), Span::raw(" stay paused")]);
    }
    let height = (doc.lines.len() as u16 + 2).min(area.height);
    let place = Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height);
    canvas.clear(place.outer(Margin::new(1, 0)).intersection(area));
    let way_out = if app.scene.team.hung_up_at().is_some() { "" } else { "any key closes this" };
    let inside = canvas.frame(
        place,
        theme.accent,
        Span::styled("While you were away", theme.title),
        Span::styled(way_out, theme.muted),
    );
    for (row, line) in inside.rows().zip(doc.lines) {
        canvas.line(row, line);
    }
}
