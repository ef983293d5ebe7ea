//! Integer arithmetic.

use super::writer::{Writer, op};

const REGISTER_OPS: [&str; 20] = [
    "add", "add", "sub", "sub", "xor", "xor", "xor", "or", "and", "addw", "addw", "subw", "sll", "srl", "sra", "sllw",
    "srlw", "sraw", "slt", "sltu",
];
const IMMEDIATE_OPS: [&str; 9] = ["addi", "addi", "addi", "addiw", "xori", "ori", "andi", "slti", "sltiu"];
const EDGES: [i64; 10] = [0, 1, -1, 2, 255, 256, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];

impl Writer {
    pub fn arithmetic(&mut self) {
        let (mut a, b, rd) = (self.source(), self.source(), self.result());
        let short = self.rng.percent(self.mix.compressible);
        if short {
            a = rd;
        }
        let bits = if short { 6 } else { 12 };
        match self.rng.weighted(&[20, 12, 4, 2, 2, 1, 1]) {
            0 => op!(self, "{} {rd}, {a}, {b}", self.rng.pick(&REGISTER_OPS)),
            1 => op!(self, "{} {rd}, {a}, {}", self.rng.pick(&IMMEDIATE_OPS), self.rng.signed(bits)),
            2 => op!(self, "{} {rd}, {a}, {}", self.rng.pick(&["slli", "srli", "srai"]), self.rng.below(64)),
            3 => op!(self, "{} {rd}, {a}, {}", self.rng.pick(&["slliw", "srliw", "sraiw"]), self.rng.below(32)),
            4 => op!(self, "mv {rd}, {b}"),
            5 => op!(self, "lui {rd}, {}", self.rng.below(if short { 32 } else { 1 << 20 })),
            _ => op!(self, "auipc {rd}, {}", self.rng.below(1 << 20)),
        }
    }

    /// Random arithmetic decays to zeros and ones, so new values of every length keep coming in.
    pub fn fresh_value(&mut self) {
        self.fresh_operand();
    }

    fn fresh_operand(&mut self) -> &'static str {
        let rd = self.destination();
        match self.rng.below(6) {
            0 => {
                let edge = self.rng.pick(&EDGES);
                self.constant(rd, edge as u64);
            }
            1 => op!(self, "li {rd}, {}", self.rng.signed(12) >> self.rng.below(10)),
            2 => op!(self, "xor {rd}, s8, gp"),
            _ => {
                let (shift, from) = (self.rng.pick(&["srli", "srli", "srai"]), self.rng.pick(&["s8", "gp"]));
                op!(self, "{shift} {rd}, {from}, {}", self.rng.below(64));
            }
        }
        rd
    }

    pub fn fold_result(&mut self) {
        let register = self.source();
        self.fold(register);
    }

    /// The time that a multiply or divide takes depends on its operands' lengths and signs.
    fn varied_operand(&mut self) -> &'static str {
        if self.rng.percent(40) { self.fresh_operand() } else { self.source() }
    }

    pub fn multiply(&mut self) {
        let (a, b, rd) = (self.varied_operand(), self.varied_operand(), self.result());
        op!(
            self,
            "{} {rd}, {a}, {b}",
            self.rng.pick(&["mul", "mul", "mul", "mulw", "mulw", "mulh", "mulhu", "mulhsu"])
        );
        self.stall(5);
    }

    pub fn divide(&mut self) {
        let (a, b, rd) = (self.varied_operand(), self.varied_operand(), self.result());
        let name = self.rng.pick(&["div", "divu", "rem", "remu", "divw", "divuw", "remw", "remuw"]);
        op!(self, "{name} {rd}, {a}, {b}");
        self.stall(35);
    }
}
