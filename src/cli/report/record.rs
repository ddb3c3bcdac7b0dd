//! The report's folded parts: how the work went, for whoever wants to know.

use super::RunReport;
use super::markdown::{Room, folded};
use crate::base::text::plural;
use crate::cli::output::sections;
use crate::cli::usage::spend_row;
use crate::evidence::TaskRow;
use crate::formats::consensus::{ConsensusRuling, Vote};
use crate::model::{Answer, Ask, Task};

impl RunReport<'_> {
    pub(super) fn record(&self, room: Room) -> String {
        sections([
            folded("Tasks", &self.task_table(room)),
            folded("Every round of checking", &self.rounds(room)),
            folded("The judges' findings", &self.findings(room)),
            self.decisions(room),
            folded("Cost by agent", &self.costs(room)),
        ])
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.team.tasks.iter().filter(|task| {
            let own = self.team.evidence().goal_for(task);
            own.is_none_or(|own| self.goals.iter().any(|goal| goal.number == own.number))
        })
    }

    fn task_table(&self, room: Room) -> String {
        let is_reported =
            |row: &TaskRow| row.goal.is_none_or(|own| self.goals.iter().any(|goal| goal.number == own.number));
        let rows = self.team.task_rows().into_iter().filter(is_reported).map(|row| {
            let owner = self.team.owner_of(&row).map(|owner| self.team.label_of(owner)).unwrap_or_default();
            [room.text(&row.title()), room.text(owner), row.task.map_or("briefed", |task| task.status.word()).into()]
        });
        room.table(["Task", "Owner", "Status"], rows)
    }

    fn rounds(&self, room: Room) -> String {
        let rows = self.goals.iter().flat_map(|goal| {
            goal.verdicts.iter().map(move |verdict| {
                let (subject, by) = (self.name(goal, &verdict.subject), self.team.author_of_verdict(verdict));
                let (round, by) = (verdict.round.to_string(), room.text(by.unwrap_or_default()));
                [room.text(&subject), round, verdict.label(), by, room.text(&verdict.remark())]
            })
        });
        room.table(["Subject", "Round", "Verdict", "By", "Backing"], rows)
    }

    fn findings(&self, room: Room) -> String {
        let tables = self.goals.iter().filter_map(|goal| goal.sprint.as_ref()?.consensus.as_ref());
        let rows = tables.flat_map(|(_, consensus)| &consensus.rounds).flat_map(|round| {
            round.rows.iter().map(move |row| {
                let found = round.voters.iter().zip(&row.votes).filter(|(_, vote)| **vote == Vote::Found);
                let found_by: Vec<&str> = found.map(|(voter, _)| voter.as_str()).collect();
                let mut ruling = row.ruling().map_or("unclear", ConsensusRuling::word).to_uppercase();
                if let Some(written) = row.written.filter(|_| row.breaks_rule()) {
                    ruling += &format!(" (written as {})", written.word());
                }
                let severity = row.severity.map_or("", |severity| severity.word()).into();
                [round.number.to_string(), room.text(&row.finding), severity, room.text(&found_by.join(", ")), ruling]
            })
        });
        room.table(["Round", "Finding", "Severity", "Found by", "Ruling"], rows)
    }

    /// Routine approvals are only counted, unless the report is the full one.
    fn decisions(&self, room: Room) -> String {
        let (mut rows, mut routine) = (Vec::new(), 0);
        for (at, asked, answer) in self.part.requests.decisions() {
            let is_routine = matches!(asked.ask, Ask::Permission { .. } | Ask::Check { .. })
                && matches!(answer, Answer::Allow | Answer::Remember(_));
            if is_routine && !self.is_full {
                routine += 1;
            } else {
                rows.push((at, &asked.agent, asked.ask.summary(), answer.in_words(&asked.ask)));
            }
        }
        for (at, ruling) in self.part.rulings() {
            let done = if ruling.refused { "refused" } else { "warned of" };
            rows.push((at, &ruling.agent, ruling.text.clone(), format!("{done} by the rule {}", ruling.rule.name())));
        }
        rows.sort_by_key(|(at, ..)| *at);
        let rows = rows.into_iter().map(|(_, agent, what, decision)| {
            [room.text(&format!("{} {what}", self.team.label_of(agent.as_str()))), room.text(&decision)]
        });
        let counted = (routine > 0)
            .then(|| format!("{}, which `crew report --full` lists.", plural(routine, "routine approval")));
        folded("Decisions", &sections([counted.unwrap_or_default(), room.table(["What came up", "Decision"], rows)]))
    }

    fn costs(&self, room: Room) -> String {
        let spenders = self.team.agents().map(|agent| (agent, self.part.spend_of(&agent.id)));
        let rows = spenders
            .filter(|(_, spend)| spend.tokens.total() > 0)
            .map(|(agent, spend)| spend_row(room.text(&agent.label), spend));
        room.table(["Agent", "Input", "Output", "Cache write", "Cache read", "Cost"], rows)
    }
}
