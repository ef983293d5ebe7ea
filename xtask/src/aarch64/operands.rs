//! Values for registers, rich in the cases where arithmetic goes wrong.

use crate::rng::Rng;

/// The widths of each section's lanes, and of their fractions if they are floating-point numbers.
const KINDS: [(u32, u32); 8] = [(64, 0), (32, 0), (16, 0), (8, 0), (64, 52), (32, 23), (16, 10), (64, 0)];
const SECTION: u64 = 512;
pub const FLOAT_SECTIONS: [u64; 3] = [4, 5, 6];

fn integer(rng: &mut Rng, bits: u32) -> u64 {
    let power = 1_u64 << rng.below(bits.into());
    let near = rng.signed(2) as u64;
    match rng.below(8) {
        0 => near,
        1 => near.wrapping_add(1 << (bits - 1)),
        2 => power.wrapping_add(near),
        3 => power.wrapping_neg().wrapping_add(near),
        // Amounts to shift by.
        4 => rng.signed(bits.ilog2() + 2) as u64,
        5 => rng.bits() >> rng.below(64),
        _ => rng.bits(),
    }
}

fn float(rng: &mut Rng, bits: u32, fraction_bits: u32) -> u64 {
    let (top, all) = ((1 << (bits - fraction_bits - 1)) - 1, (1_u64 << fraction_bits) - 1);
    let (bias, near) = (top / 2, rng.signed(2));
    let exponent = match rng.below(12) {
        0 | 1 => 0,
        2 => top,
        3 => 1 + rng.below(3) as i64,
        4 => top - 1 - rng.below(3) as i64,
        5 | 6 => bias + near,
        // The ends of the integers, and of the narrower formats.
        7 => bias + rng.pick(&[-149, -126, -24, -14, 15, 16, 31, 32, 63, 64, 127]) + near,
        8 => bias + rng.pick(&[-1, 1]) * (bias / 2) + near,
        9 => bias + rng.below(fraction_bits.into()) as i64,
        _ => rng.below(top as u64) as i64,
    };
    let fraction = match rng.below(6) {
        0 => 0,
        1 => rng.pick(&[1, all, all - 1, all / 2, all / 2 + 1]),
        2 => 1 << rng.below(fraction_bits.into()),
        3 => rng.bits() << rng.below(fraction_bits.into()),
        _ => rng.bits(),
    };
    rng.below(2) << (bits - 1) | (exponent.clamp(0, top) as u64) << fraction_bits | fraction & all
}

/// A section of vectors for each kind of lane, and a page more to read on into.
pub fn pool(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (bits, fraction_bits) in KINDS.into_iter().chain([KINDS[0]]) {
        let mut lanes: Vec<u64> = Vec::new();
        for at in 0..(SECTION * 128 / u64::from(bits)) as usize {
            // Equal and nearly equal operands cancel.
            let lane = match at.checked_sub(128 / bits as usize) {
                Some(above) if rng.percent(25) => {
                    lanes[above].wrapping_add(rng.signed(2) as u64) ^ rng.below(2) << (bits - 1)
                }
                _ if fraction_bits == 0 => integer(rng, bits),
                _ => float(rng, bits, fraction_bits),
            };
            lanes.push(lane);
            bytes.extend(&lane.to_le_bytes()[..bits as usize / 8]);
        }
    }
    bytes.truncate(16 * (SECTION as usize * KINDS.len() + 256));
    bytes
}

/// Where 32 vectors begin in one of some sections.
pub fn place(rng: &mut Rng, sections: &[u64]) -> u16 {
    (rng.pick(sections) * SECTION + rng.below(SECTION - 32)) as u16
}
