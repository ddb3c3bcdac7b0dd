//! The rows of a run that belongs to no goal.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::WIDE;
use crate::model::scene::Progress;
use crate::model::{AgentState, Time, clock_time};
use crate::tui::app::LiveRun;
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::{labels, take_top};

/// In a narrow window its goal has a row of its own.
pub fn height(width: u16) -> u16 {
    if width < WIDE { 3 } else { 2 }
}

pub fn draw(canvas: &mut Canvas, mut area: Rect, run: &LiveRun, last_seen: Option<Time>, is_selected: bool) {
    let (theme, overview) = (canvas.theme, &run.overview);
    let muted = |text: String| Span::styled(text, theme.muted);
    let share = |(part, whole): (usize, usize), word: &str| (whole > 0).then(|| format!("{part}/{whole} {word}"));
    let shares: Vec<String> =
        [share(overview.tasks, "tasks"), share(overview.proved, "proved")].into_iter().flatten().collect();
    let (state, words) = match last_seen {
        Some(at) => {
            let (_, words) = standing(canvas, &LiveRun { is_silent: false, ..run.clone() });
            (AgentState::Idle, muted(format!("last seen {} ago: {words}", canvas.since(at))).into())
        }
        None => standing(canvas, run),
    };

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
        (Some(oldest), ..) => {
            (AgentState::NeedsYou, format!("{} {}", oldest.background.name, oldest.summary), theme.attention)
        }
        (_, Some((name, error)), _) => (AgentState::Failed, format!("{name} has failed: {error}"), theme.bad),
        _ if overview.all_are_paused => (AgentState::Paused, "all paused".into(), theme.attention),
        _ if let Some(until) = overview.waits_for_reset.filter(|_| overview.progress == Progress::Working) => {
            let until = clock_time(until, canvas.app.now, &canvas.app.time_zone);
            (AgentState::Paused, format!("paused until {until}, to leave you the rest of the limit"), theme.attention)
        }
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
