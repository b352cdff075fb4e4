//! Builds the syntax tree by precedence climbing.

use crate::lex::{Token, tokens};
use crate::syntax::{Comparison, Function, Node, Operator, Precedence, constant};
use crate::{Error, unknown_name};

/// These bound the depth of the tree, and with it every recursion over it.
const MAX_NESTING: usize = 100;
const MAX_OPERATORS: usize = 1000;

const SPLIT_BY_YAML: &str = "YAML splits at commas inside [ ] and { }, so put the whole expression in quotes";

type Parsed = Result<Node, String>;

pub fn parse(source: &str) -> Result<Node, Error> {
    let parsed = tokens(source).and_then(|mut tokens| {
        tokens.reverse();
        let mut parser = Parser { tokens, nesting: 0, operators: 0 };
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
        _ if UNITS.contains(&before) => format!("numbers take no unit: leave out `{before}`, and use the column's own"),
        _ => format!("an operator is missing before `{before}`"),
    }
}

struct Parser<'a> {
    /// What is left, last token first.
    tokens: Vec<(Token<'a>, &'a str)>,
    nesting: usize,
    operators: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        match self.tokens.last() {
            Some((Token::Symbol(symbol), _)) => symbol,
            _ => "",
        }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.peek() == symbol && self.tokens.pop().is_some()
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
        loop {
            let symbol = self.peek();
            if symbol == "[" && !matches!(left, Node::In(..)) {
                self.tokens.pop();
                left = Node::Index(Box::new(left), Box::new(self.expression(Precedence::Lowest)?));
                self.close("]")?;
            } else if let Some(operator) = Operator::named(symbol).filter(|operator| operator.precedence() > floor) {
                self.tokens.pop();
                let right_floor = if operator == Operator::Power { Precedence::Sign } else { operator.precedence() };
                left = Node::Binary(operator, Box::new(left), Box::new(self.expression(right_floor)?));
                bare_bitwise = matches!(operator, Operator::BitAnd | Operator::BitOr);
            } else if floor < Precedence::Comparison && starts_comparison(symbol) {
                if bare_bitwise {
                    return Err(bitwise_beside_comparison());
                }
                left = self.comparison(left)?;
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

    fn comparison(&mut self, first: Node) -> Parsed {
        let mut rest = Vec::new();
        while let Some(comparison) = Comparison::named(self.peek()) {
            self.tokens.pop();
            rest.push((comparison, self.expression(Precedence::BitAnd)?));
        }
        let node = if rest.is_empty() { self.membership(first)? } else { Node::Compare(Box::new(first), rest) };
        if matches!(self.peek(), "&" | "|") { Err(bitwise_beside_comparison()) } else { Ok(node) }
    }

    fn membership(&mut self, value: Node) -> Parsed {
        let negated = self.eat("not");
        let closing = match (self.eat("in"), self.peek()) {
            (true, "[") => "]",
            (true, "(") => ")",
            _ => return Err("`in` takes a list, as in `x in [1, 2]` or `x not in [1, 2]`".to_owned()),
        };
        self.tokens.pop();
        let node = Node::In(Box::new(value), self.list(closing)?);
        Ok(if negated { Node::Not(Box::new(node)) } else { node })
    }

    fn list(&mut self, closing: &str) -> Result<Vec<Node>, String> {
        let mut items = Vec::new();
        while self.peek() != closing && !self.tokens.is_empty() {
            items.push(self.expression(Precedence::Lowest)?);
            if !self.eat(",") {
                break;
            }
        }
        self.close(closing).map(|()| items)
    }

    fn operand(&mut self) -> Parsed {
        let (token, text) = self.tokens.pop().ok_or("it ends where a value should follow")?;
        match token {
            Token::Atom(node) => Ok(node),
            Token::Word("NOT") if !self.tokens.is_empty() && matches!(self.peek(), "" | "(") => {
                Err(missing_operator(text))
            }
            Token::Word(name) if self.eat("(") => call(name, self.list(")")?),
            Token::Word(name) => Ok(constant(name).unwrap_or_else(|| Node::Column(name.to_owned()))),
            Token::Symbol("(") => {
                let inner = self.expression(Precedence::Lowest)?;
                self.close(")").map(|()| inner)
            }
            Token::Symbol("+") => self.expression(Precedence::Sign),
            Token::Symbol("-") => Ok(match self.expression(Precedence::Sign)? {
                Node::Int(value) => Node::Int(-value),
                Node::Float(value) => Node::Float(-value),
                other => Node::Negate(Box::new(other)),
            }),
            Token::Symbol("not") => Ok(Node::Not(Box::new(self.expression(Precedence::Not)?))),
            Token::Symbol("!" | "~") => {
                let inner = self.expression(Precedence::Sign)?;
                if starts_comparison(self.peek()) {
                    return Err(format!("`{text}` before a comparison is ambiguous: write `{text}(a > b)`"));
                }
                Ok(Node::Not(Box::new(inner)))
            }
            Token::Symbol(_) => Err(format!("a value is missing before `{text}`")),
        }
    }
}

fn starts_comparison(symbol: &str) -> bool {
    Comparison::named(symbol).is_some() || matches!(symbol, "in" | "not")
}

fn bitwise_beside_comparison() -> String {
    "`&` or `|` beside a comparison is ambiguous: add parentheses, or write `&&` or `||`".to_owned()
}

fn call(name: &str, mut arguments: Vec<Node>) -> Parsed {
    if let (Some(list), []) = (name.strip_suffix(".size"), arguments.as_slice()) {
        return Ok(Node::Call(Function::Len, vec![Node::Column(list.to_owned())]));
    }
    let bare = ["TMath::", "std::", "np.", "math."].iter().find_map(|prefix| name.strip_prefix(prefix));
    let bare = bare.unwrap_or(name).to_lowercase();
    match (bare.as_str(), arguments.len()) {
        ("pi", 0) => return Ok(Node::Float(std::f64::consts::PI)),
        ("deltar", _) => return Err("write `delta_r(eta1, phi1, eta2, phi2)`, whose order is not ROOT's".to_owned()),
        ("mass", count) if count % 4 != 0 => {
            return Err("`mass` takes pt, eta, phi and mass for each particle".to_owned());
        }
        ("pow" | "power", 2) => {
            let (exponent, base) = (arguments.remove(1), arguments.remove(0));
            return Ok(Node::Binary(Operator::Power, Box::new(base), Box::new(exponent)));
        }
        _ => {}
    }
    let names = Function::ALL.iter().map(|function| function.name());
    let function = Function::named(&bare).ok_or_else(|| unknown_name("function", name, names))?;
    let (fewest, most) = function.arity();
    if !(fewest..=most).contains(&arguments.len()) {
        let more = if most > fewest { " or more" } else { "" };
        return Err(format!("`{name}` takes {fewest}{more} argument(s), not {}", arguments.len()));
    }
    Ok(Node::Call(function, arguments))
}
