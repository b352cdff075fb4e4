//! The expression language of cuts and definitions, in ROOT's spelling or Python's.
//!
//! Text is parsed into an [`Expr`]. A [`Compiler`] checks the types of a stage's expressions and turns them into one
//! [`Program`], in which equal subexpressions are one instruction. The program runs on borrowed [`Array`]s, a block of
//! rows at a time.
//!
//! Arithmetic is in f64 or exact integers. A comparison with NaN or null is unknown, in three-valued logic.

mod array;
mod bitmap;
mod callable;
mod compile;
mod formula;
mod functions;
mod program;
mod run;
mod suggest;
mod syntax;
mod types;
mod widened;

use std::borrow::Cow;
use std::sync::Arc;

pub use array::{Array, Bits, Evaluated, Results, Slice, Texts};
pub use bitmap::Bitmap;
pub use callable::{Callable, Evaluator, Operand, Parameter, Signature, Takes, Tally, Wanted};
pub use compile::Compiler;
pub use formula::{Formula, Order};
pub use program::Program;
pub use suggest::{LISTED_NAMES, nearest_name, unknown_name};
pub use syntax::ExternalFunctions;
use syntax::Node;
pub use types::{Constant, ExprType, Truth, ValueType};
pub use widened::{Input, Values};

/// The most combinations, or pairs to search, in one row.
pub const MAX_COMBINATIONS: usize = 1_000_000;

/// The newtype name under which an [`Expr`] asks to be deserialised, so that parameters reach it as literals.
pub const SERDE_NAME: &str = "Expr";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(String),
    #[error("there is no column `{0}`")]
    UnknownColumn(String),
    #[error("in `{0}`, a record has no member that can be read")]
    NoMembers(Expr),
    #[error("{0}")]
    Type(String),
    /// It means one thing in ROOT and another in Python. The message has a spelling for each.
    #[error("{0}")]
    Ambiguous(String),
    #[error("in `{0}`, an integer is too large: results must fit 64 bits. Use `float(…)` for an approximate one")]
    Overflow(Expr),
    #[error("lists that are combined must be equally long, but in one row `{0}` has {1} item(s) and `{2}` has {3}")]
    Lengths(Expr, usize, Expr, usize),
    #[error(
        "in one row `{0}` has {1} combinations, and the limit is {MAX_COMBINATIONS}. Cut the collection first, take its \
         leading objects, as in `jets[:20]`, or cut such events in an earlier stage"
    )]
    Combinations(Expr, usize),
    /// A mistake in a definition that the expression uses.
    #[error(transparent)]
    InDefinition(Box<Error>),
}

impl Error {
    fn in_definition(self) -> Self {
        if matches!(self, Self::InDefinition(_)) { self } else { Self::InDefinition(Box::new(self)) }
    }
}

/// A parsed expression. It prints in one canonical spelling, which is what enters a cache key.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Node>);

impl Expr {
    pub fn parse(source: &str) -> Result<Self, Error> {
        syntax::parse(source, None)
    }

    /// As [`Self::parse`], with more functions, which the caller computes itself.
    pub fn parse_with(source: &str, functions: &mut dyn ExternalFunctions) -> Result<Self, Error> {
        syntax::parse(source, Some(functions))
    }

    /// The expression that is just this column, whatever characters its name has.
    pub fn column(name: &str) -> Self {
        Node::Column(name.to_owned()).into()
    }

    /// A call of a function that the language has.
    pub fn call<const N: usize>(name: &str, arguments: [&Self; N]) -> Self {
        let function = functions::Function::known(name);
        Node::Call(function, arguments.map(Self::clone).to_vec()).into()
    }

    pub fn as_column(&self) -> Option<&str> {
        match self.node() {
            Node::Column(name) | Node::External(name) => Some(name),
            _ => None,
        }
    }

    /// The names in it, each once, in order of appearance. With records, only a [`Program`] knows what is read.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.parts().filter_map(Self::as_column) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// The text of its first call of one of the [`ExternalFunctions`].
    pub fn external_call(&self) -> Option<&str> {
        self.parts().find(|part| matches!(part.node(), Node::External(_)))?.as_column()
    }

    /// The canonical name of every function of the language.
    pub fn function_names() -> impl Iterator<Item = &'static str> {
        functions::Function::names()
    }

    /// Whether it draws random numbers, and so needs the event's id.
    pub fn is_random(&self) -> bool {
        self.parts()
            .any(|part| matches!(part.node(), Node::Call(function, _) if function.name().starts_with("random_")))
    }

    pub fn uses_pi(&self) -> bool {
        self.parts().any(|part| matches!(part.node(), Node::Float(value) if value.abs() == std::f64::consts::PI))
    }

    /// The type of its result, given that of each column.
    pub fn check(&self, columns: &dyn Fn(&str) -> Option<ExprType>) -> Result<ExprType, Error> {
        Compiler::new(columns).output(self)
    }

    /// Its value, if it has one without any column.
    pub fn constant(&self) -> Option<Constant> {
        let mut compiler = Compiler::new(&|_| None);
        compiler.output(self).ok()?;
        compiler.finish().constant()
    }

    /// The values of a formula whose variables are all floats, with NaN for null.
    pub fn evaluate_formula<'a>(
        &self,
        rows: usize,
        variable: &dyn Fn(&str) -> Option<&'a [f64]>,
    ) -> Result<Vec<f64>, Error> {
        let types = |name: &str| variable(name).map(|_| ValueType::Float.into());
        let mut compiler = Compiler::new(&types);
        compiler.float_output(self)?;
        let program = compiler.finish();
        let values = program.inputs().filter_map(variable);
        let arrays: Vec<Array<'_>> = values.map(|values| Slice::F64(values).into()).collect();
        let Results::Float(values) = program.run(rows, &arrays)?.remove(0).values else {
            unreachable!("the output is compiled to floats");
        };
        Ok(values)
    }
}

/// Spells `text` as a literal of the language.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl serde::Serialize for Expr {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Expr {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ExprVisitor;
        impl<'de> serde::de::Visitor<'de> for ExprVisitor {
            type Value = Expr;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an expression")
            }

            fn visit_str<E: serde::de::Error>(self, source: &str) -> Result<Expr, E> {
                Expr::parse(source).map_err(E::custom)
            }

            fn visit_newtype_struct<D: serde::Deserializer<'de>>(self, inner: D) -> Result<Expr, D::Error> {
                inner.deserialize_str(self)
            }
        }
        deserializer.deserialize_newtype_struct(SERDE_NAME, ExprVisitor)
    }
}

impl schemars::JsonSchema for Expr {
    fn schema_name() -> Cow<'static, str> {
        "expression".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean"], "format": "expression"})
    }
}
