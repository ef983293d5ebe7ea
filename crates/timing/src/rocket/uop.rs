//! An operation as the units see it: its shape, cut down so that states are small and recur.

use serde::{Deserialize, Serialize};

use super::op::Op;
use crate::{Class, Code, Flags, MemoryOp, Owner, Resources, Shape, Transfer};

/// At most one register, and perhaps [`Resources::MEMORY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Written(u8);

impl Written {
    const MEMORY: u8 = 0x80;

    fn new(writes: Resources) -> Self {
        Written(((writes.0 & !1).trailing_zeros() as u8 % 64) | ((writes.0 & 1) as u8 * Self::MEMORY))
    }

    pub fn from_bits(bits: u8) -> Self {
        Written(bits)
    }

    pub fn bits(self) -> u8 {
        self.0
    }

    /// Its bit in [`Resources`]; 0 if there is none.
    pub fn register(self) -> u8 {
        self.0 % 64
    }

    pub fn has_memory(self) -> bool {
        self.0 & Self::MEMORY != 0
    }

    pub fn overlaps(self, hazards: Resources) -> bool {
        (1 << self.register() & !1 | u64::from(self.has_memory())) & hazards.0 != 0
    }

    pub fn has_float(self) -> bool {
        self.0 & 32 != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    fn new(shape: Shape) -> Uop {
        let Shape { offset, class, transfer, flags, size, latency, owner, .. } = shape;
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
        Uop { offset, flags, class, transfer, writes, size, distance, owner }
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

/// All that decode makes of an encoding.
#[derive(Clone, Copy, Default)]
pub(super) struct Decoded {
    pub op: Op,
    pub uop: Uop,
    /// What an earlier operation's pending write makes this one wait for.
    pub hazards: Resources,
}

/// Recently decoded encodings.
pub(super) struct Uops(Box<[Decoded; 1 << Uops::INDEX_BITS]>);

impl Uops {
    const INDEX_BITS: u32 = 13;

    pub fn new() -> Self {
        // No entry may begin with bits that would find it.
        let mut entries = vec![Decoded::default(); 1 << Self::INDEX_BITS];
        entries[0].op.bits = 1;
        Uops(entries.try_into().ok().expect("the length is right"))
    }

    #[inline(always)]
    pub fn find(&mut self, bits: u32, code: &dyn Code) -> &Decoded {
        let entry = &mut self.0[(bits.wrapping_mul(0x9e37_79b1) >> (32 - Self::INDEX_BITS)) as usize];
        if entry.op.bits != bits {
            Self::fill(entry, bits, code);
        }
        entry
    }

    #[cold]
    #[inline(never)]
    fn fill(entry: &mut Decoded, bits: u32, code: &dyn Code) {
        let shape = code.shape(bits);
        let (uop, hazards) = (Uop::new(shape), shape.reads | Resources(shape.writes.0 & !Resources::MEMORY.0));
        *entry = Decoded { op: Op::new(bits, &uop, hazards), uop, hazards };
    }
}
