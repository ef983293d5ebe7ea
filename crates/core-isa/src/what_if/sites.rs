//! Finds where return addresses are saved and restored, without symbols.
//!
//! Compilers also use the link register as scratch, and spill that. So a store counts only in a prologue, and a load only
//! in an epilogue.

/// No prologue or epilogue has more instructions.
const REACH: usize = 40;

/// What an instruction has to do with return addresses and with the flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Role {
    /// It stores the link register on the stack, this far above the stack pointer that it leaves.
    pub stores: Option<i32>,
    /// It loads it from there.
    pub loads: bool,
    /// It changes it in another way.
    pub writes_link: bool,
    /// What it adds to the stack pointer; 1 if its bits do not tell.
    pub moves_stack: i32,
    /// From its address to its target, if that is in its bits.
    pub offset: Option<i32>,
    /// It always jumps, and with `links` it comes back.
    pub jumps: bool,
    /// It is a call.
    pub links: bool,
    /// A prologue saves the link register at most this far below the frame's top; 0 if it may be anywhere.
    pub depth: i32,
}

impl Role {
    /// Whether it could be a site, whatever is around it.
    pub fn touches_link(self) -> bool {
        self.stores.is_some() || self.loads
    }

    /// Whether the instruction behind it is reached only by a jump.
    pub(super) fn is_barrier(self) -> bool {
        self.jumps && !self.links
    }
}

/// An instruction that a protection adds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Site {
    Save,
    Restore,
}

/// `before` goes back from it.
pub(super) fn is_save(store: Role, before: impl Iterator<Item = Role>) -> bool {
    let Some(offset) = store.stores else { return false };
    let is_clean = |it: &Role| !(it.jumps || it.writes_link || it.touches_link());
    let frame = [store].into_iter().chain(before.take(REACH).take_while(is_clean)).find(|it| it.moves_stack < 0);
    // A trap handler keeps the register at the bottom of its frame.
    frame.is_some_and(|it| store.depth == 0 || -it.moves_stack - offset <= store.depth)
}

/// `after` goes on from it, and follows direct jumps.
pub(super) fn is_restore(load: Role, after: impl Iterator<Item = Role>) -> bool {
    let mut has_popped = load.moves_stack > 0;
    for next in after.take(REACH).take_while(|it| load.loads && !(it.writes_link || it.loads)) {
        has_popped |= next.moves_stack > 0;
        if next.jumps && (has_popped || next.offset.is_none()) {
            return has_popped;
        }
    }
    false
}
