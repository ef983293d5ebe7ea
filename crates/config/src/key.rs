//! Declaring a key, and checking a value against it.

use std::fmt;

use serde::Serialize;

use crate::error::{Error, excerpt};
use crate::number::{self, Problem, Units, frequency_text, size_text};

/// One setting. Declare it as a constant beside the code that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Key {
    /// Dotted, such as `regvault.clb.entries`. No key's name may be a table of another's.
    pub name: &'static str,
    /// The default, as a user would write it.
    pub default: &'static str,
    /// The values that it takes.
    pub kind: Kind,
    /// One line for the user.
    pub doc: &'static str,
}

/// The values that a key takes. Its `Display` describes them to the user. Ranges include both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// True or false.
    Bool,
    /// A whole number.
    #[non_exhaustive]
    Integer {
        /// The least.
        min: u64,
        /// The greatest.
        max: u64,
        /// Only powers of two, and zero if the range has it.
        power_of_two: bool,
    },
    /// One of these numbers.
    OneOf(&'static [u64]),
    /// A number of bytes.
    #[non_exhaustive]
    Size {
        /// The least.
        min: u64,
        /// The greatest.
        max: u64,
        /// Only powers of two, and zero if the range has it.
        power_of_two: bool,
        /// Only multiples of this.
        multiple_of: u64,
    },
    /// A number of hertz.
    #[non_exhaustive]
    Frequency {
        /// The least.
        min: u64,
        /// The greatest.
        max: u64,
    },
    /// One of these words.
    Word(&'static [&'static str]),
}

/// A checked value. Its `Display` is a text that [`Settings::set`](crate::Settings::set) takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(u64),
    /// Bytes.
    Size(u64),
    /// Hertz.
    Frequency(u64),
    /// A word, spelled as the key declares it.
    Word(&'static str),
}

impl Key {
    /// A switch.
    pub const fn bool(name: &'static str, default: &'static str, doc: &'static str) -> Key {
        Key { name, default, kind: Kind::Bool, doc }
    }

    /// A whole number from `min` to `max`.
    pub const fn integer(name: &'static str, default: &'static str, min: u64, max: u64, doc: &'static str) -> Key {
        Key { name, default, kind: Kind::Integer { min, max, power_of_two: false }, doc }
    }

    /// One of a few numbers.
    pub const fn one_of(name: &'static str, default: &'static str, choices: &'static [u64], doc: &'static str) -> Key {
        Key { name, default, kind: Kind::OneOf(choices), doc }
    }

    /// A size from `min` to `max` bytes.
    pub const fn size(name: &'static str, default: &'static str, min: u64, max: u64, doc: &'static str) -> Key {
        Key { name, default, kind: Kind::Size { min, max, power_of_two: false, multiple_of: 1 }, doc }
    }

    /// A frequency from `min` to `max` hertz.
    pub const fn frequency(name: &'static str, default: &'static str, min: u64, max: u64, doc: &'static str) -> Key {
        Key { name, default, kind: Kind::Frequency { min, max }, doc }
    }

    /// One of a few words.
    pub const fn word(
        name: &'static str,
        default: &'static str,
        choices: &'static [&'static str],
        doc: &'static str,
    ) -> Key {
        Key { name, default, kind: Kind::Word(choices), doc }
    }

    /// The same key with another default, for another preset.
    pub const fn with_default(self, default: &'static str) -> Key {
        Key { default, ..self }
    }

    /// Narrows an integer or a size to powers of two, and zero if its range has it. Panics on another kind.
    pub const fn power_of_two(mut self) -> Key {
        match &mut self.kind {
            Kind::Integer { power_of_two, .. } | Kind::Size { power_of_two, .. } => *power_of_two = true,
            _ => panic!("only an integer or a size can be a power of two"),
        }
        self
    }

    /// Narrows a size to multiples of `bytes`. Panics on another kind.
    pub const fn multiple_of(mut self, bytes: u64) -> Key {
        match &mut self.kind {
            Kind::Size { multiple_of, .. } => *multiple_of = bytes,
            _ => panic!("only a size can be a multiple"),
        }
        self
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Value, Error> {
        self.kind.parse(text.trim()).map_err(|problem| self.refuse(text, problem))
    }

    pub(crate) fn refuse(&self, text: &str, problem: Problem) -> Error {
        Error::BadValue { key: self.name, value: excerpt(text), problem, expected: self.kind.to_string() }
    }
}

impl Kind {
    fn parse(self, text: &str) -> Result<Value, Problem> {
        const NO_CHOICE: Problem = "it is not one of the choices";
        if text.is_empty() {
            return Err("it is empty");
        }
        let in_range = |units, min, max, power_of_two: bool| match number::parse(text, units)? {
            n if n < min => Err("it is too small"),
            n if n > max => Err(number::TOO_LARGE),
            n if power_of_two && n.count_ones() > 1 => Err("it is not a power of two"),
            n => Ok(n),
        };
        match self {
            Kind::Bool => match text.to_ascii_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => Ok(Value::Bool(true)),
                "false" | "off" | "no" | "0" => Ok(Value::Bool(false)),
                _ => Err(NO_CHOICE),
            },
            Kind::Integer { min, max, power_of_two } => {
                in_range(Units::Plain, min, max, power_of_two).map(Value::Integer)
            }
            Kind::OneOf(choices) => {
                let n = number::parse(text, Units::Plain)?;
                choices.contains(&n).then_some(Value::Integer(n)).ok_or(NO_CHOICE)
            }
            Kind::Size { min, max, power_of_two, multiple_of } => {
                let bytes = in_range(Units::Bytes, min, max, power_of_two)?;
                bytes.is_multiple_of(multiple_of).then_some(Value::Size(bytes)).ok_or("it is not a whole multiple")
            }
            Kind::Frequency { min, max } => in_range(Units::Hertz, min, max, false).map(Value::Frequency),
            Kind::Word(choices) => choices
                .iter()
                .find(|word| word.eq_ignore_ascii_case(text))
                .map(|word| Value::Word(word))
                .ok_or(NO_CHOICE),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Bool => f.write_str("true or false"),
            Kind::Integer { min: 0, max, power_of_two: true } => write!(f, "0 or a power of two up to {max}"),
            Kind::Integer { min, max, power_of_two: true } => write!(f, "a power of two from {min} to {max}"),
            Kind::Integer { min, max, .. } => write!(f, "a whole number from {min} to {max}"),
            Kind::OneOf(choices) => {
                let spell = |&n: &u64| if n < 10 { n.to_string() } else { format!("{n} ({n:#x})") };
                f.write_str(&choices.iter().map(spell).collect::<Vec<_>>().join(" or "))
            }
            Kind::Size { min, max, power_of_two, multiple_of } => {
                write!(f, "a size from {} to {}", size_text(min), size_text(max))?;
                if power_of_two {
                    f.write_str(" that is a power of two")
                } else if multiple_of > 1 {
                    write!(f, " that is a multiple of {}", size_text(multiple_of))
                } else {
                    Ok(())
                }
            }
            Kind::Frequency { min, max } => {
                write!(f, "a frequency from {} to {}", frequency_text(min), frequency_text(max))
            }
            Kind::Word(choices) => write!(f, "`{}`", choices.join("` or `")),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Bool(on) => on.fmt(f),
            Value::Integer(n) => n.fmt(f),
            Value::Size(bytes) => size_text(bytes).fmt(f),
            Value::Frequency(hertz) => frequency_text(hertz).fmt(f),
            Value::Word(word) => word.fmt(f),
        }
    }
}
