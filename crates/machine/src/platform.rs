//! What the run loop needs of an instruction set, its devices and its model of a core.

use config::{Key, Settings};
use core_isa::{Cpu, DeviceRequest, Isa, Mechanism, Ram};
use devices::{Console, Semihosting};
use loader::Image;
use process::Stale;
use report::Exit;
use saved::Exchange;
use timing::{Basis, Batch, Cause, Ledger, Owner};

use crate::Error;
use crate::board::{HostView, Time};
use crate::free_run::FreeRun;
use crate::software::Hosting;

pub(crate) type CpuOf<P> = Cpu<<P as Platform>::Isa>;
pub(crate) type Trap<P> = <<P as Platform>::Isa as Isa>::Trap;
pub(crate) type Attachments<I> = Vec<(Box<dyn Mechanism<I>>, Owner)>;

/// Where an interrupt may come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is pending already.
    Present,
    Timer,
    Input,
}

/// A board's devices, and how they meet its processor. A clone has none of the host's streams.
pub(crate) trait Platform: Hosting<Self::Isa> + Clone + Send {
    type Isa: Isa;
    type Core: Core<Self::Isa>;

    /// The name of its core and of its preset.
    const NAME: &str;
    const ISA: loader::Isa;
    const RAM_BASE: u64;
    /// The beginnings of the keys for the TLBs that its processor keeps.
    const TLB_KEYS: &[&str];
    /// A sentence for a guest that has not found one.
    const HOW_TO_EXIT: &str;

    /// Its keys but for the mechanisms', whose defaults are its preset.
    fn keys() -> Vec<Key>;

    /// Builds it and its processor, out of reset.
    fn build(
        settings: &Settings,
        ram: Ram,
        mechanisms: Attachments<Self::Isa>,
    ) -> Result<(Self, Box<CpuOf<Self>>), Error>;

    /// Sees a bare-metal program that has been loaded.
    fn notice_image(&mut self, _: &mut CpuOf<Self>, _: &Image) {}

    /// Lists its state, for a checkpoint.
    fn exchange(&mut self, cpu: &mut CpuOf<Self>, x: &mut Exchange);

    fn host(&mut self) -> (&mut Console, &mut Semihosting);

    /// Brings the interrupt lines up to date, and gives the cycle at which time alone may next change one.
    fn update(&mut self, view: &mut HostView<Self::Isa>, time: Time) -> Result<Option<u64>, Exit>;

    /// Whether the processor has done something that calls for that.
    #[inline]
    fn needs_update(_: &CpuOf<Self>) -> bool {
        false
    }

    /// Whether input may yet change something by itself.
    fn is_listening(&self) -> bool;

    /// Whether an interrupt from there would end a `wfi`.
    fn would_wake(&self, cpu: &CpuOf<Self>, origin: Origin) -> bool;

    /// Whether time or input may yet change what the processor does.
    fn may_break_in(&self, cpu: &CpuOf<Self>) -> bool;

    /// What a device answers; `None` if none does.
    fn access(&mut self, request: DeviceRequest, time: Time) -> Option<u64>;

    /// Sees a store to watched bytes. True if it was for a device.
    fn notice_store(&mut self, _: &mut HostView<Self::Isa>, _address: u64, _size: usize) -> Result<bool, Exit> {
        Ok(false)
    }

    /// Makes the call that a block stopped for. False if it must be made again, because input has not come.
    fn call_host(&mut self, view: &mut HostView<Self::Isa>, time: Time) -> Result<bool, Exit>;

    /// Fails if the guest has asked a device to end the run.
    fn check_exit(&mut self) -> Result<(), Exit> {
        Ok(())
    }

    /// Called with the exact clock before any block that does not simply follow another.
    fn due_interrupt(cpu: &mut CpuOf<Self>) -> Option<Trap<Self>>;

    fn enter_trap(cpu: &mut CpuOf<Self>, trap: Trap<Self>);

    /// What commonly lies behind a trap that is about to be taken.
    fn hint(cpu: &CpuOf<Self>, trap: Trap<Self>) -> Option<&'static str>;

    /// The register that points at the current mode's trap handler.
    fn vector_register(cpu: &CpuOf<Self>) -> &'static str;

    /// All that a program can read, but memory, counters and the mechanisms.
    fn visible_state(cpu: &CpuOf<Self>) -> Vec<u64>;

    /// How many data accesses have retired with translation on, if a mechanism may want to know.
    fn translated_accesses(_: &CpuOf<Self>) -> u64 {
        0
    }

    fn register(cpu: &CpuOf<Self>, name: &str) -> Option<u64>;

    /// Says whether fetch must start again; `None` if there is no such register to write.
    fn set_register(cpu: &mut CpuOf<Self>, name: &str, value: u64) -> Option<bool>;
}

/// The model of a core.
pub(crate) trait Core<I: Isa>: Send + Sized {
    /// The most instructions in a cycle.
    const WIDTH: u64;
    /// The names of what [`Core::events`] counts.
    const EVENTS: &[&str];
    /// The parts that a checkpoint keeps apart, each with the beginnings of its keys.
    const PARTS: &[(&str, &[&str])];
    /// The waits that it charges with the instruction before the one that has them.
    const WAITS_AHEAD: &[Cause];
    /// The stages that take one cycle each, up to the one in which an instruction counts as retired.
    const STAGES: &[&str];
    type Parameters: Copy + Send;
    type Snapshot: Send;

    fn parameters(settings: &Settings) -> Result<Self::Parameters, Error>;

    /// A cold one, which takes over from the processor's pc at this cycle.
    fn new(parameters: Self::Parameters, cpu: &Cpu<I>, clock: u64) -> Self;

    /// Called before any block that does not simply follow another.
    fn start(&mut self, _: &Cpu<I>) {}

    fn advance(&mut self, batch: &Batch, cpu: &Cpu<I>);

    /// The same for every block of a free run.
    fn follow(&mut self, run: &mut FreeRun<I>);

    /// Follows the processor to a pc that no instruction led to.
    fn divert(&mut self, cpu: &Cpu<I>);

    /// Lets cycles pass in which the model does nothing.
    fn spend(&mut self, cause: Cause, owner: timing::Owner, cycles: u64);

    /// Flushes something of its own, in no time. Follow it with [`Core::divert`].
    fn invalidate(&mut self, stale: Stale);

    /// Makes [`Core::ledger`] quick, if it is wanted again after as few instructions as these.
    fn lighten(&mut self, instructions: u64);

    fn snapshot(&mut self) -> Self::Snapshot;

    fn restore(&mut self, snapshot: &Self::Snapshot);

    /// Lists one of its [`Core::PARTS`].
    fn exchange(&mut self, part: &str, x: &mut Exchange, cpu: &mut Cpu<I>);

    /// Called when what the memo took for constant has changed.
    fn forget(&mut self);

    fn clock(&self) -> u64;

    fn last_retirement(&self) -> u64;

    /// No run of n instructions of one block takes more cycles than the first figure plus n times the second.
    fn worst_case(&self) -> (u64, u64);

    fn holds_reservation(&self) -> bool {
        true
    }

    fn is_livelocked(&self) -> bool {
        false
    }

    /// There are no more than this many owners.
    fn ledger(&self, owners: usize) -> Ledger;

    /// Without the memo, that is quick.
    fn use_memo(&mut self, uses: bool);

    fn events(&self) -> Vec<u64>;

    /// The least sure of the constants that cycles of this cause rest on.
    fn basis(cause: Cause) -> Basis;
}
