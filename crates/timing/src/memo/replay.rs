//! Follows the records for as long as the answers are the recorded ones.

use std::marker::PhantomData;

use rustc_hash::FxHashMap;

use super::{CHAINED_FORKS, Ending, Memo, NO_KEY, NONE, Node, Position, Query, State, Tables};

/// One of the nodes. Behind them all lies a guard, which holds an ending that leads nowhere.
struct Cursor<'n, Q>(*const Node<Q>, PhantomData<&'n [Node<Q>]>);

impl<'n, Q> Cursor<'n, Q> {
    /// `None` for the guard and beyond.
    #[inline(always)]
    fn new(nodes: &'n [Node<Q>], index: u32) -> Option<Self> {
        ((index as usize) < nodes.len() - 1).then(|| Cursor(nodes.as_ptr().wrapping_add(index as usize), PhantomData))
    }

    #[inline(always)]
    fn node(&self) -> &'n Node<Q> {
        // SAFETY: `follow` moves on by one, and only from a node that `new` has checked or that holds no ending. The
        // guard is neither. Testing for the end instead costs 5% of a timed run.
        #[allow(unsafe_code)]
        unsafe {
            &*self.0
        }
    }

    fn index(&self, nodes: &[Node<Q>]) -> u32 {
        ((self.0.addr() - nodes.as_ptr().addr()) / size_of::<Node<Q>>()) as u32
    }

    /// The start of the fork that has this answer.
    #[inline(always)]
    fn fork(&self, nodes: &'n [Node<Q>], answer: u64) -> Option<Self> {
        let mut next = self.node().fork;
        for _ in 0..CHAINED_FORKS {
            let fork = Cursor::new(nodes, next)?;
            if fork.node().answer.get() == answer {
                return Some(fork);
            }
            next = fork.node().fork;
        }
        None
    }
}

#[cold]
#[inline(never)]
fn far_fork(far_forks: &FxHashMap<(u32, u64), u32>, parent: u32, answer: u64) -> Result<u32, (u32, u64)> {
    far_forks.get(&(parent, answer)).copied().ok_or((parent, answer))
}

impl<S: State, Q: Query> Memo<S, Q> {
    /// Replays the rest of the batch in hand, and all that `tables` go on to. If that leaves the records, the error is
    /// what [`Memo::record`] needs to go on from there. Without `TRACED` it must begin at the start of a batch, and does
    /// not follow retirements.
    #[inline(always)]
    pub fn replay<const TRACED: bool>(&mut self, tables: &mut impl Tables<Query = Q>) -> Result<(), (u32, u64)> {
        self.nodes.push(Self::start(NO_KEY, NONE));
        let result = self.follow::<TRACED>(tables);
        self.nodes.pop();
        result
    }

    #[inline(always)]
    fn follow<const TRACED: bool>(&mut self, tables: &mut impl Tables<Query = Q>) -> Result<(), (u32, u64)> {
        let nodes = &self.nodes[..];
        let at = |index: u32| Cursor::new(nodes, index).expect("a link leads to a node");
        // It stands at the node that gave `answer`.
        let mut cursor = at(self.current);
        let mut answer = if TRACED { self.position.key(tables.key()) } else { tables.key() };
        loop {
            if answer != cursor.node().answer.get() {
                // Not that rare, but this spares every other node a jump.
                std::hint::cold_path();
                cursor = match cursor.fork(nodes, answer) {
                    Some(fork) => fork,
                    None => at(far_fork(&self.far_forks, cursor.index(nodes), answer)?),
                };
            }
            cursor.0 = cursor.0.wrapping_add(1);
            let node = cursor.node();
            let is_query = node.query.ending().is_none();
            answer = match tables.answer(&node.query, &self.clock) {
                Ok(answer) => {
                    // The cursor's safety rests on this, and the compiler proves it.
                    assert!(is_query, "an ending has no answer");
                    answer
                }
                Err(&Ending { next, cycles, position }) => {
                    let clock = self.clock + u64::from(cycles);
                    (self.current, self.position, self.clock) = (next, position, clock);
                    node.answer.set(node.answer.get() + 1);
                    if TRACED && node.fork != NONE {
                        self.last_retirement = clock - u64::from(node.fork);
                    }
                    cursor = at(next);
                    if position != Position::START {
                        position.key(tables.key())
                    } else if tables.next_batch(clock) {
                        tables.key()
                    } else {
                        return Ok(());
                    }
                }
            };
        }
    }
}
