//! A hardware shadow stack, for both cores. Each call pushes its return address, and a return to any other address traps.
//!
//! The core holds the newest entries. Older ones are spilled to memory and filled from it, and the core waits for each.
//! There is one stack, and nothing unwinds it: threads, signal handlers, `longjmp` and kernels would need more.

use std::process::ExitCode;

use tollgate::mechanism::{Counter, Isa, Jump, Key, Mechanism, MechanismKind, Settings, aarch64, riscv};

const ENTRIES: Key = Key::integer("hw_shadow_stack.entries", "8", 1, 4096, "Return addresses that the core holds");
const CYCLES: Key = Key::integer("hw_shadow_stack.spill_cycles", "4", 0, 10_000, "The wait for a spill or a fill");

#[derive(Clone, Default)]
struct ShadowStack {
    entries: usize,
    spill_cycles: u64,
    addresses: Vec<u64>,
    /// How many of the oldest addresses are in memory.
    spilled: usize,
    calls: u64,
    spills: u64,
    fills: u64,
    violations: u64,
}

impl<I: Isa> Mechanism<I> for ShadowStack {
    fn watches_jumps(&self) -> bool {
        true
    }

    fn before_jump(&mut self, jump: Jump<I>) -> Result<u64, I::Trap> {
        if jump.is_call {
            self.calls += 1;
            self.addresses.push(jump.link);
            if self.addresses.len() - self.spilled > self.entries {
                (self.spilled, self.spills) = (self.spilled + 1, self.spills + 1);
                return Ok(self.spill_cycles);
            }
        } else if self.addresses.pop_if(|expected| *expected == jump.target).is_none() {
            self.violations += 1;
            return Err(jump.illegal());
        } else if self.addresses.len() < self.spilled {
            (self.spilled, self.fills) = (self.spilled - 1, self.fills + 1);
            return Ok(self.spill_cycles);
        }
        Ok(0)
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        Counter::list([
            ("calls", "calls", self.calls),
            ("spills", "spills", self.spills),
            ("fills", "fills", self.fills),
            ("violations", "wrong returns", self.violations),
        ])
    }

    fn registers(&self) -> Vec<(String, u64)> {
        vec![("shadow_top".into(), self.addresses.last().copied().unwrap_or(0))]
    }

    fn save(&self) -> Vec<u64> {
        [&[self.spilled as u64], &self.addresses[..]].concat()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        let [spilled, addresses @ ..] = state else { return false };
        // A checkpoint may be resumed with fewer entries.
        let least = addresses.len().saturating_sub(self.entries);
        (self.spilled, self.addresses) = ((*spilled as usize).max(least), addresses.into());
        self.spilled <= addresses.len()
    }
}

fn build<I: Isa>(settings: &Settings) -> Option<Box<dyn Mechanism<I>>> {
    let (entries, spill_cycles) = (settings.integer(&ENTRIES) as usize, settings.integer(&CYCLES));
    Some(Box::new(ShadowStack { entries, spill_cycles, ..ShadowStack::default() }))
}

const fn kind<I: Isa>() -> MechanismKind<I> {
    MechanismKind::new("hw_shadow_stack", &[ENTRIES, CYCLES], build)
}

fn main() -> ExitCode {
    tollgate::main_with(|config| {
        config.add_mechanism(kind::<riscv::Rv64>())?;
        config.add_mechanism(kind::<aarch64::Aarch64>())
    })
}
