//! Verdicts, and how far each can be trusted.

use std::fmt::Display;

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_image::Image;

use super::sprint;
use crate::evidence::{CheckRun, Flag, Judgement, Picture, SPRINT, Standing, Unproved, Verdict};
use crate::formats::report::{Origin, Outcome};
use crate::model::{CallStatus, ProofMark, ProofOutcome};
use crate::tui::app::{App, EvidenceRow, View};
use crate::tui::ui::canvas::Canvas;
use crate::tui::ui::doc::{Doc, widest};
use crate::tui::ui::sidebar::verdict_row;
use crate::tui::ui::{labels, take_top};

const OUTPUT_LINES: usize = 6;

pub fn draw(canvas: &mut Canvas, mut area: Rect) {
    let app = canvas.app;
    let rows = app.evidence_rows();
    let (subject_width, has_several) =
        (widest(rows.iter().map(|row| row.subject), 20), app.scene.team.evidence().goals.len() > 1);
    let selected = canvas.list(&mut area, View::Evidence, rows.len(), |canvas, line, index| {
        let goal = if has_several { format!("  request {}", rows[index].goal.number) } else { String::new() };
        verdict_row(
            canvas,
            Rect { width: line.width.saturating_sub(goal.len() as u16), ..line },
            &rows[index],
            subject_width,
        );
        canvas.split(line, "", Span::styled(goal, canvas.theme.muted));
    });
    let Some(row) = selected.map(|index| &rows[index]) else {
        let text = "No verdicts yet. When a QA agent replies with T1: PASS or T1: FAIL, it appears here with its criteria, and with \
                    whether its checks really ran. /crew:team starts a team that has one.";
        return canvas.empty(area, text);
    };
    let (shown, mut text) = (pictures(row), Doc::new(canvas.theme, area.width));
    details(app, row, &mut text);
    if !shown.is_empty() && area.height >= 10 && app.overlay.is_none() {
        let rows = (area.height * 2 / 5).min(area.width / 6) + 1;
        // Right below the text, if that is short.
        let above = (area.height - rows).min(text.lines.len().try_into().unwrap_or(u16::MAX));
        let mut strip = Rect { y: area.y + above, height: rows, ..area };
        area.height = above;
        take_top(&mut strip, 1);
        let places = Layout::horizontal(vec![Constraint::Max(strip.width / 2); shown.len()]).spacing(2).split(strip);
        shown.iter().zip(places.iter()).for_each(|((label, shot), place)| picture(canvas, *place, label, shot));
    }
    canvas.document(area, app.selection.scroll, |doc| doc.lines.clone_from(&text.lines));
}

/// The picture from before the work, else that of the round before, beside the latest.
fn pictures<'a>(row: &EvidenceRow<'a>) -> Vec<(String, &'a Picture)> {
    let of_task = |before: bool| {
        row.goal.pictures.iter().rfind(|picture| picture.task == row.subject && picture.before == before)
    };
    let latest = of_task(false);
    let round_of =
        |picture: &Picture| row.goal.history(row.subject).find(|verdict| verdict.picture.as_ref() == Some(picture));
    let earlier = row
        .goal
        .history(row.subject)
        .rev()
        .filter_map(|verdict| verdict.picture.as_ref())
        .find(|picture| Some(*picture) != latest);
    let label = |picture: &Picture| match round_of(picture) {
        _ if picture.before => "Before".into(),
        Some(verdict) => format!("After, round {}", verdict.round),
        None => "After".into(),
    };
    [of_task(true), earlier, latest].into_iter().flatten().map(|picture| (label(picture), picture)).collect()
}

fn picture(canvas: &mut Canvas, mut area: Rect, label: &str, picture: &Picture) {
    let theme = canvas.theme;
    canvas.line(take_top(&mut area, 1), Span::styled(label, theme.title));
    let key = (picture.copy.clone(), area.as_size());
    match canvas.app.pictures.get(&key) {
        _ if area.is_empty() => return,
        Some(Ok(protocol)) => Image::new(protocol).render(area, canvas.buffer),
        Some(Err(reason)) => canvas.line(area, Span::styled(format!("{reason:#}"), theme.attention)),
        None => canvas.line(area, Span::styled("…", theme.muted)),
    }
    canvas.measured.pictures.push(key);
}

fn details(app: &App, row: &EvidenceRow, doc: &mut Doc) {
    let (theme, brief) = (doc.theme, row.goal.briefs.get(row.subject));
    if let Some(sprint) = row.goal.sprint.as_ref().filter(|_| row.subject == SPRINT) {
        return sprint::details(app, sprint, row.verdict, doc);
    }
    let title = format!("{} {}", row.subject, brief.map_or("", |brief| &brief.title));
    let Some(verdict) = row.verdict else {
        doc.heading(&title);
        doc.styled("Nobody has checked it yet. Its brief asks that:", theme.muted);
        return brief
            .iter()
            .flat_map(|brief| &brief.criteria)
            .for_each(|criterion| doc.item("· ", [Span::raw(criterion)]));
    };
    let (claim, (_, word)) = (&verdict.claim, labels::outcome(theme, row.verdict));
    let author = verdict.by.as_ref().map(|by| labels::addressee(app, by.as_str())).or(app
        .scene
        .team
        .author_of_verdict(verdict)
        .map(Span::raw));
    let author = author.map(|name| [Span::styled(" by ", theme.muted), name]);
    let file =
        verdict.file.as_ref().map(|file| Span::styled(format!(" in {}", app.scene.team.show_path(file)), theme.muted));
    let qualifier = claim.qualifier.as_ref().map(|qualifier| Span::raw(format!(" {qualifier}")));
    doc.item(
        "",
        [Span::styled(format!("{}  ", title.trim_end()), theme.title), word]
            .into_iter()
            .chain(qualifier)
            .chain(author.into_iter().flatten())
            .chain(file),
    );

    if let Some(doubt) = &claim.doubt {
        doc.item(Span::styled("? ", theme.attention), [Span::raw(format!("No clear verdict: {doubt}"))]);
    }
    if claim.outcome == Outcome::Pass && claim.origin != Origin::Crew {
        judgement(doc, &verdict.independent, "Independent", "Not independent", "its author edited none of this code");
        judgement(doc, &verdict.backed, "Backed", "Unbacked", "each check ran in this round");
        judgement(doc, &verdict.fresh, "Fresh", "Stale", "the code has not changed since");
    }
    if let Some(gap) = verdict.gap.clone().filter(|_| claim.outcome == Outcome::Pass) {
        judgement(doc, &Judgement::Fails(gap), "", "Incomplete", "");
    }
    for flag in verdict.flags().filter(|flag| matches!(flag, Flag::Contradicted(_) | Flag::Unknown(_))) {
        let name = if matches!(flag, Flag::Unknown(_)) { "Unknown" } else { "Contradicted" };
        judgement(doc, &Judgement::Fails(flag), "", name, "");
    }
    proof(verdict, doc);
    findings(verdict, doc);
    if !verdict.checks.is_empty() {
        doc.heading("Checks");
        verdict.checks.iter().for_each(|run| check(run, doc));
    } else if !claim.checks.is_empty() {
        doc.heading("Checks, as claimed");
        claim.checks.iter().for_each(|check| {
            doc.item("· ", [Span::styled(&check.command, theme.code), Span::raw(format!("  {}", check.result))])
        });
    }
    // A fix is used once it has been checked.
    let earlier = row.goal.history(row.subject).rev().skip(1);
    let fixes = earlier.filter(|verdict| verdict.outcome() == Outcome::Fail).count();
    let allowed = app.scene.team.evidence().config.max_fix_rounds as usize;
    doc.heading(&if row.goal.sprint.is_some() {
        "Rounds".into()
    } else {
        format!("Rounds, with {} of {allowed} fixes used", fixes.min(allowed))
    });
    for earlier in row.goal.history(row.subject) {
        let (_, word) = labels::outcome(theme, Some(earlier));
        let when = Span::styled(format!("{}  {}  ", earlier.round, labels::time_of_day(app, earlier.at)), theme.muted);
        let first_failure = earlier.claim.failures.first().map(|failure| Span::raw(format!("  {}", failure.text)));
        doc.item(when, [word, Span::raw("  "), labels::gist(theme, earlier)].into_iter().chain(first_failure));
    }
    if claim.outcome == Outcome::Unknown || (claim.criteria.is_empty() && !claim.text.is_empty()) {
        doc.heading("The report");
        doc.styled(&crate::base::text::clip(claim.text.trim(), 32 * 1024), theme.muted);
    }
}

pub(super) fn judgement(doc: &mut Doc, judgement: &Judgement<impl Display>, yes: &str, no: &str, meaning: &str) {
    let theme = doc.theme;
    let (mark, word, style, reason) = match judgement {
        Judgement::Holds => ("✓ ", yes.to_owned(), theme.good, meaning.to_owned()),
        Judgement::Fails(reason) => ("! ", no.to_owned(), theme.attention.bold(), reason.to_string()),
        Judgement::Unknown(reason) => ("? ", format!("{yes}?"), theme.muted, reason.to_string()),
    };
    doc.item(
        Span::styled(format!("{mark}{word:<16}"), style),
        [Span::styled(reason, if judgement.holds() == Some(false) { Default::default() } else { theme.muted })],
    );
}

fn proof(verdict: &Verdict, doc: &mut Doc) {
    let theme = doc.theme;
    let Some(proof) = verdict.proof() else {
        if verdict.is_declined {
            doc.styled(&format!("  {:<16}{}", "Not proved", Unproved::Declined), theme.muted);
        }
        return;
    };
    doc.heading(&match (verdict.standing(), verdict.lack_of_proof()) {
        (Standing::Proving, _) => "crew is running the check".into(),
        (standing, Some(Unproved::CodeChanged)) => {
            format!("crew ran the check before later changes: {}", standing.word())
        }
        (_, Some(lack)) => format!("Not proved: {lack}"),
        (standing, None) => format!("crew ran the check: {}", standing.word()),
    });
    doc.item(Span::styled("$ ", theme.muted), [Span::styled(&proof.command, theme.code)]);
    // The heading already says why a proof is unknown.
    for line in proof
        .summary()
        .into_iter()
        .filter(|line| proof.outcome != ProofOutcome::Unknown || line.mark != ProofMark::Doubt)
    {
        let style = match line.mark {
            ProofMark::Shown => theme.good,
            ProofMark::Note => theme.muted,
            ProofMark::Doubt => theme.attention,
            ProofMark::Failure => theme.bad,
        };
        doc.item(Span::styled(format!("{} ", line.mark.sign()), style), [Span::raw(line.text)]);
    }
    if let Some(trial) = proof.failure() {
        doc.failure(&trial.output, 2 * OUTPUT_LINES);
    }
    doc.at_most(40, |doc| doc.diff("  ", &crate::base::text::clip(&proof.diff, 8 * 1024)));
}

fn findings(verdict: &Verdict, doc: &mut Doc) {
    let (theme, claim, (met, criteria)) = (doc.theme, &verdict.claim, verdict.criteria_met());
    if let Some(counts) = claim.counts {
        doc.heading(&format!("{} passed, {} failed, {} blocked", counts.passed, counts.failed, counts.blocked));
    }
    if criteria > 0 {
        doc.heading(&format!("Criteria, {met} of {criteria} met"));
    }
    for criterion in &claim.criteria {
        let mark = match criterion.met {
            Some(true) => Span::styled("✓ ", theme.good),
            Some(false) => Span::styled("✗ ", theme.bad),
            None => Span::styled("? ", theme.attention),
        };
        doc.item(mark, [Span::raw(&criterion.text), Span::styled(format!("  {}", criterion.evidence), theme.muted)]);
    }
    if !claim.failures.is_empty() {
        doc.heading("Failures");
    }
    for failure in &claim.failures {
        let place = failure.place.as_ref().map(|place| Span::styled(format!("{place}  "), theme.code));
        doc.item(Span::styled("✗ ", theme.bad), place.into_iter().chain([Span::raw(&failure.text)]));
    }
}

fn check(run: &CheckRun, doc: &mut Doc) {
    let theme = doc.theme;
    let status = run.status();
    let (mark, style) = match run.ran.as_ref().map(|(_, result)| result.status) {
        None => ("! ", theme.attention),
        Some(CallStatus::Ok) if !run.status_hidden => ("✓ ", theme.good),
        Some(CallStatus::Ok | CallStatus::Background) => ("? ", theme.attention),
        Some(_) => ("✗ ", theme.bad),
    };
    let claimed = if run.claimed.is_empty() { String::new() } else { format!("  claimed: {}", run.claimed) };
    doc.item(
        Span::styled(mark, style),
        [
            Span::styled(&run.command, theme.code),
            Span::styled(format!("  {status}"), style),
            Span::styled(claimed, theme.muted),
        ],
    );
    let Some((line, result)) = &run.ran else { return };
    if *line != run.command {
        doc.item(Span::styled("  $ ", theme.border), [Span::styled(line, theme.muted)]);
    }
    doc.output(&result.output, OUTPUT_LINES);
}
