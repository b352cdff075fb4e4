//! The table of functions. Each has one row, which the parser, the compiler and the evaluator all read.

use cutflow_numeric::{cosines, exp, hyperbolic_cosines, hyperbolic_sines, ln, map_f64, sines, vectorised};

use crate::compile::{Call, Compiled, Compiler, GeneralCall, Term};
use crate::compile::{calls, collections, concat, kinematics, lists, picks, random, vectors, without};
use crate::{Error, Expr};

/// Replaces each value with the function's.
pub type RealKernel = fn(&mut [f64]);

pub type GeneralBuilder = fn(&mut Compiler<'_>, &GeneralCall<'_>) -> Result<Compiled, Error>;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// From one float to another.
    Real(RealKernel),
    /// As `Real`, for a monotonically rising function. It leaves the `max` of no items below everything.
    Rising(RealKernel),
    /// Made of other instructions.
    Built(fn(&mut Compiler<'_>, &Call<'_>) -> Result<Term, Error>),
    /// The same, for one that takes or gives records as it does values.
    General(GeneralBuilder),
}

struct Row {
    /// The names are in lower case, and the first is the canonical one.
    spellings: &'static [&'static str],
    fewest_arguments: usize,
    most_arguments: usize,
    /// If not, a condition among its arguments is a misplaced parenthesis, as in `abs(eta < 2.4)`.
    takes_conditions: bool,
    meaning: Meaning,
    /// Its other meaning, if any argument is a record.
    of_records: Option<GeneralBuilder>,
}

impl Row {
    const fn new(spellings: &'static [&'static str], arguments: usize, meaning: Meaning) -> Self {
        Self {
            spellings,
            fewest_arguments: arguments,
            most_arguments: arguments,
            takes_conditions: false,
            meaning,
            of_records: None,
        }
    }

    const fn or_more(self) -> Self {
        self.up_to(usize::MAX)
    }

    const fn up_to(self, most_arguments: usize) -> Self {
        Self { most_arguments, ..self }
    }

    const fn of_records(self, build: GeneralBuilder) -> Self {
        Self { of_records: Some(build), ..self }
    }

    const fn of_conditions(self) -> Self {
        Self { takes_conditions: true, ..self }
    }
}

/// The kernel that applies a function to each value, in vector instructions where the compiler finds some.
macro_rules! each {
    ($function:expr) => {
        |values| vectorised!(_ => for value in values {
            *value = $function(*value);
        })
    };
}

use Meaning::{Built, General, Real, Rising};

static TABLE: &[Row] = &[
    Row::new(&["abs", "fabs"], 1, Built(calls::abs)),
    Row::new(&["sign"], 1, Real(each!(sign))),
    Row::new(&["sqrt"], 1, Rising(each!(f64::sqrt))),
    Row::new(&["exp"], 1, Rising(exponentials)),
    Row::new(&["log"], 1, Rising(logarithms)),
    Row::new(&["log10"], 1, Rising(each!(libm::log10))),
    Row::new(&["sin"], 1, Real(sines)),
    Row::new(&["cos"], 1, Real(cosines)),
    Row::new(&["tan"], 1, Real(each!(libm::tan))),
    Row::new(&["asin", "arcsin"], 1, Rising(each!(libm::asin))),
    Row::new(&["acos", "arccos"], 1, Real(each!(libm::acos))),
    Row::new(&["atan", "arctan"], 1, Rising(each!(libm::atan))),
    Row::new(&["atan2", "arctan2"], 2, Built(calls::atan2)),
    Row::new(&["sinh"], 1, Rising(hyperbolic_sines)),
    Row::new(&["cosh"], 1, Real(hyperbolic_cosines)),
    Row::new(&["tanh"], 1, Rising(each!(libm::tanh))),
    Row::new(&["asinh", "arcsinh"], 1, Rising(each!(libm::asinh))),
    Row::new(&["atanh", "arctanh"], 1, Rising(each!(libm::atanh))),
    Row::new(&["erf"], 1, Rising(each!(libm::erf))),
    Row::new(&["gamma", "tgamma"], 1, Real(each!(libm::tgamma))),
    Row::new(&["bessel_i0", "besseli0"], 1, Real(each!(cutflow_numeric::bessel::bessel_i0))),
    Row::new(&["bessel_i1", "besseli1"], 1, Real(each!(cutflow_numeric::bessel::bessel_i1))),
    Row::new(&["bessel_k0", "besselk0"], 1, Real(each!(cutflow_numeric::bessel::bessel_k0))),
    Row::new(&["bessel_k1", "besselk1"], 1, Real(each!(cutflow_numeric::bessel::bessel_k1))),
    Row::new(&["hypot"], 2, Built(calls::hypot)).or_more(),
    Row::new(&["floor"], 1, Rising(each!(f64::floor))),
    Row::new(&["ceil"], 1, Rising(each!(f64::ceil))),
    Row::new(&["round", "rint", "nint"], 1, Rising(each!(f64::round_ties_even))),
    Row::new(&["std::round", "root::vecops::round", "vecops::round"], 1, Rising(each!(f64::round))),
    Row::new(&["fmod"], 2, Built(calls::fmod)),
    Row::new(&["mod"], 2, Built(calls::modulo)),
    Row::new(&["int"], 1, Built(calls::int)).of_conditions(),
    Row::new(&["float", "double"], 1, Built(calls::float)).of_conditions(),
    Row::new(&["min", "minimum"], 1, Built(calls::min)).or_more().of_conditions(),
    Row::new(&["max", "maximum"], 1, Built(calls::max)).or_more().of_conditions(),
    Row::new(&["where"], 3, Built(calls::choose)).of_conditions().of_records(collections::choose),
    Row::new(&["isnan"], 1, Built(calls::is_nan)),
    Row::new(&["isfinite"], 1, Built(calls::is_finite)),
    Row::new(&["isnull"], 1, Built(calls::is_null)).of_conditions().of_records(collections::is_null),
    Row::new(&["ifnull"], 2, Built(calls::if_null)).of_conditions().of_records(collections::if_null),
    Row::new(&["len", "size"], 1, General(lists::len)),
    Row::new(&["lengths"], 1, General(lists::lengths)),
    Row::new(&["indices"], 1, General(lists::indices)),
    Row::new(&["sum"], 1, Built(lists::sum)).of_conditions().of_records(collections::sum),
    Row::new(&["prod", "product"], 1, Built(lists::prod)).of_conditions(),
    Row::new(&["mean"], 1, Built(lists::mean)).of_conditions(),
    Row::new(&["any"], 1, Built(lists::any)).of_conditions(),
    Row::new(&["all"], 1, Built(lists::all)).of_conditions(),
    Row::new(&["argmin"], 1, Built(lists::argmin)).of_conditions(),
    Row::new(&["argmax"], 1, Built(lists::argmax)).of_conditions(),
    Row::new(&["take"], 2, General(picks::take)).of_conditions(),
    Row::new(&["argsort"], 1, Built(lists::argsort)).of_conditions(),
    Row::new(&["sort"], 1, Built(lists::sort)),
    Row::new(&["flatten"], 1, Built(lists::flatten)).of_conditions(),
    Row::new(&["concat", "concatenate"], 2, General(concat::concat)).or_more().of_conditions(),
    Row::new(&["p4"], 4, General(vectors::p4)).or_more(),
    Row::new(&["combinations"], 2, General(collections::combinations)).up_to(8),
    Row::new(&["without"], 2, General(without::without)).or_more(),
    Row::new(&["nearest"], 2, General(collections::nearest)),
    Row::new(&["min_delta_r"], 2, General(collections::min_delta_r)),
    Row::new(&["random_uniform"], 1, General(random::uniform)).or_more(),
    Row::new(&["random_normal"], 1, General(random::normal)).or_more(),
    Row::new(&["mass", "invariantmass"], 4, Built(kinematics::mass)).or_more(),
    Row::new(&["delta_phi"], 2, Built(kinematics::delta_phi)).of_records(collections::delta_phi),
    Row::new(&["delta_r"], 2, Built(kinematics::delta_r)).up_to(4).of_records(collections::delta_r),
];

const NAMESPACES: [&str; 7] = ["TMath::", "std::", "ROOT::VecOps::", "VecOps::", "np.", "numpy.", "math."];

/// A row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(usize);

impl Function {
    /// A spelling with a namespace wins over the same without.
    pub fn named(name: &str) -> Option<Self> {
        let find = |spelling: &str| TABLE.iter().position(|row| row.spellings.contains(&spelling));
        find(&name.to_lowercase()).or_else(|| find(&Self::without_namespace(name))).map(Self)
    }

    /// Strips a namespace such as `TMath::`, and gives the rest in lower case.
    pub fn without_namespace(name: &str) -> String {
        NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name).to_lowercase()
    }

    /// Gives a function that the code itself names, and that the table must therefore have.
    pub fn known(name: &str) -> Self {
        Self::named(name).expect("the table has this function")
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|row| row.spellings[0])
    }

    pub fn name(self) -> &'static str {
        TABLE[self.0].spellings[0]
    }

    pub fn meaning(self) -> Meaning {
        TABLE[self.0].meaning
    }

    pub fn of_records(self) -> Option<GeneralBuilder> {
        TABLE[self.0].of_records
    }

    /// Whether a name that is both a collection and the count of its objects means the collection.
    pub fn prefers_collections(self) -> bool {
        matches!(self.meaning(), General(_)) || matches!(self.name(), "sum" | "delta_r" | "delta_phi")
    }

    /// What can be checked without types. `name` is the spelling that was used.
    pub fn check_arguments(self, name: &str, arguments: &[Expr]) -> Result<(), String> {
        let row = &TABLE[self.0];
        if !(row.fewest_arguments..=row.most_arguments).contains(&arguments.len()) {
            let more = match row.most_arguments {
                usize::MAX => " or more".to_owned(),
                most if most > row.fewest_arguments => format!(" to {most}"),
                _ => String::new(),
            };
            return Err(format!("`{name}` takes {}{more} argument(s), not {}", row.fewest_arguments, arguments.len()));
        }
        if row.takes_conditions { Ok(()) } else { Self::refuse_conditions(name, arguments) }
    }

    pub fn refuse_conditions(name: &str, arguments: &[Expr]) -> Result<(), String> {
        match arguments.iter().find(|argument| argument.is_condition()) {
            None => Ok(()),
            Some(condition) => Err(format!(
                "`{name}` is given the condition `{condition}`. Close the parenthesis first, as in `{name}(x) < 2`, \
                 or write `int({condition})` for its 0 or 1"
            )),
        }
    }
}

#[inline(always)]
fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

fn exponentials(values: &mut [f64]) {
    vectorised!(simd => map_f64(simd, values, #[inline(always)] |x| exp(simd, x)));
}

fn logarithms(values: &mut [f64]) {
    vectorised!(simd => map_f64(simd, values, #[inline(always)] |x| ln(simd, x)));
}
