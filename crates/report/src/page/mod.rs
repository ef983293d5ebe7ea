//! Results as one HTML file that needs no network and runs no script, and its charts as SVG.

mod charts;
mod results;
mod svg;

use std::fmt::Write;

use serde_json::Value;

use crate::Cell;
pub use charts::{Bar, Chart, Curve, Point};
pub use results::{by_cause, by_owner};
use svg::escape;

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;color:#1d2329;background:#fff;max-width:760px;margin:2em auto;\
    padding:0 1em;overflow-wrap:anywhere}h1{font-size:1.5em}h2{font-size:1.1em;margin:2em 0 .3em}\
    svg{max-width:100%;height:auto;display:block}figure{margin:0}figcaption{font-size:.85em;text-align:right}\
    div{overflow-x:auto}table{border-collapse:collapse;font-size:.9em}th{text-align:left}\
    td,th{padding:.15em .7em;border-bottom:1px solid #dde1e5}.n{text-align:right;font-variant-numeric:tabular-nums;\
    white-space:nowrap}.warning{background:#fff4d6;padding:.4em .8em}summary{cursor:pointer;margin-top:1em}";

/// A page that is being put together. Every text that it is given stays text.
pub struct Page {
    title: String,
    body: String,
    /// The name of each chart's file, and its contents.
    charts: Vec<(String, String)>,
}

fn settings(prefix: &str, value: &Value, rows: &mut Vec<Vec<Cell>>) {
    match value {
        Value::Object(table) => {
            table.iter().for_each(|(name, inner)| settings(&format!("{prefix}.{name}"), inner, rows))
        }
        _ => {
            rows.push(vec![Cell::text(prefix.trim_start_matches('.')), Cell::text(value.to_string().trim_matches('"'))])
        }
    }
}

impl Page {
    /// An empty one.
    pub fn new(title: &str) -> Page {
        Page { title: escape(title), body: String::new(), charts: Vec::new() }
    }

    /// Adds a paragraph.
    pub fn say(&mut self, text: &str) {
        _ = writeln!(self.body, "<p>{}</p>", escape(text));
    }

    /// Adds one that stands out.
    pub fn warn(&mut self, text: &str) {
        _ = writeln!(self.body, "<p class=\"warning\">Warning: {}.</p>", escape(text.trim_end_matches('.')));
    }

    /// Adds a chart under a heading, with a link that saves it.
    pub fn chart(&mut self, heading: &str, chart: &Chart) {
        let words = heading.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name =
            format!("{:02}-{:.80}.svg", self.charts.len() + 1, words.collect::<Vec<_>>().join("-").to_lowercase());
        let svg = chart.to_svg(heading);
        let encode = |byte: u8| match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'-' | b'=' | b'/' => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        };
        let link = format!(
            "<a download=\"{name}\" href=\"data:image/svg+xml,{}\">",
            svg.bytes().map(encode).collect::<String>()
        );
        _ = writeln!(
            self.body,
            "<h2>{}</h2>\n<figure>{svg}<figcaption>{link}Save as SVG</a></figcaption></figure>",
            escape(heading)
        );
        self.charts.push((name, svg));
    }

    /// Adds a table under a heading. A long one starts folded.
    pub fn table(&mut self, heading: &str, header: &[impl AsRef<str>], rows: &[Vec<Cell>]) {
        let class = |cell: Option<&Cell>| if matches!(cell, Some(Cell::Number(_))) { " class=\"n\"" } else { "" };
        let mut table = String::from("<div><table><tr>");
        for (column, name) in header.iter().enumerate() {
            _ = write!(
                table,
                "<th{}>{}</th>",
                class(rows.first().and_then(|row| row.get(column))),
                escape(name.as_ref())
            );
        }
        for row in rows {
            table += "</tr>\n<tr>";
            for cell @ (Cell::Text(text) | Cell::Number(text)) in row {
                _ = write!(table, "<td{}>{}</td>", class(Some(cell)), escape(text));
            }
        }
        let (heading, end) = (escape(heading), "</tr></table></div>");
        _ = match rows.len() {
            0 => Ok(()),
            1..=24 => writeln!(self.body, "<h2>{heading}</h2>\n{table}{end}"),
            count => writeln!(self.body, "<details><summary>{heading} ({count} rows)</summary>{table}{end}</details>"),
        };
    }

    /// Adds a file's text under a heading.
    pub fn listing(&mut self, heading: &str, text: &str) {
        let lines: Vec<_> = text.lines().map(|line| escape(&line.replace('\t', "    "))).collect();
        _ = writeln!(self.body, "<h2>{}</h2>\n<div><pre>{}</pre></div>", escape(heading), lines.join("\n"));
    }

    /// Adds the keys of a report's `config`.
    pub fn configuration(&mut self, heading: &str, config: &Value) {
        let mut rows = Vec::new();
        settings("", config, &mut rows);
        self.table(heading, &["Key", "Value"], &rows);
    }

    /// The whole file, which ends with the version and with the command that made it.
    pub fn to_html(&self, command: &str) -> String {
        let (Page { title, body, .. }, version, command) = (self, env!("CARGO_PKG_VERSION"), escape(command));
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
             <meta name=\"viewport\" content=\"width=device-width\"><link rel=\"icon\" href=\"data:,\">\n\
             <title>{title}</title><style>{STYLE}</style></head>\n<body><h1>{title}</h1>\n{body}\
             <p>Made by Tollgate {version}, with <code>{command}</code></p></body></html>\n"
        )
    }

    /// The name of a file for each chart, and its SVG.
    pub fn charts(&self) -> &[(String, String)] {
        &self.charts
    }
}
