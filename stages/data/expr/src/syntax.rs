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
    /// `list[position]`, `list[positions]` or `list[conditions]`.
    Index(Box<Node>, Box<Node>),
}

impl Node {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Negate(inner) | Node::Not(inner) => vec![inner],
            Node::Binary(_, left, right) | Node::Index(left, right) => vec![left, right],
            Node::Compare(first, rest) => std::iter::once(&**first).chain(rest.iter().map(|(_, node)| node)).collect(),
            Node::In(value, choices) => std::iter::once(&**value).chain(choices).collect(),
            Node::Call(_, arguments) => arguments.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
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
    Len = "len" | "size",
    Sum = "sum",
    Mean = "mean",
    Any = "any",
    All = "all",
    ArgMin = "argmin",
    ArgMax = "argmax",
    Mass = "mass" | "invariantmass",
    DeltaPhi = "delta_phi",
    DeltaR = "delta_r",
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
            Self::Atan2 | Self::IfNull | Self::DeltaPhi => (2, 2),
            Self::Min | Self::Max => (1, usize::MAX),
            Self::Hypot => (2, usize::MAX),
            Self::DeltaR => (4, 4),
            Self::Mass => (4, usize::MAX),
            Self::Where => (3, 3),
            _ => (1, 1),
        }
    }

    /// Whether, with so many arguments, it makes one value of a row's whole list.
    pub fn reduces(self, arguments: usize) -> bool {
        match self {
            Self::Len | Self::Sum | Self::Mean | Self::Any | Self::All | Self::ArgMin | Self::ArgMax => true,
            Self::Min | Self::Max => arguments == 1,
            Self::Mass => arguments == 4,
            _ => false,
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
