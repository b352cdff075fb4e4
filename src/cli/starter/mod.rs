//! `cutflow init --from`: a first pipeline for a user's own files, with a cut and histograms of its likeliest columns.

mod histogram;
mod likely_columns;
mod tracks;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use cutflow_expr::Expr;
use cutflow_kinds::stored_histogram::read as read_stored;
use cutflow_table::read::tree_names;
use cutflow_table::{Schema, Type};
use indexmap::IndexMap;
use serde_json::Value;

use self::likely_columns::{MASS_WORDS, MOMENTUM_WORDS, Sample, is_called, likeliest};
use self::tracks::TrackConversion;
use crate::cli::arguments::Reading;
use crate::cli::preview::{Preview, first_file, type_name};
use crate::cli::stored_histograms::{Outline, outlines};
use crate::cli::terminal::{count, wrap};
use cutflow_core::wording::abridged;

/// What is to be written.
pub struct Start {
    pub pipeline: String,
    /// Other files, by their paths from the pipeline, with their texts.
    pub companions: Vec<(&'static str, String)>,
    /// What the user must know before running it.
    pub advice: String,
}

pub fn from_files(patterns: &[String], reading: &Reading, pipeline: &Path) -> Result<Start> {
    let files = patterns.iter().map(|pattern| first_file(pattern)).collect::<Result<Vec<_>>>()?;
    let paths = patterns.iter().map(|pattern| seen_from(pipeline, pattern)).collect::<Result<Vec<_>>>()?;
    let first = patterns[0].split_once("://").map_or(&*patterns[0], |(_, url)| url.split('?').next().unwrap_or(url));
    let title = Path::new(first).file_name().unwrap_or_default().display();
    let title = scalar(&format!("A first look at {title}{}", if files.len() > 1 { " and others" } else { "" }));
    let path = if let [only] = paths.as_slice() { format!(" {}", scalar(only)) } else { list(&paths) };
    if reading.histogram.is_some() || tree_names(&files[0]).is_ok_and(|trees| trees.is_empty()) {
        let listed = outlines(&files[0])?;
        if reading.histogram.is_some() || !listed.is_empty() {
            let name = reading.histogram.as_deref().map_or_else(|| histogram::likeliest(&listed), Ok)?;
            let object = read_stored(&files[0], name).with_context(|| files[0].display().to_string())?;
            return Ok(histogram::start(name, &Outline::of(object), &listed, &title, &path));
        }
    }

    let preview = preview_of(&files[0], reading)?;
    let table = &preview.tables[0];
    let plotted = likeliest(table);
    let tree = table.tree.as_ref().map_or_else(String::new, |tree| format!("\n      tree: {}", scalar(tree)));
    let names =
        reading.names.as_ref().map_or_else(String::new, |names| format!("\n      names: {}", Value::from(&names[..])));
    let (threshold, cut) = example_cut(&plotted).unwrap_or_default();
    let (columns, histograms, figures, published) = match plotted.as_slice() {
        [] => Default::default(),
        _ => (
            format!(
                "\n  plotted:    # columns or expressions{}",
                list(&Vec::from_iter(plotted.iter().map(Sample::name)))
            ),
            HISTOGRAMS,
            "\n      Distributions: histograms.figure@*",
            "\n  histograms.pdf: histograms.figure@*",
        ),
    };
    let fit = example_fit(&plotted).unwrap_or_default();
    let all_columns = column_list(table.schema());
    let TrackConversion { reading, stage: tracks, advice: on_tracks } = TrackConversion::of(table.schema());
    let pipeline = format!(
        "description: {title}

params:       # `cutflow run -S NAME=VALUE` sets one for a single run
  path:{path}{threshold}{columns}

stages:
  data:
    uses: read
    with:
      path: $params.path    # a file, a list of them, or a glob such as data/*.root{tree}{names}{reading}

  selected:
    uses: select
    in: data
    with:
      define:   # new columns, each as `name: expression`
      cuts:     # each as `name: condition`{cut}
{histograms}{fit}{tracks}
  report:
    uses: report
    in:
      Cuts: selected.cutflow{figures}

publish:
  report.html: report
  cutflow.csv: selected.cutflow{published}
  # selected.parquet: selected

{all_columns}"
    );
    Ok(Start { pipeline, companions: Vec::new(), advice: advice(&preview, &plotted) + &on_tracks })
}

/// ALICE's files have the same trees in a folder for each time frame, and one of those is only a piece of the table.
fn preview_of(file: &Path, reading: &Reading) -> Result<Preview> {
    let preview = Preview::of(file, reading)?;
    match preview.tables[0].tree.as_deref().and_then(|tree| tree.split_once('/')) {
        Some((folder, name)) if reading.tree.is_none() && folder.starts_with("DF_") => {
            let all = Preview::of(file, &Reading { tree: Some(format!("DF_*/{name}")), histogram: None, names: None })?;
            let others = preview.tables[1..].iter().filter_map(|table| table.tree.as_deref()?.split_once('/'));
            let names: BTreeSet<&str> = others.map(|(_, other)| other).filter(|other| *other != name).collect();
            Ok(Preview { other_trees: names.iter().map(|other| format!("DF_*/{other}")).collect(), ..all })
        }
        _ => Ok(preview),
    }
}

const HISTOGRAMS: &str = "
  histograms:
    uses: histogram
    in: selected
    foreach: {column: $params.plotted}
    with: {column: $item.column, draw: filled}
";

fn advice(Preview { tables, other_trees }: &Preview, plotted: &[Sample<'_>]) -> String {
    let of_tree = tables[0].tree.as_ref().map_or_else(String::new, |tree| format!(" of the tree `{tree}`"));
    let columns = count(tables[0].schema().fields.len(), "column");
    let mut advice = format!("It lists the {columns}{of_tree}, and draws {} of them.", plotted.len());
    let others: Vec<&String> = tables[1..].iter().filter_map(|table| table.tree.as_ref()).chain(other_trees).collect();
    if !others.is_empty() {
        let others = abridged(&others, 8, ", ");
        advice +=
            &format!("\nThat is the largest tree. --tree chooses another: {others}. `cutflow show FILE` lists them.");
    }
    advice.extend(tables[0].warnings.iter().map(|warning| format!("\nwarning: {warning}")));
    advice
}

/// A path on the command line, as the pipeline must name it.
fn seen_from(pipeline: &Path, pattern: &str) -> Result<String> {
    if Path::new(pattern).is_absolute() || pattern.starts_with("~/") || pattern.contains("://") {
        return Ok(pattern.to_owned());
    }
    let file = std::path::absolute(pattern)?;
    let pipeline = std::path::absolute(pipeline)?;
    let path = file.strip_prefix(pipeline.with_file_name("")).unwrap_or(&file);
    Ok(path.to_str().context("the folder's name is not UTF-8")?.to_owned())
}

/// Text as a YAML value on one line.
fn scalar(text: &str) -> String {
    let plain = serde_yaml::to_string(text).ok().filter(|yaml| yaml.lines().count() == 1);
    plain.map_or_else(|| Value::from(text).to_string(), |yaml| yaml.trim_end().to_owned())
}

fn list(items: &[String]) -> String {
    items.iter().map(|item| format!("\n    - {}", scalar(item))).collect()
}

/// A parameter, and a cut with it that keeps most rows. It is on a momentum if there is one, and last on a mass.
fn example_cut(plotted: &[Sample<'_>]) -> Option<(String, String)> {
    let sample = plotted.iter().min_by_key(|sample| {
        (!is_called(sample.field, &MOMENTUM_WORDS), is_called(sample.field, &MASS_WORDS), Reverse(sample.values.len()))
    })?;
    let condition = format!("{} >= $params.threshold", sample.name());
    let condition = if sample.field.ty.is_list() { format!("any({condition})") } else { condition };
    Some((format!("\n  threshold: {:?}", sample.percentile(10)?), format!("\n        example: {}", scalar(&condition))))
}

/// A stage in comments, if there is one mass in each row.
fn example_fit(plotted: &[Sample<'_>]) -> Option<String> {
    let mass = plotted.iter().find(|sample| is_called(sample.field, &MASS_WORDS) && !sample.field.ty.is_list())?;
    let column = scalar(&mass.name());
    let low = mass.percentile(2)?;
    let high = mass.percentile(98)?;
    Some(format!(
        "
  # peak:
  #   uses: fit_mass
  #   in: selected
  #   with:
  #     column: {column}
  #     range: [{low:?}, {high:?}]
"
    ))
}

/// Comments that name every column, by type.
fn column_list(schema: &Schema) -> String {
    let mut by_type: IndexMap<&Type, Vec<String>> = IndexMap::new();
    for field in &schema.fields {
        // YAML also ends a comment at Unicode's line breaks.
        let is_break = |c: char| c.is_control() || c.is_whitespace();
        by_type.entry(&field.ty).or_default().push(Expr::column(&field.name).to_string().replace(is_break, " "));
    }
    let group =
        |(ty, names): (&&Type, &Vec<String>)| format!("# {}:\n{}", type_name(ty), wrap(&names.join(", "), "#   "));
    format!("# The columns, as an expression spells them.\n{}", by_type.iter().map(group).collect::<String>())
}
