//! What can be taken back, and the preview of doing so.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::canvas::{Canvas, Feed};
use super::diff::DiffView;
use super::doc::Doc;
use crate::tui::app::{App, Scroll, Undoing};
use crate::worktree::review::UndoPlan;

/// So many of each are listed, and the rest counted.
const LISTED: usize = 40;

pub fn draw(canvas: &mut Canvas, area: Rect, undoing: &Undoing) {
    let (app, theme) = (canvas.app, canvas.theme);
    let inside = canvas.frame(area, theme.accent, Span::styled("Undo", theme.title), "");
    match undoing {
        Undoing::Choosing(offers) => canvas.document(inside, Scroll::default(), |doc| {
            doc.heading("What is to be taken back? You see a preview first.");
            doc.gap();
            for (number, (label, _)) in (1..).zip(offers) {
                doc.item(Span::styled(format!("{number} "), theme.accent), [Span::raw(label)]);
            }
        }),
        Undoing::Planning => canvas.line(inside, Span::styled("Looking at the working tree…", theme.muted)),
        Undoing::Previewing { plan, scroll, .. } => {
            let files = if plan.conflicts.is_empty() { &plan.files[..] } else { &[] };
            // The item at which each file's heading stands.
            let starts: Vec<usize> = files
                .iter()
                .scan(1, |next, file| Some(std::mem::replace(next, *next + file.preview.rows.len() + 1)))
                .collect();
            let item = |index: usize, doc: &mut Doc| {
                let Some(file) = starts.partition_point(|start| *start <= index).checked_sub(1) else {
                    return summary(app, plan, doc);
                };
                let look = DiffView { app, diff: &files[file].preview, colours: &Vec::new(), is_side_by_side: false };
                match (index - starts[file]).checked_sub(1) {
                    Some(row) => look.row(row, Span::raw(" "), doc),
                    None => {
                        doc.row([]);
                        look.heading(doc);
                    }
                }
            };
            let count = 1 + files.iter().map(|file| file.preview.rows.len() + 1).sum::<usize>();
            canvas.scrolling(inside, *scroll, &Feed { count, follows: false, item: &item });
        }
    }
}

fn summary(app: &App, plan: &UndoPlan, doc: &mut Doc) {
    let theme = doc.theme;
    let list = |doc: &mut Doc, mark: Span<'static>, lines: &[String]| {
        for line in lines.iter().take(LISTED) {
            doc.item(mark.clone(), [Span::raw(line)]);
        }
        if lines.len() > LISTED {
            doc.styled(&format!("  and {} more", lines.len() - LISTED), theme.muted);
        }
    };
    if !plan.conflicts.is_empty() {
        doc.styled(&format!("Later changes are in the way of taking back {}:", plan.what), theme.attention.bold());
        list(doc, Span::styled("✗ ", theme.bad), &plan.conflicts);
    } else if plan.files.is_empty() && !plan.doubts.is_empty() {
        doc.heading(&format!("Nothing is surely {}.", plan.what));
    } else if plan.files.is_empty() {
        doc.heading(&format!("Nothing of {} is left that can be taken back.", plan.what));
    } else {
        doc.heading(&format!("This takes back {}, and can itself be taken back:", plan.what));
        list(doc, Span::raw("  "), &plan.summary(&app.scene.team));
    }
    if !plan.doubts.is_empty() {
        doc.heading("These changes may be someone else's. A file's number takes them in, and shows them:");
        for (number, doubt) in (1..).zip(plan.doubts.iter().take(LISTED)) {
            let key = if number < 10 { format!("{number} ") } else { "  ".into() };
            let (fate, style) = if doubt.is_taken { ("goes   ", theme.attention) } else { ("stays  ", theme.muted) };
            doc.item(Span::styled(key, theme.accent), [Span::styled(fate, style), Span::raw(&doubt.text)]);
        }
        if plan.doubts.len() > LISTED {
            doc.styled(&format!("  and {} more", plan.doubts.len() - LISTED), theme.muted);
        }
    }
    if !plan.left_out.is_empty() {
        doc.heading("It can't restore:");
        list(doc, Span::styled("! ", theme.attention), &plan.left_out);
    }
}
