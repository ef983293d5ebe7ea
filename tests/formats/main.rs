//! Files in each released format still open whole. A new version adds a sample; an old sample is never edited.

mod checkpoints;

use serde_json::Value;
use tollgate::{Config, Reason, Report};

#[test]
fn a_version_1_configuration_opens_whole() {
    let mut config = Config::default();
    config.apply_toml(include_str!("config-1.toml")).unwrap();
    let expected = [
        ("seed", "42"),
        ("core.frequency", "1500MHz"),
        ("engine.functional", "false"),
        ("memory.size", "256MiB"),
        ("memory.latency", "40"),
        ("dcache.size", "32KiB"),
        ("dcache.ways", "8"),
        ("regvault.attach", "rocc"),
        ("regvault.fill", "255"),
        ("regvault.clb.entries", "16"),
    ];
    for (key, value) in expected {
        assert_eq!(config.keys().find(|(name, ..)| *name == key).unwrap().1, value, "{key}");
    }
}

#[test]
fn a_schema_1_result_opens_whole() {
    let text = include_str!("result-1.json");
    let report = Report::from_json(text).unwrap();
    assert_eq!(report.exit.reason, Reason::Exited);
    assert_eq!(report.causes.values().sum::<u64>(), report.cycles);

    let original: Value = serde_json::from_str(text).unwrap();
    assert_eq!(
        report.mechanisms["regvault"].counter("clb.hits"),
        original["mechanisms"]["regvault"]["clb"]["hits"].as_u64()
    );
    assert_kept(&original, &serde_json::from_str(&report.to_json()).unwrap(), "");
}

/// Every value of `old` is in `new`, which may have more fields.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old.as_object() {
        Some(fields) => fields.iter().for_each(|(name, old)| assert_kept(old, &new[name], &format!("{path}/{name}"))),
        None => assert_eq!(old, new, "{path}"),
    }
}
