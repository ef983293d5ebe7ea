//! Return addresses in AArch64 code, and the instructions that `simulate cc` adds for them.

use super::Aarch64;
use crate::pattern::field;
use crate::what_if::{Act, Encoding, Recipe, Role, Site, Step};

const LR: u32 = 30;
const SP: u32 = 31;
/// `cre` and `crd` on all of x30, with key t and the stack pointer.
const CIPHERS: [u32; 2] = [0xdac7_83fe, 0xdad7_83fe];

fn signed(word: u32, high: u32, low: u32) -> i32 {
    (word << (31 - high)) as i32 >> (31 - high + low)
}

/// The highest and the lowest bit of a direct transfer's offset.
fn offset_field(word: u32) -> Option<(u32, u32)> {
    match word {
        _ if word & 0x7c00_0000 == 0x1400_0000 => Some((25, 0)),
        _ if word & 0xff00_0000 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000 => Some((23, 5)),
        _ if word & 0x7e00_0000 == 0x3600_0000 => Some((18, 5)),
        _ => None,
    }
}

/// A load or a store of one register or of two.
fn access(word: u32) -> Role {
    let (is_pair, is_integer, loads) = (field(word, 29, 28) == 2, field(word, 26, 26) == 0, field(word, 22, 22) == 1);
    let has_link = is_integer && (field(word, 4, 0) == LR || is_pair && field(word, 14, 10) == LR);
    let is_on_stack = field(word, 9, 5) == SP;
    let (writes_back, offset) = match is_pair {
        true => (field(word, 23, 23) == 1, 8 * signed(word, 21, 15)),
        false => (word & 0x3b20_0400 == 0x3800_0400, signed(word, 20, 12)),
    };
    let is_slot = has_link && is_on_stack && field(word, 31, 30) == if is_pair { 2 } else { 3 };
    Role {
        stores: (is_slot && !loads).then_some(0),
        loads: is_slot && loads,
        writes_link: has_link && loads && !is_slot,
        moves_stack: if is_on_stack && writes_back { offset } else { 0 },
        ..Role::default()
    }
}

impl Encoding for Aarch64 {
    const ALIGNMENT: u32 = 4;

    #[inline]
    fn role(word: u32) -> Role {
        let (rd, plain) = (field(word, 4, 0), Role::default());
        if let Some((high, low)) = offset_field(word) {
            let (jumps, links) = (low == 0, low == 0 && word >> 31 == 1);
            return Role { offset: Some(4 * signed(word, high, low)), jumps, links, writes_link: links, ..plain };
        }
        match word {
            _ if word & 0xff9f_fc1f == 0xd61f_0000 => {
                let links = field(word, 21, 21) == 1;
                Role { jumps: true, links, writes_link: links, ..plain }
            }
            _ if word & 0x0a00_0000 == 0x0800_0000 => access(word),
            // `add` and `sub`, with an immediate and with an extended register.
            _ if rd == SP && (word & 0xbf80_0000 == 0x9100_0000 || word & 0xbfe0_0000 == 0x8b20_0000) => {
                Role { moves_stack: if field(word, 30, 30) == 1 && field(word, 9, 5) == SP { -1 } else { 1 }, ..plain }
            }
            _ if word & 0x0e00_0000 == 0x0e00_0000 => plain,
            _ => Role { writes_link: rd == LR, ..plain },
        }
    }

    fn retarget(word: u32, offset: i64) -> Option<(u32, usize)> {
        let (high, low) = offset_field(word)?;
        let mask = field(u32::MAX, high, low) << low;
        let new = word & !mask | ((offset / 4) as u32) << low & mask;
        (i64::from(signed(new, high, low)) == offset / 4).then_some((new, 4))
    }

    /// `br x16` or `blr x16`.
    fn through_register(word: u32) -> u32 {
        0xd61f_0200 | word >> 31 << 21
    }

    fn steps(_: Recipe, site: Site, _: bool) -> Vec<Step> {
        vec![Step { bits: CIPHERS[site as usize], act: Act::Cipher }]
    }
}
