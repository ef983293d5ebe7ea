//! The performance monitors: the cycle counter, and six counters of cycles, instructions or software's increments.
//!
//! A counter is kept as it was at the last change of level or of a setting, and worked out from there.

use super::registers::{Gate, Named};
use super::{Refusal, Reg};
use crate::aarch64::{Level, Pe};

pub(super) const COUNTERS: usize = 6;
/// The cycle counter's bit in each set of counters.
const CYCLE_COUNTER: usize = 31;
const INCREMENTS: u64 = 0x00;
const INSTRUCTIONS: u64 = 0x08;
const CYCLES: u64 = 0x11;
pub(super) const EVENTS: u64 = 1 << INCREMENTS | 1 << INSTRUCTIONS | 1 << CYCLES;
const EVENT_TYPE: u64 = 0xc800_ffff;

const PMCR_E: u64 = 1;
const PMCR_P: u64 = 2;
const PMCR_C: u64 = 4;
const PMCR_DP: u64 = 1 << 5;
/// The implementer, the code of this PMU, and that the cycle counter overflows at 64 bits.
const PMCR_FIXED: u64 = 0x4145_0040;
const MDCR_TPMCR: u64 = 1 << 5;
const MDCR_TPM: u64 = 1 << 6;
const MDCR_HPME: u64 = 1 << 7;
const MDCR_HPMD: u64 = 1 << 17;

#[derive(Clone)]
pub struct Pmu {
    counts: [u64; 32],
    types: [u64; 32],
    /// The clock, the instructions and the level when `counts` were right.
    since: (u64, u64, Level),
}

impl Pmu {
    pub fn new(level: Level) -> Self {
        let mut types = [0; 32];
        types[CYCLE_COUNTER] = CYCLES;
        Pmu { counts: [0; _], types, since: (0, 0, level) }
    }

    pub fn exchange(&mut self, x: &mut saved::Exchange) {
        x.field("pmu.counts", &mut self.counts);
        x.field("pmu.types", &mut self.types);
        if let Some((cycle, retired, level)) =
            x.swap("pmu.counted_until", || (self.since.0, self.since.1, self.since.2 as u8))
        {
            self.since = (cycle, retired, Level::new(level));
        }
    }
}

impl Named {
    pub(super) fn is_pmu(self) -> bool {
        matches!(self.register.description().gate, Gate::Pmu(..))
    }
}

fn all() -> impl Iterator<Item = usize> {
    (0..COUNTERS).chain([CYCLE_COUNTER])
}

fn limit(counter: usize) -> u64 {
    if counter == CYCLE_COUNTER { u64::MAX } else { u32::MAX.into() }
}

impl Pe {
    /// How many event counters are not reserved for EL2.
    fn guests_counters(&self) -> usize {
        COUNTERS.min(self.isa.system[Reg::MDCR_EL2] as usize % 32)
    }

    fn visible_counters(&self) -> usize {
        if self.level() == Level::El2 { COUNTERS } else { self.guests_counters() }
    }

    fn visible_bits(&self) -> u64 {
        1 << CYCLE_COUNTER | ((1 << self.visible_counters()) - 1)
    }

    /// The counter that a register is the count or the type of, if it is either.
    fn counter_of(&self, named: Named) -> Option<usize> {
        match named.register {
            Reg::PMCCNTR_EL0 | Reg::PMCCFILTR_EL0 => Some(CYCLE_COUNTER),
            Reg::PMXEVCNTR_EL0 | Reg::PMXEVTYPER_EL0 => Some(self.isa.system[Reg::PMSELR_EL0] as usize % 32),
            Reg::PMEVCNTR0_EL0 | Reg::PMEVTYPER0_EL0 => Some(usize::from(named.number % 8)),
            _ => None,
        }
    }

    pub(super) fn pass_pmu_gate(&self, named: Named, bits: u64) -> Result<(), Refusal> {
        if self.level() == Level::El0 && bits != 0 && !self.has(Reg::PMUSERENR_EL0, bits) {
            return Err(Refusal::To(Level::El1));
        }
        self.trapped_by(Reg::MDCR_EL2, MDCR_TPM | if named.register == Reg::PMCR_EL0 { MDCR_TPMCR } else { 0 })?;
        match self.counter_of(named) {
            Some(CYCLE_COUNTER) if named.register != Reg::PMXEVCNTR_EL0 => Ok(()),
            Some(counter) if counter >= COUNTERS => Err(Refusal::Undefined),
            Some(counter) if counter >= self.visible_counters() => Err(Refusal::To(Level::El2)),
            _ => Ok(()),
        }
    }

    /// Whether a counter's group is on.
    fn is_on(&self, counter: usize) -> bool {
        let is_reserved = (self.guests_counters()..COUNTERS).contains(&counter);
        if is_reserved { self.has(Reg::MDCR_EL2, MDCR_HPME) } else { self.has(Reg::PMCR_EL0, PMCR_E) }
    }

    /// The event that a counter counts at a level, if it does.
    fn event_of(&self, counter: usize, level: Level) -> Option<u64> {
        let kind = self.isa.pmu.types[counter];
        let is_guests =
            counter < self.guests_counters() || counter == CYCLE_COUNTER && self.has(Reg::PMCR_EL0, PMCR_DP);
        let passes = match level {
            Level::El0 => kind >> 30 & 1 == 0,
            Level::El1 => kind >> 31 == 0,
            Level::El2 => kind >> 27 & 1 != 0 && !(is_guests && self.has(Reg::MDCR_EL2, MDCR_HPMD)),
        };
        (passes && self.is_on(counter) && self.has(Reg::PMCNTENSET_EL0, 1 << counter)).then_some(kind & 0xffff)
    }

    /// A counter's value now, and whether it has overflowed since it was kept.
    fn current(&self, counter: usize) -> (u64, bool) {
        let Pmu { counts, since: (clock, retired, level), .. } = &self.isa.pmu;
        let more = match self.event_of(counter, *level) {
            Some(CYCLES) => self.clock.saturating_sub(*clock),
            Some(INSTRUCTIONS) => self.retired - retired,
            _ => 0,
        };
        (counts[counter].wrapping_add(more) & limit(counter), more > limit(counter) - counts[counter])
    }

    fn overflows(&self) -> u64 {
        all().fold(self.isa.system[Reg::PMOVSSET_EL0], |all, counter| {
            all | u64::from(self.current(counter).1) << counter
        })
    }

    /// Call before a change of what is counted.
    pub(super) fn settle_pmu(&mut self) {
        if self.has(Reg::PMCNTENSET_EL0, u64::MAX) {
            self.isa.system[Reg::PMOVSSET_EL0] = self.overflows();
            all().for_each(|counter| self.isa.pmu.counts[counter] = self.current(counter).0);
        }
        self.isa.pmu.since = (self.clock, self.retired, self.level());
    }

    /// Whether the level has changed, and with it perhaps what counts towards an interrupt.
    #[inline]
    pub(super) fn may_arm_pmu(&self) -> bool {
        self.has(Reg::PMINTENSET_EL1, u64::MAX) && self.isa.pmu.since.2 != self.level()
    }

    #[inline]
    pub(in crate::aarch64) fn notice_level(&mut self) {
        if self.isa.pmu.since.2 != self.level() {
            self.settle_pmu();
        }
    }

    /// The earliest cycle at which an overflow may interrupt.
    pub(super) fn pmu_line(&mut self) -> Option<u64> {
        self.settle_pmu();
        let now = self.clock + self.slept;
        let armed = all().filter(|&counter| self.has(Reg::PMINTENSET_EL1, 1 << counter) && self.is_on(counter));
        let earliest = |counter| match self.event_of(counter, self.level()) {
            _ if self.has(Reg::PMOVSSET_EL0, 1 << counter) => Some(now),
            _ if self.asleep => None,
            Some(CYCLES) => (now + 1).checked_add(limit(counter) - self.isa.pmu.counts[counter]),
            Some(INSTRUCTIONS) => Some(now + 1 + (limit(counter) - self.isa.pmu.counts[counter]) / 4),
            _ => None,
        };
        armed.filter_map(earliest).min()
    }

    pub(super) fn read_pmu(&self, named: Named) -> u64 {
        use Reg::*;
        let (system, counter) = (&self.isa.system, self.counter_of(named).unwrap_or(0));
        match named.register {
            PMCR_EL0 => system[PMCR_EL0] | PMCR_FIXED | (self.visible_counters() as u64) << 11,
            PMCNTENSET_EL0 | PMCNTENCLR_EL0 => system[PMCNTENSET_EL0] & self.visible_bits(),
            PMINTENSET_EL1 | PMINTENCLR_EL1 => system[PMINTENSET_EL1] & self.visible_bits(),
            PMOVSSET_EL0 | PMOVSCLR_EL0 => self.overflows() & self.visible_bits(),
            PMCCNTR_EL0 | PMXEVCNTR_EL0 | PMEVCNTR0_EL0 => self.current(counter).0,
            PMCCFILTR_EL0 | PMXEVTYPER_EL0 if counter == CYCLE_COUNTER => self.isa.pmu.types[counter] & !0xffff,
            PMXEVTYPER_EL0 | PMEVTYPER0_EL0 => self.isa.pmu.types[counter],
            register => system[register],
        }
    }

    pub(super) fn write_pmu(&mut self, named: Named, value: u64) {
        use Reg::*;
        self.settle_pmu();
        let (bits, counter) = (value & self.visible_bits(), self.counter_of(named).unwrap_or(0));
        let (visible, level) = (self.visible_counters(), self.level());
        let (system, pmu) = (&mut self.isa.system, &mut self.isa.pmu);
        self.isa.has_news = true;
        match named.register {
            register @ (PMCNTENSET_EL0 | PMINTENSET_EL1 | PMOVSSET_EL0) => system[register] |= bits,
            PMCNTENCLR_EL0 => system[PMCNTENSET_EL0] &= !bits,
            PMINTENCLR_EL1 => system[PMINTENSET_EL1] &= !bits,
            PMOVSCLR_EL0 => system[PMOVSSET_EL0] &= !bits,
            PMCCNTR_EL0 | PMXEVCNTR_EL0 | PMEVCNTR0_EL0 => pmu.counts[counter] = value & limit(counter),
            PMCCFILTR_EL0 | PMXEVTYPER_EL0 if counter == CYCLE_COUNTER => {
                pmu.types[counter] = value & EVENT_TYPE & !0xffff | CYCLES
            }
            PMXEVTYPER_EL0 | PMEVTYPER0_EL0 => pmu.types[counter] = value & EVENT_TYPE,
            PMSWINC_EL0 => {
                for counter in (0..visible).filter(|counter| bits >> counter & 1 != 0) {
                    if self.event_of(counter, level) == Some(INCREMENTS) {
                        let count = (self.isa.pmu.counts[counter] + 1) & limit(counter);
                        self.isa.pmu.counts[counter] = count;
                        self.isa.system[PMOVSSET_EL0] |= u64::from(count == 0) << counter;
                    }
                }
            }
            register => {
                if register == PMCR_EL0 && value & PMCR_P != 0 {
                    pmu.counts[..visible].fill(0);
                }
                if register == PMCR_EL0 && value & PMCR_C != 0 {
                    pmu.counts[CYCLE_COUNTER] = 0;
                }
                self.keep(register, value);
            }
        }
    }
}
