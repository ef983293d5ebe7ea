//! Which files, functions and structures are protected.

use std::path::Path;

use anyhow::{Context, Result};
use glob::Pattern;
use instrument::Command;

use crate::command::args::CcOptions;

/// Linux's code that runs in user mode, on other firmware, or before the kernel proper.
const OUTSIDE_THE_KERNEL: [&str; 7] = [
    "arch/*/kernel/vdso*/*",
    "arch/*/kernel/compat_vdso/*",
    "arch/*/kernel/pi/*",
    "arch/*/purgatory/*",
    "arch/*/boot/*",
    "drivers/firmware/efi/libstub/*",
    "lib/vdso/*",
];
/// Kbuild also compiles shared sources for those places.
const OUTSIDE_MACROS: [&str; 2] = ["-DBUILD_VDSO", "-D__KVM_NVHE_HYPERVISOR__"];

struct Filter {
    only: Vec<Pattern>,
    skip: Vec<Pattern>,
}

fn patterns(list: &[String]) -> Result<Vec<Pattern>> {
    let mut all = Vec::new();
    for item in list {
        let text = match item.strip_prefix('@') {
            Some(path) => std::fs::read_to_string(path).with_context(|| format!("cannot read the list {path}"))?,
            None => item.clone(),
        };
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            all.push(
                Pattern::new(line).with_context(|| format!("`{line}` is not a pattern; use `*`, `?` and `[a-z]`"))?,
            );
        }
    }
    Ok(all)
}

impl Filter {
    fn new(only: &[String], skip: &[String]) -> Result<Filter> {
        Ok(Filter { only: patterns(only)?, skip: patterns(skip)? })
    }

    fn passes(&self, matches: impl Fn(&Pattern) -> bool) -> bool {
        (self.only.is_empty() || self.only.iter().any(&matches)) && !self.skip.iter().any(matches)
    }
}

/// A pattern may start at any of a path's folders.
fn matches_path(pattern: &Pattern, path: &Path) -> bool {
    let text = path.to_string_lossy();
    pattern.matches(&text) || text.match_indices('/').any(|(at, _)| pattern.matches(&text[at + 1..]))
}

pub struct Selection {
    files: Filter,
    functions: Filter,
    structures: Filter,
}

impl Selection {
    pub fn new(options: &CcOptions) -> Result<Selection> {
        Ok(Selection {
            files: Filter::new(&options.only_files, &options.skip_files)?,
            functions: Filter::new(&options.only_functions, &options.skip_functions)?,
            structures: Filter::new(&options.only_structs, &options.skip_structs)?,
        })
    }

    pub fn is_outside_kernel(source: &Path, command: &Command) -> bool {
        let is_in = |place: &&str| {
            Pattern::new(place)
                .is_ok_and(|it| matches_path(&it, source) || matches_path(&it, &command.output_of(source)))
        };
        command.has("-D__KERNEL__")
            && (OUTSIDE_THE_KERNEL.iter().any(is_in) || OUTSIDE_MACROS.iter().any(|it| command.has(it)))
    }

    pub fn has_file(&self, source: &Path) -> bool {
        let absolute = std::path::absolute(source).unwrap_or(source.into());
        self.files.passes(|pattern| matches_path(pattern, source) || matches_path(pattern, &absolute))
    }

    pub fn has_structure(&self, name: &str) -> bool {
        self.structures.passes(|pattern| pattern.matches(name))
    }

    pub fn names_structures(&self) -> bool {
        !self.structures.only.is_empty()
    }

    /// `f.constprop.0` is a copy of `f`.
    pub fn has_function(&self, symbol: &str) -> bool {
        let name = symbol.split('.').next().unwrap_or(symbol);
        self.functions.passes(|pattern| pattern.matches(symbol) || pattern.matches(name))
    }
}
