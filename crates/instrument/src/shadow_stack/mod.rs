//! The five shadow stacks of SealPK's Figure 5, for RV64. A return address is pushed where its function saves it, and
//! checked where that reloads it. `macros.s` has the instructions, and `runtime.s` all that is out of line.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::assembly::{self, Function, split, words};
use crate::return_address::{OUTLINED, find_sites};
use crate::spill::{Registers, bit, decode, each, named};
use crate::{Isa, Protected, Refusal};

const ISA: Isa = Isa::Rv64;
/// t2 to t6, which the added code changes.
const SCRATCH: Registers = 0xf000_0080;
/// The options that keep a compiler off those.
pub const RESERVING_OPTIONS: [&str; 5] = ["-ffixed-x7", "-ffixed-x28", "-ffixed-x29", "-ffixed-x30", "-ffixed-x31"];

/// These come back with frames gone.
const LANDINGS: [&str; 6] = ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "vfork", "__cxa_begin_catch"];
/// The runtime has its own of each.
const INSTALLERS: [&str; 3] = ["sigaction", "signal", "__sysv_signal"];
const COROUTINES: [&str; 2] = ["swapcontext", "setcontext"];

/// How the shadow stack is reached. The numbers are in `macros.s` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShadowKind {
    /// By code in each function. This and the next leave it writable.
    Inline = 0,
    /// By calls.
    Func = 1,
    /// Its key's row of the PKR is overwritten, to open it and to close it.
    SealPkWr = 2,
    /// That row is read, changed and written.
    SealPk = 3,
    /// By two system calls.
    Mprotect = 4,
}

/// A shadow stack, and what the file is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct ShadowStack {
    /// Which of the five.
    pub kind: ShadowKind,
    /// Whether only the push may change the key's rights.
    pub seals_permissions: bool,
    /// Whether the code may go into a shared library.
    pub is_shared: bool,
    /// Whether the compiler was given [`RESERVING_OPTIONS`].
    pub has_registers: bool,
}

fn callee(line: &str) -> Option<&str> {
    let ("call" | "tail", target) = split(line, ISA) else { return None };
    target.split('@').next()
}

/// Whether the code that follows an instruction needs what one of the scratch registers has.
fn needs_scratch(function: &Function, lines: &[&str], is_inline: &[bool], site: usize) -> bool {
    each(SCRATCH).map(bit).any(|register| {
        let (mut seen, mut left) = (vec![false; function.code.len()], function.code[site].next.clone());
        while let Some(at) = left.pop() {
            let (line, statement) = (function.code[at].line, split(lines[function.code[at].line], ISA));
            // gcc prints an atomic loop as several statements on one line.
            let decoded = decode(ISA, statement, is_inline[line]).filter(|_| !lines[line].contains(';'));
            let (reads, writes) = decoded.map_or((named(ISA, lines[line]), 0), |it| (it.reads, it.writes));
            if reads & register != 0 {
                return true;
            }
            let is_call = matches!(statement.0, "call" | "jalr") && !is_inline[line];
            if !std::mem::replace(&mut seen[at], true) && writes & register == 0 && !is_call {
                left.extend(&function.code[at].next);
            }
        }
        false
    })
}

/// The additions to one function.
#[derive(Default)]
struct Additions {
    /// The number of the next label, in the whole file.
    label: usize,
    /// The rare paths, which go behind its last instruction.
    stubs: String,
    /// The labels around each owner's code.
    ranges: BTreeMap<&'static str, Vec<String>>,
}

impl Additions {
    fn label(&mut self) -> String {
        self.label += 1;
        format!(".Lshadow{}", self.label)
    }

    /// Also gives the label at its start.
    fn owned(&mut self, owner: &'static str, code: &str) -> (String, String) {
        let (start, end) = (self.label(), self.label());
        self.ranges.entry(owner).or_default().push(format!("\tshadow_range {start}, {end}\n"));
        (format!("{start}:\n\t{}\n{end}:\n", code.replace("; ", "\n\t")), start)
    }

    fn site(&mut self, kind: ShadowKind, is_save: bool, keeps_link: bool) -> String {
        let owner = if is_save { "push" } else { "check" };
        if kind != ShadowKind::Inline {
            return self
                .owned(
                    owner,
                    &format!("mv t6, ra; call __shadow_{owner}{}", if keeps_link { "; mv ra, t6" } else { "" }),
                )
                .0;
        }
        let rare = self.label();
        let (code, routine) = match is_save {
            true => (format!("shadow_reserve {rare}; shadow_store ra"), "start_thread"),
            false => (format!("shadow_pop ra, t6, {rare}"), "search"),
        };
        let (text, start) = self.owned(owner, &code);
        let (stub, _) = self.owned("runtime", &format!("mv t6, ra; call __shadow_{routine}; mv ra, t6; j {start}"));
        _ = write!(self.stubs, "{rare}:\n{stub}");
        text
    }

    /// The notes are dropped with the function, if the linker drops that. gas allows this in no `.note.*` section.
    fn finish(&mut self, function: &str) -> String {
        let mut text = std::mem::take(&mut self.stubs);
        _ = writeln!(text, "\t.pushsection .tollgate.note, \"ao?\", @note, {function}\n\t.balign 4");
        for (owner, ranges) in std::mem::take(&mut self.ranges) {
            let end = self.label();
            _ = write!(text, "\tshadow_note {owner}, {end}\n{}{end}:\n", ranges.concat());
        }
        text + "\t.popsection\n"
    }
}

/// Rewrites a compiler's assembly. None if that must be made again, with [`RESERVING_OPTIONS`].
pub fn add_shadow_stack(
    text: &str,
    shadow: ShadowStack,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Option<Protected>, Refusal> {
    let (lines, mut edits, mut protected) = (text.lines().collect::<Vec<_>>(), BTreeMap::new(), Protected::default());
    let (is_inline, mut additions) = (assembly::inline_lines(&lines), Additions::default());
    for function in assembly::functions(&lines, ISA) {
        let refuse = |why: String| Refusal {
            place: assembly::place(&lines, function.lines.start, ISA),
            why: format!("`{}` {why}", function.name),
        };
        for (line, name) in function.lines.clone().filter_map(|line| Some((line, callee(lines[line])?))) {
            if COROUTINES.contains(&name) {
                return Err(refuse(format!(
                    "changes stacks with `{name}`, and a thread has one shadow stack; use threads"
                )));
            } else if INSTALLERS.contains(&name) && shadow.kind >= ShadowKind::SealPkWr {
                edits.insert(line, format!("\t{} __shadow_{name}\n", split(lines[line], ISA).0));
            } else if LANDINGS.contains(&name) && is_wanted(function.name) {
                edits.insert(line, format!("{}\n{}", lines[line], additions.owned("runtime", "call __shadow_trim").0));
            }
        }
        if !is_wanted(function.name) {
            continue;
        }
        let mut mentions = lines[function.lines.clone()].iter().flat_map(|line| words(split(line, ISA).1));
        if let Some((_, what, cure)) =
            mentions.find_map(|word| OUTLINED.iter().find(|(start, ..)| word.starts_with(start)))
        {
            return Err(refuse(format!("{what}; {cure}")));
        }
        let [saves, restores] = find_sites(&function).map_err(refuse)?;
        for (at, is_save) in saves.iter().map(|site| (site.0, true)).chain(restores.iter().map(|site| (site.0, false)))
        {
            if !shadow.has_registers && needs_scratch(&function, &lines, &is_inline, at) {
                return Ok(None);
            }
            let (line, next) = (function.code[at].line, &function.code[at].next);
            let keeps_link = !is_save || function.while_link_lasts(next).any(|at| function.code[at].effect.reads_link);
            edits.insert(line, format!("{}\n{}", lines[line], additions.site(shadow.kind, is_save, keeps_link)));
        }
        if !additions.ranges.is_empty() {
            // clang's size is up to a label of its own, which comes just before.
            let end = function.lines.end - usize::from(lines[function.lines.end - 1].starts_with(".Lfunc_end"));
            edits.insert(end, format!("{}{}\n", additions.finish(function.name), lines[end]));
            (protected.sites, protected.functions) =
                (protected.sites + saves.len() + restores.len(), protected.functions + 1);
        }
    }
    if edits.is_empty() {
        return Ok(Some(Protected { text: text.into(), ..protected }));
    }
    let ShadowStack { kind, seals_permissions, is_shared, .. } = shadow;
    let settings =
        [("kind", kind as u8), ("seals_permissions", seals_permissions.into()), ("is_shared", is_shared.into())];
    protected.text.extend(settings.map(|(name, value)| format!("\t.set .Lshadow_{name}, {value}\n")));
    protected.text += include_str!("macros.s");
    for (index, line) in lines.iter().enumerate() {
        protected.text += &edits.remove(&index).unwrap_or_else(|| format!("{line}\n"));
    }
    protected.text += &include_str!("runtime.s")
        .replace("GROUP", &format!("__shadow_{}_{}", kind as u8, u8::from(seals_permissions)));
    Ok(Some(protected))
}
