//! What the kernel needs of the machine.

/// All of a thread's registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// Where it goes on.
    pub pc: u64,
    /// x0 to x31. On AArch64 the last is the stack pointer.
    pub x: [u64; 32],
    /// The floating-point or vector registers.
    pub v: [u128; 32],
    /// `fcsr`, or `FPCR` above `FPSR`.
    pub float_status: u64,
    /// AArch64's `NZCV`.
    pub flags: u64,
    /// AArch64's `TPIDR_EL0`.
    pub thread_pointer: u64,
}

/// What the core may have cached, and must forget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    /// The translation of the page at this address.
    Page(u64),
    /// Every translation.
    Translations,
    /// Instructions.
    Code,
}

/// Where output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Output,
    /// Standard error.
    Error,
}

/// What standard input has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Some bytes.
    Ready,
    /// Nothing yet.
    Later,
    /// Nothing more.
    Ended,
}

/// The core, its RAM and its console.
pub trait Guest {
    /// Reads RAM within one page, at a physical address.
    fn read_ram(&self, address: u64, bytes: &mut [u8]);

    /// Writes it.
    fn write_ram(&mut self, address: u64, bytes: &[u8]);

    /// The core's registers.
    fn registers(&self) -> Registers;

    /// Writes them.
    fn set_registers(&mut self, registers: &Registers);

    /// The state of SealPK, if the core has it.
    fn keys(&self) -> Option<pkeys::SealPk>;

    /// Writes that.
    fn set_keys(&mut self, unit: &pkeys::SealPk);

    /// Tells of code that is now at some addresses, and of the file and the offset that it is from.
    fn notice_code(&mut self, addresses: std::ops::Range<u64>, file: &[u8], offset: u64);

    /// Flushes a TLB or a cache.
    fn invalidate(&mut self, stale: Stale);

    /// Prints.
    fn write_output(&mut self, stream: Stream, bytes: &[u8]);

    /// Looks at standard input.
    fn input(&mut self) -> Input;

    /// Takes up to `most` of the bytes that are ready.
    fn read_input(&mut self, most: usize) -> Vec<u8>;
}
