//! Checkpoints of the two example kernels after 100,000 instructions, and of the guests in this folder.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use ciborium::Value;
use flate2::read::GzDecoder;
use tollgate::{Config, Launch, Machine};

/// The sections and the pages, read as docs/checkpoints.md describes them.
fn contents(file: &[u8]) -> (BTreeMap<String, (u32, Value)>, Vec<u8>) {
    let mut stream = GzDecoder::new(file.strip_prefix(b"Tollgate checkpoint 1\n").unwrap());
    let (sections, mut pages) = (ciborium::from_reader(&mut stream).unwrap(), Vec::new());
    stream.read_to_end(&mut pages).unwrap();
    (sections, pages)
}

/// Every value of `old` is in `new`, whose maps may have more.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    let (Some(old), Some(new)) = (old.as_map(), new.as_map()) else { return assert_eq!(old, new, "{path}") };
    for (name, value) in old {
        let found = new.iter().find(|(key, _)| key == name).unwrap_or_else(|| panic!("{path} has lost {name:?}"));
        assert_kept(value, &found.1, &format!("{path}/{name:?}"));
    }
}

#[test]
fn version_1_checkpoints_open_whole_and_run_to_their_ends() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let samples = [
        ("rocket", 0, "kernel: every attack was caught\n"),
        ("cortex-a55", 0, "kernel: every attack was caught\n"),
        ("program", 7, "mapped signal queued thread\n"),
        ("keys", 139, "kept\n"),
        ("kernel", 0, "written\n"),
    ];
    for (name, code, ending) in samples {
        let (file, mut launch) =
            (std::fs::read(folder.join(format!("checkpoint-1-{name}.bin"))).unwrap(), Launch::default());
        launch.disk = (name == "kernel").then(|| folder.join("checkpoint-1-kernel.disk"));
        let (mut machine, mut again) = (Machine::launch(&file, &Config::default(), &launch).unwrap(), Vec::new());
        machine.save(&mut again).unwrap();
        let (old, new) = (contents(&file), contents(&again));
        assert!(old.1 == new.1, "{name}: the pages differ");
        old.0.iter().for_each(|(section, (_, values))| assert_kept(values, &new.0[section].1, section));

        assert_eq!((machine.run().code, machine.report().warnings), (code, Vec::new()), "{name}");
        let output = String::from_utf8(machine.take_output()).unwrap();
        assert!(output.ends_with(ending), "{name}: {output}");
    }
}
