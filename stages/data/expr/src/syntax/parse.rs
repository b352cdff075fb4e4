//! Builds the syntax tree by precedence climbing.

use super::lex::{LONE_EQUALS, Token, tokens};
use super::{Comparison, Node, Operator, Precedence, constant};
use crate::functions::Function;
use crate::{Error, Expr, unknown_name};

/// These bound the depth of the tree, and with it every recursion over it.
const MAX_NESTING: usize = 100;
const MAX_OPERATORS: usize = 1000;

const SPLIT_BY_YAML: &str = "YAML splits at commas inside [ ] and { }, so put the whole expression in quotes";

/// Functions that the language lacks or that mean something else to the caller, such as the `sum` of a group's rows.
pub trait ExternalFunctions {
    /// For the advice on a misspelt name.
    fn names(&self) -> Vec<&'static str>;

    /// The canonical text of the call, which is also the name of the column that will hold its result. `None` leaves
    /// the call to the language.
    fn call(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<String>, String>;
}

type Parsed = Result<Expr, String>;

pub fn parse(source: &str, external: Option<&mut dyn ExternalFunctions>) -> Result<Expr, Error> {
    let parsed = tokens(source).and_then(|mut tokens| {
        tokens.reverse();
        let mut parser = Parser { tokens, external, nesting: 0, operators: 0 };
        let node = parser.expression(Precedence::Lowest)?;
        match parser.tokens.pop() {
            None => Ok(node),
            Some((Token::Symbol(bracket @ (")" | "]")), _)) => {
                Err(format!("`{bracket}` closes nothing. {SPLIT_BY_YAML}"))
            }
            Some((_, text)) => Err(missing_operator(text)),
        }
    });
    let shown: String = source.chars().take(200).collect();
    parsed.map_err(|cause| Error::Syntax(format!("in `{shown}`: {cause}")))
}

fn missing_operator(before: &str) -> String {
    const UNITS: [&str; 12] = ["eV", "keV", "MeV", "GeV", "TeV", "um", "mm", "cm", "m", "ns", "ps", "rad"];
    match before {
        "AND" | "OR" | "NOT" | "IN" => format!("write `{before}` as `{}`", before.to_lowercase()),
        "," => "`,` only separates arguments. Write a fraction with a point, and join conditions with `&&`".to_owned(),
        ":" => "`:` only makes a slice, as in `x[1:3]`".to_owned(),
        _ if before.ends_with('=') => LONE_EQUALS.to_owned(),
        _ if UNITS.contains(&before) => format!("numbers take no unit: leave out `{before}`, and use the column's own"),
        _ => format!("an operator is missing before `{before}`"),
    }
}

struct Parser<'a, 'e> {
    /// What is left, last token first.
    tokens: Vec<(Token<'a>, &'a str)>,
    external: Option<&'e mut dyn ExternalFunctions>,
    nesting: usize,
    operators: usize,
}

impl<'a> Parser<'a, '_> {
    fn peek(&self) -> &'a str {
        match self.tokens.last() {
            Some((Token::Symbol(symbol), _)) => symbol,
            _ => "",
        }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.peek() == symbol;
        if is_next {
            self.tokens.pop();
        }
        is_next
    }

    fn close(&mut self, bracket: &str) -> Result<(), String> {
        match self.tokens.pop() {
            Some((Token::Symbol(symbol), _)) if symbol == bracket => Ok(()),
            Some((_, text)) => Err(format!("expected `{bracket}` before `{text}`")),
            None => Err(format!("a `{bracket}` is missing. {SPLIT_BY_YAML}")),
        }
    }

    /// An expression of the operators that bind tighter than `floor`.
    fn expression(&mut self, floor: Precedence) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it nests deeper than the limit of {MAX_NESTING}"));
        }
        let mut left = self.operand()?;
        let mut bare_bitwise = false;
        let mut is_compared = false;
        loop {
            let symbol = self.peek();
            if symbol == "[" && !is_compared {
                self.tokens.pop();
                left = Node::Index(left, self.index()?).into();
                self.close("]")?;
            } else if let Some(&(Token::Member(path), _)) = self.tokens.last() {
                self.tokens.pop();
                left = self.member(&left, path)?;
            } else if let Some(operator) = Operator::named(symbol).filter(|operator| operator.precedence() > floor) {
                self.tokens.pop();
                let right_floor = if operator == Operator::Power { Precedence::Sign } else { operator.precedence() };
                let right = self.expression(right_floor)?;
                if matches!(operator, Operator::And | Operator::Or) {
                    refuse_lone_number(operator, &left, &right)?;
                }
                left = Node::Binary(operator, left, right).into();
                bare_bitwise = matches!(operator, Operator::BitAnd | Operator::BitOr);
            } else if floor < Precedence::Comparison && starts_comparison(symbol) {
                if bare_bitwise {
                    return Err(bitwise_beside_comparison());
                }
                left = self.comparison(left)?;
                is_compared = true;
            } else {
                self.nesting -= 1;
                return Ok(left);
            }
            self.operators += 1;
            if self.operators > MAX_OPERATORS {
                return Err(format!("it has more operators than the limit of {MAX_OPERATORS}"));
            }
        }
    }

    /// What follows `[`.
    fn index(&mut self) -> Parsed {
        let index = self.position_or_slice()?;
        if *index.node() == Node::Slice(None, None) && self.eat(",") {
            return Ok(Node::Inner(self.position_or_slice()?).into());
        }
        Ok(index)
    }

    fn position_or_slice(&mut self) -> Parsed {
        let mut start = None;
        if !self.eat(":") {
            let position = self.expression(Precedence::Lowest)?;
            if !self.eat(":") {
                return Ok(position);
            }
            start = Some(position);
        }
        let end =
            if matches!(self.peek(), "]" | "," | ":") { None } else { Some(self.expression(Precedence::Lowest)?) };
        if self.peek() == ":" {
            return Err("a slice takes no step. For falling order, write `x[argsort(-x)]`".to_owned());
        }
        Ok(Node::Slice(start, end).into())
    }

    /// What follows `owner.path`.
    fn member(&mut self, owner: &Expr, path: &str) -> Parsed {
        if !self.eat("(") {
            return Ok(owner.member(path));
        }
        let (owner, name) =
            path.rsplit_once('.').map_or((owner.clone(), path), |(outer, name)| (owner.member(outer), name));
        let called = if self.eat(")") { method(&owner, name) } else { None };
        called.ok_or_else(|| format!("there is no method `{name}`. Write a member, as in `x.mass`, or a function of x"))
    }

    fn comparison(&mut self, first: Expr) -> Parsed {
        let mut rest = Vec::new();
        while let Some(comparison) = Comparison::named(self.peek()) {
            self.tokens.pop();
            rest.push((comparison, self.expression(Precedence::BitAnd)?));
        }
        refuse_mixed_chain(&first, &rest)?;
        let node = if rest.is_empty() { self.membership(first)? } else { Node::Compare(first, rest).into() };
        if starts_comparison(self.peek()) {
            return Err("`in` does not chain with a comparison: add parentheses, or join them with `&&`".to_owned());
        }
        if matches!(self.peek(), "&" | "|") { Err(bitwise_beside_comparison()) } else { Ok(node) }
    }

    fn membership(&mut self, value: Expr) -> Parsed {
        let negated = self.eat("not");
        let closing = match (self.eat("in"), self.peek()) {
            (true, "[") => "]",
            (true, "(") => ")",
            _ => return Err("`in` takes a list, as in `x in [1, 2]` or `x not in [1, 2]`".to_owned()),
        };
        self.tokens.pop();
        let node = Node::In(value, self.list(closing)?).into();
        Ok(if negated { Node::Not(node).into() } else { node })
    }

    fn list(&mut self, closing: &str) -> Result<Vec<Expr>, String> {
        self.list_of(closing, |parser| parser.expression(Precedence::Lowest))
    }

    fn list_of(&mut self, closing: &str, item: fn(&mut Self) -> Parsed) -> Result<Vec<Expr>, String> {
        let mut items = Vec::new();
        while self.peek() != closing && !self.tokens.is_empty() {
            items.push(item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        self.close(closing).map(|()| items)
    }

    fn keyword_argument(&mut self) -> Parsed {
        let Some((Token::Named(name), _)) = self.tokens.pop() else {
            return Err("`p4` takes each value by its name, as in `p4(pt=…, eta=…, phi=…, mass=…)`".to_owned());
        };
        Ok(Node::Keyword(name.to_owned(), self.expression(Precedence::Lowest)?).into())
    }

    fn operand(&mut self) -> Parsed {
        let (token, text) = self.tokens.pop().ok_or("it ends where a value should follow")?;
        match token {
            Token::Atom(node) => Ok(node.into()),
            Token::Word("NOT") if !self.tokens.is_empty() && matches!(self.peek(), "" | "(") => {
                Err(missing_operator(text))
            }
            Token::Word(name) if self.eat("(") => self.call(name),
            Token::Word(name) => Ok(constant(name).unwrap_or_else(|| Node::Column(name.to_owned())).into()),
            Token::Symbol("(") => {
                let inner = self.expression(Precedence::Lowest)?;
                self.close(")").map(|()| inner)
            }
            Token::Symbol("+") => self.expression(Precedence::Sign),
            Token::Symbol("-") => self.expression(Precedence::Sign).map(negated),
            Token::Symbol("not") => Ok(Node::Not(self.expression(Precedence::Not)?).into()),
            Token::Symbol(sign @ ("!" | "~")) => {
                let inner = self.expression(Precedence::Sign)?;
                if starts_comparison(self.peek()) {
                    return Err(format!(
                        "`{sign}` before a comparison is ambiguous: write `{sign}(a > b)` or `({sign}a) > b`"
                    ));
                }
                Ok(if sign == "!" || inner.is_condition() { Node::Not(inner) } else { Node::Invert(inner) }.into())
            }
            Token::Named(_) => Err(LONE_EQUALS.to_owned()),
            Token::Symbol(_) | Token::Member(_) => Err(format!("a value is missing before `{text}`")),
        }
    }

    /// What follows `name(`.
    fn call(&mut self, name: &str) -> Parsed {
        if self.external.is_some() {
            // SQL writes `count(*)`.
            self.eat("*");
        }
        let takes_names = Function::without_namespace(name) == "p4";
        let arguments = if takes_names { self.list_of(")", Self::keyword_argument)? } else { self.list(")")? };
        let mut names = Vec::new();
        if let Some(external) = &mut self.external {
            if let Some(text) = external.call(name, &arguments)? {
                return Ok(Node::External(text).into());
            }
            names = external.names();
        }
        if let Some(node) = special_call(name, &arguments)? {
            return Ok(node.into());
        }
        let Some(function) = Function::named(name) else {
            // The compiler does not know the external names, so it could not suggest one. An outermost call is
            // meant as one of those.
            let is_outermost = self.nesting == 1 && !names.is_empty();
            if is_outermost || crate::nearest_name(name, &names).is_some() {
                return Err(unknown_name("function", name, names.into_iter().chain(Function::names())));
            }
            return Ok(Node::Called(name.to_owned(), arguments).into());
        };
        function.check_arguments(name, &arguments)?;
        Ok(Node::Call(function, arguments).into())
    }
}

fn negated(expr: Expr) -> Expr {
    match *expr.node() {
        Node::Int(value) => Node::Int(-value).into(),
        Node::Float(value) => Node::Float(-value).into(),
        Node::Float32(value) => Node::Float32(-value).into(),
        _ => Node::Negate(expr).into(),
    }
}

fn starts_comparison(symbol: &str) -> bool {
    Comparison::named(symbol).is_some() || matches!(symbol, "in" | "not")
}

fn bitwise_beside_comparison() -> String {
    "`&` or `|` beside a comparison is ambiguous: add parentheses, or write `&&` or `||`".to_owned()
}

/// Refuses `x == 11 or 13`, which is always true. A 0 or a 1 elsewhere may be a parameter that switches a cut.
fn refuse_lone_number(operator: Operator, left: &Expr, right: &Expr) -> Result<(), String> {
    let mut before = left;
    while let Node::Binary(Operator::And | Operator::Or, _, last) = before.node() {
        before = last;
    }
    if let Node::Compare(value, links) = before.node()
        && let [(comparison, first)] = links.as_slice()
        && comparison.is_equality()
        && let Node::Int(second) = right.node()
        && !(*comparison == Comparison::Equal && operator == Operator::And && matches!(second, 0 | 1))
    {
        let membership = if *comparison == Comparison::Equal { "in" } else { "not in" };
        return Err(format!(
            "`{second}` is not compared with anything: write `{value} {membership} [{first}, {second}]`"
        ));
    }
    for operand in [left, right] {
        if matches!(operand.node(), Node::Int(..0 | 2..)) {
            return Err(format!("`{operand}` is not compared with anything. For a choice, write `x in [1, 2]`"));
        }
    }
    Ok(())
}

/// A chain is Python's. One that does not run one way may be meant as in C++, where it compares conditions.
fn refuse_mixed_chain(first: &Expr, rest: &[(Comparison, Expr)]) -> Result<(), String> {
    let direction = |comparison| match comparison {
        Comparison::Less | Comparison::AtMost => Some(Comparison::Less),
        Comparison::Greater | Comparison::AtLeast => Some(Comparison::Greater),
        Comparison::Equal => Some(Comparison::Equal),
        Comparison::Unequal => None,
    };
    let is_truth = |expr: &Expr| expr.is_condition() || matches!(expr.node(), Node::Bool(_));
    let mut left = first;
    for pair in rest.windows(2) {
        let [(one, middle), (other, right)] = pair else { continue };
        let runs_one_way = direction(*one).is_some() && direction(*one) == direction(*other);
        if !runs_one_way || [left, middle, right].into_iter().any(is_truth) {
            let before: Expr = Node::Compare(left.clone(), vec![(*one, middle.clone())]).into();
            let after: Expr = Node::Compare(middle.clone(), vec![(*other, right.clone())]).into();
            return Err(format!(
                "this chain of comparisons is ambiguous: write `{before} && {after}` for Python's meaning, or use \
                 parentheses to compare conditions, as in `({before}) {} (…)`",
                other.name()
            ));
        }
        left = middle;
    }
    Ok(())
}

/// `x.size()`, and the coordinates as ROOT's vectors give them, such as `x.M()`.
fn method(owner: &Expr, name: &str) -> Option<Expr> {
    let member = match name.to_lowercase().as_str() {
        "size" => return Some(Expr::call("len", [owner])),
        "m" => "mass".to_owned(),
        "e" => "energy".to_owned(),
        other => other.to_owned(),
    };
    crate::compile::vectors::is_derived(&member).then(|| owner.member(&member))
}

/// The calls that are other spellings of something that is no function, and the names that would mislead.
fn special_call(name: &str, arguments: &[Expr]) -> Result<Option<Node>, String> {
    if let (Some((owner, name)), []) = (name.rsplit_once('.'), arguments)
        && let Some(called) = method(&Expr::column(owner), name)
    {
        return Ok(Some(called.node().clone()));
    }
    match (Function::without_namespace(name).as_str(), arguments) {
        ("pi", []) => Ok(Some(Node::Float(std::f64::consts::PI))),
        ("pow" | "power", [base, exponent]) => {
            Function::refuse_conditions(name, arguments)?;
            Ok(Some(Node::Binary(Operator::Power, base.clone(), exponent.clone())))
        }
        ("pow" | "power", _) => Err(format!("`{name}` takes 2 argument(s), not {}", arguments.len())),
        ("deltar", _) => Err("write `delta_r(eta1, phi1, eta2, phi2)`, whose order is not ROOT's".to_owned()),
        ("deltaphi", _) => Err("ROOT's `DeltaPhi(a, b)` is `delta_phi(b, a)`: write that".to_owned()),
        (bare @ ("min" | "max"), [_, _]) if name.starts_with("np.") || name.starts_with("numpy.") => {
            Err(format!("the second argument of `{name}` is an axis: write `{bare}(list)` or `{bare}(a, b)`"))
        }
        _ => Ok(None),
    }
}
