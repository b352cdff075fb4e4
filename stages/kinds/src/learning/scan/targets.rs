//! What a scan tells apart: signal from background, or named classes, each from all others by its own score.

use super::Scan;
use crate::learning::classes::Classes;
use crate::learning::named;
use cutflow_api::prelude::*;

/// The column that tells the classes of a scan apart.
pub const CLASS: &str = "class";

pub struct Target {
    /// If it is one of several that are scanned.
    class: Option<String>,
    /// The condition for a signal row.
    label: Expr,
    pub variable: Expr,
}

impl Target {
    pub fn classes<'a>(&'a self, scan: &'a Scan) -> Classes<'a> {
        Classes { label: &self.label, ..scan.classes() }
    }
}

impl Scan {
    pub(super) fn scans_each_class(&self, schema: &Schema) -> bool {
        !self.scored_classes(schema).is_empty()
    }

    /// The classes that have a column in place of the variable's own, unless one `class` is asked for.
    fn scored_classes<'a>(&self, schema: &'a Schema) -> Vec<&'a str> {
        let label = self.label.as_column().and_then(|label| schema.get(label));
        let (Some(label), Some(score)) = (label, self.variable.as_column()) else { return Vec::new() };
        if self.class.is_some() || schema.has(score) || self.classes().is_mixture() {
            return Vec::new();
        }
        let start = named::column(score, "");
        let scores = schema.fields.iter().filter(|field| field.ty.is_number());
        let is_class = |class: &&str| match label.ty {
            Type::Text => !class.starts_with("contribution_"),
            _ => label.ty.is_number() && named::number(class).is_some(),
        };
        scores.filter_map(|field| field.name.strip_prefix(&start)).filter(is_class).collect()
    }

    pub(super) fn targets(&self, schema: &Schema) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for class in self.scored_classes(schema) {
            targets.push(Target { class: Some(class.to_owned()), ..self.target_of(class, schema)? });
        }
        if let Some(class) = &self.class {
            targets.push(self.target_of(class, schema)?);
        } else if targets.is_empty() {
            targets.push(Target { class: None, label: self.label.clone(), variable: self.variable.clone() });
        }
        Ok(targets)
    }

    fn target_of(&self, class: &str, schema: &Schema) -> Result<Target> {
        let is_text =
            self.label.as_column().and_then(|label| schema.get(label)).is_some_and(|label| label.ty == Type::Text);
        let (name, value) = match named::number(class) {
            Some(number) if !is_text => (named::of_number(number), number.to_string()),
            _ => (class.to_owned(), cutflow_expr::quote(class)),
        };
        let mut variable = self.variable.clone();
        if let Some(score) = self.variable.as_column() {
            let own = named::column(score, &name);
            let is_for_all = schema.has(score) && !schema.has(&own);
            let has_classes = schema.names().any(|column| column.starts_with(&named::column(score, "")));
            if !is_for_all && has_classes {
                variable = Expr::column(&own);
            }
        }
        Ok(Target { class: None, label: Expr::parse(&format!("({}) == {value}", self.label))?, variable })
    }

    /// Declares the variables and the labels.
    pub(super) fn plan_targets(&self, plan: &mut Plan<'_>) {
        let schema = plan.schema("table");
        if self.scans_each_class(schema) {
            plan.require(!plan.has("total"), "", "the input `total` is of one class, so give `class`");
            plan.require(self.expected.is_none(), "expected", "this needs one `class`");
        } else if self.class.is_none()
            && let Some(Field { name, ty: Type::Text, .. }) = self.label.as_column().and_then(|label| schema.get(label))
            && !self.classes().is_mixture()
        {
            return plan.mistake("label", format_args!("`{name}` names classes, so say which is true with `class`"));
        }
        match self.targets(schema) {
            Ok(targets) => {
                for target in &targets {
                    plan.number("table", &target.variable, "variable");
                    target.classes(self).plan(plan);
                }
            }
            Err(error) => plan.mistake("class", error),
        }
    }
}

/// The keys of the `groups` once for each of the `targets`, behind its class if it is one of several.
pub fn keys(targets: &[Target], groups: &Frame) -> Frame {
    let classes: Vec<&str> = targets.iter().filter_map(|target| target.class.as_deref()).collect();
    if classes.is_empty() {
        return groups.clone();
    }
    let rows: Vec<u32> = classes.iter().flat_map(|_| 0..groups.rows() as u32).collect();
    let names: Vec<&str> = classes.iter().flat_map(|&class| std::iter::repeat_n(class, groups.rows())).collect();
    let mut keys = Frame::new(rows.len()).with(CLASS, names);
    for (field, column) in groups.columns() {
        keys.set(&field.name, column.take(&rows));
    }
    keys
}
