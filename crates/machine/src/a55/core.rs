//! The Cortex-A55's keys, and its model as the run loop sees it.

use config::{Key, Settings, Value};
use core_isa::aarch64::{Aarch64, Pe};
use process::Stale;
use saved::Exchange;
use timing::a55::{self, CONSTANTS, Code, Constant, Constants, CortexA55, Parameters, Scale};
use timing::{Basis, Batch, Cause, Ledger, Source};

use crate::free_run::FreeRun;
use crate::platform::Core;
use crate::{Error, keys};

fn key(&Constant { name, default, scale, doc, .. }: &Constant) -> Key {
    match scale {
        Scale::Count(least, most) => Key::integer(name, default, least, most, doc),
        Scale::PowerOfTwo(least, most) => Key::integer(name, default, least, most, doc).power_of_two(),
        Scale::Bytes(least, most) => Key::size(name, default, least, most, doc).power_of_two(),
    }
}

pub(super) fn keys() -> Vec<Key> {
    CONSTANTS.iter().map(key).collect()
}

pub(super) fn constants(settings: &Settings) -> Result<Constants, Error> {
    // Each cache's ways follow its size.
    for pair in CONSTANTS.windows(2).filter(|pair| matches!(pair[0].scale, Scale::Bytes(..))) {
        if settings.integer(&key(&pair[0])) > 0 {
            keys::geometry(settings, &key(&pair[0]), &key(&pair[1]))?;
        }
    }
    Ok(Constants::new(|name| match settings.get(name) {
        Some(Value::Integer(value) | Value::Size(value)) => value,
        _ => unreachable!("every constant is a key with a number"),
    }))
}

impl Source<dyn Code> for FreeRun<'_, Aarch64> {
    #[inline(always)]
    fn code(&self) -> &dyn Code {
        self.cpu
    }
}

impl Core<Aarch64> for CortexA55 {
    const WIDTH: u64 = 2;
    #[rustfmt::skip]
    const EVENTS: &[&str] = &[
        "icache_misses", "dcache_misses", "dcache_writebacks",
        "itlb_misses", "dtlb_misses", "itlb_refills", "dtlb_refills", "stage2_reads",
        "prefetches", "memory_reads", "memory_writes",
    ];
    const PARTS: &[(&str, &[&str])] = a55::PARTS;
    const WAITS_AHEAD: &[Cause] = &[];
    const STAGES: &[&str] = &["Is"];
    type Parameters = Parameters;
    type Snapshot = a55::Snapshot;

    fn parameters(settings: &Settings) -> Result<Parameters, Error> {
        let (memo_bytes, memo_visits) = keys::memo(settings);
        Ok(Parameters { constants: constants(settings)?, memo_bytes, memo_visits })
    }

    fn new(parameters: Parameters, pe: &Pe, clock: u64) -> Self {
        let mut core = CortexA55::new(parameters, pe.pc);
        core.set_clock(clock);
        core.catch_up(&pe.outcomes);
        core
    }

    fn advance(&mut self, batch: &Batch, pe: &Pe) {
        self.advance(batch, pe);
    }

    #[inline(always)]
    fn follow(&mut self, run: &mut FreeRun<Aarch64>) {
        self.follow(run);
    }

    fn divert(&mut self, pe: &Pe) {
        self.divert(pe.pc, &pe.outcomes, pe);
    }

    fn spend(&mut self, cause: Cause, owner: timing::Owner, cycles: u64) {
        self.spend(cause, owner, cycles);
    }

    fn invalidate(&mut self, stale: Stale) {
        if stale == Stale::Code {
            self.invalidate_instructions();
        }
    }

    fn lighten(&mut self, instructions: u64) {
        self.lighten(instructions);
    }

    fn snapshot(&mut self) -> Self::Snapshot {
        self.snapshot()
    }

    fn restore(&mut self, snapshot: &Self::Snapshot) {
        self.restore(snapshot);
    }

    fn exchange(&mut self, part: &str, x: &mut Exchange, pe: &mut Pe) {
        self.exchange(part, x, &mut pe.outcomes);
    }

    fn forget(&mut self) {
        self.forget();
    }

    #[inline]
    fn clock(&self) -> u64 {
        self.clock()
    }

    fn last_retirement(&self) -> u64 {
        self.last_retirement()
    }

    fn worst_case(&self) -> (u64, u64) {
        self.worst_case()
    }

    fn ledger(&self, owners: usize) -> Ledger {
        self.ledger_of(owners)
    }

    fn use_memo(&mut self, uses: bool) {
        self.use_memo(uses);
    }

    fn events(&self) -> Vec<u64> {
        let it = self.events();
        let of_caches = [it.icache_misses, it.dcache_misses, it.dcache_writebacks];
        let of_tlbs = [it.itlb_misses, it.dtlb_misses, it.itlb_refills, it.dtlb_refills, it.stage2_reads];
        [&of_caches[..], &of_tlbs, &[it.prefetches, it.memory_reads, it.memory_writes]].concat()
    }

    fn basis(cause: Cause) -> Basis {
        a55::basis(cause)
    }
}
