//! A hart's registers by name.

use core_isa::riscv::Hart;

const ABI_NAMES: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 \
    ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 \
    ft8 ft9 ft10 ft11";

enum Register {
    Pc,
    General(u8),
    Csr(u16),
}

fn parse(name: &str) -> Option<Register> {
    let numbered =
        |prefix, first: u8| Some(first + name.strip_prefix(prefix)?.parse::<u8>().ok().filter(|&number| number < 32)?);
    let abi = || {
        ABI_NAMES.split(' ').position(|known| known == name || (known, name) == ("s0", "fp")).map(|number| number as u8)
    };
    let csr = || Hart::csr_number(name).or_else(|| u16::from_str_radix(name.strip_prefix("0x")?, 16).ok());
    match name {
        "pc" => Some(Register::Pc),
        _ => numbered('x', 0)
            .or(numbered('f', 32))
            .or_else(abi)
            .map(Register::General)
            .or_else(|| csr().map(Register::Csr)),
    }
}

pub(super) fn read(hart: &Hart, name: &str) -> Option<u64> {
    match parse(name)? {
        Register::Pc => Some(hart.pc),
        Register::General(number) => Some(hart.register(number)),
        Register::Csr(number) => hart.csr(number),
    }
}

pub(super) fn write(hart: &mut Hart, name: &str, value: u64) -> Option<bool> {
    match parse(name)? {
        Register::Pc => (hart.pc, hart.asleep) = (value & !1, false),
        Register::General(number) => hart.set_register(number, value),
        Register::Csr(number) => hart.set_csr(number, value).then_some(())?,
    }
    Some(matches!(name, "pc" | "satp" | "0x180"))
}
