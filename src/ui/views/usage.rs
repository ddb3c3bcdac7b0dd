//! Tokens and cost by agent, model and task.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::timeline;
use crate::app::App;
use crate::team::Spend;
use crate::text::{count, elapsed};
use crate::ui::canvas::Canvas;
use crate::ui::doc::{Doc, column};
use crate::ui::labels;

const FIGURES_WIDTH: usize = 46;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    if app.team.totals().spend.tokens.total() == 0 {
        return canvas.empty(area, "Nothing spent yet. Tokens and cost by agent, model and task appear here, with a timeline of who worked when.");
    }
    canvas.document(area, app.scroll, |doc| {
        summary(app, doc);
        let agents = app.roster().into_iter().map(|agent| (labels::name(app, agent), app.team.spend_of(&agent.id)));
        table(doc, "By agent", agents.collect());
        timeline::write(app, doc);
        let models = app
            .team
            .totals()
            .by_model
            .iter()
            .map(|(model, spend)| (Span::raw(labels::model(model).to_owned()), *spend));
        table(doc, "By model", models.collect());
        table(
            doc,
            "By task",
            app.team.spend_by_task().into_iter().map(|(task, spend)| (Span::raw(task), spend)).collect(),
        );
    });
}

fn summary(app: &App, doc: &mut Doc) {
    let (theme, team, totals) = (doc.theme, &app.team, app.team.totals());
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
    for limit in team.usage.limits() {
        let (used, filled) =
            (f64::from(limit.now.permille_used) / 10.0, (limit.now.permille_used.min(1_000) / 50) as usize);
        let resets =
            limit.now.resets.map(|at| format!(", resets in {}", elapsed(at - app.clock()))).unwrap_or_default();
        doc.row([
            Span::raw(column(&labels::limit_name(&limit.now.name), 14)),
            Span::styled("█".repeat(filled), if used >= 80.0 { theme.attention } else { theme.accent }),
            Span::styled("░".repeat(20 - filled), theme.border),
            Span::raw(format!(" {used:.0}%")),
            Span::styled(
                format!("  +{:.1} during this run{resets}", f64::from(limit.permille_moved) / 10.0),
                theme.muted,
            ),
        ]);
    }
}

fn table(doc: &mut Doc, title: &str, rows: Vec<(Span<'static>, Spend)>) {
    let (theme, name_width) = (doc.theme, doc.width.saturating_sub(FIGURES_WIDTH).clamp(8, 30));
    let figures = |[input, output, write, read]: [&str; 4]| format!("{input:>7}{output:>8}{write:>11}{read:>10}");
    let dearest = rows.iter().map(|(_, spend)| spend.cost).max();
    let Some(dearest) = dearest.map(|cost| cost.dollars().max(f64::MIN_POSITIVE)) else { return };
    doc.gap();
    let headings = format!("{}{:>10}", figures(["input", "output", "cache wr.", "cache rd."]), "cost");
    doc.row([Span::styled(column(title, name_width), theme.title), Span::styled(headings, theme.muted)]);
    let bar_width = doc.width.saturating_sub(name_width + FIGURES_WIDTH + 2).min(30) as f64;
    for (name, spend) in rows {
        let counts =
            [spend.tokens.input, spend.tokens.output, spend.tokens.cache_write, spend.tokens.cache_read].map(count);
        let bar = "■".repeat((spend.cost.dollars() / dearest * bar_width).round() as usize);
        doc.row([
            Span::styled(column(&name.content, name_width), name.style.not_bold()),
            Span::raw(format!("{}{:>10}", figures(counts.each_ref().map(String::as_str)), spend.cost_label())),
            Span::styled(
                if bar.is_empty() { bar } else { format!("  {bar}") },
                name.style.fg.map_or(theme.muted, |color| Style::new().fg(color)),
            ),
        ]);
    }
}
