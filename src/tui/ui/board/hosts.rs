//! A row for each host that is out of reach, or has something to restore.

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::tui::app::{Board, LinkState};
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::{padded, take_top};

/// Takes its rows from the top of `area`, and at most a third of them.
pub fn draw(canvas: &mut Canvas, area: &mut Rect, board: &Board) {
    let theme = canvas.theme;
    let (mut rows, mut connecting) = (Vec::new(), Vec::new());
    for standing in &board.hosts {
        match &standing.link {
            LinkState::Up => {
                let cut_off = standing.restorable.in_words(&format!("crew --host {}", standing.host));
                rows.extend(cut_off.map(|words| Span::styled(words, theme.attention)));
            }
            LinkState::Connecting => connecting.push(standing.host.to_string()),
            LinkState::Down(fault) => rows.push(Span::styled(format!("{}: {fault}", standing.host), theme.bad)),
        }
    }
    if !connecting.is_empty() {
        rows.push(Span::styled(format!("{}: connecting…", connecting.join(", ")), theme.muted));
    }
    let room = usize::from(area.height / 3).max(1);
    let left_out = rows.len().saturating_sub(room);
    for (nth, row) in (1..=room).zip(rows) {
        let more = if nth == room && left_out > 0 { format!("+{left_out}") } else { String::new() };
        canvas.split(padded(take_top(area, 1)), row, Span::styled(more, theme.bad));
    }
}
