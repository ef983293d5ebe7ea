//! Named values, for state that must open in later releases.
//!
//! A part lists its state once, under the names of its manual, and the same list both saves and loads it. The names
//! are the format, so a field can be renamed, moved or cached without a change to any file.
//!
//! ```
//! let list = |x: &mut saved::Exchange, deadline: &mut u64| x.field("mtimecmp", deadline);
//! let record = saved::Record::save(|x| list(x, &mut 7));
//! let mut deadline = 0;
//! record.load(|x| list(x, &mut deadline))?;
//! assert_eq!(deadline, 7);
//! # Ok::<(), String>(())
//! ```

use std::collections::BTreeMap;

use ciborium::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Values by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Record(BTreeMap<String, Value>);

/// One pass over a part's state, in either direction.
pub struct Exchange<'a> {
    direction: Direction<'a>,
    /// The groups that the pass is in, each with a dot.
    prefix: String,
    /// The first thing that could not be loaded.
    misfit: Option<String>,
}

enum Direction<'a> {
    Save(&'a mut Record),
    Load(&'a Record),
}

impl Record {
    /// Saves what `list` names.
    pub fn save(list: impl FnOnce(&mut Exchange)) -> Record {
        let mut record = Record::default();
        list(&mut Exchange { direction: Direction::Save(&mut record), prefix: String::new(), misfit: None });
        record
    }

    /// Loads it. The error says what is missing or does not fit; the part is then in no useful state.
    pub fn load(&self, list: impl FnOnce(&mut Exchange)) -> Result<(), String> {
        let mut exchange = Exchange { direction: Direction::Load(self), prefix: String::new(), misfit: None };
        list(&mut exchange);
        exchange.misfit.map_or(Ok(()), Err)
    }

    /// One value, if it is there and of this type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.deserialized().ok()
    }
}

impl Exchange<'_> {
    /// Whether this pass loads.
    pub fn is_loading(&self) -> bool {
        matches!(self.direction, Direction::Load(_))
    }

    /// Saves what `value` gives, or gives what was saved. For state that is kept in another form.
    pub fn swap<T: Serialize + DeserializeOwned>(&mut self, name: &str, value: impl FnOnce() -> T) -> Option<T> {
        let path = format!("{}{name}", self.prefix);
        match &mut self.direction {
            Direction::Save(record) => {
                record.0.insert(path, Value::serialized(&value()).expect("state is plain data"));
                None
            }
            Direction::Load(record) => {
                let found = record.get(&path);
                self.require(name, found.is_some());
                found
            }
        }
    }

    /// A value that is kept as it is saved.
    pub fn field<T: Serialize + DeserializeOwned + Clone>(&mut self, name: &str, value: &mut T) {
        if let Some(found) = self.swap(name, || value.clone()) {
            *value = found;
        }
    }

    /// A value that is left out while it is the default, as it was before it had a name.
    pub fn optional<T: Serialize + DeserializeOwned + Clone + Default + PartialEq>(
        &mut self,
        name: &str,
        value: &mut T,
    ) {
        let is_there = match &self.direction {
            Direction::Save(_) => *value != T::default(),
            Direction::Load(record) => record.0.contains_key(&format!("{}{name}", self.prefix)),
        };
        if is_there { self.field(name, value) } else { *value = T::default() }
    }

    /// A fixed number of values.
    pub fn list<T: Serialize + DeserializeOwned + Clone>(&mut self, name: &str, values: &mut [T]) {
        self.column(name, values, |value| value);
    }

    /// One member of each of a fixed number of entries.
    pub fn column<E, T>(&mut self, name: &str, entries: &mut [E], member: impl Fn(&mut E) -> &mut T)
    where
        T: Serialize + DeserializeOwned + Clone,
    {
        let found = self.swap(name, || entries.iter_mut().map(|entry| member(entry).clone()).collect::<Vec<_>>());
        if let Some(found) = found.filter(|found| self.require(name, found.len() == entries.len())) {
            entries.iter_mut().zip(found).for_each(|(entry, value)| *member(entry) = value);
        }
    }

    /// Puts `name` and a dot before the names that `list` uses.
    pub fn group(&mut self, name: &str, list: impl FnOnce(&mut Self)) {
        let length = self.prefix.len();
        self.prefix.extend([name, "."]);
        list(self);
        self.prefix.truncate(length);
    }

    /// Fails the pass unless what was loaded under this name `fits`, and says whether it does.
    pub fn require(&mut self, name: &str, fits: bool) -> bool {
        if !fits {
            self.fail(format!("its `{}{name}` is missing or out of range", self.prefix));
        }
        fits
    }

    /// Fails the pass for a reason.
    pub fn fail(&mut self, why: String) {
        self.misfit.get_or_insert(why);
    }
}

/// Bytes that are saved as one string, and not as a list of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer)?.into_bytes().map(Bytes).map_err(|_| serde::de::Error::custom("not bytes"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_or_of_another_length_is_named() {
        let record = Record::save(|x| x.group("plic", |x| x.list("priority", &mut [1_u8, 2, 3])));
        let load = |name, values: &mut [u8]| record.load(|x| x.group("plic", |x| x.list(name, values)));
        let mut values = [0; 3];
        assert_eq!((load("priority", &mut values), values), (Ok(()), [1, 2, 3]));
        assert!(load("priority", &mut [0; 2]).unwrap_err().contains("`plic.priority`"));
        assert!(load("threshold", &mut values).unwrap_err().contains("`plic.threshold`"));
    }
}
