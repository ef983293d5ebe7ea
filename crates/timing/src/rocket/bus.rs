//! From the caches to memory and back: the TileLink buffers, the broadcast hub and the AXI port.
//!
//! The hub probes the data cache before it fetches an instruction line. Memory takes any number of requests, answers
//! each after its latency, and delivers eight bytes a cycle. The delays were read off the RTL's channels.

use super::run::Run;

const BEATS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Beat {
    Early,
    Last,
}

/// What channel D brings the tile in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Response {
    Instructions(Beat),
    Data(Beat),
    ReleaseAck,
}

/// What the data cache sends on channel C in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Release {
    /// The probed line was not dirty.
    ProbeAck,
    ProbeData(Beat),
    Victim(Beat),
}

/// A line on its way to one of the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    /// Cycles until memory has the first beat.
    Waiting(u16),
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Bus {
    instructions: Read,
    data: Read,
    /// Channel C's buffer.
    release: Option<Release>,
    /// Cycles until memory acknowledges a victim, and a probed line.
    victim_ack: Option<u16>,
    probe_ack: Option<u16>,
    pub response: Option<Response>,
}

impl Bus {
    pub fn offers_probe(&self) -> bool {
        self.instructions == Read::ProbeOffered
    }

    fn timers(&mut self) -> impl Iterator<Item = &mut u16> {
        let reads = [&mut self.instructions, &mut self.data]
            .map(|read| if let Read::Waiting(cycles) = read { Some(cycles) } else { None });
        reads.into_iter().chain([self.victim_ack.as_mut(), self.probe_ack.as_mut()]).flatten()
    }

    /// Cycles until memory next answers; 0 if it has been asked nothing.
    pub fn quiet_cycles(&mut self) -> u16 {
        self.timers().map(|timer| *timer).min().unwrap_or(0)
    }

    /// Lets fewer cycles than that pass.
    pub fn wait(&mut self, cycles: u16) {
        self.timers().for_each(|timer| *timer = timer.saturating_sub(cycles));
    }

    pub fn advance(&mut self, run: &mut Run, requests: Requests) {
        let latency = run.memory_latency();
        let (probing, ready) =
            (self.instructions == Read::Probing, [self.instructions, self.data].map(|read| read == Read::Ready));
        let release = std::mem::replace(&mut self.release, requests.release);

        self.response = self.next_beat();
        for timer in [&mut self.victim_ack, &mut self.probe_ack].into_iter().flatten() {
            *timer = timer.saturating_sub(1);
        }
        // Read data goes before write acknowledgements.
        if self.response.is_none() {
            if self.victim_ack.take_if(|timer| *timer == 0).is_some() {
                self.response = Some(Response::ReleaseAck);
            } else if self.probe_ack.take_if(|timer| *timer == 0).is_some() {
                self.instructions = Read::Ready;
            }
        }

        // Write beats go before read requests.
        match release {
            Some(Release::Victim(Beat::Last)) => self.victim_ack = Some(latency),
            Some(Release::ProbeData(Beat::Last)) => self.probe_ack = Some(latency),
            Some(Release::Victim(_) | Release::ProbeData(_)) => {}
            _ if ready[0] => self.instructions = Read::Waiting(latency),
            _ if ready[1] => self.data = Read::Waiting(latency),
            _ => {}
        }

        let waits = |read| read == Read::Waiting(latency);
        run.turning_point |=
            waits(self.instructions) || waits(self.data) || self.response == Some(Response::Instructions(Beat::Last));

        self.instructions = match self.instructions {
            Read::Idle if requests.instructions => Read::Sent,
            Read::Sent => Read::Probing,
            Read::Probing => Read::ProbeOffered,
            Read::ProbeOffered if requests.probe_taken => Read::AwaitingProbeAck,
            Read::AwaitingProbeAck if release == Some(Release::ProbeAck) => Read::Ready,
            other => other,
        };
        self.data = match self.data {
            Read::Idle if requests.data => Read::Sent,
            Read::Sent if !probing => Read::Ready,
            other => other,
        };
    }

    fn next_beat(&mut self) -> Option<Response> {
        let mut port_busy = [self.instructions, self.data].iter().any(|read| matches!(read, Read::Bursting(_)));
        let mut advance = |read: &mut Read| {
            if let Read::Waiting(cycles) = read {
                *cycles = cycles.saturating_sub(1);
                if *cycles == 0 && !std::mem::replace(&mut port_busy, true) {
                    *read = Read::Bursting(BEATS);
                }
            }
            let Read::Bursting(left) = *read else { return None };
            *read = if left > 1 { Read::Bursting(left - 1) } else { Read::Idle };
            Some(if left > 1 { Beat::Early } else { Beat::Last })
        };
        let (instructions, data) = (advance(&mut self.instructions), advance(&mut self.data));
        instructions.map(Response::Instructions).or(data.map(Response::Data))
    }
}
