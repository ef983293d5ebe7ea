//! `results.csv`: a row for each run, and a column for each thing that was chosen or counted.

use report::{Cell, Map};
use serde_json::Value;

use super::Sweep;
use crate::Report;

/// Every count of a report, by its column.
fn counts(report: &Report) -> Map<u64> {
    let mut all = Map::from_iter([("instructions".into(), report.instructions), ("cycles".into(), report.cycles)]);
    all.extend([("assumed_cycles".into(), report.assumed_cycles), ("fitted_cycles".into(), report.fitted_cycles)]);
    all.extend(report.causes.iter().map(|(name, &cycles)| (format!("causes.{name}"), cycles)));
    all.extend(report.events.iter().map(|(name, &count)| (format!("events.{name}"), count)));
    for (name, it) in &report.mechanisms {
        let own = [("instructions", it.instructions), ("cycles", it.cycles)];
        let figures = own.into_iter().chain(it.counters.iter().map(|(counter, _, count)| (counter, count)));
        all.extend(figures.map(|(figure, count)| (format!("mechanisms.{name}.{figure}"), count)));
    }
    for region in &report.regions {
        for (figure, count) in [("instructions", region.instructions), ("cycles", region.cycles)] {
            *all.entry(format!("regions.{}.{figure}", region.name)).or_default() += count;
        }
    }
    all
}

pub fn to_csv(Sweep { plan, runs, names, .. }: &Sweep, reports: &[Report]) -> String {
    let columns: Map<u64> = reports.iter().flat_map(counts).collect();
    let keys = plan.axes.iter().map(|(key, _)| key.text.as_str());
    let header = ["program", "layout", "configuration", "core"].into_iter().chain(keys).chain(["exit", "code"]);
    let header: Vec<_> = header.chain(columns.keys().map(String::as_str)).chain(["warnings", "json"]).collect();
    let rows = runs.iter().zip(reports).zip(names).map(|((run, report), name)| {
        let (program, configuration) = (&plan.programs[run.program], &plan.configurations[run.configuration]);
        let mut row = Vec::from(
            [&program.name.text, &program.layouts[run.layout].name, &configuration.name, &report.core].map(Cell::text),
        );
        // A size is in bytes, however the plan spells it.
        row.extend(plan.settings(run).map(|(key, value)| {
            match report.config.pointer(&format!("/{}", key.text.replace('.', "/"))) {
                Some(Value::String(word)) => Cell::text(word),
                Some(number) => Cell::number(number),
                None => Cell::text(&value.text),
            }
        }));
        let (reason, counts) = (serde_json::json!(report.exit.reason), counts(report));
        row.extend([Cell::text(reason.as_str().unwrap_or_default()), Cell::number(report.exit.code)]);
        let has_run = !report.core.is_empty();
        row.extend(
            columns.keys().map(|column| counts.get(column).filter(|_| has_run).map_or(Cell::number(""), Cell::number)),
        );
        row.extend([Cell::number(report.warnings.len()), Cell::text(name)]);
        row
    });
    report::to_csv(&header, rows)
}
