//! Floating point. Doubles live in `f8` to `f19` and singles in `f0` to `f7`, so that few results are NaN.

use super::space::CONSTANTS;
use super::writer::{Writer, op};
use crate::rng::Rng;

/// How many constants there are of each precision.
const COUNT: u64 = 48;
const ROUNDING: [&str; 10] = ["dyn", "dyn", "dyn", "dyn", "dyn", "rne", "rtz", "rdn", "rup", "rmm"];

/// The doubles, then the singles, that programs load: special values first, ordinary ones after.
pub fn constants(rng: &mut Rng) -> String {
    let mut text = String::new();
    for (directive, exponent_bits, fraction_bits) in [(".dword", 11, 52), (".word", 8, 23)] {
        let infinity = ((1u64 << exponent_bits) - 1) << fraction_bits;
        let one = ((1 << (exponent_bits - 1)) - 1) << fraction_bits;
        let (normal, quiet) = (1 << fraction_bits, 1 << (fraction_bits - 1));
        let power = |exponent: u64| one + exponent * normal;
        let special = [
            0,
            0,
            1,
            normal - 1,
            normal,
            one,
            power(31),
            power(63),
            infinity - 1,
            infinity,
            infinity | quiet,
            infinity | 1,
        ];
        for index in 0..COUNT as usize {
            let ordinary = power(rng.below(24)) - 8 * normal + rng.below(normal);
            let sign = u64::from(rng.percent(30)) << (exponent_bits + fraction_bits);
            text += &format!("    {directive} {:#x}\n", special.get(index).unwrap_or(&ordinary) | sign);
        }
    }
    text
}

fn letter(double: bool) -> char {
    if double { 'd' } else { 's' }
}

impl Writer {
    pub fn float_register(&mut self, double: bool) -> String {
        // The other precision's register tests NaN boxing.
        let (first, count) = if double != self.rng.percent(2) { (8, 12) } else { (0, 8) };
        // A few registers are used most, which makes dependences.
        let count = if self.rng.percent(self.mix.dependent) { 2 } else { count };
        format!("f{}", first + self.rng.below(count))
    }

    fn load_constant(&mut self, register: &str, double: bool) {
        let index = self.rng.below(COUNT);
        match double {
            true => op!(self, "fld {register}, {}(s0)", CONSTANTS + 8 * index),
            false => op!(self, "flw {register}, {}(s0)", CONSTANTS + 8 * COUNT + 4 * index),
        }
    }

    pub fn float(&mut self) {
        let double = self.rng.percent(60);
        let (p, bits, rm) = (letter(double), if double { 'd' } else { 'w' }, self.rng.pick(&ROUNDING));
        let [fd, a, b, c] = [(); 4].map(|()| self.float_register(double));
        let integer = self.rng.pick(&["w", "wu", "l", "lu"]);
        match self.rng.weighted(&[20, 20, 10, 5, 3, 4, 5, 4, 8, 1, 2]) {
            0 => self.load_constant(&fd, double),
            1 => op!(self, "{}.{p} {fd}, {a}, {b}, {rm}", self.rng.pick(&["fadd", "fsub", "fmul"])),
            2 => op!(self, "{}.{p} {fd}, {a}, {b}, {c}, {rm}", self.rng.pick(&["fmadd", "fmsub", "fnmadd", "fnmsub"])),
            3 => op!(self, "{}.{p} {fd}, {a}, {b}", self.rng.pick(&["fsgnj", "fsgnjn", "fsgnjx", "fmin", "fmax"])),
            4 if double => op!(self, "fcvt.d.s {fd}, {}", self.float_register(false)),
            4 => op!(self, "fcvt.s.d {fd}, {}, {rm}", self.float_register(true)),
            5 => op!(self, "{}.{p} {}, {a}, {b}", self.rng.pick(&["feq", "flt", "fle"]), self.result()),
            6 => op!(self, "fcvt.{integer}.{p} {}, {a}, {rm}", self.result()),
            // These are exact, and the assembler takes no rounding mode for them.
            7 if double && integer.starts_with('w') => op!(self, "fcvt.d.{integer} {fd}, {}", self.source()),
            7 => op!(self, "fcvt.{p}.{integer} {fd}, {}, {rm}", self.source()),
            8 => {
                let rd = self.destination();
                op!(self, "fmv.x.{bits} {rd}, {a}");
                if self.rng.percent(60) {
                    self.fold(rd);
                }
            }
            9 => op!(self, "fclass.{p} {}, {a}", self.result()),
            _ => op!(self, "fmv.{bits}.x {fd}, {}", self.source()),
        }
        self.stall(1);
        if self.rng.percent(3) {
            self.fold_flags();
        }
    }

    pub fn float_divide(&mut self) {
        let double = self.rng.percent(50);
        let (p, rm) = (letter(double), self.rng.pick(&ROUNDING));
        let [fd, a, b] = [(); 3].map(|()| self.float_register(double));
        for operand in [&a, &b] {
            if self.rng.percent(50) {
                self.load_constant(operand, double);
            }
        }
        match self.rng.percent(60) {
            true => op!(self, "fdiv.{p} {fd}, {a}, {b}, {rm}"),
            false => op!(self, "fsqrt.{p} {fd}, {a}, {rm}"),
        }
        self.stall(25);
    }

    /// The flags only accumulate, so they say little unless they are cleared now and then.
    pub fn fold_flags(&mut self) {
        let rd = self.destination();
        op!(self, "csrrw {rd}, fflags, zero");
        self.fold(rd);
        self.stall(6);
    }
}
