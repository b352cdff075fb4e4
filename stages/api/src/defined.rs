//! Columns that a stage defines and the engine computes, when and where something reads them.
//!
//! After `define: {jets: 'Jet[Jet.pt > 30]', ht: sum(jets.pt), w: genWeight * 2}`, the column `ht` needs the first two
//! definitions and `w` the last. That is told here from the names alone, so it may be more than is needed, and never less.

use cutflow_expr::Expr;
use cutflow_table::Schema;
use foldhash::HashSet;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub expr: Expr,
    /// The first of the columns that it gives. That of a record is one such as `NAME.pt`.
    pub column: String,
}

impl Definition {
    pub fn is_record(&self) -> bool {
        self.column != self.name
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DefinedColumns {
    /// Each may use those before it, and may hide them or a column of the input.
    pub definitions: Vec<Definition>,
    /// The input's columns, or at least those that the definitions may mean.
    pub inputs: Schema,
    /// The columns from which random numbers are drawn.
    pub event: Option<Vec<String>>,
    /// The defined columns that the stage's own tasks read, beside those of their leading input.
    pub for_tasks: IndexSet<String>,
    /// Those of them that are cuts, in order. Each is false wherever the one before it is not true.
    pub cuts: Vec<String>,
    /// Those that the rows which it passes on gain.
    pub for_output: IndexSet<String>,
    /// The lists, defined or the input's, of whose items the output has one in each row.
    pub exploded: Vec<String>,
}

/// A name as some expression uses it.
#[derive(Clone, Copy, PartialEq)]
pub struct Mention<'a> {
    name: &'a str,
    /// Whether it is just one column. Any other name may be a record, whose members are many columns.
    is_column: bool,
}

/// Whether `name` could be a member of the record `record`.
fn is_member(name: &str, record: &str) -> bool {
    name.strip_prefix(record).is_some_and(|rest| rest.starts_with(['.', '_']))
}

/// `Jet` for `Jet.pt`.
pub fn first_name(name: &str) -> &str {
    name.split_once('.').map_or(name, |(first, _)| first)
}

impl Mention<'_> {
    /// Whether the definition may change what the name means.
    pub fn may_mean(&self, definition: &Definition) -> bool {
        let defined = definition.name.as_str();
        if defined == self.name || (definition.is_record() && is_member(self.name, defined)) {
            return true;
        }
        let record = first_name(self.name);
        !self.is_column && (defined == record || is_member(defined, record) || is_member(record, defined))
    }
}

impl DefinedColumns {
    /// A name that is used after the first `before` definitions.
    fn mention<'a>(&self, name: &'a str, before: usize) -> Mention<'a> {
        let last = self.definitions[..before].iter().rfind(|definition| definition.name == name);
        // The column that counts a split branch's objects may stand for them.
        let has_members =
            || self.inputs.names().any(|column| column.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')));
        let is_column =
            last.map_or_else(|| self.inputs.has(name) && !has_members(), |definition| !definition.is_record());
        Mention { name, is_column: is_column && !name.contains('.') }
    }

    /// The names that the definition at this position uses.
    pub fn mentions(&self, position: usize) -> Vec<Mention<'_>> {
        self.definitions[position].expr.columns().into_iter().map(|name| self.mention(name, position)).collect()
    }

    /// The positions of the definitions that these names need, as they stand after the first `before`, rising.
    ///
    /// A definition for which `is_at_hand` holds needs no others.
    pub fn needed(&self, names: &[&str], before: usize, mut is_at_hand: impl FnMut(usize) -> bool) -> Vec<usize> {
        let mut open: Vec<Mention<'_>> = names.iter().map(|name| self.mention(name, before)).collect();
        let mut needed = Vec::new();
        for (position, definition) in self.definitions[..before].iter().enumerate().rev() {
            if !open.iter().any(|mention| mention.may_mean(definition)) {
                continue;
            }
            needed.push(position);
            open.retain(|mention| !(mention.is_column && mention.name == definition.name));
            if is_at_hand(position) {
                continue;
            }
            for mention in self.mentions(position) {
                if !open.contains(&mention) {
                    open.push(mention);
                }
            }
        }
        needed.reverse();
        needed
    }

    /// Without the definitions that nothing needs, and the inputs that no definition may mean.
    pub fn pruned(&self) -> Self {
        let wanted = self.for_tasks.iter().chain(&self.for_output);
        let wanted: IndexSet<&str> = wanted.map(|name| self.defining_name(name)).collect();
        let needed = self.needed(&Vec::from_iter(wanted), self.definitions.len(), |_| false);
        let definitions: Vec<Definition> = needed.iter().map(|&at| self.definitions[at].clone()).collect();

        let mut names: HashSet<&str> = self.event.iter().flatten().map(String::as_str).collect();
        for definition in &definitions {
            names.extend(definition.expr.columns().into_iter().map(first_name));
            // It may replace one member of a record whose other members are the input's.
            names.insert(first_name(&definition.name));
        }
        let may_be_meant = |column: &str| {
            let mut prefixes = column.match_indices(['.', '_']).map(|(end, _)| &column[..end]);
            names.contains(column) || prefixes.any(|prefix| names.contains(prefix))
        };
        let inputs = self.inputs.fields.iter().filter(|field| may_be_meant(&field.name)).cloned().collect();
        Self {
            inputs,
            definitions,
            event: self.event.clone(),
            for_tasks: self.for_tasks.clone(),
            cuts: self.cuts.clone(),
            for_output: self.for_output.clone(),
            exploded: self.exploded.clone(),
        }
    }

    /// One name for all the columns of a record, which may be hundreds.
    fn defining_name<'a>(&self, column: &'a str) -> &'a str {
        let record = first_name(column);
        let last = self.definitions.iter().rfind(|definition| definition.name == record);
        if last.is_some_and(|definition| definition.is_record()) { record } else { column }
    }
}

#[cfg(test)]
mod tests {
    use cutflow_table::Type;

    use super::*;

    #[test]
    fn a_column_needs_the_definitions_that_its_names_may_mean() {
        let written = [
            ("Jet_pt", "Jet_pt * 1.03", false),
            ("w_up", "w * 2", false),
            ("jets", "Jet[Jet_pt > 30]", true),
            ("w", "w * 3", false),
            ("ht", "sum(jets_pt)", false),
        ];
        let define = |(name, expr, is_record): (&str, &str, bool)| Definition {
            name: name.to_owned(),
            expr: Expr::parse(expr).unwrap(),
            column: if is_record { format!("{name}.pt") } else { name.to_owned() },
        };
        let defined = DefinedColumns {
            definitions: written.map(define).to_vec(),
            inputs: [("Jet_pt", Type::list(Type::F32)), ("w", Type::F64)].into_iter().collect(),
            ..DefinedColumns::default()
        };
        assert_eq!(defined.needed(&["ht"], 5, |_| false), [0, 2, 4]);
        assert_eq!(defined.needed(&["jets.eta"], 5, |_| false), [0, 2]);
        assert_eq!(defined.needed(&["w"], 5, |_| false), [3]);
        assert_eq!(defined.needed(&["ht"], 5, |position| position == 4), [4]);
    }
}
