//! The groups of `by` as a figure shows them: their order, labels and styles.

use std::cmp::Ordering;

use cutflow_figure::markup::literal;
use cutflow_figure::short_number;
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexMap;

use super::look::{Style, plan_colour};
use super::text_or::TextOr;
use crate::shared::groups::{Groups, evaluate_keys};
use cutflow_api::prelude::*;

pub const MAX_GROUPS: usize = 10_000;

/// A group's value of each `by`.
pub type Key = Vec<Scalar>;
/// Styles by a group's values, joined by `, `.
pub type Styles = IndexMap<String, TextOr<Style>>;

pub fn plan_by(plan: &mut Plan<'_>, input: &str, by: &[Expr], at: &str) -> Vec<Field> {
    let field = |(index, expr)| {
        let at = format!("{at}.{index}");
        let field = plan.expression(input, expr, &at)?;
        plan.require(field.ty.value_type().is_some(), at, format_args!("rows cannot be grouped by a {}", field.ty));
        Some(field)
    };
    by.iter().enumerate().filter_map(field).collect()
}

pub fn plan_styles(plan: &mut Plan<'_>, styles: &Styles, at: &str) {
    for (value, style) in styles.iter() {
        plan_colour(plan, &style.0.colour, &format!("{at}.{value}"));
    }
}

/// The groups of some rows, and a row of keys for each.
pub fn of(frame: &Frame, by: &[Expr]) -> Result<(Groups, Frame)> {
    let columns = evaluate_keys(frame, by)?;
    let groups = Groups::of(&columns)?;
    check_count(&groups)?;
    let keys = groups.keys(&columns);
    Ok((groups, keys))
}

pub fn check_count(groups: &Groups) -> Result<()> {
    ensure!(groups.count() <= MAX_GROUPS, "`by` makes more groups than the limit of {MAX_GROUPS}");
    Ok(())
}

/// Each row of a table of keys.
pub fn values(keys: &Frame) -> Vec<Key> {
    (0..keys.rows()).map(|row| keys.columns().map(|(_, column)| column.get(row)).collect()).collect()
}

/// Numbers rise, and texts keep the order in which they came, as stacked instances do.
pub fn sort<T>(groups: &mut [(Key, T)]) {
    let mut texts = HashMap::new();
    for (position, value) in groups.iter().flat_map(|group| group.0.iter().enumerate()) {
        if let Scalar::Text(text) = value {
            let rank = texts.len();
            texts.entry((position, text.clone())).or_insert(rank);
        }
    }
    let compare = |(position, pair): (usize, (&Scalar, &Scalar))| match pair {
        (Scalar::Text(a), Scalar::Text(b)) => texts[&(position, a.clone())].cmp(&texts[&(position, b.clone())]),
        (Scalar::Float(a), Scalar::Float(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        (a, b) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
    };
    groups.sort_by(|a, b| a.0.iter().zip(&b.0).enumerate().map(compare).fold(Ordering::Equal, Ordering::then));
}

/// Whether a value from the data is the one that a user typed.
pub fn is_written(value: &Scalar, text: &str) -> bool {
    match value {
        Scalar::Float(number) => text.trim().parse() == Ok(*number),
        Scalar::Bool(truth) => text.trim() == truth.to_string() || text.trim() == u8::from(*truth).to_string(),
        _ => value.to_string() == text.trim(),
    }
}

/// The group's place among the `styles`, and its style.
pub fn style_of<'a>(key: &Key, styles: &'a Styles) -> Option<(usize, &'a Style)> {
    let is_for = |name: &str| {
        let parts: Vec<&str> = name.splitn(key.len(), ',').collect();
        !key.is_empty()
            && parts.len() == key.len()
            && key.iter().zip(parts).all(|(value, text)| is_written(value, text))
    };
    styles.iter().enumerate().find(|(_, (name, _))| is_for(name)).map(|(place, (_, style))| (place, &style.0))
}

/// A warning for a style that no group took, which is most often a misspelling.
pub fn unused_style(keys: &[&Key], styles: &Styles) -> Option<String> {
    let used: Vec<usize> = keys.iter().filter_map(|key| Some(style_of(key, styles)?.0)).collect();
    let (_, name) = styles.keys().enumerate().find(|(place, _)| !used.contains(place))?;
    let groups: Vec<String> = keys.iter().take(8).map(|key| format!("`{}`", spell(key))).collect();
    (!keys.is_empty())
        .then(|| format!("`series` names `{name}`, which no row has. The groups include {}", groups.join(", ")))
}

/// A group's values as the settings write them.
pub fn spell(key: &Key) -> String {
    Vec::from_iter(key.iter().map(Scalar::to_string)).join(", ")
}

/// What a group says, if its one value is a truth, 0 or 1.
pub fn truth(key: &Key) -> Option<bool> {
    match key[..] {
        [Scalar::Bool(truth)] => Some(truth),
        [Scalar::Int(number @ (0 | 1))] => Some(number == 1),
        _ => None,
    }
}

/// A value as markup.
pub fn value_label(value: &Scalar) -> String {
    match value {
        Scalar::Float(number) => short_number(*number, 5),
        Scalar::Int(number) => number.to_string().replace('-', "−"),
        Scalar::Null => "null".to_owned(),
        _ => literal(&value.to_string()),
    }
}

/// A group's entry in a legend.
pub fn label(by: &[Expr], key: &Key) -> String {
    let part = |(expr, value): (&Expr, &Scalar)| match (expr.as_column(), value) {
        (_, Scalar::Text(_)) => value_label(value),
        (None, Scalar::Bool(true)) => literal(&expr.to_string()),
        (None, Scalar::Bool(false)) => literal(&format!("not ({expr})")),
        (name, _) => format!("{} = {}", literal(name.unwrap_or(&expr.to_string())), value_label(value)),
    };
    let mut parts = Vec::new();
    let mut pairs = by.iter().zip(key).peekable();
    while let Some((expr, value)) = pairs.next() {
        // The bins of an axis that became groups.
        let axis = expr.as_column().and_then(|name| name.strip_suffix("_low"));
        let is_upper_edge = |(next, _): &(&Expr, &Scalar)| {
            axis.is_some() && next.as_column().and_then(|name| name.strip_suffix("_high")) == axis
        };
        parts.push(match axis.zip(pairs.next_if(is_upper_edge)) {
            Some((axis, (_, high))) => format!("{} ≤ {} < {}", value_label(value), literal(axis), value_label(high)),
            None => part((expr, value)),
        });
    }
    parts.join(", ")
}
