//! Guest text and sizes, made fit to print.

use std::fmt;

/// Puts `?` for each byte that is not UTF-8 or that could steer a terminal. Offsets do not move, and NULs stay.
pub fn harmless(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let moves_text = matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if moves_text || (c.is_control() && c != '\0') {
                text.extend(std::iter::repeat_n('?', c.len_utf8()));
            } else {
                text.push(c);
            }
        }
        text.extend(std::iter::repeat_n('?', chunk.invalid().len()));
    }
    text
}

/// A number of bytes, shown exactly, in the largest unit that divides it.
pub(crate) struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let unit = if self.0 == 0 { 0 } else { self.0.trailing_zeros() / 10 };
        write!(f, "{} {}", self.0 >> (10 * unit), UNITS[unit as usize])
    }
}
