//! Data accesses: a filter in front, and one plain slow path behind it.

use mmu::arm::{Fault, Memory, Reason};
use mmu::{Access, PAGE_SIZE};
use timing::a55::Marks;

use super::exception::class;
use super::system::sctlr;
use super::{Level, Op, Pe, Rest, Trap, instructions};
use crate::filter::{Context, Entry};
use crate::thread::next;
use crate::{DeviceRequest, Stop, Verdict, Why};

/// `WnR` and `CM` in a syndrome.
const WRITES: u32 = 1 << 6;
const MAINTAINS: u32 = 1 << 8;

/// What a filter keeps about a page.
#[derive(Clone, Copy, Default)]
pub struct Remark {
    marks: Marks,
    /// All ones if accesses must be aligned, else zero.
    strictness: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    /// `ldtr` or `sttr`.
    Unprivileged,
    /// It must be aligned, whatever `SCTLR_ELx.A` says.
    Atomic,
    /// `dc zva`, which Device memory refuses.
    Zeroing,
    /// A cache operation, to which PAN does not apply.
    Maintenance,
}

/// A data access of up to 64 bytes.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub address: u64,
    pub size: usize,
    /// The size of its elements, to which it is aligned or not.
    pub unit: usize,
    pub style: Style,
}

/// The physical address and the size of its part in each page. The second may be empty.
pub(super) type Pieces = [(u64, usize); 2];

impl Pe {
    /// The low bits of an instruction's base, if that is the stack pointer.
    #[inline(always)]
    fn stack_misalignment(&self, op: &Op) -> u64 {
        self.x(op.rn) & u64::from(op.mask)
    }

    /// What is wrong with the alignment of an access to a page.
    #[inline(always)]
    fn doubt(&self, op: &Op, transfer: Transfer) -> impl Fn(&Remark) -> u64 + use<> {
        let (stack, own) = (self.stack_misalignment(op), transfer.address & (transfer.unit as u64 - 1));
        move |remark| stack | own & remark.strictness
    }

    #[inline(always)]
    fn context_for(&self, style: Style) -> Context {
        if style == Style::Unprivileged { self.isa.unprivileged_context } else { self.data_context }
    }

    #[inline(always)]
    fn pass_filter(&mut self, op: &Op, address: u64, entry: Entry<Remark>) -> u64 {
        let physical = address.wrapping_add(entry.offset);
        self.outcomes.set_marked(op.index, address, physical, entry.remark.marks);
        physical
    }

    /// The bytes that a load reads, if the filter allows it.
    #[inline(always)]
    pub(super) fn loadable(
        &mut self,
        op: &Op,
        transfer @ Transfer { address, size, style, .. }: Transfer,
    ) -> Option<&[u8]> {
        let &entry = self.loads.get_all(address, size, self.context_for(style), self.doubt(op, transfer))?;
        let physical = self.pass_filter(op, address, entry);
        self.ram.get(physical, size)
    }

    /// The same for a store.
    #[inline(always)]
    pub(super) fn storable(
        &mut self,
        op: &Op,
        transfer @ Transfer { address, size, style, .. }: Transfer,
    ) -> Option<&mut [u8]> {
        let &entry = self.stores.get_all(address, size, self.context_for(style), self.doubt(op, transfer))?;
        let physical = self.pass_filter(op, address, entry);
        self.ram.get_marked(physical, size)
    }

    /// Does any load. The instruction must end with [`Pe::go_on`].
    #[inline(always)]
    pub(super) fn load(&mut self, op: &Op, transfer: Transfer, bytes: &mut [u8]) -> Result<(), Stop> {
        let pieces = self.locate(op, transfer, Access::Load)?;
        match self.ram.get(pieces[0].0, transfer.size).filter(|_| pieces[1].1 == 0) {
            Some(found) => bytes.copy_from_slice(found),
            None => self.read_pieces(op, transfer, pieces, bytes)?,
        }
        Ok(())
    }

    /// The same for a store.
    #[inline(always)]
    pub(super) fn store(&mut self, op: &Op, transfer: Transfer, bytes: &[u8]) -> Result<(), Stop> {
        let pieces = self.locate(op, transfer, Access::Store)?;
        self.write_pieces(op, transfer, pieces, bytes)
    }

    /// Goes on behind an access, unless that has changed code or has taken long.
    #[inline(always)]
    pub(super) fn go_on(&mut self, op: &Op, rest: Rest) -> Stop {
        if !self.isa.is_eventful {
            return next(self, rest);
        }
        self.isa.is_eventful = false;
        self.stop_after(op, if self.watched_stores.is_empty() { Why::System } else { Why::Watched })
    }

    /// The slow path: translates, checks and records an access, and fills the filters.
    #[inline(never)]
    pub(super) fn locate(&mut self, op: &Op, transfer: Transfer, access: Access) -> Result<Pieces, Stop> {
        let Transfer { address, size, unit, style } = transfer;
        self.isa.marks -= Marks::DEVICE | Marks::SPLIT;
        let checks_stack = if self.level() == Level::El0 { sctlr::SA0 } else { sctlr::SA };
        if self.stack_misalignment(op) != 0 && self.isa.regime.sctlr & checks_stack != 0 {
            return Err(self.raise(op, Trap::new(class::SP_ALIGNMENT, 0)));
        }
        let is_misaligned = address & (unit as u64 - 1) != 0;
        if is_misaligned && (style == Style::Atomic || self.isa.regime.sctlr & sctlr::A != 0) {
            return Err(self.refuse(op, transfer, access, address, Fault::new(Reason::Alignment, 0)));
        }
        let (first, is_odd) =
            (size.min((PAGE_SIZE - address % PAGE_SIZE) as usize), is_misaligned || style == Style::Zeroing);
        let (physical, marks) = self.locate_page(op, transfer, access, address, is_odd)?;
        let mut second = 0;
        if first < size {
            second = self.locate_page(op, transfer, access, address.wrapping_add(first as u64), is_odd)?.0;
            self.outcomes.translations.second_pages[usize::from(op.index)] = second;
            self.isa.marks |= Marks::SPLIT;
        }
        self.isa.marks |= marks;
        self.outcomes.set_marked(op.index, address, physical, self.isa.marks);
        if !self.isa.marks.contains(Marks::DEVICE) {
            self.isa.marks = Marks::empty();
        }
        Ok([(physical, first), (second, size - first)])
    }

    #[inline(always)]
    fn locate_page(
        &mut self,
        op: &Op,
        transfer: Transfer,
        access: Access,
        address: u64,
        is_odd: bool,
    ) -> Result<(u64, Marks), Stop> {
        let (context, is_filtered) = (self.context_for(transfer.style), transfer.style != Style::Maintenance);
        let known = match access {
            _ if !is_filtered => None,
            Access::Load => self.loads.get(address, 1, context),
            Access::Modify if self.loads.get(address, 1, context).is_none() => None,
            _ => self.stores.get(address, 1, context).or(self.guarded_stores.get(address, 1, context)),
        };
        if let Some(entry) = known.filter(|entry| entry.remark.strictness == 0 || !is_odd) {
            return Ok((address.wrapping_add(entry.offset), entry.remark.marks));
        }
        let mut request = self.request(access, transfer.style == Style::Unprivileged);
        (request.misaligned, request.pan) = (is_odd, request.pan && is_filtered);
        let translation = match self.translate_data(address, request) {
            Ok(translation) => translation,
            Err(fault) => return Err(self.refuse(op, transfer, access, address, fault)),
        };
        let (physical, tag) = (translation.physical, super::translate::tag(translation.descriptor));
        let verdict = match self.isa.regime.has_stage_1() {
            true => self.ask_mechanisms(address, access, translation.descriptor, tag),
            false => Verdict::Allow,
        };
        if verdict == Verdict::Refuse {
            return Err(self.refuse(op, transfer, access, address, Fault::new(Reason::Permission, 3)));
        }
        self.await_mechanisms(op, (address, access))?;
        if !self.ram.range().contains(&physical) {
            return Ok((physical, if is_filtered { Marks::DEVICE } else { Marks::VOID }));
        }
        let is_cached = translation.memory == Memory::Cached || self.isa.options.caches_all;
        let marks = if is_cached { Marks::empty() } else { Marks::UNCACHED };
        if is_filtered && self.shortcuts.filters && verdict == Verdict::Allow {
            let is_strict = translation.memory == Memory::Device || self.isa.regime.sctlr & sctlr::A != 0;
            let remark = Remark { marks, strictness: if is_strict { u64::MAX } else { 0 } };
            if access.reads() {
                self.loads.fill(address, physical, context, remark, tag != 0);
            }
            if access.writes() {
                self.store_filter(physical).fill(address, physical, context, remark, tag != 0);
            }
        }
        Ok((physical, marks))
    }

    /// Records an access that has no effect on memory.
    pub(super) fn record_void(&mut self, op: &Op) {
        self.outcomes.set_marked(op.index, 0, 0, std::mem::take(&mut self.isa.marks) | Marks::VOID);
    }

    /// Asks for a line, whatever lies at the address.
    pub(super) fn prefetch(&mut self, op: &Op, address: u64) {
        match self.translate_data(address, self.request(Access::Load, false)) {
            Ok(found)
                if self.ram.range().contains(&found.physical)
                    && (found.memory == Memory::Cached || self.isa.options.caches_all) =>
            {
                self.outcomes.set_marked(op.index, address, found.physical, std::mem::take(&mut self.isa.marks));
            }
            _ => self.record_void(op),
        }
    }

    #[cold]
    pub(super) fn refuse(&mut self, op: &Op, transfer: Transfer, access: Access, address: u64, fault: Fault) -> Stop {
        let writes = match access {
            // An atomic access counts as a read if that would fault too.
            Access::Modify if fault.reason == Reason::Permission => {
                let request = self.request(Access::Load, false);
                mmu::arm::walk(&self.isa.regime, address, request, &mut |at| self.ram.read(at, 8)).is_ok()
            }
            Access::Modify => false,
            _ => access.writes(),
        };
        let details = match transfer.style {
            Style::Maintenance => MAINTAINS | WRITES,
            _ if fault.intermediate.is_none() || fault.on_walk => u32::from(writes) * WRITES,
            _ => (u32::from(writes) * WRITES) | instructions::syndrome(op.word),
        };
        self.abort_access(op, self.abort(class::DATA_ABORT, address, fault, details))
    }

    pub(super) fn abort_access(&mut self, op: &Op, trap: Trap) -> Stop {
        self.record_void(op);
        self.isa.device_parts.clear();
        (self.raised, self.isa.is_eventful) = (trap, false);
        self.stop_before(op, Why::AccessTrap)
    }

    #[inline(never)]
    pub(super) fn read_pieces(
        &mut self,
        op: &Op,
        transfer: Transfer,
        pieces: Pieces,
        bytes: &mut [u8],
    ) -> Result<(), Stop> {
        if self.isa.marks.contains(Marks::DEVICE) {
            return self.use_device(op, transfer, pieces, Access::Load, bytes);
        }
        let (first, second) = bytes.split_at_mut(pieces[0].1);
        for ((address, size), part) in pieces.into_iter().zip([first, second]) {
            part.copy_from_slice(self.ram.get(address, size).unwrap_or_default());
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn write_pieces(
        &mut self,
        op: &Op,
        transfer: Transfer,
        pieces: Pieces,
        bytes: &[u8],
    ) -> Result<(), Stop> {
        if self.isa.marks.contains(Marks::DEVICE) {
            return self.use_device(op, transfer, pieces, Access::Store, &mut bytes.to_vec());
        }
        let (first, second) = bytes.split_at(pieces[0].1);
        for ((address, size), part) in pieces.into_iter().zip([first, second]) {
            if let Some(target) = self.ram.get_mut(address, size).filter(|target| *target != part) {
                target.copy_from_slice(part);
                self.volatile = true;
                if self.ram.page_is_watched(address) && self.ram.is_watched(address, size) {
                    self.watched_stores.push((address, size));
                    self.isa.is_eventful = true;
                }
            }
        }
        Ok(())
    }

    /// A device takes one element at a time. The block stops for each, and the instruction runs again.
    #[cold]
    fn use_device(
        &mut self,
        op: &Op,
        transfer: Transfer,
        pieces: Pieces,
        access: Access,
        bytes: &mut [u8],
    ) -> Result<(), Stop> {
        let size = transfer.unit.min(8);
        match self.device_reply.take() {
            Some(Some(value)) => self.isa.device_parts.push(value),
            None if pieces[1].1 == 0 => {}
            _ => return Err(self.refuse(op, transfer, access, transfer.address, Fault::new(Reason::External, 0))),
        }
        let done = self.isa.device_parts.len() * size;
        if let Some(part) = bytes.get(done..done + size) {
            let value = access.writes().then(|| little_endian(part) as u64);
            self.device_request = DeviceRequest { address: pieces[0].0 + done as u64, size, value };
            self.isa.is_eventful = false;
            return Err(self.stop_before(op, Why::Device));
        }
        for (part, value) in bytes.chunks_mut(size).zip(self.isa.device_parts.drain(..)) {
            part.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        self.isa.marks = Marks::empty();
        Ok(())
    }
}

/// The value of up to 16 bytes.
#[inline(always)]
pub(super) fn little_endian(bytes: &[u8]) -> u128 {
    let mut value = [0; 16];
    value[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(value)
}
