//! What a mechanism answers.

/// Which earlier [`Verdict::Allow`]s may have become wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revoke {
    /// None.
    #[default]
    Nothing,
    /// Those for pages whose tag is not zero.
    TaggedPages,
    /// Any.
    AllPages,
}

/// What an instruction did. The default gives zero, and does no more.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Effect {
    /// For rd, if its format has one.
    pub value: u64,
    /// What its unit wants to know: a miss, or a latency.
    pub outcome: u64,
    /// Which accesses must be checked again.
    pub revoke: Revoke,
    /// The cycles for which it holds up the whole core.
    pub stall: u64,
}

impl Effect {
    /// One with this result.
    pub fn value(value: u64) -> Effect {
        Effect { value, ..Effect::default() }
    }

    /// Sets [`Effect::outcome`].
    #[must_use]
    pub fn with_outcome(self, outcome: u64) -> Effect {
        Effect { outcome, ..self }
    }

    /// Sets [`Effect::revoke`].
    #[must_use]
    pub fn revoking(self, revoke: Revoke) -> Effect {
        Effect { revoke, ..self }
    }

    /// Sets [`Effect::stall`].
    #[must_use]
    pub fn stalling(self, stall: u64) -> Effect {
        Effect { stall, ..self }
    }
}

/// A mechanism's answer about an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// So is every access of this kind to this page, until an [`Effect`] revokes that. It may still be asked about any of them,
    /// so it must count none.
    Allow,
    /// This one is allowed. Ask again about the next.
    AllowOnce,
    /// The same, once the whole core has waited for this many cycles.
    AllowAfter(u64),
    /// It is a page fault.
    Refuse,
}

/// One of a mechanism's own figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// Dots nest it in JSON: `clb.hits`.
    pub name: &'static str,
    /// A few words for the report.
    pub description: &'static str,
    /// The count.
    pub value: u64,
}

impl Counter {
    /// Each figure is a name, a description and a count.
    pub fn list<const N: usize>(figures: [(&'static str, &'static str, u64); N]) -> Vec<Counter> {
        figures.map(|(name, description, value)| Counter { name, description, value }).into()
    }
}
