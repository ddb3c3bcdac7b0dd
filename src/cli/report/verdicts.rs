//! The report's parts on whether the work holds: the evidence, crew's own proofs, and what is left open.

use super::RunReport;
use super::markdown::Room;
use crate::cli::output::sections;
use crate::evidence::{Goal, SPRINT, Standing, Unproved, Verdict, proved_as};
use crate::formats::consensus::ConsensusRuling;
use crate::formats::report::Outcome;

/// Where a subject stands, in a word or two.
pub fn stand(goal: &Goal, subject: &str) -> String {
    goal.latest(subject).map_or("unchecked".into(), Verdict::label)
}

impl RunReport<'_> {
    fn subjects(&self) -> impl Iterator<Item = (&Goal, &str)> {
        self.goals.iter().flat_map(|goal| goal.subjects().into_iter().map(move |subject| (goal, subject)))
    }

    pub(super) fn evidence(&self, room: Room) -> String {
        room.lines(self.subjects().map(|(goal, subject)| {
            let brief = goal.briefs.get(subject);
            let title = format!("{} {}", self.name(goal, subject), brief.map_or("", |brief| &brief.title));
            let heading = format!("### {}: {}", room.text(&title), room.text(&stand(goal, subject)));
            let verdict = goal.latest(subject);
            let answered = verdict.map_or(&[][..], |verdict| &verdict.claim.criteria);
            let criteria = answered.iter().map(|criterion| {
                let (mark, words) = (if criterion.met == Some(true) { 'x' } else { ' ' }, room.text(&criterion.text));
                let evidence = if criterion.evidence.is_empty() { "no evidence given" } else { &criterion.evidence };
                format!("[{mark}] {words}: {}", room.text(evidence))
            });
            let asked_for = brief.filter(|_| answered.is_empty()).into_iter().flat_map(|brief| &brief.criteria);
            let unanswered = asked_for.map(|criterion| format!("[ ] {}: nobody reported on it", room.text(criterion)));
            let checks = verdict.into_iter().flat_map(|verdict| &verdict.checks);
            let checks = checks.map(|run| format!("Check: {} ({})", room.code(&run.command), run.status()));
            sections([
                heading,
                verdict.map(|verdict| self.backing(verdict, room)).unwrap_or_default(),
                room.list(criteria.chain(unanswered).chain(checks)),
                self.gallery.table(goal, subject),
            ]) + "\n"
        }))
    }

    fn backing(&self, verdict: &Verdict, room: Room) -> String {
        let by = self.team.author_of_verdict(verdict).map(|name| format!(", by {name}")).unwrap_or_default();
        let remark = Some(verdict.remark()).filter(|remark| !remark.is_empty()).map(|remark| format!(": {remark}"));
        room.text(&format!("Round {}{by}{}.", verdict.round, remark.unwrap_or_default()))
    }

    /// Empty if crew has run no check at all.
    pub(super) fn proofs(&self, room: Room) -> String {
        // A sprint's verdict shares the proof of its QA's.
        let is_repeat = |goal: &Goal, subject| subject == SPRINT && goal.latest(proved_as(subject)).is_some();
        let passes: Vec<(&Goal, &Verdict)> = self
            .subjects()
            .filter(|(goal, subject)| !is_repeat(goal, subject))
            .filter_map(|(goal, subject)| Some((goal, goal.latest(subject)?)))
            .filter(|(_, verdict)| verdict.outcome() == Outcome::Pass)
            .collect();
        if passes.iter().all(|(_, verdict)| verdict.proof().is_none()) {
            return String::new();
        }
        room.list(passes.into_iter().map(|(goal, verdict)| {
            let stand = match verdict.lack_of_proof() {
                Some(lack @ Unproved::CodeChanged) => format!("{}, but {lack}", verdict.standing().word()),
                Some(lack) => format!("not proved, as {}", room.text(&lack.to_string())),
                None if verdict.standing() == Standing::Accepted => "doubtful, and the user accepted that".into(),
                None => verdict.standing().word().into(),
            };
            let mut item = format!("**{}**: {stand}.", room.text(&self.name(goal, &verdict.subject)));
            if let Some(proof) = verdict.proof().filter(|proof| !proof.trials.is_empty()) {
                item += &format!(" crew ran {} on a copy.", room.code(&proof.command));
                for line in proof.summary().iter().take(room.rows) {
                    item += &format!("\n  - {} {}", line.mark.sign(), room.text(&line.text));
                }
            }
            item
        }))
    }

    pub(super) fn left_open(&self, room: Room) -> String {
        let mut open = Vec::new();
        for goal in self.goals {
            open.extend(open_in(goal).iter().map(|line| self.name(goal, line)));
        }
        let unfinished = self.tasks().filter(|task| task.status.is_open());
        open.extend(unfinished.map(|task| format!("The task {} is {}", task.subject, task.status.word())));
        open.extend(self.team.dropped_commits());
        for waiting in self.part.queue() {
            open.push(format!("Unanswered: {} {}", self.team.label_of(waiting.agent.as_str()), waiting.ask.summary()));
        }
        room.list(open.iter().map(|line| room.text(line)))
    }
}

fn open_in(goal: &Goal) -> Vec<String> {
    let mut open = goal.shortfalls();
    for verdict in goal.latest_of_each() {
        for failure in &verdict.claim.failures {
            open.push(format!(
                "{}: {} {}",
                verdict.subject,
                failure.place.as_deref().unwrap_or_default(),
                failure.text
            ));
        }
    }
    if let Some((_, consensus)) = goal.sprint.as_ref().and_then(|sprint| sprint.consensus.as_ref()) {
        let last = consensus.rounds.last().map(|round| round.number);
        for round in &consensus.rounds {
            for row in &round.rows {
                // What an earlier round had to fix, the next one looked at again.
                match row.ruling() {
                    Some(ConsensusRuling::Triage) => open.push(format!("left for triage: {}", row.finding)),
                    Some(ConsensusRuling::Fix) if Some(round.number) == last => {
                        open.push(format!("to be fixed: {}", row.finding))
                    }
                    _ => {}
                }
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    open.retain(|line| seen.insert(line.clone()));
    open
}
