//! A first pipeline for a stored histogram, which sums it over the files and draws it.

use anyhow::{Context, Result};
use cutflow_table::root_histogram::Listed;

use super::{Start, scalar};
use crate::cli::stored_histograms::{Outline, listing};

const MAX_LISTED: usize = 200;

/// The one that was filled most often. Counts come before profiles and graphs.
pub fn likeliest(listed: &[Listed<Outline>]) -> Result<&str> {
    let readable = listed.iter().rev().filter_map(|found| Some((found.summary.as_ref().ok()?, found.path.as_str())));
    let best = readable.max_by_key(|(outline, _)| (outline.is_counts, outline.entries as u64));
    best.map(|(_, path)| path).context("none of its histograms can be read. `cutflow show FILE` says why")
}

/// `title` and `path` are YAML already.
pub fn start(name: &str, outline: &Outline, listed: &[Listed<Outline>], title: &str, path: &str) -> Start {
    let names = Vec::from_iter(outline.axes.iter().map(|axis| scalar(&axis.name)));
    let (drawn, shown, figures) = match (outline.is_counts, names.len()) {
        (true, _) => (projections(&names), "Projections: projections.figure@*", "projections.figure@*"),
        (false, 0) => (plot("\n    with: {x: x, y: y}"), "Graph: figure", "figure"),
        (false, 1 | 2) => (plot(""), "Values: figure", "figure"),
        (false, _) => (String::new(), "Values: stored", ""),
    };
    let mut published = String::new();
    if !figures.is_empty() {
        published += &format!("\n  histograms.pdf: {figures}");
    }
    if (1..=3).contains(&names.len()) {
        published += "\n  sum.root: stored";
    }
    let axes: String = outline.axes.iter().map(|axis| format!("\n    #   {}", axis.line)).collect();
    let axes = if axes.is_empty() { axes } else { format!("\n    # Its axes are{axes}") };
    let lines = listing(&listed[..listed.len().min(MAX_LISTED)]);
    let mut others: String = lines.iter().map(|line| format!("#   {line}\n")).collect();
    if listed.len() > MAX_LISTED {
        others += "#   `cutflow show FILE` lists them all.\n";
    }
    let pipeline = format!(
        "description: {title}

params:       # `cutflow run -S NAME=VALUE` sets one for a single run
  path:{path}
  histogram: {histogram}

stages:
  stored:
    uses: read
    with:
      path: $params.path    # a file, a list of them, or a glob such as runs/*.root, which are summed
      histogram: $params.histogram{axes}
{drawn}
  report:
    uses: report
    in:
      {shown}

publish:
  report.html: report{published}

# The file's histograms.
{others}",
        histogram = scalar(name)
    );
    let choice = if listed.len() > 1 { "\n--histogram chooses another. The pipeline lists them." } else { "" };
    let advice = format!("It reads `{}`: {}.{choice}", name.escape_debug(), outline.size());
    Start { pipeline, companions: Vec::new(), advice }
}

fn projections(axes: &[String]) -> String {
    format!(
        "
  projections:
    uses: histogram
    in: stored
    foreach: {{axis: [{}]}}
    with:
      column: $item.axis
      rebin: 1
      cuts: []    # ranges of any axes, which end on the edges of bins
",
        axes.join(", ")
    )
}

fn plot(settings: &str) -> String {
    format!("\n  figure:\n    uses: plot\n    in: stored{settings}\n")
}
