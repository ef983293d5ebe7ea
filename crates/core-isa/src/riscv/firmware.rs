//! What the host needs in order to stand in for M mode's software.

use mmu::{Access, Fault, PAGE_SIZE, Privilege, sv39};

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
        let physical = |address| self.recent_fetch(address).or_else(|| self.physical_address(address));
        let half = |offset: u64| Some(self.ram.read(physical(self.pc.wrapping_add(offset))?, 2)? as u32);
        let low = half(0)?;
        if low & 3 == 3 { Some((half(2)? << 16 | low, 4)) } else { Some((c::expand(low)?, 2)) }
    }

    fn reach_byte(&mut self, address: u64, access: Access) -> Result<u64, Trap> {
        let (permit, refused) = (self.isa.csrs.data_permit(), |fault| Trap::new(Exception::of(fault, access), address));
        let mut physical = address;
        if let Some(root) = self.isa.csrs.root(permit.privilege) {
            let page = self.walk_tables(root, address).page;
            physical = page.translate(address, access, permit).map_err(refused)?;
            if !sv39::is_canonical(address)
                || self.ask_mechanisms(address, access, page.pte.0, page.tag()) == Verdict::Refuse
            {
                return Err(refused(Fault::Page));
            }
        }
        self.ram.get(physical, 1).and(Some(physical)).ok_or(refused(Fault::Access))
    }

    /// Does the load or store at the pc in pieces, after its `trap`. An error is what the kernel must see instead.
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
        let first = size.min(PAGE_SIZE - address % PAGE_SIZE);
        let start = self.reach_byte(address, access)?;
        let rest = if first < size { self.reach_byte(address.wrapping_add(first), access)? } else { start };
        let pieces = [(start, 0..first as usize), (rest, first as usize..size as usize)];
        let (register, spare) = (data as u8 + u8::from(is_float) * FLOAT_REGISTERS, 64 - 8 * size);
        let mut bytes = if access == Access::Store { self.register(register).to_le_bytes() } else { [0; 8] };
        for (physical, span) in pieces.into_iter().filter(|(_, span)| !span.is_empty()) {
            let part = &mut bytes[span];
            if access == Access::Load {
                self.ram.get(physical, part.len()).into_iter().for_each(|found| part.copy_from_slice(found));
            } else if self.write_physical(physical, part) == Some(true) {
                self.watched_stores.push((physical, part.len()));
            }
        }
        let bits = u64::from_le_bytes(bytes);
        match (access, is_float, is_unsigned) {
            (Access::Store, ..) => {}
            (_, true, _) => self.set_register(register, bits | !(u64::MAX >> spare)),
            (_, false, true) => self.set_register(register, bits),
            (_, false, false) => self.set_register(register, ((bits << spare) as i64 >> spare) as u64),
        }
        (self.pc, self.volatile) = (self.pc.wrapping_add(length), true);
        Ok(())
    }
}
