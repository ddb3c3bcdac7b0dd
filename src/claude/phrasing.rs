//! Puts policy's answers into the JSON that Claude Code expects of a hook.

use serde_json::{Value, json};

use super::permission::PermissionRequest;
use crate::policy::exchange::HookAnswer;

/// What must be known of a hook to put its answer.
#[derive(Debug, Clone)]
pub enum Phrasing {
    /// The name of its event.
    Event(String),
    Permission(Box<PermissionRequest>),
}

impl Default for Phrasing {
    fn default() -> Self {
        Self::for_event("")
    }
}

impl Phrasing {
    pub fn for_event(name: &str) -> Self {
        Self::Event(name.into())
    }

    /// What the hook is to print, if anything.
    pub fn put(&self, answer: &HookAnswer) -> Option<Value> {
        match (answer, self) {
            (HookAnswer::User(answer), Self::Permission(request)) => request.reply(answer),
            (HookAnswer::Nothing | HookAnswer::User(_), _) | (_, Self::Permission(_)) => None,
            (HookAnswer::Tell(text), Self::Event(event)) => {
                Some(json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } }))
            }
            (HookAnswer::Refuse(reason), _) => Some(refusal(reason)),
            (HookAnswer::Halt(reason), _) => {
                let mut output = refusal(reason);
                (output["continue"], output["stopReason"]) = (json!(false), json!(reason));
                Some(output)
            }
            (HookAnswer::CarryOn(text), _) => Some(json!({ "decision": "block", "reason": text })),
        }
    }
}

pub(super) fn refusal(reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
    } })
}
