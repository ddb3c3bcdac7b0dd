//! Turns a permission request into what the user is shown, and their answer into what Claude Code expects.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::calls::{LOGIN_LEFT_OUT, TEXT_BYTES, describe, diff, edited_file, may_show_saved_login};
use super::field;
use crate::base::text::clip;
use crate::formats::shell::{plain_commands, rule_for};
use crate::model::{Answer, Ask, Detail, Form, Question, Warning};

/// Nobody reads more than this before pressing a key, so crew leaves larger requests to Claude Code.
const SHOWN_BYTES: usize = 1024 * 1024;

#[derive(Debug, Clone)]
pub struct PermissionRequest {
    ask: Ask,
    input: Value,
    suggestions: Vec<Value>,
    /// Claude Code takes a yes to that only together with the call's input.
    leaves_plan_mode: bool,
}

impl PermissionRequest {
    pub fn read(payload: &Value) -> (Ask, Self) {
        let (tool, input) = (field(payload, "tool_name").unwrap_or("a tool"), &payload["tool_input"]);
        let offered = payload["permission_suggestions"].as_array().into_iter().flatten();
        // A suggestion that crew can't put into words is not offered.
        let offered = offered.flat_map(|update| for_any_tests(update).into_iter().chain([update.clone()]));
        let (grants, suggestions) = offered.filter_map(|update| Some((grant(&update)?, update))).unzip();
        let ask = match (tool, field(input, "plan")) {
            ("AskUserQuestion", _) if input["questions"][0].is_object() => Ask::Question(questions(input)),
            ("ExitPlanMode", Some(plan)) if plan.len() <= SHOWN_BYTES => Ask::Plan { markdown: plan.into() },
            _ => {
                let call = describe(tool, input, field(payload, "cwd"));
                Ask::Permission { call, detail: detail(payload), grants }
            }
        };
        (ask.clone(), Self { ask, input: input.clone(), suggestions, leaves_plan_mode: tool == "ExitPlanMode" })
    }

    /// The hook's output, or `None` to leave the decision to Claude Code's own dialog.
    pub fn reply(&self, answer: &Answer) -> Option<Value> {
        let decision = match (answer, &self.ask) {
            (Answer::Deny { reason }, _) if reason.trim().is_empty() => {
                json!({ "behavior": "deny", "message": "The user denied this request." })
            }
            (Answer::Deny { reason }, _) => {
                json!({ "behavior": "deny", "message": format!("The user denied this request: {reason}") })
            }
            (_, Ask::Permission { detail: Detail { form: Form::Clipped, .. }, .. }) => return None,
            (Answer::Allow, _) if self.leaves_plan_mode => json!({ "behavior": "allow", "updatedInput": self.input }),
            (Answer::Allow, Ask::Permission { .. }) => json!({ "behavior": "allow" }),
            (Answer::Remember(grant), Ask::Permission { .. }) => {
                json!({ "behavior": "allow", "updatedPermissions": [self.suggestions.get(*grant)?] })
            }
            (Answer::Reply(answers), Ask::Question(questions)) => {
                let answers =
                    questions.iter().zip(answers).map(|(question, answer)| (question.text.clone(), json!(answer)));
                let mut input = self.input.clone();
                input.as_object_mut()?.insert("answers".into(), Value::Object(answers.collect()));
                json!({ "behavior": "allow", "updatedInput": input })
            }
            _ => return None,
        };
        Some(json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }))
    }
}

fn questions(input: &Value) -> Vec<Question> {
    let text = |value: &Value, name: &str| field(value, name).unwrap_or_default().to_owned();
    let read = |question: &Value| {
        let options = question["options"].as_array().into_iter().flatten();
        Question {
            text: text(question, "question"),
            options: options.map(|option| (text(option, "label"), text(option, "description"))).collect(),
            multiple: question["multiSelect"] == true,
        }
    };
    input["questions"].as_array().into_iter().flatten().map(read).collect()
}

/// What a hook's call would do, for the user to read.
pub fn detail(payload: &Value) -> Detail {
    let (tool, input) = (field(payload, "tool_name").unwrap_or_default(), &payload["tool_input"]);
    let (form, text, shown): (Form, String, &[&str]) = match (tool, field(input, "command"), edited_file(tool, input)) {
        ("Bash" | "Monitor", Some(command), _) => (Form::Command, command.into(), &["command"]),
        (_, _, Some(_)) if may_show_saved_login(input) => {
            return Detail::new(Form::Clipped, String::new(), LOGIN_LEFT_OUT.into());
        }
        ("Edit" | "Write", _, Some(path)) => {
            (Form::Diff, edit_preview(path, input), &["content", "old_string", "new_string"])
        }
        _ => (Form::Fields, fields(input, &[]).join("\n"), &[]),
    };
    // Every other field is shown too: one of them may be what turns the sandbox off.
    let note = if form == Form::Fields { String::new() } else { fields(input, shown).join("\n") };
    let detail = if payload[super::json::CLIPPED] == true || text.len() > SHOWN_BYTES || note.len() > TEXT_BYTES {
        Detail::new(Form::Clipped, clip(&note, TEXT_BYTES), clip(&text, TEXT_BYTES))
    } else {
        Detail::new(form, note, text)
    };
    let warnings = Vec::from_iter((input["dangerouslyDisableSandbox"] == true).then_some(Warning::LeavesSandbox));
    Detail { folder: field(payload, "cwd").map(Into::into), warnings, ..detail }
}

fn fields(input: &Value, leaving_out: &[&str]) -> Vec<String> {
    let fields = input.as_object().into_iter().flatten();
    let shown = fields
        .filter(|(name, value)| !leaving_out.contains(&name.as_str()) && (leaving_out.is_empty() || **value != false));
    shown
        .map(|(name, value)| format!("{name}: {}", value.as_str().map_or_else(|| format!("{value:#}"), Into::into)))
        .collect()
}

/// The edit against the file as it is now, so that an overwrite shows what it destroys.
fn edit_preview(path: &Path, input: &Value) -> String {
    let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= SHOWN_BYTES as u64);
    let current = (is_small && !path.ends_with(".team/auth.json")).then(|| fs::read_to_string(path).ok()).flatten();
    let new = input["new_string"].as_str().unwrap_or_default();
    match (current, input["content"].as_str(), input["old_string"].as_str().unwrap_or_default()) {
        (Some(current), Some(content), _) => diff(&current, content),
        (None, Some(content), _) if path.exists() => {
            format!("@@ replaces all that the file holds @@\n{}", diff("", content))
        }
        (None, Some(content), _) => diff("", content),
        (Some(current), None, old) if !old.is_empty() && current.contains(old) => {
            let places = if input["replace_all"] == true { usize::MAX } else { 1 };
            diff(&current, &current.replacen(old, new, places))
        }
        (_, None, old) => diff(old, new),
    }
}

/// A suggestion to allow one exact run of the tests, made to allow their runner, so that the next task isn't asked about.
fn for_any_tests(update: &Value) -> Option<Value> {
    let mut general = update.clone();
    for rule in general.get_mut("rules")?.as_array_mut()?.iter_mut().filter(|rule| rule["toolName"] == "Bash") {
        if let Some([command]) = field(rule, "ruleContent").and_then(plain_commands).as_deref()
            && let Some(runner) = rule_for(command)
        {
            rule["ruleContent"] = runner.into();
        }
    }
    (general != *update).then_some(general)
}

/// Exactly what a suggestion would grant, and where that would be kept.
fn grant(update: &Value) -> Option<String> {
    let what = match field(update, "type")? {
        "addRules" if update["behavior"] == "allow" => {
            let rules = update["rules"].as_array()?.iter().map(|rule| {
                let tool = field(rule, "toolName")?;
                Some(
                    field(rule, "ruleContent")
                        .map_or_else(|| format!("every use of {tool}"), |rule| format!("{tool}({rule})")),
                )
            });
            format!("Allow {}", rules.collect::<Option<Vec<_>>>()?.join(", "))
        }
        "addDirectories" => {
            let folders = update["directories"].as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?;
            format!("Give access to everything in {}", folders.join(", "))
        }
        "setMode" if update["mode"] == "acceptEdits" => {
            "Switch to acceptEdits mode, where no file edit is asked about".into()
        }
        "setMode" => format!("Switch to {} mode", field(update, "mode")?),
        _ => return None,
    };
    let place = match field(update, "destination")? {
        "session" | "cliArg" => "for the rest of this session",
        "localSettings" => "saved in this project's .claude/settings.local.json",
        "projectSettings" => "saved in this project's shared .claude/settings.json",
        "userSettings" => "saved in your own settings.json, for every project",
        _ => return None,
    };
    Some(format!("{what}, {place}"))
}
