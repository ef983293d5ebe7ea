//! The rule's way to the arrays while the memo records. It leaves out the queries whose answers it can tell, and the
//! parts of answers that cannot matter: each query costs time in every replay, and each new answer forks a record.

use super::known_lines::KnownLines;
use super::predictor::{Interest, Prediction, Probe, Shift};
use super::query::{Fetched, Query, Reading};
use super::run::{Fate, Port};
use super::world::{Arrays, World};
use crate::ledger::Charge;
use crate::memo::Tape;
use crate::{Code, LINE_SIZE};

/// What the recorder carries from one record to the next, as a part of the memo's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Knowledge {
    lines: KnownLines,
    /// Changes to the history that the arrays have not been told of.
    pub shift: Shift,
    /// The last cycle looked up this address, so doing it again would change nothing.
    settled: Option<u64>,
}

pub(super) struct Recorder<'r, 't, 'w> {
    tape: &'r mut Tape<'t, World<'w>>,
    known: &'r mut Knowledge,
    /// The latest lookups of the BTB that still hold, so that a stalled fetch does not ask again every cycle.
    predictions: [Option<(u64, Interest, Prediction, u64)>; 2],
    /// The address whose BTB entry was used last.
    touched: Option<u64>,
    /// The last branch that was asked about and where the batch leads, each with its answer.
    taken: Option<(u8, u64)>,
    next_pc: Option<u64>,
}

impl<'r, 't, 'w> Recorder<'r, 't, 'w> {
    pub fn new(tape: &'r mut Tape<'t, World<'w>>, known: &'r mut Knowledge) -> Self {
        Recorder { tape, known, predictions: [None; 2], touched: None, taken: None, next_pc: None }
    }

    fn forget_predictions(&mut self) {
        (self.predictions, self.known.settled) = ([None; 2], None);
    }

    fn may_match(&self, pc: u64) -> bool {
        pc & 2 == 0 && self.known.lines.get(pc).is_none_or(|known| is_listed(known, pc))
    }

    fn ask_predictor(&mut self, pc: u64, interest: Interest, touch: bool) -> (Prediction, u64) {
        let mut recent = self.predictions.iter().flatten();
        let recent = recent.find(|recent| recent.0 == pc && (recent.1 == interest || interest <= Interest::Use));
        if let Some(&(.., prediction, target)) =
            recent.filter(|recent| !recent.2.taken() || touch && self.touched == Some(pc))
        {
            return (prediction, target);
        }
        let probe = Probe::new(pc, std::mem::take(&mut self.known.shift), interest);
        let query = if touch { Query::Predict { probe } } else { Query::Peek { probe } };
        let (prediction, target) = Prediction::decode(self.tape.ask(query));
        if interest == Interest::Nothing {
            self.touched = None;
        } else {
            self.predictions = [Some((pc, interest, prediction, target)), self.predictions[0]];
        }
        if prediction.taken() {
            self.touched = touch.then_some(pc);
        }
        if prediction.zapped() {
            self.predictions = [None; 2];
        }
        (prediction, target)
    }
}

/// Whether the predictors must be asked about a word of this line.
fn is_listed(fetched: Fetched, pc: u64) -> bool {
    !matches!(fetched, Fetched::Hit { lookups, .. } if lookups >> (pc / 4 % 16) & 1 == 0)
}

impl Port for Recorder<'_, '_, '_> {
    const RECORDS: bool = true;

    #[inline(always)]
    fn constants(&mut self) -> (&mut Arrays, &dyn Code) {
        let world = self.tape.constants();
        (world.arrays, world.code)
    }

    #[inline(always)]
    fn ask(&mut self, mut query: Query) -> u64 {
        match &mut query {
            &mut Query::Taken { op } => {
                let known = self.taken.filter(|known| known.0 == op);
                return self.taken.insert(known.unwrap_or_else(|| (op, self.tape.ask(query)))).1;
            }
            Query::NextPc => return *self.next_pc.get_or_insert_with(|| self.tape.ask(query)),
            Query::ShiftHistory { shift } => {
                self.forget_predictions();
                self.known.shift.append(*shift);
                if !self.known.shift.is_full() {
                    return 0;
                }
                *shift = std::mem::take(&mut self.known.shift);
            }
            Query::Train { shift, .. } => {
                self.forget_predictions();
                *shift = std::mem::take(&mut self.known.shift);
            }
            Query::PushReturn { .. } | Query::PopReturn => self.forget_predictions(),
            Query::FlushBtb => {
                self.forget_predictions();
                self.touched = None;
            }
            Query::UpdateBtb { write } => {
                self.forget_predictions();
                self.touched = None;
                // The new entry matches that word of every page.
                let offset = write.offset();
                self.known
                    .lines
                    .forget_if(|line, known| line as u8 == (offset / LINE_SIZE) as u8 && !is_listed(known, offset));
            }
            Query::FinishRefill { .. }
            | Query::FlushIcache
            | Query::RefillItlb { .. }
            | Query::FenceTranslations
            | Query::SwitchContext => self.known.lines.clear(),
            _ => {}
        }
        self.tape.ask(query)
    }

    #[inline(always)]
    fn charge(&mut self, charge: Charge, cycles: u64) {
        self.tape.charge(charge, cycles);
    }

    fn access(&mut self, op: u8, writes: bool, bytes: u8, stores: u8) -> u64 {
        self.tape.ask(match stores {
            _ if writes => Query::Store { op, bytes },
            0 => Query::Load { op, bytes },
            _ => Query::LoadAfterStores { op, bytes, stores },
        })
    }

    fn speculate(&mut self, is: bool, taken: bool) {
        if is {
            self.ask(Query::ShiftHistory { shift: Shift::new(0, Some(taken)) });
        }
    }

    fn fetch(&mut self, pc: u64, touch: bool) -> (Reading, u32) {
        let fetched = self.known.lines.get(pc).unwrap_or_else(|| {
            let fetched = Fetched::decode(self.tape.ask(Query::Fetch { pc, touch }));
            if touch {
                self.known.lines.insert(pc, fetched);
            }
            fetched
        });
        fetched.reading()
    }

    fn misses_itlb(&mut self, pc: u64) -> bool {
        self.known.lines.in_page(pc).map(|known| known == Fetched::TlbMiss).unwrap_or_else(|| {
            self.known.lines.clear();
            self.tape.ask(Query::Translate { pc }) != 0
        })
    }

    fn may_predict(&mut self, pc: u64) -> bool {
        self.known.settled = None;
        self.may_match(pc)
    }

    fn predict(&mut self, pc: u64, fate: Fate, touch: bool) -> (Prediction, u64) {
        let may_match = self.may_match(pc);
        let repeats = self.known.settled == Some(pc) && touch && fate > Fate::Steers;
        self.known.settled = (may_match && touch && fate == Fate::Held).then_some(pc);
        let interest = match fate {
            Fate::Branch => Interest::Branch,
            _ if repeats || !may_match => return Default::default(),
            Fate::Word | Fate::Steers => Interest::Target,
            Fate::Redirected | Fate::Held if touch => Interest::Nothing,
            _ => Interest::Use,
        };
        self.ask_predictor(pc, interest, touch)
    }
}
