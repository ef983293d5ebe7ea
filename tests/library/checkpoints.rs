//! A run that is saved, or put back, goes on as if nothing had happened.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::sample::Index;
use tollgate::{Error, Limits, Machine, Reason, Report};

use crate::common::{config, counts, machine, read};
use crate::random::check;
use crate::{A64_EXAMPLE, EXAMPLE, FUNCTIONAL, TIMED};

const END: u64 = 150_000;

fn programs() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rocket = [EXAMPLE, "validation/random/elf/seed-1.elf", "validation/real/elf/server.elf"];
    let others = [(EXAMPLE, "regvault.attach=rocc"), (EXAMPLE, FUNCTIONAL), (A64_EXAMPLE, TIMED)];
    rocket.map(|name| (name, TIMED)).into_iter().chain(others).chain([(A64_EXAMPLE, FUNCTIONAL)])
}

fn until(machine: &mut Machine, instructions: u64) -> (Report, Vec<u8>) {
    machine.run_until(&Limits::default().instructions(instructions));
    (counts(machine), machine.take_output())
}

fn saved(name: &str, settings: &str, instructions: u64) -> Vec<u8> {
    let (mut machine, mut file) = (machine(&read(name), settings), Vec::new());
    until(&mut machine, instructions);
    assert_eq!(machine.save(&mut file), Ok(Vec::new()));
    file
}

/// Runs to a point, goes on, comes back by a snapshot, and gives the machine that resumes a checkpoint of that.
/// Its output starts at the point.
pub fn after_a_detour(mut first: Machine, settings: &str, point: u64) -> Machine {
    let limits = |count| Limits::default().instructions(count).cycles(20 * count);
    if !matches!(first.run_until(&limits(point)).reason, Reason::InstructionLimit | Reason::CycleLimit) {
        return first;
    }
    let (snapshot, mut file) = (first.snapshot(), Vec::new());
    first.run_until(&limits(2 * point));
    first.restore(&snapshot).unwrap();
    first.save(&mut file).unwrap();
    machine(&file, settings)
}

#[test]
fn a_resumed_run_has_exactly_the_counts_of_a_whole_one() {
    for (name, settings) in programs() {
        let (report, output) = until(&mut machine(&read(name), settings), END);
        let (mut resumed, mut printed) = (machine(&read(name), settings), Vec::new());
        for point in [0, 1, 2, 777, 5003, 12_345, 12_346, 19_999].into_iter().filter(|&at| at < report.instructions) {
            let mut file = Vec::new();
            printed.extend(until(&mut resumed, point).1);
            resumed.save(&mut file).unwrap();
            resumed = machine(&file, settings);
        }
        let (last, rest) = until(&mut resumed, END);
        assert_eq!((last, [printed, rest].concat()), (report, output), "{name}, {settings}");
    }
}

#[test]
fn snapshots_are_restored_in_any_order() {
    for (name, settings) in programs() {
        let mut machine = machine(&read(name), settings);
        let points = [0, 3000, 9001, 15_000].map(|point| {
            until(&mut machine, point);
            (point, machine.snapshot())
        });
        for (point, snapshot) in [3, 0, 2, 2, 1, 3].map(|index| &points[index]) {
            machine.restore(snapshot).unwrap();
            let fresh = until(&mut crate::common::machine(&read(name), settings), point + 4000).0;
            assert_eq!(until(&mut machine, point + 4000).0, fresh, "{name}, {settings}, {point}");
        }
    }
}

#[test]
fn a_guest_that_has_ended_can_be_put_back_but_not_saved() {
    let (mut machine, mut other) = (machine(&read(EXAMPLE), FUNCTIONAL), machine(&read(EXAMPLE), FUNCTIONAL));
    let (start, whole) = (machine.snapshot(), until(&mut machine, u64::MAX));
    assert!(machine.save(Vec::new()).unwrap_err().to_string().contains("has ended"));
    assert!(matches!(other.restore(&start), Err(Error::Checkpoint(_))));
    machine.restore(&start).unwrap();
    assert_eq!(until(&mut machine, u64::MAX), whole);
}

#[test]
fn timing_state_that_does_not_fit_starts_cold_with_a_notice() {
    for (name, changed) in [(EXAMPLE, "dcache.size=8KiB"), (A64_EXAMPLE, "l2.size=128KiB")] {
        let (report, _) = until(&mut machine(&saved(name, "", 10_000), changed), u64::MAX);
        assert_eq!((report.exit.code, report.skipped.unwrap().instructions), (0, 10_000));
        let notice = &report.warnings[0];
        assert!(notice.contains("start cold") && !notice.contains("tlbs"), "{notice}");

        let (report, _) = until(&mut machine(&saved(name, FUNCTIONAL, 10_000), ""), u64::MAX);
        assert!(report.exit.code == 0 && report.causes["icache"] > 0 && report.warnings.len() == 1);
    }
}

#[test]
fn what_the_guest_has_acted_on_cannot_change() {
    let file = saved(EXAMPLE, "memory.latency=33", 100_000);
    assert_eq!(machine(&file, "").report().config["memory"]["latency"], 33);
    for (setting, words) in [("memory.size=64MiB", "memory.size"), ("regvault.enabled=false", "uses regvault")] {
        let error = Machine::new(&file, &config(setting)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_cut_or_corrupt_checkpoint_is_refused() {
    let file = saved(EXAMPLE, "", 10_000);
    let refuses = |bytes: &[u8]| {
        let error = Machine::new(bytes, &config("")).unwrap_err().to_string();
        assert!(error.contains("checkpoint") && error.contains("corrupt"), "{error}");
    };
    (4..file.len()).step_by(211).chain(file.len() - 9..file.len()).for_each(|length| refuses(&file[..length]));
    // Before that are the name and the parts of gzip's header that mean nothing.
    check(100, (32..file.len(), 0..8u8), |(at, bit)| {
        let mut bytes = file.clone();
        bytes[at] ^= 1u8 << bit;
        refuses(&bytes);
    });
}

/// The checksum is made right again, so each section must check its own values.
#[test]
fn an_edited_checkpoint_is_refused_or_runs() {
    let samples = ["rocket", "cortex-a55", "program", "kernel"].map(|name| {
        let (file, mut contents) = (read(&format!("tests/formats/checkpoint-1-{name}.bin")), Vec::new());
        let (line, stream) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
        GzDecoder::new(stream).read_to_end(&mut contents).unwrap();
        let mut pages = &contents[..];
        (line.to_vec(), ciborium::from_reader::<ciborium::Value, _>(&mut pages).unwrap(), pages.to_vec())
    });
    let (refused, ran) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let value = prop_oneof![0..70u64, (0..31u32).prop_map(|bit| 1 << bit), Just(255)];
    check(500, (0..samples.len(), any::<[Index; 12]>(), value), |(sample, path, value)| {
        let (line, mut sections, pages) = samples[sample].clone();
        edit(&mut sections, &path, value);
        let mut stream = GzEncoder::new(line, Compression::none());
        ciborium::into_writer(&sections, &mut stream).unwrap();
        stream.write_all(&pages).unwrap();
        let (file, mut launch) = (stream.finish().unwrap(), tollgate::Launch::default());
        launch.disk = (sample == 3).then(|| crate::common::path("tests/formats/checkpoint-1-kernel.disk"));
        match Machine::launch(&file, &config(""), &launch) {
            Ok(mut machine) => {
                machine.run_until(&Limits::default().instructions(machine.instructions().saturating_add(3000)));
                machine.report();
                ran.set(ran.get() + 1);
            }
            Err(_) => refused.set(refused.get() + 1),
        }
    });
    assert!(refused.get() > 20 && ran.get() > 100, "{refused:?} refused, {ran:?} ran");
}

fn edit(item: &mut ciborium::Value, path: &[Index], value: u64) {
    use ciborium::Value::{Array, Bool, Bytes, Integer, Map};
    match (item, path) {
        // A section is its version and its values.
        (Array(items), [_, rest @ ..]) if items.len() == 2 && items[1].is_map() => edit(&mut items[1], rest, value),
        (Array(items), [step, rest @ ..]) if !items.is_empty() => edit(step.get_mut(items), rest, value),
        (Map(items), [step, rest @ ..]) if !items.is_empty() => edit(&mut step.get_mut(items).1, rest, value),
        (Bytes(bytes), [step, ..]) if !bytes.is_empty() => *step.get_mut(bytes) = value as u8,
        (Bool(flag), _) => *flag ^= true,
        (other, _) => *other = Integer(value.into()),
    }
}
