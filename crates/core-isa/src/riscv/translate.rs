//! From virtual to physical addresses: walks, fetches, fences, and the host's view of guest memory.

use mmu::{Access, Fault, Fence, PAGE_SIZE, Permit, Privilege, Pte, Touch, Walk, sv39};

use super::{Exception, Hart, Trap};
use crate::Verdict;
use crate::filter::Context;

impl Hart {
    pub(crate) fn walk_tables(&self, root: u64, address: u64) -> Walk {
        self.walk_earlier_tables(root, address, |_, entry| entry)
    }

    /// The same, with the entries that `earlier` gives in place of memory's.
    pub(crate) fn walk_earlier_tables(&self, root: u64, address: u64, earlier: impl Fn(u64, u64) -> u64) -> Walk {
        let pmp = &self.isa.csrs.pmp;
        let readable = |at| pmp.allows(at, 8, Access::Load, Privilege::Supervisor);
        let mut walk = sv39::walk(root, address, |at| {
            self.ram.read(at, 8).filter(|_| readable(at)).map(|entry| earlier(at, entry))
        });
        let page = &mut walk.page;
        if page.tag() != 0 && !self.mechanisms.iter().any(|it| it.checks_accesses || it.checks_fetches) {
            page.pte.0 &= !Pte::V;
        }
        let start = page.pte.address() & !(page.size() - 1);
        page.mixed = page.level > 0 && start < self.isa.external_bus || !pmp.is_uniform(start, page.size());
        walk
    }

    /// Call after a change of mode, of `mstatus` or of `satp`.
    pub(crate) fn switch_context(&mut self) {
        self.isa.translated = (self.isa.accesses, self.translated_accesses());
        let permit = self.isa.csrs.data_permit();
        self.isa.csrs.translates_data = self.isa.csrs.root(permit.privilege).is_some();
        self.data_context =
            Context::new(permit.privilege as u8 | u8::from(permit.sum) << 2 | u8::from(permit.mxr) << 3);
        self.fetch_context = Context::new(self.privilege() as u8);
    }

    /// How many data accesses have retired with translation on.
    pub fn translated_accesses(&self) -> u64 {
        let (then, count) = self.isa.translated;
        count + if self.isa.csrs.translates_data { self.isa.accesses - then } else { 0 }
    }

    /// Does `sfence.vma`.
    pub fn fence_translations(&mut self, fence: Fence) {
        self.isa.dtlb.fence(fence);
        self.outcomes.fence = fence;
        self.clear_filters();
    }

    /// The physical address of `pc`, if its page was fetched from lately and needs no check.
    #[inline(always)]
    pub(crate) fn recent_fetch(&self, pc: u64) -> Option<u64> {
        self.fetches.get(pc, 1, self.fetch_context).map(|entry| pc.wrapping_add(entry.offset))
    }

    /// The physical address of the instruction at `pc`, and whether the rest of its page needs no further check.
    pub(crate) fn translate_fetch(&mut self, pc: u64) -> Result<(u64, bool), Trap> {
        if self.isa.csrs.trigger.fires(pc, Access::Fetch, self.privilege()) {
            return Err(Trap::new(Exception::BREAKPOINT, pc));
        }
        self.translate_fetch_half(pc)
    }

    /// The same for two bytes of an instruction.
    pub(crate) fn translate_fetch_half(&mut self, pc: u64) -> Result<(u64, bool), Trap> {
        if let Some(address) = self.recent_fetch(pc) {
            return Ok((address, true));
        }
        let privilege = self.privilege();
        let refused = |fault| Trap::new(Exception::of(fault, Access::Fetch), pc);
        let mut verdict = Verdict::Allow;
        let address = match self.isa.csrs.root(privilege) {
            None => pc,
            Some(_) if !sv39::is_canonical(pc) => return Err(refused(Fault::Page)),
            Some(root) => {
                let page = self.walk_tables(root, pc).page;
                let address = page.translate(pc, Access::Fetch, Permit::new(privilege)).map_err(refused)?;
                // An instruction's second half is asked about only in another page.
                if pc == self.pc || pc.is_multiple_of(PAGE_SIZE) {
                    verdict = self.ask_mechanisms(pc, Access::Fetch, page.pte.0, page.tag());
                } else if self.checks_fetches() {
                    verdict = Verdict::AllowOnce;
                }
                Some(address).filter(|_| verdict != Verdict::Refuse).ok_or(refused(Fault::Page))?
            }
        };
        if self.ram.get(address, 2).is_none() || !self.isa.csrs.pmp.allows(address, 2, Access::Fetch, privilege) {
            return Err(refused(Fault::Access));
        }
        let whole_page = verdict == Verdict::Allow
            && self.isa.csrs.pmp.is_uniform(address & !(PAGE_SIZE - 1), PAGE_SIZE)
            && !self.isa.csrs.trigger.is_armed();
        if whole_page {
            self.fetches.fill(pc, address, self.fetch_context, Touch::NONE, false);
        }
        Ok((address, whole_page))
    }

    /// Where the page tables put an address in the current mode, whatever its permissions. Changes nothing.
    pub(crate) fn physical_address(&self, address: u64) -> Option<u64> {
        let Some(root) = self.isa.csrs.root(self.privilege()) else { return Some(address) };
        let mut page = self.walk_tables(root, address).page;
        let is_leaf = page.pte.0 & (Pte::R | Pte::X) != 0;
        page.pte.0 = page.pte.0 & !Pte::U | Pte::R | Pte::A;
        page.translate(address, Access::Load, Permit::new(Privilege::Supervisor))
            .ok()
            .filter(|_| is_leaf && sv39::is_canonical(address))
    }
}
