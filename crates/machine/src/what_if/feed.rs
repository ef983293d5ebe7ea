//! Turns what the guest has run into batches of the copy.

use core_isa::Isa;
use core_isa::what_if::{Encoding, Listing, Place, Space};
use process::{Stale, Work};
use timing::{Batch, End};

use super::WhatIf;
use crate::clock;
use crate::free_run::Ran;
use crate::platform::{Core, Platform};
use crate::system::System;

/// On AArch64, a copy's physical addresses are this far above its virtual ones, and so beyond RAM.
const FETCH_OFFSET: u64 = 1 << 40;

/// A batch of a copy, but for its encodings.
pub(super) struct Copied {
    pub address: u64,
    pub retired: usize,
    pub end: End,
    pub next_pc: u64,
}

impl<P: Platform> System<P> {
    fn copies(&mut self) -> &mut Space {
        self.cpu.copies.as_mut().expect("it is there while a protection is priced")
    }

    pub(super) fn listing(&self, index: usize) -> &Listing {
        self.cpu.copies.as_ref().expect("it is there while a protection is priced").listing(index)
    }

    /// Looks in each listing that may have an address, and if need be in a new one.
    fn search<T>(
        &mut self,
        address: u64,
        is_user: bool,
        mut look: impl FnMut(&Listing) -> Option<T>,
    ) -> Option<(usize, T)> {
        for is_last in [false, true] {
            let mut candidates = self.copies().candidates(address).enumerate();
            if let Some((rank, index, found)) =
                candidates.find_map(|(rank, (index, it))| Some((rank, index, look(it)?)))
            {
                drop(candidates);
                if rank > 0 {
                    self.copies().prefer(address, index);
                }
                return Some((index, found));
            }
            drop(candidates);
            if !is_last {
                self.cpu.copy_code(address, is_user);
            }
        }
        None
    }

    /// The address in a copy that stands for the pc, if its code is priced.
    fn copy_of_pc(&mut self, what_if: &WhatIf<P>) -> Option<u64> {
        let pc = self.cpu.pc;
        let is_user = what_if.prices(P::level(&self.cpu), pc)?;
        self.search(pc, is_user, |listing| listing.place_of(pc)).map(|found| found.1)
    }

    /// Sends the core to an address in place of its next instruction.
    pub(super) fn send_core(&mut self, next_pc: u64) {
        let batch =
            Batch { serial: u32::MAX, bits: &[], retired: 0, end: End::Trap, next_pc, outcomes: &self.cpu.outcomes };
        self.clock.tell(|core| {
            core.start(&self.cpu);
            core.advance(&batch, &self.cpu);
        });
    }

    /// Follows the processor to a pc that no instruction led to.
    pub(crate) fn divert_core(&mut self) {
        let Some(mut what_if) = self.what_if.take_if(|_| self.clock.core().is_some()) else {
            return self.clock.tell(|core| core.divert(&self.cpu));
        };
        what_if.state.at = self.copy_of_pc(&what_if);
        self.send_core(what_if.state.at.unwrap_or(self.cpu.pc));
        self.what_if = Some(what_if);
    }

    /// Accounts for a block.
    #[inline]
    pub(crate) fn account(&mut self, ran: Ran) {
        match self.what_if.take_if(|_| self.clock.core().is_some()) {
            Some(mut what_if) => {
                self.account_for_copy(&mut what_if, ran);
                self.what_if = Some(what_if);
            }
            None => self.clock.account(&self.cpu, &self.blocks, ran.block, ran.pc, ran.stop),
        }
    }

    pub(super) fn time_copy(&mut self, bits: &[u32], Copied { address, retired, end, next_pc }: Copied) {
        let kept = std::mem::replace(&mut self.cpu.outcomes.translations.fetch_offset, FETCH_OFFSET);
        // The guest's blocks have low serial numbers, and the copies' addresses are high.
        let batch =
            Batch { serial: address as u32, bits, retired: retired as u8, end, next_pc, outcomes: &self.cpu.outcomes };
        self.clock.tell(|core| core.advance(&batch, &self.cpu));
        self.cpu.outcomes.translations.fetch_offset = kept;
    }

    #[inline(never)]
    fn account_for_copy(&mut self, what_if: &mut WhatIf<P>, ran: Ran) {
        if let Some(work) = what_if.state.setup.take() {
            self.charge_work(Work::default(), work, what_if.push_owner);
        }
        let next = self.copy_of_pc(what_if);
        let (mut own, mut bits) = ([0; core_isa::MAX_OPS], std::mem::take(&mut what_if.bits));
        let Batch { bits: all, retired, end, .. } = clock::batch(&self.cpu, &self.blocks, ran.block, ran.stop);
        let own =
            &mut own[..all.len().min(usize::from(retired) + usize::from(matches!(end, End::Trap | End::AccessTrap)))];
        own.copy_from_slice(&all[..own.len()]);
        let found = what_if.prices(self.levels.current, ran.pc).and_then(|is_user| {
            self.search(ran.pc, is_user, |listing| {
                bits.clear();
                listing.translate::<P::Isa>(ran.pc, own, &mut bits)
            })
        });
        let (start, has_changed) =
            (found.map(|(_, (place, _))| place.address), std::mem::take(&mut self.copies().has_changed));
        if has_changed {
            self.clock.tell(|core| {
                core.forget();
                core.invalidate(Stale::Code);
            });
        }
        // A listing that is new, or a branch out of one, has left the core elsewhere.
        if start != what_if.state.at || has_changed {
            self.send_core(start.unwrap_or(ran.pc));
        }
        let next_pc = next.unwrap_or(self.cpu.pc);
        what_if.state.at = match found {
            None => {
                let batch = clock::batch(&self.cpu, &self.blocks, ran.block, ran.stop);
                self.clock.tell(|core| core.advance(&Batch { next_pc, ..batch }, &self.cpu));
                // Only a transfer whose bits do not tell its target can have led to the copy.
                let is_direct =
                    own.last().is_some_and(|&last| end == End::Taken && P::Isa::role(last).offset.is_some());
                next.filter(|_| !is_direct)
            }
            Some((index, (Place { site: Some(site), address }, _))) if retired == 1 => {
                Some(self.time_site(what_if, (index, ran.pc), site, address, bits[0]))
            }
            Some((_, (Place { site: Some(_), .. }, _))) => {
                self.send_core(next_pc);
                next
            }
            Some((_, (Place { address, .. }, length))) => {
                let size =
                    |bits: &u32| P::Isa::first_instruction(&bits.to_le_bytes()).map_or(0, |found| found.1 as u64);
                let behind = address + bits.iter().map(size).sum::<u64>();
                let reached = match (end, bits.last()) {
                    (End::Next, _) if self.cpu.pc == ran.pc.wrapping_add(length) => Some(behind),
                    (End::Taken, Some(last)) if let Some(offset) = P::Isa::role(*last).offset => {
                        Some((behind - size(last)).wrapping_add_signed(offset.into()))
                    }
                    _ => next,
                };
                self.time_copy(
                    &bits,
                    Copied { address, retired: retired.into(), end, next_pc: reached.unwrap_or(next_pc) },
                );
                reached
            }
        };
        what_if.bits = bits;
    }
}
