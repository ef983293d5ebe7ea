//! The data cache's tags, the addresses of pending stores, and the walker's PTE cache.

use std::hint::select_unpredictable;

use mmu::{PseudoLru, Walk};
use saved::Exchange;

use super::Parameters;
use super::query::{Lookup, RAW_HAZARD};
use crate::cache::{Cache, Holding, Way};
use crate::{LINE_SIZE, MemoryOp};

const PTE_CACHE_ENTRIES: usize = 8;

#[derive(Clone)]
pub(super) struct DataArrays {
    cache: Cache<Holding>,
    /// The size above the low address bits of the last two stores, the latest first.
    stores: [u64; 2],
    /// The address bits that the cache compares between a load and a pending store.
    hazard_mask: u32,
    /// The way that the cache is waiting to fill, and with what.
    grant: (usize, Way<Holding>),
    evicted: u64,
    /// The walk in progress.
    pub walk: Walk,
    pte_cache: [Option<u64>; PTE_CACHE_ENTRIES],
    pte_recency: PseudoLru,
}

impl DataArrays {
    pub fn new(parameters: &Parameters) -> Self {
        DataArrays {
            cache: Cache::new(parameters.dcache),
            stores: [1 << 32; 2],
            hazard_mask: (parameters.dcache.sets as u64 * LINE_SIZE - 1) as u32,
            grant: (0, Way::empty()),
            evicted: 0,
            walk: Walk::default(),
            pte_cache: [None; PTE_CACHE_ENTRIES],
            pte_recency: PseudoLru::new(PTE_CACHE_ENTRIES),
        }
    }

    /// How the cache holds the line of an operation's outcome, if a hint tells. Any marks on the outcome spoil the
    /// match, so this is only ever a plain access.
    #[inline(always)]
    pub fn hinted(&self, outcome: u64) -> Option<Holding> {
        self.cache.hinted(outcome / LINE_SIZE)
    }

    #[inline(always)]
    pub fn look_up(&mut self, address: u64, kind: MemoryOp) -> Lookup {
        Lookup::of(self.cache.get(address / LINE_SIZE).unwrap_or_default(), kind)
    }

    /// [`RAW_HAZARD`] if a read overlaps one of the `stores`. Aligned accesses overlap if the larger holds the other.
    #[inline(always)]
    pub fn hazard(&self, address: u64, bytes: u8, stores: u8) -> u64 {
        let overlaps =
            |store: u64| (store ^ address) as u32 & self.hazard_mask < ((store >> 32) as u32).max(bytes.into());
        u64::from(u8::from(overlaps(self.stores[0])) & stores | u8::from(overlaps(self.stores[1])) & stores >> 1)
            * RAW_HAZARD
    }

    /// The same for a read that may be misaligned, and trap. `StoreGen` then leaves out the bytes below the highest bit
    /// of its offset.
    pub fn any_hazard(&self, address: u64, bytes: u8, stores: u8) -> u64 {
        let offset = address as u8 & (bytes - 1);
        let Some(highest) = offset.checked_ilog2() else { return self.hazard(address, bytes, stores) };
        let piece = |size: u8| self.hazard(address - u64::from(offset) + u64::from(size), size, stores);
        (highest..bytes.ilog2()).fold(0, |hazard, bit| hazard | piece(1 << bit))
    }

    #[inline(always)]
    pub fn note_store_if(&mut self, writes: bool, address: u64, bytes: u8) {
        let [latest, earlier] = self.stores;
        let new = u64::from(bytes) << 32 | u64::from(address as u32);
        self.stores = [select_unpredictable(writes, new, latest), select_unpredictable(writes, latest, earlier)];
    }

    /// Changes how the cache holds a line, if it does. Gives how it did.
    pub fn hold(&mut self, line: u64, holding: Holding) -> Holding {
        self.cache
            .find(line)
            .map_or(Holding::Nothing, |index| self.cache.replace(index, Way { line, payload: holding }).payload)
    }

    /// See `Query::Evict`.
    #[inline(always)]
    pub fn evict(&mut self, line: u64) -> u64 {
        self.grant.0 = self.cache.find(line).unwrap_or_else(|| self.cache.victim(line));
        let victim = self.cache.replace(self.grant.0, Way::empty());
        if victim.payload != Holding::Dirty {
            // The RTL compares only the address bits within 2 MiB.
            return 2 * u64::from(((line ^ self.evicted) * LINE_SIZE).is_multiple_of(2 << 20));
        }
        self.evicted = victim.line;
        1
    }

    pub fn acquire(&mut self, line: u64, write: bool) {
        self.grant.1 = Way { line, payload: if write { Holding::Dirty } else { Holding::Trunk } };
    }

    /// The line that it has asked for last.
    pub fn acquired(&self) -> u64 {
        self.grant.1.line
    }

    #[inline]
    pub fn grant(&mut self) {
        self.cache.replace(self.grant.0, self.grant.1);
        self.cache.step();
    }

    /// What a step of the walk reads. Only behind a livelock can a walk outlive its operation, and so have no steps.
    #[inline]
    pub fn pte_address(&self, step: u8) -> u64 {
        self.walk.reads().get(usize::from(step)).copied().unwrap_or(0)
    }

    /// Whether the PTE cache has a step of the walk, which `fill` then enters.
    pub fn find_pte(&mut self, step: u8, fill: bool) -> bool {
        let address = Some(self.pte_address(step));
        let find = |wanted| self.pte_cache.iter().position(|&entry| entry == wanted);
        let hit = find(address);
        if let Some(index) = hit.or_else(|| fill.then(|| find(None).unwrap_or_else(|| self.pte_recency.victim()))) {
            self.pte_cache[index] = address;
            self.pte_recency.touch(index);
        }
        hit.is_some()
    }

    pub fn flush_ptes(&mut self) {
        self.pte_cache = [None; PTE_CACHE_ENTRIES];
    }
}

/// For checkpoints.
impl DataArrays {
    pub fn exchange_caches(&mut self, x: &mut Exchange) {
        self.cache.exchange(x, |holding| holding, |_, holding| holding);
        x.field("last_evicted_line", &mut self.evicted);
        x.field("pte_cache.addresses", &mut self.pte_cache);
        x.group("pte_cache", |x| self.pte_recency.exchange(x));
    }

    pub fn exchange_requests(&mut self, x: &mut Exchange) {
        x.field("dcache.pending_stores", &mut self.stores);
        x.field("dcache.grant_way", &mut self.grant.0);
        x.require("dcache.grant_way", self.grant.0 < self.cache.lines());
        x.field("dcache.grant_line", &mut self.grant.1.line);
        x.field("dcache.grant_state", &mut self.grant.1.payload);
        self.walk.exchange(x);
    }
}
