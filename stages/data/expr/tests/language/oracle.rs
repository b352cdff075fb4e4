//! A slow evaluator that follows docs/expressions.md one cell at a time. It shares no code with the real one.

use std::cmp::Ordering;

use cutflow_expr::ValueType;

use crate::table::Cell::{self, Bool, Float, Int, List, Null, Text};
use crate::table::Table;

pub struct Tree {
    /// A column, a literal, or a pattern such as `{} + {}` with a place for each operand.
    pub form: &'static str,
    pub value_type: ValueType,
    pub operands: Vec<Tree>,
}

impl std::fmt::Display for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, piece) in self.form.split("{}").enumerate() {
            f.write_str(piece)?;
            if let Some(operand) = self.operands.get(index) {
                write!(f, "({operand})")?;
            }
        }
        Ok(())
    }
}

/// `None` if an integer passes 128 bits.
pub fn evaluate(tree: &Tree, table: &Table, row: usize) -> Option<Cell> {
    if let Some(column) = table.column(tree.form) {
        return Some(column.cells[row].clone());
    }
    let operands: Vec<Cell> =
        tree.operands.iter().map(|operand| evaluate(operand, table, row)).collect::<Option<_>>()?;
    Some(match (tree.form, operands.as_slice()) {
        (literal, []) => match tree.value_type {
            ValueType::Bool => Bool(literal == "true"),
            ValueType::Int => Int(literal.parse().unwrap()),
            ValueType::Float => Float(literal.parse().unwrap()),
            ValueType::Text => Text(literal.trim_matches('\'').to_owned()),
        },
        ("len({})", [List(items)]) => Int(items.len() as i128),
        ("len({}[{}])", [_, List(mask)]) => Int(mask.iter().filter(|&keep| *keep == Bool(true)).count() as i128),
        ("any({})", [List(items)]) => items.iter().fold(Bool(false), |any, item| or(&any, item)),
        ("all({})", [List(items)]) => items.iter().fold(Bool(true), |all, item| and(&all, item)),
        ("sum({})", [List(items)]) => sum(items, tree.value_type)?,
        ("sum({}[{}])", [List(items), List(mask)]) => sum(&kept(items, mask), tree.value_type)?,
        ("{}[{}][0]", [List(items), List(mask)]) => item(&kept(items, mask), &Int(0)),
        ("mean({})", [List(items)]) if items.is_empty() => Null,
        ("mean({})", [List(items)]) => single("{} / {}", &[sum(items, ValueType::Float)?, Int(items.len() as i128)])?,
        ("argmin({})", [List(items)]) => position(items, Ordering::Less),
        ("argmax({})", [List(items)]) => position(items, Ordering::Greater),
        ("max({}) < {}", [List(items), bound]) => {
            let greatest = if items.is_empty() {
                Float(f64::NEG_INFINITY)
            } else {
                item(items, &position(items, Ordering::Greater))
            };
            single("{} < {}", &[greatest, bound.clone()])?
        }
        ("{}[-1]", [List(items)]) => items.last().cloned().unwrap_or(Null),
        ("{}[{} + 0]", [List(items), position]) => item(items, position),
        ("take({}, {})", [List(items), List(positions)]) => List(positions.iter().map(|at| item(items, at)).collect()),
        _ => each(tree, &operands)?,
    })
}

/// An operation on single values, or on each item if some operands are lists.
fn each(tree: &Tree, operands: &[Cell]) -> Option<Cell> {
    let Some(List(items)) = operands.iter().find(|operand| matches!(operand, List(_))) else {
        let result = single(tree.form, operands)?;
        return Some(if result != Null && tree.value_type == ValueType::Float {
            Float(float(&result))
        } else {
            result
        });
    };
    let mut results = Vec::new();
    for at in 0..items.len() {
        let pick = |operand: &Cell| if let List(items) = operand { items[at].clone() } else { operand.clone() };
        results.push(each(tree, &operands.iter().map(pick).collect::<Vec<_>>())?);
    }
    Some(List(results))
}

fn single(form: &str, operands: &[Cell]) -> Option<Cell> {
    Some(match (form, operands) {
        ("{} && {}", [a, b]) => and(a, b),
        ("{} || {}", [a, b]) => or(a, b),
        ("!{}", [a]) => not(a),
        ("isnull({})", [a]) => Bool(*a == Null),
        ("ifnull({}, {})", [Null, chosen] | [chosen, _]) => chosen.clone(),
        ("where({}, {}, {})", [Bool(true), chosen, _] | [Bool(false), _, chosen]) => chosen.clone(),
        ("{} in [{}, {}]", [x, a, b]) => {
            or(&single("{} == {}", &[x.clone(), a.clone()])?, &single("{} == {}", &[x.clone(), b.clone()])?)
        }
        _ if operands.contains(&Null) => Null,
        ("{} < {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_lt())),
        ("{} <= {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_le())),
        ("{} > {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_gt())),
        ("{} >= {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_ge())),
        ("{} == {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_eq())),
        ("{} != {}", [a, b]) => order(a, b).map_or(Null, |order| Bool(order.is_ne())),
        ("isnan({})", [a]) => Bool(float(a).is_nan()),
        ("int({})", [Bool(a)]) => Int((*a).into()),
        ("int({})", [Float(a)]) if !a.is_finite() => Null,
        ("int({})", [Float(a)]) if a.abs() > 1e38 => return None,
        ("int({})", [Float(a)]) => Int(*a as i128),
        ("-{}", [Int(a)]) => Int(a.checked_neg()?),
        ("abs({})", [Int(a)]) => Int(a.checked_abs()?),
        ("{}**3", [Int(a)]) => Int(a.checked_pow(3)?),
        (_, [Int(a), Int(b)]) if form != "{} / {}" => integers(form, *a, *b)?,
        (_, [a]) => Float(floats(form, float(a), f64::NAN)),
        (_, [a, b]) => Float(floats(form, float(a), float(b))),
        _ => panic!("`{form}` has no rule"),
    })
}

fn integers(form: &str, a: i128, b: i128) -> Option<Cell> {
    let floor = |a: i128, b: i128| if b > 0 { a.div_euclid(b) } else { (-a).div_euclid(-b) };
    Some(Int(match form {
        "{} // {}" | "mod({}, {})" | "fmod({}, {})" if b == 0 => return Some(Null),
        "{} << {}" | "{} >> {}" if b < 0 => return Some(Null),
        "{} + {}" => a.checked_add(b)?,
        "{} - {}" => a.checked_sub(b)?,
        "{} * {}" => a.checked_mul(b)?,
        "{} // {}" => floor(a, b),
        "mod({}, {})" => a - b * floor(a, b),
        "fmod({}, {})" => a % b,
        "{} & {}" => a & b,
        "{} | {}" => a | b,
        "{} << {}" => (0..b.min(200)).try_fold(a, |a, _| a.checked_mul(2))?,
        "{} >> {}" => (0..b.min(200)).fold(a, |a, _| floor(a, 2)),
        "min({}, {})" => a.min(b),
        "max({}, {})" => a.max(b),
        _ => panic!("`{form}` has no rule"),
    }))
}

fn floats(form: &str, a: f64, b: f64) -> f64 {
    match form {
        "-{}" => -a,
        "abs({})" => a.abs(),
        "sqrt({})" => a.sqrt(),
        "floor({})" => a.floor(),
        "tan({})" => libm::tan(a),
        "{}**2" => a * a,
        "{}**3" => libm::pow(a, 3.0),
        "{} + {}" => a + b,
        "{} - {}" => a - b,
        "{} * {}" => a * b,
        "{} / {}" => a / b,
        "fmod({}, {})" => a % b,
        "hypot({}, {})" => (a * a + b * b).sqrt(),
        "atan2({}, {})" => libm::atan2(a, b),
        "min({}, {})" | "max({}, {})" if a.is_nan() || b.is_nan() => f64::NAN,
        "min({}, {})" if b < a => b,
        "max({}, {})" if b > a => b,
        "min({}, {})" | "max({}, {})" => a,
        _ => panic!("`{form}` has no rule"),
    }
}

fn float(cell: &Cell) -> f64 {
    match cell {
        Int(value) => *value as f64,
        Float(value) => *value,
        _ => panic!("{cell} is no number"),
    }
}

fn order(a: &Cell, b: &Cell) -> Option<Ordering> {
    match (a, b) {
        (Float(_), _) | (_, Float(_)) => float(a).partial_cmp(&float(b)),
        _ => a.partial_cmp(b),
    }
}

fn not(a: &Cell) -> Cell {
    if let Bool(a) = a { Bool(!a) } else { Null }
}

fn and(a: &Cell, b: &Cell) -> Cell {
    match (a, b) {
        (Bool(false), _) | (_, Bool(false)) => Bool(false),
        (Bool(true), Bool(true)) => Bool(true),
        _ => Null,
    }
}

fn or(a: &Cell, b: &Cell) -> Cell {
    not(&and(&not(a), &not(b)))
}

fn sum(items: &[Cell], value_type: ValueType) -> Option<Cell> {
    let mut sum = if value_type == ValueType::Float { Float(0.0) } else { Int(0) };
    for item in items {
        let term = if let Bool(holds) = item { Int((*holds).into()) } else { item.clone() };
        sum = single("{} + {}", &[sum, term])?;
    }
    Some(sum)
}

fn kept(items: &[Cell], mask: &[Cell]) -> Vec<Cell> {
    items.iter().zip(mask).filter(|(_, keep)| **keep == Bool(true)).map(|(item, _)| item.clone()).collect()
}

fn item(items: &[Cell], position: &Cell) -> Cell {
    match position {
        Int(at) if (0..items.len() as i128).contains(at) => items[*at as usize].clone(),
        _ => Null,
    }
}

/// Of the first item that no other beats.
fn position(items: &[Cell], better: Ordering) -> Cell {
    if items.iter().any(|item| *item == Null || float(item).is_nan()) {
        return Null;
    }
    let is_best = |item: &Cell| items.iter().all(|other| order(other, item) != Some(better));
    items.iter().position(is_best).map_or(Null, |at| Int(at as i128))
}
