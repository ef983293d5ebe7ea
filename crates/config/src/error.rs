//! What can be wrong with a setting.

/// A refused setting. Its text names the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No key has this name.
    #[error("unknown key `{name}`; {}", advice(.nearest))]
    #[non_exhaustive]
    UnknownKey {
        /// The name as given.
        name: String,
        /// The keys that were most likely meant; may be empty.
        nearest: Vec<&'static str>,
    },
    /// The key cannot take this value.
    #[error("`{key}` cannot be `{value}`: {problem}; use {expected}")]
    #[non_exhaustive]
    BadValue {
        /// The key's name.
        key: &'static str,
        /// The value as given.
        value: String,
        /// What is wrong with it.
        problem: &'static str,
        /// What the key takes.
        expected: String,
    },
    /// The text is not a count.
    #[error("`{value}` is not a count: {problem}; write a whole number such as 5000, 1_000, 10M or 1e9")]
    #[non_exhaustive]
    BadCount {
        /// The text as given.
        value: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The file is not TOML, or not a configuration.
    #[error("{0}")]
    Syntax(String),
    /// The file is in a format that a later release introduced.
    #[error(
        "the file has format version {0}, and this release reads version {known}; upgrade Tollgate",
        known = crate::VERSION
    )]
    NewerVersion(u64),
    /// Another error, at a line of a file.
    #[error("line {line}: {error}")]
    #[non_exhaustive]
    AtLine {
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        error: Box<Error>,
    },
}

impl Error {
    /// Of the errors that several sets of keys give for one input, the least is the likeliest to help: that of the set
    /// which read furthest, and then came closest.
    pub fn vagueness(&self) -> (usize, usize) {
        match self {
            Error::AtLine { line, error, .. } => (usize::MAX - line, error.vagueness().1),
            Error::UnknownKey { name, nearest } => {
                (0, nearest.first().map_or(usize::MAX, |known| strsim::osa_distance(name, known)))
            }
            _ => (0, 0),
        }
    }
}

fn advice(nearest: &[&str]) -> String {
    match nearest {
        [] => "`simulate keys` lists the keys".to_owned(),
        names => format!("did you mean `{}`?", names.join("` or `")),
    }
}

/// The user's text, made short and safe to show on a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(LONGEST).is_some() {
        shown.push_str("...");
    }
    shown
}
