//! The key policy, against a model that keeps a key for each page and counts nothing.

use std::collections::{BTreeMap, BTreeSet};

use pkeys::PolicyError::{NoKeyLeft, NotAllocated, Sealed};
use pkeys::{Pkey, Policy, PolicyError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug)]
enum Call {
    Allocate,
    Free(u16),
    Seal(u16, bool, bool),
    SealPermissions(u16, u64),
    Protect(usize, u16),
    Unmap(usize),
}

const PAGES: usize = 6;

#[derive(Default)]
struct Model {
    allocated: BTreeSet<u16>,
    pages: [u16; PAGES],
    domains: BTreeSet<u16>,
    full: BTreeSet<u16>,
    code: BTreeMap<u16, u64>,
}

impl Model {
    fn is_taken(&self, key: u16) -> bool {
        self.allocated.contains(&key) || self.pages.contains(&key)
    }

    fn call(&mut self, call: Call) -> Result<u16, PolicyError> {
        let mut result = 0;
        match call {
            Call::Allocate => {
                result = (1..).find(|&key| !self.is_taken(key)).unwrap();
                self.allocated.insert(result);
            }
            Call::Protect(_, 0) | Call::Unmap(_) => {}
            Call::Free(key) | Call::Seal(key, ..) | Call::SealPermissions(key, _) | Call::Protect(_, key) => {
                self.allocated.get(&key).ok_or(NotAllocated)?;
            }
        }
        match call {
            Call::Allocate => {}
            Call::Free(key) => {
                self.allocated.remove(&key);
                result = u16::from(
                    !self.domains.contains(&key) && !self.full.contains(&key) && !self.code.contains_key(&key),
                );
            }
            Call::Seal(key, domain, pages) => {
                self.domains.extend(domain.then_some(key));
                self.full.extend(pages.then_some(key));
            }
            Call::SealPermissions(key, _) if self.code.contains_key(&key) => return Err(Sealed),
            Call::SealPermissions(key, start) => _ = self.code.insert(key, start),
            Call::Protect(page, key)
                if self.domains.contains(&self.pages[page]) || self.pages[page] != key && self.full.contains(&key) =>
            {
                return Err(Sealed);
            }
            Call::Protect(page, key) => self.pages[page] = key,
            Call::Unmap(page) => self.pages[page] = 0,
        }
        for key in (1..8).filter(|&key| !self.is_taken(key)).collect::<Vec<_>>() {
            _ = (self.domains.remove(&key), self.full.remove(&key), self.code.remove(&key));
        }
        Ok(result)
    }
}

fn key(number: u16) -> Pkey {
    Pkey::new(number).unwrap()
}

/// Makes a call as a kernel would, whose pages have these keys before it.
fn make(policy: &mut Policy, pages: [u16; PAGES], call: Call) -> Result<u16, PolicyError> {
    match call {
        Call::Allocate => return policy.allocate().map(Pkey::get),
        Call::Free(number) => return policy.free(key(number)).map(u16::from),
        Call::Seal(number, domain, pages) => policy.seal(key(number), domain, pages)?,
        Call::SealPermissions(number, start) => policy.seal_permissions(key(number), start..=start + 8)?,
        Call::Protect(page, number) => {
            policy.check_allocated(key(number))?;
            policy.check_change(key(pages[page]))?;
            if pages[page] != number {
                policy.check_growth(key(number))?;
            }
            policy.add_pages(key(number), 1);
            policy.remove_pages(key(pages[page]), 1);
        }
        Call::Unmap(page) => policy.remove_pages(key(pages[page]), 1),
    }
    Ok(0)
}

fn call() -> impl Strategy<Value = Call> {
    prop_oneof![
        2 => Just(Call::Allocate),
        3 => (0..6u16).prop_map(Call::Free),
        1 => (0..6u16, any::<bool>(), any::<bool>()).prop_map(|(key, domain, pages)| Call::Seal(key, domain, pages)),
        1 => (0..6u16, 0..100u64).prop_map(|(key, start)| Call::SealPermissions(key, start)),
        4 => (0..PAGES, 0..6u16).prop_map(|(page, key)| Call::Protect(page, key)),
        2 => (0..PAGES).prop_map(Call::Unmap),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_calls_agree_with_the_model(calls in prop::collection::vec(call(), 1..200)) {
        let (mut policy, mut model) = (Policy::default(), Model::default());
        for call in calls {
            prop_assert_eq!(make(&mut policy, model.pages, call), model.call(call), "{:?}", call);
            for number in 0..8 {
                prop_assert_eq!(policy.code(key(number)).map(|code| *code.start()), model.code.get(&number).copied());
            }
            policy = Policy::from_words(&policy.to_words());
        }
    }
}

#[test]
fn there_are_1023_keys_to_allocate() {
    let mut policy = Policy::default();
    assert!((1..1024).all(|number| policy.allocate() == Ok(key(number))));
    assert_eq!(policy.allocate(), Err(NoKeyLeft));
}
