//! Picks columns by name or by a pattern such as `Muon_*`.

use cutflow_api::settings::Mistake;
use cutflow_table::{Field, Schema};

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

pub fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || (is_pattern(pattern) && glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(name)))
}

/// The columns that a name or a pattern matches. A name that is no column may be a record, and then means its members.
pub fn meant<'a>(schema: &'a Schema, pattern: &str) -> Vec<&'a Field> {
    if is_pattern(pattern) || schema.has(pattern) {
        return schema.fields.iter().filter(|field| matches(pattern, &field.name)).collect();
    }
    let dotted = format!("{pattern}.");
    let has_dotted = schema.names().any(|name| name.starts_with(&dotted));
    let is_member = |field: &&Field| match field.name.strip_prefix(pattern).and_then(|rest| rest.strip_prefix('_')) {
        // `top_score` is no part of a defined `top`, and neither is `Jet_pt` of a `Jet` that was defined anew.
        Some(member) => !has_dotted || (field.ty.is_list() && !schema.has(&format!("{dotted}{member}"))),
        None => field.name.starts_with(&dotted),
    };
    schema.fields.iter().filter(is_member).collect()
}

/// As [`pick`], where a record's name stands for its members.
pub fn pick_with_records(schema: &Schema, patterns: &[String], at: &str) -> Result<Schema, Mistake> {
    pick_by(schema, patterns, at, |pattern| meant(schema, pattern))
}

/// The columns that match, in the order of the patterns. Each pattern must match some.
pub fn pick(schema: &Schema, patterns: &[String], at: &str) -> Result<Schema, Mistake> {
    pick_by(schema, patterns, at, |pattern| {
        schema.fields.iter().filter(|field| matches(pattern, &field.name)).collect()
    })
}

fn pick_by<'a>(
    schema: &'a Schema,
    patterns: &[String],
    at: &str,
    find: impl Fn(&str) -> Vec<&'a Field>,
) -> Result<Schema, Mistake> {
    let mut picked = Schema::default();
    for (index, pattern) in patterns.iter().enumerate() {
        let found = find(pattern);
        if found.is_empty() {
            return Err(Mistake::unknown(format!("{at}.{index}"), "column", pattern, schema.names()));
        }
        for field in found {
            picked.set(field.clone());
        }
    }
    Ok(picked)
}
