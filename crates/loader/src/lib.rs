//! Turns a file's bytes into a checked [`Image`] with [`Symbols`], or into an error that names the cause and the cure.
//!
//! Loading takes three steps, none of which allocates guest memory:
//!
//! ```
//! # let bytes = include_bytes!("../../../tests/cases/programs/elf-load-address.elf");
//! let image = loader::Image::parse(bytes, None)?;
//! image.check_supported()?;
//! image.check_fits(0x8000_0000..0x8800_0000, 4 << 30)?;
//!
//! assert_eq!(image.entry(), 0x8000_0000);
//! for segment in image.segments() {
//!     println!("copy {} bytes to {:#x}", segment.data.len(), segment.address);
//! }
//! # Ok::<(), loader::LoadError>(())
//! ```
//!
//! # Limits
//!
//! A file may have [`MAX_SEGMENTS`] loadable segments. A symbol's name is cut at [`MAX_NAME`] bytes.

mod elf;
mod error;
mod flat;
mod foreign;
mod image;
mod segment;
mod symbols;
mod text;

pub use error::{LoadError, Unsupported};
pub use foreign::Foreign;
pub use image::{Image, Isa, Mode};
pub use segment::{MAX_SEGMENTS, Segment};
pub use symbols::{Location, MAX_NAME, Symbol, Symbols};
