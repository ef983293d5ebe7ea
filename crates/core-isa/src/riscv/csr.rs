//! Control and status registers, with the widths and writable bits that Rocket gives them.

use mmu::{PAGE_BITS, Permit, Pmp, Privilege};
use saved::Exchange;
use softfloat::{Env, Flags, Rules};

use super::Hart;
use super::trigger::Trigger;

pub(crate) const SIE: u64 = 1 << 1;
pub(crate) const MIE: u64 = 1 << 3;
pub(crate) const SPIE: u64 = 1 << 5;
pub(crate) const MPIE: u64 = 1 << 7;
pub(crate) const SPP: u64 = 1 << 8;
pub(crate) const MPP: u64 = 3 << 11;
const FS: u64 = 3 << 13;
pub(crate) const MPRV: u64 = 1 << 17;
const SUM: u64 = 1 << 18;
const MXR: u64 = 1 << 19;
pub(crate) const TVM: u64 = 1 << 20;
pub(crate) const TW: u64 = 1 << 21;
pub(crate) const TSR: u64 = 1 << 22;
const UXL: u64 = 2 << 32;
const SXL: u64 = 2 << 34;
const SD: u64 = 1 << 63;
const SSTATUS_WRITABLE: u64 = SIE | SPIE | SPP | FS | SUM | MXR;
const MSTATUS_WRITABLE: u64 = SSTATUS_WRITABLE | MIE | MPIE | MPP | MPRV | TVM | TW | TSR;

/// RV64IMAFDCSU, and X for Rocket's own extensions.
const MISA: u64 = 2 << 62 | 0x94_112d;
const DELEGABLE_EXCEPTIONS: u64 = 0xf0_b55d;
const SUPERVISOR_INTERRUPTS: u64 = 0x222;
const ALL_INTERRUPTS: u64 = 0xaaa;
const SSIP: u64 = 2;
const SV39: u64 = 8;
/// Registers that hold a virtual address have one bit more than it, to tell a bad one.
pub(crate) const EXTENDED_ADDRESS_BITS: u32 = 40;

macro_rules! registers {
    ($($constant:ident $name:literal $number:literal)*) => {
        $(const $constant: u16 = $number;)*
        const NAMES: &[(&str, u16)] = &[$(($name, $number)),*];
    };
}

registers! {
    FFLAGS "fflags" 0x001  FRM "frm" 0x002  FCSR "fcsr" 0x003
    SSTATUS "sstatus" 0x100  SIE_CSR "sie" 0x104  STVEC "stvec" 0x105  SCOUNTEREN "scounteren" 0x106
    SSCRATCH "sscratch" 0x140  SEPC "sepc" 0x141  SCAUSE "scause" 0x142  STVAL "stval" 0x143  SIP "sip" 0x144
    SATP "satp" 0x180
    MSTATUS "mstatus" 0x300  MISA_CSR "misa" 0x301  MEDELEG "medeleg" 0x302  MIDELEG "mideleg" 0x303
    MIE_CSR "mie" 0x304  MTVEC "mtvec" 0x305  MCOUNTEREN "mcounteren" 0x306  MCOUNTINHIBIT "mcountinhibit" 0x320
    MSCRATCH "mscratch" 0x340  MEPC "mepc" 0x341  MCAUSE "mcause" 0x342  MTVAL "mtval" 0x343  MIP "mip" 0x344
    PMPCFG0 "pmpcfg0" 0x3a0  PMPCFG2 "pmpcfg2" 0x3a2  PMPADDR0 "pmpaddr0" 0x3b0  PMPADDR15 "pmpaddr15" 0x3bf
    TSELECT "tselect" 0x7a0  TDATA1 "tdata1" 0x7a1  TDATA2 "tdata2" 0x7a2  TDATA3 "tdata3" 0x7a3
    MFEATURE "mfeature" 0x7c1
    MCYCLE "mcycle" 0xb00  MINSTRET "minstret" 0xb02  CYCLE "cycle" 0xc00  INSTRET "instret" 0xc02
    MVENDORID "mvendorid" 0xf11  MARCHID "marchid" 0xf12  MIMPID "mimpid" 0xf13  MHARTID "mhartid" 0xf14
}

/// `fp_csr`, which looks at only enough bits to tell the registers that exist apart.
pub(crate) fn is_float(number: u16) -> bool {
    number & 0x900 == 0
}

/// `write_flush`: any write but to the scratch, epc, cause and tval registers restarts the pipeline.
pub(crate) fn write_flushes(number: u16) -> bool {
    !(MSCRATCH..=MTVAL).contains(&(number | 0x300))
}

pub(crate) fn sign_extend(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}

bitflags::bitflags! {
    /// The interrupt lines that devices drive, as bits of `mip`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Interrupts: u64 {
        /// Machine software.
        const MSIP = 1 << 3;
        /// Supervisor timer, which only a stand-in for firmware drives.
        const STIP = 1 << 5;
        /// Machine timer.
        const MTIP = 1 << 7;
        /// Supervisor external.
        const SEIP = 1 << 9;
        /// Machine external.
        const MEIP = 1 << 11;
    }
}

/// What M and S mode each have for taking a trap.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TrapRegisters {
    pub tvec: u64,
    scratch: u64,
    pub epc: u64,
    pub cause: u64,
    pub tval: u64,
    pub counteren: u64,
}

/// `mcycle` or `minstret`, kept relative to the count that drives it.
#[derive(Clone, Copy, Debug, Default)]
struct Counter {
    /// While inhibited, its value; otherwise, what it is ahead by.
    value: u64,
    inhibited: bool,
}

impl Counter {
    fn get(self, count: u64) -> u64 {
        if self.inhibited { self.value } else { self.value.wrapping_add(count) }
    }

    fn new(value: u64, inhibited: bool, count: u64) -> Self {
        Counter { value: if inhibited { value } else { value.wrapping_sub(count) }, inhibited }
    }
}

#[derive(Clone)]
pub(crate) struct Csrs {
    pub mstatus: u64,
    pub float: Env,
    pub frm: u8,
    pub privilege: Privilege,
    pub translates_data: bool,
    pub machine: TrapRegisters,
    pub supervisor: TrapRegisters,
    pub medeleg: u64,
    pub mideleg: u64,
    pub mie: u64,
    /// The bits of `mip` that software writes.
    software_pending: u64,
    pub lines: Interrupts,
    satp: u64,
    cycle: Counter,
    instret: Counter,
    mfeature: u64,
    pub pmp: Pmp,
    pub trigger: Trigger,
    address_mask: u64,
    /// A bit for each exception that a mechanism adds.
    extra_exceptions: u64,
}

impl Csrs {
    pub fn new(address_bits: u32, extra_exceptions: u64) -> Self {
        Csrs {
            mstatus: MPP,
            float: Env::new(Rules::RISCV),
            frm: 0,
            privilege: Privilege::Machine,
            translates_data: false,
            machine: TrapRegisters::default(),
            supervisor: TrapRegisters::default(),
            medeleg: 0,
            mideleg: 0,
            mie: 0,
            software_pending: 0,
            lines: Interrupts::empty(),
            satp: 0,
            cycle: Counter::default(),
            instret: Counter::default(),
            mfeature: 0,
            pmp: Pmp::new(address_bits),
            trigger: Trigger::default(),
            address_mask: (1 << address_bits) - 1,
            extra_exceptions,
        }
    }

    #[inline(always)]
    pub fn float_enabled(&self) -> bool {
        self.mstatus & FS != 0
    }

    pub fn mip(&self) -> u64 {
        self.software_pending | self.lines.bits()
    }

    /// Whether the mode may do what this bit of `mstatus` takes away from S mode.
    pub fn supervisor_may(&self, trap_bit: u64) -> bool {
        self.privilege == Privilege::Machine || self.privilege == Privilege::Supervisor && self.mstatus & trap_bit == 0
    }

    pub fn previous_privilege(&self) -> Privilege {
        [Privilege::User, Privilege::Supervisor, Privilege::User, Privilege::Machine][(self.mstatus >> 11 & 3) as usize]
    }

    pub fn data_permit(&self) -> Permit {
        let mut permit = Permit::new(if self.mstatus & MPRV != 0 { self.previous_privilege() } else { self.privilege });
        (permit.sum, permit.mxr) = (self.mstatus & SUM != 0, self.mstatus & MXR != 0);
        permit
    }

    /// The page table that translates a mode's addresses.
    pub fn root(&self, privilege: Privilege) -> Option<u64> {
        (self.satp >> 60 == SV39 && privilege != Privilege::Machine)
            .then_some(self.satp << PAGE_BITS & self.address_mask)
    }

    fn trap_registers(&mut self, number: u16) -> &mut TrapRegisters {
        if number >> 8 == 3 { &mut self.machine } else { &mut self.supervisor }
    }

    fn allows(&self, number: u16, writes: bool) -> bool {
        let counter_enabled = |registers: &TrapRegisters| registers.counteren >> (number & 31) & 1 != 0;
        self.privilege as u16 >= number >> 8 & 3
            && !(writes && number >> 10 == 3)
            && match number {
                SATP => self.supervisor_may(TVM),
                FFLAGS..=FCSR => self.float_enabled(),
                0xc00..=0xc1f => match self.privilege {
                    Privilege::Machine => true,
                    Privilege::Supervisor => counter_enabled(&self.machine),
                    Privilege::User => counter_enabled(&self.machine) && counter_enabled(&self.supervisor),
                },
                _ => true,
            }
    }
}

impl Hart {
    /// The number of a standard register.
    pub fn csr_number(name: &str) -> Option<u16> {
        let numbered =
            name.strip_prefix("pmpaddr").and_then(|index| index.parse::<u16>().ok()).filter(|&index| index < 16);
        NAMES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, number)| number)
            .or(numbered.map(|index| PMPADDR0 + index))
    }

    pub(super) fn csr_name(number: u16) -> Option<&'static str> {
        NAMES.iter().find(|(_, known)| *known == number).map(|&(name, _)| name)
    }

    /// Reads a register as M mode would, but with no effect. `time` is not among them: firmware emulates it on Rocket.
    pub fn csr(&self, number: u16) -> Option<u64> {
        let csrs = &self.isa.csrs;
        let traps = if number >> 8 == 3 { &csrs.machine } else { &csrs.supervisor };
        let mstatus = csrs.mstatus | UXL | SXL | if csrs.float_enabled() { SD } else { 0 };
        Some(match number {
            FFLAGS => csrs.float.flags.bits().into(),
            FRM => csrs.frm.into(),
            FCSR => (csrs.frm << 5 | csrs.float.flags.bits()).into(),
            MSTATUS => mstatus,
            SSTATUS => mstatus & (SSTATUS_WRITABLE | UXL | SD),
            MTVEC | STVEC => traps.tvec,
            MCOUNTEREN | SCOUNTEREN => traps.counteren,
            MSCRATCH | SSCRATCH => traps.scratch,
            MEPC | SEPC => traps.epc,
            MCAUSE | SCAUSE => traps.cause,
            MTVAL | STVAL => traps.tval,
            MIE_CSR => csrs.mie,
            SIE_CSR => csrs.mie & csrs.mideleg,
            MIP => csrs.mip(),
            SIP => csrs.mip() & csrs.mideleg,
            MEDELEG => csrs.medeleg,
            MIDELEG => csrs.mideleg,
            SATP => csrs.satp,
            PMPCFG0 => csrs.pmp.config(),
            PMPADDR0..=PMPADDR15 => csrs.pmp.address((number - PMPADDR0).into()),
            TDATA1 => csrs.trigger.control(),
            TDATA2 => csrs.trigger.address(),
            MCYCLE | CYCLE => csrs.cycle.get(self.clock),
            MINSTRET | INSTRET => csrs.instret.get(self.retired),
            MCOUNTINHIBIT => u64::from(csrs.cycle.inhibited) | u64::from(csrs.instret.inhibited) << 2,
            MFEATURE => csrs.mfeature,
            MISA_CSR => MISA,
            MARCHID => 1,
            MIMPID => 0x2018_1004,
            // The performance counters and their event selectors exist, and are zero.
            MVENDORID | MHARTID | PMPCFG2 | TSELECT | TDATA3 | 0x323..=0x33f | 0xb03..=0xb1f | 0xc03..=0xc1f => 0,
            _ => {
                return self
                    .mechanism_with_csr(number)
                    .and_then(|index| self.mechanisms[index].mechanism.read_csr(number, Privilege::Machine));
            }
        })
    }

    /// Writes a register from outside, as M mode would. False if there is none, or it is read-only.
    pub fn set_csr(&mut self, number: u16, value: u64) -> bool {
        match self.mechanism_with_csr(number) {
            Some(index) => self.write_mechanism_csr(index, number, Privilege::Machine, value),
            None if number >> 10 == 3 || self.csr(number).is_none() => false,
            None => {
                self.write_csr(number, value, 0);
                true
            }
        }
    }

    /// The access of a CSR instruction: the old value, or `None` if it is illegal.
    pub(crate) fn access_csr(&mut self, number: u16, reads: bool, update: Option<&impl Fn(u64) -> u64>) -> Option<u64> {
        let privilege = self.privilege();
        if !self.isa.csrs.allows(number, update.is_some()) {
            return None;
        }
        if let Some(index) = self.mechanism_with_csr(number) {
            let old = if reads { self.mechanisms[index].mechanism.read_csr(number, privilege)? } else { 0 };
            return update
                .is_none_or(|update| self.write_mechanism_csr(index, number, privilege, update(old)))
                .then_some(old);
        }
        let old = self.csr(number)?;
        self.volatile |= matches!(number, MCYCLE | CYCLE | MINSTRET | INSTRET | MIP | SIP);
        if let Some(update) = update {
            // The external line must not be copied into the bit that software writes.
            self.write_csr(number, update(if number == MIP { self.isa.csrs.software_pending } else { old }), 1);
        }
        Some(old)
    }

    /// `own` is what the write itself adds to the cycles and the instructions, which a counter does not see.
    fn write_csr(&mut self, number: u16, value: u64, own: u64) {
        let csrs = &mut self.isa.csrs;
        let merge = |old: u64, mask: u64| old & !mask | value & mask;
        let (clock, retired) = (self.clock + own, self.retired + own);
        let vector = value & if value & 1 == 1 { !0xfe } else { !2 };
        match number {
            FFLAGS => csrs.float.flags = Flags::from_bits(value as u8 & 31),
            FRM => csrs.frm = value as u8 & 7,
            FCSR => (csrs.float.flags, csrs.frm) = (Flags::from_bits(value as u8 & 31), value as u8 >> 5),
            MSTATUS | SSTATUS => {
                csrs.mstatus = merge(csrs.mstatus, if number == MSTATUS { MSTATUS_WRITABLE } else { SSTATUS_WRITABLE });
                // The FPU is either off or dirty, and MPP has no value 2.
                csrs.mstatus |= if csrs.float_enabled() { FS } else { 0 };
                csrs.mstatus = csrs.mstatus & !MPP | (csrs.previous_privilege() as u64) << 11;
                self.switch_context();
            }
            MTVEC => csrs.machine.tvec = vector & csrs.address_mask,
            STVEC => csrs.supervisor.tvec = sign_extend(vector, 39),
            MCOUNTEREN | SCOUNTEREN => csrs.trap_registers(number).counteren = value & 7,
            MSCRATCH | SSCRATCH => csrs.trap_registers(number).scratch = value,
            MEPC | SEPC => csrs.trap_registers(number).epc = sign_extend(value & !1, EXTENDED_ADDRESS_BITS),
            MTVAL | STVAL => csrs.trap_registers(number).tval = sign_extend(value, EXTENDED_ADDRESS_BITS),
            MCAUSE if value < 64 && csrs.extra_exceptions >> value & 1 != 0 => csrs.machine.cause = value,
            MCAUSE => csrs.machine.cause = value & (1 << 63 | 15),
            SCAUSE => csrs.supervisor.cause = value & (1 << 63 | 31),
            MIE_CSR => csrs.mie = value & ALL_INTERRUPTS,
            SIE_CSR => csrs.mie = merge(csrs.mie, csrs.mideleg),
            MIP => csrs.software_pending = value & SUPERVISOR_INTERRUPTS,
            SIP => csrs.software_pending = merge(csrs.software_pending, csrs.mideleg & SSIP),
            MEDELEG => csrs.medeleg = value & (DELEGABLE_EXCEPTIONS | csrs.extra_exceptions),
            MIDELEG => csrs.mideleg = value & SUPERVISOR_INTERRUPTS,
            // There are no ASIDs, and the data TLB keeps its entries until a fence.
            SATP if matches!(value >> 60, 0 | SV39) => {
                csrs.satp = value & (15 << 60 | csrs.address_mask >> PAGE_BITS);
                self.switch_context();
            }
            PMPCFG0 => csrs.pmp.set_config(value),
            PMPADDR0..=PMPADDR15 => csrs.pmp.set_address((number - PMPADDR0).into(), value),
            TDATA1 => csrs.trigger.set_control(value),
            TDATA2 => csrs.trigger.set_address(value),
            MCYCLE => csrs.cycle = Counter::new(value, csrs.cycle.inhibited, clock),
            MINSTRET => csrs.instret = Counter::new(value, csrs.instret.inhibited, retired),
            MCOUNTINHIBIT => {
                csrs.cycle = Counter::new(csrs.cycle.get(clock), value & 1 != 0, clock);
                csrs.instret = Counter::new(csrs.instret.get(retired), value & 4 != 0, retired);
            }
            MFEATURE => csrs.mfeature = value & 0x208,
            _ => {}
        }
        if matches!(number, SATP | PMPCFG0..=PMPADDR15 | TDATA1) {
            self.clear_filters();
        }
    }

    /// Lists the mode and the registers. Most load as a write from outside would, which keeps them legal.
    pub(crate) fn exchange_csrs(&mut self, x: &mut Exchange) {
        let mut addresses: Vec<_> = (PMPADDR0..PMPADDR0 + 8).filter_map(|number| self.csr(number)).collect();
        x.list("pmpaddr", &mut addresses);
        (0..).zip(addresses).for_each(|(index, value)| self.isa.csrs.pmp.set_address(index, value));
        // The others are views of these, or are kept in more bits than a write reaches.
        let is_own = |number| {
            number < CYCLE
                && !matches!(number, FFLAGS | FRM | SSTATUS | SIE_CSR | SIP | MIP | MEDELEG | PMPADDR0 | PMPADDR15)
        };
        for &(name, number) in NAMES.iter().filter(|(_, number)| is_own(*number)) {
            if let Some(value) = x.swap(name, || self.csr(number).unwrap_or(0)) {
                self.write_csr(number, value, 0);
            }
        }
        let csrs = &mut self.isa.csrs;
        x.field("mcause", &mut csrs.machine.cause);
        x.field("medeleg", &mut csrs.medeleg);
        x.field("mip", &mut csrs.software_pending);
        if let Some(mode) = x.swap("privilege", || csrs.privilege as u8) {
            self.set_privilege(
                [Privilege::User, Privilege::Supervisor, Privilege::User, Privilege::Machine][usize::from(mode % 4)],
            );
        }
    }

    /// The mode, and every register that does not change by itself.
    pub(crate) fn csr_state(&self) -> impl Iterator<Item = u64> {
        let numbers =
            NAMES.iter().map(|&(_, number)| number).filter(|&number| number < MCYCLE).chain(PMPADDR0..PMPADDR15);
        numbers.filter_map(|number| self.csr(number)).chain([self.privilege() as u64])
    }
}
