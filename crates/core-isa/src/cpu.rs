//! What processors of every instruction set have in common.

use std::fmt::{Debug, Display};
use std::ops::Range;

use saved::Exchange;
use timing::{Outcomes, Owner};

use crate::blocks::Decoded;
use crate::filter::{Context, Filter};
use crate::mechanism::Attached;
use crate::op::Op;
use crate::what_if::{Encoding, Space};
use crate::{Effects, Mechanism, MechanismKind, Ram, Stall};

/// An instruction set. The type also holds the state that only it has.
#[doc(hidden)]
pub trait Isa: Encoding + Clone + Send + 'static {
    /// An exception or an interrupt.
    type Trap: Copy + Eq + Display + Send;
    /// A kind of exception that a mechanism may add.
    type Exception;
    /// A mode.
    type Privilege: Copy + Debug;
    /// Where a mechanism's instruction has its operands.
    type Format: Copy + Debug;
    /// What decode has worked out for a handler.
    type Operands: Copy + Send;
    /// What a filter keeps about a page.
    type Remark: Copy + Default + Send;

    /// Every mechanism that it can have.
    const MECHANISMS: &[MechanismKind<Self>];

    /// The current mode.
    fn privilege(cpu: &Cpu<Self>) -> Self::Privilege;

    /// What an instruction has done that has just run alone, given the integer registers before it.
    fn describe(cpu: &Cpu<Self>, bits: u32, before: &[u64; 32]) -> Effects;

    /// The trap for an instruction that is refused.
    fn illegal(word: u32) -> Self::Trap;

    /// The bits and the size of the instruction that `code` starts with, if all of it is there.
    fn first_instruction(code: &[u8]) -> Option<(u32, usize)>;

    /// Decodes an instruction, given the one `before` it in its block.
    fn decode(&self, bits: u32, before: Option<&Self::Operands>) -> Decoded<Self>;

    /// Sees the operation at which a block stops, and whether that retired.
    #[inline(always)]
    fn leave_block(&mut self, _: &Op<Self>, _retired: bool) {}

    /// The physical address of the instruction at the pc, which is about to run, if that is quick to tell.
    fn recent_fetch(cpu: &mut Cpu<Self>) -> Option<u64>;

    /// The same in any case, and whether the rest of its page needs no further check.
    fn translate_fetch(cpu: &mut Cpu<Self>) -> Result<(u64, bool), Self::Trap>;

    /// The bits of that instruction, where no block holds it.
    fn fetch_alone(cpu: &mut Cpu<Self>, address: u64) -> Result<u32, Self::Trap>;

    /// Where the page tables put an address in the current mode, whatever its permissions. Changes nothing.
    fn physical_address(cpu: &Cpu<Self>, address: u64) -> Option<u64>;

    /// The number of the [`m5op`](crate::m5op) that an instruction is.
    fn m5op(bits: u32) -> Option<u8>;

    /// Lists its registers, for a checkpoint.
    fn exchange(cpu: &mut Cpu<Self>, x: &mut Exchange);

    /// The same for the TLBs that it keeps.
    fn exchange_tlbs(cpu: &mut Cpu<Self>, x: &mut Exchange);
}

/// The speed-ups that a processor may use.
#[derive(Clone, Copy, Debug)]
pub struct Shortcuts {
    /// Whether data accesses may take the fast path.
    pub filters: bool,
    /// Whether more than one instruction is decoded at a time.
    pub blocks: bool,
}

/// An aligned access to a physical address outside RAM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceRequest {
    /// Where.
    pub address: u64,
    /// How many bytes.
    pub size: usize,
    /// What to write; `None` to read.
    pub value: Option<u64>,
}

/// One processor, with its memory.
#[repr(C)]
pub struct Cpu<I: Isa> {
    /// Any byte is a valid index. Each instruction set lays its registers out in its own way.
    pub(crate) registers: [u64; 256],
    /// The next instruction; while a block runs, its first.
    pub pc: u64,
    /// Instructions retired before the running block.
    pub retired: u64,
    /// Cycles for which it has been awake. Whoever keeps time sets this before each block.
    pub clock: u64,
    /// The other cycles.
    pub slept: u64,
    pub(crate) data_context: Context,
    pub(crate) fetch_context: Context,
    /// Its memory.
    pub ram: Ram,
    pub(crate) isa: I,
    /// What timing needs to know about the last block.
    pub outcomes: Outcomes,

    /// The trap that the last block stopped for.
    pub raised: I::Trap,
    /// The access that the last block stopped for.
    pub device_request: DeviceRequest,
    /// The answer to it, for the next attempt: what was read, or `None` if the device refused.
    pub device_reply: Option<Option<u64>>,
    /// The physical address and size of each piece of the store that the last block stopped for.
    pub watched_stores: Vec<(u64, usize)>,
    /// It is in `wfi`.
    pub asleep: bool,
    /// What a load has reserved for a conditional store.
    pub reservation: Option<u64>,
    /// Set when it reads something that changes by itself, and when a store on the slow path changes memory.
    pub volatile: bool,
    /// Counts returns from traps.
    pub trap_returns: u64,

    pub(crate) shortcuts: Shortcuts,
    /// Stores take the slow path, so that `volatile` misses none.
    pub(crate) observing: bool,
    /// Watched whether or not it holds code.
    pub(crate) mailbox: Option<u64>,
    pub(crate) mechanisms: Vec<Attached<I>>,
    /// Declared code ranges, sorted and apart.
    pub(crate) ranges: Vec<(Range<u64>, Owner)>,

    pub(crate) loads: Filter<I::Remark>,
    pub(crate) stores: Filter<I::Remark>,
    /// As `stores`, for pages with watched bytes.
    pub(crate) guarded_stores: Filter<I::Remark>,
    /// The translations that fetch may go on using. Unlike the others, this cannot be turned off.
    pub(crate) fetches: Filter<I::Remark>,
    /// What must happen before the next instruction.
    pub stall: Stall,
    /// The protected code that timing is shown, if any. Set it before the first block is decoded.
    pub copies: Option<Box<Space>>,
}

impl<I: Isa> Cpu<I> {
    pub(crate) fn with(isa: I, ram: Ram, pc: u64, shortcuts: Shortcuts, mechanisms: Vec<Attached<I>>) -> Box<Self> {
        Box::new(Cpu {
            registers: [0; 256],
            pc,
            retired: 0,
            clock: 0,
            slept: 0,
            data_context: Context::default(),
            fetch_context: Context::default(),
            ram,
            isa,
            outcomes: Outcomes::default(),
            raised: I::illegal(0),
            device_request: DeviceRequest::default(),
            device_reply: None,
            watched_stores: Vec::new(),
            asleep: false,
            reservation: None,
            volatile: false,
            trap_returns: 0,
            shortcuts,
            observing: false,
            mailbox: None,
            mechanisms,
            ranges: Vec::new(),
            loads: Filter::new(),
            stores: Filter::new(),
            guarded_stores: Filter::new(),
            fetches: Filter::new(),
            stall: Stall::default(),
            copies: None,
        })
    }

    /// The mechanisms, in the order given.
    pub fn mechanisms(&self) -> impl Iterator<Item = &dyn Mechanism<I>> {
        self.mechanisms.iter().map(|attached| &*attached.mechanism)
    }

    /// One of them, to change.
    pub fn mechanism_mut(&mut self, index: usize) -> &mut dyn Mechanism<I> {
        if self.mechanisms[index].checks_fetches {
            self.clear_filters()
        } else {
            self.clear_data_filters()
        }
        &mut *self.mechanisms[index].mechanism
    }

    /// Gives the instructions at some virtual addresses to an owner. False if the range overlaps an earlier one.
    pub fn declare_range(&mut self, range: Range<u64>, owner: Owner) -> bool {
        let at = self.ranges.partition_point(|(known, _)| known.end <= range.start);
        let free = self.ranges.get(at).is_none_or(|(next, _)| range.end <= next.start);
        if free && !range.is_empty() {
            self.ranges.insert(at, (range, owner));
        }
        free
    }

    /// Takes some addresses out of the ranges that have them.
    pub fn forget_ranges(&mut self, gap: Range<u64>) {
        let first = self.ranges.partition_point(|(known, _)| known.end <= gap.start);
        let end = self.ranges.partition_point(|(known, _)| known.start < gap.end).max(first);
        let sides =
            |(known, owner): &(Range<u64>, Owner)| [(known.start..gap.start, *owner), (gap.end..known.end, *owner)];
        let left: Vec<_> =
            self.ranges[first..end].iter().flat_map(sides).filter(|(side, _)| !side.is_empty()).collect();
        self.ranges.splice(first..end, left);
    }

    /// Those that have been declared.
    pub fn ranges(&self) -> &[(Range<u64>, Owner)] {
        &self.ranges
    }

    pub(crate) fn data_filters(&mut self) -> [&mut Filter<I::Remark>; 3] {
        [&mut self.loads, &mut self.stores, &mut self.guarded_stores]
    }

    pub(crate) fn clear_data_filters(&mut self) {
        self.data_filters().into_iter().for_each(Filter::clear);
    }

    /// Call after a change that may make any earlier check wrong.
    pub(crate) fn clear_filters(&mut self) {
        self.clear_data_filters();
        self.fetches.clear();
    }

    /// The filter that may remember a store to this physical address.
    pub(crate) fn store_filter(&mut self, physical: u64) -> &mut Filter<I::Remark> {
        self.ram.mark(physical);
        if self.observing || self.ram.page_is_watched(physical) { &mut self.guarded_stores } else { &mut self.stores }
    }
}

impl<I: Isa> timing::Ranges for Cpu<I> {
    fn range_owner(&self, mut pc: u64) -> Option<Owner> {
        if let Some(copies) = &self.copies {
            match copies.owner(pc) {
                None if !self.ranges.is_empty() => pc = copies.origin(pc).map_or(pc, |origin| origin.0),
                owner => return owner,
            }
        }
        let (range, owner) = self.ranges.get(self.ranges.partition_point(|(range, _)| range.end <= pc))?;
        range.contains(&pc).then_some(*owner)
    }

    fn has_ranges(&self) -> bool {
        !self.ranges.is_empty() || self.copies.as_ref().is_some_and(|copies| copies.has_owners())
    }
}
