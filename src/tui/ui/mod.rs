//! Draws the screen from `&App`. It changes nothing: what it finds out about sizes, it returns.

mod activity;
mod ascii;
mod board;
mod canvas;
mod diff;
mod doc;
mod footer;
mod header;
mod help;
mod hints;
mod labels;
mod markdown;
mod prompt;
mod reader;
mod request;
mod sidebar;
mod strip;
mod undo;
mod views;
mod welcome;

use canvas::Canvas;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use crate::base::fault::contain;
use crate::base::terminal::Cursor;
use crate::run::pane::Emulator;
use crate::tui::app::{App, Context, Measured, Overlay, View};

pub use board::draw as draw_board;

#[derive(Debug)]
pub struct Drawn {
    pub cursor: Option<Cursor>,
    pub measured: Measured,
}

/// `pane` is the lead's screen, where crew hosts the lead.
pub fn draw(app: &App, pane: Option<&Emulator>, buffer: &mut Buffer) -> Drawn {
    let (layout, in_pane) = (app.layout(), app.is_in_pane());
    let pane = pane.filter(|_| app.selection.view == View::Lead);
    if let Some(pane) = pane {
        pane.render(layout.pane, buffer);
    }
    let mut canvas = Canvas::new(app, buffer);
    canvas.scrolled_back = pane.map_or(0, Emulator::scrolled_back);
    canvas.cursor = pane.filter(|_| in_pane).and_then(|pane| pane.cursor(layout.pane));

    if !(in_pane && app.zoomed) {
        part(&mut canvas, layout.header, header::draw);
        let (mut main, mut side) = (layout.main, layout.sidebar);
        if footer::has_banner_above(app) {
            take_bottom(&mut main, 1);
            take_bottom(&mut side, 1);
        }
        let is_welcome = matches!(app.overlay, Some(Overlay::Welcome { .. }));
        // In a request the digits choose options, so the tabs' numbers would mislead.
        if !in_pane && !is_welcome && app.context() != Context::Request {
            part(&mut canvas, take_top(&mut main, 1), header::draw_tabs);
        }
        if pane.is_none() {
            part(&mut canvas, main, views::draw);
        }
        match layout.strip {
            None => part(&mut canvas, side, sidebar::draw),
            Some(strip) => part(&mut canvas, strip, strip::draw),
        }
        if layout.strip.is_some() && pane.is_some() && app.context() == Context::Dashboard && !is_welcome {
            part(&mut canvas, side.intersection(main), sidebar::draw);
        }
        match &app.overlay {
            Some(Overlay::Reader(reader)) => part(&mut canvas, main, |canvas, area| reader::draw(canvas, area, reader)),
            Some(Overlay::Prompt(prompt)) => part(&mut canvas, main, |canvas, area| prompt::draw(canvas, area, prompt)),
            Some(Overlay::Undo(undoing)) => part(&mut canvas, main, |canvas, area| undo::draw(canvas, area, undoing)),
            Some(Overlay::Welcome { since }) => {
                part(&mut canvas, main, |canvas, area| welcome::draw(canvas, area, *since))
            }
            Some(Overlay::ConfirmQuit) | None => {}
        }
    }
    part(&mut canvas, layout.footer, footer::draw);
    canvas.finish()
}

/// Draws one part of the screen. If that panics, the part says so and the rest goes on.
fn part(canvas: &mut Canvas, area: Rect, draw: impl FnOnce(&mut Canvas, Rect)) {
    if !area.is_empty()
        && let Err(fault) = contain(|| draw(canvas, area))
    {
        canvas.clear(area);
        canvas.line(area, Span::styled(format!(" Can't draw this: {fault}"), canvas.theme.bad));
    }
}

/// Cuts rows off the top of `area`, as many of them as it has.
fn take_top(area: &mut Rect, rows: u16) -> Rect {
    let top = Rect { height: rows.min(area.height), ..*area };
    *area = Rect { y: top.bottom(), height: area.height - top.height, ..*area };
    top
}

fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let above = take_top(area, area.height.saturating_sub(rows));
    std::mem::replace(area, above)
}

/// `area` with a column of air on each side.
fn padded(area: Rect) -> Rect {
    Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(2), ..area }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::app::{Keymap, RunMode};
    use crate::tui::theme::Theme;

    #[test]
    fn a_search_marks_wide_characters() {
        let mut buffer = Buffer::with_lines(["a 日本 b"]);
        let (theme, area) = (Theme::colorless(), buffer.area);
        let app = App::new(RunMode::Host, theme, Keymap::default(), area.as_size(), Default::default());
        reader::mark_matches(&mut Canvas::new(&app, &mut buffer), area, "日本");
        let marked = buffer.content.iter().map(|cell| if cell.modifier.is_empty() { ' ' } else { '^' });
        assert_eq!(String::from_iter(marked), "  ^^^^  ");
    }

    #[test]
    fn a_part_that_panics_says_so_and_leaves_the_rest() {
        let mut buffer = Buffer::with_lines([" ".repeat(50), "the pane".into()]);
        let app =
            App::new(RunMode::Host, Theme::default(), Keymap::default(), buffer.area.as_size(), Default::default());
        part(&mut Canvas::new(&app, &mut buffer), Rect::new(0, 0, 50, 1), |_, _| panic!("no width"));
        assert_eq!(
            buffer,
            Buffer::with_lines([format!("{:50}", " Can't draw this: a bug in crew: no width"), "the pane".into()])
        );
    }
}
