//! Picks columns by name or by a pattern such as `Muon_*`.

use cutflow_api::settings::Mistake;
use cutflow_table::Schema;

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

pub fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || (is_pattern(pattern) && glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(name)))
}

/// The columns that match, in the order of the patterns. Each pattern must match some.
pub fn pick(schema: &Schema, patterns: &[String], at: &str) -> Result<Schema, Mistake> {
    let mut picked = Schema::default();
    for (index, pattern) in patterns.iter().enumerate() {
        let mut found = schema.fields.iter().filter(|field| matches(pattern, &field.name)).peekable();
        if found.peek().is_none() {
            return Err(Mistake::unknown(format!("{at}.{index}"), "column", pattern, schema.names()));
        }
        found.for_each(|field| _ = picked.set(field.clone()));
    }
    Ok(picked)
}
