//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Parser, Subcommand};
use tollgate::parse_count;

const AFTER_HELP: &str = "\
The guest's output goes to standard output, the report to standard error.

Exit codes:
  the guest's own  it exited
  124              a limit was reached, or the guest can make no more progress
  125              the input was refused, or the simulator cannot go on
  130              the run was interrupted
  2                wrong usage";

/// Runs a program on a model of a Rocket or Cortex-A55 core, and reports what each security mechanism cost in cycles
#[derive(Parser)]
#[command(name = "simulate", version, after_help = AFTER_HELP, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, args_override_self = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A bare-metal RV64 or AArch64 program or kernel, as an ELF file
    #[arg(required = true)]
    pub program: Option<PathBuf>,
    #[command(flatten)]
    pub options: RunOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the example kernel that is built into this command
    Demo(Box<RunOptions>),
    /// List the configuration keys, their values and their meanings
    Keys(ConfigOptions),
    #[command(hide = true, disable_help_flag = true)]
    Compare(Ignored),
    #[command(hide = true, disable_help_flag = true)]
    Cc(Ignored),
    #[command(hide = true, disable_help_flag = true)]
    Sweep(Ignored),
    #[command(hide = true, disable_help_flag = true)]
    Reproduce(Ignored),
}

// The arguments of a subcommand that is not supported yet.
#[derive(clap::Args)]
pub struct Ignored {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct RunOptions {
    /// Write the result as JSON, also when the run ends badly; `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Stop after this many instructions, such as 10M, 1e9 or 1_000
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub max_instructions: Option<u64>,
    /// Stop after this many cycles
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub max_cycles: Option<u64>,
    /// Write the cycle, address and bits of each retired instruction
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub config: ConfigOptions,
    #[command(flatten)]
    pub reserved: Reserved,
}

// In the order in which they apply.
#[derive(clap::Args)]
pub struct ConfigOptions {
    /// Start from this core's preset: rocket or cortex-a55 [default: the one for the program]
    #[arg(long, value_name = "NAME")]
    pub core: Option<String>,
    /// Then apply this TOML file; may be repeated
    #[arg(long = "config", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Then set one key; may be repeated. `simulate keys` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Skip timing, for speed: each instruction counts as one cycle
    #[arg(long)]
    pub functional: bool,
    /// The guest's RAM, such as 256MiB
    #[arg(long, value_name = "SIZE", allow_negative_numbers = true)]
    pub memory: Option<String>,
    /// The source of any randomness, such as a master key
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub seed: Option<String>,
    /// The exception level that an AArch64 kernel starts at [default: 1]
    #[arg(long, value_name = "1|2", value_parser = ["1", "2"], hide_possible_values = true)]
    pub el: Option<String>,
    /// Run the file as a kernel even if it looks like a Linux program
    #[arg(long, value_parser = [PossibleValue::new("system"), PossibleValue::new("process").hide(true)])]
    pub mode: Option<String>,
}

// Names that are fixed for features that are not supported yet.
#[derive(clap::Args)]
pub struct Reserved {
    #[arg(long, hide = true)]
    sysroot: Option<OsString>,
    #[arg(long, hide = true)]
    initrd: Option<OsString>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    append: Option<OsString>,
    #[arg(long, hide = true)]
    bios: Option<OsString>,
    #[arg(long, hide = true)]
    symbols: Option<OsString>,
    #[arg(long, hide = true)]
    run: Option<OsString>,
    #[arg(long, hide = true)]
    what_if: Option<OsString>,
    #[arg(last = true, hide = true)]
    guest_args: Vec<OsString>,
}

impl Reserved {
    /// The first of them that the user gave.
    pub fn given(&self) -> Option<&'static str> {
        let options = [
            ("--sysroot", self.sysroot.as_ref()),
            ("--initrd", self.initrd.as_ref()),
            ("--append", self.append.as_ref()),
            ("--bios", self.bios.as_ref()),
            ("--symbols", self.symbols.as_ref()),
            ("--run", self.run.as_ref()),
            ("--what-if", self.what_if.as_ref()),
            ("passing arguments to the guest", self.guest_args.first()),
        ];
        options.into_iter().find_map(|(name, value)| value.and(Some(name)))
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE without spaces, such as memory.latency=40")?;
    // A value copied from a TOML file may still have its quotes.
    let value = value.trim();
    let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Ok((key.to_owned(), unquoted.unwrap_or(value).to_owned()))
}
