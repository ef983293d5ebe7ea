//! `regvault-ra`: a return address is encrypted while it is on the stack, with the stack pointer as the tweak.
//!
//! Compilers also use the link register as scratch, and may print an epilogue before its prologue. So the sites come from
//! the flow: a *save* stores what the function was entered with, and a *restore* loads what it leaves with.

use std::collections::BTreeMap;

use crate::assembly::{self, Function, Slot, split, words};
use crate::cipher::{Cipher, Key};
use crate::{Isa, Protected, Refusal};

/// A word that shows code which cannot be protected, what that code does, and the cure.
const UNWOUND: [(&str, &str, &str); 3] = [
    (".cfi_lsda", EXCEPTIONS, "build with -fno-exceptions"),
    ("__cxa_throw", EXCEPTIONS, "build with -fno-exceptions"),
    ("__cxa_rethrow", EXCEPTIONS, "build with -fno-exceptions"),
];
pub(crate) const OUTLINED: [(&str, &str, &str); 2] = [
    ("__riscv_save_", "has the library save its return address", "leave out -msave-restore"),
    ("OUTLINED_FUNCTION_", "is partly outlined", "build with -mno-outline"),
];
const EXCEPTIONS: &str = "uses exceptions, and the unwinder cannot read an encrypted return address";

/// gcc leaves room for this many more instructions within the reach of a jump table.
const TABLE_SLACK: usize = 3;
/// A table of halfwords reaches 32,767 instructions. Alignment takes some of those.
const TABLE_REACH: usize = 24_000;

/// The new text of some lines.
type Edits = BTreeMap<usize, String>;

/// Rewrites a compiler's assembly. `is_wanted` is asked about each function's symbol.
pub fn protect_return_addresses(text: &str, isa: Isa, is_wanted: &dyn Fn(&str) -> bool) -> Result<Protected, Refusal> {
    let (lines, mut edits, mut protected) = (text.lines().collect::<Vec<_>>(), Edits::new(), Protected::default());
    for function in assembly::functions(&lines, isa).iter().filter(|function| is_wanted(function.name)) {
        let sites = protect(function, &lines, isa, &mut edits).map_err(|why| Refusal {
            place: assembly::place(&lines, function.lines.start, isa),
            why: format!("`{}` {why}", function.name),
        })?;
        (protected.sites, protected.functions) =
            (protected.sites + sites, protected.functions + usize::from(sites > 0));
    }
    for (index, line) in lines.iter().enumerate() {
        protected.text.extend([edits.remove(&index).as_deref().unwrap_or(line), "\n"]);
    }
    Ok(protected)
}

/// An instruction of a function, and where it has the return address.
type Site = (usize, Slot);

pub(crate) fn find_sites(function: &Function) -> Result<[Vec<Site>; 2], String> {
    let code = &function.code;
    let pops_and_leaves = |load: usize| {
        let pops = function.while_link_lasts(&code[load].next).filter(|&at| !code[at].effect.writes_link);
        let after = pops.chain([load]).filter(|&at| code[at].effect.writes_sp).flat_map(|at| code[at].next.clone());
        function.while_link_lasts(&after.collect::<Vec<_>>()).any(|at| code[at].may_leave)
    };
    let loads = code.iter().enumerate().filter_map(|(at, it)| Some((at, it.effect.load?)));
    let restores: Vec<_> = loads.filter(|&(at, _)| pops_and_leaves(at)).collect();
    let mut saves: Vec<_> =
        function.while_link_lasts(&[0]).filter_map(|at| Some((at, code[at].effect.store?))).collect();
    // The others spill the value of `__builtin_return_address`. Where nothing is restored, either will do.
    let offset = restores.first().or(saves.first()).map(|(_, slot)| slot.offset);
    saves.retain(|(_, slot)| Some(slot.offset) == offset);
    if !restores.is_empty() && saves.is_empty() || restores.iter().any(|(_, slot)| Some(slot.offset) != offset) {
        return Err(
            "does not restore its return address from where it saves it; leave it out with --skip-functions".into()
        );
    }
    Ok([saves, restores])
}

/// Gives the number of sites.
fn protect(function: &Function, lines: &[&str], isa: Isa, edits: &mut Edits) -> Result<usize, String> {
    for (first, rest) in lines[function.lines.clone()].iter().map(|line| split(line, isa)) {
        let found = UNWOUND
            .iter()
            .chain(&OUTLINED)
            .find(|(start, ..)| words(rest).chain([first]).any(|word| word.starts_with(start)));
        if let Some((_, what, cure)) = found {
            return Err(format!("{what}; {cure}"));
        }
    }
    let ciphers =
        [false, true].map(|decrypts| Cipher::whole(decrypts, Key::Return).line(isa, isa.link(), isa.stack_pointer()));
    let ([saves, restores], [encrypt, decrypt], code) =
        (find_sites(function)?, [&*ciphers[0], &ciphers[1]], &function.code);
    let Some(&(_, first)) = saves.first() else { return Ok(0) };
    // `__builtin_return_address` and `-pg` read it after it is saved.
    let is_read_later = |at: usize| function.while_link_lasts(&code[at].next).any(|at| code[at].effect.reads_link);
    // The tweak is the stack pointer outside a push and its pop. If that cannot be, each is split in two.
    let splits = saves.iter().any(|&(at, _)| is_read_later(at))
        || saves.iter().chain(&restores).any(|(_, slot)| slot.frame != first.frame);
    let mut added = 0;
    for (&(at, Slot { frame, .. }), is_save) in
        saves.iter().zip(std::iter::repeat(true)).chain(restores.iter().zip(std::iter::repeat(false)))
    {
        let line = lines[code[at].line];
        let (access, adjust) = match line.split_once("[sp") {
            Some((start, _)) if splits && frame != 0 => {
                (format!("{start}[sp]"), Some(format!("\t{} sp, sp, {frame}", if is_save { "sub" } else { "add" })))
            }
            _ => (line.into(), None),
        };
        let parts = match is_save {
            true => [adjust.as_deref(), Some(encrypt), Some(&access), is_read_later(at).then_some(decrypt)],
            false => [Some(access.as_str()), Some(decrypt), adjust.as_deref(), None],
        };
        added += parts.iter().flatten().count() - 1;
        edits.insert(code[at].line, parts.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    }
    hide_from_unwinder(function, lines, isa, edits);
    if isa == Isa::Aarch64 && added > TABLE_SLACK {
        widen_tables(function, lines, edits)?;
    }
    Ok(saves.len() + restores.len())
}

/// `backtrace` and `pthread_exit` then stop at this frame, and do not follow a ciphertext.
pub(crate) fn hide_from_unwinder(function: &Function, lines: &[&str], isa: Isa, edits: &mut Edits) {
    let names = if isa == Isa::Rv64 { ["1", "ra"] } else { ["30", "w30"] };
    for index in function.lines.clone() {
        if let (".cfi_offset", rest) = split(lines[index], isa)
            && words(rest).next().is_some_and(|register| names.contains(&register))
        {
            edits.insert(index, format!("\t.cfi_undefined {}", names[0]));
        }
    }
}

/// gcc has chosen the width of a table's signed entries from the code's size, and the assembler would let one overflow.
fn widen_tables(function: &Function, lines: &[&str], edits: &mut Edits) -> Result<(), String> {
    let statement = |index: usize| split(lines[index], Isa::Aarch64);
    let unsure = "has a jump table that may no longer reach; build with -fno-jump-tables";
    for index in function.lines.clone().filter(|&index| statement(index).1.contains(".Lrtx")) {
        match statement(index) {
            (".byte", entry) => _ = edits.insert(index, format!("\t.2byte {entry}")),
            (".2byte", _) if function.code.len() > TABLE_REACH => return Err(unsure.into()),
            ("adr", _) if statement(index + 1).1.ends_with("sxtb #2") => {
                let ("ldrb", load) = statement(index - 1) else { return Err(unsure.into()) };
                edits.insert(index - 1, format!("\tldrh {}", load.replace("uxtw]", "uxtw #1]")));
                edits.insert(index + 1, lines[index + 1].replace("sxtb", "sxth"));
            }
            _ => {}
        }
    }
    Ok(())
}
