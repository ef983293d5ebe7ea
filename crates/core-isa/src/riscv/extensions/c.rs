//! C: each compressed instruction is a short way to write one of the others.

use crate::Pattern;
use crate::pattern::field;

const LOAD: u32 = 0x03;
const LOAD_FP: u32 = 0x07;
const OP_IMM: u32 = 0x13;
const OP_IMM_32: u32 = 0x1b;
const STORE: u32 = 0x23;
const STORE_FP: u32 = 0x27;
const OP: u32 = 0x33;
const LUI: u32 = 0x37;
const OP_32: u32 = 0x3b;
const JALR: u32 = 0x67;
pub(crate) const EBREAK: u32 = 0x0010_0073;
const RA: u32 = 1;
const SP: u32 = 2;

macro_rules! expansions {
    ($($name:literal $pattern:literal => $expand:expr;)*) => {
        /// The first row that matches wins, as in the manual's tables.
        const ROWS: &[(Pattern, fn(u32) -> Option<u32>)] = &[$((Pattern::new($pattern), $expand)),*];
    };
}

#[rustfmt::skip]
expansions! {
    "reserved"   "000 000 00 000 ... 00" => |_| None;
    "c.addi4spn" "000 ... .. ... ... 00" => |c| i(scatter(c, 12, &[5, 4, 9, 8, 7, 6, 2, 3]), SP, 0, low(c), OP_IMM);
    "c.fld"      "001 ... .. ... ... 00" => |c| i(double_offset(c), high(c), 3, low(c), LOAD_FP);
    "c.lw"       "010 ... .. ... ... 00" => |c| i(word_offset(c), high(c), 2, low(c), LOAD);
    "c.ld"       "011 ... .. ... ... 00" => |c| i(double_offset(c), high(c), 3, low(c), LOAD);
    "c.fsd"      "101 ... .. ... ... 00" => |c| s(double_offset(c), low(c), high(c), 3, STORE_FP);
    "c.sw"       "110 ... .. ... ... 00" => |c| s(word_offset(c), low(c), high(c), 2, STORE);
    "c.sd"       "111 ... .. ... ... 00" => |c| s(double_offset(c), low(c), high(c), 3, STORE);

    "c.addi"     "000 . ..... ..... 01" => |c| i(immediate(c), rd(c), 0, rd(c), OP_IMM);
    "reserved"   "001 . 00000 ..... 01" => |_| None;
    "c.addiw"    "001 . ..... ..... 01" => |c| i(immediate(c), rd(c), 0, rd(c), OP_IMM_32);
    "c.li"       "010 . ..... ..... 01" => |c| i(immediate(c), 0, 0, rd(c), OP_IMM);
    "reserved"   "011 0 ..... 00000 01" => |_| None;
    "c.addi16sp" "011 . 00010 ..... 01" => |c| i(sign(c, 9) | scatter(c, 6, &[4, 6, 8, 7, 5]), SP, 0, SP, OP_IMM);
    "c.lui"      "011 . ..... ..... 01" => |c| Some(immediate(c) << 12 | rd(c) << 7 | LUI);
    "c.srli"     "100 . 00... ..... 01" => |c| i(immediate(c) & 63, high(c), 5, high(c), OP_IMM);
    "c.srai"     "100 . 01... ..... 01" => |c| i(immediate(c) & 63 | 0x400, high(c), 5, high(c), OP_IMM);
    "c.andi"     "100 . 10... ..... 01" => |c| i(immediate(c), high(c), 7, high(c), OP_IMM);
    "c.sub"      "100 0 11... 00... 01" => |c| i(low(c) | 0x400, high(c), 0, high(c), OP);
    "c.xor"      "100 0 11... 01... 01" => |c| i(low(c), high(c), 4, high(c), OP);
    "c.or"       "100 0 11... 10... 01" => |c| i(low(c), high(c), 6, high(c), OP);
    "c.and"      "100 0 11... 11... 01" => |c| i(low(c), high(c), 7, high(c), OP);
    "c.subw"     "100 1 11... 00... 01" => |c| i(low(c) | 0x400, high(c), 0, high(c), OP_32);
    "c.addw"     "100 1 11... 01... 01" => |c| i(low(c), high(c), 0, high(c), OP_32);
    "c.j"        "101 . ..... ..... 01" => |c| jump(sign(c, 11) | scatter(c, 11, &[4, 9, 8, 10, 6, 7, 3, 2, 1, 5]));
    "c.beqz"     "110 . ..... ..... 01" => |c| branch(c, 0);
    "c.bnez"     "111 . ..... ..... 01" => |c| branch(c, 1);

    "c.slli"     "000 . ..... ..... 10" => |c| i(immediate(c) & 63, rd(c), 1, rd(c), OP_IMM);
    "c.fldsp"    "001 . ..... ..... 10" => |c| i(stack_load(c, &[4, 3, 8, 7, 6]), SP, 3, rd(c), LOAD_FP);
    "reserved"   "01. . 00000 ..... 10" => |_| None;
    "c.lwsp"     "010 . ..... ..... 10" => |c| i(stack_load(c, &[4, 3, 2, 7, 6]), SP, 2, rd(c), LOAD);
    "c.ldsp"     "011 . ..... ..... 10" => |c| i(stack_load(c, &[4, 3, 8, 7, 6]), SP, 3, rd(c), LOAD);
    "reserved"   "100 0 00000 00000 10" => |_| None;
    "c.jr"       "100 0 ..... 00000 10" => |c| i(0, rd(c), 0, 0, JALR);
    "c.mv"       "100 0 ..... ..... 10" => |c| i(rs2(c), 0, 0, rd(c), OP);
    "c.ebreak"   "100 1 00000 00000 10" => |_| Some(EBREAK);
    "c.jalr"     "100 1 ..... 00000 10" => |c| i(0, rd(c), 0, RA, JALR);
    "c.add"      "100 1 ..... ..... 10" => |c| i(rs2(c), rd(c), 0, rd(c), OP);
    "c.fsdsp"    "101 . ..... ..... 10" => |c| s(scatter(c, 12, &[5, 4, 3, 8, 7, 6]), rs2(c), SP, 3, STORE_FP);
    "c.swsp"     "110 . ..... ..... 10" => |c| s(scatter(c, 12, &[5, 4, 3, 2, 7, 6]), rs2(c), SP, 2, STORE);
    "c.sdsp"     "111 . ..... ..... 10" => |c| s(scatter(c, 12, &[5, 4, 3, 8, 7, 6]), rs2(c), SP, 3, STORE);
}

/// The 32-bit instruction that a 16-bit one stands for, unless it is reserved.
pub(crate) fn expand(bits: u32) -> Option<u32> {
    ROWS.iter().find(|(pattern, _)| pattern.matches(bits)).and_then(|(_, expand)| expand(bits))
}

/// Moves the bits from `top` down to the given places, which the manual lists in the same order.
fn scatter(c: u32, top: u32, places: &[u32]) -> u32 {
    (0..=top).rev().zip(places).map(|(from, to)| (c >> from & 1) << to).sum()
}

/// Bit 12 in bit `from` and above.
fn sign(c: u32, from: u32) -> u32 {
    (c >> 12 & 1).wrapping_neg() << from
}

fn rd(c: u32) -> u32 {
    field(c, 11, 7)
}

fn rs2(c: u32) -> u32 {
    field(c, 6, 2)
}

/// The three-bit register fields.
fn high(c: u32) -> u32 {
    8 + field(c, 9, 7)
}

fn low(c: u32) -> u32 {
    8 + field(c, 4, 2)
}

fn immediate(c: u32) -> u32 {
    sign(c, 5) | rs2(c)
}

fn word_offset(c: u32) -> u32 {
    scatter(c, 12, &[5, 4, 3]) | scatter(c, 6, &[2, 6])
}

fn double_offset(c: u32) -> u32 {
    scatter(c, 12, &[5, 4, 3]) | scatter(c, 6, &[7, 6])
}

fn stack_load(c: u32, places: &[u32]) -> u32 {
    scatter(c, 12, &[5]) | scatter(c, 6, places)
}

/// An I-type instruction, or an R-type one with funct7 and rs2 as its immediate.
fn i(imm: u32, rs1: u32, funct3: u32, rd: u32, opcode: u32) -> Option<u32> {
    Some(imm << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode)
}

fn s(imm: u32, rs2: u32, rs1: u32, funct3: u32, opcode: u32) -> Option<u32> {
    i(imm & !31 | rs2, rs1, funct3, imm & 31, opcode)
}

fn branch(c: u32, funct3: u32) -> Option<u32> {
    let offset = sign(c, 8) | scatter(c, 11, &[4, 3]) | scatter(c, 6, &[7, 6, 2, 1, 5]);
    s(offset | offset >> 11 & 1, 0, high(c), funct3, 0x63)
}

fn jump(offset: u32) -> Option<u32> {
    Some((offset | offset >> 11 & 1) << 20 | offset & 0xff000 | 0x6f)
}
