//! The few shapes that charts are drawn with, and their axes.

use std::fmt::Write;

pub(super) const WIDTH: f64 = 720.0;
pub(super) const INK: &str = "#1d2329";
const GRID: &str = "#dde1e5";

/// For HTML and XML, between tags or in an attribute. XML has no way to write most control characters.
pub(super) fn escape(text: &str) -> String {
    let letters = text.chars().map(|letter| match letter {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", letter as u32),
        _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => "\u{fffd}".into(),
        _ => letter.into(),
    });
    letters.collect()
}

/// No less than a text takes in Helvetica.
pub(super) fn width(text: &str) -> f64 {
    let of = |letter: char| match letter {
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '\u{80}'.. => 12.0,
        'A'..='Z' | '&' => 9.0,
        'f' | 'i' | 'j' | 'l' | 'r' | 't' | ' ' | ',' | '.' | '-' | '/' => 4.2,
        _ => 7.0,
    };
    text.chars().map(of).sum()
}

/// Keeps both ends, since long names differ at either.
pub(super) fn shorten(text: &str, most: usize) -> String {
    let letters: Vec<_> = text.chars().collect();
    if letters.len() <= most {
        return text.into();
    }
    letters[..most / 2].iter().chain(&['…']).chain(&letters[letters.len() - (most - most / 2 - 1)..]).collect()
}

/// With three or four digits, and a letter for thousands or more.
pub(super) fn brief(value: f64) -> String {
    let (scale, letter) = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|&(scale, letter)| value.abs() >= if letter == "k" { 1e4 } else { scale })
        .unwrap_or((1.0, ""));
    let value = value / scale;
    let decimals = if value == 0.0 { 0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize };
    let digits = format!("{value:.decimals$}");
    format!("{}{letter}", if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
}

/// From values to positions. It always includes zero.
pub(super) struct Axis {
    step: f64,
    /// The first and the last tick, in steps.
    ticks: [i32; 2],
    pub span: [f64; 2],
}

impl Axis {
    pub fn new(values: impl IntoIterator<Item = f64>, span: [f64; 2]) -> Axis {
        let (low, high) = values
            .into_iter()
            .filter(|it| it.is_finite())
            .fold((0f64, 0f64), |(low, high), it| (low.min(it), high.max(it)));
        let high = if high - low > 0.0 { high } else { 1.0 };
        let (rough, power) = ((high - low) / 6.0, 10f64.powf(((high - low) / 6.0).log10().floor()));
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= rough).unwrap_or(10.0 * power);
        Axis { step, ticks: [(low / step).floor() as i32, (high / step).ceil() as i32], span }
    }

    pub fn at(&self, value: f64) -> f64 {
        let share = (value / self.step - f64::from(self.ticks[0])) / f64::from(self.ticks[1] - self.ticks[0]);
        self.span[0] + share * (self.span[1] - self.span[0])
    }

    /// Each one's position, label and colour.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String, &str)> {
        let values = (self.ticks[0]..=self.ticks[1]).map(|tick| f64::from(tick) * self.step);
        values.map(|value| (self.at(value), brief(value), if value == 0.0 { INK } else { GRID }))
    }
}

#[derive(Default)]
pub(super) struct Canvas(pub String);

impl Canvas {
    pub fn line(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) {
        _ = writeln!(self.0, r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}"/>"#);
    }

    /// `hint` shows under the pointer.
    pub fn rectangle(&mut self, [left, right]: [f64; 2], [top, height]: [f64; 2], colour: &str, hint: &str) {
        let (x, width, hint) = (left.min(right), (right - left).abs(), escape(hint));
        _ = writeln!(
            self.0,
            r#"<rect x="{x:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"><title>{hint}</title></rect>"#
        );
    }

    /// One of several shapes, so that a chart can be read without colours.
    pub fn marker(&mut self, [x, y]: [f64; 2], shape: usize, colour: &str, hint: &str) {
        let shapes = [
            "m0-5 5 5-5 5-5-5z",
            "m-3.5-3.5h7v7h-7z",
            "m0-5 4.5 8.5h-9z",
            "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
            "m0 5 4.5-8.5h-9z",
        ];
        let (shape, hint) = (shapes[shape % shapes.len()], escape(hint));
        _ = writeln!(self.0, r#"<path d="M{x:.1} {y:.1}{shape}" fill="{colour}"><title>{hint}</title></path>"#);
    }

    /// `y` is its middle, and `anchor` is `start`, `middle` or `end`.
    pub fn text(&mut self, [x, y]: [f64; 2], anchor: &str, text: &str) {
        _ = writeln!(self.0, r#"<text x="{x:.1}" y="{:.1}" text-anchor="{anchor}">{}</text>"#, y + 4.0, escape(text));
    }

    pub fn finish(self, title: &str, height: f64) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
             role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"{INK}\">\n<title>{}</title>\n{}</svg>\n",
            escape(title),
            self.0
        )
    }
}
