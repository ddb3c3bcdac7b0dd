//! A sprint's `verdict.md`: who found what, and what follows from their votes.

use super::markdown::{Block, Document, Line, TOO_LONG};
use super::report::Outcome;
use super::report::phrase::{self, Phrase};
use super::review::Severity;
use super::text;

/// Every row holds a vote for each voter, so their number must have a bound.
const MAX_VOTERS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consensus {
    /// Approved is a pass, and escalated a fail.
    pub outcome: Outcome,
    /// The verdict in capitals, as in `APPROVED WITH NOTES`. Empty if there is none.
    pub heading: String,
    /// Why the outcome is unknown, whenever it is.
    pub doubt: Option<String>,
    /// It says that no verdict has been reached yet.
    pub is_in_progress: bool,
    pub rounds: Vec<VotingRound>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VotingRound {
    pub number: u32,
    pub voters: Vec<String>,
    pub rows: Vec<ConsensusRow>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsensusRow {
    pub finding: String,
    pub severity: Option<Severity>,
    /// One for each of the round's voters.
    pub votes: Vec<Vote>,
    /// The ruling that the lead wrote.
    pub written: Option<ConsensusRuling>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    Found,
    Disagrees,
    /// The voter didn't look.
    Absent,
    Unclear,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConsensusRuling {
    Fix,
    Triage,
    Dismiss,
}

impl Vote {
    fn read(cell: &str) -> Self {
        let key = text::key(cell);
        match text::words(&key).next() {
            Some("yes" | "y" | "fail" | "failed" | "found" | "sí" | "sim") => Self::Found,
            _ if matches!(key.as_str(), "n a" | "na" | "skipped" | "not checked") => Self::Absent,
            Some("no" | "n" | "pass" | "passed" | "não") => Self::Disagrees,
            None if cell.chars().all(|c| matches!(c, '-' | '–' | '—' | '−' | ' '))
                || cell.starts_with(['-', '–', '—']) =>
            {
                Self::Absent
            }
            // A lone tick may mean "found it" or "looks fine", and a cross "not found" or "failed".
            _ => Self::Unclear,
        }
    }
}

impl ConsensusRuling {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fix => "fix",
            Self::Triage => "triage",
            Self::Dismiss => "dismiss",
        }
    }

    fn read(cell: &str) -> Option<Self> {
        match text::words(&text::key(cell)).next()? {
            "fix" => Some(Self::Fix),
            "triage" | "triaged" => Some(Self::Triage),
            "dismiss" | "dismissed" => Some(Self::Dismiss),
            _ => None,
        }
    }

    fn by_rule(severity: Severity, found: usize, is_contradicted: bool) -> Option<Self> {
        match (found, severity) {
            (0, _) => None,
            (2.., _) | (_, Severity::Critical) => Some(Self::Fix),
            (_, Severity::Suggestion) if is_contradicted => Some(Self::Dismiss),
            _ => Some(Self::Triage),
        }
    }
}

impl ConsensusRow {
    /// The written ruling where the rule allows it, else the one that follows from the votes.
    pub fn ruling(&self) -> Option<ConsensusRuling> {
        self.written.filter(|_| !self.breaks_rule()).or(self.computed())
    }

    /// The ruling that the votes call for. There is none if nobody found it, or if it would depend on an unclear vote
    /// or a missing severity.
    pub fn computed(&self) -> Option<ConsensusRuling> {
        let count = |wanted| self.votes.iter().filter(|&&vote| vote == wanted).count();
        let (found, unclear, is_contradicted) = (count(Vote::Found), count(Vote::Unclear), count(Vote::Disagrees) > 0);
        let readings =
            [(found, is_contradicted), (found + unclear, is_contradicted), (found, is_contradicted || unclear > 0)];
        let mut rulings = [Severity::Critical, Severity::Warning, Severity::Suggestion]
            .into_iter()
            .filter(|&severity| self.severity.is_none_or(|known| known == severity))
            .flat_map(|severity| {
                readings.map(|(found, is_contradicted)| ConsensusRuling::by_rule(severity, found, is_contradicted))
            });
        let first = rulings.next()?;
        first.filter(|_| rulings.all(|ruling| ruling == first))
    }

    /// Whether the written ruling differs from the computed one. Leaving to the user what could have been dismissed is
    /// only more careful, and breaks nothing.
    pub fn breaks_rule(&self) -> bool {
        match (self.written, self.computed()) {
            (Some(ConsensusRuling::Triage), Some(ConsensusRuling::Dismiss)) => false,
            (Some(written), Some(computed)) => written != computed,
            _ => false,
        }
    }
}

/// Reads `verdict.md`, which has a sprint's verdict, a table of votes or both.
pub fn read(text: &str) -> Option<Consensus> {
    let document = Document::parse(text);
    let rounds = rounds(&document.lines);
    let stated = stated_verdicts(&document.lines);
    let is_sprints = |verdict: &Stated| text::has_word(verdict.words, |word| matches!(word, "approved" | "escalated"));
    if rounds.is_empty() && !stated.iter().any(is_sprints) {
        return None;
    }
    // An unfilled template line doesn't take back a verdict given elsewhere.
    let mut given = stated.iter().filter(|verdict| verdict.phrase != Phrase::Choice);
    let first = given.next().or(stated.first());
    let is_in_progress = first.is_some_and(|first| text::key(first.words).starts_with("in progress"));
    let doubt = match first {
        None => Some("the file states no verdict".to_owned()),
        Some(_) if is_in_progress => Some("a fix is under way".to_owned()),
        Some(first) if first.phrase.outcome() == Outcome::Unknown => {
            Some(format!("the verdict is neither approved nor escalated: \"{}\"", first.words))
        }
        Some(first) => given
            .find(|other| other.phrase.outcome() != first.phrase.outcome())
            .map(|other| format!("the file says both \"{}\" and \"{}\"", first.words, other.words)),
    };
    let is_approved = first.is_some_and(|first| first.phrase.outcome() == Outcome::Pass);
    let objection = if document.is_cut { Some(TOO_LONG.into()) } else { open_fix(&rounds, &document.lines) };
    let doubt = doubt.or(objection.filter(|_| is_approved));
    Some(Consensus {
        is_in_progress,
        outcome: first.filter(|_| doubt.is_none()).map_or(Outcome::Unknown, |first| first.phrase.outcome()),
        heading: first.map(|first| text::key(text::split_remark(first.words).0).to_uppercase()).unwrap_or_default(),
        doubt,
        rounds,
    })
}

/// Why an approval can't stand: the last round with a table has a FIX, and no later round took place.
fn open_fix(rounds: &[VotingRound], lines: &[Line]) -> Option<String> {
    let last = rounds.last()?.number;
    let mut rows = rounds.iter().filter(|round| round.number == last).flat_map(|round| &round.rows);
    let row = rows.find(|row| row.ruling() == Some(ConsensusRuling::Fix))?;
    let is_put_off = |line: &Line| {
        let words: Vec<_> = text::words(&line.text).take(8).map(str::to_lowercase).collect();
        words.iter().any(|word| matches!(&**word, "not" | "skipped" | "pending" | "unnecessary" | "will" | "tbd"))
    };
    let was_looked_at_again = lines.iter().enumerate().any(|(index, line)| {
        let below = lines.get(index + 1).filter(|_| line.heading_level().is_some());
        announced_round(line) > Some(last) && !is_put_off(line) && !below.is_some_and(is_put_off)
    });
    (!was_looked_at_again).then(|| format!("it is approved, but its last round leaves a FIX: {}", row.finding))
}

/// The round that a line opens, as a heading or with its first word.
fn announced_round(line: &Line) -> Option<u32> {
    let opens = line.heading_level().is_some() || !line.is_table() && text::key(&line.text).starts_with("round");
    text::round_number(&line.text).filter(|_| opens)
}

struct Stated<'a> {
    words: &'a str,
    phrase: Phrase,
}

/// The sprint's verdict, wherever it is given. A round's own verdict isn't the sprint's.
fn stated_verdicts(lines: &[Line]) -> Vec<Stated<'_>> {
    let mut stated = Vec::new();
    let mut in_round = false;
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.block != Block::Code && !line.is_table()) {
        let (key, value) = line.field();
        let is_label = match key.as_str() {
            "final verdict" | "final status" | "overall verdict" | "sprint verdict" | "veredicto final" => true,
            "verdict" | "veredicto" | "veredito" | "판정" => !in_round || line.heading_level().is_some(),
            _ => false,
        };
        if line.heading_level().is_some() {
            in_round = !is_label && text::round_number(&line.text).is_some();
        }
        let words = if value.is_empty() { lines.get(index + 1).map_or("", |below| &below.text) } else { value };
        if is_label {
            let phrase = phrase::read(words).or((!value.is_empty()).then_some(Phrase::Unreadable));
            stated.extend(phrase.map(|phrase| Stated { words, phrase }));
        }
    }
    stated
}

/// Each table of votes, by round. Where no round is announced, each table is the next round.
fn rounds(lines: &[Line]) -> Vec<VotingRound> {
    let mut rounds: Vec<VotingRound> = Vec::new();
    let mut announced = None;
    // Between a round's heading and its table, "Round 1's findings are fixed" announces nothing.
    let mut awaits_table = false;
    for (index, line) in lines.iter().enumerate() {
        if line.block == Block::TableHead {
            let rows = lines[index + 1..].iter().take_while(|row| row.block == Block::TableRow);
            let next = rounds.last().map_or(1, |last| last.number.saturating_add(1));
            let Some(mut table) = round(announced.unwrap_or(next), line, rows) else { continue };
            awaits_table = false;
            match rounds.last_mut().filter(|last| last.number == table.number && last.voters == table.voters) {
                Some(last) => last.rows.append(&mut table.rows),
                None => rounds.push(table),
            }
        } else if let Some(number) = announced_round(line).filter(|_| line.heading_level().is_some() || !awaits_table) {
            (announced, awaits_table) = (Some(number), true);
        }
    }
    rounds.sort_by_key(|round| round.number);
    rounds
}

fn round<'a>(number: u32, head: &Line, rows: impl Iterator<Item = &'a Line>) -> Option<VotingRound> {
    let finding = head.column(|key| matches!(key, "finding" | "findings" | "issue" | "hallazgo"))?;
    let severity = head.column(|key| matches!(key, "severity" | "sev" | "severidad"));
    let ruling = head.column(|key| matches!(key, "verdict" | "ruling" | "decision" | "consensus" | "veredicto"));
    let is_voter = |&column: &usize| {
        const REMARKS: &str = "id no file location notes note status action fix resolution votes";
        let key = text::key(&head.cells[column]);
        let is_remark = key.is_empty() || REMARKS.split(' ').any(|remark| remark == key);
        !is_remark && ![Some(finding), severity, ruling].contains(&Some(column))
    };
    let voters: Vec<_> = (finding..head.cells.len()).filter(is_voter).take(MAX_VOTERS).collect();
    if voters.len() < 2 || severity.or(ruling).is_none() {
        return None;
    }
    let rows = rows.filter(|row| !text::is_none(row.cell(Some(finding)))).map(|row| ConsensusRow {
        finding: row.cell(Some(finding)).to_owned(),
        severity: Severity::leading(row.cell(severity)).map(|(severity, _)| severity),
        votes: voters.iter().map(|&column| Vote::read(row.cell(Some(column)))).collect(),
        written: ConsensusRuling::read(row.cell(ruling)),
    });
    Some(VotingRound {
        number,
        rows: rows.collect(),
        voters: voters.iter().map(|&column| text::plain(&head.cells[column])).collect(),
    })
}
