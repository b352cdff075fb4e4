//! The axis `variation`, which a stage's `vary` makes or extends.
//!
//! With `vary: {jes_up: …}` in one stage and `vary: {sf_up: …}` in the next, the second has three instances: `nominal`,
//! `jes_up`, and `sf_up`, which takes the nominal instance of the first. Each sees only its own entry of `vary`, so a new
//! variation reruns no other.

use std::sync::Arc;

use cutflow_api::Entry;
use cutflow_api::settings::Mistake;
use cutflow_table::Scalar;
use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::fan_out::{Row, suffix};
use super::{MAX_INSTANCES, axis};
use crate::pipeline::{Bindings, Coordinate, Item, StageSpec};

pub const AXIS: &str = "variation";
pub const NOMINAL: &str = "nominal";
/// The key with which an entry of `vary` stands for several variations.
const ITEMS: &str = "items";
/// Of one entry of `vary`.
const MAX_ITEMS: u32 = 10_000;

/// One variation of one stage.
struct Own {
    /// `vary` as it would be written with only this one.
    vary: Value,
    /// The fields of `$item.variation`.
    item: Value,
}

fn item(label: &str, value: Value) -> Coordinate {
    Arc::new(Item {
        axis: AXIS.to_owned(),
        label: label.to_owned(),
        value,
        columns: vec![(AXIS.to_owned(), Scalar::Text(label.to_owned()))],
        fields: Vec::new(),
        is_variation: true,
    })
}

/// Where the variation stands among these coordinates.
pub fn position(coordinates: &[Coordinate]) -> Option<usize> {
    coordinates.iter().position(|item| item.is_variation)
}

/// The variations that nominal rows can give rise to: those that no row has yet.
pub struct Missing {
    known: HashSet<String>,
}

impl Missing {
    pub fn among(rows: &[Row]) -> Self {
        let varied = rows.iter().filter(|row| position(&row.coordinates).is_some());
        Self { known: varied.map(|row| suffix(&row.coordinates)).collect() }
    }

    /// The same row under another variation, if it is a nominal one and there is no such row yet.
    pub fn varied(&self, row: &Row, label: &str) -> Option<Row> {
        let at = position(&row.coordinates).filter(|&at| row.coordinates[at].label == NOMINAL)?;
        let mut varied = row.clone();
        varied.coordinates[at] = item(label, json!({}));
        (label != NOMINAL && !self.known.contains(&suffix(&varied.coordinates))).then_some(varied)
    }
}

/// Adds the stage's own variations to its rows. `instances` is how many the graph has so far.
pub fn add(
    mut rows: Vec<Row>,
    spec: &StageSpec,
    kind: &Entry,
    params: &Value,
    instances: usize,
) -> Result<Vec<Row>, Mistake> {
    let Some(setting) = kind.variations else { return Ok(rows) };
    let mut all = Vec::new();
    let missing = Missing::among(&rows);
    let is_given = |with: &Value| !with[setting].is_null() && with[setting] != json!({});
    let written =
        |row: &Row| Bindings { params, coordinates: &row.coordinates }.written(&spec.with).unwrap_or_default();
    if !rows.iter().any(|row| is_given(&written(row))) {
        return Ok(rows);
    }
    for row in &mut rows {
        if position(&row.coordinates).is_none() {
            if row.coordinates.iter().any(|item| item.axis == AXIS) {
                let message = format!("this makes the axis `{AXIS}`, which a `foreach` has made too. Rename that one");
                return Err(Mistake::new(setting, message).at_key());
            }
            row.coordinates.push(item(NOMINAL, json!({})));
        }
        let with = written(row);
        let bindings = Bindings { params, coordinates: &row.coordinates };
        let entries = entries(&with[setting], &bindings).map_err(|mistake| mistake.under(setting))?;
        let first = all.len();
        all.push(row.clone());
        all.extend(entries.keys().filter_map(|label| missing.varied(row, label)));
        if instances + all.len() > MAX_INSTANCES {
            return Err(Mistake::new(
                setting,
                format!("this makes more instances than a pipeline's limit of {MAX_INSTANCES}"),
            ));
        }
        for row in &mut all[first..] {
            let mut narrowed = if with.is_object() { with.clone() } else { json!({}) };
            narrowed[setting] = json!({});
            if let Some(at) = position(&row.coordinates)
                && let Some((label, own)) = entries.get_key_value(&row.coordinates[at].label)
            {
                narrowed[setting] = own.vary.clone();
                row.coordinates[at] = item(label, own.item.clone());
            }
            row.with = Some(Arc::new(narrowed));
        }
    }
    Ok(all)
}

/// A stage's `with` without its variations, if it has any.
pub fn nominal(with: &Value, kind: &Entry) -> Option<Arc<Value>> {
    let mut with = with.as_object()?.clone();
    with.shift_remove(kind.variations?)?;
    Some(Arc::new(with.into()))
}

/// The variations by their labels.
fn entries(vary: &Value, bindings: &Bindings<'_>) -> Result<IndexMap<String, Own>, Mistake> {
    let written = match bindings.written(vary)? {
        Value::Object(written) => written,
        Value::Null => Default::default(),
        _ => return Err(Mistake::new("", "expected a map of variations, such as {jes_up: {Jet_pt: Jet_pt * 1.03}}")),
    };
    let mut entries = IndexMap::new();
    for (name, replacements) in written {
        let here = |mistake: Mistake| mistake.under(&name);
        let mut replacements = bindings.written(&replacements).map_err(here)?;
        if replacements.is_null() {
            continue;
        }
        let mut variations = Vec::new();
        match replacements.as_object_mut().and_then(|replacements| replacements.shift_remove(ITEMS)) {
            None => variations.push((name.clone(), json!({}))),
            Some(_) if !replacements.to_string().contains('$') => {
                let message =
                    "these would all be alike. Pick each one's item, as in `LHEPdfWeight[$item.variation.index]`";
                return Err(here(Mistake::new(ITEMS, message)));
            }
            Some(items) => {
                for index in positions(&items, bindings).map_err(|mistake| here(mistake.under(ITEMS)))? {
                    variations.push((format!("{name}_{index}"), json!({"index": index})));
                }
            }
        }
        for (label, item) in variations {
            axis::check_label(&label).map_err(|message| here(Mistake::new("", message).at_key()))?;
            if label == NOMINAL {
                return Err(here(Mistake::new("", format!("`{NOMINAL}` is implied, and replaces nothing")).at_key()));
            }
            if entries.insert(label.clone(), Own { vary: json!({&name: replacements}), item }).is_some() {
                return Err(here(Mistake::new("", format!("the variation `{label}` is given twice")).at_key()));
            }
        }
    }
    Ok(entries)
}

/// A list of positions, or how many there are.
fn positions(items: &Value, bindings: &Bindings<'_>) -> Result<Vec<u32>, Mistake> {
    if bindings.written(items)?.is_array() {
        return bindings.read(items);
    }
    let count: u32 = bindings.read(items)?;
    if count > MAX_ITEMS {
        return Err(Mistake::new("", format!("{count} items are past the limit of {MAX_ITEMS}")));
    }
    Ok((0..count).collect())
}
