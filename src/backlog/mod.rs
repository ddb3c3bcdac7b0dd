//! A repository's backlog: goals that are each worked on apart, and reach the user's branch only once proved.
//!
//! `machine` decides, with no I/O. `folder` keeps its state on disk, where any process can give it an order. One
//! `worker` process makes the steps that are due, with what is in `work`, and exits when none is.

mod demo;
mod folder;
mod goal;
mod machine;
mod notices;
mod options;
mod repository;
mod restoring;
mod view;
mod waiting;
mod words;
mod work;
pub mod worker;

pub use demo::DemoBacklog;
pub use folder::{BacklogError, BacklogFolder};
pub use goal::GoalId;
pub use machine::{Backlog, BacklogOptions, BacklogOrder, BacklogRefusal};
pub use options::{StartRequest, UnapprovedCommand};
pub use repository::{Repository, RepositoryError};
pub use restoring::{Restorable, cut_off_in_words};
pub use view::{BacklogFault, BacklogView, GoalReview, GoalState, GoalView};
