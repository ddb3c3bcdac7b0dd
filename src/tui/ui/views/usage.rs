//! Tokens and cost by agent, model and task.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::timeline::Timeline;
use crate::base::text::{count, elapsed};
use crate::model::window_label;
use crate::model::{Agent, Spend, Tokens};
use crate::tui::app::App;
use crate::tui::ui::canvas::{Canvas, Feed};
use crate::tui::ui::doc::{Doc, column};
use crate::tui::ui::labels;

const FIGURES_WIDTH: usize = 49;

/// The view, in pieces that are laid out only when they can be seen.
enum UsageRow<'a> {
    Summary,
    Heading(&'static str),
    /// `share` is its cost as a part of the table's highest.
    Figures {
        name: Span<'a>,
        spend: Spend,
        share: f64,
    },
    TimelineHeading,
    Timeline(&'a Agent),
    TimelineScale,
}

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    if app.scene.team.totals().spend.tokens.total() == 0 {
        return canvas.empty(area, "Nothing spent yet. Tokens and cost by agent, model and task appear here, with a timeline of who worked when.");
    }
    let roster = app.roster();
    let by_agent = roster.iter().map(|agent| (labels::name(app, agent), app.scene.team.spend_of(&agent.id)));
    let by_model = app.scene.team.totals().by_model.iter().map(|(id, spend)| (Span::raw(labels::model(id)), *spend));
    let by_task = app.scene.team.spend_by_task_and_rest().into_iter().map(|(task, spend)| (Span::raw(task), spend));

    let mut rows = vec![UsageRow::Summary];
    rows.extend(table("By agent", by_agent.collect()));
    rows.push(UsageRow::TimelineHeading);
    rows.extend(roster.iter().copied().map(UsageRow::Timeline));
    rows.push(UsageRow::TimelineScale);
    rows.extend(table("By model", by_model.collect()));
    rows.extend(table("By task", by_task.collect()));

    let timeline = Timeline::new(app, &roster, area.width);
    let item = |index: usize, doc: &mut Doc| match &rows[index] {
        UsageRow::Summary => summary(app, doc),
        UsageRow::Heading(title) => heading(title, doc),
        UsageRow::Figures { name, spend, share } => figures(name, *spend, *share, doc),
        UsageRow::TimelineHeading => timeline.heading(doc),
        UsageRow::Timeline(agent) => timeline.row(agent, doc),
        UsageRow::TimelineScale => timeline.scale(doc),
    };
    canvas.scrolling(area, app.selection.scroll, &Feed { count: rows.len(), follows: false, item: &item });
}

fn table<'a>(title: &'static str, rows: Vec<(Span<'a>, Spend)>) -> impl Iterator<Item = UsageRow<'a>> {
    let dearest = rows.iter().map(|(_, spend)| spend.cost).max();
    let whole = dearest.unwrap_or_default().dollars().max(f64::MIN_POSITIVE);
    let rows = rows.into_iter().map(move |(name, spend)| UsageRow::Figures {
        name,
        spend,
        share: spend.cost.dollars() / whole,
    });
    dearest.map(|_| UsageRow::Heading(title)).into_iter().chain(rows)
}

fn summary(app: &App, doc: &mut Doc) {
    let (theme, team, totals) = (doc.theme, &app.scene.team, app.scene.team.totals());
    let tokens =
        format!("  {}{} tokens", if totals.lower_bound { "at least " } else { "" }, count(totals.spend.tokens.total()));
    let rate = team
        .launched()
        .filter(|_| team.is_live())
        .map(|launched| format!("  {} an hour", team.usage.burn_rate(launched, app.clock())));
    let figures =
        [Span::styled(totals.spend.cost_label(), theme.title), Span::raw(tokens), Span::raw(rate.unwrap_or_default())];
    doc.item("", figures.into_iter().chain([Span::styled("  estimated at API prices", theme.muted)]));
    for model in &totals.unpriced {
        doc.styled(&format!("{model} is unpriced, so the cost leaves it out. Add it to prices.toml."), theme.attention);
    }
    for share in team.usage.limits.shares() {
        let mut row = vec![Span::raw(column(&format!("{} limit", window_label(&share.window)), 14))];
        if let Some(window) = team.usage.limits.windows(app.clock()).find(|window| window.name == share.window) {
            let (used, filled) = (window.percent_used(), (window.permille_used.min(1_000) / 50) as usize);
            let resets =
                window.resets.map(|at| format!(", resets in {}", elapsed(at - app.clock()))).unwrap_or_default();
            row.extend([
                Span::styled(
                    "█".repeat(filled),
                    if window.is_nearly_used_up() { theme.attention } else { theme.accent },
                ),
                Span::styled("░".repeat(20 - filled), theme.border),
                Span::raw(format!(" {used:.0}%{resets}  ")),
            ]);
        }
        let estimate = if share.estimate { ", an estimate: other sessions ran too" } else { "" };
        row.push(Span::styled(format!("this run used {:.1}%{estimate}", share.percent), theme.muted));
        doc.row(row);
    }
}

fn name_width(doc: &Doc) -> usize {
    doc.width.saturating_sub(FIGURES_WIDTH).clamp(8, 30)
}

fn columns([input, output, write, read, cost]: [&str; 5]) -> String {
    format!("{input:>7}{output:>8}{write:>13}{read:>12}{cost:>9}")
}

fn heading(title: &str, doc: &mut Doc) {
    let headings = columns(["input", "output", "cache write", "cache read", "cost"]);
    doc.row([]);
    doc.row([Span::styled(column(title, name_width(doc)), doc.theme.title), Span::styled(headings, doc.theme.muted)]);
}

fn figures(name: &Span, spend: Spend, share: f64, doc: &mut Doc) {
    let Tokens { input, output, cache_write, cache_read } = spend.tokens;
    let cells = [count(input), count(output), count(cache_write), count(cache_read), spend.cost_label()];
    let longest_bar = doc.width.saturating_sub(name_width(doc) + FIGURES_WIDTH + 2).min(30);
    let bar = "■".repeat((share * longest_bar as f64).round() as usize);
    let bar_style = name.style.fg.map_or(doc.theme.muted, |color| Style::new().fg(color));
    doc.row([
        Span::styled(column(&name.content, name_width(doc)), name.style.not_bold()),
        Span::raw(columns(cells.each_ref().map(String::as_str))),
        Span::styled(if bar.is_empty() { bar } else { format!("  {bar}") }, bar_style),
    ]);
}
