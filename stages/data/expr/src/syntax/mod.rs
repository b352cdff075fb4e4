//! The syntax tree, with the spelling and precedence of each operator.

mod lex;
mod parse;
mod print;

use std::sync::Arc;

pub use parse::{ExternalFunctions, parse};

use crate::Expr;
use crate::functions::Function;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Bool(bool),
    Int(i128),
    Float(f64),
    /// `0.1f`, which equals what a column of f32 holds for 0.1.
    Float32(f32),
    Text(String),
    Column(String),
    /// A call of one of the [`ExternalFunctions`]. It is read as the column that has the call's text for a name.
    External(String),
    Negate(Expr),
    Not(Expr),
    /// `~x`, where only the type of `x` tells whether that is logical or bitwise.
    Invert(Expr),
    Binary(Operator, Expr, Expr),
    /// `a < x <= b`: the first operand, then each comparison with the next.
    Compare(Expr, Vec<(Comparison, Expr)>),
    In(Expr, Vec<Expr>),
    Call(Function, Vec<Expr>),
    /// A call of a name that is no function, which must then be one of the stage's inputs.
    Called(String, Vec<Expr>),
    /// `list[position]` or `list[conditions]`.
    Index(Expr, Expr),
    /// `start:end`, only as an index.
    Slice(Option<Expr>, Option<Expr>),
    /// `:, index`, only as an index. It picks from each of the lists in a list.
    Inner(Expr),
    /// `record.path`, where the record is no name. A name holds its dots itself.
    Member(Expr, String),
    /// `name=value`, only as an argument of `p4`.
    Keyword(String, Expr),
}

impl From<Node> for Expr {
    fn from(node: Node) -> Self {
        Self(Arc::new(node))
    }
}

impl Expr {
    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    pub(crate) fn member(&self, path: &str) -> Self {
        match self.node() {
            Node::Column(name) => Node::Column(format!("{name}.{path}")),
            Node::Member(owner, outer) => Node::Member(owner.clone(), format!("{outer}.{path}")),
            _ => Node::Member(self.clone(), path.to_owned()),
        }
        .into()
    }

    /// The expression and all that are inside it, from left to right.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let part = waiting.pop()?;
            match part.node() {
                Node::Negate(inner) | Node::Not(inner) | Node::Invert(inner) => waiting.push(inner),
                Node::Inner(inner) | Node::Member(inner, _) | Node::Keyword(_, inner) => waiting.push(inner),
                Node::Slice(start, end) => waiting.extend(end.iter().chain(start)),
                Node::Binary(_, left, right) | Node::Index(left, right) => waiting.extend([right, left]),
                Node::Compare(first, rest) => waiting.extend(rest.iter().rev().map(|link| &link.1).chain([first])),
                Node::In(value, choices) => waiting.extend(choices.iter().rev().chain([value])),
                Node::Call(_, arguments) | Node::Called(_, arguments) => waiting.extend(arguments.iter().rev()),
                _ => {}
            }
            Some(part)
        })
    }

    /// Whether it is a condition by its form, whatever the columns hold.
    pub(crate) fn is_condition(&self) -> bool {
        match self.node() {
            Node::Compare(..) | Node::In(..) | Node::Not(_) | Node::Binary(Operator::And | Operator::Or, ..) => true,
            Node::Binary(Operator::BitAnd | Operator::BitOr, left, right) => {
                right.is_condition() || left.is_condition()
            }
            _ => false,
        }
    }
}

/// Loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// Defines an enum together with the table of its spellings. The first spelling is the canonical one.
macro_rules! spelled {
    ($name:ident { $($variant:ident = $($spelling:literal)|+),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|item| item.spellings().contains(&name))
            }

            pub fn name(self) -> &'static str {
                self.spellings()[0]
            }

            fn spellings(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$($spelling),+]),+ }
            }
        }
    };
}

spelled!(Operator {
    Or = "||" | "or",
    And = "&&" | "and",
    BitOr = "|",
    BitAnd = "&",
    ShiftLeft = "<<",
    ShiftRight = ">>",
    Add = "+",
    Subtract = "-",
    Multiply = "*",
    Divide = "/",
    FloorDivide = "//",
    Remainder = "%",
    Power = "**",
});

spelled!(Comparison { Less = "<", AtMost = "<=", Greater = ">", AtLeast = ">=", Equal = "==", Unequal = "!=" });

impl Operator {
    fn precedence(self) -> Precedence {
        match self {
            Self::Or => Precedence::Or,
            Self::And => Precedence::And,
            Self::BitOr => Precedence::BitOr,
            Self::BitAnd => Precedence::BitAnd,
            Self::ShiftLeft | Self::ShiftRight => Precedence::Shift,
            Self::Add | Self::Subtract => Precedence::Sum,
            Self::Multiply | Self::Divide | Self::FloorDivide | Self::Remainder => Precedence::Product,
            Self::Power => Precedence::Power,
        }
    }
}

impl Comparison {
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::Unequal)
    }
}

/// The value of a word that is not a column unless it stands in backticks.
fn constant(word: &str) -> Option<Node> {
    Some(match word {
        "true" | "True" => Node::Bool(true),
        "false" | "False" => Node::Bool(false),
        "pi" => Node::Float(std::f64::consts::PI),
        "inf" => Node::Float(f64::INFINITY),
        "nan" => Node::Float(f64::NAN),
        _ => return None,
    })
}

const KEYWORDS: [&str; 4] = ["and", "or", "not", "in"];
