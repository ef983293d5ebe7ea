//! The units that finish after their instruction has retired: the multiplier and divider, the FPU, a coprocessor,
//! and results of a fixed latency.

use super::query::Query;
use super::run::Run;
use super::uop::{Uop, Written};
use crate::Shape;
use crate::ledger::Charge;
use crate::{Cause, Class, Owner, Precision, Resources};

/// A result that has not been written yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

    fn older(self) -> Self {
        Pending { cycles: self.cycles.saturating_sub(1), ..self }
    }
}

/// `MulDiv`: one operation at a time. Its result waits until the integer write port is free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct MulDiv {
    /// It took a request in the last cycle, which the memory stage may still kill.
    starting: bool,
    working: Option<Pending>,
    /// It has more cycles to go than `working` says.
    more: bool,
}

impl MulDiv {
    /// The rule learns a latency a piece at a time, so that long ones share their records.
    const FIRST_PIECE: u8 = 8;
    const LATER_PIECES: u8 = 16;

    pub fn is_ready(&self) -> bool {
        !self.starting && self.working.is_none()
    }

    /// The owner of an operation that keeps the next one in decode.
    pub fn occupant(&self, port_free: bool) -> Option<Owner> {
        self.unfinished(port_free).map(|pending| pending.owner).or(self.starting.then_some(Owner::NONE))
    }

    pub fn hazard(&self, hazards: Resources, port_free: bool) -> Option<Charge> {
        self.unfinished(port_free)?.blocks(hazards, Cause::MulDiv)
    }

    fn unfinished(&self, port_free: bool) -> Option<Pending> {
        self.working.filter(|pending| pending.cycles > 0 || !port_free)
    }

    /// `surviving` is the instruction that leaves the memory stage.
    pub fn advance(&mut self, run: &mut Run, requested: bool, surviving: Option<&Uop>, port_free: bool) {
        let starts = requested && self.is_ready();
        self.working = self.unfinished(port_free).map(Pending::older);
        if let (true, Some(uop @ &Uop { class: Class::MulDiv(kind, bytes), .. })) = (self.starting, surviving) {
            let cycles = run.ask(Query::MulDivCycles { op: run.op, kind, bytes, most: Self::FIRST_PIECE });
            self.working = Some(Pending::new(uop, cycles).older());
            self.more = cycles > Self::FIRST_PIECE.into();
        } else if let Some(pending) = self.working.as_mut().filter(|_| self.more) {
            if pending.cycles == 1 {
                run.turning_point = true;
            }
            if pending.cycles == 0 {
                let cycles = run.ask(Query::MoreMulDivCycles { most: Self::LATER_PIECES }) as u8;
                (pending.cycles, self.more) = (cycles - 1, cycles > Self::LATER_PIECES);
            }
        }
        self.starting = starts;
    }
}

/// The FPU's pipelines, which share one write port, and its divider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

    pub fn advance(&mut self, run: &mut Run, execute: Option<&Uop>, memory: Option<&Uop>, surviving: Option<&Uop>) {
        self.collides = execute.and_then(pipeline_depth).is_some_and(|depth| {
            memory.and_then(pipeline_depth) == Some(depth + 1) || self.port.get(depth).is_some_and(Option::is_some)
        });
        self.port = [self.port[1], self.port[2], None];
        self.dividing = self.dividing.filter(|pending| pending.cycles > 0).map(Pending::older);
        let Some(uop) = surviving else { return };
        let op = run.op;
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
        if *self == Coprocessor::default() {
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
    pub fn accept(&mut self, run: &mut Run, uop: &Uop) -> bool {
        self.blocked = self.commands[1].is_some();
        if !self.blocked {
            self.leaving = Some(Pending::new(uop, run.ask(Query::Outcome { op: run.op })));
        }
        !self.blocked
    }
}

/// Results whose [`Shape::latency`] outlasts the stages, the youngest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LateResults([Pending; (Shape::MAX_LATENCY - Self::STAGES) as usize]);

impl LateResults {
    /// The distance that the interlocks of execute, memory and write-back cover.
    const STAGES: u8 = 4;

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
