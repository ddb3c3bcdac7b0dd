//! The mail between agents, and from the user, as a conversation.

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::base::text::plural;
use crate::model::{Delivery, Message, Posting};
use crate::tui::app::App;
use crate::tui::ui::canvas::{Canvas, Feed};
use crate::tui::ui::doc::Doc;
use crate::tui::ui::{labels, take_bottom};

pub fn draw(canvas: &mut Canvas, mut area: Rect) {
    let app = canvas.app;
    let (rows, frames) = (app.mail_rows(), app.scene.team.mail.frames());
    if frames > 0 && !app.selection.shows_frames {
        let folded = format!("{} folded away: idle notices and the like", plural(frames, "protocol frame"));
        canvas.split(take_bottom(&mut area, 1), "", Span::styled(folded, canvas.theme.muted));
    }
    if rows.is_empty() {
        return canvas.empty(area, "No mail yet. What agents send each other, and what you send them, appears here.");
    }
    let item = |index: usize, doc: &mut Doc| {
        doc.lines.extend((index > 0).then(Default::default));
        message(app, &rows[index], doc);
    };
    canvas.scrolling(area, app.selection.scroll, &Feed { count: rows.len(), follows: true, item: &item });
}

fn message(app: &App, posting: &Posting, doc: &mut Doc) {
    let theme = doc.theme;
    let (from, to, remark, text) = match app.scene.team.mail.open(posting) {
        Message::Agent(letter) => {
            let frame = Span::styled(letter.frame.clone().unwrap_or_default(), theme.muted);
            let style = if letter.frame.is_some() { theme.muted } else { Default::default() };
            (labels::addressee(app, &letter.from), letter.to.as_str(), frame, Span::styled(&letter.text, style))
        }
        Message::User(sent) => {
            let delivery = match &sent.delivery {
                Delivery::Queued if !app.scene.team.is_live() => Span::styled("✗ never delivered", theme.bad),
                Delivery::Queued => Span::styled("◌ queued", theme.attention),
                Delivery::Delivered => Span::styled("✓ delivered", theme.good),
                Delivery::Failed { reason } => Span::styled(format!("✗ failed: {reason}"), theme.bad),
            };
            (labels::you(theme), sent.to.as_str(), delivery, Span::raw(&sent.text))
        }
    };
    let time = labels::time_of_day(app, posting.at) + "  ";
    let indent = " ".repeat(time.len());
    doc.item(
        Span::styled(time, theme.muted),
        [from, Span::styled(" → ", theme.muted), labels::addressee(app, to), Span::raw("  "), remark],
    );
    doc.item(indent, [text]);
}
