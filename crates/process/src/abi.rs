//! Where the two instruction sets differ. Their system calls have the same numbers and structures.

use loader::Isa;

pub(crate) struct Abi {
    /// `uname`'s and `AT_PLATFORM`'s.
    pub machine: &'static str,
    /// Registers: the call's number, its first argument and result, the stack pointer, and the link register.
    pub number: usize,
    pub argument: usize,
    pub stack: usize,
    pub link: usize,
    /// Of the page tables.
    pub levels: u32,
    /// The end of user addresses.
    pub top: u64,
    /// Where Linux puts a position-independent program when it does not randomise.
    pub program_base: u64,
    pub hwcap: u64,
    /// Calls `rt_sigreturn`. Unwinders know a signal frame by these very words.
    pub trampoline: [u32; 2],
    pub o_directory: u32,
    pub o_nofollow: u32,
}

const RV64: Abi = Abi {
    machine: "riscv64",
    number: 17,
    argument: 10,
    stack: 2,
    link: 1,
    levels: 3,
    top: 1 << 38,
    program_base: 0x2a_aaaa_a000,
    // A bit for each letter of IMAFDC.
    hwcap: 0x112d,
    trampoline: [0x08b0_0893, 0x0000_0073],
    o_directory: 0o200_000,
    o_nofollow: 0o400_000,
};

const AARCH64: Abi = Abi {
    machine: "aarch64",
    number: 8,
    argument: 0,
    stack: 31,
    link: 30,
    levels: 4,
    top: 1 << 48,
    program_base: 0xaaaa_aaaa_0000,
    // fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
    hwcap: 0x11_9ffb,
    trampoline: [0xd280_1168, 0xd400_0001],
    o_directory: 0o40_000,
    o_nofollow: 0o100_000,
};

impl crate::Process {
    pub(crate) fn abi(&self) -> &'static Abi {
        of(self.isa)
    }
}

pub(crate) fn of(isa: Isa) -> &'static Abi {
    if isa == Isa::Rv64 { &RV64 } else { &AARCH64 }
}

pub(crate) fn to_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Two 32-bit members of a structure, as one word.
pub(crate) fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
