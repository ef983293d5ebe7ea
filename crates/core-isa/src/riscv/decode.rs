//! From bits to an operation and its shape, through the rows of the extensions and the mechanisms.

use timing::{Class, Flags, MemoryOp, MulDivOp, Owner, Resources, Shape, Transfer};

use super::extensions::{self, c, system};
use super::hart::{DISCARD, FLOAT_REGISTERS, Operands};
use super::row::{File, Row};
use super::{Format, Handler, Rv64, csr, mechanisms};
use crate::blocks::{Decoded, Place};
use crate::mechanism::Attached;
use crate::pattern::field;
use crate::{Instruction, Pattern};

const OPCODE: u32 = 0x7f;
const C_JR_ZERO: u32 = 0x8002;
const C_EBREAK: u32 = 0x9002;

#[derive(Clone, Copy)]
struct Entry {
    row: Row,
    /// For a mechanism's instruction: its index and the row's, which stand in for the immediate.
    custom: Option<i32>,
    latency: u8,
    gates_memory: bool,
    owner: Owner,
}

impl From<Row> for Entry {
    fn from(row: Row) -> Self {
        Entry { row, custom: None, latency: 0, gates_memory: false, owner: Owner::NONE }
    }
}

const ILLEGAL: Row = Row {
    name: "illegal",
    pattern: Pattern::new("................"),
    format: Format::NONE,
    class: Class::Alu,
    flags: Flags::empty(),
    run: &[|hart, rest| hart.raise_illegal(rest.op())],
};

/// Rocket's interlocks go by the major opcode, so they hold up an illegal word too. That matters: decode sees one
/// whenever it has only the first half of an instruction.
fn illegal(word: u32) -> Row {
    let format = match (word & OPCODE, field(word, 31, 30), field(word, 28, 28)) {
        (0x03 | 0x13 | 0x1b | 0x67, ..) => Format::I,
        (0x23 | 0x63, ..) => Format::S,
        (0x2f | 0x33 | 0x3b, ..) => Format::R,
        (0x43 | 0x47 | 0x4b | 0x4f, ..) => Format::F_FFF,
        (0x53, 0, _) => Format::F_FF,
        (0x53, 1, _) => Format::F_F,
        (0x53, 2, 0) => Format::X_FF,
        (0x53, _, 0) => Format::X_F,
        (0x53, ..) => Format::F_X,
        _ => Format::NONE,
    };
    let multiplies = matches!(word & OPCODE, 0x33 | 0x3b) && field(word, 25, 25) == 1;
    let class = if multiplies { Class::MulDiv(MulDivOp::Mul, 8) } else { Class::Alu };
    // `id_ctrl.amo` looks at four bits, and `id_amo_rl` at one more.
    let flags = if word & 0x0200_6048 == 0x0200_2008 { Flags::RELEASE } else { Flags::empty() };
    Row { format, class, flags, ..ILLEGAL }
}

pub(crate) struct Decoder {
    by_opcode: Vec<Vec<Entry>>,
    csr_owners: Vec<(u16, Owner)>,
    /// Whether some mechanism wants to see calls and returns.
    is_hooked: bool,
}

/// Whether an instruction loads or stores.
pub(crate) fn is_access(word: u32) -> bool {
    matches!(word & OPCODE, 0x03 | 0x07 | 0x23 | 0x27 | 0x2f)
}

impl Decoder {
    /// Fails with the names of two instructions that share an encoding.
    pub fn new(mechanisms: &[Attached<Rv64>]) -> Result<Self, [&'static str; 2]> {
        let mut entries: Vec<Entry> = extensions::rows().map(|&row| row.into()).collect();
        let (mut csr_owners, is_hooked) = (Vec::new(), mechanisms.iter().any(|it| it.watches_jumps));
        for (index, Attached { mechanism, owner, .. }) in mechanisms.iter().enumerate() {
            for (number, instruction) in mechanism.instructions().into_iter().enumerate() {
                let Instruction { name, pattern, format, class, latency, gates_memory } = instruction;
                if let Some(other) = entries.iter().find(|other| other.row.pattern.overlaps(pattern)) {
                    return Err([name, other.row.name]);
                }
                let row = Row { name, pattern, format, class, flags: Flags::empty(), run: &[mechanisms::execute] };
                entries.push(Entry {
                    row,
                    custom: Some((index << 16 | number) as i32),
                    latency,
                    gates_memory,
                    owner: *owner,
                });
            }
            csr_owners.extend(mechanism.csrs().into_iter().map(|number| (number, *owner)));
        }
        let with_opcode =
            |opcode| entries.iter().filter(|entry| entry.row.pattern.admits(OPCODE, opcode)).copied().collect();
        Ok(Decoder { by_opcode: (0..=OPCODE).map(with_opcode).collect(), csr_owners, is_hooked })
    }

    fn find(&self, word: u32) -> Entry {
        let found = self.by_opcode[(word & OPCODE) as usize].iter().find(|entry| entry.row.pattern.matches(word));
        found.copied().unwrap_or_else(|| illegal(word).into())
    }

    /// The handler of an instruction, without any hook.
    pub fn row(&self, word: u32) -> Row {
        self.find(word).row
    }

    /// Decodes an instruction; one of 16 bits has zeros above them.
    pub fn decode(&self, bits: u32) -> (Decoded<Rv64>, Shape) {
        let word = if bits & 3 == 3 { bits } else { c::expand(bits).unwrap_or(0) };
        let entry = self.find(word);
        let Format { rd, sources, imm } = entry.row.format;
        let shape = self.shape(&entry, word, bits);
        let index = |file, number: u32| match file {
            File::F => FLOAT_REGISTERS + number as u8,
            File::X => number as u8,
            File::Unused => 0,
        };
        let is_illegal = entry.row.name == ILLEGAL.name;
        let is_hooked = self.is_hooked && mechanisms::is_call(word).is_some() && !is_illegal;
        let copies: &[Handler] = if is_hooked { &[mechanisms::hook] } else { entry.row.run };
        let operands = Operands {
            imm: entry.custom.unwrap_or_else(|| imm(word)),
            word,
            rd: Some(index(rd, field(word, 11, 7))).filter(|&index| index != 0).unwrap_or(DISCARD),
            rs1: index(sources[0], field(word, 19, 15)),
            rs2: index(sources[1], field(word, 24, 20)),
            accesses: is_access(word).into(),
        };
        let place = match shape.class {
            Class::Csr | Class::System | Class::FenceTranslations => Place::Alone,
            Class::Memory(MemoryOp::StoreConditional, _) => Place::ConditionalStore,
            _ if matches!(shape.transfer, Transfer::Jump | Transfer::Indirect) => Place::Last,
            _ if shape.flags.contains(Flags::FLUSH) || is_illegal => Place::Last,
            _ => Place::Anywhere,
        };
        (Decoded { copies, operands, size: shape.size, owner: shape.owner, place }, shape)
    }

    fn shape(&self, entry: &Entry, word: u32, bits: u32) -> Shape {
        let Row { format, class, mut flags, .. } = entry.row;
        let [rd, rs1, rs2, rs3] = [7, 15, 20, 27].map(|low| field(word, low + 4, low) as u8);
        let resource = |file, number| match file {
            File::X => Resources::integer(number),
            File::F => Resources::float(number),
            File::Unused => Resources::NONE,
        };
        let memory = |uses| if uses { Resources::MEMORY } else { Resources::NONE };
        let [first, second, third] = format.sources;
        let reads = resource(first, rs1)
            | resource(second, rs2)
            | resource(third, rs3)
            | memory(matches!(class, Class::Memory(..)));
        flags.set(Flags::WRITES_INTEGER, format.rd == File::X);
        flags.set(Flags::FLOAT, format.rd == File::F || format.sources.contains(&File::F));

        // Rocket's fetch unit goes by the opcode alone, so it follows reserved encodings too. It meets them when it strays
        // into the middle of an instruction.
        let (transfer, offset) = match word & OPCODE {
            0x6f => (Transfer::Jump, (format.imm)(word)),
            0x63 => (Transfer::Branch, (Format::B.imm)(word)),
            0x67 => (Transfer::Indirect, 0),
            _ if matches!(bits, C_JR_ZERO | C_EBREAK) => (Transfer::Indirect, 0),
            _ => (Transfer::None, 0),
        };
        if matches!(transfer, Transfer::Jump | Transfer::Indirect) {
            // Rocket looks only at the low bit of the link register.
            flags.set(Flags::CALL, rd & 1 == 1 || class == Class::System);
            flags.set(Flags::RETURN, transfer == Transfer::Indirect && rd & 1 == 0 && matches!(rs1, 1 | 5));
        }
        if matches!(class, Class::Memory(kind, _) if !matches!(kind, MemoryOp::Load | MemoryOp::Store)) {
            flags.set(Flags::ACQUIRE, field(word, 26, 26) == 1);
            flags.set(Flags::RELEASE, field(word, 25, 25) == 1);
        }
        flags.set(Flags::PAUSE, matches!(class, Class::Fence | Class::FenceInstructions) && field(word, 23, 20) == 0);
        flags.set(Flags::IDLE_READ, matches!(word & OPCODE, 0x0f | 0x13 | 0x17 | 0x1b | 0x3b));
        let mut owner = entry.owner;
        if let Some((number, writes)) = system::csr_access(word).filter(|_| class == Class::Csr) {
            flags.set(Flags::FLUSH, writes && csr::write_flushes(number));
            flags.set(Flags::NEEDS_FLOAT_FLAGS, csr::is_float(number));
            owner = self.csr_owners.iter().find(|(owned, _)| *owned == number).map_or(owner, |&(_, owner)| owner);
        }
        Shape {
            reads,
            writes: resource(format.rd, rd) | memory(entry.gates_memory),
            offset,
            class,
            transfer,
            flags,
            size: if bits & 3 == 3 { 4 } else { 2 },
            latency: entry.latency,
            owner,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_rows_share_an_encoding() {
        let rows: Vec<_> = extensions::rows().collect();
        for (index, row) in rows.iter().enumerate() {
            let clash = rows[..index].iter().find(|other| other.pattern.overlaps(row.pattern));
            assert_eq!(clash.map(|other| other.name), None, "{}", row.name);
        }
    }

    #[test]
    fn every_compressed_instruction_that_is_not_reserved_has_a_row() {
        let decoder = Decoder::new(&[]).unwrap();
        let expansions: Vec<_> = (0..=0xffff).filter(|bits| bits & 3 != 3).filter_map(c::expand).collect();
        assert!(expansions.iter().all(|&word| decoder.row(word).name != ILLEGAL.name));
        // Three quadrants, less: c.addi4spn by 0, opcode 100 of quadrant 0, c.addiw to x0, c.lui and c.addi16sp by 0,
        // two unused ALU operations, stack loads to x0, and c.jr x0.
        assert_eq!(expansions.len(), 3 * 16384 - 8 - 2048 - 64 - 32 - 128 - 128 - 1);
    }
}
