//! Typed settings, read from text. This crate knows no particular key: others declare theirs as constants.
//!
//! ```
//! use config::{Key, Settings};
//!
//! const WAYS: Key = Key::integer("cache.ways", "4", 1, 64, "Lines in each set").power_of_two();
//! const SIZE: Key = Key::size("cache.size", "16KiB", 1 << 10, 1 << 24, "Capacity");
//!
//! let mut settings = Settings::new([WAYS, SIZE]);
//! settings.apply_toml("[cache]\nsize = \"32KiB\"")?;
//! settings.set("cache.ways", "8")?;
//! assert_eq!(settings.integer(&SIZE) / settings.integer(&WAYS), 4096);
//! assert!(settings.set("cache.ways", "0").is_err());
//! # Ok::<(), config::Error>(())
//! ```

mod error;
mod file;
mod key;
mod number;
mod settings;

pub use error::Error;
pub use file::{VERSION, parse_toml};
pub use key::{Key, Kind, Value};
pub use number::parse_count;
pub use settings::Settings;
