//! From a stock compiler's output to protected code. It works on text and bytes, and runs no tool.

mod assembly;
mod command;
mod layout;
mod return_address;

pub use command::{Argument, Command, Goal};
pub use layout::{Member, archive_members, lead, pad_object};
pub use return_address::protect_return_addresses;

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// RV64.
    Rv64,
    /// AArch64.
    Aarch64,
}

/// A file after a protection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Protected {
    /// Its new text.
    pub text: String,
    /// The loads and stores that were protected.
    pub sites: usize,
    /// The functions that have some.
    pub functions: usize,
}

/// What cannot be protected soundly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The source file and the line, if the input has debug information.
    pub place: Option<(String, u32)>,
    /// The cause and the cure.
    pub why: String,
}
