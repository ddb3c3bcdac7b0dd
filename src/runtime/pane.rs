//! Carries what passes between the lead, its pane and the real terminal.

use super::Runtime;
use super::pace::News;
use crate::pane::Output;
use crate::terminal::input::{Input, Mouse};

impl Runtime {
    /// Keeps the pane, the lead and the real terminal in step with each other.
    pub(super) fn serve_pane(&mut self) {
        let size = self.app.layout().pane.as_size();
        let (Some(lead), Some(pane)) = (&mut self.lead, &mut self.app.pane) else { return };
        if pane.resize(size) {
            lead.process.resize(pane.size(), self.display.traits.cell_pixels.unwrap_or_default());
        }
        self.display.mirror(pane.input_modes());
        // The lead's questions wait for the real terminal's answers.
        if self.display.is_asking() {
            return;
        }
        let report = lead.color_scheme.take().map(|report| Output::ToLead(pane.encode(report)));
        for output in pane.take_output(&self.display.traits).into_iter().chain(report) {
            self.output(output);
        }
    }

    fn output(&mut self, output: Output) {
        let Some(lead) = &mut self.lead else { return };
        match output {
            Output::ToLead(bytes) => lead.process.send(&bytes),
            Output::ToTerminal(bytes) => self.display.send(&bytes),
            Output::Copy(text) => self.display.copy(&text),
            Output::Title(title) => {
                lead.title = title;
                self.hear(News::Team);
            }
        }
    }

    pub(super) fn send_to_lead(&mut self, input: Input) {
        let (Some(lead), Some(pane)) = (&mut self.lead, &mut self.app.pane) else { return };
        let was_browsed = pane.is_browsed();
        match input {
            Input::ColorScheme { .. } => lead.color_scheme = Some(input),
            input => lead.process.send(&pane.encode(input)),
        }
        // Typing ends a look at the scrollback.
        if was_browsed {
            self.hear(News::Input);
        }
    }

    pub(super) fn mouse_in_pane(&mut self, mouse: Mouse) {
        let output = self.app.pane.as_mut().and_then(|pane| pane.mouse(mouse));
        if !matches!(output, Some(Output::ToLead(_))) {
            self.hear(News::Input);
        }
        output.into_iter().for_each(|output| self.output(output));
    }
}
