//! A sweep's page. Each chart varies one thing, and keeps the others at their first values.

use report::page::{Bar, Chart, Page, Point, by_cause, by_owner};
use report::relative_change;

use super::Sweep;
use super::plan::Run;
use crate::{Reason, Report};

const MOST_ROWS: usize = 48;
const MOST_CURVES: usize = 12;
const PERCENT: &str = "overhead in percent";

struct Results<'a> {
    sweep: &'a Sweep,
    reports: &'a [Report],
}

impl Results<'_> {
    /// Each layout's at a run's settings, unless one has gone wrong.
    fn reports(&self, at: &Run) -> Option<&[Report]> {
        let (first, count) =
            (self.sweep.runs.iter().position(|run| run == at)?, self.sweep.plan.programs[at.program].layouts.len());
        let is_sound = |it: &Report| it.exit.code == 0 || it.exit.reason == Reason::InstructionLimit;
        Some(&self.reports[first..first + count]).filter(|reports| reports.iter().all(is_sound))
    }

    fn cycles(&self, at: &Run) -> Option<Vec<f64>> {
        Some(self.reports(at)?.iter().map(|report| report.cycles as f64).collect())
    }

    /// Over its baseline at the same settings.
    fn overhead(&self, at: &Run) -> Option<Point> {
        let programs = &self.sweep.plan.programs;
        let baseline = programs[at.program].baseline.as_ref()?;
        let program = programs.iter().position(|other| other.name.text == baseline.text)?;
        Some(relative_change(&self.cycles(&Run { program, ..at.clone() })?, &self.cycles(at)?))
    }

    /// Over the same layouts at other settings.
    fn change(&self, from: &Run, to: &Run) -> Option<Point> {
        let ratios: Vec<_> =
            self.cycles(from)?.iter().zip(self.cycles(to)?).map(|(before, after)| after / before.max(1.0)).collect();
        Some(relative_change(&vec![1.0; ratios.len()], &ratios))
    }

    fn label(&self, run: &Run) -> String {
        let (program, configuration) =
            (&self.sweep.plan.programs[run.program], &self.sweep.plan.configurations[run.configuration]);
        [&*program.name.text, &configuration.name].join(", ").trim_end_matches(", ").into()
    }

    fn curves(&self, page: &mut Page, starts: &[&Run]) {
        for (axis, (key, values)) in self.sweep.plan.axes.iter().enumerate() {
            let mut draw = |heading: &str, title: &str, point: &dyn Fn(&Run, &Run) -> Option<Point>| {
                let curve = |start: &&Run| {
                    let mut run = (*start).clone();
                    let points = (0..values.len()).map(|value| {
                        run.values[axis] = value;
                        point(start, &run)
                    });
                    Some((self.label(start), Vec::from_iter(points)))
                        .filter(|curve| curve.1.iter().any(Option::is_some))
                };
                for curves in Vec::from_iter(starts.iter().filter_map(curve)).chunks(MOST_CURVES) {
                    let places = values.iter().map(|value| value.text.clone()).collect();
                    page.chart(
                        &format!("{heading} against {}", key.text),
                        &Chart::Curves(title.into(), key.text.clone(), places, curves.into()),
                    );
                }
            };
            draw("Cycles", &format!("percent more cycles than at {}", values[0].text), &|start, run| {
                self.change(start, run)
            });
            draw("Overhead", PERCENT, &|_, run| self.overhead(run));
        }
    }
}

pub fn draw(sweep: &Sweep, name: &str, reports: &[Report], warnings: &[String]) -> Page {
    let (mut page, results) = (Page::new(&format!("The sweep {name}")), Results { sweep, reports });
    let starts: Vec<_> = sweep.runs.iter().filter(|run| run.is_first()).take(MOST_ROWS).collect();
    page.say(&format!(
        "It has {} runs. In each chart, the keys that it does not vary have their first values. A point is the mean over layouts, with \
         its 95% interval if there are several. The stacks are of the first layout. At most {MOST_ROWS} programs and configurations are \
         drawn, and no run that has failed; results.csv has them all.",
        reports.len()
    ));
    warnings.iter().for_each(|warning| page.warn(warning));
    let bar = |run: &&Run| Some(Bar { point: results.overhead(run)?, ..Bar::new(&results.label(run), 0.0) });
    let overheads: Vec<_> = starts.iter().filter_map(bar).collect();
    if !overheads.is_empty() {
        page.chart("Overhead over each baseline", &Chart::Bars(PERCENT.into(), overheads));
    }
    results.curves(&mut page, &starts);
    let firsts: Vec<_> =
        starts.iter().filter_map(|run| Some((results.label(run), results.reports(run)?.first()?))).collect();
    page.chart("Cycles by cause", &by_cause(&firsts));
    page.chart("Cycles by owner", &by_owner(&firsts));
    page.hottest(&firsts);
    page.listing("The plan", &sweep.plan.text);
    firsts
        .first()
        .into_iter()
        .for_each(|(label, report)| page.configuration(&format!("The configuration of {label}"), &report.config));
    page
}
