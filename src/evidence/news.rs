//! What happened while the user was away.

use super::{Standing, WeighedTeam};
use crate::base::text::{clip_words, first_few, one_line};
use crate::formats::report::Outcome;
use crate::model::{Agent, AgentState, Time, Usd};

const NAMED: usize = 4;
const LONGEST_DETAIL: usize = 90;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NewsKind {
    Finished,
    Failed,
    Proved,
    Unproved,
    Waiting,
    Spent,
}

impl WeighedTeam {
    /// A few lines, each of its own kind. There are none if nothing has happened.
    pub fn news_since(&self, since: Time) -> Vec<(NewsKind, String)> {
        let with_detail = |name: &str, detail: &str| format!("{name} {}", clip_words(detail, LONGEST_DETAIL));
        let has_finished = |agent: &&Agent| {
            matches!(agent.state, AgentState::Done | AgentState::Idle) && agent.turns.last_ending() > Some(since)
        };
        let finished = self.agents().filter(has_finished).map(|agent| agent.label.clone());
        let failed = self.failed_agents().filter(|agent| agent.since > since);
        let mut failed: Vec<String> =
            failed.map(|agent| with_detail(&format!("{}:", agent.label), &agent.failure())).collect();
        let (mut proved, mut unproved) = (Vec::new(), Vec::new());
        for verdict in self.evidence().current().into_iter().flat_map(|goal| goal.latest_of_each()) {
            let proved_at = verdict.proving.as_ref().map(|proving| proving.run.began);
            if Some(verdict.at).max(proved_at) <= Some(since) {
                continue;
            }
            match (verdict.outcome(), verdict.standing()) {
                (Outcome::Pass, Standing::Proved | Standing::Accepted) => proved.push(verdict.subject.clone()),
                (Outcome::Pass, standing) => unproved.push(format!("{} ({})", verdict.subject, standing.word())),
                _ => failed.push(format!("{}'s check", verdict.subject)),
            }
        }
        let waiting =
            self.queue().iter().map(|open| with_detail(self.label_of(open.agent.as_str()), &open.ask.summary()));
        let spent: Usd = self.usage.responses_since(since).map(|(.., spend)| spend.cost).sum();
        let has_news = self.queue().iter().any(|open| open.at > since) || spent > Usd::default();
        let mut lines = vec![
            (NewsKind::Finished, in_a_line(finished.collect(), ", ")),
            (NewsKind::Failed, in_a_line(failed, "; ")),
            (NewsKind::Proved, in_a_line(proved, ", ")),
            (NewsKind::Unproved, in_a_line(unproved, ", ")),
        ];
        lines.retain(|(_, text)| !text.is_empty());
        if has_news || !lines.is_empty() {
            lines.extend(
                Some((NewsKind::Waiting, in_a_line(waiting.collect(), "; "))).filter(|(_, text)| !text.is_empty()),
            );
            lines.push((NewsKind::Spent, format!("{spent}, and {} in all", self.totals().spend.cost_label())));
        }
        lines
    }
}

fn in_a_line(items: Vec<String>, separator: &str) -> String {
    one_line(&first_few(&items, NAMED, separator))
}
