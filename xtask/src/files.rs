//! Where things are in the checkout.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use guests::files::*;

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A path under `validation/`.
pub fn validation(path: impl AsRef<Path>) -> PathBuf {
    root().join("validation").join(path)
}

/// Cargo's target directory.
pub fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A folder for built programs, under the target directory.
pub fn scratch(name: &str) -> Result<PathBuf> {
    create_folder(target().join("xtask").join(name))
}
