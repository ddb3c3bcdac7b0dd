//! The words, symbols and colours for things that several views show. No meaning rests on colour alone.

use ratatui::style::Style;
use ratatui::text::Span;

use super::canvas::Canvas;
use super::doc::short_name;
use crate::base::text::{count, one_line};
use crate::evidence::{Flag, Sprint, Standing, TaskRow, Verdict};
use crate::formats::report::Outcome;
use crate::formats::sprint::PhaseStatus;
use crate::model::{Agent, AgentState, Cause, Doing, LimitWindow, Spend, TaskStatus, Time};
use crate::tui::app::App;
use crate::tui::theme::Theme;

/// Silence for longer than this is worth a remark.
const QUIET_SECONDS: i64 = 30;

pub fn state_mark(theme: &Theme, state: AgentState) -> Span<'static> {
    let (symbol, style) = match state {
        AgentState::Starting | AgentState::Waiting => ("◌", Style::new()),
        AgentState::Working => ("●", theme.good),
        AgentState::NeedsYou => ("!", theme.attention.bold()),
        AgentState::Paused => ("‖", theme.attention),
        AgentState::Idle => ("○", theme.muted),
        AgentState::Done => ("✓", theme.muted),
        AgentState::Failed => ("✗", theme.bad),
        AgentState::Stopped => ("■", theme.muted),
    };
    Span::styled(symbol, style)
}

/// The state in words, with how long it has lasted.
pub fn state(canvas: &mut Canvas, agent: &Agent) -> Span<'static> {
    let (theme, team) = (canvas.theme, &canvas.app.scene.team);
    let mut since = agent.since;
    let (word, style) = match agent.state {
        _ if agent.is_stopping() => return Span::styled("stopping…", theme.attention),
        AgentState::Working if team.is_paused(agent) => return Span::styled("pausing…", theme.attention),
        AgentState::Idle | AgentState::Waiting if let Some(paused) = team.paused_since(agent) => {
            since = since.max(paused);
            ("paused", theme.attention)
        }
        AgentState::NeedsYou | AgentState::Paused => (agent.state.word(), theme.attention),
        AgentState::Failed => ("failed", theme.bad),
        AgentState::Idle | AgentState::Done | AgentState::Stopped => (agent.state.word(), theme.muted),
        _ => (agent.state.word(), Style::new()),
    };
    Span::styled(if team.is_live() { format!("{word} {}", canvas.since(since)) } else { word.into() }, style)
}

/// Each agent keeps the colour that it got on arrival. The lead has the text's own.
pub fn agent_style(app: &App, agent: &Agent) -> Style {
    if agent.id.is_lead() { Style::new() } else { app.theme.agent(agent.arrival.saturating_sub(1)) }
}

pub fn name(app: &App, agent: &Agent) -> Span<'static> {
    Span::styled(one_line(&agent.label), agent_style(app, agent).bold())
}

/// Who made a change.
pub fn cause(app: &App, cause: &Cause) -> Span<'static> {
    match cause {
        Cause::Agent(agent) => addressee(app, agent.as_str()),
        Cause::Unclear(_) => Span::styled(app.scene.team.cause_in_words(cause), app.theme.attention),
        _ => Span::styled(app.scene.team.cause_in_words(cause), app.theme.muted),
    }
}

/// Inverted, which no agent can imitate by choosing this name.
pub fn you(theme: &Theme) -> Span<'static> {
    Span::styled(" you ", theme.accent.reversed())
}

/// A name in at most `width` columns, and without the weight that it has as a title.
pub fn brief_name(name: &Span, width: usize) -> Span<'static> {
    Span::styled(short_name(&name.content, width), name.style.not_bold())
}

/// The name of whoever has this address in mail or on the task list.
pub fn addressee(app: &App, address: &str) -> Span<'static> {
    app.scene.team.addressed(address).map_or_else(|| Span::raw(one_line(address)), |agent| name(app, agent))
}

/// What an agent is doing now or, failing that, what it is for.
pub fn doing(canvas: &mut Canvas, agent: &Agent) -> Vec<Span<'static>> {
    let (theme, app) = (canvas.theme, canvas.app);
    let muted = |text: String| Span::styled(text, theme.muted);
    let mut spans = match app.scene.team.doing(agent) {
        Doing::Failed(error) => vec![Span::styled(error, theme.bad)],
        Doing::Call { tool, subject } => vec![Span::raw(format!("{tool} ")), muted(subject)],
        Doing::Refused(words) => vec![Span::styled(words, theme.attention)],
        Doing::Other(words) => vec![muted(words)],
    };
    if let Some(line) = agent.output().and_then(|(_, output)| output.rsplit(['\n', '\r']).next()) {
        spans.push(muted(format!(" · {}", one_line(line))));
    }
    if agent.state == AgentState::Working && (app.clock() - agent.last_heard()).num_seconds() >= QUIET_SECONDS {
        spans.insert(0, Span::styled(format!("quiet {} · ", canvas.since(agent.last_heard())), theme.attention));
    }
    spans
}

pub fn model(id: &str) -> &str {
    id.strip_prefix("claude-").unwrap_or(id)
}

/// Kind, role, model and context on one line.
pub fn particulars(agent: &Agent) -> String {
    let role = agent.role().filter(|role| *role != "general-purpose").unwrap_or(agent.kind.word());
    // In a narrow tile, a role that only repeats the name is the first to go.
    let repeats_name = role.rsplit(':').next().is_some_and(|role| agent.name.starts_with(role));
    let context = agent.context_percent().map(|percent| format!("context {percent}%"));
    let mut parts: Vec<&str> = [agent.model().map(model), context.as_deref()].into_iter().flatten().collect();
    parts.insert(if repeats_name { parts.len() } else { 0 }, role);
    parts.join(" · ")
}

/// Nothing while there are none.
pub fn tokens(spend: Spend) -> String {
    Some(spend.tokens.total()).filter(|total| *total > 0).map(count).unwrap_or_default()
}

pub fn task_mark(app: &App, row: &TaskRow) -> Span<'static> {
    let theme = &app.theme;
    match row.task.map(|task| (task.status, app.scene.team.tasks.blockers(task).next().is_some())) {
        Some((TaskStatus::Completed, _)) => Span::styled("✓", theme.good),
        Some((TaskStatus::Removed, _)) => Span::styled("-", theme.muted),
        Some((TaskStatus::InProgress, _)) => Span::styled("◐", theme.accent),
        Some((TaskStatus::Pending, true)) => Span::styled("◌", theme.muted),
        Some((TaskStatus::Pending, false)) | None => Span::raw("○"),
    }
}

/// Whoever has the task: its owner on the list, else the agent that was started for it.
pub fn task_owner(app: &App, row: &TaskRow) -> Span<'static> {
    app.scene.team.owner_of(row).map(|owner| addressee(app, owner)).unwrap_or_default()
}

/// A verdict's symbol and word. A pass that something speaks against never looks like a clean one.
pub fn outcome(theme: &Theme, verdict: Option<&Verdict>) -> (Span<'static>, Span<'static>) {
    let (symbol, word, style) = match verdict.map(|verdict| (verdict.outcome(), verdict.holds())) {
        None => ("·", "unchecked", theme.muted),
        Some((Outcome::Pass, _)) if verdict.is_some_and(|verdict| verdict.standing() == Standing::Refuted) => {
            ("✗", "PASS?", theme.bad.bold())
        }
        Some((Outcome::Pass, true)) => ("✓", "PASS", theme.good.bold()),
        Some((Outcome::Pass, false)) => ("!", "PASS?", theme.attention.bold()),
        Some((Outcome::Fail, _)) => ("✗", "FAIL", theme.bad.bold()),
        Some((Outcome::Blocked, _)) => ("■", "BLOCKED", theme.attention.bold()),
        Some(_) if verdict.is_some_and(Verdict::is_in_progress) => ("·", "fixing", theme.muted),
        Some((Outcome::Unknown, _)) => ("?", "unknown", theme.attention),
    };
    (Span::styled(symbol, style), Span::styled(word, style))
}

/// The few words that matter most about a verdict.
pub fn gist(theme: &Theme, verdict: &Verdict) -> Span<'static> {
    let flags: Vec<&str> = verdict.flags().map(Flag::word).collect();
    if !flags.is_empty() {
        return Span::styled(
            flags.join(", "),
            if verdict.standing() == Standing::Refuted { theme.bad } else { theme.attention },
        );
    }
    let (claim, (met, criteria)) = (&verdict.claim, verdict.criteria_met());
    let is_unproved = verdict.is_declined || verdict.proving.is_some();
    let seen = match verdict.standing() {
        standing @ (Standing::Proved | Standing::Accepted) => return Span::styled(standing.word(), theme.good.bold()),
        Standing::Proving => return Span::styled(Standing::Proving.word(), theme.accent),
        Standing::Seen if is_unproved => "checks seen, not proved",
        Standing::Seen if verdict.checks.iter().any(|check| check.status_hidden) => "checks ran, status hidden",
        Standing::Seen => "checks seen",
        _ => "only claimed",
    };
    let text = match (claim.outcome, claim.counts) {
        (Outcome::Unknown, _) => claim.doubt.clone().unwrap_or_default(),
        _ if verdict.subject == crate::evidence::SPRINT => claim.qualifier.clone().unwrap_or_default(),
        (Outcome::Pass, _) => [claim.qualifier.as_deref(), Some(seen), verdict.picture.as_ref().map(|_| "screenshot")]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
        _ if criteria > 0 => format!("{met} of {criteria} criteria"),
        (_, Some(counts)) => format!("{} passed, {} failed", counts.passed, counts.failed),
        _ => claim.failures.first().map(|failure| failure.text.clone()).unwrap_or_default(),
    };
    Span::styled(one_line(&text), theme.muted)
}

pub fn phases(theme: &Theme, sprint: &Sprint) -> Vec<Span<'static>> {
    let marked = sprint.phases().into_iter().map(|(name, status)| {
        let (mark, style) = match status {
            PhaseStatus::Done => ("✓", theme.good),
            PhaseStatus::Running => ("●", theme.accent),
            PhaseStatus::Blocked => ("✗", theme.bad),
            PhaseStatus::Skipped => ("-", theme.muted),
            PhaseStatus::Pending => ("○", theme.muted),
            PhaseStatus::Unknown => ("?", theme.attention),
        };
        Span::styled(format!("{mark} {name}  "), style)
    });
    marked.collect()
}

pub fn time_of_day(app: &App, at: Time) -> String {
    at.with_timezone(&app.time_zone).format("%H:%M:%S").to_string()
}

/// Lines added and removed.
pub fn line_counts(theme: &Theme, added: usize, removed: usize) -> [Span<'static>; 2] {
    [Span::styled(format!("+{added}"), theme.good), Span::styled(format!(" -{removed}"), theme.bad)]
}

pub fn window(app: &App, window: &LimitWindow) -> Span<'static> {
    let style = if window.is_nearly_used_up() { app.theme.attention } else { app.theme.muted };
    Span::styled(one_line(&window.in_words(app.clock(), &app.time_zone)), style)
}
