//! AArch64 guests on the Cortex-A55.

mod api;
mod random;
mod timing;

/// `b`, by a number of words.
fn branch(words: i32) -> u32 {
    0x1400_0000 | words as u32 & 0x3ff_ffff
}
