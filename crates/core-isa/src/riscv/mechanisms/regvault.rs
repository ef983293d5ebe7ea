//! RegVault II on RISC-V, with its authors' encodings.

use config::{Key, Settings};
use mmu::Privilege;
use regvault::{ByteRange, Engine};
use timing::Class;

use crate::Instruction;
use crate::pattern::field;
use crate::regvault::{COMPAT, ENABLED, ENTRIES, Encoding, FILL, POLICY, Role};
use crate::riscv::{Format, Rv64};

const ATTACH: Key = Key::word(
    "regvault.attach",
    "pipeline",
    &["pipeline", "rocc"],
    "Where the crypto engine is: in the pipeline, or a RoCC coprocessor",
);

impl Encoding for Rv64 {
    const KEYS: &[Key] = &[ENABLED, ENTRIES, POLICY, ATTACH, FILL, COMPAT];
    const IS_ASSUMED: bool = false;
    const INSTRUCTIONS: [Instruction<Format>; 2] = [
        Instruction::new("cre", "......0 ..... ..... ... ..... 1101011", Format::R),
        Instruction::new("crd", "......1 ..... ..... ... ..... 1101011", Format::R),
    ];
    const KEY_REGISTERS: [u16; 8] = [0x5f0, 0x7f0, 0x5f2, 0x5f4, 0x5f6, 0x5f8, 0x5fa, 0x5fc];

    fn rights(privilege: Privilege) -> Role {
        match privilege {
            Privilege::User => Role::User,
            Privilege::Supervisor => Role::Kernel,
            Privilege::Machine => Role::Firmware,
        }
    }

    fn fields(word: u32) -> (regvault::Key, Option<ByteRange>) {
        let range = ByteRange::new(field(word, 28, 26) as u8, field(word, 31, 29) as u8);
        (regvault::Key::from_bits(field(word, 14, 12)), range)
    }

    fn attach(_: &mut Engine, settings: &Settings) -> Class {
        if settings.word(&ATTACH) == "rocc" { Class::Coprocessor } else { Class::Lookaside }
    }
}
