//! Batches on demand. A model that asks for the next batch itself keeps its place in the host's registers.

use crate::{Batch, End, Outcomes};

/// A [`Batch`] that ends with [`End::Next`] or [`End::Taken`], as far as replaying it needs.
#[derive(Clone, Copy, Debug)]
pub struct Outline(u64);

impl Outline {
    /// From [`Batch::serial`] and the length of [`Batch::bits`].
    #[inline(always)]
    pub fn new(serial: u32, operations: u8) -> Self {
        Outline(crate::batch::key(serial, operations, End::Next))
    }

    /// As [`Batch::serial`].
    #[inline(always)]
    pub fn serial(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The length of [`Batch::bits`].
    #[inline(always)]
    pub fn operations(self) -> u8 {
        (self.0 >> 24) as u8
    }

    /// As one word, whose low 16 bits are zero. It is also the memo's key.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The way back, which ignores the low 16 bits.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Outline(bits & !0xffff)
    }
}

/// The batch in hand, and a way to the next. Only rare queries need all of a batch, so the rest ask for their part.
pub trait Feed {
    /// Runs one more batch, which starts at cycle `clock`, unless the model is to stop.
    fn next(&mut self, clock: u64) -> bool;

    /// The batch that ran last.
    fn batch(&self) -> Batch<'_>;

    /// Its outline.
    fn outline(&self) -> Outline;

    /// Its outcomes.
    fn outcomes(&self) -> &Outcomes;

    /// The index of its taken transfer; `u8::MAX` if it has none.
    fn taken(&self) -> u8;

    /// Where execution goes on.
    fn next_pc(&self) -> u64;
}

/// A feed with its program, in the form `C` that a model asks for.
pub trait Source<C: ?Sized>: Feed {
    /// The program.
    fn code(&self) -> &C;
}

/// One batch, and no more.
pub(crate) struct Single<'a, C: ?Sized> {
    pub batch: &'a Batch<'a>,
    pub code: &'a C,
}

impl<C: ?Sized> Feed for Single<'_, C> {
    #[inline(always)]
    fn next(&mut self, _: u64) -> bool {
        false
    }

    #[inline(always)]
    fn outline(&self) -> Outline {
        Outline(self.batch.key())
    }

    #[inline(always)]
    fn batch(&self) -> Batch<'_> {
        *self.batch
    }

    #[inline(always)]
    fn outcomes(&self) -> &Outcomes {
        self.batch.outcomes
    }

    #[inline(always)]
    fn taken(&self) -> u8 {
        self.batch.taken()
    }

    #[inline(always)]
    fn next_pc(&self) -> u64 {
        self.batch.next_pc
    }
}

impl<C: ?Sized> Source<C> for Single<'_, C> {
    #[inline(always)]
    fn code(&self) -> &C {
        self.code
    }
}
