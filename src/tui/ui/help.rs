//! Every key, from the live keymap, and what the symbols mean.

use ratatui::text::{Line, Span};

use super::doc::{Doc, column, widest};
use super::labels;
use crate::model::AgentState;
use crate::tui::app::{App, REPLAY_GROUP, RunMode, label};

const NARROWEST_COLUMN: usize = 36;
const GUTTER: usize = 3;

/// In two columns where they fit.
pub fn write(app: &App, doc: &mut Doc) {
    let columns = if doc.width >= 2 * NARROWEST_COLUMN + GUTTER { 2 } else { 1 };
    let width = (doc.width - GUTTER * (columns - 1)) / columns;
    let groups = groups(app, width as u16);
    let half = groups.iter().map(Vec::len).sum::<usize>().div_ceil(columns);
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for group in groups {
        if right.is_empty() && left.len() + group.len() / 2 <= half { &mut left } else { &mut right }.extend(group);
    }
    left.resize(left.len().max(right.len()), Line::default());
    for (line, beside) in left.iter_mut().zip(right) {
        line.push_span(" ".repeat((width + GUTTER).saturating_sub(line.width())));
        line.extend(beside);
    }
    doc.lines = left;
    symbols(doc);
}

fn groups(app: &App, width: u16) -> Vec<Vec<Line<'static>>> {
    let bindings = app
        .keymap
        .bindings()
        .filter(|(entry, _)| entry.group != REPLAY_GROUP || matches!(app.scene.mode, RunMode::Replay(_)));
    let mut rows: Vec<_> =
        bindings.map(|(entry, keys)| (entry, keys.iter().copied().map(label).collect::<Vec<_>>().join(" "))).collect();
    rows.sort_by_key(|(entry, _)| entry.group != REPLAY_GROUP);
    let groups = rows.chunk_by(|(one, _), (other, _)| one.group == other.group).map(|group| {
        let (mut doc, key_width) =
            (Doc::new(&app.theme, width), widest(group.iter().map(|(_, keys)| keys.as_str()), 20));
        doc.heading(group[0].0.group);
        for (entry, keys) in group {
            doc.item(Span::styled(column(keys, key_width) + "  ", app.theme.accent), [Span::raw(entry.help)]);
        }
        doc.gap();
        doc.lines
    });
    groups.collect()
}

fn symbols(doc: &mut Doc) {
    use AgentState::*;
    let theme = doc.theme;
    let states = [Working, Waiting, NeedsYou, Paused, Idle, Done, Failed, Stopped];
    doc.heading("Symbols");
    doc.item(
        "",
        states
            .into_iter()
            .flat_map(|state| [labels::state_mark(theme, state), Span::raw(format!(" {}  ", state.word()))]),
    );
    let doubted = "is a pass that is unbacked, stale, contradicted, not independent or has an unmet criterion.";
    doc.item("", [Span::styled("PASS? ", theme.attention.bold()), Span::raw(doubted)]);
    doc.text("Costs are estimates at API prices.");
}
