//! Finds constant strides among the lines that loads miss.

use mmu::PAGE_SIZE;
use saved::Exchange;

use crate::LINE_SIZE;

/// In lines.
const LONGEST_STRIDE: u64 = 4;
pub(super) const PAGE_LINES: u64 = PAGE_SIZE / LINE_SIZE;

#[derive(Clone, Copy, Default)]
struct Stream {
    /// A virtual line, so that a stream outlasts its page.
    last: u64,
    stride: i64,
    /// How many lines beyond the last have been asked for.
    ahead: i64,
}

#[derive(Clone)]
pub(super) struct Prefetcher {
    streams: Box<[Stream]>,
    oldest: usize,
    distance: i64,
}

impl Prefetcher {
    pub fn new(streams: u64, distance: u64) -> Self {
        Prefetcher { streams: vec![Stream::default(); streams as usize].into(), oldest: 0, distance: distance as i64 }
    }

    /// Sees a miss, or the first use of a prefetched line. From the third in a pattern on, it gives the offsets of
    /// lines to ask for. They lie in the same page, as it has no translation for another.
    #[inline]
    pub fn train(&mut self, line: u64) -> impl Iterator<Item = i64> + use<> {
        let near = self.streams.iter_mut().find(|stream| stream.last.abs_diff(line) <= LONGEST_STRIDE);
        let (mut steps, mut stride) = (0..0, 0);
        match near {
            Some(stream) if stream.last == line => {}
            Some(stream) if stream.last.wrapping_add_signed(stream.stride) == line => {
                stride = stream.stride;
                let room = if stride > 0 { !line % PAGE_LINES } else { line % PAGE_LINES };
                let ahead = self.distance.min(room as i64 / stride.abs());
                steps = stream.ahead.max(1)..ahead + 1;
                *stream = Stream { last: line, stride, ahead };
            }
            Some(stream) => *stream = Stream { last: line, stride: line.wrapping_sub(stream.last) as i64, ahead: 0 },
            None => {
                self.streams[self.oldest] = Stream { last: line, ..Stream::default() };
                self.oldest = if self.oldest + 1 < self.streams.len() { self.oldest + 1 } else { 0 };
            }
        }
        steps.map(move |step| step * stride)
    }
}

/// For checkpoints.
impl Prefetcher {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.column("prefetcher.last_line", &mut self.streams, |stream| &mut stream.last);
        x.column("prefetcher.stride", &mut self.streams, |stream| &mut stream.stride);
        x.column("prefetcher.ahead", &mut self.streams, |stream| &mut stream.ahead);
        x.field("prefetcher.oldest", &mut self.oldest);
        x.require("prefetcher.oldest", self.oldest < self.streams.len());
    }
}
