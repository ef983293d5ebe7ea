//! Protection keys on RV64 whose rights are in memory, behind a cache of four entries. An access waits if its key misses.
//!
//! It adds an instruction that sets a key's rights, a register with the last key that faulted, and a system call that gives pages
//! a key. `demo.c` uses all three.

use std::process::ExitCode;

use tollgate::mechanism::riscv::{Format, Privilege, Rv64, Trap};
use tollgate::mechanism::{
    Accessing, Counter, Effect, Executing, Instruction, Key, Mechanism, MechanismKind, Program, Settings, Verdict,
};

const ENTRIES: Key = Key::integer("key_cache.entries", "4", 1, 1024, "Keys whose rights the core holds");
const MISS: Key = Key::integer("key_cache.miss_cycles", "30", 0, 10_000, "The wait for any other key's rights");
const KIND: MechanismKind<Rv64> = MechanismKind::new("key_cache", &[ENTRIES, MISS], build);

/// In the custom-0 opcode. rs1 is the key, and rs2 what is forbidden.
const SET_RIGHTS: Instruction<Format> =
    Instruction::new("set_rights", "0000000 ..... ..... 000 00000 0001011", Format::S);
const NO_READS: u64 = 1;
const NO_WRITES: u64 = 2;
/// A number that the manual leaves for custom registers that user mode reads.
const LAST_FAULT: u16 = 0xcc0;
/// It takes an address, a length and a key.
const GIVE_KEY: u64 = 1000;
const EINVAL: i64 = -22;
const KEYS: usize = 1024;

#[derive(Clone, Default)]
struct KeyCache {
    entries: usize,
    miss_cycles: u64,
    /// What each key forbids.
    rights: Vec<u64>,
    /// The one that was used last comes first.
    cached: Vec<u64>,
    last_fault: u64,
    hits: u64,
    misses: u64,
    faults: u64,
}

impl KeyCache {
    /// Gives the cycles that it takes.
    fn look_up(&mut self, key: u64) -> u64 {
        let place = self.cached.iter().position(|&other| other == key).map(|place| self.cached.remove(place));
        self.cached.insert(0, key);
        self.cached.truncate(self.entries);
        *if place.is_some() { &mut self.hits } else { &mut self.misses } += 1;
        if place.is_some() { 0 } else { self.miss_cycles }
    }
}

impl Mechanism<Rv64> for KeyCache {
    fn instructions(&self) -> Vec<Instruction<Format>> {
        vec![SET_RIGHTS]
    }

    fn execute(&mut self, instruction: Executing<Rv64>) -> Result<Effect, Trap> {
        let rights = self.rights.get_mut(instruction.rs1 as usize).filter(|_| instruction.rs1 != 0);
        *rights.ok_or(instruction.illegal())? = instruction.rs2;
        Ok(Effect::default().stalling(self.look_up(instruction.rs1)))
    }

    fn csrs(&self) -> Vec<u16> {
        vec![LAST_FAULT]
    }

    fn read_csr(&self, _: u16, _: Privilege) -> Option<u64> {
        Some(self.last_fault)
    }

    fn checks_accesses(&self) -> bool {
        true
    }

    fn check_access(&mut self, Accessing { tag, kind, .. }: Accessing<Rv64>) -> Verdict {
        // Key 0 allows everything for good, so most pages keep the simulator's fast path.
        if tag == 0 {
            return Verdict::Allow;
        }
        let (cycles, rights) = (self.look_up(tag.into()), self.rights[usize::from(tag)]);
        if kind.reads() && rights & NO_READS != 0 || kind.writes() && rights & NO_WRITES != 0 {
            (self.last_fault, self.faults) = (tag.into(), self.faults + 1);
            return Verdict::Refuse;
        }
        Verdict::AllowAfter(cycles)
    }

    fn system_call(
        &mut self,
        number: u64,
        [start, length, key, ..]: [u64; 6],
        program: &mut dyn Program,
    ) -> Option<i64> {
        let mut give = || program.tag(start..start.checked_add(length).ok_or(EINVAL)?, key.try_into().or(Err(EINVAL))?);
        (number == GIVE_KEY).then(|| give().err().unwrap_or(0))
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        Counter::list([
            ("hits", "hits", self.hits),
            ("misses", "misses", self.misses),
            ("faults", "key faults", self.faults),
        ])
    }

    fn save(&self) -> Vec<u64> {
        [&[self.last_fault], &self.rights[..], &self.cached].concat()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        let Some(([last_fault, rights @ ..], cached)) = state.split_at_checked(1 + KEYS) else { return false };
        (self.last_fault, self.rights, self.cached) = (*last_fault, rights.into(), cached.into());
        self.cached.truncate(self.entries);
        true
    }
}

fn build(settings: &Settings) -> Option<Box<dyn Mechanism<Rv64>>> {
    let (entries, miss_cycles) = (settings.integer(&ENTRIES) as usize, settings.integer(&MISS));
    Some(Box::new(KeyCache { entries, miss_cycles, rights: vec![0; KEYS], ..KeyCache::default() }))
}

fn main() -> ExitCode {
    tollgate::main_with(|config| {
        // SealPK would read the same bits of the page tables.
        config.set("sealpk.enabled", "false")?;
        config.add_mechanism(KIND)
    })
}
