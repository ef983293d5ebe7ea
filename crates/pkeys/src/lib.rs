//! SealPK's hardware as plain data: the rights of 1,024 protection keys, and the seals that guard those rights.
//!
//! The [`Pkr`] says which keys may be read and written. Sealing a key ties changes of its rights to one range of code:
//! SealReg has a bit for each sealed key, and the PK-CAM caches the ranges of sixteen of them. [`SealPk`] holds all
//! three. [`Policy`] is the kernel's part. Encodings, privilege checks, page tables and timing belong to the caller.
//!
//! ```
//! use pkeys::{Pkey, Rights, SealFault, SealPk};
//!
//! let mut hardware = SealPk::new();
//! let log = Pkey::new(37).expect("a 10-bit key");
//!
//! // Trusted code marks its own extent and makes the log read-only. Then the kernel seals the key.
//! hardware.set_seal_start(0x1000);
//! let read_only = Rights::ReadOnly.in_row(0, log);
//! hardware.write_row_checked(log, read_only, 0x1004)?;
//! hardware.set_seal_end(0x1008);
//! hardware.seal(log);
//! assert!(hardware.pkr().can_read(log) && !hardware.pkr().can_write(log));
//!
//! // Only the trusted code can open the log again.
//! assert_eq!(hardware.write_row_checked(log, 0, 0x2000), Err(SealFault::Violation(log)));
//! hardware.write_row_checked(log, 0, 0x1004)?;
//! assert!(hardware.pkr().can_write(log));
//! # Ok::<(), SealFault>(())
//! ```

mod cam;
mod pkr;
mod policy;
mod seal;

pub use cam::CAM_ENTRIES;
pub use pkr::{Pkey, Pkr, Rights};
pub use policy::{Policy, PolicyError};
pub use seal::{SEAL_WORDS, SealFault, SealPk};
