//! The model against the counts that Rocket's RTL gave, in validation/counts.tsv.

use tollgate::{Exit, Limits};

use crate::FUNCTIONAL;
use crate::common::{counts, machine, read};

const TABLE: &str = include_str!("../../validation/counts.tsv");
const GROUPS: [&str; 5] = ["workloads", "latency", "real", "random", "pairs"];

struct Row {
    group: &'static str,
    name: &'static str,
    latency: &'static str,
    cycles: u64,
    instret: u64,
    checksum: &'static str,
    elf: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().skip(1).map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
        [group, name, latency, cycles, instret, checksum, elf] => Row {
            group,
            name,
            latency,
            cycles: cycles.parse().unwrap(),
            instret: instret.parse().unwrap(),
            checksum,
            elf,
        },
        _ => panic!("bad row: {line}"),
    })
}

impl Row {
    /// The cycles of the measured region, after checking its checksum and its instructions.
    fn run(&self, settings: &str) -> u64 {
        let settings = format!("memory.latency={} {settings}", self.latency);
        let mut machine = machine(&read(&format!("validation/{}", self.elf)), &settings);
        let exit = machine.run_until(&Limits::default().instructions(100_000_000));
        assert_eq!(exit, Exit::exited(0), "{}, {settings}", self.name);
        counts(&machine);
        let output = String::from_utf8(machine.take_output()).unwrap();
        let field = |name| output.split_whitespace().find_map(|word| word.strip_prefix(name)).expect(&output);
        let instret: u64 = field("instret=").parse().unwrap();
        assert_eq!((instret, field("checksum=")), (self.instret, self.checksum), "{}, {settings}", self.name);
        field("cycles=").parse().unwrap()
    }
}

/// Each row of a group with the model's cycles, none of which is off by more than `percent`.
fn within(group: &str, percent: f64) -> Vec<(Row, u64)> {
    let runs: Vec<_> = rows().filter(|row| row.group == group).map(|row| (row.run(""), row)).collect();
    let wrong: Vec<_> = runs
        .iter()
        .filter(|(cycles, row)| change(row.cycles, *cycles).abs() > percent)
        .map(|(cycles, row)| format!("{} at latency {}: {cycles}, RTL {}", row.name, row.latency, row.cycles))
        .collect();
    assert!(!runs.is_empty() && wrong.is_empty(), "{wrong:#?}");
    runs.into_iter().map(|(cycles, row)| (row, cycles)).collect()
}

fn change(from: u64, to: u64) -> f64 {
    100.0 * (to as f64 - from as f64) / from as f64
}

#[test]
fn every_row_is_in_a_tested_group() {
    assert!(rows().all(|row| GROUPS.contains(&row.group)));
}

#[test]
fn the_workloads_are_exact() {
    within("workloads", 0.0);
}

#[test]
fn they_are_exact_at_other_memory_latencies() {
    within("latency", 0.0);
}

#[test]
fn real_code_is_exact() {
    within("real", 0.0);
}

#[test]
fn the_recorded_random_programs_are_exact() {
    within("random", 0.0);
}

/// These programs reach the rarest rules, but are too short for the memo to record much unless it is told to.
#[test]
fn the_speed_ups_leave_random_programs_as_they_are() {
    for row in rows().filter(|row| row.group == "random") {
        let slow = row.run("engine.memo=false engine.shortcuts=false");
        assert_eq!([row.run(""), row.run("engine.memo_visits=0")], [slow; 2], "{}", row.name);
    }
}

#[test]
fn each_overhead_is_within_half_a_point() {
    let runs = within("pairs", 0.0);
    let mut pairs = 0;
    for (protected, cycles) in &runs {
        let Some((name, _)) = protected.name.split_once('+') else { continue };
        let (plain, plain_cycles) = runs.iter().find(|(row, _)| row.name == name).unwrap();
        let (rtl, model) = (change(plain.cycles, protected.cycles), change(*plain_cycles, *cycles));
        assert!((rtl - model).abs() <= 0.5, "{}: {model:.2}%, RTL {rtl:.2}%", protected.name);
        pairs += 1;
    }
    assert!(pairs >= 6);
}

#[test]
fn functional_runs_compute_the_same() {
    for mut row in rows().filter(|row| row.group != "latency") {
        // Here one reservation expires and its loop of four instructions repeats. Without timing, none expires.
        if row.name == "seed-12254063" {
            row.instret -= 4;
        }
        assert!(row.run(FUNCTIONAL) <= row.cycles, "{}", row.name);
    }
}
