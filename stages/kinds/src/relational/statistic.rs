//! One statistic of each group's rows, from states that can be made for each part and then combined.

use std::fmt;

use cutflow_expr::{Input, Values};
use rayon::prelude::*;

use super::keys::{Groups, present};
use super::moments::Moments;
use cutflow_api::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Mean,
    Std,
    Min,
    Max,
    Median,
    Quantile,
    First,
    Last,
}

use Function::*;

impl Function {
    const ALL: [Self; 11] = [Count, CountDistinct, Sum, Mean, Std, Min, Max, Median, Quantile, First, Last];

    pub fn names() -> [&'static str; 11] {
        ["count", "count_distinct", "sum", "mean", "std", "min", "max", "median", "quantile", "first", "last"]
    }

    pub fn name(self) -> &'static str {
        Self::names()[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name().eq_ignore_ascii_case(name))
    }
}

pub struct Statistic {
    function: Function,
    pub arguments: Vec<Expr>,
    /// Of a median or a quantile.
    share: f64,
}

/// A statistic so far, for each group.
#[derive(Serialize, Deserialize)]
pub enum State {
    /// Exact, where the terms are whole.
    Totals(Vec<i128>),
    Moments(Moments),
    /// A value of the group, or its final result.
    Chosen(#[serde(with = "encoded")] Column),
}

impl Statistic {
    pub fn new(function: Function, arguments: &[&str]) -> Result<Self> {
        let mut arguments = arguments.iter().map(|source| Expr::parse(source)).collect::<Result<Vec<_>, _>>()?;
        let (counts, usage) = match function {
            Count => (0..=1, "()` or `count(x)"),
            CountDistinct => (1..=usize::MAX, "(x)` or `count_distinct(x, y)"),
            Quantile => (2..=2, "(x, 0.9)"),
            _ => (1..=1, "(x)"),
        };
        ensure!(counts.contains(&arguments.len()), "write it as `{}{usage}`", function.name());
        let share = match arguments.pop_if(|_| function == Quantile) {
            Some(share) => share.evaluate(1, &|_| None).map_or(f64::NAN, |value| value.into_floats()[0]),
            None => 0.5,
        };
        ensure!((0.0..=1.0).contains(&share), "the second argument of `quantile` is a number between 0 and 1");
        Ok(Self { function, arguments, share })
    }

    /// Whether it must see all of a group's rows at once.
    pub fn needs_all_rows(&self) -> bool {
        matches!(self.function, CountDistinct | Median | Quantile)
    }

    /// The result's field, given the arguments'.
    pub fn field(&self, arguments: &[Field]) -> Result<Field> {
        for Field { name, ty, .. } in arguments {
            let needs_number = matches!(self.function, Sum | Mean | Std | Median | Quantile);
            let usable = ty.sort().is_some_and(|sort| sort != Sort::Text || !needs_number);
            ensure!(usable, "`{}` cannot take `{name}`, which is {ty}", self.function.name());
        }
        let typed = |ty| Field { ty, ..arguments[0].renamed(self.to_string()) };
        Ok(match self.function {
            Count | CountDistinct => Field::new(self.to_string(), Type::I64),
            Sum if !arguments[0].ty.is_float() => typed(Type::I64),
            Sum | Mean | Std | Median | Quantile => typed(Type::F64),
            Min | Max | First | Last => arguments[0].renamed(self.to_string()),
        })
    }

    pub fn start(&self, frame: &Frame, groups: &Groups) -> Result<State> {
        let arguments = self.arguments.iter().map(|argument| frame.evaluate(argument)).collect::<Result<Vec<_>>>()?;
        let Some(column) = arguments.first() else { return Ok(totals(groups, std::iter::repeat(1))) };
        let wholes = || (!column.ty().is_float()).then(|| column.input()).flatten();
        Ok(match self.function {
            Count | Sum if let Some(truths) = column.bools() => totals(groups, truths.into_iter().map(i128::from)),
            Count => totals(groups, present(column)?.into_iter().map(i128::from)),
            Sum if let Some(Input { values, valid }) = wholes() => match values {
                Values::Int(values) => totals(groups, known_terms(&values, valid.as_deref())),
                Values::Unsigned(values) => totals(groups, known_terms(&values, valid.as_deref())),
                _ => bail!("it is {}, not a number", column.ty()),
            },
            Sum | Mean | Std => State::Moments(Moments::of(&column.floats()?, groups, self.function == Std)),
            Min | Max | First | Last => self.choose(column, groups)?,
            Median | Quantile => State::Chosen(quantiles(&column.floats()?, groups, self.share).into()),
            CountDistinct => distinct(&arguments, groups)?,
        })
    }

    /// Combines the states of several parts, whose groups, end to end, are the rows of `groups`.
    pub fn combine(&self, states: &[&State], groups: &Groups) -> Result<State> {
        let (mut all_totals, mut moments, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for state in states {
            match state {
                State::Totals(totals) => all_totals.push(totals),
                State::Moments(own) => moments.push(own),
                State::Chosen(column) => columns.push(column.clone()),
            }
        }
        match columns.first().map(|column| column.ty().clone()) {
            Some(ty) => self.choose(&Column::concat(&ty, columns)?, groups),
            None if moments.is_empty() => Ok(totals(groups, all_totals.into_iter().flatten().copied())),
            None => Ok(State::Moments(Moments::combined(&moments, groups))),
        }
    }

    pub fn finish(&self, state: State) -> Result<Column> {
        Ok(match (state, self.function) {
            (State::Totals(totals), _) => {
                let totals = totals.into_iter().map(i64::try_from).collect::<Result<Vec<_>, _>>().ok();
                totals.with_context(|| format!("`{self}` does not fit 64 bits. Sum `float(…)` instead"))?.into()
            }
            (State::Moments(moments), Sum) => moments.sums().into(),
            (State::Moments(moments), Mean) => moments.means().into(),
            (State::Moments(moments), _) => moments.deviations().into(),
            (State::Chosen(column), _) => column,
        })
    }

    /// One of each group's known values.
    fn choose(&self, column: &Column, groups: &Groups) -> Result<State> {
        let known = present(column)?;
        let rows = match column.input().context("it is a list")?.values {
            Values::Bool(values) => self.chosen_rows(&values, &known, groups),
            Values::Int(values) => self.chosen_rows(&values, &known, groups),
            Values::Unsigned(values) => self.chosen_rows(&values, &known, groups),
            Values::Float(values) => self.chosen_rows(&values, &known, groups),
            Values::Text(values) => self.chosen_rows(&values, &known, groups),
        };
        Ok(State::Chosen(column.take_or_null(&rows)))
    }

    fn chosen_rows<T: PartialOrd>(&self, values: &[T], known: &[bool], groups: &Groups) -> Vec<Option<u32>> {
        match self.function {
            Min => best_rows(values, known, groups, |new, held| new < held),
            Max => best_rows(values, known, groups, |new, held| new > held),
            function => best_rows(values, known, groups, |_, _| function == Last),
        }
    }
}

fn best_rows<T>(values: &[T], known: &[bool], groups: &Groups, beats: impl Fn(&T, &T) -> bool) -> Vec<Option<u32>> {
    let mut best: Vec<Option<(u32, &T)>> = vec![None; groups.count];
    for (((row, value), &group), &known) in (0..).zip(values).zip(&groups.of_row).zip(known) {
        if known && best[group as usize].is_none_or(|(_, held)| beats(value, held)) {
            best[group as usize] = Some((row, value));
        }
    }
    best.into_iter().map(|best| Some(best?.0)).collect()
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = (self.function == Quantile).then(|| self.share.to_string());
        let arguments: Vec<String> = self.arguments.iter().map(Expr::to_string).chain(share).collect();
        write!(f, "{}({})", self.function.name(), arguments.join(", "))
    }
}

fn known_terms<T: Copy + Into<i128>>(values: &[T], valid: Option<&[bool]>) -> impl Iterator<Item = i128> {
    values
        .iter()
        .enumerate()
        .map(move |(row, &value)| if valid.is_none_or(|valid| valid[row]) { value.into() } else { 0 })
}

fn totals(groups: &Groups, terms: impl Iterator<Item = i128>) -> State {
    if groups.count == 1 {
        return State::Totals(vec![terms.take(groups.of_row.len()).sum()]);
    }
    let mut totals = vec![0; groups.count];
    groups.of_row.iter().zip(terms).for_each(|(&group, term)| totals[group as usize] += term);
    State::Totals(totals)
}

/// Linear between the two nearest values, as NumPy's default is.
fn quantiles(values: &[f64], groups: &Groups, share: f64) -> Vec<Option<f64>> {
    let members = groups.members(|row| Some(values[row]).filter(|value| !value.is_nan()));
    let quantile = |group| {
        let mut values = members.of(group).to_vec();
        let rank = share * values.len().checked_sub(1)? as f64;
        let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let high = above.iter().copied().min_by(f64::total_cmp).filter(|&high| rank.fract() > 0.0 && high != low);
        Some(high.map_or(low, |high| low * (1.0 - rank.fract()) + high * rank.fract()))
    };
    (0..groups.count as u32).into_par_iter().map(quantile).collect()
}

fn distinct(arguments: &[Column], groups: &Groups) -> Result<State> {
    let group = Column::from(groups.of_row.clone());
    let combinations = Groups::new(group.len(), [&group].into_iter().chain(arguments))?;
    let known = arguments.iter().map(present).collect::<Result<Vec<_>>>()?;
    let mut counts = vec![0; groups.count];
    for row in combinations.first_rows().into_iter().map(|row| row as usize) {
        counts[groups.of_row[row] as usize] += i128::from(known.iter().all(|known| known[row]));
    }
    Ok(State::Totals(counts))
}

/// A column inside a partial result.
pub mod encoded {
    use serde::de::Error;

    use cutflow_api::prelude::*;

    pub fn serialize<S: serde::Serializer>(column: &Column, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&column.encode().concat())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Column, D::Error> {
        Column::decode(<&[u8]>::deserialize(deserializer)?.to_vec()).map_err(D::Error::custom)
    }
}
