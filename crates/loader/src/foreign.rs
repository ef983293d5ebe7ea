//! Names a file that was brought by mistake.

use std::fmt;

use goblin::Hint;

/// What a file that is not ELF seems to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Foreign {
    /// A Windows or UEFI executable or object.
    Pe,
    /// A macOS executable or object.
    MachO,
    /// A static library or another `ar` archive.
    Archive,
    /// A compressed or packed file, with its format's name.
    Packed(&'static str),
    /// A kernel that unpacks itself under UEFI.
    EfiZboot,
    /// A flattened device tree.
    DeviceTree,
    /// LLVM bitcode.
    Bitcode,
    /// The text that Git LFS keeps in place of a file.
    LfsPointer,
    /// Text that starts with `#!`.
    Script,
    /// Any other text.
    Text,
    /// None of these.
    Unknown,
}

/// Offset, magic bytes and meaning, for the formats that `goblin` does not know.
const MAGIC: &[(usize, &[u8], Foreign)] = &[
    (0, b"version https://git-lfs", Foreign::LfsPointer),
    (4, b"zimg", Foreign::EfiZboot),
    (0, b"#!", Foreign::Script),
    (0, b"!<thin>\n", Foreign::Archive),
    (0, b"\xd0\x0d\xfe\xed", Foreign::DeviceTree),
    (0, b"BC\xc0\xde", Foreign::Bitcode),
    (0, b"\x1f\x8b", Foreign::Packed("gzip")),
    (0, b"PK\x03\x04", Foreign::Packed("zip")),
    (0, b"\xfd7zXZ\0", Foreign::Packed("xz")),
    (0, b"\x28\xb5\x2f\xfd", Foreign::Packed("zstd")),
    (0, b"BZh", Foreign::Packed("bzip2")),
    (0, b"07070", Foreign::Packed("cpio")),
    (257, b"ustar", Foreign::Packed("tar")),
];

pub(crate) fn identify(bytes: &[u8]) -> Foreign {
    let at = |offset: usize, magic| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    if let Some(&(.., format)) = MAGIC.iter().find(|&&(offset, magic, _)| at(offset, magic)) {
        return format;
    }
    let is_text = bytes.iter().take(512).all(|byte| byte.is_ascii_whitespace() || !byte.is_ascii_control());
    match bytes.first_chunk().map(goblin::peek_bytes) {
        Some(Ok(Hint::Archive)) => Foreign::Archive,
        _ if is_text => Foreign::Text,
        Some(Ok(Hint::PE | Hint::TE | Hint::COFF)) => Foreign::Pe,
        Some(Ok(Hint::Mach(_) | Hint::MachFat(_))) => Foreign::MachO,
        _ => Foreign::Unknown,
    }
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CROSS: &str = "with a cross compiler, such as riscv64-unknown-elf-gcc";
        match self {
            Self::Pe => write!(f, "it is a Windows or UEFI binary (PE/COFF); build the program {CROSS}"),
            Self::MachO => write!(f, "it is a macOS binary (Mach-O); build the program {CROSS}"),
            Self::Archive => write!(f, "it is an archive, such as a static library; link it into a program"),
            Self::Packed(format) => write!(f, "it is packed with {format}; unpack it and give the program inside"),
            Self::EfiZboot => {
                write!(f, "it is a kernel that only UEFI can unpack; give its Image, Image.gz or vmlinux")
            }
            Self::DeviceTree => write!(f, "it is a device tree, which describes a board; give the kernel instead"),
            Self::Bitcode => write!(f, "it is LLVM bitcode; compile and link it first"),
            Self::LfsPointer => write!(f, "it is a Git LFS pointer in place of the binary; run `git lfs pull`"),
            Self::Script => write!(f, "it is a script; give the compiled program that it starts"),
            Self::Text => write!(f, "it is text; if it is source code, build it {CROSS}"),
            Self::Unknown => write!(f, "its magic number is unknown; give the linker's output and not a raw image"),
        }
    }
}
