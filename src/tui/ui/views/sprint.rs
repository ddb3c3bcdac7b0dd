//! A sprint: its phases, each round's consensus table, the reviews and the learnings.

use ratatui::text::Span;

use super::evidence::judgement;
use crate::evidence::{Sprint, Verdict};
use crate::formats::consensus::{ConsensusRuling, Vote, VotingRound};
use crate::formats::report::Outcome;
use crate::formats::review::Severity;
use crate::tui::app::App;
use crate::tui::ui::doc::{Doc, column, widest};
use crate::tui::ui::labels;

const SEVERITY_WIDTH: usize = 12;

pub fn details(app: &App, sprint: &Sprint, verdict: Option<&Verdict>, doc: &mut Doc) {
    let theme = doc.theme;
    let folder = sprint.folder.file_name().unwrap_or_default().to_string_lossy();
    doc.heading(&format!("Sprint: {}", sprint.state.as_ref().map_or(&*folder, |state| &state.title)));
    doc.item("", labels::phases(theme, sprint));

    if let Some((_, consensus)) = &sprint.consensus {
        let style = if consensus.outcome == Outcome::Pass { theme.good } else { theme.bad };
        let remark =
            consensus.doubt.as_deref().or(verdict.is_none().then_some("from before this run")).unwrap_or_default();
        doc.gap();
        doc.item(
            "",
            [Span::styled(&consensus.heading, style.bold()), Span::styled(format!("  {remark}"), theme.muted)],
        );
        if let Some(verdict) = verdict.filter(|verdict| verdict.outcome() == Outcome::Pass) {
            judgement(doc, &verdict.fresh, "Fresh", "Stale", "the code has not changed since");
        }
        consensus.rounds.iter().rev().for_each(|round| table(round, doc));
    }
    for (reviewer, review) in &sprint.reviews {
        doc.heading(&format!("Review {}{}", reviewer.to_uppercase(), if review.clean { ": clean" } else { "" }));
        for finding in &review.findings {
            let style = if finding.severity == Severity::Critical { theme.bad } else { theme.muted };
            let place = Span::styled(format!("  {}", finding.file.as_deref().unwrap_or_default()), theme.code);
            let issue = Span::styled(format!("  {}", finding.issue), theme.muted);
            doc.item(
                Span::styled(column(finding.severity.word(), SEVERITY_WIDTH), style),
                [Span::raw(&finding.title), place, issue],
            );
        }
    }
    for (judge, claim) in sprint.filed_reviews.iter().filter(|_| sprint.reviews.is_empty()) {
        doc.heading(&format!("Filed by {judge}: {}", claim.outcome.word()));
        for finding in &claim.failures {
            doc.item(
                "• ",
                [
                    Span::raw(&finding.text),
                    Span::styled(format!("  {}", finding.place.as_deref().unwrap_or_default()), theme.code),
                ],
            );
        }
    }
    let learnings = &app.scene.team.evidence().learnings;
    if !learnings.is_empty() {
        doc.heading("Learnings");
        learnings.iter().for_each(|learning| doc.item("• ", [Span::raw(learning)]));
    }
}

/// Shows the ruling that follows from the votes, and flags a written one that doesn't.
fn table(round: &VotingRound, doc: &mut Doc) {
    let theme = doc.theme;
    let vote_width = widest(round.voters.iter().map(String::as_str), 8).max(3) + 2;
    let room = doc.width.saturating_sub(SEVERITY_WIDTH + vote_width * round.voters.len() + 8).max(12);
    let finding_width = (widest(round.rows.iter().map(|row| row.finding.as_str()), usize::MAX).max(7) + 2).min(room);
    doc.heading(&format!("Consensus, round {}", round.number));
    let voters: String = round.voters.iter().map(|voter| column(voter, vote_width)).collect();
    doc.row([Span::styled(
        format!("{}{}{voters}Ruling", column("Finding", finding_width), column("Severity", SEVERITY_WIDTH)),
        theme.muted,
    )]);
    for row in &round.rows {
        let votes = row.votes.iter().map(|vote| match vote {
            Vote::Found => Span::raw(column("yes", vote_width)),
            Vote::Disagrees => Span::styled(column("no", vote_width), theme.muted),
            Vote::Absent => Span::styled(column("-", vote_width), theme.muted),
            Vote::Unclear => Span::styled(column("?", vote_width), theme.attention),
        });
        let ruling = row.ruling();
        let style = match ruling {
            Some(ConsensusRuling::Fix) => theme.bad.bold(),
            Some(ConsensusRuling::Dismiss) => theme.muted,
            Some(ConsensusRuling::Triage) | None => theme.attention,
        };
        let about = [
            Span::raw(column(&row.finding, finding_width - 1) + " "),
            Span::raw(column(row.severity.map_or("?", Severity::word), SEVERITY_WIDTH)),
        ];
        doc.row(
            about
                .into_iter()
                .chain(votes)
                .chain([Span::styled(ruling.map_or("?", ConsensusRuling::word).to_uppercase(), style)]),
        );
        if let Some(written) = row.written.filter(|_| row.breaks_rule()) {
            doc.styled(
                &format!("  ! The table says {}, which breaks the rule.", written.word().to_uppercase()),
                theme.attention,
            );
        }
    }
}
