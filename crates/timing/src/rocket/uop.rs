//! An operation as the pipeline's latches hold it: its shape, cut down so that states are small and recur.

use crate::{Class, Flags, MemoryOp, Owner, Resources, Shape, Transfer};

/// At most one register, and perhaps [`Resources::MEMORY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Written(u8);

impl Written {
    pub const NONE: Written = Written(0);
    const MEMORY: u8 = 0x80;

    fn new(writes: Resources) -> Self {
        Written(((writes.0 & !1).trailing_zeros() as u8 % 64) | ((writes.0 & 1) as u8 * Self::MEMORY))
    }

    pub fn resources(self) -> Resources {
        Resources(1 << (self.0 % 64) & !1 | u64::from(self.0 >> 7))
    }

    pub fn overlaps(self, hazards: Resources) -> bool {
        self.resources().0 & hazards.0 != 0
    }

    pub fn has_float(self) -> bool {
        self.0 & 32 != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Uop {
    pub offset: i32,
    pub flags: Flags,
    pub class: Class,
    pub transfer: Transfer,
    pub writes: Written,
    pub size: u8,
    /// The least distance to a user of its result. Units that take longer than the stages keep their own account.
    pub distance: u8,
    pub owner: Owner,
}

impl Uop {
    /// Also gives what an earlier operation's pending write makes this one wait for.
    pub fn new(shape: Shape) -> (Uop, Resources) {
        let Shape { reads, offset, class, transfer, flags, size, latency, owner, .. } = shape;
        let writes = Written::new(shape.writes);
        let distance = latency.min(Shape::MAX_LATENCY).max(match class {
            _ if writes.has_float() => 4,
            Class::MulDiv(..) | Class::Coprocessor => 4,
            // `ex_slow_bypass`
            Class::Memory(MemoryOp::StoreConditional, _) | Class::Memory(_, 1 | 2) => 3,
            Class::Csr | Class::FloatToInteger => 3,
            Class::Memory(..) => 2,
            _ if transfer == Transfer::Indirect => 2,
            _ => 1,
        });
        let hazards = reads | Resources(shape.writes.0 & !Resources::MEMORY.0);
        (Uop { offset, flags, class, transfer, writes, size, distance, owner }, hazards)
    }

    pub fn uses_data_cache(&self) -> bool {
        matches!(self.class, Class::Memory(..) | Class::FenceTranslations)
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// What write-back needs of it. The rest would only tell apart states that behave alike.
    pub fn for_write_back(self) -> Uop {
        let flags = self.flags & (Flags::WRITES_INTEGER | Flags::FLOAT);
        let kept = Uop { flags, ..Uop::default() };
        if self.distance > 3 {
            Uop { class: self.class, writes: self.writes, distance: self.distance, owner: self.owner, ..kept }
        } else {
            kept
        }
    }
}
