//! The platform-level interrupt controller, with level-triggered sources and the two contexts of one hart.

use saved::Exchange;

/// Source 0 means "none", so sources 1 to 95 exist.
const SOURCES: usize = 96;
const VALID: u128 = (1 << SOURCES) - 2;
const PRIORITY_MASK: u32 = 7;

pub(crate) const MACHINE: usize = 0;
pub(crate) const SUPERVISOR: usize = 1;

/// Each `u128` has one bit for each source.
#[derive(Clone, Debug)]
pub(crate) struct Plic {
    priority: [u32; SOURCES],
    raised: u128,
    /// Claimed and not yet completed. Such a source is not pending, whatever its level.
    claimed: u128,
    enabled: [u128; 2],
    threshold: [u32; 2],
}

enum Register {
    Priority { source: usize },
    Pending { first_source: usize },
    Enable { context: usize, first_source: usize },
    Threshold { context: usize },
    Claim { context: usize },
    Reserved,
}

impl Register {
    fn at(offset: u64) -> Self {
        let offset = offset as usize;
        let first_source = offset % 0x80 * 8;
        match offset {
            0x4..0x180 => Self::Priority { source: offset / 4 },
            0x1000..0x100c => Self::Pending { first_source },
            0x2000..0x200c | 0x2080..0x208c => Self::Enable { context: offset / 0x80 % 2, first_source },
            0x20_0000 | 0x20_1000 => Self::Threshold { context: offset / 0x1000 % 2 },
            0x20_0004 | 0x20_1004 => Self::Claim { context: offset / 0x1000 % 2 },
            _ => Self::Reserved,
        }
    }
}

impl Default for Plic {
    fn default() -> Self {
        Self { priority: [0; SOURCES], raised: 0, claimed: 0, enabled: [0; 2], threshold: [0; 2] }
    }
}

impl Plic {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.list("plic.priority", &mut self.priority);
        x.field("plic.raised", &mut self.raised);
        x.field("plic.claimed", &mut self.claimed);
        x.field("plic.enable", &mut self.enabled);
        x.field("plic.threshold", &mut self.threshold);
    }

    pub fn set_level(&mut self, source: usize, level: bool) {
        self.raised = (self.raised & !(1 << source)) | u128::from(level) << source;
    }

    /// Whether `source` would interrupt `context` if it were raised.
    pub fn passes(&self, source: usize, context: usize) -> bool {
        (self.enabled[context] & !self.claimed) >> source & 1 == 1 && self.priority[source] > self.threshold[context]
    }

    /// The source that a claim would return: the highest priority, and among equals the lowest number.
    pub fn best(&self, context: usize) -> Option<usize> {
        let candidates = 1..(u128::BITS - self.raised.leading_zeros()) as usize;
        let pending = candidates.filter(|&source| self.raised >> source & 1 == 1 && self.passes(source, context));
        pending.min_by_key(|&source| std::cmp::Reverse(self.priority[source]))
    }

    pub fn read(&mut self, offset: u64) -> u32 {
        match Register::at(offset) {
            Register::Priority { source } => self.priority[source],
            Register::Pending { first_source } => ((self.raised & !self.claimed) >> first_source) as u32,
            Register::Enable { context, first_source } => (self.enabled[context] >> first_source) as u32,
            Register::Threshold { context } => self.threshold[context],
            Register::Claim { context } => {
                let source = self.best(context).unwrap_or(0);
                self.claimed |= 1 << source & VALID;
                source as u32
            }
            Register::Reserved => 0,
        }
    }

    pub fn write(&mut self, offset: u64, value: u32) {
        match Register::at(offset) {
            Register::Priority { source } => self.priority[source] = value & PRIORITY_MASK,
            Register::Enable { context, first_source } => {
                let others = self.enabled[context] & !(u128::from(u32::MAX) << first_source);
                self.enabled[context] = (others | u128::from(value) << first_source) & VALID;
            }
            Register::Threshold { context } => self.threshold[context] = value & PRIORITY_MASK,
            Register::Claim { .. } => self.claimed &= !1u128.checked_shl(value).unwrap_or(0),
            Register::Pending { .. } | Register::Reserved => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_go_by_priority_and_then_by_number() {
        let mut plic = Plic::default();
        for (source, priority) in [(3, 1), (40, 5), (95, 5), (7, 0)] {
            plic.write(4 * source, priority);
            plic.set_level(source as usize, true);
        }
        for word in 0..3 {
            plic.write(0x2080 + 4 * word, u32::MAX);
        }
        assert_eq!(plic.read(0x20_0004), 0, "the machine context has nothing enabled");
        assert_eq!([(); 4].map(|()| plic.read(0x20_1004)), [40, 95, 3, 0]);
    }
}
