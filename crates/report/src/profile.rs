//! Where every cycle of a run went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{Cell, to_csv};

/// The cycles of one cause and one owner at one instruction.
#[derive(Clone, Debug)]
pub struct ProfileRow {
    /// The function that it is in.
    pub function: String,
    /// Its virtual address, if it has a symbol.
    pub address: Option<u64>,
    /// Its file and its line.
    pub source: Option<(String, u32)>,
    /// Why they passed.
    pub cause: &'static str,
    /// Who owns them; empty for the program itself.
    pub owner: String,
    /// How many.
    pub cycles: u64,
}

/// Each of its two lists sums to the report's cycles.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// In any order.
    pub rows: Vec<ProfileRow>,
    /// The functions of each stack of calls from the outermost in, and the cycles in the last of them.
    pub stacks: Vec<(Vec<String>, u64)>,
}

impl Profile {
    /// A row for each function, line, cause and owner, the most costly first.
    pub fn to_csv(&self) -> String {
        let mut sums = BTreeMap::<_, u64>::new();
        for ProfileRow { function, source, cause, owner, cycles, .. } in &self.rows {
            *sums.entry((function, source, cause, owner)).or_default() += cycles;
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(_, cycles)| Reverse(*cycles));
        let rows = sums.into_iter().map(|((function, source, cause, owner), cycles)| {
            let (file, line) = source.as_ref().map_or(("", String::new()), |(file, line)| (file, line.to_string()));
            vec![
                Cell::text(function),
                Cell::text(file),
                Cell::Number(line),
                Cell::text(cause),
                Cell::text(owner),
                Cell::number(cycles),
            ]
        });
        to_csv(&["function", "file", "line", "cause", "owner", "cycles"], rows)
    }

    /// Folded stacks, as flame graphs take them.
    pub fn to_folded(&self) -> String {
        let mut sums = BTreeMap::<String, u64>::new();
        for (stack, cycles) in &self.stacks {
            let frames: Vec<_> = stack.iter().map(|name| name.replace(';', ":")).collect();
            *sums.entry(frames.join(";")).or_default() += cycles;
        }
        sums.into_iter().map(|(stack, cycles)| format!("{stack} {cycles}\n")).collect()
    }
}
