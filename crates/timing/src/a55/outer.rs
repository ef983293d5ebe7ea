//! L2, L3 and RAM. Data enters those caches when it leaves the level above, and leaves them when it is read.

use saved::Exchange;

use super::{Constants, Events};
use crate::cache::{Cache, Way};
use crate::{Geometry, LINE_SIZE};

/// Lines that may be waiting to be written to RAM before a cache has to wait too.
const WRITE_QUEUE: u64 = 4;

#[derive(Clone)]
struct Level {
    /// Whether each line is dirty.
    tags: Cache<bool>,
    latency: u64,
}

#[derive(Clone)]
pub(super) struct Outer {
    levels: Vec<Level>,
    memory_latency: u64,
    line_cycles: u64,
    /// When RAM can begin to read another line, and to write one.
    can_read: u64,
    can_write: u64,
    pub events: Events,
}

pub(super) fn geometry(size: u64, ways: u64) -> Geometry {
    Geometry { sets: (size / LINE_SIZE / ways) as usize, ways: ways as usize }
}

impl Outer {
    pub fn new(constants: &Constants) -> Self {
        let &Constants {
            l2_size, l2_ways, l2_latency, l3_size, l3_ways, l3_latency, memory_latency, line_cycles, ..
        } = constants;
        let levels =
            [(l2_size, l2_ways, l2_latency), (l3_size, l3_ways, l3_latency)].into_iter().filter(|level| level.0 > 0);
        let levels =
            levels.map(|(size, ways, latency)| Level { tags: Cache::new(geometry(size, ways)), latency }).collect();
        Outer { levels, memory_latency, line_cycles, can_read: 0, can_write: 0, events: Events::default() }
    }

    /// Moves a line up. Gives when it arrives, and whether it is dirty.
    #[inline]
    pub fn take(&mut self, line: u64, now: u64) -> (u64, bool) {
        let found = self.levels.iter_mut().find_map(|level| Some((now + level.latency, level.tags.take(line)?)));
        found.unwrap_or_else(|| (self.read_memory(now), false))
    }

    /// Reads a line for fetch or a walk, which leave it in the first of these levels. Gives when it arrives.
    pub fn share(&mut self, line: u64, now: u64) -> u64 {
        let (arrival, dirty) = self.take(line, now);
        arrival.max(self.put(line, dirty, now))
    }

    /// When a read of RAM arrives.
    #[inline]
    pub fn read_memory(&mut self, now: u64) -> u64 {
        let start = now.max(self.can_read);
        self.can_read = start + self.line_cycles;
        self.events.memory_reads += 1;
        start + self.memory_latency
    }

    /// When a write to RAM is accepted.
    #[inline]
    pub fn write_memory(&mut self, now: u64) -> u64 {
        self.can_write = now.max(self.can_write) + self.line_cycles;
        self.events.memory_writes += 1;
        now.max(self.can_write.saturating_sub(WRITE_QUEUE * self.line_cycles))
    }

    /// Whether more than this many reads are waiting for RAM.
    pub fn is_behind(&self, reads: u64, now: u64) -> bool {
        self.can_read > now + reads * self.line_cycles
    }

    /// Takes a line from above, and gives when it is accepted.
    #[inline]
    pub fn put(&mut self, line: u64, dirty: bool, now: u64) -> u64 {
        let mut way = Way { line, payload: dirty };
        for level in &mut self.levels {
            // Fetch or a walk may have left a copy.
            way.payload |= level.tags.take(way.line).unwrap_or(false);
            way = level.tags.push(way);
            if way.is_empty() {
                return now;
            }
        }
        if way.payload { self.write_memory(now) } else { now }
    }

    /// Says whether a line is dirty here. It is clean afterwards, or gone if it is not to be `kept`.
    pub fn clean(&mut self, line: u64, kept: bool) -> bool {
        let mut dirty = false;
        for Level { tags, .. } in &mut self.levels {
            if let Some(index) = tags.find(line) {
                dirty |= tags.replace(index, if kept { Way { line, payload: false } } else { Way::empty() }).payload;
            }
        }
        dirty
    }
}

/// For checkpoints.
impl Outer {
    /// Each line has whether it is dirty.
    pub fn exchange_caches(&mut self, x: &mut Exchange) {
        for (name, level) in ["nearer", "farther"].into_iter().zip(&mut self.levels) {
            x.group(name, |x| level.tags.exchange(x, |dirty| dirty, |_, dirty| dirty));
        }
    }

    pub fn exchange_queues(&mut self, x: &mut Exchange) {
        x.field("ram.next_read", &mut self.can_read);
        x.field("ram.next_write", &mut self.can_write);
    }
}
