//! The keys of the machine, and the `rocket` preset, which is their defaults.

use config::{Key, Settings};
use core_isa::riscv::{Options, mechanisms};
use timing::rocket::Parameters;
use timing::{Geometry, LINE_SIZE};

use crate::Error;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
pub(crate) const MAX_MEMORY: u64 = 64 << 30;

macro_rules! keys {
    ($($constant:ident = $key:expr;)*) => {
        $(pub(crate) const $constant: Key = $key;)*
        const KEYS: &[Key] = &[$($constant),*];
    };
}

keys! {
    MODE = Key::word("mode", "auto", &["auto", "system", "process"], "Whether the file is a kernel or a Linux program");
    SEED = Key::integer("seed", "0", 0, u64::MAX, "The source of any randomness; a bare-metal run has none");
    FREQUENCY = Key::frequency("core.frequency", "100MHz", 1_000, 100_000_000_000, "Cycles in a second of guest time");
    MEMORY_SIZE = Key::size("memory.size", "1GiB", 64 * KIB, MAX_MEMORY, "RAM; the host pays only for what is touched")
        .multiple_of(4 * KIB);
    LATENCY = Key::integer("memory.latency", "20", 1, 10_000, "Cycles from a request to RAM until its first beat");
    ICACHE_SIZE = Key::size("icache.size", "16KiB", LINE_SIZE, 4 * MIB, "The instruction cache").power_of_two();
    ICACHE_WAYS = Key::integer("icache.ways", "4", 1, 64, "Its ways").power_of_two();
    DCACHE_SIZE = Key::size("dcache.size", "16KiB", LINE_SIZE, 4 * MIB, "The data cache").power_of_two();
    DCACHE_WAYS = Key::integer("dcache.ways", "4", 1, 64, "Its ways").power_of_two();
    ITLB = Key::integer("itlb.entries", "32", 4, 128, "4 KiB pages in the instruction TLB").power_of_two();
    DTLB = Key::integer("dtlb.entries", "32", 4, 128, "4 KiB pages in the data TLB").power_of_two();
    BTB = Key::integer("btb.entries", "28", 1, 64, "Entries of the branch target buffer");
    RAS = Key::integer("ras.entries", "6", 1, 1024, "Entries of the return address stack");
    FUNCTIONAL = Key::bool("engine.functional", "false", "Skip timing, and count one cycle for each instruction");
    MEMO = Key::bool("engine.memo", "true", "Replay timing that has been seen before; moves no count");
    MEMO_SIZE = Key::size("engine.memo_size", "32MiB", 64 * KIB, 16 << 30, "Room for its records; moves no count");
    MEMO_VISITS = Key::integer("engine.memo_visits", "128", 0, 10_000, "Visits that make code hot enough for that");
    SHORTCUTS = Key::bool("engine.shortcuts", "true", "Skip the core's idle parts and its waits; moves no count");
    FILTERS = Key::bool("engine.filters", "true", "Use the fast path for loads and stores; moves no count");
    BLOCKS = Key::bool("engine.blocks", "true", "Decode more than one instruction at a time; moves no count");
}

/// A value for every key. The default is the `rocket` preset.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) settings: Settings,
}

impl Default for Config {
    fn default() -> Self {
        Config { settings: Settings::new(KEYS.iter().chain(mechanisms::ALL.iter().flat_map(|kind| kind.keys))) }
    }
}

impl Config {
    /// The preset for a core. There is one: `rocket`.
    pub fn preset(core: &str) -> Result<Config, Error> {
        match core {
            "rocket" => Ok(Config::default()),
            "cortex-a55" => Err(Error::Unsupported("the core `cortex-a55` is not supported yet; use `rocket`".into())),
            _ => Err(Error::Config(format!("there is no core `{}`; use `rocket`", core.escape_debug()))),
        }
    }

    /// Sets one key from text, such as `8`, `true`, `16KiB` or `100MHz`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        Ok(self.settings.set(key, value)?)
    }

    /// Sets the keys of a TOML file. If any is wrong, none is set.
    pub fn apply_toml(&mut self, text: &str) -> Result<(), Error> {
        Ok(self.settings.apply_toml(text)?)
    }

    /// Each key, with its value and what it means.
    pub fn keys(&self) -> impl Iterator<Item = (&str, String, &str)> {
        self.settings.iter().map(|(key, value)| (key.name, value.to_string(), key.doc))
    }

    pub(crate) fn timing(&self) -> Result<Parameters, Error> {
        let number = |key| self.settings.integer(key) as usize;
        let mut parameters = Parameters::default();
        parameters.memory_latency = number(&LATENCY) as u16;
        parameters.icache = self.geometry(&ICACHE_SIZE, &ICACHE_WAYS)?;
        parameters.dcache = self.geometry(&DCACHE_SIZE, &DCACHE_WAYS)?;
        parameters.itlb_entries = number(&ITLB);
        parameters.btb_entries = number(&BTB);
        parameters.ras_entries = number(&RAS);
        parameters.memo_bytes = if self.settings.bool(&MEMO) { number(&MEMO_SIZE) } else { 0 };
        parameters.memo_visits = number(&MEMO_VISITS) as u16;
        parameters.shortcuts = self.settings.bool(&SHORTCUTS);
        Ok(parameters)
    }

    fn geometry(&self, size_key: &Key, ways_key: &Key) -> Result<Geometry, Error> {
        let (size, ways) = (self.settings.integer(size_key), self.settings.integer(ways_key));
        match size / LINE_SIZE / ways {
            0 => Err(Error::Config(format!(
                "{} = {size} is too small for {} = {ways}; each way needs a line of {LINE_SIZE} bytes",
                size_key.name, ways_key.name
            ))),
            sets => Ok(Geometry { sets: sets as usize, ways: ways as usize }),
        }
    }

    pub(crate) fn hart(&self) -> Options {
        Options {
            dtlb_entries: self.settings.integer(&DTLB) as usize,
            external_bus: crate::board::EXTERNAL_BUS,
            filters: self.settings.bool(&FILTERS),
            blocks: self.settings.bool(&BLOCKS),
        }
    }
}
