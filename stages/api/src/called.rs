//! The inputs that a stage's expressions call. No kind has a part in this.
//!
//! With `in: {table: events, sf: map}`, the plan checks `sf(pt, eta)` against the signature of `map`. The engine then
//! gives each task's frames the function itself, and adds up what the tasks' calls met.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use cutflow_corrections::Function;
use cutflow_expr::{Callable, Expr, Signature, Tally};
use serde::{Deserialize, Serialize};

use crate::called_histogram::{self, CalledHistogram};
use crate::histogram::{Histogram, Layout};
use crate::{Data, Plan, Shape, Task};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CalledInputs {
    signatures: BTreeMap<String, Arc<Signature>>,
    /// In the same order, once a task has made them. No task waits for another to do so.
    #[serde(skip)]
    loaded: OnceLock<Vec<Callable>>,
}

impl std::fmt::Debug for CalledInputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.signatures.fmt(f)
    }
}

impl Plan<'_> {
    /// The inputs that an expression could call.
    pub fn callables(&self) -> Vec<Callable> {
        let callable = |name: &str| Some(Callable::new(name, Arc::new(self.signature(name)?), None));
        self.inputs.iter().filter_map(|input| callable(input.name)).collect()
    }

    fn signature(&self, input: &str) -> Option<Signature> {
        match self.shape(input)? {
            Shape::Function(signature) => Some(signature.clone()),
            _ => self.layout(input).map(called_histogram::signature),
        }
    }

    /// Declares that tasks make the calls in `expr`, on the rows of `input`.
    pub(crate) fn note_calls(&mut self, input: &str, expr: &Expr, at: &str) {
        for name in expr.called() {
            if self.has(name) && !self.has(input) {
                self.mistake(at, format_args!("input `{name}` cannot be called here. Call it in a later `select`"));
            } else if let Some(signature) = self.signature(name) {
                self.work.called.signatures.insert(name.to_owned(), Arc::new(signature));
                if self.layout(name).is_some() {
                    self.read_histogram(name, at);
                }
            } else if let Some(shape) = self.shape(name) {
                let holds = shape.holds().name();
                let callables = "a histogram, and what `read` gives with `correction` or `luminosity_mask`";
                self.mistake(at, format_args!("input `{name}` is a {holds}. Only these can be called: {callables}"));
            }
        }
    }
}

impl CalledInputs {
    pub fn signature(&self, input: &str) -> Option<&Arc<Signature>> {
        self.signatures.get(input)
    }

    pub fn has(&self, input: &str) -> bool {
        self.signatures.contains_key(input)
    }

    /// Lets the expressions on a task's frames call the inputs. Gives those, for their tallies.
    pub fn attach(&self, task: &mut Task) -> Result<Vec<Callable>> {
        if self.signatures.is_empty() {
            return Ok(Vec::new());
        }
        let loaded = match self.loaded.get() {
            Some(loaded) => loaded,
            None => {
                let make = |input: &String| match task.has_histogram(input) {
                    true => of_histogram(input, task.histogram(input)?),
                    false => load(input, task.blob(input)?),
                };
                let made = self.signatures.keys().map(make).collect::<Result<_>>()?;
                self.loaded.get_or_init(|| made)
            }
        };
        let callables =
            Vec::from_iter(loaded.iter().map(|shared| Callable { tally: Arc::default(), ..shared.clone() }));
        for (_, data) in &mut task.inputs {
            if let Data::Table { frame, .. } = data {
                frame.set_callables(&callables);
            }
        }
        Ok(callables)
    }
}

/// Makes an input callable, from its bytes.
pub fn load(name: &str, bytes: &[u8]) -> Result<Callable> {
    let Some(function) = Function::from_bytes(bytes).transpose()? else {
        return of_histogram(name, &Histogram::from_bytes(bytes)?);
    };
    Ok(Callable::new(name, Arc::new(function.signature()), Some(Arc::new(function))))
}

fn of_histogram(name: &str, histogram: &Histogram) -> Result<Callable> {
    let layout = Layout::of(histogram);
    let evaluator = CalledHistogram::new(histogram, &layout).with_context(|| format!("input `{name}`"))?;
    Ok(Callable::new(name, Arc::new(called_histogram::signature(&layout)), Some(Arc::new(evaluator))))
}

/// What the calls of each input have met.
#[derive(Default, Serialize, Deserialize)]
pub struct Tallies(BTreeMap<String, Tally>);

impl Tallies {
    pub fn of(callables: &[Callable]) -> Self {
        let tally = |callable: &Callable| callable.tally.lock().expect("adding to a tally does not panic").clone();
        Self(callables.iter().map(|callable| (callable.name.clone(), tally(callable))).collect())
    }

    pub fn add(&mut self, other: &Self) {
        for (name, tally) in &other.0 {
            self.0.entry(name.clone()).or_default().add(tally);
        }
    }

    /// A line for each input that had no value for some calls.
    fn misses(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, Tally { calls, missing, cause, .. }) in &self.0 {
            if let Some(cause) = cause {
                lines.push(format!(
                    "`{name}` has no value in {missing} of {calls} calls, which gave null. In one, {cause}"
                ));
            }
        }
        lines
    }

    /// A null from a call may be what a stage failed on.
    pub fn explain(&self, mut error: anyhow::Error) -> anyhow::Error {
        for miss in self.misses() {
            error = anyhow::anyhow!("{error:#}. {miss}");
        }
        error
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut lines = self.misses();
        for (name, Tally { calls, clamped, .. }) in &self.0 {
            if *clamped > 0 {
                lines.push(format!(
                    "`{name}` was called past its edges in {clamped} of {calls} calls, which took the edge bin"
                ));
            }
        }
        lines
    }
}
