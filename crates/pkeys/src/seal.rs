//! Permission seals: who may write the PKR.

use crate::cam::PkCam;
use crate::{Pkey, Pkr};

/// How many 64-bit words SealReg has.
pub const SEAL_WORDS: usize = Pkey::COUNT / 64;

/// Why a user-mode `WRPKR` was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealFault {
    /// The instruction lies outside the range of this sealed key.
    #[error("protection key {0} is sealed, and WRPKR is outside the code that may change it")]
    Violation(Pkey),
    /// The range of this sealed key is not in the PK-CAM. The kernel refills it and retries.
    #[error("protection key {0} is sealed, and its range is not in the PK-CAM: refill it and retry")]
    CamMiss(Pkey),
}

impl SealFault {
    /// The key whose seal stopped the write.
    pub const fn key(self) -> Pkey {
        match self {
            Self::Violation(key) | Self::CamMiss(key) => key,
        }
    }
}

/// The SealPK state of one hart: the PKR, SealReg, the two range latches and the PK-CAM.
///
/// User mode may read the PKR, set the latches to its own PC and call [`SealPk::write_row_checked`]. The rest is for
/// the supervisor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SealPk {
    pkr: Pkr,
    /// SealReg, cut to match the PKR: a word for each row, and a bit for each column.
    sealed: [u32; Pkr::ROWS],
    seal_start: u64,
    seal_end: u64,
    cam: PkCam,
    last_checked: Pkey,
}

impl SealPk {
    /// The state at reset: every key open, and none sealed.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rights of every key.
    #[inline]
    pub fn pkr(&self) -> &Pkr {
        &self.pkr
    }

    /// The supervisor's `WRPKR`: replaces the row that holds `key`, whatever is sealed.
    #[inline]
    pub fn write_row(&mut self, key: Pkey, row: u64) {
        self.pkr.set_row(key, row);
    }

    /// A user-mode `WRPKR` at the virtual address `pc`: replaces the row that holds `key`, if the seals allow it.
    ///
    /// `key` is checked first, if it is sealed. Then comes every other sealed key of the row whose bits would change,
    /// lowest first. The first to fail is reported, and the row is left as it was.
    ///
    /// A write that needs more than [`CAM_ENTRIES`](crate::CAM_ENTRIES) ranges misses however often the PK-CAM is
    /// refilled. The kernel must then check it and make it on the program's behalf, or refuse it.
    #[inline]
    pub fn write_row_checked(&mut self, key: Pkey, row: u64, pc: u64) -> Result<(), SealFault> {
        if self.sealed[key.row()] != 0 {
            self.check_row(key, row, pc)?;
        }
        self.pkr.set_row(key, row);
        Ok(())
    }

    #[inline(never)]
    fn check_row(&mut self, named: Pkey, row: u64, pc: u64) -> Result<(), SealFault> {
        if self.is_sealed(named) {
            self.check_key(named, pc)?;
        }
        let changed = self.pkr.row(named) ^ row;
        let mut others = self.sealed[named.row()] & !(1 << named.column());
        while others != 0 {
            let column = others.trailing_zeros() as usize;
            if (changed >> (2 * column)) & 3 != 0 {
                self.check_key(named.neighbour(column), pc)?;
            }
            others &= others - 1;
        }
        Ok(())
    }

    fn check_key(&mut self, key: Pkey, pc: u64) -> Result<(), SealFault> {
        self.last_checked = key;
        let range = self.cam.range(key).ok_or(SealFault::CamMiss(key))?;
        if range.contains(&pc) { Ok(()) } else { Err(SealFault::Violation(key)) }
    }

    /// The sealed key that a user-mode `WRPKR` checked last, whether or not it passed. It is key 0 at reset.
    pub fn last_checked(&self) -> Pkey {
        self.last_checked
    }

    /// The first address of the latched range.
    pub fn seal_start(&self) -> u64 {
        self.seal_start
    }

    /// The last address of the latched range. If it is below the first, the range holds no address.
    pub fn seal_end(&self) -> u64 {
        self.seal_end
    }

    /// Latches the first address of a range: the PC of a `seal_start`, or a value that the kernel saved.
    #[inline]
    pub fn set_seal_start(&mut self, address: u64) {
        self.seal_start = address;
    }

    /// Latches the last address of a range: the PC of a `seal_end`, or a value that the kernel saved.
    #[inline]
    pub fn set_seal_end(&mut self, address: u64) {
        self.seal_end = address;
    }

    /// `seal`: sets the key's SealReg bit and enters the latched range in the PK-CAM. A sealed key is left alone.
    pub fn seal(&mut self, key: Pkey) {
        if !self.is_sealed(key) {
            self.sealed[key.row()] |= 1 << key.column();
            self.refill_cam(key);
        }
    }

    /// Whether the key's SealReg bit is set.
    #[inline]
    pub fn is_sealed(&self, key: Pkey) -> bool {
        (self.sealed[key.row()] >> key.column()) & 1 != 0
    }

    /// The whole state: the PKR, SealReg, the two latches, the last key checked, and the PK-CAM.
    pub fn to_words(&self) -> Vec<u64> {
        let rows = (0..Pkr::ROWS).map(|row| self.pkr.row(Pkey::from_bits(32 * row as u64)));
        let seals = (0..SEAL_WORDS).map(|index| self.seal_word(index));
        let latches = [self.seal_start, self.seal_end, self.last_checked.get().into()];
        rows.chain(seals).chain(latches).chain(self.cam.to_words()).collect()
    }

    /// The state that [`to_words`](Self::to_words) gave; `None` if the length is wrong.
    pub fn from_words(words: &[u64]) -> Option<Self> {
        let (rows, words) = words.split_first_chunk::<{ Pkr::ROWS }>()?;
        let (seals, words) = words.split_first_chunk::<SEAL_WORDS>()?;
        let (&[seal_start, seal_end, last], cam) = words.split_first_chunk()?;
        let (cam, last_checked) = (PkCam::from_words(cam)?, Pkey::from_bits(last));
        let mut unit = SealPk { seal_start, seal_end, cam, last_checked, ..SealPk::default() };
        (0..).zip(rows).for_each(|(row, &value)| unit.write_row(Pkey::from_bits(32 * row), value));
        (0..).zip(seals).for_each(|(index, &word)| unit.set_seal_word(index, word));
        Some(unit)
    }

    /// Reads a word of SealReg. Key k is bit `k % 64` of word `k / 64`; `index` is taken modulo [`SEAL_WORDS`].
    pub fn seal_word(&self, index: usize) -> u64 {
        let row = 2 * (index % SEAL_WORDS);
        u64::from(self.sealed[row]) | (u64::from(self.sealed[row + 1]) << 32)
    }

    /// Writes a word of SealReg, laid out as for [`SealPk::seal_word`]. The PK-CAM keeps its entries.
    pub fn set_seal_word(&mut self, index: usize, word: u64) {
        let row = 2 * (index % SEAL_WORDS);
        self.sealed[row] = word as u32;
        self.sealed[row + 1] = (word >> 32) as u32;
    }

    /// Enters the latched range in the PK-CAM for `key`, and leaves SealReg alone.
    ///
    /// A key that is already there has its range replaced. Any other takes the next entry, round-robin.
    pub fn refill_cam(&mut self, key: Pkey) {
        self.cam.insert(key, self.seal_start..=self.seal_end);
    }

    /// Empties the PK-CAM, so that no range outlives its process's turn. The keys stay sealed.
    pub fn flush_cam(&mut self) {
        self.cam = PkCam::default();
    }
}
