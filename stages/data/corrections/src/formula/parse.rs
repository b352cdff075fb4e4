//! Parses the subset of TFormula that correctionlib has. What is written twice is one step.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::{Binary, Formula, Number, Parsed, Step, Unary};

const MAX_NESTING: usize = 100;
const MAX_STEPS: usize = 10_000;

/// Each with its precedence. Of two that start alike, the longer comes first.
const OPERATORS: [(&str, Binary, u8); 13] = [
    ("||", Binary::Or, 1),
    ("&&", Binary::And, 2),
    ("==", Binary::Equal, 3),
    ("!=", Binary::Unequal, 3),
    (">=", Binary::AtLeast, 4),
    ("<=", Binary::AtMost, 4),
    (">", Binary::Greater, 4),
    ("<", Binary::Less, 4),
    ("+", Binary::Add, 5),
    ("-", Binary::Subtract, 5),
    ("*", Binary::Multiply, 6),
    ("/", Binary::Divide, 6),
    ("^", Binary::Power, 7),
];

/// `variables` are the inputs that `x`, `y`, `z` and `t` stand for.
pub fn parse(expression: &str, variables: &[usize]) -> Result<(Formula, Parsed)> {
    let mut parser = Parser { rest: expression, variables, steps: Vec::new(), numbers: Vec::new(), nesting: 0 };
    parser.expression(0)?;
    ensure!(parser.rest.trim().is_empty(), "an operator is missing before `{:.20}`", parser.rest);
    Ok((Formula(parser.steps), Parsed(parser.numbers)))
}

struct Parser<'a> {
    rest: &'a str,
    variables: &'a [usize],
    steps: Vec<Step>,
    numbers: Vec<Number>,
    nesting: usize,
}

/// Adds the item if it is new.
fn place_of<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl<'a> Parser<'a> {
    fn step(&mut self, step: Step) -> Result<usize> {
        ensure!(self.steps.len() < MAX_STEPS, "it has more operations than the limit of {MAX_STEPS}");
        Ok(place_of(&mut self.steps, step))
    }

    fn number(&mut self, number: Number) -> Result<usize> {
        let place = place_of(&mut self.numbers, number);
        self.step(Step::Parameter(place))
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        let after = self.rest.strip_prefix(symbol);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        ensure!(self.eat(symbol), "expected `{symbol}` before `{:.20}`", self.rest);
        Ok(())
    }

    fn take(&mut self, belongs: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        self.rest = rest.trim_start_matches(belongs);
        &rest[..rest.len() - self.rest.len()]
    }

    /// An expression of the operators whose precedence is at least `lowest`.
    fn expression(&mut self, lowest: u8) -> Result<usize> {
        self.nesting += 1;
        ensure!(self.nesting <= MAX_NESTING, "it nests deeper than the limit of {MAX_NESTING}");
        let mut left = self.signed()?;
        while let Some(&(symbol, operator, precedence)) =
            OPERATORS.iter().find(|(symbol, ..)| self.rest.trim_start().starts_with(symbol))
            && precedence >= lowest
        {
            self.eat(symbol);
            let right = self.expression(if operator == Binary::Power { precedence } else { precedence + 1 })?;
            left = self.step(Step::Binary(operator, left, right))?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    /// The sign binds tighter than any operator.
    fn signed(&mut self) -> Result<usize> {
        let is_negative = self.eat("-");
        if self.rest.trim_start().starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            let value = self.literal()?;
            return self.number(Number::Literal(if is_negative { -value } else { value }.to_bits()));
        }
        let atom = self.atom()?;
        if is_negative { self.step(Step::Unary(Unary::Negative, atom)) } else { Ok(atom) }
    }

    fn literal(&mut self) -> Result<f64> {
        let mut previous = ' ';
        let text = self.take(|next| {
            let is_sign = matches!(next, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = next;
            next.is_ascii_digit() || matches!(next, '.' | 'e' | 'E') || is_sign
        });
        text.parse().ok().with_context(|| format!("`{text}` is not a number"))
    }

    /// What follows a `[`.
    fn index(&mut self) -> Result<usize> {
        let index = self.take(|next| next.is_ascii_digit()).parse().ok().context("`[` needs an index")?;
        self.expect("]")?;
        Ok(index)
    }

    fn atom(&mut self) -> Result<usize> {
        if self.eat("(") {
            return self.argument(")");
        }
        if self.eat("[") {
            let index = self.index()?;
            return self.number(Number::Given(index));
        }
        let name = self.take(|next| next.is_ascii_alphanumeric());
        if let Some(letter) = ["x", "y", "z", "t"].iter().position(|letter| *letter == name) {
            let index = if name == "x" && self.eat("[") { self.index()? } else { letter };
            let input = self.variables.get(index).with_context(|| format!("it has no variable {index}, from 0"))?;
            return self.step(Step::Input(*input));
        }
        let binary = match name {
            "" => bail!("a value is missing before `{:.20}`", self.rest),
            "atan2" => Binary::Atan2,
            "pow" => Binary::Power,
            "max" => Binary::Max,
            "min" => Binary::Min,
            _ => {
                let function = Unary::deserialize(StrDeserializer::<Error>::new(name));
                let function = function.ok().with_context(|| format!("there is no function `{name}`"))?;
                self.expect("(")?;
                let operand = self.argument(")")?;
                return self.step(Step::Unary(function, operand));
            }
        };
        self.expect("(")?;
        let left = self.argument(",")?;
        let right = self.argument(")")?;
        self.step(Step::Binary(binary, left, right))
    }

    fn argument(&mut self, end: &str) -> Result<usize> {
        let argument = self.expression(0)?;
        self.expect(end)?;
        Ok(argument)
    }
}
