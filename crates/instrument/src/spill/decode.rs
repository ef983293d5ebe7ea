//! What a line of clang's assembly does to the general registers. One that it names is read, unless it is sure to be
//! overwritten: a read too many costs a decryption, and one too few gives a wrong result.

use crate::Isa;
use crate::assembly::words;
use crate::cipher::{AARCH64_DECRYPTS, AARCH64_MASK, AARCH64_OPCODE, RV64_OPCODE};

/// A bit for each.
pub type Registers = u32;

pub fn bit(register: u32) -> Registers {
    1 << register
}

pub fn each(registers: Registers) -> impl Iterator<Item = u32> {
    (0..32).filter(move |&register| registers & bit(register) != 0)
}

/// What is loaded or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum {
    Register(u32),
    Zero,
    /// A floating-point or vector register.
    Other,
}

#[derive(Clone, Debug)]
pub struct Access<'a> {
    pub mnemonic: &'a str,
    pub is_store: bool,
    /// One or a pair, with their names, and the size of each.
    pub data: Vec<(Datum, &'a str)>,
    pub size: i64,
    pub base: u32,
    /// From the base as it is during the access, to which these two are added before and after.
    pub offset: i64,
    pub before: i64,
    pub after: i64,
}

#[derive(Clone, Copy, Debug)]
pub enum Term {
    Register(u32),
    Number(i64),
}

#[derive(Clone, Debug, Default)]
pub enum Meaning<'a> {
    #[default]
    Other,
    /// With the register of its plaintext.
    Encrypt(u32),
    Decrypt,
    Access(Access<'a>),
    /// The first term, plus a multiple of the second.
    Sum(Term, i64, Term),
}

#[derive(Clone, Debug, Default)]
pub struct Decoded<'a> {
    pub reads: Registers,
    pub writes: Registers,
    pub is_load: bool,
    /// Whether its result is its one source, perhaps extended.
    pub is_copy: bool,
    /// Whether it changes a part of its first operand.
    pub is_merge: bool,
    pub meaning: Meaning<'a>,
}

/// By clang's comment.
pub fn is_spill(line: &str) -> bool {
    line.ends_with(" Spill") || line.ends_with(" Reload")
}

fn integer(text: &str) -> Option<i64> {
    let text = text.trim_matches(['#', ']', '!', ' ']);
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| i64::from_str_radix(digits, 16).ok())
}

pub fn named(isa: Isa, text: &str) -> Registers {
    words(text).filter_map(|word| isa.number(word)).fold(0, |all, register| all | bit(register))
}

fn datum(isa: Isa, name: &str) -> (Datum, &str) {
    let zero = ["zero", "xzr", "wzr"].contains(&name).then_some(Datum::Zero);
    (zero.or(isa.number(name).map(Datum::Register)).unwrap_or(Datum::Other), name)
}

fn term(isa: Isa, text: &str) -> Option<Term> {
    match datum(isa, text).0 {
        Datum::Register(register) => Some(Term::Register(register)),
        Datum::Zero => Some(Term::Number(0)),
        Datum::Other => integer(text).map(Term::Number),
    }
}

fn riscv<'a>(mnemonic: &'a str, operands: &[&'a str]) -> (usize, Option<Meaning<'a>>) {
    let term = |index: usize| term(Isa::Rv64, operands.get(index)?);
    let is_store = matches!(mnemonic, "sb" | "sh" | "sw" | "sd" | "fsh" | "fsw" | "fsd");
    let access = || {
        let (offset, base) = operands.get(1)?.strip_suffix(')')?.split_once('(')?;
        let size = 1 << "bhwd".find(mnemonic.trim_end_matches('u').chars().last()?)?;
        let (data, base, offset) = (vec![datum(Isa::Rv64, operands[0])], Isa::Rv64.number(base)?, integer(offset)?);
        Some(Meaning::Access(Access { mnemonic, is_store, data, size, base, offset, before: 0, after: 0 }))
    };
    let meaning = || match mnemonic {
        "lb" | "lbu" | "lh" | "lhu" | "lw" | "lwu" | "ld" | "flh" | "flw" | "fld" => access(),
        _ if is_store => access(),
        "mv" | "li" => Some(Meaning::Sum(term(1)?, 1, Term::Number(0))),
        "lui" => Some(Meaning::Sum(Term::Number(i64::from((integer(operands[1])? << 12) as i32)), 1, Term::Number(0))),
        "add" | "addi" | "addiw" => Some(Meaning::Sum(term(1)?, 1, term(2)?)),
        "sub" => Some(Meaning::Sum(term(1)?, -1, term(2)?)),
        "slli" => Some(Meaning::Sum(Term::Number(0), 1 << integer(operands.get(2)?)?.clamp(1, 63), term(1)?)),
        // Offsets in a frame that is aligned afresh are as if it were not.
        "andi" if operands[0] == "sp" => Some(Meaning::Sum(term(1)?, 1, Term::Number(0))),
        _ => None,
    };
    let has_none = is_store
        || ["j", "call", "tail", "csrw", "csrs", "csrc", "amocas", "sfence", "cbo", "prefetch"]
            .iter()
            .any(|it| mnemonic.starts_with(it))
        || ["beq", "bne", "blt", "bge", "bgt", "ble"].iter().any(|it| mnemonic.starts_with(it));
    (usize::from(!has_none), meaning())
}

fn aarch64_access<'a>(mnemonic: &'a str, operands: &[&'a str]) -> Option<Meaning<'a>> {
    let stem = ["ldur", "stur", "ldr", "str", "ldp", "stp"].into_iter().find(|stem| mnemonic.starts_with(stem))?;
    let at = operands.iter().position(|operand| operand.starts_with('['))?;
    let size = match &mnemonic[stem.len()..] {
        "b" | "sb" => 1,
        "h" | "sh" => 2,
        "sw" => 4,
        "" => [1, 2, 4, 4, 8, 8, 16]["bhswdxq".find(operands[0].chars().next()?)?],
        _ => return None,
    };
    let (base, rest) = (Isa::Aarch64.number(operands[at].trim_matches(['[', ']']))?, operands.get(at + 1));
    let number = rest.map_or(Some(0), |rest| integer(rest))?;
    let [offset, before, after] = match rest.and_then(|rest| rest.chars().last()) {
        Some(']') | None => [number, 0, 0],
        Some('!') => [0, number, 0],
        _ => [0, 0, number],
    };
    let data = operands[..at].iter().map(|name| datum(Isa::Aarch64, name)).collect();
    Some(Meaning::Access(Access { mnemonic, is_store: stem.starts_with('s'), data, size, base, offset, before, after }))
}

fn aarch64<'a>(mnemonic: &'a str, operands: &[&'a str]) -> (usize, Option<Meaning<'a>>) {
    let term = |index: usize| term(Isa::Aarch64, operands.get(index)?);
    let second = || match (term(2)?, operands.get(3)) {
        (term, None) => Some(term),
        (Term::Number(number), Some(&"lsl #12")) => Some(Term::Number(number << 12)),
        _ => None,
    };
    let meaning = || match mnemonic {
        "mov" => Some(Meaning::Sum(term(1)?, 1, Term::Number(0))),
        "and" if operands[0] == "sp" => Some(Meaning::Sum(term(1)?, 1, Term::Number(0))),
        "add" => Some(Meaning::Sum(term(1)?, 1, second()?)),
        "sub" => Some(Meaning::Sum(term(1)?, -1, second()?)),
        _ => aarch64_access(mnemonic, operands),
    };
    let reading = "st cm ccm tst tb cb br bl ret cas swp ldadd ldclr ldeor ldset ldsm ldum movk bf pac aut xpac msr rmif set cpy inc dec";
    let results = match mnemonic {
        "ldp" | "ldpsw" | "ldnp" | "ldxp" | "ldaxp" => 2,
        _ => usize::from(!reading.split(' ').any(|start| mnemonic.starts_with(start))),
    };
    (results, meaning())
}

/// RegVault's instructions, as clang prints them.
fn cipher(isa: Isa, mnemonic: &str, operands: &[&str]) -> Option<Decoded<'static>> {
    let (decrypts, [result, source, tweak]) = match (isa, mnemonic, operands) {
        (Isa::Rv64, ".insn", &[opcode, _, funct7, result, source, tweak])
            if integer(&opcode[1..])? == RV64_OPCODE.into() =>
        {
            (integer(funct7)? & 1 != 0, [result, source, tweak].map(|name| named(isa, name)))
        }
        (Isa::Aarch64, ".inst", &[word]) => {
            let word =
                Some(integer(word)? as u32).filter(|word| word & AARCH64_MASK & !AARCH64_DECRYPTS == AARCH64_OPCODE)?;
            (word & AARCH64_DECRYPTS != 0, [word, word, word >> 5].map(|field| bit(field & 31)))
        }
        _ => return None,
    };
    let meaning = if decrypts { Meaning::Decrypt } else { Meaning::Encrypt(source) };
    Some(Decoded { reads: source | tweak, writes: result, meaning, ..Decoded::default() })
}

/// None for a label or a directive.
pub fn decode<'a>(isa: Isa, (mnemonic, text): (&'a str, &'a str), is_inline: bool) -> Option<Decoded<'a>> {
    let operands: Vec<&str> = text.split(',').map(str::trim).collect();
    if let Some(cipher) = cipher(isa, mnemonic, &operands) {
        return Some(cipher);
    }
    if mnemonic == ".inst"
        || is_inline && ["ecall", "svc", "hvc", "smc", "call", "jal", "jalr", "bl", "blr"].contains(&mnemonic)
    {
        // It may read any register.
        return Some(Decoded { reads: !0, ..Decoded::default() });
    }
    if mnemonic.ends_with(':')
        || !mnemonic.starts_with(|letter: char| letter.is_ascii_alphabetic()) && mnemonic != ".insn"
    {
        return None;
    }
    let (results, meaning) = if isa == Isa::Rv64 { riscv(mnemonic, &operands) } else { aarch64(mnemonic, &operands) };
    let (results, sources) = operands.split_at(if is_inline { 0 } else { results.min(operands.len()) });
    let [writes, reads] = [results, sources].map(|some| some.iter().fold(0, |all, operand| all | named(isa, operand)));
    // A function may have a register's name.
    let reads = if ["call", "tail", "bl", "b"].contains(&mnemonic) { 0 } else { reads };
    let meaning = meaning.filter(|meaning| !is_inline || matches!(meaning, Meaning::Access(_))).unwrap_or_default();
    let is_copy = ["mv", "mov", "sext", "zext", "sxt", "uxt"].iter().any(|start| mnemonic.starts_with(start));
    let is_load = mnemonic.starts_with('l') && text.ends_with(')') || text.contains('[') && mnemonic.starts_with("ld");
    Some(Decoded { reads, writes, is_load, is_copy, is_merge: mnemonic.starts_with("bf"), meaning })
}
