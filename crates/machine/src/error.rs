//! What can go wrong before a run, or when the caller looks into a machine.

/// A mistake in the input or the request. Its `Display` names the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration is wrong.
    #[error("{0}")]
    Config(String),
    /// The program cannot be loaded.
    #[error("{0}")]
    Load(String),
    /// Something in a [`Launch`](crate::Launch) cannot be used.
    #[error("{0}")]
    Launch(String),
    /// A checkpoint cannot be saved or resumed, or a snapshot is another machine's.
    #[error("{0}")]
    Checkpoint(String),
    /// A region of interest cannot be declared.
    #[error("{0}")]
    Region(String),
    /// The host cannot reserve this many bytes of address space for the guest's memory.
    #[error("the host cannot reserve {} MiB for the guest's memory; lower memory.size, or raise `ulimit -v`", .0 >> 20)]
    HostMemory(u64),
    /// No register has this name, or it cannot be written.
    #[error("`{0}` is not a register that can be used so; try pc, sp, x0, or a CSR's or system register's name")]
    Register(String),
    /// Some of the bytes from this address on are not mapped to RAM.
    #[error("the bytes at {0:#x} are not all in the guest's RAM, as the current mode maps it")]
    Address(u64),
    /// A code range cannot be given to its owner.
    #[error("{0}")]
    Owner(String),
}

impl Error {
    pub(crate) fn shared_encoding([one, other]: [&str; 2]) -> Self {
        Error::Config(format!("the instructions {one} and {other} share an encoding; turn one's mechanism off"))
    }
}

impl From<config::Error> for Error {
    fn from(error: config::Error) -> Self {
        Error::Config(error.to_string())
    }
}

impl From<loader::LoadError> for Error {
    fn from(error: loader::LoadError) -> Self {
        Error::Load(error.to_string())
    }
}
