//! The page-table walker (`PTW.scala`), which both TLBs share. It loads entries through the data cache.

use serde::{Deserialize, Serialize};

use super::signals::{Ask, Question};

/// Where a TLB is in handling a miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum TlbState {
    #[default]
    Ready,
    /// It missed in this cycle.
    Missed,
    Requesting,
    Waiting,
    /// A fence has overtaken the walk (`s_wait_invalidate`).
    WaitingInVain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Side {
    Instruction,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Phase {
    /// `s_req`. True once the PTE cache has missed.
    Request(bool),
    /// The load is in the data cache's stage 1, then its stage 2, then the walker's own register.
    Wait1,
    Wait2,
    Wait3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Walk {
    side: Side,
    phase: Phase,
    step: u8,
    last_step: u8,
    /// The last load faults.
    unreadable: bool,
    /// It finds a valid base page.
    refills: bool,
    /// A fence has passed, so nothing may enter the PTE cache.
    fenced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Walker {
    walk: Option<Walk>,
    /// The TLB that gets its answer in this cycle.
    pub responding: Option<Side>,
    /// It takes no request in this cycle, as if it wrote a second-level TLB, though there is none (`l2_refill`).
    refilling: bool,
    /// The step whose load is in the data cache's stage 1 and is killed there, as the PTE cache had it.
    pub killing: Option<u8>,
}

impl Walker {
    /// Whether it has the data cache's port, which it takes even when the PTE cache hits.
    pub fn is_requesting(&self) -> bool {
        self.walk.is_some_and(|walk| matches!(walk.phase, Phase::Request(_)))
    }

    /// The step whose load is in the data cache's stage 1, and whether it faults.
    pub fn loading(&self) -> Option<(u8, bool)> {
        let walk = self.walk.filter(|walk| walk.phase == Phase::Wait1)?;
        Some((walk.step, walk.unreadable && walk.step == walk.last_step))
    }

    pub fn side(&self) -> Option<Side> {
        self.walk.map(|walk| walk.side)
    }

    pub fn fence(&mut self) {
        if let Some(walk) = &mut self.walk {
            walk.fenced = true;
        }
    }

    /// Ends the cycle, and says whose request it accepted.
    pub fn advance(&mut self, ask: Ask, request: Option<Side>, cache_ready: bool, nacked: bool) -> Option<Side> {
        let refilling = self.refilling;
        *self = Walker { walk: self.walk, ..Walker::default() };
        let Some(walk) = &mut self.walk else {
            let side = request.filter(|_| !refilling)?;
            let answer = ask(Question::StartWalk { data: side == Side::Data });
            let (last_step, unreadable, refills) = (answer % 4, answer & 4 != 0, answer & 8 != 0);
            self.walk = Some(Walk {
                side,
                phase: Phase::Request(false),
                step: 0,
                last_step,
                unreadable,
                refills,
                fenced: false,
            });
            return request;
        };
        let (step, last) = (walk.step, walk.step == walk.last_step);
        walk.phase = match walk.phase {
            Phase::Request(false) if !last && ask(Question::CachedPte { step }) != 0 => {
                self.killing = cache_ready.then_some(step);
                walk.step += 1;
                Phase::Request(false)
            }
            Phase::Request(_) if cache_ready => Phase::Wait1,
            Phase::Request(_) => Phase::Request(true),
            Phase::Wait1 => Phase::Wait2,
            Phase::Wait2 if nacked => Phase::Request(true),
            Phase::Wait2 if !(last && walk.unreadable) => Phase::Wait3,
            Phase::Wait3 if !last => {
                if !walk.fenced {
                    ask(Question::CachePte { step });
                }
                walk.step += 1;
                Phase::Request(false)
            }
            Phase::Wait2 | Phase::Wait3 => {
                *self = Walker { responding: Some(walk.side), refilling: walk.refills, ..Walker::default() };
                return None;
            }
        };
        None
    }
}
