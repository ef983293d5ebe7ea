//! Cycles by cause and owner.

use serde::{Deserialize, Serialize};

macro_rules! causes {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// Why a cycle passed. A cycle in which an instruction retires is `Issue`; any other has the cause of the
        /// bubble that reached write-back in its place.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Cause { $($(#[$doc])* $variant,)* }

        impl Cause {
            /// Every one, in the order of reports.
            pub const ALL: &[Cause] = &[$(Cause::$variant),*];

            /// Its name in reports.
            pub fn name(self) -> &'static str {
                match self { $(Cause::$variant => $name,)* }
            }
        }
    };
}

// Checkpoints hold their numbers, so a new one goes last.
causes! {
    /// An instruction retired.
    Issue "issue",
    /// Waiting for the result of a load, a control register or a mechanism.
    Operand "operand",
    /// Waiting for the multiplier and divider.
    MulDiv "mul_div",
    /// Waiting for the FPU.
    Fpu "fpu",
    /// An instruction ran again: a store was in its way, or it missed a lookaside buffer.
    Replay "replay",
    /// Waiting at a barrier.
    Fence "fence",
    /// Refilling the pipeline behind an instruction that flushes it.
    Flush "flush",
    /// Entering and leaving trap handlers.
    Trap "trap",
    /// A mispredicted branch or jump.
    Mispredict "mispredict",
    /// A bubble in fetch: a target that the BTB lacked, or one that straddles two words.
    Fetch "fetch",
    /// An instruction cache miss.
    Icache "icache",
    /// A data cache miss.
    Dcache "dcache",
    /// An instruction TLB miss and its walk.
    Itlb "itlb",
    /// A data TLB miss and its walk.
    Dtlb "dtlb",
    /// Waiting for a device register.
    Device "device",
    /// Waiting for a coprocessor.
    Coprocessor "coprocessor",
    /// Asleep until an interrupt.
    Idle "idle",
    /// Reading stage-2 page tables.
    Stage2 "stage2",
    /// An access to RAM that no cache may hold, as with the MMU off.
    Uncached "uncached",
    /// No cycle: an instruction shared one with the instruction before it.
    Paired "paired",
    /// A constant for what firmware would have done.
    Firmware "firmware",
    /// A constant for what a Linux program's kernel would have done.
    Kernel "kernel",
    /// A mechanism holds up the whole core.
    Stall "stall",
}

/// Where a model's constant comes from, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A published measurement of silicon, or a run of RTL.
    Measured,
    /// A manual.
    Documented,
    /// It was chosen so that the model meets a measurement.
    Fitted,
    /// Nothing public tells.
    Assumed,
}

/// Who pays for a cycle: an index into [`Owners`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owner(u8);

impl Owner {
    /// The program itself.
    pub const NONE: Owner = Owner(0);
}

/// The names of owners: a mechanism (`regvault`), or a part of one (`ummu/policy`).
#[derive(Clone, Debug, Default)]
pub struct Owners(Vec<String>);

impl Owners {
    /// The owner of this name, which is registered if it is new; `None` once there are 255.
    pub fn register(&mut self, name: &str) -> Option<Owner> {
        let index = self.0.iter().position(|known| known == name).unwrap_or(self.0.len());
        let owner = Owner(u8::try_from(index + 1).ok()?);
        if index == self.0.len() {
            self.0.push(name.to_owned());
        }
        Some(owner)
    }

    /// Each owner with its whole name.
    pub fn names(&self) -> impl Iterator<Item = (Owner, &str)> {
        (1..=u8::MAX).map(Owner).zip(self.0.iter().map(String::as_str))
    }

    /// Each owner with its mechanism and, if it has one, its part.
    pub fn iter(&self) -> impl Iterator<Item = (Owner, &str, Option<&str>)> {
        (1..=u8::MAX).zip(&self.0).map(|(index, name)| match name.split_once('/') {
            Some((mechanism, part)) => (Owner(index), mechanism, Some(part)),
            None => (Owner(index), name.as_str(), None),
        })
    }
}

/// What one cycle is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Charge(u16);

impl Charge {
    const CAUSE_BITS: u32 = 5;
    /// The width of [`Charge::index`].
    pub const BITS: u32 = Self::CAUSE_BITS + u8::BITS;

    #[inline(always)]
    pub fn from_index(index: u16) -> Self {
        Charge(index)
    }

    #[inline(always)]
    pub fn index(self) -> u16 {
        self.0
    }

    #[inline(always)]
    pub fn cause(self) -> Cause {
        Cause::ALL[usize::from(self.0) % (1 << Self::CAUSE_BITS)]
    }

    #[inline(always)]
    pub fn owner(self) -> Owner {
        Owner((self.0 >> Self::CAUSE_BITS) as u8)
    }
}

const _: () = assert!(Cause::ALL.len() <= 1 << Charge::CAUSE_BITS);

impl Cause {
    /// Those that count cycles.
    pub fn of_cycles() -> impl Iterator<Item = Cause> {
        Cause::ALL.iter().copied().filter(|&cause| cause != Cause::Paired)
    }

    #[inline(always)]
    pub(crate) fn of(self, owner: Owner) -> Charge {
        Charge(u16::from(owner.0) << Charge::CAUSE_BITS | self as u16)
    }
}

/// Cycles by charge: a [`Ledger`] that is quick to add to.
pub(crate) struct Tally([u64; 1 << Charge::BITS]);

impl Default for Tally {
    fn default() -> Self {
        Tally([0; _])
    }
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, charge: Charge, cycles: u64) {
        self.0[usize::from(charge.0) % (1 << Charge::BITS)] += cycles;
    }

    /// Owners beyond the first few are left out.
    pub fn add_to(&self, ledger: &mut Ledger, owners: usize) {
        let rows = &self.0[..self.0.len().min((owners + 1) << Charge::CAUSE_BITS)];
        for (charge, &cycles) in (0..).map(Charge).zip(rows).filter(|(_, cycles)| **cycles > 0) {
            ledger.charge(charge.cause(), charge.owner(), cycles);
        }
    }
}

/// Cycles by owner and cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger(Vec<[u64; Cause::ALL.len()]>);

impl Ledger {
    /// Adds cycles.
    pub fn charge(&mut self, cause: Cause, owner: Owner, cycles: u64) {
        let row = usize::from(owner.0);
        if row >= self.0.len() {
            self.0.resize(row + 1, Default::default());
        }
        self.0[row][cause as usize] += cycles;
    }

    /// One owner's cycles of one cause.
    pub fn cycles(&self, cause: Cause, owner: Owner) -> u64 {
        self.0.get(usize::from(owner.0)).map_or(0, |row| row[cause as usize])
    }

    /// Each count that is not zero.
    pub fn entries(&self) -> impl Iterator<Item = (Cause, Owner, u64)> {
        let rows = (0..=u8::MAX).map(Owner).zip(&self.0);
        rows.flat_map(|(owner, row)| Cause::ALL.iter().zip(row).map(move |(&cause, &count)| (cause, owner, count)))
            .filter(|entry| entry.2 > 0)
    }

    /// Everyone's cycles of one cause.
    pub fn total(&self, cause: Cause) -> u64 {
        self.0.iter().map(|row| row[cause as usize]).sum()
    }
}
