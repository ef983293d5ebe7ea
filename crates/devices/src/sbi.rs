//! RISC-V's Supervisor Binary Interface, version 2.0, for a board with one hart.

use crate::{Exit, GuestMemory, Virt};

const BASE: u64 = 0x10;
const TIME: u64 = 0x5449_4d45;
const IPI: u64 = 0x0073_5049;
const RFENCE: u64 = 0x5246_4e43;
const HSM: u64 = 0x0048_534d;
const SRST: u64 = 0x5352_5354;
const DBCN: u64 = 0x4442_434e;
/// The calls of version 0.1 are extensions 0 to 8, and give one value.
const LAST_LEGACY: u64 = 8;

const NOT_SUPPORTED: i64 = -2;
const INVALID_PARAM: i64 = -3;
const ALREADY_AVAILABLE: i64 = -6;

/// What a call asks of the hart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SbiEffect {
    /// Nothing more.
    None,
    /// Raise or clear the supervisor's software interrupt.
    Ipi(bool),
    /// `fence.i`.
    FenceInstructions,
    /// `sfence.vma`.
    FenceTranslations,
    /// Wait for an interrupt.
    Suspend,
}

impl Virt {
    /// Answers the call in a0 to a7, and puts the result there. `memory` takes physical addresses.
    /// Check [`take_exit`](Self::take_exit) afterwards.
    pub fn sbi(&mut self, registers: &mut [u64; 8], now: u64, memory: &mut dyn GuestMemory) -> SbiEffect {
        let [a0, a1, .., function, extension] = *registers;
        let is_legacy = extension <= LAST_LEGACY;
        let if_named =
            |effect| if is_legacy || a1 == u64::MAX || a1 == 0 && a0 & 1 == 1 { effect } else { SbiEffect::None };
        let mut effect = SbiEffect::None;
        let mut value = 0;
        let mut error = 0;
        match (extension, function) {
            (BASE, 0) => value = 2 << 24,
            // The number of this implementation is not registered.
            (BASE, 1) => value = u32::from_le_bytes(*b"toll").into(),
            (BASE, 2 | 5) => value = 1,
            (BASE, 3) => value = matches!(a0, 0..=LAST_LEGACY | BASE | TIME | IPI | RFENCE | HSM | SRST | DBCN).into(),
            (BASE, 4 | 6) => {}
            (0, _) | (TIME, 0) => self.set_timer(a0, now),
            (1, _) | (DBCN, 2) => self.console.transmit(a0 as u8),
            (2, _) => error = self.console.read(1).first().map_or(-1, |&byte| byte.into()),
            (3, _) => effect = SbiEffect::Ipi(false),
            (4, _) | (IPI, 0) => effect = if_named(SbiEffect::Ipi(true)),
            (5, _) | (RFENCE, 0) => effect = if_named(SbiEffect::FenceInstructions),
            (6 | 7, _) | (RFENCE, 1 | 2) => effect = if_named(SbiEffect::FenceTranslations),
            (8, _) => self.request_exit(Exit::Code(0)),
            // A shutdown's reason is 0, or 1 for a failure.
            (SRST, 0) => {
                self.request_exit(if a0 as u32 == 0 { Exit::Code((a1 as u32 != 0).into()) } else { Exit::Reset })
            }
            (HSM, 0) => error = if a0 == 0 { ALREADY_AVAILABLE } else { INVALID_PARAM },
            (HSM, 2) => error = if a0 == 0 { 0 } else { INVALID_PARAM },
            (HSM, 3) if a0 as u32 == 0 => effect = SbiEffect::Suspend,
            // It may write fewer bytes than it is given. One at a time, the console sees each line end.
            (DBCN, 0) => {
                let byte = &mut [0][..a0.min(1) as usize];
                (error, value) = memory.read(a1, byte).map_or((INVALID_PARAM, 0), |()| (0, a0.min(1)));
                byte.iter().filter(|_| error == 0).for_each(|&byte| self.console.transmit(byte));
            }
            (DBCN, 1) => {
                let bytes = self.console.read(a0.min(4096) as usize);
                (error, value) = memory.write(a1, &bytes).map_or((INVALID_PARAM, 0), |()| (0, bytes.len() as u64));
            }
            _ => error = NOT_SUPPORTED,
        }
        registers[..2].copy_from_slice(&[error as u64, if is_legacy { a1 } else { value }]);
        effect
    }
}
