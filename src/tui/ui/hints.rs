//! The keys that work right now, from the live keymap.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use crate::model::{AgentState, Ask, CheckPurpose, ProofOutcome};
use crate::tui::app::{Action, App, Context, Focus, Overlay, Page, Prompt, PromptStage, RunMode, Undoing, View};

type Hint = (Action, &'static str);

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    let (hints, last) = match &app.overlay {
        Some(Overlay::Welcome { .. }) => return,
        Some(Overlay::Prompt(prompt)) => (
            answers(prompt)
                .chain(
                    app.place_in_queue(prompt)
                        .is_some_and(|(_, count)| count > 1)
                        .then_some((Action::NextPanel, "next")),
                )
                .chain(agent_hints(app))
                .collect(),
            (
                Action::Back,
                if prompt.stage == PromptStage::Deciding && app.elsewhere.is_none() { "dashboard" } else { "back" },
            ),
        ),
        Some(Overlay::Undo(Undoing::Previewing { plan, deaf_until, .. })) => {
            let yes = (plan.obstacle().is_none() && app.now >= *deaf_until).then_some((Action::Allow, "take it back"));
            let all = plan.doubts.iter().any(|doubt| !doubt.is_taken).then_some((Action::Remember, "take in all"));
            (yes.into_iter().chain(all).chain([(Action::Down, "scroll")]).collect(), (Action::Back, "cancel"))
        }
        Some(Overlay::Undo(_)) => (Vec::new(), (Action::Back, "cancel")),
        Some(Overlay::Reader(reader)) => {
            let searching = [
                (Action::Filter, "search"),
                (Action::NextMatch, "older match"),
                (Action::PreviousMatch, "newer match"),
            ];
            let searching =
                searching.into_iter().take(if reader.search.is_empty() { 1 } else { 3 }).chain(agent_hints(app));
            let own = searching.filter(|_| matches!(reader.page, Page::History { .. }));
            let has_failed = matches!(reader.page, Page::Problems) && app.scene.team.failed_agents().next().is_some();
            let own = own.chain(has_failed.then_some((Action::TryAgain, "have them try again")));
            ([(Action::Down, "scroll")].into_iter().chain(own).collect(), (Action::Back, "back"))
        }
        _ if app.selection.focus == Focus::Pane => (Vec::new(), (Action::Toggle, "dashboard")),
        _ => (dashboard_hints(app), (Action::Help, "help")),
    };
    // However narrow the window, the way out is shown.
    let way_out = match app.context() {
        Context::Dashboard => Some(way_out(app)),
        Context::Request if app.scene.mode == RunMode::Host => Some(way_out(app)),
        _ => None,
    };
    let kept: Vec<_> = way_out.into_iter().chain([last]).filter_map(|hint| spans(app, hint).map(Vec::from)).collect();
    let right = Line::from(kept.join(&Span::raw("  ")));
    let left = Line::from_iter(status(app, canvas.scrolled_back));
    let room = usize::from(area.width).saturating_sub(right.width());
    canvas.split(area, as_many_as_fit(app, left, hints, room), right);
}

pub fn as_many_as_fit(app: &App, mut line: Line<'static>, hints: Vec<Hint>, room: usize) -> Line<'static> {
    for hint in hints.into_iter().filter_map(|hint| spans(app, hint)) {
        if line.width() + hint.iter().map(Span::width).sum::<usize>() + 2 < room {
            line.extend(hint.into_iter().chain([Span::raw("  ")]));
        }
    }
    line
}

fn way_out(app: &App) -> Hint {
    if app.scene.mode == RunMode::Host { (Action::Toggle, "pane") } else { (Action::Quit, "quit") }
}

/// `None` if the action has no key.
pub fn spans(app: &App, (action, word): Hint) -> Option<[Span<'static>; 2]> {
    let up = match action {
        Action::Down => app.keymap.key_for(Action::Up),
        Action::NextHunk => app.keymap.key_for(Action::PreviousHunk),
        Action::NextItem => app.keymap.key_for(Action::PreviousItem),
        _ => None,
    };
    let keys: Vec<String> = [app.keymap.key_for(action)?].into_iter().chain(up).collect();
    Some([Span::styled(keys.join(" "), app.theme.accent), Span::styled(format!(" {word}"), app.theme.muted)])
}

/// What the user might not expect about the screen as it is.
fn status(app: &App, scrolled_back: usize) -> Option<Span<'static>> {
    let is_yet_to_begin = app.presence.is_newcomer && app.scene.team.prompts.workflow_commands().is_empty();
    let text = match app.scene.mode {
        _ if scrolled_back > 0 => format!("↑ {scrolled_back} lines back"),
        _ if !app.selection.filter.is_empty() => format!("Filter: {}", app.selection.filter),
        _ if app.scene.team.hung_up_at().is_some() => {
            format!(
                "Paused since the terminal closed; {} in the dashboard goes on",
                app.keymap.key_for(Action::PauseAll)?
            )
        }
        _ if app.is_in_pane() && is_yet_to_begin && app.scene.limitation.is_none() => {
            "New here? Start a team with /crew:team and what you want.".into()
        }
        _ if app.is_in_pane() => app.scene.limitation?.into(),
        RunMode::Replay(playback) if playback.waits_for_answer && app.context() != Context::Request => {
            format!("The demo waits for your answer: press {}", app.keymap.key_for(Action::Requests)?)
        }
        RunMode::Replay(playback) if playback.has_ended() => "The recording has ended".into(),
        _ => return None,
    };
    Some(Span::styled(text + "  ", app.theme.attention))
}

fn dashboard_hints(app: &App) -> Vec<Hint> {
    let on_roster = app.selection.focus == Focus::Roster;
    let panel = match app.next_panel() {
        Focus::List if app.row_count() > Some(1) => None,
        Focus::List => Some("list"),
        Focus::Text => Some("scroll"),
        _ => (!on_roster).then_some("agents"),
    };
    let listed = match app.selection.view {
        View::Tasks => "task",
        View::Evidence => "verdict",
        _ => "file",
    };
    let mut hints = Vec::from_iter((on_roster && app.row_count() > Some(1)).then_some((Action::NextItem, listed)));
    hints.extend(app.scene.mode.is_demo().then_some((Action::Detach, "backlog")));
    hints.extend(playback_hints(app));
    hints.extend(review_hints(app));
    if app.selection.view == View::Evidence && app.scene.mode == RunMode::Host {
        let is_running =
            app.scene.team.evidence().unsettled.iter().any(|proving| proving.proof().outcome == ProofOutcome::Running);
        hints.push((Action::Prove, if is_running { "cancel the proof" } else { "prove" }));
    }
    hints.push((Action::Down, if on_roster { "agent" } else { "move" }));
    hints.extend(on_roster.then_some((Action::Open, "history")));
    hints.extend(panel.map(|panel| (Action::NextPanel, panel)));
    hints.extend(app.screenshot().map(|_| (Action::OpenOutside, "open picture")));
    hints.extend(agent_hints(app));
    hints.extend(
        (app.selection.view == View::Mail && app.scene.team.mail.frames() > 0)
            .then_some((Action::Frames, if app.selection.shows_frames { "fold frames" } else { "show frames" })),
    );
    let has_problems = !app.problems().is_empty() || app.scene.team.failed_agents().next().is_some();
    hints.extend(has_problems.then_some((Action::Problems, "problems")));
    if app.scene.mode == RunMode::Host {
        hints.extend([(Action::Quit, "quit"), (Action::Detach, "detach")]);
    }
    hints.push((Action::Filter, "filter"));
    hints
}

fn review_hints(app: &App) -> Vec<Hint> {
    let (has_diff, can_remark) = (app.diff().is_some(), !matches!(app.scene.mode, RunMode::Replay(_)));
    let hints = [
        (has_diff, (Action::NextHunk, "hunk")),
        (has_diff && can_remark, (Action::Comment, "comment")),
        (has_diff && can_remark, (Action::MarkReviewed, "reviewed")),
        (
            app.scene.mode == RunMode::Host && (has_diff || app.scene.team.changes.last_undo().is_some()),
            (Action::Undo, "undo"),
        ),
        (true, (Action::NextScope, "whose")),
        (has_diff && can_remark && app.selection.focus == Focus::Text, (Action::SelectLines, "range")),
        (has_diff, (Action::OpenOutside, "edit")),
    ];
    hints
        .into_iter()
        .filter(|(applies, _)| *applies && app.selection.view == View::Changes)
        .map(|(_, hint)| hint)
        .collect()
}

fn playback_hints(app: &App) -> Vec<Hint> {
    match app.scene.mode {
        RunMode::Replay(playback) if !playback.has_ended() => vec![
            (Action::Play, if playback.paused { "play" } else { "pause" }),
            (Action::NextVerdict, "next verdict"),
            (Action::Faster, "faster"),
            (Action::Rewind, "back"),
            (Action::NextRequest, "next request"),
        ],
        RunMode::Replay(_) if app.selection.view != View::Evidence => vec![(Action::ViewEvidence, "evidence")],
        _ => Vec::new(),
    }
}

fn agent_hints(app: &App) -> Vec<Hint> {
    let Some(agent) = app.subject() else { return Vec::new() };
    let can_pause =
        app.scene.reach.hooks && (agent.id.is_lead() || agent.can_be_stopped()) && app.context() != Context::Request;
    let hints = [
        (agent.state == AgentState::Failed && app.context() != Context::Request)
            .then_some((Action::TryAgain, "try again")),
        (!app.scene.reach.has_lost(agent)).then_some((Action::Message, "message")),
        agent.can_be_stopped().then_some((Action::Stop, "stop")),
        can_pause.then(|| (Action::Pause, if app.scene.team.is_paused(agent) { "resume" } else { "pause" })),
    ];
    hints.into_iter().flatten().filter(|(action, _)| app.obstacle(*action).is_none()).collect()
}

/// The keys that answer a request, for its own box: in a large window the footer is far from it.
pub fn for_answering(app: &App, prompt: &Prompt) -> Line<'static> {
    let hints = answers(prompt).filter_map(|hint| spans(app, hint));
    hints.flat_map(|[keys, word]| [Span::raw(" "), keys, word, Span::raw(" ")]).collect()
}

fn answers(prompt: &Prompt) -> impl Iterator<Item = Hint> {
    let is_in_pane = matches!(prompt.request.ask, Ask::InPane { .. });
    let choosing = (Action::Open, if prompt.ticked.is_empty() { "choose" } else { "send" });
    let answers = match prompt.stage {
        PromptStage::Remembering => vec![(Action::Allow, "add this and allow")],
        PromptStage::Accepting => vec![(Action::Allow, "accept it with its failures")],
        _ if prompt.request.ask.check_purpose() == Some(CheckPurpose::FirstSettings) => {
            vec![(Action::Allow, "yes, and save"), (Action::Deny, "no")]
        }
        _ if matches!(prompt.request.ask, Ask::Check { .. }) => {
            vec![(Action::Allow, "in this run"), (Action::Remember, "always in this project"), (Action::Deny, "no")]
        }
        _ if matches!(prompt.request.ask, Ask::Doubt { .. }) => {
            vec![(Action::Allow, "accept"), (Action::Deny, "send back")]
        }
        _ if is_in_pane => vec![(Action::Open, "go to the pane")],
        _ => vec![
            choosing,
            // A yes to a rule holds for that agent's later edits of the same file.
            (Action::Allow, if matches!(prompt.request.ask, Ask::Rule { .. }) { "allow" } else { "allow once" }),
            (Action::Deny, "deny"),
            (Action::Remember, "remember"),
            (Action::HandOver, "hand over"),
        ],
    };
    answers.into_iter().filter(|(action, _)| prompt.takes(*action))
}
