//! Standing in for a boot loader, and for EL0's kernel. PSCI needs no more than a call to the host.

use core_isa::aarch64::{Aarch64, Pe, Trap, UserTrap};
use devices::{Boot, Disk};
use process::{Event, Fault, Registers, Stale};

use super::A55Board;
use crate::board::{HostView, Time};
use crate::software::{Emulation, Hosting, KERNEL_COSTS};

impl Hosting<Aarch64> for A55Board {
    const LEVELS: [&str; 3] = ["el0", "el1", "el2"];
    const ARGUMENT: u8 = 0;
    const LINK: u8 = 30;
    const STACK: u8 = 31;
    const INIT: &[u8] = include_bytes!("../../../../guest/run/init-aarch64.elf");

    #[inline]
    fn level(pe: &Pe) -> usize {
        pe.level() as usize
    }

    fn integer(pe: &Pe, number: u8) -> u64 {
        pe.register(number)
    }

    fn set_integer(pe: &mut Pe, number: u8, value: u64) {
        pe.set_register(number, value);
    }

    fn attach_disk(&mut self, disk: Disk) {
        self.virt.attach_disk(disk);
    }

    fn disk(&mut self) -> Option<&mut Disk> {
        self.virt.disk()
    }

    fn device_tree(&self, boot: &Boot) -> Vec<u8> {
        boot.arm_tree(self.has_el2)
    }

    fn start_kernel(&mut self, pe: &mut Pe, tree: u64, _: bool) {
        pe.set_register(0, tree);
    }

    fn start_program(&mut self, pe: &mut Pe, root: u64) {
        pe.start_application(root);
    }

    fn thread(pe: &Pe) -> Registers {
        let [flags, control, status, thread_pointer] = pe.thread_registers();
        let (x, v) = (
            std::array::from_fn(|number| pe.register(number as u8)),
            std::array::from_fn(|number| pe.vector(number as u8)),
        );
        Registers { pc: pe.pc, x, v, float_status: control << 32 | status, flags, thread_pointer }
    }

    fn set_thread(pe: &mut Pe, registers: &Registers) {
        let &Registers { pc, x, v, float_status, flags, thread_pointer } = registers;
        for (number, (integer, vector)) in (0..).zip(x.into_iter().zip(v)) {
            pe.set_register(number, integer);
            pe.set_vector(number, vector);
        }
        pe.set_thread_registers([flags, float_status >> 32, float_status & 0xffff_ffff, thread_pointer]);
        pe.pc = pc;
    }

    fn invalidate(pe: &mut Pe, stale: Stale) {
        match stale {
            Stale::Page(address) => pe.invalidate_translations(Some(address)),
            Stale::Translations => pe.invalidate_translations(None),
            Stale::Code => {}
        }
    }

    fn emulate(&mut self, view: &mut HostView<Aarch64>, trap: Trap, _: Time) -> Emulation<Trap> {
        if view.cpu.emulate(trap) {
            Emulation::new(Some(&KERNEL_COSTS[0]), None)
        } else {
            Emulation::new(None, Some(trap))
        }
    }

    fn event(pe: &mut Pe, trap: Trap) -> Event {
        match pe.user_trap(trap) {
            UserTrap::Call => Event::Call,
            UserTrap::PageFault(address, access) => Event::PageFault(address, access),
            UserTrap::Misaligned(address) => Event::Fault(Fault::misaligned(address)),
            UserTrap::Breakpoint => Event::Fault(Fault::breakpoint(pe.pc)),
            UserTrap::Illegal => Event::Fault(Fault::illegal(pe.pc)),
        }
    }
}
