//! Rocket's keys, and its model as the run loop sees it.

use config::{Key, Settings};
use core_isa::riscv::{Hart, Rv64};
use process::Stale;
use saved::Exchange;
use timing::rocket::{self, Parameters, Rocket};
use timing::{Basis, Batch, Cause, Code, LINE_SIZE, Ledger, Source};

use crate::Error;
use crate::free_run::FreeRun;
use crate::keys::{self, MIB, keys};
use crate::platform::Core;

keys! {
    KEYS:
    LATENCY = Key::integer("memory.latency", "20", 1, 10_000, "Cycles from a request to RAM until its first beat");
    ICACHE_SIZE = Key::size("icache.size", "16KiB", LINE_SIZE, 4 * MIB, "The instruction cache").power_of_two();
    ICACHE_WAYS = Key::integer("icache.ways", "4", 1, 64, "Its ways").power_of_two();
    DCACHE_SIZE = Key::size("dcache.size", "16KiB", LINE_SIZE, 4 * MIB, "The data cache").power_of_two();
    DCACHE_WAYS = Key::integer("dcache.ways", "4", 1, 64, "Its ways").power_of_two();
    ITLB = Key::integer("itlb.entries", "32", 4, 128, "4 KiB pages in the instruction TLB").power_of_two();
    DTLB = Key::integer("dtlb.entries", "32", 4, 128, "4 KiB pages in the data TLB").power_of_two();
    BTB = Key::integer("btb.entries", "28", 1, 64, "Entries of the branch target buffer");
    RAS = Key::integer("ras.entries", "6", 1, 1024, "Entries of the return address stack");
}

pub(crate) struct Model {
    rocket: Rocket,
    /// What it was built with, until the first instruction has been fetched.
    unstarted: Option<Parameters>,
}

impl Source<dyn Code> for FreeRun<'_, Rv64> {
    #[inline(always)]
    fn code(&self) -> &dyn Code {
        self.cpu
    }
}

impl Core<Rv64> for Model {
    const WIDTH: u64 = 1;
    const EVENTS: &[&str] = &["icache_misses", "dcache_misses", "dcache_writebacks", "itlb_misses", "dtlb_misses"];
    const PARTS: &[(&str, &[&str])] = rocket::PARTS;
    const WAITS_AHEAD: &[Cause] =
        &[Cause::Icache, Cause::Itlb, Cause::Operand, Cause::MulDiv, Cause::Fpu, Cause::Fence];
    const STAGES: &[&str] = &["D", "X", "M", "W"];
    type Parameters = Parameters;
    type Snapshot = (rocket::Snapshot, Option<Parameters>);

    fn parameters(settings: &Settings) -> Result<Parameters, Error> {
        let number = |key| settings.integer(key) as usize;
        let mut parameters = Parameters::default();
        parameters.memory_latency = number(&LATENCY) as u16;
        parameters.icache = keys::geometry(settings, &ICACHE_SIZE, &ICACHE_WAYS)?;
        parameters.dcache = keys::geometry(settings, &DCACHE_SIZE, &DCACHE_WAYS)?;
        parameters.itlb_entries = number(&ITLB);
        parameters.btb_entries = number(&BTB);
        parameters.ras_entries = number(&RAS);
        (parameters.memo_bytes, parameters.memo_visits) = keys::memo(settings);
        parameters.shortcuts = settings.bool(&keys::SHORTCUTS);
        Ok(parameters)
    }

    fn new(parameters: Parameters, hart: &Hart, clock: u64) -> Self {
        let mut rocket = Rocket::new(parameters, hart.pc);
        rocket.set_clock(clock);
        Model { rocket, unstarted: Some(parameters) }
    }

    #[inline]
    fn start(&mut self, hart: &Hart) {
        if self.unstarted.take().is_some() {
            self.rocket.start(hart);
        }
    }

    fn advance(&mut self, batch: &Batch, hart: &Hart) {
        self.rocket.advance(batch, hart);
    }

    #[inline(always)]
    fn follow(&mut self, run: &mut FreeRun<Rv64>) {
        self.rocket.follow(run);
    }

    fn divert(&mut self, hart: &Hart) {
        match self.unstarted {
            Some(parameters) => *self = Model::new(parameters, hart, self.clock()),
            None => self.rocket.divert(hart.pc, hart),
        }
    }

    fn spend(&mut self, cause: Cause, owner: timing::Owner, cycles: u64) {
        self.rocket.spend(cause, owner, cycles);
    }

    fn invalidate(&mut self, stale: Stale) {
        match super::hosting::fence(stale) {
            Some(fence) => self.rocket.fence_translations(fence),
            None => self.rocket.fence_instructions(),
        }
    }

    fn lighten(&mut self, instructions: u64) {
        self.rocket.lighten(instructions);
    }

    fn snapshot(&mut self) -> Self::Snapshot {
        (self.rocket.snapshot(), self.unstarted)
    }

    fn restore(&mut self, (snapshot, unstarted): &Self::Snapshot) {
        self.rocket.restore(snapshot);
        self.unstarted = *unstarted;
    }

    fn exchange(&mut self, part: &str, x: &mut Exchange, hart: &mut Hart) {
        self.rocket.exchange(part, x, hart);
        self.unstarted.take_if(|_| part == "pipeline");
    }

    fn forget(&mut self) {
        self.rocket.forget();
    }

    #[inline]
    fn clock(&self) -> u64 {
        self.rocket.clock()
    }

    fn last_retirement(&self) -> u64 {
        self.rocket.last_retirement()
    }

    fn worst_case(&self) -> (u64, u64) {
        self.rocket.worst_case()
    }

    fn holds_reservation(&self) -> bool {
        self.rocket.holds_reservation()
    }

    fn is_livelocked(&self) -> bool {
        self.rocket.is_livelocked()
    }

    fn ledger(&self, owners: usize) -> Ledger {
        self.rocket.ledger_of(owners)
    }

    fn use_memo(&mut self, uses: bool) {
        self.rocket.use_memo(uses);
    }

    fn events(&self) -> Vec<u64> {
        let events = self.rocket.events();
        vec![
            events.icache_misses,
            events.dcache_misses,
            events.dcache_writebacks,
            events.itlb_misses,
            events.dtlb_misses,
        ]
    }

    fn basis(_: Cause) -> Basis {
        Basis::Measured
    }
}
