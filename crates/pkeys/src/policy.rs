//! The kernel's part: which keys are in use, how many pages carry each, and what is sealed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Pkey;

/// Why a system call is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// `ENOSPC`.
    #[error("every protection key is allocated, or still carried by a page")]
    NoKeyLeft,
    /// `EINVAL`.
    #[error("the protection key is not allocated")]
    NotAllocated,
    /// `EPERM`.
    #[error("a seal forbids this")]
    Sealed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Record {
    /// The paper's dirty bit: it has been freed, and pages still carry it.
    is_freed: bool,
    pages: u64,
    seals_domain: bool,
    seals_pages: bool,
    code: Option<RangeInclusive<u64>>,
}

/// The keys of one process. Key 0 is every page's default: it is never allocated, counted or sealed.
///
/// ```
/// use pkeys::{Policy, PolicyError};
///
/// let mut policy = Policy::default();
/// let key = policy.allocate()?;
/// policy.add_pages(key, 3);
/// policy.free(key)?;
/// assert_ne!(policy.allocate()?, key);
/// policy.remove_pages(key, 3);
/// assert_eq!(policy.allocate()?, key);
/// # Ok::<(), PolicyError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy(BTreeMap<Pkey, Record>);

impl Policy {
    fn allocated(&mut self, key: Pkey) -> Result<&mut Record, PolicyError> {
        self.0.get_mut(&key).filter(|record| !record.is_freed).ok_or(PolicyError::NotAllocated)
    }

    /// `pkey_alloc`: the lowest key that is neither allocated nor carried by a page.
    pub fn allocate(&mut self) -> Result<Pkey, PolicyError> {
        let mut keys = (1..Pkey::COUNT as u64).map(Pkey::from_bits);
        let key = keys.find(|key| !self.0.contains_key(key)).ok_or(PolicyError::NoKeyLeft)?;
        self.0.insert(key, Record::default());
        Ok(key)
    }

    /// `pkey_free`. Says whether the key's rights are to be opened, which they are unless it is sealed in some way.
    pub fn free(&mut self, key: Pkey) -> Result<bool, PolicyError> {
        let record = self.allocated(key)?;
        let opens = !record.seals_domain && !record.seals_pages && record.code.is_none();
        record.is_freed = true;
        self.remove_pages(key, 0);
        Ok(opens)
    }

    /// `pkey_seal`. A seal that is not asked for stays as it is.
    pub fn seal(&mut self, key: Pkey, domain: bool, pages: bool) -> Result<(), PolicyError> {
        let record = self.allocated(key)?;
        record.seals_domain |= domain;
        record.seals_pages |= pages;
        Ok(())
    }

    /// `pkey_perm_seal`: only this code may change the key's rights. It can be said once.
    pub fn seal_permissions(&mut self, key: Pkey, code: RangeInclusive<u64>) -> Result<(), PolicyError> {
        let record = self.allocated(key)?;
        if record.code.is_some() {
            return Err(PolicyError::Sealed);
        }
        record.code = Some(code);
        Ok(())
    }

    /// That code, if the key's permissions are sealed.
    pub fn code(&self, key: Pkey) -> Option<&RangeInclusive<u64>> {
        self.0.get(&key)?.code.as_ref()
    }

    /// Whether `pkey_mprotect` may name a key.
    pub fn check_allocated(&self, key: Pkey) -> Result<(), PolicyError> {
        let is_allocated = key.get() == 0 || self.0.get(&key).is_some_and(|record| !record.is_freed);
        if is_allocated { Ok(()) } else { Err(PolicyError::NotAllocated) }
    }

    /// Whether pages with this key may have their permissions, their key or their contents replaced.
    pub fn check_change(&self, key: Pkey) -> Result<(), PolicyError> {
        if self.0.get(&key).is_some_and(|record| record.seals_domain) { Err(PolicyError::Sealed) } else { Ok(()) }
    }

    /// Whether more pages may get this key.
    pub fn check_growth(&self, key: Pkey) -> Result<(), PolicyError> {
        if self.0.get(&key).is_some_and(|record| record.seals_pages) { Err(PolicyError::Sealed) } else { Ok(()) }
    }

    /// Counts pages that now carry a key. Where they replace others, count them first.
    pub fn add_pages(&mut self, key: Pkey, pages: u64) {
        self.0.entry(key).and_modify(|record| record.pages = record.pages.saturating_add(pages));
    }

    /// Counts pages that no longer do. With the last page of a freed key, its seals end and it can be allocated again.
    pub fn remove_pages(&mut self, key: Pkey, pages: u64) {
        self.0.entry(key).and_modify(|record| record.pages = record.pages.saturating_sub(pages));
        if self.0.get(&key).is_some_and(|record| record.is_freed && record.pages == 0) {
            self.0.remove(&key);
        }
    }

    /// The whole state. Each key in use has its number, four flags (freed, and the three seals), its pages and its code.
    pub fn to_words(&self) -> Vec<[u64; 5]> {
        let words = |(key, it): (&Pkey, &Record)| {
            let flags = [it.is_freed, it.seals_domain, it.seals_pages, it.code.is_some()];
            let (start, end) = it.code.clone().map_or((0, 0), RangeInclusive::into_inner);
            [key.get().into(), (0..4).map(|bit| u64::from(flags[bit]) << bit).sum(), it.pages, start, end]
        };
        self.0.iter().map(words).collect()
    }

    /// The state that [`to_words`](Self::to_words) gave.
    pub fn from_words(words: &[[u64; 5]]) -> Policy {
        let record = |&[key, flags, pages, start, end]: &[u64; 5]| {
            let [is_freed, seals_domain, seals_pages, has_code] = [0, 1, 2, 3].map(|bit| flags >> bit & 1 != 0);
            (
                Pkey::from_bits(key),
                Record { is_freed, pages, seals_domain, seals_pages, code: has_code.then_some(start..=end) },
            )
        };
        Policy(words.iter().map(record).collect())
    }
}
