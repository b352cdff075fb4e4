//! One statistic of each group's rows, from states that can be made for each part and then combined.

use std::fmt;

use cutflow_table::Number;
use rayon::prelude::*;

use super::moments::{Moments, counts};
use crate::shared::groups::{Groups, key_name};
use crate::shared::numbers::{Native, known_rows, with_values};
use crate::shared::stored;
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
    /// The probability of a quantile, which is 0.5 for the median.
    share: f64,
}

/// A statistic so far, for each group.
#[derive(Serialize, Deserialize)]
pub enum State {
    Counts(Vec<u64>),
    /// Sums of integers.
    Totals(Vec<i128>),
    Moments(Moments),
    /// A value of the group, or its final result.
    Chosen(#[serde(with = "stored::column")] Column),
}

impl Statistic {
    pub fn new(function: Function, mut arguments: Vec<Expr>) -> Result<Self> {
        let (counts, usage) = match function {
            Count => (0..=1, "()` or `count(x)"),
            CountDistinct => (1..=usize::MAX, "(x)` or `count_distinct(x, y)"),
            Quantile => (2..=2, "(x, 0.9)"),
            _ => (1..=1, "(x)"),
        };
        ensure!(counts.contains(&arguments.len()), "write it as `{}{usage}`", function.name());
        let mut share = 0.5;
        if function == Quantile {
            let given = arguments.remove(1);
            share = given.constant().and_then(|value| value.as_float()).unwrap_or(f64::NAN);
        }
        ensure!((0.0..=1.0).contains(&share), "the second argument of `quantile` is a number between 0 and 1");
        Ok(Self { function, arguments, share })
    }

    /// Whether it must see all of a group's rows at once.
    pub fn needs_all_rows(&self) -> bool {
        matches!(self.function, CountDistinct | Median | Quantile)
    }

    pub fn counts_distinct(&self) -> bool {
        self.function == CountDistinct
    }

    /// The result's field, given the arguments'.
    pub fn field(&self, arguments: &[Field]) -> Result<Field> {
        for Field { name, ty, .. } in arguments {
            let needs_number = matches!(self.function, Sum | Mean | Std | Median | Quantile);
            let usable = ty.value_type().is_some_and(|value_type| value_type != ValueType::Text || !needs_number);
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

    /// The state of each group. `arguments` has a column for each of the statistic's arguments.
    pub fn start(&self, arguments: &Frame, groups: &Groups) -> Result<State> {
        let columns = self.arguments.iter().map(|argument| arguments.column(&key_name(argument)).cloned());
        self.of_columns(&columns.collect::<Result<Vec<_>>>()?, groups)
    }

    fn of_columns(&self, columns: &[Column], groups: &Groups) -> Result<State> {
        if let Some(known) = known_rows(columns) {
            let columns = Vec::from_iter(columns.iter().map(|column| column.filter(&known)));
            return self.of_columns(&columns, &groups.take(&known.passing_rows()));
        }
        let Some(column) = columns.first() else { return Ok(State::Counts(counts(groups))) };
        Ok(match self.function {
            Count | Sum if let Some(truths) = column.bools() => {
                State::Counts(groups.fold(0, truths.into_iter(), |count, truth| *count += u64::from(truth)))
            }
            Count => State::Counts(counts(groups)),
            Sum if let Some(totals) = with_values!(integers in column, values => totals(values, groups)) => totals,
            Sum => State::Moments(Moments::for_sums(column, groups)?),
            Mean => State::Moments(Moments::for_means(column, groups)?),
            Std => State::Moments(Moments::for_deviations(column, groups)?),
            Min | Max | First | Last => State::Chosen(self.choose(column, groups)?),
            Median | Quantile => State::Chosen(quantiles(&column.floats()?, groups, self.share).into()),
            CountDistinct => State::Counts(distinct(columns, groups)?),
        })
    }

    /// Combines the states of several parts, whose groups, end to end, are the rows of `groups`.
    pub fn combine(&self, states: &[&State], groups: &Groups) -> Result<State> {
        let mut counts = Vec::new();
        let mut all_totals = Vec::new();
        let mut moments = Vec::new();
        let mut chosen = Vec::new();
        for state in states {
            match state {
                State::Counts(own) => counts.extend_from_slice(own),
                State::Totals(own) => all_totals.extend_from_slice(own),
                State::Moments(own) => moments.push(own),
                State::Chosen(own) => chosen.push(own.clone()),
            }
        }
        match states.first().context("there is nothing to combine")? {
            State::Counts(_) => Ok(State::Counts(groups.fold(0, counts.iter(), |total, count| *total += count))),
            State::Totals(_) => Ok(totals(&all_totals, groups)),
            State::Moments(_) => Ok(State::Moments(Moments::combined(&moments, groups))),
            State::Chosen(first) => self.of_columns(&[Column::concat(first.ty(), chosen)?], groups),
        }
    }

    pub fn finish(&self, state: State) -> Result<Column> {
        Ok(match (state, self.function) {
            (State::Counts(counts), _) => Vec::from_iter(counts.into_iter().map(|count| count as i64)).into(),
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

    /// One of each group's values, or null if it has none.
    fn choose(&self, column: &Column, groups: &Groups) -> Result<Column> {
        let rows = match self.function {
            First | Last => best_rows(groups, |_, _| self.function == Last),
            _ if let Some(extremes) = with_values!(numbers in column, values => self.extremes(values, groups)) => {
                return Ok(extremes);
            }
            _ if let Some(truths) = column.bools() => self.extreme_rows(&truths, groups),
            _ => self.extreme_rows(&column.texts().context("it is a list")?, groups),
        };
        Ok(column.take_or_null(&rows))
    }

    fn extremes<T: Native + Number>(&self, values: &[T], groups: &Groups) -> Column {
        let [least, most] = T::EXTREMES;
        let values = values.iter().copied();
        let (start, extremes) = match self.function {
            Min => (most, groups.fold(most, values, |held, new| *held = if new < *held { new } else { *held })),
            _ => (least, groups.fold(least, values, |held, new| *held = if new > *held { new } else { *held })),
        };
        // Only a group that still has the starting value can be one with no rows.
        let sizes = if extremes.contains(&start) { groups.sizes() } else { Vec::new() };
        Column::from(extremes).with_valid(&Vec::from_iter(sizes.iter().map(|&size| size > 0)))
    }

    fn extreme_rows<T: Ord>(&self, values: &[T], groups: &Groups) -> Vec<Option<u32>> {
        match self.function {
            Min => best_rows(groups, |new, held| values[new] < values[held]),
            _ => best_rows(groups, |new, held| values[new] > values[held]),
        }
    }
}

impl State {
    /// The state of just these groups.
    pub fn take(&self, groups: &[u32]) -> Self {
        match self {
            Self::Counts(counts) => Self::Counts(groups.iter().map(|&group| counts[group as usize]).collect()),
            Self::Totals(totals) => Self::Totals(groups.iter().map(|&group| totals[group as usize]).collect()),
            Self::Moments(moments) => Self::Moments(moments.take(groups)),
            Self::Chosen(column) => Self::Chosen(column.take(groups)),
        }
    }
}

/// The row of each group that no later row beats.
fn best_rows(groups: &Groups, beats: impl Fn(usize, usize) -> bool) -> Vec<Option<u32>> {
    groups.fold(None, 0..groups.rows(), |best, row| {
        if best.is_none_or(|held| beats(row, held as usize)) {
            *best = Some(row as u32);
        }
    })
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = (self.function == Quantile).then(|| self.share.to_string());
        let arguments: Vec<String> = self.arguments.iter().map(Expr::to_string).chain(share).collect();
        write!(f, "{}({})", self.function.name(), arguments.join(", "))
    }
}

fn totals<T: Copy + Into<i128>>(terms: &[T], groups: &Groups) -> State {
    State::Totals(groups.fold(0, terms.iter(), |total, &term| *total += term.into()))
}

/// Linear between the two nearest values, as NumPy's default is.
fn quantiles(values: &[f64], groups: &Groups, share: f64) -> Vec<Option<f64>> {
    let members = groups.gather(values.iter().copied());
    let quantile = |group| {
        let mut values = members.of(group).to_vec();
        let rank = share * values.len().checked_sub(1)? as f64;
        let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let high = above.iter().copied().min_by(f64::total_cmp).filter(|&high| rank.fract() > 0.0 && high != low);
        Some(high.map_or(low, |high| low * (1.0 - rank.fract()) + high * rank.fract()))
    };
    (0..groups.count() as u32).into_par_iter().map(quantile).collect()
}

/// How many different rows of `columns` each group has.
fn distinct(columns: &[Column], groups: &Groups) -> Result<Vec<u64>> {
    let group = groups.of_row().map(|of_row| Column::from(of_row.to_vec()));
    let combinations = Groups::new(groups.rows(), group.iter().chain(columns))?;
    Ok(counts(&groups.take(&combinations.first_rows())))
}
