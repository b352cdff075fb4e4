//! Prints a tree in its one canonical spelling, which parses back to the same tree.

use std::fmt::{Display, Formatter, Result};

use crate::lex::{continues_word, starts_word};
use crate::quote;
use crate::syntax::{KEYWORDS, Node, Operator, Precedence, constant};

fn precedence(node: &Node) -> Precedence {
    match node {
        Node::Binary(operator, ..) => operator.precedence(),
        Node::Compare(..) | Node::In(..) => Precedence::Comparison,
        Node::Not(_) => Precedence::Not,
        Node::Negate(_) => Precedence::Sign,
        Node::Int(value) if *value < 0 => Precedence::Sign,
        Node::Float(value) if value.is_sign_negative() => Precedence::Sign,
        _ => Precedence::Atom,
    }
}

fn bracketed(f: &mut Formatter<'_>, node: &Node, needed: bool) -> Result {
    if needed { write!(f, "({node})") } else { node.fmt(f) }
}

fn compared(f: &mut Formatter<'_>, node: &Node) -> Result {
    bracketed(f, node, precedence(node) < Precedence::Sum)
}

fn list(f: &mut Formatter<'_>, nodes: &[Node]) -> Result {
    nodes.iter().enumerate().try_for_each(|(i, node)| write!(f, "{}{node}", if i > 0 { ", " } else { "" }))
}

fn is_plain(name: &str) -> bool {
    name.starts_with(starts_word)
        && name.chars().all(continues_word)
        && !KEYWORDS.contains(&name)
        && constant(name).is_none()
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Node::Bool(value) => write!(f, "{value}"),
            Node::Int(value) => write!(f, "{value}"),
            Node::Float(value) if value.is_nan() => f.write_str("nan"),
            Node::Float(value) if *value == std::f64::consts::PI => f.write_str("pi"),
            Node::Float(value) => write!(f, "{value:?}"),
            Node::Text(text) => f.write_str(&quote(text)),
            Node::Column(name) if is_plain(name) => f.write_str(name),
            Node::Column(name) => write!(f, "`{}`", name.replace('\\', "\\\\").replace('`', "\\`")),
            Node::Negate(inner) | Node::Not(inner) => {
                f.write_str(if matches!(self, Node::Not(_)) { "!" } else { "-" })?;
                bracketed(f, inner, precedence(inner) <= Precedence::Sign)
            }
            Node::Binary(operator, left, right) => {
                let (own, from_right) = (operator.precedence(), *operator == Operator::Power);
                bracketed(f, left, precedence(left) < own || (from_right && precedence(left) == own))?;
                if from_right { f.write_str("**") } else { write!(f, " {} ", operator.name()) }?;
                bracketed(f, right, precedence(right) < own || (!from_right && precedence(right) == own))
            }
            Node::Compare(first, rest) => {
                compared(f, first)?;
                rest.iter().try_for_each(|(comparison, node)| {
                    write!(f, " {} ", comparison.name())?;
                    compared(f, node)
                })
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
            Node::Call(function, arguments) => {
                write!(f, "{}(", function.name())?;
                list(f, arguments)?;
                f.write_str(")")
            }
        }
    }
}
