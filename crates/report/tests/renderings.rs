//! The JSON and the screen of one made-up run.

use report::{Error, Exit, Host, Mechanism, Part, Reason, Report};
use serde_json::{Value, json};

fn sample() -> Report {
    let mut report = Report::default();
    report.exit = Exit::exited(3);
    report.core = "rocket".into();
    report.instructions = 1_000_000;
    report.cycles = 1_300_000;
    report.guest_seconds = 0.013;
    let causes = [("issue", 1_000_000), ("operand", 299_990), ("fpu", 0), ("dtlb", 10)];
    report.causes.extend(causes.map(|(name, cycles)| (name.to_owned(), cycles)));
    report.events.insert("icache_misses".into(), 7);
    report.host = Host::new(0.02, report.instructions, report.cycles);

    let mut regvault = Mechanism::default();
    regvault.instructions = 20_000;
    regvault.cycles = 50_000;
    regvault.causes.extend([("issue".into(), 20_000), ("operand".into(), 30_000)]);
    regvault.counters.insert("clb.hits", "CLB hits", 15_000);
    regvault.counters.insert("faults", "integrity faults", 1);
    regvault.counters.insert("clb.misses", "CLB misses", 5000);
    report.add_mechanism("regvault", regvault);
    report
}

#[test]
fn json_has_the_fields_that_scripts_rely_on() {
    let expected = json!({
        "schema": 1, "exit": {"reason": "exited", "code": 3}, "instructions": 1_000_000, "cycles": 1_300_000,
        "causes": {"issue": 1_000_000, "operand": 299_990, "fpu": 0, "dtlb": 10}, "levels": {},
        "mechanisms": {"regvault": {
            "instructions": 20_000, "cycles": 50_000, "percent": 4.0, "causes": {"issue": 20_000, "operand": 30_000},
            "clb": {"hits": 15_000, "misses": 5000}, "faults": 1,
        }},
        "assumed_cycles": 0, "fitted_cycles": 0,
        "events": {"icache_misses": 7}, "functional": false, "core": "rocket",
        "guest_seconds": 0.013, "config": {}, "host": {"seconds": 0.02, "mips": 50.0, "mhz": 65.0},
    });
    assert_eq!(sample().to_json(), format!("{expected:#}\n"));
}

#[test]
fn json_reads_back_whole() {
    let mut report = sample();
    report.exit = Exit::new(Reason::InstructionLimit).with_message("why");
    report.cycles = u64::MAX;
    report.guest_seconds = 1.0 / 3.0;
    report.mechanisms["regvault"].parts.insert("keys".into(), Part::new(2, 9));
    assert!(report.to_json().contains("\"instruction_limit\""));
    assert_eq!(Report::from_json(&report.to_json()), Ok(report));
}

#[test]
fn added_fields_are_ignored_and_a_newer_schema_is_refused() {
    let mut json: Value = serde_json::from_str(&sample().to_json()).unwrap();
    json["added"] = json!([1]);
    json["mechanisms"]["regvault"]["note"] = json!("added");
    assert_eq!(Report::from_json(&json.to_string()), Ok(sample()));
    assert_eq!(Report::from_json(r#"{"cycles": [], "schema": 2}"#), Err(Error::NewerSchema(2)));
    for text in ["", "{}", r#"{"schema": 1}"#, &sample().to_json()[..100]] {
        assert!(matches!(Report::from_json(text), Err(Error::Malformed(_))), "{text}");
    }
}

#[test]
fn the_screen_shows_totals_causes_and_mechanisms() {
    let mut report = sample();
    report.assumed_cycles = 1200;
    let expected = "\
The guest exited with code 3

Instructions  1,000,000
Cycles        1,300,000  CPI 1.300; 13.00 ms on rocket
  issue       1,000,000   76.9%  cycles in which instructions issue
  operand       299,990   23.1%  waiting for an earlier result
  dtlb               10   <0.1%  data TLB misses

RegVault: 20,000 instructions
  cycles         50,000  4.00% of all other cycles
  CLB hits: 15,000   integrity faults: 1   CLB misses: 5,000

A mechanism's cycles are its direct cost only: its instructions and their waits.
Cycles that rest on assumed constants: 1,200.
Simulated in 20.00 ms: 50.0 MIPS, 65.0 MHz.
";
    assert_eq!(report.to_string(), expected);
}

#[test]
fn a_functional_run_shows_no_cost() {
    let mut report = sample();
    report.functional = true;
    report.causes.clear();
    let screen = report.to_string();
    assert!(screen.contains("timing was off") && screen.contains("CLB hits"), "{screen}");
    assert!(!screen.contains('%') && !screen.contains("CPI") && !screen.contains("assumed"), "{screen}");
}

#[test]
fn the_fullest_screen_still_fits() {
    let causes = "issue operand mul_div fpu replay fence flush trap mispredict fetch icache dcache itlb dtlb device \
                  coprocessor idle";
    let mut report = sample();
    report.exit = Exit::new(Reason::Stuck).with_message("a trap in \u{1b}[2Jmain, ".repeat(6));
    report.cycles = 17 * 999_999_999_999;
    report.assumed_cycles = report.cycles;
    report.causes = causes.split(' ').map(|name| (name.to_owned(), 999_999_999_999)).collect();
    let mut sealpk = Mechanism::default();
    for counter in 0..8 {
        sealpk.counters.insert(format!("c{counter}"), "PK-CAM misses", 999_999_999);
    }
    report.add_mechanism("sealpk", sealpk);
    let screen = report.to_string();
    assert!(screen.lines().count() <= 40 && screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
    assert!(!screen.contains('\u{1b}'));
}

#[test]
fn an_empty_run_divides_nothing_by_zero() {
    let mut report = Report::default();
    report.host = Host::new(0.0, 0, 0);
    report.add_mechanism("regvault", Mechanism::default());
    assert!(!report.to_string().contains("NaN") && !report.to_json().contains("null"));
}
