//! The bottom row: what is being typed, what needs the user, or the keys that work right now.

use crossterm::cursor::SetCursorStyle;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::canvas::Canvas;
use super::{hints, padded};
use crate::base::terminal::Cursor;
use crate::base::text::visible;
use crate::model::{Ask, Choice};
use crate::policy::supervisor::Order;
use crate::tui::app::{Action, App, ClickTarget, Context, Overlay, Purpose, Typing};

/// In the pane the banner takes the footer's place, and an open request needs none.
pub fn has_banner_above(app: &App) -> bool {
    !app.scene.team.queue().is_empty() && matches!(app.context(), Context::Dashboard | Context::Reader)
}

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let (context, waits) = (app.context(), !app.scene.team.queue().is_empty());
    if context == Context::Pane && app.zoomed {
        // The lead's prompt is at the bottom, so the banner covers its top row instead.
        return banner(canvas, Rect { y: 0, ..area });
    }
    if context == Context::Pane && waits {
        return banner(canvas, area);
    }
    if has_banner_above(app) {
        banner(canvas, Rect { y: area.y.saturating_sub(1), ..area });
    }
    canvas.clear(area);
    let key = |action| app.keymap.key_for(action).unwrap_or_default();
    let question = match (&app.recent_input.armed, &app.overlay) {
        _ if app.is_quitting => Some("Ending Claude Code…".into()),
        (Some(Order::Stop(agent)), _) => {
            Some(format!("Press {} again to stop {}", key(Action::Stop), app.scene.team.label_of(agent.as_str())))
        }
        (Some(_), _) => Some(format!("Press {} again to stop everyone", key(Action::StopAll))),
        (_, Some(Overlay::ConfirmQuit)) => {
            let detach = app.keymap.key_for(Action::Detach).map(|key| format!("{key} detaches, ")).unwrap_or_default();
            Some(format!(
                "Agents are still working. Quit and end them? {} quits, {detach}Esc stays",
                key(Action::Allow)
            ))
        }
        _ => None,
    };
    match (&app.typing, question, &app.notice) {
        (Some(typing), ..) => input(canvas, padded(area), typing),
        (_, Some(question), _) => canvas.line(padded(area), Span::styled(question, theme.attention.bold())),
        (_, _, Some((_, notice))) => canvas.line(padded(area), Span::styled(notice, theme.attention)),
        _ => hints::draw(canvas, padded(area)),
    }
}

fn banner(canvas: &mut Canvas, area: Rect) {
    let (app, queue) = (canvas.app, canvas.app.scene.team.queue());
    let Some(oldest) = queue.first() else { return };
    let opens = if app.is_in_pane() { Action::Toggle } else { Action::Requests };
    let more = if queue.len() > 1 { format!("+{} more  ", queue.len() - 1) } else { String::new() };
    let how = match queue {
        [only] if app.is_in_pane() && matches!(only.ask, Ask::InPane { .. }) => "answer in Claude Code's dialog".into(),
        _ => app.keymap.key_for(opens).map(|key| format!("{key} to answer")).unwrap_or_default(),
    };
    let what = format!("! {} {}", app.scene.team.label_of(oldest.agent.as_str()), oldest.ask.summary());
    canvas.clear(area);
    canvas.split(padded(area), what, format!("{more}{how}"));
    canvas.buffer.set_style(area, canvas.theme.banner.bold());
    canvas.target(area, ClickTarget::Banner);
}

fn input(canvas: &mut Canvas, area: Rect, typing: &Typing) {
    let (app, theme) = (canvas.app, canvas.theme);
    let label = match &typing.purpose {
        Purpose::Message(to) => {
            format!("Message to {}", super::doc::column(app.scene.team.label_of(to.as_str()), 24).trim_end())
        }
        Purpose::MessageAll => "Message to everyone".into(),
        Purpose::Filter => "Filter".into(),
        Purpose::Search | Purpose::SearchDiff => "Search".into(),
        Purpose::Comment { .. } => "Comment".into(),
        Purpose::Denial if matches!(&app.overlay, Some(Overlay::Prompt(prompt)) if matches!(prompt.request.ask, Ask::Doubt { .. })) => {
            "Send it back, with a note if you like".into()
        }
        Purpose::Denial => "Deny, with a reason if you like".into(),
        Purpose::OwnAnswer => "Your answer".into(),
        Purpose::Choice(Choice::Raise) => "New budget in dollars".into(),
        Purpose::Choice(Choice::Tell) => "Tell it".into(),
        Purpose::Choice(Choice::CutShort) => "End it, with words if you like".into(),
        Purpose::Asked(question) => question.clone(),
        Purpose::Choice(_) => "Your guidance".into(),
    } + " › ";
    let aside = match &app.notice {
        Some((_, notice)) => Span::styled(notice.as_str(), theme.attention),
        None if matches!(typing.purpose, Purpose::Comment { .. }) => {
            Span::styled("Enter keeps · Ctrl+J new line", theme.muted)
        }
        None if typing.input.value().is_empty() && usize::from(area.width) > label.width() + 30 => {
            Span::styled("Enter sends · Esc cancels", theme.muted)
        }
        None => Span::default(),
    };
    let shown = |text: String| visible(&text).replace('\n', "↵");
    let (value, cursor) = (typing.input.value().chars(), typing.input.cursor());
    let (before, after) = (shown(value.clone().take(cursor).collect()), shown(value.skip(cursor).collect()));
    // The start scrolls out of view, so that the cursor stays in it.
    let mut room = usize::from(area.width).saturating_sub(label.width() + aside.width() + 2);
    let fits = before
        .grapheme_indices(true)
        .rev()
        .take_while(|(_, grapheme)| room.checked_sub(grapheme.width()).map(|left| room = left).is_some());
    let before = &before[fits.last().map_or(before.len(), |(start, _)| start)..];
    let at = Position::new((area.x + (label.width() + before.width()) as u16).min(area.right()), area.y);
    canvas.split(area, vec![Span::styled(label, theme.accent), Span::raw(before), Span::raw(after)], aside);
    canvas.cursor = Some(Cursor { at, style: SetCursorStyle::DefaultUserShape, visible: true });
}
