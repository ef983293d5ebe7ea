//! What a run would have cost with a protection that its guest was built without.

use std::fmt::{self, Formatter};

use serde::{Deserialize, Serialize};

use crate::comparison::{region, signed};
use crate::screen::{printable, thousands, wrap};
use crate::{Map, Mechanism, Overhead, Report, ratio, relative_change};

pub(crate) const LEFT_OUT: &str = "These are estimates. They leave out what a compiler would do differently around the added \
    instructions, where a real build would have its data, and a kernel's work for keys. An interval is over placements of the \
    code; without one, placement alone may move a figure by 3 points.";

/// The estimate for one protection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Estimate {
    /// All the cycles that the run would take.
    pub cycles: u64,
    /// What that adds, as a percentage of the plain run's.
    pub percent: f64,
    /// Where that lies for the mean over all placements of the code, with 95% confidence; `None` with only one.
    pub interval: Option<[f64; 2]>,
    /// How many were run.
    pub placements: usize,
    /// The part of the added cycles that mechanisms own.
    pub direct_cycles: i64,
    /// The rest.
    pub indirect_cycles: i64,
    /// That rest by cause.
    pub causes: Map<i64>,
    /// The mechanisms of the first priced run, with their counters.
    pub mechanisms: Map<Mechanism>,
    /// The same estimate for each region's name.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub regions: Map<Estimate>,
}

impl Estimate {
    /// From the plain run, and for each placement a run without the protection and one with it.
    #[doc(hidden)]
    pub fn new(plain: &Report, sides: [&[Report]; 2]) -> Estimate {
        let [baselines, priced] = sides.map(|side| side.iter().collect::<Vec<_>>());
        let Overhead { cycles: added, direct_cycles, indirect_cycles, causes, .. } = Overhead::of(&baselines, &priced);
        let (percent, placements) = (ratio(100.0 * added as f64, plain.cycles as f64), priced.len());
        let growth = |(before, after): (&&Report, &&Report)| {
            1.0 + ratio(after.cycles as f64 - before.cycles as f64, plain.cycles as f64)
        };
        let half =
            relative_change(&vec![1.0; placements], &Vec::from_iter(baselines.iter().zip(&priced).map(growth))).1;
        let of_region = |name: String| {
            let [baselines, priced] =
                sides.map(|side| side.iter().map(|run| region(run, &name)).collect::<Option<Vec<_>>>());
            Some((Estimate::new(&region(plain, &name)?, [&baselines?, &priced?]), name))
        };
        let names: Map<()> = plain.regions.iter().map(|region| (region.name.clone(), ())).collect();
        Estimate {
            cycles: plain.cycles.saturating_add_signed(added),
            percent,
            interval: half.map(|half| [percent - half, percent + half]),
            placements,
            direct_cycles,
            indirect_cycles,
            causes,
            mechanisms: priced[0].mechanisms.clone(),
            regions: names.into_keys().filter_map(of_region).map(|(estimate, name)| (name, estimate)).collect(),
        }
    }

    /// Half its interval.
    pub fn margin(&self) -> Option<f64> {
        self.interval.map(|[low, high]| (high - low) / 2.0)
    }
}

/// One table for all of a report's estimates.
pub(crate) fn table(f: &mut Formatter<'_>, estimates: &Map<Estimate>) -> fmt::Result {
    if estimates.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n{:<17}{:>15}{:>11}{:9}{:>14}{:>14}", "What if", "cycles", "overhead", "", "direct", "indirect")?;
    let mut row = |name: &str, it: &Estimate| {
        let (cycles, percent) = (thousands(it.cycles), format!("{:+.2}%", it.percent));
        let margin = it.margin().map_or(String::new(), |margin| format!(" ± {margin:.2}"));
        let [direct, indirect] = [it.direct_cycles, it.indirect_cycles].map(signed);
        writeln!(f, "{name:<17.17}{cycles:>15}{percent:>11}{margin:9}{direct:>14}{indirect:>14}")
    };
    for (name, estimate) in estimates {
        row(name, estimate)?;
        estimate.regions.iter().take(8).try_for_each(|(name, it)| row(&format!("  {}", printable(name)), it))?;
    }
    wrap(f, LEFT_OUT)
}
