//! Where things are on the screen. The pane's size never depends on the focus.

use ratatui::layout::{Rect, Size};

const NARROWEST_WITH_SIDEBAR: u16 = 120;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layout {
    pub header: Rect,
    /// Stands in for the sidebar in a narrow window.
    pub strip: Option<Rect>,
    /// In a narrow window it lies over `main`, and only while it has the focus.
    pub sidebar: Rect,
    pub main: Rect,
    pub footer: Rect,
    pub pane: Rect,
}

impl Layout {
    pub fn new(size: Size, zoomed: bool) -> Self {
        let screen = Rect::from(size);
        let row = |y: u16| Rect::new(0, y, size.width, 1).intersection(screen);
        let is_wide = size.width >= NARROWEST_WITH_SIDEBAR;
        let top = if is_wide { 1 } else { 2 };
        let body = Rect::new(0, top, size.width, size.height.saturating_sub(top + 1)).intersection(screen);
        // Claude Code keeps 80 columns before the sidebar grows.
        let sidebar_width = if is_wide { (size.width / 3).saturating_sub(6).clamp(40, 52) } else { size.width.min(44) };
        let sidebar = Rect { x: size.width - sidebar_width, width: sidebar_width, ..body };
        let main = Rect { width: if is_wide { sidebar.x } else { size.width }, ..body };
        let footer = row(size.height.saturating_sub(1));
        Self {
            header: row(0),
            strip: (!is_wide).then(|| row(1)),
            sidebar,
            main,
            footer,
            pane: if zoomed { screen } else { main },
        }
    }
}
