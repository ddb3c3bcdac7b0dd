//! The shared task list, joined to the briefs on disk.

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::evidence::TaskRow;
use crate::model::Task;
use crate::tui::app::{App, View};
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::doc::{Doc, column, widest};
use crate::tui::ui::labels;

pub fn draw(canvas: &mut Canvas, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let rows = app.task_rows();
    let owner_width =
        widest(app.scene.team.agents().map(|agent| agent.label.as_str()), usize::from(area.width) / 5).max(8);
    let selected = canvas.list(&mut area, View::Tasks, rows.len(), |canvas, line, index| {
        let row = &rows[index];
        let number = Span::styled(
            format!(" {:<4}", row.task.map(|task| format!("#{}", task.id)).unwrap_or_default()),
            theme.muted,
        );
        let (owner, (_, outcome)) = (labels::task_owner(app, row), labels::outcome(theme, row.verdict()));
        let right = vec![
            Span::styled(
                column(&labels::brief_name(&owner, owner_width).content, owner_width + 1),
                owner.style.not_bold(),
            ),
            Span::styled(format!(" {} ", column(&status(app, row), 15)), theme.muted),
            Span::styled(column(if row.verdict().is_some() { &outcome.content } else { "" }, 7), outcome.style),
        ];
        canvas.split(line, vec![labels::task_mark(app, row), number, Span::raw(row.title())], right);
    });
    match selected {
        Some(index) => canvas.document(area, app.selection.scroll, |doc| details(app, &rows[index], doc)),
        None => canvas.empty(
            area,
            "No tasks yet. The team's shared list, and any briefs under .team/tasks, appear here with their owners.",
        ),
    }
}

fn on_board<'a>(row: &TaskRow<'a>) -> Option<&'a str> {
    let id = &row.brief?.id;
    row.goal?.board.iter().find(|entry| entry.task == *id).map(|entry| entry.status.as_str())
}

fn status(app: &App, row: &TaskRow) -> String {
    let Some(task) = row.task else { return on_board(row).unwrap_or("briefed").into() };
    let blockers: Vec<String> = app.scene.team.tasks.blockers(task).map(|blocker| format!("#{}", blocker.id)).collect();
    if blockers.is_empty() || !task.status.is_open() {
        task.status.word().into()
    } else {
        format!("blocked by {}", blockers.join(" "))
    }
}

fn details(app: &App, row: &TaskRow, doc: &mut Doc) {
    let tasks = &app.scene.team.tasks;
    let listed = |tasks: &mut dyn Iterator<Item = &Task>| {
        tasks.map(|task| format!("#{} {}", task.id, task.subject)).collect::<Vec<_>>().join("\n")
    };
    doc.heading(&row.title());
    doc.field("Status", &status(app, row));
    doc.field("Owner", &labels::task_owner(app, row).content);
    if let Some(task) = row.task {
        doc.field("Waits for", &listed(&mut tasks.blockers(task)));
        doc.field(
            "Blocks",
            &listed(
                &mut tasks
                    .iter()
                    .filter(|other| task.blocks.contains(&other.id) || other.blocked_by.contains(&task.id)),
            ),
        );
        doc.gap();
        doc.text(&task.description);
    }
    let Some(brief) = row.brief else { return };
    doc.heading(&format!("Brief {}", brief.id));
    doc.field("For", brief.owner.as_deref().unwrap_or_default());
    doc.field("On board", on_board(row).unwrap_or_default());
    doc.field("Goal", &brief.goal);
    doc.field("Files", &brief.files.join("\n"));
    doc.field("Contract", &brief.contract);
    doc.field("UI", brief.ui_url.as_deref().unwrap_or_default());
    doc.field(
        "Criteria",
        &brief.criteria.iter().map(|criterion| format!("• {criterion}")).collect::<Vec<_>>().join("\n"),
    );
    doc.field("Run", &brief.run.join("\n"));
    if let Some(plan) = row.goal.and_then(|goal| goal.plan.as_deref()) {
        doc.heading("The plan");
        doc.markdown(plan);
    }
}
