//! Settings as users write them, rightly and wrongly.

use config::{Error, Key, Settings, parse_count};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const ENABLED: Key = Key::bool("regvault.enabled", "true", "");
const ENTRIES: Key = Key::integer("regvault.clb.entries", "8", 0, 4096, "");
const FILL: Key = Key::one_of("regvault.fill", "0x00", &[0x00, 0xff], "");
const ATTACH: Key = Key::word("regvault.attach", "pipeline", &["pipeline", "rocc"], "");
const I_WAYS: Key = Key::integer("icache.ways", "4", 1, 64, "").power_of_two();
const D_WAYS: Key = Key::integer("dcache.ways", "4", 1, 64, "").power_of_two();
const MEMORY: Key = Key::size("memory.size", "128MiB", 4096, 64 << 30, "").multiple_of(4096);
const LATENCY: Key = Key::integer("memory.latency", "20", 1, 10_000, "");
const FREQUENCY: Key = Key::frequency("core.frequency", "100MHz", 1000, 10_000_000_000, "");
const SEED: Key = Key::integer("seed", "0", 0, u64::MAX, "");

fn settings() -> Settings {
    Settings::new([ENABLED, ENTRIES, FILL, ATTACH, I_WAYS, D_WAYS, MEMORY, LATENCY, FREQUENCY, SEED])
}

fn number(key: &Key, text: &str) -> Result<u64, Error> {
    let mut settings = settings();
    settings.set(key.name, text).map(|()| settings.integer(key))
}

#[track_caller]
fn assert_says(error: Error, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

#[test]
fn settings_serialise_as_nested_json_in_base_units() {
    let expected = json!({
        "regvault": {"enabled": true, "clb": {"entries": 8}, "fill": 0, "attach": "pipeline"},
        "icache": {"ways": 4}, "dcache": {"ways": 4},
        "memory": {"size": 134_217_728, "latency": 20}, "core": {"frequency": 100_000_000}, "seed": 0,
    });
    assert_eq!(serde_json::to_string(&settings()).unwrap(), expected.to_string());
}

#[test]
fn every_spelling_of_a_number_means_the_same() {
    for text in ["16KiB", "16k", "16 KB", "16Ki", "0x4000", "16_384", "16384 B", " +16384 ", "0.015625MiB", "16384.0"] {
        assert_eq!(number(&MEMORY, text), Ok(16384), "{text}");
    }
    for text in ["100MHz", "100 MHz", "100\u{a0}mhz", "1e8", "1.0E+08", "0.1GHz", "100M", "100_000 kHz", "1e8Hz"] {
        assert_eq!(number(&FREQUENCY, text), Ok(100_000_000), "{text}");
    }
    for text in ["255", "0xff", "0XFF", "0b1111_1111", "0o377", "2.55e2"] {
        assert_eq!(number(&FILL, text), Ok(255), "{text}");
    }
    assert_eq!(number(&SEED, "18446744073709551615"), Ok(u64::MAX));
}

#[test]
fn counts_have_decimal_multiples() {
    let counts = [("10M", 10_000_000), ("1e9", 1_000_000_000), ("1_000", 1000), ("1.5G", 1_500_000_000), ("0", 0)];
    for (text, count) in counts {
        assert_eq!(parse_count(text), Ok(count), "{text}");
    }
    for text in ["", "M", "1e", "-1", "1.5", "1.000", "1,000", "1 000", "1e-3", "1e20", "1e9999999999", "1MiB", "nan"] {
        assert_says(parse_count(text).unwrap_err(), &["not a count", "10M"]);
    }
}

#[test]
fn impossible_values_are_refused_with_the_range() {
    let cases = [
        (D_WAYS, "0", "too small; use a power of two from 1 to 64"),
        (D_WAYS, "3", "not a power of two"),
        (MEMORY, "1PiB", "too large; use a size from 4KiB to 64GiB"),
        (MEMORY, "16EiB", "too large"),
        (MEMORY, "5000", "multiple of 4KiB"),
        (MEMORY, "16MHz", "unit"),
        (LATENCY, "-1", "negative; use a whole number from 1 to 10000"),
        (LATENCY, "2.5", "not a whole number"),
        (LATENCY, "20ns", "unit"),
        (LATENCY, "", "empty"),
        (ENTRIES, "1k", "unit"),
        (SEED, "18446744073709551616", "too large"),
        (SEED, "0x1_0000_0000_0000_0000", "too large"),
        (FREQUENCY, "100", "from 1kHz to 10GHz"),
        (FILL, "1", "0 or 255 (0xff)"),
        (ATTACH, "bus", "`pipeline` or `rocc`"),
        (ENABLED, "maybe", "true or false"),
    ];
    for (key, text, says) in cases {
        assert_says(settings().set(key.name, text).unwrap_err(), &[key.name, text, says]);
    }
}

#[test]
fn an_unknown_key_suggests_the_nearest() {
    let cases: [(&str, &[&str]); 8] = [
        ("memory.latnecy", &["memory.latency"]),
        ("Memory_Latency", &["memory.latency"]),
        ("latency", &["memory.latency"]),
        ("clb.entires", &["regvault.clb.entries"]),
        ("regvault.clb", &["regvault.clb.entries"]),
        ("dcache.way", &["dcache.ways"]),
        ("ways", &["icache.ways", "dcache.ways"]),
        ("colour", &[]),
    ];
    for (name, expected) in cases {
        let Err(Error::UnknownKey { nearest, .. }) = settings().set(name, "1") else { panic!("{name} was taken") };
        assert_eq!(nearest, expected, "{name}");
    }
}

#[test]
fn tables_dotted_keys_and_windows_files_mean_the_same() {
    let files = [
        "regvault.clb.entries = 16\nregvault.attach = 'rocc'\nregvault.enabled = false\ncore.frequency = 2e9",
        "\u{feff}version = 1\r\n[regvault]\r\nattach = \"RoCC\" # c\r\nenabled = false\r\n[regvault.clb]\r\n\
         entries = 0x10\r\n[memory]\r\n[core]\r\nfrequency = \"2 GHz\"\r\n",
        "regvault = { clb = { entries = \"16\" }, attach = \"rocc\", enabled = 0 }\n\"core.frequency\" = 2_000_000_000",
    ];
    for file in files {
        let mut settings = settings();
        settings.apply_toml(file).unwrap();
        let read = (settings.integer(&ENTRIES), settings.word(&ATTACH), settings.bool(&ENABLED));
        assert_eq!((read, settings.integer(&FREQUENCY)), ((16, "rocc", false), 2_000_000_000), "{file}");
    }
}

#[test]
fn a_bad_file_changes_nothing_and_its_error_has_the_line() {
    let cases: [(&str, &[&str]); 13] = [
        ("[memory]\rlatency = 3\r", &["line 2", "CR alone"]),
        ("memory.latency =\u{a0}3", &["line 2", "no-break"]),
        ("[dcache]\n\nways = 0", &["line 4", "`dcache.ways`", "`0`", "from 1 to 64"]),
        ("[memory]\nlatancy = 3", &["line 3", "did you mean `memory.latency`?"]),
        ("memory.size = 16 MiB # RAM", &["line 2", "memory.size = \"16 MiB\""]),
        ("memory.size = \u{201c}16MiB\u{201d}", &["line 2", "straight quotes"]),
        ("memory.latency: 3", &["line 2", "`key = value`"]),
        ("memory.latency = [10, 20]", &["line 2", "[10, 20]", "a list"]),
        ("[memory.latency]", &["line 2", "a table"]),
        ("seed = 2", &["line 2", "seed", "once"]),
        ("memory.latency = 3\n'memory.latency' = 4", &["line 3", "twice"]),
        ("future = 1\nversion = 2", &["line 3", "version 2", "upgrade"]),
        ("version = 0", &["line 2", "version = 1"]),
    ];
    for (rest, says) in cases {
        let mut changed = settings();
        assert_says(changed.apply_toml(&format!("seed = 1\n{rest}")).unwrap_err(), says);
        assert_eq!(changed, settings());
    }
}

#[test]
fn utf16_is_named() {
    for text in ["seed = 1\r\n", "\u{feff}seed = 1\r\n"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            assert_says(settings().apply_toml(&String::from_utf8_lossy(&bytes)).unwrap_err(), &["is UTF-16", "UTF-8"]);
        }
    }
}

#[test]
fn deep_nesting_is_an_error() {
    for file in [format!("a = {}", "[".repeat(100_000)), format!("{}b = 1", "a.".repeat(100_000))] {
        assert!(settings().apply_toml(&file).unwrap_err().to_string().len() < 300);
    }
}

#[test]
#[should_panic(expected = "clash")]
fn a_key_cannot_be_another_keys_table() {
    Settings::new([ENTRIES, Key::bool("regvault.clb", "true", "")]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn counts_agree_with_integer_arithmetic(whole: u32, thousandths in 0..1000u64, any: u64) {
        let expected = u64::from(whole) * 1_000_000 + thousandths * 1000;
        prop_assert_eq!(parse_count(&format!("{whole}.{thousandths:03}M")), Ok(expected));
        prop_assert_eq!(parse_count(&format!("{whole}.{thousandths:03}e6")), Ok(expected));
        prop_assert_eq!(parse_count(&format!("{any:#x}")), Ok(any));
    }

    #[test]
    fn shown_values_read_back(pages in 1..1u64 << 24, kilohertz in 1..10_000_000u64) {
        let (mut first, mut second) = (settings(), settings());
        first.set(MEMORY.name, &(pages * 4096).to_string()).unwrap();
        first.set(FREQUENCY.name, &(kilohertz * 1000).to_string()).unwrap();
        for (key, value) in first.iter() {
            second.set(key.name, &value.to_string()).unwrap();
        }
        prop_assert_eq!(first, second);
    }

    #[test]
    fn any_text_is_refused_or_in_range(value in "[-+0-9.eExkKMGiB_ \"\\[\\]\n=é]{0,12}") {
        let mut settings = settings();
        let _ = settings.set(LATENCY.name, &value);
        let _ = settings.apply_toml(&format!("memory.latency = {value}"));
        prop_assert!((1..=10_000).contains(&settings.integer(&LATENCY)));
    }
}
