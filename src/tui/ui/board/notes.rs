//! The row under the totals: what there is to restore, and the plan's windows.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::model::LimitWindow;
use crate::tui::app::Board;
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::labels;

pub fn draw(canvas: &mut Canvas, area: Rect, board: &Board) {
    let of_runs = board.runs.iter().flat_map(|run| &run.overview.limits);
    let readings = of_runs.chain(board.backlogs.iter().flat_map(|backlog| &backlog.limits));
    let mut latest: BTreeMap<&str, &LimitWindow> = BTreeMap::new();
    for window in readings.filter(|window| window.is_current(canvas.app.now)) {
        if latest.get(window.name.as_str()).is_none_or(|known| window.is_later_than(known)) {
            latest.insert(&window.name, window);
        }
    }
    let windows: Line =
        latest.values().flat_map(|window| [Span::raw("  "), labels::window(canvas.app, window)]).collect();
    let cut_off = Span::styled(board.cut_off.clone().unwrap_or_default(), canvas.theme.attention);
    canvas.split(area, cut_off, windows);
}
