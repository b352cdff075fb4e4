//! A histogram as a function of its categories and its axes, in the order of its table's columns.

use std::borrow::Cow;

use anyhow::Result;
use cutflow_expr::{Evaluator, Operand, Parameter, Signature, Takes, Tally, ValueType, Wanted};
use cutflow_table::Field;

use crate::histogram::{Category, Histogram, Layout, Lookup, Reading};

pub fn signature(layout: &Layout) -> Signature {
    let category = |field: &Field| match field.ty.value_type() {
        Some(ValueType::Bool | ValueType::Int) => Parameter::new(&field.name, Takes::Integer),
        Some(ValueType::Float) => Parameter::new(&field.name, Takes::Number),
        Some(ValueType::Text) | None => Parameter::new(&field.name, Takes::Text),
    };
    let axes = layout.axes.iter().map(|axis| Parameter::new(&axis.name, Takes::Number));
    Signature {
        parameters: layout.by.iter().map(category).chain(axes).collect(),
        is_condition: false,
        has_errors: true,
    }
}

pub struct CalledHistogram {
    lookup: Lookup,
    categories: Vec<Field>,
    /// The ends of each axis.
    ranges: Vec<[f64; 2]>,
}

/// An operand has a value for each call, or one for all.
fn value_at<T: Copy>(values: &[T], call: usize) -> T {
    values[call.min(values.len() - 1)]
}

impl CalledHistogram {
    pub fn new(histogram: &Histogram, layout: &Layout) -> Result<Self> {
        let ranges = histogram.axes.iter().map(|axis| axis.bins.range()).collect();
        Ok(Self { lookup: Lookup::new(histogram)?, categories: layout.by.clone(), ranges })
    }

    fn key(&self, operands: &[Operand<'_>], call: usize) -> Vec<Category> {
        let category = |(field, operand): (&Field, &Operand<'_>)| match operand {
            Operand::Integers(values) if field.ty.value_type() == Some(ValueType::Bool) => {
                Category::Bool(value_at(values, call) != 0)
            }
            Operand::Integers(values) => Category::Int(value_at(values, call).into()),
            Operand::Numbers(values) => Category::Float(value_at(values, call)),
            Operand::Texts(texts) => value_at(texts, call).into(),
        };
        self.categories.iter().zip(operands).map(category).collect()
    }

    /// Each call's group, which is `u32::MAX` if the histogram has none.
    fn groups(&self, operands: &[Operand<'_>], calls: usize) -> Vec<u32> {
        // Few keys occur, so the first call with each is remembered, and no other builds a key.
        const REMEMBERED: usize = 16;
        let is_same = |one: usize, other: usize| {
            operands.iter().all(|operand| match operand {
                Operand::Integers(values) => value_at(values, one) == value_at(values, other),
                Operand::Numbers(values) => value_at(values, one) == value_at(values, other),
                Operand::Texts(texts) => value_at(texts, one) == value_at(texts, other),
            })
        };
        let mut firsts: Vec<usize> = Vec::new();
        let mut groups = Vec::with_capacity(calls);
        for call in 0..calls {
            if let Some(&first) = firsts.iter().find(|&&first| is_same(first, call)) {
                groups.push(groups[first]);
                continue;
            }
            groups.push(self.lookup.group(&self.key(operands, call)).unwrap_or(u32::MAX));
            if firsts.len() < REMEMBERED {
                firsts.push(call);
            }
        }
        groups
    }
}

impl Evaluator for CalledHistogram {
    fn evaluate(&self, wanted: Wanted, operands: &[Operand<'_>], results: &mut [f64], tally: &mut Tally) {
        let calls = results.len();
        let (categories, axes) = operands.split_at(self.categories.len());
        let coordinates = Vec::from_iter(axes.iter().map(|operand| match operand {
            Operand::Numbers(values) if values.len() == calls => Cow::Borrowed(&values[..]),
            Operand::Numbers(values) => Cow::Owned(vec![values[0]; calls]),
            _ => unreachable!("the compiler checks a call against the signature"),
        }));
        let coordinates = Vec::from_iter(coordinates.iter().map(|values| &values[..]));
        let groups = (!categories.is_empty()).then(|| self.groups(categories, calls));
        let lacks_group = |call: usize| groups.as_ref().is_some_and(|groups| groups[call] == u32::MAX);

        let reading = if wanted == Wanted::Error { Reading::Error } else { Reading::Value };
        tally.clamped += self.lookup.read(reading, &coordinates, groups.as_deref(), results);
        for (call, result) in results.iter_mut().enumerate() {
            if wanted == Wanted::Outside {
                let is_past = |(values, [low, high]): (&&[f64], &[f64; 2])| !(*low..=*high).contains(&values[call]);
                *result = f64::from(result.is_nan() || coordinates.iter().zip(&self.ranges).any(is_past));
            } else if result.is_nan() && lacks_group(call) {
                let key = || Vec::from_iter(self.key(categories, call).iter().map(Category::to_string)).join(", ");
                tally.miss(|| format!("it has no histogram for `{}`", key()));
            } else if result.is_nan() {
                let point = || Vec::from_iter(coordinates.iter().map(|values| values[call].to_string())).join(", ");
                tally.miss(|| format!("the bin at ({}) has none", point()));
            }
        }
    }
}
