//! A stage's input that expressions call, as in `sf(pt, eta)`.
//!
//! A plan knows only its [`Signature`]. A task also has its [`Evaluator`], and keeps a [`Tally`] of what that met.

use std::fmt;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::syntax::Node;
use crate::{Expr, ValueType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// Whether it gives true or false, and not a number.
    pub is_condition: bool,
    /// Whether `NAME.error(…)` can be called too.
    pub has_errors: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub takes: Takes,
    /// The only values that it takes, written out. Empty if there is no such list.
    pub choices: Vec<String>,
}

impl Parameter {
    pub fn new(name: impl Into<String>, takes: Takes) -> Self {
        Self { name: name.into(), takes, choices: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Takes {
    Number,
    Integer,
    Text,
}

impl Takes {
    pub(crate) fn value_type(self) -> ValueType {
        match self {
            Self::Number => ValueType::Float,
            Self::Integer => ValueType::Int,
            Self::Text => ValueType::Text,
        }
    }
}

/// As in `(flavour: integer, pt)`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |parameter: &Parameter| match parameter.takes {
            Takes::Number => parameter.name.clone(),
            Takes::Integer => format!("{}: integer", parameter.name),
            Takes::Text => format!("{}: text", parameter.name),
        };
        write!(f, "({})", Vec::from_iter(self.parameters.iter().map(spell)).join(", "))
    }
}

/// One argument of many calls, in the type that its parameter takes. It has a value for each call, or one for all. None
/// is null or NaN.
#[derive(Clone, Debug)]
pub enum Operand<'a> {
    Numbers(std::borrow::Cow<'a, [f64]>),
    Integers(std::borrow::Cow<'a, [i64]>),
    Texts(Vec<&'a str>),
}

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wanted {
    Value,
    Error,
    /// Whether the arguments lie past a histogram's edges, or where a correction has no value.
    Outside,
}

impl Wanted {
    /// What follows the input's name.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Value => "",
            Self::Error => ".error",
            Self::Outside => ".outside",
        }
    }

    /// The input's name in a call such as `sf.error`, and what is wanted of it.
    pub(crate) fn split(spelling: &str) -> (&str, Self) {
        let strip = |wanted: Self| Some((spelling.strip_suffix(wanted.suffix())?, wanted));
        strip(Self::Error).or_else(|| strip(Self::Outside)).unwrap_or((spelling, Self::Value))
    }
}

pub trait Evaluator: Send + Sync {
    /// Gives each call's result, with 0 or 1 for a condition, and NaN where there is none. A result depends only on its
    /// own arguments. There is at least one call.
    fn evaluate(&self, wanted: Wanted, operands: &[Operand<'_>], results: &mut [f64], tally: &mut Tally);
}

/// What the calls of one input have met.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    /// How many calls lay past a histogram's edges.
    pub clamped: u64,
    /// How many calls had arguments for which there is no value.
    pub missing: u64,
    /// Why one of those has none.
    pub cause: Option<String>,
}

impl Tally {
    pub fn miss(&mut self, cause: impl FnOnce() -> String) {
        self.missing += 1;
        self.cause.get_or_insert_with(cause);
    }

    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.clamped += other.clamped;
        self.missing += other.missing;
        // The least, so that the order of threads does not choose it.
        self.cause = self.cause.iter().chain(&other.cause).min().cloned();
    }
}

#[derive(Clone)]
pub struct Callable {
    pub name: String,
    pub signature: Arc<Signature>,
    /// Absent in a plan.
    pub evaluator: Option<Arc<dyn Evaluator>>,
    pub tally: Arc<Mutex<Tally>>,
}

impl Callable {
    pub fn new(name: impl Into<String>, signature: Arc<Signature>, evaluator: Option<Arc<dyn Evaluator>>) -> Self {
        Self { name: name.into(), signature, evaluator, tally: Arc::default() }
    }
}

impl fmt::Debug for Callable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.signature)
    }
}

impl Expr {
    /// The inputs that it calls, each once.
    pub fn called(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for part in self.parts() {
            if let Node::Called(name, _) = part.node() {
                let (name, _) = Wanted::split(name);
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}
