//! From the ledger and the mechanisms' counters to a report.

use report::{Host, Map, Mechanism, Part, Report};
use timing::{Basis, Cause, Ledger, Owner};

use crate::platform::{Core, Platform};
use crate::system::System;

impl<P: Platform> System<P> {
    pub fn report(&self) -> Report {
        let ledger = self.clock.ledger(&self.cpu);
        let mut report = Report::default();
        report.exit = self.exit.clone();
        report.instructions = self.cpu.retired;
        report.cycles = self.cycles();
        report.causes = Cause::of_cycles().map(|cause| (cause.name().into(), ledger.total(cause))).collect();
        report.core = P::NAME.into();
        report.guest_seconds = self.board.seconds(report.cycles);
        report.config = self.settings.to_json();
        report.host = Host::new(self.host_time.as_secs_f64(), report.instructions, report.cycles);
        report.functional = self.clock.core().is_none();
        if let Some(core) = self.clock.core() {
            report.events = core.events().into_iter().map(|(name, count)| (name.into(), count)).collect();
            report.fitted_cycles = self.cycles_on(Basis::Fitted, &ledger);
            report.assumed_cycles = self.cycles_on(Basis::Assumed, &ledger);
        }

        let mut mechanisms = self.owned_cycles(&ledger);
        for (kind, attached) in self.kinds.iter().zip(self.cpu.mechanisms()) {
            let mechanism = &mut mechanisms[kind.name];
            for counter in attached.counters(P::translated_accesses(&self.cpu)).unwrap_or_default() {
                mechanism.counters.insert(counter.name, counter.description, counter.value);
            }
        }
        for (name, mechanism) in mechanisms {
            if mechanism.cycles + mechanism.instructions > 0 || mechanism.counters.iter().next().is_some() {
                report.add_mechanism(name, mechanism);
            }
        }
        report
    }

    /// The cycles whose least sure constant has this basis.
    fn cycles_on(&self, basis: Basis, ledger: &Ledger) -> u64 {
        let is_assumed = |name| self.kinds.iter().any(|kind| kind.name == name && kind.assumed);
        let owners = self.owners.iter().map(|(owner, name, _)| (owner, is_assumed(name))).chain([(Owner::NONE, false)]);
        let of_owner = |(owner, assumed)| {
            let has_it = move |cause| basis == if assumed { Basis::Assumed } else { P::Core::basis(cause) };
            by_cause(ledger, owner).filter(move |&(cause, _)| has_it(cause)).map(|(_, cycles)| cycles)
        };
        owners.flat_map(of_owner).sum()
    }

    fn owned_cycles(&self, ledger: &Ledger) -> Map<Mechanism> {
        let mut mechanisms = Map::<Mechanism>::default();
        for (owner, name, part) in self.owners.iter() {
            let mechanism = mechanisms.entry(name.into()).or_default();
            let (instructions, cycles) =
                (ledger.instructions(owner), by_cause(ledger, owner).map(|(_, cycles)| cycles).sum());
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
    Cause::of_cycles().map(move |cause| (cause, ledger.cycles(cause, owner))).filter(|&(_, cycles)| cycles > 0)
}
