//! An AArch64 processor's registers by name.

use core_isa::aarch64::Pe;

enum Register {
    Pc,
    General(u8),
    /// With the offset of one half.
    Vector(u8, u32),
    System,
}

fn parse(name: &str) -> Register {
    let numbered = |prefix, suffix, count: u8| {
        name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok().filter(|&number: &u8| number < count)
    };
    match (
        name,
        numbered("x", "", 31),
        numbered("d", "", 32).or(numbered("v", ".d[0]", 32)),
        numbered("v", ".d[1]", 32),
    ) {
        ("pc", ..) => Register::Pc,
        ("fp", ..) => Register::General(29),
        ("lr", ..) => Register::General(30),
        ("sp", ..) => Register::General(31),
        (_, Some(number), ..) => Register::General(number),
        (_, _, Some(number), _) => Register::Vector(number, 0),
        (.., Some(number)) => Register::Vector(number, 64),
        _ => Register::System,
    }
}

pub(super) fn read(pe: &Pe, name: &str) -> Option<u64> {
    match parse(name) {
        Register::Pc => Some(pe.pc),
        Register::General(number) => Some(pe.register(number)),
        Register::Vector(number, offset) => Some((pe.vector(number) >> offset) as u64),
        Register::System => pe.system_register(name),
    }
}

pub(super) fn write(pe: &mut Pe, name: &str, value: u64) -> Option<bool> {
    match parse(name) {
        Register::Pc => (pe.pc, pe.asleep) = (value, false),
        Register::General(number) => pe.set_register(number, value),
        Register::Vector(number, offset) => {
            pe.set_vector(number, pe.vector(number) & !(u128::from(u64::MAX) << offset) | u128::from(value) << offset);
        }
        Register::System => return pe.set_system_register(name, value),
    }
    Some(name == "pc")
}
