//! CSRs, traps and the fences that flush.

use super::space::{Privilege, Special};
use super::writer::{Writer, op};

impl Writer {
    /// The lowest privilege that the code being written may run at.
    fn privilege(&self) -> Privilege {
        self.mode.map_or(Privilege::User, |mode| mode.privilege)
    }

    fn paged(&self) -> bool {
        self.mode.is_some_and(|mode| mode.paged)
    }

    pub fn csr(&mut self) {
        let (value, rd) = (self.source(), self.result());
        let update = self.rng.pick(&["csrrw", "csrrs", "csrrc"]);
        let level = if self.privilege() == Privilege::Machine && self.rng.percent(70) { 'm' } else { 's' };
        match self.rng.below(if self.privilege() == Privilege::User { 5 } else { 11 }) {
            0 => self.fold_flags(),
            1 => op!(self, "csrr {rd}, {}", self.rng.pick(&["fflags", "frm", "fcsr"])),
            2 => op!(self, "csrrwi {rd}, frm, {}", self.rng.below(5)),
            3 => op!(self, "{update} {rd}, fflags, {value}"),
            4 => self.read_unchecked(&["cycle", "instret"]),
            5 | 6 => op!(self, "{update} {rd}, {level}scratch, {value}"),
            7 => op!(self, "{update}i {rd}, {level}scratch, {}", self.rng.below(32)),
            8 => op!(self, "csrw {level}{}, {value}", self.rng.pick(&["epc", "tval"])),
            // The interrupt enable, as around a critical section. No source is enabled.
            9 => op!(self, "{} sstatus, 2", self.rng.pick(&["csrsi", "csrci"])),
            _ => self.read_unchecked(&["sstatus", "scause", "sepc", "stvec", "satp", "sie"]),
        }
        self.stall(3);
    }

    /// Reads a CSR whose value must stay out of the checksum.
    fn read_unchecked(&mut self, names: &[&str]) {
        op!(self, "csrr tp, {}", self.rng.pick(names));
        if self.rng.percent(50) {
            op!(self, "addi tp, tp, 1");
        }
    }

    /// Writes four bytes that trap. The handler resumes after them.
    fn faulting(&mut self, text: &str) {
        self.directive(&format!("faulting {text}"), 4);
    }

    pub fn trap(&mut self) {
        let misaligned = if self.mix.portable { 0 } else { 3 };
        match self.rng.weighted(&[3, 1, 3, misaligned, if self.paged() { 6 } else { 0 }]) {
            0 => self.faulting("ecall"),
            1 => self.faulting("ebreak"),
            2 => self.illegal_instruction(),
            3 => {
                op!(self, "addi s1, s0, {}", self.rng.below(self.mix.hot_bytes / 2) * 2 + 1);
                let store = self.rng.percent(50);
                self.faulting_access(store);
            }
            _ => self.page_fault(),
        }
        self.cost.instructions += 10;
        self.stall(45);
    }

    fn illegal_instruction(&mut self) {
        // Two zero halfwords; a write to a read-only CSR; a reserved rounding mode.
        let mut choices = vec![".word 0", "csrw cycle, a0", ".insn r 0x53, 5, 1, f8, f9, f10"];
        match self.mode.map(|mode| mode.privilege) {
            Some(Privilege::User) => choices.extend(["csrr a0, sscratch", "sfence.vma", "sret"]),
            Some(Privilege::Supervisor) => choices.extend(["csrr a0, mscratch", "mret"]),
            _ => {}
        }
        let choice = self.rng.pick(&choices);
        self.faulting(choice);
    }

    /// An access through `s1` that traps.
    fn faulting_access(&mut self, store: bool) {
        let register = self.source();
        let text = match self.rng.below(6) {
            0 => format!("{} f8, 0(s1)", if store { "fsd" } else { "fld" }),
            // QEMU reports some of an AMO's faults as a load's.
            1 if store && !self.mix.portable => format!("amoadd.d {register}, a0, (s1)"),
            _ => format!("{}{} {register}, 0(s1)", if store { 's' } else { 'l' }, self.rng.pick(&['h', 'w', 'd'])),
        };
        self.faulting(&text);
    }

    fn page_fault(&mut self) {
        use Special::{Clean, ExecuteOnly, OtherPrivilege, ReadOnly, Unaccessed, Unmapped};
        // Hardware may set the A and D bits instead of trapping, as QEMU does.
        let pages = [Unmapped, ReadOnly, ExecuteOnly, OtherPrivilege, Unaccessed, Clean];
        let page = self.rng.pick(&pages[..if self.mix.portable { 4 } else { 6 }]);
        let offset = 8 * self.rng.below(2);
        self.constant("s1", page.address() + offset);
        if page != ExecuteOnly && !self.leaf && self.rng.percent(25) {
            // The handler resumes a failed fetch at `ra`.
            return op!(self, "jalr s1");
        }
        let readable = matches!(page, ReadOnly | Clean);
        if readable && self.rng.percent(50) {
            op!(self, "ld {}, 0(s1)", self.result());
        }
        let store = readable || self.rng.percent(50);
        self.faulting_access(store);
    }

    pub fn flush_translations(&mut self) {
        if self.privilege() == Privilege::User {
            return;
        }
        match self.rng.below(if self.paged() { 7 } else { 3 }) {
            0 => op!(self, "sfence.vma"),
            1 => op!(self, "sfence.vma {}", self.rng.pick(&["s0", "s9", "sp"])),
            2 => {
                op!(self, "auipc s1, 0");
                op!(self, "sfence.vma s1");
            }
            3 => {
                op!(self, "csrr tp, satp");
                op!(self, "csrw satp, tp");
            }
            4 => {
                op!(self, "li s1, 0");
                op!(self, "sfence.vma zero, s1");
            }
            _ => self.remap(),
        }
        self.stall(if self.paged() { 70 } else { 5 });
    }

    /// Moves a page between two hot frames, and reads through the new mapping.
    fn remap(&mut self) {
        self.instruction("li s1, MOVING_PTE", 32);
        op!(self, "ld t0, 0(s1)");
        op!(self, "xori t0, t0, 1 << 10");
        op!(self, "sd t0, 0(s1)");
        self.constant("s1", Special::Moving.address());
        op!(self, "sfence.vma s1");
        op!(self, "ld t0, 0(s1)");
        self.fold("t0");
    }

    pub fn fence_instructions(&mut self) {
        op!(self, "fence.i");
        // Everything that runs afterwards misses once more.
        self.stall(600);
    }

    /// Changes the immediate of an instruction that is about to run.
    pub fn rewrite_code(&mut self) {
        let site = self.label();
        self.address("s1", site);
        op!(self, "slli t0, {}, 4", self.source());
        // The upper half holds the immediate, and the top of rs1's number, which for `gp` is 1.
        op!(self, "ori t0, t0, 1");
        op!(self, "sh t0, 2(s1)");
        self.fence_instructions();
        self.place(site);
        op!(self, "xori gp, gp, 0");
    }
}
