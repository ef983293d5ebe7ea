//! The names of the key registers.

/// A 128-bit key register. `key as u8` is its index, which is the same in the RISC-V and Arm encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// Key t, which the authors' compiler uses for return addresses.
    T,
    /// Key m, the master key.
    M,
    /// General key a.
    A,
    /// General key b.
    B,
    /// General key c.
    C,
    /// General key d.
    D,
    /// General key e.
    E,
    /// General key f.
    F,
}

impl Key {
    /// Every key, in order of index.
    pub const ALL: [Self; 8] = [Self::T, Self::M, Self::A, Self::B, Self::C, Self::D, Self::E, Self::F];

    /// The key whose index is the low three bits of `bits`.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self::ALL[bits as usize % 8]
    }

    /// The key's letter, as in the mnemonic `creak`.
    pub const fn letter(self) -> char {
        b"tmabcdef"[self as usize] as char
    }
}

/// One half of a key register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    /// QARMA's core key, k0.
    Low,
    /// QARMA's whitening key, w0.
    High,
}
