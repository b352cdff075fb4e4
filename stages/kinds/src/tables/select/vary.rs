//! `vary`: replaces some columns, and lets all that is defined from them follow.
//!
//! The replacements stand together, as early as they can: after the last definition that any of them uses or replaces. So
//! they see nominal values. The definitions before that point which they touch are then written once more. With
//! `define: {jets: …, sf: …, w: sf * 2}`, a variation of `Jet_pt` that uses `sf` gives
//!
//! ```text
//! jets, sf, #varied0: Jet_pt * sf, Jet_pt: #varied0, jets, w
//! ```

use cutflow_api::defined::{Definition, first_name};
use indexmap::IndexMap;

use super::definitions::{Computed, Step};
use cutflow_api::prelude::*;

/// An instance is given only its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Variations(IndexMap<String, IndexMap<String, Expr>>);

impl JsonSchema for Variations {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "variations".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = IndexMap::<String, IndexMap<String, Expr>>::json_schema(generator);
        // The graph reads this key, and takes it away.
        let items = serde_json::json!({"^items$": {"type": ["integer", "array", "string"]}});
        if let Some(serde_json::Value::Object(entry)) = schema.get_mut("additionalProperties") {
            entry.insert("patternProperties".to_owned(), items);
        }
        schema
    }
}

pub struct Variation<'a> {
    name: &'a str,
    replacements: &'a IndexMap<String, Expr>,
}

impl Variations {
    pub fn own(&self) -> Option<Variation<'_>> {
        self.0.first().map(|(name, replacements)| Variation { name, replacements })
    }
}

impl Variation<'_> {
    fn at(&self, column: &str) -> String {
        format!("vary.{}.{column}", self.name)
    }

    /// What takes the place of the nominal `steps`.
    pub fn steps(&self, steps: &[Step], nominal: &Computed) -> Result<Vec<Step>, Mistake> {
        let defined = &nominal.defined;
        let position_of = |name: &str| steps.iter().position(|step| step.name == name);
        let mut point = 0;
        for (column, expr) in self.replacements {
            let is_member = |name: &str| first_name(name) == column;
            if !nominal.visible.has(column) && position_of(column).is_none() && !nominal.visible.names().any(is_member)
            {
                return Err(Mistake::unknown(self.at(column), "column", column, nominal.visible.names()).at_key());
            }
            for name in expr.columns().into_iter().chain([column.as_str()]) {
                let position = position_of(name).max(position_of(first_name(name)));
                point = point.max(position.map_or(0, |position| position + 1));
            }
        }

        let mut varied = steps[..point].to_vec();
        for (index, (column, expr)) in self.replacements.iter().enumerate() {
            varied.push(Step { name: format!("#varied{index}"), expr: expr.clone(), at: self.at(column) });
        }
        // Each changed definition is kept with the position from which on its name means the new value.
        let mut changed: Vec<(usize, Definition)> = Vec::new();
        for (index, column) in self.replacements.keys().enumerate() {
            let expr = Expr::column(&format!("#varied{index}"));
            varied.push(Step { name: column.clone(), expr: expr.clone(), at: self.at(column) });
            changed.push(match position_of(column) {
                Some(position) => (position + 1, defined.definitions[position].clone()),
                None => (0, Definition { name: column.clone(), column: column.clone(), expr }),
            });
        }
        for (position, step) in steps[..point].iter().enumerate() {
            let mentions = defined.mentions(position);
            let is_meant = |definition: &Definition| mentions.iter().any(|mention| mention.may_mean(definition));
            let is_touched = changed.iter().any(|(from, definition)| *from <= position && is_meant(definition));
            if !is_touched || self.replacements.contains_key(&step.name) {
                continue;
            }
            let uses = step.expr.columns();
            if let Some(hiding) = steps[position..point].iter().find(|later| uses.contains(&later.name.as_str())) {
                let message = format!(
                    "`{}` must follow this variation, but uses the input's `{}`, which `define` replaces. Give that \
                     definition a new name, or move it to an earlier stage",
                    step.name, hiding.name
                );
                return Err(Mistake::new(format!("vary.{}", self.name), message).at_key());
            }
            varied.push(step.clone());
            changed.push((position + 1, defined.definitions[position].clone()));
        }
        varied.extend_from_slice(&steps[point..]);
        Ok(varied)
    }

    /// Checks that each replaced column stacks with its nominal one, and gives it the nominal unit.
    pub fn check_types(&self, nominal: &Schema, varied: &mut Schema) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for field in varied.fields.iter_mut().filter(|field| self.replacements.contains_key(&field.name)) {
            let Some(was) = nominal.get(&field.name) else { continue };
            field.unit.clone_from(&was.unit);
            if was.ty.widen(&field.ty).is_none() {
                let advice = match field.ty.is_list() && !was.ty.is_list() {
                    true => ". For a variation of each item, add `items: N`, and pick `[$item.variation.index]`",
                    false => "",
                };
                let message = format!("`{}` is {}, and this is {}{advice}", field.name, was.ty, field.ty);
                mistakes.push(Mistake::new(self.at(&field.name), message));
            }
        }
        mistakes
    }
}
