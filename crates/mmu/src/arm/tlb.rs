//! The Cortex-A55's TLBs: a small one for each side, the main one, the walk cache and the IPA cache.

use super::mapping::{Leaf, Mapping, bits_of};
use super::table::{Entry, GLOBAL, Space, Span, Table};
use super::walk::{Hints, LastTable, Walker};
use super::{Fault, Regime, Request, Tables, Translation};
use crate::{Access, PAGE_BITS};

const WAYS: usize = 4;
const BLOCK_BITS: u32 = 21;
/// What an entry may span.
const SIZES: [u32; 3] = [PAGE_BITS, BLOCK_BITS, 30];

/// How many entries each table has; at least 1. The last three are powers of two, with four ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sizes {
    /// The instruction side's TLB, of pages and 2 MiB blocks.
    pub instruction: usize,
    /// The data side's, of pages alone.
    pub data: usize,
    /// The main TLB.
    pub main: usize,
    /// The walk cache, which leads to a stage-1 table of the last level.
    pub walks: usize,
    /// The IPA cache, which has stage 2 alone.
    pub intermediate: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Sizes { instruction: 15, data: 16, main: 1024, walks: 64, intermediate: 64 }
    }
}

/// What has left the small TLB of a request's side, and so may have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displaced {
    /// Nothing.
    Nothing,
    /// The page at this address, without its top byte.
    Page(u64),
    /// More than that, perhaps on the other side too.
    More,
}

/// A translation, and what it took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The result.
    pub translation: Translation,
    /// Whether the small TLB missed.
    pub refilled: bool,
    /// What made room.
    pub displaced: Displaced,
}

/// What a `TLBI` instruction removes. Each `None` stands for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invalidation {
    /// EL2's entries, or those of a VMID, as far as they hold stage 1.
    Virtual {
        /// The VMID, or `None` for EL2's regimes.
        guest: Option<u16>,
        /// With an address, global entries go too.
        asid: Option<u16>,
        /// The virtual address.
        address: Option<u64>,
        /// Whether the walk cache stays.
        last_level: bool,
    },
    /// The IPA cache's entry for an address of a VMID.
    Intermediate(u16, u64),
    /// Both stages of a VMID.
    Guests(Option<u16>),
}

/// All the TLBs of one core.
#[derive(Clone, Debug)]
pub struct Tlbs {
    instruction: Table<Mapping>,
    data: Table<Mapping>,
    main: Table<Mapping>,
    /// Bit n: the main TLB may have an entry that spans n bits.
    sizes: u32,
    /// It may have one that spans less than its stage-1 descriptor does.
    has_splinters: bool,
    walks: Table<LastTable>,
    intermediate: Table<Leaf>,
}

struct Caches<'a> {
    walks: &'a mut Table<LastTable>,
    intermediate: &'a mut Table<Leaf>,
    regime: &'a Regime,
}

impl Hints for Caches<'_> {
    fn last_table(&self, address: u64) -> Option<LastTable> {
        Some(self.walks.find(Span::new(address, BLOCK_BITS), Space::of(self.regime), self.regime.asid().into())?.value)
    }

    fn keep_last_table(&mut self, address: u64, value: LastTable) {
        let entry = Entry { space: Space::of(self.regime), asid: self.regime.asid().into(), value };
        self.walks.insert(Span::new(address, BLOCK_BITS), entry);
    }

    fn second_stage(&self, intermediate: u64) -> Option<Leaf> {
        let find = |bits| self.intermediate.find(Span::new(intermediate, bits), Space::of_guest(self.regime), GLOBAL);
        Some(SIZES.into_iter().find_map(find)?.value)
    }

    fn keep_second_stage(&mut self, intermediate: u64, value: Leaf) {
        let space = Space::of_guest(self.regime);
        SIZES.into_iter().for_each(|bits| self.intermediate.remove(Span::new(intermediate, bits), space, GLOBAL));
        self.intermediate.insert(Span::new(intermediate, bits_of(value.level)), Entry { space, asid: GLOBAL, value });
    }
}

impl Tlbs {
    /// Empty ones.
    pub fn new(sizes: Sizes) -> Self {
        Tlbs {
            instruction: Table::new(sizes.instruction, usize::MAX),
            data: Table::new(sizes.data, usize::MAX),
            main: Table::new(sizes.main, WAYS),
            sizes: 0,
            has_splinters: false,
            walks: Table::new(sizes.walks, WAYS),
            intermediate: Table::new(sizes.intermediate, WAYS),
        }
    }

    /// The entry for an address without a tag, and whether only the main TLB has it.
    #[inline(always)]
    fn find(&self, regime: &Regime, address: u64, access: Access) -> Option<(&Entry<Mapping>, bool)> {
        // Entries do not hold the top byte, which is out of range unless it repeats bit 55.
        if (address as i64 >> 55).wrapping_add(1) as u64 > 1 {
            return None;
        }
        let (space, asid) = (Space::of(regime), regime.asid().into());
        let near = match access {
            Access::Fetch => {
                SIZES[..2].iter().find_map(|&bits| self.instruction.find(Span::new(address, bits), space, asid))
            }
            _ => self.data.find(Span::new(address, PAGE_BITS), space, asid),
        };
        let sizes = SIZES.into_iter().filter(|bits| self.sizes >> bits & 1 != 0);
        let far = || sizes.into_iter().find_map(|bits| self.main.find(Span::new(address, bits), space, asid));
        near.map(|entry| (entry, false)).or_else(|| Some((far()?, true)))
    }

    /// Translates an address if that needs no walk and is allowed. Otherwise nothing changes.
    #[inline(always)]
    pub fn look_up(&mut self, regime: &Regime, address: u64, request: Request) -> Option<Found> {
        let address = regime.untagged(address);
        if !regime.has_stage_1() && !regime.has_stage_2() {
            let translation = Mapping::default().translate(regime, address, request).ok()?;
            return Some(Found { translation, refilled: false, displaced: Displaced::Nothing });
        }
        let (&entry, refilled) = self.find(regime, address, request.access)?;
        let translation = entry.value.translate(regime, address, request).ok()?;
        let displaced = if refilled { self.refill(address, request.access, entry) } else { Displaced::Nothing };
        Some(Found { translation, refilled, displaced })
    }

    #[inline(always)]
    fn refill(&mut self, address: u64, access: Access, entry: Entry<Mapping>) -> Displaced {
        let old = match access {
            Access::Fetch => self.instruction.insert(Span::new(address, entry.value.bits().min(BLOCK_BITS)), entry),
            _ => self.data.insert(Span::new(address, PAGE_BITS), entry),
        };
        match old {
            None => Displaced::Nothing,
            Some(span) if span.bits() == PAGE_BITS => Displaced::Page(span.start()),
            Some(_) => Displaced::More,
        }
    }

    /// Whether an entry has the address, and so has refused a request that [`Tlbs::look_up`] did not answer.
    ///
    /// The fault is what the tables give now, which `read` looks at. If they allow it, there is none: an entry may be
    /// dropped at any time, and must be if a write is to mark its page as dirty.
    pub fn refusal(
        &self,
        regime: &Regime,
        address: u64,
        request: Request,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<Fault> {
        self.find(regime, regime.untagged(address), request.access)?;
        super::walk(regime, address, request, &mut read).err()
    }

    /// Translates an address that [`Tlbs::look_up`] did not, by a walk.
    pub fn walk(
        &mut self,
        regime: &Regime,
        address: u64,
        request: Request,
        tables: &mut impl Tables,
    ) -> Result<Found, Fault> {
        let (address, space) = (regime.untagged(address), Space::of(regime));
        let hints = &mut Caches { walks: &mut self.walks, intermediate: &mut self.intermediate, regime };
        let value = Walker { regime, tables, hints }.map(address, request)?;
        let translation = value.translate(regime, address, request)?;
        let is_stale = self.find(regime, address, request.access).is_some();
        if is_stale {
            for table in [&mut self.instruction, &mut self.data, &mut self.main] {
                SIZES.into_iter().for_each(|bits| table.remove(Span::new(address, bits), space, regime.asid().into()));
            }
        }
        let entry = Entry { space, asid: if value.is_global(regime) { GLOBAL } else { regime.asid().into() }, value };
        self.main.insert(Span::new(address, value.bits()), entry);
        self.sizes |= 1 << value.bits();
        self.has_splinters |= value.first.level < value.second.level;
        let displaced = self.refill(address, request.access, entry);
        Ok(Found { translation, refilled: true, displaced: if is_stale { Displaced::More } else { displaced } })
    }

    /// Carries out a `TLBI` instruction. Any of them empties both small TLBs.
    pub fn invalidate(&mut self, invalidation: Invalidation) {
        self.instruction.clear();
        self.data.clear();
        match invalidation {
            Invalidation::Virtual { guest, asid, address, last_level } => {
                let is_meant = |span: Span, space: Space, known: u32, bits: u32| {
                    let same = |address| Span::new(address, bits) == Span::new(span.start(), bits);
                    let is_shared = known == GLOBAL && address.is_some();
                    space.guest() == guest
                        && asid.is_none_or(|asid| known == u32::from(asid) || is_shared)
                        && address.is_none_or(same)
                };
                let stale = |span: Span, entry: &Entry<Mapping>| {
                    let first = entry.value.first;
                    is_meant(
                        span,
                        entry.space,
                        entry.asid,
                        if first.is_off() { span.bits() } else { bits_of(first.level) },
                    )
                };
                match address.filter(|_| !self.has_splinters) {
                    Some(at) => SIZES.into_iter().for_each(|bits| self.main.sweep(Some(Span::new(at, bits)), stale)),
                    None => self.main.sweep(None, stale),
                }
                if !last_level {
                    self.walks.sweep(None, |span, entry| is_meant(span, entry.space, entry.asid, BLOCK_BITS));
                }
            }
            Invalidation::Intermediate(vmid, address) => self.intermediate.sweep(None, |span, entry| {
                entry.space.guest() == Some(vmid) && span == Span::new(address, span.bits())
            }),
            Invalidation::Guests(vmid) => {
                let is_meant = |space: Space| space.guest().is_some_and(|guest| vmid.is_none_or(|vmid| vmid == guest));
                self.main.sweep(None, |_, entry| is_meant(entry.space));
                self.walks.sweep(None, |_, entry| is_meant(entry.space));
                self.intermediate.sweep(None, |_, entry| is_meant(entry.space));
            }
        }
    }
}

#[cfg(feature = "saved")]
#[doc(hidden)]
impl Tlbs {
    pub fn exchange(&mut self, x: &mut saved::Exchange) {
        let leaf = |descriptor, level: u64| Leaf { descriptor, level: level as u8 % 4 };
        for (name, table) in
            [("instruction", &mut self.instruction), ("data", &mut self.data), ("main", &mut self.main)]
        {
            let words = |Mapping { first, second }| {
                [first.descriptor, first.level.into(), second.descriptor, second.level.into()]
            };
            x.group(name, |x| {
                table.exchange(x, words, |[a, b, c, d]| Mapping { first: leaf(a, b), second: leaf(c, d) })
            });
        }
        let words = |table: LastTable| [table.intermediate, table.physical, table.restrictions];
        let value =
            |[intermediate, physical, restrictions]: [u64; 3]| LastTable { intermediate, physical, restrictions };
        x.group("walks", |x| self.walks.exchange(x, words, value));
        x.group("ipa", |x| self.intermediate.exchange(x, |it| [it.descriptor, it.level.into()], |[a, b]| leaf(a, b)));
        x.field("sizes_held", &mut self.sizes);
        x.field("has_splinters", &mut self.has_splinters);
    }
}
