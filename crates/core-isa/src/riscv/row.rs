//! An instruction is one row: its name, encoding, operand format, timing class and meaning.

use timing::{Class, Flags};

use self::File::{F, Unused as N, X};
use super::Handler;
use crate::Pattern;
use crate::pattern::field;

/// The register file that an operand field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    Unused,
    X,
    F,
}

/// Where an instruction's operands are.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub(crate) rd: File,
    /// rs1, rs2 and rs3.
    pub(crate) sources: [File; 3],
    pub(crate) imm: fn(u32) -> i32,
}

fn sign(word: u32, from: u32) -> i32 {
    word as i32 >> 31 << from
}

fn i_imm(word: u32) -> i32 {
    word as i32 >> 20
}

fn s_imm(word: u32) -> i32 {
    i_imm(word) & !31 | field(word, 11, 7) as i32
}

fn b_imm(word: u32) -> i32 {
    sign(word, 12) | (field(word, 7, 7) << 11 | field(word, 30, 25) << 5 | field(word, 11, 8) << 1) as i32
}

fn u_imm(word: u32) -> i32 {
    word as i32 & !0xfff
}

fn j_imm(word: u32) -> i32 {
    sign(word, 20) | (field(word, 19, 12) << 12 | field(word, 20, 20) << 11 | field(word, 30, 21) << 1) as i32
}

/// The rounding mode stands in for the immediate of a floating-point operation.
fn rm(word: u32) -> i32 {
    field(word, 14, 12) as i32
}

macro_rules! formats {
    ($($(#[$doc:meta])* $vis:vis $name:ident = $rd:ident, $rs1:ident, $rs2:ident, $rs3:ident, $imm:ident;)*) => {
        impl Format {
            $($(#[$doc])* $vis const $name: Format = Format { rd: $rd, sources: [$rs1, $rs2, $rs3], imm: $imm };)*
        }
    };
}

formats! {
    /// No register.
    pub NONE = N, N, N, N, i_imm;
    /// rd from rs1 and rs2.
    pub R = X, X, X, N, i_imm;
    /// rd from rs1.
    pub I = X, X, N, N, i_imm;
    /// Reads rs1.
    pub RS1 = N, X, N, N, i_imm;
    /// Reads rs1 and rs2.
    pub S = N, X, X, N, s_imm;
    pub(crate) B = N, X, X, N, b_imm;
    pub(crate) U = X, N, N, N, u_imm;
    pub(crate) J = X, N, N, N, j_imm;
    pub(crate) RD = X, N, N, N, i_imm;
    pub(crate) FI = F, X, N, N, i_imm;
    pub(crate) FS = N, X, F, N, s_imm;
    pub(crate) F_F = F, F, N, N, rm;
    pub(crate) F_FF = F, F, F, N, rm;
    pub(crate) F_FFF = F, F, F, F, rm;
    pub(crate) F_X = F, X, N, N, rm;
    pub(crate) X_F = X, F, N, N, rm;
    pub(crate) X_FF = X, F, F, N, rm;
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub name: &'static str,
    pub pattern: Pattern,
    pub format: Format,
    pub class: Class,
    /// Those that the format and the operands do not imply.
    pub flags: Flags,
    /// Copies of its handler.
    pub run: &'static [Handler],
}

/// Declares an extension's `ROWS`. A list of numbers before them asks for a copy of each handler for each number.
macro_rules! instructions {
    (@ [$($copy:literal)*] $run:expr) => {
        &[$(|hart, rest| $crate::thread::run_copy::<_, $copy>($run, hart, rest)),*]
    };
    ($name:literal $($rows:tt)*) => { instructions!([0] $name $($rows)*); };
    ($copies:tt $($name:literal $pattern:literal $format:ident, $class:expr $(, $flag:ident)* => $run:expr;)*) => {
        pub(crate) const ROWS: &[$crate::riscv::row::Row] = &[$($crate::riscv::row::Row {
            name: $name,
            pattern: $crate::Pattern::new($pattern),
            format: $crate::riscv::Format::$format,
            class: $class,
            flags: timing::Flags::empty()$(.union(timing::Flags::$flag))*,
            run: instructions!(@ $copies $run),
        }),*];
    };
}
