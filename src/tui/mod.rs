//! What the user sees and types into: the terminal, the app's state, its views and themes, and the teams screen.

pub mod app;
pub(crate) mod appearance;
pub(crate) mod client;
pub mod teams;
pub mod terminal;
pub mod theme;
pub mod ui;
pub(crate) mod viewer;
