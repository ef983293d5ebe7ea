//! The devices of QEMU's two `virt` boards, their device trees, and four ways for a guest to call the host: HTIF,
//! semihosting, SBI and PSCI.
//!
//! [`Virt`] holds RISC-V's and [`ArmVirt`] Arm's. They know nothing of processors and have no clock: the caller passes
//! the time, in ticks of [`TIMEBASE_HZ`].
//!
//! | Address | Device | Access sizes |
//! |---|---|---|
//! | `0x0010_0000` | Test finisher | 2, 4 |
//! | `0x0200_0000` | CLINT | 4, 8 |
//! | `0x0c00_0000` | PLIC | 4 |
//! | `0x1000_0000` | 16550 UART, on PLIC source 10 | any |
//! | `0x1000_1000` | virtio disk, if there is one, on source 1 | any |
//! | `0x0800_0000` | Arm: GICv2's distributor | any |
//! | `0x0801_0000` | Arm: its CPU interface | 4 |
//! | `0x0900_0000` | Arm: PL011 UART, on interrupt 33 | any |
//! | `0x0a00_0000` | Arm: virtio disk, on interrupt 48 | any |
//!
//! ```
//! use devices::{Exit, Virt};
//!
//! let mut board = Virt::new();
//! board.write(0x1000_0000, 1, b'!'.into(), 0)?;
//! board.write(0x10_0000, 4, 0x5555, 0)?;
//! assert_eq!(board.console.take_output(), b"!");
//! assert_eq!(board.take_exit(), Some(Exit::Code(0)));
//! # Ok::<(), devices::BusError>(())
//! ```

mod arm_virt;
mod clint;
mod console;
mod disk;
mod finisher;
mod gic;
mod host;
mod htif;
mod pl011;
mod plic;
mod psci;
mod sbi;
mod semihosting;
mod tree;
mod uart;
mod virt;
mod virtio;

pub use arm_virt::ArmVirt;
pub use clint::TIMEBASE_HZ;
pub use console::{Console, OUTPUT_CAP};
pub use disk::Disk;
pub use gic::Signal;
pub use host::{BadAddress, Exit, GuestMemory, HostCallError};
pub use psci::{Power, psci};
pub use sbi::SbiEffect;
pub use semihosting::{Reply, Semihosting};
pub use tree::Boot;
pub use virt::{BusError, Interrupts, Virt};
