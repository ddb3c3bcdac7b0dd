//! The rows of a backlog: its heading, and one for each goal, with a second where there is more to say.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::WIDE;
use crate::backlog::{BacklogView, GoalState, GoalView};
use crate::base::text::one_line;
use crate::model::{Time, Usd};
use crate::tui::app::LiveRun;
use crate::tui::theme::Theme;
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::doc::column;
use crate::tui::ui::take_top;

pub fn heading_height(backlog: &BacklogView, width: u16) -> u16 {
    1 + u16::from(width < WIDE) + u16::from(backlog.fault.is_some())
}

pub fn draw_heading(
    canvas: &mut Canvas,
    mut area: Rect,
    backlog: &BacklogView,
    last_seen: Option<Time>,
    is_selected: bool,
) {
    let theme = canvas.theme;
    let mode = match (backlog.is_started, backlog.lands) {
        (false, _) => Span::styled("not started", theme.attention),
        (true, true) => Span::styled("lands when proved", theme.muted),
        (true, false) => Span::styled("stops at ready", theme.muted),
    };
    let mode = last_seen.map_or(mode, |at| Span::styled(format!("last seen {} ago", canvas.since(at)), theme.bad));
    let budget = backlog.budget.map(|budget| format!(" of {budget}")).unwrap_or_default();
    let cost = Span::styled(format!("  {}{budget} ", backlog.cost()), theme.title);
    let mut title =
        vec![cursor(theme, is_selected), Span::styled(format!("{} backlog  ", backlog.name()), theme.title)];
    let top = take_top(&mut area, 1);
    if top.width < WIDE {
        canvas.split(top, title, cost);
        canvas.split(indented(take_top(&mut area, 1), 2), backlog.tally(), mode);
    } else {
        title.push(backlog.tally().into());
        canvas.split(top, title, vec![mode, cost]);
    }
    if is_selected {
        canvas.highlight(top);
    }
    if let Some(fault) = &backlog.fault {
        canvas.line(indented(area, 2), Span::styled(fault.to_string(), theme.bad));
    }
}

/// Why a goal waits for the user is always shown. Any other reason is shown where there is room, or when selected.
fn has_second_row(goal: &GoalView, width: u16, is_selected: bool) -> bool {
    let needs_saying = goal.reason.is_some() && (goal.waits_for_user() || is_selected);
    needs_saying || (is_selected && width < WIDE && goal.proof.is_some())
}

pub fn height(goal: &GoalView, width: u16, is_selected: bool) -> u16 {
    1 + u16::from(has_second_row(goal, width, is_selected))
}

pub fn draw(canvas: &mut Canvas, mut area: Rect, goal: &GoalView, run: Option<&LiveRun>, is_selected: bool) {
    let (theme, top) = (canvas.theme, take_top(&mut area, 1));
    let (mark, style) = mark(theme, goal.state);
    let title_style = if goal.state == GoalState::Dropped { theme.muted } else { Style::new() };
    let title = vec![
        cursor(theme, is_selected),
        Span::styled(format!("{mark} "), style),
        Span::styled(format!("{:>2} ", goal.id.to_string()), theme.muted),
        Span::styled(column(goal.state.words(), 11), style),
        Span::styled(goal.title(), title_style),
    ];
    let cost = if goal.run.is_some() { Usd::from_dollars(goal.cost_usd).to_string() } else { String::new() };
    let mut figures = Line::default();
    let has_second_row = has_second_row(goal, top.width, is_selected);
    if top.width >= WIDE {
        let note = note(goal, run, has_second_row);
        figures.push_span(Span::styled(column(&note, usize::from(top.width) * 3 / 10), theme.muted));
    }
    figures.push_span(Span::styled(format!(" {:>4}", canvas.since(goal.since)), theme.muted));
    figures.push_span(format!(" {cost:>6} "));
    canvas.split(top, title, figures);
    if is_selected {
        canvas.highlight(top);
    }
    if let Some(words) = goal.reason.as_ref().or(goal.proof.as_ref()).filter(|_| has_second_row) {
        let style = if goal.waits_for_user() && goal.reason.is_some() { theme.attention } else { theme.muted };
        canvas.line(indented(area, 7), Span::styled(one_line(words), style));
    }
}

fn note(goal: &GoalView, run: Option<&LiveRun>, has_second_row: bool) -> String {
    let proof = goal.proof.clone().unwrap_or_default();
    let reason = goal.reason.as_ref().filter(|_| !has_second_row && goal.state != GoalState::Landed);
    match (run, reason, &goal.commit) {
        (Some(run), ..) if run.is_silent => "does not answer".into(),
        (_, Some(reason), _) => one_line(reason),
        (Some(run), ..) if !run.overview.working.is_empty() => format!("{} working", run.overview.working.join(", ")),
        (.., Some(commit)) => format!("{commit:.7} {proof}"),
        _ => proof,
    }
}

fn mark(theme: &Theme, state: GoalState) -> (&'static str, Style) {
    match state {
        GoalState::Waiting => ("○", theme.muted),
        GoalState::Preparing => ("◌", Style::new()),
        GoalState::Working => ("●", theme.good),
        GoalState::NeedsYou => ("!", theme.attention.bold()),
        GoalState::Ready => ("▶", theme.accent),
        GoalState::Landing => ("◐", theme.accent),
        GoalState::Landed => ("✓", theme.good),
        GoalState::Parked => ("✗", theme.bad),
        GoalState::Dropped => ("■", theme.muted),
    }
}

fn cursor(theme: &Theme, is_selected: bool) -> Span<'static> {
    Span::styled(if is_selected { "› " } else { "  " }, theme.accent)
}

fn indented(row: Rect, by: u16) -> Rect {
    Rect { x: row.x + by.min(row.width), width: row.width.saturating_sub(by + 1), ..row }
}
