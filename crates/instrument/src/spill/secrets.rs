//! Which registers and which slots of the frame hold plaintext, by the three rules of the paper's section 5.4.2.

use std::collections::BTreeSet;

use super::decode::{Datum, Meaning, Registers, bit, each, is_spill};
use super::graph::{Node, Value, backward, forward};
use super::machine_code::{MachineCode, Object};
use crate::Isa;

/// The objects of a frame that only this function's own loads and stores reach.
pub struct Slots {
    pub objects: Vec<Object>,
    /// Whether variables are among them, as they are without optimisation.
    pub has_variables: bool,
    /// Whether each is always a whole general register.
    pub is_simple: Vec<bool>,
    is_spill: Vec<bool>,
    is_private: Vec<bool>,
}

impl Slots {
    pub fn new(nodes: &[Node], lines: &[&str], code: &MachineCode, isa: Isa, has_variables: bool) -> Slots {
        let (objects, count) = (code.objects.clone(), code.objects.len());
        let mut it = Slots {
            objects,
            is_spill: vec![false; count],
            is_simple: vec![true; count],
            is_private: vec![has_variables; count],
            has_variables,
        };
        for node in nodes {
            // An address escapes when it is used for anything but an access, or another address.
            let escaping = match node.access() {
                Some(_) if node.spilled.is_some() => 0,
                Some(access) => {
                    access.data.iter().filter(|_| access.is_store).fold(0, |all, datum| all | mask(datum.0))
                }
                None if node.sum() != Value::Unknown || node.it.reads == !0 || node.transfer.leaves => 0,
                None => node.it.reads | node.transfer.arguments & !bit(isa.stack_pointer()),
            };
            for register in each(escaping) {
                if let Value::Frame(offset) = node.value(register)
                    && let Some(index) = it.at(offset)
                {
                    it.is_private[index] = false;
                }
            }
            let Some((access, first)) = node.access().zip(node.frame_offset()) else { continue };
            for (offset, (datum, _)) in (first..).step_by(access.size as usize).zip(&access.data) {
                for (index, object) in it.objects.iter().enumerate() {
                    if object.offset < offset + access.size && offset < object.offset + object.size {
                        let fits = access.size == object.size || !access.is_store && access.size < object.size;
                        it.is_simple[index] &=
                            offset == object.offset && fits && *datum != Datum::Other && !node.is_inline;
                        it.is_spill[index] |= object.is_temporary && is_spill(lines[node.line]);
                    }
                }
            }
        }
        for index in 0..count {
            it.is_private[index] = it.is_private[index] && it.objects[index].size <= 8 || it.is_spill[index];
        }
        it
    }

    fn at(&self, offset: i64) -> Option<usize> {
        self.objects.iter().position(|object| (object.offset..object.offset + object.size).contains(&offset))
    }

    /// The slot of each datum that a node loads or stores.
    pub fn of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (Datum, Option<usize>)> + 'a {
        let data =
            node.access().into_iter().flat_map(|access| access.data.iter().zip((0..).step_by(access.size as usize)));
        data.map(|(&(datum, _), further)| {
            (
                datum,
                node.frame_offset().and_then(|first| self.at(first + further)).filter(|&index| self.is_private[index]),
            )
        })
    }
}

fn mask(datum: Datum) -> Registers {
    if let Datum::Register(register) = datum { bit(register) } else { 0 }
}

pub struct Secrets {
    /// Before each node.
    pub registers: Vec<Registers>,
    /// A slot that ever holds plaintext is encrypted throughout the function, which `longjmp` cannot upset.
    pub slots: BTreeSet<usize>,
}

pub fn find(nodes: &[Node], slots: &Slots, isa: Isa) -> Secrets {
    let mut secret = BTreeSet::new();
    loop {
        let known = secret.len();
        // What will be encrypted is plaintext already, and so is what it is copied from.
        let mut wanted_before = |node: &Node, after: Registers| {
            let mut before = after & !node.writes();
            for (datum, slot) in slots.of(node).filter_map(|(datum, slot)| Some((mask(datum), slot?))) {
                match node.it.is_load {
                    true => secret.extend((after & datum != 0).then_some(slot)),
                    false => before |= if secret.contains(&slot) { datum } else { 0 },
                }
            }
            match node.it.meaning {
                Meaning::Encrypt(plaintext) => before | plaintext,
                _ if node.it.is_copy && after & node.it.writes != 0 => before | node.it.reads,
                _ => before,
            }
        };
        let wanted: Vec<_> = nodes
            .iter()
            .zip(backward(nodes, &mut wanted_before))
            .map(|(node, after)| wanted_before(node, after))
            .collect();
        let public = |node: &Node| {
            let is_frame =
                |&register: &u32| register == isa.stack_pointer() || matches!(node.value(register), Value::Frame(_));
            [isa.stack_pointer(), isa.frame_pointer()]
                .into_iter()
                .filter(is_frame)
                .fold(isa.reserved(), |all, it| all | bit(it))
        };
        let reached = forward(nodes, |at, before| {
            let (node, before) = (&nodes[at], (before | wanted[at]) & !public(&nodes[at]));
            let mut after = before & !node.writes();
            for (datum, slot) in slots.of(node).filter_map(|(datum, slot)| Some((mask(datum), slot?))) {
                match node.it.is_load {
                    true => after |= if secret.contains(&slot) { datum } else { 0 },
                    false => secret.extend((before & datum != 0).then_some(slot)),
                }
            }
            match node.it.meaning {
                Meaning::Decrypt => after | node.it.writes,
                // A register that is dead at a call is cleared there.
                _ if node.transfer.is_call => after & (node.live | node.reads()),
                Meaning::Encrypt(_) | Meaning::Access(_) => after,
                _ if node.it.is_load || before & node.it.reads == 0 || node.it.reads == !0 => after,
                // An instruction with no sure result may change any that it names.
                _ if node.it.writes == 0 && (node.is_inline || node.it.is_merge) => after | node.it.reads,
                _ => after | node.it.writes,
            }
        });
        if secret.len() == known {
            let registers = nodes
                .iter()
                .zip(reached)
                .zip(wanted)
                .map(|((node, reached), wanted)| (reached | wanted) & !public(node));
            return Secrets { registers: registers.collect(), slots: secret };
        }
    }
}
