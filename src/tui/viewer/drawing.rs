//! Puts frames on the terminal, when [`super::pace`] says so.

use std::time::Instant;

use chrono::Utc;
use ratatui::widgets::Widget;

use super::Viewer;
use super::pace::{Redraw, RedrawCause};
use crate::run::pane::{Emulator, Pane};
use crate::tui::ui;

impl Viewer {
    /// Does whatever is due. Call it each time round the loop.
    pub(super) async fn draw_if_due(&mut self, mut pane: Option<&mut Pane>) {
        if self.app.next_deadline().is_some_and(|deadline| deadline <= Utc::now()) {
            self.refresh(pane.as_deref_mut()).await;
            self.hear(RedrawCause::Team);
        }
        if let Some(pane) = pane.as_deref_mut() {
            self.serve(pane);
        }
        let lead_title = pane.as_deref().map_or("crew", |pane| &pane.title);
        if lead_title != self.lead_title {
            self.lead_title = lead_title.into();
            self.display.set_title(self.title());
        }
        if let Some(frame) = self.pace.due(Instant::now()).filter(|_| self.display.is_ready()) {
            let emulator = pane.as_deref_mut().map(|pane| &mut pane.emulator);
            if frame == Redraw::Pane && emulator.is_some_and(|emulator| self.draw_pane(emulator)) {
                self.pace.drawn(Redraw::Pane, Instant::now());
            } else {
                self.refresh(pane.as_deref_mut()).await;
                self.draw_everything(pane.map(|pane| &mut pane.emulator));
                self.pace.drawn(Redraw::Whole, Instant::now());
            }
        }
        self.display.flush();
    }

    /// Keeps the pane and the real terminal in step with each other.
    fn serve(&mut self, pane: &mut Pane) {
        pane.fit(self.app.layout().pane.as_size(), self.display.traits.cell_pixels);
        self.display.mirror(pane.emulator.input_modes());
        // The lead's questions wait for the real terminal's answers.
        if self.display.is_asking() {
            return;
        }
        if !pane.adopt(&self.display.traits)
            && let Some(report) = self.color_scheme.take()
        {
            pane.send(report);
        }
        self.color_scheme = None;
        for output in pane.take_output() {
            self.pass_on(output);
        }
    }

    /// A key's echo changes a row or two, and a whole frame would take longer than all the rest of its way.
    fn draw_pane(&mut self, pane: &mut Emulator) -> bool {
        let area = self.app.layout().pane;
        let is_uncovered = self.app.is_in_pane() && (!self.app.zoomed || self.app.scene.team.queue().is_empty());
        let Some(rows) = pane.take_damage(area).filter(|_| is_uncovered) else { return false };
        self.display.redraw(&rows, |row| pane.render(area, row), pane.cursor(area))
    }

    fn draw_everything(&mut self, mut pane: Option<&mut Emulator>) {
        if let Some(pane) = &mut pane {
            pane.take_damage(self.app.layout().pane);
        }
        let measured = self.display.draw(|buffer| ui::draw(&self.app, pane.as_deref(), buffer));
        self.display.set_title(self.title());
        self.display.flush();
        self.app.take_measurements(measured);
        self.fetch_pictures();
    }

    fn title(&self) -> String {
        let title = &self.lead_title;
        if !self.notify.title {
            return title.into();
        }
        let named = format!("{} · {title}", self.app.scene.team.project_name());
        match self.app.scene.team.queue().len() {
            0 => named,
            waiting => format!("({waiting}) {named}"),
        }
    }
}
