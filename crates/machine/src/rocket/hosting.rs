//! Standing in for M mode's firmware, and for S mode's kernel.

use config::Key;
use core_isa::riscv::{Exception, Hart, Interrupts, Rv64, Trap};
use devices::{Boot, Disk, SbiEffect};
use mmu::{Access, Fence, Privilege};
use pkeys::Pkey;
use process::{Event, Fault, Registers, Stale};

use super::{A0, A1, RocketBoard};
use crate::board::{HostView, Time};
use crate::keys::keys;
use crate::software::{Emulation, Hosting};

const fn cost(name: &'static str, default: &'static str, doc: &'static str) -> Key {
    Key::integer(name, default, 0, 1 << 24, doc)
}

keys! {
    KEYS:
    CALL = cost("firmware.call", "387", "Measured on OpenSBI: an SBI call or a trap that is passed on, beside its flushes");
    RDTIME = cost("firmware.rdtime", "435", "Measured on OpenSBI: a read of `time`");
    MISALIGNED = cost("firmware.misaligned", "725", "Measured on OpenSBI: a misaligned load or store");
    TIMER = cost("firmware.timer", "198", "Measured on OpenSBI: passing on a timer interrupt");
}

const FCSR: u16 = 0x003;
const SSTATUS: u16 = 0x100;
const SATP: u16 = 0x180;
const MIP: u16 = 0x344;
const FLOAT_REGISTERS: u8 = 32;

pub(super) fn fence(stale: Stale) -> Option<Fence> {
    match stale {
        Stale::Page(address) => Some(Fence::Address(address)),
        Stale::Translations => Some(Fence::All),
        Stale::Code => None,
    }
}

impl RocketBoard {
    fn answer_sbi(&mut self, view: &mut HostView<Rv64>, time: Time) -> Option<Stale> {
        let mut registers = std::array::from_fn(|index| view.cpu.register(A0 + index as u8));
        let effect = self.virt.sbi(&mut registers, time.ticks(), view);
        let hart = &mut *view.cpu;
        hart.set_register(A0, registers[0]);
        hart.set_register(A1, registers[1]);
        hart.pc = hart.pc.wrapping_add(4);
        match effect {
            SbiEffect::FenceInstructions => return Some(Stale::Code),
            SbiEffect::FenceTranslations => return Some(Stale::Translations),
            SbiEffect::Ipi(raises) => _ = hart.set_csr(MIP, u64::from(raises) << 1),
            SbiEffect::Suspend => hart.asleep = true,
            SbiEffect::None => {}
        }
        None
    }
}

fn is_timer(trap: Trap) -> bool {
    trap.interrupt && 1 << trap.kind.code == Interrupts::STIP.bits()
}

impl Hosting<Rv64> for RocketBoard {
    const LEVELS: [&str; 3] = ["user", "supervisor", "machine"];
    const ARGUMENT: u8 = A0;
    const LINK: u8 = 1;
    const STACK: u8 = 2;
    const INIT: &[u8] = include_bytes!("../../../../guest/run/init-riscv64.elf");

    #[inline]
    fn level(hart: &Hart) -> usize {
        (hart.privilege() as usize).min(2)
    }

    fn integer(hart: &Hart, number: u8) -> u64 {
        hart.register(number)
    }

    fn set_integer(hart: &mut Hart, number: u8, value: u64) {
        hart.set_register(number, value);
    }

    fn attach_disk(&mut self, disk: Disk) {
        self.virt.attach_disk(disk);
    }

    fn disk(&mut self) -> Option<&mut Disk> {
        self.virt.disk()
    }

    fn device_tree(&self, boot: &Boot) -> Vec<u8> {
        boot.riscv_tree()
    }

    fn start_kernel(&mut self, hart: &mut Hart, tree: u64, stands_in: bool) {
        hart.set_register(A1, tree);
        self.stands_in = stands_in;
        if stands_in {
            self.virt.set_timer(u64::MAX, 0);
            hart.hand_to_supervisor();
        }
    }

    fn start_program(&mut self, hart: &mut Hart, root: u64) {
        self.start_kernel(hart, 0, true);
        hart.set_csr(SSTATUS, 3 << 13);
        hart.set_csr(SATP, 8 << 60 | root >> 12);
        hart.set_privilege(Privilege::User);
    }

    fn thread(hart: &Hart) -> Registers {
        Registers {
            pc: hart.pc,
            x: std::array::from_fn(|number| hart.register(number as u8)),
            v: std::array::from_fn(|number| hart.register(FLOAT_REGISTERS + number as u8).into()),
            float_status: hart.csr(FCSR).unwrap_or(0),
            ..Registers::default()
        }
    }

    fn set_thread(hart: &mut Hart, registers: &Registers) {
        let values = registers.x.into_iter().chain(registers.v.map(|value| value as u64));
        (0..).zip(values).for_each(|(number, value)| hart.set_register(number, value));
        hart.set_csr(FCSR, registers.float_status);
        hart.pc = registers.pc;
    }

    fn invalidate(hart: &mut Hart, stale: Stale) {
        fence(stale).into_iter().for_each(|fence| hart.fence_translations(fence));
    }

    /// Those that OpenSBI does not delegate.
    #[inline]
    fn is_firmwares(&self, trap: Trap) -> bool {
        self.stands_in && (is_timer(trap) || !trap.interrupt && matches!(trap.kind.code, 1 | 2 | 4..=7 | 9))
    }

    fn emulate(&mut self, view: &mut HostView<Rv64>, trap: Trap, time: Time) -> Emulation<Trap> {
        match trap.kind {
            _ if is_timer(trap) => Emulation::new(Some(&TIMER), Some(trap)),
            Exception::SUPERVISOR_ECALL => Emulation {
                stale: self.answer_sbi(view, time),
                has_used_devices: true,
                ..Emulation::new(Some(&CALL), None)
            },
            Exception::MISALIGNED_LOAD | Exception::MISALIGNED_STORE => {
                Emulation::new(Some(&MISALIGNED), view.cpu.emulate_misaligned(trap).err())
            }
            Exception::ILLEGAL_INSTRUCTION
                if view.cpu.emulate_time(trap.value as u32, self.virt.mtime(time.ticks())) =>
            {
                Emulation::new(Some(&RDTIME), None)
            }
            _ => Emulation::new(self.is_firmwares(trap).then_some(&CALL), Some(trap)),
        }
    }

    fn event(hart: &mut Hart, trap: Trap) -> Event {
        match trap.kind {
            Exception::USER_ECALL => {
                hart.pc = hart.pc.wrapping_add(4);
                Event::Call
            }
            Exception::FETCH_PAGE_FAULT => Event::PageFault(trap.value, Access::Fetch),
            Exception::LOAD_PAGE_FAULT => Event::PageFault(trap.value, Access::Load),
            Exception::STORE_PAGE_FAULT => Event::PageFault(trap.value, Access::Store),
            Exception::MISALIGNED_LOAD | Exception::MISALIGNED_STORE => Event::Fault(Fault::misaligned(trap.value)),
            Exception::BREAKPOINT => Event::Fault(Fault::breakpoint(hart.pc)),
            Exception { code: 24, .. } => Event::Fault(Fault::sealed(hart.pc, Pkey::from_bits(trap.value))),
            Exception { code: 25, .. } => Event::CamMiss(Pkey::from_bits(trap.value)),
            _ => Event::Fault(Fault::illegal(hart.pc)),
        }
    }
}
