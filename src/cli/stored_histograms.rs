//! A first look at the histograms of a ROOT file.

use std::path::Path;

use anyhow::{Context, Result};
use cutflow_api::histogram::{Axis, Histogram};
use cutflow_table::read::list_histograms;
use cutflow_table::root_histogram::{Listed, Object};

use crate::cli::terminal::count;

/// With more axes than this, only their number is given.
const MAX_AXES_ABREAST: usize = 3;

pub struct Outline {
    pub title: String,
    /// A graph has none.
    pub axes: Vec<AxisOutline>,
    /// Or a graph's points.
    pub entries: f64,
    /// Whether its bins add up, as those of a profile do not.
    pub is_counts: bool,
}

/// It has no edges, since a file may have thousands of histograms.
pub struct AxisOutline {
    pub name: String,
    bins: usize,
    /// With the name that cuts call it by.
    pub line: String,
}

impl AxisOutline {
    fn of(axis: Axis) -> Self {
        let line = one_line(&format!("{}: {}  {}", axis.name, axis.bins, axis.title));
        Self { name: axis.name, bins: axis.bins.count(), line }
    }
}

/// Other formats have none.
pub fn outlines(path: &Path) -> Result<Vec<Listed<Outline>>> {
    let listed = cutflow_table::pool().install(|| list_histograms(path, Outline::of));
    listed.with_context(|| path.display().to_string())
}

impl Outline {
    pub fn of(object: Object) -> Self {
        let of_histogram = |Histogram { title, axes, groups, .. }, is_counts| Self {
            title,
            axes: axes.into_iter().map(AxisOutline::of).collect(),
            entries: groups.iter().map(|group| group.entries).sum(),
            is_counts,
        };
        match object {
            Object::Histogram(histogram) => of_histogram(histogram, true),
            Object::Profile(profile) => of_histogram(profile.values, false),
            Object::Efficiency(efficiency) => Self { title: efficiency.title, ..of_histogram(efficiency.total, false) },
            Object::Graph(graph) => {
                Self { entries: graph.points() as f64, title: graph.title, axes: Vec::new(), is_counts: false }
            }
        }
    }

    /// As "100 × 20 bins, 5000 entries".
    pub fn size(&self) -> String {
        if self.axes.is_empty() {
            return count(self.entries as usize, "point");
        }
        let bins = Vec::from_iter(self.axes.iter().map(|axis| axis.bins.to_string())).join(" × ");
        let bins = match self.axes.len() {
            1 => count(self.axes[0].bins, "bin"),
            ..=MAX_AXES_ABREAST => bins + " bins",
            axes => format!("{axes} axes"),
        };
        format!("{bins}, {:.0} {}", self.entries, if self.entries == 1.0 { "entry" } else { "entries" })
    }
}

/// A line for each, in columns.
pub fn listing(listed: &[Listed<Outline>]) -> Vec<String> {
    const MAX_ALIGNED: usize = 60;
    let cells = |Listed { path, class, summary }: &Listed<Outline>| match summary {
        Ok(outline) => [path.clone(), class.clone(), outline.size(), outline.title.clone()],
        Err(error) => [path.clone(), class.clone(), "(unreadable)".to_owned(), format!("{error:#}")],
    };
    let rows = Vec::from_iter(listed.iter().map(cells));
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&width| width <= MAX_ALIGNED).max().unwrap_or(0)
    };
    let [paths, classes, sizes] = [0, 1, 2].map(width);
    let line = |[path, class, size, title]: &[String; 4]| {
        one_line(&format!("{path:paths$}  {class:classes$}  {size:sizes$}  {title}"))
    };
    rows.iter().map(line).collect()
}

/// A file's texts must neither steer the terminal nor end a comment in YAML.
fn one_line(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || letter.is_whitespace(), " ").trim_end().to_owned()
}
