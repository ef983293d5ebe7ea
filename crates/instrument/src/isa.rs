//! The general registers, and what the calling conventions make of them.

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// RV64.
    Rv64,
    /// AArch64.
    Aarch64,
}

const RV64_NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "s2",
    "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
];

impl Isa {
    fn either<T>(self, rv64: T, aarch64: T) -> T {
        if self == Isa::Rv64 { rv64 } else { aarch64 }
    }

    /// AArch64's 31 is the stack pointer.
    pub(crate) fn register(self, number: u32) -> String {
        match (self, number) {
            (Isa::Rv64, _) => RV64_NAMES[number as usize].into(),
            (_, 31) => "sp".into(),
            _ => format!("x{number}"),
        }
    }

    /// None for the zero register too.
    pub(crate) fn number(self, name: &str) -> Option<u32> {
        let numbered = || name.strip_prefix(self.either(&['x'][..], &['x', 'w']))?.parse().ok();
        match (self, name) {
            (Isa::Rv64, _) => {
                let named = RV64_NAMES.iter().position(|it| *it == name).map(|it| it as u32);
                named.or_else(numbered).filter(|number| (1..32).contains(number))
            }
            (_, "sp" | "wsp") => Some(31),
            (_, "lr") => Some(30),
            (_, "fp") => Some(29),
            _ => numbered().filter(|&number| number < 31),
        }
    }

    pub(crate) fn stack_pointer(self) -> u32 {
        self.either(2, 31)
    }

    pub(crate) fn frame_pointer(self) -> u32 {
        self.either(8, 29)
    }

    pub(crate) fn link(self) -> u32 {
        self.either(1, 30)
    }

    /// This and the next two have a bit for each register. These are sp, gp and tp.
    pub(crate) fn reserved(self) -> u32 {
        self.either(0b11101, 1 << 31)
    }

    /// With the reserved ones.
    pub(crate) fn callee_saved(self) -> u32 {
        self.reserved() | self.either(0x0ffc_0300, 0x3ff8_0000)
    }

    /// t1, t3 to t6 and a0 to a7; x0 to x17. A return through t0 or t2 would mean something else.
    pub(crate) fn temporaries(self) -> u32 {
        self.either(0xf003_fc40, 0x0003_ffff)
    }
}
