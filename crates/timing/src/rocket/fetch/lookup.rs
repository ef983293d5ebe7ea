//! Stage 1 of fetch: the TLB, the cache and the predictors.
//!
//! `WRITES` is false where it is known that the BTB's write port is idle.

use super::offer::Offer;
use super::predecode::{Begun, Scan};
use super::{Fetch, Request, Word, next_word};
use crate::rocket::memory::{Inputs, Outputs};
use crate::rocket::predictor::{Guess, Prediction, Write};
use crate::rocket::query::{Query, Reading};
use crate::rocket::run::{Fate, Port, Run};

impl Fetch {
    /// For a fetch that goes on to stage 2.
    #[inline(always)]
    pub(super) fn pass_on<const WRITES: bool>(&mut self, run: &mut Run<impl Port>, memory: Outputs) -> Inputs {
        let (pc, request) = (self.s1_pc, self.s1);
        self.s2_pc = pc;
        if request == Request::None {
            self.s1 = self.request(0, memory);
            self.fail::<WRITES>(run, Offer::FAILS);
            return Inputs::empty();
        }
        self.s1 = self.request(1, memory);
        let (reading, line) = run.port.fetch(pc, true);
        if reading != Reading::Hit || request != Request::Reads || memory.contains(Outputs::ITLB_REFILL) {
            return self.pass_on_failure(run, (reading, line), request, memory);
        }
        self.word = Word::new(line, pc);
        self.pass_on_word::<WRITES>(run, line, pc);
        Inputs::empty()
    }

    /// The same once it has the word at `offset` in a line.
    #[inline(always)]
    fn pass_on_word<const WRITES: bool>(&mut self, run: &mut Run<impl Port>, line: u32, offset: u64) {
        let (pc, line) = (self.s1_pc, run.line(line));
        let (scan, begun) = Scan::new(line.marks(offset), self.begun);
        self.queue.stage(pc, line.ops(offset));
        if !WRITES && scan.transfers() == 0 && !run.port.may_predict(pc) {
            self.queue.stage_guess(Guess::new(self.now, Prediction::default(), false));
            (self.s1_pc, self.s2, self.begun) = (next_word(pc), Offer::plain(pc), begun);
            return;
        }
        let holds_branch = scan.branches() != 0;
        let (prediction, next) = self.predict::<WRITES>(run, if holds_branch { Fate::Branch } else { Fate::Word });
        let offer = Offer::new(scan, prediction);
        self.queue.stage_guess(Guess::new(self.now, prediction, holds_branch));
        (self.s1_pc, self.s2, self.begun) = (next, offer, if offer.has(Offer::LEAVES) { Begun::NONE } else { begun });
    }

    /// The same for one that does not simply hit.
    #[inline(never)]
    fn pass_on_failure(
        &mut self,
        run: &mut Run<impl Port>,
        (reading, line): (Reading, u32),
        request: Request,
        memory: Outputs,
    ) -> Inputs {
        if request == Request::Reads {
            self.word = Word::new(line, self.s1_pc);
        }
        let (failure, missed) = match reading {
            Reading::TlbMiss => (Offer::ITLB, self.miss_tlb(run, memory) | Inputs::WANTS_WALK),
            _ if memory.contains(Outputs::ITLB_REFILL) => (Offer::ITLB, Inputs::empty()),
            // A fault travels as a word.
            Reading::Fault => {
                self.pass_on_word::<true>(run, self.word.line, self.word.offset(self.s1_pc));
                return Inputs::empty();
            }
            _ if request != Request::Reads || memory.contains(Outputs::REFILLING) => (Offer::ICACHE, Inputs::empty()),
            _ => (Offer::ICACHE, Inputs::WANTS_LINE),
        };
        self.fail::<true>(run, Offer::FAILS | failure);
        missed
    }

    /// Fills stage 2 without a word. Pre-decode still checks a hit against the last one.
    #[inline(always)]
    fn fail<const WRITES: bool>(&mut self, run: &mut Run<impl Port>, failure: Offer) {
        let (prediction, next) = self.predict::<WRITES>(run, Fate::Steers);
        let misled = prediction.hit() && {
            let marks = run.line(self.word.line).marks(self.word.offset(self.s1_pc));
            Scan::new(marks, self.begun).0.begins(prediction.half())
        };
        (self.s1_pc, self.s2) = (next, if misled { failure | Offer::MISLED } else { failure });
    }

    /// For a fetch that is dropped, though it may have used the TLB. Stage 0 has made the `next` request.
    #[inline(always)]
    pub(super) fn drop_lookup(
        &mut self,
        run: &mut Run<impl Port>,
        translates: bool,
        next: Request,
        memory: Outputs,
    ) -> Inputs {
        let request = std::mem::replace(&mut self.s1, next);
        let missed = translates && request != Request::None && run.port.misses_itlb(self.s1_pc);
        // A dropped word that nothing overwrites is still there when stage 2 is next valid.
        if request == Request::Reads && next != Request::Reads {
            self.word = Word::new(run.port.fetch(self.s1_pc, false).1, self.s1_pc);
        }
        if missed { self.miss_tlb(run, memory) } else { Inputs::empty() }
    }

    #[inline(never)]
    fn miss_tlb(&self, run: &mut Run<impl Port>, memory: Outputs) -> Inputs {
        if memory.contains(Outputs::ITLB_BUSY) {
            return Inputs::empty();
        }
        run.ask(Query::MissItlb { pc: self.s1_pc });
        Inputs::MISSED_ITLB
    }

    /// The predictors look up the address whether it is valid or not. Gives the next address too.
    #[inline(always)]
    pub(super) fn predict<const WRITES: bool>(&mut self, run: &mut Run<impl Port>, fate: Fate) -> (Prediction, u64) {
        // A hit is marked as used a cycle later, unless a write then has the port.
        let touch = !WRITES || self.update.is_none() && self.next_update.is_none();
        let (prediction, target) = run.port.predict(self.s1_pc, fate, touch);
        if !touch && let Some((transfer, update)) = std::mem::replace(&mut self.update, self.next_update.take()) {
            run.ask(Query::UpdateBtb { write: Write::new(transfer, self.s1_pc, update, prediction.zapped()) });
            if prediction.taken() && self.update.is_none() {
                run.ask(Query::TouchBtb);
            }
        }
        (prediction, if prediction.taken() { target } else { next_word(self.s1_pc) })
    }
}
