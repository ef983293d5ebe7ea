//! Decoded code, found by physical address, so that remapping a page discards nothing.
//!
//! A block runs through branches that are not taken, and ends at a jump, a page edge or [`MAX_OPS`] operations.
//! RAM watches its bytes; a store to one of them discards its page's blocks.

use mmu::{PAGE_BITS, PAGE_SIZE};
use rustc_hash::FxHashMap;
use timing::{Outline, Owner};

use crate::op::Op;
use crate::thread::{Handler, Ops};
use crate::{Cpu, Isa, Stop};

/// The most operations in a block.
pub const MAX_OPS: usize = 32;
const RECENT: usize = 1 << 18;
/// When this many operations and addresses are held, all are discarded. That bounds the host's memory at about 60 MiB.
const CAPACITY: usize = 1 << 20;

/// Where an instruction must stand in its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Anywhere,
    Last,
    /// It reads the clock or changes how later instructions run.
    Alone,
    /// The same, and it needs to know if its reservation has expired.
    ConditionalStore,
}

/// What [`Isa::decode`] makes of an instruction.
pub struct Decoded<I: Isa> {
    /// Copies of its handler, among which its uses take turns.
    pub(crate) copies: &'static [Handler<I>],
    pub(crate) operands: I::Operands,
    pub(crate) size: u8,
    pub(crate) owner: Owner,
    pub(crate) place: Place,
}

/// A run of operations. Blocks with the same instructions are the same block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block(
    /// An [`Outline`], whose serial number is the index of the first operation, and the flags below.
    u64,
);

const OWNED: u64 = 1;
const CONDITIONAL_STORE: u64 = 2;

impl Block {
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
pub struct Blocks<I: Isa> {
    ops: Ops<I>,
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

impl<I: Isa> Default for Blocks<I> {
    fn default() -> Self {
        Blocks {
            ops: Ops::new(),
            bits: Vec::new(),
            by_contents: FxHashMap::default(),
            by_address: FxHashMap::default(),
            addresses: 0,
            uses: FxHashMap::default(),
            recent: vec![NO_BLOCK; RECENT].try_into().expect("the length is right"),
        }
    }
}

impl<I: Isa> Blocks<I> {
    /// The block at a physical address, if it was used lately. It is never a conditional store.
    #[inline(always)]
    pub fn recent_at(&self, address: u64) -> Option<Block> {
        let (known, block) = self.recent[slot(address)];
        (known == address).then_some(block)
    }

    /// The block at the cpu's pc, or the trap that fetching it raises.
    #[inline(never)]
    pub fn find(&mut self, cpu: &mut Cpu<I>) -> Result<Block, I::Trap> {
        let (address, whole_page) = I::translate_fetch(cpu)?;
        let (page, offset) = (address >> PAGE_BITS, (address % PAGE_SIZE) as u16);
        if whole_page && cpu.shortcuts.blocks {
            let known = self.by_address.get(&page).and_then(|blocks| blocks.get(&offset)).copied();
            if let Some(block) = known.or_else(|| self.decode(cpu, address)) {
                if !block.is_conditional_store() {
                    self.recent[slot(address)] = (address, block);
                }
                return Ok(block);
            }
        }
        // An instruction that straddles two pages, or whose every fetch needs its own check.
        let bits = I::fetch_alone(cpu, address)?;
        Ok(self.intern(cpu, &[bits]))
    }

    fn decode(&mut self, cpu: &mut Cpu<I>, address: u64) -> Option<Block> {
        let mut code = cpu.ram.get(address, (PAGE_SIZE - address % PAGE_SIZE) as usize)?;
        let (mut instructions, mut size) = (Vec::with_capacity(MAX_OPS), 0);
        while instructions.len() < MAX_OPS
            && let Some((bits, len)) = I::first_instruction(code)
        {
            // What is added to such an instruction needs the registers as they are around it.
            let may_be_site = cpu.copies.is_some() && I::role(bits).touches_link();
            let place = if may_be_site { Place::Alone } else { cpu.isa.decode(bits, None).place };
            if matches!(place, Place::Alone | Place::ConditionalStore) && size > 0 {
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
        cpu.watch(address, size);
        let block = self.intern(cpu, &instructions);
        self.by_address.entry(address >> PAGE_BITS).or_default().insert((address % PAGE_SIZE) as u16, block);
        self.addresses += 1;
        Some(block)
    }

    fn intern(&mut self, cpu: &Cpu<I>, instructions: &[u32]) -> Block {
        if let Some(&block) = self.by_contents.get(instructions) {
            return block;
        }
        let mut block = Block(Outline::new(self.ops.len() as u32, instructions.len() as u8).to_bits());
        let (mut ops, mut offset) = (Vec::<Op<I>>::with_capacity(MAX_OPS), 0);
        for (index, &bits) in (0..).zip(instructions) {
            let Decoded { copies, operands, size, owner, place } =
                cpu.isa.decode(bits, ops.last().map(|op| &op.operands));
            let uses = self.uses.entry(copies.as_ptr().addr()).or_default();
            *uses += 1;
            ops.push(Op { run: copies[*uses % copies.len()], operands, index, offset, size, owner });
            offset += size;
            if owner != Owner::NONE {
                block.0 |= OWNED;
            }
            if place == Place::ConditionalStore {
                block.0 |= CONDITIONAL_STORE;
            }
        }
        self.ops.push(&ops);
        self.bits.extend(instructions);
        self.bits.resize(self.ops.len(), 0);
        self.by_contents.insert(instructions.into(), block);
        block
    }

    /// Runs a block at the cpu's pc.
    pub fn run(&mut self, block: Block, cpu: &mut Cpu<I>) -> Stop {
        self.ops.run_part(block.span(), cpu)
    }

    /// The same for one that has not been truncated.
    #[inline(always)]
    pub fn run_whole(&self, block: Block, cpu: &mut Cpu<I>) -> Stop {
        self.ops.run(block.span().start, cpu)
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
    pub fn discard_page(&mut self, cpu: &mut Cpu<I>, address: u64) {
        for offset in self.by_address.remove(&(address >> PAGE_BITS)).unwrap_or_default().into_keys() {
            self.recent[slot(address & !(PAGE_SIZE - 1) | u64::from(offset))] = NO_BLOCK;
            self.addresses -= 1;
        }
        cpu.unwatch_page(address);
    }

    /// Whether it is time for [`Blocks::clear`].
    pub fn is_full(&self) -> bool {
        self.ops.len() + self.addresses + self.by_contents.len() > CAPACITY
    }

    /// Discards everything. Serial numbers start again.
    pub fn clear(&mut self, cpu: &mut Cpu<I>) {
        for page in std::mem::take(self).by_address.into_keys() {
            cpu.unwatch_page(page << PAGE_BITS);
        }
    }
}
