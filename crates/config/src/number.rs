//! Numbers as people write them. The arithmetic is exact: nothing is rounded, wrapped or clamped.

use crate::error::{Error, excerpt};

/// Why a text was refused, as a clause for a message.
pub(crate) type Problem = &'static str;

pub(crate) const TOO_LARGE: Problem = "it is too large";
const NOT_A_NUMBER: Problem = "it is not a number";
const FRACTION: Problem = "it is not a whole number";

/// The suffixes that a number may carry.
#[derive(Clone, Copy)]
pub(crate) enum Units {
    /// None: whether `1k` entries are 1,000 or 1,024 would be a guess.
    Plain,
    /// `k`, `M`, `G`, `T`: powers of 1,000.
    Count,
    /// `k`, `KB`, `KiB` and so on: all powers of 1,024, as in QEMU.
    Bytes,
    /// `Hz`, `kHz`, `MHz`, `GHz`.
    Hertz,
}

impl Units {
    fn multiplier(self, suffix: &str) -> Option<u128> {
        let power = |prefix: &str| (0..).zip(["", "k", "m", "g", "t", "p", "e"]).find(|p| p.1 == prefix).map(|p| p.0);
        match self {
            Units::Plain => suffix.is_empty().then_some(1),
            // A final `e` is more likely half an exponent than 10^18.
            Units::Count => Some(1000u128.pow(power(suffix).filter(|&power| power <= 4)?)),
            Units::Hertz => Some(1000u128.pow(power(suffix.strip_suffix("hz").unwrap_or(suffix))?)),
            Units::Bytes => {
                let prefix = suffix.strip_suffix('b').unwrap_or(suffix);
                let prefix = prefix.strip_suffix('i').filter(|p| !p.is_empty()).unwrap_or(prefix);
                Some(1024u128.pow(power(prefix)?))
            }
        }
    }
}

/// Reads a count such as `5000`, `1_000`, `10M`, `1.5G`, `1e9` or `0x1000`. The multiples are decimal.
///
/// ```
/// assert_eq!(config::parse_count("1.5G"), Ok(1_500_000_000));
/// assert!(config::parse_count("1.5").is_err());
/// ```
pub fn parse_count(text: &str) -> Result<u64, Error> {
    parse(text, Units::Count).map_err(|problem| Error::BadCount { value: excerpt(text), problem })
}

pub(crate) fn parse(text: &str, units: Units) -> Result<u64, Problem> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    if text.starts_with(['-', '\u{2212}']) {
        return Err("it is negative");
    }
    if text.contains(',') {
        return Err("a comma could group digits or mark a fraction");
    }
    let text = text.strip_prefix('+').unwrap_or(&text);
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        // A bare `0b` is no bytes.
        if let Some(digits) = text.strip_prefix(prefix).filter(|digits| !digits.is_empty()) {
            if !digits.chars().all(|c| c.is_digit(radix)) {
                return Err(NOT_A_NUMBER);
            }
            return u64::from_str_radix(digits, radix).map_err(|_| TOO_LARGE);
        }
    }
    decimal(text, units)
}

fn decimal(text: &str, units: Units) -> Result<u64, Problem> {
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return Err(NOT_A_NUMBER);
    }
    if rest.is_empty() && fraction.len() == 3 {
        // 1.000 is one in some countries and a thousand in others.
        return Err("the point could group digits or mark a fraction");
    }
    let (exponent, suffix) = split_exponent(rest)?;
    let suffix = suffix.trim_start();
    let multiplier = units.multiplier(suffix).ok_or(if suffix.chars().all(char::is_alphabetic) {
        "its unit does not apply"
    } else {
        NOT_A_NUMBER
    })?;

    let fraction = fraction.trim_end_matches('0');
    let digits: u128 = format!("0{whole}{fraction}").parse().map_err(|_| "it has too many digits")?;
    if digits == 0 {
        return Ok(0);
    }
    let scaled = digits.checked_mul(multiplier).ok_or(TOO_LARGE)?;
    let exponent = i64::from(exponent) - fraction.len() as i64;
    let power = u32::try_from(exponent.unsigned_abs()).ok().and_then(|e| 10u128.checked_pow(e));
    let value = if exponent >= 0 {
        power.and_then(|power| scaled.checked_mul(power)).ok_or(TOO_LARGE)?
    } else {
        power.filter(|power| scaled % power == 0).map(|power| scaled / power).ok_or(FRACTION)?
    };
    u64::try_from(value).map_err(|_| TOO_LARGE)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// Takes `e9`, `e+09` or `e-3` off the front, if it is there.
fn split_exponent(text: &str) -> Result<(i32, &str), Problem> {
    let Some(signed) = text.strip_prefix('e') else { return Ok((0, text)) };
    let (digits, rest) = split_digits(signed.strip_prefix(['+', '-']).unwrap_or(signed));
    if digits.is_empty() {
        return Ok((0, text));
    }
    let exponent = signed[..signed.len() - rest.len()].parse().map_err(|_| "its exponent is out of range")?;
    Ok((exponent, rest))
}

/// A size in the largest binary unit that states it exactly.
pub(crate) fn size_text(bytes: u64) -> String {
    with_unit(bytes, 1024, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

/// A frequency in the largest unit that states it exactly.
pub(crate) fn frequency_text(hertz: u64) -> String {
    with_unit(hertz, 1000, &["Hz", "kHz", "MHz", "GHz", "THz"])
}

fn with_unit(mut value: u64, step: u64, units: &[&str]) -> String {
    let mut unit = 0;
    while value != 0 && value.is_multiple_of(step) && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{value}{}", units[unit])
}
