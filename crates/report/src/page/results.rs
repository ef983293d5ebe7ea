//! The pages of a run and of a comparison.

use super::{Bar, Chart, Page};
use crate::estimate::LEFT_OUT;
use crate::screen::{thousands, title};
use crate::{Cell, Comparison, Map, Overhead, Report, ratio};

const MOST_ROWS: usize = 16;
const PERCENT: &str = "overhead in percent";

/// A stack of cycles by cause for each named run.
pub fn by_cause(runs: &[(String, &Report)]) -> Chart {
    let causes = |run: &Report| run.causes.iter().map(|(name, &cycles)| (name.clone(), cycles as f64)).collect();
    Chart::Stacks("cycles".into(), runs.iter().map(|(name, run)| (name.clone(), causes(run))).collect())
}

/// The same by owner.
pub fn by_owner(runs: &[(String, &Report)]) -> Chart {
    let owners = |run: &Report| {
        let owned = run.mechanisms.iter().map(|(name, it)| (title(name).to_owned(), it.cycles as f64));
        let rest = run.cycles as f64 - owned.clone().map(|it| it.1).sum::<f64>();
        [("the guest's own".into(), rest)].into_iter().chain(owned).collect()
    };
    Chart::Stacks("cycles".into(), runs.iter().map(|(name, run)| (name.clone(), owners(run))).collect())
}

fn bars<T: Copy>(values: &Map<T>, value: impl Fn(T) -> f64) -> Vec<Bar> {
    let all = values.iter().map(|(name, &it)| Bar::new(title(name), value(it)));
    all.filter(|bar| bar.point.0 != 0.0).take(MOST_ROWS).collect()
}

impl Page {
    fn stacks(&mut self, runs: &[(String, &Report)]) {
        self.chart("Cycles by cause", &by_cause(runs));
        self.chart("Cycles by owner", &by_owner(runs));
    }

    /// Adds a table with the first few functions of each named run.
    pub fn hottest(&mut self, runs: &[(String, &Report)]) {
        let rows = runs.iter().flat_map(|(label, run)| {
            let row = move |(name, &cycles)| vec![Cell::text(label), Cell::text(name), Cell::Number(thousands(cycles))];
            run.functions.iter().take(5).map(row)
        });
        self.table(
            "The hottest functions, estimated by sampling",
            &["Run", "Function", "Cycles"],
            &rows.collect::<Vec<_>>(),
        );
    }

    fn functions(&mut self, heading: &str, run: &Report) {
        if !run.functions.is_empty() {
            self.chart(
                heading,
                &Chart::Bars("cycles, estimated by sampling".into(), bars(&run.functions, |it| it as f64)),
            );
        }
    }

    fn mechanisms(&mut self, run: &Report) {
        let rows = run.mechanisms.iter().flat_map(|(name, it)| {
            let own = [("instructions", it.instructions), ("cycles", it.cycles)];
            let counts = own.into_iter().chain(it.counters.iter().map(|(_, meaning, count)| (meaning, count)));
            counts.map(|(what, count)| vec![Cell::text(title(name)), Cell::text(what), Cell::Number(thousands(count))])
        });
        self.table("Mechanisms", &["Mechanism", "Figure", "Count"], &rows.collect::<Vec<_>>());
    }
}

impl Report {
    /// Its page, for a program of this name.
    #[doc(hidden)]
    pub fn to_page(&self, name: &str) -> Page {
        let mut page = Page::new(&format!("{name} on {}", if self.core.is_empty() { "no core" } else { &self.core }));
        page.say(&self.exit.to_string());
        let (instructions, cycles, cpi) =
            (thousands(self.instructions), thousands(self.cycles), self.cpi().unwrap_or(0.0));
        page.say(&format!("{instructions} instructions took {cycles} cycles, at a CPI of {cpi:.3}."));
        for (basis, cycles) in
            [("fitted", self.fitted_cycles), ("assumed", self.assumed_cycles)].into_iter().filter(|it| it.1 > 0)
        {
            page.say(&format!("Cycles that rest on {basis} constants: {}.", thousands(cycles)));
        }
        let functional = self.functional.then_some("timing was off, so these cycles say nothing about cost");
        self.warnings.iter().map(String::as_str).chain(functional).for_each(|warning| page.warn(warning));
        if !self.what_if.is_empty() {
            let estimates =
                self.what_if.iter().map(|(name, it)| Bar { point: (it.percent, it.margin()), ..Bar::new(name, 0.0) });
            page.chart("What if it were protected", &Chart::Bars(PERCENT.into(), estimates.collect()));
            page.say(LEFT_OUT);
        }
        let regions: Vec<_> = self.regions.iter().take(MOST_ROWS).map(|it| (it.name.clone(), it.to_report())).collect();
        page.stacks(
            &[(name.into(), self)]
                .into_iter()
                .chain(regions.iter().map(|(name, it)| (name.clone(), it)))
                .collect::<Vec<_>>(),
        );
        page.functions("The hottest functions", self);
        page.mechanisms(self);
        page.configuration("Configuration", &self.config);
        page
    }
}

impl Comparison {
    /// Its page, for sides of these names.
    pub fn to_page(&self, [baseline, protected]: [&str; 2]) -> Page {
        let mut page = Page::new(&format!("{protected} against {baseline}"));
        let Some(overhead) = &self.overhead else {
            page.say(&format!("There is no overhead to give, since a run did not reach its end. {}", self.exit));
            return page;
        };
        page.say(&format!(
            "The overhead on {} is {}.",
            self.baseline.core,
            overhead.to_string().lines().next().unwrap_or_default()
        ));
        self.warnings.iter().for_each(|warning| page.warn(warning));
        let bar = |(name, it): (&str, &Overhead)| Bar {
            point: (it.percent, it.interval.map(|[low, high]| (high - low) / 2.0)),
            ..Bar::new(name, 0.0)
        };
        let regions = self.regions.iter().take(MOST_ROWS).map(|(name, it)| (name.as_str(), it));
        page.chart(
            "Overhead",
            &Chart::Bars(PERCENT.into(), [("the whole run", overhead)].into_iter().chain(regions).map(bar).collect()),
        );
        let mean = ratio(self.layouts[0].iter().map(|run| run.cycles as f64).sum(), self.layouts[0].len() as f64);
        let points = |cycles: i64| ratio(100.0 * cycles as f64, mean);
        let parts = [bars(&overhead.mechanisms, points), bars(&overhead.causes, points)].concat();
        page.chart("Its parts: direct by owner, then indirect by cause", &Chart::Bars(PERCENT.into(), parts));
        page.stacks(&[("baseline".into(), &self.baseline), ("protected".into(), &self.protected)]);
        page.say("Those two, and the hottest functions, are of the first layout of each side.");
        if !overhead.functions.is_empty() {
            let changes = bars(&overhead.functions, |it| it as f64);
            page.chart(
                "The functions that changed most",
                &Chart::Bars("added cycles, estimated by sampling".into(), changes),
            );
        }
        page.functions("The hottest functions of the protected build", &self.protected);
        page.mechanisms(&self.protected);
        let runs = self.layouts.iter().flat_map(|(side, runs)| {
            runs.iter().map(move |run| {
                vec![
                    Cell::text(side),
                    Cell::text(&run.file),
                    Cell::Number(thousands(run.instructions)),
                    Cell::Number(thousands(run.cycles)),
                ]
            })
        });
        page.table("Layouts", &["Side", "File", "Instructions", "Cycles"], &runs.collect::<Vec<_>>());
        page.configuration("Configuration", &self.baseline.config);
        page
    }
}
