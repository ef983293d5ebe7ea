//! The counts and the regions in a checkpoint, under the names that reports use.

use std::collections::BTreeMap;

use saved::Exchange;
use timing::{Cause, Owner};

use crate::counts::{Counts, Measure};
use crate::platform::{Core, Platform};
use crate::regions::{Function, Region};
use crate::software::WORK_EVENTS;
use crate::system::System;

impl<P: Platform> System<P> {
    /// Everything that this machine can count.
    fn measures(&self) -> Vec<(String, Measure)> {
        let totals = [
            ("instructions", Measure::Instructions),
            ("untimed_instructions", Measure::Untimed),
            ("cycles", Measure::Cycles),
        ];
        let mut all: Vec<_> = totals.map(|(name, measure)| (name.into(), measure)).into();
        for (owner, name) in self.owners.names().chain([(Owner::NONE, "")]) {
            all.extend(
                Cause::ALL
                    .iter()
                    .map(|&cause| (format!("causes.{}.{name}", cause.name()), Measure::Charge(cause, owner))),
            );
        }
        all.extend(
            P::Core::EVENTS.iter().chain(&WORK_EVENTS).map(|name| (format!("events.{name}"), Measure::Event(name))),
        );
        for (kind, mechanism) in self.kinds.iter().zip(self.cpu.mechanisms()) {
            let named = |name| (format!("mechanisms.{}.{name}", kind.name), Measure::Counter(kind.name, name));
            all.extend(mechanism.counters(0).iter().map(|counter| named(counter.name)));
            all.push((format!("used.{}", kind.name), Measure::Used(kind.name)));
        }
        for (level, name) in P::LEVELS.into_iter().enumerate() {
            all.push((format!("levels.{name}.instructions"), Measure::LevelInstructions(level)));
            all.push((format!("levels.{name}.cycles"), Measure::LevelCycles(level)));
        }
        all
    }

    pub(super) fn exchange_counts(&mut self, x: &mut Exchange, total: &mut Counts) {
        type Named = BTreeMap<String, u64>;
        let (measures, regions) = (self.measures(), &mut self.regions);
        let name = |counts: &Counts| -> Named {
            measures
                .iter()
                .map(|(name, measure)| (name.clone(), counts.get(*measure)))
                .filter(|(_, count)| *count != 0)
                .collect()
        };
        let read = |named: Named| {
            Counts(measures.iter().filter_map(|(name, measure)| Some((*measure, *named.get(name)?))).collect())
        };
        if let Some(named) = x.swap("total", || name(total)) {
            *total = read(named);
        }
        for (key, counts) in [("report_start", &mut regions.origin), ("report_end", &mut regions.end)] {
            if let Some(named) = x.swap(key, || counts.as_ref().map(name)) {
                *counts = named.map(read);
            }
        }
        x.field("dumps", &mut regions.dumps);
        if let Some(reset) =
            x.swap("last_reset", || regions.reset.as_ref().map(|(counts, is_dumped)| (name(counts), *is_dumped)))
        {
            regions.reset = reset.map(|(named, is_dumped)| (read(named), is_dumped));
        }
        if let Some(open) = x.swap("open_regions", || {
            regions.open.iter().map(|(it, start)| (it.clone(), name(start))).collect::<Vec<_>>()
        }) {
            regions.open = open.into_iter().map(|(name, start)| (name, read(start))).collect();
        }
        let closed =
            || regions.closed.iter().map(|it| (it.name.clone(), it.entries, name(&it.counts))).collect::<Vec<_>>();
        if let Some(closed) = x.swap("closed_regions", closed) {
            regions.closed = Vec::from_iter(closed.into_iter().map(|(name, entries, named)| Region {
                name,
                entries,
                counts: read(named),
            }))
            .into();
        }
        let functions =
            || regions.functions.iter().map(|it| (it.name.clone(), it.address, it.call)).collect::<Vec<_>>();
        if let Some(functions) = x.swap("functions", functions) {
            regions.functions =
                functions.into_iter().map(|(name, address, call)| Function { name, address, call }).collect();
        }
        x.field("warnings", &mut self.warnings);
    }
}
