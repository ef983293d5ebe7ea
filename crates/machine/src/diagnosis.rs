//! Tells the user why a guest is stuck, and what to do about it.

use report::{Exit, Reason};

use crate::platform::{Platform, Trap};
use crate::software::Software;
use crate::system::System;

/// A trap, where it was taken, and what commonly lies behind it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Taken<T> {
    pub trap: T,
    pub pc: u64,
    pub hint: Option<&'static str>,
}

fn stuck(sentences: impl IntoIterator<Item = Option<String>>) -> Exit {
    Exit::new(Reason::Stuck).with_message(sentences.into_iter().flatten().collect::<Vec<_>>().join(". "))
}

impl<P: Platform> System<P> {
    pub(crate) fn place(&self, pc: u64) -> String {
        self.symbols.nearest(pc).map_or_else(|| format!("{pc:#x}"), |symbol| format!("{pc:#x} <{symbol}>"))
    }

    fn describe_trap(&self, taken: Taken<Trap<P>>) -> String {
        let hint = taken.hint.map_or_else(String::new, |hint| format!("; {hint}"));
        format!("{} at {}{hint}", taken.trap, self.place(taken.pc))
    }

    fn first_trap(&self) -> Option<String> {
        self.watchdog
            .unreturned(&self.cpu)
            .map(|taken| format!("The first trap that did not return: {}", self.describe_trap(taken)))
    }

    pub(crate) fn stuck_in_traps(&self) -> Exit {
        let first = self.watchdog.unreturned(&self.cpu);
        let last = self.watchdog.streak.map(|(taken, ..)| taken).filter(|&taken| Some(taken) != first);
        let vector = P::vector_register(&self.cpu);
        stuck([
            Some(format!("it traps for ever, because the trap handler at {} traps at once", self.place(self.cpu.pc))),
            self.first_trap(),
            last.map(|taken| format!("Then: {}", self.describe_trap(taken))),
            Some(format!("Mend that, or point {vector} at a working handler")),
        ])
    }

    pub(crate) fn stuck_in_loop(&self, length: u64, trap: Option<Taken<Trap<P>>>) -> Exit {
        let what = if length == 1 {
            "it jumps to itself".into()
        } else {
            format!("it repeats the same {length} instructions")
        };
        let first = self.watchdog.unreturned(&self.cpu);
        stuck([
            Some(format!("{what} at {}, in a loop that no interrupt can end", self.place(self.cpu.pc))),
            self.first_trap(),
            trap.filter(|_| trap != first)
                .map(|taken| format!("The loop takes this trap: {}", self.describe_trap(taken))),
            (trap.is_none() && matches!(self.software, Software::Bare)).then(|| P::HOW_TO_EXIT.into()),
        ])
    }

    pub(crate) fn stuck_in_livelock(&self) -> Exit {
        stuck([
            Some("this core would try one access for ever, as fetching it again evicts what it needs".into()),
            Some("The counts include some instructions beyond it, and mean nothing".into()),
            Some("Raise dcache.ways or itlb.entries".into()),
        ])
    }

    pub(crate) fn stuck_asleep(&self) -> Exit {
        let wfi = self.place(self.cpu.pc.wrapping_sub(4));
        stuck([
            Some(format!("it waits for an interrupt (wfi at {wfi}), but none that is enabled can come")),
            self.first_trap(),
            Some(P::HOW_TO_EXIT.into()),
        ])
    }
}
