//! Branches, loops, jumps, calls and functions.

use super::space::FRAME_DATA;
use super::writer::{Callee, Cost, Label, Writer, op};

const COUNTERS: [&str; 2] = ["s10", "s11"];
const MAX_NESTING: usize = 3;

impl Writer {
    /// A few pieces inside a branch or loop.
    fn nested(&mut self, most: u64) -> Cost {
        let count = self.rng.range(1..=most);
        self.nesting += 1;
        let cost = self.apart(|writer| writer.pieces(count));
        self.nesting -= 1;
        cost
    }

    /// Writes what a branch tests, and returns the branch without its target.
    fn condition(&mut self) -> String {
        let zero_test = self.rng.pick(&["beqz", "bnez"]);
        if !self.rng.percent(self.mix.unpredictable) {
            if self.rng.percent(40) {
                return format!("{zero_test} s0");
            }
            op!(self, "andi s1, {}, {}", COUNTERS[self.loops.saturating_sub(1)], self.rng.pick(&[1, 2, 3, 7]));
        } else if self.rng.percent(60) {
            let test = self.rng.pick(&["beq", "bne", "blt", "bge", "bltu", "bgeu"]);
            return format!("{test} {}, {}", self.source(), self.source());
        } else {
            self.random_bits();
            op!(self, "andi s1, s1, {}", self.rng.pick(&[1, 1, 3, 15]));
        }
        format!("{zero_test} s1")
    }

    pub fn conditional(&mut self) {
        if self.nesting >= MAX_NESTING {
            return;
        }
        let (otherwise, end, condition) = (self.label(), self.label(), self.condition());
        self.branch(&condition, otherwise);
        let mut arms = [self.nested(4), Cost::default()];
        if self.rng.percent(35) {
            arms[0] += self.apart(|writer| op!(writer, "j {end}"));
            self.place(otherwise);
            arms[1] = self.nested(4);
            self.place(end);
        } else {
            self.place(otherwise);
        }
        self.cost += Cost::one_of(&arms);
    }

    pub fn counted_loop(&mut self) {
        if self.nesting >= MAX_NESTING || self.loops == COUNTERS.len() || self.allowance < 10 {
            return;
        }
        let (counter, top) = (COUNTERS[self.loops], self.label());
        let varying = self.rng.percent(self.mix.unpredictable / 2);
        if varying {
            op!(self, "andi {counter}, {}, 3", self.source());
        }
        // The count depends on the body, so it is a symbol that is set afterwards.
        op!(self, "addi {counter}, {}, %lo({top}_count)", if varying { counter } else { "zero" });
        self.place(top);
        self.loops += 1;
        let body = self.nested(10) + self.apart(|writer| writer.count_down(counter, top));
        self.loops -= 1;
        let most = self.rng.pick(&[3, 8, 8, 40]);
        let count = self.rng.range(2..=most).min(1 + self.allowance / body.instructions);
        self.directive(&format!(".set {top}_count, {count}"), 0);
        self.allowance -= body.instructions * (count - 1);
        self.cost += body * count;
        self.stall(if varying { body.cycles * 3 / 2 } else { 0 });
    }

    pub fn count_down(&mut self, counter: &str, top: Label) {
        op!(self, "addi {counter}, {counter}, -1");
        let condition = format!("{} {counter}", self.rng.pick(&["bnez", "bgtz"]));
        self.branch(&condition, top);
    }

    pub fn jump(&mut self) {
        let target = self.label();
        if self.rng.percent(75) {
            op!(self, "j {target}");
        } else {
            // Through `t0`, the jump looks like a return.
            let register = self.rng.pick(&["s1", "s1", "s1", "t0"]);
            self.address(register, target);
            op!(self, "jr {register}");
        }
        // Never run, but fetched and perhaps predicted.
        self.apart(|writer| {
            for _ in 0..writer.rng.below(4) {
                op!(writer, "{}", writer.rng.pick(&["nop", "ret", "unimp", "jalr s1", "xor gp, gp, a0"]));
            }
        });
        self.place(target);
        self.stall(1);
    }

    /// Leaves one of `targets`, whose number is a power of two, in `s1`.
    fn choose_from(&mut self, targets: &[Label]) {
        let table = self.label();
        self.tables.text += &format!("{table}:\n");
        for target in targets {
            self.tables.text += &format!("    .word {target} - {table}\n");
            self.tables.bytes += 4;
        }
        if self.rng.percent(self.mix.unpredictable) {
            self.random_bits();
        } else {
            op!(self, "slli s1, s10, {}", self.rng.below(3));
        }
        op!(self, "andi s1, s1, {}", 4 * (targets.len() - 1));
        self.address("t0", table);
        op!(self, "add s1, s1, t0");
        op!(self, "lw s1, 0(s1)");
        op!(self, "add s1, s1, t0");
        self.stall(6);
    }

    pub fn jump_table(&mut self) {
        if self.nesting >= MAX_NESTING - 1 {
            return;
        }
        let cases: Vec<_> = (0..self.rng.pick(&[2, 4, 4, 8])).map(|_| self.label()).collect();
        let end = self.label();
        self.choose_from(&cases);
        op!(self, "jr s1");
        let mut costs = Vec::new();
        for case in cases {
            self.place(case);
            costs.push(self.nested(3) + self.apart(|writer| op!(writer, "j {end}")));
        }
        self.place(end);
        self.cost += Cost::one_of(&costs);
    }

    /// Picks a function that the allowance can pay for: often the newest, which makes the calls deep.
    fn callee(&mut self, fits: impl Fn(&Callee) -> bool) -> Option<Callee> {
        // A function's first caller costs nothing, since the main loop would call it otherwise.
        let price = |callee: &Callee| if callee.called { callee.cost.instructions } else { 0 };
        let affordable = |&index: &usize| fits(&self.callees[index]) && price(&self.callees[index]) <= self.allowance;
        let choices: Vec<_> = (0..self.callees.len()).filter(affordable).collect();
        let newest = *choices.last()?;
        let callee = &mut self.callees[if self.rng.percent(50) { newest } else { self.rng.pick(&choices) }];
        self.allowance -= price(callee);
        // Under a branch it might never run.
        callee.called |= self.nesting == self.loops;
        Some(*callee)
    }

    pub fn call(&mut self) {
        let leaf = self.leaf;
        if !leaf && self.rng.percent(15) {
            let callees: Vec<_> = (0..2).filter_map(|_| self.callee(|callee| callee.link == "ra")).collect();
            if let [first, second] = callees[..] {
                self.choose_from(&[first.label, second.label]);
                op!(self, "jalr s1");
                self.cost += Cost::one_of(&[first.cost, second.cost]);
                return;
            }
            callees.into_iter().for_each(|callee| self.call_to(callee));
        } else if let Some(callee) = self.callee(|callee| !leaf || callee.link != "ra") {
            self.call_to(callee);
        }
    }

    pub fn call_to(&mut self, Callee { label, cost, link, .. }: Callee) {
        match self.rng.below(5) {
            0 => {
                self.address("s1", label);
                op!(self, "jalr {link}, s1");
            }
            1 if link == "ra" => self.instruction(&format!("call {label}"), 8),
            _ => op!(self, "jal {link}, {label}"),
        }
        self.cost += cost;
        self.stall(3);
    }

    /// Starts a function, at any halfword if it may be compressed.
    pub fn begin(&mut self) -> Label {
        let compressed = self.rng.percent(self.mix.compressed_functions);
        self.directive(if compressed { ".option rvc" } else { ".option norvc" }, 0);
        if self.mix.compressed_functions != 0 && self.rng.percent(30) {
            self.directive(".skip 2", 2);
        }
        let label = self.label();
        self.place(label);
        // A visible name, for disassembly.
        self.code.text += &format!("function{}:\n", self.functions.len());
        label
    }

    /// Ends a function, and returns what it costs.
    pub fn end(&mut self) -> Cost {
        self.functions.push(std::mem::take(&mut self.code));
        std::mem::take(&mut self.cost)
    }

    /// Moves the saved registers to or from a stack frame.
    fn frame(&mut self, access: &str) {
        let saved = if self.leaf { &["s10", "s11"][..] } else { &["s10", "s11", "ra"] };
        for (register, slot) in saved.iter().zip(0..) {
            op!(self, "{access} {register}, {}(sp)", FRAME_DATA + 8 * slot);
        }
    }

    /// Writes a function that later ones can call. Loops and calls may add `growth` percent to its run.
    pub fn function(&mut self, growth: u64) {
        let label = self.begin();
        let link = if self.rng.percent(8) { "t0" } else { "ra" };
        if link == "t0" || self.rng.percent(12) {
            // No frame, and nothing that needs `t0`.
            for _ in 0..self.rng.below(6) {
                if self.rng.percent(70) { self.arithmetic() } else { self.hot_access() }
            }
            op!(self, "jr {link}");
        } else {
            self.framed_function(growth);
        }
        let cost = self.end();
        self.callees.push(Callee { label, cost, link, called: false });
    }

    fn framed_function(&mut self, growth: u64) {
        let count = self.rng.pick(&[3, 6, 12, 25, 50]);
        let depth = if growth >= 200 && count <= 6 && self.rng.percent(30) { self.rng.range(2..=12) } else { 1 };
        self.allowance += count * 3 * growth / 100;
        self.leaf = depth > 1 || self.rng.percent(25);
        let again = self.label();
        if depth > 1 {
            op!(self, "li s1, {depth}");
            self.place(again);
        }
        let level = self.apart(|writer| {
            op!(writer, "addi sp, sp, -{}", FRAME_DATA + 32);
            writer.frame("sd");
            if depth > 1 {
                writer.recurse(again);
            }
            writer.pieces(count);
            writer.frame("ld");
            op!(writer, "addi sp, sp, {}", FRAME_DATA + 32);
        });
        self.cost += level * depth;
        let tail = if depth == 1 && self.rng.percent(15) { self.callee(|callee| callee.link == "ra") } else { None };
        match tail {
            Some(callee) => {
                op!(self, "j {}", callee.label);
                self.cost += callee.cost;
            }
            None => op!(self, "ret"),
        }
    }

    /// Calls `again` until `s1` runs out, often deeper than the return-address stack.
    fn recurse(&mut self, again: Label) {
        let bottom = self.label();
        op!(self, "addi s1, s1, -1");
        self.branch("beqz s1", bottom);
        // The deepest level skips these.
        let skipped = self.apart(|writer| {
            op!(writer, "sd ra, {}(sp)", FRAME_DATA + 16);
            op!(writer, "jal {again}");
            op!(writer, "ld ra, {}(sp)", FRAME_DATA + 16);
        });
        self.stall(skipped.cycles + 3);
        self.place(bottom);
    }
}
