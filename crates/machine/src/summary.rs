//! From the ledger and the mechanisms' counters to a report.

use report::{Host, Map, Mechanism, Part, Report};
use timing::{Cause, Ledger, Owner};

use crate::Machine;
use crate::clock::Clock;

impl Machine {
    /// What the run has cost so far.
    pub fn report(&self) -> Report {
        let ledger = self.clock.ledger(&self.hart);
        let mut report = Report::default();
        report.exit = self.exit.clone();
        report.instructions = self.instructions();
        report.cycles = self.cycles();
        report.causes = Cause::ALL.iter().map(|&cause| (cause.name().into(), ledger.total(cause))).collect();
        report.core = "rocket".into();
        report.guest_seconds = self.board.seconds(report.cycles);
        report.config = self.config.settings.to_json();
        report.host = Host::new(self.host_time.as_secs_f64(), report.instructions, report.cycles);
        report.functional = matches!(self.clock, Clock::Functional { .. });
        if let Clock::Rocket { core, .. } = &self.clock {
            let events = core.events();
            let counts = [
                ("icache_misses", events.icache_misses),
                ("dcache_misses", events.dcache_misses),
                ("dcache_writebacks", events.dcache_writebacks),
                ("itlb_misses", events.itlb_misses),
                ("dtlb_misses", events.dtlb_misses),
            ];
            report.events = counts.map(|(name, count)| (name.into(), count)).into();
        }

        let mut mechanisms = self.owned_cycles(&ledger);
        for (kind, attached) in self.kinds.iter().zip(self.hart.mechanisms()) {
            let mechanism = &mut mechanisms[kind.name];
            for counter in attached.counters(self.hart.translated_accesses()).unwrap_or_default() {
                mechanism.counters.insert(counter.name, counter.description, counter.value);
            }
            report.assumed_cycles += if kind.assumed && !report.functional { mechanism.cycles } else { 0 };
        }
        for (name, mechanism) in mechanisms {
            if mechanism.cycles > 0 || mechanism.counters.iter().next().is_some() {
                report.add_mechanism(name, mechanism);
            }
        }
        report
    }

    fn owned_cycles(&self, ledger: &Ledger) -> Map<Mechanism> {
        let mut mechanisms = Map::<Mechanism>::default();
        for (owner, name, part) in self.owners.iter() {
            let mechanism = mechanisms.entry(name.into()).or_default();
            let (instructions, cycles) =
                (ledger.cycles(Cause::Issue, owner), by_cause(ledger, owner).map(|(_, cycles)| cycles).sum());
            mechanism.instructions += instructions;
            mechanism.cycles += cycles;
            for (cause, cycles) in by_cause(ledger, owner) {
                *mechanism.causes.entry(cause.name().into()).or_default() += cycles;
            }
            if let Some(part) = part {
                mechanism.parts.insert(part.into(), Part::new(instructions, cycles));
            }
        }
        mechanisms
    }
}

fn by_cause(ledger: &Ledger, owner: Owner) -> impl Iterator<Item = (Cause, u64)> {
    Cause::ALL.iter().map(move |&cause| (cause, ledger.cycles(cause, owner))).filter(|&(_, cycles)| cycles > 0)
}
