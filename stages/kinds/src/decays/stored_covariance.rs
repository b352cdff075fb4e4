//! The ways in which the covariance of five track parameters is stored: as elements, as errors and correlations, or in lists.

use cutflow_api::prelude::*;

use super::forms::{CORRELATIONS, COVARIANCE, Members, Names, VARIANCES};

/// ALICE stores a correlation in one byte.
const STEPS_OF_CORRELATION: f64 = 128.0;
/// The correlations that ATLAS keeps when it leaves out the small ones, by row and column.
const LARGE_CORRELATIONS: [[usize; 2]; 6] = [[2, 0], [3, 1], [4, 0], [4, 1], [4, 2], [4, 3]];

pub type Matrix = [[f64; 5]; 5];

/// `One` has a number for each track and `Many` a list: expressions in the plan, and their values in the run.
pub enum Covariance<One, Many> {
    /// Those on the diagonal come first.
    Elements(Vec<Element<One>>),
    Triangle(Many),
    Split {
        variances: Many,
        correlations: Option<Many>,
    },
}

pub struct Element<One> {
    row: usize,
    column: usize,
    values: One,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Covariance,
    Error,
    /// With the value that stands for 1.
    Correlation(f64),
}

/// A list of numbers for each track.
pub struct NumberLists {
    pub offsets: Vec<usize>,
    pub values: Vec<f64>,
}

impl NumberLists {
    fn of(&self, track: usize) -> &[f64] {
        &self.values[self.offsets[track]..self.offsets[track + 1]]
    }
}

fn below_diagonal() -> impl Iterator<Item = [usize; 2]> {
    (1..5).flat_map(|row| (0..row).map(move |column| [row, column]))
}

/// All that `columns` may name for the covariance.
pub fn names(parameters: [Names; 5]) -> Vec<String> {
    let mut names = Vec::from_iter([COVARIANCE, VARIANCES, CORRELATIONS].map(|names| names[0].to_owned()));
    for a in parameters.map(|names| names[0]) {
        names.push(format!("sigma_{a}"));
        for b in parameters.map(|names| names[0]) {
            names.push(format!("cov_{a}_{b}"));
            if a != b {
                names.push(format!("rho_{a}_{b}"));
            }
        }
    }
    names
}

impl Covariance<Expr, Expr> {
    /// `None` if the tracks have none.
    pub fn find(members: &Members, parameters: [Names; 5], table: &Schema) -> Result<Option<Self>, Mistake> {
        let mut elements = Vec::new();
        let mut lacking = None;
        for (row, names) in parameters.into_iter().enumerate() {
            let variance = members.of_pair("cov", names, names).map(|expr| (expr, Meaning::Covariance));
            match variance.or_else(|| members.with_prefix("sigma", names).map(|expr| (expr, Meaning::Error))) {
                Some((expr, meaning)) => elements.push(Element { row, column: row, values: expr.clone(), meaning }),
                None => lacking = lacking.or(Some(names[0])),
            }
        }
        if let Some(name) = lacking {
            if let Some(triangle) = members.find(COVARIANCE) {
                return Ok(Some(Self::Triangle(triangle.clone())));
            }
            if let Some(variances) = members.find(VARIANCES).cloned() {
                return Ok(Some(Self::Split { variances, correlations: members.find(CORRELATIONS).cloned() }));
            }
            let Some(Element { values, .. }) = elements.first() else { return Ok(None) };
            let message = format!("the covariance has `{values}`, but neither `cov_{name}_{name}` nor `sigma_{name}`");
            return Err(Mistake::new("columns", message));
        }
        for [row, column] in below_diagonal() {
            let of_pair = |prefix| members.of_pair(prefix, parameters[row], parameters[column]).cloned();
            if let Some(values) = of_pair("cov") {
                elements.push(Element { row, column, values, meaning: Meaning::Covariance });
            } else if let Some(values) = of_pair("rho") {
                let ty = values.as_column().and_then(|name| table.get(name)).map(|field| &field.ty);
                let is_integer = ty.is_some_and(|ty| ty.item_type() == Some(ValueType::Int));
                let meaning = Meaning::Correlation(if is_integer { STEPS_OF_CORRELATION } else { 1.0 });
                elements.push(Element { row, column, values, meaning });
            }
        }
        Ok(Some(Self::Elements(elements)))
    }

    pub fn has_correlations(&self) -> bool {
        match self {
            Self::Elements(elements) => elements.iter().any(|element| element.row != element.column),
            Self::Triangle(_) => true,
            Self::Split { correlations, .. } => correlations.is_some(),
        }
    }

    pub fn numbers(&self) -> Vec<&Expr> {
        let Self::Elements(elements) = self else { return Vec::new() };
        elements.iter().map(|element| &element.values).collect()
    }

    pub fn lists(&self) -> Vec<&Expr> {
        match self {
            Self::Elements(_) => Vec::new(),
            Self::Triangle(triangle) => vec![triangle],
            Self::Split { variances, correlations } => std::iter::once(variances).chain(correlations).collect(),
        }
    }

    pub fn read(
        &self,
        numbers: impl Fn(&Expr) -> Result<Vec<f64>>,
        lists: impl Fn(&Expr) -> Result<NumberLists>,
    ) -> Result<Covariance<Vec<f64>, NumberLists>> {
        Ok(match self {
            Self::Elements(elements) => {
                let read = |&Element { row, column, ref values, meaning }: &Element<Expr>| {
                    Ok(Element { row, column, values: numbers(values)?, meaning })
                };
                Covariance::Elements(elements.iter().map(read).collect::<Result<_>>()?)
            }
            Self::Triangle(triangle) => Covariance::Triangle(lists(triangle)?),
            Self::Split { variances, correlations } => Covariance::Split {
                variances: lists(variances)?,
                correlations: correlations.as_ref().map(lists).transpose()?,
            },
        })
    }
}

fn set(matrix: &mut Matrix, [row, column]: [usize; 2], value: f64) {
    matrix[row][column] = value;
    matrix[column][row] = value;
}

fn set_correlation(matrix: &mut Matrix, [row, column]: [usize; 2], correlation: f64) {
    let value = correlation * (matrix[row][row] * matrix[column][column]).sqrt();
    set(matrix, [row, column], value);
}

impl Covariance<Vec<f64>, NumberLists> {
    /// It is NaN for a track whose list is empty.
    pub fn of(&self, track: usize) -> Result<Matrix> {
        const UNKNOWN: Matrix = [[f64::NAN; 5]; 5];
        let mut matrix = [[0.0; 5]; 5];
        match self {
            Self::Elements(elements) => {
                for element in elements {
                    let place = [element.row, element.column];
                    let value = element.values[track];
                    match element.meaning {
                        Meaning::Covariance => set(&mut matrix, place, value),
                        Meaning::Error => set(&mut matrix, place, value * value),
                        Meaning::Correlation(one) => set_correlation(&mut matrix, place, value / one),
                    }
                }
            }
            Self::Triangle(lists) => {
                let values = lists.of(track);
                let start_of_row = match values.len() {
                    0 => return Ok(UNKNOWN),
                    // EDM4hep has a sixth row, for the time.
                    15 | 21 => [0, 1, 3, 6, 10],
                    25 => [0, 5, 10, 15, 20],
                    other => bail!("a track's covariance has {other} elements, where 15, 21 or 25 are wanted"),
                };
                for (row, start) in start_of_row.into_iter().enumerate() {
                    for column in 0..=row {
                        set(&mut matrix, [row, column], values[start + column]);
                    }
                }
            }
            Self::Split { variances, correlations } => {
                let variances = variances.of(track);
                if variances.is_empty() {
                    return Ok(UNKNOWN);
                }
                ensure!(variances.len() == 5, "a track has {} variances, where 5 are wanted", variances.len());
                for (row, &variance) in variances.iter().enumerate() {
                    matrix[row][row] = variance;
                }
                let correlations = correlations.as_ref().map_or(&[][..], |lists| lists.of(track));
                let count = correlations.len();
                ensure!([0, 6, 10].contains(&count), "a track has {count} correlations, where 6 or 10 are wanted");
                for (index, (place, &correlation)) in below_diagonal().zip(correlations).enumerate() {
                    set_correlation(
                        &mut matrix,
                        if count == 6 { LARGE_CORRELATIONS[index] } else { place },
                        correlation,
                    );
                }
            }
        }
        Ok(matrix)
    }
}
