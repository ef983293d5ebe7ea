//! The instructions that go around a function's spills, calls and returns.

use std::collections::{BTreeMap, BTreeSet};

use super::decode::{Access, Datum, Registers, bit, each, is_spill};
use super::graph::{Node, Value};
use super::machine_code::MachineCode;
use super::pairs::{Around, remove_redundant};
use super::secrets::{self, Slots};
use crate::Isa;
use crate::cipher::{Cipher, Key};

/// The most that one instruction takes off the stack pointer, and the furthest that RV64's loads reach.
const REACH: i64 = 2032;

pub struct Plan {
    pub edits: BTreeMap<usize, String>,
    pub sites: usize,
    pub has_room: bool,
    pub leaves_variables: bool,
}

/// A node's new text, in the order that it runs: `first`, encryptions, `middle`, decryptions, `last`.
#[derive(Default)]
struct Parts {
    first: Vec<String>,
    middle: Vec<String>,
    last: Vec<String>,
}

struct Planner<'a> {
    isa: Isa,
    slots: &'a Slots,
    secret: BTreeSet<usize>,
    /// A slot of under 8 bytes cannot hold ciphertext. It moves to new room above the frame, at this offset.
    room: BTreeMap<usize, i64>,
}

fn add(isa: Isa, register: u32, number: i64) -> String {
    let (name, mnemonic) = (isa.register(register), if isa == Isa::Rv64 { "addi" } else { "add" });
    let steps =
        (0..number.abs()).step_by(REACH as usize).map(|done| (number.abs() - done).min(REACH) * number.signum());
    steps.map(|step| format!("\t{mnemonic} {name}, {name}, {step}")).collect::<Vec<_>>().join("\n")
}

fn copy(isa: Isa, to: u32, from: Option<u32>) -> String {
    let (mnemonic, zero) = if isa == Isa::Rv64 { ("mv", "zero") } else { ("mov", "xzr") };
    format!("\t{mnemonic} {}, {}", isa.register(to), from.map_or(zero.into(), |from| isa.register(from)))
}

fn transfer(isa: Isa, mnemonic: &str, datum: &str, base: u32, offset: i64) -> String {
    let base = isa.register(base);
    if isa == Isa::Rv64 {
        format!("\t{mnemonic} {datum}, {offset}({base})")
    } else {
        format!("\t{mnemonic} {datum}, [{base}, {offset}]")
    }
}

/// What a narrow load does to a whole register.
fn extend(isa: Isa, access: &Access, register: u32, name: &str) -> Option<String> {
    let (bits, rest) = (8 * access.size, 64 - 8 * access.size);
    Some(match (isa, access.mnemonic) {
        _ if bits == 64 => return None,
        (Isa::Rv64, "lw") => format!("\tsext.w {name}, {name}"),
        (Isa::Rv64, load) => {
            format!(
                "\tslli {name}, {name}, {rest}\n\t{} {name}, {name}, {rest}",
                if load.ends_with('u') { "srli" } else { "srai" }
            )
        }
        (_, load) if ["sb", "sh", "sw"].iter().any(|end| load.ends_with(end)) => {
            format!("\tsbfx {name}, {name}, 0, {bits}")
        }
        _ => format!("\tubfx x{register}, x{register}, 0, {bits}"),
    })
}

impl Planner<'_> {
    /// A register that holds nothing.
    fn spare(&self, node: &Node, taken: Registers) -> Result<u32, &'static str> {
        let free = self.isa.temporaries() & !(node.live | node.reads() | node.writes() | taken);
        each(free).next().ok_or("has no register to spare for an encryption")
    }

    fn address(&self, node: &Node, slot: usize) -> Option<(u32, i64)> {
        let (access, Some(&offset)) = (node.access()?, self.room.get(&slot)) else {
            return Some((
                node.access()?.base,
                node.access()?.offset + self.slots.objects[slot].offset - node.frame_offset()?,
            ));
        };
        [self.isa.frame_pointer(), self.isa.stack_pointer()].into_iter().find_map(|base| {
            let Value::Frame(value) = node.value(base) else { return None };
            let offset = offset - value - if base == access.base { access.before } else { 0 };
            (0..=if self.isa == Isa::Rv64 { REACH } else { 16 * REACH }).contains(&offset).then_some((base, offset))
        })
    }

    /// A load or a store of which some datum is in a secret slot. `plain` has the registers that may be encrypted in place.
    fn access(
        &self,
        node: &Node,
        access: &Access,
        plain: Registers,
        around: &mut Around,
    ) -> Result<Parts, &'static str> {
        let (isa, mut parts) = (self.isa, Parts::default());
        let is_twice = access.data.len() == 2 && access.data[0].0 == access.data[1].0;
        around.uses = bit(access.base);
        parts.first.extend((access.before != 0).then(|| add(isa, access.base, access.before)));
        for (index, ((datum, slot), (_, name))) in self.slots.of(node).zip(&access.data).enumerate() {
            let own = if let Datum::Register(register) = datum { Some(register) } else { None };
            let line = match slot.filter(|slot| self.secret.contains(slot)) {
                None => {
                    around.uses |= own.filter(|_| access.is_store).map_or(0, bit);
                    let mnemonic = access.mnemonic.replace('p', "r");
                    transfer(isa, &mnemonic, name, access.base, access.offset + index as i64 * access.size)
                }
                Some(slot) => {
                    let (base, offset) = self.address(node, slot).ok_or("has a frame that is too large")?;
                    let in_place =
                        own.filter(|&own| !access.is_store || plain & bit(own) != 0 && own != access.base && !is_twice);
                    let register = in_place.map_or_else(|| self.spare(node, around.encrypts), Ok)?;
                    if in_place.is_none() {
                        around.uses |= own.map_or(0, bit) | bit(register);
                        parts.first.push(copy(isa, register, own));
                    }
                    around.encrypts |= if access.is_store { bit(register) } else { 0 };
                    around.decrypts |= if access.is_store { bit(register) & node.live } else { bit(register) };
                    parts.last.extend(extend(isa, access, register, name).filter(|_| !access.is_store));
                    let mnemonic =
                        [["ld", "sd"], ["ldr", "str"]][usize::from(isa == Isa::Aarch64)][usize::from(access.is_store)];
                    transfer(isa, mnemonic, &isa.register(register), base, offset)
                }
            };
            // Of a pair, the load that overwrites the base goes last.
            parts.middle.insert(if own == Some(access.base) { parts.middle.len() } else { 0 }, line);
        }
        parts.last.extend((access.after != 0).then(|| add(isa, access.base, access.after)));
        Ok(parts)
    }

    /// A call or a return. Plaintext that is no longer needed is cleared, or some later function would spill it.
    fn transfer(&self, node: &Node, line: &str, plain: Registers, around: &mut Around) -> Result<Parts, &'static str> {
        let (isa, mut parts, mut line) = (self.isa, Parts::default(), line.to_owned());
        let (kept, mut passed) = (node.live & !node.writes(), node.reads());
        if let Some(target) = each(node.it.reads & plain & isa.callee_saved()).next().filter(|_| node.transfer.is_call)
        {
            let spare = self.spare(node, 0)?;
            parts.first.push(copy(isa, spare, Some(target)));
            line = format!("\t{} {}", if isa == Isa::Rv64 { "jalr" } else { "blr" }, isa.register(spare));
            passed = passed & !bit(target) | bit(spare);
        }
        (around.encrypts, around.decrypts) = (plain & kept & !passed, plain & kept & !passed);
        parts.middle.extend(each(plain & !kept & !passed).map(|register| copy(isa, register, None)));
        parts.middle.extend(
            (node.transfer.leaves && !self.room.is_empty()).then(|| add(isa, isa.stack_pointer(), self.room_size())),
        );
        parts.middle.push(line);
        Ok(parts)
    }

    fn room_size(&self) -> i64 {
        (8 * self.room.len()).next_multiple_of(16) as i64
    }

    /// Decides where each secret slot is. Says whether a variable is left as plaintext.
    fn place_slots(&mut self, nodes: &[Node], code: &MachineCode) -> Result<bool, &'static str> {
        let count = self.secret.len();
        for slot in self.secret.clone() {
            let is_narrow = self.slots.objects[slot].size < 8;
            self.room.extend(is_narrow.then_some((slot, 8 * self.room.len() as i64)));
            // The new room would come between a function and its arguments on the stack.
            let fits = !is_narrow || !code.has_stack_arguments;
            let mut users = nodes.iter().filter(|node| self.slots.of(node).any(|it| it.1 == Some(slot)));
            if !(fits && self.slots.is_simple[slot] && users.all(|node| self.address(node, slot).is_some())) {
                if !self.slots.has_variables {
                    return Err("spills plaintext where there is no room for its ciphertext");
                }
                self.room.remove(&slot);
                self.secret.remove(&slot);
            }
        }
        Ok(self.secret.len() < count)
    }
}

pub fn make(nodes: &[Node], lines: &[&str], slots: &Slots, code: &MachineCode, isa: Isa) -> Result<Plan, &'static str> {
    let secrets = secrets::find(nodes, slots, isa);
    let mut planner = Planner { isa, slots, secret: secrets.slots, room: BTreeMap::new() };
    let leaves_variables = planner.place_slots(nodes, code)?;
    let (mut around, mut planned) = (Vec::new(), Vec::new());
    for (at, (node, &plain)) in nodes.iter().zip(&secrets.registers).enumerate() {
        around.push(Around { uses: node.reads(), ..Around::default() });
        let is_lost = is_spill(lines[node.line]) && node.values.is_some() && node.frame_offset().is_none();
        if is_lost && (!planner.secret.is_empty() || plain & node.it.reads != 0) {
            return Err("spills to a place that cannot be followed");
        }
        if let Some(access) =
            node.access().filter(|_| slots.of(node).any(|it| it.1.is_some_and(|it| planner.secret.contains(&it))))
        {
            planned.push((at, planner.access(node, access, plain, &mut around[at])?));
        } else if node.values.is_some() && (node.transfer.is_call || node.transfer.leaves) {
            planned.push((at, planner.transfer(node, lines[node.line], plain, &mut around[at])?));
        }
    }
    let sites: Vec<_> =
        nodes.iter().zip(&around).filter(|(_, it)| it.encrypts | it.decrypts != 0).map(|it| it.0).collect();
    let is_steady = |&register: &u32| {
        let value = |node: &Node| match (node.value(register), node.access().filter(|access| access.base == register)) {
            (Value::Frame(offset), access) => Some(offset + access.map_or(0, |access| access.before)),
            _ => None,
        };
        sites.iter().all(|node| value(node).is_some() && value(node) == value(sites[0]))
    };
    let tweak = [isa.stack_pointer(), isa.frame_pointer()]
        .into_iter()
        .find(is_steady)
        .ok_or("has no steady frame to serve as a tweak")?;
    // A narrow load's extension is a use of its own.
    let forced: Vec<_> = planned
        .iter()
        .filter(|(_, parts)| !parts.last.is_empty())
        .map(|it| (it.0, std::mem::take(&mut around[it.0].decrypts)))
        .collect();
    remove_redundant(nodes, &mut around);
    forced.into_iter().for_each(|(at, decrypts)| around[at].decrypts = decrypts);

    let mut edits = BTreeMap::new();
    for (at, Parts { first, middle, last }) in planned {
        let ciphers = |decrypts, registers| {
            each(registers).map(move |it| Cipher::whole(decrypts, Key::Spill).line(isa, it, tweak))
        };
        let all = first
            .into_iter()
            .chain(ciphers(false, around[at].encrypts))
            .chain(middle)
            .chain(ciphers(true, around[at].decrypts));
        edits.insert(nodes[at].line, all.chain(last).collect::<Vec<_>>().join("\n"));
    }
    let has_room = !planner.room.is_empty();
    if has_room {
        // It goes before the first block, to which a loop may come back.
        edits.insert(
            nodes[0].line,
            format!("{}\n{}", add(isa, isa.stack_pointer(), -planner.room_size()), lines[nodes[0].line]),
        );
    }
    Ok(Plan { edits, sites: sites.len(), has_room, leaves_variables })
}
