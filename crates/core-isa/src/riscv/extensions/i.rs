//! RV64I, the base integer instructions.

use timing::Class::{Alu, Fence, Memory};
use timing::MemoryOp::{Load, Store};

use super::word;
use crate::riscv::memory::{load, store};
use crate::riscv::{Hart, Op, Rest};
use crate::thread::next;
use crate::{Stop, Why};

/// rd from rs1 and rs2.
macro_rules! reg {
    (|$a:ident, $b:ident| $value:expr) => {
        |hart, op, rest| {
            let ($a, $b) = (hart.rs1(op), hart.rs2(op));
            hart.set_rd(op, $value);
            next(hart, rest)
        }
    };
}

/// rd from rs1 and the immediate.
macro_rules! imm {
    (|$a:pat_param, $b:ident| $value:expr) => {
        |hart, op, rest| {
            let ($a, $b) = (hart.rs1(op), op.imm as u64);
            hart.set_rd(op, $value);
            next(hart, rest)
        }
    };
}

macro_rules! branch {
    (|$a:ident, $b:ident| $taken:expr) => {
        |hart, op, rest| {
            let ($a, $b) = (hart.rs1(op), hart.rs2(op));
            if $taken { hart.jump(op) } else { next(hart, rest) }
        }
    };
}

#[rustfmt::skip]
instructions! {
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]
    "lui"   "....... ..... ..... ... ..... 0110111" U, Alu => imm!(|_, b| b);
    "auipc" "....... ..... ..... ... ..... 0010111" U, Alu => auipc;
    "jal"   "....... ..... ..... ... ..... 1101111" J, Alu => jal;
    "jalr"  "....... ..... ..... 000 ..... 1100111" I, Alu => jalr;

    "beq"   "....... ..... ..... 000 ..... 1100011" B, Alu => branch!(|a, b| a == b);
    "bne"   "....... ..... ..... 001 ..... 1100011" B, Alu => branch!(|a, b| a != b);
    "blt"   "....... ..... ..... 100 ..... 1100011" B, Alu => branch!(|a, b| (a as i64) < b as i64);
    "bge"   "....... ..... ..... 101 ..... 1100011" B, Alu => branch!(|a, b| a as i64 >= b as i64);
    "bltu"  "....... ..... ..... 110 ..... 1100011" B, Alu => branch!(|a, b| a < b);
    "bgeu"  "....... ..... ..... 111 ..... 1100011" B, Alu => branch!(|a, b| a >= b);

    "lb"    "....... ..... ..... 000 ..... 0000011" I, Memory(Load, 1) => load::<i8>;
    "lh"    "....... ..... ..... 001 ..... 0000011" I, Memory(Load, 2) => load::<i16>;
    "lw"    "....... ..... ..... 010 ..... 0000011" I, Memory(Load, 4) => load::<i32>;
    "ld"    "....... ..... ..... 011 ..... 0000011" I, Memory(Load, 8) => load::<u64>;
    "lbu"   "....... ..... ..... 100 ..... 0000011" I, Memory(Load, 1) => load::<u8>;
    "lhu"   "....... ..... ..... 101 ..... 0000011" I, Memory(Load, 2) => load::<u16>;
    "lwu"   "....... ..... ..... 110 ..... 0000011" I, Memory(Load, 4) => load::<u32>;
    "sb"    "....... ..... ..... 000 ..... 0100011" S, Memory(Store, 1) => store::<1>;
    "sh"    "....... ..... ..... 001 ..... 0100011" S, Memory(Store, 2) => store::<2>;
    "sw"    "....... ..... ..... 010 ..... 0100011" S, Memory(Store, 4) => store::<4>;
    "sd"    "....... ..... ..... 011 ..... 0100011" S, Memory(Store, 8) => store::<8>;

    "addi"  "....... ..... ..... 000 ..... 0010011" I, Alu => imm!(|a, b| a.wrapping_add(b));
    "slti"  "....... ..... ..... 010 ..... 0010011" I, Alu => imm!(|a, b| ((a as i64) < b as i64).into());
    "sltiu" "....... ..... ..... 011 ..... 0010011" I, Alu => imm!(|a, b| (a < b).into());
    "xori"  "....... ..... ..... 100 ..... 0010011" I, Alu => imm!(|a, b| a ^ b);
    "ori"   "....... ..... ..... 110 ..... 0010011" I, Alu => imm!(|a, b| a | b);
    "andi"  "....... ..... ..... 111 ..... 0010011" I, Alu => imm!(|a, b| a & b);
    "slli"  "000000. ..... ..... 001 ..... 0010011" I, Alu => imm!(|a, b| a << (b & 63));
    "srli"  "000000. ..... ..... 101 ..... 0010011" I, Alu => imm!(|a, b| a >> (b & 63));
    "srai"  "010000. ..... ..... 101 ..... 0010011" I, Alu => imm!(|a, b| (a as i64 >> (b & 63)) as u64);
    "addiw" "....... ..... ..... 000 ..... 0011011" I, Alu => imm!(|a, b| word(a.wrapping_add(b)));
    "slliw" "0000000 ..... ..... 001 ..... 0011011" I, Alu => imm!(|a, b| word(a << (b & 31)));
    "srliw" "0000000 ..... ..... 101 ..... 0011011" I, Alu => imm!(|a, b| word((a as u32 >> (b & 31)).into()));
    "sraiw" "0100000 ..... ..... 101 ..... 0011011" I, Alu => imm!(|a, b| (a as i32 >> (b & 31)) as u64);

    "add"   "0000000 ..... ..... 000 ..... 0110011" R, Alu => reg!(|a, b| a.wrapping_add(b));
    "sub"   "0100000 ..... ..... 000 ..... 0110011" R, Alu => reg!(|a, b| a.wrapping_sub(b));
    "sll"   "0000000 ..... ..... 001 ..... 0110011" R, Alu => reg!(|a, b| a << (b & 63));
    "slt"   "0000000 ..... ..... 010 ..... 0110011" R, Alu => reg!(|a, b| ((a as i64) < b as i64).into());
    "sltu"  "0000000 ..... ..... 011 ..... 0110011" R, Alu => reg!(|a, b| (a < b).into());
    "xor"   "0000000 ..... ..... 100 ..... 0110011" R, Alu => reg!(|a, b| a ^ b);
    "srl"   "0000000 ..... ..... 101 ..... 0110011" R, Alu => reg!(|a, b| a >> (b & 63));
    "sra"   "0100000 ..... ..... 101 ..... 0110011" R, Alu => reg!(|a, b| (a as i64 >> (b & 63)) as u64);
    "or"    "0000000 ..... ..... 110 ..... 0110011" R, Alu => reg!(|a, b| a | b);
    "and"   "0000000 ..... ..... 111 ..... 0110011" R, Alu => reg!(|a, b| a & b);
    "addw"  "0000000 ..... ..... 000 ..... 0111011" R, Alu => reg!(|a, b| word(a.wrapping_add(b)));
    "subw"  "0100000 ..... ..... 000 ..... 0111011" R, Alu => reg!(|a, b| word(a.wrapping_sub(b)));
    "sllw"  "0000000 ..... ..... 001 ..... 0111011" R, Alu => reg!(|a, b| word(a << (b & 31)));
    "srlw"  "0000000 ..... ..... 101 ..... 0111011" R, Alu => reg!(|a, b| word((a as u32 >> (b & 31)).into()));
    "sraw"  "0100000 ..... ..... 101 ..... 0111011" R, Alu => reg!(|a, b| (a as i32 >> (b & 31)) as u64);

    "fence" "....... ..... ..... 000 ..... 0001111" NONE, Fence, ACQUIRE => |hart, _, rest| next(hart, rest);
}

fn auipc(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    hart.set_rd(op, hart.pc_of(op).wrapping_add_signed(op.imm.into()));
    next(hart, rest)
}

fn jal(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    hart.set_rd(op, hart.pc_after(op));
    hart.jump(op)
}

pub(crate) fn jalr_target(hart: &Hart, op: &Op) -> u64 {
    hart.rs1(op).wrapping_add_signed(op.imm.into()) & !1
}

fn jalr(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    let target = jalr_target(hart, op);
    hart.set_rd(op, hart.pc_after(op));
    hart.leave(op, target, Why::Taken)
}
