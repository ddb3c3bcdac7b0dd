//! Which key does what: the action table's defaults, with the user's changes.

use std::collections::BTreeMap;

use crokey::KeyCombination;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use toml::Spanned;

use super::action::{ACTIONS, Action, ActionEntry, Context};
use crate::run::config::{Fault, Keys, nearest};

/// The keys of each entry in the action table, in its order.
#[derive(Debug, Clone)]
pub struct Keymap(Vec<Vec<KeyEvent>>);

impl Default for Keymap {
    fn default() -> Self {
        Self(ACTIONS.iter().map(|entry| entry.default_keys.iter().filter_map(|key| parse(key)).collect()).collect())
    }
}

impl Keymap {
    /// Each change that can't be made is left out, and has a fault that says why.
    pub fn with(mut changes: BTreeMap<Spanned<String>, Keys>) -> (Self, Vec<Fault>) {
        let mut faults = Vec::new();
        loop {
            match Self::with_all(&changes) {
                Ok(keymap) => return (keymap, faults),
                Err(fault) => {
                    changes.retain(|name, _| name.span().start != fault.offset);
                    faults.push(fault);
                }
            }
        }
    }

    /// A fault stands at the name of the change that has it.
    fn with_all(changes: &BTreeMap<Spanned<String>, Keys>) -> Result<Self, Fault> {
        let mut keymap = Self::default();
        let mut changed = Vec::new();
        for (name, keys) in changes {
            let unknown = || {
                format!(
                    "there is no action `{name}`; {}",
                    nearest(name.get_ref(), ACTIONS.iter().map(|entry| entry.name))
                )
            };
            let index = ACTIONS
                .iter()
                .position(|entry| entry.name == name.get_ref())
                .ok_or_else(|| Fault::at(name, unknown()))?;
            let unreadable = |key: &String| {
                Fault::at(
                    name,
                    format!("`{key}` is no key; write keys like \"x\", \"X\", \"ctrl-g\", \"alt-enter\" or \"f5\""),
                )
            };
            keymap.0[index] = keys
                .as_slice()
                .iter()
                .map(|key| parse(key).ok_or_else(|| unreadable(key)))
                .collect::<Result<_, _>>()?;
            changed.push((name, index));
        }
        for (index, entry) in ACTIONS.iter().enumerate().filter(|(_, entry)| entry.gives_way) {
            if changed.iter().all(|(_, own)| *own != index) {
                let rivals = changed.iter().filter(|(_, other)| shares_context(entry, &ACTIONS[*other]));
                let taken: Vec<KeyEvent> = rivals.flat_map(|(_, other)| keymap.0[*other].clone()).collect();
                keymap.0[index].retain(|key| !taken.contains(key));
            }
        }
        // Checked last, so that two actions can swap keys.
        changed
            .into_iter()
            .find_map(|(name, index)| keymap.objection(index).map(|message| Fault::at(name, message)))
            .map_or(Ok(keymap), Err)
    }

    fn objection(&self, index: usize) -> Option<String> {
        let (entry, keys) = (&ACTIONS[index], &self.0[index]);
        if entry.action == Action::Toggle && keys.is_empty() {
            return Some("`toggle` needs a key, or the dashboard can't be reached".into());
        }
        keys.iter().find_map(|key| {
            let is_typed = matches!(key.code, KeyCode::Char(_)) && (key.modifiers - KeyModifiers::SHIFT).is_empty();
            let rival = self.bindings().find(|(other, keys)| {
                other.action != entry.action && shares_context(entry, other) && keys.contains(key)
            });
            let key_name = label(*key);
            match rival {
                Some((other, _)) => {
                    Some(format!("{key_name} is also the key of `{0}`; choose another, or give `{0}` one", other.name))
                }
                None if is_typed && entry.contexts.contains(&Context::Pane) => Some(format!(
                    "{key_name} could no longer be typed to Claude Code; add ctrl- or alt-, or use a function key"
                )),
                None if entry.contexts.contains(&Context::Request)
                    && matches!(key.code, KeyCode::Char('1'..='9'))
                    && is_typed =>
                {
                    Some(format!("{key_name} chooses an option in a request; choose another key"))
                }
                None => None,
            }
        })
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&'static ActionEntry, &[KeyEvent])> {
        ACTIONS.iter().zip(self.0.iter().map(Vec::as_slice))
    }

    pub fn action(&self, context: Context, key: KeyEvent) -> Option<Action> {
        self.bindings()
            .find(|(entry, keys)| entry.contexts.contains(&context) && keys.contains(&key))
            .map(|(entry, _)| entry.action)
    }

    /// The first key of an action, as it is shown. `None` if the user has left it without one.
    pub fn key_for(&self, action: Action) -> Option<String> {
        self.0[action as usize].first().copied().map(label)
    }
}

fn shares_context(one: &ActionEntry, other: &ActionEntry) -> bool {
    one.contexts.iter().any(|context| other.contexts.contains(context))
}

fn parse(text: &str) -> Option<KeyEvent> {
    let mut characters = text.chars();
    if let (Some(only), None) = (characters.next(), characters.next()) {
        return Some(KeyEvent::new(
            KeyCode::Char(only),
            if only.is_uppercase() { KeyModifiers::SHIFT } else { KeyModifiers::NONE },
        ));
    }
    // People write `Ctrl+G` as often as `ctrl-g`, and the screen shows the first.
    let text = ["ctrl", "alt", "shift"]
        .iter()
        .fold(text.to_lowercase(), |text, modifier| text.replace(&format!("{modifier}+"), &format!("{modifier}-")));
    let KeyCombination { codes, modifiers } = crokey::parse(&text.replace("shift-tab", "backtab")).ok()?;
    (codes.len() == 1).then(|| KeyEvent::new(*codes.first(), modifiers))
}

/// The index of the option that is shown with this digit. Options count from 1.
pub(super) fn option_numbered(digit: char) -> Option<usize> {
    (digit.to_digit(10)? as usize).checked_sub(1)
}

pub fn label(key: KeyEvent) -> String {
    let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let name = match key.code {
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(character) if is_chord => character.to_uppercase().to_string(),
        KeyCode::Char(character) => return character.into(),
        KeyCode::BackTab => "Tab".into(),
        KeyCode::F(number) => format!("F{number}"),
        other => format!("{other:?}"),
    };
    let held = [(KeyModifiers::CONTROL, "Ctrl+"), (KeyModifiers::ALT, "Alt+"), (KeyModifiers::SHIFT, "Shift+")];
    held.iter()
        .filter(|(modifier, _)| key.modifiers.contains(*modifier))
        .map(|(_, word)| *word)
        .chain([name.as_str()])
        .collect()
}
