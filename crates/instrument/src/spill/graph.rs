//! A function as a graph of instructions, and what flows along it: frame addresses and live registers.

use std::collections::HashMap;
use std::ops::Range;

use super::decode::{Access, Datum, Decoded, Meaning, Registers, Term, bit, decode, each, is_spill};
use super::machine_code::{MachineCode, Transfer};
use crate::Isa;
use crate::assembly::{Flow, flow, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Unknown,
    Number(i64),
    /// From the stack pointer at entry.
    Frame(i64),
}

#[derive(Default)]
pub struct Node<'a> {
    pub line: usize,
    pub it: Decoded<'a>,
    pub transfer: Transfer,
    pub is_inline: bool,
    pub next: Vec<usize>,
    pub previous: Vec<usize>,
    /// The registers that are read after it, before they are written.
    pub live: Registers,
    /// Each register's before it. None if nothing leads here.
    pub values: Option<[Value; 32]>,
    /// The frame address that it spills or reloads, if its slot never holds anything else.
    pub spilled: Option<i64>,
}

impl Node<'_> {
    pub fn reads(&self) -> Registers {
        self.it.reads | self.transfer.arguments
    }

    /// A call is taken to keep all but its results, since some kinds do.
    pub fn writes(&self) -> Registers {
        self.it.writes | self.transfer.results
    }

    pub fn value(&self, register: u32) -> Value {
        self.values.map_or(Value::Unknown, |values| values[register as usize])
    }

    pub fn access(&self) -> Option<&Access<'_>> {
        if let Meaning::Access(access) = &self.it.meaning { Some(access) } else { None }
    }

    /// Where in the frame its first datum is.
    pub fn frame_offset(&self) -> Option<i64> {
        let access = self.access()?;
        let Value::Frame(base) = self.value(access.base) else { return None };
        Some(base + access.before + access.offset)
    }

    /// Its result.
    pub fn sum(&self) -> Value {
        if let Some(offset) = self.spilled {
            return Value::Frame(offset);
        }
        let Meaning::Sum(first, sign, second) = self.it.meaning else { return Value::Unknown };
        let [first, second] = [first, second].map(|term| match term {
            Term::Register(register) => self.value(register),
            Term::Number(number) => Value::Number(number),
        });
        match (first, second) {
            (Value::Number(a), Value::Number(b)) => Value::Number(a.wrapping_add(b.wrapping_mul(sign))),
            (Value::Frame(a), Value::Number(b)) => Value::Frame(a.wrapping_add(b.wrapping_mul(sign))),
            (Value::Number(a), Value::Frame(b)) if sign == 1 => Value::Frame(a.wrapping_add(b)),
            _ => Value::Unknown,
        }
    }

    fn values_after(&self, isa: Isa) -> Option<[Value; 32]> {
        let mut values = self.values?;
        let frame = bit(isa.stack_pointer()) | bit(isa.frame_pointer());
        // What is named and perhaps written is no longer known either.
        let unsure =
            if self.access().is_some() && !self.is_inline || self.it.writes != 0 { 0 } else { self.it.reads & !frame };
        let lost = if self.transfer.is_call { !isa.callee_saved() } else { self.it.writes | unsure };
        each(lost).for_each(|register| values[register as usize] = self.sum());
        if let Some(access) = self.access().filter(|access| access.before + access.after != 0) {
            let moved = self.frame_offset().map(|offset| Value::Frame(offset + access.after));
            values[access.base as usize] = moved.unwrap_or(Value::Unknown);
        }
        Some(values)
    }
}

/// The number of the block that a line starts: `.LBB3_7:`, or `# %bb.7:` if nothing jumps to it.
fn block_number(line: &str) -> Option<usize> {
    let rest = line.trim_start_matches(['#', '/', ' ']).strip_prefix("%bb.");
    rest.or_else(|| Some(line.strip_prefix(".LBB")?.split_once('_')?.1))?.split_once(':')?.0.parse().ok()
}

/// None if the assembly and the dump disagree.
pub fn read<'a>(
    lines: &[&'a str],
    range: Range<usize>,
    is_inline: &[bool],
    code: &MachineCode,
    isa: Isa,
) -> Option<Vec<Node<'a>>> {
    let (mut nodes, mut starts, mut blocks) = (Vec::<Node>::new(), HashMap::new(), Vec::new());
    let mut transfers = [].iter();
    for line in range.skip(1) {
        let (statement, is_inline) = (split(lines[line], isa), is_inline[line]);
        if let Some(number) = block_number(lines[line]).filter(|_| !is_inline) {
            transfers.next().is_none().then_some(())?;
            transfers = code.blocks.get(&number)?.transfers.iter();
            starts.insert(number, nodes.len());
            blocks.push((number, nodes.len()));
            nodes.push(Node { line, ..Node::default() });
        } else if let Some(mut it) = decode(isa, statement, is_inline) {
            let is_call = ["call", "jal", "jalr", "bl", "blr"].contains(&statement.0);
            let is_away = match flow(isa, statement) {
                Flow::Jump(label) => !label.starts_with(".LBB") && !label.starts_with(".Ltmp"),
                flow => matches!(flow, Flow::Return | Flow::Indirect),
            };
            let mut transfer = Transfer::default();
            if is_call && (lines[line - 1].contains("tlsdesc") || statement.1.contains("tlsdesc")) {
                it.reads = !0;
            } else if (is_call || is_away) && !is_inline {
                transfer = *transfers.next().filter(|transfer| transfer.is_call == is_call)?;
            }
            transfer.results &= !bit(isa.stack_pointer());
            if transfer.leaves {
                transfer.arguments |= isa.callee_saved() | bit(isa.link());
            }
            nodes.push(Node { line, it, transfer, is_inline, ..Node::default() });
        }
    }
    (transfers.next().is_none() && blocks.first()?.1 == 0).then_some(())?;
    for (index, &(number, start)) in blocks.iter().enumerate() {
        let end = blocks.get(index + 1).map_or(nodes.len(), |next| next.1);
        let successors =
            code.blocks[&number].successors.iter().map(|it| starts.get(it).copied()).collect::<Option<Vec<_>>>()?;
        for at in start..end {
            let statement = split(lines[nodes[at].line], isa);
            let may_jump = at + 1 == end
                || statement.1.contains(".LBB") && (nodes[at].is_inline || flow(isa, statement) != Flow::Next);
            let next: Vec<_> =
                successors.iter().copied().filter(|_| may_jump).chain((at + 1 < end).then_some(at + 1)).collect();
            next.iter().for_each(|&next| nodes[next].previous.push(at));
            nodes[at].next = next;
        }
    }
    find_values(&mut nodes, isa);
    while follow_spilled_addresses(&mut nodes, lines) {
        find_values(&mut nodes, isa);
    }
    let live = backward(&nodes, |node, after| after & !node.writes() | node.reads());
    nodes.iter_mut().zip(live).for_each(|(node, live)| node.live = live);
    Some(nodes)
}

fn find_values(nodes: &mut [Node], isa: Isa) {
    let mut first = [Value::Unknown; 32];
    first[isa.stack_pointer() as usize] = Value::Frame(0);
    nodes.iter_mut().for_each(|node| node.values = None);
    nodes[0].values = Some(first);
    let mut left = vec![0];
    while let Some(at) = left.pop() {
        let Some(after) = nodes[at].values_after(isa) else { continue };
        for next in nodes[at].next.clone() {
            let old = nodes[next].values;
            let new =
                std::array::from_fn(
                    |i| if old.is_none_or(|old| old[i] == after[i]) { after[i] } else { Value::Unknown },
                );
            if nodes[next].values.replace(new) != Some(new) {
                left.push(next);
            }
        }
    }
}

/// In a large frame the compiler reaches variables from a base of its own, which it may spill. Says whether it found more.
fn follow_spilled_addresses(nodes: &mut [Node], lines: &[&str]) -> bool {
    let mut slots = HashMap::new();
    for (node, access) in nodes.iter().filter_map(|node| Some((node, node.access().filter(|access| access.is_store)?)))
    {
        for ((datum, _), offset) in
            access.data.iter().zip(node.frame_offset().into_iter().flat_map(|first| [first, first + access.size]))
        {
            let value = if let Datum::Register(register) = *datum { node.value(register) } else { Value::Unknown };
            slots
                .entry(offset)
                .and_modify(|old| *old = if *old == value { value } else { Value::Unknown })
                .or_insert(value);
        }
    }
    let mut has_more = false;
    for node in nodes.iter_mut().filter(|node| node.spilled.is_none() && is_spill(lines[node.line])) {
        if let Some(&Value::Frame(address)) = node.frame_offset().and_then(|offset| slots.get(&offset))
            && node.access().is_some_and(|access| access.data.len() == 1 && access.size == 8)
        {
            (node.spilled, has_more) = (Some(address), true);
        }
    }
    has_more
}

/// The least sets after each node, where `rule` gives the set before a node from the one after it.
pub fn backward(nodes: &[Node], mut rule: impl FnMut(&Node, Registers) -> Registers) -> Vec<Registers> {
    let (mut sets, mut left) = (vec![0; nodes.len()], (0..nodes.len()).collect::<Vec<_>>());
    while let Some(at) = left.pop() {
        let before = rule(&nodes[at], sets[at]);
        for &previous in nodes[at].previous.iter() {
            if before & !sets[previous] != 0 {
                sets[previous] |= before;
                left.push(previous);
            }
        }
    }
    sets
}

/// The least sets before each node, where `rule` gives the set after a node from the one before it.
pub fn forward(nodes: &[Node], mut rule: impl FnMut(usize, Registers) -> Registers) -> Vec<Registers> {
    let (mut sets, mut left) = (vec![0; nodes.len()], (0..nodes.len()).rev().collect::<Vec<_>>());
    while let Some(at) = left.pop() {
        let after = rule(at, sets[at]);
        for &next in nodes[at].next.iter() {
            if after & !sets[next] != 0 {
                sets[next] |= after;
                left.push(next);
            }
        }
    }
    sets
}
