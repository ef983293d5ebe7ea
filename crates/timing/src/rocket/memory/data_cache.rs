//! The data cache's pipeline (`DCache.scala`): a request enters in execute, is looked up in the memory stage, and
//! completes or is refused ("nacked") in write-back. A refused instruction is replayed until it hits.

use serde::{Deserialize, Serialize};

use super::bus::{Beat, Bus, Release, Response};
use super::signals::{Ask, Command, Inputs, Outputs, Question};
use super::store_buffer::{StoreBuffer, Traffic};
use super::walker::{Side, TlbState, Walker};
use crate::cache::Holding;
use crate::ledger::Charge;
use crate::rocket::query::{Lookup, RAW_HAZARD};
use crate::rocket::uop::Written;
use crate::{Cause, MemoryOp, Resources};

/// `lrscCycles` and `lrscBackoff`: a reservation holds while its counter is above the second.
const RESERVATION_CYCLES: u8 = 80;
const RESERVATION_BACKOFF: u8 = 3;
/// `blockProbeAfterGrantCycles`.
const PROBE_TRUCE: u8 = 8;
/// Cycles from a device request to its response; a load from the external bus takes one more.
const CORE_DEVICE_CYCLES: u8 = 4;
const EXTERNAL_DEVICE_CYCLES: u8 = 5;

/// A request in stage 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    /// The step of the walk; `None` for the core.
    step: Option<u8>,
    kind: MemoryOp,
    lookup: Lookup,
    /// Why stage 1 refused it.
    refused: Option<Cause>,
}

/// What stage 2 does with its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Action {
    Hit,
    /// A hit that writes the tags, which holds up the two requests behind it.
    HitAndMarkDirty,
    Fault,
    Device(DeviceAccess),
    Nack(Cause),
    Miss {
        dirty_victim: bool,
        acquire: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct DeviceAccess {
    cycles: u8,
    /// What it loads, if it does.
    writes: Option<Written>,
    charge: Charge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stage2 {
    from_core: bool,
    kind: MemoryOp,
    action: Action,
}

/// `release_state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Releasing {
    /// Sending a dirty line. Reading the array fills a two-stage pipe; `primed` is how far that has got.
    Line {
        probed: bool,
        primed: u8,
        sent: u8,
    },
    Tags {
        probed: bool,
    },
}

/// What the cache tells the rest of the tile in one cycle.
pub(super) struct Cycle {
    /// Why it cannot take a request (`!io.cpu.req.ready`).
    pub busy: Option<Cause>,
    pub s1: Option<Request>,
    pub takes_probe: bool,
    /// Whether the core, and whether anyone, asks to enter stage 1.
    pub core_requests: bool,
    requested: bool,
    drains: bool,
    traffic: Traffic,
    granted: bool,
    device_done: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DataCache {
    /// The request of the instruction in execute.
    s0: Command,
    s1_valid: bool,
    s1_from_core: bool,
    s2: Option<Stage2>,
    /// The last request that stage 1 let pass was a write. One that it refuses goes on with that one's command.
    s2_writes: bool,
    nacked_before: bool,
    /// The core's last request was a read; its command stays on the port.
    port_reads: bool,
    stores: StoreBuffer,
    pub tlb: TlbState,
    /// `cached_grant_wait`, and why.
    awaiting_grant: Option<Cause>,
    releasing: Option<Releasing>,
    awaiting_release_ack: bool,
    device: Option<DeviceAccess>,
    /// A device's data is on the write port.
    device_result: Option<DeviceAccess>,
    s1_probe: bool,
    s2_probe: Option<Holding>,
    probe_truce: u8,
    /// `lrscCount`.
    reservation: u8,
    blocked: Option<Cause>,
}

impl DataCache {
    /// What the core needs to know about the next cycle.
    pub fn outputs(&self, bus: &Bus) -> Outputs {
        let stores = self.stores.pending(self.s2.is_some_and(|s2| s2.kind.writes()));
        let mut outputs = Outputs::from_bits_retain(stores.into());
        let ordered = !self.s1_valid && self.s2.is_none() && self.awaiting_grant.is_none() && self.device.is_none();
        let loads = |access: Option<DeviceAccess>| access.and_then(|access| access.writes);
        outputs.set(Outputs::ACCEPTED, self.s1_from_core);
        outputs.set(Outputs::UNORDERED, !ordered);
        outputs.set(Outputs::DEVICE_LOAD, loads(self.device_in_flight()).is_some());
        outputs.set(Outputs::STARTS_DEVICE_LOAD, loads(self.starting_device()).is_some());
        outputs.set(Outputs::REPLAY_NEXT, loads(self.device_due(bus)).is_some() && !self.s1_valid);
        outputs.set(Outputs::USES_WRITE_PORT, loads(self.device_result).is_some_and(|writes| !writes.has_float()));
        outputs
    }

    /// Why an access may not leave decode (`dcache_blocked`).
    pub fn blocks(&self, bus: &Bus) -> Option<Cause> {
        self.blocked.filter(|_| !self.is_granted(bus))
    }

    /// Whether the last beat of any response is here (`perf.grant`).
    fn is_granted(&self, bus: &Bus) -> bool {
        self.device_due(bus).is_some()
            || matches!(bus.response, Some(Response::Data(Beat::Last) | Response::ReleaseAck))
    }

    /// Why the core's instruction in write-back is refused.
    pub fn core_nack(&self) -> Option<Cause> {
        self.nack().filter(|_| self.s2.is_some_and(|s2| s2.from_core))
    }

    pub fn nack(&self) -> Option<Cause> {
        match self.s2?.action {
            Action::Nack(cause) => Some(cause),
            Action::Miss { .. } => Some(Cause::Dcache),
            _ => None,
        }
    }

    pub fn uses_bus(&self) -> bool {
        self.s2.is_some_and(|s2| matches!(s2.action, Action::Device(_) | Action::Miss { acquire: true, .. }))
    }

    pub fn acquires(&self) -> bool {
        self.s2.is_some_and(|s2| matches!(s2.action, Action::Miss { acquire: true, .. }))
    }

    fn starting_device(&self) -> Option<DeviceAccess> {
        if let Action::Device(access) = self.s2?.action { Some(access) } else { None }
    }

    fn device_due(&self, bus: &Bus) -> Option<DeviceAccess> {
        self.device.filter(|access| access.cycles == 0 && bus.response.is_none())
    }

    fn device_in_flight(&self) -> Option<DeviceAccess> {
        // Only the integer scoreboard is bypassed.
        let arriving = self.device_result.filter(|access| access.writes.is_some_and(Written::has_float));
        self.starting_device().or(self.device).or(arriving)
    }

    pub fn device_hazard(&self, hazards: Resources) -> Option<Charge> {
        let access = self.device_in_flight()?;
        access.writes?.overlaps(hazards).then_some(access.charge)
    }

    pub fn holds_reservation(&self) -> bool {
        self.next_reservation() > RESERVATION_BACKOFF
    }

    fn next_reservation(&self) -> u8 {
        let s2 = self.s2.filter(|s2| !matches!(s2.action, Action::Fault | Action::Nack(_)));
        match s2 {
            _ if self.s1_probe => 0,
            Some(_) if self.reservation > RESERVATION_BACKOFF => RESERVATION_BACKOFF,
            _ if self.reservation > 0 => self.reservation - 1,
            Some(Stage2 { kind: MemoryOp::LoadReserved, action: Action::Hit, .. }) => RESERVATION_CYCLES - 1,
            _ => 0,
        }
    }

    /// Begins the cycle.
    pub fn begin(&mut self, ask: Ask, inputs: Inputs, walker: &Walker, bus: &Bus) -> Cycle {
        let action = self.s2.map(|s2| s2.action);
        let s2_writes = self.s2.is_some_and(|s2| s2.kind.writes());
        let walk_cause = if walker.side() == Some(Side::Instruction) { Cause::Itlb } else { Cause::Dtlb };
        let mut s1_nack = match action {
            Some(Action::HitAndMarkDirty) => Some(Cause::Replay),
            _ if self.s2_probe.is_some_and(|holding| holding != Holding::Nothing) => Some(Cause::Icache),
            _ => self.nack().map(|cause| if self.s2.is_some_and(|s2| s2.from_core) { cause } else { walk_cause }),
        };
        // Even a killed load keeps the next request out if it overlaps a pending store.
        let stores = self.stores.pending(s2_writes);
        if let Some(step) = walker.killing.filter(|_| stores != 0)
            && u64::from(ask(Question::LoadPte { step, stores })) & RAW_HAZARD != 0
        {
            s1_nack = s1_nack.or(Some(walk_cause));
        }
        s1_nack = s1_nack.or(inputs.contains(Inputs::KILLS_OVERLAP).then_some(Cause::Replay));
        let s1 = self.look_up(ask, inputs, walker, s2_writes).map(|request| {
            s1_nack = s1_nack.or(request.refused);
            Request { refused: s1_nack, ..request }
        });

        let s0 = if walker.is_requesting() { Command::Read } else { self.s0 };
        let s0_reads = s0.is_request().then_some(s0 == Command::Read);
        let s2_hits = s2_writes && matches!(action, Some(Action::Hit | Action::HitAndMarkDirty));
        let fails =
            self.s2.is_some_and(|s2| s2.kind == MemoryOp::StoreConditional) && self.reservation <= RESERVATION_BACKOFF;
        let release_in_flight = self.s1_probe || self.s2_probe.is_some() || self.releasing.is_some();
        let traffic = Traffic {
            s0_reads: s0.is_request() && s0 != Command::Write,
            s1_writes: s1.is_some_and(|request| request.kind.writes()),
            s2_writes: self.s2.is_some() && self.s2_writes,
            s2_hits,
            s2_stores: s2_hits && !fails,
            interrupted: release_in_flight || self.nacked_before,
        };

        let drains = self.stores.drains(traffic);
        let holds_off_probe = self.probe_truce > 0 || self.reservation > RESERVATION_BACKOFF;
        let probe_has_tags =
            bus.offers_probe() && (!holds_off_probe || (1..=RESERVATION_BACKOFF).contains(&self.reservation));
        let takes_probe = bus.offers_probe()
            && !(holds_off_probe || release_in_flight || bus.is_granting() || self.s1_valid || self.s2.is_some());
        let device_due = self.device_due(bus);
        let device_waits = device_due.is_some_and(|access| access.writes.is_some()) && self.s1_valid;
        let tlb_busy =
            self.tlb != TlbState::Ready && self.tlb != TlbState::Missed && walker.responding != Some(Side::Data);

        let busy = match self.releasing {
            _ if tlb_busy && !walker.is_requesting() => Some(Cause::Dtlb),
            Some(Releasing::Line { probed: true, .. } | Releasing::Tags { probed: true }) => Some(Cause::Icache),
            Some(_) => Some(Cause::Dcache),
            None if device_waits => Some(Cause::Device),
            None if probe_has_tags => Some(Cause::Icache),
            None if s0_reads.unwrap_or(self.port_reads) && drains => Some(Cause::Replay),
            None => None,
        };
        Cycle {
            busy: self.awaiting_grant.or(s1_nack).or(busy),
            s1,
            takes_probe,
            core_requests: self.s0.is_request(),
            requested: s0.is_request(),
            drains,
            traffic,
            granted: self.is_granted(bus),
            device_done: device_due.is_some() && !device_waits,
        }
    }

    /// Stage 1.
    fn look_up(&mut self, ask: Ask, inputs: Inputs, walker: &Walker, s2_writes: bool) -> Option<Request> {
        let (kind, lookup, hazard) = match walker.loading() {
            Some((_, true)) => (MemoryOp::Load, Lookup::Fault, false),
            Some((step, false)) => {
                let answer = ask(Question::LoadPte { step, stores: self.stores.pending(s2_writes) }).into();
                (MemoryOp::Load, Lookup::decode(answer), answer & RAW_HAZARD != 0)
            }
            None => inputs.access()?,
        };
        let mut refused = hazard.then_some(Cause::Replay);
        if lookup == Lookup::TlbMiss {
            (self.tlb, refused) = (TlbState::Missed, Some(Cause::Dtlb));
        }
        Some(Request { step: walker.loading().map(|(step, _)| step), kind, lookup, refused })
    }

    /// Ends the cycle, but for stage 2. Gives what goes out on channel C.
    pub fn advance(&mut self, ask: Ask, cycle: &Cycle, walker: &Walker, bus: &Bus, issued: Command) -> Option<Release> {
        let nacked = self.nack().is_some();

        let core_busy = cycle.busy.or(walker.is_requesting().then(|| self.miss_cause(walker)));
        self.blocked = core_busy.filter(|_| {
            !cycle.granted && (self.blocked.is_some() || cycle.core_requests || self.core_nack().is_some())
        });
        let passed = cycle.s1.filter(|request| request.refused.is_none());
        let entering = cycle.s1.filter(|request| request.kind.writes()).map(|request| request.kind.reads());
        self.stores.advance(cycle.traffic, entering, passed.is_none());
        let lingers = self.s2_writes && !self.stores.is_empty() && walker.killing.is_none();
        self.s2_writes = passed.map_or(lingers, |request| request.kind.writes());
        self.reservation = self.next_reservation();
        self.nacked_before = nacked && !self.stores.is_empty();
        let issued_read = (issued != Command::None).then_some(matches!(issued, Command::Read | Command::IdleRead));
        let may_drain = !self.stores.is_empty() || cycle.s1.is_some() || self.s0 == Command::Write;
        self.s0 = if issued.is_request() { issued } else { Command::None };
        self.port_reads = issued_read.unwrap_or(self.port_reads) && may_drain;
        self.s1_valid = cycle.requested && cycle.busy.is_none();
        self.s1_from_core = self.s1_valid && !walker.is_requesting();

        self.probe_truce = self.probe_truce.saturating_sub(1);
        self.device_result = self.device.take_if(|_| cycle.device_done);
        let release = self.advance_release(ask, cycle);
        match bus.response {
            Some(Response::ReleaseAck) => self.awaiting_release_ack = false,
            Some(Response::Data(Beat::Last)) => {
                ask(Question::Grant);
                (self.awaiting_grant, self.probe_truce) = (None, PROBE_TRUCE - 1);
            }
            _ => {}
        }
        match self.s2.take().map(|s2| s2.action) {
            Some(Action::Device(access)) => self.device = Some(access),
            Some(Action::Miss { dirty_victim, acquire }) => {
                let line = Releasing::Line { probed: false, primed: 0, sent: 0 };
                self.releasing = Some(if dirty_victim { line } else { Releasing::Tags { probed: false } });
                self.awaiting_grant = acquire.then(|| self.miss_cause(walker));
            }
            _ => {}
        }
        if let Some(access) = &mut self.device {
            access.cycles = access.cycles.saturating_sub(1);
        }
        release
    }

    fn miss_cause(&self, walker: &Walker) -> Cause {
        match walker.side() {
            Some(Side::Data) => Cause::Dtlb,
            Some(Side::Instruction) if walker.is_requesting() => Cause::Itlb,
            _ => Cause::Dcache,
        }
    }

    fn advance_release(&mut self, ask: Ask, cycle: &Cycle) -> Option<Release> {
        let mut release = None;
        self.releasing = match self.releasing {
            // Pending stores have the array first.
            Some(Releasing::Line { primed: 0, .. }) if cycle.drains => self.releasing,
            Some(Releasing::Line { probed, primed: primed @ 0..2, sent }) => {
                Some(Releasing::Line { probed, primed: primed + 1, sent })
            }
            // One line at a time may await its acknowledgement. A beat that is turned away is read again.
            Some(Releasing::Line { probed, sent: 0, .. }) if self.awaiting_release_ack => {
                Some(Releasing::Line { probed, primed: 1, sent: 0 })
            }
            Some(Releasing::Line { probed, primed, sent }) => {
                let beat = if sent == 7 { Beat::Last } else { Beat::Early };
                release = Some(if probed { Release::ProbeData(beat) } else { Release::Victim(beat) });
                self.awaiting_release_ack |= !probed;
                Some(if beat == Beat::Last {
                    Releasing::Tags { probed }
                } else {
                    Releasing::Line { probed, primed, sent: sent + 1 }
                })
            }
            Some(Releasing::Tags { .. }) | None => None,
        };
        match self.s2_probe.take() {
            Some(Holding::Dirty) => self.releasing = Some(Releasing::Line { probed: true, primed: 0, sent: 0 }),
            Some(holding) => {
                release = Some(Release::ProbeAck);
                self.releasing = (holding != Holding::Nothing).then_some(Releasing::Tags { probed: true });
            }
            None => {}
        }
        if std::mem::replace(&mut self.s1_probe, cycle.takes_probe) {
            let holdings = [Holding::Nothing, Holding::Branch, Holding::Trunk, Holding::Dirty];
            self.s2_probe = Some(holdings[usize::from(ask(Question::Probe))]);
        }
        release
    }

    /// Decides what stage 2 will do in the next cycle, so that the core knows whether the instruction retires.
    pub fn decide(&mut self, ask: Ask, request: Request, inputs: Inputs) {
        let step = request.step;
        let wins_bus = |ask: Ask| !inputs.contains(Inputs::WANTS_LINE) || ask(Question::Arbitrate) != 0;
        let action = match (request.refused, request.lookup) {
            (Some(cause), _) => Action::Nack(cause),
            (_, Lookup::Hit) => Action::Hit,
            (_, Lookup::CleanHit) => {
                ask(Question::MarkDirty);
                Action::HitAndMarkDirty
            }
            (_, Lookup::Fault | Lookup::TlbMiss) => Action::Fault,
            _ if self.device.is_some() => Action::Nack(Cause::Device),
            (_, Lookup::Miss) => {
                let evicted = ask(Question::Evict { step });
                let acquire = (evicted == 0 || evicted == 2 && !self.awaiting_release_ack) && wins_bus(ask);
                if acquire {
                    ask(Question::Acquire { step, write: request.kind.writes() });
                }
                Action::Miss { dirty_victim: evicted == 1, acquire }
            }
            (_, device) if wins_bus(ask) => {
                ask(Question::UseBusForDevice);
                let (writes, charge) = inputs.device_result();
                let reads = request.kind.reads();
                let cycles = if device == Lookup::CoreDevice {
                    CORE_DEVICE_CYCLES
                } else {
                    EXTERNAL_DEVICE_CYCLES + u8::from(reads)
                };
                Action::Device(DeviceAccess { cycles, writes: reads.then_some(writes), charge })
            }
            _ => Action::Nack(Cause::Device),
        };
        self.s2 = Some(Stage2 { from_core: step.is_none(), kind: request.kind, action });
    }
}
