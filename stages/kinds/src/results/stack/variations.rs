//! Makes systematic uncertainties of variations, by their names.

use cutflow_api::prelude::*;
use indexmap::IndexMap;

/// So many numbered variations are taken for a list of weights, whose meaning must be given.
pub const LEAST_FAMILY: usize = 3;
const DOWN: [&str; 5] = ["_down", "_Down", "_DOWN", "Down", "_dn"];
const UP: [&str; 4] = ["_up", "_Up", "_UP", "Up"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// One uncertainty, from the highest and the lowest value of each bin.
    Envelope,
    /// One uncertainty, from the standard deviation of each bin.
    Replicas,
    /// An uncertainty for each, as for the eigenvectors of a symmetric Hessian.
    Independent,
}

/// The variations of one uncertainty.
pub enum Uncertainty<'a> {
    /// It has at least one side.
    Sides {
        up: Option<&'a str>,
        down: Option<&'a str>,
    },
    Envelope(Vec<&'a str>),
    Replicas(Vec<&'a str>),
}

/// A process's bins at one standard deviation to either side.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shifted {
    pub up: Vec<f64>,
    pub down: Vec<f64>,
}

/// The `pdf` of `pdf_12`.
pub fn family_of(variation: &str) -> Option<&str> {
    let (family, number) = variation.rsplit_once('_')?;
    number.parse::<u32>().is_ok().then_some(family)
}

fn without_suffix<'a>(variation: &'a str, suffixes: &[&str]) -> Option<&'a str> {
    suffixes.iter().find_map(|suffix| variation.strip_suffix(suffix)).filter(|name| !name.is_empty())
}

/// The `jes` of `jes_up`.
pub fn without_side(variation: &str) -> &str {
    without_suffix(variation, &DOWN).or(without_suffix(variation, &UP)).unwrap_or(variation)
}

pub fn sources<'a>(
    variations: &[&'a str],
    families: &IndexMap<String, Family>,
) -> Result<IndexMap<&'a str, Uncertainty<'a>>> {
    let mut sources = IndexMap::new();
    for &variation in variations {
        let family = family_of(variation);
        let meaning = family.and_then(|family| families.get(family));
        if let Some(family) = family
            && meaning.is_none()
            && variations.iter().filter(|other| family_of(other) == Some(family)).count() >= LEAST_FAMILY
        {
            bail!(
                "say what `{variation}` and its like mean together: `families: {{{family}: envelope}}`, or `replicas` \
                 or `independent`"
            );
        }
        let lowered = without_suffix(variation, &DOWN);
        let raised = without_suffix(variation, &UP);
        let (name, empty) = match (family, meaning) {
            (Some(family), Some(Family::Envelope)) => (family, Uncertainty::Envelope(Vec::new())),
            (Some(family), Some(Family::Replicas)) => (family, Uncertainty::Replicas(Vec::new())),
            _ => (lowered.or(raised).unwrap_or(variation), Uncertainty::Sides { up: None, down: None }),
        };
        let is_member = !matches!(empty, Uncertainty::Sides { .. });
        match sources.entry(name).or_insert(empty) {
            Uncertainty::Envelope(members) | Uncertainty::Replicas(members) if is_member => members.push(variation),
            Uncertainty::Sides { down: side @ None, .. } if lowered.is_some() => *side = Some(variation),
            Uncertainty::Sides { up: side @ None, .. } if lowered.is_none() && !is_member => *side = Some(variation),
            _ => bail!("the variation `{variation}` and another would both be the uncertainty `{name}`. Rename one"),
        }
    }
    Ok(sources)
}

impl Uncertainty<'_> {
    /// `varied` gives the process's bins under a variation.
    pub fn shifted(&self, nominal: &[f64], varied: impl Fn(&str) -> Vec<f64>) -> Shifted {
        match self {
            Self::Sides { up, down } => match (up.map(&varied), down.map(&varied)) {
                (Some(up), Some(down)) => Shifted { up, down },
                (Some(up), None) => Shifted { down: mirrored(nominal, &up), up },
                (None, Some(down)) => Shifted { up: mirrored(nominal, &down), down },
                (None, None) => unreachable!("a variation made this uncertainty"),
            },
            Self::Envelope(members) => {
                let mut ends = Shifted { up: nominal.to_vec(), down: nominal.to_vec() };
                for member in members {
                    for (bin, value) in varied(member).into_iter().enumerate() {
                        ends.up[bin] = ends.up[bin].max(value);
                        ends.down[bin] = ends.down[bin].min(value);
                    }
                }
                ends
            }
            Self::Replicas(members) => {
                let replicas = Vec::from_iter(members.iter().map(|member| varied(member)));
                let mut up = nominal.to_vec();
                for (bin, up) in up.iter_mut().enumerate() {
                    *up +=
                        standard_deviation(&Vec::from_iter(replicas.iter().map(|replica| replica[bin] - nominal[bin])));
                }
                Shifted { down: mirrored(nominal, &up), up }
            }
        }
    }
}

/// As far on the other side of nominal, but not past zero.
fn mirrored(nominal: &[f64], varied: &[f64]) -> Vec<f64> {
    nominal.iter().zip(varied).map(|(&nominal, varied)| (2.0 * nominal - varied).max(nominal.min(0.0))).collect()
}

fn standard_deviation(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
    (squares / (count - 1.0).max(1.0)).sqrt()
}
