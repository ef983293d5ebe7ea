//! Doubly linked lists of slot numbers, in one array.

use std::iter::successors;

#[derive(Clone, Copy, Debug)]
struct Node {
    previous: u32,
    next: u32,
}

/// A family of numbered lists. A slot is in at most one of them, and joins or leaves it in constant time.
#[derive(Clone, Debug)]
pub(crate) struct Lists {
    /// A node for each slot, then a head for each list. A list is a ring through its head, so it has no special ends.
    nodes: Vec<Node>,
    slots: usize,
}

impl Lists {
    pub(crate) fn new(slots: usize, lists: usize) -> Self {
        let nodes = (0..(slots + lists) as u32).map(|node| Node { previous: node, next: node }).collect();
        Self { nodes, slots }
    }

    #[inline]
    pub(crate) fn front(&self, list: usize) -> Option<usize> {
        self.slot(self.nodes[self.slots + list].next)
    }

    #[inline]
    pub(crate) fn back(&self, list: usize) -> Option<usize> {
        self.slot(self.nodes[self.slots + list].previous)
    }

    #[inline]
    pub(crate) fn iter(&self, list: usize) -> impl Iterator<Item = usize> {
        successors(self.front(list), |&slot| self.slot(self.nodes[slot].next))
    }

    /// `slot` must not be in a list.
    #[inline]
    pub(crate) fn push_front(&mut self, list: usize, slot: usize) {
        self.link_after(self.slots + list, slot);
    }

    /// `slot` must not be in a list.
    #[inline]
    pub(crate) fn push_back(&mut self, list: usize, slot: usize) {
        self.link_after(self.nodes[self.slots + list].previous as usize, slot);
    }

    /// `slot` must be in a list.
    #[inline]
    pub(crate) fn remove(&mut self, slot: usize) {
        let Node { previous, next } = self.nodes[slot];
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
    }

    #[inline]
    fn link_after(&mut self, previous: usize, slot: usize) {
        let next = self.nodes[previous].next;
        self.nodes[slot] = Node { previous: previous as u32, next };
        self.nodes[previous].next = slot as u32;
        self.nodes[next as usize].previous = slot as u32;
    }

    /// The slot that `node` stands for, or `None` if it is a head.
    #[inline]
    fn slot(&self, node: u32) -> Option<usize> {
        Some(node as usize).filter(|&node| node < self.slots)
    }
}
