//! The syntax tree, with the spelling and precedence of each operator and function.

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Column(String),
    Negate(Box<Node>),
    Not(Box<Node>),
    Binary(Operator, Box<Node>, Box<Node>),
    /// `a < x <= b`: the first operand, then each comparison with the next.
    Compare(Box<Node>, Vec<(Comparison, Node)>),
    In(Box<Node>, Vec<Node>),
    Call(Function, Vec<Node>),
}

impl Node {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match self {
            Node::Negate(inner) | Node::Not(inner) => inner.walk(visit),
            Node::Binary(_, left, right) => [left, right].into_iter().for_each(|node| node.walk(visit)),
            Node::Compare(first, rest) => {
                first.walk(visit);
                rest.iter().for_each(|(_, node)| node.walk(visit));
            }
            Node::In(value, choices) => {
                value.walk(visit);
                choices.iter().for_each(|node| node.walk(visit));
            }
            Node::Call(_, arguments) => arguments.iter().for_each(|node| node.walk(visit)),
            _ => {}
        }
    }
}

/// Loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitAnd,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// Defines an enum together with the table of its spellings. The first spelling is the canonical one.
macro_rules! spelled {
    ($name:ident { $($variant:ident = $($spelling:literal)|+),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Add = "+",
    Subtract = "-",
    Multiply = "*",
    Divide = "/",
    Remainder = "%",
    Power = "**",
});

spelled!(Comparison { Less = "<", AtMost = "<=", Greater = ">", AtLeast = ">=", Equal = "==", Unequal = "!=" });

spelled!(Function {
    Abs = "abs" | "fabs",
    Sign = "sign",
    Sqrt = "sqrt",
    Exp = "exp",
    Log = "log",
    Log10 = "log10",
    Sin = "sin",
    Cos = "cos",
    Tan = "tan",
    Asin = "asin" | "arcsin",
    Acos = "acos" | "arccos",
    Atan = "atan" | "arctan",
    Atan2 = "atan2" | "arctan2",
    Sinh = "sinh",
    Cosh = "cosh",
    Tanh = "tanh",
    Asinh = "asinh" | "arcsinh",
    Atanh = "atanh" | "arctanh",
    Erf = "erf",
    Gamma = "gamma" | "tgamma",
    Hypot = "hypot",
    Floor = "floor",
    Ceil = "ceil",
    Round = "round",
    Int = "int",
    Float = "float",
    Min = "min",
    Max = "max",
    Where = "where",
    IsNan = "isnan",
    IsFinite = "isfinite",
    IsNull = "isnull",
    IfNull = "ifnull",
});

impl Operator {
    pub fn precedence(self) -> Precedence {
        match self {
            Self::Or => Precedence::Or,
            Self::And => Precedence::And,
            Self::BitOr => Precedence::BitOr,
            Self::BitAnd => Precedence::BitAnd,
            Self::Add | Self::Subtract => Precedence::Sum,
            Self::Multiply | Self::Divide | Self::Remainder => Precedence::Product,
            Self::Power => Precedence::Power,
        }
    }
}

impl Function {
    /// The fewest and the most arguments.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Atan2 | Self::IfNull => (2, 2),
            Self::Hypot | Self::Min | Self::Max => (2, usize::MAX),
            Self::Where => (3, 3),
            _ => (1, 1),
        }
    }
}

/// The value of a word that is not a column unless it stands in backticks.
pub fn constant(word: &str) -> Option<Node> {
    Some(match word {
        "true" | "True" => Node::Bool(true),
        "false" | "False" => Node::Bool(false),
        "pi" => Node::Float(std::f64::consts::PI),
        "inf" => Node::Float(f64::INFINITY),
        "nan" => Node::Float(f64::NAN),
        _ => return None,
    })
}

pub const KEYWORDS: [&str; 4] = ["and", "or", "not", "in"];
