//! What a mechanism declares before the guest runs.

use config::{Key, Settings};
use timing::{Class, Shape};

use super::Mechanism;
use crate::{Isa, Pattern};

type Build<I> = fn(&Settings) -> Option<Box<dyn Mechanism<I>>>;

/// What there is to know about a mechanism before one is built.
#[derive(Clone)]
#[non_exhaustive]
pub struct MechanismKind<I: Isa> {
    /// Its name in reports, in letters, digits, `-` and `_`.
    pub name: &'static str,
    /// Its configuration keys.
    pub keys: &'static [Key],
    /// Builds it, unless the settings turn it off.
    pub build: Build<I>,
    /// Whether its timing is assumed, not taken from hardware. Reports say how many cycles rest on that.
    pub assumed: bool,
}

impl<I: Isa> MechanismKind<I> {
    /// One whose timing is assumed.
    pub const fn new(name: &'static str, keys: &'static [Key], build: Build<I>) -> Self {
        MechanismKind { name, keys, build, assumed: true }
    }
}

impl<I: Isa> std::fmt::Debug for MechanismKind<I> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// One of a mechanism's instructions.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<F> {
    pub(crate) name: &'static str,
    pub(crate) pattern: Pattern,
    pub(crate) format: F,
    /// `Alu`, `Lookaside` or `Coprocessor`.
    pub(crate) class: Class,
    pub(crate) latency: u8,
    pub(crate) gates_memory: bool,
}

impl<F: Copy> Instruction<F> {
    /// One that is timed like `add`. The pattern has `0`, `1` or `.` for each bit from the highest down, and any spaces.
    ///
    /// # Panics
    /// If it has another letter or length. In a constant, that stops the build.
    pub const fn new(name: &'static str, pattern: &str, format: F) -> Self {
        Instruction { name, pattern: Pattern::new(pattern), format, class: Class::Alu, latency: 0, gates_memory: false }
    }

    /// Its result can be used this many cycles after it, and other instructions go on meanwhile.
    ///
    /// # Panics
    /// Above 8. [`Effect::stalling`](super::Effect::stalling) has no limit.
    #[must_use]
    pub const fn with_latency(self, cycles: u8) -> Self {
        assert!(cycles <= Shape::MAX_LATENCY, "a latency is at most 8 cycles; stall for more");
        Instruction { latency: cycles, ..self }
    }

    /// On RV64, data accesses wait for it as a user of its result does.
    #[must_use]
    pub const fn gating_memory(self) -> Self {
        Instruction { gates_memory: true, ..self }
    }

    /// It has a buffer of results, and is replayed when its [outcome](super::Effect::with_outcome) is not zero.
    #[must_use]
    pub const fn with_lookaside(self) -> Self {
        Instruction { class: Class::Lookaside, ..self }
    }

    /// On RV64 it goes to a RoCC coprocessor, which answers after as many cycles as its outcome says.
    #[must_use]
    pub const fn on_coprocessor(self) -> Self {
        Instruction { class: Class::Coprocessor, ..self }
    }
}
