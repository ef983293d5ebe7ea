//! From bits to an operation and its shape, through the rows of the instruction tables and the mechanisms.

use std::sync::LazyLock;

use timing::Owner;
use timing::a55::{Kind, Shape, Slots, Unit};

use super::row::{Cost, Draft, Row};
use super::{Aarch64, Format, Handler, Trap, instructions, mechanisms};
use crate::blocks::{Decoded, Place};
use crate::mechanism::Attached;
use crate::{Instruction, Pattern};

/// The rows that a word's top bits leave open.
const INDEX_SHIFT: u32 = 21;
static ROWS: LazyLock<Vec<Vec<&Row>>> = LazyLock::new(|| {
    let admitted =
        |top: u32| instructions::rows().filter(move |row| row.pattern.admits(!0 << INDEX_SHIFT, top << INDEX_SHIFT));
    (0..=u32::MAX >> INDEX_SHIFT).map(|top| admitted(top).collect()).collect()
});

const UNDEFINED: &[Handler] = &[|pe, rest| pe.raise(rest.op(), Trap::undefined(rest.op().word))];

impl Row {
    /// One variant may serve for all.
    fn variant(&self, index: usize) -> Option<&'static Handler> {
        if let [only] = self.variants { Some(only) } else { self.variants.get(index) }
    }

    fn draft(&self, word: u32) -> Option<Draft> {
        let mut draft = self.pattern.matches(word).then(|| Draft::new(word, self.cost))?;
        (self.form)(&mut draft).map(|()| draft)
    }
}

/// The base instruction that a word is, and its handler.
pub(super) fn find(word: u32) -> Option<(Draft, &'static [Handler])> {
    ROWS[(word >> INDEX_SHIFT) as usize].iter().find_map(|row| {
        let draft = row.draft(word)?;
        let handler = std::slice::from_ref(row.variant(draft.variant)?);
        Some((draft, handler))
    })
}

/// A row of the instruction tables, for tests that must reach them all.
#[derive(Clone, Copy)]
pub struct Encoding(&'static Row);

impl Encoding {
    /// Its mnemonics.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Its fixed bits.
    pub fn pattern(self) -> Pattern {
        self.0.pattern
    }

    /// Whether a word is one of its instructions.
    pub fn has(self, word: u32) -> bool {
        self.0.draft(word).is_some()
    }
}

/// Every row.
pub fn encodings() -> impl Iterator<Item = Encoding> {
    instructions::rows().map(Encoding)
}

pub(super) struct Decoder {
    /// Each with its mechanism's index and its own, and its owner.
    custom: Vec<(Instruction<Format>, (usize, usize), Owner)>,
    register_owners: Vec<(u16, Owner)>,
    /// Whether some mechanism wants to see calls and returns.
    is_hooked: bool,
}

impl Decoder {
    /// Fails with the names of two instructions that share an encoding.
    pub fn new(mechanisms: &[Attached<Aarch64>]) -> Result<Self, [&'static str; 2]> {
        let is_hooked = mechanisms.iter().any(|it| it.watches_jumps);
        let mut decoder = Decoder { custom: Vec::new(), register_owners: Vec::new(), is_hooked };
        for (index, Attached { mechanism, owner, .. }) in mechanisms.iter().enumerate() {
            for (number, instruction) in mechanism.instructions().into_iter().enumerate() {
                let earlier = decoder.custom.iter().map(|(other, ..)| (other.name, other.pattern));
                let mut others = instructions::rows().map(|row| (row.name, row.pattern)).chain(earlier);
                if let Some((other, _)) = others.find(|(_, pattern)| pattern.overlaps(instruction.pattern)) {
                    return Err([instruction.name, other]);
                }
                drop(others);
                decoder.custom.push((instruction, (index, number), *owner));
            }
            decoder.register_owners.extend(mechanism.csrs().into_iter().map(|number| (number, *owner)));
        }
        Ok(decoder)
    }

    /// The mnemonics of a word's row.
    pub fn name(&self, word: u32) -> &'static str {
        let base =
            ROWS[(word >> INDEX_SHIFT) as usize].iter().find(|row| row.draft(word).is_some()).map(|row| row.name);
        let custom = || self.custom.iter().find(|(it, ..)| it.pattern.matches(word)).map(|(it, ..)| it.name);
        base.or_else(custom).unwrap_or("other")
    }

    fn find_custom(&self, word: u32) -> Option<(Draft, &'static [Handler])> {
        let (instruction, place, owner) = self.custom.iter().find(|(it, ..)| it.pattern.matches(word))?;
        let mut draft = mechanisms::draft(word, instruction, *place);
        draft.shape.owner = *owner;
        Some((draft, &[mechanisms::execute]))
    }

    pub fn decode(&self, word: u32) -> (Decoded<Aarch64>, Shape) {
        let (draft, mut copies) =
            find(word).or_else(|| self.find_custom(word)).or_else(|| instructions::m5op(word)).unwrap_or_else(|| {
                (
                    Draft { place: Place::Last, ..Draft::new(word, Cost::new(Unit::Alu, 1, 0, Slots::Neither)) },
                    UNDEFINED,
                )
            });
        let Draft { op: operands, cost, mut shape, place, .. } = draft;
        (shape.kind, shape.unit, shape.occupancy, shape.slots) = (cost.kind, cost.unit, cost.occupancy, cost.slots);
        if matches!(cost.kind, Kind::System(_))
            && let Some(number) = instructions::register_number(word)
            && let Some((_, owner)) = self.register_owners.iter().find(|(known, _)| *known == number)
        {
            shape.owner = *owner;
        }
        if self.is_hooked && mechanisms::is_call(cost.kind).is_some() {
            copies = &[mechanisms::hook];
        }
        (Decoded { copies, operands, size: 4, owner: shape.owner, place }, shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No row tells instructions apart by more of the low ten bits than these values have.
    #[test]
    fn no_word_has_two_rows_and_every_row_has_a_word() {
        let mut used = std::collections::HashSet::new();
        for word in (0..1 << 22).flat_map(|high| [0, 1, 2, 3, 0x1f, 0x3e0].map(|low| high << 10 | low)) {
            let mut rows = ROWS[(word >> INDEX_SHIFT) as usize].iter().filter_map(|row| Some((row, row.draft(word)?)));
            if let Some((row, draft)) = rows.next() {
                assert!(row.variant(draft.variant).is_some(), "{word:#x} has no handler in {}", row.name);
                assert_eq!(rows.next().map(|(other, _)| other.name), None, "{word:#x} is {} too", row.name);
                used.insert(std::ptr::from_ref(*row));
            }
        }
        for row in instructions::rows().filter(|row| !used.contains(&std::ptr::from_ref(*row))) {
            assert!(row.draft(row.pattern.fill(0)).is_some(), "{} has no word", row.name);
        }
    }
}
