//! A request as a script reads it, and a script's words as an answer to it.

use crate::model::{Answer, Ask, Background, Choice, Question};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadAnswer {
    #[error("`{0}` is no answer to it; give one of {1}")]
    NoSuchOption(String, String),
    #[error("it has {asked} questions, and takes one argument for each, not {given}")]
    Miscounted { asked: usize, given: usize },
    #[error("“{0}” has no option {1}")]
    NoSuchNumber(String, usize),
    #[error("“{0}” takes one option only")]
    Several(String),
    #[error("an answer to “{0}” can't be empty")]
    Empty(String),
}

/// The word for each way to answer, and what it does. A question of an agent's has its own options besides.
pub fn options(ask: &Ask) -> Vec<(String, String)> {
    let mut options = Vec::new();
    let mut offer = |word: String, meaning: &str, answer: Answer| {
        if ask.check(&answer).is_ok() {
            options.push((word, meaning.to_owned()));
        }
    };
    offer("allow".into(), "Allow it", Answer::Allow);
    let always = ["Allow it, in this project from now on".to_owned()];
    let grants = if let Ask::Permission { grants, .. } = ask { &grants[..] } else { &always };
    for (nth, grant) in grants.iter().enumerate() {
        offer(format!("remember-{}", nth + 1), grant, Answer::Remember(nth));
    }
    if !matches!(ask, Ask::Question(_)) {
        offer("deny".into(), "Deny it; more words are the reason", Answer::Deny { reason: String::new() });
        offer("hand-over".into(), "Leave it to Claude Code's own dialog", Answer::HandOver);
    }
    options.extend(ask.options().iter().map(|choice| (word_for(*choice).into(), choice.label().into())));
    options
}

fn word_for(choice: Choice) -> &'static str {
    match choice {
        Choice::OneMoreRound => "one-more-round",
        Choice::Guide => "guide",
        Choice::Accept => "accept",
        Choice::Raise => "raise",
        Choice::Stop => "stop",
        Choice::Tell => "tell",
        Choice::CutShort => "end-command",
        Choice::GoOn => "let-it-be",
        Choice::TryAgain => "try-again",
    }
}

pub fn read(ask: &Ask, words: &[String]) -> Result<Answer, BadAnswer> {
    if let Ask::Question(questions) = ask {
        if words.len() != questions.len() {
            return Err(BadAnswer::Miscounted { asked: questions.len(), given: words.len() });
        }
        let replies = questions.iter().zip(words).map(|(question, given)| reply(question, given.trim()));
        return replies.collect::<Result<_, _>>().map(Answer::Reply);
    }
    let (word, text) = words.split_first().map_or(("", String::new()), |(word, rest)| (word.as_str(), rest.join(" ")));
    let by_number = word.parse::<usize>().ok().and_then(|number| ask.options().get(number.checked_sub(1)?));
    let word = word.to_lowercase().replace('_', "-");
    if let Some(choice) = by_number.or(ask.options().iter().find(|choice| word_for(**choice) == word)) {
        return Ok(Answer::Choose { choice: *choice, text });
    }
    let offered: Vec<String> = options(ask).into_iter().map(|(word, _)| word).collect();
    let grant = word.strip_prefix("remember-").and_then(|number| number.parse::<usize>().ok());
    match (word.as_str(), grant) {
        // The run says why such a request takes no answer.
        _ if offered.is_empty() => Ok(Answer::Allow),
        _ if !offered.contains(&word) => Err(BadAnswer::NoSuchOption(word, offered.join(", "))),
        (_, Some(number)) => Ok(Answer::Remember(number - 1)),
        ("deny", _) => Ok(Answer::Deny { reason: text }),
        ("hand-over", _) => Ok(Answer::HandOver),
        _ => Ok(Answer::Allow),
    }
}

/// An option's label or number, several with commas between, or the script's own words.
fn reply(question: &Question, given: &str) -> Result<String, BadAnswer> {
    let labels = || question.options.iter().map(|(label, _)| label.as_str());
    let labelled = |word: &str| labels().find(|label| label.to_lowercase() == word.to_lowercase());
    if given.is_empty() {
        return Err(BadAnswer::Empty(question.text.clone()));
    }
    if let Some(label) = labelled(given) {
        return Ok(label.into());
    }
    let mut chosen = Vec::new();
    for word in given.split(',').map(str::trim) {
        chosen.push(match (labelled(word), word.parse::<usize>()) {
            (Some(label), _) => label,
            (None, Ok(number)) if word.len() == 1 => number
                .checked_sub(1)
                .and_then(|nth| labels().nth(nth))
                .ok_or_else(|| BadAnswer::NoSuchNumber(question.text.clone(), number))?,
            (None, _) => return Ok(given.into()),
        });
    }
    if chosen.len() > 1 && !question.multiple {
        Err(BadAnswer::Several(question.text.clone()))
    } else {
        Ok(chosen.join(", "))
    }
}

/// All that the dashboard shows of a request, and the ways to answer it.
pub fn in_words(ask: &Ask, background: &Background) -> String {
    let mut lines = vec![format!("{} {}", background.name, ask.summary())];
    lines.extend(background.elsewhere.iter().map(|folder| format!("In {}", folder.display())));
    lines.extend(background.warnings.iter().map(|warning| format!("! {warning}")));
    lines.extend(ask.call_detail().map(|detail| detail.note.clone()));
    if let Ask::Doubt { findings, output, .. } = ask {
        lines.extend(findings.iter().map(|finding| format!("! {finding}")).chain([output.clone()]));
    }
    lines.push(ask.text().into());
    for question in if let Ask::Question(questions) = ask { &questions[..] } else { &[] } {
        lines.push(format!("{}{}", question.text, if question.multiple { " (one or more)" } else { "" }));
        let numbered = question.options.iter().zip(1..);
        lines.extend(numbered.map(|((label, description), number)| format!("  {number} {label}  {description}")));
    }
    lines.extend(options(ask).into_iter().map(|(word, meaning)| format!("  {word:<16}{meaning}")));
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Rule;

    fn answer(ask: &Ask, line: &str) -> Option<Answer> {
        read(ask, &shlex::split(line).unwrap()).ok()
    }

    #[test]
    fn a_question_takes_labels_numbers_or_words_of_the_scripts_own() {
        let question = |multiple| Question {
            text: "Which?".into(),
            options: ["Red", "Green, dark", "3"].map(|label| (label.into(), String::new())).into(),
            multiple,
        };
        let ask = Ask::Question(vec![question(false), question(true)]);
        for (line, replies) in [
            ("red 2", Some(["Red", "Green, dark"])),
            ("'green, dark' '1, 3'", Some(["Green, dark", "Red, 3"])),
            ("'Blue, or any' 8080", Some(["Blue, or any", "8080"])),
            ("1,2 1", None),
            ("4 1", None),
            ("'' 1", None),
            ("red", None),
        ] {
            assert_eq!(
                answer(&ask, line),
                replies.map(|replies| Answer::Reply(replies.map(Into::into).into())),
                "{line}"
            );
        }
    }

    #[test]
    fn any_other_request_takes_only_the_words_that_it_offers() {
        let [scope, summary, detail] = Default::default();
        let budget = Ask::Rule { rule: Rule::Budget, scope, summary, detail, preview: None };
        let plan = Ask::Plan { markdown: "Do it.".into() };
        let choose = |choice, text: &str| Some(Answer::Choose { choice, text: text.into() });
        for (ask, line, expected) in [
            (&budget, "raise 10", choose(Choice::Raise, "10")),
            (&budget, "2", choose(Choice::Stop, "")),
            (&budget, "allow", None),
            (&plan, "allow", Some(Answer::Allow)),
            (&plan, "deny too long", Some(Answer::Deny { reason: "too long".into() })),
            (&plan, "hand-over", Some(Answer::HandOver)),
            (&plan, "remember-1", None),
            (&plan, "no", None),
            (&plan, "1", None),
        ] {
            assert_eq!(answer(ask, line), expected, "{line}");
        }
    }
}
