//! The RTL's committed counts: `counts.tsv` for our own programs, `third-party.tsv` for the others.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::cases::{self, Case, Group, Origin};
use crate::runner::{self, Counts};
use crate::{files, tools};

fn file(origin: Origin) -> PathBuf {
    files::validation(if origin == Origin::Committed { "counts.tsv" } else { "third-party.tsv" })
}

/// The last column, which says what was run: a committed ELF's path, or another's hash.
fn identity(case: &Case) -> Result<String> {
    Ok(match case.origin {
        Origin::Committed => case.elf.strip_prefix(files::validation(""))?.display().to_string(),
        _ => files::hash(files::read(&case.elf)?),
    })
}

fn key(case: &Case) -> String {
    format!("{}\t{}\t{}\t", case.group.name(), case.name, case.latency)
}

/// What the repository holds for a case.
pub struct Recorded {
    pub counts: Counts,
    /// False if this compiler built another ELF than the one that was measured.
    pub same_elf: bool,
}

pub fn find(case: &Case) -> Result<Recorded> {
    let path = file(case.origin);
    let (text, key) = (files::read_text(&path)?, key(case));
    let row = text.lines().find_map(|line| line.strip_prefix(&key)).unwrap_or_default();
    let [cycles, instret, checksum, recorded] = row.split('\t').collect::<Vec<_>>()[..] else {
        bail!("{} has no row for {}: run `cargo xtask validate --record`", path.display(), case.name);
    };
    let counts = Counts::parse(&format!("cycles={cycles} instret={instret} checksum={checksum}"));
    let counts = counts.ok().with_context(|| format!("{} has a bad row for {}", path.display(), case.name))?;
    Ok(Recorded { counts, same_elf: recorded == identity(case)? })
}

/// Builds every recorded program again, runs it on the RTL, and rewrites both files.
pub fn rewrite(jobs: usize) -> Result<()> {
    let cases = cases::recorded()?;
    // The latency group runs the workloads' ELFs.
    tools::parallel(jobs, &cases, |case| if case.group == Group::Latency { Ok(()) } else { case.build() })?;
    let rows = tools::parallel(jobs, &cases, |case| {
        let Counts { cycles, instret, checksum } = runner::rtl_counts(&case.elf, case.latency)?;
        let row = format!("{}{cycles}\t{instret}\t{checksum:#018x}\t{}\n", key(case), identity(case)?);
        print!("{row}");
        Ok(row)
    })?;
    for (origin, last_column) in [(Origin::Committed, "elf"), (Origin::ThirdParty, "sha256")] {
        let mut text = format!("group\tname\tlatency\tcycles\tinstret\tchecksum\t{last_column}\n");
        text.extend(cases.iter().zip(&rows).filter(|(case, _)| case.origin == origin).map(|(_, row)| row.as_str()));
        files::write(&file(origin), text)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_committed_program_has_its_elf_and_its_row() {
        let cases = cases::recorded().unwrap();
        let committed: Vec<_> = cases.iter().filter(|case| case.origin == Origin::Committed).collect();
        for case in &committed {
            case.prepare().unwrap();
            assert!(find(case).unwrap().same_elf, "{}", case.name);
        }
        assert_eq!(files::read_text(&file(Origin::Committed)).unwrap().lines().count(), 1 + committed.len());
    }
}
