//! The tables of a plan, with a line for every complaint.

use anyhow::{Result, anyhow};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A value as it was written, without its quotes.
#[derive(Clone, Debug)]
pub struct Given {
    pub text: String,
    pub line: usize,
}

impl Given {
    pub fn complain(&self, why: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("line {}: {why:#}", self.line)
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub source: &'a str,
    pub table: &'a DeTable<'a>,
    /// Where the table starts, in bytes.
    pub start: usize,
}

impl<'a> Reader<'a> {
    fn given(&self, text: &str, offset: usize) -> Given {
        Given { text: text.into(), line: 1 + self.source.bytes().take(offset).filter(|&byte| byte == b'\n').count() }
    }

    pub fn complain(&self, why: impl std::fmt::Display) -> anyhow::Error {
        self.given("", self.start).complain(why)
    }

    /// Refuses any key but these, which have spaces between them.
    pub fn expect(self, known: &str) -> Result<Self> {
        let unknown = self.table.keys().find(|key| known.split(' ').all(|name| name != key.get_ref()));
        unknown.map_or(Ok(self), |key| {
            let hint = "A key belongs to the last [heading] above it, and a core's keys go under [set] or [sweep]";
            let (name, known) = (key.get_ref().escape_debug(), known.replace(' ', ", "));
            Err(self.given("", key.span().start).complain(format!("`{name}` has no meaning here; use {known}. {hint}")))
        })
    }

    fn single(&self, name: &str, value: &Spanned<DeValue>) -> Result<Given> {
        let at = |text| self.given(text, value.span().start);
        match value.get_ref() {
            DeValue::String(text) => Ok(at(text)),
            DeValue::Array(_) | DeValue::Table(_) => Err(at("").complain(format!("`{name}` takes single values here"))),
            // Numbers are read from their source text, as in a configuration.
            _ => Ok(at(&self.source[value.span()])),
        }
    }

    fn several(&self, name: &str, value: &Spanned<DeValue>) -> Result<Vec<Given>> {
        match value.get_ref() {
            DeValue::Array(values) => values.iter().map(|value| self.single(name, value)).collect(),
            _ => Ok(vec![self.single(name, value)?]),
        }
    }

    pub fn one(&self, name: &str) -> Result<Option<Given>> {
        self.table.get(name).map(|value| self.single(name, value)).transpose()
    }

    /// A list, or one value by itself.
    pub fn list(&self, name: &str) -> Result<Vec<Given>> {
        self.table.get(name).map_or(Ok(Vec::new()), |value| self.several(name, value))
    }

    /// One table, or a list of them.
    pub fn tables(&self, name: &str) -> Result<Vec<Reader<'a>>> {
        let Some(value) = self.table.get(name) else { return Ok(Vec::new()) };
        let values = if let DeValue::Array(values) = value.get_ref() { values } else { std::slice::from_ref(value) };
        let table = |value: &'a Spanned<DeValue<'a>>| match (value.get_ref(), value.span().start) {
            (DeValue::Table(table), start) => Ok(Reader { table, start, ..*self }),
            (_, start) => Err(self.given("", start).complain(format!("`{name}` is a table; start it with a heading"))),
        };
        values.iter().map(table).collect()
    }

    /// The dotted keys under a heading, each with its values, in the order of the file.
    pub fn keys(&self, heading: &str) -> Result<Vec<(Given, Vec<Given>)>> {
        let (mut all, mut left) =
            (Vec::new(), Vec::from_iter(self.tables(heading)?.iter().map(|it| (String::new(), it.table))));
        while let Some((prefix, table)) = left.pop() {
            for (key, value) in table {
                let name = format!("{prefix}{}", key.get_ref());
                match value.get_ref() {
                    DeValue::Table(inner) => left.push((name + ".", inner)),
                    _ => all.push((self.given(&name, key.span().start), self.several(&name, value)?)),
                }
            }
        }
        all.sort_by_key(|(key, _)| key.line);
        Ok(all)
    }
}
