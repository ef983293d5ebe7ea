//! The control of the tile's memory system: the data cache, the TLBs' misses, the walker and the bus.
//!
//! It holds no address and no long count, so it runs as an [`Automaton`](crate::automaton::Automaton), and this code
//! runs only for cycles that are new. It is written to be read, not to be fast.

mod bus;
mod data_cache;
mod signals;
mod store_buffer;
mod walker;

pub(super) use signals::{Command, Inputs, Outputs, Question, Timer};

use serde::{Deserialize, Serialize};

use crate::automaton::Rule;
use crate::ledger::Charge;
use crate::{Cause, Resources};
use bus::{Beat, Bus, Requests, Response};
use data_cache::DataCache;
use signals::Ask;
use walker::{Side, TlbState, Walker};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct MemorySystem {
    dcache: DataCache,
    walker: Walker,
    bus: Bus,
    itlb: TlbState,
    /// The fetch that missed it is still wanted.
    wants_walk: bool,
    /// `s2_request_refill`.
    wants_line: bool,
    /// A refill is on its way; false if `fence.i` has overtaken it.
    refill: Option<bool>,
}

impl Rule for MemorySystem {
    type Question = Question;

    fn cycle(&mut self, inputs: u64, ask: Ask) -> u32 {
        let inputs = Inputs::from_bits_retain(inputs);
        let dcache = self.dcache.begin(ask, inputs, &self.walker, &self.bus);
        let busy = dcache.busy.or(self.walker.is_requesting().then_some(Cause::Itlb)).filter(|_| dcache.core_requests);
        let refill_sent = self.advance_refill(ask, inputs);
        let (data, nacked) = (self.dcache.acquires(), self.dcache.nack().is_some());
        let release = self.dcache.advance(ask, &dcache, &self.walker, &self.bus, inputs.command());
        self.advance_walker(ask, inputs, dcache.busy.is_none(), nacked);
        self.bus.advance(
            ask,
            inputs,
            Requests { instructions: refill_sent, data, probe_taken: dcache.takes_probe, release },
        );
        if let Some(request) = dcache.s1 {
            self.dcache.decide(ask, request, inputs);
        }
        let causes = Outputs::causes(self.dcache.blocks(&self.bus), busy, self.dcache.core_nack());
        (causes | self.dcache.outputs(&self.bus) | self.fetch_outputs()).bits()
    }
}

impl MemorySystem {
    /// Whether the reservation holds when the request now in stage 1 reaches stage 2.
    pub fn holds_reservation(&self) -> bool {
        self.dcache.holds_reservation()
    }

    /// Who pays for a device load that has yet to write one of `hazards`.
    pub fn device_hazard(&self, hazards: Resources) -> Option<Charge> {
        self.dcache.device_hazard(hazards)
    }

    /// True if fetch's request leaves in this cycle.
    fn advance_refill(&mut self, ask: Ask, inputs: Inputs) -> bool {
        let sent =
            std::mem::replace(&mut self.wants_line, inputs.contains(Inputs::WANTS_LINE)) && !self.dcache.uses_bus();
        if sent {
            ask(Question::StartRefill);
            self.refill = Some(true);
        }
        if self.bus.response == Some(Response::Instructions(Beat::Last)) {
            ask(Question::FinishRefill { keep: self.refill.take() == Some(true) });
        }
        if inputs.contains(Inputs::FENCE_INSTRUCTIONS) {
            // A request that leaves in this very cycle is not `invalidated`.
            self.refill = self.refill.map(|_| sent);
        }
        sent
    }

    /// Ends the cycle of the walker and of the TLBs' misses. The data TLB goes first.
    fn advance_walker(&mut self, ask: Ask, inputs: Inputs, cache_ready: bool, nacked: bool) {
        let request = match self.dcache.tlb {
            TlbState::Requesting => Some(Side::Data),
            _ => self.wants_walk.then_some(Side::Instruction),
        };
        match self.walker.responding {
            Some(Side::Instruction) => {
                ask(Question::RefillItlb { keep: std::mem::take(&mut self.itlb) == TlbState::Waiting });
            }
            Some(Side::Data) => self.dcache.tlb = TlbState::Ready,
            None => {}
        }
        let accepted = self.walker.advance(ask, request, cache_ready, nacked);
        self.dcache.tlb = match self.dcache.tlb {
            _ if accepted == Some(Side::Data) => TlbState::Waiting,
            TlbState::Missed => TlbState::Requesting,
            other => other,
        };
        self.itlb = match self.itlb {
            _ if accepted == Some(Side::Instruction) => TlbState::Waiting,
            _ if inputs.contains(Inputs::MISSED_ITLB) => TlbState::Requesting,
            TlbState::Requesting if !self.wants_walk => TlbState::Ready,
            other => other,
        };
        self.wants_walk = self.itlb == TlbState::Requesting && inputs.contains(Inputs::WANTS_WALK);
        if inputs.contains(Inputs::FENCE_TRANSLATIONS) {
            self.walker.fence();
            if self.itlb == TlbState::Waiting {
                self.itlb = TlbState::WaitingInVain;
            }
        }
    }

    fn fetch_outputs(&self) -> Outputs {
        let mut outputs = Outputs::empty();
        outputs.set(Outputs::REFILLING, self.refill.is_some());
        outputs.set(Outputs::ITLB_BUSY, self.itlb != TlbState::Ready);
        outputs.set(Outputs::ITLB_REQUESTING, self.itlb == TlbState::Requesting);
        outputs.set(Outputs::ITLB_REFILL, self.walker.responding == Some(Side::Instruction));
        outputs.set(Outputs::BEAT, matches!(self.bus.response, Some(Response::Instructions(_))));
        outputs.set(Outputs::LAST_BEAT, self.bus.response == Some(Response::Instructions(Beat::Last)));
        outputs
    }
}
