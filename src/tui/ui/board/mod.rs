//! Draws `crew teams`: totals, the list of runs and goals, and whatever is open over it.

mod goals;
mod hosts;
mod notes;
mod runs;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, Feed};
use super::doc::Doc;
use super::{Drawn, footer, hints, padded, part, prompt, take_bottom, take_top};
use crate::backlog::BacklogView;
use crate::base::text::plural;
use crate::model::Spend;
use crate::tui::app::{Action, Board, Overlay, Sheet, TeamsRow};

/// Below this width, what would stand beside a run or a goal goes under it.
const WIDE: u16 = 90;

pub fn draw(board: &Board, buffer: &mut Buffer) -> Drawn {
    let (app, mut area) = (&board.app, buffer.area);
    let mut canvas = Canvas::new(app, buffer);
    canvas.clear(area);
    part(&mut canvas, take_top(&mut area, 1), |canvas, area| totals(canvas, padded(area), board));
    let bottom = take_bottom(&mut area, 1);
    match &board.sheet {
        Some(open) => part(&mut canvas, area, |canvas, area| sheet(canvas, area, open)),
        None => part(&mut canvas, area, |canvas, area| list(canvas, area, board)),
    }
    if let Some(Overlay::Prompt(open)) = &app.overlay {
        part(&mut canvas, area, |canvas, area| prompt::draw(canvas, area, open));
    }
    if app.overlay.is_some() || app.typing.is_some() || app.notice.is_some() {
        part(&mut canvas, bottom, footer::draw);
    } else {
        part(&mut canvas, bottom, |canvas, area| keys(canvas, padded(area), board));
    }
    canvas.finish()
}

fn totals(canvas: &mut Canvas, area: Rect, board: &Board) {
    let theme = canvas.theme;
    let own_runs = Vec::from_iter(board.runs.iter().filter(|run| board.goal_of(run).is_none()));
    let working: usize = board.runs.iter().map(|run| run.overview.working.len()).sum();
    let mut spend: Spend = own_runs.iter().map(|run| run.overview.spend).sum();
    spend.cost = spend.cost + board.backlogs.iter().map(BacklogView::cost).sum();
    let mut figures = Line::default();
    match board.queue().len() {
        0 => {}
        1 => figures.push_span(Span::styled("1 needs you  ", theme.attention.bold())),
        waiting => figures.push_span(Span::styled(format!("{waiting} need you  "), theme.attention.bold())),
    }
    if working > 0 {
        figures.push_span(Span::styled(format!("{working} working  "), theme.good));
    }
    figures.push_span(Span::styled(spend.cost_label(), theme.title));

    let counts = match (own_runs.len(), board.backlogs.iter().flat_map(BacklogView::latest_goals).count()) {
        (runs, 0) => plural(runs, "run"),
        (0, goals) => plural(goals, "goal"),
        (runs, goals) => format!("{}, {}", plural(runs, "run"), plural(goals, "goal")),
    };
    let mut title = vec![Span::styled("crew teams  ", theme.accent), Span::styled(counts, theme.title)];
    if !board.hosts.is_empty() {
        title.push(Span::styled(format!("  {}", plural(board.hosts.len(), "host")), theme.muted));
    }
    title.extend(board.is_demo.then(|| Span::styled("  demo, pretended work", theme.muted)));
    canvas.split(area, title, figures);
}

fn list(canvas: &mut Canvas, mut area: Rect, board: &Board) {
    hosts::draw(canvas, &mut area, board);
    notes::draw(canvas, padded(take_top(&mut area, 1)), board);
    let (rows, Some((selected, _))) = (board.rows(), board.selection()) else { return nothing(canvas, padded(area)) };
    let heights = Vec::from_iter(rows.iter().enumerate().map(|(nth, row)| match row {
        TeamsRow::Run(_) => runs::height(area.width),
        TeamsRow::Backlog(backlog) => goals::heading_height(backlog, area.width),
        TeamsRow::Goal(_, goal) => goals::height(goal, area.width, nth == selected),
    }));
    // The gaps between runs and backlogs go before any row does.
    let wants_gap = |nth: usize| nth > 0 && !matches!(rows[nth], TeamsRow::Goal(..));
    let total = |from: usize, to: usize| heights[from..to].iter().map(|height| usize::from(*height)).sum::<usize>();
    let room = usize::from(area.height);
    let has_gaps = total(0, rows.len()) + (0..rows.len()).filter(|nth| wants_gap(*nth)).count() <= room;
    let mut first = selected;
    while first > 0 && (total(first - 1, selected + 1) <= room / 2 || total(first - 1, rows.len()) <= room) {
        first -= 1;
    }
    for (nth, row) in rows.iter().enumerate().skip(first) {
        take_top(&mut area, (has_gaps && wants_gap(nth)).into());
        let place = take_top(&mut area, heights[nth]);
        match *row {
            _ if place.is_empty() => break,
            TeamsRow::Run(run) => runs::draw(canvas, place, run, board.last_seen(&run.id), nth == selected),
            TeamsRow::Backlog(backlog) => {
                goals::draw_heading(canvas, place, backlog, board.last_seen(&backlog.key), nth == selected)
            }
            TeamsRow::Goal(_, goal) => goals::draw(canvas, place, goal, board.run_in(*row), nth == selected),
        }
    }
}

fn nothing(canvas: &mut Canvas, area: Rect) {
    let (mut doc, keymap) = (Doc::new(canvas.theme, area.width), &canvas.app.keymap);
    let offer = |action, what: &str| {
        keymap.key_for(action).map_or("Run".into(), |key| format!("Press {key} to {what}, or run"))
    };
    doc.styled("No run is live.", canvas.theme.title);
    doc.gap();
    doc.text(&format!(
        "{} `crew` or `crew --detach` in a project. It appears here as it starts.",
        offer(Action::NewRun, "start one")
    ));
    doc.gap();
    doc.text(&format!(
        "{} `crew backlog add`. Each goal is worked on apart, and lands once it is proved.",
        offer(Action::AddGoal, "hand off a goal")
    ));
    for (row, line) in area.rows().zip(doc.lines) {
        canvas.line(row, line);
    }
}

fn sheet(canvas: &mut Canvas, area: Rect, Sheet { title, content, pieces }: &Sheet) {
    let inside = canvas.frame(area, canvas.theme.border, Span::styled(title, canvas.theme.title), "");
    let item = |index: usize, doc: &mut Doc| match index.checked_sub(1) {
        Some(piece) => doc.diff_piece(&content.patch, pieces[piece].clone()),
        None => {
            doc.text(&content.text);
            doc.gap();
        }
    };
    canvas.scrolling(
        inside,
        canvas.app.selection.scroll,
        &Feed { count: 1 + pieces.len(), follows: false, item: &item },
    );
}

fn keys(canvas: &mut Canvas, area: Rect, board: &Board) {
    let app = canvas.app;
    if let Some(armed) = &board.armed {
        let question =
            format!("Press {} again to {}", app.keymap.key_for(armed.action).unwrap_or_default(), armed.words);
        return canvas.line(area, Span::styled(question, canvas.theme.attention.bold()));
    }
    let row = board.selection().map(|(_, row)| row);
    let is_paused = row.and_then(|row| board.run_in(row)).is_some_and(|run| run.overview.all_are_paused);
    let is_at_work =
        matches!(row, Some(TeamsRow::Backlog(backlog) | TeamsRow::Goal(backlog, _)) if backlog.is_at_work());
    let on_goal = [
        (Action::LandGoal, "land"),
        (Action::RetryGoal, "retry"),
        (Action::DropGoal, "drop"),
        (Action::RevertGoal, "revert"),
    ];
    let mut offered = Vec::from(on_goal);
    if board.sheet.is_none() {
        offered.splice(..0, [(Action::SignIn, "sign in"), (Action::Open, "open"), (Action::ReviewGoal, "review")]);
        offered.extend([
            (Action::Message, "message"),
            (Action::Pause, if is_paused { "resume" } else { "pause" }),
            (Action::EndRun, "end"),
            (Action::AddGoal, "add goal"),
            (Action::StartBacklog, if is_at_work { "stop" } else { "start" }),
            (Action::GoalEarlier, "earlier"),
            (Action::GoalLater, "later"),
            (Action::NewRun, "new"),
            (Action::NewWorktree, "new worktree"),
        ]);
    }
    offered.retain(|(action, _)| board.offers(*action));
    if !board.queue().is_empty() {
        offered.insert(0, (Action::Requests, "answer"));
    }
    let way_out = if board.sheet.is_some() { (Action::Back, "back") } else { (Action::Quit, "quit") };
    let way_out = Line::from_iter(hints::spans(app, way_out).into_iter().flatten());
    let room = usize::from(area.width).saturating_sub(way_out.width());
    canvas.split(area, hints::as_many_as_fit(app, Line::default(), offered, room), way_out);
}
