//! The generic timers.

use super::registers::Named;
use super::{Refusal, Reg, hcr};
use crate::aarch64::{Level, Pe};

/// The counter's, as on QEMU's board.
pub(super) const FREQUENCY: u64 = 62_500_000;
const ENABLE: u64 = 1;
const MASKED: u64 = 2;
const DUE: u64 = 4;
/// The bit of `CNTKCTL_EL1` for the physical counter, and that for its timer.
const PHYSICAL_COUNTER: u64 = 1;
const PHYSICAL_TIMER: u64 = 1 << 9;

struct Timer {
    left: Reg,
    control: Reg,
    deadline: Reg,
}

/// In the order of [`PrivateLines`].
const TIMERS: [Timer; 4] = [
    Timer { left: Reg::CNTP_TVAL_EL0, control: Reg::CNTP_CTL_EL0, deadline: Reg::CNTP_CVAL_EL0 },
    Timer { left: Reg::CNTV_TVAL_EL0, control: Reg::CNTV_CTL_EL0, deadline: Reg::CNTV_CVAL_EL0 },
    Timer { left: Reg::CNTHP_TVAL_EL2, control: Reg::CNTHP_CTL_EL2, deadline: Reg::CNTHP_CVAL_EL2 },
    Timer { left: Reg::CNTHV_TVAL_EL2, control: Reg::CNTHV_CTL_EL2, deadline: Reg::CNTHV_CVAL_EL2 },
];

/// The core's own interrupt lines: EL1's physical and virtual timers, the same two of EL2, and the PMU. Each has the
/// cycle from which it may be high, if there is one; for the PMU that is only the earliest.
pub type PrivateLines = [Option<u64>; 5];

impl Named {
    pub(super) fn is_timer(self) -> bool {
        (Reg::CNTPCT_EL0 as u8..=Reg::CNTHV_CVAL_EL2 as u8).contains(&(self.register as u8))
    }
}

impl Pe {
    fn count(&self) -> u64 {
        (u128::from(self.clock + self.slept) * u128::from(FREQUENCY) / u128::from(self.isa.options.frequency)) as u64
    }

    fn count_for(&self, timer: &Timer) -> u64 {
        let is_virtual = timer.control == Reg::CNTV_CTL_EL0;
        self.count().wrapping_sub(if is_virtual { self.isa.system[Reg::CNTVOFF_EL2] } else { 0 })
    }

    pub(super) fn pass_timer_gate(&self, bits: u64) -> Result<(), Refusal> {
        let control = if self.is_host() { Reg::CNTHCTL_EL2 } else { Reg::CNTKCTL_EL1 };
        let for_guests = match bits {
            PHYSICAL_COUNTER => 1,
            PHYSICAL_TIMER => 2,
            _ => 0,
        } << if self.has(Reg::HCR_EL2, hcr::E2H) { 10 } else { 0 };
        if self.level() == Level::El0 && !self.has(control, bits) {
            Err(Refusal::To(Level::El1))
        } else if self.level() < Level::El2
            && !self.is_host()
            && for_guests != 0
            && !self.has(Reg::CNTHCTL_EL2, for_guests)
        {
            Err(Refusal::To(Level::El2))
        } else {
            Ok(())
        }
    }

    pub(super) fn read_timer(&self, register: Reg) -> u64 {
        let system = &self.isa.system;
        let is_hosts = self.is_host() || self.level() == Level::El2 && self.has(Reg::HCR_EL2, hcr::E2H);
        match TIMERS.iter().find(|timer| register == timer.left || register == timer.control) {
            Some(timer) if register == timer.left => {
                system[timer.deadline].wrapping_sub(self.count_for(timer)) & 0xffff_ffff
            }
            Some(timer) if system[register] & ENABLE != 0 && self.count_for(timer) >= system[timer.deadline] => {
                system[register] | DUE
            }
            None if register == Reg::CNTVCT_EL0 && !is_hosts => self.count_for(&TIMERS[1]),
            None if matches!(register, Reg::CNTPCT_EL0 | Reg::CNTVCT_EL0) => self.count(),
            _ => system[register],
        }
    }

    pub(super) fn write_timer(&mut self, register: Reg, value: u64) {
        self.isa.has_news = true;
        match TIMERS.iter().find(|timer| register == timer.left) {
            Some(timer) => self.keep(timer.deadline, self.count_for(timer).wrapping_add_signed((value as i32).into())),
            None => self.keep(register, value),
        }
    }

    /// Whether [`Pe::private_lines`] may have changed, other than by the passing of time.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.isa.has_news || self.may_arm_pmu()
    }

    /// When its own interrupt lines are high.
    pub fn private_lines(&mut self) -> PrivateLines {
        let [physical, virtual_, hypervisor, virtual_hypervisor] = TIMERS.each_ref().map(|timer| {
            let ticks = u128::from(self.isa.system[timer.deadline].saturating_sub(self.count_for(timer)));
            let cycle = (u128::from(self.count()) + ticks) * u128::from(self.isa.options.frequency);
            u64::try_from(cycle.div_ceil(FREQUENCY.into()))
                .ok()
                .filter(|_| self.isa.system[timer.control] & (ENABLE | MASKED) == ENABLE)
        });
        let overflow = self.pmu_line();
        self.isa.has_news = false;
        [physical, virtual_, hypervisor, virtual_hypervisor, overflow]
    }
}
