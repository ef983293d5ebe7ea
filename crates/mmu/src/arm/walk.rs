//! Reading the tables of both stages, and updating their access and dirty flags.

use super::mapping::{ACCESSED, ADDRESS, DBM, Leaf, Mapping, READ_ONLY, WRITABLE, bits_of};
use super::regime::Tree;
use super::{Fault, Memory, Reason, Regime, Request, Stage, Translation};
use crate::Access;

/// The memory that holds the tables.
pub trait Tables {
    /// The descriptor at a physical address, if that is memory.
    fn read(&mut self, address: u64, stage: Stage, cacheable: bool) -> Option<u64>;

    /// Replaces one that has just been read. By default that is dropped, as befits a look from outside.
    fn write(&mut self, _address: u64, _descriptor: u64) {}
}

/// A function that reads is enough for such a look.
impl<F: FnMut(u64) -> Option<u64>> Tables for F {
    fn read(&mut self, address: u64, _: Stage, _: bool) -> Option<u64> {
        self(address)
    }
}

/// Translates an address without any TLB.
pub fn walk(regime: &Regime, address: u64, request: Request, tables: &mut impl Tables) -> Result<Translation, Fault> {
    let address = regime.untagged(address);
    Walker { regime, tables, hints: &mut () }.map(address, request)?.translate(regime, address, request)
}

/// The same as far as the intermediate address. The tables' own addresses still pass through stage 2.
pub fn walk_first_stage(
    regime: &Regime,
    address: u64,
    request: Request,
    tables: &mut impl Tables,
) -> Result<Translation, Fault> {
    let address = regime.untagged(address);
    let first = Walker { regime, tables, hints: &mut () }.first_stage(address, request)?;
    Mapping { first, second: Leaf::default() }.translate(regime, address, request)
}

/// A stage-1 table of the last level, and what the tables above it forbid.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LastTable {
    pub intermediate: u64,
    pub physical: u64,
    pub restrictions: u64,
}

/// The caches that shorten a walk.
pub(super) trait Hints {
    fn last_table(&self, _address: u64) -> Option<LastTable> {
        None
    }

    fn keep_last_table(&mut self, _address: u64, _: LastTable) {}

    fn second_stage(&self, _intermediate: u64) -> Option<Leaf> {
        None
    }

    fn keep_second_stage(&mut self, _intermediate: u64, _: Leaf) {}
}

impl Hints for () {}

pub(super) struct Walker<'a, T, H> {
    pub regime: &'a Regime,
    pub tables: &'a mut T,
    pub hints: &'a mut H,
}

impl Tree {
    /// The address of the root table, which is aligned to its size.
    fn root_table(&self) -> Result<u64, Fault> {
        let table = self.root & u64::MAX << (self.input_bits - bits_of(self.first_level) + 3);
        if table >> self.output_bits == 0 { Ok(table) } else { Err(Fault::new(Reason::AddressSize, 0)) }
    }

    /// Where a table of this level has its entry for an address.
    fn offset(&self, level: u8, address: u64) -> u64 {
        let top = if level == self.first_level { self.input_bits } else { bits_of(level) + 9 };
        (address & !(u64::MAX << top)) >> bits_of(level) << 3
    }

    /// Checks a descriptor, and says whether it is a leaf.
    fn is_leaf(&self, descriptor: u64, level: u8) -> Result<bool, Fault> {
        let is_leaf = match (descriptor & 3, level) {
            (3, _) => level == 3,
            (1, 1 | 2) => true,
            _ => return Err(Fault::new(Reason::Translation, level)),
        };
        if (descriptor & ADDRESS) >> self.output_bits != 0 {
            Err(Fault::new(Reason::AddressSize, level))
        } else if is_leaf && descriptor & ACCESSED == 0 && !self.updates.0 {
            Err(Fault::new(Reason::AccessFlag, level))
        } else {
            Ok(is_leaf)
        }
    }

    fn marks_dirty(&self, descriptor: u64, access: Access) -> bool {
        self.updates.1 && access.writes() && descriptor & DBM != 0
    }
}

impl<T: Tables, H: Hints> Walker<'_, T, H> {
    /// The mapping of an address without a tag, if it allows the request.
    pub fn map(&mut self, address: u64, request: Request) -> Result<Mapping, Fault> {
        let first = self.first_stage(address, request)?;
        first.check_first(self.regime, address, request)?;
        Ok(Mapping { first, second: self.second_stage(first.output(address), request)? })
    }

    fn read(&mut self, tree: &Tree, stage: Stage, level: u8, address: u64) -> Result<u64, Fault> {
        self.tables.read(address, stage, tree.cacheable).ok_or(Fault::new(Reason::ExternalOnWalk, level))
    }

    fn first_stage(&mut self, address: u64, request: Request) -> Result<Leaf, Fault> {
        if !self.regime.has_stage_1() {
            return Ok(Leaf::default());
        }
        let tree = self.regime.first_tree(address).ok_or(Fault::new(Reason::Translation, 0))?;
        let known = self.hints.last_table(address);
        let (mut level, mut table, mut restrictions) = match known {
            Some(last) => (3, last.intermediate, last.restrictions),
            None => (tree.first_level, tree.root_table()?, 0),
        };
        loop {
            let offset = tree.offset(level, address);
            let at = match known {
                Some(last) => last.physical + offset,
                None => self.locate_descriptor(table + offset, Access::Load)?,
            };
            if level == 3 && known.is_none() {
                let last = LastTable { intermediate: table, physical: at - offset, restrictions };
                self.hints.keep_last_table(address, last);
            }
            let descriptor = self.read(&tree, Stage::First, level, at)?;
            if !tree.is_leaf(descriptor, level)? {
                restrictions |= if tree.hierarchical { descriptor } else { 0 };
                (level, table) = (level + 1, descriptor & ADDRESS);
                continue;
            }
            let dirtied = if tree.marks_dirty(descriptor, request.access) { READ_ONLY } else { 0 };
            let updated = descriptor & !dirtied | ACCESSED;
            let leaf = Leaf { descriptor: updated, level }.restricted(restrictions);
            if updated != descriptor {
                leaf.check_first(self.regime, address, request)?;
                let at = self.locate_descriptor(table + offset, Access::Modify)?;
                self.tables.write(at, updated);
            }
            return Ok(leaf);
        }
    }

    /// The physical address of a stage-1 descriptor.
    fn locate_descriptor(&mut self, intermediate: u64, access: Access) -> Result<u64, Fault> {
        let request = Request::new(access);
        let located = self.second_stage(intermediate, request).and_then(|leaf| match leaf.check_second(request) {
            Ok(Memory::Device) if self.regime.protects_walks() => {
                Err(Fault::new(Reason::Permission, leaf.level).at_stage_2(intermediate))
            }
            _ => Ok(leaf.output(intermediate)),
        });
        located.map_err(|fault| Fault { on_walk: true, ..fault })
    }

    fn second_stage(&mut self, intermediate: u64, request: Request) -> Result<Leaf, Fault> {
        if !self.regime.has_stage_2() {
            return Ok(Leaf::default());
        }
        if let Some(leaf) = self.hints.second_stage(intermediate).filter(|leaf| leaf.check_second(request).is_ok()) {
            return Ok(leaf);
        }
        let leaf = self.read_second_stage(intermediate, request).map_err(|fault| fault.at_stage_2(intermediate))?;
        self.hints.keep_second_stage(intermediate, leaf);
        Ok(leaf)
    }

    fn read_second_stage(&mut self, intermediate: u64, request: Request) -> Result<Leaf, Fault> {
        let tree = self.regime.second_tree().filter(|tree| intermediate >> tree.input_bits == 0);
        let tree = tree.ok_or(Fault::new(Reason::Translation, 0))?;
        let (mut level, mut table) = (tree.first_level, tree.root_table()?);
        loop {
            let at = table + tree.offset(level, intermediate);
            let descriptor = self.read(&tree, Stage::Second, level, at)?;
            if !tree.is_leaf(descriptor, level)? {
                (level, table) = (level + 1, descriptor & ADDRESS);
                continue;
            }
            let dirtied = if tree.marks_dirty(descriptor, request.access) { WRITABLE } else { 0 };
            let leaf = Leaf { descriptor: descriptor | dirtied | ACCESSED, level };
            leaf.check_second(request)?;
            if leaf.descriptor != descriptor {
                self.tables.write(at, leaf.descriptor);
            }
            return Ok(leaf);
        }
    }
}
