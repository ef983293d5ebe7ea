//! The C that goes before a rewritten unit.

use std::fmt::Write;

use super::Policy;
use super::shape::{Form, Run};
use crate::cipher::{Cipher, Key};

const TEXT: &str = include_str!("runtime.h");
const REPEATED: [&str; 2] = [
    "/* This part is repeated for each FORM, so that even unoptimised code has no tests of that. */",
    "/* The repeated part ends. */",
];
const ONLY_FOR_PROGRAMS: &str = "/* A kernel has its own form of the rest. */";

/// What is done to each protected value of an object. `runtime.h` has a function of each name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Move,
    Seal,
    Open,
}

/// What follows the name of a function on one value.
pub fn suffix(form: Form, is_volatile: bool) -> String {
    format!("{}{}", form as u8, if is_volatile { "_volatile" } else { "" })
}

#[derive(Default)]
pub struct Runtime {
    walks: Vec<(Step, Vec<Run>)>,
    /// Whether the unit defines a protected object that is `const`.
    pub has_constants: bool,
    /// Whether it has a field of 64 bits.
    pub has_halves: bool,
}

impl Runtime {
    /// The name of a function of an object, and of the old and the new base of its tweaks.
    pub fn walk(&mut self, step: Step, runs: &[Run]) -> String {
        let number = self.walks.iter().position(|it| it.0 == step && it.1 == runs).unwrap_or_else(|| {
            self.walks.push((step, runs.into()));
            self.walks.len() - 1
        });
        format!("__regvault_walk{number}")
    }

    pub fn text(&self, policy: &Policy) -> String {
        let text = if policy.is_kernel { TEXT.split(ONLY_FOR_PROGRAMS).next().unwrap_or(TEXT) } else { TEXT };
        let (start, (part, end)) = text
            .split_once(REPEATED[0])
            .and_then(|it| Some((it.0, it.1.split_once(REPEATED[1])?)))
            .expect("it has both");
        let qualifier = |is_volatile| if is_volatile { "volatile" } else { "" };
        let copies = [Form::Code, Form::Pointer, Form::Bits32, Form::Bits64].into_iter().flat_map(|form| {
            [false, true].map(|is_volatile| {
                part.replace("(FORM", &format!("({}", form as u8))
                    .replace("FORM", &suffix(form, is_volatile))
                    .replace("KEY", if form == Form::Code { "code" } else { "data" })
                    // The compiler would fold an ordinary load from a constant object to its initialiser.
                    .replace("SOURCE", qualifier(is_volatile || self.has_constants))
                    .replace("TARGET", qualifier(is_volatile))
            })
        });
        let text = [start, &copies.collect::<String>(), end]
            .concat()
            .replace("INLINE", "static __inline__ __attribute__((always_inline, nodebug))")
            .replace("HAS_CONSTANTS", if self.has_constants { "1" } else { "0" })
            .replace("HAS_HALVES", if self.has_halves { "1" } else { "0" });
        let mut parts = text.split("CRYPT(");
        let mut all = String::from("# 1 \"<regvault>\" 3\n") + parts.next().unwrap_or_default();
        for (words, rest) in parts.filter_map(|part| part.split_once(')')) {
            let [direction, key, start, end] = words.split(' ').collect::<Vec<_>>()[..] else {
                unreachable!("it has four")
            };
            let [start, end] = [start, end].map(|byte| byte.parse().expect("it is a digit"));
            let key = if key == "code" { Key::Code } else { Key::Data };
            all.extend([&Cipher { decrypts: direction == "decrypt", key, start, end }.in_c(policy.isa), rest]);
        }
        all += &Cipher::names_for_c(policy.isa);
        for (number, (step, runs)) in self.walks.iter().enumerate() {
            let step = format!("{step:?}").to_lowercase();
            _ = write!(
                all,
                "static __inline__ void __regvault_walk{number}(const volatile void *object, __regvault_long from, \
                 __regvault_long to) {{ __regvault_long at;"
            );
            for &Run { offset, count, stride, form } in runs {
                let call = format!("__regvault_{step}{}((char *)object + at, from + at, to + at);", form as u8);
                _ = match count {
                    1 => write!(all, " at = {offset}; {call}"),
                    _ => write!(all, " for (at = {offset}; at < {}; at += {stride}) {call}", offset + count * stride),
                };
            }
            all += " }\n";
        }
        all
    }
}
