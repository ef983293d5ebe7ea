//! Puts phases, functions and data together.

use std::ops::Range;

use super::space::{self, Mode, PAGE, Privilege, Tables, View};
use super::writer::{Cost, DATA, Label, Writer, op};
use super::{MIN_INSTRUCTIONS, float};
use crate::rng::Rng;

/// Misaligned accesses, illegal instructions, `ecall` from U mode and page faults. A breakpoint ends a phase.
const DELEGABLE: u64 = 0xb154;
const PAGE_FAULTS: u64 = 0xb000;

pub struct Program {
    pub assembly: String,
    /// The sections that the linker must put at given addresses.
    pub sections: Vec<(String, u64)>,
    /// Whether every correct RV64GC machine, QEMU included, computes the same checksum.
    pub portable: bool,
    pub guessed_cycles: u64,
    pub summary: String,
}

struct Phase {
    mode: Mode,
    entry: Label,
    /// Its functions, among all.
    functions: Range<usize>,
    cost: Cost,
}

impl Program {
    /// Draws a program of about `size` written instructions, or nothing if the draw does not fit.
    pub fn draw(rng: Rng, size: u64) -> Option<Program> {
        let mut writer = Writer::new(rng);
        let count = writer.rng.range(1..=if size > 4000 { 2 } else { 4 });
        let length = writer.rng.range(MIN_INSTRUCTIONS..=MIN_INSTRUCTIONS * 3 / 2);
        // A large program has no time for inner loops.
        let growth = (100 * length / size / writer.rng.range(6..=20)).saturating_sub(50);
        while writer.written < size / 8 {
            writer.function(growth);
        }
        let shared = writer.callees.clone();
        let mut phases = Vec::new();
        for _ in 0..count {
            writer.callees.clone_from(&shared);
            phases.push(writer.phase(size * 7 / 8 / count, length.div_ceil(count), growth)?);
        }

        let mut program = Program {
            assembly: String::new(),
            sections: Vec::new(),
            portable: writer.mix.portable,
            guessed_cycles: phases.iter().map(|phase| phase.cost.cycles).sum(),
            summary: String::new(),
        };
        let (places, mut image) = scatter(&mut writer)?;
        let modes: Vec<_> = phases.iter().map(|phase| describe(phase.mode)).collect();
        let scope = if program.portable { "comparable with QEMU" } else { "relies on Rocket's choices" };
        program.summary =
            format!("{} instructions in {} places; {}; {scope}", writer.written, places.len(), modes.join(", "));
        image.push(space::JUMP_TABLES..space::JUMP_TABLES + writer.tables.bytes);
        image.extend([space::HOT..space::HOT + space::HOT_PAGES * PAGE, space::STACK]);

        let mut tables = Tables::default();
        let mut view = |phase: &Phase| match phase.mode.paged {
            true => tables.view(&mut writer.rng, phase.mode.privilege, &image, writer.mix.wide_mask),
            false => View::default(),
        };
        let views: Vec<_> = phases.iter().map(&mut view).collect();
        program.write_main(&mut writer, &phases, &views);
        for (number, place) in places.iter().enumerate() {
            program.section(&format!(".code{number}"), "ax", place.address);
            for &index in &place.functions {
                if let Some(owner) = phases.iter().position(|phase| phase.functions.contains(&index)) {
                    program.line(format!(".set MOVING_PTE, {:#x}", views[owner].moving_pte));
                }
                program.assembly += &writer.functions[index].text;
            }
        }
        program.write_data(&mut writer, &tables);
        Some(program)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.assembly += &format!("    {}\n", text.as_ref());
    }

    fn section(&mut self, name: &str, flags: &str, address: u64) {
        self.line(format!(".section {name}, \"{flags}R\", @progbits"));
        self.sections.push((name.to_owned(), address));
    }

    fn write_main(&mut self, writer: &mut Writer, phases: &[Phase], views: &[View]) {
        self.assembly += &format!("// {}\n", self.summary);
        self.line(format!(".set CAUSES_WITH_TVAL, {:#x}", if self.portable { PAGE_FAULTS } else { 0xffff }));
        self.assembly += "#include \"support.inc\"\n    begin_run\n";
        for register in DATA.iter().chain(&["s8", "gp", "s10", "s11"]) {
            self.line(format!("li {register}, {}", writer.rng.signed(32)));
        }
        for (phase, view) in phases.iter().zip(views) {
            let some = writer.rng.bits() & DELEGABLE;
            let delegated = writer.rng.pick(&[0, DELEGABLE, DELEGABLE, some]);
            self.line(format!("li sp, {:#x}", space::STACK.end.wrapping_add(view.image_offset)));
            self.line(format!("li s0, {:#x}", space::HOT.wrapping_add(view.image_offset)));
            self.line(format!("li s9, {:#x}", space::WIDE.wrapping_add(view.wide_offset)));
            let (entry, privilege) = (phase.entry, phase.mode.privilege as u8);
            self.line(format!(
                "phase {entry}, {:#x}, {privilege}, {:#x}, {delegated:#x}",
                view.image_offset, view.satp
            ));
        }
        self.line("end_run");
    }

    fn write_data(&mut self, writer: &mut Writer, tables: &Tables) {
        self.section(".tables", "a", space::JUMP_TABLES);
        self.assembly += &writer.tables.text;
        self.section(".hot", "aw", space::HOT);
        for _ in 0..space::CONSTANTS / 8 {
            self.line(format!(".dword {:#x}", writer.rng.bits()));
        }
        self.assembly += &float::constants(&mut writer.rng);

        // The driver's `struct layout`.
        self.assembly += "    .section .rodata\n    .balign 8\n    .globl layout\nlayout:\n";
        let hot_mask = (space::HOT_PAGES.next_power_of_two() - 1) * PAGE + writer.mix.hot_bytes.saturating_sub(64);
        self.line(format!(".dword {:#x}, {hot_mask:#x}", space::HOT));
        self.line(format!(".dword {:#x}, {:#x}", space::WIDE, writer.mix.wide_mask));
        self.line(format!(".dword {}", tables.entries.len()));
        for (address, entry) in &tables.entries {
            self.line(format!(".word {address:#x}, {entry:#x}"));
        }
    }
}

fn describe(mode: Mode) -> String {
    format!("{:?}{}", mode.privilege, if mode.paged { " paged" } else { "" }).to_lowercase()
}

impl Writer {
    /// Writes about `size` instructions of functions, and a loop that runs them for `length` instructions or more.
    fn phase(&mut self, size: u64, length: u64, growth: u64) -> Option<Phase> {
        let privilege = self.rng.pick(&[Privilege::Machine, Privilege::Supervisor, Privilege::User]);
        let mode = Mode { privilege, paged: privilege != Privilege::Machine && self.rng.percent(90) };
        self.mode = Some(mode);
        let (first, start) = (self.functions.len(), self.written);
        while self.written < start + size {
            self.function(growth);
        }

        let (entry, top) = (self.begin(), self.label());
        op!(self, "addi s10, zero, %lo({top}_count)");
        // Pieces may use the bottom of a frame.
        op!(self, "addi sp, sp, -{}", space::FRAME_DATA);
        self.place(top);
        (self.leaf, self.loops, self.nesting) = (false, 1, 1);
        let mut round = self.apart(|writer| {
            writer.pieces(4);
            for callee in writer.callees.clone().into_iter().filter(|callee| !callee.called) {
                writer.call_to(callee);
            }
            writer.count_down("s10", top);
        });
        (self.loops, self.nesting) = (0, 0);
        let rounds = length.div_ceil(round.instructions).max(3);
        self.directive(&format!(".set {top}_count, {rounds}"), 0);
        self.directive("end_phase", 8);
        self.end();

        // About 20 instructions share a line, and a miss takes about 40 cycles.
        let cold = 2 * (self.written - start);
        round.cycles += cold * size.min(6000) / 8000;
        let cost = round * rounds + Cost { instructions: 0, cycles: cold };
        // The count must fit an immediate.
        (rounds < 2048).then_some(Phase { mode, entry, functions: first..self.functions.len(), cost })
    }
}

/// Functions that lie together.
struct Place {
    address: u64,
    functions: Vec<usize>,
}

/// Spreads the functions over pages and over the BTB's 16 KiB regions. Also returns the memory that they cover.
fn scatter(writer: &mut Writer) -> Option<(Vec<Place>, Vec<Range<u64>>)> {
    let Writer { rng, functions, .. } = writer;
    let mut order: Vec<_> = (0..functions.len()).collect();
    rng.shuffle(&mut order);
    let per_place = order.len().div_ceil(rng.pick(&[1, 2, 5, 10, 20, 40]));
    let (mut places, mut covered, mut free) = (Vec::new(), Vec::new(), space::CODE.start);
    for group in order.chunks(per_place) {
        // Starting just below a page's end puts an instruction across it now and then.
        let within = if rng.percent(30) { PAGE - 64 } else { 64 * rng.below(64) };
        let address = free.next_multiple_of(PAGE) + rng.below(6) * PAGE + within;
        free = address + group.iter().map(|&index| functions[index].bytes).sum::<u64>() + 64;
        places.push(Place { address, functions: group.to_vec() });
        covered.push(address..free);
    }
    (free <= space::CODE.end).then_some((places, covered))
}
