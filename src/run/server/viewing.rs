//! What a server needs of the screen that it shows its run on. It knows nothing else of the `tui` folder.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use ratatui::layout::Size;

use crate::base::terminal::{Tty, Window};
use crate::model::Time;
use crate::run::pane::Pane;
use crate::run::session::Handle;
use crate::run::setup::Setup;

pub trait Viewing: Sized + Send + 'static {
    /// What is in view. It is kept while the client has its terminal back.
    type InView: Send;
    /// What it wakes for.
    type Stimulus;

    /// The room that the lead gets in a window of this size.
    fn pane_size(window: Size) -> Size;
    /// What a terminal that has just been attached sees.
    fn first_view(setup: &Setup, window: &Window, arrival: Arrival) -> Result<Self::InView>;
    fn open(view: Self::InView, session: Handle, tty: Arc<Tty>, window: &Window, setup: &Setup) -> Result<Self>;
    /// Gives the terminal back.
    fn close(self) -> impl Future<Output = Self::InView> + Send;

    /// It is safe to cancel.
    async fn next(&mut self) -> Self::Stimulus;
    async fn handle(&mut self, stimulus: Self::Stimulus, pane: Option<&mut Pane>);
    /// Draws, if that is due.
    async fn update(&mut self, pane: Option<&mut Pane>);
    /// When [`Self::update`] next has something to do.
    fn deadline(&self) -> Option<Instant>;

    fn resized(&mut self);
    /// The lead has written something.
    fn pane_changed(&mut self);
    fn run_is_ending(&mut self);
    fn is_zoomed(&self) -> bool;
    fn take_wish(&mut self) -> Option<Wish>;
}

/// How a terminal finds the run.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub detached_since: Option<Time>,
    /// Whether the last viewer gave the pane the whole window.
    pub zoomed: bool,
    pub is_ending: bool,
}

/// What a viewer can't do by itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Wish {
    Quit,
    Detach,
    Open(PathBuf),
    /// Give the terminal to the user's editor, at this line of a file.
    Edit(PathBuf, u32),
    /// Its terminal has closed.
    HangUp,
}
