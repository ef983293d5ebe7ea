//! What clang knows of a function and its assembly does not say, from LLVM's dump of the finished machine code.

use std::collections::{HashMap, HashSet};

use super::decode::{Registers, bit};
use crate::Isa;

/// The options that have clang print it, on standard error.
pub const DUMP_OPTIONS: [&str; 2] = ["-mllvm", "-print-after=unpack-mi-bundles"];
const FIRST: &str = "# *** IR Dump After";
const LAST: &str = "# End machine code for function";

/// A call, a return, a tail call or a jump through a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transfer {
    pub is_call: bool,
    pub leaves: bool,
    pub arguments: Registers,
    pub results: Registers,
}

#[derive(Debug, Default)]
pub struct Block {
    pub successors: Vec<usize>,
    pub transfers: Vec<Transfer>,
}

/// A variable or a spill slot. Its offset is from the stack pointer at entry.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub offset: i64,
    pub size: i64,
    /// Whether the back end made it, rather than the source.
    pub is_temporary: bool,
}

#[derive(Debug, Default)]
pub struct MachineCode {
    pub blocks: HashMap<usize, Block>,
    pub objects: Vec<Object>,
    pub has_stack_arguments: bool,
}

/// Parts what clang has printed into the dump and the rest.
pub fn split_dump(printed: &str) -> (String, String) {
    let (mut dump, mut rest, mut is_in) = (String::new(), String::new(), false);
    for line in printed.split_inclusive('\n').filter(|line| *line != "\n") {
        is_in |= line.starts_with(FIRST);
        (if is_in { &mut dump } else { &mut rest }).push_str(line);
        is_in &= !line.starts_with(LAST);
    }
    (dump, rest)
}

fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.split(|letter: char| !letter.is_ascii_digit() && !"+-".contains(letter)).next()?.parse().ok()
}

fn transfer(line: &str, isa: Isa) -> Option<Transfer> {
    let opcode = line.split_whitespace().find(|word| word.starts_with(|letter: char| letter.is_ascii_uppercase()))?;
    let starts = |starts: &[&str]| starts.iter().any(|start| opcode.starts_with(start));
    let (is_call, leaves) = (
        starts(&["PseudoCALL", "BL"]) && line.contains("<regmask"),
        starts(&["PseudoRET", "PseudoTAIL", "RET", "TCRETURN"]),
    );
    if !(is_call || leaves || opcode == "BR" || starts(&["PseudoBRIND"])) {
        return None;
    }
    let mut it = Transfer { is_call, leaves, ..Transfer::default() };
    for operand in line.split(['>', ',']).filter(|operand| operand.contains("implicit")) {
        let name = operand.split_once('$').map_or("", |(_, name)| name.split_whitespace().next().unwrap_or_default());
        let register = isa.number(name).map_or(0, bit);
        *(if operand.contains("implicit-def") { &mut it.results } else { &mut it.arguments }) |= register;
    }
    Some(it)
}

fn function(text: &str, isa: Isa) -> MachineCode {
    let temporaries: HashSet<i64> = text.split("%stack.").skip(1).filter_map(number).collect();
    let (mut it, mut block) = (MachineCode::default(), None);
    for line in text.lines() {
        if let Some(object) = line.strip_prefix("  fi#") {
            let field = |name| number::<i64>(object.split_once(name)?.1);
            it.has_stack_arguments |= object.starts_with('-');
            if let (Some(index @ 0..), Some(size), Some(offset)) = (number(object), field("size="), field("[SP")) {
                it.objects.push(Object { offset, size, is_temporary: temporaries.contains(&index) });
            }
        } else if let Some(index) = line.strip_prefix("bb.").and_then(number) {
            block = Some(it.blocks.entry(index).or_default());
        } else if let Some(block) = &mut block {
            match line.strip_prefix("  successors: ") {
                Some(list) => block.successors = list.split("%bb.").filter_map(number).collect(),
                None => block.transfers.extend(transfer(line, isa)),
            }
        }
    }
    it
}

pub fn functions(dump: &str, isa: Isa) -> HashMap<&str, MachineCode> {
    let each = dump.split("# Machine code for function ").filter_map(|text| text.split_once(": "));
    each.map(|(name, text)| (name.trim_start_matches('\u{1}'), function(text, isa))).collect()
}
