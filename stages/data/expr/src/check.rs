//! Finds the sort of an expression's result, or its type error, without data.

use crate::syntax::{Function, Node, Operator};
use crate::{Error, ValueType};

type Columns<'a> = &'a dyn Fn(&str) -> Option<ValueType>;

/// The exponent, if it keeps a whole base whole.
pub fn whole_exponent(node: &Node) -> Option<u32> {
    match node {
        Node::Int(exponent) => u32::try_from(*exponent).ok(),
        _ => None,
    }
}

pub fn sort_of(node: &Node, columns: Columns<'_>) -> Result<ValueType, Error> {
    Ok(match node {
        Node::Bool(_) => ValueType::Bool,
        Node::Int(_) => ValueType::Int,
        Node::Float(_) => ValueType::Float,
        Node::Text(_) => ValueType::Text,
        Node::Column(name) => columns(name).ok_or_else(|| Error::UnknownColumn(name.clone()))?,
        Node::Negate(inner) => number([&**inner], columns)?,
        Node::Not(inner) => condition(inner, columns)?,
        Node::Binary(operator, left, right) => binary(*operator, left, right, columns)?,
        Node::Compare(first, rest) => {
            common(std::iter::once(&**first).chain(rest.iter().map(|(_, node)| node)), columns)?;
            ValueType::Bool
        }
        Node::In(value, choices) => {
            common(std::iter::once(&**value).chain(choices), columns).map(|_| ValueType::Bool)?
        }
        Node::Index(list, index) => match sort_of(index, columns)? {
            ValueType::Bool | ValueType::Int => sort_of(list, columns)?,
            _ => return Err(Error::Type(format!("`{index}` is neither a whole number nor a condition"))),
        },
        Node::Call(function, arguments) => match function {
            Function::Abs | Function::Min | Function::Max | Function::Sum => number(arguments, columns)?,
            Function::Len => sort_of(&arguments[0], columns).map(|_| ValueType::Int)?,
            Function::Any | Function::All => condition(&arguments[0], columns)?,
            Function::Int | Function::ArgMin | Function::ArgMax => {
                number(arguments, columns).map(|_| ValueType::Int)?
            }
            Function::IsNan | Function::IsFinite => number(arguments, columns).map(|_| ValueType::Bool)?,
            Function::IsNull => sort_of(&arguments[0], columns).map(|_| ValueType::Bool)?,
            Function::IfNull => common(arguments, columns)?,
            Function::Where => condition(&arguments[0], columns).and_then(|_| common(&arguments[1..], columns))?,
            _ => number(arguments, columns).map(|_| ValueType::Float)?,
        },
    })
}

/// Whether the result is a list in each row. An operation on a list applies to each of its items.
pub fn gives_list(node: &Node, is_list: &dyn Fn(&str) -> bool) -> Result<bool, Error> {
    let children = node.children().into_iter().map(|child| gives_list(child, is_list));
    let children: Vec<bool> = children.collect::<Result<_, _>>()?;
    let refuse = |message: String| Err(Error::Type(message));
    match node {
        Node::Column(name) => Ok(is_list(name)),
        Node::Index(list, _) if !children[0] => refuse(format!("`{list}` is not a list, so it has no items to pick")),
        Node::Index(..) => Ok(children[1]),
        Node::Call(function, arguments) if function.reduces(arguments.len()) => match children.contains(&true) {
            true => Ok(false),
            false => refuse(format!("`{node}` needs a list, but `{}` is one value in each row", arguments[0])),
        },
        _ => Ok(children.contains(&true)),
    }
}

fn binary(operator: Operator, left: &Node, right: &Node, columns: Columns<'_>) -> Result<ValueType, Error> {
    match operator {
        Operator::And | Operator::Or => condition(left, columns).and_then(|_| condition(right, columns)),
        Operator::BitAnd | Operator::BitOr => match (sort_of(left, columns)?, sort_of(right, columns)?) {
            (a @ (ValueType::Bool | ValueType::Int), b) if a == b => Ok(a),
            _ => Err(Error::Type(format!("`{}` needs two conditions or two whole numbers", operator.name()))),
        },
        Operator::Divide => number([left, right], columns).map(|_| ValueType::Float),
        Operator::Power if whole_exponent(right).is_none() => number([left, right], columns).map(|_| ValueType::Float),
        _ => number([left, right], columns),
    }
}

/// Flags are often stored as whole numbers, so those count too: true unless zero.
pub fn condition(node: &Node, columns: Columns<'_>) -> Result<ValueType, Error> {
    match sort_of(node, columns)? {
        ValueType::Bool | ValueType::Int => Ok(ValueType::Bool),
        ValueType::Float => {
            Err(Error::Type(format!("`{node}` is a number, not a condition. Compare it with something")))
        }
        ValueType::Text => Err(Error::Type(format!("`{node}` is text, not a condition"))),
    }
}

fn number<'a>(nodes: impl IntoIterator<Item = &'a Node>, columns: Columns<'_>) -> Result<ValueType, Error> {
    nodes.into_iter().try_fold(ValueType::Int, |sort, node| match sort_of(node, columns)? {
        ValueType::Text => Err(Error::Type(format!("`{node}` is text, where a number is wanted"))),
        ValueType::Float => Ok(ValueType::Float),
        ValueType::Bool | ValueType::Int => Ok(sort),
    })
}

/// The sort that holds all of these.
fn common<'a>(nodes: impl IntoIterator<Item = &'a Node>, columns: Columns<'_>) -> Result<ValueType, Error> {
    let mut nodes = nodes.into_iter();
    let Some(first) = nodes.next() else { return Ok(ValueType::Bool) };
    nodes.try_fold(sort_of(first, columns)?, |sort, node| match (sort, sort_of(node, columns)?) {
        (a, b) if a == b => Ok(a),
        (ValueType::Text, _) => Err(Error::Type(format!("`{first}` is text, but `{node}` is not"))),
        (_, ValueType::Text) => Err(Error::Type(format!("`{node}` is text, but `{first}` is not"))),
        (ValueType::Float, _) | (_, ValueType::Float) => Ok(ValueType::Float),
        _ => Ok(ValueType::Int),
    })
}
