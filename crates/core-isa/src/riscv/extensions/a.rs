//! A: atomic memory operations. They work on RAM only.

use mmu::Access;
use timing::Class::Memory;
use timing::LINE_SIZE;
use timing::MemoryOp::{Amo, LoadReserved, StoreConditional};

use crate::Stop;
use crate::riscv::memory::Scalar;
use crate::riscv::{Hart, Op, Rest};
use crate::thread::next;

/// The new value from the old one and rs2, both sign-extended, which keeps the order of unsigned words too.
macro_rules! amo {
    ($type:ty, |$old:pat_param, $b:ident| $new:expr) => {
        |hart, op, rest| amo::<$type>(hart, op, rest, |$old, $b| $new)
    };
}

#[rustfmt::skip]
instructions! {
    "lr.w"      "00010.. 00000 ..... 010 ..... 0101111" I, Memory(LoadReserved, 4) => load_reserved::<i32>;
    "lr.d"      "00010.. 00000 ..... 011 ..... 0101111" I, Memory(LoadReserved, 8) => load_reserved::<u64>;
    "sc.w"      "00011.. ..... ..... 010 ..... 0101111" R, Memory(StoreConditional, 4) => store_conditional::<4>;
    "sc.d"      "00011.. ..... ..... 011 ..... 0101111" R, Memory(StoreConditional, 8) => store_conditional::<8>;

    "amoswap.w" "00001.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |_, b| b);
    "amoadd.w"  "00000.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a.wrapping_add(b));
    "amoxor.w"  "00100.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a ^ b);
    "amoand.w"  "01100.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a & b);
    "amoor.w"   "01000.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a | b);
    "amomin.w"  "10000.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| (a as i64).min(b as i64) as u64);
    "amomax.w"  "10100.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| (a as i64).max(b as i64) as u64);
    "amominu.w" "11000.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a.min(b));
    "amomaxu.w" "11100.. ..... ..... 010 ..... 0101111" R, Memory(Amo, 4) => amo!(i32, |a, b| a.max(b));

    "amoswap.d" "00001.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |_, b| b);
    "amoadd.d"  "00000.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a.wrapping_add(b));
    "amoxor.d"  "00100.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a ^ b);
    "amoand.d"  "01100.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a & b);
    "amoor.d"   "01000.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a | b);
    "amomin.d"  "10000.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| (a as i64).min(b as i64) as u64);
    "amomax.d"  "10100.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| (a as i64).max(b as i64) as u64);
    "amominu.d" "11000.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a.min(b));
    "amomaxu.d" "11100.. ..... ..... 011 ..... 0101111" R, Memory(Amo, 8) => amo!(u64, |a, b| a.max(b));
}

fn load_reserved<T: Scalar>(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    match hart.reach_ram(op, hart.rs1(op), T::SIZE, Access::Load) {
        Ok(address) => {
            hart.set_rd(op, T::extend(hart.ram.read(address, T::SIZE).unwrap_or(0)));
            hart.reservation = Some(address / LINE_SIZE);
            next(hart, rest)
        }
        Err(stop) => stop,
    }
}

fn store_conditional<const SIZE: usize>(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    let address = match hart.reach_ram(op, hart.rs1(op), SIZE, Access::Modify) {
        Ok(address) => address,
        Err(stop) => return stop,
    };
    let (value, succeeds) = (hart.rs2(op), hart.reservation.take() == Some(address / LINE_SIZE));
    hart.set_rd(op, (!succeeds).into());
    // The result depends on time.
    hart.volatile = true;
    if succeeds { hart.finish_store(op, rest, address, SIZE, value) } else { next(hart, rest) }
}

fn amo<T: Scalar>(hart: &mut Hart, op: &Op, rest: Rest, combine: fn(u64, u64) -> u64) -> Stop {
    match hart.reach_ram(op, hart.rs1(op), T::SIZE, Access::Modify) {
        Ok(address) => {
            let old = T::extend(hart.ram.read(address, T::SIZE).unwrap_or(0));
            let new = combine(old, T::extend(hart.rs2(op)));
            hart.set_rd(op, old);
            hart.finish_store(op, rest, address, T::SIZE, new)
        }
        Err(stop) => stop,
    }
}
