//! A GICv2 for one core, without the security and virtualization extensions.

use saved::Exchange;

/// 16 software-generated interrupts, 16 private ones and 256 shared ones, as on QEMU's board.
const LINES: usize = 288;
const SGIS: usize = 16;
const SPURIOUS: u32 = 1023;
/// What `GICC_IAR` gives for a group-1 interrupt that it may not acknowledge.
const OTHER_GROUP: u32 = 1022;
const IDLE_PRIORITY: u16 = 0x100;

// Bits of `GICC_CTLR`, above those that enable the groups.
const ACK_CTL: u32 = 1 << 2;
const FIQ_EN: u32 = 1 << 3;
const CBPR: u32 = 1 << 4;
const EOI_MODE: u32 = 1 << 9;

/// One of the core's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// IRQ.
    Irq,
    /// FIQ.
    Fiq,
}

#[derive(Clone, Copy, Debug, Default)]
struct Line {
    group_1: bool,
    enabled: bool,
    /// Pending by an edge or by software.
    latched: bool,
    active: bool,
    is_edge: bool,
    level: bool,
    priority: u8,
}

impl Line {
    fn is_pending(&self) -> bool {
        self.latched || self.level && !self.is_edge
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Gic {
    lines: [Line; LINES],
    /// `GICD_CTLR` and `GICC_CTLR`.
    forwards: u32,
    control: u32,
    priority_mask: u8,
    /// For each group, how many low bits of a priority do not count for preemption.
    subpriority_bits: [u32; 2],
    /// A bit for each group priority that is active.
    active_priorities: u128,
}

impl Default for Gic {
    fn default() -> Self {
        let lines = std::array::from_fn(|id| Line { enabled: id < SGIS, is_edge: id < SGIS, ..Line::default() });
        Gic { lines, forwards: 0, control: 0, priority_mask: 0, subpriority_bits: [1; 2], active_priorities: 0 }
    }
}

impl Gic {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.column("gic.IGROUPR", &mut self.lines, |line| &mut line.group_1);
        x.column("gic.ISENABLER", &mut self.lines, |line| &mut line.enabled);
        x.column("gic.latched", &mut self.lines, |line| &mut line.latched);
        x.column("gic.ISACTIVER", &mut self.lines, |line| &mut line.active);
        x.column("gic.ICFGR", &mut self.lines, |line| &mut line.is_edge);
        x.column("gic.level", &mut self.lines, |line| &mut line.level);
        x.column("gic.IPRIORITYR", &mut self.lines, |line| &mut line.priority);
        x.field("gic.GICD_CTLR", &mut self.forwards);
        x.field("gic.GICC_CTLR", &mut self.control);
        x.field("gic.PMR", &mut self.priority_mask);
        x.field("gic.subpriority_bits", &mut self.subpriority_bits);
        x.field("gic.APR", &mut self.active_priorities);
    }

    pub fn set_level(&mut self, id: usize, level: bool) {
        let line = &mut self.lines[id];
        line.latched |= line.is_edge && level && !line.level;
        line.level = level;
    }

    fn running_priority(&self) -> u16 {
        2 * self.active_priorities.trailing_zeros() as u16
    }

    fn group_priority(&self, line: &Line) -> u16 {
        let bits = self.subpriority_bits[usize::from(line.group_1 && self.control & CBPR == 0)];
        u16::from(line.priority) >> bits << bits
    }

    fn is_forwarded(&self, line: &Line) -> bool {
        line.enabled && !line.active && self.forwards >> u32::from(line.group_1) & 1 != 0
    }

    /// The most urgent interrupt that is pending.
    fn best(&self) -> Option<usize> {
        let candidates = self.lines.iter().enumerate().filter(|(_, line)| line.is_pending() && self.is_forwarded(line));
        candidates.min_by_key(|(_, line)| line.priority).map(|(id, _)| id)
    }

    /// What an interrupt would raise, if it were the most urgent.
    pub fn signal_of(&self, id: usize) -> Option<Signal> {
        let line = &self.lines[id];
        let passes = self.is_forwarded(line)
            && self.control >> u32::from(line.group_1) & 1 != 0
            && line.priority < self.priority_mask
            && self.group_priority(line) < self.running_priority();
        passes.then_some(if self.control & FIQ_EN != 0 && !line.group_1 { Signal::Fiq } else { Signal::Irq })
    }

    pub fn signal(&self) -> Option<Signal> {
        self.signal_of(self.best()?)
    }

    /// The number that a register gives for an interrupt. The `aliased` registers are for group 1.
    fn identify(&self, id: Option<usize>, aliased: bool) -> u32 {
        match id.map(|id| (id, self.lines[id].group_1)) {
            Some((_, true)) if !aliased && self.control & ACK_CTL == 0 => OTHER_GROUP,
            Some((id, group_1)) if group_1 || !aliased => id as u32,
            _ => SPURIOUS,
        }
    }

    fn acknowledge(&mut self, aliased: bool) -> u32 {
        let id = self.identify(self.best().filter(|&id| self.signal_of(id).is_some()), aliased);
        if let Some(&line) = self.lines.get(id as usize) {
            self.active_priorities |= 1 << (self.group_priority(&line) / 2);
            self.lines[id as usize] = Line { active: true, latched: false, ..line };
        }
        id
    }

    pub fn read_interface(&mut self, offset: u64) -> u32 {
        match offset {
            0x00 => self.control,
            0x04 => self.priority_mask.into(),
            0x08 => self.subpriority_bits[0] - 1,
            0x0c | 0x20 => self.acknowledge(offset == 0x20),
            0x14 => self.running_priority().min(IDLE_PRIORITY - 1).into(),
            0x18 | 0x28 => {
                self.identify(self.best().filter(|&id| self.lines[id].priority < self.priority_mask), offset == 0x28)
            }
            0x1c => self.subpriority_bits[1],
            0xd0..0xe0 => (self.active_priorities >> (8 * (offset - 0xd0))) as u32,
            0xfc => 0x0002_043b,
            _ => 0,
        }
    }

    pub fn write_interface(&mut self, offset: u64, value: u32) {
        let line = self.lines.get_mut(value as usize % 1024);
        match (offset, line) {
            (0x00, _) => self.control = value & 0x21f,
            (0x04, _) => self.priority_mask = value as u8,
            (0x08, _) => self.subpriority_bits[0] = value % 8 + 1,
            (0x10 | 0x24, Some(line)) if self.active_priorities != 0 => {
                self.active_priorities &= self.active_priorities - 1;
                line.active &= self.control & EOI_MODE != 0;
            }
            (0x1c, _) => self.subpriority_bits[1] = (value % 8).max(1),
            (0xd0..0xe0, _) => {
                let shift = 8 * (offset - 0xd0);
                self.active_priorities = self.active_priorities & !(0xffff_ffff << shift) | u128::from(value) << shift;
            }
            (0x1000, Some(line)) => line.active = false,
            _ => {}
        }
    }

    /// One byte of the distributor, in which each interrupt has one, two or eight bits.
    pub fn read_distributor(&self, offset: usize) -> u8 {
        let bits = |width: usize, value: fn(&Line) -> bool| {
            let lines = self.lines.iter().skip(offset % (0x80 * width) * 8 / width).take(8 / width);
            lines.enumerate().map(|(at, line)| u8::from(value(line)) << (at * width + width - 1)).sum()
        };
        match offset {
            0x000 => self.forwards as u8,
            0x004 => (LINES / 32 - 1) as u8,
            0x008..0x00a => [0x3b, 0x04][offset % 2],
            0x080..0x100 => bits(1, |line| line.group_1),
            0x100..0x200 => bits(1, |line| line.enabled),
            0x200..0x300 => bits(1, Line::is_pending),
            0x300..0x400 => bits(1, |line| line.active),
            0x400..0x800 => self.lines.get(offset - 0x400).map_or(0, |line| line.priority),
            0xc00..0xd00 => bits(2, |line| line.is_edge),
            0xf10..0xf30 => self.lines[offset % SGIS].latched.into(),
            0xfd0..0x1000 if offset.is_multiple_of(4) => {
                [4, 0, 0, 0, 0x90, 0xb4, 0x2b, 0, 0x0d, 0xf0, 0x05, 0xb1][(offset - 0xfd0) / 4]
            }
            _ => 0,
        }
    }

    pub fn write_distributor(&mut self, offset: usize, value: u8) {
        // Software-generated interrupts are always enabled edges, and have their own registers for being pending.
        let mut each = |width: usize, first: usize, change: fn(&mut Line, bool)| {
            let lines = self.lines.iter_mut().enumerate().skip(offset % (0x80 * width) * 8 / width).take(8 / width);
            for (at, (_, line)) in lines.enumerate().filter(|(_, (id, _))| *id >= first) {
                change(line, value >> (at * width + width - 1) & 1 != 0);
            }
        };
        match offset {
            0x000 => self.forwards = u32::from(value & 3),
            0x080..0x100 => each(1, 0, |line, bit| line.group_1 = bit),
            0x100..0x180 => each(1, SGIS, |line, bit| line.enabled |= bit),
            0x180..0x200 => each(1, SGIS, |line, bit| line.enabled &= !bit),
            0x200..0x280 => each(1, SGIS, |line, bit| line.latched |= bit),
            0x280..0x300 => each(1, SGIS, |line, bit| line.latched &= !bit),
            0x300..0x380 => each(1, 0, |line, bit| line.active |= bit),
            0x380..0x400 => each(1, 0, |line, bit| line.active &= !bit),
            0x400..0x800 => self.lines.iter_mut().skip(offset - 0x400).take(1).for_each(|line| line.priority = value),
            0xc00..0xd00 => each(2, SGIS, |line, bit| line.is_edge = bit),
            0xf10..0xf30 if value & 1 != 0 => self.lines[offset % SGIS].latched = offset >= 0xf20,
            _ => {}
        }
    }

    /// A write to `GICD_SGIR`, which reaches this core if it names it in a list or as itself.
    pub fn generate(&mut self, value: u32) {
        self.lines[value as usize % SGIS].latched |= matches!((value >> 24 & 3, value >> 16 & 1), (0, 1) | (2, _));
    }
}
