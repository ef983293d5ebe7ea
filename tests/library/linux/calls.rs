//! What a call costs, what is not offered, and what a checkpoint keeps of open files.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::common::counts;

#[test]
fn a_call_costs_its_constant() {
    for start in STARTS {
        let cost = |constant: u64| {
            let mut caller = Caller::new(start, &format!("kernel.syscall={constant}"), &Launch::default());
            (0..9).for_each(|_| _ = caller.call(GETPID, &[]));
            let report = counts(&caller.machine);
            assert_eq!(report.events["system_calls"], 10);
            report.causes["kernel"]
        };
        assert_eq!(cost(700) - cost(200), 10 * 500);
    }
}

#[test]
fn a_call_that_is_not_offered_warns_once() {
    for start in STARTS {
        let mut caller = Caller::new(start, "", &Launch::default());
        let fork = [Number(17)];
        assert_eq!([caller.call(9999, &[]), caller.call(9999, &[]), caller.call(220, &fork)], [ENOSYS; 3]);
        // A socket of AF_INET gives EAFNOSUPPORT.
        assert_eq!(caller.call(198, &[Number(2), Number(1)]), -97);
        let warnings = caller.warnings();
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        for (warning, words) in warnings.iter().zip(["system call 9999", "(fork), which needs a kernel", "network"]) {
            assert!(warning.contains(words), "{warning}");
        }
    }
}

#[test]
fn time_and_randomness_are_the_simulators() {
    let answers = |settings| {
        let mut caller = Caller::new(RAM, settings, &Launch::default());
        [(113, [Number(0), Buffer]), (278, [Buffer, Number(16)])].map(|(clock_gettime_or_getrandom, arguments)| {
            assert!(caller.call(clock_gettime_or_getrandom, &arguments) >= 0);
            caller.buffer(16)
        })
    };
    let (first, other) = (answers("seed=1"), answers("seed=2"));
    assert_eq!(first, answers("seed=1"));
    assert!(first[0] == other[0] && first[1] != other[1]);
}

#[test]
fn a_checkpoint_keeps_pipes_and_places_in_files() {
    for start in STARTS {
        let (folder, mut launch) = (TempDir::new().unwrap(), Launch::default());
        launch.directory = Some(folder.path().into());
        fs::write(folder.path().join("data"), "first second").unwrap();
        let mut caller = Caller::new(start, "", &launch);
        assert_eq!((caller.open("data", 0), caller.call(PIPE2, &[Buffer])), (3, 0));
        assert_eq!((caller.call(READ, &[Number(3), Buffer, Number(6)]), caller.write(5, b"queued")), (6, 6));
        let mut file = Vec::new();
        caller.machine.save(&mut file).unwrap();

        let mut resumed = Caller { machine: Machine::launch(&file, &config(""), &launch).unwrap(), start };
        for caller in [&mut caller, &mut resumed] {
            assert_eq!([caller.read(3), caller.read(4)], [b"second", b"queued"]);
        }
        assert_eq!(counts(&resumed.machine), counts(&caller.machine));

        // The file's name in the checkpoint is no grant.
        let refusal = |launch: &Launch| Machine::launch(&file, &config(""), launch).unwrap_err().to_string();
        assert!(refusal(&Launch::default()).contains("--allow-read"));
        fs::write(folder.path().join("data"), "first change").unwrap();
        assert!(refusal(&launch).contains("data open, which has changed"));
    }
}

#[test]
fn a_file_that_cannot_be_opened_again_is_named_when_saving() {
    let (folder, mut launch) = (TempDir::new().unwrap(), Launch::default());
    launch.directory = Some(folder.path().into());
    let mut caller = Caller::new(RAM, "", &launch);
    assert_eq!(caller.open("scratch", O_RDWR | O_CREAT), 3);
    assert!(caller.machine.save(Vec::new()).unwrap()[0].contains("scratch"));
    assert_eq!(caller.call(UNLINKAT, &[Number(AT_FDCWD), Text(b"scratch")]), 0);
    assert!(caller.machine.save(Vec::new()).unwrap_err().to_string().contains("scratch"));
}

#[test]
fn regvault_is_open_to_a_program_with_keys_from_the_seed() {
    use crate::common::asm::{A0, WHOLE, ZERO, cre};
    use crate::common::machine;
    for (program, register) in [(elf(&[cre(A0, ZERO, ZERO, WHOLE)]), "a0"), (a64_elf(&[0xdac7_8820]), "x0")] {
        let encrypt = |mut machine: Machine| {
            machine.step();
            assert!(machine.report().warnings[0].contains("keys from the seed"));
            machine.register(register).unwrap()
        };
        let (mut first, mut file) = (machine(&program, "mode=process seed=1"), Vec::new());
        first.save(&mut file).unwrap();
        let ciphertext = encrypt(first);
        assert_eq!(encrypt(machine(&file, "")), ciphertext);
        assert_ne!(encrypt(machine(&program, "mode=process seed=2")), ciphertext);
    }
}
