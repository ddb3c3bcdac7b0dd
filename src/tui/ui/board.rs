//! Draws `crew teams`: totals, a few rows for each run, and the request that is open.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::doc::Doc;
use super::{Drawn, footer, hints, labels, padded, part, prompt, take_bottom, take_top};
use crate::base::text::plural;
use crate::model::scene::Progress;
use crate::model::{AgentState, Spend};
use crate::tui::app::{Action, Board, LiveRun, Overlay};

/// Below this width a run's goal has a row of its own.
const WIDE: u16 = 90;

pub fn draw(board: &Board, buffer: &mut Buffer) -> Drawn {
    let mut area = buffer.area;
    let mut canvas = Canvas::new(&board.app, buffer);
    canvas.clear(area);
    part(&mut canvas, take_top(&mut area, 1), |canvas, area| totals(canvas, padded(area), board));
    let bottom = take_bottom(&mut area, 1);
    part(&mut canvas, area, |canvas, area| runs(canvas, area, board));
    if let Some(Overlay::Prompt(open)) = &board.app.overlay {
        part(&mut canvas, area, |canvas, area| prompt::draw(canvas, area, open));
    }
    let app = &board.app;
    if app.overlay.is_some() || app.typing.is_some() || app.notice.is_some() {
        part(&mut canvas, bottom, footer::draw);
    } else {
        part(&mut canvas, bottom, |canvas, area| keys(canvas, padded(area), board));
    }
    canvas.finish()
}

fn totals(canvas: &mut Canvas, area: Rect, board: &Board) {
    let theme = canvas.theme;
    let overviews = || board.runs.iter().map(|run| &run.overview);
    let working: usize = overviews().map(|overview| overview.working.len()).sum();
    let spend: Spend = overviews().map(|overview| overview.spend).sum();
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
    let title =
        vec![Span::styled("crew teams  ", theme.accent), Span::styled(plural(board.runs.len(), "run"), theme.title)];
    canvas.split(area, title, figures);
}

fn runs(canvas: &mut Canvas, mut area: Rect, board: &Board) {
    take_top(&mut area, 1);
    let Some((selected, _)) = board.selection() else { return none(canvas, padded(area)) };
    let rows = if area.width < WIDE { 3 } else { 2 };
    // The gap between runs goes before any run does.
    let height = rows + u16::from(board.runs.len() * usize::from(rows + 1) <= usize::from(area.height) + 1);
    let fitting = usize::from((area.height + height - rows) / height).max(1);
    let first = selected.saturating_sub(fitting / 2).min(board.runs.len().saturating_sub(fitting));
    for (nth, live) in board.runs.iter().enumerate().skip(first).take(fitting) {
        let place = take_top(&mut take_top(&mut area, height), rows);
        run(canvas, place, live, nth == selected);
    }
}

fn none(canvas: &mut Canvas, area: Rect) {
    let mut doc = Doc::new(canvas.theme, area.width);
    doc.styled("No run is live.", canvas.theme.title);
    doc.gap();
    let key = canvas
        .app
        .keymap
        .key_for(Action::NewRun)
        .map(|key| format!("Press {key} to start one, or run"))
        .unwrap_or("Run".into());
    doc.text(&format!("{key} `crew` or `crew --detach` in a project. It appears here as it starts."));
    for (row, line) in area.rows().zip(doc.lines) {
        canvas.line(row, line);
    }
}

fn run(canvas: &mut Canvas, mut area: Rect, run: &LiveRun, is_selected: bool) {
    let (theme, overview) = (canvas.theme, &run.overview);
    let muted = |text: String| Span::styled(text, theme.muted);
    let share = |(part, whole): (usize, usize), word: &str| (whole > 0).then(|| format!("{part}/{whole} {word}"));
    let shares: Vec<String> =
        [share(overview.tasks, "tasks"), share(overview.proved, "proved")].into_iter().flatten().collect();
    let (state, words) = standing(canvas, run);

    let cursor = Span::styled(if is_selected { "› " } else { "  " }, theme.accent);
    let mut title = Line::from(vec![
        cursor,
        labels::state_mark(theme, state),
        Span::styled(format!(" {}", run.name()), theme.title),
    ]);
    title.extend(run.branch.iter().map(|branch| muted(format!(" {branch}"))));
    let cost = Span::styled(format!("  {} ", overview.spend.cost_label()), theme.title);
    let top = take_top(&mut area, 1);
    let indented = |row: Rect| Rect { x: row.x + 4.min(row.width), width: row.width.saturating_sub(5), ..row };
    if top.width < WIDE {
        canvas.split(top, title, cost);
        canvas.split(indented(take_top(&mut area, 1)), overview.goal.as_str(), muted(shares.join("  ")));
    } else {
        title.push_span(format!("  {}", overview.goal));
        canvas.split(top, title, vec![muted(shares.join("  ")), cost]);
    }
    if is_selected {
        canvas.highlight(top);
    }
    let aside = match (overview.queue.first(), overview.queue.len()) {
        (Some(oldest), 1) => Span::styled(canvas.since(oldest.at), theme.attention),
        (Some(oldest), count) => Span::styled(format!("{} +{}", canvas.since(oldest.at), count - 1), theme.attention),
        (None, _) => muted(if overview.attached { "attached" } else { "" }.into()),
    };
    canvas.split(indented(area), words, aside);
}

/// What most needs saying of a run.
fn standing(canvas: &Canvas, run: &LiveRun) -> (AgentState, Line<'static>) {
    let (theme, overview) = (canvas.theme, &run.overview);
    let (state, words, style) = match (overview.queue.first(), overview.failed.first(), overview.progress) {
        _ if run.is_silent => return (AgentState::Failed, Line::styled("does not answer", theme.bad)),
        (Some(oldest), ..) => (AgentState::NeedsYou, format!("{} {}", oldest.label(), oldest.summary), theme.attention),
        (_, Some((name, error)), _) => (AgentState::Failed, format!("{name} has failed: {error}"), theme.bad),
        _ if overview.all_are_paused => (AgentState::Paused, "all paused".into(), theme.attention),
        _ if !overview.paused.is_empty() => {
            (AgentState::Paused, format!("{} paused", overview.paused.join(", ")), theme.attention)
        }
        (.., Progress::NotStarted) => (AgentState::Idle, "waits for a prompt".into(), theme.muted),
        (.., Progress::Finished) => (AgentState::Done, "finished".into(), theme.muted),
        _ if overview.working.is_empty() => (AgentState::Working, "working".into(), theme.good),
        _ => (AgentState::Working, String::new(), theme.good),
    };
    let mut line = Line::from(Span::styled(words, style));
    if !overview.working.is_empty() {
        let separator = if line.width() > 0 { " · " } else { "" };
        line.push_span(Span::styled(format!("{separator}{} working", overview.working.join(", ")), theme.good));
    }
    (state, line)
}

fn keys(canvas: &mut Canvas, area: Rect, board: &Board) {
    let app = canvas.app;
    let run = board.selection().map(|(_, run)| run);
    if let (Some(run), Some(_), Some(key)) = (run, &board.armed, app.keymap.key_for(Action::EndRun)) {
        return canvas.line(
            area,
            Span::styled(format!("Press {key} again to end {}", run.title()), canvas.theme.attention.bold()),
        );
    }
    let mut offered = Vec::from_iter((!board.queue().is_empty()).then_some((Action::Escalations, "answer")));
    if let Some(run) = run {
        let pause = if run.overview.all_are_paused { "resume" } else { "pause" };
        offered.extend([
            (Action::Open, "open"),
            (Action::Message, "message"),
            (Action::Pause, pause),
            (Action::EndRun, "end"),
        ]);
    }
    offered.extend([(Action::NewRun, "new"), (Action::NewWorktree, "new worktree")]);
    let quit = Line::from_iter(hints::spans(app, (Action::Quit, "quit")).into_iter().flatten());
    canvas.split(
        area,
        hints::as_many_as_fit(app, Line::default(), offered, usize::from(area.width).saturating_sub(quit.width())),
        quit,
    );
}
