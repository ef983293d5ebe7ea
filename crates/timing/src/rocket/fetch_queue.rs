//! From fetched words to instructions: the fetch queue, and the instruction buffer of `IBuf.scala`.

use super::predecode::{halves, is_compressed, join};
use super::predictor::Slot;

const DEPTH: usize = 5;

/// What the predictors said about a word, which its instructions carry until they resolve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Guess {
    /// How many outcomes have entered the history since.
    pub age: u8,
    /// Its BHT entry, if that was read and cannot have been written since.
    pub bht: Option<bool>,
    pub slot: Slot,
}

/// One or both halves of an aligned word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Word {
    /// The address of the first half that counts.
    pub pc: u64,
    pub bits: u32,
    /// How many halves count.
    pub len: u8,
    pub guess: Guess,
    /// It must be fetched again.
    pub replay: bool,
}

impl Word {
    fn first(&self) -> u16 {
        halves(self.bits)[self.pc as usize / 2 % 2]
    }

    fn skip(self, halves: u8) -> Word {
        Word { pc: self.pc.wrapping_add(2 * u64::from(halves)), len: self.len - halves, ..self }
    }
}

/// The instruction in decode.
#[derive(Clone, Copy)]
pub(super) struct Decoding {
    pub pc: u64,
    /// Only the first half means anything unless it is complete, yet the hazard logic looks at all of it.
    pub bits: u32,
    pub complete: bool,
    pub replay: bool,
    /// That of the word which holds its last half.
    pub guess: Guess,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FetchQueue {
    words: [Word; DEPTH],
    len: u8,
    /// A half that was left over from the last word.
    buffer: Option<Word>,
}

impl FetchQueue {
    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn is_full(&self) -> bool {
        self.len() == DEPTH
    }

    /// Whether there is room for one more word beside those in flight (`s0_fq_has_space`).
    pub fn has_room(&self, in_flight: usize) -> bool {
        self.len() + in_flight < DEPTH
    }

    /// An arriving word flows straight through an empty queue.
    fn head<'a>(&'a self, arriving: Option<&'a Word>) -> Option<&'a Word> {
        if self.len > 0 { Some(&self.words[0]) } else { arriving }
    }

    /// What decode sees, if there is a word or a whole instruction.
    pub fn decoding(&self, arriving: Option<&Word>) -> Option<Decoding> {
        let head = self.head(arriving);
        let first = self.buffer.as_ref().or(head)?;
        let whole = Decoding {
            pc: first.pc,
            bits: first.first().into(),
            complete: true,
            replay: first.replay,
            guess: first.guess,
        };
        if is_compressed(first.first()) {
            return Some(whole);
        }
        match (self.buffer, head) {
            (Some(_), Some(head)) => Some(Decoding {
                bits: join(first.first(), head.first()),
                replay: first.replay || head.replay,
                guess: head.guess,
                ..whole
            }),
            (Some(_), None) => first.replay.then_some(whole),
            (None, _) => {
                Some(Decoding { bits: join(first.first(), halves(first.bits)[1]), complete: first.len == 2, ..whole })
            }
        }
    }

    /// Ends a cycle in which decode took `taken`, unless it stalled.
    pub fn advance(&mut self, arriving: Option<Word>, taken: Option<&Decoding>) {
        if let Some(word) = arriving {
            self.words[self.len()] = word;
            self.len += 1;
        }
        let Some(taken) = taken else { return };
        let size = if is_compressed(taken.bits as u16) { 1 } else { 2 * u8::from(taken.complete) };
        let from_head = size - u8::from(self.buffer.take().is_some());
        // The buffer has room for one half, so a word with both still to come stays in the queue.
        if self.len > 0 && self.words[0].len - from_head < 2 {
            self.buffer = Some(self.words[0].skip(from_head)).filter(|rest| rest.len > 0);
            self.words.copy_within(1.., 0);
            self.words[DEPTH - 1] = Word::default();
            self.len -= 1;
        }
    }

    pub fn guesses(&mut self) -> impl Iterator<Item = &mut Guess> {
        self.words[..usize::from(self.len)].iter_mut().chain(&mut self.buffer).map(|word| &mut word.guess)
    }
}
