//! Random programs that nobody tuned the model to.
//!
//! A program is a few phases. Each runs at one privilege, with or without paging, and is a loop that calls its own
//! functions and some that all phases share. A function is a list of pieces drawn from the seed's [`mix`].
//! `validation/random/` has the parts that are the same for every seed.

mod control;
mod float;
mod integer;
mod memory;
mod mix;
mod program;
mod space;
mod system;
mod writer;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::rng::Rng;
use crate::{files, guest};
pub use program::Program;

/// Every program retires at least this many instructions in its measured region.
pub const MIN_INSTRUCTIONS: u64 = 20_000;
/// A program whose guessed cycles exceed this is drawn again, to spare the RTL.
const MAX_GUESSED_CYCLES: u64 = 108_000;

#[derive(clap::Args)]
pub struct Options {
    /// The same seed always gives the same program
    #[arg(long, value_name = "N")]
    seed: u64,
    /// The ELF to write; a name that ends in .S gets the assembly instead
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let program = generate(options.seed);
    if options.out.extension().is_some_and(|extension| extension == "S") {
        files::write(&options.out, &program.assembly)?;
    } else {
        build(&program, &options.out)?;
    }
    println!("seed {}: {}", options.seed, program.summary);
    Ok(())
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::new(seed);
    // The size is drawn once, or drawing again would favour small programs.
    let size = rng.pick(&[300, 600, 1200, 2500, 4000, 7000, 9000]);
    loop {
        if let Some(program) = Program::draw(Rng::new(rng.bits()), size)
            && program.guessed_cycles <= MAX_GUESSED_CYCLES
        {
            return program;
        }
    }
}

pub fn build(program: &Program, elf: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("random.S");
    files::write(&source, &program.assembly)?;
    // Small, unaligned segments keep the gaps between sections out of the file.
    let mut flags = vec!["-Wl,--wrap=report,--nmagic,-z,max-page-size=64".to_owned()];
    flags.push(format!("-I{}", files::validation("random").display()));
    flags.extend(program.sections.iter().map(|(name, address)| format!("-Wl,--section-start={name}={address:#x}")));
    guest::link(&[source, files::validation("random/driver.c")], &flags, elf)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_names_one_program() {
        assert_eq!(generate(7).assembly, generate(7).assembly);
        assert_ne!(generate(7).assembly, generate(8).assembly);
    }

    #[test]
    fn a_few_dozen_seeds_use_every_class_of_instruction() {
        let programs: Vec<_> = (0..40).map(generate).collect();
        let wanted = "mulhsu divuw remu lbu sh amomaxu.w lr.d sc.w fence.tso fence.i sfence.vma csrrc ecall ebreak \
            fdiv.s fsqrt.d fnmadd.d fcvt.lu.s fcvt.s.d fclass.d rmm jalr bgeu MOVING_PTE";
        for word in wanted.split_whitespace() {
            let uses = |program: &Program| program.assembly.split_whitespace().any(|found| found == word);
            assert!(programs.iter().any(uses), "no program has {word}");
        }
        assert!(programs.iter().any(|program| program.portable) && programs.iter().any(|program| !program.portable));
    }
}
