//! The self-checking guests of tests/cases.

use std::fs;

use tollgate::{Exit, Limits, Report};

use crate::common::{counts, machine, path, read};
use crate::random::SLOW;
use crate::{FUNCTIONAL, TIMED};

#[test]
fn each_program_prints_and_exits_as_recorded() {
    let files = fs::read_dir(path("tests/cases/programs")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "elf")).collect();
    assert!(programs.len() >= 15);
    for program in programs {
        let recorded = |end| fs::read_to_string(program.with_extension(end)).unwrap();
        let level = if program.to_string_lossy().ends_with("-el2.elf") { "el=2" } else { "" };
        let reports = [TIMED, SLOW, "engine.memo_visits=0", FUNCTIONAL].map(|settings| {
            let mut machine = machine(&fs::read(&program).unwrap(), &format!("{level} {settings}"));
            let exit = machine.run_until(&Limits::default().instructions(100_000_000));
            assert_eq!(String::from_utf8_lossy(&machine.take_output()), recorded("out"), "{program:?}, {settings}");
            assert_eq!(exit, Exit::exited(recorded("code").trim().parse().unwrap()), "{program:?}, {settings}");
            counts(&machine)
        });
        assert_eq!((&reports[0], &reports[0]), (&reports[1], &reports[2]), "{program:?}");
    }
}

fn passes(name: &str, settings: &str) -> Report {
    let mut machine = machine(&read(&format!("tests/cases/mechanisms/{name}.elf")), settings);
    let exit = machine.run_until(&Limits::default().instructions(10_000_000));
    let output = String::from_utf8(machine.take_output()).unwrap();
    assert!(exit == Exit::exited(0) && output.trim_end().ends_with("passed"), "{name}, {settings}: {exit}\n{output}");
    counts(&machine)
}

#[test]
fn the_mechanisms_behave_the_same_however_they_are_timed() {
    for (name, mechanism) in [("regvault-rv", "regvault"), ("sealpk-rv", "sealpk")] {
        let timed = &passes(name, TIMED).mechanisms[mechanism];
        for settings in [FUNCTIONAL, "regvault.attach=rocc", "engine.filters=false"] {
            let other = &passes(name, settings).mechanisms[mechanism];
            assert_eq!((other.instructions, &other.counters), (timed.instructions, &timed.counters), "{settings}");
        }
    }
}

#[test]
fn regvault_on_aarch64_behaves_the_same_however_it_is_timed() {
    let [timed, functional] = [TIMED, FUNCTIONAL].map(|settings| passes("regvault-a64", settings));
    assert_eq!(timed.mechanisms["regvault"].counters, functional.mechanisms["regvault"].counters);
    assert_eq!(timed, passes("regvault-a64", SLOW));
}

#[test]
fn the_mechanisms_cost_what_their_definitions_say() {
    let regvault = &passes("cycles-rv", TIMED).mechanisms["regvault"];
    assert_eq!((regvault.counter("clb.hits"), regvault.counter("clb.misses")), (Some(16), Some(44)));
}
