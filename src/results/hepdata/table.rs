//! A table as HEPData has it: independent variables, and dependent ones with their labelled errors.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use cutflow_api::histogram::{COUNTED, Histogram};
use cutflow_table::display::power_of_ten;
use cutflow_table::errors::{Errors, Extent, Extents};
use cutflow_table::{Frame, Scalar, Schema};
use indexmap::{IndexMap, IndexSet};

use super::TableSpec;
use super::yaml::{ALL_DIGITS, MISSING, name_and_units, number, quoted, tex_of_title, text_or_number};

/// An error has so many digits, and its value as many decimals as the smallest of its errors.
const ERROR_DIGITS: i32 = 4;

/// The part that each column plays.
pub struct Variables {
    independent: Vec<Independent>,
    by: Vec<String>,
    dependent: Vec<Errors>,
}

enum Independent {
    Column(String),
    /// The columns `low` and `high` after this prefix, such as `pt_`. A column `pt` or `pt_label` may go with them.
    Bins(String),
}

impl Independent {
    fn named(schema: &Schema, name: &str) -> Result<Self> {
        let prefix = if ["low", "high", "centre"].contains(&name) { String::new() } else { format!("{name}_") };
        if has_bins(schema, &prefix) {
            return Ok(Self::Bins(prefix));
        }
        schema.find(name)?;
        Ok(Self::Column(name.to_owned()))
    }

    fn columns(&self, schema: &Schema) -> Vec<String> {
        let mut names = match self {
            Self::Column(name) => vec![name.clone()],
            Self::Bins(prefix) => {
                let own = prefix.strip_suffix('_').unwrap_or(COUNTED).to_owned();
                ["low", "high", "centre", "label"]
                    .map(|part| format!("{prefix}{part}"))
                    .into_iter()
                    .chain([own])
                    .collect()
            }
        };
        // A histogram's labels follow its bins. A `label` before them is a category.
        names.retain(|name| schema.has(name) && (name != "label" || schema.position(name) > schema.position("low")));
        names
    }
}

fn has_bins(schema: &Schema, prefix: &str) -> bool {
    ["low", "high"].iter().all(|edge| schema.get(&format!("{prefix}{edge}")).is_some_and(|field| field.ty.is_number()))
}

impl Variables {
    pub fn of(schema: &Schema, spec: &TableSpec) -> Result<Self> {
        let errors = Vec::from_iter(schema.names().map(|name| Errors::for_text(schema, name)));
        let error_columns = IndexSet::<&str>::from_iter(errors.iter().flat_map(Errors::columns));
        for name in spec.y.iter().chain(&spec.by).flatten() {
            schema.find(name)?;
        }
        let is_named = |name: &str| spec.y.iter().chain(&spec.by).flatten().any(|named| named == name);
        let is_measured = |errors: &Errors| match &spec.y {
            Some(named) => named.contains(&errors.value),
            None => !errors.columns().is_empty(),
        };
        let first_measured = errors.iter().position(is_measured);
        let leading = schema.names().take(first_measured.unwrap_or(usize::MAX));
        let leading = Vec::from_iter(leading.filter(|name| !error_columns.contains(name) && !is_named(name)));

        let prefixes = leading.iter().filter_map(|name| name.strip_suffix("low"));
        let bins = prefixes.filter(|prefix| (prefix.is_empty() || prefix.ends_with('_')) && has_bins(schema, prefix));
        let bins = Vec::from_iter(bins.map(|prefix| Independent::Bins(prefix.to_owned())));
        let independent = match &spec.x {
            Some(names) => names.iter().map(|name| Independent::named(schema, name)).collect::<Result<_>>()?,
            None if !bins.is_empty() => bins,
            // With no errors to go by, the first of several columns is what the others depend on.
            None if first_measured.is_none() => Vec::from_iter(
                leading.iter().take(usize::from(leading.len() > 1)).map(|&name| Independent::Column(name.into())),
            ),
            None => leading.iter().map(|&name| Independent::Column(name.to_owned())).collect(),
        };

        let mut taken = Vec::from_iter(independent.iter().flat_map(|variable| variable.columns(schema)));
        let first_independent = taken.iter().filter_map(|name| schema.position(name)).min().unwrap_or(0);
        let before = leading.iter().filter(|name| schema.position(name) < Some(first_independent));
        let by = spec.by.clone().unwrap_or(before.map(|&name| name.to_owned()).collect());
        taken.extend(by.clone());
        let dependent = match &spec.y {
            Some(names) => Vec::from_iter(names.iter().map(|name| Errors::for_text(schema, name))),
            None => {
                let is_left = |name: &String| !taken.contains(name) && !error_columns.contains(name.as_str());
                errors.iter().filter(|errors| is_left(&errors.value)).cloned().collect()
            }
        };
        ensure!(!dependent.is_empty(), "no column is left to be a dependent variable. Name one with `y`");

        let variables = Self { independent, by, dependent };
        for field in &variables.schema(schema).fields {
            let name = &field.name;
            let ty = &field.ty;
            ensure!(ty.value_type().is_some(), "HEPData cannot hold `{name}`, a {ty}. Name the other columns with `y`");
        }
        for name in spec.headings.keys() {
            Independent::named(schema, name)?;
        }
        Ok(variables)
    }

    /// The columns that it uses.
    pub fn schema(&self, all: &Schema) -> Schema {
        let mut used =
            IndexSet::<String>::from_iter(self.independent.iter().flat_map(|variable| variable.columns(all)));
        used.extend(self.by.iter().cloned());
        for errors in &self.dependent {
            used.extend(errors.columns().into_iter().chain([errors.value.as_str()]).map(str::to_owned));
        }
        all.fields.iter().filter(|field| used.contains(&field.name)).cloned().collect()
    }

    /// `histogram` has the titles, if the table is one.
    pub fn data_file(&self, frame: &Frame, spec: &TableSpec, histogram: Option<&Histogram>) -> Result<String> {
        ensure!(frame.rows() > 0, "it has no rows");
        let independent = self.independent.iter().map(|variable| independent_values(frame, variable));
        let independent = independent.collect::<Result<Vec<_>>>()?;
        let Pivot { points, groups } = self.pivot(frame, &independent)?;

        let mut text = format!("independent_variables:{}\n", if independent.is_empty() { " []" } else { "" });
        for (variable, values) in self.independent.iter().zip(&independent) {
            writeln!(text, "- header: {{{}}}\n  values:", independent_header(frame, variable, spec, histogram)?)?;
            for &row in &points {
                writeln!(text, "  - {{{}}}", values[row])?;
            }
        }
        text += "dependent_variables:\n";
        for errors in &self.dependent {
            let name = &errors.value;
            let contents = histogram.filter(|histogram| histogram.content.name() == name);
            let title = contents.and_then(|histogram| tex_of_title(&histogram.content_title));
            let header = name_and_units(spec.headings.get(name).or(title.as_ref()).unwrap_or(name), frame.unit(name));
            let values = dependent_values(frame, errors)?;
            for rows in groups.values() {
                let first = rows.iter().flatten().next().copied().unwrap_or(0);
                writeln!(
                    text,
                    "- header: {{{header}}}\n  qualifiers: [{}]\n  values:",
                    self.qualifiers(frame, spec, first)?
                )?;
                for point in 0..points.len() {
                    match rows.get(point).copied().flatten() {
                        Some(row) => writeln!(text, "  - {{{}}}", values[row])?,
                        None => writeln!(text, "  - {{value: {MISSING}}}")?,
                    }
                }
            }
        }
        Ok(text)
    }

    fn pivot(&self, frame: &Frame, independent: &[Vec<String>]) -> Result<Pivot> {
        let by = self.by.iter().map(|name| frame.column(name)).collect::<Result<Vec<_>>>()?;
        let mut points = IndexMap::new();
        let mut groups: IndexMap<Vec<String>, Vec<Option<usize>>> = IndexMap::new();
        for row in 0..frame.rows() {
            let place = Vec::from_iter(independent.iter().map(|values| values[row].as_str()));
            // Without groups to line up, two rows may stand at one place.
            let entry = points.entry((place, if by.is_empty() { row } else { 0 }));
            let point = entry.index();
            entry.or_insert(row);
            let rows = groups.entry(by.iter().map(|column| column.get(row).to_string()).collect()).or_default();
            rows.resize(rows.len().max(point + 1), None);
            if let Some(other) = rows[point].replace(row) {
                bail!(
                    "rows {} and {} have the same `x` and `by`. Name what tells them apart in either",
                    other + 1,
                    row + 1
                );
            }
        }
        Ok(Pivot { points: points.into_values().collect(), groups })
    }

    fn qualifiers(&self, frame: &Frame, spec: &TableSpec, row: usize) -> Result<String> {
        let mut qualifiers = Vec::new();
        for (name, value) in &spec.qualifiers {
            qualifiers.push(format!("{{{}, value: {}}}", name_and_units(name, None), text_or_number(value)));
        }
        for name in &self.by {
            let header = name_and_units(spec.headings.get(name).unwrap_or(name), frame.unit(name));
            qualifiers.push(format!("{{{header}, value: {}}}", cell(&frame.column(name)?.get(row))));
        }
        Ok(qualifiers.join(", "))
    }
}

/// The rows, lined up by their independent variables.
struct Pivot {
    /// The first row at each point.
    points: Vec<usize>,
    /// For each group of `by`, its row at each point.
    groups: IndexMap<Vec<String>, Vec<Option<usize>>>,
}

fn cell(value: &Scalar) -> String {
    match value {
        Scalar::Null => MISSING.to_owned(),
        Scalar::Int(value) => value.to_string(),
        Scalar::Float(value) if value.is_infinite() => quoted(&value.to_string()),
        Scalar::Float(value) => number(*value, ALL_DIGITS),
        other => quoted(&other.to_string()),
    }
}

fn independent_header(
    frame: &Frame,
    variable: &Independent,
    spec: &TableSpec,
    histogram: Option<&Histogram>,
) -> Result<String> {
    let (name, column) = match variable {
        Independent::Column(name) => (name.clone(), name.clone()),
        Independent::Bins(prefix) => {
            let counted = frame.column(COUNTED).map_or("x".to_owned(), |names| names.get(0).to_string());
            (prefix.strip_suffix('_').map_or(counted, str::to_owned), format!("{prefix}low"))
        }
    };
    let mut keys = vec![name.clone()];
    keys.extend(variable.columns(frame.schema()));
    let given = keys.iter().find_map(|key| spec.headings.get(key));
    let axis = histogram.iter().flat_map(|histogram| &histogram.axes).find(|axis| axis.name == name);
    let title = axis.and_then(|axis| tex_of_title(&axis.title));
    Ok(name_and_units(
        given.or(title.as_ref()).unwrap_or(&name),
        frame.schema().get(&column).and_then(|field| field.unit.as_deref()),
    ))
}

fn bin(low: f64, high: f64) -> Result<String> {
    ensure!(
        !low.is_nan() && !high.is_nan() && (low.is_finite() || high.is_finite()),
        "a bin runs from {low} to {high}"
    );
    Ok(format!("low: {}, high: {}", number(low, ALL_DIGITS), number(high, ALL_DIGITS)))
}

/// HEPData refuses a text such as `1-2`, and wants its two edges.
fn as_range(text: &str) -> Option<[f64; 2]> {
    let edge = |text: &str| text.trim().parse().ok().filter(|edge: &f64| edge.is_finite());
    text.match_indices('-').find_map(|(dash, _)| Some([edge(&text[..dash])?, edge(&text[dash + 1..])?]))
}

fn independent_values(frame: &Frame, variable: &Independent) -> Result<Vec<String>> {
    let of_cell = |value: Scalar| match &value {
        Scalar::Text(text) if let Some([low, high]) = as_range(text) => bin(low, high),
        _ => Ok(format!("value: {}", cell(&value))),
    };
    let prefix = match variable {
        Independent::Column(name) => return frame.column(name)?.scalars().into_iter().map(of_cell).collect(),
        Independent::Bins(prefix) => prefix,
    };
    let label = format!("{prefix}label");
    if variable.columns(frame.schema()).contains(&label) {
        return frame.column(&label)?.scalars().into_iter().map(of_cell).collect();
    }
    let own = prefix.strip_suffix('_').and_then(|name| frame.floats(name).ok());
    let mut values = Vec::new();
    let [low, high] = [frame.floats(&format!("{prefix}low"))?, frame.floats(&format!("{prefix}high"))?];
    for row in 0..frame.rows() {
        let mut text = bin(low[row], high[row])?;
        if let Some(own) = own.as_ref().filter(|own| own[row].is_finite()) {
            write!(text, ", value: {}", number(own[row], ALL_DIGITS))?;
        }
        values.push(text);
    }
    Ok(values)
}

fn dependent_values(frame: &Frame, errors: &Errors) -> Result<Vec<String>> {
    let mut labelled: Vec<(String, Extents)> = vec![(quoted("stat"), errors.quoted_stat(frame)?)];
    let total = errors.syst(frame)?;
    if errors.sources.is_empty() {
        labelled.push((quoted("sys"), total));
    }
    for (source, columns) in &errors.sources {
        labelled.push((quoted(&format!("sys,{source}")), columns.extents(frame, &errors.value)?));
    }

    let mut values = Vec::with_capacity(frame.rows());
    for (row, value) in frame.column(&errors.value)?.scalars().iter().enumerate() {
        let known = Vec::from_iter(labelled.iter().filter_map(|(label, extents)| Some((label, extents[row]?))));
        let smallest = known.iter().map(|(_, error)| error.larger()).filter(|&size| size > 0.0).reduce(f64::min);
        // HEPData refuses a value whose errors are all 0.
        let Some((central, smallest)) = value.as_float().filter(|value| value.is_finite()).zip(smallest) else {
            values.push(format!("value: {}", cell(value)));
            continue;
        };
        let digits = ERROR_DIGITS + (power_of_ten(central) - power_of_ten(smallest)).max(0);
        let errors =
            Vec::from_iter(known.into_iter().map(|(label, error)| format!("{{label: {label}, {}}}", sides(error))));
        values.push(format!("value: {}, errors: [{}]", number(central, digits), errors.join(", ")));
    }
    Ok(values)
}

fn sides(Extent { down, up }: Extent) -> String {
    let plus = number(up, ERROR_DIGITS);
    if plus == number(down, ERROR_DIGITS) {
        return format!("symerror: {plus}");
    }
    format!("asymerror: {{plus: {plus}, minus: {}}}", number(-down, ERROR_DIGITS))
}
