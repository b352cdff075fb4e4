//! `TH1D`, `TH2D` and `TH3D`, member by member in the order of `classes.txt`.

use anyhow::{Result, ensure};
use cutflow_histogram::{Axis, Bins, Content, Count, Histogram};

use super::out::Out;

/// Each takes 16 bytes, and one object may have 1 GiB.
const MAX_CELLS: u128 = 60_000_000;
/// ROOT's value for a minimum or a maximum that is not set.
const NOT_SET: f64 = -1111.0;
const BAR_WIDTH: u16 = 1000;
/// Whether flow bins count for the mean is left to ROOT's global setting.
const NEUTRAL: u32 = 2;
const FONT: u16 = 42;
const AXIS_NAMES: [&str; 3] = ["xaxis", "yaxis", "zaxis"];

/// The sums over the bins' centres from which ROOT takes means and widths.
#[derive(Default)]
struct Moments {
    weights: Count,
    first: [f64; 3],
    second: [[f64; 3]; 3],
}

/// The histogram's class, and its bytes.
pub fn object(name: &str, histogram: &Histogram) -> Result<(&'static str, Out)> {
    let axes = histogram.axes.len();
    ensure!(axes <= 3, "it has {axes} axes, and a TH3D has three. Project it with a `histogram` stage");
    let cell_count = histogram.cell_count();
    ensure!(cell_count <= MAX_CELLS, "its {cell_count} bins are past the limit of {MAX_CELLS} for a ROOT file");
    let group = histogram.only()?;
    let mut cells = group.cells.dense(cell_count)?;
    if matches!(histogram.content, Content::Values(_)) {
        // ROOT leaves a bin empty where a ratio has no value, and draws nothing of a histogram with a NaN in it.
        for cell in cells.to_mut().iter_mut().filter(|cell| cell.sum.is_nan()) {
            *cell = Count::default();
        }
    }
    let moments = Moments::of(histogram, &cells);
    let Moments { first, second, .. } = &moments;
    let base = |out: &mut Out| common(out, name, histogram, group.entries, &cells, &moments);
    let mut out = Out::default();
    out.object(if axes == 1 { 3 } else { 4 }, |out| {
        match axes {
            1 => out.object(8, base),
            2 => {
                out.object(5, |out| _ = out.object(8, base).f64(1.0).f64(first[1]).f64(second[1][1]).f64(second[0][1]))
            }
            _ => out.object(6, |out| {
                out.object(8, base).object(1, |_| {}).f64(first[1]).f64(second[1][1]).f64(second[0][1]);
                out.f64(first[2]).f64(second[2][2]).f64(second[0][2]).f64(second[1][2]);
            }),
        };
        out.doubles(cells.iter().map(|cell| cell.sum));
    });
    Ok((["TH1D", "TH2D", "TH3D"][axes - 1], out))
}

/// The members of `TH1`.
fn common(out: &mut Out, name: &str, histogram: &Histogram, entries: f64, cells: &[Count], moments: &Moments) {
    out.named(name, &histogram.title).drawing_style().count(cells.len());
    for (index, name) in AXIS_NAMES.into_iter().enumerate() {
        if let Some(given) = histogram.axes.get(index) {
            axis(out, name, &axis_title(given), given.bins.edges(), &given.labels);
        } else {
            let title = if index == histogram.axes.len() { histogram.content_title.as_str() } else { "" };
            axis(out, name, title, &[0.0, 1.0], &[]);
        }
    }
    // ROOT takes a histogram with no entries for empty, and `hadd` passes over it.
    let filled = cells.iter().filter(|cell| **cell != Count::default()).count();
    out.u16(0).u16(BAR_WIDTH).f64(if entries > 0.0 { entries } else { filled as f64 });
    out.f64(moments.weights.sum).f64(moments.weights.squares).f64(moments.first[0]).f64(moments.second[0][0]);
    out.f64(NOT_SET).f64(NOT_SET).f64(0.0);
    // No contours, options, functions or buffer.
    out.u32(0).doubles(cells.iter().map(|cell| cell.squares)).text("").list(0, |_, _| {}).u32(0).u8(0);
    out.u32(0).u32(NEUTRAL);
}

fn axis_title(axis: &Axis) -> String {
    let is_nameless = ["x", "y", "z"].contains(&axis.name.as_str()) && axis.unit.is_none();
    let title = if axis.title.is_empty() && !is_nameless { &axis.name } else { &axis.title };
    match &axis.unit {
        Some(unit) if !title.ends_with(&format!("[{unit}]")) => format!("{title} [{unit}]"),
        _ => title.clone(),
    }
}

fn axis(out: &mut Out, name: &str, title: &str, edges: &[f64], labels: &[String]) {
    let bins = edges.len() - 1;
    let low = edges[0];
    let high = edges[edges.len() - 1];
    let is_even = (high - low).is_finite() && Bins::uniform(bins, [low, high]).edges() == edges;
    let labels = Vec::from_iter((1..).zip(labels).filter(|(_, label)| !label.is_empty()));
    out.object(10, |out| {
        out.named(name, title).object(4, |style| {
            style.u32(510).u16(1).u16(1).u16(FONT).f32(0.005).f32(0.035).f32(0.03);
            style.f32(if name == "yaxis" { 0.0 } else { 1.0 }).f32(0.035).u16(1).u16(FONT);
        });
        out.count(bins).f64(low).f64(high).doubles(edges[..if is_even { 0 } else { edges.len() }].iter().copied());
        // No range is chosen, and it shows no times.
        out.u32(0).u32(0).u16(0).u8(0).text("");
        if labels.is_empty() {
            out.u32(0);
        } else {
            out.pointer_to("THashList", |out| _ = out.list(labels.len(), |out, index| label(out, labels[index])));
        }
        out.u32(0);
    });
}

fn label(out: &mut Out, (bin, text): (usize, &String)) {
    out.pointer_to("TObjString", |out| _ = out.object(1, |out| _ = out.object_base_with_id(bin).text(text)));
}

impl Moments {
    fn of(histogram: &Histogram, cells: &[Count]) -> Self {
        let mut moments = Self::default();
        'cells: for (cell, count) in cells.iter().enumerate().filter(|(_, count)| **count != Count::default()) {
            let mut centres = [0.0; 3];
            let mut rest = cell;
            for (centre, axis) in centres.iter_mut().zip(&histogram.axes) {
                let edges = axis.bins.edges();
                let place = rest % (edges.len() + 1);
                rest /= edges.len() + 1;
                if place == 0 || place == edges.len() {
                    continue 'cells;
                }
                // A bin without end counts at its one edge.
                let low = edges[place - 1];
                let high = edges[place];
                *centre = [0.5 * (low + high), low, high].into_iter().find(|at| at.is_finite()).unwrap_or(0.0);
            }
            moments.weights += *count;
            for row in 0..3 {
                moments.first[row] += count.sum * centres[row];
                for column in row..3 {
                    moments.second[row][column] += count.sum * centres[row] * centres[column];
                }
            }
        }
        moments
    }
}
