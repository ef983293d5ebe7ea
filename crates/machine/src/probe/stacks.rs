//! Follows calls and returns, to give each cycle a stack of callers. It needs no frame pointer and no debug information.
//!
//! A place to come back to is known by its address and its stack pointer. So `longjmp`, threads and a kernel's switches find their
//! own callers again.

use std::cmp::Ordering;

use core_isa::what_if::Role;
use rustc_hash::FxHashMap;

/// Deeper callers are left out.
const MOST_FRAMES: u16 = 256;
const ROOT: u32 = 0;

/// One step of the processor.
pub(super) struct Step {
    /// The pc and the stack pointer before it, and after it.
    pub from: (u64, u64),
    pub to: (u64, u64),
    /// Of the instruction that has retired; 0 and nothing if none has.
    pub size: u64,
    pub role: Role,
    /// How the privilege has changed.
    pub level: Ordering,
}

/// A call, under the calls that led to it.
#[derive(Clone, Copy, Default)]
struct Frame {
    parent: u32,
    site: u64,
    depth: u16,
}

pub(super) struct Stacks {
    frames: Vec<Frame>,
    children: FxHashMap<(u32, u64), u32>,
    current: u32,
    /// The frame that each place to come back to is in.
    resumptions: FxHashMap<(u64, u64), u32>,
    cycles: FxHashMap<(u32, u64), u64>,
}

impl Default for Stacks {
    fn default() -> Self {
        let (children, resumptions, cycles) = Default::default();
        Stacks { frames: vec![Frame::default()], children, current: ROOT, resumptions, cycles }
    }
}

impl Stacks {
    pub fn add(&mut self, pc: u64, cycles: u64) {
        *self.cycles.entry((self.current, pc)).or_default() += cycles;
    }

    pub fn forget_cycles(&mut self) {
        self.cycles.clear();
    }

    fn enter(&mut self, site: u64) {
        let (parent, depth) = (self.current, self.frames[self.current as usize].depth + 1);
        if depth <= MOST_FRAMES {
            self.current = *self.children.entry((parent, site)).or_insert_with(|| {
                self.frames.push(Frame { parent, site, depth });
                self.frames.len() as u32 - 1
            });
        }
    }

    pub fn follow(&mut self, Step { from: (pc, stack), to, size, role, level }: Step) {
        let goes_on = to.0 == pc.wrapping_add(size) || role.offset.is_some();
        if role.links {
            self.resumptions.insert((pc.wrapping_add(size), stack), self.current);
            self.enter(pc);
        } else if goes_on && level == Ordering::Equal {
        } else if let Some(&frame) = self.resumptions.get(&to).filter(|_| level != Ordering::Greater) {
            self.current = frame;
        } else if level == Ordering::Less {
            self.current = ROOT;
        } else if !role.jumps {
            // A trap's handler comes back to its instruction, or behind it.
            self.resumptions.extend([0, 2, 4].map(|behind| ((pc.wrapping_add(behind), stack), self.current)));
            self.enter(pc);
        }
    }

    /// Each stack's addresses from the outermost call to the pc, with its cycles. `merge` gives one address for a function.
    pub fn all(&self, mut merge: impl FnMut(u64) -> u64) -> FxHashMap<Vec<u64>, u64> {
        let mut merged = FxHashMap::<(u32, u64), u64>::default();
        for (&(frame, pc), cycles) in &self.cycles {
            *merged.entry((frame, merge(pc))).or_default() += cycles;
        }
        let mut all = FxHashMap::default();
        for ((frame, pc), cycles) in merged {
            let callers = std::iter::successors(Some(frame), |&frame| Some(self.frames[frame as usize].parent));
            let sites = callers.take_while(|&frame| frame != ROOT).map(|frame| merge(self.frames[frame as usize].site));
            let mut stack: Vec<_> = [pc].into_iter().chain(sites).collect();
            stack.reverse();
            *all.entry(stack).or_default() += cycles;
        }
        all
    }
}
