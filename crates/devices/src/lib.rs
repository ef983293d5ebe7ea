//! The devices of QEMU's RISC-V `virt` board, and two ways for a guest to call the host: HTIF and semihosting.
//!
//! [`Virt`] holds them all. They know nothing of processors and have no clock: the caller passes the time, in ticks
//! of [`TIMEBASE_HZ`].
//!
//! | Address | Device | Access sizes |
//! |---|---|---|
//! | `0x0010_0000` | Test finisher | 2, 4 |
//! | `0x0200_0000` | CLINT | 4, 8 |
//! | `0x0c00_0000` | PLIC | 4 |
//! | `0x1000_0000` | 16550 UART, on PLIC source 10 | any |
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

mod clint;
mod console;
mod finisher;
mod host;
mod htif;
mod plic;
mod semihosting;
mod uart;
mod virt;

pub use clint::TIMEBASE_HZ;
pub use console::{Console, OUTPUT_CAP};
pub use host::{BadAddress, Exit, GuestMemory, HostCallError};
pub use semihosting::{Reply, Semihosting};
pub use virt::{BusError, Interrupts, Virt};
