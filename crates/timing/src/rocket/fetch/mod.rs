//! The fetch unit (`Frontend.scala`, `ICache.scala`): stage 0 picks an address, stage 1 looks it up, and stage 2
//! pre-decodes the word and queues it.

mod steering;

use steering::Fate;

use super::bus::Beat;
use super::fetch_queue::{Decoding, FetchQueue, Guess, Word};
use super::known_lines::KnownLines;
use super::predecode::{self, Half};
use super::predictor::{Kind, Prediction, Shift, Slot, Update};
use super::query::{Fetched, Query};
use super::run::Run;
use super::walker::TlbState;
use crate::ledger::Charge;
use crate::{Cause, Flags, Owner, Transfer};

/// A new fetch address from the core, and who pays for the bubbles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Redirect {
    pub pc: u64,
    pub charge: Charge,
}

/// What the memory stage tells the predictors about an instruction.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    /// The address of its last half.
    pub pc: u64,
    pub guess: Guess,
    /// The outcome, if it is a conditional branch.
    pub taken: Option<bool>,
    pub mispredicted: bool,
    pub update: Option<Update>,
}

/// The rest of the tile's inputs to fetch in one cycle.
pub(super) struct Inputs {
    pub redirect: Option<Redirect>,
    pub resolution: Option<Resolution>,
    /// What decode took from the queue.
    pub taken: Option<Decoding>,
    /// The bus accepted a refill request.
    pub refill_sent: bool,
    pub beat: Option<Beat>,
    /// The walker is writing the TLB, so every lookup misses.
    pub tlb_refill: bool,
}

/// What stage 2 found when it was stage 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Found {
    /// No lookup was made.
    #[default]
    Nothing,
    /// The cache was being written.
    Busy,
    TlbMiss,
    /// `first` if no other miss was in progress, so that this one may ask for its line.
    Miss {
        first: bool,
    },
    /// A word, or a fault that travels as one.
    Word,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Stage2 {
    found: Found,
    prediction: Prediction,
    guess: Guess,
}

/// What stage 2 does in this cycle.
#[derive(Default)]
pub(super) struct Offer {
    /// The word that enters the queue (`fq.io.enq.fire`).
    word: Option<Word>,
    /// Pre-decode found a taken transfer that the BTB had missed (`s2_redirect`), and perhaps its target.
    overrules: Option<Option<u64>>,
    partial: Option<u16>,
    stack: Option<Query>,
    branch: bool,
    update: Option<(u64, Update)>,
    /// The BTB predicted a transfer in the middle of an instruction.
    flush_btb: bool,
    wrong_path: bool,
}

/// What the rest of the core does to fetch as an instruction retires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Maintenance {
    /// The mode or the page table may have changed.
    Context,
    Instructions,
    Translations,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fetch {
    s1_pc: u64,
    s1_valid: bool,
    /// The cache took the request too.
    s1_reads: bool,
    s2_pc: u64,
    s2: Option<Stage2>,
    /// The cache's output register. It keeps its last word through a bubble, and pre-decode acts on that.
    s2_bits: u32,
    /// Stage 2 failed and has not been able to start again (the register in `s2_replay`).
    replaying: bool,
    /// `s2_partial_insn`.
    partial: Option<u16>,
    /// Fetch knows that it is lost, and keeps out of the predictors.
    wrong_path: bool,
    queue: FetchQueue,
    /// `r_btb_update`. Its target is whatever address stage 1 holds.
    update: Option<(u64, Update)>,
    /// The last cycle looked up the same address, so doing it again would change nothing.
    settled: bool,
    shift: Shift,
    /// Cycles until the BHT has cleared itself after reset. Until then it learns nothing.
    clearing: u16,
    /// A refill is on its way; false if `fence.i` has overtaken it.
    refill: Option<bool>,
    pub tlb: TlbState,
    pub lines: KnownLines,
    /// Why decode would find nothing.
    starved: Charge,
}

/// The BHT clears one of its 512 entries a cycle, and the boot code has taken the first of those cycles.
const BHT_CLEARING_CYCLES: u16 = 512 - super::BOOT_CYCLES;
/// Pre-decode takes a return address without extending its sign, so in the upper half of memory it is always wrong.
const RAS_BITS: u64 = (1 << 39) - 2;
const BUBBLE: Charge = Charge { cause: Cause::Fetch, owner: Owner::NONE };

impl Fetch {
    pub fn new(entry: u64) -> Self {
        Fetch {
            s1_pc: entry,
            s1_valid: true,
            s1_reads: true,
            s2_pc: 0,
            s2: None,
            s2_bits: 0,
            replaying: false,
            partial: None,
            wrong_path: false,
            queue: FetchQueue::default(),
            update: None,
            settled: false,
            shift: Shift::default(),
            clearing: BHT_CLEARING_CYCLES,
            refill: None,
            tlb: TlbState::Ready,
            lines: KnownLines::default(),
            starved: BUBBLE,
        }
    }

    pub fn starved(&self) -> Charge {
        self.starved
    }

    /// `s2_request_refill`.
    pub fn wants_bus(&self) -> bool {
        self.s2.is_some_and(|s2| s2.found == Found::Miss { first: true })
    }

    /// Whether the fetch that missed the TLB in the last cycle is still wanted.
    pub fn wants_walk(&self) -> bool {
        self.tlb == TlbState::Requesting && self.s2.is_some()
    }

    pub fn decoding(&self, offer: &Offer) -> Option<Decoding> {
        self.queue.decoding(offer.word.as_ref())
    }

    /// Stage 2.
    pub fn offer(&self, run: &mut Run) -> Offer {
        let Some(Stage2 { found, prediction, guess }) = self.s2 else { return Offer::default() };
        let halves = predecode::split(self.s2_pc, self.s2_bits, self.partial);
        let flush_btb = prediction.hit() && halves[prediction.half()] == Half::Begins;
        let mut offer = Offer { flush_btb, wrong_path: flush_btb, ..Offer::default() };
        if found != Found::Word || self.queue.is_full() {
            return offer;
        }

        let base = self.s2_pc & !3;
        let mut last = if prediction.taken() { prediction.half() } else { 1 };
        let mut slot = guess.slot;
        let mut taken = prediction.taken();
        for (index, half) in halves.into_iter().enumerate() {
            let Half::Ends(bits) = half else { continue };
            let uop = run.uop(bits);
            offer.branch |= uop.transfer == Transfer::Branch;
            if uop.transfer == Transfer::None || uop.transfer == Transfer::Branch && !prediction.bht() {
                continue;
            }
            let after = base.wrapping_add(2 * index as u64 + 2);
            let kind = predecode::kind(&uop);
            offer.stack = match kind {
                Kind::Call => Some(Query::PushReturn { address: after }),
                Kind::Return => Some(Query::PopReturn),
                _ => None,
            };
            if !prediction.taken() {
                let target = match uop.transfer {
                    _ if uop.has(Flags::RETURN) => {
                        Some(run.ask(Query::PeekReturn)).filter(|&top| top != 0).map(|top| top & RAS_BITS)
                    }
                    Transfer::Indirect => None,
                    _ => Some(after.wrapping_sub(uop.size.into()).wrapping_add_signed(uop.offset.into())),
                };
                offer.overrules = Some(target);
                offer.wrong_path |= target.is_none();
                // `fetch_bubble_likely`: an entry is worth having only if the queue does not hide the bubble.
                if target.is_some() && !prediction.hit() && self.queue.len() < 2 && !self.wrong_path {
                    offer.update = Some((after.wrapping_sub(2), Update { kind: Some(kind), slot: Slot::Fresh }));
                }
                (last, slot) = (index, Slot::Fresh);
            }
            taken = true;
            break;
        }
        offer.partial = (halves[1] == Half::Begins && !taken).then_some((self.s2_bits >> 16) as u16);
        let len = last as u8 + 1 - u8::from(self.s2_pc & 2 != 0);
        offer.word =
            Some(Word { pc: self.s2_pc, bits: self.s2_bits, len, guess: Guess { slot, ..guess }, replay: flush_btb });
        offer
    }

    /// Ends the cycle. `in_flight` are the guesses of the instructions that are past decode.
    pub fn advance<'a>(
        &mut self,
        run: &mut Run,
        offer: Offer,
        inputs: Inputs,
        in_flight: impl Iterator<Item = &'a mut Guess>,
    ) {
        let s2_replay = self.s2.is_some() && offer.word.is_none() || self.replaying;
        let s2_redirect = inputs.redirect.is_some() || offer.overrules.is_some();
        let fetching = usize::from(self.s1_valid) + usize::from(self.s2.is_some());
        let s0_valid = inputs.redirect.is_some() || self.queue.has_room(fetching);
        let s0_reads = s0_valid && inputs.beat.is_none();
        let update = inputs.resolution.and_then(|resolved| Some((resolved.pc, resolved.update?))).or(offer.update);
        let predicted_bit = self.s2.is_some_and(|s2| s2.prediction.bht());

        self.note_starvation(run, &offer, &inputs);
        if s2_redirect {
            self.partial = None;
        } else if offer.word.is_some() {
            self.partial = offer.partial;
        }
        let advances = !s2_replay && !s2_redirect;
        let found = self.look_up(run, &inputs, s2_replay, advances, s0_reads);
        let fate = match offer.overrules {
            _ if advances => {
                if found == Found::Word {
                    Fate::Word
                } else {
                    Fate::Steers
                }
            }
            _ if inputs.redirect.is_some() => Fate::Redirected,
            _ if s2_replay && !s0_valid => Fate::Held,
            _ if s2_replay => Fate::Replayed,
            Some(Some(_)) => Fate::Redirected,
            _ => Fate::Steers,
        };
        let (prediction, target, guess) = self.predict(run, fate, update);
        if offer.flush_btb {
            run.change_predictor(Query::FlushBtb);
            run.touched = None;
            self.lines.clear();
        }
        self.advance_refill(run, &inputs);

        let sequential = if prediction.taken() { target } else { (self.s1_pc & !3).wrapping_add(4) };
        let next = if s2_replay { self.s2_pc } else { offer.overrules.flatten().unwrap_or(sequential) };
        self.s2 = advances.then_some(Stage2 { found, prediction, guess });
        self.replaying = s2_replay && !s0_valid;
        self.s2_pc = match (advances, self.replaying) {
            (true, _) => self.s1_pc,
            (false, true) => self.s2_pc,
            (false, false) => 0,
        };
        self.settled &= next == self.s1_pc && !offer.flush_btb;
        self.s1_pc = inputs.redirect.map_or(next, |redirect| redirect.pc);
        (self.s1_valid, self.s1_reads) = (s0_valid, s0_reads);
        self.queue.advance(offer.word, inputs.taken.as_ref());
        if inputs.redirect.is_some() {
            self.queue = FetchQueue::default();
        }

        if let Some(query) = offer.stack.filter(|_| !self.wrong_path) {
            run.change_predictor(query);
        }
        let speculated = Some(predicted_bit).filter(|_| offer.branch && !self.wrong_path);
        self.advance_history(run, speculated, inputs.resolution, in_flight);
        self.wrong_path = (self.wrong_path || offer.wrong_path) && inputs.redirect.is_none();
    }

    fn note_starvation(&mut self, run: &Run, offer: &Offer, inputs: &Inputs) {
        let waiting_for = |cause: Cause| cause.of(run.range_owner(self.s2_pc).unwrap_or_default());
        self.starved = match (inputs.redirect, self.s2.map(|s2| s2.found)) {
            (Some(redirect), _) => redirect.charge,
            _ if offer.word.is_some() => waiting_for(Cause::Fetch),
            (_, Some(Found::Miss { .. } | Found::Busy)) => waiting_for(Cause::Icache),
            (_, Some(Found::TlbMiss)) => waiting_for(Cause::Itlb),
            _ => self.starved,
        };
    }

    /// Stage 1 of the TLB and the cache.
    fn look_up(&mut self, run: &mut Run, inputs: &Inputs, s2_replay: bool, advances: bool, s0_reads: bool) -> Found {
        let pc = self.s1_pc;
        let translates = self.s1_valid && !s2_replay;
        let word =
            |run: &Run, fetched| if let Fetched::Hit { contents, .. } = fetched { run.word(contents, pc) } else { 0 };
        let mut fetched = Fetched::Fault;
        if translates && advances {
            fetched = self.lines.get(pc).unwrap_or_else(|| {
                let fetched = Fetched::decode(run.ask(Query::Fetch { pc, touch: true }));
                self.lines.insert(pc, fetched);
                fetched
            });
        } else if translates {
            // The word is dropped, but the TLB has been used.
            fetched = match self.lines.in_page(pc) {
                Some(known) => known,
                None => {
                    self.lines.clear();
                    if run.ask(Query::Translate { pc }) != 0 { Fetched::TlbMiss } else { Fetched::Fault }
                }
            };
        }
        if self.s1_reads {
            self.s2_bits = match (advances, s0_reads) {
                (true, _) => word(run, fetched),
                (false, true) => 0,
                // A dropped word that nothing overwrites is still there when stage 2 is next valid.
                (false, false) => {
                    let dropped = self
                        .lines
                        .get(pc)
                        .unwrap_or_else(|| Fetched::decode(run.ask(Query::Fetch { pc, touch: false })));
                    word(run, dropped)
                }
            };
        }
        if translates && fetched == Fetched::TlbMiss && self.tlb == TlbState::Ready {
            run.ask(Query::MissItlb { pc });
            self.tlb = TlbState::Missed;
        }
        let other_miss = self.refill.is_some() || self.s2.is_some_and(|s2| matches!(s2.found, Found::Miss { .. }));
        match fetched {
            _ if !self.s1_valid => Found::Nothing,
            _ if inputs.tlb_refill => Found::TlbMiss,
            Fetched::TlbMiss => Found::TlbMiss,
            Fetched::Fault | Fetched::Hit { faults: true, .. } => Found::Word,
            _ if !self.s1_reads => Found::Busy,
            Fetched::Hit { .. } => Found::Word,
            Fetched::Miss => Found::Miss { first: !other_miss },
        }
    }

    fn advance_refill(&mut self, run: &mut Run, inputs: &Inputs) {
        if inputs.refill_sent {
            run.ask(Query::StartRefill { pc: self.s2_pc });
            self.refill = Some(true);
        }
        if inputs.beat == Some(Beat::Last) {
            run.ask(Query::FinishRefill { keep: self.refill.take() == Some(true), unstarted: run.unstarted() });
            self.lines.clear();
        }
    }

    /// Enters the page that the walker found.
    pub fn refill_tlb(&mut self, run: &mut Run) {
        run.ask(Query::RefillItlb { keep: self.tlb == TlbState::Waiting });
        self.tlb = TlbState::Ready;
        self.lines.clear();
    }

    /// Applies a retiring instruction's effect at the end of its cycle.
    pub fn maintain(&mut self, run: &mut Run, maintenance: Maintenance, refill_sent: bool) {
        self.lines.clear();
        match maintenance {
            Maintenance::Context => _ = run.ask(Query::SwitchContext),
            Maintenance::Instructions => {
                run.ask(Query::FlushIcache);
                // A request that leaves in this very cycle is not `invalidated`.
                self.refill = self.refill.map(|_| refill_sent);
            }
            Maintenance::Translations => {
                run.ask(Query::FenceTranslations);
                if self.tlb == TlbState::Waiting {
                    self.tlb = TlbState::WaitingInVain;
                }
            }
        }
    }
}
