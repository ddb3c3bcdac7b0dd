//! The files that each agent changed, with the diffs.

use std::collections::VecDeque;

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::app::View;
use crate::team::ChangedFile;
use crate::ui::canvas::{Canvas, Feed};
use crate::ui::doc::{Doc, column, widest};
use crate::ui::labels;

const NOBODY: &str = "someone else";

pub fn draw(canvas: &mut Canvas, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let rows = app.change_rows();
    let (selected, reach) = (app.row_in(rows.len()).unwrap_or(0), usize::from(area.height));
    let near = rows.iter().take(selected + reach).skip(selected.saturating_sub(reach));
    let names = near.map(|row| row.agent.as_ref().map_or(NOBODY, |id| app.team.name_of(id.as_str())));
    let name_width = widest(names, usize::from(area.width) / 4);
    let selected = canvas.list(&mut area, View::Changes, rows.len(), |canvas, line, index| {
        let Some(row) = &app.changed_file(&rows[index]) else { return };
        let name = row.agent.map_or(Span::styled(NOBODY, theme.muted), |agent| labels::name(app, agent));
        let left = vec![
            Span::styled(column(&labels::brief_name(&name, name_width).content, name_width + 2), name.style.not_bold()),
            Span::raw(app.team.show_path(row.path)),
        ];
        let mut right = VecDeque::from(labels::line_counts(theme, row.patches.iter().copied()));
        right.push_front(Span::styled(
            warnings(row).iter().map(|warning| format!("! {warning}  ")).collect::<String>(),
            theme.attention,
        ));
        canvas.split(line, left, Vec::from(right));
    });
    let Some(row) = selected.and_then(|index| app.changed_file(&rows[index])) else {
        return canvas
            .empty(area, "Nothing has changed yet. Each file that an agent changes appears here, with its diff.");
    };
    let item = |index: usize, doc: &mut Doc| {
        if index == 0 {
            doc.heading(&app.team.show_path(row.path));
        }
        if index == 0 && row.agent.is_none() {
            doc.styled("It changed outside the team, or while several agents were running commands.", theme.muted);
        }
        doc.row([]);
        match row.patches[index] {
            "" => doc.styled(
                "No lines to show: the file is empty, gone, binary or very large, or the edit is old.",
                theme.muted,
            ),
            patch => doc.diff("", patch),
        }
    };
    canvas.scrolling(area, app.scroll, &Feed { count: row.patches.len(), follows: false, item: &item });
}

fn warnings(row: &ChangedFile) -> Vec<String> {
    let shared = row.shared_with.map(|other| format!("also {}", other.name));
    shared.into_iter().chain(row.outside_brief.then(|| "outside the brief".into())).collect()
}
