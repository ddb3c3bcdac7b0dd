//! Sits between the parser and alacritty's terminal, and mends the places where that falls short.

use std::sync::mpsc::Sender;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Point};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::vte::ansi::{
    Attr, CharsetIndex, ClearMode, CursorShape, CursorStyle, Handler, Hyperlink, KeyboardModes,
    KeyboardModesApplyBehavior, LineClearMode, Mode, ModifyOtherKeys, PrivateMode, Rgb, StandardCharset,
    TabulationClearMode,
};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::extras::Extra;

/// The mode that asks for a report when the terminal changes between light and dark.
const COLOR_SCHEME_REPORTS: u16 = 2031;
const DEEPEST_KEYBOARD_STACK: usize = 16;
const LONGEST_CLUSTER: usize = 16;
const ZERO_WIDTH_JOINER: char = '\u{200d}';

/// Something that the lead asked of its terminal, in the order that it asked.
#[derive(Debug)]
pub enum TerminalQuery {
    Term(Event),
    Extra(Extra),
    KeyboardFlags(u8),
}

pub struct Listener(pub Sender<TerminalQuery>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        if !matches!(event, Event::MouseCursorDirty | Event::CursorBlinkingChange | Event::Wakeup) {
            let _ = self.0.send(TerminalQuery::Term(event));
        }
    }
}

pub struct Screen {
    pub term: Term<Listener>,
    pub queries: Sender<TerminalQuery>,
    /// The kitty protocol keeps one stack for the main screen and one for the alternate.
    pub keyboard: [Vec<KeyboardModes>; 2],
    pub modify_other_keys: u8,
    pub color_scheme_reports: bool,
    /// Until the lead chooses a cursor, the user's own is the right one.
    pub cursor_chosen: bool,
}

impl Screen {
    fn stack(&mut self) -> &mut Vec<KeyboardModes> {
        &mut self.keyboard[usize::from(self.term.mode().contains(TermMode::ALT_SCREEN))]
    }

    pub fn keyboard_flags(&self) -> u8 {
        self.keyboard[usize::from(self.term.mode().contains(TermMode::ALT_SCREEN))]
            .last()
            .map_or(0, KeyboardModes::bits)
    }

    /// The cell that the last character went into.
    fn previous_cell(&self) -> Option<Point> {
        let grid = self.term.grid();
        let mut point = grid.cursor.point;
        if !grid.cursor.input_needs_wrap {
            point.column = Column(point.column.0.checked_sub(1)?);
        }
        if grid[point].flags.contains(Flags::WIDE_CHAR_SPACER) {
            point.column = Column(point.column.0.checked_sub(1)?);
        }
        Some(point)
    }

    /// alacritty measures each character alone. Claude Code measures whole emoji, so the pane must too.
    fn join_cluster(&mut self, character: char) -> Option<()> {
        let point = self.previous_cell()?;
        let cell = &self.term.grid()[point];
        let marks = cell.zerowidth().unwrap_or_default();
        if marks.len() >= LONGEST_CLUSTER {
            return (character.width() == Some(0)).then_some(());
        }
        let is_flag_half = |character: char| ('\u{1f1e6}'..='\u{1f1ff}').contains(&character);
        let is_wide = cell.flags.contains(Flags::WIDE_CHAR);
        let continues = character == '\u{fe0f}'
            || (is_wide && marks.last() == Some(&ZERO_WIDTH_JOINER))
            || ('\u{1f3fb}'..='\u{1f3ff}').contains(&character)
            || (is_flag_half(character) && is_flag_half(cell.c) && marks.is_empty());
        let cluster: String = continues.then(|| [cell.c].iter().chain(marks).chain([&character]).collect())?;
        if character.width() != Some(0) && cluster.width() > 2 && !is_wide {
            return None;
        }
        let widens = !is_wide && cluster.width() == 2;
        // With no room to be an emoji it stays a symbol, or the real terminal would draw it into the sidebar.
        if widens && point.column + 1 == self.term.columns() {
            return (character.width() == Some(0)).then_some(());
        }
        self.term.grid_mut()[point].push_zerowidth(character);
        if widens {
            self.term.input(' ');
            self.term.grid_mut()[point].flags.insert(Flags::WIDE_CHAR);
            self.term.grid_mut()[point.line][point.column + 1].flags.insert(Flags::WIDE_CHAR_SPACER);
        }
        Some(())
    }
}

macro_rules! pass_to_term {
    ($($method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        fn $method(&mut self, $($argument: $kind),*) {
            self.term.$method($($argument),*);
        }
    )*};
}

impl Handler for Screen {
    fn input(&mut self, character: char) {
        if character < '\u{300}' || self.join_cluster(character).is_none() {
            self.term.input(character);
        }
    }

    fn push_keyboard_mode(&mut self, flags: KeyboardModes) {
        let stack = self.stack();
        if stack.len() == DEEPEST_KEYBOARD_STACK {
            stack.remove(0);
        }
        stack.push(flags);
    }

    fn pop_keyboard_modes(&mut self, count: u16) {
        let stack = self.stack();
        stack.truncate(stack.len().saturating_sub(count.into()));
    }

    fn set_keyboard_mode(&mut self, flags: KeyboardModes, how: KeyboardModesApplyBehavior) {
        let current = self.stack().pop().unwrap_or_default();
        self.stack().push(match how {
            KeyboardModesApplyBehavior::Replace => flags,
            KeyboardModesApplyBehavior::Union => current | flags,
            KeyboardModesApplyBehavior::Difference => current - flags,
        });
    }

    fn report_keyboard_mode(&mut self) {
        let _ = self.queries.send(TerminalQuery::KeyboardFlags(self.keyboard_flags()));
    }

    fn set_modify_other_keys(&mut self, mode: ModifyOtherKeys) {
        self.modify_other_keys = match mode {
            ModifyOtherKeys::Reset => 0,
            ModifyOtherKeys::EnableExceptWellDefined => 1,
            ModifyOtherKeys::EnableAll => 2,
        };
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        self.color_scheme_reports |= mode == PrivateMode::Unknown(COLOR_SCHEME_REPORTS);
        self.term.set_private_mode(mode);
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        self.color_scheme_reports &= mode != PrivateMode::Unknown(COLOR_SCHEME_REPORTS);
        self.term.unset_private_mode(mode);
    }

    fn set_cursor_style(&mut self, style: Option<CursorStyle>) {
        self.cursor_chosen = style.is_some();
        self.term.set_cursor_style(style);
    }

    fn set_cursor_shape(&mut self, shape: CursorShape) {
        self.cursor_chosen = true;
        self.term.set_cursor_shape(shape);
    }

    fn reset_state(&mut self) {
        (self.keyboard, self.modify_other_keys, self.color_scheme_reports, self.cursor_chosen) = Default::default();
        self.term.reset_state();
    }

    pass_to_term! {
        set_title(title: Option<String>); push_title(); pop_title(); bell(); substitute(); decaln();
        goto(line: i32, column: usize); goto_line(line: i32); goto_col(column: usize);
        move_up(count: usize); move_down(count: usize); move_forward(count: usize); move_backward(count: usize);
        move_down_and_cr(count: usize); move_up_and_cr(count: usize);
        move_backward_tabs(count: u16); move_forward_tabs(count: u16); put_tab(count: u16);
        backspace(); carriage_return(); linefeed(); newline(); reverse_index();
        save_cursor_position(); restore_cursor_position();
        set_horizontal_tabstop(); set_tabs(interval: u16); clear_tabs(mode: TabulationClearMode);
        scroll_up(count: usize); scroll_down(count: usize); set_scrolling_region(top: usize, bottom: Option<usize>);
        insert_blank(count: usize); insert_blank_lines(count: usize); delete_lines(count: usize);
        erase_chars(count: usize); delete_chars(count: usize); clear_line(mode: LineClearMode); clear_screen(mode: ClearMode);
        terminal_attribute(attribute: Attr); set_hyperlink(link: Option<Hyperlink>);
        set_mode(mode: Mode); unset_mode(mode: Mode); report_mode(mode: Mode); report_private_mode(mode: PrivateMode);
        set_keypad_application_mode(); unset_keypad_application_mode();
        set_active_charset(index: CharsetIndex); configure_charset(index: CharsetIndex, charset: StandardCharset);
        set_color(index: usize, color: Rgb); reset_color(index: usize);
        dynamic_color_sequence(prefix: String, index: usize, terminator: &str);
        clipboard_store(clipboard: u8, base64: &[u8]);
        identify_terminal(intermediate: Option<char>); device_status(report: usize);
        text_area_size_pixels(); text_area_size_chars();
    }
}
