//! A value for each key.

use std::borrow::Borrow;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::error::{Error, excerpt};
use crate::file;
use crate::key::{Key, Value};

/// A checked value for each of a set of keys.
///
/// A getter gives the default of a key that is not in the set, and panics on a key of another kind. The settings
/// serialise as nested maps, with sizes in bytes and frequencies in hertz.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    entries: Vec<(Key, Value)>,
}

impl Settings {
    /// Each key at its default.
    ///
    /// # Panics
    /// On a mistake in the declarations: a default that its own key refuses, or two names that clash.
    pub fn new(keys: impl IntoIterator<Item = impl Borrow<Key>>) -> Settings {
        let (mut settings, keys) = (Settings::default(), keys.into_iter().map(|key| *key.borrow()));
        settings.add(&keys.collect::<Vec<_>>()).unwrap_or_else(|mistake| panic!("{mistake}"));
        settings
    }

    /// Adds keys at their defaults or, on a mistake in their declarations, none.
    #[doc(hidden)]
    pub fn add(&mut self, keys: &[Key]) -> Result<(), String> {
        let mut entries = self.entries.clone();
        for key in keys {
            let clashes = |name: &str| name == key.name || is_inside(name, key.name) || is_inside(key.name, name);
            if clashes(file::VERSION_KEY) {
                return Err(format!("`{}` is reserved for the file format", key.name));
            } else if let Some((Key { name, .. }, _)) = entries.iter().find(|(other, _)| clashes(other.name)) {
                return Err(format!("the keys `{name}` and `{}` clash", key.name));
            }
            entries.push((
                *key,
                key.parse(key.default).map_err(|error| format!("a key refuses its own default: {error}"))?,
            ));
        }
        self.entries = entries;
        Ok(())
    }

    /// Sets one key from text, as `--set NAME=TEXT` does.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let index = self.position(name.trim())?;
        let (key, value) = &mut self.entries[index];
        *value = key.parse(text)?;
        Ok(())
    }

    /// Sets every key that a TOML file gives or, on an error, none.
    ///
    /// Pass a file's bytes through [`String::from_utf8_lossy`]: a UTF-16 file is then named as such.
    pub fn apply_toml(&mut self, text: &str) -> Result<(), Error> {
        let mut changed = self.clone();
        for assignment in file::read(text)? {
            changed.assign(&assignment).map_err(|error| file::at(text, assignment.offset, error))?;
        }
        *self = changed;
        Ok(())
    }

    fn assign(&mut self, file::Assignment { name, value, .. }: &file::Assignment) -> Result<(), Error> {
        match value {
            file::Given::Single(text) => self.set(name, text),
            file::Given::EmptyTable if self.iter().any(|(key, _)| is_inside(key.name, name)) => Ok(()),
            file::Given::EmptyTable => Err(self.entries[self.position(name)?].0.refuse("{}", "it is a table")),
            file::Given::List(text) => Err(self.entries[self.position(name)?].0.refuse(text, "it is a list")),
        }
    }

    /// The value of a switch.
    pub fn bool(&self, key: &Key) -> bool {
        match self.value(key) {
            Value::Bool(on) => on,
            _ => panic!("`{}` is not a switch", key.name),
        }
    }

    /// The value of an integer or a choice of integers; a size in bytes; a frequency in hertz.
    pub fn integer(&self, key: &Key) -> u64 {
        match self.value(key) {
            Value::Integer(n) | Value::Size(n) | Value::Frequency(n) => n,
            _ => panic!("`{}` is not a number", key.name),
        }
    }

    /// The chosen word, spelled as the key declares it.
    pub fn word(&self, key: &Key) -> &'static str {
        match self.value(key) {
            Value::Word(word) => word,
            _ => panic!("`{}` is not a choice of words", key.name),
        }
    }

    /// The value of the key with this name, if there is one.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.iter().find(|(key, _)| key.name == name).map(|(_, value)| value)
    }

    /// The keys and their values, in the order of declaration.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, Value)> {
        self.entries.iter().map(|(key, value)| (key, *value))
    }

    /// The values as nested JSON objects.
    pub fn to_json(&self) -> serde_json::Value {
        let mut root = json!({});
        for (key, value) in self.iter() {
            *key.name.split('.').fold(&mut root, |table, part| &mut table[part]) = json!(value);
        }
        root
    }

    fn value(&self, key: &Key) -> Value {
        self.get(key.name).unwrap_or_else(|| default(key))
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        self.entries.iter().position(|(key, _)| key.name == name).ok_or_else(|| {
            let name = excerpt(name);
            Error::UnknownKey { nearest: self.nearest(&name.to_lowercase()), name }
        })
    }

    /// The keys that a wrong name most likely meant.
    fn nearest(&self, name: &str) -> Vec<&'static str> {
        const MOST: usize = 4;
        let last = |name| str::rsplit(name, '.').next().unwrap_or(name);
        let slip =
            |given: &str, known: &str| Some(strsim::osa_distance(given, known)).filter(|&d| d <= known.len() / 3);
        // Lower is likelier: a small slip, a table in place of its key, the right key in a wrong table, a larger slip.
        let rank = |known| match (slip(name, known), slip(last(name), last(known))) {
            (Some(distance @ ..=2), _) => Some((0, distance)),
            _ if is_inside(known, name) => Some((1, 0)),
            (whole, Some(distance)) => Some((2 + distance, whole.unwrap_or(usize::MAX))),
            (whole, None) => whole.map(|distance| (usize::MAX, distance)),
        };
        let ranked: Vec<_> = self.iter().filter_map(|(key, _)| Some((rank(key.name)?, key.name))).collect();
        let best = ranked.iter().map(|(rank, _)| *rank).min();
        ranked.iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, name)| *name).take(MOST).collect()
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

fn default(key: &Key) -> Value {
    key.parse(key.default).unwrap_or_else(|error| panic!("a key refuses its own default: {error}"))
}

/// Whether the dotted `name` lies in `table`.
fn is_inside(name: &str, table: &str) -> bool {
    name.strip_prefix(table).is_some_and(|rest| rest.starts_with('.'))
}
