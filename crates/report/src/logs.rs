//! Instructions that have retired, in the formats of Spike's commit log and of Konata.

use std::fmt::{self, Formatter, Write};

/// An instruction that has retired. Its `Display` is its line in Spike's `--log-commits`.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// When.
    pub cycle: u64,
    /// The number of its privilege level.
    pub level: usize,
    /// Its address.
    pub pc: u64,
    /// Its encoding.
    pub bits: u32,
    /// The bytes of that.
    pub size: usize,
    /// Its mnemonic.
    pub name: &'static str,
    /// The registers that it has written.
    pub writes: Vec<(String, u128)>,
    /// The address that it has read.
    pub load: Option<u64>,
    /// The one that it has written, and the bytes.
    pub store: Option<(u64, Vec<u8>)>,
    /// In a pipeline trace's window, the cycles since the last one retired, by cause and in order.
    pub waits: Option<Vec<(&'static str, u64)>>,
    /// There, its symbol too.
    pub place: String,
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "core   0: {} {:#018x} (0x{:0width$x})", self.level, self.pc, self.bits, width = 2 * self.size)?;
        for (name, value) in &self.writes {
            write!(f, " {name:<3} 0x{value:0width$x}", width = if name.starts_with('v') { 32 } else { 16 })?;
        }
        self.load.iter().try_for_each(|address| write!(f, " mem {address:#018x}"))?;
        self.store.iter().try_for_each(|(address, bytes)| {
            write!(f, " mem {address:#018x}{}", if bytes.is_empty() { "" } else { " 0x" })?;
            bytes.iter().rev().try_for_each(|byte| write!(f, "{byte:02x}"))
        })
    }
}

/// A `Kanata 0004` file. Each instruction has a stage for each cause that it waited for, and then these, of one cycle each.
pub fn kanata(commits: &[Commit], stages: &[&str]) -> String {
    // Each event is a cycle, an instruction, and its step there: the start of a stage, or its end.
    let timeline = |commit: &Commit| {
        let waits = commit.waits.iter().flatten().copied();
        let all: Vec<_> = waits.chain(stages.iter().map(|&name| (name, 1))).collect();
        let mut cycle = (commit.cycle + 1) as i64 - all.iter().map(|stage| stage.1 as i64).sum::<i64>();
        let starts = all.into_iter().map(|(name, cycles)| {
            cycle += cycles as i64;
            (cycle - cycles as i64, Some(name.to_owned()))
        });
        starts.chain([(commit.cycle as i64 + 1, None)]).collect::<Vec<_>>()
    };
    let mut events = Vec::new();
    for (id, commit) in commits.iter().enumerate() {
        events.extend(timeline(commit).into_iter().enumerate().map(|(step, (cycle, stage))| (cycle, id, step, stage)));
    }
    events.sort();
    let mut now = events.first().map_or(0, |event| event.0);
    let mut text = format!("Kanata\t0004\nC=\t{now}\n");
    for (cycle, id, step, stage) in events {
        if cycle > now {
            _ = writeln!(text, "C\t{}", cycle - std::mem::replace(&mut now, cycle));
        }
        if step == 0 {
            let commit @ Commit { pc, name, place, .. } = &commits[id];
            _ = writeln!(text, "I\t{id}\t{id}\t0\nL\t{id}\t0\t{pc:x}: {name} {place}\nL\t{id}\t1\t{commit}");
        }
        _ = match stage {
            Some(name) => writeln!(text, "S\t{id}\t0\t{name}"),
            None => writeln!(text, "R\t{id}\t{id}\t0"),
        };
    }
    text
}
