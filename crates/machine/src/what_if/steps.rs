//! Times the instructions that a protection adds at a site.

use core_isa::what_if::{Act, Encoding, Site, Step};
use core_isa::{Executing, Isa};
use mmu::PAGE_SIZE;
use process::{Stale, Work};
use timing::End;

use super::WhatIf;
use super::feed::Copied;
use crate::platform::Platform;
use crate::system::System;

/// RV64's thread pointer and global pointer, which lead to where a real build has its own variables.
const TP: u8 = 4;
const GP: u8 = 3;
/// No guest has these addresses. Their low halves are outside RAM, and serve as physical ones.
const VARIABLES: u64 = 1 << 48 | 0x3000_0000;
const SHADOW_STACK: u64 = VARIABLES + (1 << 20);
const ENTRY_SIZE: u64 = 16;

impl<P: Platform> System<P> {
    /// Times a site whose instruction has retired, in a listing and at a guest's address. Gives where the copy goes on.
    pub(super) fn time_site(
        &mut self,
        what_if: &mut WhatIf<P>,
        at: (usize, u64),
        site: Site,
        mut address: u64,
        bits: u32,
    ) -> u64 {
        // The tweak is the stack pointer outside a push and its pop.
        let pushed = if site == Site::Save { P::Isa::role(bits).moves_stack } else { 0 };
        let stack = P::integer(&self.cpu, P::STACK).wrapping_add_signed(-i64::from(pushed));
        let entries = &mut what_if.state.entries;
        // Frames that `longjmp` or another thread has left behind are dropped.
        entries.truncate(entries.partition_point(|&other| other > stack));
        let entry = SHADOW_STACK + ENTRY_SIZE * (entries.len() as u64 + 1);
        let deepest = what_if.state.deepest;
        what_if.state.deepest = deepest.max(entry);
        entries.extend((site == Site::Save && what_if.state.ciphers.is_none()).then_some(stack));

        if entry / PAGE_SIZE > deepest / PAGE_SIZE && what_if.is_paged {
            self.charge_work(Work::default(), Work { faults: 1, ..Work::default() }, what_if.push_owner);
        }

        let (goes_before, is_far) = (self.listing(at.0).goes_before(site), !self.listing(at.0).is_near(at.1));
        let steps = std::mem::take(&mut what_if.steps[site as usize][usize::from(is_far)]);
        let visit = Visit { listing: at.0, site, stack, entry };
        if goes_before {
            let outcome = self.cpu.outcomes.get(0);
            address = self.time_steps(what_if, &steps, address, 0, &visit);
            self.cpu.outcomes.set(0, outcome);
        }
        let next_pc = address + self.listing(at.0).copied::<P::Isa>(address).map_or(0, |found| found.1 as u64);
        self.time_copy(&[bits], Copied { address, retired: 1, end: End::Next, next_pc });
        let behind = if goes_before { next_pc } else { self.time_steps(what_if, &steps, next_pc, 0, &visit) };
        what_if.steps[site as usize][usize::from(is_far)] = steps;
        behind
    }

    /// Gives the address behind them. A routine returns to `link`.
    fn time_steps(
        &mut self,
        what_if: &mut WhatIf<P>,
        steps: &[Step],
        mut address: u64,
        link: u64,
        visit: &Visit,
    ) -> u64 {
        for run in steps.split_inclusive(|step| matches!(step.act, Act::Call | Act::Protect)) {
            let (start, mut bits) = (address, [0; core_isa::MAX_OPS]);
            for (op, step) in (0..).zip(run) {
                let (copied, size) = self.listing(visit.listing).copied::<P::Isa>(address).unwrap_or((step.bits, 4));
                (bits[usize::from(op)], address) = (copied, address + size as u64);
                self.rehearse(what_if, op, step, visit);
            }
            let (act, routine) = (run[run.len() - 1].act, self.listing(visit.listing).routine(visit.site));
            let (end, next_pc) = match act {
                Act::Call => (End::Taken, routine),
                Act::Return => (End::Taken, link),
                _ => (End::Next, address),
            };
            self.time_copy(&bits[..run.len()], Copied { address: start, retired: run.len(), end, next_pc });
            if act == Act::Call {
                let steps = std::mem::take(&mut what_if.routines[visit.site as usize]);
                self.time_steps(what_if, &steps, routine, address, visit);
                what_if.routines[visit.site as usize] = steps;
            } else if act == Act::Protect {
                // Its page splits off from each neighbour that has been used.
                let (page, deepest) = (visit.entry / PAGE_SIZE, what_if.state.deepest / PAGE_SIZE);
                let splits = u64::from(page > SHADOW_STACK / PAGE_SIZE) + u64::from(page < deepest);
                self.invalidate(Stale::Page(visit.entry));
                self.charge_work(
                    Work::default(),
                    Work { calls: 1, mappings: 1, splits, ..Work::default() },
                    what_if.push_owner,
                );
                self.send_core(address);
            }
        }
        address
    }

    /// Gives an operation the outcome that a step would have.
    fn rehearse(&mut self, what_if: &mut WhatIf<P>, op: u8, step: &Step, visit: &Visit) {
        let near = |register, offset: u64| match P::integer(&self.cpu, register) {
            0 => VARIABLES + u64::from(register) * PAGE_SIZE + offset,
            pointer => (pointer & !7).wrapping_add(offset),
        };
        let address = match (step.act, &mut what_if.state.ciphers) {
            (Act::Cipher, Some([priced, other])) => {
                let run = |unit: &mut Box<dyn core_isa::Mechanism<P::Isa>>, site: Site, value| {
                    let executing =
                        Executing::new(site as usize, step.bits, P::Isa::privilege(&self.cpu), [value, visit.stack]);
                    unit.execute(executing).unwrap_or_default()
                };
                let link = P::integer(&self.cpu, P::LINK);
                let operand = if visit.site == Site::Save { link } else { run(other, Site::Save, link).value };
                let outcome = run(priced, visit.site, operand).outcome;
                return self.cpu.outcomes.set(op, outcome);
            }
            (Act::Top, _) => near(TP, 24),
            (Act::Constant(offset), _) => near(GP, offset.into()),
            (Act::Entry(offset), _) => visit.entry + u64::from(offset),
            (Act::Stack(below), _) => visit.stack.wrapping_sub(below.into()),
            _ => return,
        };
        P::Isa::rehearse_access(&mut self.cpu, op, address);
    }
}

/// One pass through a site.
struct Visit {
    listing: usize,
    site: Site,
    stack: u64,
    /// The address of the function's entry on the shadow stack.
    entry: u64,
}
