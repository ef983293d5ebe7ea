//! `simulate keys`: every key and its value, in a form that `--config` reads back.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::command::args::ConfigOptions;
use crate::command::setup;

pub fn list(options: &ConfigOptions) -> Result<()> {
    let config = setup::config(options)?;
    let rows: Vec<_> = config.keys().map(|(name, value, doc)| (format!("{name} = {}", toml(&value)), doc)).collect();
    let width = rows.iter().map(|(assignment, _)| assignment.len()).max().unwrap_or(0);
    let mut stdout = io::stdout().lock();
    match rows.iter().try_for_each(|(assignment, doc)| writeln!(stdout, "{assignment:width$}  # {doc}")) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the list of keys"),
    }
}

fn toml(value: &str) -> String {
    let bare = value.parse::<bool>().is_ok() || value.parse::<i64>().is_ok();
    if bare { value.to_owned() } else { format!("\"{value}\"") }
}
