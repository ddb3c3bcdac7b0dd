//! One entry of an agent's activity: briefly in a tile, or in full in its history.

use ratatui::text::Span;

use super::doc::Doc;
use super::labels;
use crate::model::{Call, CallStatus, Entry};
use crate::tui::app::App;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    Brief,
    Full,
}

impl Length {
    fn at_most(self, lines: usize) -> usize {
        if self == Self::Brief { lines } else { usize::MAX }
    }
}

impl Doc<'_> {
    pub fn entry(&mut self, app: &App, entry: &Entry, length: Length) {
        let theme = self.theme;
        // A tile shows a few lines at most, so it need not lay out the rest.
        let start = |text: &'_ str| text[..text.floor_char_boundary(length.at_most(8).saturating_mul(200))].to_owned();
        match entry {
            Entry::Prompt(text) => self.at_most(length.at_most(3), |doc| {
                // Mail begins with its sender's name.
                let words = app.scene.team.mail.words_of_user(text.split_once(": ").map_or(text, |(_, words)| words));
                let spans = match words.or_else(|| app.scene.team.mail.words_of_user(text)) {
                    Some(words) => vec![labels::you(theme), Span::raw(format!(" {}", start(words)))],
                    None => vec![Span::styled(start(text), theme.muted)],
                };
                doc.item(Span::styled("› ", theme.accent), spans)
            }),
            Entry::Said(text) => self.at_most(length.at_most(8), |doc| doc.markdown(&start(text))),
            Entry::Note(text) => self.at_most(length.at_most(4), |doc| {
                doc.item(Span::styled("· ", theme.attention), [Span::styled(start(text), theme.muted)])
            }),
            Entry::Call(call) => self.call(app, call, length),
        }
    }

    /// The last lines that a command has printed, if it is still running.
    fn output_so_far(&mut self, app: &App, call: &Call, length: Length) {
        let Some(output) = app.scene.team.agents().find_map(|agent| agent.output_of(call)) else { return };
        let lines: Vec<&str> = output.lines().collect();
        let last = lines[lines.len().saturating_sub(length.at_most(3))..].join("\n");
        self.item(Span::styled("  └ ", self.theme.border), [Span::styled(last, self.theme.muted)]);
    }

    fn call(&mut self, app: &App, call: &Call, length: Length) {
        let Call { what, result, .. } = call;
        let theme = self.theme;
        let mark = match result.as_ref().map(|result| result.status) {
            None => Span::styled("◌ ", theme.accent),
            Some(status) if status.is_failure() => Span::styled("✗ ", theme.bad),
            Some(_) => Span::styled("● ", theme.good),
        };
        let (tool, subject) =
            what.as_ref().map_or(("a tool", String::new()), |what| (&what.tool, app.scene.team.call_subject(what)));
        self.at_most(length.at_most(3), |doc| {
            doc.item(mark, [Span::styled(format!("{tool} "), theme.title), Span::raw(subject)])
        });
        let Some(result) = result else {
            return self.output_so_far(app, call, length);
        };
        let remark = match result.status {
            CallStatus::Refused => "Refused by auto mode: ".into(),
            CallStatus::Background => "Running in the background".into(),
            CallStatus::Exit(code) if !result.output.starts_with("Exit code") => format!("Exit code {code}\n"),
            _ => String::new(),
        };
        let output = format!("{remark}{}", result.output);
        let style = if result.status.is_failure() { theme.bad } else { theme.muted };
        self.at_most(length.at_most(4), |doc| match output.trim_end() {
            "" => {}
            patch if patch.starts_with("@@ -") => {
                let shown =
                    patch.split_inclusive('\n').filter(|line| length == Length::Full || line.starts_with(['+', '-']));
                doc.diff("  ", &shown.collect::<String>());
            }
            output => doc.item(Span::styled("  └ ", theme.border), [Span::styled(output, style)]),
        });
    }
}
