//! The state of one hart, with its memory.

use std::ops::Range;

use mmu::{Privilege, Tlb, Walk};
use timing::{Code, FetchContext, LINE_SIZE, Outcomes, Owner, Shape};

use super::csr::Csrs;
use super::decode::Decoder;
use super::mechanism::Attached;
use super::memory::DeviceRequest;
use super::{Exception, Mechanism, Trap};
use crate::Ram;
use crate::filter::{Context, Filter};

/// Where results for x0 go, so that no handler has to test for it.
pub(crate) const DISCARD: u8 = 32;
/// The index of f0.
pub(crate) const FLOAT_REGISTERS: u8 = 64;

/// How a hart is built.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Base pages in the data TLB, as [`Tlb::new`] takes them.
    pub dtlb_entries: usize,
    /// Addresses from here up to RAM are behind the external bus. Those below belong to devices beside the core.
    pub external_bus: u64,
    /// Whether data accesses may take the fast path.
    pub filters: bool,
    /// Whether more than one instruction is decoded at a time.
    pub blocks: bool,
}

/// One RV64GC hart.
#[repr(C)]
pub struct Hart {
    /// Integer registers from 0, floating-point ones from [`FLOAT_REGISTERS`]. Any byte is a valid index.
    pub(crate) registers: [u64; 256],
    /// The next instruction; while a block runs, its first.
    pub pc: u64,
    /// Instructions retired before the running block.
    pub retired: u64,
    /// Cycles for which the hart has been awake. Whoever keeps time sets this before each block.
    pub clock: u64,
    /// Data accesses that have retired.
    pub(crate) accesses: u64,
    pub(crate) data_context: Context,
    pub(crate) fetch_context: Context,
    /// Its memory.
    pub ram: Ram,
    pub(crate) dtlb: Tlb,
    /// What timing needs to know about the last block.
    pub outcomes: Outcomes,
    pub(crate) csrs: Csrs,

    /// The trap that the last block stopped for.
    pub raised: Trap,
    /// The access that the last block stopped for.
    pub device_request: DeviceRequest,
    /// The answer to it, for the next attempt: what was read, or `None` if the device refused.
    pub device_reply: Option<Option<u64>>,
    /// The physical address and size of the store that the last block stopped for.
    pub watched_store: (u64, usize),
    /// It is in `wfi`.
    pub asleep: bool,
    /// The cache line that `lr` reserved.
    pub reservation: Option<u64>,
    /// Set when it reads something that changes by itself, and when a store on the slow path changes memory.
    pub volatile: bool,
    /// Counts `mret` and `sret`.
    pub trap_returns: u64,

    pub(crate) options: Options,
    /// Stores take the slow path, so that `volatile` misses none.
    pub(crate) observing: bool,
    /// Watched whether or not it holds code.
    pub(crate) mailbox: Option<u64>,
    /// `accesses` when the context last changed, and how many before then were translated.
    pub(crate) translated: (u64, u64),
    pub(crate) decoder: Decoder,
    pub(crate) mechanisms: Vec<Attached>,
    /// Declared code ranges, sorted and apart.
    ranges: Vec<(Range<u64>, Owner)>,

    pub(crate) loads: Filter,
    pub(crate) stores: Filter,
    /// As `stores`, for pages with watched bytes.
    pub(crate) guarded_stores: Filter,
    /// The translations that fetch may go on using until a fence. Unlike the others, this cannot be turned off.
    pub(crate) fetches: Filter,
}

impl Hart {
    /// A hart out of reset at `pc`. Fails with the names of two instructions that share an encoding.
    pub fn new(
        ram: Ram,
        pc: u64,
        options: Options,
        mechanisms: Vec<(Box<dyn Mechanism>, Owner)>,
    ) -> Result<Box<Self>, [&'static str; 2]> {
        let mechanisms: Vec<_> = mechanisms.into_iter().map(Attached::new).collect();
        let exceptions = mechanisms.iter().flat_map(|attached| attached.mechanism.exceptions());
        // Rocket's generator gives physical addresses as many bits as the memory map needs.
        let address_bits = (ram.range().end - 1).ilog2() + 1;
        let mut hart = Box::new(Hart {
            registers: [0; 256],
            pc,
            retired: 0,
            clock: 0,
            accesses: 0,
            data_context: Context::default(),
            fetch_context: Context::default(),
            dtlb: Tlb::new(options.dtlb_entries),
            outcomes: Outcomes::default(),
            csrs: Csrs::new(address_bits, exceptions.fold(0, |all, exception| all | 1 << exception.code)),
            ram,
            raised: Trap::new(Exception::ILLEGAL_INSTRUCTION, 0),
            device_request: DeviceRequest::default(),
            device_reply: None,
            watched_store: (0, 0),
            asleep: false,
            reservation: None,
            volatile: false,
            trap_returns: 0,
            options,
            observing: false,
            mailbox: None,
            translated: (0, 0),
            decoder: Decoder::new(&mechanisms)?,
            mechanisms,
            ranges: Vec::new(),
            loads: Filter::new(),
            stores: Filter::new(),
            guarded_stores: Filter::new(),
            fetches: Filter::new(),
        });
        hart.switch_context();
        Ok(hart)
    }

    /// The current mode.
    pub fn privilege(&self) -> Privilege {
        self.csrs.privilege
    }

    /// Integer register `number`, or floating-point register `number - 32`.
    pub fn register(&self, number: u8) -> u64 {
        self.registers[index(number)]
    }

    /// Writes one of those. x0 stays zero.
    pub fn set_register(&mut self, number: u8, value: u64) {
        self.registers[index(number)] = value;
        self.registers[0] = 0;
    }

    /// All that a program can read, but memory and counters.
    pub fn visible_state(&self) -> Vec<u64> {
        let registers = (0..64).map(|number| self.register(number));
        let mechanisms = self.mechanisms.iter().flat_map(|attached| attached.mechanism.save());
        [self.pc].into_iter().chain(registers).chain(self.csr_state()).chain(mechanisms).collect()
    }

    /// The mechanisms, in the order given.
    pub fn mechanisms(&self) -> impl Iterator<Item = &dyn Mechanism> {
        self.mechanisms.iter().map(|attached| &*attached.mechanism)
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
}

fn index(number: u8) -> usize {
    usize::from(number % 32 + if number < 32 { 0 } else { FLOAT_REGISTERS })
}

impl Code for Hart {
    fn shape(&self, bits: u32) -> Shape {
        self.decoder.decode(bits).shape
    }

    fn range_owner(&self, pc: u64) -> Option<Owner> {
        let (range, owner) = self.ranges.get(self.ranges.partition_point(|(range, _)| range.end <= pc))?;
        range.contains(&pc).then_some(*owner)
    }

    fn has_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]> {
        self.ram.get(address, LINE_SIZE as usize)?.try_into().ok()
    }

    fn walk(&self, root: u64, address: u64, earlier: &dyn Fn(u64, u64) -> u64) -> Walk {
        self.walk_earlier_tables(root, address, earlier)
    }

    fn context(&self) -> FetchContext {
        FetchContext { privilege: self.privilege(), root: self.csrs.root(self.privilege()) }
    }
}
