//! Loads and stores: a filter in front, and one plain slow path behind it.

use mmu::{Access, Displaced, Fault, PAGE_SIZE, Page, Touch, Walk, sv39};
use timing::AccessKind;

use super::{Exception, Hart, Op, Rest, Trap};
use crate::thread::next;
use crate::{DeviceRequest, Stop, Verdict, Why};

/// A type that can be loaded.
pub(crate) trait Scalar {
    const SIZE: usize;

    /// From the low bytes to a whole register.
    fn extend(bits: u64) -> u64;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            const SIZE: usize = size_of::<$type>();

            #[inline(always)]
            fn extend(bits: u64) -> u64 {
                bits as $type as u64
            }
        }
    )*};
}

scalars!(i8, u8, i16, u16, i32, u32, u64);

#[inline(always)]
fn effective_address(hart: &Hart, op: &Op) -> u64 {
    hart.rs1(op).wrapping_add_signed(op.imm.into())
}

#[inline(always)]
pub(crate) fn load<T: Scalar>(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    let address = effective_address(hart, op);
    if let Some(&entry) = hart.loads.get(address, T::SIZE, hart.data_context)
        && let physical = address.wrapping_add(entry.offset)
        && let Some(bits) = hart.ram.read(physical, T::SIZE)
    {
        hart.isa.dtlb.touch(entry.remark);
        hart.outcomes.set(op.index, physical);
        hart.set_rd(op, T::extend(bits));
        return next(hart, rest);
    }
    load_slowly::<T>(hart, rest)
}

#[inline(never)]
fn load_slowly<T: Scalar>(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let bits = match hart.reach(op, effective_address(hart, op), T::SIZE, Access::Load, true) {
        Ok(Reached::Ram(address)) => hart.ram.read(address, T::SIZE).unwrap_or(0),
        Ok(Reached::Device(bits)) => bits,
        Err(stop) => return stop,
    };
    hart.set_rd(op, T::extend(bits));
    next(hart, rest)
}

#[inline(always)]
pub(crate) fn store<const SIZE: usize>(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    let address = effective_address(hart, op);
    if let Some(&entry) = hart.stores.get(address, SIZE, hart.data_context)
        && let physical = address.wrapping_add(entry.offset)
        && let Some(old) = hart.ram.replace_marked(physical, SIZE, hart.rs2(op))
    {
        hart.outcomes.set_overwritten(op.index, old);
        hart.isa.dtlb.touch(entry.remark);
        hart.outcomes.set(op.index, physical);
        return next(hart, rest);
    }
    store_slowly::<SIZE>(hart, rest)
}

#[inline(never)]
fn store_slowly<const SIZE: usize>(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let address = effective_address(hart, op);
    let reached = match hart.guarded_stores.get(address, SIZE, hart.data_context) {
        Some(&entry) => Ok(Reached::Ram(hart.pass_filter(op, address, entry))),
        None => hart.reach(op, address, SIZE, Access::Store, true),
    };
    match reached {
        Ok(Reached::Ram(address)) => hart.finish_store(op, rest, address, SIZE, hart.rs2(op)),
        Ok(Reached::Device(_)) => next(hart, rest),
        Err(stop) => stop,
    }
}

enum Reached {
    Ram(u64),
    /// What the device answered.
    Device(u64),
}

/// What the data TLB has for an address, or would have after a walk.
#[derive(Clone, Copy)]
pub(super) struct Translation {
    pub page: Page,
    pub touch: Touch,
    pub walk: Option<Walk>,
}

impl Hart {
    #[inline]
    fn pass_filter(&mut self, op: &Op, address: u64, entry: crate::filter::Entry<Touch>) -> u64 {
        let physical = address.wrapping_add(entry.offset);
        self.isa.dtlb.touch(entry.remark);
        self.outcomes.set(op.index, physical);
        physical
    }

    /// The physical address of an atomic access.
    pub(crate) fn reach_ram(&mut self, op: &Op, address: u64, size: usize, access: Access) -> Result<u64, Stop> {
        if let Some(&entry) = self.loads.get(address, size, self.data_context)
            && (!access.writes() || self.stores.get(address, size, self.data_context).is_some())
        {
            return Ok(self.pass_filter(op, address, entry));
        }
        self.reach(op, address, size, access, false).map(|(Reached::Ram(address) | Reached::Device(address))| address)
    }

    /// The slow path: translates, checks and records an access, and fills the filters.
    fn reach(&mut self, op: &Op, address: u64, size: usize, access: Access, devices: bool) -> Result<Reached, Stop> {
        let permit = self.isa.csrs.data_permit();
        if self.isa.csrs.trigger.fires(address, access, self.privilege()) {
            return Err(self.raise(op, Trap::new(Exception::BREAKPOINT, address)));
        }
        let root = self.isa.csrs.root(permit.privilege);
        let mut translation = root.filter(|_| sv39::is_canonical(address)).map(|root| {
            let (page, touch) = self.isa.dtlb.peek(address);
            let walk = page.is_none().then(|| self.walk_tables(root, address));
            Translation { page: page.or(walk.map(|walk| walk.page)).unwrap_or_default(), touch, walk }
        });
        let mut verdict = Verdict::Allow;
        let physical = match translation {
            None if root.is_some() => Err(Fault::Page),
            None => Ok(address),
            Some(Translation { page, .. }) => page.translate(address, access, permit).and_then(|physical| {
                verdict = self.ask_mechanisms(address, access, page.pte.0, page.tag());
                if verdict == Verdict::Refuse { Err(Fault::Page) } else { Ok(physical) }
            }),
        };

        if physical.is_ok() {
            self.await_mechanisms(op, (address, access))?;
        }

        // Rocket's order: a page fault, then an access fault, then misalignment.
        let aligned = address.is_multiple_of(size as u64);
        let refused = Exception::of(Fault::Access, access);
        let result = match physical {
            Err(fault) => Err(Exception::of(fault, access)),
            Ok(physical)
                if !self.isa.csrs.pmp.allows(physical & !(size as u64 - 1), size as u64, access, permit.privilege) =>
            {
                Err(refused)
            }
            Ok(physical) if self.ram.range().contains(&physical) => {
                if aligned {
                    Ok(Reached::Ram(physical))
                } else {
                    Err(Exception::misaligned(access))
                }
            }
            Ok(physical) if aligned && devices => match self.device_reply.take() {
                Some(reply) => reply.map(Reached::Device).ok_or(refused),
                // Nothing has changed yet, so the instruction can simply run again.
                None => {
                    self.device_request =
                        DeviceRequest { address: physical, size, value: access.writes().then(|| self.rs2(op)) };
                    return Err(self.stop_before(op, Why::Device));
                }
            },
            Ok(_) => Err(refused),
        };

        if let Some(translation) = &mut translation {
            self.use_tlb(address, translation);
        }
        let physical = physical.unwrap_or(address);
        let kind = match result {
            Ok(Reached::Ram(_)) => AccessKind::Memory,
            Ok(_) if physical < self.isa.external_bus => AccessKind::CoreDevice,
            Ok(_) => AccessKind::ExternalDevice,
            Err(_) => AccessKind::Fault,
        };
        self.outcomes.set_access(op.index, physical, kind, translation.and_then(|translation| translation.walk));
        if kind == AccessKind::Memory && verdict == Verdict::Allow {
            self.fill_filters(address, physical, access, translation);
        }
        result.map_err(|exception| {
            self.raised = Trap::new(exception, address);
            self.stop_before(op, Why::AccessTrap)
        })
    }

    pub(super) fn use_tlb(&mut self, address: u64, translation: &mut Translation) {
        if translation.walk.is_some() {
            match self.isa.dtlb.refill(self.isa.dtlb.victims(address), address, translation.page) {
                Displaced::Nothing => {}
                Displaced::Pages(first, count) => {
                    for page in (0..count as u64).map(|page| first + page * PAGE_SIZE) {
                        self.data_filters().into_iter().for_each(|filter| filter.clear_page(page));
                    }
                }
                _ => self.clear_data_filters(),
            }
            translation.touch = self.isa.dtlb.peek(address).1;
        }
        self.isa.dtlb.touch(translation.touch);
    }

    fn fill_filters(&mut self, address: u64, physical: u64, access: Access, translation: Option<Translation>) {
        let uniform = self.isa.csrs.pmp.is_uniform(physical & !(PAGE_SIZE - 1), PAGE_SIZE);
        if !self.shortcuts.filters || !uniform || self.isa.csrs.trigger.is_armed() {
            return;
        }
        let (touch, tagged) = translation.map_or((Touch::NONE, false), |found| (found.touch, found.page.tag() != 0));
        if access.reads() {
            self.loads.fill(address, physical, self.data_context, touch, tagged);
        }
        if access.writes() {
            let context = self.data_context;
            self.store_filter(physical).fill(address, physical, context, touch, tagged);
        }
    }

    /// Writes RAM at an address that has been checked, and ends the block if those bytes are watched.
    #[inline]
    pub(crate) fn finish_store(&mut self, op: &Op, rest: Rest, address: u64, size: usize, value: u64) -> Stop {
        let old = self.ram.replace(address, size, value);
        self.outcomes.set_overwritten(op.index, old.unwrap_or(0));
        let changed = self.ram.read(address, size) != old;
        self.volatile |= changed;
        if changed && self.ram.is_watched(address, size) {
            self.watched_stores.push((address, size));
            return self.stop_after(op, Why::Watched);
        }
        next(self, rest)
    }
}
