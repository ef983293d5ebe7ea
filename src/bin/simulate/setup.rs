//! From options to a configuration.

use anyhow::{Context, Result, anyhow};
use tollgate::Config;

use crate::args::ConfigOptions;
use crate::input;

/// The preset, then the files, then `--set`, then the options that stand for one key.
pub fn config(options: &ConfigOptions) -> Result<Config> {
    let mut config = match options.core.as_deref() {
        None => Config::default(),
        Some(name) => Config::preset(name)?,
    };
    for path in &options.files {
        let bytes = input::read(path, &input::CONFIG)?;
        // A stray Latin-1 letter in a comment does no harm, and anywhere else it is refused with its line.
        config.apply_toml(&String::from_utf8_lossy(&bytes)).with_context(|| path.display().to_string())?;
    }
    for (key, value) in &options.set {
        config.set(key, value).context("--set")?;
    }
    if options.mode.as_deref() == Some("process") {
        return Err(not_yet("--mode process", "build the program for bare metal"));
    }
    let shorthands = [
        ("--functional", "engine.functional", options.functional.then_some("true")),
        ("--memory", "memory.size", options.memory.as_deref()),
        ("--seed", "seed", options.seed.as_deref()),
        ("--el", "el", options.el.as_deref()),
        ("--mode", "mode", options.mode.as_deref()),
    ];
    for (option, key, value) in shorthands {
        if let Some(value) = value {
            config.set(key, value).context(option)?;
        }
    }
    Ok(config)
}

/// The refusal of a feature whose name is reserved.
pub fn not_yet(feature: &str, cure: &str) -> anyhow::Error {
    anyhow!("{feature} is not supported yet; {cure}")
}
