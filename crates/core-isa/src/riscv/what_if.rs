//! Return addresses in RV64 code, and the instructions that `simulate cc` adds for them.

use mmu::{Access, Pte, Walk, sv39};
use timing::AccessKind;

use super::extensions::c;
use super::memory::Translation;
use super::{Format, Hart, Rv64};
use crate::pattern::field;
use crate::what_if::Act::{Call, Cipher, Constant, Entry, Plain, Protect, Rare, Return, Stack, Top};
use crate::what_if::{Act, Encoding, Protection, Recipe, Role, Site, Step};

const RA: u32 = 1;
const SP: u32 = 2;
/// A variadic function keeps eight registers above its return address.
const DEPTH: i32 = 8 + 64;

/// These follow `instrument`'s `shadow_stack/runtime.s`, as the linker leaves it in a program.
type Steps = &'static [(u32, Act)];

const RESERVE: Steps = &[
    (0x0182_3e83, Top),  // ld t4, top(tp)
    (0x040e_8063, Rare), // beqz t4, first
    (0x0ec1, Plain),     // addi t4, t4, 16
    (0x01d2_3c23, Top),  // sd t4, top(tp)
];
const STORE: Steps = &[(0xfffe_b823, Entry(0)), (0xfe2e_bc23, Entry(8))]; // sd t6, -16(t4); sd sp, -8(t4)
const POP: Steps = &[
    (0x0182_3e83, Top),      // ld t4, top(tp)
    (0xff0e_bf83, Entry(0)), // ld t6, -16(t4)
    (0x001f_9f63, Rare),     // bne t6, ra, mismatch
    (0x1ec1, Plain),         // addi t4, t4, -16
    (0x01d2_3c23, Top),      // sd t4, top(tp)
];
const KEY: Steps = &[
    (0x0000_0f17, Plain),        // auipc t5, constants
    (0x000f_0f13, Plain),        // addi t5, t5, constants
    (0x008f_3e03, Constant(8)),  // ld t3, 8(t5)
    (0x010f_3f03, Constant(16)), // ld t5, 16(t5)
];
const RDPKR: Steps = &[(0x220e_73ab, Plain), (0x01e3_e3b3, Plain)]; // rdpkr t2, t3; or t2, t2, t5
const OPEN: Steps = &[(0x01e3_c3b3, Plain)]; // xor t2, t2, t5
const WRPKR: Steps = &[(0x207e_302b, Plain)]; // wrpkr t3, t2
const WRPKR_ZERO: Steps = &[(0x200e_302b, Plain)];
const WRPKR_CLOSED: Steps = &[(0x21ee_302b, Plain)];
/// Moves the stack pointer, and stores a0, a1, a2 and a7.
const KEEP: Steps = &[
    (0x8e0a, Plain),
    (0x1101, Plain),
    (0xe02a, Stack(32)),
    (0xe42e, Stack(24)),
    (0xe832, Stack(16)),
    (0xec46, Stack(8)),
];
const MPROTECT: Steps = &[
    (0xff0e_8513, Plain), // addi a0, t4, -16
    (0x8131, Plain),      // srli a0, a0, 12
    (0x0532, Plain),      // slli a0, a0, 12
    (0x6585, Plain),      // li a1, 4096
    (0x460d, Plain),      // li a2, rights
    (0x0e20_0893, Plain), // li a7, 226
    (0x0000_0073, Protect),
];
const TAKE_BACK: Steps =
    &[(0x6502, Stack(32)), (0x65a2, Stack(24)), (0x6642, Stack(16)), (0x68e2, Stack(8)), (0x6105, Plain)];
const RET: Steps = &[(0x8082, Return)];
const KEEP_LINK: Steps = &[(0x8f86, Plain)]; // mv t6, ra
const RESTORE_LINK: Steps = &[(0x80fe, Plain)]; // mv ra, t6
const NEAR_CALL: Steps = &[(0x0000_00ef, Call)];
const FAR_CALL: Steps = &[(0x0000_0097, Plain), (0x0000_80e7, Call)];
/// `cre` and `crd` on all of ra, with key t and the stack pointer.
const CIPHERS: [Steps; 2] = [&[(0xe020_80eb, Cipher)], &[(0xe220_80eb, Cipher)]];

fn steps(parts: &[Steps]) -> Vec<Step> {
    parts.concat().into_iter().map(|(bits, act)| Step { bits, act }).collect()
}

fn expanded(bits: u32) -> u32 {
    if bits & 3 == 3 { bits } else { c::expand(bits).unwrap_or(0) }
}

/// Puts each run of an offset's bits, given by its highest and lowest, at a place in a word.
fn scatter(word: u32, offset: i64, width: u32, runs: &[(u32, u32, u32)]) -> Option<u32> {
    let place = |word: u32, &(high, low, at): &(u32, u32, u32)| {
        word & !(field(u32::MAX, high, low) << at) | field(offset as u32, high, low) << at
    };
    (offset >> (width - 1) == offset >> 63).then(|| runs.iter().fold(word, place))
}

impl Encoding for Rv64 {
    const ALIGNMENT: u32 = 2;

    #[inline]
    fn role(bits: u32) -> Role {
        let word = expanded(bits);
        let (rd, rs1, rs2, funct3) =
            (field(word, 11, 7), field(word, 19, 15), field(word, 24, 20), field(word, 14, 12));
        let is_slot = rs1 == SP && funct3 == 3;
        let role = Role { writes_link: rd == RA, depth: DEPTH, ..Role::default() };
        match word & 0x7f {
            0x23 => Role { stores: (is_slot && rs2 == RA).then(|| (Format::S.imm)(word)), writes_link: false, ..role },
            0x03 if is_slot && rd == RA => Role { loads: true, writes_link: false, ..role },
            0x63 => Role { offset: Some((Format::B.imm)(word)), writes_link: false, ..role },
            0x6f => Role { offset: Some((Format::J.imm)(word)), jumps: true, links: rd != 0, ..role },
            0x67 => Role { jumps: true, links: rd != 0, ..role },
            0x13 if rd == SP && rs1 == SP && funct3 == 0 => Role { moves_stack: (Format::I.imm)(word), ..role },
            0x03 | 0x13 | 0x17 | 0x1b | 0x2f | 0x33 | 0x37 | 0x3b | 0x73 => {
                Role { moves_stack: (rd == SP).into(), ..role }
            }
            _ => Role::default(),
        }
    }

    fn retarget(bits: u32, offset: i64) -> Option<(u32, usize)> {
        const CJ: &[(u32, u32, u32)] =
            &[(11, 11, 12), (4, 4, 11), (9, 8, 9), (10, 10, 8), (6, 6, 7), (7, 7, 6), (3, 1, 3), (5, 5, 2)];
        const CB: &[(u32, u32, u32)] = &[(8, 8, 12), (4, 3, 10), (7, 6, 5), (2, 1, 3), (5, 5, 2)];
        const J: &[(u32, u32, u32)] = &[(20, 20, 31), (10, 1, 21), (11, 11, 20), (19, 12, 12)];
        const B: &[(u32, u32, u32)] = &[(12, 12, 31), (10, 5, 25), (4, 1, 8), (11, 11, 7)];
        let word = expanded(bits);
        let (short, long) = if word & 0x7f == 0x6f { ((12, CJ), (21, J)) } else { ((9, CB), (13, B)) };
        let compressed = scatter(bits, offset, short.0, short.1).filter(|_| word != bits);
        compressed.map(|bits| (bits, 2)).or_else(|| Some((scatter(word, offset, long.0, long.1)?, 4)))
    }

    fn through_register(bits: u32) -> u32 {
        bits & 0xf80 | 0x67
    }

    fn steps(Recipe { protection, placement, .. }: Recipe, site: Site, is_far: bool) -> Vec<Step> {
        let call = if is_far { FAR_CALL } else { NEAR_CALL };
        let mut all = match (protection, site) {
            (Protection::None, _) => Vec::new(),
            (Protection::RegVault, _) => steps(&[CIPHERS[site as usize]]),
            (Protection::Inline, Site::Save) => steps(&[RESERVE, STORE]),
            (Protection::Inline, Site::Restore) => steps(&[POP]),
            (_, Site::Save) => steps(&[KEEP_LINK, call]),
            (_, Site::Restore) => steps(&[KEEP_LINK, call, RESTORE_LINK]),
        };
        // With no other placement to average over, the code behind a site must keep its place in its words.
        let mut short = all.iter_mut().filter(|step| step.bits & 3 != 3);
        if let (Some(step), None, 0) = (short.next(), short.next(), placement) {
            step.bits = expanded(step.bits);
        }
        all
    }

    fn routine(protection: Protection, site: Site) -> Vec<Step> {
        match (protection, site) {
            (Protection::None | Protection::RegVault | Protection::Inline, _) => Vec::new(),
            (_, Site::Restore) => steps(&[POP, RET]),
            (Protection::Func, _) => steps(&[RESERVE, STORE, RET]),
            (Protection::SealPkWr, _) => steps(&[RESERVE, KEY, WRPKR_ZERO, STORE, WRPKR_CLOSED, RET]),
            (Protection::SealPk, _) => steps(&[RESERVE, KEY, RDPKR, OPEN, WRPKR, STORE, RDPKR, WRPKR, RET]),
            (Protection::Mprotect, _) => steps(&[RESERVE, KEEP, MPROTECT, STORE, MPROTECT, TAKE_BACK, RET]),
        }
    }

    fn rehearse_access(hart: &mut Hart, op: u8, address: u64) {
        let root = hart.isa.csrs.root(hart.privilege());
        // No guest can use an address that is not canonical, so the TLB may keep a page that is made up.
        let walk = |root| match sv39::is_canonical(address) {
            true => hart.walk_tables(root, address),
            false => made_up(hart.walk_tables(root, hart.register(SP as u8)), address as u32 as u64, 0, Pte::W),
        };
        let (page, touch) = hart.isa.dtlb.peek(address);
        let walk = root.filter(|_| page.is_none()).map(walk);
        let page = page.or(walk.map(|walk| walk.page)).filter(|_| root.is_some());
        let permit = hart.isa.csrs.data_permit();
        let physical = page.and_then(|page| page.translate(address, Access::Load, permit).ok());
        // An entry that faults would be the guest's to trip over.
        if let Some(page) = page.filter(|_| physical.is_some() || !sv39::is_canonical(address)) {
            hart.use_tlb(address, &mut Translation { page, touch, walk });
        }
        hart.outcomes.set_access(op, physical.unwrap_or(address as u32 as u64), AccessKind::Memory, walk);
    }
}

/// A walk that reads what this one has, and finds a page of at most this level at an address.
pub(super) fn made_up(mut walk: Walk, address: u64, level: u8, flags: u64) -> Walk {
    let is_leaf = walk.page.pte.0 & Pte::V != 0;
    (walk.page.level, walk.page.unreadable, walk.page.mixed) =
        (if is_leaf { walk.page.level.min(level) } else { 0 }, false, false);
    walk.page.pte = Pte::new(address & !(walk.page.size() - 1), Pte::V | Pte::R | Pte::A | flags);
    walk
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_keeps_its_registers_and_grows_only_when_it_must() {
        // c.j, c.bnez a0, jal and bltu a0, a1, each with its reach as it is and when it has grown.
        for (bits, short, long) in
            [(0xa001, 1 << 11, 1 << 20), (0xe101, 1 << 8, 1 << 12), (0xef, 0, 1 << 20), (0xb5_6063, 0, 1 << 12)]
        {
            for offset in (-long - 2..long + 2).step_by(2) {
                let found = Rv64::retarget(bits, offset);
                assert_eq!(found.is_some(), (-long..long).contains(&offset));
                if let Some((new, size)) = found {
                    assert_eq!(size == 2, (-short..short).contains(&offset));
                    assert_eq!(Rv64::role(new), Role { offset: Some(offset as i32), ..Rv64::role(bits) });
                    assert_eq!(Rv64::retarget(new, 0).map(|it| expanded(it.0)), Some(expanded(bits)));
                }
            }
        }
    }
}
