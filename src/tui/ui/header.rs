//! The top row, with the state of the whole run, and the row of views below it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::{labels, padded};
use crate::base::text::{count, plural};
use crate::formats::report::Outcome;
use crate::model::{AgentState, clock_time};
use crate::tui::app::{App, ClickTarget, RunMode, VIEWS};

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let team = &app.scene.team;
    let in_state = |state| team.active_agents().filter(|agent| agent.state == state).count();
    let counted =
        |number: usize, words: &str, style| (number > 0).then(|| Span::styled(format!("{number} {words}"), style));
    let (totals, problems) = (team.totals(), app.problems().len());
    let cost = match app.scene.budget {
        Some(budget) if budget.is_nearly_spent() => {
            Span::styled(format!("{} of {}", budget.spent, budget.limit), theme.attention.bold())
        }
        Some(budget) => Span::styled(format!("{} of {}", budget.spent, budget.limit), theme.title),
        None => Span::styled(totals.spend.cost_label(), theme.title),
    };
    let now = app.clock();
    let time = |at| clock_time(at, now, &app.time_zone);
    let waits = team.waits_for_reset().zip(team.reserve());
    let waits = waits.map(|(until, reserve)| format!("paused until {} to leave {}%", time(until), reserve.percent()));
    let reached = team.limit_resets(now).map(|resets| format!("limit resets {}", time(resets)));
    let reached = waits.or(reached).map(|words| Span::styled(words, theme.attention.bold()));
    let windows = team.usage.limits.windows(now);
    let windows =
        windows.map(|window| (if window.is_nearly_used_up() { 2 } else { 3 }, Some(labels::window(app, window))));
    // In the order shown, each with its rank. In a narrow window the highest ranks go first.
    let mut figures: Vec<(u8, Span)> = [
        (
            0,
            counted(
                team.queue().len(),
                if team.queue().len() == 1 { "needs you" } else { "need you" },
                theme.attention.bold(),
            ),
        ),
        (1, team.all_are_paused().then(|| Span::styled("all paused", theme.attention))),
        (4, counted(in_state(AgentState::Working), "working", theme.good)),
        (3, counted(in_state(AgentState::Failed), "failed", theme.bad)),
        (2, (problems > 0).then(|| Span::styled(format!("! {}", plural(problems, "problem")), theme.attention))),
        (3, app.scene.catching_up.then(|| Span::styled("reading history…", theme.muted))),
        (
            5,
            (team.teams_are_on() && !matches!(app.scene.mode, RunMode::Replay(_)))
                .then(|| Span::styled("teams on", theme.muted)),
        ),
        (6, Some(Span::styled(format!("{} tokens", count(totals.spend.tokens.total())), theme.muted))),
        (1, Some(cost)),
    ]
    .into_iter()
    .chain(windows)
    .chain([(0, reached)])
    .filter_map(|(rank, span)| Some((rank, span?)))
    .collect();

    let project = team.project_name();
    let mut title = Line::from(vec![Span::styled("crew  ", theme.accent), Span::styled(project, theme.title)]);
    title.extend(situation(app).into_iter().flat_map(|span| [Span::styled(" · ", theme.muted), span]));
    // A long title is cut for the figures that matter, and for no others.
    let room = |rank: u8| {
        let most = usize::from(area.width) * if rank > 5 { 5 } else { 3 } / 5;
        usize::from(area.width).saturating_sub(title.width().min(most) + 3)
    };
    while let Some(least) = (0..figures.len()).max_by_key(|index| figures[*index].0)
        && figures.iter().map(|(_, span)| span.width() + 2).sum::<usize>() > room(figures[least].0)
    {
        figures.remove(least);
    }
    let figures: Line = figures.into_iter().flat_map(|(_, span)| [Span::raw("  "), span]).collect();
    let sprint = team.evidence().current().and_then(|goal| goal.sprint.as_ref());
    let phases: Line = sprint
        .into_iter()
        .flat_map(|sprint| [vec![Span::raw("   ")], labels::phases(theme, sprint)].concat())
        .collect();
    if title.width() + phases.width() + figures.width() + 3 <= usize::from(area.width) {
        title.extend(phases);
    }
    canvas.clear(area);
    canvas.split(padded(area), title, figures);
}

/// What kind of run this is, and how far its workflow has come.
fn situation(app: &App) -> Vec<Span<'static>> {
    let (theme, evidence) = (&app.theme, app.scene.team.evidence());
    let mode = match app.scene.mode {
        RunMode::Host => None,
        RunMode::Watch => Some(if app.scene.team.is_live() { "watching" } else { "ended" }.to_owned()),
        RunMode::Replay(playback) => {
            let kind = if playback.is_demo { "demo, scripted model" } else { "replay" };
            let pace = match playback.paused {
                _ if playback.has_ended() => "■".into(),
                _ if playback.waits_for_answer => "‖ waits for you".into(),
                true => "‖".into(),
                false => format!("▶ {}x", playback.speed),
            };
            Some(format!("{kind} {pace} {:.0}%", playback.progress * 100.0))
        }
    };
    let progress = evidence.current().and_then(|goal| {
        if let Some(sprint) = &goal.sprint {
            return Some(Span::styled(
                sprint.progress(),
                if sprint.is_escalated() { theme.bad } else { Default::default() },
            ));
        }
        let failing = goal.latest_of_each();
        let round = failing.filter(|verdict| verdict.outcome() == Outcome::Fail).map(|verdict| verdict.round).max()?;
        let allowed = evidence.config.max_fix_rounds as usize;
        Some(Span::raw(if round > allowed {
            "fix rounds used up".into()
        } else {
            format!("fix round {round} of {allowed}")
        }))
    });
    mode.map(|mode| Span::styled(mode, theme.muted)).into_iter().chain(progress).collect()
}

pub fn draw_tabs(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    canvas.clear(area);
    let mut rest = area;
    for (view, action, name) in VIEWS {
        let key = app.keymap.key_for(action).unwrap_or_default();
        let tab = Line::from(vec![
            Span::styled(format!(" {key} "), theme.accent),
            Span::styled(format!("{name} "), theme.muted),
        ]);
        let place = Rect { width: (tab.width() as u16).min(rest.width), ..rest };
        canvas.line(place, tab);
        canvas.target(place, ClickTarget::View(view));
        if view == app.selection.view {
            canvas.buffer.set_style(place, ratatui::style::Style::reset().patch(theme.base));
            canvas.highlight(place);
        }
        rest = Rect { x: place.right(), width: rest.width - place.width, ..rest };
    }
}
