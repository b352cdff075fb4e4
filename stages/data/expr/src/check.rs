//! Finds the sort of an expression's result, or its type error, without data.

use crate::syntax::{Function, Node, Operator};
use crate::{Error, Sort};

type Columns<'a> = &'a dyn Fn(&str) -> Option<Sort>;

/// The exponent, if it keeps a whole base whole.
pub fn whole_exponent(node: &Node) -> Option<u32> {
    match node {
        Node::Int(exponent) => u32::try_from(*exponent).ok(),
        _ => None,
    }
}

pub fn sort_of(node: &Node, columns: Columns<'_>) -> Result<Sort, Error> {
    Ok(match node {
        Node::Bool(_) => Sort::Bool,
        Node::Int(_) => Sort::Int,
        Node::Float(_) => Sort::Float,
        Node::Text(_) => Sort::Text,
        Node::Column(name) => columns(name).ok_or_else(|| Error::UnknownColumn(name.clone()))?,
        Node::Negate(inner) => number([&**inner], columns)?,
        Node::Not(inner) => condition(inner, columns)?,
        Node::Binary(operator, left, right) => binary(*operator, left, right, columns)?,
        Node::Compare(first, rest) => {
            common(std::iter::once(&**first).chain(rest.iter().map(|(_, node)| node)), columns)?;
            Sort::Bool
        }
        Node::In(value, choices) => common(std::iter::once(&**value).chain(choices), columns).map(|_| Sort::Bool)?,
        Node::Index(list, index) => match sort_of(index, columns)? {
            Sort::Bool | Sort::Int => sort_of(list, columns)?,
            _ => return Err(Error::Type(format!("`{index}` is neither a whole number nor a condition"))),
        },
        Node::Call(function, arguments) => match function {
            Function::Abs | Function::Min | Function::Max | Function::Sum => number(arguments, columns)?,
            Function::Len => sort_of(&arguments[0], columns).map(|_| Sort::Int)?,
            Function::Any | Function::All => condition(&arguments[0], columns)?,
            Function::Int | Function::ArgMin | Function::ArgMax => number(arguments, columns).map(|_| Sort::Int)?,
            Function::IsNan | Function::IsFinite => number(arguments, columns).map(|_| Sort::Bool)?,
            Function::IsNull => sort_of(&arguments[0], columns).map(|_| Sort::Bool)?,
            Function::IfNull => common(arguments, columns)?,
            Function::Where => condition(&arguments[0], columns).and_then(|_| common(&arguments[1..], columns))?,
            _ => number(arguments, columns).map(|_| Sort::Float)?,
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

fn binary(operator: Operator, left: &Node, right: &Node, columns: Columns<'_>) -> Result<Sort, Error> {
    match operator {
        Operator::And | Operator::Or => condition(left, columns).and_then(|_| condition(right, columns)),
        Operator::BitAnd | Operator::BitOr => match (sort_of(left, columns)?, sort_of(right, columns)?) {
            (a @ (Sort::Bool | Sort::Int), b) if a == b => Ok(a),
            _ => Err(Error::Type(format!("`{}` needs two conditions or two whole numbers", operator.name()))),
        },
        Operator::Divide => number([left, right], columns).map(|_| Sort::Float),
        Operator::Power if whole_exponent(right).is_none() => number([left, right], columns).map(|_| Sort::Float),
        _ => number([left, right], columns),
    }
}

/// Flags are often stored as whole numbers, so those count too: true unless zero.
pub fn condition(node: &Node, columns: Columns<'_>) -> Result<Sort, Error> {
    match sort_of(node, columns)? {
        Sort::Bool | Sort::Int => Ok(Sort::Bool),
        Sort::Float => Err(Error::Type(format!("`{node}` is a number, not a condition. Compare it with something"))),
        Sort::Text => Err(Error::Type(format!("`{node}` is text, not a condition"))),
    }
}

fn number<'a>(nodes: impl IntoIterator<Item = &'a Node>, columns: Columns<'_>) -> Result<Sort, Error> {
    nodes.into_iter().try_fold(Sort::Int, |sort, node| match sort_of(node, columns)? {
        Sort::Text => Err(Error::Type(format!("`{node}` is text, where a number is wanted"))),
        Sort::Float => Ok(Sort::Float),
        Sort::Bool | Sort::Int => Ok(sort),
    })
}

/// The sort that holds all of these.
fn common<'a>(nodes: impl IntoIterator<Item = &'a Node>, columns: Columns<'_>) -> Result<Sort, Error> {
    let mut nodes = nodes.into_iter();
    let Some(first) = nodes.next() else { return Ok(Sort::Bool) };
    nodes.try_fold(sort_of(first, columns)?, |sort, node| match (sort, sort_of(node, columns)?) {
        (a, b) if a == b => Ok(a),
        (Sort::Text, _) => Err(Error::Type(format!("`{first}` is text, but `{node}` is not"))),
        (_, Sort::Text) => Err(Error::Type(format!("`{node}` is text, but `{first}` is not"))),
        (Sort::Float, _) | (_, Sort::Float) => Ok(Sort::Float),
        _ => Ok(Sort::Int),
    })
}
