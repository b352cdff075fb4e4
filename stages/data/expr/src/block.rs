//! A block of intermediate values, and the element-wise loops over it.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_numeric::vectorised;

use crate::syntax::Comparison;
use crate::{Error, Input, Truth, Values};

#[derive(Clone)]
pub enum Lanes<'a> {
    Truth(Vec<Truth>),
    Int(Cow<'a, [i64]>),
    /// Whole numbers of which some do not fit `Int`.
    Wide(Vec<i128>),
    Float(Cow<'a, [f64]>),
    Text(Vec<&'a str>),
}

#[derive(Clone)]
pub struct Block<'a> {
    pub lanes: Lanes<'a>,
    /// Always absent for truths, which say `Unknown` instead.
    pub valid: Valid,
}

pub type Valid = Option<Vec<bool>>;

pub fn map<A: Copy, R: Copy>(a: &[A], fill: R, function: impl Fn(A) -> R) -> Vec<R> {
    zip(a, a, fill, |a, _| function(a))
}

/// `fill` only initialises the result: a loop over slices of one length is what compiles to vector instructions.
pub fn zip<A: Copy, B: Copy, R: Copy>(a: &[A], b: &[B], fill: R, function: impl Fn(A, B) -> R) -> Vec<R> {
    #[inline(always)]
    fn apply<A: Copy, B: Copy, R>(out: &mut [R], a: &[A], b: &[B], function: impl Fn(A, B) -> R) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = function(a, b);
        }
    }
    let mut out = vec![fill; a.len()];
    vectorised!(_ => apply(&mut out, a, b, &function));
    out
}

pub fn both_valid(a: &Valid, b: &Valid) -> Valid {
    match (a, b) {
        (Some(a), Some(b)) => Some(zip(a, b, false, |a, b| a & b)),
        _ => a.as_ref().or(b.as_ref()).cloned(),
    }
}

pub fn negate(truths: &[Truth]) -> Vec<Truth> {
    map(truths, Truth::False, |truth| match truth {
        Truth::False => Truth::True,
        Truth::Unknown => Truth::Unknown,
        Truth::True => Truth::False,
    })
}

impl<'a> Block<'a> {
    pub fn new(lanes: Lanes<'a>) -> Self {
        Self { lanes, valid: None }
    }

    pub fn floats(values: Vec<f64>, valid: Valid) -> Self {
        Self { lanes: Lanes::Float(values.into()), valid }
    }

    pub fn truths(truths: Vec<Truth>, valid: &Valid) -> Self {
        Self::new(Lanes::Truth(match valid {
            Some(valid) => zip(&truths, valid, Truth::False, |truth, valid| if valid { truth } else { Truth::Unknown }),
            None => truths,
        }))
    }

    /// Whole numbers in the narrowest form that holds them.
    pub fn wholes(values: Vec<i128>, valid: Valid) -> Self {
        let narrow: Result<Vec<i64>, _> = values.iter().map(|&value| i64::try_from(value)).collect();
        Self { lanes: narrow.map_or(Lanes::Wide(values), |narrow| Lanes::Int(narrow.into())), valid }
    }

    pub fn of(input: &'a Input<'a>, rows: Range<usize>) -> Self {
        let valid = input.valid.as_ref().map(|valid| valid[rows.clone()].to_vec());
        let lanes = match &input.values {
            Values::Bool(values) => return Self::truths(map(&values[rows], Truth::False, Truth::from), &valid),
            Values::Unsigned(values) => return Self::wholes(map(&values[rows], 0, i128::from), valid),
            Values::Int(values) => Lanes::Int(values[rows].into()),
            Values::Float(values) => Lanes::Float(values[rows].into()),
            Values::Text(values) => Lanes::Text(values[rows].iter().map(AsRef::as_ref).collect()),
        };
        Self { lanes, valid }
    }

    /// The values at these positions, with null for `None`.
    pub fn take(&self, positions: &[Option<usize>]) -> Self {
        fn pick<T: Copy>(values: &[T], positions: &[Option<usize>], null: T) -> Vec<T> {
            positions.iter().map(|position| position.map_or(null, |position| values[position])).collect()
        }
        let lanes = match &self.lanes {
            Lanes::Truth(truths) => return Self::new(Lanes::Truth(pick(truths, positions, Truth::Unknown))),
            Lanes::Int(values) => Lanes::Int(pick(values, positions, 0).into()),
            Lanes::Float(values) => Lanes::Float(pick(values, positions, 0.0).into()),
            Lanes::Text(values) => Lanes::Text(pick(values, positions, "")),
            Lanes::Wide(values) => Self::wholes(pick(values, positions, 0), None).lanes,
        };
        let valid = match &self.valid {
            Some(valid) => Some(pick(valid, positions, false)),
            None => positions.contains(&None).then(|| positions.iter().map(Option::is_some).collect()),
        };
        Self { lanes, valid }
    }

    pub fn is_valid(&self, position: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid[position])
    }

    /// Truths become 0 and 1. Anything else stays.
    pub fn numeric(self) -> Self {
        let Lanes::Truth(truths) = &self.lanes else { return self };
        let valid = truths.contains(&Truth::Unknown).then(|| map(truths, false, |truth| truth != Truth::Unknown));
        Self { lanes: Lanes::Int(map(truths, 0, |truth| i64::from(truth == Truth::True)).into()), valid }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.lanes, Lanes::Float(_))
    }

    pub fn as_floats(&self) -> Cow<'_, [f64]> {
        match &self.lanes {
            Lanes::Float(values) => Cow::Borrowed(values),
            Lanes::Int(values) => map(values, 0.0, |value| value as f64).into(),
            Lanes::Wide(values) => values.iter().map(|&value| value as f64).collect(),
            Lanes::Truth(_) | Lanes::Text(_) => unreachable!("sorts are checked before evaluation"),
        }
    }

    pub fn as_wide(&self) -> Cow<'_, [i128]> {
        match &self.lanes {
            Lanes::Wide(values) => Cow::Borrowed(values),
            Lanes::Int(values) => values.iter().map(|&value| i128::from(value)).collect(),
            _ => unreachable!("sorts are checked before evaluation"),
        }
    }

    pub fn into_truths(self) -> Vec<Truth> {
        let truths = match self.lanes {
            Lanes::Truth(truths) => return truths,
            Lanes::Int(values) => map(&values, Truth::False, |value| Truth::from(value != 0)),
            _ => self.as_wide().iter().map(|&value| Truth::from(value != 0)).collect(),
        };
        Self::truths(truths, &self.valid).into_truths()
    }

    /// Exact arithmetic: in 64 bits where that does not overflow, and else in 128.
    pub fn whole_arithmetic(
        &self,
        other: &Self,
        narrow: impl Fn(i64, i64) -> Option<i64>,
        wide: impl Fn(i128, i128) -> Option<i128>,
    ) -> Result<Self, Error> {
        let valid = both_valid(&self.valid, &other.valid);
        if let (Lanes::Int(a), Lanes::Int(b)) = (&self.lanes, &other.lanes) {
            let mut values = vec![0; a.len()];
            let fill = |(value, (&a, &b)): (&mut i64, (&i64, &i64))| narrow(a, b).map(|result| *value = result);
            if values.iter_mut().zip(a.iter().zip(b.iter())).try_for_each(fill).is_some() {
                return Ok(Self { lanes: Lanes::Int(values.into()), valid });
            }
        }
        let (a, b) = (self.as_wide(), other.as_wide());
        let values: Option<Vec<i128>> = a.iter().zip(b.iter()).map(|(&a, &b)| wide(a, b)).collect();
        Ok(Self::wholes(values.ok_or(Error::Overflow)?, valid))
    }

    /// Both must be text, or both numeric.
    pub fn compare(&self, comparison: Comparison, other: &Self) -> Vec<Truth> {
        let truths = match (&self.lanes, &other.lanes) {
            (Lanes::Text(a), Lanes::Text(b)) => compare(a, comparison, b, |_| false),
            (Lanes::Int(a), Lanes::Int(b)) => compare(a, comparison, b, |_| false),
            (Lanes::Float(_), _) | (_, Lanes::Float(_)) => {
                compare(&self.as_floats(), comparison, &other.as_floats(), f64::is_nan)
            }
            _ => compare(&self.as_wide(), comparison, &other.as_wide(), |_| false),
        };
        Self::truths(truths, &both_valid(&self.valid, &other.valid)).into_truths()
    }

    /// `yes` where the condition holds, `no` where it fails, and null where it is unknown.
    pub fn choose(condition: &[Truth], yes: Self, no: Self) -> Self {
        fn pick<T: Copy>(condition: &[Truth], yes: &[T], no: &[T]) -> Vec<T> {
            condition.iter().zip(yes).zip(no).map(|((&c, &yes), &no)| if c == Truth::True { yes } else { no }).collect()
        }
        let known = condition.contains(&Truth::Unknown).then(|| map(condition, false, |truth| truth != Truth::Unknown));
        if let (Lanes::Truth(a), Lanes::Truth(b)) = (&yes.lanes, &no.lanes) {
            return Self::truths(pick(condition, a, b), &known);
        }
        let (yes, no) = (yes.numeric(), no.numeric());
        let filled = |valid: &Valid| valid.clone().unwrap_or_else(|| vec![true; condition.len()]);
        let chosen = (yes.valid.is_some() || no.valid.is_some())
            .then(|| pick(condition, &filled(&yes.valid), &filled(&no.valid)));
        let valid = both_valid(&known, &chosen);
        match (&yes.lanes, &no.lanes) {
            (Lanes::Text(a), Lanes::Text(b)) => Self { lanes: Lanes::Text(pick(condition, a, b)), valid },
            (Lanes::Int(a), Lanes::Int(b)) => Self { lanes: Lanes::Int(pick(condition, a, b).into()), valid },
            (Lanes::Float(_), _) | (_, Lanes::Float(_)) => {
                Self::floats(pick(condition, &yes.as_floats(), &no.as_floats()), valid)
            }
            _ => Self::wholes(pick(condition, &yes.as_wide(), &no.as_wide()), valid),
        }
    }
}

fn compare<T: Copy + PartialOrd>(a: &[T], comparison: Comparison, b: &[T], is_nan: impl Fn(T) -> bool) -> Vec<Truth> {
    let truth = |a, b, holds: bool| if is_nan(a) | is_nan(b) { Truth::Unknown } else { Truth::from(holds) };
    let (a, b) = if matches!(comparison, Comparison::Greater | Comparison::AtLeast) { (b, a) } else { (a, b) };
    match comparison {
        Comparison::Less | Comparison::Greater => zip(a, b, Truth::False, |a, b| truth(a, b, a < b)),
        Comparison::AtMost | Comparison::AtLeast => zip(a, b, Truth::False, |a, b| truth(a, b, a <= b)),
        Comparison::Equal => zip(a, b, Truth::False, |a, b| truth(a, b, a == b)),
        Comparison::Unequal => zip(a, b, Truth::False, |a, b| truth(a, b, a != b)),
    }
}
