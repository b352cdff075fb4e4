//! A stage's definitions as parts hold them, and what each defined column depends on.
//!
//! A column's dependence has the text of the definitions that it needs, and the input columns that it really reads. With
//! the origins of those, it is the column's origin. So `w` under the variation `jes_up` is the nominal `w`, unless it
//! reads the jets.

use std::sync::{Arc, OnceLock};

use cutflow_api::defined::DefinedColumns;
use cutflow_cache::Hash;
use cutflow_expr::Expr;
use cutflow_table::{Computation, Field, Schema, Type};
use foldhash::HashMap;
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::calls::{Call, CalledInput};
use super::value::digest;

/// Among more definitions, finding the intermediates would take longer than sharing them saves.
const MAX_DEFINITIONS_WITH_INTERMEDIATES: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Definer {
    pub defined: DefinedColumns,
    pub(super) called: Vec<CalledInput>,
    #[serde(skip)]
    pub(super) calls: OnceLock<Vec<Call>>,
    #[serde(skip)]
    dependences: Mutex<HashMap<String, Arc<Dependence>>>,
    #[serde(skip)]
    intermediates: OnceLock<Vec<Option<Intermediate>>>,
}

/// Who sees a part's defined columns.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Audience {
    /// The defining stage's own tasks, on all the rows that they are given.
    Tasks,
    /// Later stages, on the rows that passed.
    Output,
}

pub struct Dependence {
    /// Positions among the definitions, rising.
    pub definitions: Vec<usize>,
    /// Positions among the input's columns.
    pub inputs: Vec<usize>,
    /// Of all that decides the column, but for the inputs' values.
    pub hash: Hash,
}

/// A definition whose value is worth having at hand, since other columns and other variations may build on it.
pub struct Intermediate {
    pub field: Field,
    pub dependence: Dependence,
}

impl Definer {
    pub fn new(defined: DefinedColumns, mut called: Vec<CalledInput>) -> Self {
        called.retain(|input| defined.definitions.iter().any(|definition| input.is_called_by(&definition.expr)));
        Self { defined, called, calls: OnceLock::new(), dependences: Mutex::default(), intermediates: OnceLock::new() }
    }

    /// With only what the output needs, so that a cut which passes the same rows leaves the same record.
    pub fn for_output(&self) -> Option<Self> {
        let defined = DefinedColumns { for_tasks: IndexSet::new(), cuts: Vec::new(), ..self.defined.clone() };
        let is_needed = !defined.for_output.is_empty() || !defined.exploded.is_empty();
        is_needed.then(|| Self::new(defined.pruned(), self.called.clone()))
    }

    pub fn columns(&self, audience: Audience) -> &IndexSet<String> {
        match audience {
            Audience::Tasks => &self.defined.for_tasks,
            Audience::Output => &self.defined.for_output,
        }
    }

    pub fn dependence(&self, column: &str) -> Arc<Dependence> {
        if let Some(known) = self.dependences.lock().get(column) {
            return known.clone();
        }
        let found = Arc::new(self.find_dependence(column, self.defined.definitions.len()));
        self.dependences.lock().insert(column.to_owned(), found.clone());
        found
    }

    /// The input's columns that a defined one reads.
    pub fn inputs(&self, column: &str) -> Vec<&Field> {
        self.dependence(column).inputs.iter().map(|&input| &self.defined.inputs.fields[input]).collect()
    }

    /// The input's columns that give this one: those that it reads if it is defined, or else itself.
    pub fn beneath<'a>(&'a self, audience: Audience, column: &'a str) -> Vec<&'a str> {
        if !self.columns(audience).contains(column) {
            return vec![column];
        }
        self.inputs(column).into_iter().map(|field| field.name.as_str()).collect()
    }

    /// These definitions, with no values yet.
    pub fn computation<'a>(&'a self, define: Vec<(&'a str, &'a Expr)>) -> Computation<'a> {
        Computation { define, event: self.defined.event.as_deref(), ..Computation::default() }
    }

    pub(super) fn written(&self, positions: &[usize]) -> Vec<(&str, &Expr)> {
        let definitions = positions.iter().map(|&position| &self.defined.definitions[position]);
        definitions.map(|definition| (definition.name.as_str(), &definition.expr)).collect()
    }

    /// Of a column as it stands after the first `before` definitions.
    pub(super) fn find_dependence(&self, column: &str, before: usize) -> Dependence {
        let schema = &self.defined.inputs;
        let definitions = self.defined.needed(&[column], before, |_| false);
        let value = Expr::column(column);
        let computation = Computation { values: vec![&value], ..self.computation(self.written(&definitions)) };
        // The plan has checked it, and a failure would show again when the column is computed.
        let reads = self.reads(&computation, schema).unwrap_or_default();
        let inputs: Vec<usize> = reads.iter().filter_map(|name| schema.position(name)).collect();
        let typed = Vec::from_iter(inputs.iter().map(|&input| (&schema.fields[input].name, &schema.fields[input].ty)));
        let is_called = |input: &&CalledInput| computation.define.iter().any(|(_, expr)| input.is_called_by(expr));
        let called = Vec::from_iter(self.called.iter().filter(is_called).map(CalledInput::hash));
        let event = if computation.define.iter().any(|(_, expr)| expr.is_random()) { computation.event } else { None };
        let hash = digest(&(column, &computation.define, typed, called, event));
        Dependence { definitions, inputs, hash }
    }

    pub fn intermediate(&self, position: usize) -> Option<&Intermediate> {
        let find_all = || {
            let count = self.defined.definitions.len();
            let considered = if count > MAX_DEFINITIONS_WITH_INTERMEDIATES { 0 } else { count };
            (0..considered).map(|position| self.find_intermediate(position)).collect()
        };
        self.intermediates.get_or_init(find_all).get(position)?.as_ref()
    }

    /// A list is too large to set aside, unless an input was called for it.
    fn find_intermediate(&self, position: usize) -> Option<Intermediate> {
        let definition = &self.defined.definitions[position];
        if definition.is_record() || definition.expr.as_column().is_some() {
            return None;
        }
        let dependence = self.find_dependence(&definition.name, position + 1);
        let computation = self.computation(self.written(&dependence.definitions));
        let ty = self.plain_type(&computation, &Expr::column(&definition.name))?;
        let is_worth_it = !ty.is_list() || !definition.expr.called().is_empty();
        is_worth_it.then(|| Intermediate { field: Field::new(format!("#kept{position}"), ty), dependence })
    }

    /// The columns of `schema` that a computation reads.
    pub(super) fn reads(&self, computation: &Computation<'_>, schema: &Schema) -> anyhow::Result<Vec<String>> {
        Ok(computation.reads(schema, &self.signatures())?)
    }

    /// The type of a value that means the same after it has been stored as a column.
    fn plain_type(&self, computation: &Computation<'_>, expr: &Expr) -> Option<Type> {
        let mut compiler = computation.compiler(&self.defined.inputs, &self.signatures());
        let field = self.defined.inputs.field_of(&mut compiler, expr).ok()?;
        compiler.is_plain(expr).then_some(field.ty)
    }
}
