//! The inputs that definitions call, and the count of what those calls met.
//!
//! A defined column may be computed at any later time, or never, so it cannot warn. The defining stage therefore computes
//! each definition that calls an input, once and alone, and counts. The value stays at hand for those who read it next.

use std::sync::Arc;

use anyhow::{Context, Result};
use cutflow_api::called::{CalledInputs, Tallies};
use cutflow_cache::Hash;
use cutflow_expr::{Callable, Expr, Signature};
use cutflow_table::{Computation, Schema};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::definer::{Audience, Definer, Dependence};
use super::load::{Loader, Reuse};
use super::part::{Part, Stored};
use super::store::Store;
use super::value::{Value, digest};

#[derive(Clone, Serialize, Deserialize)]
pub struct CalledInput {
    name: String,
    signature: Arc<Signature>,
    /// Absent until the input is made.
    stored: Option<Stored>,
}

/// A definition that calls an input.
pub struct Call {
    position: usize,
    dependence: Dependence,
    /// Who needs it first, which decides the rows that count.
    audience: Audience,
}

/// The counts of the calls that a loader has made, by their origins.
#[derive(Default)]
pub struct Tallied(Mutex<HashMap<Hash, Arc<Tallies>>>);

impl CalledInput {
    /// `None` unless the stage calls this input.
    pub fn of(name: &str, value: &Value, called: &CalledInputs) -> Option<Self> {
        let stored = value.blobs.first().map(|(_, stored)| stored.clone());
        Some(Self { name: name.to_owned(), signature: called.signature(name)?.clone(), stored })
    }

    pub(super) fn is_called_by(&self, expr: &Expr) -> bool {
        expr.called().contains(&self.name.as_str())
    }

    pub(super) fn hash(&self) -> Hash {
        digest(&(&self.name, self.stored.as_ref().map(Stored::hash)))
    }

    fn load(&self, store: &Store) -> Result<Callable> {
        let stored = self.stored.as_ref().context("internal error: a called input is not made")?;
        cutflow_api::called::load(&self.name, &store.get(stored)?)
    }
}

impl Definer {
    /// The called inputs, to compile with.
    pub(super) fn signatures(&self) -> Vec<Callable> {
        self.called.iter().map(|input| Callable::new(&input.name, input.signature.clone(), None)).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = Hash> {
        self.called.iter().filter_map(|input| input.stored.as_ref()?.object())
    }

    pub fn calls(&self) -> &[Call] {
        self.calls.get_or_init(|| {
            let definitions = &self.defined.definitions;
            let mut calls = Vec::new();
            if self.called.is_empty() {
                return calls;
            }
            let names = Vec::from_iter(self.defined.for_tasks.iter().map(String::as_str));
            let for_tasks = self.defined.needed(&names, definitions.len(), |_| false);
            for (position, definition) in definitions.iter().enumerate() {
                if !definition.expr.called().is_empty() {
                    let audience = if for_tasks.contains(&position) { Audience::Tasks } else { Audience::Output };
                    let dependence = self.find_dependence(&definition.column, position + 1);
                    calls.push(Call { position, dependence, audience });
                }
            }
            calls
        })
    }

    /// The input's columns on which the counts depend.
    pub fn inputs_of_calls(&self) -> impl Iterator<Item = &str> {
        let inputs = self.calls().iter().flat_map(|call| &call.dependence.inputs);
        inputs.map(|&input| self.defined.inputs.fields[input].name.as_str())
    }
}

impl Store {
    /// Each has a tally of its own, which is empty.
    pub(super) fn callables(&self, definer: &Definer) -> Result<Vec<Callable>> {
        let mut callables = Vec::new();
        for input in &definer.called {
            let hash = input.hash();
            let known = self.callables.lock().get(&hash).cloned();
            let shared = known.map_or_else(|| input.load(self), Ok)?;
            callables.push(Callable { tally: Arc::default(), ..shared.clone() });
            self.callables.lock().entry(hash).or_insert(shared);
        }
        Ok(callables)
    }

    /// What enters a task's key for its counts.
    pub fn origins_of_calls(&self, input: &Part, definer: &Definer) -> Result<Vec<Hash>> {
        definer.calls().iter().map(|call| self.defined_origin(input, definer, &call.dependence)).collect()
    }
}

impl Loader<'_> {
    /// Adds what this audience's calls meet on these rows.
    pub fn tally(&self, rows: &Part, definer: &Definer, audience: Audience, sum: &mut Tallies) -> Result<()> {
        for call in definer.calls().iter().filter(|call| call.audience == audience) {
            let origin = self.store.defined_origin(rows, definer, &call.dependence)?;
            let known = self.tallied.0.lock().get(&origin).cloned();
            let tallies = known.map_or_else(|| self.call(rows, definer, call, origin).map(Arc::new), Ok)?;
            sum.add(&tallies);
            self.tallied.0.lock().insert(origin, tallies);
        }
        Ok(())
    }

    fn call(&self, rows: &Part, definer: &Definer, call: &Call, origin: Hash) -> Result<Tallies> {
        let defined = &definer.defined;
        let definition = &defined.definitions[call.position];
        let inputs: Schema = call.dependence.inputs.iter().map(|&input| defined.inputs.fields[input].clone()).collect();
        let mut frame = self.frame(rows, &inputs, Reuse::InLoader)?;
        let mut callables = self.store.callables(definer)?;
        frame.set_callables(&callables);
        let value = Expr::column(&definition.column);
        let define = definer.written(&call.dependence.definitions);
        let _span = self.store.trace.span("define", || definition.name.clone());
        let computed = frame.compute(&Computation { values: vec![&value], ..definer.computation(define) })?;
        self.remember_origin(origin, &computed.values[0]);
        // The definitions before it have counts of their own.
        callables.retain(|callable| definition.expr.called().contains(&callable.name.as_str()));
        Ok(Tallies::of(&callables))
    }
}
