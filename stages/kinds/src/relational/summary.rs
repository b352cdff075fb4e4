//! An expression over a group, such as `sum(w * x) / sum(w)`: statistics of row expressions, inside an ordinary one.

use std::fmt;

use cutflow_expr::ExternalFunctions;

use super::statistic::{Function, Statistic};
use cutflow_api::prelude::*;

pub struct Summary {
    /// Each statistic is a column in it, named as the statistic reads.
    pub expr: Expr,
    pub statistics: Vec<Statistic>,
}

/// The statistics that the parser has met so far.
#[derive(Default)]
struct Statistics(Vec<Statistic>);

impl ExternalFunctions for Statistics {
    fn names(&self) -> Vec<&'static str> {
        Function::names().to_vec()
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<String>, String> {
        let Some(function) = Function::named(name) else { return Ok(None) };
        // With several arguments, these are the ordinary functions.
        if matches!(function, Function::Min | Function::Max) && arguments.len() > 1 {
            return Ok(None);
        }
        if let Some(inner) = arguments.iter().find_map(Expr::external_call) {
            return Err(format!("`{inner}` cannot be inside `{}`. Use two stages", function.name()));
        }
        let statistic = Statistic::new(function, arguments.to_vec()).map_err(|error| error.to_string())?;
        let text = statistic.to_string();
        self.0.push(statistic);
        Ok(Some(text))
    }
}

impl Serialize for Summary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.expr.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SummaryVisitor;
        impl serde::de::Visitor<'_> for SummaryVisitor {
            type Value = Summary;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an expression such as `mean(x)`")
            }

            fn visit_str<E: serde::de::Error>(self, source: &str) -> Result<Summary, E> {
                let mut statistics = Statistics::default();
                let expr = Expr::parse_with(source, &mut statistics).map_err(E::custom)?;
                Ok(Summary { expr, statistics: statistics.0 })
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_expr::SERDE_NAME, SummaryVisitor)
    }
}
