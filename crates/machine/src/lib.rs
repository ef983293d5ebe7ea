//! A board with one hart, its configuration, and the run loop. It returns values, and never prints.

mod board;
mod clock;
mod configuration;
mod diagnosis;
mod error;
mod free_run;
mod inspect;
mod limits;
mod machine;
mod run;
mod summary;
mod watchdog;

pub use configuration::Config;
pub use error::Error;
pub use limits::Limits;
pub use machine::{Machine, Retired};
