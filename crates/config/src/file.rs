//! A configuration file, read into a flat list of assignments.

use std::collections::HashSet;

use toml::de::{DeTable, DeValue};

use crate::error::{Error, excerpt};
use crate::number::{self, Units};

/// The newest file format that this release reads. A file may state its own as `version = 1`.
pub const VERSION: u64 = 1;

pub(crate) const VERSION_KEY: &str = "version";

/// One `name = value`, with its tables folded into the name.
pub(crate) struct Assignment {
    pub name: String,
    pub value: Given,
    /// Where it stands in the file, in bytes.
    pub offset: usize,
}

pub(crate) enum Given {
    Single(String),
    List(String),
    EmptyTable,
}

/// Reads any TOML file. An error has its line, and the cure for the mistakes that people make.
pub fn parse_toml(text: &str) -> Result<DeTable<'_>, Error> {
    if text.contains('\0') {
        return Err(Error::Syntax(not_text(text).to_owned()));
    }
    Ok(DeTable::parse(text).map_err(|error| syntax(text, &error))?.into_inner())
}

/// The file's assignments in their order, without `version`.
pub(crate) fn read(text: &str) -> Result<Vec<Assignment>, Error> {
    let mut assignments = Vec::new();
    flatten(text, "", &parse_toml(text)?, &mut assignments);
    assignments.sort_by_key(|assignment| assignment.offset);

    // The version comes first, since a newer file's keys would only be reported as unknown.
    if let Some(index) = assignments.iter().position(|assignment| assignment.name == VERSION_KEY) {
        let version = assignments.remove(index);
        check_version(&version.value).map_err(|error| at(text, version.offset, error))?;
    }
    // TOML holds `"a.b"` and `a.b` apart; here they are one key.
    let mut seen = HashSet::new();
    if let Some(again) = assignments.iter().find(|assignment| !seen.insert(&assignment.name)) {
        let message = format!("`{}` is set twice; keep one", excerpt(&again.name));
        return Err(at(text, again.offset, Error::Syntax(message)));
    }
    Ok(assignments)
}

fn flatten(text: &str, prefix: &str, table: &DeTable<'_>, assignments: &mut Vec<Assignment>) {
    for (key, value) in table {
        // No real name is as long as an excerpt, and a long prefix would be copied for every key below it.
        let name = excerpt(&format!("{prefix}{}", key.get_ref()));
        let source = || text.get(value.span()).unwrap_or_default().to_owned();
        let value = match value.get_ref() {
            DeValue::Table(inner) if !inner.is_empty() => {
                flatten(text, &format!("{name}."), inner, assignments);
                continue;
            }
            DeValue::Table(_) => Given::EmptyTable,
            DeValue::Array(_) => Given::List(source()),
            DeValue::String(string) => Given::Single(string.to_string()),
            // Numbers are read from their source text, so that a float is never rounded.
            _ => Given::Single(source()),
        };
        assignments.push(Assignment { name, value, offset: key.span().start });
    }
}

fn check_version(given: &Given) -> Result<(), Error> {
    let version = match given {
        Given::Single(text) => number::parse(text, Units::Plain).ok(),
        _ => None,
    };
    match version {
        Some(1..=VERSION) => Ok(()),
        Some(newer @ 1..) => Err(Error::NewerVersion(newer)),
        _ => Err(Error::Syntax(format!("`version` is the file's format; write `version = {VERSION}` or leave it out"))),
    }
}

/// The cause and the cure for a file with NUL bytes.
fn not_text(text: &str) -> &'static str {
    // In UTF-16, every other byte of ASCII text is NUL.
    let start: Vec<char> = text.trim_start_matches(char::REPLACEMENT_CHARACTER).chars().take(16).collect();
    if start.windows(2).all(|pair| (pair[0] == '\0') != (pair[1] == '\0')) {
        "the file is UTF-16; save it as UTF-8"
    } else {
        "the file is binary or in a wide encoding such as UTF-16; a configuration is TOML text in UTF-8"
    }
}

fn syntax(text: &str, error: &toml::de::Error) -> Error {
    let Some(span) = error.span() else {
        return Error::Syntax(format!("the file is not TOML: {}", error.message()));
    };
    let line = text.split('\n').nth(line_index(text, span.start)).unwrap_or_default();
    let line = line.trim_start_matches('\u{feff}').trim();
    let cure =
        match line.split_once('=').map(|(key, value)| (key.trim(), value.split('#').next().unwrap_or(value).trim())) {
            _ if error.message().contains("duplicate") => "give each key and each table once".to_owned(),
            _ if line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) => "use straight quotes".to_owned(),
            _ if line.contains('\r') => "end lines with LF or CRLF, not with CR alone".to_owned(),
            _ if line.contains('\u{a0}') => "replace its no-break spaces with ordinary ones".to_owned(),
            _ if line.starts_with('{') => {
                "a configuration is TOML, not JSON: write one `key = value` on each line".to_owned()
            }
            Some((key, value)) if is_bare(value) => {
                format!("a word or a number with a unit needs quotes: {} = \"{}\"", excerpt(key), excerpt(value))
            }
            _ => "write one `key = value` on each line".to_owned(),
        };
    at(text, span.start, Error::Syntax(format!("`{}` is not valid TOML ({}); {cure}", excerpt(line), error.message())))
}

/// Whether this looks like `16 KiB` or `pipeline` without its quotes.
fn is_bare(value: &str) -> bool {
    let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || " ._-".contains(c));
    plain && value.contains(char::is_alphabetic) && DeValue::parse(value).is_err()
}

/// Adds the line that holds byte `offset` to an error.
pub(crate) fn at(text: &str, offset: usize, error: Error) -> Error {
    Error::AtLine { line: line_index(text, offset) + 1, error: Box::new(error) }
}

fn line_index(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
