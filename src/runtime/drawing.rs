//! Puts frames on the terminal, when [`super::pace`] says so.

use std::time::Instant;

use ratatui::widgets::Widget;

use super::Runtime;
use super::pace::{Frame, News};
use crate::app::View;
use crate::ui;

impl Runtime {
    pub(super) fn hear(&mut self, news: News) {
        self.is_unsettled |= matches!(news, News::Input | News::Team);
        if news != News::Pane || self.app.view == View::Lead {
            self.pace.hear(news, Instant::now());
        }
    }

    pub(super) async fn draw_if_due(&mut self) {
        let Some(frame) = self.pace.due(Instant::now()).filter(|_| self.display.is_ready()) else { return };
        if frame == Frame::Pane && self.draw_pane() {
            return self.pace.drawn(Frame::Pane, Instant::now());
        }
        self.settle();
        // Lets the hooks' answers go out first: agents wait for those, and nobody for a frame.
        tokio::task::yield_now().await;
        self.draw_everything();
        self.pace.drawn(Frame::Whole, Instant::now());
    }

    /// A key's echo changes a row or two, and a whole frame would take longer than all the rest of its way.
    fn draw_pane(&mut self) -> bool {
        let area = self.app.layout().pane;
        let is_uncovered = self.app.is_in_pane() && (!self.app.zoomed || self.app.team.queue().is_empty());
        let Some(pane) = self.app.pane.as_mut().filter(|_| is_uncovered) else { return false };
        let Some(rows) = pane.take_damage(area) else { return false };
        self.display.redraw(&rows, |row| pane.render(area, row), pane.cursor(area))
    }

    fn draw_everything(&mut self) {
        let (area, mut measured) = (self.app.layout().pane, None);
        if let Some(pane) = &mut self.app.pane {
            pane.take_damage(area);
        }
        self.display.set_title(self.title());
        self.display.draw(|buffer| {
            let drawn = ui::draw(&self.app, buffer);
            measured = Some(drawn.measured);
            drawn.cursor
        });
        self.display.flush();
        self.app.take_measurements(measured.unwrap_or_default());
        self.load_pictures();
    }

    fn title(&self) -> String {
        let title = self.lead.as_ref().map_or("crew", |lead| &lead.title);
        match self.app.team.queue().len() {
            waiting @ 1.. if self.setup.config.notify.title => format!("({waiting}) {title}"),
            _ => title.into(),
        }
    }
}
