//! The units that finish after their instruction has retired: the multiplier and divider, the FPU, a coprocessor,
//! and results of a fixed latency.

use serde::{Deserialize, Serialize};

use super::op::Op;
use super::query::Query;
use super::run::{Port, Run};
use super::uop::{Uop, Written};
use crate::Shape;
use crate::ledger::Charge;
use crate::{Cause, Class, Owner, Precision, Resources};

/// A result that has not been written yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Pending {
    writes: Written,
    owner: Owner,
    /// Until it is ready.
    cycles: u8,
}

impl Pending {
    fn new(uop: &Uop, cycles: u64) -> Self {
        Pending { writes: uop.writes, owner: uop.owner, cycles: cycles.try_into().unwrap_or(u8::MAX) }
    }

    fn blocks(&self, hazards: Resources, cause: Cause) -> Option<Charge> {
        self.writes.overlaps(hazards).then_some(cause.of(self.owner))
    }

    fn wait(&mut self, cycles: u16) {
        self.cycles -= cycles as u8;
    }

    fn older(self) -> Self {
        Pending { cycles: self.cycles.saturating_sub(1), ..self }
    }
}

/// All but the multiplier and divider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Units {
    pub fpu: Fpu,
    pub coprocessor: Coprocessor,
    pub late: LateResults,
}

impl Units {
    pub fn is_idle(&self) -> bool {
        self.quiet_cycles() == u16::MAX
    }

    /// Cycles for which nothing happens but a division.
    pub fn quiet_cycles(&self) -> u16 {
        let busy = self.fpu.is_writing() || self.fpu.collides || !self.coprocessor.is_idle() || !self.late.is_idle();
        if busy { 0 } else { self.fpu.dividing.map_or(u16::MAX, |pending| pending.cycles.into()) }
    }

    pub fn hazard(&self, hazards: Resources, port_free: bool) -> Option<Charge> {
        self.fpu
            .hazard(hazards)
            .or_else(|| self.coprocessor.hazard(hazards, port_free))
            .or_else(|| self.late.hazard(hazards))
    }
}

/// `MulDiv`: one operation at a time. Its result waits until the integer write port is free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct MulDiv {
    /// The cycle in which it has the result, or in which it must ask for `more`; `u64::MAX` if it is idle.
    due: u64,
    more: bool,
    /// The integer register that it writes, as a bit.
    register: u32,
    owner: Owner,
}

impl MulDiv {
    pub const IDLE: MulDiv = MulDiv { due: u64::MAX, more: false, register: 0, owner: Owner::NONE };
    /// The memo learns a latency a piece at a time, so that long ones share their records.
    const FIRST_PIECE: u8 = 8;
    const LATER_PIECES: u8 = 16;
    const WHOLE: u8 = 128;

    #[inline(always)]
    pub fn due(&self) -> u64 {
        self.due
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.due == u64::MAX
    }

    /// Whether it is about to ask for another piece.
    #[inline(always)]
    pub fn has_news(&self, now: u64) -> bool {
        self.more && now >= self.due
    }

    #[inline(always)]
    pub fn writes(&self, hazards: u32) -> bool {
        hazards & self.register != 0
    }

    #[inline(always)]
    pub fn charge(&self) -> Charge {
        Cause::MulDiv.of(self.owner)
    }

    /// Whether it still has its operation at the end of this cycle.
    #[inline(always)]
    pub fn is_busy(&self, now: u64, port_free: bool) -> bool {
        !self.is_idle() && (now < self.due || !port_free)
    }

    /// Takes the operation that leaves the memory stage.
    #[inline(always)]
    pub fn start<P: Port>(&mut self, run: &mut Run<P>, op: &Op, owner: Owner) {
        let (most, (kind, bytes)) = (if P::RECORDS { Self::FIRST_PIECE } else { Self::WHOLE }, op.mul_div());
        let cycles = run.ask(Query::MulDivCycles { op: run.op(), kind, bytes, most });
        *self = MulDiv { due: run.now() + cycles, more: cycles > most.into(), register: op.status.register(), owner };
    }

    /// Call before a cycle that is not before [`MulDiv::due`].
    #[inline(always)]
    pub fn catch_up(&mut self, run: &mut Run<impl Port>) {
        while self.has_news(run.now()) {
            let cycles = run.ask(Query::MoreMulDivCycles { most: Self::LATER_PIECES });
            (self.due, self.more) = (self.due + cycles - 1, cycles > Self::LATER_PIECES.into());
        }
    }

    /// Counts from zero `now`, which [`MulDiv::catch_up`] has reached.
    pub fn rebase(&mut self, now: u64) {
        if !self.is_idle() {
            self.due = self.due.saturating_sub(now);
        }
    }
}

/// The FPU's pipelines, which share one write port, and its divider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fpu {
    /// `wen`: the result that is written in this cycle, the next and the one after.
    port: [Option<Pending>; 3],
    /// The instruction in the memory stage would collide there (`write_port_busy`).
    collides: bool,
    dividing: Option<Pending>,
}

/// Cycles in a pipeline, from execute on.
fn pipeline_depth(uop: &Uop) -> Option<usize> {
    match uop.class {
        Class::FloatMove => Some(2),
        Class::Fma(Precision::Single) => Some(3),
        Class::Fma(Precision::Double) => Some(4),
        _ => None,
    }
}

impl Fpu {
    fn is_writing(&self) -> bool {
        self.port.iter().any(Option::is_some)
    }

    /// The owner of a division that is in flight.
    fn divider(&self) -> Option<Owner> {
        self.dividing.filter(|pending| pending.cycles > 0).map(|pending| pending.owner)
    }

    /// Lets fewer cycles pass than [`Units::quiet_cycles`].
    pub fn wait(&mut self, cycles: u16) {
        self.dividing.iter_mut().for_each(|pending| pending.wait(cycles));
    }

    /// Whether something may still raise flags.
    pub fn is_busy(&self) -> bool {
        self.is_writing() || self.divider().is_some()
    }

    /// Who makes the floating-point instruction in the memory stage replay (`nack_mem`).
    pub fn refuses(&self, uop: &Uop) -> Option<Owner> {
        let divides = matches!(uop.class, Class::FloatDiv(_) | Class::FloatSqrt(_));
        self.divider().or((self.collides || divides && self.is_writing()).then_some(uop.owner))
    }

    pub fn hazard(&self, hazards: Resources) -> Option<Charge> {
        self.port.iter().chain([&self.dividing]).flatten().find_map(|pending| pending.blocks(hazards, Cause::Fpu))
    }

    pub fn advance(
        &mut self,
        run: &mut Run<impl Port>,
        execute: Option<&Uop>,
        memory: Option<&Uop>,
        surviving: Option<&Uop>,
    ) {
        self.collides = execute.and_then(pipeline_depth).is_some_and(|depth| {
            memory.and_then(pipeline_depth) == Some(depth + 1) || self.port.get(depth).is_some_and(Option::is_some)
        });
        self.port = [self.port[1], self.port[2], None];
        self.dividing = self.dividing.filter(|pending| pending.cycles > 0).map(Pending::older);
        let Some(uop) = surviving else { return };
        let op = run.op();
        let query = match (uop.class, pipeline_depth(uop)) {
            (Class::FloatDiv(precision), _) => Query::FloatDivCycles { op, precision },
            (Class::FloatSqrt(precision), _) => Query::FloatSqrtCycles { op, precision },
            // Only the longest pipeline outlasts the interlocks of the stages, and needs the scoreboard.
            (_, Some(4)) => return self.port[2] = Some(Pending::new(uop, 0)),
            (_, Some(depth)) => return self.port[depth - 2] = Some(Pending::default()),
            _ => return,
        };
        self.dividing = Some(Pending::new(uop, run.ask(query)).older());
    }
}

/// A RoCC coprocessor that does one operation at a time, between two queues of two entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Coprocessor {
    commands: [Option<Pending>; 2],
    working: Option<Pending>,
    responses: [Option<Pending>; 2],
    /// The command of the instruction in write-back.
    leaving: Option<Pending>,
    /// A command was refused, and the queue has had no room since (`rocc_blocked`).
    blocked: bool,
}

fn enqueue(queue: &mut [Option<Pending>; 2], pending: Option<Pending>) {
    let free = usize::from(queue[0].is_some());
    queue[free] = queue[free].or(pending);
}

impl Coprocessor {
    fn is_idle(&self) -> bool {
        !self.blocked && !self.is_busy() && !self.has_response()
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked
    }

    /// Whether a fence must wait.
    pub fn is_busy(&self) -> bool {
        self.leaving.or(self.commands[0]).or(self.working).is_some()
    }

    pub fn has_response(&self) -> bool {
        self.responses[0].is_some()
    }

    pub fn hazard(&self, hazards: Resources, port_free: bool) -> Option<Charge> {
        if !self.is_busy() && !self.has_response() {
            return None;
        }
        let responses = &self.responses[usize::from(port_free)..];
        let mut all = responses.iter().chain([&self.working]).chain(&self.commands).flatten();
        all.find_map(|pending| pending.blocks(hazards, Cause::Coprocessor))
    }

    pub fn advance(&mut self, port_free: bool) {
        if self.is_idle() {
            return;
        }
        self.blocked &= self.commands[1].is_some();
        if self.working.is_none() {
            (self.working, self.commands) = (self.commands[0], [self.commands[1], None]);
        }
        let has_room = self.responses[1].is_none();
        let answer = self.working.take_if(|pending| pending.cycles == 0 && has_room);
        self.working = self.working.map(Pending::older);
        if port_free {
            self.responses = [self.responses[1], None];
        }
        enqueue(&mut self.responses, answer);
        enqueue(&mut self.commands, self.leaving.take());
    }

    /// Takes the command of the instruction that enters write-back, unless the queue is full.
    pub fn accept(&mut self, run: &mut Run<impl Port>, uop: &Uop) -> bool {
        self.blocked = self.commands[1].is_some();
        if !self.blocked {
            self.leaving = Some(Pending::new(uop, run.ask(Query::Outcome { op: run.op() })));
        }
        !self.blocked
    }
}

/// Results whose [`Shape::latency`] outlasts the stages, the youngest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct LateResults([Pending; (Shape::MAX_LATENCY - Self::STAGES) as usize]);

impl LateResults {
    /// The distance that the interlocks of execute, memory and write-back cover.
    const STAGES: u8 = 4;

    fn is_idle(&self) -> bool {
        self.0.iter().all(|pending| pending.cycles == 0)
    }

    pub fn hazard(&self, hazards: Resources) -> Option<Charge> {
        self.0.iter().find_map(|pending| pending.blocks(hazards, Cause::Operand))
    }

    pub fn advance(&mut self, retiring: Option<&Uop>) {
        let older = |pending: Pending| if pending.cycles > 1 { pending.older() } else { Pending::default() };
        let late = retiring.filter(|uop| uop.distance > Self::STAGES);
        let youngest = late.map_or(Pending::default(), |uop| Pending::new(uop, (uop.distance - Self::STAGES).into()));
        self.0 = [youngest, older(self.0[0]), older(self.0[1]), older(self.0[2])];
    }
}
