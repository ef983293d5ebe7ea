//! Keys and their rights.

use std::fmt;

pub(crate) const KEYS_PER_ROW: usize = 32;
const WRITE_DISABLE: u64 = 1;
const READ_DISABLE: u64 = 2;

/// A 10-bit protection key. The default is key 0, which a page has until it is given another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pkey(u16);

impl Pkey {
    /// How many keys there are.
    pub const COUNT: usize = 1024;

    /// Returns `None` unless `key` is below 1,024.
    pub const fn new(key: u16) -> Option<Self> {
        if (key as usize) < Self::COUNT { Some(Self(key)) } else { None }
    }

    /// The key in the low ten bits of `bits`. The other bits are ignored, as they are in an instruction's operand.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self((bits % Self::COUNT as u64) as u16)
    }

    /// The key's number.
    #[inline]
    pub const fn get(self) -> u16 {
        self.0
    }

    /// The PKR row that holds the key's rights.
    #[inline]
    pub const fn row(self) -> usize {
        // The remainder changes nothing, but spares every index its bounds check.
        self.0 as usize / KEYS_PER_ROW % Pkr::ROWS
    }

    /// Which pair of bits in its row is the key's.
    #[inline]
    pub const fn column(self) -> usize {
        self.0 as usize % KEYS_PER_ROW
    }

    /// The key at `column` of the same row.
    pub(crate) const fn neighbour(self, column: usize) -> Self {
        Self((self.row() * KEYS_PER_ROW + column) as u16)
    }
}

impl fmt::Display for Pkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a key allows. The value is its pair of bits: the low one disables writes, and the high one reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Loads and stores.
    ReadWrite = 0,
    /// Loads alone.
    ReadOnly = 1,
    /// Stores alone.
    WriteOnly = 2,
    /// Neither.
    NoAccess = 3,
}

impl Rights {
    /// `row` with these rights in the column of `key`.
    pub const fn in_row(self, row: u64, key: Pkey) -> u64 {
        let shift = 2 * key.column();
        (row & !(3 << shift)) | ((self as u64) << shift)
    }
}

/// The protection key register: 32 rows of 64 bits, two bits a key. At reset it is zero, which allows everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pkr([u64; Self::ROWS]);

impl Pkr {
    /// How many rows there are.
    pub const ROWS: usize = Pkey::COUNT / KEYS_PER_ROW;

    /// Whether a load from a page with `key` is allowed.
    #[inline]
    pub fn can_read(&self, key: Pkey) -> bool {
        self.pair(key) & READ_DISABLE == 0
    }

    /// Whether a store to a page with `key` is allowed. An AMO needs [`Pkr::can_read`] as well.
    #[inline]
    pub fn can_write(&self, key: Pkey) -> bool {
        self.pair(key) & WRITE_DISABLE == 0
    }

    /// The rights of `key`.
    #[inline]
    pub fn rights(&self, key: Pkey) -> Rights {
        [Rights::ReadWrite, Rights::ReadOnly, Rights::WriteOnly, Rights::NoAccess][self.pair(key) as usize]
    }

    /// `RDPKR`: the whole row that holds `key`.
    #[inline]
    pub fn row(&self, key: Pkey) -> u64 {
        self.0[key.row()]
    }

    /// Replaces the whole row that holds `key`.
    #[inline]
    pub fn set_row(&mut self, key: Pkey, row: u64) {
        self.0[key.row()] = row;
    }

    #[inline]
    fn pair(&self, key: Pkey) -> u64 {
        (self.row(key) >> (2 * key.column())) & 3
    }
}
