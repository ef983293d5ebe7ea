//! From fetched words to instructions: the fetch queue, and the instruction buffer of `IBuf.scala`.
//!
//! Halves lie in a ring from fetch's stage 2 until their instruction retires, so the stages need only its [`Status`].

use serde::{Deserialize, Serialize};

use crate::rocket::op::{Op, Status};
use crate::rocket::predictor::{Guess, Stamp};

const DEPTH: u32 = 5;
/// Room for those words, the buffer's half, and the instructions in execute and memory.
const HALVES: usize = 16;

/// A half's place in the ring. It wraps.
pub(crate) type Place = u32;

#[inline(always)]
fn slot(place: Place) -> usize {
    place as usize % HALVES
}

/// What decode takes if it does not stall.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub(crate) struct Bite {
    /// 0 unless the instruction is complete.
    pub halves: u8,
    /// 1 if a word moves to the buffer whole.
    buffered: u8,
    /// 1 if a word leaves the queue.
    popped: u8,
}

impl Bite {
    /// By the low bits of [`FetchQueue::starts`], and whether the instruction is long.
    const ALL: [[Bite; 2]; 16] = {
        let (mut all, mut starts) = ([[Bite::BUFFER; 2]; 16], 0);
        while starts < 16 {
            all[starts as usize] = [Bite::work_out(starts, 0), Bite::work_out(starts, 1)];
            starts += 1;
        }
        all
    };
    const BUFFER: Bite = Bite { halves: 1, buffered: 0, popped: 0 };

    const fn work_out(starts: u8, long: u8) -> Bite {
        // The head of the queue shows only one word at a time.
        let is_split = long & starts & starts >> 1 != 0;
        let halves = if starts >> long > 1 && !is_split { 1 + long } else { 0 };
        let (rest, begun) = (starts >> halves, starts & ((1 << halves) - 1) != 0);
        // The buffer has room for one half, so it takes a word that has no more.
        let buffered = !begun as u8 & rest & rest >> 1;
        Bite { halves, buffered, popped: begun as u8 | buffered }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Half {
    /// What an instruction that began here would be.
    op: Op,
    pc: u64,
    guess: Guess,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FetchQueue {
    /// Bit n: a word begins n halves from the head. The highest bit stands for the word to come. A half before the
    /// first word is the buffer's.
    starts: u32,
    words: u32,
    /// The oldest instruction that has not retired, the one in decode, and the word in stage 2.
    pub oldest: Place,
    pub head: Place,
    pub tail: Place,
    halves: [Half; HALVES],
}

impl FetchQueue {
    const EMPTY: u32 = 1;
    const BUFFER_ONLY: u32 = 2;

    pub fn new() -> Self {
        FetchQueue { starts: Self::EMPTY, ..FetchQueue::default() }
    }

    #[inline(always)]
    pub fn words(&self) -> u32 {
        self.words
    }

    /// Whether there is room for one more word beside those in flight (`s0_fq_has_space`).
    #[inline(always)]
    pub fn has_room(&self, in_flight: u32) -> bool {
        self.words + in_flight < DEPTH
    }

    #[inline(always)]
    pub fn op(&self, place: Place) -> &Op {
        &self.halves[slot(place)].op
    }

    #[inline(always)]
    pub fn pc(&self, place: Place) -> u64 {
        self.halves[slot(place)].pc
    }

    #[inline(always)]
    pub fn guess(&self, place: Place) -> Guess {
        self.halves[slot(place)].guess
    }

    /// Puts the halves of a word from `pc` on behind the tail, as it enters stage 2.
    #[inline(always)]
    pub fn stage(&mut self, pc: u64, ops: [&Op; 2]) {
        for (offset, op) in (0..).zip(ops) {
            let half = &mut self.halves[slot(self.tail.wrapping_add(offset))];
            (half.op, half.pc) = (*op, pc.wrapping_add(2 * u64::from(offset)));
        }
    }

    /// Adds what the predictors said about that word.
    #[inline(always)]
    pub fn stage_guess(&mut self, guess: Guess) {
        let (first, second) = (slot(self.tail), slot(self.tail.wrapping_add(1)));
        (self.halves[first].guess, self.halves[second].guess) = (guess, guess);
    }

    #[inline(always)]
    pub fn mark(&mut self, place: Place, flags: Status) {
        self.halves[slot(place)].op.status |= flags;
    }

    /// The bits of a long instruction, even if its halves come from different lines.
    #[inline]
    pub fn joined(&self, place: Place) -> u32 {
        self.op(place).bits & 0xffff | self.op(place.wrapping_add(1)).bits << 16
    }

    /// Replaces an instruction, and keeps what fetch has marked it with.
    #[inline]
    pub fn amend(&mut self, place: Place, mut op: Op) -> Op {
        op.status |= self.op(place).status & (Status::BENDS | Status::REPLAY);
        self.halves[slot(place)].op = op;
        op
    }

    /// Adds the first `halves` of the staged word. Decode sees them in the same cycle.
    #[inline(always)]
    pub fn push(&mut self, halves: u32) {
        debug_assert!(self.words < DEPTH, "stage 0 waits for room");
        self.tail = self.tail.wrapping_add(halves);
        self.starts |= 1_u32.wrapping_shl(self.tail.wrapping_sub(self.head));
        self.words += 1;
    }

    /// Empties it, and the stages behind it.
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.starts, self.words, self.oldest, self.head) = (Self::EMPTY, 0, self.tail, self.tail);
    }

    /// Whether decode has a word or a whole instruction.
    #[inline(always)]
    pub fn shows(&self) -> bool {
        let is_whole = |status: Status| !status.has(Status::LONG) || status.has(Status::REPLAY);
        self.starts > Self::BUFFER_ONLY || self.starts == Self::BUFFER_ONLY && is_whole(self.op(self.head).status)
    }

    /// For the instruction at the head.
    #[inline(always)]
    pub fn bite(&self, status: Status) -> Bite {
        let all = &Bite::ALL;
        all[self.starts as usize % 16][usize::from(status.has(Status::LONG))]
    }

    /// The same if that [shows](FetchQueue::shows) only because it must be fetched again.
    pub fn last_bite(&self) -> Option<Bite> {
        (self.starts == Self::BUFFER_ONLY).then_some(Bite::BUFFER)
    }

    /// Ends a cycle in which decode did not stall.
    #[inline(always)]
    pub fn take(&mut self, bite: Bite) {
        self.starts = self.starts.wrapping_shr(bite.halves.into()) - u32::from(bite.buffered);
        self.words -= u32::from(bite.popped);
        self.head = self.head.wrapping_add(bite.halves.into());
    }

    /// Clears all but the halves in use, which `staged` more follow, and counts from zero `now`.
    pub fn normalize(&mut self, staged: u32, now: Stamp) {
        let (head, tail) = (self.head.wrapping_sub(self.oldest), self.tail.wrapping_sub(self.oldest));
        let mut new = FetchQueue { starts: self.starts, words: self.words, head, tail, ..FetchQueue::default() };
        for place in 0..tail + staged {
            let half = self.halves[slot(self.oldest.wrapping_add(place))];
            new.halves[slot(place)] = Half { guess: half.guess.rebased(now), ..half };
        }
        *self = new;
    }
}
