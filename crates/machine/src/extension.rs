//! What only a user's own mechanisms need: checks of what they declare, and their system calls.

use std::ops::Range;

use core_isa::{Counter, Isa, Mechanism, Program};
use process::{Caller, Event, Outcome, Process, Time};

use crate::Error;
use crate::owners::is_word;
use crate::platform::Platform;
use crate::system::System;

/// In the JSON, counters stand beside these.
const FIELDS: [&str; 5] = ["instructions", "cycles", "percent", "causes", "parts"];

pub(crate) fn check_counters<I: Isa>(mechanism: &str, built: &dyn Mechanism<I>) -> Result<(), Error> {
    let names: Vec<_> = built.counters(0).iter().map(|counter| format!("{}.", counter.name)).collect();
    let is_sound = |(index, name): &(usize, &String)| {
        let mut words = name.split_terminator('.');
        let is_apart = |other: &String| !other.starts_with(*name) && !name.starts_with(other);
        words.clone().all(is_word)
            && words.next().is_some_and(|first| !FIELDS.contains(&first))
            && names[..*index].iter().all(is_apart)
    };
    names.iter().enumerate().find(|named| !is_sound(named)).map_or(Ok(()), |(_, name)| {
        Err(Error::Config(format!(
            "the mechanism `{mechanism}` cannot have a counter `{}`; use words with dots between them, each name once, and none of {}",
            name.trim_end_matches('.').escape_debug(),
            FIELDS.join(", ")
        )))
    })
}

/// Keeps a mechanism's place while that makes a system call.
#[derive(Clone)]
struct Absent;

impl<I: Isa> Mechanism<I> for Absent {
    fn counters(&self, _: u64) -> Vec<Counter> {
        Vec::new()
    }

    fn save(&self) -> Vec<u64> {
        Vec::new()
    }

    fn restore(&mut self, _: &[u64]) -> bool {
        false
    }
}

struct Calling<'a, 'b>(Caller<'a, 'b>);

impl Program for Calling<'_, '_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), i64> {
        self.0.read(address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), i64> {
        self.0.write(address, bytes)
    }

    fn tag(&mut self, addresses: Range<u64>, tag: u16) -> Result<(), i64> {
        self.0.tag(addresses, tag)
    }
}

impl<P: Platform> System<P> {
    /// Lets a program's kernel handle an event, with the first say on a system call for the user's mechanisms.
    pub(crate) fn handle(&mut self, process: &mut Process, event: Event, time: Time) -> Outcome {
        let is_added = |index: &usize| P::Isa::MECHANISMS.iter().all(|kind| kind.name != self.kinds[*index].name);
        let absent = |index| (index, Box::new(Absent) as Box<dyn Mechanism<P::Isa>>);
        let (mut lent, mut answered) = (Vec::from_iter((0..self.kinds.len()).filter(is_added).map(absent)), None);
        lent.iter_mut().for_each(|(index, other)| self.cpu.swap_mechanism(*index, other));
        let outcome = process.handle(event, time, self, &mut |number, arguments, caller| {
            let program = &mut Calling(caller);
            let answer =
                lent.iter_mut().find_map(|(index, it)| Some((*index, it.system_call(number, arguments, program)?)));
            answered = answer.map(|found| found.0);
            answer.map(|found| found.1)
        });
        lent.iter_mut().for_each(|(index, other)| self.cpu.swap_mechanism(*index, other));
        // What it has allowed may have changed.
        answered.into_iter().for_each(|index| _ = self.cpu.mechanism_mut(index));
        outcome
    }
}
