//! Every way in which a file can be refused. A message gives the cause, then the cure.

use std::ops::Range;

use thiserror::Error;

use crate::text::Size;
use crate::{Foreign, Isa, MAX_SEGMENTS};

/// Why a file cannot be run. The messages leave out the file's name, for the caller to put in front.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadError {
    /// The file has no bytes.
    #[error("the file is empty; check that the build or the copy that made it succeeded")]
    Empty,

    /// The file is in some other format.
    #[error("not an ELF file: {0}")]
    NotElf(Foreign),

    /// The file ends early.
    #[error("the file is truncated: it has {length} bytes, but {part} ends at byte {needed}; copy or build it again")]
    Truncated {
        /// What is cut.
        part: &'static str,
        /// The length that would hold it.
        needed: u64,
        /// The file's length.
        length: u64,
    },

    /// The file contradicts itself or the ELF standard.
    #[error("the file is damaged ({0}); copy or build it again")]
    Damaged(String),

    /// The file is for a processor that is not modelled.
    #[error(
        "the file is built for {0}; build it for RV64 or AArch64 with a cross compiler, such as riscv64-linux-gnu-gcc"
    )]
    WrongMachine(String),

    /// The file is for RV32 or RV32E.
    #[error(
        "the file is built for 32-bit RISC-V ({}), and only RV64 is supported; \
         build it with -march=rv64gc -mabi=lp64d",
        if *embedded { "RV32E" } else { "RV32" }
    )]
    Rv32 {
        /// Whether it is for the base with 16 registers.
        embedded: bool,
    },

    /// The file is big-endian.
    #[error("the file is big-endian {0}, and only little-endian is supported; build it with -mlittle-endian")]
    BigEndian(Isa),

    /// The file was compiled but not linked.
    #[error("this is a relocatable object file, not a program; link it first (run the compiler without -c)")]
    Relocatable,

    /// The file is a shared library.
    #[error("this is a shared library, not a program; give an executable (link without -shared)")]
    SharedLibrary,

    /// The file is a core dump.
    #[error("this is a core dump, not a program; give the executable that it came from")]
    CoreDump,

    /// No segment has any bytes.
    #[error(
        "the file has no code to load; give the linked program and not its debug file, \
         and check that the linker script keeps .text"
    )]
    NothingToLoad,

    /// There are more than [`MAX_SEGMENTS`] loadable segments.
    #[error("the file has {0} loadable segments, and the limit is {MAX_SEGMENTS}; merge them in the linker script")]
    TooManySegments(usize),

    /// Two segments want different bytes at one address.
    #[error(
        "the segments at {first:#x} and {second:#x} overlap and hold different bytes; \
         give them separate addresses in the linker script"
    )]
    Overlap {
        /// The lower segment's address.
        first: u64,
        /// The higher segment's address.
        second: u64,
    },

    /// The entry point is not in the file.
    #[error(
        "the entry point {0:#x} is in no segment's code; define _start, \
         or name the first instruction with ENTRY() in the linker script"
    )]
    StrayEntry(u64),

    /// No instruction can start at the entry point.
    #[error("the entry point {0:#x} is not aligned for an instruction; put `.balign 4` before it")]
    MisalignedEntry(u64),

    /// A segment is larger than any RAM.
    #[error(
        "the segment at {address:#x} is too large: it takes {}, and memory.size can be {} at most; \
         look for a huge array, or for a gap in the linker script",
        Size(*size), Size(*max_size)
    )]
    TooLarge {
        /// The segment's address.
        address: u64,
        /// Its size in memory.
        size: u64,
        /// The largest RAM.
        max_size: u64,
    },

    /// A segment lies where no size of RAM reaches.
    #[error(
        "the segment at {address:#x} ({}) lies outside RAM, which is {} at {:#x}; \
         link every section at {:#x} or a little above, or give it such a load address with AT()",
        Size(*size), Size(ram.end - ram.start), ram.start, ram.start
    )]
    OutsideRam {
        /// The segment's address.
        address: u64,
        /// Its size in memory.
        size: u64,
        /// Where RAM is.
        ram: Range<u64>,
    },

    /// The image would fit in a larger RAM.
    #[error(
        "the program does not fit: it ends at {end:#x}, outside RAM, which is {} at {:#x}; \
         run it with --set memory.size={}",
        Size(ram.end - ram.start), ram.start, Size(*needed).to_string().replace(' ', "")
    )]
    RamTooSmall {
        /// The address after the image's last byte.
        end: u64,
        /// Where RAM is.
        ram: Range<u64>,
        /// A size that would do.
        needed: u64,
    },

    /// A file of symbols has none.
    #[error(
        "it has no symbols; give an unstripped vmlinux or a whole System.map (Debian has both in its -dbg package)"
    )]
    NoSymbols,
}
