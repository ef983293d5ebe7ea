//! A board with one processor, its configuration, and the run loop. It returns values, and never prints.
//!
//! All but the folders of the two platforms is written once, over the traits in `platform.rs`.

mod a55;
mod board;
mod clock;
mod configuration;
mod diagnosis;
mod error;
mod free_run;
mod keys;
mod limits;
mod machine;
mod platform;
mod rocket;
mod run;
mod summary;
mod system;
mod watchdog;

pub use configuration::Config;
pub use error::Error;
pub use limits::Limits;
pub use machine::{Machine, Retired};
