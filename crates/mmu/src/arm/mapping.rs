//! Block and page descriptors, and what they allow.

use super::{Fault, Levels, Memory, PHYSICAL_BITS, Reason, Regime, Request, Translation};
use crate::Access;

/// `AP[1]` and `AP[2]`, which at stage 2 are the rights to read and to write.
pub(super) const USER: u64 = 1 << 6;
pub(super) const READ_ONLY: u64 = 1 << 7;
const READABLE: u64 = USER;
pub(super) const WRITABLE: u64 = READ_ONLY;
pub(super) const ACCESSED: u64 = 1 << 10;
const NOT_GLOBAL: u64 = 1 << 11;
pub(super) const DBM: u64 = 1 << 51;
const PXN: u64 = 1 << 53;
const UXN: u64 = 1 << 54;
pub(super) const ADDRESS: u64 = 0xffff_ffff_f000;

/// The address bits that an entry of a level spans.
#[inline]
pub(super) fn bits_of(level: u8) -> u32 {
    39 - 9 * u32::from(level)
}

/// A block or page descriptor. The default stands for a stage that is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Leaf {
    pub descriptor: u64,
    pub level: u8,
}

impl Leaf {
    #[inline]
    fn has(self, bits: u64) -> bool {
        self.descriptor & bits != 0
    }

    #[inline]
    pub fn is_off(self) -> bool {
        self.descriptor == 0
    }

    #[inline]
    pub fn output(self, input: u64) -> u64 {
        let within = (1 << bits_of(self.level)) - 1;
        if self.is_off() { input } else { self.descriptor & ADDRESS & !within | input & within }
    }

    /// With what the tables above it forbid: `PXNTable`, `UXNTable` and `APTable`, from bit 59 up.
    pub fn restricted(self, tables: u64) -> Self {
        let only = |number: u32, bits: u64| if tables >> number & 1 != 0 { bits } else { 0 };
        let descriptor = self.descriptor | only(59, PXN) | only(60, UXN) | only(62, READ_ONLY);
        Leaf { descriptor: descriptor & !(only(61, USER) | only(62, DBM)), ..self }
    }

    /// Checks a request against stage 1.
    #[inline(always)]
    pub fn check_first(self, regime: &Regime, address: u64, request: Request) -> Result<Memory, Fault> {
        let memory = match (regime.mair >> (8 * (self.descriptor >> 2 & 7))) as u8 {
            _ if self.is_off() && address >> PHYSICAL_BITS != 0 => return Err(Fault::new(Reason::AddressSize, 0)),
            _ if self.is_off() && regime.is_cacheable_by_default() => Memory::Cached,
            _ if self.is_off() => Memory::Device,
            ..0x10 => Memory::Device,
            attributes if is_write_back(attributes >> 4) && is_write_back(attributes & 15) => Memory::Cached,
            _ => Memory::Uncached,
        };
        self.judge(memory, request, self.is_off() || self.allows_first(regime, request))
    }

    #[inline(always)]
    fn allows_first(self, regime: &Regime, Request { access, privileged, pan, .. }: Request) -> bool {
        let has_user = regime.levels != Levels::El2;
        let (user, writable) = (has_user && self.has(USER), !self.has(READ_ONLY));
        if access != Access::Fetch {
            return (writable || !access.writes()) && if privileged { !(pan && user) } else { user };
        }
        let never = if privileged && has_user { self.has(PXN) || user && writable } else { self.has(UXN) };
        !(never || regime.forbids_writable_code() && writable && (privileged || user))
    }

    /// The same for stage 2.
    #[inline(always)]
    pub fn check_second(self, request: Request) -> Result<Memory, Fault> {
        let memory = match self.descriptor >> 2 & 15 {
            _ if self.is_off() => return Ok(Memory::Cached),
            ..4 => Memory::Device,
            15 => Memory::Cached,
            _ => Memory::Uncached,
        };
        let allowed = match request.access {
            // `XN[1:0]` forbids nobody, EL1, both levels, or EL0.
            Access::Fetch if request.privileged => self.has(UXN) == self.has(PXN),
            Access::Fetch => !self.has(UXN),
            access => (!access.reads() || self.has(READABLE)) && (!access.writes() || self.has(WRITABLE)),
        };
        self.judge(memory, request, allowed)
    }

    #[inline(always)]
    fn judge(self, memory: Memory, request: Request, allowed: bool) -> Result<Memory, Fault> {
        match allowed {
            _ if request.misaligned && memory == Memory::Device => Err(Fault::new(Reason::Alignment, self.level)),
            false => Err(Fault::new(Reason::Permission, self.level)),
            true => Ok(memory),
        }
    }
}

/// Of one half of an attribute in `MAIR_ELx`.
#[inline]
fn is_write_back(policy: u8) -> bool {
    policy & 4 != 0 && policy != 4
}

/// The result of both stages, as a TLB keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mapping {
    pub first: Leaf,
    pub second: Leaf,
}

impl Mapping {
    /// The address bits that it spans: those of the smaller stage.
    #[inline]
    pub fn bits(&self) -> u32 {
        bits_of(self.first.level.max(self.second.level))
    }

    pub fn is_global(&self, regime: &Regime) -> bool {
        regime.levels == Levels::El2 || !self.first.has(NOT_GLOBAL)
    }

    #[inline(always)]
    pub fn translate(&self, regime: &Regime, address: u64, request: Request) -> Result<Translation, Fault> {
        let first = self.first.check_first(regime, address, request)?;
        let intermediate = self.first.output(address);
        let second = self.second.check_second(request).map_err(|fault| fault.at_stage_2(intermediate))?;
        let memory = first.min(second).min(if regime.caches_data() { Memory::Cached } else { Memory::Uncached });
        let (physical, descriptor) = (self.second.output(intermediate), self.first.descriptor);
        Ok(Translation { physical, intermediate, memory, descriptor })
    }
}
