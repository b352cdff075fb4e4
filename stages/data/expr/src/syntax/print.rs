//! Prints a tree in its one canonical spelling, which parses back to the same tree.

use std::fmt::{Display, Formatter, Result};

use super::lex::{continues_word, starts_word};
use super::{KEYWORDS, Node, Operator, Precedence, constant};
use crate::{Expr, quote};

fn precedence(expr: &Expr) -> Precedence {
    match expr.node() {
        Node::Binary(operator, ..) => operator.precedence(),
        Node::Compare(..) | Node::In(..) => Precedence::Comparison,
        Node::Not(_) | Node::Invert(_) => Precedence::Not,
        Node::Negate(_) => Precedence::Sign,
        Node::Int(value) if *value < 0 => Precedence::Sign,
        Node::Float(value) if value.is_sign_negative() => Precedence::Sign,
        Node::Float32(value) if value.is_sign_negative() => Precedence::Sign,
        _ => Precedence::Atom,
    }
}

fn bracketed(f: &mut Formatter<'_>, expr: &Expr, needed: bool) -> Result {
    if needed { write!(f, "({expr})") } else { expr.fmt(f) }
}

impl Expr {
    /// Its text as one side of a comparison, in brackets if it needs them there.
    pub fn as_compared(&self) -> impl Display {
        std::fmt::from_fn(|f| compared(f, self))
    }
}

fn compared(f: &mut Formatter<'_>, expr: &Expr) -> Result {
    bracketed(f, expr, precedence(expr) < Precedence::Sum)
}

fn prefixed(f: &mut Formatter<'_>, sign: &str, expr: &Expr) -> Result {
    f.write_str(sign)?;
    bracketed(f, expr, precedence(expr) <= Precedence::Sign)
}

fn list(f: &mut Formatter<'_>, items: &[Expr]) -> Result {
    for (index, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if index > 0 { ", " } else { "" })?;
    }
    Ok(())
}

fn is_plain(name: &str) -> bool {
    name.starts_with(starts_word)
        && name.chars().all(continues_word)
        && !KEYWORDS.contains(&name)
        && constant(name).is_none()
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.node() {
            Node::Bool(value) => write!(f, "{value}"),
            Node::Int(value) => write!(f, "{value}"),
            Node::Float(value) if value.is_nan() => f.write_str("nan"),
            Node::Float(value) if *value == std::f64::consts::PI => f.write_str("pi"),
            Node::Float(value) => write!(f, "{value:?}"),
            Node::Float32(value) => write!(f, "{value:?}f"),
            Node::External(call) => f.write_str(call),
            Node::Text(text) => f.write_str(&quote(text)),
            Node::Column(name) if is_plain(name) => f.write_str(name),
            Node::Column(name) => write!(f, "`{}`", name.replace('\\', "\\\\").replace('`', "\\`")),
            Node::Negate(inner) => prefixed(f, "-", inner),
            Node::Not(inner) => prefixed(f, "!", inner),
            Node::Invert(inner) => prefixed(f, "~", inner),
            Node::Binary(Operator::Power, base, exponent) => {
                bracketed(f, base, precedence(base) <= Precedence::Power)?;
                f.write_str("**")?;
                bracketed(f, exponent, precedence(exponent) < Precedence::Power)
            }
            Node::Binary(operator, left, right) => {
                bracketed(f, left, precedence(left) < operator.precedence())?;
                write!(f, " {} ", operator.name())?;
                bracketed(f, right, precedence(right) <= operator.precedence())
            }
            Node::Compare(first, rest) => {
                compared(f, first)?;
                for (comparison, operand) in rest {
                    write!(f, " {} ", comparison.name())?;
                    compared(f, operand)?;
                }
                Ok(())
            }
            Node::In(value, choices) => {
                compared(f, value)?;
                f.write_str(" in [")?;
                list(f, choices)?;
                f.write_str("]")
            }
            Node::Index(list, index) => {
                bracketed(f, list, precedence(list) < Precedence::Atom)?;
                write!(f, "[{index}]")
            }
            Node::Slice(start, end) => {
                let bound = |bound: &Option<Self>| bound.as_ref().map_or_else(String::new, Self::to_string);
                write!(f, "{}:{}", bound(start), bound(end))
            }
            Node::Inner(index) => write!(f, ":, {index}"),
            Node::Member(owner, path) => {
                bracketed(f, owner, !matches!(owner.node(), Node::Index(..) | Node::Call(..)))?;
                write!(f, ".{path}")
            }
            Node::Keyword(name, value) => write!(f, "{name}={value}"),
            Node::Called(name, arguments) => {
                write!(f, "{name}(")?;
                list(f, arguments)?;
                f.write_str(")")
            }
            Node::Call(function, arguments) => {
                write!(f, "{}(", function.name())?;
                list(f, arguments)?;
                f.write_str(")")
            }
        }
    }
}
