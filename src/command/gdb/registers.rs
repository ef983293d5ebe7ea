//! The registers that a debugger sees, and their description for it.

use std::fmt::Write;

use loader::Isa;
use machine::Inspect;

use crate::Machine;

const MECHANISMS: &str = "org.tollgate.mechanisms";
const CSRS: &str = "mstatus misa medeleg mideleg mie mip mtvec mscratch mepc mcause mtval mcycle minstret \
    sstatus sie sip stvec sscratch sepc scause stval satp";
const SYSTEM_REGISTERS: &str = "sctlr_el1 tcr_el1 ttbr0_el1 ttbr1_el1 vbar_el1 elr_el1 spsr_el1 esr_el1 far_el1 tpidr_el0 \
    tpidr_el1 hcr_el2 vttbr_el2 vbar_el2 elr_el2 spsr_el2 esr_el2 far_el2";

struct Register {
    feature: &'static str,
    name: String,
    bytes: usize,
    kind: &'static str,
    /// The machine's registers that make it up: as halves if it is wide, or else as fields.
    parts: Vec<String>,
}

/// In the order of gdb's packets. Those of the mechanisms come last, and cannot be written.
pub struct Registers {
    architecture: &'static str,
    list: Vec<Register>,
}

impl Registers {
    pub fn of(machine: &Machine) -> Registers {
        let mut list = Vec::new();
        let mut add = |feature, names: Vec<String>, bytes, kind| {
            list.extend(names.into_iter().map(|name| Register {
                feature,
                parts: vec![name.clone()],
                name,
                bytes,
                kind,
            }));
        };
        let numbered = |letter, count| (0..count).map(|number| format!("{letter}{number}")).collect::<Vec<_>>();
        let named =
            |names: &str| names.split(' ').filter(|name| machine.register(name).is_ok()).map(String::from).collect();
        let is_riscv = machine.isa() == Isa::Rv64;
        if is_riscv {
            add("org.gnu.gdb.riscv.cpu", numbered('x', 32), 8, "int");
            add("org.gnu.gdb.riscv.cpu", named("pc"), 8, "code_ptr");
            add("org.gnu.gdb.riscv.fpu", numbered('f', 32), 8, "ieee_double");
            add("org.gnu.gdb.riscv.fpu", named("fcsr"), 4, "int");
            add("org.gnu.gdb.riscv.csr", named(CSRS), 8, "int");
        } else {
            add("org.gnu.gdb.aarch64.core", numbered('x', 31), 8, "int");
            add("org.gnu.gdb.aarch64.core", named("sp"), 8, "data_ptr");
            add("org.gnu.gdb.aarch64.core", named("pc"), 8, "code_ptr");
            add("org.gnu.gdb.aarch64.core", vec!["cpsr".into()], 4, "int");
            add("org.gnu.gdb.aarch64.fpu", numbered('v', 32), 16, "uint128");
            add("org.gnu.gdb.aarch64.fpu", named("fpsr fpcr"), 4, "int");
            add("org.tollgate.system", named(SYSTEM_REGISTERS), 8, "uint64");
        }
        let plain = |name: String| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        add(MECHANISMS, machine.mechanism_registers().into_iter().map(|(name, _)| plain(name)).collect(), 8, "uint64");
        for Register { feature, name, bytes, parts, .. } in &mut list {
            match (*feature, name.as_str(), *bytes) {
                (MECHANISMS, ..) => parts.clear(),
                (_, "cpsr", _) => *parts = ["nzcv", "daif", "currentel", "spsel"].map(String::from).into(),
                (.., 16) => *parts = [0, 1].map(|half| format!("{name}.d[{half}]")).into(),
                _ => {}
            }
        }
        Registers { architecture: if is_riscv { "riscv:rv64" } else { "aarch64" }, list }
    }

    pub fn to_xml(&self) -> String {
        let mut xml = format!(
            "<?xml version=\"1.0\"?><target version=\"1.0\"><architecture>{}</architecture>",
            self.architecture
        );
        for group in self.list.chunk_by(|one, next| one.feature == next.feature) {
            _ = write!(xml, "<feature name=\"{}\">", group[0].feature);
            for Register { feature, name, bytes, kind, .. } in group {
                let group = if *feature == MECHANISMS { " group=\"mechanisms\"" } else { "" };
                _ = write!(xml, "<reg name=\"{name}\" bitsize=\"{}\" type=\"{kind}\"{group}/>", 8 * bytes);
            }
            xml += "</feature>";
        }
        xml + "</target>"
    }

    pub fn read(&self, machine: &Machine) -> Vec<u8> {
        let value = |register: &Register| {
            let parts = register.parts.iter().map(|part| u128::from(machine.register(part).unwrap_or(0)));
            parts.rev().fold(0, |all, part| all << if register.bytes == 16 { 64 } else { 0 } | part)
        };
        let own = self
            .list
            .iter()
            .filter(|it| !it.parts.is_empty())
            .flat_map(|it| value(it).to_le_bytes().into_iter().take(it.bytes));
        own.chain(machine.mechanism_registers().into_iter().flat_map(|(_, value)| value.to_le_bytes())).collect()
    }

    /// Writes only those that have changed, since a write may cost cycles.
    pub fn write(&self, machine: &mut Machine, bytes: &[u8]) -> Option<()> {
        let (old, mut at) = (self.read(machine), 0);
        for register in &self.list {
            let span = at..at + register.bytes;
            at = span.end;
            if let Some(new) = bytes.get(span.clone()).filter(|new| **new != old[span]) {
                register.parts.first()?;
                for (part, half) in register.parts.iter().zip(new.chunks(8)) {
                    machine.set_register(part, half.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte))).ok()?;
                }
            }
        }
        Some(())
    }
}
