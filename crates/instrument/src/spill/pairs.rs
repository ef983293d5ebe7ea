//! The paper's removal of a decryption that only feeds encryptions, together with those.

use std::collections::BTreeSet;

use super::decode::{Registers, bit, each};
use super::graph::Node;

/// The registers that are encrypted before a node, and those that are decrypted after it.
#[derive(Clone, Copy, Default)]
pub struct Around {
    pub encrypts: Registers,
    pub decrypts: Registers,
    /// Those that the node needs as plaintext.
    pub uses: Registers,
}

/// Follows edges from a node. `end` says of a node that the path ends there, and whether at a partner. None if one does not.
fn partners(
    start: &[usize],
    edges: impl Fn(usize) -> Vec<usize>,
    end: impl Fn(usize) -> Option<bool>,
) -> Option<Vec<usize>> {
    let (mut left, mut seen, mut found) = (start.to_vec(), BTreeSet::new(), Vec::new());
    while let Some(at) = left.pop() {
        match seen.insert(at).then(|| end(at)) {
            Some(Some(true)) => found.push(at),
            Some(Some(false)) => return None,
            Some(None) => left.extend(edges(at)),
            None => {}
        }
    }
    Some(found)
}

pub fn remove_redundant(nodes: &[Node], around: &mut [Around]) {
    for register in each(around.iter().fold(0, |all, it| all | it.decrypts)).map(bit) {
        // Each candidate is a node, whether it is the decryption there, and its partners.
        let mut candidates = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            if around[at].decrypts & register != 0 {
                let onward =
                    |at: usize| if nodes[at].writes() & register == 0 { nodes[at].next.clone() } else { Vec::new() };
                let end = |at: usize| {
                    ((around[at].uses | around[at].encrypts) & register != 0).then_some(around[at].uses & register == 0)
                };
                candidates.extend(partners(&node.next, onward, end).map(|uses| ((at, true), uses)));
            }
            if around[at].encrypts & !around[at].uses & register != 0 {
                let end = |at: usize| {
                    let is_made =
                        at == 0 || (nodes[at].writes() | around[at].uses | around[at].encrypts) & register != 0;
                    (around[at].decrypts & register != 0).then_some(true).or(is_made.then_some(false))
                };
                let sources = partners(&node.previous, |at| nodes[at].previous.clone(), end);
                candidates.extend(sources.map(|sources| ((at, false), sources)));
            }
        }
        loop {
            let left: BTreeSet<_> = candidates.iter().map(|it| it.0).collect();
            candidates.retain(|((_, decrypts), partners)| partners.iter().all(|&at| left.contains(&(at, !decrypts))));
            if candidates.len() == left.len() {
                break;
            }
        }
        for ((at, decrypts), _) in candidates {
            *(if decrypts { &mut around[at].decrypts } else { &mut around[at].encrypts }) &= !register;
        }
    }
}
