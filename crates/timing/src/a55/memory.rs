//! The L1 caches and the store buffer. Times here are the core's own, and each method gives the one that it is done at.

use std::collections::VecDeque;

use saved::Exchange;

use super::Constants;
use super::outer::{Outer, geometry};
use super::prefetcher::{PAGE_LINES, Prefetcher};
use crate::LINE_SIZE;
use crate::cache::{Cache, Way};

/// What L1 knows about a line: the flags below and, until it has been seen to be there, when it arrives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Line(u64);

impl Line {
    const DIRTY: u64 = 1;
    /// It was prefetched, and has not been used.
    const EARLY: u64 = 2;

    fn new(arrival: u64, flags: u64) -> Self {
        Line(arrival << 2 | flags)
    }

    fn arrival(self) -> u64 {
        self.0 >> 2
    }

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

#[derive(Clone)]
pub(super) struct Memory {
    instructions: Cache<Line>,
    data: Cache<Line>,
    pub outer: Outer,
    prefetcher: Prefetcher,
    /// When each slot of the store buffer that is in use is free again, the oldest first.
    stores: VecDeque<u64>,
    /// The line that stores missed last, how many of its bytes they have written, and how many whole lines before it.
    gathering: u64,
    gathered: u64,
    whole_lines: u64,
    constants: Constants,
}

impl Memory {
    pub fn new(constants: &Constants) -> Self {
        Memory {
            instructions: Cache::new(geometry(constants.icache_size, constants.icache_ways)),
            data: Cache::new(geometry(constants.dcache_size, constants.dcache_ways)),
            outer: Outer::new(constants),
            prefetcher: Prefetcher::new(constants.prefetch_streams, constants.prefetch_lines),
            stores: VecDeque::new(),
            gathering: u64::MAX,
            gathered: 0,
            whole_lines: 0,
            constants: *constants,
        }
    }

    /// Whether a fetch of this line plainly hits, and changes nothing.
    #[inline(always)]
    pub fn fetch_hits(&self, line: u64) -> bool {
        self.instructions.hinted(line) == Some(Line(0))
    }

    /// The same for a load.
    #[inline(always)]
    pub fn load_hits(&self, line: u64) -> bool {
        self.data.hinted(line).is_some_and(|found| found.0 <= Line::DIRTY)
    }

    /// And for a store.
    #[inline(always)]
    pub fn store_hits(&self, line: u64) -> bool {
        self.data.hinted(line) == Some(Line(Line::DIRTY)) && line != self.gathering
    }

    /// A line that misses, or was fetched ahead, has the next one in its page fetched ahead.
    pub fn fetch(&mut self, line: u64, now: u64) -> u64 {
        let found = self.instructions.update(line, |_| Line(0));
        let found = found.unwrap_or_else(|| Line::new(self.fill_instructions(line, now, false), Line::EARLY));
        if found.has(Line::EARLY)
            && !(line + 1).is_multiple_of(PAGE_LINES)
            && self.instructions.find(line + 1).is_none()
        {
            self.fill_instructions(line + 1, now, true);
        }
        found.arrival().max(now)
    }

    fn fill_instructions(&mut self, line: u64, now: u64, is_early: bool) -> u64 {
        self.outer.events.icache_misses += 1;
        let arrival =
            if self.data.find(line).is_some() { now + self.constants.l3_latency } else { self.outer.share(line, now) };
        self.instructions
            .allocate(Way { line, payload: if is_early { Line::new(arrival, Line::EARLY) } else { Line(0) } });
        arrival
    }

    /// A walk looks in L1, and allocates only beyond it.
    pub fn read_table(&mut self, line: u64, cacheable: bool, now: u64) -> u64 {
        match self.data.get(line) {
            _ if !cacheable => self.outer.read_memory(now),
            Some(found) => found.arrival().max(now),
            None => self.outer.share(line, now),
        }
    }

    #[inline]
    fn fill_data(&mut self, line: u64, flags: u64, now: u64) -> u64 {
        let (arrival, dirty) = self.outer.take(line, now);
        let victim = self.data.allocate(Way { line, payload: Line::new(arrival, flags | u64::from(dirty)) });
        if victim.is_empty() {
            return arrival;
        }
        self.outer.events.dcache_writebacks += u64::from(victim.payload.has(Line::DIRTY));
        arrival.max(self.outer.put(victim.line, victim.payload.has(Line::DIRTY), now))
    }

    /// Marks a line as used if L1 has it, and gives what it was.
    #[inline]
    fn touch(&mut self, line: u64, writes: bool, now: u64) -> Option<Line> {
        let arrival = |old: Line| if old.arrival() > now { old.arrival() } else { 0 };
        self.data.update(line, |old| Line::new(arrival(old), old.0 & Line::DIRTY | u64::from(writes)))
    }

    /// `virtual_line` is for the prefetcher.
    #[inline]
    pub fn load(&mut self, line: u64, virtual_line: u64, writes: bool, now: u64) -> u64 {
        let found = self.touch(line, writes, now).unwrap_or_else(|| {
            self.outer.events.dcache_misses += 1;
            Line::new(self.fill_data(line, writes.into(), now), Line::EARLY)
        });
        if found.has(Line::EARLY) {
            self.prefetcher.train(virtual_line).for_each(|offset| self.prefetch(line.wrapping_add_signed(offset), now));
        }
        found.arrival().max(now)
    }

    /// It is dropped if RAM has enough to do.
    pub fn prefetch(&mut self, line: u64, now: u64) {
        if self.data.find(line).is_none() && !self.outer.is_behind(self.constants.prefetch_lines, now) {
            self.outer.events.prefetches += 1;
            self.fill_data(line, Line::EARLY, now);
        }
    }

    /// A store is done once the store buffer has it.
    #[inline]
    pub fn store(&mut self, line: u64, bytes: u64, now: u64) -> u64 {
        let is_present = self.touch(line, true, now).is_some();
        let is_streaming = |whole_lines| whole_lines >= self.constants.streaming_lines;
        if line == self.gathering && (is_present || is_streaming(self.whole_lines)) {
            self.gathered += bytes;
            if is_present && self.gathered >= LINE_SIZE {
                self.gathering = u64::MAX;
            }
            return now;
        } else if is_present {
            return now;
        }
        self.whole_lines = if self.gathered >= LINE_SIZE { self.whole_lines + 1 } else { 0 };
        (self.gathering, self.gathered) = (line, bytes);
        self.outer.events.dcache_misses += 1;
        // After some whole lines the next is expected to be whole too, and so is not read first.
        if is_streaming(self.whole_lines) {
            self.buffer(now, |memory, now| memory.outer.put(line, true, now))
        } else {
            self.buffer(now, |memory, now| memory.fill_data(line, Line::DIRTY, now))
        }
    }

    /// Waits for a slot of the store buffer, and fills it with a `write` that says when it is done.
    #[inline]
    pub fn buffer(&mut self, now: u64, write: impl FnOnce(&mut Self, u64) -> u64) -> u64 {
        let is_full = self.stores.len() as u64 >= self.constants.store_buffer;
        let now = if is_full { self.stores.pop_front().unwrap_or(0).max(now) } else { now };
        let done = write(self, now);
        self.stores.push_back(done);
        now
    }

    /// Waits until the store buffer is empty.
    pub fn drain(&mut self, now: u64) -> u64 {
        self.stores.drain(..).fold(now, u64::max)
    }

    /// Writes a line back to RAM if it is dirty, and removes it unless it is `kept`.
    pub fn clean(&mut self, line: u64, kept: bool, now: u64) -> u64 {
        let way = if kept { Way { line, payload: Line(0) } } else { Way::empty() };
        let near = self.data.find(line).is_some_and(|index| self.data.replace(index, way).payload.has(Line::DIRTY));
        if self.outer.clean(line, kept) | near {
            self.buffer(now, |memory, now| memory.outer.write_memory(now))
        } else {
            now
        }
    }

    /// Removes one line of instructions, or all.
    pub fn invalidate_instructions(&mut self, line: Option<u64>) {
        match line {
            Some(line) => _ = self.instructions.take(line),
            None => self.instructions.retain(|_| None),
        }
    }
}

/// For checkpoints.
impl Memory {
    /// Each line has when it arrives, and whether it is dirty and whether it is unused.
    pub fn exchange_cache(&mut self, is_data: bool, x: &mut Exchange) {
        let describe = |line: Line| (line.arrival(), line.has(Line::DIRTY), line.has(Line::EARLY));
        let rebuild = |_, (arrival, dirty, early)| {
            Line::new(arrival, (u64::from(dirty) * Line::DIRTY) | (u64::from(early) * Line::EARLY))
        };
        if is_data { &mut self.data } else { &mut self.instructions }.exchange(x, describe, rebuild);
    }

    pub fn exchange_queues(&mut self, x: &mut Exchange) {
        x.field("store_buffer.done_at", &mut self.stores);
        x.field("store_buffer.gathering_line", &mut self.gathering);
        x.field("store_buffer.gathered_bytes", &mut self.gathered);
        x.field("store_buffer.whole_lines", &mut self.whole_lines);
        self.prefetcher.exchange(x);
        self.outer.exchange_queues(x);
    }
}
