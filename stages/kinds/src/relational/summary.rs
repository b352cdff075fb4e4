//! An expression over a group, such as `sum(w * x) / sum(w)`: statistics of row expressions, inside an ordinary one.

use std::fmt;

use super::statistic::{Function, Statistic};
use cutflow_api::prelude::*;

pub struct Summary {
    /// Each statistic is a column in it, named as the statistic reads.
    pub expr: Expr,
    pub statistics: Vec<Statistic>,
}

impl Summary {
    fn parse(source: &str) -> Result<Self> {
        let (mut outer, mut statistics, mut rest) = (String::new(), Vec::new(), source);
        while let Some(call) = first_call(rest) {
            if let Some(inner) = call.arguments.iter().find_map(|argument| first_call(argument)) {
                bail!("`{}` cannot be inside `{}`. Use two stages", inner.function.name(), call.function.name());
            }
            let statistic = Statistic::new(call.function, &call.arguments)?;
            outer += &format!("{} {} ", call.before, Expr::column(&statistic.to_string()));
            statistics.push(statistic);
            rest = call.after;
        }
        let hint = |error: cutflow_expr::Error| match error.to_string() {
            message if message.contains("there is no function") => {
                anyhow::anyhow!(
                    "{}. The statistics are: {}",
                    message.trim_end_matches('?'),
                    Function::names().join(", ")
                )
            }
            _ => error.into(),
        };
        Ok(Self { expr: Expr::parse(&(outer + rest)).map_err(hint)?, statistics })
    }
}

struct Call<'a> {
    before: &'a str,
    function: Function,
    arguments: Vec<&'a str>,
    after: &'a str,
}

/// The characters of `source` that are not within quotes or backticks, with their places.
fn unquoted(source: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut escaped) = (None, false);
    source.char_indices().filter(move |&(_, c)| {
        let outside = quote.is_none();
        match c {
            _ if escaped => escaped = false,
            '\\' if !outside => escaped = true,
            '"' | '\'' | '`' if outside => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
        outside && quote.is_none()
    })
}

fn first_call(source: &str) -> Option<Call<'_>> {
    unquoted(source).filter(|&(_, c)| c == '(').find_map(|(open, _)| {
        let head = source[..open].trim_end();
        let before = head.trim_end_matches(|c: char| c.is_alphanumeric() || "_.:".contains(c));
        let function = Function::named(&head[before.len()..])?;
        let (arguments, after) = arguments(&source[open + 1..])?;
        // With several arguments, these are the ordinary functions.
        let ordinary = matches!(function, Function::Min | Function::Max) && arguments.len() > 1;
        (!ordinary).then_some(Call { before, function, arguments, after })
    })
}

/// The arguments up to the closing parenthesis, and what follows it.
fn arguments(source: &str) -> Option<(Vec<&str>, &str)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in unquoted(source) {
        match c {
            ',' | ')' if depth == 0 => {
                arguments.extend(Some(source[start..at].trim()).filter(|argument| !["", "*"].contains(argument)));
                start = at + 1;
                if c == ')' {
                    return Some((arguments, &source[start..]));
                }
            }
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Serialize for Summary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shown = |text: String, statistic: &Statistic| {
            text.replace(&Expr::column(&statistic.to_string()).to_string(), &statistic.to_string())
        };
        serializer.serialize_str(&self.statistics.iter().fold(self.expr.to_string(), shown))
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Source;
        impl serde::de::Visitor<'_> for Source {
            type Value = Summary;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an expression such as `mean(x)`")
            }

            fn visit_str<E: serde::de::Error>(self, source: &str) -> Result<Summary, E> {
                Summary::parse(source).map_err(E::custom)
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_expr::SERDE_NAME, Source)
    }
}
