//! Which addresses are mapped, and to what.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::files::FileId;

/// A run of pages with the same rights, as Linux's `vm_area_struct` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Area {
    pub end: u64,
    pub rights: u32,
    pub is_shared: bool,
    /// Its file, and what turns an address into an offset there.
    pub file: Option<(FileId, u64)>,
    /// Its protection key.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub key: u16,
}

fn is_zero(key: &u16) -> bool {
    *key == 0
}

impl Area {
    pub fn anonymous(end: u64, rights: u32) -> Self {
        Area { end, rights, is_shared: false, file: None, key: 0 }
    }
}

/// By their starts. They do not overlap, and neighbours that could be one are.
#[derive(Clone, Default)]
pub(crate) struct Areas(pub BTreeMap<u64, Area>);

impl Areas {
    pub fn at(&self, address: u64) -> Option<Area> {
        self.0.range(..=address).next_back().map(|(_, &area)| area).filter(|area| address < area.end)
    }

    /// The parts of those that lie in a range.
    pub fn within(&self, range: Range<u64>) -> Vec<(u64, Area)> {
        let overlapping = self.0.range(..range.end).rev().take_while(|(_, area)| area.end > range.start);
        let clip =
            |(&start, area): (&u64, &Area)| (start.max(range.start), Area { end: area.end.min(range.end), ..*area });
        let mut parts: Vec<_> = overlapping.map(clip).filter(|(start, area)| *start < area.end).collect();
        parts.reverse();
        parts
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        self.within(range.clone()).iter().map(|(start, area)| area.end - start).sum::<u64>() == range.end - range.start
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        self.0.range(..range.end).next_back().is_none_or(|(_, area)| area.end <= range.start)
    }

    /// The highest place for `length` bytes within `bounds`.
    pub fn find_room(&self, length: u64, bounds: Range<u64>) -> Option<u64> {
        let mut end = bounds.end;
        for (&start, area) in self.0.range(..end).rev() {
            if end.saturating_sub(area.end) >= length {
                break;
            }
            end = start;
        }
        end.checked_sub(length).filter(|&start| start >= bounds.start)
    }

    pub fn remove(&mut self, range: Range<u64>) {
        if let Some(area) = self.at(range.end) {
            self.0.insert(range.end, area);
        }
        self.0.extract_if(range.clone(), |_, _| true).for_each(drop);
        if let Some((_, before)) = self.0.range_mut(..range.start).next_back() {
            before.end = before.end.min(range.start);
        }
    }

    /// Replaces whatever is there.
    pub fn insert(&mut self, mut start: u64, mut new: Area) {
        self.remove(start..new.end);
        let is_alike = move |area: &Area| Area { end: new.end, ..*area } == new;
        if let Some(after) = self.0.get(&new.end).copied().filter(is_alike) {
            self.0.remove(&std::mem::replace(&mut new.end, after.end));
        }
        if let Some((&before, _)) = self.0.range(..start).next_back().filter(|(_, it)| it.end == start && is_alike(it))
        {
            start = before;
        }
        self.0.insert(start, new);
    }
}
