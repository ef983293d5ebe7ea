//! How fetch uses the predictors: lookups, updates and the global history.

use super::{Fetch, Resolution};
use crate::rocket::fetch_queue::Guess;
use crate::rocket::predecode::{self, Half};
use crate::rocket::predictor::{self, Interest, Prediction, Probe, Slot, Update, Write};
use crate::rocket::query::{Fetched, Query};
use crate::rocket::run::Run;
use crate::{LINE_SIZE, Transfer};

/// What becomes of stage 1's lookup.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Fate {
    /// It goes on to stage 2 with a word.
    Word,
    /// It has no word, but picks the next address.
    Steers,
    /// It is dropped, and will come again.
    Replayed,
    /// The same, but not before the queue has room.
    Held,
    Redirected,
}

/// Whether an entry for `transfer` may make a word of a line hit that its `lookups` leave out.
fn may_stray(line: u64, fetched: Fetched, transfer: u64) -> bool {
    let listed = matches!(fetched, Fetched::Hit { lookups, .. } if lookups >> (transfer / 4 % 16) & 1 != 0);
    (line ^ (transfer / LINE_SIZE)) as u8 == 0 && !listed
}

impl Fetch {
    /// Stage 1 of the predictors, which look up its address whether it is valid or not, and the BTB's write port.
    pub(super) fn predict(
        &mut self,
        run: &mut Run,
        fate: Fate,
        next_update: Option<(u64, Update)>,
    ) -> (Prediction, u64, Guess) {
        let pc = self.s1_pc;
        let listed = match self.lines.get(pc) {
            Some(Fetched::Hit { lookups, .. }) => lookups >> (pc / 4 % 16) & 1 != 0,
            _ => true,
        };
        let (mut holds_transfer, mut holds_branch) = (false, false);
        if fate == Fate::Word {
            for half in predecode::split(pc, self.s2_bits, self.partial) {
                let transfer = if let Half::Ends(bits) = half { run.uop(bits).transfer } else { Transfer::None };
                holds_transfer |= transfer != Transfer::None;
                holds_branch |= transfer == Transfer::Branch;
            }
        }
        let aligned = pc & 2 == 0;
        let update = std::mem::replace(&mut self.update, next_update);
        let (mut prediction, mut target) = (Prediction::default(), 0);
        let mut slot = if aligned { Slot::Unknown } else { Slot::First };
        // A hit is marked as used a cycle later, unless a write then has the port.
        let touch = update.is_none() && next_update.is_none();
        let repeats = self.settled && touch && fate > Fate::Steers;
        self.settled = touch && fate == Fate::Held;
        if !repeats && (holds_branch || aligned && (listed || holds_transfer)) {
            let interest = match fate {
                Fate::Word if holds_branch => Interest::Branch,
                Fate::Word | Fate::Steers => Interest::Target,
                Fate::Redirected | Fate::Held if touch => Interest::Nothing,
                _ => Interest::Use,
            };
            (prediction, target) = self.ask_predictor(run, interest, touch);
            slot = prediction.slot();
        }
        if let Some((transfer, update)) = update {
            let replaced_page = run
                .change_predictor(Query::UpdateBtb { write: Write::new(transfer, pc, update, prediction.zapped()) })
                != 0;
            run.touched = None;
            self.lines.forget_if(|line, fetched| replaced_page || may_stray(line, fetched, transfer));
            if prediction.taken() && next_update.is_none() {
                run.ask(Query::TouchBtb);
            }
        }
        (prediction, target, Guess { age: 0, bht: holds_branch.then_some(prediction.bht()), slot })
    }

    fn ask_predictor(&mut self, run: &mut Run, interest: Interest, touch: bool) -> (Prediction, u64) {
        let pc = self.s1_pc;
        let recent = run
            .predictions
            .iter()
            .flatten()
            .find(|recent| recent.0 == pc && (recent.1 == interest || interest <= Interest::Use));
        if let Some(&(.., prediction, target)) = recent.filter(|recent| !recent.2.taken() || run.touched == Some(pc)) {
            return (prediction, target);
        }
        let shift = std::mem::take(&mut self.shift);
        let (prediction, target) =
            Prediction::decode(run.ask(Query::Predict { probe: Probe::new(pc, shift, interest, touch) }));
        if interest == Interest::Nothing {
            run.touched = None;
        } else {
            run.predictions = [Some((pc, interest, prediction, target)), run.predictions[0]];
        }
        if prediction.taken() {
            run.touched = touch.then_some(pc);
        }
        if prediction.zapped() {
            run.predictions = [None; 2];
            self.lines.clear();
        }
        (prediction, target)
    }

    pub(super) fn advance_history<'a>(
        &mut self,
        run: &mut Run,
        speculated: Option<bool>,
        resolution: Option<Resolution>,
        in_flight: impl Iterator<Item = &'a mut Guess>,
    ) {
        let (mut trained, mut repaired) = (false, false);
        if let Some(Resolution { pc, guess, taken, mispredicted, .. }) = resolution {
            // Writing the value that is there already would only make the memo longer.
            if let Some(taken) = taken.filter(|&taken| guess.bht != Some(taken) && self.clearing == 0) {
                run.change_predictor(Query::Train {
                    index: predictor::bht_index(pc),
                    shift: std::mem::take(&mut self.shift),
                    age: guess.age,
                    taken,
                });
                (trained, self.settled) = (true, false);
            }
            if mispredicted {
                self.shift.rewind(guess.age);
                taken.inspect(|&taken| self.shift.push(taken));
                (repaired, self.settled) = (true, false);
            }
        }
        let speculated = speculated.filter(|_| !repaired);
        speculated.inspect(|&taken| self.shift.push(taken));
        if repaired || speculated.is_some() {
            run.predictions = [None; 2];
        }
        if trained || speculated.is_some() {
            let amend = |guess: &mut Guess| {
                guess.age += u8::from(speculated.is_some());
                guess.bht.take_if(|_| trained);
            };
            in_flight.for_each(amend);
            self.queue.guesses().chain(self.s2.as_mut().map(|s2| &mut s2.guess)).for_each(amend);
        }
        self.clearing = self.clearing.saturating_sub(1);
        if self.shift.is_full() {
            run.ask(Query::ShiftHistory { shift: std::mem::take(&mut self.shift) });
        }
    }
}
