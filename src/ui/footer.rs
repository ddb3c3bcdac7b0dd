//! The bottom row: what is being typed, what needs the user, or the keys that work right now.

use crossterm::cursor::SetCursorStyle;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::canvas::Canvas;
use super::padded;
use crate::app::{Action, App, Context, Focus, Mode, Overlay, Page, Prompt, Purpose, Stage, Target, Typing, View};
use crate::supervisor::Order;
use crate::team::{Ask, Choice};
use crate::terminal::Cursor;
use crate::text::visible;

type Hint = (Action, &'static str);

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let (context, waits) = (app.context(), !app.team.queue().is_empty());
    if context == Context::Pane && app.zoomed {
        // The lead's prompt is at the bottom, so the banner covers its top row instead.
        return banner(canvas, Rect { y: 0, ..area });
    }
    if context == Context::Pane && waits {
        return banner(canvas, area);
    }
    if waits && context != Context::Escalation {
        banner(canvas, Rect { y: area.y.saturating_sub(1), ..area });
    }
    canvas.clear(area);
    let key = |action| app.keymap.key_for(action).unwrap_or_default();
    let question = match (&app.armed, &app.overlay) {
        _ if app.is_quitting => Some("Ending Claude Code…".into()),
        (Some(Order::Stop(agent)), _) => {
            Some(format!("Press {} again to stop {}", key(Action::Stop), app.team.name_of(agent.as_str())))
        }
        (Some(_), _) => Some(format!("Press {} again to stop everyone", key(Action::StopAll))),
        (_, Some(Overlay::ConfirmQuit)) => Some(format!(
            "Agents are still working. Quit and end them? {} quits, any other key stays",
            key(Action::Allow)
        )),
        _ => None,
    };
    match (&app.typing, question, &app.notice) {
        (Some(typing), ..) => input(canvas, padded(area), typing),
        (_, Some(question), _) => canvas.line(padded(area), Span::styled(question, theme.attention.bold())),
        (_, _, Some((_, notice))) => canvas.line(padded(area), Span::styled(notice, theme.attention)),
        _ => hints(canvas, padded(area)),
    }
}

fn banner(canvas: &mut Canvas, area: Rect) {
    let (app, queue) = (canvas.app, canvas.app.team.queue());
    let Some(oldest) = queue.first() else { return };
    let opens = if app.is_in_pane() { Action::Toggle } else { Action::Escalations };
    let more = if queue.len() > 1 { format!("+{} more  ", queue.len() - 1) } else { String::new() };
    let how = app.keymap.key_for(opens).map(|key| format!("{key} to answer")).unwrap_or_default();
    let what = format!("! {} {}", app.team.name_of(oldest.agent.as_str()), oldest.ask.summary());
    canvas.clear(area);
    canvas.split(padded(area), what, format!("{more}{how}"));
    canvas.buffer.set_style(area, canvas.theme.banner.bold());
    canvas.target(area, Target::Banner);
}

fn input(canvas: &mut Canvas, area: Rect, typing: &Typing) {
    let (app, theme) = (canvas.app, canvas.theme);
    let label = match &typing.purpose {
        Purpose::Message(to) => {
            format!("Message to {}", super::doc::column(app.team.name_of(to.as_str()), 24).trim_end())
        }
        Purpose::MessageAll => "Message to everyone".into(),
        Purpose::Filter => "Filter".into(),
        Purpose::Search => "Search".into(),
        Purpose::Denial => "Deny, with a reason if you like".into(),
        Purpose::OwnAnswer => "Your answer".into(),
        Purpose::Choice(Choice::Raise) => "New budget in dollars".into(),
        Purpose::Choice(_) => "Your guidance".into(),
    } + " › ";
    let aside = match &app.notice {
        Some((_, notice)) => Span::styled(notice.as_str(), theme.attention),
        None if typing.input.value().is_empty() => Span::styled("Enter sends · Esc cancels", theme.muted),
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

fn hints(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let (hints, last) = match &app.overlay {
        Some(Overlay::Prompt(prompt)) => (
            prompt_hints(app, prompt),
            (Action::Back, if prompt.stage == Stage::Remembering { "back" } else { "later" }),
        ),
        Some(Overlay::Reader(reader)) => {
            let searching = [
                (Action::Filter, "search"),
                (Action::NextMatch, "older match"),
                (Action::PreviousMatch, "newer match"),
            ];
            let searching =
                searching.into_iter().take(if reader.search.is_empty() { 1 } else { 3 }).chain(agent_hints(app));
            let own = searching.filter(|_| matches!(reader.page, Page::History { .. }));
            ([(Action::Down, "scroll")].into_iter().chain(own).collect(), (Action::Back, "back"))
        }
        _ if app.focus == Focus::Pane => (Vec::new(), (Action::Toggle, "dashboard")),
        _ => (dashboard_hints(app), (Action::Help, "help")),
    };
    let spans = |(action, word): Hint| {
        let key = app.keymap.key_for(action)?;
        let up = app
            .keymap
            .key_for(Action::Up)
            .filter(|_| action == Action::Down)
            .map(|up| format!(" {up}"))
            .unwrap_or_default();
        Some([Span::styled(format!("{key}{up}"), theme.accent), Span::styled(format!(" {word}  "), theme.muted)])
    };
    let right: Line = spans((last.0, last.1))
        .into_iter()
        .flatten()
        .map(|span| Span::styled(span.content.trim_end().to_owned(), span.style))
        .collect();
    let mut left = Line::from_iter(status(app));
    for hint in hints.into_iter().filter_map(spans) {
        if left.width() + hint.iter().map(Span::width).sum::<usize>() + right.width() < usize::from(area.width) {
            left.extend(hint);
        }
    }
    canvas.split(area, left, right);
}

/// What the user might not expect about the screen as it is.
fn status(app: &App) -> Option<Span<'static>> {
    let scrolled =
        app.pane.as_ref().map(|pane| pane.scrolled_back()).filter(|lines| *lines > 0 && app.view == View::Lead);
    let text = match scrolled {
        Some(lines) => format!("↑ {lines} lines back"),
        None if !app.filter.is_empty() => format!("Filter: {}", app.filter),
        None if app.is_in_pane() => app.limitation?.into(),
        None => return None,
    };
    Some(Span::styled(text + "  ", app.theme.attention))
}

fn dashboard_hints(app: &App) -> Vec<Hint> {
    let on_roster = app.focus == Focus::Roster;
    let panel = match app.next_panel() {
        Focus::List => Some("list"),
        Focus::Text => Some("scroll"),
        _ => (!on_roster).then_some("agents"),
    };
    let mut hints = vec![(Action::Down, if on_roster { "agent" } else { "move" })];
    hints.extend(on_roster.then_some((Action::Open, "history")));
    hints.extend(panel.map(|panel| (Action::NextPanel, panel)));
    hints.extend(app.screenshot().map(|_| (Action::OpenOutside, "open picture")));
    hints.extend(agent_hints(app));
    hints.extend(
        (app.view == View::Mail)
            .then_some((Action::Frames, if app.shows_frames { "fold frames" } else { "show frames" })),
    );
    hints.extend((!app.problems().is_empty()).then_some((Action::Problems, "problems")));
    if let Mode::Replay(playback) = app.mode {
        hints.push((Action::Play, if playback.paused { "play" } else { "pause" }));
        hints.extend([
            (Action::Faster, "faster"),
            (Action::NextVerdict, "next verdict"),
            (Action::NextEscalation, "next escalation"),
        ]);
    }
    hints.extend((app.mode == Mode::Host).then_some((Action::Toggle, "pane")));
    hints.extend([(Action::Quit, "quit"), (Action::Filter, "filter")]);
    hints
}

fn agent_hints(app: &App) -> Vec<Hint> {
    let Some(agent) = app.subject() else { return Vec::new() };
    let can_pause =
        app.reach.hooks && (agent.id.is_lead() || agent.can_be_stopped()) && app.context() != Context::Escalation;
    let hints = [
        Some((Action::Message, "message")),
        agent.can_be_stopped().then_some((Action::Stop, "stop")),
        can_pause.then(|| (Action::Pause, if app.team.is_paused(agent) { "resume" } else { "pause" })),
    ];
    hints.into_iter().flatten().filter(|(action, _)| app.obstacle(*action).is_none()).collect()
}

fn prompt_hints(app: &App, prompt: &Prompt) -> Vec<Hint> {
    let is_in_pane = matches!(prompt.escalation.ask, Ask::InPane { .. });
    let answers: &[Hint] = match prompt.stage {
        Stage::Remembering => &[(Action::Allow, "add this and allow")],
        _ if is_in_pane => &[(Action::Open, "go to the pane")],
        _ => &[
            (Action::Open, if prompt.ticked.is_empty() { "choose" } else { "send" }),
            (Action::Allow, "allow once"),
            (Action::Deny, "deny"),
            (Action::Remember, "remember"),
            (Action::HandOver, "hand over"),
        ],
    };
    let answers = answers.iter().copied().filter(|(action, _)| prompt.takes(*action));
    answers.chain((app.team.queue().len() > 1).then_some((Action::NextPanel, "next"))).chain(agent_hints(app)).collect()
}
