//! The keys that both cores have. The defaults here are Rocket's.

use config::{Key, Settings};
use core_isa::Shortcuts;
use timing::{Geometry, LINE_SIZE};

use crate::Error;

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const MAX_MEMORY: u64 = 64 << 30;

/// Declares keys, and a list of them.
macro_rules! keys {
    ($list:ident: $($constant:ident = $key:expr;)*) => {
        $(pub(crate) const $constant: Key = $key;)*
        pub(crate) const $list: &[Key] = &[$($constant),*];
    };
}
pub(crate) use keys;

pub(crate) const FREQUENCY: Key =
    Key::frequency("core.frequency", "100MHz", 1_000, 100_000_000_000, "Cycles in a second of guest time");

keys! {
    RUN:
    MODE = Key::word("mode", "auto", &["auto", "system", "process"], "Whether the file is a kernel or a Linux program");
    SEED = core_isa::SEED;
    MEMORY_SIZE = Key::size("memory.size", "1GiB", 64 * KIB, MAX_MEMORY, "RAM; the host pays only for what is touched")
        .multiple_of(4 * KIB);
}

keys! {
    ENGINE:
    FUNCTIONAL = Key::bool("engine.functional", "false", "Skip timing, and count one cycle for each instruction");
    FAST_FORWARD = Key::bool("engine.fast_forward", "false", "Skip timing up to the first region of interest");
    WARMUP = Key::integer("engine.warmup", "1000000", 0, 1 << 40, "Instructions before that region that are timed too");
    PROFILE = Key::bool("engine.profile", "false", "Estimate each function's cycles by sampling; moves no count");
    MEMO = Key::bool("engine.memo", "true", "Replay timing that has been seen before; moves no count");
    MEMO_SIZE = Key::size("engine.memo_size", "32MiB", 64 * KIB, 16 << 30, "Room for its records; moves no count");
    MEMO_VISITS = Key::integer("engine.memo_visits", "128", 0, 10_000, "Visits that make code hot enough for that");
    SHORTCUTS = Key::bool("engine.shortcuts", "true", "Skip the core's idle parts and its waits; moves no count");
    FILTERS = Key::bool("engine.filters", "true", "Use the fast path for loads and stores; moves no count");
    BLOCKS = Key::bool("engine.blocks", "true", "Decode more than one instruction at a time; moves no count");
}

pub(crate) fn shortcuts(settings: &Settings) -> Shortcuts {
    Shortcuts { filters: settings.bool(&FILTERS), blocks: settings.bool(&BLOCKS) }
}

/// The memo's room in bytes, and the visits that make a place hot.
pub(crate) fn memo(settings: &Settings) -> (usize, u16) {
    let bytes = if settings.bool(&MEMO) { settings.integer(&MEMO_SIZE) } else { 0 };
    (bytes as usize, settings.integer(&MEMO_VISITS) as u16)
}

pub(crate) fn geometry(settings: &Settings, size_key: &Key, ways_key: &Key) -> Result<Geometry, Error> {
    let (size, ways) = (settings.integer(size_key), settings.integer(ways_key));
    match size / LINE_SIZE / ways {
        0 => Err(Error::Config(format!(
            "{} = {size} is too small for {} = {ways}; each way needs a line of {LINE_SIZE} bytes",
            size_key.name, ways_key.name
        ))),
        sets => Ok(Geometry { sets: sets as usize, ways: ways as usize }),
    }
}
