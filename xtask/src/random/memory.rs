//! Loads, stores, atomics and fences.

use super::space::{FRAME_DATA, HOT_PAGES};
use super::writer::{Writer, op};

const LOADS: [(&str, u64); 10] =
    [("ld", 8), ("ld", 8), ("ld", 8), ("lw", 4), ("lw", 4), ("lwu", 4), ("lh", 2), ("lhu", 2), ("lb", 1), ("lbu", 1)];
const STORES: [(&str, u64); 6] = [("sd", 8), ("sd", 8), ("sw", 4), ("sw", 4), ("sh", 2), ("sb", 1)];
const ATOMICS: [&str; 9] = ["swap", "add", "xor", "and", "or", "min", "max", "minu", "maxu"];
const ORDERINGS: [&str; 6] = ["", "", "", ".aq", ".rl", ".aqrl"];

impl Writer {
    /// One aligned load or store, within `span` bytes from `base + start`.
    fn access(&mut self, base: &str, start: u64, span: u64) {
        let store = self.rng.percent(self.mix.stores);
        let (name, size, register) = if self.rng.percent(8) && self.mix.uses_floats() {
            let double = self.rng.percent(60);
            let name = [["flw", "fld"], ["fsw", "fsd"]][usize::from(store)][usize::from(double)];
            (name, if double { 8 } else { 4 }, self.float_register(double))
        } else {
            let (name, size) = if store { self.rng.pick(&STORES) } else { self.rng.pick(&LOADS) };
            (name, size, if store { self.source() } else { self.result() }.to_owned())
        };
        op!(self, "{name} {register}, {}({base})", start + self.rng.below(span / size) * size);
        self.stall(1);
    }

    pub fn hot_access(&mut self) {
        if self.rng.percent(20) {
            // An address that waits for a result, as in a pointer chase.
            op!(self, "andi s1, {}, {}", self.source(), self.mix.hot_bytes - 8);
            op!(self, "add s1, s1, s0");
            return self.access("s1", 0, 8);
        }
        for _ in 0..self.rng.pick(&[1, 1, 1, 1, 2, 3, 6]) {
            self.access("s0", 0, self.mix.hot_bytes);
        }
    }

    pub fn stack_access(&mut self) {
        if self.rng.percent(25) {
            op!(self, "addi s1, sp, 8");
            return self.access("s1", 0, FRAME_DATA - 8);
        }
        self.access("sp", 0, FRAME_DATA);
    }

    /// Accesses whose addresses agree in their low 12 bits, to more pages than the cache has ways.
    pub fn aliased_accesses(&mut self) {
        op!(self, "lui s1, {}", self.rng.range(1..=HOT_PAGES - 1));
        op!(self, "add s1, s1, s0");
        let start = self.rng.below(self.mix.hot_bytes / 8) * 8;
        for _ in 0..self.rng.range(2..=4) {
            let base = self.rng.pick(&["s0", "s1"]);
            self.access(base, start, 8);
            if self.rng.percent(30) {
                self.arithmetic();
            }
        }
        self.stall(15);
    }

    /// Points `s1` at a random line of the wide data.
    fn wide_address(&mut self) {
        self.random_bits();
        self.constant("t0", self.mix.wide_mask);
        op!(self, "and s1, s1, t0");
        op!(self, "add s1, s1, s9");
        self.stall(if self.mode.is_none_or(|mode| mode.paged) { 55 } else { 40 });
    }

    pub fn wide_access(&mut self) {
        self.wide_address();
        for _ in 0..self.rng.pick(&[1, 1, 2, 4]) {
            self.access("s1", 0, 64);
        }
    }

    /// Points `s1` at a doubleword, and returns the letter of a width.
    fn atomic_address(&mut self) -> &'static str {
        if self.rng.percent(20) {
            self.wide_address();
        } else {
            op!(self, "addi s1, s0, {}", self.rng.below(self.mix.hot_bytes / 8) * 8);
        }
        self.stall(4);
        self.rng.pick(&["w", "d"])
    }

    pub fn atomic(&mut self) {
        let width = self.atomic_address();
        if self.rng.percent(30) {
            self.access("s1", 0, 8);
        }
        for _ in 0..self.rng.pick(&[1, 1, 1, 2]) {
            let (name, ordering) = (self.rng.pick(&ATOMICS), self.rng.pick(&ORDERINGS));
            let (value, rd) = (self.source(), self.result());
            op!(self, "amo{name}.{width}{ordering} {rd}, {value}, (s1)");
        }
    }

    /// Only results that are certain: a retried increment, or an `sc` with no reservation.
    pub fn reserved_pair(&mut self) {
        let (width, rd, retry) = (self.atomic_address(), self.destination(), self.label());
        if self.rng.percent(15) {
            op!(self, "sc.{width} {rd}, {}, (s1)", self.source());
            // A failure may leave any number but zero.
            return op!(self, "snez {rd}, {rd}");
        }
        // Within one line, a fetch seldom misses and outlasts the reservation.
        self.directive(".balign 16", 14);
        self.place(retry);
        op!(self, "lr.{width}{} {rd}, (s1)", self.rng.pick(&["", "", ".aq", ".aqrl"]));
        op!(self, "addi {rd}, {rd}, {}", self.rng.signed(8));
        op!(self, "sc.{width}{} t0, {rd}, (s1)", self.rng.pick(&["", "", ".rl"]));
        self.branch("bnez t0", retry);
    }

    pub fn fence(&mut self) {
        op!(self, "{}", self.rng.pick(&["fence", "fence", "fence rw, rw", "fence r, rw", "fence w, w", "fence.tso"]));
        self.stall(2);
    }
}
