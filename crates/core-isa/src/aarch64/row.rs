//! An instruction is one row: its name, its encoding, the form of its operands, its cost and its meaning.

use timing::a55::{FLAGS, Kind, Path, Read, Register, Shape, Slots, Unit, VECTORS, Write};

use super::Handler;
use super::pe::{DISCARD, Operands, SP, ZERO};
use crate::Pattern;
use crate::blocks::Place;
use crate::pattern::field;

/// The lowest bits of the fields that name registers.
pub(super) const RD: u32 = 0;
pub(super) const RN: u32 = 5;
pub(super) const RA: u32 = 10;
pub(super) const RM: u32 = 16;

/// Stages in which an operand may be needed: that of addresses and shifts, the ALU's, and the last.
pub(super) const EARLY: u8 = 0;
pub(super) const LATE: u8 = 1;
pub(super) const LAST: u8 = 2;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub name: &'static str,
    pub pattern: Pattern,
    /// Works out the operands, or refuses a word that is reserved.
    pub form: fn(&mut Draft) -> Option<()>,
    pub cost: Cost,
    /// The form chooses among these, most often by size.
    pub variants: &'static [Handler],
}

/// Declares a file's `ROWS`.
macro_rules! rows {
    ($($name:literal $pattern:literal $form:ident($($argument:expr),*), $cost:expr => $variants:expr;)*) => {
        pub(super) const ROWS: &[$crate::aarch64::row::Row] = &[$($crate::aarch64::row::Row {
            name: $name,
            pattern: $crate::Pattern::new($pattern),
            form: |draft| $form(draft, $($argument),*),
            cost: $cost,
            variants: $variants,
        }),*];
    };
}

/// A handler that does something and goes on.
macro_rules! then_next {
    (|$pe:ident, $op:ident| $body:expr) => {
        |$pe, rest| {
            let $op = rest.op();
            $body;
            $crate::thread::next($pe, rest)
        }
    };
}

/// The same for one that needs the FPU.
macro_rules! with_float {
    (|$pe:ident, $op:ident| $body:expr) => {
        |$pe, rest| {
            let $op = rest.op();
            if !$pe.isa.has_float {
                return $pe.refuse_float($op);
            }
            $body;
            $crate::thread::next($pe, rest)
        }
    };
}

/// What an instruction takes on the Cortex-A55, by Arm's optimisation guide.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub unit: Unit,
    pub latency: u8,
    pub occupancy: u8,
    pub slots: Slots,
    pub kind: Kind,
    /// With 128 bits it takes both halves of its unit, and the first slot.
    pub widens: bool,
    /// It reads its destination too, by this path, which its result may take.
    pub accumulates: Option<Path>,
}

impl Cost {
    pub const fn new(unit: Unit, latency: u8, occupancy: u8, slots: Slots) -> Self {
        Cost { unit, latency, occupancy, slots, kind: Kind::Plain, widens: false, accumulates: None }
    }

    pub const fn of(self, kind: Kind) -> Self {
        Cost { kind, ..self }
    }

    /// For an instruction that reads its destination.
    pub const fn merging(self) -> Self {
        self.chaining(Path::Common)
    }

    pub const fn chaining(self, path: Path) -> Self {
        Cost { accumulates: Some(path), ..self }
    }
}

/// An instruction that is being decoded. Taking a register from it also tells timing.
pub(super) struct Draft {
    pub op: Operands,
    pub cost: Cost,
    pub shape: Shape,
    pub variant: usize,
    pub place: Place,
}

impl Draft {
    pub fn new(word: u32, cost: Cost) -> Self {
        let op = Operands { word, ..Operands::default() };
        Draft { op, cost, shape: Shape::default(), variant: 0, place: Place::Anywhere }
    }

    pub fn field(&self, high: u32, low: u32) -> u32 {
        field(self.op.word, high, low)
    }

    pub fn signed(&self, high: u32, low: u32) -> i64 {
        ((self.op.word << (31 - high)) as i32 >> (31 - high + low)).into()
    }

    pub fn bit(&self, number: u32) -> bool {
        self.field(number, number) != 0
    }

    /// The register number in a field.
    pub fn number(&self, low: u32) -> u8 {
        self.field(low + 4, low) as u8
    }

    pub fn read(&mut self, register: Register, slack: u8, path: Path) {
        self.shape.read(Read { register, slack, path });
    }

    pub fn write(&mut self, register: Register, path: Path) {
        let is_loaded = matches!(self.cost.kind, Kind::Load(_) | Kind::Modify(_));
        self.shape.write(Write { register, latency: self.cost.latency, path, is_loaded });
    }

    /// A general source, where 31 is zero.
    pub fn source(&mut self, low: u32, slack: u8) -> u8 {
        if self.number(low) == SP { ZERO } else { self.source_or_sp(low, slack) }
    }

    pub fn source_or_sp(&mut self, low: u32, slack: u8) -> u8 {
        self.read(self.number(low), slack, Path::Common);
        self.number(low)
    }

    /// A general destination, where 31 is none.
    pub fn result(&mut self, low: u32) -> u8 {
        self.result_by(low, self.cost.accumulates.unwrap_or_default())
    }

    pub fn result_by(&mut self, low: u32, path: Path) -> u8 {
        if self.number(low) == SP {
            return DISCARD;
        }
        self.write(self.number(low), path);
        self.number(low)
    }

    pub fn result_or_sp(&mut self, low: u32) -> u8 {
        self.write(self.number(low), Path::Common);
        self.number(low)
    }

    pub fn vector_source(&mut self, low: u32) -> u8 {
        self.read(VECTORS + self.number(low), EARLY, Path::Common);
        self.number(low)
    }

    /// The vector destination.
    pub fn vector_result(&mut self) {
        self.op.rd = self.number(RD);
        if let Some(path) = self.cost.accumulates {
            self.read(VECTORS + self.op.rd, EARLY, path);
        }
        self.write(VECTORS + self.op.rd, self.cost.accumulates.unwrap_or_default());
    }

    pub fn sets_flags(&mut self) {
        self.write(FLAGS, Path::Common);
    }

    /// Keeps the condition in a field as `mask`, with a bit for each value of the flags.
    pub fn condition(&mut self, low: u32) {
        let code = self.field(low + 3, low);
        let holds = |flags: u16| {
            let [n, z, c, v] = [8, 4, 2, 1].map(|flag| flags & flag != 0);
            let base = [z, c, n, v, c && !z, n == v, n == v && !z, true][code as usize / 2];
            base != (code % 2 == 1 && code != 15)
        };
        self.op.mask = (0..16).map(|flags| u16::from(holds(flags)) << flags).sum();
        self.read(FLAGS, LAST, Path::Common);
    }
}

/// Refuses a word unless this holds.
pub(super) fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}
