//! A component of `fit`, as the pipeline spells it.

use std::collections::BTreeMap;

use cutflow_api::prelude::*;
use cutflow_stats::fit::{MAX_DEGREE, Shape};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

pub const YIELD: &str = "yield";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShapeName {
    /// `mean`, `sigma`.
    Gaussian,
    /// `mean`, the narrower one's `sigma` and `fraction`, and `sigma_wide`.
    DoubleGaussian,
    /// `mean`, `sigma`, and a power law of exponent `n` from `alpha` sigmas below the mean.
    CrystalBall,
    /// Also `alpha_high` and `n_high`, above the mean.
    DoubleCrystalBall,
    /// A Breit-Wigner of `mean` and full `width`, smeared by a Gaussian of `sigma`.
    Voigtian,
    /// `mean`, `width`.
    BreitWigner,
    /// `mean`, `width`.
    RelativisticBreitWigner,
    /// Johnson's SU: `mu`, `lambda`, `gamma`, `delta`.
    Johnson,
    /// `end`, `c`, and `power`, which is 0.5 unless given.
    Argus,
    /// The background of a D* mass difference: `threshold`, `c`, `a`, `b`.
    Dstar,
    #[serde(alias = "constant")]
    Flat,
    /// `c1`, as in `fit_mass`.
    Linear,
    Quadratic,
    Cubic,
    Quartic,
    /// With a `degree`: `c1`, `c2`, …
    Chebyshev,
    /// With a `degree`: `c1`, `c2`, …, none of them negative.
    Bernstein,
    /// `slope`.
    Exponential,
    /// `lifetime`, with a Gaussian `resolution` and a `bias`, which are 0 unless given.
    Decay,
}

impl ShapeName {
    pub fn takes_degree(self) -> bool {
        matches!(self, Self::Chebyshev | Self::Bernstein)
    }

    pub fn shape(self, degree: usize) -> Shape {
        match self {
            Self::Gaussian => Shape::Gaussian,
            Self::DoubleGaussian => Shape::DoubleGaussian,
            Self::CrystalBall => Shape::CrystalBall,
            Self::DoubleCrystalBall => Shape::DoubleCrystalBall,
            Self::Voigtian => Shape::Voigtian,
            Self::BreitWigner => Shape::BreitWigner,
            Self::RelativisticBreitWigner => Shape::RelativisticBreitWigner,
            Self::Johnson => Shape::Johnson,
            Self::Argus => Shape::Argus,
            Self::Dstar => Shape::Dstar,
            Self::Flat => Shape::FLAT,
            Self::Linear => Shape::Legendre(1),
            Self::Quadratic => Shape::Legendre(2),
            Self::Cubic => Shape::Legendre(3),
            Self::Quartic => Shape::Legendre(4),
            Self::Chebyshev => Shape::Chebyshev(degree),
            Self::Bernstein => Shape::Bernstein(degree),
            Self::Exponential => Shape::Exponential,
            Self::Decay => Shape::Decay,
        }
    }
}

/// One of `shape`, `formula` and `template`. Any other key is `yield` or a parameter, with a number or an expression of
/// other parameters, or else an observable, with all this for that one.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Component {
    /// A shape by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<ShapeName>,
    /// That of a `chebyshev` or a `bernstein`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degree: Option<usize>,
    /// Any expression of the observable, which need not be normalised. Its other names are its parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<Expr>,
    /// The input whose rows, or whose histogram, give the shape.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The number of bins in which a template's rows are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bins: Option<usize>,
    /// The weight of each of a template's rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<Expr>,
    /// A formula that multiplies the shape or the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Expr>,
    #[serde(flatten)]
    pub entries: BTreeMap<String, Entry>,
}

pub const SETTINGS: [&str; 7] = ["shape", "degree", "formula", "template", "bins", "weight", "acceptance"];

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Entry {
    Parameter(Expr),
    Observable(Component),
}

impl Component {
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Parameter(expr) => Some((name.as_str(), expr)),
            Entry::Observable(_) => None,
        })
    }

    pub fn observables(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Parameter(_) => None,
            Entry::Observable(factor) => Some((name.as_str(), factor)),
        })
    }

    /// What it says of one observable, with the path from `at` to there.
    pub fn factor(&self, observable: &str, at: &str) -> (&Self, String) {
        match self.entries.get(observable) {
            Some(Entry::Observable(factor)) => (factor, format!("{at}.{observable}")),
            _ => (self, at.to_owned()),
        }
    }

    /// How many of `shape`, `formula` and `template` it has.
    pub fn forms(&self) -> usize {
        [self.shape.is_some(), self.formula.is_some(), self.template.is_some()].into_iter().filter(|&has| has).count()
    }
}

/// Whether a key is known to hold an expression, so that `$in` and `$params` can be put in as numbers.
fn is_parameter(key: &str) -> bool {
    use Shape::*;
    let shapes =
        [DoubleGaussian, DoubleCrystalBall, Voigtian, Johnson, Argus, Dstar, Bernstein(MAX_DEGREE), Exponential, Decay];
    key == YIELD || shapes.iter().flat_map(Shape::slots).any(|slot| slot.name == key)
}

impl<'de> Deserialize<'de> for Component {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Keys;
        impl<'de> Visitor<'de> for Keys {
            type Value = Component;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a map, such as `{shape: gaussian}`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Component, A::Error> {
                let mut component = Component::default();
                while let Some(key) = map.next_key::<String>()? {
                    match key.as_str() {
                        "shape" => component.shape = map.next_value()?,
                        "degree" => component.degree = map.next_value()?,
                        "formula" => component.formula = map.next_value()?,
                        "template" => component.template = map.next_value()?,
                        "bins" => component.bins = map.next_value()?,
                        "weight" => component.weight = map.next_value()?,
                        "acceptance" => component.acceptance = map.next_value()?,
                        name if is_parameter(name) => {
                            if let Some(expr) = map.next_value::<Option<Expr>>()? {
                                component.entries.insert(key, Entry::Parameter(expr));
                            }
                        }
                        _ => {
                            component.entries.insert(key, map.next_value()?);
                        }
                    }
                }
                Ok(component)
            }
        }
        deserializer.deserialize_map(Keys)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Entry;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a number, an expression, or a map for an observable")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Entry, E> {
                Expr::parse(text).map(Entry::Parameter).map_err(E::custom)
            }

            fn visit_f64<E: Error>(self, number: f64) -> Result<Entry, E> {
                self.visit_str(&format!("{number:?}").to_lowercase())
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<Entry, E> {
                self.visit_f64(number as f64)
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Entry, E> {
                self.visit_f64(number as f64)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
                Component::deserialize(MapAccessDeserializer::new(map)).map(Entry::Observable)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl JsonSchema for Entry {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ComponentEntry".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "object"]})
    }
}
