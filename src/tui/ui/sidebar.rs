//! The roster, tasks and evidence at a glance.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::doc::{column, widest};
use super::{labels, padded, take_top};
use crate::evidence::{TaskRow, Verdict};
use crate::model::{Agent, AgentId, AgentState, TaskStatus};
use crate::tui::app::{ClickTarget, Context, EvidenceRow, Focus, View};

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    canvas.clear(area);
    area.rows().for_each(|row| canvas.line(row, Span::styled("│", theme.border)));
    // Clicks between the rows must not fall through to a pane below.
    canvas.target(area, ClickTarget::Agent(app.selection.agent.clone()));
    let mut area = padded(Rect { x: area.x + 1, width: area.width - 1, ..area });

    let (roster, tasks) = (app.roster(), app.task_rows());
    let evidence: Vec<EvidenceRow> = app.evidence_rows();
    let current = evidence
        .iter()
        .take_while(|row| evidence.first().is_some_and(|first| first.goal.number == row.goal.number))
        .count();
    // Each section has a heading, and two have a gap above. The lists share what the roster leaves.
    let room = usize::from(area.height).saturating_sub(5);
    let for_lists =
        (tasks.len().max(1) + current.max(1)).min((room / 3).max(2).max(room.saturating_sub(roster.len() * 2)));
    let for_evidence = current.max(1).min((for_lists / 2).max(for_lists.saturating_sub(tasks.len().max(1))));
    let for_roster = room.saturating_sub(for_lists).min(roster.len() * 2).max(1);

    let heading = take_top(&mut area, 1);
    let hidden = agents(canvas, take_top(&mut area, for_roster as u16), &roster);
    let title =
        if hidden > 0 { format!("Agents {} of {}", roster.len() - hidden, roster.len()) } else { "Agents".into() };
    canvas.rule(heading, title, app.context() == Context::Dashboard && app.selection.focus == Focus::Roster);

    let listed = || tasks.iter().filter_map(|row| row.task).filter(|task| task.status != TaskStatus::Removed);
    let (done, all) = (listed().filter(|task| task.status == TaskStatus::Completed).count(), listed().count());
    take_top(&mut area, 1);
    canvas.rule(
        take_top(&mut area, 1),
        if all > 0 { format!("Tasks {done} of {all} done") } else { "Tasks".into() },
        false,
    );
    task_list(canvas, take_top(&mut area, (for_lists - for_evidence) as u16), &tasks);

    take_top(&mut area, 1);
    canvas.rule(take_top(&mut area, 1), "Evidence", false);
    if evidence.is_empty() {
        canvas.line(area, Span::styled("QA's verdicts appear here", theme.muted));
    }
    let subject_width = widest(evidence[..current].iter().map(|row| row.subject), 12);
    let mut rows: Vec<_> = evidence[..current].iter().enumerate().collect();
    if rows.len() > usize::from(area.height) {
        // Bad news is the last to make room.
        rows.sort_by_cached_key(|(_, row)| row.verdict.is_none_or(Verdict::holds));
    }
    for ((index, row), line) in rows.into_iter().zip(area.rows()) {
        verdict_row(canvas, line, row, subject_width);
        canvas.target(line, ClickTarget::Row(View::Evidence, index));
    }
}

/// Returns how many did not fit.
fn agents(canvas: &mut Canvas, mut area: Rect, roster: &[&Agent]) -> usize {
    let app = canvas.app;
    let height = usize::from(area.height);
    let rows_each = if roster.len() * 2 <= height { 2 } else { 1 };
    let shown = in_view(roster, &app.selection.agent, height);
    for agent in &shown {
        let mut place = take_top(&mut area, rows_each);
        canvas.target(place, ClickTarget::Agent(agent.id.clone()));
        let (line, indent) = (take_top(&mut place, 1), " ".repeat(agent.depth.saturating_sub(1).min(3)));
        let spend = app.scene.team.spend_of(&agent.id);
        let (tokens, cost) = (labels::tokens(spend), spend.cost_label());
        let state = labels::state(canvas, agent);
        let state = Span::styled(column(&state.content, 13), state.style);
        // The narrowest sidebar has no room for tokens on this row.
        let has_room = line.width >= 44;
        let figures = [
            Span::styled(if has_room { format!("{tokens:>5}") } else { String::new() }, canvas.theme.muted),
            Span::raw(format!(" {cost:>6}")),
        ];
        let right: Line = [state].into_iter().chain(figures).collect();
        let name = labels::brief_name(
            &labels::name(app, agent),
            usize::from(line.width).saturating_sub(right.width() + indent.len() + 3),
        );
        let name =
            vec![Span::raw(indent.clone()), labels::state_mark(canvas.theme, agent.state), Span::raw(" "), name.bold()];
        canvas.split(line, name, right);
        if agent.id == app.selection.agent && !app.is_in_pane() {
            canvas.line(Rect { x: line.x - 1, width: 1, ..line }, Span::styled("›", canvas.theme.accent));
            if app.selection.focus == Focus::Roster {
                canvas.highlight(line);
            }
        }
        let context = agent.context_percent().filter(|percent| *percent > 0).map(|percent| format!("ctx {percent}%"));
        let aside =
            context.into_iter().chain((!has_room).then(|| format!("{tokens:>5}"))).collect::<Vec<_>>().join(" ");
        let is_full = agent.context_percent() >= Some(80);
        let doing: Line = [Span::raw(indent + "  ")].into_iter().chain(labels::doing(canvas, agent)).collect();
        canvas.split(
            place,
            doing,
            Span::styled(aside, if is_full { canvas.theme.attention } else { canvas.theme.muted }),
        );
    }
    roster.len() - shown.len()
}

/// As many as there is room for, in the roster's order: the selected one, those that need the user, then the nearest.
pub(super) fn in_view<'a>(roster: &[&'a Agent], selected: &AgentId, room: usize) -> Vec<&'a Agent> {
    let selected = roster.iter().position(|agent| agent.id == *selected).unwrap_or(0);
    let mut rows: Vec<usize> = (0..roster.len()).collect();
    rows.sort_by_key(|row| (*row != selected, roster[*row].state != AgentState::NeedsYou, row.abs_diff(selected)));
    rows.truncate(room);
    rows.sort_unstable();
    rows.into_iter().map(|row| roster[row]).collect()
}

fn task_list(canvas: &mut Canvas, area: Rect, tasks: &[TaskRow]) {
    let app = canvas.app;
    if tasks.is_empty() {
        canvas.line(area, Span::styled("The shared task list appears here", canvas.theme.muted));
    }
    // Finished tasks are the first to make room.
    let first_open =
        tasks.iter().position(|row| row.task.is_none_or(|task| task.status.is_open())).unwrap_or(tasks.len());
    let first = first_open.min(tasks.len().saturating_sub(area.height.into()));
    for ((index, row), line) in tasks.iter().enumerate().skip(first).zip(area.rows()) {
        let owner = labels::brief_name(&labels::task_owner(app, row), 12);
        canvas.split(line, vec![labels::task_mark(app, row), Span::raw(format!(" {}", row.title()))], owner);
        canvas.target(line, ClickTarget::Row(View::Tasks, index));
    }
}

pub fn verdict_row(canvas: &mut Canvas, line: Rect, row: &EvidenceRow, subject_width: usize) {
    let theme = canvas.theme;
    let (symbol, word) = labels::outcome(theme, row.verdict);
    let gist = row.verdict.map(|verdict| labels::gist(theme, verdict)).unwrap_or_default();
    let round = row
        .verdict
        .filter(|verdict| verdict.round > 1 || !verdict.holds())
        .map(|verdict| format!("round {}", verdict.round));
    let left = Line::from(vec![
        symbol,
        Span::raw(format!(" {} ", column(row.subject, subject_width))),
        word,
        Span::raw("  "),
        gist,
    ]);
    let round = round.filter(|round| left.width() + round.len() < usize::from(line.width));
    canvas.split(line, left, Span::styled(round.unwrap_or_default(), theme.muted));
}
