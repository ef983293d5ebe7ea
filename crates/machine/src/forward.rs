//! Runs without timing up to the first region.
//!
//! Nobody knows where that is until the guest gets there. So snapshots are taken on the way, and the warm-up is run a
//! second time from one of them. Output is held back for as long as it may be made again.

use crate::clock::Clock;
use crate::keys::WARMUP;
use crate::platform::{Core, Platform};
use crate::snapshot::State;
use crate::system::System;

/// The least distance between two snapshots, in instructions.
const SHORTEST_STRIDE: u64 = 1 << 20;

struct Point<P: Platform> {
    state: State<P>,
    retired: u64,
    /// The bytes of output that are held back from before it.
    output: usize,
    host_effects: u64,
}

pub(crate) struct Forward<P: Platform> {
    /// The count of instructions at which there is something to do.
    pub next: u64,
    /// The last two.
    points: Vec<Point<P>>,
    /// The region has been seen, and `next` is where its warm-up starts.
    has_gone_back: bool,
}

impl<P: Platform> Default for Forward<P> {
    fn default() -> Self {
        Forward { next: 0, points: Vec::new(), has_gone_back: false }
    }
}

impl<P: Platform> System<P> {
    /// Does what is due at [`Forward::next`].
    pub(crate) fn move_forward(&mut self) {
        let (Some(mut forward), warmup, retired) =
            (self.forward.take(), self.settings.integer(&WARMUP), self.cpu.retired)
        else {
            return;
        };
        if forward.has_gone_back {
            return self.start_timing();
        }
        forward.next = if warmup == 0 { u64::MAX } else { retired.saturating_add(warmup.max(SHORTEST_STRIDE)) };
        if warmup > 0 {
            if forward.points.len() == 2 {
                forward.points.remove(0);
                self.board.console().release(std::mem::take(&mut forward.points[0].output), true);
            }
            let (output, host_effects) = (self.board.console().withhold(), self.host_effects());
            forward.points.push(Point { state: self.snapshot(), retired, output, host_effects });
        }
        self.forward = Some(forward);
    }

    /// Gives up going back to before now, and prints all output.
    pub(crate) fn commit(&mut self) {
        if let Some(forward) = self.forward.as_mut().filter(|forward| !forward.points.is_empty()) {
            (forward.next, forward.points) = (self.cpu.retired + SHORTEST_STRIDE, Vec::new());
            self.board.console().release(usize::MAX, false);
        }
    }

    /// Call as a region begins. True if the guest has been put back, and will get here again.
    pub(crate) fn arrive_at_region(&mut self) -> bool {
        let Some(Forward { mut points, has_gone_back, .. }) = self.forward.take() else { return false };
        let (wanted, effects) = (self.cpu.retired.saturating_sub(self.settings.integer(&WARMUP)), self.host_effects());
        points.retain(|point| point.host_effects == effects);
        let point = points.iter().rfind(|point| point.retired <= wanted).or(points.first());
        let start = point.map_or(self.cpu.retired, |point| point.retired.max(wanted));
        if start > wanted && !has_gone_back {
            let length = self.cpu.retired - start;
            self.warnings.push(format!(
                "the warm-up was only {length} instructions, since it cannot go back over input or a change to a file"
            ));
        }
        self.board.console().release(point.map_or(usize::MAX, |point| point.output), false);
        match point {
            Some(point) => {
                self.restore(&point.state);
                self.forward = Some(Forward { next: start, points: Vec::new(), has_gone_back: true });
            }
            None => self.start_timing(),
        }
        point.is_some()
    }

    fn start_timing(&mut self) {
        let counts = self.counts();
        self.clock = Clock::Timed(self.new_core(self.cycles()));
        self.carry_on_from(&counts);
        self.regions.restart(&counts);
        self.clock.tell(|core| core.start(&self.cpu));
    }
}
