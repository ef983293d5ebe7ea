//! Tree pseudo-LRU replacement.

/// What using one way does to the tree. Applying it costs two instructions, so callers may keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    keep: u64,
    set: u64,
}

impl Default for Touch {
    fn default() -> Self {
        Touch::NONE
    }
}

impl Touch {
    /// Changes nothing.
    pub const NONE: Touch = Touch { keep: u64::MAX, set: 0 };

    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self.keep == u64::MAX
    }

    /// The tree after this use.
    #[inline]
    pub(crate) fn apply(self, tree: u64) -> u64 {
        tree & self.keep | self.set
    }

    /// Both touches, which must be of different trees in one word.
    pub(crate) fn and(self, other: Touch) -> Touch {
        Touch { keep: self.keep & other.keep, set: self.set | other.set }
    }
}

const LEAF: u8 = 64;

/// The shape of a tree over `ways` ways, whose nodes are bits `first..first + ways - 1` of a word.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    ways: usize,
    touches: Vec<Touch>,
    /// The root, and what is below each node: the number of a node's bit, or [`LEAF`] plus a way.
    root: u8,
    children: [[u8; 2]; 64],
}

impl Tree {
    pub(crate) fn new(ways: usize, first: u32) -> Self {
        let touch = |way: usize| {
            let mut touch = Touch::NONE;
            descend(ways, first, |node, lower| {
                touch.keep &= !node;
                touch.set |= if way & lower == 0 { node } else { 0 };
                way & lower != 0
            });
            touch
        };
        let (mut root, mut children) = (LEAF, [[0; 2]; 64]);
        for way in 0..ways {
            let mut link: Option<(usize, usize)> = None;
            let mut point_at = |link: Option<(usize, usize)>, target| {
                *link.map_or(&mut root, |(node, half)| &mut children[node][half]) = target
            };
            descend(ways, first, |node, lower| {
                point_at(link, node.trailing_zeros() as u8);
                link = Some((node.trailing_zeros() as usize, usize::from(way & lower != 0)));
                way & lower != 0
            });
            point_at(link, LEAF + way as u8);
        }
        Tree { ways, touches: (0..ways.next_power_of_two()).map(touch).collect(), root, children }
    }

    #[inline]
    pub(crate) fn touch(&self, way: usize) -> Touch {
        self.touches[way]
    }

    #[inline]
    pub(crate) fn victim(&self, tree: u64) -> usize {
        let mut at = self.root;
        while at < LEAF {
            at = self.children[usize::from(at)][(tree >> at & 1) as usize];
        }
        (at - LEAF).into()
    }
}

/// Goes from the root to a way. `upper` gets a node's bit and the size of its lower half, and picks a half.
///
/// The lower half is the largest power of two that leaves the upper one a way, as in Rocket's `PseudoLRU`.
#[inline]
fn descend(mut ways: usize, first: u32, mut upper: impl FnMut(u64, usize) -> bool) -> usize {
    let mut base = 0;
    while ways > 1 {
        let lower = 1 << (ways - 1).ilog2();
        let split = base + lower;
        // Each boundary between two ways belongs to exactly one node.
        (base, ways) =
            if upper(1 << (first as usize + split - 1), lower) { (split, ways - lower) } else { (base, lower) };
    }
    base
}

/// Tree pseudo-LRU over any number of ways up to 64.
#[derive(Clone, Debug)]
pub struct PseudoLru {
    tree: Tree,
    state: u64,
}

impl PseudoLru {
    /// A tree whose first victim is way 0.
    ///
    /// # Panics
    /// If `ways` is not from 1 to 64.
    pub fn new(ways: usize) -> Self {
        assert!((1..=64).contains(&ways), "pseudo-LRU takes 1 to 64 ways");
        PseudoLru { tree: Tree::new(ways, 0), state: 0 }
    }

    /// How many ways there are.
    pub fn ways(&self) -> usize {
        self.tree.ways
    }

    /// Marks a way as just used. A number from `ways` up to the next power of two stands for the way that its bits lead to.
    #[inline]
    pub fn touch(&mut self, way: usize) {
        self.apply(self.touch_of(way));
    }

    /// What a use of `way` does, for [`PseudoLru::apply`].
    #[inline]
    pub fn touch_of(&self, way: usize) -> Touch {
        self.tree.touch(way)
    }

    /// Notes a use that was worked out before.
    #[inline]
    pub fn apply(&mut self, touch: Touch) {
        self.state = touch.apply(self.state);
    }

    /// The way to replace next.
    #[inline]
    pub fn victim(&self) -> usize {
        self.tree.victim(self.state)
    }
}

#[cfg(feature = "saved")]
#[doc(hidden)]
impl PseudoLru {
    pub fn exchange(&mut self, x: &mut saved::Exchange) {
        x.field("plru", &mut self.state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn victims(ways: usize, count: usize) -> Vec<usize> {
        let mut lru = PseudoLru::new(ways);
        let replace = |_| {
            let way = lru.victim();
            lru.touch(way);
            way
        };
        (0..count).map(replace).collect()
    }

    #[test]
    fn a_full_tree_replaces_in_bit_reversed_order() {
        assert_eq!(victims(8, 9), [0, 4, 2, 6, 1, 5, 3, 7, 0]);
    }

    #[test]
    fn the_short_half_of_an_uneven_tree_turns_over_faster() {
        assert_eq!(victims(6, 8), [0, 4, 2, 5, 1, 4, 3, 5]);
        assert_eq!(victims(1, 2), [0, 0]);
    }
}
