//! SealPK's system calls and exceptions. `pkeys::Policy` decides, and this keeps the hardware in step with it.

use std::ops::Range;

use mmu::{Access, PAGE_SIZE};
use pkeys::{CAM_ENTRIES, Pkey, Pkr, PolicyError, Rights, SealPk};

use crate::errno::*;
use crate::memory::Area;
use crate::{Fault, Kernel};

const DISABLE_ACCESS: u64 = 1;
const DISABLE_WRITE: u64 = 2;
const DISABLE_READ: u64 = 8;

/// What each thread has of its own: the PKR's rows, and the two latches. Empty stands for zeros.
pub(crate) type ThreadKeys = Vec<u64>;

impl From<PolicyError> for Errno {
    fn from(error: PolicyError) -> Self {
        match error {
            PolicyError::NoKeyLeft => ENOSPC,
            PolicyError::Sealed => EPERM,
            _ => EINVAL,
        }
    }
}

fn rows() -> impl Iterator<Item = Pkey> {
    (0..Pkey::COUNT as u64).step_by(Pkey::COUNT / Pkr::ROWS).map(Pkey::from_bits)
}

fn load(unit: &mut SealPk, saved: &[u64]) {
    let word = |index: usize| saved.get(index).copied().unwrap_or(0);
    rows().for_each(|key| unit.write_row(key, word(key.row())));
    unit.set_seal_start(word(Pkr::ROWS));
    unit.set_seal_end(word(Pkr::ROWS + 1));
}

fn set_rights(unit: &mut SealPk, key: Pkey, rights: Rights) {
    unit.write_row(key, rights.in_row(unit.pkr().row(key), key));
}

pub(crate) fn named(number: u32) -> Result<Pkey> {
    number.try_into().ok().and_then(Pkey::new).ok_or(EINVAL)
}

impl Area {
    pub(crate) fn key(&self) -> Pkey {
        Pkey::from_bits(self.key.into())
    }
}

impl Kernel<'_> {
    /// The hardware, or the answer of a kernel whose core has none.
    pub(crate) fn unit(&mut self) -> Result<SealPk> {
        self.guest.keys().ok_or_else(|| {
            self.warn(
                "the program asked for protection keys, and got ENOSYS; they need Rocket, with sealpk.enabled".into(),
            );
            ENOSYS
        })
    }

    pub(crate) fn pkey_alloc(&mut self, flags: u64, disabled: u64) -> Result {
        let mut unit = self.unit()?;
        ensure(flags == 0 && disabled & !(DISABLE_ACCESS | DISABLE_WRITE | DISABLE_READ) == 0, EINVAL)?;
        let key = self.policy.allocate()?;
        let rights = match [DISABLE_READ, DISABLE_WRITE].map(|flag| disabled & (flag | DISABLE_ACCESS) != 0) {
            [false, false] => Rights::ReadWrite,
            [false, true] => Rights::ReadOnly,
            [true, false] => Rights::WriteOnly,
            [true, true] => Rights::NoAccess,
        };
        set_rights(&mut unit, key, rights);
        self.guest.set_keys(&unit);
        Ok(key.get().into())
    }

    pub(crate) fn pkey_free(&mut self, key: u32) -> Result {
        let (mut unit, key) = (self.unit()?, named(key)?);
        if self.policy.free(key)? {
            set_rights(&mut unit, key, Rights::ReadWrite);
            self.guest.set_keys(&unit);
        }
        self.end_seal(key);
        Ok(0)
    }

    pub(crate) fn pkey_seal(&mut self, key: u32, domain: u32, pages: u32) -> Result {
        self.unit()?;
        self.policy.seal(named(key)?, domain != 0, pages != 0)?;
        Ok(0)
    }

    pub(crate) fn pkey_perm_seal(&mut self, key: u32) -> Result {
        let (mut unit, key) = (self.unit()?, named(key)?);
        self.policy.seal_permissions(key, unit.seal_start()..=unit.seal_end())?;
        unit.seal(key);
        self.guest.set_keys(&unit);
        Ok(0)
    }

    /// Clears a key's bit in SealReg, if the policy has let the key go.
    fn end_seal(&mut self, key: Pkey) {
        if let Some(mut unit) = self.guest.keys().filter(|unit| unit.is_sealed(key) && self.policy.code(key).is_none())
        {
            let word = usize::from(key.get() / 64);
            unit.set_seal_word(word, unit.seal_word(word) & !(1 << (key.get() % 64)));
            unit.flush_cam();
            self.guest.set_keys(&unit);
        }
    }

    /// Call when these areas, which are by their starts, are no longer there.
    pub(crate) fn forget_keys(&mut self, areas: &[(u64, Area)]) {
        for (start, area) in areas.iter().filter(|(_, area)| area.key != 0) {
            self.policy.remove_pages(area.key(), (area.end - start) / PAGE_SIZE);
            self.end_seal(area.key());
        }
    }

    /// Fails if a sealed domain has a page in this range.
    pub(crate) fn check_unsealed(&self, range: Range<u64>) -> Result<()> {
        Ok(self.space.areas.within(range).iter().try_for_each(|(_, area)| self.policy.check_change(area.key()))?)
    }

    /// Whether the thread in hand has the right. The kernel's own accesses to its memory need that too.
    pub(crate) fn key_allows(&self, key: Pkey, access: Access) -> bool {
        let Some(mut unit) = (key.get() != 0 && access != Access::Fetch).then(|| self.guest.keys()).flatten() else {
            return true;
        };
        if self.thread != self.current {
            load(&mut unit, &self.threads[self.thread].keys);
        }
        (!access.reads() || unit.pkr().can_read(key)) && (!access.writes() || unit.pkr().can_write(key))
    }

    /// Those of the thread that has the core.
    pub(crate) fn running_keys(&self) -> ThreadKeys {
        let words =
            |unit: SealPk| rows().map(|key| unit.pkr().row(key)).chain([unit.seal_start(), unit.seal_end()]).collect();
        self.guest
            .keys()
            .map(words)
            .filter(|words: &ThreadKeys| words.iter().any(|&word| word != 0))
            .unwrap_or_default()
    }

    pub(crate) fn switch_keys(&mut self, old: usize, new: usize) {
        self.threads[old].keys = self.running_keys();
        if self.threads[old].keys != self.threads[new].keys
            && let Some(mut unit) = self.guest.keys()
        {
            load(&mut unit, &self.threads[new].keys);
            self.guest.set_keys(&unit);
        }
    }

    fn refill(&self, unit: &mut SealPk, key: Pkey) {
        let (latches, Some(code)) = ((unit.seal_start(), unit.seal_end()), self.policy.code(key)) else { return };
        unit.set_seal_start(*code.start());
        unit.set_seal_end(*code.end());
        unit.refill_cam(key);
        unit.set_seal_start(latches.0);
        unit.set_seal_end(latches.1);
    }

    /// The PK-CAM lacks the range of a key that `WRPKR` would change.
    pub(crate) fn cam_miss(&mut self, key: Pkey) {
        let (Ok(mut unit), pc) = (self.unit(), self.me().registers.pc) else { return };
        self.work.refills += 1;
        self.refill(&mut unit, key);
        let neighbours = (0..32).map(|column| Pkey::from_bits(32 * key.row() as u64 + column));
        let sealed: Vec<_> = neighbours.filter_map(|key| Some((key, self.policy.code(key)?.clone()))).collect();
        // The PK-CAM may never hold all that this write needs, so the kernel makes it.
        if sealed.len() > CAM_ENTRIES {
            let Ok(word) = self.instruction(pc) else { return self.force(Fault::sealed(pc, key)) };
            let [named, row] = [15, 20].map(|shift| self.me().registers.x[(word >> shift) as usize % 32]);
            let is_checked =
                |key: Pkey| key == Pkey::from_bits(named) || (row ^ unit.pkr().row(key)) >> (2 * key.column()) & 3 != 0;
            if let Some((key, _)) = sealed.iter().find(|(key, code)| is_checked(*key) && !code.contains(&pc)) {
                return self.force(Fault::sealed(pc, *key));
            }
            unit.write_row(key, row);
            self.me().registers.pc += 4;
        }
        self.guest.set_keys(&unit);
    }
}
