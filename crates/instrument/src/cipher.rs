//! RegVault's two instructions, for assemblers that do not know them.

use crate::Isa;

/// The keys that protected code uses. The kernel's patches have the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    /// Key t.
    Return = 0,
    /// Keys b, c and d.
    Data = 3,
    Code = 4,
    Spill = 5,
}

/// `cre` or `crd`, over the bytes from `start` to `end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cipher {
    pub decrypts: bool,
    pub key: Key,
    pub start: u32,
    pub end: u32,
}

pub(crate) const RV64_OPCODE: u32 = 0x6b;
pub(crate) const AARCH64_OPCODE: u32 = 0xdac0_8000;
pub(crate) const AARCH64_MASK: u32 = 0xffe0_e000;
pub(crate) const AARCH64_DECRYPTS: u32 = 1 << 20;

impl Cipher {
    pub fn whole(decrypts: bool, key: Key) -> Cipher {
        Cipher { decrypts, key, start: 0, end: 7 }
    }

    fn rv64(self, operands: &str) -> String {
        let funct7 = self.end << 4 | self.start << 1 | u32::from(self.decrypts);
        format!(".insn r {RV64_OPCODE:#x}, {}, {funct7:#x}, {operands}", self.key as u32)
    }

    fn aarch64(self) -> u32 {
        let range = u32::from(self.start != 0) << 19 | (self.end - self.start) << 16;
        AARCH64_OPCODE | if self.decrypts { AARCH64_DECRYPTS } else { 0 } | range | (self.key as u32) << 10
    }

    /// A line of assembly that changes a register in place.
    pub fn line(self, isa: Isa, register: u32, tweak: u32) -> String {
        match isa {
            Isa::Rv64 => {
                let [register, tweak] = [register, tweak].map(|number| isa.register(number));
                format!("\t{}", self.rv64(&format!("{register}, {register}, {tweak}")))
            }
            Isa::Aarch64 => format!("\t.inst {:#x}", self.aarch64() | tweak << 5 | register),
        }
    }

    /// A statement on the variables `value` and `tweak`. A check can trap, so that must not be moved.
    pub fn in_c(self, isa: Isa) -> String {
        let kind = if self.decrypts && self.end - self.start < 7 { "__volatile__" } else { "" };
        match isa {
            Isa::Rv64 => {
                format!(r#"__asm__ {kind}("{}" : "=r"(value) : "r"(value), "r"(tweak))"#, self.rv64("%0, %1, %2"))
            }
            Isa::Aarch64 => format!(
                r#"__asm__ {kind}(".inst {:#x} | (.Lregvault_%1 << 5) | .Lregvault_%0" : "+r"(value) : "r"(tweak))"#,
                self.aarch64()
            ),
        }
    }

    /// What those statements need once in a file.
    pub fn names_for_c(isa: Isa) -> String {
        let names: String = (0..31).map(|number| format!(".equ .Lregvault_x{number}, {number}\\n")).collect();
        if isa == Isa::Aarch64 { format!("__asm__(\"{names}\");\n") } else { String::new() }
    }
}
