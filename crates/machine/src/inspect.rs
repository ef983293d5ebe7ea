//! Reading and writing a machine's state from outside.

use core_isa::riscv::Hart;
use devices::GuestMemory;

use crate::board::HostView;
use crate::{Error, Machine, Retired};

const ABI_NAMES: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 \
    ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 \
    ft8 ft9 ft10 ft11";

enum Register {
    Pc,
    General(u8),
    Csr(u16),
}

fn parse(name: &str) -> Option<Register> {
    let numbered =
        |prefix, first: u8| Some(first + name.strip_prefix(prefix)?.parse::<u8>().ok().filter(|&number| number < 32)?);
    let abi = || {
        ABI_NAMES.split(' ').position(|known| known == name || (known, name) == ("s0", "fp")).map(|number| number as u8)
    };
    let csr = || Hart::csr_number(name).or_else(|| u16::from_str_radix(name.strip_prefix("0x")?, 16).ok());
    match name {
        "pc" => Some(Register::Pc),
        _ => numbered('x', 0)
            .or(numbered('f', 32))
            .or_else(abi)
            .map(Register::General)
            .or_else(|| csr().map(Register::Csr)),
    }
}

impl Machine {
    /// Instructions retired so far.
    pub fn instructions(&self) -> u64 {
        self.hart.retired
    }

    /// Cycles so far, up to where the next instruction is about to retire.
    pub fn cycles(&self) -> u64 {
        self.clock.now(&self.hart)
    }

    /// The instruction that the last step or run retired, if it retired exactly one under a limit on instructions.
    pub fn retired(&self) -> Option<Retired> {
        self.retired
    }

    /// The virtual address of one of the program's symbols.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.symbols.get(name).map(|symbol| symbol.virtual_address)
    }

    /// Reads `pc`, `x0` to `x31`, `f0` to `f31` (as bits), a register by its ABI name, or a CSR by its name or its
    /// number (`0x5f2`).
    pub fn register(&self, name: &str) -> Result<u64, Error> {
        let value = parse(name).and_then(|register| match register {
            Register::Pc => Some(self.hart.pc),
            Register::General(number) => Some(self.hart.register(number)),
            Register::Csr(number) => self.hart.csr(number),
        });
        value.ok_or_else(|| Error::Register(name.into()))
    }

    /// Writes a register that [`Machine::register`] can read. A write to `pc` or `satp` refills the pipeline, which
    /// takes a few cycles.
    pub fn set_register(&mut self, name: &str, value: u64) -> Result<(), Error> {
        match parse(name) {
            Some(Register::Pc) => (self.hart.pc, self.hart.asleep) = (value & !1, false),
            Some(Register::General(number)) => self.hart.set_register(number, value),
            Some(Register::Csr(number)) if self.hart.set_csr(number, value) => {}
            _ => return Err(Error::Register(name.into())),
        }
        if matches!(name, "pc" | "satp" | "0x180") {
            self.clock.divert(&self.hart);
        }
        self.watchdog.reset(&mut self.hart);
        Ok(())
    }

    /// Reads RAM at an address as the current mode translates it, whatever the page's permissions.
    pub fn read_memory(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.hart.read_virtual(address, bytes).ok_or(Error::Address(address))
    }

    /// Writes RAM in the same way. If any byte is out of reach, none is written.
    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.watchdog.reset(&mut self.hart);
        let mut memory = HostView { hart: &mut self.hart, blocks: &mut self.blocks, translated: true };
        memory.write(address, bytes).or(Err(Error::Address(address)))
    }
}
