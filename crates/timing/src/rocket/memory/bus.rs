//! From the caches to memory and back: the TileLink buffers, the broadcast hub and the AXI port.
//!
//! The hub probes the data cache before it fetches an instruction line. Memory takes any number of requests, answers
//! each after its latency, and delivers eight bytes a cycle. The delays were read off the RTL's channels.

use serde::{Deserialize, Serialize};

use super::signals::{Ask, Inputs, Question, Timer};

const BEATS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Beat {
    Early,
    Last,
}

/// What channel D brings the tile in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Response {
    Instructions(Beat),
    Data(Beat),
    ReleaseAck,
}

/// What the data cache sends on channel C in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Release {
    /// The probed line was not dirty.
    ProbeAck,
    ProbeData(Beat),
    Victim(Beat),
}

/// A line on its way to one of the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Read {
    #[default]
    Idle,
    /// In the buffer before the hub.
    Sent,
    /// The hub is sending the probe.
    Probing,
    /// The data cache has the probe before it.
    ProbeOffered,
    AwaitingProbeAck,
    /// It wants the AXI port.
    Ready,
    Waiting,
    /// Memory has the first beat.
    Due,
    /// Beats left.
    Bursting(u8),
}

/// What the tile sends in one cycle.
#[derive(Clone, Copy)]
pub(super) struct Requests {
    pub instructions: bool,
    pub data: bool,
    pub probe_taken: bool,
    pub release: Option<Release>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Bus {
    instructions: Read,
    data: Read,
    /// Channel C's buffer.
    release: Option<Release>,
    /// Memory is ready to acknowledge a victim, and a probed line.
    victim_ack: bool,
    probe_ack: bool,
    pub response: Option<Response>,
}

impl Bus {
    pub fn offers_probe(&self) -> bool {
        self.instructions == Read::ProbeOffered
    }

    /// Whether the data cache has had a line's first beat, and gets another (`grantInProgress`).
    pub fn is_granting(&self) -> bool {
        matches!(self.response, Some(Response::Data(_))) && self.data != Read::Bursting(BEATS - 1)
    }

    pub fn advance(&mut self, ask: Ask, inputs: Inputs, requests: Requests) {
        let (probing, ready) =
            (self.instructions == Read::Probing, [self.instructions, self.data].map(|read| read == Read::Ready));
        // The hub serves one request at a time for each line.
        let is_queued = match (self.instructions, self.data) {
            (Read::Sent, other) | (other, Read::Sent) if !matches!(other, Read::Idle | Read::Sent) => {
                ask(Question::SameLine) != 0
            }
            _ => false,
        };
        let release = std::mem::replace(&mut self.release, requests.release);

        let expired = |timer| inputs.contains(Inputs::expired(timer));
        self.instructions = if expired(Timer::Instructions) { Read::Due } else { self.instructions };
        self.data = if expired(Timer::Data) { Read::Due } else { self.data };
        self.victim_ack |= expired(Timer::Victim);
        self.probe_ack |= expired(Timer::ProbedLine);

        self.response = self.next_beat();
        // Read data goes before write acknowledgements.
        if self.response.is_none() {
            if std::mem::take(&mut self.victim_ack) {
                self.response = Some(Response::ReleaseAck);
            } else if std::mem::take(&mut self.probe_ack) {
                self.instructions = Read::Ready;
            }
        }

        // Write beats go before read requests.
        let timer = match release {
            Some(Release::Victim(beat)) => (beat == Beat::Last).then_some(Timer::Victim),
            Some(Release::ProbeData(beat)) => (beat == Beat::Last).then_some(Timer::ProbedLine),
            _ if ready[0] => {
                self.instructions = Read::Waiting;
                Some(Timer::Instructions)
            }
            _ if ready[1] => {
                self.data = Read::Waiting;
                Some(Timer::Data)
            }
            _ => None,
        };
        if let Some(timer) = timer {
            ask(Question::Start(timer));
        }

        self.instructions = match self.instructions {
            Read::Idle if requests.instructions => Read::Sent,
            Read::Sent if !is_queued => Read::Probing,
            Read::Probing => Read::ProbeOffered,
            Read::ProbeOffered if requests.probe_taken => Read::AwaitingProbeAck,
            Read::AwaitingProbeAck if release == Some(Release::ProbeAck) => Read::Ready,
            other => other,
        };
        self.data = match self.data {
            Read::Idle if requests.data => Read::Sent,
            Read::Sent if !probing && !is_queued => Read::Ready,
            other => other,
        };
    }

    fn next_beat(&mut self) -> Option<Response> {
        let mut port_busy = [self.instructions, self.data].iter().any(|read| matches!(read, Read::Bursting(_)));
        let mut advance = |read: &mut Read| {
            if *read == Read::Due && !std::mem::replace(&mut port_busy, true) {
                *read = Read::Bursting(BEATS);
            }
            let Read::Bursting(left) = *read else { return None };
            *read = if left > 1 { Read::Bursting(left - 1) } else { Read::Idle };
            Some(if left > 1 { Beat::Early } else { Beat::Last })
        };
        let (instructions, data) = (advance(&mut self.instructions), advance(&mut self.data));
        instructions.map(Response::Instructions).or(data.map(Response::Data))
    }
}
