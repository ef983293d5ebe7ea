//! Regions of interest: the parts of a run that have reports of their own.

use std::sync::Arc;

use core_isa::m5op;
use report::Exit;

use crate::Error;
use crate::counts::Counts;
use crate::platform::Platform;
use crate::software::{Answer, Software};
use crate::system::System;

/// Beyond this many, a region is added to the last one of its name, or else to one for all the others.
const MOST_REGIONS: usize = 256;
const OTHERS: &str = "others";

/// What the guest says about its run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Reset,
    Dump {
        resets: bool,
    },
    WorkBegins([u64; 2]),
    WorkEnds([u64; 2]),
    Checkpoint,
    SwitchCpu,
    /// The program of `--run`.
    RunBegins,
    RunEnds,
}

#[derive(Clone)]
pub(crate) struct Region {
    pub name: String,
    /// How often it was entered.
    pub entries: u64,
    pub counts: Counts,
}

/// A function whose calls are a region.
#[derive(Clone)]
pub(crate) struct Function {
    pub name: String,
    pub address: u64,
    /// Where its outermost call returns to, and the stack pointer then.
    pub call: Option<(u64, u64)>,
}

#[derive(Clone, Default)]
pub(crate) struct Regions {
    /// The counts from which the report itself starts, if not from zero, and those at which it ends, if it has.
    pub origin: Option<Counts>,
    pub end: Option<Counts>,
    /// Those at the last reset, and whether a dump has followed that.
    pub reset: Option<(Counts, bool)>,
    pub dumps: u64,
    /// Each with the counts when it was entered.
    pub open: Vec<(String, Counts)>,
    pub closed: Arc<Vec<Region>>,
    pub functions: Vec<Function>,
}

fn work_name([work, thread]: [u64; 2]) -> String {
    if thread == 0 { format!("work {work}") } else { format!("work {work} of thread {thread}") }
}

impl Regions {
    fn enter(&mut self, name: String, now: Counts) {
        self.open.retain(|(known, _)| *known != name);
        if self.open.len() < MOST_REGIONS {
            self.open.push((name, now));
        }
    }

    fn leave(&mut self, name: &str, now: &Counts) {
        if let Some(index) = self.open.iter().position(|(known, _)| known == name) {
            let (name, start) = self.open.remove(index);
            self.record(name, now.clone().minus(&start));
        }
    }

    fn record(&mut self, name: String, counts: Counts) {
        let (is_function, is_full) =
            (self.functions.iter().any(|it| it.name == name), self.closed.len() >= MOST_REGIONS);
        let closed = Arc::make_mut(&mut self.closed);
        let name = if is_full && !is_function && closed.iter().all(|region| region.name != name) {
            OTHERS.into()
        } else {
            name
        };
        match closed.iter_mut().rfind(|region| region.name == name).filter(|_| is_function || is_full) {
            Some(region) => (region.entries, region.counts) = (region.entries + 1, counts.plus(&region.counts)),
            None => closed.push(Region { name, entries: 1, counts }),
        }
    }

    fn dump(&mut self, now: &Counts) {
        let (start, is_dumped) = self.reset.get_or_insert_with(|| (self.origin.clone().unwrap_or_default(), true));
        let counts = now.clone().minus(start);
        (*is_dumped, self.dumps) = (true, self.dumps + 1);
        self.record(format!("dump {}", self.dumps), counts);
    }

    /// Every region so far. Those that are open end `now`, and so does the time since a reset that nothing has dumped.
    pub fn all(&self, now: &Counts) -> Arc<Vec<Region>> {
        let mut ended = self.clone();
        self.open.iter().for_each(|(name, _)| ended.leave(name, now));
        if let Some((_, false)) = self.reset {
            ended.dump(now);
        }
        ended.closed
    }

    /// Leaves all that has been counted out of the report, since what follows is not counted in the same way.
    pub fn restart(&mut self, now: &Counts) {
        let starts = self.open.iter_mut().map(|(_, start)| start).chain(self.reset.as_mut().map(|(start, _)| start));
        starts.for_each(|start| start.clone_from(now));
        (self.origin, self.end, self.closed) = (Some(now.clone()), None, Arc::default());
    }

    /// The addresses at which a function's region begins or ends.
    pub fn stops(&self) -> impl Iterator<Item = u64> {
        self.functions.iter().map(|function| function.call.map_or(function.address, |(link, _)| link))
    }
}

impl<P: Platform> System<P> {
    pub fn add_region(&mut self, symbol: &str) -> Result<(), Error> {
        let Some(found) = self.symbols.get(symbol).or(self.program_symbols.get(symbol)) else {
            let cure = match &self.software {
                Software::Kernel(kernel) if kernel.run.is_some() => {
                    "link a program with -static or -no-pie, and give a kernel --symbols"
                }
                _ if self.symbols.is_empty() => "it has none at all, so do not strip it, or pass --symbols",
                _ => "check its spelling with nm, and that it is not inlined",
            };
            return Err(Error::Region(format!("the guest has no symbol `{}`; {cure}", symbol.escape_debug())));
        };
        if self.regions.functions.iter().all(|function| function.name != symbol) {
            self.regions.functions.push(Function { name: symbol.into(), address: found.virtual_address, call: None });
        }
        Ok(())
    }

    /// Begins and ends the regions of functions, before the instruction at the pc. True if that has changed anything.
    pub(crate) fn pass_functions(&mut self) -> bool {
        let (pc, [link, sp]) = (self.cpu.pc, [P::LINK, P::STACK].map(|number| P::integer(&self.cpu, number)));
        let is_due =
            |function: &Function| function.call.map_or(function.address == pc && link != pc, |call| call == (pc, sp));
        let Some(index) = self.regions.functions.iter().position(is_due) else { return false };
        let Function { name, call, .. } = self.regions.functions[index].clone();
        if call.is_none() && self.arrive_at_region() {
            return true;
        }
        let now = self.take_counts();
        self.regions.functions[index].call = call.is_none().then_some((link, sp));
        if call.is_none() {
            self.regions.enter(name, now)
        } else {
            self.regions.leave(&name, &now)
        }
        true
    }

    /// Does the part of an m5op that comes before it retires.
    pub(crate) fn answer_m5op(&mut self, number: u8) -> Result<Answer, Exit> {
        let arguments = [0, 1].map(|index| P::integer(&self.cpu, P::ARGUMENT + index));
        Ok(Answer::Mark(match number {
            m5op::EXIT => return Err(Exit::exited(0)),
            m5op::FAIL => return Err(Exit::exited(arguments[1].min(255) as i32)),
            m5op::INIT => return self.answer_init(),
            m5op::RESET_STATS => Mark::Reset,
            m5op::DUMP_STATS | m5op::DUMP_RESET_STATS => Mark::Dump { resets: number == m5op::DUMP_RESET_STATS },
            m5op::WORK_BEGIN => Mark::WorkBegins(arguments),
            m5op::WORK_END => Mark::WorkEnds(arguments),
            m5op::CHECKPOINT => Mark::Checkpoint,
            _ => Mark::SwitchCpu,
        }))
    }

    /// Acts on a mark whose instruction has retired.
    pub(crate) fn mark(&mut self, mark: Mark) {
        let begins = match mark {
            Mark::Reset | Mark::Dump { resets: true } | Mark::WorkBegins(_) | Mark::SwitchCpu => true,
            Mark::RunBegins => self.regions.functions.is_empty(),
            _ => false,
        };
        if begins && self.arrive_at_region() {
            return;
        }
        self.wants_checkpoint |= matches!(mark, Mark::Checkpoint | Mark::RunBegins);
        let now = self.take_counts();
        match mark {
            Mark::Reset => self.regions.reset = Some((now, false)),
            Mark::Dump { resets } => {
                self.regions.dump(&now);
                self.regions.reset = if resets { Some((now, false)) } else { self.regions.reset.take() };
            }
            Mark::WorkBegins(work) => self.regions.enter(work_name(work), now),
            Mark::WorkEnds(work) => self.regions.leave(&work_name(work), &now),
            Mark::RunBegins => self.regions.restart(&now),
            Mark::RunEnds => self.regions.end = Some(now),
            Mark::Checkpoint | Mark::SwitchCpu => {}
        }
    }
}
