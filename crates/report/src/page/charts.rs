//! Three kinds of chart.

use std::fmt::Write;

use super::svg::{Axis, Canvas, INK, WIDTH, brief, escape, shorten, width};
use crate::Map;

/// Paul Tol's "muted" and "light" schemes, which people with any kind of colour vision can tell apart.
const COLOURS: [&str; 18] = [
    "#332288", "#88ccee", "#44aa99", "#cc6677", "#ddcc77", "#117733", "#aa4499", "#999933", "#882255", "#77aadd",
    "#ee8866", "#bbcc33", "#ffaabb", "#99ddff", "#eedd88", "#44bb99", "#aaaa00", "#777777",
];
const ROW: f64 = 24.0;
const MOST_LETTERS: usize = 38;

/// A value, and half its 95% interval.
pub type Point = (f64, Option<f64>);

/// One of [`Chart::Bars`].
#[derive(Clone, Debug)]
pub struct Bar {
    /// What it is of.
    pub label: String,
    /// Its length.
    pub point: Point,
    /// A published figure to mark beside it.
    pub paper: Option<f64>,
}

/// A name, and a point at each place that has one.
pub type Curve = (String, Vec<Option<Point>>);

/// Each starts with the title of its axis of values.
#[derive(Clone, Debug)]
pub enum Chart {
    /// Rows of named parts, none negative.
    Stacks(String, Vec<(String, Map<f64>)>),
    /// A bar for each row.
    Bars(String, Vec<Bar>),
    /// Then the title of the other axis and the labels of its places, which are evenly spaced.
    Curves(String, String, Vec<String>, Vec<Curve>),
}

impl Bar {
    /// One with no interval.
    pub fn new(label: &str, value: f64) -> Bar {
        Bar { label: label.into(), point: (value, None), paper: None }
    }
}

fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

fn ends((value, margin): Point) -> [f64; 2] {
    [value - margin.unwrap_or(0.0), value + margin.unwrap_or(0.0)]
}

fn describe((value, margin): Point) -> String {
    brief(value) + &margin.map_or(String::new(), |margin| format!(" ± {}", brief(margin)))
}

/// Draws names in lines from `top` down, each behind what `symbol` draws. Gives the bottom.
fn legend<'a>(
    canvas: &mut Canvas,
    top: f64,
    names: impl Iterator<Item = &'a str>,
    symbol: impl Fn(&mut Canvas, [f64; 2], usize),
) -> f64 {
    let (mut x, mut y) = (8.0, top + 10.0);
    for (index, name) in names.map(|name| shorten(name, MOST_LETTERS)).enumerate() {
        let width = 28.0 + width(&name);
        if x + width > WIDTH {
            (x, y) = (8.0, y + 18.0);
        }
        symbol(canvas, [x + 5.0, y], index);
        canvas.text([x + 15.0, y], "start", &name);
        x += width;
    }
    y + 12.0
}

/// Draws the labels and the grid of a chart of rows. Gives its axis, and its bottom.
fn frame<'a>(canvas: &mut Canvas, title: &str, labels: impl Iterator<Item = &'a str>, values: Vec<f64>) -> (Axis, f64) {
    let labels: Vec<_> = labels.map(|label| shorten(label, MOST_LETTERS)).collect();
    let left = 16.0 + labels.iter().map(|label| width(label)).fold(0.0, f64::max);
    let (axis, bottom) = (Axis::new(values, [left, WIDTH - 150.0]), 4.0 + ROW * labels.len() as f64);
    for (x, label, colour) in axis.ticks() {
        canvas.line([x, 0.0], [x, bottom], colour);
        canvas.text([x, bottom + 10.0], "middle", &label);
    }
    for (row, label) in labels.iter().enumerate() {
        canvas.text([left - 8.0, middle(row)], "end", label);
    }
    canvas.text([(axis.span[0] + axis.span[1]) / 2.0, bottom + 28.0], "middle", title);
    (axis, bottom + 40.0)
}

fn middle(row: usize) -> f64 {
    2.0 + ROW * (row as f64 + 0.5)
}

fn stacks(canvas: &mut Canvas, title: &str, rows: &[(String, Map<f64>)]) -> f64 {
    let totals: Vec<f64> = rows.iter().map(|(_, parts)| parts.values().sum()).collect();
    let mut names: Map<f64> = Map::new();
    rows.iter().flat_map(|(_, parts)| parts).for_each(|(name, value)| *names.entry(name.clone()).or_default() += value);
    names.retain(|_, sum| *sum > 0.0);
    let (axis, bottom) = frame(canvas, title, rows.iter().map(|row| row.0.as_str()), totals.clone());
    for (row, (_, parts)) in rows.iter().enumerate() {
        let mut sum = 0.0;
        for (index, name, value) in
            names.keys().enumerate().filter_map(|(index, name)| Some((index, name, *parts.get(name)?)))
        {
            let hint = format!("{name}: {} ({}%)", brief(value), brief(crate::ratio(100.0 * value, totals[row])));
            canvas.rectangle([axis.at(sum), axis.at(sum + value)], [middle(row) - 8.0, 16.0], colour(index), &hint);
            sum += value;
        }
        canvas.text([axis.at(sum) + 6.0, middle(row)], "start", &brief(sum));
    }
    let swatch = |canvas: &mut Canvas, [x, y]: [f64; 2], index| {
        canvas.rectangle([x - 5.0, x + 5.0], [y - 5.0, 10.0], colour(index), "")
    };
    legend(canvas, bottom, names.keys().map(String::as_str), swatch)
}

fn bars(canvas: &mut Canvas, title: &str, bars: &[Bar]) -> f64 {
    let extent = |bar: &Bar| ends(bar.point).into_iter().chain(bar.paper);
    let (axis, bottom) =
        frame(canvas, title, bars.iter().map(|bar| bar.label.as_str()), bars.iter().flat_map(extent).collect());
    for (row, bar @ Bar { label, point, paper }) in bars.iter().enumerate() {
        let (y, [low, high]) = (middle(row), ends(*point).map(|end| axis.at(end)));
        canvas.rectangle(
            [axis.at(0.0), axis.at(point.0)],
            [y - 8.0, 16.0],
            COLOURS[9],
            &format!("{label}: {}", describe(*point)),
        );
        if point.1.is_some() {
            canvas.line([low, y], [high, y], INK);
            [low, high].into_iter().for_each(|x| canvas.line([x, y - 4.0], [x, y + 4.0], INK));
        }
        if let Some(paper) = paper {
            canvas.marker([axis.at(*paper), y], 0, COLOURS[8], &format!("the paper: {paper}"));
        }
        let right = extent(bar).fold(0.0, f64::max);
        let figures = paper.map_or(describe(*point), |paper| format!("{}; paper {}", describe(*point), brief(paper)));
        canvas.text([axis.at(right) + 9.0, y], "start", &figures);
    }
    let marked = bars.iter().any(|bar| bar.paper.is_some()).then_some("the paper's figure");
    marked.map_or(bottom, |name| {
        legend(canvas, bottom, [name].into_iter(), |canvas, at, _| canvas.marker(at, 0, COLOURS[8], ""))
    })
}

fn curves(canvas: &mut Canvas, [title, across]: [&str; 2], places: &[String], curves: &[Curve]) -> f64 {
    let (left, right, bottom) = (72.0, WIDTH - 16.0, 270.0);
    let axis = Axis::new(
        curves.iter().flat_map(|curve| curve.1.iter().flatten().flat_map(|&point| ends(point))),
        [bottom, 10.0],
    );
    for (y, label, colour) in axis.ticks() {
        canvas.line([left, y], [right, y], colour);
        canvas.text([left - 6.0, y], "end", &label);
    }
    let gap = (right - left) / places.len() as f64;
    let x = |place: usize| left + gap * (place as f64 + 0.5);
    let widest = places.iter().map(|label| width(&shorten(label, 20))).fold(0.0, f64::max) + 6.0;
    for (place, label) in places.iter().enumerate().step_by((widest / gap).ceil() as usize) {
        canvas.text([x(place), bottom + 12.0], "middle", &shorten(label, 20));
    }
    canvas.text([(left + right) / 2.0, bottom + 32.0], "middle", across);
    _ = writeln!(
        canvas.0,
        r#"<text transform="translate(14 140) rotate(-90)" text-anchor="middle">{}</text>"#,
        escape(title)
    );
    for (index, (name, points)) in curves.iter().enumerate() {
        let mut last = None;
        for (place, point) in points.iter().enumerate() {
            let here = point.map(|point| [x(place), axis.at(point.0)]);
            std::mem::replace(&mut last, here)
                .zip(here)
                .into_iter()
                .for_each(|(from, to)| canvas.line(from, to, colour(index)));
            let Some((at, point)) = here.zip(*point) else { continue };
            let [low, high] = ends(point).map(|end| [at[0], axis.at(end)]);
            canvas.line(low, high, colour(index));
            canvas.marker(at, index, colour(index), &format!("{name}, {}: {}", places[place], describe(point)));
        }
    }
    legend(canvas, bottom + 44.0, curves.iter().map(|curve| curve.0.as_str()), |canvas, at, index| {
        canvas.marker(at, index, colour(index), "")
    })
}

impl Chart {
    /// A whole SVG file. The heading is not drawn, since a paper has a caption for it.
    pub(super) fn to_svg(&self, heading: &str) -> String {
        let mut canvas = Canvas::default();
        let height = match self {
            Chart::Stacks(title, rows) => stacks(&mut canvas, title, rows),
            Chart::Bars(title, rows) => bars(&mut canvas, title, rows),
            Chart::Curves(title, across, places, all) => curves(&mut canvas, [title, across], places, all),
        };
        canvas.finish(heading, height)
    }
}
