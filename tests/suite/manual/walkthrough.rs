//! Does what `docs/walkthrough.md` says, and compares what it sees.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use serde_json::json;

use super::page;
use crate::backlog::adds;
use crate::stage::script::*;
use crate::stage::terminal::{ENTER, TOGGLE, Terminal};
use crate::stage::{CREW, Stage};

struct Example {
    language: String,
    /// The code span before it, which for a file is its name.
    name: String,
    text: String,
}

fn examples() -> Vec<Example> {
    let (text, mut examples, mut name) =
        (fs::read_to_string(page("walkthrough.md")).unwrap(), Vec::new(), String::new());
    let mut events = Parser::new(&text);
    while let Some(event) = events.next() {
        match event {
            Event::Code(span) => name = span.to_string(),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let text = events
                    .by_ref()
                    .map_while(|event| if let Event::Text(text) = event { Some(text.to_string()) } else { None });
                examples.push(Example { language: language.to_string(), name: name.clone(), text: text.collect() });
            }
            _ => {}
        }
    }
    examples
}

/// `…` stands for any part of a line, and a run of spaces for any other.
fn is_as_shown(shown: &str, printed: &str) -> bool {
    let tidy = |text: &str| Regex::new(" +").unwrap().replace_all(text.trim(), " ").into_owned();
    Regex::new(&format!("^{}$", regex::escape(&tidy(shown)).replace('…', ".*"))).unwrap().is_match(&tidy(printed))
}

/// Runs each command, and returns those that print something else, with what that was.
fn run_commands(stage: &Stage, console: &str) -> Vec<String> {
    let mut differences = Vec::new();
    for example in format!("\n{console}").split("\n$ ").skip(1) {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let output = stage.command("sh").args(["-c", &format!("exec 2>&1; {command}")]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        if !is_as_shown(shown, &printed) || shown.is_empty() && !output.status.success() {
            differences.push(format!("$ {command}\n{printed}({})", output.status));
        }
    }
    differences
}

#[track_caller]
fn see_all(crew: &Terminal, shown: &str) {
    for line in shown.lines() {
        crew.see(line.trim());
    }
}

#[test]
fn the_walkthrough_goes_as_it_says() {
    let mut script = Vec::new();
    for name in ["shipping", "tax", "wrap"] {
        let mut work = adds(name);
        work["when"] = json!(name);
        script.extend([work, says("Done.")]);
    }
    let stage = Stage::new(json!({ "lead": script }));
    stage.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    stage.shell(&format!("git branch -M main && ln -s '{CREW}' '{}/crew'", stage.bin().display()));

    let (mut examples, mut differences) = (examples().into_iter(), Vec::new());
    while let Some(Example { language, name, text }) = examples.next() {
        match language.as_str() {
            "console" => differences.extend(run_commands(&stage, &text)),
            "sh" => {
                let mut crew = stage.start(&text.split_whitespace().skip(1).collect::<Vec<_>>());
                let [goal, request, evidence] = [(); 3].map(|()| examples.next().unwrap().text);
                crew.say(goal.trim()).see("may crew run").press(TOGGLE);
                see_all(&crew, &request);
                crew.answer("May crew run", "a").press(ENTER).see_no("╭ ! ");
                stage.crew_says(&["ctl", "wait"]);
                crew.press(TOGGLE).press("5");
                see_all(&crew, &evidence);
                crew.press("6").see("shipping.py");
                assert_eq!(crew.quit(), Some(0));
            }
            _ => stage.write(name, text),
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(stage.has("wrap.py"));
}
