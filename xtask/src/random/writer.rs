//! Writes instructions and keeps account of what they cost.
//!
//! | Register | Use |
//! |---|---|
//! | `gp` | The running checksum |
//! | `tp` | Values that may depend on timing; any trap overwrites it |
//! | `t6` | The trap handlers' (see `support.inc`) |
//! | `s0`, `s9` | The hot and the wide data |
//! | `s1`, `t0` | Addresses and temporaries, dead between pieces |
//! | `s8` | A pseudo-random sequence |
//! | `s10`, `s11` | Loop counters, saved by the callee |
//! | [`DATA`] | Operands and results |

use std::ops::{Add, AddAssign, Mul};

use super::mix::Mix;
use super::space::Mode;
use crate::rng::Rng;

/// The first six can be named by any compressed instruction.
pub const DATA: [&str; 19] =
    ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t1", "t2", "t3", "t4", "t5", "s2", "s3", "s4", "s5", "s6", "s7"];

/// What running some code takes.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// The fewest that it can retire.
    pub instructions: u64,
    /// A rough guess, which only keeps the programs short.
    pub cycles: u64,
}

impl Cost {
    /// The cost of running one of `choices`, which must not be empty.
    pub fn one_of(choices: &[Cost]) -> Cost {
        Cost {
            instructions: choices.iter().map(|cost| cost.instructions).min().unwrap_or(0),
            cycles: choices.iter().map(|cost| cost.cycles).sum::<u64>() / choices.len() as u64,
        }
    }
}

impl Add for Cost {
    type Output = Cost;
    fn add(self, other: Cost) -> Cost {
        Cost { instructions: self.instructions + other.instructions, cycles: self.cycles + other.cycles }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        *self = *self + other;
    }
}

impl Mul<u64> for Cost {
    type Output = Cost;
    fn mul(self, times: u64) -> Cost {
        Cost { instructions: self.instructions * times, cycles: self.cycles * times }
    }
}

/// Assembly that can be placed anywhere.
#[derive(Default)]
pub struct Code {
    pub text: String,
    /// No fewer than it assembles to.
    pub bytes: u64,
}

/// A function that later ones may call.
#[derive(Clone, Copy)]
pub struct Callee {
    pub label: Label,
    pub cost: Cost,
    /// The register that holds its return address.
    pub link: &'static str,
    pub called: bool,
}

#[derive(Clone, Copy)]
pub struct Label(u32);

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, ".L{}", self.0)
    }
}

pub struct Writer {
    pub rng: Rng,
    pub mix: Mix,
    /// Where the code being written will run; `None` if anywhere.
    pub mode: Option<Mode>,
    pub code: Code,
    pub cost: Cost,
    /// Finished functions.
    pub functions: Vec<Code>,
    pub callees: Vec<Callee>,
    /// Jump tables.
    pub tables: Code,
    /// How many more instructions loops and calls may add to this function's run.
    pub allowance: u64,
    /// The loops around the code being written.
    pub loops: usize,
    /// The branches and loops around it.
    pub nesting: usize,
    /// Whether it must leave `ra` alone.
    pub leaf: bool,
    /// The instructions written so far, in the whole program.
    pub written: u64,
    recent: [&'static str; 3],
    labels: u32,
}

/// Writes one instruction, formatted as by `format!`.
macro_rules! op {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.instruction(&text, 4)
    }};
}
pub(super) use op;

impl Writer {
    pub fn new(mut rng: Rng) -> Self {
        Self {
            mix: Mix::draw(&mut rng),
            rng,
            mode: None,
            code: Code::default(),
            cost: Cost::default(),
            functions: Vec::new(),
            callees: Vec::new(),
            tables: Code::default(),
            allowance: 0,
            loops: 0,
            nesting: 0,
            leaf: false,
            written: 0,
            recent: ["a0", "a1", "a2"],
            labels: 0,
        }
    }

    /// Writes a line that retires nothing and takes at most `bytes`.
    pub fn directive(&mut self, text: &str, bytes: u64) {
        self.code.text += &format!("    {text}\n");
        self.code.bytes += bytes;
    }

    /// Writes a line that retires at least one instruction and takes at most `bytes`.
    pub fn instruction(&mut self, text: &str, bytes: u64) {
        self.directive(text, bytes);
        self.cost += Cost { instructions: 1, cycles: 1 };
        self.written += 1;
    }

    /// Adds to the guess of cycles.
    pub fn stall(&mut self, cycles: u64) {
        self.cost.cycles += cycles;
    }

    pub fn constant(&mut self, register: &str, value: u64) {
        let bytes = if i32::try_from(value as i64).is_ok() { 8 } else { 32 };
        self.instruction(&format!("li {register}, {}", value as i64), bytes);
        self.stall(bytes / 8);
    }

    pub fn address(&mut self, register: &str, label: Label) {
        self.instruction(&format!("lla {register}, {label}"), 8);
        self.cost += Cost { instructions: 1, cycles: 1 };
    }

    /// A conditional branch, which the assembler turns into two instructions if it is far.
    pub fn branch(&mut self, condition: &str, target: Label) {
        self.instruction(&format!("{condition}, {target}"), 8);
        self.stall(1);
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn place(&mut self, label: Label) {
        self.code.text += &format!("{label}:\n");
    }

    /// Writes code, and returns its cost instead of counting it.
    pub fn apart(&mut self, write: impl FnOnce(&mut Self)) -> Cost {
        let before = std::mem::take(&mut self.cost);
        write(self);
        std::mem::replace(&mut self.cost, before)
    }

    fn any_register(&mut self) -> &'static str {
        let count = if self.rng.percent(self.mix.compressible) { 6 } else { DATA.len() };
        self.rng.pick(&DATA[..count])
    }

    /// An operand: often a recent result, so that the pipeline has to bypass or wait.
    pub fn source(&mut self) -> &'static str {
        if self.rng.percent(self.mix.dependent) {
            self.recent[self.rng.weighted(&[4, 2, 1])]
        } else if self.rng.percent(2) {
            "zero"
        } else {
            self.any_register()
        }
    }

    pub fn destination(&mut self) -> &'static str {
        let register = self.any_register();
        self.recent = [register, self.recent[0], self.recent[1]];
        register
    }

    /// A destination, or now and then `zero`.
    pub fn result(&mut self) -> &'static str {
        if self.rng.percent(3) { "zero" } else { self.destination() }
    }

    /// Steps the sequence in `s8`, and leaves some of its better bits in `s1`.
    pub fn random_bits(&mut self) {
        op!(self, "slli s1, s8, {}", self.rng.pick(&[5, 7, 13]));
        op!(self, "add s8, s8, s1");
        op!(self, "addi s8, s8, {}", self.rng.signed(12) | 1);
        op!(self, "srli s1, s8, {}", self.rng.range(24..=36));
    }

    /// Adds a register to the checksum.
    pub fn fold(&mut self, register: &str) {
        op!(self, "{} gp, gp, {register}", self.rng.pick(&["add", "xor", "sub"]));
    }
}
