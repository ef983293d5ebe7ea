//! A compiler's assembly as functions, with what each instruction does to the flow, the link register and the stack pointer.

mod aarch64;
mod riscv;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::Isa;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flow<'a> {
    #[default]
    Next,
    Branch(&'a str),
    /// To a label, or in a tail call to another function.
    Jump(&'a str),
    /// Through a table, or in a tail call.
    Indirect,
    Return,
    Trap,
}

/// A load or a store of the link register on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    /// From the lower of the stack pointers before and after the instruction.
    pub offset: i64,
    /// What the instruction itself pushes or pops.
    pub frame: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effect<'a> {
    pub flow: Flow<'a>,
    pub reads_link: bool,
    pub writes_link: bool,
    pub writes_sp: bool,
    pub store: Option<Slot>,
    pub load: Option<Slot>,
}

pub(crate) struct Instruction<'a> {
    pub line: usize,
    pub effect: Effect<'a>,
    /// The instructions that may follow it, and whether its function may end there instead.
    pub next: Vec<usize>,
    pub may_leave: bool,
}

pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub lines: Range<usize>,
    pub code: Vec<Instruction<'a>>,
}

/// A line without its comment, as its first word and the rest.
pub(crate) fn split(line: &str, isa: Isa) -> (&str, &str) {
    let code = line.split(if isa == Isa::Rv64 { "#" } else { "//" }).next().unwrap_or_default().trim_ascii();
    code.split_once([' ', '\t']).map_or((code, ""), |(first, rest)| (first, rest.trim_ascii()))
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_.$".contains(letter)).filter(|word| !word.is_empty())
}

fn effect<'a>(isa: Isa, (mnemonic, operands): (&'a str, &'a str)) -> Effect<'a> {
    if isa == Isa::Rv64 { riscv::effect(mnemonic, operands) } else { aarch64::effect(mnemonic, operands) }
}

pub(crate) fn flow<'a>(isa: Isa, statement: (&'a str, &'a str)) -> Flow<'a> {
    effect(isa, statement).flow
}

/// Whether each line is the programmer's own, from an `asm`.
pub(crate) fn inline_lines(lines: &[&str]) -> Vec<bool> {
    let mut is_inline = false;
    let follow = |line: &&str| {
        match line.trim().strip_prefix(['#', '/']).map(|comment| comment.trim_start_matches(['/', ' '])) {
            Some("APP" | "Start of file scope inline assembly") => is_inline = true,
            Some("NO_APP" | "End of file scope inline assembly") => is_inline = false,
            _ => {}
        }
        is_inline
    };
    lines.iter().map(follow).collect()
}

/// The labels that an indirect jump may go to.
fn taken_labels<'a>(lines: &[&'a str], isa: Isa) -> HashSet<&'a str> {
    let (mut taken, mut is_description) = (HashSet::new(), false);
    for line in lines {
        match split(line, isa) {
            (".section" | ".text" | ".data", name) => {
                is_description = [".debug", ".gcc_except", ".eh_frame"].iter().any(|part| name.contains(part));
            }
            (".size" | ".loc", _) => {}
            (_, rest) if is_description || !rest.contains(".L") || rest.contains("%pcrel_lo") => {}
            statement if effect(isa, statement).flow == Flow::Next => taken.extend(words(statement.1)),
            _ => {}
        }
    }
    taken
}

pub(crate) fn functions<'a>(lines: &[&'a str], isa: Isa) -> Vec<Function<'a>> {
    let (is_inline, taken) = (inline_lines(lines), taken_labels(lines, isa));
    let (mut found, mut declared, mut open) = (Vec::new(), None, None);
    for (index, line) in lines.iter().enumerate().filter(|(index, _)| !is_inline[*index]) {
        let (first, rest) = split(line, isa);
        let name = rest.split(',').next().map(str::trim_ascii);
        match open {
            None if first == ".type" && rest.ends_with("function") => declared = name,
            None if declared.is_some() && first.strip_suffix(':') == declared => open = declared.zip(Some(index)),
            Some((known, start)) if first == ".size" && name == Some(known) => {
                let code = read_code(lines, start..index, &is_inline, &taken, isa);
                found.push(Function { name: known, lines: start..index, code });
                open = None;
            }
            _ => {}
        }
    }
    found
}

fn read_code<'a>(
    lines: &[&'a str],
    range: Range<usize>,
    is_inline: &[bool],
    taken: &HashSet<&str>,
    isa: Isa,
) -> Vec<Instruction<'a>> {
    let (mut code, mut labels) = (Vec::new(), HashMap::new());
    // A jump to the function's own name is a tail call.
    for line in range.skip(1) {
        let (first, rest) = split(lines[line], isa);
        // gcc prints an atomic loop as several statements on one line.
        let effect = if is_inline[line] || rest.contains(';') && !first.starts_with('.') {
            // Nothing is known of it but the registers and the labels that it names.
            Effect {
                reads_link: words(lines[line]).any(|word| ["ra", "lr", "x30", "w30"].contains(&word)),
                ..Effect::default()
            }
        } else if let Some(label) = first.strip_suffix(':') {
            labels.insert(label, code.len());
            continue;
        } else if first.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
            effect(isa, (first, rest))
        } else {
            continue;
        };
        code.push(Instruction { line, effect, next: Vec::new(), may_leave: false });
    }
    let (count, table) = (code.len(), labels.iter().filter(|(label, _)| taken.contains(*label)).map(|(_, &at)| at));
    let table: Vec<_> = table.collect();
    for (index, it) in code.iter_mut().enumerate() {
        let find = |label: &str| labels.get(label).copied();
        (it.next, it.may_leave) = match it.effect.flow {
            Flow::Next if is_inline[it.line] => {
                (words(lines[it.line]).filter_map(find).chain([index + 1]).collect(), false)
            }
            Flow::Next => (vec![index + 1], false),
            Flow::Branch(label) => (find(label).into_iter().chain([index + 1]).collect(), find(label).is_none()),
            Flow::Jump(label) => (find(label).into_iter().collect(), find(label).is_none()),
            Flow::Indirect => (table.clone(), true),
            Flow::Return => (Vec::new(), true),
            Flow::Trap => (Vec::new(), false),
        };
        it.next.retain(|&next| next < count);
    }
    code
}

impl Function<'_> {
    /// The instructions that can be reached from `starts`, up to and with each that writes the link register.
    pub fn while_link_lasts(&self, starts: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let (mut seen, mut left) = (vec![false; self.code.len()], starts.to_vec());
        while let Some(index) = left.pop() {
            if index < seen.len() && !std::mem::replace(&mut seen[index], true) && !self.code[index].effect.writes_link
            {
                left.extend(&self.code[index].next);
            }
        }
        seen.into_iter().enumerate().filter_map(|(index, is_seen)| is_seen.then_some(index))
    }
}

/// The source file and line of the first `.loc` at or after a line.
pub(crate) fn place(lines: &[&str], from: usize, isa: Isa) -> Option<(String, u32)> {
    let directive = |line: &&str, name: &str| Some(line.trim().strip_prefix(name)?.trim_start().to_owned());
    let position = lines[from..].iter().map(|line| split(line, isa)).find(|(first, _)| *first == ".loc")?.1;
    let (number, line) = position.split_whitespace().next().zip(position.split_whitespace().nth(1))?;
    let mut files = lines.iter().filter_map(|line| directive(line, ".file"));
    let file = files.find(|file| file.split_whitespace().next() == Some(number))?;
    // A folder may come before the name.
    Some((file.rsplit('"').nth(1)?.into(), line.parse().ok()?))
}

/// clang prints a call to a function such as `h0`, and then reads that name as a register's.
fn disambiguated(line: &str, isa: Isa) -> Option<String> {
    let (mnemonic @ ("b" | "bl"), target) = split(line, isa) else { return None };
    let name = target.to_ascii_lowercase();
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered =
        stem != name && ["b", "h", "s", "d", "q", "v", "w", "x", "z", "p", "pn", "ip", "zt"].contains(&stem);
    let is_register =
        is_numbered || ["sp", "wsp", "fp", "lr", "xzr", "wzr", "za", "ffr", "vg"].contains(&name.as_str());
    is_register.then(|| format!("\t{mnemonic} ({target})"))
}

/// Assembly that clang has printed, in a form that it reads back.
pub fn for_clang(text: &str, isa: Isa) -> String {
    // It has checked the instructions of inline assembly, and leaves out the directives that allowed them.
    const EXTENSIONS: &str =
        "lse crc crypto sha3 sm4 ras rcpc pauth memtag sve sve2 fp simd rng tlb-rmi pan pan-rwv ccpp";
    let has_inline = isa == Isa::Aarch64 && text.contains("//APP");
    let mut all: String =
        EXTENSIONS.split(' ').filter(|_| has_inline).flat_map(|it| ["\t.arch_extension ", it, "\n"]).collect();
    text.lines().for_each(|line| all.extend([disambiguated(line, isa).as_deref().unwrap_or(line), "\n"]));
    all
}
