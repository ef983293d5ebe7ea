//! Encodings, from the RISC-V manual and docs/mechanisms.md. Offsets are in bytes.

pub const ZERO: u32 = 0;
pub const T0: u32 = 5;
pub const T1: u32 = 6;
pub const S0: u32 = 8;
pub const S1: u32 = 9;
pub const A0: u32 = 10;
pub const A1: u32 = 11;
pub const A2: u32 = 12;
pub const A3: u32 = 13;

pub const MSTATUS: u32 = 0x300;
pub const MEPC: u32 = 0x341;
pub const MCAUSE: u32 = 0x342;
pub const MCYCLE: u32 = 0xb00;
pub const MINSTRET: u32 = 0xb02;
/// The low halves of two RegVault keys.
pub const KEY_A: u32 = 0x5f2;
pub const MASTER_KEY: u32 = 0x7f0;

pub const MTIMECMP: u64 = 0x200_4000;
pub const MTIME: u64 = 0x200_bff8;

pub const NOP: u32 = 0x13;
pub const ECALL: u32 = 0x73;
pub const MRET: u32 = 0x3020_0073;
pub const WFI: u32 = 0x1050_0073;

pub fn r(opcode: u32, funct3: u32, funct7: u32, rd: u32, rs1: u32, rs2: u32) -> u32 {
    funct7 << 25 | rs2 << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode
}

pub fn i(opcode: u32, funct3: u32, rd: u32, rs1: u32, imm: i32) -> u32 {
    (imm as u32) << 20 | r(opcode, funct3, 0, rd, rs1, 0)
}

pub fn add(rd: u32, rs1: u32, rs2: u32) -> u32 {
    r(0x33, 0, 0, rd, rs1, rs2)
}

pub fn addi(rd: u32, rs1: u32, imm: i32) -> u32 {
    i(0x13, 0, rd, rs1, imm)
}

pub fn andi(rd: u32, rs1: u32, imm: i32) -> u32 {
    i(0x13, 7, rd, rs1, imm)
}

pub fn lui(rd: u32, pages: u32) -> u32 {
    pages << 12 | rd << 7 | 0x37
}

pub fn auipc(rd: u32, pages: u32) -> u32 {
    pages << 12 | rd << 7 | 0x17
}

/// `width` is `funct3`: the logarithm of the size.
pub fn load(width: u32, rd: u32, base: u32, offset: i32) -> u32 {
    i(0x03, width, rd, base, offset)
}

pub fn store(width: u32, source: u32, base: u32, offset: i32) -> u32 {
    r(0x23, width, offset as u32 >> 5 & 0x7f, offset as u32 & 31, base, source)
}

pub fn ld(rd: u32, base: u32) -> u32 {
    load(3, rd, base, 0)
}

pub fn sd(source: u32, base: u32) -> u32 {
    store(3, source, base, 0)
}

pub fn branch(funct3: u32, rs1: u32, rs2: u32, offset: i32) -> u32 {
    let bits = offset as u32;
    r(0x63, funct3, (bits >> 12 & 1) << 6 | bits >> 5 & 0x3f, bits & 0x1e | bits >> 11 & 1, rs1, rs2)
}

pub fn beq(rs1: u32, rs2: u32, offset: i32) -> u32 {
    branch(0, rs1, rs2, offset)
}

pub fn bne(rs1: u32, rs2: u32, offset: i32) -> u32 {
    branch(1, rs1, rs2, offset)
}

pub fn bltu(rs1: u32, rs2: u32, offset: i32) -> u32 {
    branch(6, rs1, rs2, offset)
}

pub fn jal(rd: u32, offset: i32) -> u32 {
    let bits = offset as u32;
    (bits >> 20 & 1) << 31 | (bits & 0x7fe) << 20 | (bits >> 11 & 1) << 20 | bits & 0xf_f000 | rd << 7 | 0x6f
}

pub fn csr(funct3: u32, rd: u32, number: u32, rs1: u32) -> u32 {
    i(0x73, funct3, rd, rs1, number as i32)
}

pub fn csrr(rd: u32, number: u32) -> u32 {
    csr(2, rd, number, ZERO)
}

pub fn csrw(number: u32, rs1: u32) -> u32 {
    csr(1, ZERO, number, rs1)
}

/// Encrypts bytes `start` to `end` under key a.
pub fn cre(rd: u32, data: u32, tweak: u32, [start, end]: [u32; 2]) -> u32 {
    r(0x6b, 2, end << 4 | start << 1, rd, data, tweak)
}

pub fn crd(rd: u32, data: u32, tweak: u32, range: [u32; 2]) -> u32 {
    cre(rd, data, tweak, range) | 1 << 25
}

pub const WHOLE: [u32; 2] = [0, 7];

/// SealPK's `funct7` values.
pub const WRPKR: u32 = 16;
pub const RDPKR: u32 = 17;
pub const SEAL: u32 = 20;
pub const RDLATCH: u32 = 21;
pub const WRLATCH: u32 = 22;
pub const RDSEAL: u32 = 23;
pub const WRSEAL: u32 = 24;
pub const CAM_REFILL: u32 = 25;
pub const CAM_FLUSH: u32 = 26;

pub fn sealpk(funct7: u32, rd: u32, rs1: u32, rs2: u32) -> u32 {
    r(0x2b, 3, funct7, rd, rs1, rs2)
}
