//! Decoded code, found by physical address, so that remapping a page discards nothing.
//!
//! A block runs through branches that are not taken, and ends at a jump, a page edge or [`MAX_OPS`] operations.
//! RAM watches its bytes; a store to one of them discards its page's blocks.

use mmu::{PAGE_BITS, PAGE_SIZE};
use rustc_hash::FxHashMap;
use timing::{Outline, Owner};

use super::decode::Place;
use super::op::Op;
use super::thread::Ops;
use super::{Hart, Stop, Trap};

const MAX_OPS: usize = 32;
const RECENT: usize = 1 << 18;
/// When this many operations and addresses are held, all are discarded. That bounds the host's memory at about 60 MiB.
const CAPACITY: usize = 1 << 20;

/// A run of operations. Blocks with the same instructions are the same block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block(
    /// An [`Outline`], whose serial number is the index of the first operation, and the flags below.
    u64,
);

const OWNED: u64 = 1;
const CONDITIONAL_STORE: u64 = 2;

impl Block {
    /// The most operations in a block.
    pub const MAX_OPS: usize = MAX_OPS;

    /// What a timing model knows it by. The serial number stands for its instructions until [`Blocks::clear`].
    #[inline(always)]
    pub fn outline(self) -> Outline {
        Outline::from_bits(self.0)
    }

    /// Its first `ops` operations, at most.
    pub fn truncated(self, ops: u8) -> Block {
        if ops < self.outline().operations() {
            Block(Outline::new(self.outline().serial(), ops).to_bits() | self.0 & (OWNED | CONDITIONAL_STORE))
        } else {
            self
        }
    }

    /// Whether any instruction is a mechanism's.
    pub fn is_owned(self) -> bool {
        self.0 & OWNED != 0
    }

    /// Whether it is an `sc`, which needs to know if its reservation has expired.
    pub fn is_conditional_store(self) -> bool {
        self.0 & CONDITIONAL_STORE != 0
    }

    #[inline(always)]
    fn span(self) -> std::ops::Range<usize> {
        let first = self.outline().serial() as usize;
        first..first + usize::from(self.outline().operations())
    }
}

/// Every block that has been decoded.
pub struct Blocks {
    ops: Ops,
    bits: Vec<u32>,
    by_contents: FxHashMap<Box<[u32]>, Block>,
    /// By page and by offset in it.
    by_address: FxHashMap<u64, FxHashMap<u16, Block>>,
    addresses: usize,
    /// How many operations each list of handlers has been used for.
    uses: FxHashMap<usize, usize>,
    recent: Box<[(u64, Block); RECENT]>,
}

const NO_BLOCK: (u64, Block) = (u64::MAX, Block(0));

fn slot(address: u64) -> usize {
    (address / 2) as usize % RECENT
}

impl Default for Blocks {
    fn default() -> Self {
        Blocks {
            ops: Ops::default(),
            bits: Vec::new(),
            by_contents: FxHashMap::default(),
            by_address: FxHashMap::default(),
            addresses: 0,
            uses: FxHashMap::default(),
            recent: vec![NO_BLOCK; RECENT].try_into().expect("the length is right"),
        }
    }
}

impl Blocks {
    /// The block at a physical address, if it was used lately. It is never a conditional store.
    #[inline(always)]
    pub fn recent_at(&self, address: u64) -> Option<Block> {
        let (known, block) = self.recent[slot(address)];
        (known == address).then_some(block)
    }

    /// The block at the hart's pc, or the trap that fetching it raises.
    #[inline(never)]
    pub fn find(&mut self, hart: &mut Hart) -> Result<Block, Trap> {
        let (address, whole_page) = hart.translate_fetch(hart.pc)?;
        let (page, offset) = (address >> PAGE_BITS, (address % PAGE_SIZE) as u16);
        if whole_page && hart.options.blocks {
            let known = self.by_address.get(&page).and_then(|blocks| blocks.get(&offset)).copied();
            if let Some(block) = known.or_else(|| self.decode(hart, address)) {
                if !block.is_conditional_store() {
                    self.recent[slot(address)] = (address, block);
                }
                return Ok(block);
            }
        }
        // An instruction that straddles two pages, or whose every fetch needs its own check.
        let mut bits = hart.ram.read(address, 2).unwrap_or(0) as u32;
        if bits & 3 == 3 {
            let (rest, _) = hart.translate_fetch_half(hart.pc.wrapping_add(2))?;
            bits |= (hart.ram.read(rest, 2).unwrap_or(0) as u32) << 16;
        }
        Ok(self.intern(hart, &[bits]))
    }

    fn decode(&mut self, hart: &mut Hart, address: u64) -> Option<Block> {
        let mut code = hart.ram.get(address, (PAGE_SIZE - address % PAGE_SIZE) as usize)?;
        let (mut instructions, mut size) = (Vec::with_capacity(MAX_OPS), 0);
        while instructions.len() < MAX_OPS {
            let (bits, len) = match *code {
                [low, high, ..] if low & 3 != 3 => (u16::from_le_bytes([low, high]).into(), 2),
                [a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]), 4),
                _ => break,
            };
            let place = hart.decoder.decode(bits).place;
            if place == Place::Alone && size > 0 {
                break;
            }
            instructions.push(bits);
            (code, size) = (&code[len..], size + len);
            if place != Place::Anywhere {
                break;
            }
        }
        if instructions.is_empty() {
            return None;
        }
        hart.watch(address, size);
        let block = self.intern(hart, &instructions);
        self.by_address.entry(address >> PAGE_BITS).or_default().insert((address % PAGE_SIZE) as u16, block);
        self.addresses += 1;
        Some(block)
    }

    fn intern(&mut self, hart: &Hart, instructions: &[u32]) -> Block {
        if let Some(&block) = self.by_contents.get(instructions) {
            return block;
        }
        let mut block = Block(Outline::new(self.ops.len() as u32, instructions.len() as u8).to_bits());
        let (mut ops, mut offset, mut accesses) = (Vec::with_capacity(MAX_OPS), 0, 0);
        for (index, &bits) in (0..).zip(instructions) {
            let decoded = hart.decoder.decode(bits);
            accesses += decoded.op.accesses;
            let uses = self.uses.entry(decoded.copies.as_ptr().addr()).or_default();
            *uses += 1;
            ops.push(Op { run: decoded.copies[*uses % decoded.copies.len()], index, offset, accesses, ..decoded.op });
            offset += decoded.op.size;
            if decoded.op.owner != Owner::NONE {
                block.0 |= OWNED;
            }
            if matches!(decoded.shape.class, timing::Class::Memory(timing::MemoryOp::StoreConditional, _)) {
                block.0 |= CONDITIONAL_STORE;
            }
        }
        self.ops.push(&ops);
        self.bits.extend(instructions);
        self.bits.resize(self.ops.len(), 0);
        self.by_contents.insert(instructions.into(), block);
        block
    }

    /// Runs a block at the hart's pc.
    pub fn run(&mut self, block: Block, hart: &mut Hart) -> Stop {
        self.ops.run_part(block.span(), hart)
    }

    /// The same for one that has not been truncated.
    #[inline(always)]
    pub fn run_whole(&self, block: Block, hart: &mut Hart) -> Stop {
        self.ops.run(block.span().start, hart)
    }

    /// The encodings of a block's instructions.
    #[inline(always)]
    pub fn bits(&self, block: Block) -> &[u32] {
        &self.bits[block.span()]
    }

    /// The offset and the owner of each of a block's instructions.
    pub fn owners(&self, block: Block) -> impl Iterator<Item = (u64, Owner)> {
        self.ops[block.span()].iter().map(|op| (op.offset.into(), op.owner))
    }

    /// Discards the blocks of the page that holds a physical address.
    pub fn discard_page(&mut self, hart: &mut Hart, address: u64) {
        for offset in self.by_address.remove(&(address >> PAGE_BITS)).unwrap_or_default().into_keys() {
            self.recent[slot(address & !(PAGE_SIZE - 1) | u64::from(offset))] = NO_BLOCK;
            self.addresses -= 1;
        }
        hart.unwatch_page(address);
    }

    /// Whether it is time for [`Blocks::clear`].
    pub fn is_full(&self) -> bool {
        self.ops.len() + self.addresses + self.by_contents.len() > CAPACITY
    }

    /// Discards everything. Serial numbers start again.
    pub fn clear(&mut self, hart: &mut Hart) {
        for page in std::mem::take(self).by_address.into_keys() {
            hart.unwatch_page(page << PAGE_BITS);
        }
    }
}
