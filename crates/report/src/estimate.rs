//! What a run would have cost with a protection that its guest was built without.

use std::fmt::{self, Formatter};

use serde::{Deserialize, Serialize};

use crate::comparison::{region, signed};
use crate::screen::{printable, thousands, wrap};
use crate::{Map, Mechanism, Overhead, Report};

pub(crate) const LEFT_OUT: &str = "These are estimates. They leave out what a compiler would do differently around the added \
    instructions, and a kernel's work for keys; and they rest on this one layout.";

/// The estimate for one protection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Estimate {
    /// All the cycles that the run would take.
    pub cycles: u64,
    /// What that adds, as a percentage of the plain run's.
    pub percent: f64,
    /// The part of the added cycles that mechanisms own.
    pub direct_cycles: i64,
    /// The rest.
    pub indirect_cycles: i64,
    /// That rest by cause.
    pub causes: Map<i64>,
    /// The mechanisms of the priced run, with their counters.
    pub mechanisms: Map<Mechanism>,
    /// The same estimate for each region's name.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub regions: Map<Estimate>,
}

impl Estimate {
    /// From the plain run and the priced one.
    pub fn new(plain: &Report, priced: &Report) -> Estimate {
        let Overhead { percent, direct_cycles, indirect_cycles, causes, .. } = Overhead::of(&[plain], &[priced]);
        let names: Map<()> = plain.regions.iter().map(|region| (region.name.clone(), ())).collect();
        let of_region = |name: String| Some((Estimate::new(&region(plain, &name)?, &region(priced, &name)?), name));
        let regions = names.into_keys().filter_map(of_region).map(|(estimate, name)| (name, estimate)).collect();
        let (cycles, mechanisms) = (priced.cycles, priced.mechanisms.clone());
        Estimate { cycles, percent, direct_cycles, indirect_cycles, causes, mechanisms, regions }
    }
}

/// One table for all of a report's estimates.
pub(crate) fn table(f: &mut Formatter<'_>, estimates: &Map<Estimate>) -> fmt::Result {
    if estimates.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n{:<19}{:>16}{:>12}{:>16}{:>16}", "What if", "cycles", "overhead", "direct", "indirect")?;
    let mut row = |name: &str, it: &Estimate| {
        let (cycles, percent) = (thousands(it.cycles), format!("{:+.2}%", it.percent));
        writeln!(
            f,
            "{name:<19.19}{cycles:>16}{percent:>12}{:>16}{:>16}",
            signed(it.direct_cycles),
            signed(it.indirect_cycles)
        )
    };
    for (name, estimate) in estimates {
        row(name, estimate)?;
        estimate.regions.iter().take(8).try_for_each(|(name, it)| row(&format!("  {}", printable(name)), it))?;
    }
    wrap(f, LEFT_OUT)
}
