//! What the host needs in order to stand in for M mode's software.

use mmu::{Access, Fault, Privilege, sv39};

use super::extensions::{c, system};
use super::{Exception, Format, Hart, Trap};
use crate::Verdict;
use crate::pattern::field;

const TIME: u16 = 0xc01;
const FLOAT_REGISTERS: u8 = 32;

impl Hart {
    /// Changes the mode, without a trap.
    pub fn set_privilege(&mut self, privilege: Privilege) {
        self.isa.csrs.privilege = privilege;
        self.switch_context();
    }

    /// Goes to S mode, which gets all memory, the counters and every trap, even those that hardware cannot delegate.
    pub fn hand_to_supervisor(&mut self) {
        for (name, value) in
            [("pmpaddr0", u64::MAX), ("pmpcfg0", 0x1f), ("mideleg", u64::MAX), ("mcounteren", 7), ("scounteren", 7)]
        {
            self.set_csr(Hart::csr_number(name).expect("it is a standard register"), value);
        }
        self.isa.csrs.medeleg = u64::MAX;
        self.set_privilege(Privilege::Supervisor);
    }

    /// Does the instruction at the pc, if it reads `time` and may. It is illegal on Rocket.
    pub fn emulate_time(&mut self, word: u32, time: u64) -> bool {
        let is_open = self.privilege() > Privilege::User || self.isa.csrs.supervisor.counteren & 2 != 0;
        let reads_time = is_open && system::csr_access(word) == Some((TIME, false));
        if reads_time {
            self.set_register(field(word, 11, 7) as u8, time);
            (self.pc, self.volatile) = (self.pc.wrapping_add(4), true);
        }
        reads_time
    }

    /// The instruction at the pc in its 32-bit form, and its size.
    fn current_instruction(&self) -> Option<(u32, u64)> {
        let half = |offset: u64| Some(self.ram.read(self.physical_address(self.pc.wrapping_add(offset))?, 2)? as u32);
        let low = half(0)?;
        if low & 3 == 3 { Some((half(2)? << 16 | low, 4)) } else { Some((c::expand(low)?, 2)) }
    }

    fn reach_byte(&mut self, address: u64, access: Access) -> Result<u64, Trap> {
        let (permit, refused) = (self.isa.csrs.data_permit(), |fault| Trap::new(Exception::of(fault, access), address));
        let mut physical = address;
        if let Some(root) = self.isa.csrs.root(permit.privilege) {
            let page = self.walk_tables(root, address).page;
            physical = page.translate(address, access, permit).map_err(refused)?;
            if !sv39::is_canonical(address) || self.ask_mechanisms(address, page.tag(), access) == Verdict::Refuse {
                return Err(refused(Fault::Page));
            }
        }
        self.ram.get(physical, 1).and(Some(physical)).ok_or(refused(Fault::Access))
    }

    /// Does the load or store at the pc a byte at a time, after its `trap`. An error is what the kernel must see instead.
    /// Look at [`Hart::watched_stores`] afterwards.
    pub fn emulate_misaligned(&mut self, trap: Trap) -> Result<(), Trap> {
        let (word, length) = self.current_instruction().ok_or(trap)?;
        let (access, format, data) = match word & 0x7b {
            0x03 => (Access::Load, Format::I, field(word, 11, 7)),
            0x23 => (Access::Store, Format::S, field(word, 24, 20)),
            _ => return Err(trap),
        };
        let (size, is_float, is_unsigned) = (1 << field(word, 13, 12), word & 4 != 0, field(word, 14, 14) == 1);
        let address = self.register(field(word, 19, 15) as u8).wrapping_add_signed((format.imm)(word).into());
        let places: Vec<_> =
            (0..size).map(|at| self.reach_byte(address.wrapping_add(at), access)).collect::<Result<_, _>>()?;
        let (register, spare) = (data as u8 + u8::from(is_float) * FLOAT_REGISTERS, 64 - 8 * size);
        if access == Access::Store {
            for (physical, byte) in places.into_iter().zip(self.register(register).to_le_bytes()) {
                if self.write_physical(physical, &[byte]) == Some(true) {
                    self.watched_stores.push((physical, 1));
                }
            }
        } else {
            let bits = places.into_iter().rfold(0, |all, physical| all << 8 | self.ram.read(physical, 1).unwrap_or(0));
            let value = match (is_float, is_unsigned) {
                (true, _) => bits | !(u64::MAX >> spare),
                (false, true) => bits,
                (false, false) => ((bits << spare) as i64 >> spare) as u64,
            };
            self.set_register(register, value);
        }
        (self.pc, self.volatile) = (self.pc.wrapping_add(length), true);
        Ok(())
    }
}
