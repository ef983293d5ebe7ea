//! The protections that can be priced, and the steps that they are made of.

/// One that works where return addresses are saved and restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Protection {
    /// The baseline for another placement.
    None,
    RegVault,
    Inline,
    Func,
    SealPkWr,
    SealPk,
    Mprotect,
}

impl Protection {
    /// Each with its name, as `simulate cc` has it.
    pub const ALL: [(&str, Protection); 7] = [
        ("none", Protection::None),
        ("regvault-ra", Protection::RegVault),
        ("shadow-inline", Protection::Inline),
        ("shadow-func", Protection::Func),
        ("shadow-sealpk-wr", Protection::SealPkWr),
        ("shadow-sealpk", Protection::SealPk),
        ("shadow-mprotect", Protection::Mprotect),
    ];

    /// Whether it is one of the five.
    pub fn is_shadow_stack(self) -> bool {
        !matches!(self, Protection::None | Protection::RegVault)
    }

    /// The mechanism whose instructions it uses.
    pub fn mechanism(self) -> Option<&'static str> {
        match self {
            Protection::RegVault => Some("regvault"),
            Protection::SealPkWr | Protection::SealPk => Some("sealpk"),
            _ => None,
        }
    }
}

/// What is done to the guest's code.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// What is added to it.
    pub protection: Protection,
    /// Unless it is zero, this chooses gaps between its functions.
    pub placement: u64,
    /// The bytes after which the sets of the instruction cache repeat.
    pub way: u32,
}

/// An added instruction.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Its encoding.
    pub bits: u32,
    /// What its bits do not tell.
    pub act: Act,
}

/// What a step does that timing must be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// Nothing.
    Plain,
    /// It encrypts or decrypts the return address.
    Cipher,
    /// It accesses the thread's pointer to its shadow stack.
    Top,
    /// Or the runtime's constants, at this offset.
    Constant(u8),
    /// Or the function's entry on the shadow stack.
    Entry(u8),
    /// Or the stack, this far below its pointer.
    Stack(u8),
    /// It is a branch to a rare path, which only a wrong prediction takes.
    Rare,
    /// It calls the routine.
    Call,
    /// It returns from that.
    Return,
    /// It calls `mprotect` on the entry's page.
    Protect,
}

/// Who owns a shadow stack's step. The numbers are indices into [`Part::OWNERS`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Part {
    Push,
    Check,
}

impl Part {
    /// Their names in reports.
    pub const OWNERS: [&str; 2] = ["shadow-stack/push", "shadow-stack/check"];
}
