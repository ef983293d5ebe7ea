//! Tables for spreadsheets and for data frames.

/// One value of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Words, which may be a guest's or a user's.
    Text(String),
    /// A number that we have formatted; empty if there is none.
    Number(String),
}

impl Cell {
    /// Anything that prints as a number.
    pub fn number(value: impl ToString) -> Cell {
        Cell::Number(value.to_string())
    }

    /// Anything else.
    pub fn text(value: impl ToString) -> Cell {
        Cell::Text(value.to_string())
    }
}

/// A spreadsheet runs a text that starts as a formula does, even in quotes. An apostrophe before it keeps it text.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// A header, and then rows of its length.
pub fn to_csv(header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header.iter().map(|name| Cell::text(name.as_ref())).collect()].into_iter().chain(rows) {
        let fields = row.into_iter().map(|cell| match cell {
            Cell::Text(text) => inert(&text),
            Cell::Number(number) => number,
        });
        writer.write_record(fields).expect("the rows are as long as the header");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("it writes to memory")).into()
}
