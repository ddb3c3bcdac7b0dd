//! `crew report`: a run as Markdown for a pull request.

use anyhow::Result;

use super::output::{print, sections};
use super::{evidence, usage};
use crate::project::objects::Shelf;
use crate::review::{Lister, Listing, Mark, Scope};
use crate::setup::Setup;
use crate::team::{Cause, CheckRun, INCOMPLETE, Request, Team, Verdict};
use crate::text::visible;
use crate::workflow::consensus::{Consensus, Ruling, Vote};

pub fn run(setup: &Setup, named: Option<&str>) -> Result<u8> {
    let run = setup.run(named)?;
    let team = evidence::as_of_now(&run)?;
    let changes = Lister::default().list(&team, &Shelf::of(&run), &Scope::Everyone);
    print(&report(&team, &changes)).map(|()| 0)
}

fn report(team: &Team, changes: &Listing) -> String {
    let requests = &team.evidence().requests;
    let asked = requests.first().and_then(|request| request.text.as_deref()).or(team.opening_request());
    let tasks = team.tasks.iter().map(|task| {
        let assigned = || {
            team.agents()
                .find(|agent| !agent.is_checker() && team.task_of(agent) == Some(task))
                .map(|agent| agent.name.as_str())
        };
        [
            text(&task.subject),
            text(task.owner.as_deref().or_else(assigned).unwrap_or_default()),
            task.status.word().into(),
        ]
    });
    let mut files: Vec<_> =
        changes.files.iter().flat_map(|file| file.authors.iter().map(move |author| (file, author))).collect();
    let place_in_roster = |cause: &Cause| team.agents().position(|agent| *cause == Cause::Agent(agent.id.clone()));
    files.sort_by_cached_key(|(_, (cause, ..))| place_in_roster(cause).unwrap_or(usize::MAX));
    let files = files.into_iter().map(|(file, (cause, added, removed))| {
        let remarks: Vec<&str> = file.marks.iter().map(Mark::words).collect();
        [
            text(&team.show_path(&file.path)),
            text(&team.cause_in_words(cause)),
            format!("+{added} -{removed}"),
            text(&remarks.join(", ")),
        ]
    });
    let agents = team.agents().map(|agent| usage::spend_row(text(&agent.name), team.spend_of(&agent.id)));
    let costs = table(["Agent", "Input", "Output", "Cache write", "Cache read", "Cost"], agents);
    let evidence = sections(requests.iter().map(|request| evidence(team, request, requests.len() > 1)));
    sections([
        if team.has_lost_events() { format!("**Warning:** {INCOMPLETE}.") } else { String::new() },
        titled(
            "Request",
            asked.map(|asked| asked.lines().map(|line| format!("> {}\n", text(line))).collect()).unwrap_or_default(),
        ),
        team.verdicts_in_brief().map(|verdicts| format!("**Verdicts:** {}", text(&verdicts))).unwrap_or_default(),
        titled("Tasks", table(["Task", "Owner", "Status"], tasks)),
        titled("Evidence", if evidence.is_empty() { "Nobody gave a verdict on this work.".into() } else { evidence }),
        titled("Decisions", decisions(team)),
        titled("Files changed", table(["File", "By", "Lines", "Remarks"], files)),
        titled("Cost", format!("{costs}\nIn all: {}.", text(&team.totals().in_words()))),
    ])
}

fn evidence(team: &Team, request: &Request, is_one_of_several: bool) -> String {
    let heading = format!("**Request {}.** {}", request.number, text(request.text.as_deref().unwrap_or_default()));
    let rounds = request.verdicts.iter().map(|verdict| {
        let by = verdict.by.as_ref().map(|by| team.name_of(by.as_str())).unwrap_or_default();
        [text(&verdict.subject), verdict.round.to_string(), verdict.label(), text(by), text(&verdict.remark())]
    });
    let details = request.subjects().into_iter().map(|subject| {
        let title = request.briefs.get(subject).map_or("", |brief| &brief.title);
        let body = request.latest(subject).map_or("Nobody checked it.".into(), details);
        if body.is_empty() { body } else { format!("### {}\n\n{body}", text(&format!("{subject} {title}"))) }
    });
    let consensus =
        request.sprint.as_ref().and_then(|sprint| sprint.consensus.as_ref()).map(|(_, table)| consensus(table));
    let overview = table(["Subject", "Round", "Verdict", "By", "Backing"], rounds);
    sections(is_one_of_several.then_some(heading).into_iter().chain([overview]).chain(details).chain(consensus))
}

fn details(verdict: &Verdict) -> String {
    let criteria = verdict.claim.criteria.iter().map(|criterion| {
        let evidence =
            if criterion.evidence.is_empty() { String::new() } else { format!(": {}", text(&criterion.evidence)) };
        format!("- [{}] {}{evidence}\n", if criterion.met == Some(true) { 'x' } else { ' ' }, text(&criterion.text))
    });
    let failures = verdict.claim.failures.iter().map(|failure| {
        format!("- Failure: {}\n", text(&format!("{} {}", failure.place.as_deref().unwrap_or_default(), failure.text)))
    });
    let checks =
        verdict.checks.iter().map(|run: &CheckRun| format!("- Check: {} ({})\n", text(&run.command), run.status()));
    criteria.chain(failures).chain(checks).collect()
}

fn consensus(consensus: &Consensus) -> String {
    let rows = consensus.rounds.iter().flat_map(|round| {
        round.rows.iter().map(|row| {
            let found = round.voters.iter().zip(&row.votes).filter(|(_, vote)| **vote == Vote::Found);
            let found_by: Vec<&str> = found.map(|(voter, _)| voter.as_str()).collect();
            let written =
                row.written.filter(|_| row.breaks_rule()).map(|written| format!(" (written as {})", written.word()));
            let ruling = row.ruling().map_or("unclear", Ruling::word).to_uppercase() + &written.unwrap_or_default();
            [
                round.number.to_string(),
                text(&row.finding),
                row.severity.map_or("", |severity| severity.word()).into(),
                text(&found_by.join(", ")),
                ruling,
            ]
        })
    });
    format!(
        "### Consensus: {}\n\n{}",
        text(&consensus.heading),
        table(["Round", "Finding", "Severity", "Found by", "Ruling"], rows)
    )
}

fn decisions(team: &Team) -> String {
    let decided = team.escalations.decisions().into_iter().map(|(at, asked, answer)| {
        let word = answer.in_words(&asked.ask);
        (at, [text(&format!("{} {}", team.name_of(asked.agent.as_str()), asked.ask.summary())), text(&word)])
    });
    let ruled = team.rulings().map(|(at, ruling)| {
        let word =
            format!("{} by the rule {}", if ruling.refused { "refused" } else { "warned of" }, ruling.rule.name());
        (at, [text(&format!("{} {}", team.name_of(ruling.agent.as_str()), ruling.text)), text(&word)])
    });
    let mut rows: Vec<_> = decided.chain(ruled).collect();
    rows.sort_by_key(|(at, _)| *at);
    table(["What came up", "Decision"], rows.into_iter().map(|(_, row)| row))
}

fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("## {title}\n\n{body}") }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    if rows.is_empty() { rows } else { format!("| {} |\n{}|\n{rows}", headings.join(" | "), "|---".repeat(N)) }
}

/// Someone's words on one line, with nothing left that Markdown or a code host would act on.
fn text(words: &str) -> String {
    let words = visible(words).split_whitespace().collect::<Vec<_>>().join(" ");
    let escaped = words.split(' ').enumerate().map(|(nth, word)| {
        // Hosts turn mentions, issue numbers and addresses into links even when they are escaped, but not in code.
        let is_live = word.contains("://")
            || word.contains("www.")
            || word.split(['@', '#']).skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
        // In a table, nothing can keep a backslash before a bar as it is.
        if is_live && !word.contains("\\|") {
            let (fence, margin) =
                ("`".repeat(word.matches('`').count() + 1), if word.contains('`') { " " } else { "" });
            return format!("{fence}{margin}{}{margin}{fence}", word.replace('|', "\\|"));
        }
        let begins_block = |character: char| {
            nth == 0
                && (word.len() == 1
                    || word.trim_start_matches(char::is_numeric).len() == 1
                    || word.starts_with("--")
                    || word.starts_with("=="))
                && "-+=.)".contains(character)
        };
        let escape = |character: char| match character {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            _ if "\\`*_[]|~#@".contains(character) || begins_block(character) => format!("\\{character}"),
            _ => character.to_string(),
        };
        word.chars().map(escape).collect()
    });
    escaped.collect::<Vec<String>>().join(" ")
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::text;

    #[test]
    fn words_come_out_of_a_markdown_parser_as_they_went_in() {
        for words in [
            "# Title",
            "- item",
            "1. item",
            "---",
            "a | b",
            "<img src=x>",
            "![x](y)",
            "**a** _b_ `c` ~d~",
            "&amp; \\",
            "[x]: y",
            "see @ann, #12",
            "`@types/node` <https://x.test> @a\\",
        ] {
            let mut read = String::new();
            for event in Parser::new_ext(&text(words), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
                match event {
                    Event::Text(piece) | Event::Code(piece) => read.push_str(&piece),
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => panic!("{words} became {other:?}"),
                }
            }
            assert_eq!(read, words);
        }
    }

    #[test]
    fn mentions_and_addresses_are_defused() {
        assert_eq!(text("fixes #12\nfor @ann at https://x.test"), "fixes `#12` for `@ann` at `https://x.test`");
        assert_eq!(text("`#12` <https://x.test>"), "``` `#12` ``` `<https://x.test>`");
    }
}
