//! One statistic of each group's rows, from states that can be made for each part and then combined.

use std::fmt;

use cutflow_expr::Values;

use super::keys::{Groups, present};
use super::wide::Wide;
use crate::prelude::*;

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
    Moments(Vec<Moments>),
    /// A value of the group, or its final result.
    Chosen(#[serde(with = "encoded")] Column),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    count: u64,
    sum: Wide,
    squares: Wide,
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
        let known = present(column)?;
        Ok(match (self.function, column.input().map(|input| input.values)) {
            (Count | Sum, Some(Values::Bool(values))) => totals(groups, values.iter().map(|&value| value.into())),
            (Count, _) => totals(groups, known.iter().map(|&known| known.into())),
            (Sum, Some(Values::Int(values))) => totals(groups, known_terms(&values, &known)),
            (Sum, Some(Values::Unsigned(values))) => totals(groups, known_terms(&values, &known)),
            (Sum | Mean | Std, _) => moments(
                groups,
                column.floats()?.iter().map(|&value| match Wide::from(value) {
                    _ if value.is_nan() => Moments::default(),
                    sum if self.function == Std => Moments { count: 1, sum, squares: sum * sum },
                    sum => Moments { count: 1, sum, ..Moments::default() },
                }),
            ),
            (Min | Max | First | Last, _) => self.choose(column, groups)?,
            (Median | Quantile, _) => State::Chosen(quantiles(&column.floats()?, groups, self.share).into()),
            (CountDistinct, _) => distinct(&arguments, groups)?,
        })
    }

    /// Combines the states of several parts, whose groups, end to end, are the rows of `groups`.
    pub fn combine(&self, states: Vec<State>, groups: &Groups) -> Result<State> {
        let has_moments = matches!(states.first(), Some(State::Moments(_)));
        let (mut all_totals, mut all_moments, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for state in states {
            match state {
                State::Totals(totals) => all_totals.extend(totals),
                State::Moments(moments) => all_moments.extend(moments),
                State::Chosen(column) => columns.push(column),
            }
        }
        match columns.first().map(|column| column.ty().clone()) {
            Some(ty) => self.choose(&Column::concat(&ty, columns)?, groups),
            None if has_moments => Ok(moments(groups, all_moments.into_iter())),
            None => Ok(totals(groups, all_totals.into_iter())),
        }
    }

    pub fn finish(&self, state: State) -> Result<Column> {
        let value = |Moments { count, sum, squares }: Moments| match (self.function, count as f64) {
            (Sum, _) => Some(sum.rounded()),
            (Mean, n) => (count > 0).then(|| sum.divided_by(n)),
            (_, n) => (count > 1).then(|| {
                let variance = (squares * n.into() + -(sum * sum)).rounded() / (n * (n - 1.0));
                if variance < 0.0 { 0.0 } else { variance.sqrt() }
            }),
        };
        Ok(match state {
            State::Totals(totals) => {
                let totals = totals.into_iter().map(i64::try_from).collect::<Result<Vec<_>, _>>().ok();
                totals.with_context(|| format!("`{self}` does not fit 64 bits. Sum `float(…)` instead"))?.into()
            }
            State::Moments(moments) => moments.into_iter().map(value).collect::<Vec<_>>().into(),
            State::Chosen(column) => column,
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
        let mut chosen: Vec<Option<u32>> = vec![None; groups.count];
        for (row, &group) in groups.of_row.iter().enumerate().filter(|&(row, _)| known[row]) {
            let beats = |held: u32| match self.function {
                Min => values[row] < values[held as usize],
                Max => values[row] > values[held as usize],
                function => function == Last,
            };
            if chosen[group as usize].is_none_or(beats) {
                chosen[group as usize] = Some(row as u32);
            }
        }
        chosen
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = (self.function == Quantile).then(|| self.share.to_string());
        let arguments: Vec<String> = self.arguments.iter().map(Expr::to_string).chain(share).collect();
        write!(f, "{}({})", self.function.name(), arguments.join(", "))
    }
}

fn known_terms<T: Copy + Into<i128>>(values: &[T], known: &[bool]) -> impl Iterator<Item = i128> {
    values.iter().zip(known).map(|(&value, &known)| if known { value.into() } else { 0 })
}

fn totals(groups: &Groups, terms: impl Iterator<Item = i128>) -> State {
    let mut totals = vec![0; groups.count];
    groups.of_row.iter().zip(terms).for_each(|(&group, term)| totals[group as usize] += term);
    State::Totals(totals)
}

fn moments(groups: &Groups, terms: impl Iterator<Item = Moments>) -> State {
    let mut moments = vec![Moments::default(); groups.count];
    for (&group, term) in groups.of_row.iter().zip(terms) {
        let Moments { count, sum, squares } = &mut moments[group as usize];
        (*count, *sum, *squares) = (*count + term.count, *sum + term.sum, *squares + term.squares);
    }
    State::Moments(moments)
}

/// Linear between the two nearest values, as NumPy's default is.
fn quantiles(values: &[f64], groups: &Groups, share: f64) -> Vec<Option<f64>> {
    let members = groups.members((0..values.len()).filter(|&row| !values[row].is_nan()));
    let quantile = |group| {
        let mut values: Vec<f64> = members.of(group).iter().map(|&row| values[row as usize]).collect();
        let rank = share * values.len().checked_sub(1)? as f64;
        let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let high = above.iter().copied().min_by(f64::total_cmp).filter(|&high| rank.fract() > 0.0 && high != low);
        Some(high.map_or(low, |high| low * (1.0 - rank.fract()) + high * rank.fract()))
    };
    (0..groups.count).map(quantile).collect()
}

fn distinct(arguments: &[Column], groups: &Groups) -> Result<State> {
    let group = Column::from(groups.of_row.clone());
    let keys: Vec<Vec<&Column>> = [&group].into_iter().chain(arguments).map(|column| vec![column]).collect();
    let known = arguments.iter().map(present).collect::<Result<Vec<_>>>()?;
    let mut counts = vec![0; groups.count];
    for row in Groups::new(group.len(), &keys)?.first_rows().into_iter().map(|row| row as usize) {
        counts[groups.of_row[row] as usize] += i128::from(known.iter().all(|known| known[row]));
    }
    Ok(State::Totals(counts))
}

/// A column inside a partial result.
pub mod encoded {
    use serde::de::Error;

    use crate::prelude::*;

    pub fn serialize<S: serde::Serializer>(column: &Column, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&column.encode().concat())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Column, D::Error> {
        Column::decode(<&[u8]>::deserialize(deserializer)?.to_vec()).map_err(D::Error::custom)
    }
}
