//! The machine, as `gdbstub` drives it.

use std::io;

use gdbstub::arch::Arch;
use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::SingleThreadStopReason as Stop;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::singlethread::{
    SingleThreadBase, SingleThreadResume, SingleThreadResumeOps, SingleThreadSingleStep, SingleThreadSingleStepOps,
};
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, HwBreakpoint, HwBreakpointOps, SwBreakpoint, SwBreakpointOps,
};
use gdbstub::target::ext::section_offsets::{Offsets, SectionOffsets, SectionOffsetsOps};
use gdbstub::target::ext::target_description_xml_override::{
    TargetDescriptionXmlOverride, TargetDescriptionXmlOverrideOps,
};
use gdbstub::target::{Target, TargetError, TargetResult};
use machine::Inspect;

use super::link::{Link, PATIENCE};
use super::registers::Registers;
use crate::command::records::Records;
use crate::{Exit, Limits, Machine, Reason};

/// Either instruction set. The description tells gdb which.
pub enum Wide {}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packet {
    pc: u64,
    bytes: Vec<u8>,
}

impl Arch for Wide {
    type Usize = u64;
    type Registers = Packet;
    type BreakpointKind = usize;
    type RegId = ();
}

impl gdbstub::arch::Registers for Packet {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.pc
    }

    fn gdb_serialize(&self, write: impl FnMut(Option<u8>)) {
        self.bytes.iter().copied().map(Some).for_each(write);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.bytes = bytes.into();
        Ok(())
    }
}

pub struct Debuggee<'a> {
    machine: &'a mut Machine,
    limits: Limits,
    records: &'a mut Records,
    registers: Registers,
    breakpoints: Vec<u64>,
    /// While it steps, the count of instructions at which it stops.
    step: Option<u64>,
    /// How the run has ended. The debugger may still look around.
    pub end: Option<Exit>,
}

impl<'a> Debuggee<'a> {
    pub fn new(machine: &'a mut Machine, limits: Limits, records: &'a mut Records) -> Self {
        let registers = Registers::of(machine);
        Debuggee { machine, limits, records, registers, breakpoints: Vec::new(), step: None, end: None }
    }

    /// Runs for a short while.
    fn run(&mut self) -> Option<Stop<u64>> {
        let signal = |exit: &Exit| match (exit.reason, exit.code - 128) {
            (Reason::Signal, 7) => Signal::SIGBUS,
            (Reason::Signal, number @ (1..=6 | 8 | 9 | 11 | 13..=15)) => Signal(number as u8),
            (Reason::InstructionLimit | Reason::CycleLimit, _) => Signal::SIGXCPU,
            _ => Signal::SIGABRT,
        };
        if let Some(end) = &self.end {
            return Some(Stop::Terminated(signal(end)));
        }
        self.machine.set_breakpoints(&self.breakpoints);
        let exit = if self.step.is_some() {
            self.machine.step()
        } else {
            self.machine.run_until(&self.limits.host_time(PATIENCE))
        };
        match exit.reason {
            Reason::Running if self.step.is_some_and(|count| self.machine.instructions() >= count) => {
                Some(Stop::DoneStep)
            }
            // A slice may end just at a breakpoint, which the next would pass over.
            Reason::Running if !self.machine.register("pc").is_ok_and(|pc| self.breakpoints.contains(&pc)) => None,
            Reason::Running | Reason::Address => Some(Stop::SwBreak(())),
            Reason::Exited => Some(Stop::Exited(self.end.insert(exit).code as u8)),
            _ => Some(Stop::Signal(signal(self.end.insert(exit)))),
        }
    }
}

impl BlockingEventLoop for Debuggee<'_> {
    type Target = Self;
    type Connection = Link;
    type StopReason = Stop<u64>;

    fn wait_for_stop_reason(
        it: &mut Self,
        link: &mut Link,
    ) -> Result<Event<Stop<u64>>, WaitForStopReasonError<anyhow::Error, io::Error>> {
        loop {
            if link.peek().map_err(WaitForStopReasonError::Connection)?.is_some() {
                return link.read().map(Event::IncomingData).map_err(WaitForStopReasonError::Connection);
            }
            let stop = it.run();
            it.records.collect(it.machine).map_err(WaitForStopReasonError::Target)?;
            if let Some(stop) = stop {
                return Ok(Event::TargetStopped(stop));
            }
        }
    }

    fn on_interrupt(_: &mut Self) -> anyhow::Result<Option<Stop<u64>>> {
        Ok(Some(Stop::Signal(Signal::SIGINT)))
    }
}

impl Target for Debuggee<'_> {
    type Arch = Wide;
    type Error = anyhow::Error;

    fn base_ops(&mut self) -> BaseOps<'_, Wide, anyhow::Error> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_section_offsets(&mut self) -> Option<SectionOffsetsOps<'_, Self>> {
        Some(self)
    }

    fn support_target_description_xml_override(&mut self) -> Option<TargetDescriptionXmlOverrideOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadBase for Debuggee<'_> {
    fn read_registers(&mut self, packet: &mut Packet) -> TargetResult<(), Self> {
        *packet = Packet { pc: self.machine.register("pc").unwrap_or(0), bytes: self.registers.read(self.machine) };
        Ok(())
    }

    fn write_registers(&mut self, packet: &Packet) -> TargetResult<(), Self> {
        self.registers.write(self.machine, &packet.bytes).ok_or(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, bytes: &mut [u8]) -> TargetResult<usize, Self> {
        self.machine.read_memory(address, bytes).and(Ok(bytes.len())).or(Err(TargetError::NonFatal))
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8]) -> TargetResult<(), Self> {
        self.machine.write_memory(address, bytes).or(Err(TargetError::NonFatal))
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadResume for Debuggee<'_> {
    fn resume(&mut self, _: Option<Signal>) -> anyhow::Result<()> {
        self.step = None;
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadSingleStep for Debuggee<'_> {
    fn step(&mut self, _: Option<Signal>) -> anyhow::Result<()> {
        self.step = Some(self.machine.instructions() + 1);
        Ok(())
    }
}

impl Breakpoints for Debuggee<'_> {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_breakpoint(&mut self) -> Option<HwBreakpointOps<'_, Self>> {
        Some(self)
    }
}

/// No breakpoint is written to memory, so none moves a count.
impl SwBreakpoint for Debuggee<'_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.push(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self
            .breakpoints
            .iter()
            .position(|&known| known == address)
            .map(|at| self.breakpoints.swap_remove(at))
            .is_some())
    }
}

impl HwBreakpoint for Debuggee<'_> {
    fn add_hw_breakpoint(&mut self, address: u64, kind: usize) -> TargetResult<bool, Self> {
        self.add_sw_breakpoint(address, kind)
    }

    fn remove_hw_breakpoint(&mut self, address: u64, kind: usize) -> TargetResult<bool, Self> {
        self.remove_sw_breakpoint(address, kind)
    }
}

impl SectionOffsets for Debuggee<'_> {
    fn get_section_offsets(&mut self) -> anyhow::Result<Offsets<u64>> {
        let distance = self.machine.distance();
        Ok(Offsets::Sections { text: distance, data: distance, bss: None })
    }
}

impl TargetDescriptionXmlOverride for Debuggee<'_> {
    fn target_description_xml(
        &self,
        _: &[u8],
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let xml = self.registers.to_xml();
        let rest = xml.as_bytes().get(offset as usize..).unwrap_or_default();
        let length = rest.len().min(length).min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        Ok(length)
    }
}
