//! The rest of `regvault-data`: plaintext is encrypted while it is spilled, and while a call might spill it.
//!
//! It rewrites clang's assembly. The key is d, and the tweak is the stack pointer, or the frame pointer where that moves.

mod decode;
mod graph;
mod machine_code;
mod pairs;
mod plan;
mod secrets;

use std::collections::BTreeMap;

pub use machine_code::{DUMP_OPTIONS, split_dump};

use crate::assembly::{self, split};
use crate::return_address::hide_from_unwinder;
use crate::{Isa, Protected, Refusal};
use decode::Meaning;
pub(crate) use decode::{Registers, bit, decode, each, named};

/// Whether some lines have one of RegVault's instructions.
pub fn has_ciphers<'a>(lines: impl IntoIterator<Item = &'a str>, isa: Isa) -> bool {
    let mut decoded =
        lines.into_iter().filter(|line| line.contains(".ins")).filter_map(|line| decode(isa, split(line, isa), true));
    decoded.any(|it| matches!(it.meaning, Meaning::Encrypt(_) | Meaning::Decrypt))
}

/// `dump` is what [`DUMP_OPTIONS`] made clang print. Without optimisation, the local variables are protected too.
pub fn protect_spills(
    text: &str,
    dump: &str,
    isa: Isa,
    is_optimised: bool,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Protected, Refusal> {
    let (lines, mut edits, mut protected) = (text.lines().collect::<Vec<_>>(), BTreeMap::new(), Protected::default());
    let (is_inline, dumps) = (assembly::inline_lines(&lines), machine_code::functions(dump, isa));
    for function in assembly::functions(&lines, isa) {
        if !is_wanted(function.name) || !has_ciphers(lines[function.lines.clone()].iter().copied(), isa) {
            continue;
        }
        let refusal = |why: &str| Refusal {
            place: assembly::place(&lines, function.lines.start, isa),
            why: format!("`{}` {why}", function.name),
        };
        let refuse = |why: &str| refusal(&format!("{why}; leave its spills out with --skip-functions"));
        let code = dumps
            .get(function.name)
            .ok_or_else(|| refusal("is not in clang's dump of its code; use clang 17 or later"))?;
        let nodes = graph::read(&lines, function.lines.clone(), &is_inline, code, isa);
        let nodes = nodes.ok_or_else(|| refuse("has jumps or calls that cannot be followed"))?;
        let slots = secrets::Slots::new(&nodes, &lines, code, isa, !is_optimised);
        let plan = plan::make(&nodes, &lines, &slots, code, isa).map_err(refuse)?;
        if plan.has_room {
            hide_from_unwinder(&function, &lines, isa, &mut edits);
        }
        protected.warnings.extend(
            plan.leaves_variables.then(|| refusal("keeps plaintext in a variable on the stack; use -O1 or more")),
        );
        (protected.sites, protected.functions) =
            (protected.sites + plan.sites, protected.functions + usize::from(plan.sites > 0));
        edits.extend(plan.edits);
    }
    for (index, line) in lines.iter().enumerate() {
        protected.text.extend([edits.remove(&index).as_deref().unwrap_or(line), "\n"]);
    }
    Ok(protected)
}
